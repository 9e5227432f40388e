//! The order of a store's rows, and the sort of rows that are in memory.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, TimestampMicrosecondArray,
};
use arrow::buffer::ScalarBuffer;
use arrow::compute::filter_record_batch;
use serde::{Deserialize, Serialize};

use super::gather::{self, Pick};
use crate::job::{self, Column, JobBatch, Micros, Phase, at};
use crate::store::Result;

/// Where a row stood in the input: its source's rank, then its position there. No two are equal.
///
/// Rank 0 is the store that is being extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::store) struct Place(u64);

impl Place {
    const POSITION_BITS: u32 = 42;
    pub(in crate::store) const MAX_SOURCES: usize = 1 << (64 - Self::POSITION_BITS);
    pub(in crate::store) const MAX_POSITION: u64 = 1 << Self::POSITION_BITS;

    pub(in crate::store) fn new(rank: usize, position: u64) -> Self {
        Self((rank as u64) << Self::POSITION_BITS | position)
    }

    pub(in crate::store) fn rank(self) -> usize {
        (self.0 >> Self::POSITION_BITS) as usize
    }
}

/// What rows are sorted by. It is total, so neither threads nor piece sizes can change a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::store) struct Key {
    pub arrival: Micros,
    number: u64,
    array_index: i64,
    place: u64,
}

impl Key {
    /// The key before every row that arrives at `arrival`.
    pub(in crate::store) fn at(arrival: Micros) -> Self {
        Self { arrival, number: 0, array_index: i64::MIN, place: 0 }
    }

    /// The least key that is greater.
    pub(in crate::store) fn next(self) -> Self {
        Self { place: self.place + 1, ..self }
    }
}

/// The first number in an id: 4107 of `4107_3` or `4107.server`, 12 of `job12`. Ids with none go last.
#[inline]
fn job_number(id: &str) -> u64 {
    let Some(first) = id.bytes().position(|byte| byte.is_ascii_digit()) else { return u64::MAX };
    let digits = id.bytes().skip(first).take_while(u8::is_ascii_digit);
    let push = |(number, count): (u64, usize), digit| {
        (number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), count + 1)
    };
    match digits.fold((0, 0), push) {
        (number, ..20) => number,
        _ => u64::MAX,
    }
}

/// Rows of the job table, each with its [`Place`].
#[derive(Clone)]
pub(in crate::store) struct Rows {
    pub batch: RecordBatch,
    pub(super) places: ScalarBuffer<u64>,
}

impl Rows {
    /// Rows that stood one after another, from `first` on.
    pub(in crate::store) fn new(batch: RecordBatch, first: Place) -> Self {
        Self { places: (first.0..).take(batch.num_rows()).collect(), batch }
    }

    pub(in crate::store) fn len(&self) -> usize {
        self.places.len()
    }

    pub(in crate::store) fn place(&self, row: usize) -> Place {
        Place(self.places[row])
    }

    /// The bytes of its values. Empty columns share their memory, and count for nothing.
    pub(super) fn bytes(&self) -> usize {
        let bytes = |column: &ArrayRef| match column.as_string_opt::<i32>() {
            _ if column.null_count() == column.len() => 0,
            Some(texts) => {
                let offsets = texts.value_offsets();
                (offsets[texts.len()] - offsets[0]) as usize + 4 * texts.len()
            }
            None => 8 * column.len(),
        };
        self.batch.columns().iter().map(bytes).sum::<usize>() + 8 * self.len()
    }

    /// A function from a row's index to its key.
    pub(super) fn keys(&self) -> impl Fn(usize) -> Key {
        let arrivals = self.batch.times(Column::ArrivalTime).values();
        let (ids, indices) =
            (self.batch.texts(Column::JobId), self.batch.counts(Column::ArrayIndex));
        move |row| Key {
            arrival: arrivals[row],
            number: at(ids, row).map_or(u64::MAX, job_number),
            array_index: at(indices, row).unwrap_or(i64::MIN),
            place: self.places[row],
        }
    }

    /// How many of these rows, which must be sorted, come before `key`.
    pub(super) fn before(&self, key: Key) -> usize {
        let (keys, mut range) = (self.keys(), 0..self.len());
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            if keys(middle) < key { range.start = middle + 1 } else { range.end = middle }
        }
        range.start
    }

    /// The batch, in which a live row with no `as_of_time` has the `latest` of its source's rank.
    pub(in crate::store) fn with_as_of(&self, latest: &[Micros]) -> Result<RecordBatch> {
        if self.batch.phases().all(|phase| phase != Phase::Live) {
            return Ok(self.batch.clone());
        }
        let known = self.batch.times(Column::AsOfTime);
        let as_of = self.batch.phases().enumerate().map(|(row, phase)| {
            at(known, row)
                .or_else(|| (phase == Phase::Live).then(|| latest[self.place(row).rank()]))
        });
        let as_of =
            as_of.collect::<TimestampMicrosecondArray>().with_data_type(known.data_type().clone());
        let mut columns = self.batch.columns().to_vec();
        columns[Column::AsOfTime as usize] = Arc::new(as_of);
        Ok(RecordBatch::try_new(self.batch.schema(), columns)?)
    }

    /// A copy of the rows for which `keep` holds.
    pub(in crate::store) fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        Ok(Self {
            batch: filter_record_batch(&self.batch, keep)?,
            places: keep.values().set_indices().map(|row| self.places[row]).collect(),
        })
    }
}

/// Rows in their order, which have not been moved yet.
pub(super) struct Sorted<'a> {
    inputs: &'a [Rows],
    order: Vec<Pick>,
}

impl<'a> Sorted<'a> {
    pub(super) fn new(inputs: &'a [Rows]) -> Self {
        let arrivals = |rows: &'a Rows| rows.batch.times(Column::ArrivalTime).values();
        let mut entries = Vec::with_capacity(inputs.iter().map(Rows::len).sum());
        for (input, rows) in inputs.iter().enumerate() {
            let rows = arrivals(rows).iter().zip(0u32..);
            entries.extend(rows.map(|(&arrival, row)| (arrival, input as u32, row)));
        }
        // Time alone settles most of the order, and is a third the size of a whole key. The stable
        // sort is the one that merges stretches that are already in order.
        entries.sort_by_key(|&(arrival, ..)| arrival);

        let keys: Vec<_> = inputs.iter().map(Rows::keys).collect();
        let (mut order, mut tied) = (Vec::with_capacity(entries.len()), Vec::new());
        for instant in entries.chunk_by(|a, b| a.0 == b.0) {
            let rows = instant.iter().map(|&(_, input, row)| (input, row));
            if instant.len() == 1 {
                order.extend(rows);
            } else {
                tied.extend(
                    rows.map(|(input, row)| (keys[input as usize](row as usize), (input, row))),
                );
                tied.sort_by_key(|&(key, _)| key);
                order.extend(tied.drain(..).map(|(_, row)| row));
            }
        }
        Self { inputs, order }
    }

    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    /// Copies the rows out, in batches of `size`.
    pub(super) fn chunks(&self, size: usize) -> Result<Vec<Rows>> {
        let mut chunks = vec![Vec::new(); self.order.len().div_ceil(size)];
        for &column in Column::ALL.iter().filter(|_| !self.order.is_empty()) {
            let inputs: Vec<_> =
                self.inputs.iter().map(|rows| rows.batch.column(column as usize)).collect();
            let arrays = gather::column(&inputs, &self.order, size)?;
            chunks.iter_mut().zip(arrays).for_each(|(chunk, array)| chunk.push(array));
        }
        let places: Vec<&[u64]> = self.inputs.iter().map(|rows| &rows.places[..]).collect();
        let rows = |(columns, picks)| {
            let batch = RecordBatch::try_new(job::schema(), columns)?;
            Ok(Rows { batch, places: gather::values(&places, picks).into() })
        };
        chunks.into_iter().zip(self.order.chunks(size)).map(rows).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::job_number;

    #[test]
    fn ids_are_ordered_by_their_first_number() {
        let ids = ["9", "10_2", "10.server", "job11", "", "99999999999999999999999"];
        assert_eq!(ids.map(job_number), [9, 10, 10, 11, u64::MAX, u64::MAX]);
    }
}
