//! The nodes of a cluster, and what they share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::SlurmSettings;
use crate::job::Micros;

/// A machine made of nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cluster {
    /// In the order in which first fit tries them. Names are unique.
    #[serde(with = "super::saved")]
    pub nodes: Vec<Node>,
    /// The partitions that have settings. A node may name others.
    pub partitions: Vec<Partition>,
    /// How many there are of each licence. Those not named are not counted.
    pub licenses: BTreeMap<String, f64>,
    /// When some nodes take no jobs.
    pub closures: Vec<Closure>,
    /// Sets of nodes, by name, one of which a job must fit inside. With none, it may span any.
    pub domains: Vec<Vec<String>>,
    /// The scheduler's settings, if the cluster was read from a `slurm.conf`.
    pub slurm: Option<SlurmSettings>,
    /// Whether it was read from any of Slurm's files, or has Slurm's settings.
    #[serde(default)]
    pub runs_slurm: bool,
    /// What was assumed or left out in reading and shaping it, for the user to be told.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// One node. Its amounts are what jobs may use, after any overhead of the system's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Node {
    /// Its host name.
    pub name: String,
    /// What like nodes are called together, such as `gpu`.
    pub kind: String,
    /// Its cores, as the log counts them.
    pub cores: f64,
    /// Its memory in MiB. Without it, the memory of the jobs on it is not counted.
    pub mem_mib: Option<f64>,
    /// Its GPUs.
    pub gpus: Vec<Gpus>,
    /// Other models that a job may have asked for, and still run on these GPUs.
    pub accepts_gpus: Vec<String>,
    /// Other named amounts. A name that no node has is not counted.
    pub resources: BTreeMap<String, f64>,
    /// The partitions that it is in. Without a list, it is in all.
    pub partitions: Option<Vec<String>>,
    /// What jobs may ask for by name.
    pub features: Vec<String>,
    /// The reservations that it is in. Without a list, it passes a filter on any.
    pub reservations: Option<Vec<String>>,
    /// How it was found.
    pub state: NodeState,
    /// How many times as fast it runs a job as the log's nodes did.
    pub speed: f64,
    /// Whether it runs only one job at a time.
    pub exclusive: bool,
    /// When it joins the cluster, if it has not always been there.
    pub arrives: Option<Micros>,
    /// When it takes its last job.
    pub retires: Option<Micros>,
}

/// A node's GPUs of one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gpus {
    /// Such as `a100`. GPUs of no stated model serve any job.
    pub model: Option<String>,
    /// How many.
    pub count: f64,
}

/// How a node was found when the inventory was taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum NodeState {
    /// Up, with no job.
    #[default]
    Idle,
    /// Up, with jobs.
    Busy,
    /// It takes no new job.
    Drain,
    /// Out of service.
    Down,
}

/// The settings of a partition, or queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Partition {
    /// As in the jobs' `queue`.
    pub name: String,
    /// Whether jobs that name no queue go here.
    pub default: bool,
    /// The longest time limit that it takes.
    pub max_time: Option<Micros>,
    /// The limit of a job that has none.
    pub default_time: Option<Micros>,
    /// The most nodes that one job may have.
    pub max_nodes: Option<u32>,
    /// Whether its jobs get whole nodes.
    pub exclusive: bool,
    /// Jobs of a higher tier go before all of a lower one.
    pub priority_tier: u32,
    /// Its part in a job's priority, as a share of the largest of any partition.
    pub priority_factor: f64,
}

/// A period in which some nodes start no jobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Closure {
    /// The nodes, by name. Those that the cluster lacks are passed over.
    pub nodes: Vec<String>,
    /// Its first instant.
    pub from: Micros,
    /// The instant after its last, if it ends.
    pub until: Option<Micros>,
    /// What it means for jobs.
    pub kind: ClosureKind,
}

/// Why nodes are closed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ClosureKind {
    /// It comes without warning. Jobs that are running finish.
    Outage,
    /// It is known ahead, so no job starts whose limit would reach into it.
    Maintenance,
    /// The same, except for jobs in the reservation of this name, which may use these nodes.
    Reservation(String),
}

impl Node {
    /// An idle, shared node that has cores and nothing else.
    pub fn new(name: impl Into<String>, cores: f64) -> Self {
        Self {
            name: name.into(),
            kind: String::new(),
            cores,
            mem_mib: None,
            gpus: Vec::new(),
            accepts_gpus: Vec::new(),
            resources: BTreeMap::new(),
            partitions: None,
            features: Vec::new(),
            reservations: None,
            state: NodeState::Idle,
            speed: 1.0,
            exclusive: false,
            arrives: None,
            retires: None,
        }
    }

    /// Its GPUs of all models.
    pub fn gpu_count(&self) -> f64 {
        self.gpus.iter().fold(0.0, |sum, gpus| sum + gpus.count)
    }
}

impl Gpus {
    /// `count` GPUs of one model.
    pub fn new(model: Option<String>, count: f64) -> Self {
        Self { model, count }
    }
}

impl NodeState {
    /// Its name in a TOML file.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Busy => "busy",
            Self::Drain => "drain",
            Self::Down => "down",
        }
    }

    /// Whether a replay may put jobs on it.
    pub const fn is_up(self) -> bool {
        matches!(self, Self::Idle | Self::Busy)
    }
}

impl Closure {
    /// Closes `nodes` over [from, until).
    pub fn new(kind: ClosureKind, nodes: Vec<String>, from: Micros, until: Option<Micros>) -> Self {
        Self { nodes, from, until, kind }
    }
}
