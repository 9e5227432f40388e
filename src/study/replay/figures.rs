//! The headline figures of a replay.
//!
//! They repeat a few columns of the `summary` query, because a replay that writes no result leaves
//! no table for SQL to read. A test holds the two to the same values.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::SubmissionCounts;
use crate::sim::{Cause, Rejection};
use crate::study::Figure;

/// How the jobs of a replay fared. Counts and waits are of the jobs that arrived in its window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReplayFigures {
    /// Jobs that ran. A job that was requeued counts once for each attempt, as in a log.
    pub jobs: u64,
    /// Jobs that would not fit even the empty machine, by reason.
    pub rejected: BTreeMap<Rejection, u64>,
    /// Their core time, as a share of that of all jobs, if there are any.
    pub rejected_work_pct: Option<f64>,
    /// The waits in the replay.
    pub simulated: WaitStats,
    /// The waits of the same jobs in the input. With a forecast of more or less work, those of the log.
    pub observed: WaitStats,
    /// The median gap between a job's start in the replay and in the input, early or late.
    pub median_start_error_s: Option<f64>,
    /// Pearson's correlation of the jobs' waits from arrival in the two.
    pub wait_correlation: Option<f64>,
    /// The seconds that all jobs waited for each [`Cause`], if the scenario explains waits.
    pub waited_s: Vec<(Cause, f64)>,
    /// Likewise for each limit that any job waited for, by its name, the longest first.
    pub limit_waited_s: Vec<(String, f64)>,
    /// Attempts that the replay preempted, whether it requeued, cancelled or suspended their jobs.
    pub preemptions: u64,
    /// Attempts that the replay lost with a node.
    pub node_failures: u64,
    /// Present if jobs were replayed from their submission, and not from their logged eligible time.
    pub submissions: Option<SubmissionCounts>,
    /// The mean of `max(1, (wait + run) / max(run, 10 s))`.
    pub mean_bounded_slowdown: Option<f64>,
    /// Core time used, as a share of the machine's from the first arrival to the last end.
    pub utilization_pct: Option<f64>,
    /// The same share of GPU time, if the machine counts GPUs.
    pub gpu_utilization_pct: Option<f64>,
    /// What the machine draws over that time, busy or idle, before cooling.
    pub estimated_node_kwh: Option<f64>,
    /// The figures that were asked for beyond these.
    pub further: Vec<(Figure, Option<f64>)>,
    /// The observed values of the mean bounded slowdown and of the further waits, if the replay
    /// was compared with its log.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub observed_further: Vec<(Figure, Option<f64>)>,
    /// Up to a dozen licences that jobs ask for and the machine does not count. A plain pool does
    /// not read them.
    pub uncounted_licenses: BTreeSet<String>,
    /// Likewise, other named resources that the machine does not count.
    pub uncounted_resources: BTreeSet<String>,
    /// Jobs that have no time limit, and were planned with their run time.
    pub without_limit: u64,
    /// Jobs whose limit is above their partition's `MaxTime`. They were replayed like any other.
    pub over_max_time: u64,
    /// Jobs that have no count of cores, and were given one core.
    pub without_cores: u64,
    /// Jobs that were running or waiting when the window opened.
    pub warm: u64,
    /// Jobs that were still running when the log was dumped. They held resources, and are in no other count.
    pub live: u64,
}

/// How long jobs waited, in seconds. A figure is absent where no job has the times for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitStats {
    /// The mean, from submission.
    pub mean_s: Option<f64>,
    /// The 95th percentile by nearest rank, from submission.
    pub p95_s: Option<f64>,
    /// The mean from arrival, which leaves out holds and dependencies.
    pub mean_queue_s: Option<f64>,
    /// The 95th percentile from arrival.
    pub p95_queue_s: Option<f64>,
}

impl ReplayFigures {
    /// Jobs that could not be run, for any reason.
    pub fn rejected_jobs(&self) -> u64 {
        self.rejected.values().sum()
    }

    /// Whether there were jobs to count, and none of them could be run.
    pub fn all_rejected(&self) -> bool {
        self.jobs == 0 && self.rejected_jobs() > 0
    }

    /// The figures that are printed of every replay, by the names of their columns, and then those
    /// that only some have.
    pub fn named(&self) -> Vec<(String, Option<f64>)> {
        let always = [
            ("jobs", Some(self.jobs as f64)),
            ("rejected", Some(self.rejected_jobs() as f64)),
            ("mean_wait_s", self.simulated.mean_s),
            ("p95_wait_s", self.simulated.p95_s),
            ("mean_queue_wait_s", self.simulated.mean_queue_s),
            ("p95_queue_wait_s", self.simulated.p95_queue_s),
            ("mean_bounded_slowdown", self.mean_bounded_slowdown),
            ("utilization_pct", self.utilization_pct),
            ("estimated_node_kwh", self.estimated_node_kwh),
        ];
        let gpus = self.gpu_utilization_pct.map(|share| ("gpu_utilization_pct", Some(share)));
        let mut named: Vec<_> =
            always.into_iter().chain(gpus).map(|(name, value)| (name.to_owned(), value)).collect();
        named.insert(
            2,
            ("rejected_work_pct".to_owned(), Some(self.rejected_work_pct.unwrap_or(0.0))),
        );
        for (cause, seconds) in &self.waited_s {
            let mean = (self.jobs > 0).then(|| seconds / self.jobs as f64);
            named.push((format!("mean_wait_{}_s", cause.name()), mean));
        }
        for (figure, value) in &self.further {
            let name = figure.to_string();
            if named.iter().all(|known| known.0 != name) {
                named.push((name, *value));
            }
        }
        named
    }
}

/// A figure, and where a [`ReplayFigures`] keeps its value.
type FigureSlot<'a> = (Figure, &'a mut Option<f64>);

impl ReplayFigures {
    fn slots(&mut self) -> impl Iterator<Item = FigureSlot<'_>> {
        let headline = [
            ("mean_wait_s", &mut self.simulated.mean_s),
            ("p95_wait_s", &mut self.simulated.p95_s),
            ("mean_queue_wait_s", &mut self.simulated.mean_queue_s),
            ("p95_queue_wait_s", &mut self.simulated.p95_queue_s),
            ("mean_bounded_slowdown", &mut self.mean_bounded_slowdown),
            ("utilization_pct", &mut self.utilization_pct),
            ("gpu_utilization_pct", &mut self.gpu_utilization_pct),
        ];
        let headline = headline.map(|(name, slot)| (name.parse().expect("it is a figure"), slot));
        headline
            .into_iter()
            .chain(self.further.iter_mut().map(|(figure, slot)| (figure.clone(), slot)))
    }

    /// The value of a headline figure, or of one that was asked for.
    pub(in crate::study) fn value(&self, figure: &Figure) -> Option<f64> {
        match self.further.iter().find(|further| further.0 == *figure) {
            Some(further) => further.1,
            None => self.headline().slots().find(|slot| slot.0 == *figure).and_then(|slot| *slot.1),
        }
    }

    fn headline(&self) -> Self {
        let Self { simulated, mean_bounded_slowdown, utilization_pct, gpu_utilization_pct, .. } =
            *self;
        Self {
            simulated,
            mean_bounded_slowdown,
            utilization_pct,
            gpu_utilization_pct,
            ..Self::default()
        }
    }

    /// The same with each value changed by `change`.
    pub(in crate::study) fn map_values(&self, change: impl Fn(&Figure, f64) -> f64) -> Self {
        let mut changed = self.clone();
        changed.slots().for_each(|(figure, slot)| *slot = slot.map(|value| change(&figure, value)));
        changed
    }

    /// Multiplies the time that was waited for each cause, and for each limit.
    pub(in crate::study) fn scale_causes(&mut self, factor: f64) {
        self.waited_s.iter_mut().for_each(|cause| cause.1 *= factor);
        self.limit_waited_s.iter_mut().for_each(|limit| limit.1 *= factor);
    }

    /// The waits of the log, in the places of a replay's.
    pub(in crate::study) fn as_observed(&self) -> Self {
        Self { simulated: self.observed, further: self.observed_further.clone(), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_keeps_its_share_of_all_waiting_when_the_causes_are_scaled() {
        let mut figures = ReplayFigures {
            waited_s: vec![(Cause::Limit, 30.0), (Cause::Cores, 10.0)],
            limit_waited_s: vec![("max_jobs_per_user=2".to_owned(), 30.0)],
            ..ReplayFigures::default()
        };
        figures.scale_causes(0.5);
        assert_eq!(figures.waited_s, [(Cause::Limit, 15.0), (Cause::Cores, 5.0)]);
        assert_eq!(figures.limit_waited_s[0].1, 15.0);
    }
}
