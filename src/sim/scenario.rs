//! What to simulate: the machine and the policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::units::{MAX_TOTAL, RESOURCES, fixed};
use super::{Backfill, Order, Placement, PolicyKind, Scheduling, SimError};
use crate::cluster::{Cluster, Node, SlurmSettings};
use crate::job::Micros;

/// A machine, and the policy that shares it out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scenario {
    /// Cores in the machine.
    pub cores: f64,
    /// Memory in the machine, in MiB. Without it, a pool ignores the jobs' memory.
    pub mem_mib: Option<f64>,
    /// GPUs in the machine. Without it, a pool ignores the jobs' GPUs.
    pub gpus: Option<f64>,
    /// Its nodes, of which those that are up take jobs. The totals above then only describe them.
    /// Without it the machine is one pool, and a job can use any part of it.
    pub cluster: Option<Arc<Cluster>>,
    /// How many there are of each licence, beside or in place of the cluster's.
    pub licenses: BTreeMap<String, f64>,
    /// The policy.
    pub policy: PolicyKind,
    /// What the site adds to the policy, or changes in it.
    pub scheduling: Scheduling,
    /// How many waiting jobs the policy sees, the head of the queue included; 0 counts as 1.
    ///
    /// Later jobs stay unread until there is room, so this also bounds the simulator's memory.
    pub backfill_depth: Option<usize>,
    /// Whether to give each job's [`Detail::nodes`](super::Detail::nodes).
    pub list_nodes: bool,
    /// Whether to give each job's [`Detail::waited`](super::Detail::waited), which takes time.
    pub explain: bool,
}

impl Scenario {
    /// A pool of cores under the default policy.
    pub fn new(cores: f64) -> Self {
        Self {
            cores,
            mem_mib: None,
            gpus: None,
            cluster: None,
            licenses: BTreeMap::new(),
            policy: PolicyKind::default(),
            scheduling: Scheduling::default(),
            backfill_depth: None,
            list_nodes: false,
            explain: false,
        }
    }

    /// The nodes of a cluster: under `slurm` if it has Slurm's settings, else the default policy.
    pub fn on(cluster: impl Into<Arc<Cluster>>) -> Self {
        let cluster = cluster.into();
        let up = || cluster.nodes.iter().filter(|node| node.state.is_up());
        Self {
            mem_mib: up().map(|node| node.mem_mib).sum(),
            gpus: Some(up().map(Node::gpu_count).sum()).filter(|&gpus| gpus > 0.0),
            policy: if cluster.slurm.is_some() { PolicyKind::Slurm } else { PolicyKind::default() },
            cluster: Some(Arc::clone(&cluster)),
            ..Self::new(up().map(|node| node.cores).sum())
        }
    }

    /// What results call its policy.
    pub fn policy_name(&self) -> &str {
        self.scheduling.custom.as_ref().map_or(self.policy.name(), |custom| custom.name())
    }

    /// The order, backfilling and placement in force.
    pub fn choices(&self) -> (Order, Backfill, Placement) {
        let (preset, chosen) = (self.policy.preset(), &self.scheduling);
        (
            chosen.order.unwrap_or(preset.0),
            chosen.backfill.unwrap_or(preset.1),
            chosen.placement.unwrap_or(preset.2),
        )
    }

    /// Whether it looks at [`Arrivals::nodes`](super::Arrivals::nodes), and at the jobs' memory
    /// and GPUs whatever the totals say.
    pub fn uses_nodes(&self) -> bool {
        self.cluster.is_some()
    }

    /// Whether it looks at [`Arrivals::requests`](super::Arrivals::requests).
    pub fn uses_requests(&self) -> bool {
        self.uses_nodes()
            || !self.licenses.is_empty()
            || self.scheduling.custom.is_some()
            || self.scheduling.sharing != super::Sharing::Never
            || matches!(self.choices(), (Order::Priority | Order::Multifactor, ..))
            || matches!(self.choices(), (_, Backfill::Slurm | Backfill::Withhold, _))
    }

    /// Whether it looks at the jobs' users and accounts.
    pub fn uses_owners(&self) -> bool {
        let (rules, none) = (&self.scheduling, Scheduling::default());
        (rules.per_user, rules.per_account) != (none.per_user, none.per_account)
            || rules.estimate == super::Estimate::History
            || rules.sharing != none.sharing
            || rules.custom.is_some()
            || self.fair_share_half_life().is_some()
            || (self.choices().1 == Backfill::Slurm && self.slurm().bf_max_job_user.is_some())
    }

    /// The settings for Slurm that are in force.
    pub(super) fn slurm(&self) -> SlurmSettings {
        let own = self.cluster.as_ref().and_then(|cluster| cluster.slurm.as_ref());
        self.scheduling.slurm.as_ref().or(own).cloned().unwrap_or_default()
    }

    /// How fast past use fades, if the order looks at it.
    pub(super) fn fair_share_half_life(&self) -> Option<Micros> {
        match self.choices().0 {
            Order::FairShare => Some(self.scheduling.fair_share.half_life),
            Order::Multifactor => {
                self.slurm().priority.filter(|it| it.fair_share > 0.0).map(|it| it.half_life)
            }
            _ => None,
        }
    }

    /// Refuses settings that are out of range.
    pub(super) fn check(&self) -> Result<(), SimError> {
        let licenses = self.cluster.iter().flat_map(|cluster| &cluster.licenses);
        match licenses.chain(&self.licenses).find(|(_, count)| !(0.0..=MAX_TOTAL).contains(*count))
        {
            Some((name, count)) => {
                Err(SimError::setting(format!("there are {count} licences of {name}")))
            }
            None => self.scheduling.check(&self.slurm()),
        }
    }

    /// Whether it is a pool in order of arrival, and nothing more.
    pub(super) fn is_plain(&self) -> bool {
        let choices = Scheduling { order: None, backfill: None, ..self.scheduling.clone() };
        matches!(self.choices(), (Order::Arrival, Backfill::None | Backfill::Easy, _))
            && choices == Scheduling::default()
            && !(self.uses_requests() || self.explain)
    }

    /// The size of each resource that a pool counts, in fixed point.
    pub(super) fn totals(&self) -> Result<[Option<i64>; 3], SimError> {
        let total = |size: Option<f64>, resource| match size {
            Some(value) if (0.001..=MAX_TOTAL).contains(&value) => Ok(Some(fixed(value))),
            Some(value) => Err(SimError::Size { resource, value }),
            None => Ok(None),
        };
        let [cores, memory, gpus] = RESOURCES;
        Ok([total(Some(self.cores), cores)?, total(self.mem_mib, memory)?, total(self.gpus, gpus)?])
    }
}
