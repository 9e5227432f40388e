//! A cluster: its nodes, partitions, licences, downtime, accounts and settings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Accounting, ClusterNote, Downtime, Node, PreemptMode, SlurmSettings, Tres};
use crate::job::{HostList, Micros};

/// A machine made of nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cluster {
    /// In the order in which first fit tries them. Names are unique.
    #[serde(with = "super::node_runs")]
    pub nodes: Vec<Node>,
    /// The partitions that have settings. A node may name others.
    pub partitions: Vec<Partition>,
    /// How many there are of each licence. Those not named are not counted.
    pub licenses: BTreeMap<String, f64>,
    /// Outages, maintenance and reservations.
    #[serde(rename = "closures")]
    pub downtime: Vec<Downtime>,
    /// Sets of nodes, by name, one of which a job must fit inside. With none, it may span any.
    pub domains: Vec<Vec<String>>,
    /// The scheduler's settings, if the cluster was read from a `slurm.conf`.
    pub slurm: Option<SlurmSettings>,
    /// Its accounts, users and QOS, with their shares and limits.
    #[serde(default, skip_serializing_if = "Accounting::is_empty")]
    pub accounting: Accounting,
    /// Whether it was read from any of Slurm's files, or has Slurm's settings.
    #[serde(default)]
    pub runs_slurm: bool,
    /// Its sizes as the events of slurmdbd give them, in time order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) registered: Vec<super::sizes::RegisteredSize>,
    /// What was assumed or left out when it was read, drafted or filtered. It is not serialized.
    #[serde(skip)]
    pub notes: Vec<ClusterNote>,
}

/// The settings of a partition, or queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Partition {
    /// As in the jobs' `queue`.
    pub name: String,
    /// Whether jobs that name no queue go here.
    pub default: bool,
    /// The longest time limit that a user may ask for. An operator or a QOS can allow a longer one,
    /// so a replay rejects no job for it.
    pub max_time: Option<Micros>,
    /// The limit of a job that has none.
    pub default_time: Option<Micros>,
    /// The most nodes that one job may have.
    pub max_nodes: Option<u32>,
    /// Whether its jobs get whole nodes.
    pub exclusive: bool,
    /// Jobs of a higher tier go before all of a lower one.
    pub priority_tier: u32,
    /// Its part in a job's priority, as a share of the largest of any partition. Under
    /// `PriorityFlags=NO_NORMAL_PART` it is the factor as stated.
    pub priority_factor: f64,
    /// The QOS whose limits apply to all its jobs, before those of their own.
    #[serde(default)]
    pub qos: Option<String>,
    /// `TRESBillingWeights`: what one of each TRES is billed as. With none, a job is billed its cores.
    #[serde(default)]
    pub billing_weights: Tres,
    /// What happens to its jobs when a higher tier preempts them. Without it, the cluster's mode.
    #[serde(default)]
    pub preempt_mode: Option<PreemptMode>,
    /// How long its jobs then run on.
    #[serde(default)]
    pub grace_time: Micros,
}

impl Cluster {
    /// The most nodes in a cluster.
    pub const MAX_NODES: usize = HostList::MAX_HOSTS;
}
