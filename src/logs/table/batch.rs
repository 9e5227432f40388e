//! Tables of jobs that arrive as Arrow batches, as Parquet files do.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::array_value_to_string;

use super::columns::{Kind, Unit};
use super::plan::{Binding, Plan};
use super::row::Draft;
use crate::job::instant::{INSTANTS, Stamp};
use crate::logs::rows::{Fault, Rows};
use crate::logs::{Decoded, Format, LogError, LogOptions};

/// Turns the batches of a typed table into rows of the job table.
///
/// Columns are known by the same names, units and [`ColumnMap`](super::ColumnMap) as in a CSV. A
/// table that has the job table's own columns comes back unchanged.
pub struct TableDecoder {
    plan: Plan,
    options: LogOptions,
}

/// A column, cast to one of the few types that cells are read from.
enum Cells {
    Text(ArrayRef),
    Integers(ArrayRef),
    Reals(ArrayRef),
    /// Counts of so many nanoseconds since the epoch, and how to take them.
    Instants(ArrayRef, i128, fn(i64) -> Stamp),
}

impl TableDecoder {
    /// Works out what the columns hold. Fails if they are not those of jobs, or lack the times.
    pub fn new(schema: &Schema, options: &LogOptions) -> Result<Self, LogError> {
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let mut plan = Plan::new(&names, options);
        if !(plan.was_meant(options) || plan.is_of_jobs() && plan.lacking().is_none()) {
            let names = names[..names.len().min(12)].join(", ");
            return Err(LogError::not_a_log(format!(
                "a table of {names}; if its rows are jobs, name the columns with --map"
            )));
        }
        plan.check(&names, options, Format::Csv)?;
        for column in &mut plan.bindings {
            if let DataType::Duration(unit) = schema.field(column.index).data_type() {
                column.unit = Unit::Times(nanos(unit) as f64 / 1e9);
            }
        }
        Ok(Self { plan, options: options.clone() })
    }

    /// Decodes a batch that has `first_row` rows before it. Rejects count rows as lines, from 1.
    pub fn decode(&self, batch: &RecordBatch, first_row: u64) -> Decoded {
        let columns: Vec<_> = (self.plan.bindings.iter())
            .map(|column| {
                (
                    column,
                    batch
                        .columns()
                        .get(column.index)
                        .and_then(|array| Cells::new(array, column).ok()),
                )
            })
            .filter(|(column, _)| {
                batch
                    .columns()
                    .get(column.index)
                    .is_none_or(|array| array.null_count() < array.len())
            })
            .collect();
        let mut rows = Rows::new("", 0, false, &self.options);
        let mut scratch = String::new();
        for row in 0..batch.num_rows() {
            rows.begin_row(first_row + row as u64 + 1);
            let mut draft = Draft::default();
            let read = columns.iter().try_for_each(|(column, cells)| match cells {
                Some(cells) => cells.read(row, column, &mut draft, &mut rows),
                None if column.required => {
                    Err(Fault::new(format!("{} is of a type that cannot be read", column.name)))
                }
                None => {
                    rows.null(&column.name, "", "is of a type that cannot be read");
                    Ok(())
                }
            });
            if let Err(fault) =
                read.and_then(|()| draft.finish(&self.plan, &mut scratch, &mut rows))
            {
                let cells = batch
                    .columns()
                    .iter()
                    .map(|array| array_value_to_string(array, row).unwrap_or_default());
                rows.reject_as(fault, &cells.collect::<Vec<_>>().join(","));
            }
        }
        rows.finish()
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

impl Cells {
    fn new(array: &ArrayRef, column: &Binding) -> Result<Self, ArrowError> {
        let integers = || cast(array, &DataType::Int64);
        Ok(match (array.data_type(), column.kind) {
            (DataType::Timestamp(unit, zone), Kind::Instant) => Self::Instants(
                integers()?,
                nanos(unit),
                if zone.is_some() { Stamp::Utc } else { Stamp::Local },
            ),
            (DataType::Duration(_), Kind::Duration) => Self::Integers(integers()?),
            (DataType::Int64, Kind::Count) => Self::Integers(integers()?),
            (numbers, kind) if numbers.is_numeric() && kind != Kind::Text => {
                Self::Reals(cast(array, &DataType::Float64)?)
            }
            _ => Self::Text(cast(array, &DataType::Utf8)?),
        })
    }

    fn read<'a>(
        &'a self,
        row: usize,
        column: &Binding,
        draft: &mut Draft<'a>,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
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
                draft.set_exact_text(column, array.as_string::<i32>().value(row), rows)
            }
            Self::Integers(array) => {
                draft.set_integer(column, array.as_primitive::<Int64Type>().value(row), rows)
            }
            Self::Reals(array) => {
                draft.set_number(column, array.as_primitive::<Float64Type>().value(row), rows)
            }
            Self::Instants(array, nanos, stamp) => {
                let count = array.as_primitive::<Int64Type>().value(row);
                let micros = i64::try_from(i128::from(count) * nanos / 1000)
                    .ok()
                    .filter(|time| INSTANTS.contains(time));
                let problem = || {
                    Fault::value(
                        &column.name,
                        &count.to_string(),
                        "lies outside the years 0001 to 9999",
                    )
                };
                draft.set_stamp(column, stamp(micros.ok_or_else(problem)?), rows)
            }
        }
    }
}
