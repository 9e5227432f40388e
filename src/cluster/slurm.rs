//! The settings of Slurm's scheduler that a replay follows.

use serde::{Deserialize, Serialize};

use crate::job::{Micros, SECOND};

/// How Slurm schedules. The defaults are Slurm's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SlurmSettings {
    /// Whether `SchedulerType` is `sched/backfill`, and `bf_interval` is not -1.
    pub backfill: bool,
    /// The time between backfill cycles.
    pub bf_interval: Micros,
    /// What reservations are rounded to.
    pub bf_resolution: Micros,
    /// How far ahead reservations are made.
    pub bf_window: Micros,
    /// The most jobs that one cycle looks at.
    pub bf_max_job_test: usize,
    /// The most jobs of one user that one cycle looks at.
    pub bf_max_job_user: Option<usize>,
    /// The most jobs of one partition that one cycle looks at.
    pub bf_max_job_part: Option<usize>,
    /// With `PriorityType=priority/multifactor`, its weights. Otherwise jobs go in order of arrival.
    pub priority: Option<PriorityWeights>,
    /// The settings that were read, bear on scheduling, and are not modelled, as `Key=value`.
    pub not_modelled: Vec<String>,
}

/// Slurm's multifactor priority: each weight multiplies a factor from 0 to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PriorityWeights {
    /// `PriorityWeightAge`.
    pub age: f64,
    /// `PriorityWeightFairshare`.
    pub fair_share: f64,
    /// `PriorityWeightJobSize`.
    pub job_size: f64,
    /// `PriorityWeightPartition`.
    pub partition: f64,
    /// `PriorityWeightQOS`.
    pub qos: f64,
    /// `PriorityFavorSmall`.
    pub favor_small: bool,
    /// `PriorityMaxAge`: the wait at which the age factor reaches 1.
    pub max_age: Micros,
    /// `PriorityDecayHalfLife`. At 0, past use never decays.
    pub half_life: Micros,
    /// `PriorityCalcPeriod`: how often the waiting jobs are ranked again.
    pub period: Micros,
}

impl Default for SlurmSettings {
    fn default() -> Self {
        Self {
            backfill: true,
            bf_interval: 30 * SECOND,
            bf_resolution: 60 * SECOND,
            bf_window: 86_400 * SECOND,
            bf_max_job_test: 500,
            bf_max_job_user: None,
            bf_max_job_part: None,
            priority: None,
            not_modelled: Vec::new(),
        }
    }
}

impl Default for PriorityWeights {
    fn default() -> Self {
        Self {
            age: 0.0,
            fair_share: 0.0,
            job_size: 0.0,
            partition: 0.0,
            qos: 0.0,
            favor_small: false,
            max_age: 7 * 86_400 * SECOND,
            half_life: 7 * 86_400 * SECOND,
            period: 300 * SECOND,
        }
    }
}
