//! A site's rules: all that a scenario can say of scheduling beyond the name of a policy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::units::{MAX_LIMIT, MAX_TOTAL};
use super::{Backfill, Charged, CustomPolicy, Estimate, Order, Placement, Sharing, SimError};
use crate::cluster::SlurmSettings;
use crate::job::{Micros, SECOND};

/// How jobs are ordered, limited and placed. The default changes nothing of the policy's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scheduling {
    /// In place of the policy's order.
    pub order: Option<Order>,
    /// In place of the policy's backfilling.
    pub backfill: Option<Backfill>,
    /// In place of the policy's placement.
    pub placement: Option<Placement>,
    /// How long plans expect a job to run.
    pub estimate: Estimate,
    /// For [`Order::Priority`]. Those of QOS are also the QOS factor of [`Order::Multifactor`].
    pub priorities: Priorities,
    /// For [`Order::FairShare`]. Its owners and shares also serve [`Order::Multifactor`].
    pub fair_share: FairShare,
    /// What one user's running jobs may hold.
    pub per_user: Quota,
    /// What one account's running jobs may hold.
    pub per_account: Quota,
    /// Whether every job takes whole nodes.
    pub exclusive: bool,
    /// Whether a job that asks for any GPU takes all those of its nodes.
    pub whole_node_gpus: bool,
    /// Whether like jobs share allocations.
    pub sharing: Sharing,
    /// In place of the cluster's settings for Slurm, or of Slurm's defaults.
    pub slurm: Option<SlurmSettings>,
    /// The requests that [`Placement::BestFit`] counts, as cores, MiB and GPUs on one node. With
    /// none, they are the commonest among the jobs that have arrived so far.
    pub job_types: Vec<[f64; 3]>,
    /// For Uberun's policies.
    #[serde(default)]
    pub uberun: super::Uberun,
    /// A policy of your own, in place of the order and the backfilling. It is not saved.
    #[serde(skip)]
    pub custom: Option<CustomPolicy>,
}

/// A job's priority is that of its queue, plus that of its QOS, plus its ageing. Highest goes first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Priorities {
    /// By queue. Others have 0.
    pub queues: BTreeMap<String, f64>,
    /// By QOS. Others have 0.
    pub qos: BTreeMap<String, f64>,
    /// What a job gains in each hour that it waits.
    pub per_hour: f64,
}

/// Past use in core-seconds, fading with time, set against each owner's share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FairShare {
    /// Whose use counts.
    pub by: Charged,
    /// By user or account. Others have 1.
    pub shares: BTreeMap<String, f64>,
    /// The time in which past use halves. At 0 it never fades.
    pub half_life: Micros,
    /// How often the waiting jobs are ranked again.
    pub period: Micros,
}

/// The most that one owner's running jobs may hold. Jobs with no owner have no quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quota {
    /// How many jobs.
    pub jobs: Option<u64>,
    /// How many cores.
    pub cores: Option<f64>,
}

impl Scheduling {
    /// Refuses numbers that mean nothing, here or in the settings for Slurm that are in force.
    pub(super) fn check(&self, slurm: &SlurmSettings) -> Result<(), SimError> {
        let (Priorities { queues, qos, per_hour }, fair) = (&self.priorities, &self.fair_share);
        let weights = slurm.priority.clone().unwrap_or_default();
        let factors =
            [weights.age, weights.fair_share, weights.job_size, weights.partition, weights.qos];
        let is_amount = |amount: &f64| (0.0..=MAX_TOTAL).contains(amount);
        let are_times =
            |times: &[Micros], least| times.iter().all(|time| (least..=MAX_LIMIT).contains(time));
        let quotas = [self.per_user, self.per_account];
        let rules = [
            (
                queues.values().chain(qos.values()).all(|it| is_amount(&it.abs())),
                "a priority must lie within ±1e12",
            ),
            (is_amount(per_hour), "ageing must be from 0 to 1e12 an hour"),
            (fair.shares.values().all(|it| is_amount(it) && *it > 0.0), "a share must be above 0"),
            (factors.iter().all(is_amount), "a priority's weight must be from 0 to 1e12"),
            (
                quotas.iter().flat_map(|it| &it.cores).all(is_amount),
                "a limit on cores must be from 0 to 1e12",
            ),
            (
                self.job_types.as_flattened().iter().all(is_amount),
                "a job type's amounts must be from 0 to 1e12",
            ),
            (
                are_times(&[fair.period, weights.period, slurm.bf_interval], 1),
                "the periods of priorities and of backfilling must be above 0, and within 1,000 years",
            ),
            (
                are_times(
                    &[fair.half_life, weights.half_life, weights.max_age, slurm.bf_window],
                    0,
                ),
                "half-lives, ages and windows must be from 0 to 1,000 years",
            ),
        ];
        rules
            .iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, rule)| Err(SimError::setting(*rule)))
    }
}

impl Default for FairShare {
    fn default() -> Self {
        let (half_life, period) = (7 * 86_400 * SECOND, 300 * SECOND);
        Self { by: Charged::default(), shares: BTreeMap::new(), half_life, period }
    }
}
