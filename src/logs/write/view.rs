//! Reading the values of a batch of the job table row by row.

use arrow::array::{
    Array, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use crate::job::instant::INSTANTS;
use crate::job::{Column, Micros, Phase, schema};

enum Values {
    /// The column is absent, or null throughout.
    None,
    Text(StringArray),
    Times(Int64Array),
    Reals(Float64Array),
    Counts(Int64Array),
    Flags(BooleanArray),
}

/// A value of any column.
pub(super) enum Value<'a> {
    Text(&'a str),
    Time(Micros),
    Real(f64),
    Count(i64),
    Flag(bool),
}

/// The job table's columns of a batch, found by name, whatever else it holds.
pub(super) struct View([Values; Column::ALL.len()]);

/// One row of a [`View`].
#[derive(Clone, Copy)]
pub(super) struct Row<'a>(&'a View, usize);

impl View {
    pub(super) fn new(batch: &RecordBatch) -> Self {
        let schema = schema();
        let values = |index: usize| {
            let field = schema.field(index);
            let array = batch
                .column_by_name(field.name())
                .filter(|array| array.null_count() < array.len())?;
            let array = cast(array, field.data_type()).ok()?;
            Some(match field.data_type() {
                DataType::Utf8 => Values::Text(array.as_string().clone()),
                DataType::Float64 => Values::Reals(array.as_primitive().clone()),
                DataType::Int64 => Values::Counts(array.as_primitive().clone()),
                DataType::Boolean => Values::Flags(array.as_boolean().clone()),
                _ => Values::Times(cast(&array, &DataType::Int64).ok()?.as_primitive().clone()),
            })
        };
        Self(std::array::from_fn(|index| values(index).unwrap_or(Values::None)))
    }

    pub(super) fn row(&self, index: usize) -> Row<'_> {
        Row(self, index)
    }
}

impl<'a> Row<'a> {
    /// A value that no format can hold, such as NaN, counts as null.
    #[inline(always)]
    pub(super) fn value(self, column: Column) -> Option<Value<'a>> {
        let Self(view, row) = self;
        match &view.0[column as usize] {
            Values::None => None,
            Values::Text(array) => array.is_valid(row).then(|| Value::Text(array.value(row))),
            Values::Times(array) => Some(array.value(row))
                .filter(|time| array.is_valid(row) && INSTANTS.contains(time))
                .map(Value::Time),
            Values::Reals(array) => Some(array.value(row))
                .filter(|real| array.is_valid(row) && real.is_finite())
                .map(Value::Real),
            Values::Counts(array) => array.is_valid(row).then(|| Value::Count(array.value(row))),
            Values::Flags(array) => array.is_valid(row).then(|| Value::Flag(array.value(row))),
        }
    }

    #[inline(always)]
    pub(super) fn text(self, column: Column) -> Option<&'a str> {
        if let Value::Text(text) = self.value(column)? { Some(text) } else { None }
    }

    #[inline(always)]
    pub(super) fn time(self, column: Column) -> Option<Micros> {
        if let Value::Time(time) = self.value(column)? { Some(time) } else { None }
    }

    #[inline(always)]
    pub(super) fn real(self, column: Column) -> Option<f64> {
        if let Value::Real(real) = self.value(column)? { Some(real) } else { None }
    }

    #[inline(always)]
    pub(super) fn count(self, column: Column) -> Option<i64> {
        if let Value::Count(count) = self.value(column)? { Some(count) } else { None }
    }

    #[inline(always)]
    pub(super) fn phase(self) -> Option<Phase> {
        Phase::parse(self.text(Column::Phase)?)
    }
}
