//! The sums over all jobs of a replay, or over some of them.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::Array;

use super::ReplayFigures;
use super::causes::CauseTotals;
use super::energy::EnergyMeter;
use super::max_times::MaxTimes;
use super::outcome::BatchOutcomes;
use super::percentile::{DurationDistribution, mean_s, percentile_s};
use super::plain_jobs::PlainJobs;
use super::rows::JobOutcome;
use super::waits::{CorrelationSums, ObservedWaits, WaitPair};
use crate::job::duration::to_seconds;
use crate::job::{Column, JobBatch, Micros, SECOND, Window, at};
use crate::sim::{Scenario, StopCause};
use crate::store::Context;
use crate::study::Result;
use crate::study::figure::{FigureMeasure, FigureStatistic, JobDuration, JobSubset};

/// Runs shorter than this count as this long in a bounded slowdown.
const SLOWDOWN_THRESHOLD: Micros = 10 * SECOND;
const HOUR: f64 = 3600.0 * SECOND as f64;

/// The two periods of a replay's figures.
#[derive(Clone, Copy, Default)]
pub(super) struct FigurePeriods {
    /// Jobs and their hours count within this.
    pub window: Window,
    /// The machine is measured within this, which leaves out the time before the log has all jobs.
    pub complete: Window,
}

#[derive(Default)]
pub(super) struct SubsetTotals {
    pub subset: JobSubset,
    /// Only the fields that count jobs are filled in.
    pub counts: ReplayFigures,
    pub simulated: WaitPair,
    /// These three are gathered only if they start as `Some`.
    pub observed: Option<ObservedWaits>,
    pub runs: Option<DurationDistribution>,
    pub causes: Option<CauseTotals>,
    rejected_core_time: i128,
    /// The first arrival and the last end.
    span: Option<(Micros, Micros)>,
    /// Each part's slowdowns, core time and GPU time. Adding them in the parts' order, whichever
    /// was decided first, gives the same rounding on any number of threads.
    by_part: BTreeMap<usize, [f64; 3]>,
    /// Of that core time and GPU time, what was before the log has all jobs.
    early_by_part: BTreeMap<usize, [f64; 2]>,
}

impl SubsetTotals {
    pub(super) fn of(subset: JobSubset) -> Self {
        Self { subset, ..Self::default() }
    }

    pub(super) fn add(
        &mut self,
        part: usize,
        outcomes: &[BatchOutcomes],
        FigurePeriods { window, complete }: FigurePeriods,
        max_times: &MaxTimes,
    ) {
        let ([mut slowdowns, mut core_time, mut gpu_time], mut correlation_sums) =
            ([0.0; 3], CorrelationSums::default());
        let (mut first, mut last) = self.span.unwrap_or((Micros::MAX, Micros::MIN));
        let everyone = self.subset == JobSubset::default();
        let may_be_plain = everyone && max_times.is_empty() && self.runs.is_none();
        let early = (complete != window).then_some(Window { to: complete.from, ..window });
        for outcome in outcomes {
            let first_arrival = outcome.jobs.arrivals.first().copied();
            let may_be_early = early.is_some_and(|it| first_arrival < it.to);
            if may_be_plain
                && !may_be_early
                && let Some(jobs) = PlainJobs::of(outcome, window)
            {
                jobs.add_to(self, [&mut slowdowns, &mut core_time, &mut gpu_time]);
                jobs.compare(self.observed.as_mut(), &mut correlation_sums);
                jobs.widen(&mut first, &mut last);
                continue;
            }
            let (jobs, queues) = (&outcome.jobs, outcome.jobs.batch.texts(Column::Queue));
            let belongs = |row| {
                let JobSubset { queue, account, with_gpus } = &self.subset;
                let accounts = jobs.batch.texts(Column::Account);
                queue.as_deref().is_none_or(|queue| at(queues, row) == Some(queue))
                    && account.as_deref().is_none_or(|name| at(accounts, row) == Some(name))
                    && (!with_gpus || jobs.gpus(row).is_some_and(|gpus| gpus > 0.0))
            };
            for (row, &job_outcome) in outcome.job_outcomes.iter().enumerate() {
                if !everyone && !belongs(row) {
                    continue;
                }
                // Which jobs count must not depend on the scenario, so it goes by the row's own arrival.
                let (is_inside, counts) = (window.contains(jobs.arrivals[row]), &mut self.counts);
                let counted = is_inside && outcome.live_until(row).is_none();
                let start = match job_outcome {
                    JobOutcome::Started(start) => start,
                    JobOutcome::Rejected(why) if counted => {
                        *counts.rejected.entry(why).or_default() += 1;
                        self.rejected_core_time += (jobs.size(row) * jobs.run(row) as f64) as i128;
                        continue;
                    }
                    JobOutcome::NotReplayed if is_inside => {
                        if let Some(observed) = &mut self.observed {
                            observed.add_merged(outcome, row);
                        }
                        continue;
                    }
                    JobOutcome::Rejected(_) | JobOutcome::NotReplayed => continue,
                };
                let (arrival, end) = (outcome.arrival(row), outcome.end(row, start));
                let held = match outcome.in_cloud(row) {
                    true => 0.0,
                    false => outcome.run_within(row, start, window),
                };
                core_time += outcome.cores(row) * held;
                if let Some(gpus) = outcome.gpus(row) {
                    gpu_time += gpus * held;
                }
                if let Some(early) = early.filter(|it| held > 0.0 && Some(start) < it.to) {
                    let held = outcome.run_within(row, start, early);
                    let [cores, gpus] = self.early_by_part.entry(part).or_default();
                    *cores += outcome.cores(row) * held;
                    *gpus += outcome.gpus(row).unwrap_or(0.0) * held;
                }
                (first, last) = (first.min(arrival), last.max(end));
                if !counted {
                    *if is_inside { &mut counts.live } else { &mut counts.warm } += 1;
                    continue;
                }
                counts.jobs += 1;
                match at(jobs.limits, row) {
                    Some(limit) => {
                        let queues = || at(queues, row).unwrap_or_default();
                        counts.over_max_time += u64::from(max_times.exceeded_by(limit, queues));
                    }
                    None => counts.without_limit += 1,
                }
                counts.without_cores += u64::from(jobs.cores.is_null(row));
                let (submit, run) = (outcome.submit(row), end - start - outcome.suspended(row));
                self.simulated.add(start, submit, arrival);
                slowdowns += bounded_slowdown(start - submit.unwrap_or(arrival), run);
                if let Some(observed) = &mut self.observed {
                    observed.add(outcome, row, start, &mut correlation_sums);
                }
                if let Some(runs) = &mut self.runs {
                    runs.add(run);
                }
                if let Some(detail) = outcome.detail(row) {
                    counts.preemptions += u64::from(
                        detail.stopped() == Some(StopCause::Preemption) || detail.suspended() > 0,
                    );
                    counts.node_failures +=
                        u64::from(detail.stopped() == Some(StopCause::NodeFailure));
                    self.causes.iter_mut().for_each(|causes| causes.add(outcome, row, detail));
                }
            }
        }
        self.span = (first <= last).then_some((first, last));
        self.by_part.insert(part, [slowdowns, core_time, gpu_time]);
        if let Some(observed) = &mut self.observed {
            observed.correlation_sums.insert(part, correlation_sums);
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
    pub(super) fn span(&self, window: Window) -> Option<Range<Micros>> {
        self.span.map(|(first, last)| window.clip(first, last))
    }

    /// The value in the log of a measure that follows the waits, if those were gathered.
    pub(super) fn observed_measure(&self, measure: FigureMeasure) -> Result<Option<f64>> {
        let Some(observed) = self.observed.as_ref().filter(|_| self.counts.jobs > 0) else {
            return Ok(None);
        };
        match measure {
            FigureMeasure::Slowdown => {
                Ok(Some(observed.slowdown_thousandths as f64 / 1000.0 / self.counts.jobs as f64))
            }
            FigureMeasure::Duration(statistic, JobDuration::Wait) => {
                statistic_s(statistic, &observed.waits.since_submit())
            }
            FigureMeasure::Duration(statistic, JobDuration::QueueWait) => {
                statistic_s(statistic, &observed.waits.since_arrival())
            }
            _ => Ok(None),
        }
    }

    /// The core time of the rejected jobs as a percentage of that of all, if any were rejected.
    pub(super) fn rejected_work_pct(&self) -> Option<f64> {
        let (rejected, ran) =
            (self.rejected_core_time as f64, self.by_part.values().map(|part| part[1]));
        (rejected > 0.0).then(|| 100.0 * rejected / (rejected + ran.sum::<f64>()))
    }

    /// Utilisation is a share of the nodes that are there during `whole`, the span of all jobs within
    /// [`FigurePeriods::complete`].
    pub(super) fn measure(
        &self,
        measure: FigureMeasure,
        scenario: &Scenario,
        energy: &EnergyMeter,
        complete: Window,
        whole: Option<Range<Micros>>,
    ) -> Result<Option<f64>> {
        let sum = |at: usize| self.by_part.values().fold(0.0, |sum, part| sum + part[at]);
        let jobs = self.counts.jobs as f64;
        let available = || whole.as_ref().map(|span| scenario.time_available(span));
        let early = |at: usize| self.early_by_part.values().fold(0.0, |sum, part| sum + part[at]);
        let (core_time, gpu_time) = (sum(1) - early(0), sum(2) - early(1));
        let share =
            |used: f64, time: Option<f64>| Some(100.0 * used / time.filter(|&it| it > 0.0)?);
        let span = self.span(complete);
        let makespan = span.as_ref().map(|span| span.end - span.start);
        Ok(match measure {
            FigureMeasure::Jobs => Some(jobs),
            FigureMeasure::Rejected => Some(self.counts.rejected_jobs() as f64),
            FigureMeasure::Slowdown => (jobs > 0.0).then(|| sum(0) / jobs),
            FigureMeasure::Utilization => share(core_time, available().map(|it| it.0)),
            FigureMeasure::GpuUtilization => share(gpu_time, available().and_then(|it| it.1)),
            FigureMeasure::CoreHours => Some(sum(1) / HOUR),
            FigureMeasure::GpuHours => Some(sum(2) / HOUR),
            FigureMeasure::NodeKwh => span.and_then(|it| energy.finish(it, core_time, gpu_time)),
            FigureMeasure::Makespan => makespan.map(to_seconds),
            FigureMeasure::JobsPerHour => {
                makespan.filter(|&span| span > 0).map(|span| jobs * HOUR / span as f64)
            }
            FigureMeasure::Duration(statistic, length) => {
                let sets = match length {
                    JobDuration::Wait => self.simulated.since_submit().to_vec(),
                    JobDuration::QueueWait => self.simulated.since_arrival().to_vec(),
                    JobDuration::Run => self.runs.iter().collect(),
                };
                statistic_s(statistic, &sets)?
            }
        })
    }
}

#[inline(always)]
pub(super) fn bounded_slowdown(wait: Micros, run: Micros) -> f64 {
    ((wait + run) as f64 / run.max(SLOWDOWN_THRESHOLD) as f64).max(1.0)
}

fn statistic_s(statistic: FigureStatistic, sets: &[&DurationDistribution]) -> Result<Option<f64>> {
    Ok(match statistic {
        FigureStatistic::Mean => mean_s(sets),
        FigureStatistic::Percentile(percent) => percentile_s(sets, percent)?,
    })
}
