//! Column buffers for a wide table that is mostly empty.
//!
//! A log fills about half of the job table's columns. Arrow's own builders pay for every null, so
//! these are told only of the values that exist, and a column that gets none allocates nothing.

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, NullBufferBuilder, PrimitiveArray, StringArray,
    new_null_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType};

/// The longest all-null column that is a slice of a shared one.
const SHARED_NULLS: usize = 1 << 18;

/// An all-null column. For the job table's types it shares its memory with every other.
pub(crate) fn nulls(data_type: &DataType, len: usize) -> ArrayRef {
    static SHARED: LazyLock<[ArrayRef; 4]> = LazyLock::new(|| {
        [Text::data_type(), Time::data_type(), Real::data_type(), Count::data_type()]
            .map(|data_type| new_null_array(&data_type, SHARED_NULLS))
    });
    match SHARED.iter().find(|shared| shared.data_type() == data_type) {
        Some(shared) if len <= SHARED_NULLS => shared.slice(0, len),
        _ => new_null_array(data_type, len),
    }
}

/// Which rows have a value. Rows must be marked in rising order.
struct Validity(NullBufferBuilder);

impl Default for Validity {
    fn default() -> Self {
        Self(NullBufferBuilder::new(0))
    }
}

impl Validity {
    /// Marks the rows since the last gap, up to `filled`, and then a gap up to `rows`. Catching up
    /// only at a gap spares a full column any work on bits.
    fn skip(&mut self, filled: usize, rows: usize) {
        self.0.append_n_non_nulls(filled - self.0.len());
        if rows > filled {
            self.0.append_n_nulls(rows - filled);
        }
    }
}

/// Makes room for `values` to grow to `times` its length.
fn scale<T>(values: &mut Vec<T>, times: usize) {
    values.reserve_exact(values.len() * times.saturating_sub(1));
}

/// A column of numbers or instants.
pub(super) struct Primitive<T: ArrowPrimitiveType> {
    values: Vec<T::Native>,
    validity: Validity,
    kind: PhantomData<T>,
}

pub(super) type Time = Primitive<TimestampMicrosecondType>;
pub(super) type Real = Primitive<Float64Type>;
pub(super) type Count = Primitive<Int64Type>;

impl<T: ArrowPrimitiveType> Default for Primitive<T> {
    fn default() -> Self {
        Self { values: Vec::new(), validity: Validity::default(), kind: PhantomData }
    }
}

impl<T: ArrowPrimitiveType> Primitive<T> {
    pub(super) fn data_type() -> DataType {
        match T::DATA_TYPE {
            DataType::Timestamp(..) => {
                DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            other => other,
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, row: usize, value: T::Native) {
        if self.values.len() < row {
            self.pad(row);
        }
        self.values.push(value);
    }

    pub(super) fn scale(&mut self, times: usize) {
        scale(&mut self.values, times);
    }

    #[inline(never)]
    fn pad(&mut self, rows: usize) {
        self.validity.skip(self.values.len(), rows);
        self.values.resize(rows, T::Native::default());
    }

    pub(super) fn finish(mut self, rows: usize) -> ArrayRef {
        if self.values.is_empty() {
            return nulls(&Self::data_type(), rows);
        }
        self.pad(rows);
        let array = PrimitiveArray::<T>::new(self.values.into(), self.validity.0.finish());
        Arc::new(array.with_data_type(Self::data_type()))
    }
}

/// A column of text.
pub(super) struct Text {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    validity: Validity,
}

impl Default for Text {
    fn default() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0], validity: Validity::default() }
    }
}

impl Text {
    pub(super) fn data_type() -> DataType {
        DataType::Utf8
    }

    #[inline(always)]
    pub(super) fn set(&mut self, row: usize, value: &str) {
        if self.offsets.len() <= row {
            self.pad(row);
        }
        self.bytes.extend_from_slice(value.as_bytes());
        self.offsets.push(self.end());
    }

    pub(super) fn scale(&mut self, times: usize) {
        if !self.bytes.is_empty() {
            scale(&mut self.bytes, times);
            scale(&mut self.offsets, times);
        }
    }

    #[inline]
    fn end(&self) -> i32 {
        i32::try_from(self.bytes.len()).expect("a batch holds under 2 GiB of text in a column")
    }

    #[inline(never)]
    fn pad(&mut self, rows: usize) {
        self.validity.skip(self.offsets.len() - 1, rows);
        self.offsets.resize(rows + 1, self.end());
    }

    pub(super) fn finish(mut self, rows: usize) -> ArrayRef {
        if self.offsets.len() == 1 {
            return nulls(&Self::data_type(), rows);
        }
        self.pad(rows);
        let offsets = OffsetBuffer::new(self.offsets.into());
        Arc::new(StringArray::new(offsets, Buffer::from_vec(self.bytes), self.validity.0.finish()))
    }
}

/// A column of booleans.
#[derive(Default)]
pub(super) struct Flag(Vec<Option<bool>>);

impl Flag {
    pub(super) fn data_type() -> DataType {
        DataType::Boolean
    }

    #[inline]
    pub(super) fn set(&mut self, row: usize, value: bool) {
        self.0.resize(row, None);
        self.0.push(Some(value));
    }

    pub(super) fn scale(&mut self, times: usize) {
        scale(&mut self.0, times);
    }

    pub(super) fn finish(mut self, rows: usize) -> ArrayRef {
        if self.0.is_empty() {
            return nulls(&Self::data_type(), rows);
        }
        self.0.resize(rows, None);
        Arc::new(BooleanArray::from(self.0))
    }
}
