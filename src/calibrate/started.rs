//! How many jobs a log has to calibrate to, and which periods of a long one are fitted.

use super::observed::SHORT_LOG_JOBS;
use super::survey::SAMPLES;
use super::time_scale::TimeScale;
use crate::job::{Column, JobBatch, Micros, Window, at};
use crate::store::{Context, Selection, Store, StoreError};

/// The arrival of one job in so many is kept.
const MARK_JOBS: u64 = 10_000;
/// The marks that one period of a sample spans.
const PERIOD_MARKS: usize = 10;

/// The selected jobs that started.
pub(crate) struct StartedJobs {
    pub count: u64,
    /// Those that waited once they were eligible. Logs keep whole seconds, so one is no wait.
    pub waited: u64,
    /// Whether any started later than it was submitted.
    pub has_waits: bool,
    pub scale: TimeScale,
    /// Their cores times their run times.
    pub core_time: f64,
    marks: Vec<Micros>,
}

impl StartedJobs {
    pub fn count(
        context: &Context,
        store: &Store,
        selection: &Selection,
    ) -> Result<Self, StoreError> {
        let (mut count, mut waited, mut has_waits, mut marks, mut run) =
            (0, 0, false, Vec::new(), 0_i128);
        let columns = [Column::ArrivalTime, Column::SubmitTime, Column::StartTime, Column::EndTime];
        let (read, mut core_time) = ([&columns[..], &[Column::Cores]].concat(), 0.0);
        for batch in store.select(selection, &read) {
            context.check_interrupt()?;
            let batch = batch?;
            let [arrivals, submits, starts, ends] = columns.map(|column| batch.times(column));
            let cores = batch.reals(Column::Cores);
            for (row, &arrival) in arrivals.values().iter().enumerate() {
                let Some(start) = at(starts, row) else { continue };
                marks.extend((count % MARK_JOBS == 0).then_some(arrival));
                count += 1;
                waited += u64::from(start - arrival > crate::job::SECOND);
                has_waits |= start > at(submits, row).unwrap_or(arrival);
                let length = at(ends, row).map_or(0, |end| end - start);
                run += i128::from(length);
                core_time += at(cores, row).unwrap_or(1.0) * length as f64;
            }
        }
        let scale = TimeScale::of((run / i128::from(count.max(1))) as Micros);
        Ok(Self { count, waited, has_waits, scale, core_time, marks })
    }

    /// All of `selection`, or if it is long, some periods that are spread evenly over its jobs.
    pub fn sample_periods(&self, selection: &Selection) -> Vec<Selection> {
        if self.count <= SHORT_LOG_JOBS as u64 {
            return vec![selection.clone()];
        }
        let last_first = self.marks.len() - 1 - PERIOD_MARKS;
        let period = |number: usize| {
            let first = number * last_first / (SAMPLES as usize - 1);
            // The first begins as a replay of all does, so that one which is exact can be seen to be.
            let from = selection.window.from.max((first > 0).then(|| self.marks[first]));
            let to = self.marks[first + PERIOD_MARKS].max(from.unwrap_or(self.marks[0]) + 1);
            Selection { window: Window { from, to: Some(to) }, ..selection.clone() }
        };
        (0..SAMPLES as usize).map(period).collect()
    }
}
