//! The rows of the job table as a replay reads them, and which of them it replays.

use arrow::array::{Array, AsArray, Float64Array, RecordBatch, TimestampMicrosecondArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::job::{self, Column, JobBatch, Micros, SECOND, Window, at};
use crate::sim::Rejection;
use crate::store::{Part, Selection};

/// The columns that [`ReplayRows`] reads.
pub(super) const COLUMNS: [Column; 7] = [
    Column::SubmitTime,
    Column::StartTime,
    Column::EndTime,
    Column::AsOfTime,
    Column::Suspended,
    Column::TimeLimit,
    Column::Cores,
];

/// The columns that tell what a job needs of another machine's nodes.
pub(super) const NODE_COLUMNS: [Column; 3] = [Column::Nodes, Column::Exclusive, Column::ReqCores];

/// Whether each row of `part` is replayed and has ended, so that a part which is made of them can be
/// an [`EditedPart`](crate::store::EditedPart).
pub(super) fn keeps_all_rows(part: &Part, selection: &Selection) -> bool {
    selection.is_everything() && part.counts.ran == part.file.rows && part.may_be_edited()
}

/// How a row takes part in a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReplayRole {
    /// It never started, or lies outside the window.
    None,
    /// It was running when the window opened, and keeps its observed start.
    Running,
    /// The simulator decides when it starts.
    Queued,
}

/// What a replay does with a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JobOutcome {
    NotReplayed,
    Started(Micros),
    Rejected(Rejection),
}

/// The rows of a batch, as a replay sees them. Only a job that started has a `start_time`, and
/// only a live (unfinished) one lacks an `end_time`, so the phase need not be read.
pub(super) struct ReplayRows<'a> {
    pub batch: &'a RecordBatch,
    pub arrivals: &'a [Micros],
    pub submits: &'a TimestampMicrosecondArray,
    pub starts: &'a TimestampMicrosecondArray,
    pub cores: &'a Float64Array,
    pub limits: &'a Float64Array,
    ends: &'a TimestampMicrosecondArray,
    as_of: &'a TimestampMicrosecondArray,
    suspended: Option<&'a Float64Array>,
    gpus: Option<&'a Float64Array>,
    /// Whether some jobs may have been given whole nodes, and so more cores than they need elsewhere.
    may_be_rounded_up: bool,
}

impl<'a> ReplayRows<'a> {
    pub(super) fn of(batch: &'a RecordBatch) -> Self {
        Self::on(batch, false)
    }

    /// On nodes, it also reads [`NODE_COLUMNS`].
    pub(super) fn on(batch: &'a RecordBatch, nodes: bool) -> Self {
        Self {
            batch,
            gpus: batch.has(Column::Gpus).then(|| batch.reals(Column::Gpus)),
            may_be_rounded_up: nodes && batch.has(Column::Exclusive) && batch.has(Column::ReqCores),
            arrivals: batch.times(Column::ArrivalTime).values(),
            submits: batch.times(Column::SubmitTime),
            starts: batch.times(Column::StartTime),
            cores: batch.reals(Column::Cores),
            limits: batch.reals(Column::TimeLimit),
            ends: batch.times(Column::EndTime),
            as_of: batch.times(Column::AsOfTime),
            suspended: batch.has(Column::Suspended).then(|| batch.reals(Column::Suspended)),
        }
    }

    pub(super) fn rows(&self) -> std::ops::Range<usize> {
        0..self.arrivals.len()
    }

    /// The starts and the ends, if all jobs that started are replayed and ran from the one to the
    /// other. Most batches are such, and have shorter loops. Other rows have any values.
    pub(super) fn plain_times(&self, window: Window) -> Option<[&'a [Micros]; 2]> {
        let is_plain = window.is_unbounded()
            && !self.may_be_rounded_up
            && self.suspended.is_none_or(|seconds| seconds.iter().flatten().all(|it| it == 0.0))
            && self.ends.nulls().is_none_or(|ends| {
                let is_live = |starts: &NullBuffer| starts.inner() & &!ends.inner();
                self.starts.nulls().is_some_and(|starts| is_live(starts).count_set_bits() == 0)
            });
        is_plain.then(|| [self.starts, self.ends].map(|times| &times.values()[..]))
    }

    #[inline(always)]
    pub(super) fn role(&self, row: usize, window: Window) -> ReplayRole {
        let Some(start) = at(self.starts, row) else { return ReplayRole::None };
        match window.from {
            _ if window.to.is_some_and(|to| self.arrivals[row] >= to) => ReplayRole::None,
            Some(from) if start < from && self.end(row, start) > from => ReplayRole::Running,
            Some(from) if start < from => ReplayRole::None,
            _ => ReplayRole::Queued,
        }
    }

    /// When the row's attempt joined the queue in the log. Rows that are `from_submissions` arrive
    /// earlier than that, and must have been read with their eligible times.
    #[inline(always)]
    pub(super) fn logged_arrival(&self, row: usize, from_submissions: bool) -> Micros {
        let eligible = || at(self.batch.times(Column::EligibleTime), row);
        let logged = from_submissions.then(|| eligible().or(at(self.submits, row)));
        logged.flatten().unwrap_or(self.arrivals[row])
    }

    /// For a live job, the instant until which it holds its resources.
    #[inline(always)]
    pub(super) fn live_until(&self, row: usize) -> Option<Micros> {
        at(self.ends, row).is_none().then(|| self.as_of.value(row))
    }

    /// How long a job that started has run, suspension left out.
    #[inline(always)]
    pub(super) fn run(&self, row: usize) -> Micros {
        let last = at(self.ends, row).unwrap_or_else(|| self.as_of.value(row));
        let suspended = self.suspended.and_then(|column| at(column, row)).map_or(0, micros);
        (last - self.starts.value(row)).saturating_sub(suspended).max(0)
    }

    /// When it releases its resources, if it starts at `start`.
    #[inline(always)]
    pub(super) fn end(&self, row: usize, start: Micros) -> Micros {
        self.live_until(row)
            .map_or_else(|| start.saturating_add(self.run(row)), |until| until.max(start))
    }

    /// Its cores. A job whose log does not say is taken to hold one.
    #[inline(always)]
    pub(super) fn size(&self, row: usize) -> f64 {
        let held = at(self.cores, row).unwrap_or(1.0);
        if self.may_be_rounded_up {
            self.requested_cores(row).map_or(held, |asked| asked.min(held))
        } else {
            held
        }
    }

    /// The cores that an exclusive job asked for, before the log's machine rounded them up.
    fn requested_cores(&self, row: usize) -> Option<f64> {
        let exclusive = at(self.batch.column(Column::Exclusive as usize).as_boolean(), row)?;
        let asked = at(self.batch.reals(Column::ReqCores), row).filter(|_| exclusive)?;
        Some(asked.max(self.nodes(row).into()))
    }

    /// Its nodes, or 0 if any number will do.
    #[inline(always)]
    pub(super) fn nodes(&self, row: usize) -> u32 {
        at(self.batch.counts(Column::Nodes), row).map_or(0, |n| n.clamp(0, u32::MAX.into()) as u32)
    }

    #[inline(always)]
    pub(super) fn gpus(&self, row: usize) -> Option<f64> {
        at(self.gpus?, row)
    }
}

/// Seconds, which are not negative, to the nearest microsecond.
#[inline]
pub(super) fn micros(seconds: f64) -> Micros {
    (seconds * SECOND as f64 + 0.5) as Micros
}

/// A column of times, with the `time` of each of so many `rows`.
#[inline]
pub(super) fn times_from(
    rows: usize,
    time: impl Fn(usize) -> Option<Micros>,
) -> TimestampMicrosecondArray {
    let mut values = vec![0; rows];
    let known = BooleanBuffer::collect_bool(rows, |row| {
        time(row).inspect(|&time| values[row] = time).is_some()
    });
    let nulls = Some(NullBuffer::new(known)).filter(|nulls| nulls.null_count() > 0);
    let data_type = job::schema().field(Column::StartTime as usize).data_type().clone();
    TimestampMicrosecondArray::new(values.into(), nulls).with_data_type(data_type)
}
