//! The results as one Parquet file: rows for any reader, and everything as JSON in its footer.

use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;

use super::{SweepResults, format1};
use crate::storage::{Location, OutputFile, ParquetFile, Signature};
use crate::store::{StoreError, writer_properties};
use crate::study::Result;

/// The file's name in a folder.
const FILE_NAME: &str = "findings.parquet";
/// The footer's key. A layout that older releases cannot read needs another.
const FOOTER_KEY: &str = "jobcast.findings.2";

impl SweepResults {
    /// What a sweep or a plan wrote to `location`, a file or a folder, if one did.
    pub fn open(location: &Location) -> Result<Option<Self>> {
        let file = if location.is_file()? { location.clone() } else { location.join(FILE_NAME) };
        let parquet =
            file.head()?.and_then(|found| ParquetFile::open(&file, found.meta.size, None).ok());
        let Some(parquet) = parquet else { return Ok(None) };
        let schema = parquet.schema();
        let footer = schema.metadata();
        let parsed = match (footer.get(FOOTER_KEY), footer.get(format1::FOOTER_KEY)) {
            (Some(json), _) => serde_json::from_str(json),
            (None, Some(json)) => format1::read(json),
            (None, None) => return Ok(None),
        };
        let damaged = |error: serde_json::Error| StoreError::Damaged {
            file: file.to_string(),
            why: error.to_string(),
        };
        let results: Self = parsed.map_err(damaged)?;
        match results.answer.as_ref().is_none_or(|answer| answer.point < results.points.len()) {
            true => Ok(Some(results)),
            false => {
                Err(damaged(serde::de::Error::custom("its answer is none of its points")).into())
            }
        }
    }

    /// The file that [`write`](Self::write) would write: `output` if that ends in `.parquet`, and
    /// otherwise `findings.parquet` in it. It is an error if that file exists and does not hold
    /// the results of a sweep or a plan.
    pub fn file(output: &Location) -> Result<OutputFile> {
        let named = output.url().to_ascii_lowercase().ends_with(".parquet");
        let file = if named || output.is_file()? { output.clone() } else { output.join(FILE_NAME) };
        Ok(OutputFile::claim(file, Signature::ParquetKeys(&[FOOTER_KEY, format1::FOOTER_KEY]))?)
    }

    /// Writes them in place of any earlier results, and returns the file.
    pub fn write(&self, output: &Location) -> Result<Location> {
        let (file, rows) = (Self::file(output)?, self.rows());
        let json = serde_json::to_string(self).expect("results have only text keys");
        let footer = Some(vec![KeyValue::new(FOOTER_KEY.to_owned(), json)]);
        let properties = writer_properties().set_key_value_metadata(footer).build();
        let mut upload = file.upload()?;
        let mut writer = ArrowWriter::try_new(&mut upload, rows.schema(), Some(properties))?;
        writer.write(&rows)?;
        writer.close()?;
        upload.finish().map_err(StoreError::Write)?;
        Ok(file.location().clone())
    }
}
