//! The headline figures of a replay.
//!
//! They repeat a few columns of the `summary` query, because a replay that writes no result leaves
//! no table for SQL to read. A test holds the two to the same values.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Figure;

/// How the jobs of a replay fared. Counts and waits are of the jobs that arrived in its window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    /// The median gap between a job's start in the replay and in the input, early or late.
    pub median_start_error_s: Option<f64>,
    /// Pearson's correlation of the jobs' waits from arrival in the two.
    pub wait_correlation: Option<f64>,
    /// The seconds that all jobs waited for each [`Cause`](crate::sim::Cause), if that was asked.
    pub waited_s: Vec<(String, f64)>,
    /// The mean of `max(1, (wait + run) / max(run, 10 s))`.
    pub mean_bounded_slowdown: Option<f64>,
    /// Core time used, as a share of the machine's from the first arrival to the last end.
    pub utilization_pct: Option<f64>,
    /// The same of GPU time, if the machine counts GPUs.
    pub gpu_utilization_pct: Option<f64>,
    /// Whatever else was asked for.
    pub further: Vec<(Figure, Option<f64>)>,
    /// Up to a dozen licences that jobs ask for and the machine does not count. A plain pool does
    /// not read them.
    pub uncounted_licenses: BTreeSet<String>,
    /// The same of other named resources.
    pub uncounted_resources: BTreeSet<String>,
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
        ];
        let gpus = self.gpu_utilization_pct.map(|share| ("gpu_utilization_pct", Some(share)));
        let mut named: Vec<_> =
            always.into_iter().chain(gpus).map(|(name, value)| (name.to_owned(), value)).collect();
        for (cause, seconds) in &self.waited_s {
            let mean = (self.jobs > 0).then(|| seconds / self.jobs as f64);
            named.push((format!("mean_wait_{cause}_s"), mean));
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
