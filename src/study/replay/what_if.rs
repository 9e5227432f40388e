//! Changes to the workload: more or less of it, longer or shorter runs, better or worse limits.
//!
//! They rewrite a batch of the job table, so nothing after them knows that its jobs are made up.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, RecordBatch, TimestampMicrosecondArray};
use serde::{Deserialize, Serialize};

use super::role::{Jobs, Role, micros};
use crate::job::duration::{MAX_DURATION, to_seconds};
use crate::job::words::{duration, number};
use crate::job::{Column, JobBatch, Micros, SECOND, Window, at};
use crate::sim::SimError;
use crate::store::Store;
use crate::study::Result;

/// The least and the greatest factor on the load or on run times.
const FACTORS: std::ops::RangeInclusive<f64> = 0.01..=100.0;

/// How the jobs differ from the log's. The default changes nothing.
///
/// Jobs that were already running when a window opens stay as they were.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WhatIf {
    /// The same jobs arrive this many times as fast. All times of a job move together.
    pub load: f64,
    /// Run times and limits are this many times as long.
    pub run_scale: f64,
    /// What a limit leaves unused is this many times as much. At 0, limits are exact.
    pub limit_slack: f64,
    /// Each run is longer or shorter by up to this much, at random.
    pub jitter: Micros,
    /// The seed of that jitter.
    pub seed: u64,
}

impl Default for WhatIf {
    fn default() -> Self {
        Self { load: 1.0, run_scale: 1.0, limit_slack: 1.0, jitter: 0, seed: 0 }
    }
}

impl WhatIf {
    /// Whether the jobs are the log's own, but for any jitter.
    pub fn is_the_log(&self) -> bool {
        [self.load, self.run_scale, self.limit_slack] == [1.0; 3]
    }

    pub(crate) fn check(&self) -> Result<()> {
        let faults = [
            (FACTORS.contains(&self.load), "the load", self.load, "0.01 to 100"),
            (FACTORS.contains(&self.run_scale), "the run scale", self.run_scale, "0.01 to 100"),
            ((0.0..=100.0).contains(&self.limit_slack), "the slack", self.limit_slack, "0 to 100"),
            (
                (0..=86_400 * SECOND).contains(&self.jitter),
                "the jitter",
                to_seconds(self.jitter),
                "0 to 86400 s",
            ),
        ];
        faults.iter().find(|fault| !fault.0).map_or(Ok(()), |(_, what, value, range)| {
            Err(SimError::Setting(format!("{what} is {value}, and must be from {range}")).into())
        })
    }

    /// A sentence on the changes, if there are any.
    pub(crate) fn assumption(&self) -> Option<String> {
        self.changes().map(|changes| format!("in this what-if, {changes}"))
    }

    /// The changes in words, such as `jobs arrive 2× as fast`.
    pub(crate) fn changes(&self) -> Option<String> {
        let clauses = [
            (self.load != 1.0, format!("jobs arrive {}× as fast", number(self.load))),
            (self.run_scale != 1.0, format!("jobs run {}× as long", number(self.run_scale))),
            (
                self.limit_slack != 1.0,
                format!("limits have {}× their slack", number(self.limit_slack)),
            ),
            (self.jitter > 0, format!("runs vary by up to {}", duration(to_seconds(self.jitter)))),
        ];
        let clauses: Vec<_> = clauses.into_iter().filter(|it| it.0).map(|it| it.1).collect();
        (!clauses.is_empty()).then(|| clauses.join(", "))
    }
}

/// A [`WhatIf`], applied to one window of one store.
#[derive(Clone, Copy)]
pub(super) struct Change {
    what_if: WhatIf,
    window: Window,
    /// The instant that the load leaves where it is.
    origin: Micros,
    /// What new times are rounded to. A log of whole seconds keeps its ties and its cheap waits.
    grain: Micros,
}

impl Change {
    pub(super) fn new(what_if: WhatIf, store: &Store, window: Window) -> Self {
        let parts = store.parts();
        let first = parts.first().map_or(0, |part| part.first_arrival);
        let mut times = parts.iter().flat_map(|part| [part.first_arrival, part.latest]);
        let whole = times.all(|time| time % SECOND == 0) && what_if.jitter % SECOND == 0;
        let origin = window.from.map_or(first, |from| from.max(first));
        Self { what_if, window, origin, grain: if whole { SECOND } else { 1 } }
    }

    pub(super) fn is_none(&self) -> bool {
        self.what_if.is_the_log() && self.what_if.jitter == 0
    }

    /// The window in which the changed jobs arrive.
    pub(super) fn window(&self) -> Window {
        let moved = |to: Micros| match self.what_if.load == 1.0 || to <= self.origin {
            true => to,
            false => self.arrival(to - 1).saturating_add(self.grain),
        };
        Window { to: self.window.to.map(moved), ..self.window }
    }

    #[inline]
    fn arrival(&self, logged: Micros) -> Micros {
        if logged <= self.origin || self.what_if.load == 1.0 {
            return logged;
        }
        let grains = (logged - self.origin) as f64 / (self.what_if.load * self.grain as f64);
        self.origin.saturating_add((grains as Micros).saturating_mul(self.grain))
    }

    #[inline]
    fn scaled(&self, length: Micros, factor: f64) -> Micros {
        if factor == 1.0 {
            return length;
        }
        let length = (length as f64 * factor).min(MAX_DURATION as f64);
        (length / self.grain as f64 + 0.5) as Micros * self.grain
    }

    /// Drawn from the job's own times, so that it does not depend on how the store is cut.
    #[inline]
    fn jitter(&self, arrival: Micros, start: Micros, run: Micros) -> Micros {
        if self.what_if.jitter == 0 {
            return 0;
        }
        let bits = [arrival, start, run].into_iter().fold(self.what_if.seed, |bits, time| {
            let bits = (bits ^ time as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            (bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(29)
        });
        // No more than the run either way, which keeps the mean.
        let reach = self.what_if.jitter.min(run) / self.grain;
        ((bits % (2 * reach as u64 + 1)) as Micros - reach) * self.grain
    }

    /// The rows as the what-if has them. Each has the role in [`window`](Self::window) that it had
    /// in the log's.
    pub(super) fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.is_none() {
            return Ok(batch.clone());
        }
        let (jobs, WhatIf { run_scale, limit_slack, .. }) = (Jobs::of(batch), self.what_if);
        let rows = jobs.arrivals.len();
        let (mut shifts, mut growths) = (vec![0; rows], vec![0; rows]);
        let (mut limits, mut replayed) = (jobs.limits.values().to_vec(), vec![true; rows]);
        for row in jobs.rows() {
            let role = jobs.role(row, self.window);
            replayed[row] = role != Role::None;
            if role != Role::Queued {
                continue;
            }
            shifts[row] = self.arrival(jobs.arrivals[row]) - jobs.arrivals[row];
            if jobs.live_until(row).is_some() {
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
        use Column::{ArrivalTime, AsOfTime, EligibleTime, EndTime, StartTime, SubmitTime};
        for column in [ArrivalTime, SubmitTime, EligibleTime, StartTime, EndTime, AsOfTime] {
            if !batch.has(column) {
                continue;
            }
            let times = batch.times(column);
            let moved = times.values().iter().zip(&shifts);
            let mut moved: Vec<_> =
                moved.map(|(time, &shift)| time.saturating_add(shift)).collect();
            if column == EndTime {
                moved.iter_mut().zip(&growths).for_each(|(end, &by)| *end = end.saturating_add(by));
            }
            // A row with no start is not replayed, wherever the window now ends.
            let nulls = match column {
                StartTime => Some(replayed.as_slice().into()),
                _ => times.nulls().cloned(),
            };
            let moved = TimestampMicrosecondArray::new(moved.into(), nulls);
            columns[column as usize] = Arc::new(moved.with_data_type(times.data_type().clone()));
        }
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
