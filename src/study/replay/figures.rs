//! The headline figures of a replay, gathered as it goes.
//!
//! They repeat a few columns of the `summary` query, because a replay that writes no result leaves
//! no table for SQL to read. A test holds the two to the same values.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use arrow::array::{Array, RecordBatch};
use serde::{Deserialize, Serialize};

use super::percentile::{Distribution, mean_s, percentile_s};
use super::role::{Fate, Jobs};
use crate::job::{Micros, SECOND, Window, at};
use crate::store::Context;
use crate::study::Result;

/// Runs shorter than this count as this long in a bounded slowdown.
const SLOWDOWN_THRESHOLD: Micros = 10 * SECOND;

/// How the jobs of a replay fared. Counts and waits are of the jobs that arrived in its window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Figures {
    /// Jobs that ran.
    pub jobs: u64,
    /// Jobs that would not fit even the empty machine, by reason.
    pub rejected: BTreeMap<String, u64>,
    /// The waits in the replay.
    pub simulated: Waits,
    /// The waits of the same jobs in the input.
    pub observed: Waits,
    /// The mean of `max(1, (wait + run) / max(run, 10 s))`.
    pub mean_bounded_slowdown: Option<f64>,
    /// Core time used, as a share of the machine's from the first arrival to the last end.
    pub utilization_pct: Option<f64>,
    /// Jobs that have no time limit, and were planned with their run time.
    pub without_limit: u64,
    /// Jobs that have no count of cores, and were given one core.
    pub without_cores: u64,
    /// Jobs that were running or waiting when the window opened.
    pub warm: u64,
    /// Live jobs, which held resources and are in no other count.
    pub live: u64,
}

/// How long jobs waited, in seconds. A figure is absent where no job has the times for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Waits {
    /// The mean, from submission.
    pub mean_s: Option<f64>,
    /// The 95th percentile by nearest rank, from submission.
    pub p95_s: Option<f64>,
    /// The mean from arrival, which leaves out holds and dependencies.
    pub mean_queue_s: Option<f64>,
    /// The 95th percentile from arrival.
    pub p95_queue_s: Option<f64>,
}

impl Figures {
    /// Jobs that could not be run, for any reason.
    pub fn rejected_jobs(&self) -> u64 {
        self.rejected.values().sum()
    }
}

pub(super) struct Tally<'a> {
    context: &'a Context,
    window: Window,
    sums: Mutex<Sums>,
}

struct Sums {
    figures: Figures,
    simulated: Pair,
    observed: Pair,
    first: Micros,
    last: Micros,
    /// Each part's slowdowns and core time. Adding them in the parts' order, whichever was decided
    /// first, gives the same rounding on any number of threads.
    by_part: BTreeMap<usize, (f64, f64)>,
}

/// Waits from submission and from arrival. For most jobs they are the same, and are noted once.
struct Pair {
    from_both: Distribution,
    from_submit: Distribution,
    from_arrival: Distribution,
}

impl<'a> Tally<'a> {
    pub(super) fn new(context: &'a Context, window: Window) -> Self {
        let sums = Sums {
            figures: Figures::default(),
            simulated: Pair::new(),
            observed: Pair::new(),
            first: Micros::MAX,
            last: Micros::MIN,
            by_part: BTreeMap::new(),
        };
        Self { context, window, sums: Mutex::new(sums) }
    }

    pub(super) fn add(
        &self,
        part: usize,
        batches: &[RecordBatch],
        fates: &[Vec<Fate>],
    ) -> Result<()> {
        let sums = &mut *self.sums.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut slowdowns, mut core_time) = (0.0, 0.0);
        for (jobs, fates) in batches.iter().map(Jobs::of).zip(fates) {
            for (row, &fate) in fates.iter().enumerate() {
                let (arrival, figures) = (jobs.arrivals[row], &mut sums.figures);
                let counted = self.window.contains(arrival) && jobs.live_until(row).is_none();
                let start = match fate {
                    Fate::Started(start) => start,
                    Fate::Rejected(why) if counted => {
                        *figures.rejected.entry(why.reason().to_owned()).or_default() += 1;
                        continue;
                    }
                    Fate::Rejected(_) | Fate::NotReplayed => continue,
                };
                let end = jobs.end(row, start);
                let held = self.window.clip(start, end);
                core_time += jobs.size(row) * (held.end - held.start) as f64;
                (sums.first, sums.last) = (sums.first.min(arrival), sums.last.max(end));
                if !counted {
                    *if self.window.contains(arrival) {
                        &mut figures.live
                    } else {
                        &mut figures.warm
                    } += 1;
                    continue;
                }
                figures.jobs += 1;
                figures.without_limit += u64::from(jobs.limits.is_null(row));
                figures.without_cores += u64::from(jobs.cores.is_null(row));
                let submit = at(jobs.submits, row);
                sums.simulated.add(start, submit, arrival);
                sums.observed.add(jobs.starts.value(row), submit, arrival);
                let turnaround = end - submit.unwrap_or(arrival);
                slowdowns +=
                    (turnaround as f64 / (end - start).max(SLOWDOWN_THRESHOLD) as f64).max(1.0);
            }
        }
        sums.by_part.insert(part, (slowdowns, core_time));
        sums.simulated.spill(self.context)?;
        sums.observed.spill(self.context)
    }

    pub(super) fn finish(self, cores: f64) -> Result<Figures> {
        let sums = self.sums.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (slowdowns, core_time) =
            sums.by_part.values().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        let span = self.window.clip(sums.first, sums.last);
        let waits = self.context.map(
            self.context.threads.min(2),
            [sums.simulated, sums.observed].into_iter(),
            |pair| pair.waits().map_err(|error| self.context.temp_error(error)),
        )?;
        Ok(Figures {
            simulated: waits[0],
            observed: waits[1],
            mean_bounded_slowdown: (sums.figures.jobs > 0)
                .then(|| slowdowns / sums.figures.jobs as f64),
            utilization_pct: (!span.is_empty())
                .then(|| 100.0 * core_time / (cores * (span.end - span.start) as f64)),
            ..sums.figures
        })
    }
}

impl Pair {
    fn new() -> Self {
        let [from_both, from_submit, from_arrival] = [(); 3].map(|()| Distribution::new());
        Self { from_both, from_submit, from_arrival }
    }

    #[inline]
    fn add(&mut self, start: Micros, submit: Option<Micros>, arrival: Micros) {
        if submit == Some(arrival) {
            return self.from_both.add(start - arrival);
        }
        if let Some(submit) = submit {
            self.from_submit.add(start - submit);
        }
        self.from_arrival.add(start - arrival);
    }

    fn spill(&mut self, context: &Context) -> Result<()> {
        let all = [&mut self.from_both, &mut self.from_submit, &mut self.from_arrival];
        all.into_iter().try_for_each(|distribution| distribution.spill(context))
    }

    fn waits(&self) -> std::io::Result<Waits> {
        let (waits, queue_waits) =
            ([&self.from_both, &self.from_submit], [&self.from_both, &self.from_arrival]);
        Ok(Waits {
            mean_s: mean_s(&waits),
            p95_s: percentile_s(&waits, 95)?,
            mean_queue_s: mean_s(&queue_waits),
            p95_queue_s: percentile_s(&queue_waits, 95)?,
        })
    }
}
