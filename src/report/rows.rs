//! The rows of a query, read by the names of their columns.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, TimestampMicrosecondType};

use super::{Result, words};
use crate::job::{Micros, at};

/// One row. A missing column reads as a null.
#[derive(Clone)]
pub(super) struct QueryRow {
    batch: Arc<RecordBatch>,
    index: usize,
}

/// Every row of `batch`.
pub(super) fn of(batch: &RecordBatch) -> Result<Vec<QueryRow>> {
    let schema = batch.schema();
    let columns = schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
        let column = match column.data_type() {
            kind if kind.is_numeric() => cast(column, &DataType::Float64)?,
            DataType::Utf8View | DataType::LargeUtf8 => cast(column, &DataType::Utf8)?,
            _ => column.clone(),
        };
        Ok((field.name(), column))
    });
    let batch = Arc::new(RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?);
    Ok((0..batch.num_rows()).map(|index| QueryRow { batch: Arc::clone(&batch), index }).collect())
}

impl QueryRow {
    /// `None` for a null, an infinity or NaN.
    pub(super) fn number(&self, column: &str) -> Option<f64> {
        let numbers = self.batch.column_by_name(column)?.as_primitive_opt::<Float64Type>()?;
        at(numbers, self.index).filter(|number| number.is_finite())
    }

    /// The number, or zero if it is unknown.
    pub(super) fn amount(&self, column: &str) -> f64 {
        self.number(column).unwrap_or(0.0)
    }

    pub(super) fn text(&self, column: &str) -> Option<&str> {
        at(self.batch.column_by_name(column)?.as_string_opt::<i32>()?, self.index)
    }

    pub(super) fn time(&self, column: &str) -> Option<Micros> {
        let column = self.batch.column_by_name(column)?;
        at(column.as_primitive_opt::<TimestampMicrosecondType>()?, self.index)
    }

    pub(super) fn flag(&self, column: &str) -> bool {
        let flags = self.batch.column_by_name(column).and_then(|flags| flags.as_boolean_opt());
        flags.and_then(|flags| at(flags, self.index)).unwrap_or(false)
    }

    pub(super) fn has_column(&self, column: &str) -> bool {
        self.batch.column_by_name(column).is_some()
    }

    /// The number formatted by `format`, or [`words::UNKNOWN`].
    pub(super) fn formatted(&self, column: &str, format: fn(f64) -> String) -> String {
        words::or_unknown(self.number(column), format)
    }
}

/// The first of `rows` with the greatest value in `column`, if any value is positive.
pub(super) fn greatest<'a>(
    rows: impl IntoIterator<Item = &'a QueryRow>,
    column: &str,
) -> Option<&'a QueryRow> {
    let positive = rows.into_iter().filter(|row| row.amount(column) > 0.0);
    positive.min_by(|a, b| b.amount(column).total_cmp(&a.amount(column)))
}

/// The sum of `column`.
pub(super) fn total<'a>(rows: impl IntoIterator<Item = &'a QueryRow>, column: &str) -> f64 {
    rows.into_iter().fold(0.0, |sum, row| sum + row.amount(column))
}

/// `part` as a percentage of `whole`, if `whole` is positive.
pub(super) fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| 100.0 * part / whole)
}

/// The rows from that of the interval which holds `time` on. A chart thus leaves out the first days of a
/// dump, as the summary does.
pub(super) fn since(mut rows: Vec<QueryRow>, time: Micros) -> Vec<QueryRow> {
    let begun = rows.partition_point(|row| row.time("interval_time") <= Some(time));
    rows.drain(..begun.saturating_sub(1));
    rows
}
