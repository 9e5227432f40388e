//! What a replay assumed or left out.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::SubmissionCounts;
use crate::cluster::ClusterNote;
use crate::sim::{Rejection, WhatIf};
use crate::study::FigureRange;

/// Where the size of a simulated machine came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum SizeSource {
    /// The user gave it.
    Given,
    /// The log states it.
    Header,
    /// It is the most cores that the log's jobs held at once.
    Peak,
    /// It is that of a cluster's nodes.
    Cluster,
    /// The store remembers it from an ingest.
    Store,
}

impl SizeSource {
    /// `given`, `header`, `peak`, `cluster` or `store`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Something that a replay assumed or left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReplayNote {
    /// The machine has this many cores, as the log states.
    StatedCores(f64),
    /// The machine has this many cores, the most that the log's jobs held at once.
    InferredCores(f64),
    /// The machine is a cluster of nodes.
    ClusterSize {
        /// Its cores.
        cores: f64,
        /// Its nodes.
        nodes: u64,
    },
    /// What was assumed or left out of the cluster.
    Cluster(ClusterNote),
    /// The jobs were changed.
    WhatIf(WhatIf),
    /// Jobs were replayed from their submission, and these were not eligible at once.
    Submissions(SubmissionCounts),
    /// The replay stopped this many attempts.
    StoppedAttempts {
        /// For other jobs.
        preemptions: u64,
        /// With a node that failed.
        node_failures: u64,
    },
    /// The limits that jobs waited for longest, each with its percentage of all waiting.
    LimitWaits(Vec<(String, f64)>),
    /// What a calibrated what-if predicts.
    Forecast {
        /// The mean wait, in seconds.
        mean_wait: FigureRange,
        /// That of the log.
        observed_s: f64,
    },
    /// Jobs ask for these licences, whose totals are unknown.
    UncountedLicenses(Vec<String>),
    /// Jobs ask for these named resources, which no node has.
    UncountedResources(Vec<String>),
    /// This many jobs have no time limit, so the scheduler planned with their true run time.
    JobsWithoutLimit(u64),
    /// This many jobs have a limit above their partition's `MaxTime`, and were replayed all the same.
    JobsOverMaxTime(u64),
    /// This many jobs have no count of cores, and were given one core.
    JobsWithoutCores(u64),
    /// This many jobs were running when the log was dumped. They hold resources until then, and
    /// are in no other count.
    LiveJobs(u64),
    /// This many jobs were running or waiting when the window opened, and are in no other count.
    JobsBeforeWindow(u64),
}

impl ReplayNote {
    /// The note on `what_if`, unless it changes nothing.
    pub(in crate::study) fn of_what_if(what_if: &WhatIf) -> Option<Self> {
        let today = WhatIf { years: what_if.years.filter(|&years| years > 0), ..what_if.clone() };
        (!today.is_the_log() || what_if.jitter > 0).then(|| Self::WhatIf(what_if.clone()))
    }
}

/// The jobs that could not run for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RejectedJobs {
    /// Why they could not.
    pub reason: Rejection,
    /// How many there are.
    pub jobs: u64,
}
