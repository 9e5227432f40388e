//! Reading the values of a batch of the job table row by row.

use arrow::array::{
    Array, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::format::TextFormat;
use crate::job::instant::INSTANTS;
use crate::job::{Column, Micros, Phase, schema};

enum ExportArray {
    /// The column is absent, or null throughout.
    None,
    /// The format is not listed for this column in [`TextFormat::uses`].
    Unused,
    Text(StringArray),
    Times(Int64Array),
    Reals(Float64Array),
    Counts(Int64Array),
    Flags(BooleanArray),
}

/// A value of any column.
pub(super) enum ExportValue<'a> {
    Text(&'a str),
    Time(Micros),
    Real(f64),
    Count(i64),
    Flag(bool),
}

/// The job table's columns of a batch, found by name, whatever else it holds.
pub(super) struct ExportColumns([ExportArray; Column::ALL.len()]);

/// One row of an [`ExportColumns`].
#[derive(Clone, Copy)]
pub(super) struct ExportRow<'a>(&'a ExportColumns, usize);

impl ExportColumns {
    pub(super) fn new(batch: &RecordBatch, format: TextFormat) -> Self {
        let schema = schema();
        let values = |index: usize| {
            if !format.uses(Column::ALL[index]) {
                return Some(ExportArray::Unused);
            }
            let field = schema.field(index);
            let array = batch
                .column_by_name(field.name())
                .filter(|array| array.null_count() < array.len())?;
            let array = cast(array, field.data_type()).ok()?;
            Some(match field.data_type() {
                DataType::Utf8 => ExportArray::Text(array.as_string().clone()),
                DataType::Float64 => ExportArray::Reals(array.as_primitive().clone()),
                DataType::Int64 => ExportArray::Counts(array.as_primitive().clone()),
                DataType::Boolean => ExportArray::Flags(array.as_boolean().clone()),
                DataType::Timestamp(..) => {
                    ExportArray::Times(cast(&array, &DataType::Int64).ok()?.as_primitive().clone())
                }
                other => unreachable!("the job table has no column of type {other}"),
            })
        };
        Self(std::array::from_fn(|index| values(index).unwrap_or(ExportArray::None)))
    }

    pub(super) fn row(&self, index: usize) -> ExportRow<'_> {
        ExportRow(self, index)
    }
}

impl<'a> ExportRow<'a> {
    /// A value that no format can hold, such as NaN, counts as null.
    #[inline(always)]
    pub(super) fn value(self, column: Column) -> Option<ExportValue<'a>> {
        let Self(columns, row) = self;
        match &columns.0[column as usize] {
            ExportArray::None => None,
            ExportArray::Unused => {
                debug_assert!(false, "list this format for {column:?} in TextFormat::uses");
                None
            }
            ExportArray::Text(array) => {
                array.is_valid(row).then(|| ExportValue::Text(array.value(row)))
            }
            ExportArray::Times(array) => Some(array.value(row))
                .filter(|time| array.is_valid(row) && INSTANTS.contains(time))
                .map(ExportValue::Time),
            ExportArray::Reals(array) => Some(array.value(row))
                .filter(|real| array.is_valid(row) && real.is_finite())
                .map(ExportValue::Real),
            ExportArray::Counts(array) => {
                array.is_valid(row).then(|| ExportValue::Count(array.value(row)))
            }
            ExportArray::Flags(array) => {
                array.is_valid(row).then(|| ExportValue::Flag(array.value(row)))
            }
        }
    }

    #[inline(always)]
    pub(super) fn text(self, column: Column) -> Option<&'a str> {
        if let ExportValue::Text(text) = self.value(column)? { Some(text) } else { None }
    }

    #[inline(always)]
    pub(super) fn time(self, column: Column) -> Option<Micros> {
        if let ExportValue::Time(time) = self.value(column)? { Some(time) } else { None }
    }

    #[inline(always)]
    pub(super) fn real(self, column: Column) -> Option<f64> {
        if let ExportValue::Real(real) = self.value(column)? { Some(real) } else { None }
    }

    #[inline(always)]
    pub(super) fn count(self, column: Column) -> Option<i64> {
        if let ExportValue::Count(count) = self.value(column)? { Some(count) } else { None }
    }

    #[inline(always)]
    pub(super) fn phase(self) -> Option<Phase> {
        Phase::parse(self.text(Column::Phase)?)
    }
}
