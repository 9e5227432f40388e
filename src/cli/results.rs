//! Where the rows of a query go: to standard output, or to the file of `-o`.

use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use jiff::tz::TimeZone;
use jobcast::analysis::{AnalysisError, Rows};
use jobcast::storage::Upload;

use super::output::{Format, Printer, Style};
use super::{App, Failure, Result, units};

const LOOKED_AT_ROWS: usize = 100_000;

#[derive(clap::Args)]
pub struct Destination {
    /// Write the result to a file that ends in .parquet, .csv or .json
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
}

/// Takes the results of one command.
pub struct Results<'a> {
    app: &'a App,
    zone: Option<TimeZone>,
    style: Style,
    target: Target,
    /// The notes that have been given, each of which is given once.
    said: Vec<String>,
}

enum Target {
    Screen,
    /// With no format, Parquet. The file appears only when the command has succeeded.
    File {
        name: String,
        format: Option<Format>,
        upload: Box<Upload>,
        rows: Option<u64>,
    },
}

impl Destination {
    pub fn is_file(&self) -> bool {
        self.output.is_some()
    }

    /// Fails now, before any work is done, if the file cannot be written.
    pub fn open<'a>(
        &self,
        app: &'a App,
        zone: Option<&TimeZone>,
        style: Style,
    ) -> Result<Results<'a>> {
        let target = match self.output.clone() {
            None => Target::Screen,
            Some(name) => {
                let ending = Path::new(&name).extension().map(|end| end.to_ascii_lowercase());
                let format = match ending.as_ref().and_then(|ending| ending.to_str()) {
                    Some("parquet") => None,
                    Some("csv") => Some(Format::Csv),
                    Some("json") => Some(Format::Json),
                    _ => {
                        return Err(Failure::usage(
                            "-o: the name must end in .parquet, .csv or .json",
                        ));
                    }
                };
                Target::File {
                    upload: Box::new(app.create(&name, self.force)?),
                    name,
                    format,
                    rows: None,
                }
            }
        };
        Ok(Results { app, zone: zone.cloned(), style, target, said: Vec::new() })
    }
}

impl Results<'_> {
    /// Writes one result, and returns its number of rows. A statement such as `SET` has no result.
    pub fn write(&mut self, rows: Rows) -> Result<Option<u64>> {
        for note in rows.notes() {
            if !self.said.contains(note) {
                self.app.note(note);
                self.said.push(note.clone());
            }
        }
        let schema = rows.schema();
        if schema.fields().is_empty() {
            return Ok(None);
        }
        let batches = |rows: Rows| rows.map(|batch| Ok(batch?));
        let zone = self.zone.as_ref();
        Ok(Some(match &mut self.target {
            Target::Screen if (self.app.format, self.style) == (Format::Table, Style::Readable) => {
                let (schema, batches) = without_empty_columns(rows)?;
                self.app.printer(zone).print(schema, batches, self.style)?
            }
            Target::Screen => self.app.printer(zone).print(schema, batches(rows), self.style)?,
            Target::File { rows: Some(_), .. } => {
                return Err(Failure::usage(
                    "-o takes one result, and these statements give several",
                ));
            }
            Target::File { format: None, upload, rows: count, .. } => {
                *count.insert(rows.write_parquet(upload)?)
            }
            Target::File { format: Some(format), upload, rows: count, .. } => {
                let printer = Printer::new(*format, zone.cloned());
                *count.insert(printer.write(upload, schema, batches(rows), self.style)?)
            }
        }))
    }

    pub fn finish(self) -> Result {
        if let Target::File { name, upload, rows, .. } = self.target {
            let rows = rows.ok_or_else(|| Failure::usage("-o: no statement gave a result"))?;
            upload.finish()?;
            self.app.note(format!("wrote {} to {name}", units::count(rows, "row")));
        }
        Ok(())
    }
}

/// Spares a table the columns that a log cannot fill. Only a result that ends soon can be known to
/// have any, and a longer one keeps them all.
fn without_empty_columns(
    mut rows: Rows,
) -> Result<(SchemaRef, impl Iterator<Item = Result<RecordBatch>>)> {
    let (schema, mut first, mut count) = (rows.schema(), Vec::new(), 0);
    while count <= LOOKED_AT_ROWS
        && let Some(batch) = rows.next().transpose()?
    {
        count += batch.num_rows();
        first.push(batch);
    }
    let filled = |&place: &usize| {
        !(1..=LOOKED_AT_ROWS).contains(&count)
            || first.iter().any(|batch| batch.column(place).logical_null_count() < batch.num_rows())
    };
    let mut kept: Vec<_> = (0..schema.fields().len()).filter(filled).collect();
    if kept.is_empty() {
        kept.extend(0..schema.fields().len());
    }
    let schema = schema.project(&kept)?.into();
    Ok((schema, first.into_iter().map(Ok).chain(rows).map(move |batch| Ok(batch?.project(&kept)?))))
}

/// A query's failure, which is the command line's if it comes from a name or value given there.
pub fn blame(error: AnalysisError) -> Failure {
    match error {
        AnalysisError::UnknownQuery { .. }
        | AnalysisError::UnknownParameter { .. }
        | AnalysisError::Value { .. } => Failure::usage(error),
        error => error.into(),
    }
}

/// Splits `NAME=VALUE`.
pub fn parse_assignment(text: &str) -> std::result::Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected a name, then =, then its value")?;
    Ok((name.to_owned(), value.to_owned()))
}
