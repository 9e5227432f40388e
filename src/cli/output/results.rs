//! Where the rows of a query go: to standard output, or to the file of `-o`.

use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use jiff::tz::TimeZone;
use jobcast::analysis::{AnalysisError, AnalysisNote, QueryRows};
use jobcast::storage::Upload;

use super::hints;
use super::printer::{OutputFormat, Printer};
use super::table::TableStyle;
use crate::cli::args::units;
use crate::cli::{App, CliError, Result};

/// How many rows are read ahead to find the columns that are null throughout.
const LOOKAHEAD_ROWS: usize = 100_000;

#[derive(clap::Args)]
pub struct DestinationArgs {
    /// Write the result to a file that ends in .parquet, .csv, .json or .prom
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
}

/// Writes the results of one command, and prints their notes.
pub struct ResultWriter<'a> {
    app: &'a App,
    zone: Option<TimeZone>,
    style: TableStyle,
    sink: ResultSink,
    /// The name of the query, for the names of metrics.
    pub subject: String,
    /// The notes that have been printed, so that none is repeated.
    printed_notes: Vec<AnalysisNote>,
    has_result: bool,
}

enum ResultSink {
    Stdout,
    /// With no format, Parquet. The file appears only when the command has succeeded.
    File {
        name: String,
        format: Option<OutputFormat>,
        upload: Box<Upload>,
        rows: Option<u64>,
    },
}

impl DestinationArgs {
    pub fn is_file(&self) -> bool {
        self.output.is_some()
    }

    /// Fails now, before any work is done, if the file cannot be written.
    pub fn open<'a>(
        &self,
        app: &'a App,
        zone: Option<&TimeZone>,
        style: TableStyle,
    ) -> Result<ResultWriter<'a>> {
        let sink = match self.output.clone() {
            None => ResultSink::Stdout,
            Some(name) => {
                let extension = Path::new(&name).extension().map(|end| end.to_ascii_lowercase());
                let format = match extension.as_ref().and_then(|extension| extension.to_str()) {
                    Some("parquet") => None,
                    Some("csv") => Some(OutputFormat::Csv),
                    Some("json") => Some(OutputFormat::Json),
                    Some("prom") => Some(OutputFormat::Openmetrics),
                    _ => {
                        return Err(CliError::usage(
                            "-o: the name must end in .parquet, .csv, .json or .prom",
                        ));
                    }
                };
                ResultSink::File {
                    upload: Box::new(app.create(&name, self.force)?),
                    name,
                    format,
                    rows: None,
                }
            }
        };
        Ok(ResultWriter {
            app,
            zone: zone.cloned(),
            style,
            sink,
            subject: String::new(),
            printed_notes: Vec::new(),
            has_result: false,
        })
    }
}

impl ResultWriter<'_> {
    /// Writes one result, and returns its number of rows. A statement such as `SET` has no result.
    /// The notes follow it, even if its pipe is closed.
    pub fn write(&mut self, rows: QueryRows) -> Result<Option<u64>> {
        let notes = rows.notes().to_vec();
        let written = self.write_rows(rows);
        for note in notes {
            if !self.printed_notes.contains(&note) {
                self.app.note(hints::sentence(&note));
                self.printed_notes.push(note);
            }
        }
        written
    }

    fn write_rows(&mut self, rows: QueryRows) -> Result<Option<u64>> {
        let schema = rows.schema();
        if schema.fields().is_empty() {
            return Ok(None);
        }
        let batches = |rows: QueryRows| rows.map(|batch| Ok(batch?));
        let zone = self.zone.as_ref();
        let is_first = !std::mem::replace(&mut self.has_result, true);
        Ok(Some(match &mut self.sink {
            // A reader would stop at the end of the first result, and not know of the others.
            ResultSink::Stdout if self.app.format == OutputFormat::Arrow && !is_first => {
                return Err(CliError::usage(
                    "an Arrow stream holds one result, and these statements give several",
                ));
            }
            ResultSink::Stdout if self.app.format == OutputFormat::Openmetrics && !is_first => {
                return Err(CliError::usage(
                    "OpenMetrics text holds one result, and these statements give several",
                ));
            }
            ResultSink::Stdout
                if (self.app.format, self.style) == (OutputFormat::Table, TableStyle::Readable) =>
            {
                let (schema, batches) = without_empty_columns(rows)?;
                self.app.printer(zone).print(schema, batches, self.style)?
            }
            ResultSink::Stdout => self.app.printer(zone).about(&self.subject).print(
                schema,
                batches(rows),
                self.style,
            )?,
            ResultSink::File { rows: Some(_), .. } => {
                return Err(CliError::usage(
                    "-o takes one result, and these statements give several",
                ));
            }
            ResultSink::File { format: None, upload, rows: count, .. } => {
                *count.insert(rows.write_parquet(upload)?)
            }
            ResultSink::File { format: Some(format), upload, rows: count, .. } => {
                let printer = Printer::new(*format, zone.cloned()).about(&self.subject);
                *count.insert(printer.write(upload, schema, batches(rows), self.style)?)
            }
        }))
    }

    pub fn finish(self) -> Result {
        if let ResultSink::File { name, upload, rows, .. } = self.sink {
            let rows = rows.ok_or_else(|| CliError::usage("-o: no statement gave a result"))?;
            upload.finish()?;
            self.app.note(format!("wrote {} to {name}", units::count(rows, "row")));
        }
        Ok(())
    }
}

/// Drops the columns that are null in every row. That can be known only of a result that is short
/// enough to read ahead, so a longer one keeps them all.
fn without_empty_columns(
    mut rows: QueryRows,
) -> Result<(SchemaRef, impl Iterator<Item = Result<RecordBatch>>)> {
    let (schema, mut first, mut count) = (rows.schema(), Vec::new(), 0);
    while count <= LOOKAHEAD_ROWS
        && let Some(batch) = rows.next().transpose()?
    {
        count += batch.num_rows();
        first.push(batch);
    }
    let filled = |&index: &usize| {
        !(1..=LOOKAHEAD_ROWS).contains(&count)
            || first.iter().any(|batch| batch.column(index).logical_null_count() < batch.num_rows())
    };
    let mut kept: Vec<_> = (0..schema.fields().len()).filter(filled).collect();
    if kept.is_empty() {
        kept.extend(0..schema.fields().len());
    }
    let schema = schema.project(&kept)?.into();
    Ok((schema, first.into_iter().map(Ok).chain(rows).map(move |batch| Ok(batch?.project(&kept)?))))
}

/// Converts a query's error. It is a usage error if a name or value on the command line caused it.
pub fn query_error(error: AnalysisError) -> CliError {
    match error {
        AnalysisError::UnknownQuery { .. }
        | AnalysisError::UnknownParameter { .. }
        | AnalysisError::Value { .. } => CliError::usage(error),
        AnalysisError::NotComparable { .. } | AnalysisError::NoEarlierPeriod => {
            CliError::usage(hints::message(&error))
        }
        error => error.into(),
    }
}

/// Splits `NAME=VALUE`.
pub fn parse_assignment(text: &str) -> std::result::Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected a name, then =, then its value")?;
    Ok((name.to_owned(), value.to_owned()))
}
