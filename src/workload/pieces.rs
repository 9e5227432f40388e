//! Cuts time limits to a maximum, and jobs that ran for longer into chains of pieces.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, Float64Array, RecordBatch, StringArray, TimestampMicrosecondArray, UInt32Array,
};
use arrow::compute::take_record_batch;
use arrow::error::Result;

use crate::job::dependency::{ID_MARK, base_id};
use crate::job::duration::{from_seconds, to_seconds};
use crate::job::{Column, JobBatch, Micros, at, state};

/// The jobs of one batch, each with the longest that a piece of it may run.
pub(crate) struct JobPieces<'a> {
    batch: &'a RecordBatch,
    longest: Vec<Option<Micros>>,
    /// Zero for a job that has not started and ended, which is never cut.
    runs: Vec<Micros>,
}

impl<'a> JobPieces<'a> {
    /// `longest` gives the maximum of a queue, if it has one. It must be above zero.
    pub(crate) fn new(batch: &'a RecordBatch, longest: impl Fn(&str) -> Option<Micros>) -> Self {
        let queues = batch.texts(Column::Queue).iter();
        let [starts, ends] = [Column::StartTime, Column::EndTime].map(|it| batch.times(it));
        let run = |row| {
            let suspended = at(batch.reals(Column::Suspended), row).and_then(from_seconds);
            Some((at(ends, row)? - at(starts, row)? - suspended.unwrap_or(0)).max(0))
        };
        Self {
            batch,
            longest: queues.map(|queue| longest(queue.unwrap_or_default())).collect(),
            runs: (0..batch.num_rows()).map(|row| run(row).unwrap_or(0)).collect(),
        }
    }

    fn count(&self, row: usize) -> i64 {
        self.longest[row].map_or(1, |longest| (self.runs[row] - 1).max(0) / longest + 1)
    }

    /// The most pieces that any job has.
    pub(crate) fn most(&self) -> i64 {
        (0..self.runs.len()).map(|row| self.count(row)).max().unwrap_or(0)
    }

    /// The id of a piece other than the last. It begins with its job's number, by which jobs that
    /// arrive together are ordered. The pieces of an array's tasks form arrays themselves, so that
    /// the array's limit on running tasks still applies.
    fn id(&self, row: usize, piece: i64, first_row: u64) -> String {
        let base = base_id(at(self.batch.texts(Column::JobId), row).unwrap_or_default());
        let from_number = base.trim_start_matches(|it: char| !it.is_ascii_digit());
        let mut parts = from_number.split(|it: char| !it.is_ascii_digit() && it != ID_MARK);
        let number = parts.next().unwrap_or_default();
        let is_task = self.batch.counts(Column::ArrayIndex).is_valid(row);
        let is_of_array = is_task && !base.is_empty() && number == base;
        let job = if is_of_array { 0 } else { 1 + first_row + row as u64 };
        format!("{number}{ID_MARK}{job}{ID_MARK}{}", piece + 1)
    }

    /// The piece at index `piece` of each job that has one. `first_row` is how many rows came before
    /// this batch, and tells apart jobs whose ids are equal or missing.
    ///
    /// All pieces arrive together, and each depends on the one before. The last keeps the job's id,
    /// so that other jobs wait for the whole. Only the first has a time of submission.
    pub(crate) fn piece(&self, piece: i64, first_row: u64) -> Result<RecordBatch> {
        let rows: Vec<_> = (0..self.runs.len()).filter(|&row| self.count(row) > piece).collect();
        let indices = UInt32Array::from_iter_values(rows.iter().map(|&row| row as u32));
        let (jobs, mut columns) =
            (self.batch, take_record_batch(self.batch, &indices)?.columns().to_vec());
        let is_cut = |row: usize| self.count(row) > 1;
        // The part of its job's run that this piece is.
        let part = |row: usize| {
            let longest = self.longest[row].filter(|_| is_cut(row))?;
            Some(piece * longest..self.runs[row].min((piece + 1) * longest))
        };

        let mut set_times = |column: Column, time: &dyn Fn(usize) -> Option<Micros>| {
            let times: TimestampMicrosecondArray = rows.iter().map(|&row| time(row)).collect();
            let kind = jobs.times(column).data_type().clone();
            columns[column as usize] = Arc::new(times.with_data_type(kind));
        };
        let [starts, ends] = [Column::StartTime, Column::EndTime].map(|it| jobs.times(it));
        let start = |row| Some(at(starts, row)? + part(row).map_or(0, |it| it.start));
        set_times(Column::StartTime, &start);
        set_times(Column::EndTime, &|row| {
            part(row).map_or(at(ends, row), |it| Some(starts.value(row) + it.end))
        });
        if piece > 0 {
            set_times(Column::SubmitTime, &|_| None);
            set_times(Column::EligibleTime, &start);
        }

        let mut set_reals = |column: Column, new: &dyn Fn(usize, f64) -> Option<f64>| {
            let values = rows.iter().map(|&row| new(row, at(jobs.reals(column), row)?));
            columns[column as usize] = Arc::new(values.collect::<Float64Array>());
        };
        let limit = |row: usize, limit: f64| {
            self.longest[row].map_or(limit, |it| limit.min(to_seconds(it)))
        };
        set_reals(Column::TimeLimit, &|row, seconds| Some(limit(row, seconds)));
        set_reals(Column::Suspended, &|row, seconds| (!is_cut(row)).then_some(seconds));
        let share =
            |row| part(row).map_or(1.0, |it| (it.end - it.start) as f64 / self.runs[row] as f64);
        for column in [Column::CpuUsed, Column::Energy] {
            set_reals(column, &|row, whole| Some(whole * share(row)));
        }

        let texts = |column: Column, new: &dyn Fn(usize) -> Option<String>| -> ArrayRef {
            let own = |row| at(jobs.texts(column), row).map(str::to_owned);
            Arc::new(rows.iter().map(|&row| new(row).or_else(|| own(row))).collect::<StringArray>())
        };
        let is_followed = |row| piece + 1 < self.count(row);
        columns[Column::JobId as usize] =
            texts(Column::JobId, &|row| is_followed(row).then(|| self.id(row, piece, first_row)));
        columns[Column::State as usize] =
            texts(Column::State, &|row| is_followed(row).then(|| state::COMPLETED.to_owned()));
        columns[Column::Dependency as usize] = texts(Column::Dependency, &|row| {
            let is_task = jobs.counts(Column::ArrayIndex).is_valid(row);
            let kind = if is_task { "aftercorr" } else { "afterany" };
            (piece > 0).then(|| format!("{kind}:{}", self.id(row, piece - 1, first_row)))
        });
        RecordBatch::try_new(jobs.schema(), columns)
    }
}
