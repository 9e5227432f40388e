//! Changes to each job: longer or shorter runs, better or worse limits.
//!
//! They rewrite a batch of the job table, so nothing after them knows that its jobs are made up.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, RecordBatch, TimestampMicrosecondArray};

use super::rows::{ReplayRole, ReplayRows, micros};
use crate::job::duration::{MAX_DURATION, to_seconds};
use crate::job::{Column, JobBatch, Micros, SECOND, Window, at};
use crate::sim::WhatIf;
use crate::store::Store;
use crate::study::Result;

/// A [`WhatIf`], applied to one window of one store.
pub(super) struct WhatIfTransform {
    what_if: WhatIf,
    pub window: Window,
    /// What new times are rounded to. A log of whole seconds stays in whole seconds, so that equal
    /// times stay equal and its waits stay cheap to count.
    resolution: Micros,
}

impl WhatIfTransform {
    pub(super) fn new(what_if: WhatIf, store: &Store, window: Window) -> Self {
        let parts = store.parts();
        let mut times = parts.iter().flat_map(|part| [part.first_arrival, part.latest]);
        let whole = times.all(|time| time % SECOND == 0) && what_if.jitter % SECOND == 0;
        Self { what_if, window, resolution: if whole { SECOND } else { 1 } }
    }

    pub(super) fn changes_nothing(&self) -> bool {
        [self.what_if.run_scale, self.what_if.limit_slack] == [1.0; 2] && self.what_if.jitter == 0
    }

    #[inline]
    fn scaled(&self, length: Micros, factor: f64) -> Micros {
        if factor == 1.0 {
            return length;
        }
        let length = (length as f64 * factor).min(MAX_DURATION as f64);
        (length / self.resolution as f64 + 0.5) as Micros * self.resolution
    }

    /// Drawn from the job's own times, so that it does not depend on how the store is split into parts.
    #[inline]
    fn jitter(&self, arrival: Micros, start: Micros, run: Micros) -> Micros {
        if self.what_if.jitter == 0 {
            return 0;
        }
        let bits = [arrival, start, run].into_iter().fold(self.what_if.seed, |bits, time| {
            let bits = (bits ^ time as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            (bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(29)
        });
        // At most the run time in either direction, so that the mean run time is unchanged.
        let reach = self.what_if.jitter.min(run) / self.resolution;
        ((bits % (2 * reach as u64 + 1)) as Micros - reach) * self.resolution
    }

    /// The rows as the what-if has them.
    pub(super) fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.changes_nothing() {
            return Ok(batch.clone());
        }
        let (jobs, &WhatIf { run_scale, limit_slack, .. }) = (ReplayRows::of(batch), &self.what_if);
        let rows = jobs.arrivals.len();
        let (mut growths, mut limits) = (vec![0; rows], jobs.limits.values().to_vec());
        for row in jobs.rows() {
            if jobs.role(row, self.window) != ReplayRole::Queued || jobs.live_until(row).is_some() {
                continue;
            }
            let logged = jobs.run(row);
            let run = self.scaled(logged, run_scale);
            growths[row] =
                run - logged + self.jitter(jobs.arrivals[row], jobs.starts.value(row), run);
            if let Some(limit) =
                at(jobs.limits, row).filter(|_| run_scale != 1.0 || limit_slack != 1.0)
            {
                let limit = self.scaled(micros(limit), run_scale);
                limits[row] = to_seconds(match limit > run {
                    true => run + self.scaled(limit - run, limit_slack),
                    false => limit,
                });
            }
        }

        let mut columns = batch.columns().to_vec();
        let ends = batch.times(Column::EndTime);
        let moved = ends.values().iter().zip(&growths).map(|(end, &by)| end.saturating_add(by));
        let moved =
            TimestampMicrosecondArray::new(moved.collect::<Vec<_>>().into(), ends.nulls().cloned());
        columns[Column::EndTime as usize] =
            Arc::new(moved.with_data_type(ends.data_type().clone()));
        let limits = Float64Array::new(limits.into(), jobs.limits.nulls().cloned());
        columns[Column::TimeLimit as usize] = Arc::new(limits);
        if run_scale != 1.0 && batch.has(Column::CpuUsed) {
            let factor = |row| if growths[row] == 0 { 1.0 } else { run_scale };
            let used = batch.reals(Column::CpuUsed).iter().enumerate();
            let used: Float64Array = used.map(|(row, used)| Some(used? * factor(row))).collect();
            columns[Column::CpuUsed as usize] = Arc::new(used) as ArrayRef;
        }
        Ok(RecordBatch::try_new(batch.schema(), columns)?)
    }
}
