//! One node of a cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::NodeWatts;
use crate::job::{Micros, Window};

/// One node. Its amounts are what jobs may use, after any overhead of the operating system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Node {
    /// Its host name.
    pub name: String,
    /// The name of its group of similar nodes, such as `gpu`.
    pub kind: String,
    /// Its cores, as the log counts them.
    pub cores: f64,
    /// Further cores that Slurm keeps for the system. No job gets them, but up to Slurm 21.08 the
    /// log counts them for a job that had the whole node.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub specialized_cores: f64,
    /// Its memory in MiB. Without it, the memory of the jobs on it is not counted.
    pub mem_mib: Option<f64>,
    /// Its GPUs.
    pub gpus: Vec<Gpus>,
    /// Other models that a job may have asked for, and still run on these GPUs.
    pub accepts_gpus: Vec<String>,
    /// Other named amounts. The case of a name does not matter, and one that no node has is not
    /// counted.
    pub resources: BTreeMap<String, f64>,
    /// The partitions that it is in. Without a list, it is in all.
    pub partitions: Option<Vec<String>>,
    /// Its features, which jobs ask for as constraints.
    pub features: Vec<String>,
    /// The reservations that it is in. Without a list, it passes a filter on any.
    pub reservations: Option<Vec<String>>,
    /// Its state in a replay, outside its downtime. That is its state when the cluster was
    /// described, except as [`Cluster::present_states`](super::Cluster::present_states) says.
    pub state: NodeState,
    /// How many times as fast it runs a job as the log's nodes did.
    pub speed: f64,
    /// What it draws, as far as that is stated.
    #[serde(default, skip_serializing_if = "NodeWatts::is_empty")]
    pub watts: NodeWatts,
    /// Whether it runs only one job at a time.
    pub exclusive: bool,
    /// When it joins the cluster, if it has not always been there.
    pub arrives: Option<Micros>,
    /// When it stops starting jobs.
    pub retires: Option<Micros>,
}

fn is_zero(amount: &f64) -> bool {
    *amount == 0.0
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

/// The state of a node when the cluster was described.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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

impl Node {
    /// An idle, shared node that has cores and nothing else.
    pub fn new(name: impl Into<String>, cores: f64) -> Self {
        Self {
            name: name.into(),
            kind: String::new(),
            cores,
            specialized_cores: 0.0,
            mem_mib: None,
            gpus: Vec::new(),
            accepts_gpus: Vec::new(),
            resources: BTreeMap::new(),
            partitions: None,
            features: Vec::new(),
            reservations: None,
            state: NodeState::Idle,
            speed: 1.0,
            watts: NodeWatts::default(),
            exclusive: false,
            arrives: None,
            retires: None,
        }
    }

    /// Whether it has one of the alternatives between `|`, each of which may join several by `&`.
    pub(super) fn has_features(&self, wanted: &str) -> bool {
        let has = |name: &str| self.features.iter().any(|own| own == name.trim());
        wanted.split('|').any(|all| all.split('&').all(has))
    }

    /// How much of `span` lies between its arrival and its retirement.
    pub(crate) fn time_there(&self, span: &std::ops::Range<Micros>) -> Micros {
        let there = Window { from: self.arrives, to: self.retires }.clip(span.start, span.end);
        there.end - there.start
    }

    /// Whether it has arrived by `time`, and has not yet retired.
    pub(super) fn is_there_at(&self, time: Micros) -> bool {
        self.arrives <= Some(time) && self.retires.is_none_or(|retires| time < retires)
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
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether a replay may put jobs on it.
    pub const fn is_up(self) -> bool {
        matches!(self, Self::Idle | Self::Busy)
    }
}
