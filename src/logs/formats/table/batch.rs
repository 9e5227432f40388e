//! Tables of jobs that arrive as Arrow batches, as Parquet files do.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::array_value_to_string;

use super::layout::{ColumnBinding, TableLayout};
use super::row::{TableBuffers, TableRow};
use crate::job::instant::{INSTANTS, ParsedTime};
use crate::logs::column_names::{ColumnUnit, ValueKind};
use crate::logs::decode::rows::{DecodedRows, LogRowBuilder};
use crate::logs::error::LogError;
use crate::logs::format::Format;
use crate::logs::notes::NullCause;
use crate::logs::options::LogOptions;
use crate::logs::reject::RecordError;

/// How many rows of each batch are read first as a trial.
const TRIAL_ROWS: usize = 256;

/// Turns the batches of a typed table into rows of the job table.
///
/// Columns are known by the same names, units and [`ColumnMap`](crate::logs::ColumnMap) as in a
/// CSV. A table that has the job table's own columns comes back unchanged.
pub struct TableDecoder {
    layout: TableLayout,
    options: LogOptions,
}

/// A column, cast to one of the few types that cells are read from.
enum CastColumn {
    Text(ArrayRef),
    Integers(ArrayRef),
    Reals(ArrayRef),
    /// Timestamps: the values, the nanoseconds in their unit, and whether they are UTC or local.
    Instants(ArrayRef, i128, fn(i64) -> ParsedTime),
}

impl TableDecoder {
    /// Works out what the columns hold. Fails if they are not those of jobs, or lack the times.
    pub fn new(schema: &Schema, options: &LogOptions) -> Result<Self, LogError> {
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let mut layout = TableLayout::new(&names, options);
        if !(layout.is_intended(options) || layout.looks_like_jobs() && layout.lacking().is_none())
        {
            return Err(LogError::UnknownTable { columns: names[..names.len().min(12)].to_vec() });
        }
        layout.check(&names, options, Format::Csv)?;
        for column in &mut layout.bindings {
            if let DataType::Duration(unit) = schema.field(column.index).data_type() {
                column.unit = ColumnUnit::Scale(nanos(unit) as f64 / 1e9);
            }
        }
        Ok(Self { layout, options: options.clone() })
    }

    /// Decodes a batch that has `first_row` rows before it. Rejects count rows as lines, from 1.
    pub fn decode(&self, batch: &RecordBatch, first_row: u64) -> DecodedRows {
        let top = batch.slice(0, batch.num_rows().min(TRIAL_ROWS));
        let trial = |layout| self.read(&layout, &top, first_row).findings.table;
        self.read(&self.layout.clone().after_trial(trial), batch, first_row).finish()
    }

    fn read(&self, layout: &TableLayout, batch: &RecordBatch, first_row: u64) -> LogRowBuilder<'_> {
        let columns: Vec<_> = (layout.bindings.iter())
            .map(|column| {
                (
                    column,
                    batch
                        .columns()
                        .get(column.index)
                        .and_then(|array| CastColumn::new(array, column).ok()),
                )
            })
            .filter(|(column, _)| {
                batch
                    .columns()
                    .get(column.index)
                    .is_none_or(|array| array.null_count() < array.len())
            })
            .collect();
        let mut rows = LogRowBuilder::new("", 0, false, &self.options);
        let mut buffers = TableBuffers::default();
        for row in 0..batch.num_rows() {
            rows.begin_row(first_row + row as u64 + 1);
            let mut table_row = TableRow::default();
            let read = columns.iter().try_for_each(|(column, cells)| match cells {
                Some(cells) => cells.read(row, column, &mut table_row, &mut rows),
                None if column.required => Err(RecordError::new(format!(
                    "{} is of a type that cannot be read",
                    column.name
                ))),
                None => {
                    rows.count_null(&column.name, "", NullCause::UnsupportedType);
                    Ok(())
                }
            });
            if let Err(error) =
                read.and_then(|()| table_row.finish(layout, &mut buffers, &mut rows))
            {
                let cells = batch
                    .columns()
                    .iter()
                    .map(|array| array_value_to_string(array, row).unwrap_or_default());
                rows.reject_as(error, &cells.collect::<Vec<_>>().join(","));
            }
        }
        rows
    }
}

fn nanos(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

impl CastColumn {
    fn new(array: &ArrayRef, column: &ColumnBinding) -> Result<Self, ArrowError> {
        let integers = || cast(array, &DataType::Int64);
        Ok(match (array.data_type(), column.kind) {
            (DataType::Timestamp(unit, zone), ValueKind::Instant) => Self::Instants(
                integers()?,
                nanos(unit),
                if zone.is_some() { ParsedTime::Utc } else { ParsedTime::Local },
            ),
            (DataType::Duration(_), ValueKind::Duration) => Self::Integers(integers()?),
            (DataType::Int64, ValueKind::Count) => Self::Integers(integers()?),
            (numbers, kind) if numbers.is_numeric() && kind != ValueKind::Text => {
                Self::Reals(cast(array, &DataType::Float64)?)
            }
            // pandas makes floats of a column of ids as soon as one is missing.
            (numbers, _) if numbers.is_floating() => {
                let reals = cast(array, &DataType::Float64)?;
                let reals = reals.as_primitive::<Float64Type>().iter();
                let texts = reals.map(|it| it.filter(|it| !it.is_nan()).map(|it| it.to_string()));
                Self::Text(Arc::new(StringArray::from_iter(texts)))
            }
            _ => Self::Text(cast(array, &DataType::Utf8)?),
        })
    }

    fn read<'a>(
        &'a self,
        row: usize,
        column: &ColumnBinding,
        table_row: &mut TableRow<'a>,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        match self {
            Self::Text(array)
            | Self::Integers(array)
            | Self::Reals(array)
            | Self::Instants(array, ..)
                if array.is_null(row) =>
            {
                Ok(())
            }
            Self::Text(array) => {
                table_row.set_exact_text(column, array.as_string::<i32>().value(row), rows)
            }
            Self::Integers(array) => {
                table_row.set_integer(column, array.as_primitive::<Int64Type>().value(row), rows)
            }
            Self::Reals(array) => {
                table_row.set_number(column, array.as_primitive::<Float64Type>().value(row), rows)
            }
            Self::Instants(array, nanos, parsed) => {
                let count = array.as_primitive::<Int64Type>().value(row);
                let micros = i64::try_from(i128::from(count) * nanos / 1000)
                    .ok()
                    .filter(|time| INSTANTS.contains(time));
                let problem = || {
                    RecordError::value(
                        &column.name,
                        &count.to_string(),
                        "lies outside the years 0001 to 9999",
                    )
                };
                table_row.set_time(column, parsed(micros.ok_or_else(problem)?), rows)
            }
        }
    }
}
