//! Findings as one Parquet file: the rows for any reader, and the whole as JSON in its footer.

use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;

use super::Findings;
use crate::storage::{Existing, Location, ParquetFile};
use crate::store::{StoreError, writer_properties};
use crate::study::{Result, StudyError};

/// The file's name in a folder.
const NAME: &str = "findings.parquet";
/// The footer's key. A layout that older releases cannot read needs another.
const KEY: &str = "jobcast.findings.1";

impl Findings {
    /// What a sweep or a plan wrote to `location`, a file or a folder, if one did.
    pub fn open(location: &Location) -> Result<Option<Self>> {
        let file = if location.is_file()? { location.clone() } else { location.join(NAME) };
        let Some(json) = footer(&file)? else { return Ok(None) };
        let damaged = |error: serde_json::Error| StoreError::Damaged {
            file: file.to_string(),
            why: error.to_string(),
        };
        let findings: Self = serde_json::from_str(&json).map_err(damaged)?;
        match findings.answer.as_ref().is_none_or(|answer| answer.point < findings.points.len()) {
            true => Ok(Some(findings)),
            false => {
                Err(damaged(serde::de::Error::custom("its answer is none of its points")).into())
            }
        }
    }

    /// The file that [`write`](Self::write) would write: `output` if that ends in `.parquet`, and
    /// otherwise `findings.parquet` in it. It is an error if that holds anything but findings.
    pub fn file(output: &Location) -> Result<Location> {
        let named = output.url().to_ascii_lowercase().ends_with(".parquet");
        let file = if named || output.is_file()? { output.clone() } else { output.join(NAME) };
        match file.is_file()? && footer(&file)?.is_none() {
            true => Err(StudyError::NotFindings { file: file.to_string() }),
            false => Ok(file),
        }
    }

    /// Writes them in place of any earlier findings, and returns the file.
    pub fn write(&self, output: &Location) -> Result<Location> {
        let (file, rows) = (Self::file(output)?, self.rows());
        let json = serde_json::to_string(self).expect("findings have only text keys");
        let footer = Some(vec![KeyValue::new(KEY.to_owned(), json)]);
        let properties = writer_properties().set_key_value_metadata(footer).build();
        let mut upload = file.upload(Existing::Replace)?;
        let mut writer = ArrowWriter::try_new(&mut upload, rows.schema(), Some(properties))?;
        writer.write(&rows)?;
        writer.close()?;
        upload.finish()?;
        Ok(file)
    }
}

fn footer(file: &Location) -> Result<Option<String>> {
    let parquet =
        file.head()?.and_then(|found| ParquetFile::open(file, found.meta.size, None).ok());
    Ok(parquet.and_then(|parquet| parquet.schema().metadata().get(KEY).cloned()))
}
