//! The sums over all jobs of a replay, or over some of them.

use std::collections::BTreeMap;
use std::io;

use arrow::array::Array;

use super::Figures;
use super::figure::{Length, Measure, Statistic, Subset};
use super::outcome::Outcome;
use super::percentile::{Distribution, mean_s, percentile_s};
use super::role::Fate;
use super::waits::{Moments, Observed, Pair};
use crate::job::duration::to_seconds;
use crate::job::{Column, JobBatch, Micros, SECOND, Window, at};
use crate::sim::{Cause, Scenario};
use crate::store::Context;
use crate::study::Result;

/// Runs shorter than this count as this long in a bounded slowdown.
const SLOWDOWN_THRESHOLD: Micros = 10 * SECOND;
const HOUR: f64 = 3600.0 * SECOND as f64;

#[derive(Default)]
pub(super) struct Group {
    pub subset: Subset,
    /// Only its counts are kept up.
    pub counts: Figures,
    pub simulated: Pair,
    /// These two are gathered only if they are there.
    pub observed: Option<Observed>,
    pub runs: Option<Distribution>,
    pub waited: [i128; Cause::ALL.len()],
    /// The first arrival and the last end.
    span: Option<(Micros, Micros)>,
    /// Each part's slowdowns, core time and GPU time. Adding them in the parts' order, whichever
    /// was decided first, gives the same rounding on any number of threads.
    by_part: BTreeMap<usize, [f64; 3]>,
}

impl Group {
    pub(super) fn of(subset: Subset) -> Self {
        Self { subset, ..Self::default() }
    }

    pub(super) fn add(&mut self, part: usize, outcomes: &[Outcome], window: Window) {
        let ([mut slowdowns, mut core_time, mut gpu_time], mut moments) =
            ([0.0; 3], Moments::default());
        let (mut first, mut last) = self.span.unwrap_or((Micros::MAX, Micros::MIN));
        let everyone = self.subset == Subset::default();
        for outcome in outcomes {
            let (jobs, queues) = (&outcome.jobs, outcome.jobs.batch.texts(Column::Queue));
            let belongs = |row| {
                let Subset { queue, with_gpus } = &self.subset;
                queue.as_deref().is_none_or(|queue| at(queues, row) == Some(queue))
                    && (!with_gpus || jobs.gpus(row).is_some_and(|gpus| gpus > 0.0))
            };
            for (row, &fate) in outcome.fates.iter().enumerate() {
                if !everyone && !belongs(row) {
                    continue;
                }
                let (arrival, counts) = (jobs.arrivals[row], &mut self.counts);
                let counted = window.contains(arrival) && jobs.live_until(row).is_none();
                let start = match fate {
                    Fate::Started(start) => start,
                    Fate::Rejected(why) if counted => {
                        match counts.rejected.get_mut(why.reason()) {
                            Some(count) => *count += 1,
                            None => drop(counts.rejected.insert(why.reason().to_owned(), 1)),
                        }
                        continue;
                    }
                    Fate::Rejected(_) | Fate::NotReplayed => continue,
                };
                let end = outcome.end(row, start);
                let held = window.clip(start, end);
                core_time += outcome.cores(row) * (held.end - held.start) as f64;
                if let Some(gpus) = outcome.gpus(row) {
                    gpu_time += gpus * (held.end - held.start) as f64;
                }
                (first, last) = (first.min(arrival), last.max(end));
                if !counted {
                    *if window.contains(arrival) { &mut counts.live } else { &mut counts.warm } +=
                        1;
                    continue;
                }
                counts.jobs += 1;
                counts.without_limit += u64::from(jobs.limits.is_null(row));
                counts.without_cores += u64::from(jobs.cores.is_null(row));
                let submit = at(jobs.submits, row);
                self.simulated.add(start, submit, arrival);
                let turnaround = end - submit.unwrap_or(arrival);
                slowdowns +=
                    (turnaround as f64 / (end - start).max(SLOWDOWN_THRESHOLD) as f64).max(1.0);
                if let Some(observed) = &mut self.observed {
                    let logged = jobs.starts.value(row);
                    observed.waits.add(logged, submit, arrival);
                    observed.start_errors.add((start - logged).abs());
                    moments.add(start - arrival, (logged - arrival).max(0));
                }
                if let Some(runs) = &mut self.runs {
                    runs.add(end - start);
                }
                if let Some(given) = outcome.given(row) {
                    let causes = self.waited.iter_mut().zip(given.waited());
                    causes.for_each(|(sum, &waited)| *sum += i128::from(waited));
                }
            }
        }
        self.span = (first <= last).then_some((first, last));
        self.by_part.insert(part, [slowdowns, core_time, gpu_time]);
        if let Some(observed) = &mut self.observed {
            observed.moments.insert(part, moments);
        }
    }

    pub(super) fn spill(&mut self, context: &Context) -> Result<()> {
        if let Some(observed) = &mut self.observed {
            observed.waits.spill(context)?;
            observed.start_errors.spill(context)?;
        }
        self.runs.iter_mut().try_for_each(|runs| runs.spill(context))?;
        self.simulated.spill(context)
    }

    /// From the first arrival to the last end, within the window.
    pub(super) fn makespan(&self, window: Window) -> Option<Micros> {
        let span = self.span.map(|(first, last)| window.clip(first, last))?;
        Some(span.end - span.start)
    }

    /// Utilisation is a share of the whole machine over `whole`, the makespan of all jobs.
    pub(super) fn measure(
        &self,
        measure: Measure,
        scenario: &Scenario,
        window: Window,
        whole: Option<Micros>,
    ) -> io::Result<Option<f64>> {
        let sum = |at: usize| self.by_part.values().fold(0.0, |sum, part| sum + part[at]);
        let (jobs, whole) = (self.counts.jobs as f64, whole.filter(|&span| span > 0));
        let share = |at, size: f64| whole.map(|span| 100.0 * sum(at) / (size * span as f64));
        Ok(match measure {
            Measure::Jobs => Some(jobs),
            Measure::Rejected => Some(self.counts.rejected_jobs() as f64),
            Measure::Slowdown => (jobs > 0.0).then(|| sum(0) / jobs),
            Measure::Utilization => share(1, scenario.cores),
            Measure::GpuUtilization => scenario.gpus.and_then(|gpus| share(2, gpus)),
            Measure::CoreHours => Some(sum(1) / HOUR),
            Measure::GpuHours => Some(sum(2) / HOUR),
            Measure::Makespan => self.makespan(window).map(to_seconds),
            Measure::JobsPerHour => {
                self.makespan(window).filter(|&span| span > 0).map(|span| jobs * HOUR / span as f64)
            }
            Measure::Length(statistic, length) => {
                let sets = match length {
                    Length::Wait => self.simulated.since_submit().to_vec(),
                    Length::QueueWait => self.simulated.since_arrival().to_vec(),
                    Length::Run => self.runs.iter().collect(),
                };
                match statistic {
                    Statistic::Mean => mean_s(&sets),
                    Statistic::Percentile(percent) => percentile_s(&sets, percent)?,
                }
            }
        })
    }
}
