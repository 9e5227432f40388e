//! The small CSV files that a user writes by hand: capacities, job classes, pairs of runs.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::csv::ReaderBuilder;
use arrow::csv::reader::Format;
use arrow::datatypes::{DataType, Field, Schema};

use super::{AnalysisError, Result};
use crate::job::at;

/// A CSV file with a header, as text.
pub(crate) struct Sheet {
    file: String,
    cells: RecordBatch,
}

/// One row of a [`Sheet`].
pub(crate) struct Line<'a> {
    sheet: &'a Sheet,
    row: usize,
}

impl Sheet {
    /// Fails on a column outside `known`, which is most likely misspelt, and if there is no row.
    pub(crate) fn parse(file: &str, text: &str, known: &[&str]) -> Result<Self> {
        let fault = |why: String| AnalysisError::File { file: file.to_owned(), why };
        let text = text.trim_start_matches('\u{feff}').as_bytes();
        let format = Format::default().with_header(true).with_comment(b'#');
        let header = format.infer_schema(Cursor::new(text), Some(0));
        let (header, _) = header.map_err(|error| fault(error.to_string()))?;
        let names: Vec<_> = header.fields().iter().map(|field| field.name().trim()).collect();
        if let Some(name) = names.iter().find(|name| !known.contains(name)) {
            return Err(fault(format!("its header has {name:?}; it takes {}", known.join(", "))));
        }
        let fields: Vec<_> =
            names.iter().map(|&name| Field::new(name, DataType::Utf8, true)).collect();
        let lines = text.iter().filter(|byte| matches!(byte, b'\n' | b'\r')).count() + 1;
        let reader = ReaderBuilder::new(Arc::new(Schema::new(fields))).with_format(format);
        let cells = reader.with_batch_size(lines).build(text)?.next();
        let cells = cells.ok_or_else(|| fault("it has no rows below its header".to_owned()))?;
        Ok(Self { file: file.to_owned(), cells: cells.map_err(|error| fault(error.to_string()))? })
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        (0..self.cells.num_rows()).map(|row| Line { sheet: self, row })
    }
}

impl<'a> Line<'a> {
    /// The cell in `column`, unless it is empty or there is no such column.
    pub(crate) fn text(&self, column: &str) -> Option<&'a str> {
        let cells = self.sheet.cells.column_by_name(column)?.as_string::<i32>();
        at(cells, self.row).map(str::trim).filter(|text| !text.is_empty())
    }

    pub(crate) fn required(&self, column: &str) -> Result<&'a str> {
        self.text(column).ok_or_else(|| self.fault(format!("{column} is missing")))
    }

    /// A number that is not negative.
    pub(crate) fn amount(&self, column: &str) -> Result<Option<f64>> {
        let parse = |text: &str| match text.parse::<f64>() {
            Ok(amount) if amount.is_finite() && amount >= 0.0 => Ok(amount),
            _ => Err(self.fault(format!("{column} {text:?} is not an amount"))),
        };
        self.text(column).map(parse).transpose()
    }

    pub(crate) fn fault(&self, why: String) -> AnalysisError {
        let why = format!("row {}: {why}", self.row + 1);
        AnalysisError::File { file: self.sheet.file.clone(), why }
    }
}
