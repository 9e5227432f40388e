//! What comes out of the simulator.

use std::ops::Range;

use super::Billing;
use crate::job::Micros;

/// What became of the jobs, by position. The simulator only appends, and names each job once.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Decisions {
    /// The jobs that started, and when. They are in order of time, except that those which share
    /// an allocation come together.
    pub started: Vec<(u64, Micros)>,
    /// One for each of `started`, if the scenario has a cluster or explains waits. Otherwise none.
    pub details: Vec<Detail>,
    /// Runs of neighbouring nodes, by their places in the cluster's list. Details point into this.
    pub nodes: Vec<Range<u32>>,
    /// The jobs that can never run.
    pub rejected: Vec<(u64, Rejection)>,
    /// What an elastic cluster has cost. Its `started` are in no particular order.
    pub billing: Billing,
}

impl Decisions {
    /// The number of jobs decided.
    #[inline]
    pub fn len(&self) -> usize {
        self.started.len() + self.rejected.len()
    }

    /// Whether no job has been decided.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Forgets the decisions and keeps their buffers.
    pub fn clear(&mut self) {
        self.started.clear();
        self.details.clear();
        self.nodes.clear();
        self.rejected.clear();
        self.billing.clear();
    }
}

/// What a job was given.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Detail {
    /// How long it runs, at the speed of its slowest node. [`Rule::Until`](super::Rule) overrides it.
    pub run: Micros,
    /// The cores that it holds, if it took whole nodes and so more than it asked for.
    pub cores: Option<f64>,
    /// The GPUs that it holds, if it took all those of its nodes.
    pub gpus: Option<f64>,
    /// Its part of [`Decisions::nodes`], in rising order, if the scenario lists nodes.
    pub nodes: Range<usize>,
    /// How long it waited for each of [`Cause::ALL`], if the scenario explains waits. They add up
    /// to the time from its arrival to its start.
    pub waited: [Micros; Cause::ALL.len()],
}

/// Why a job is waiting. Of several causes, the first in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// Its user or account is at a limit, or it has not been let into the queue yet.
    Limit,
    /// A licence is in use.
    Licenses,
    /// The nodes that it may use have too few free cores between them.
    Cores,
    /// They have too little free memory.
    Memory,
    /// They have too few free GPUs.
    Gpus,
    /// They have enough between them, but not together on as many nodes as it needs.
    Fragmentation,
    /// It fits, but the room is kept for another job or for maintenance, or its turn has not come.
    Reservation,
}

impl Cause {
    /// Every cause. `cause as usize` is its place here.
    pub const ALL: &[Self] = &[
        Self::Limit,
        Self::Licenses,
        Self::Cores,
        Self::Memory,
        Self::Gpus,
        Self::Fragmentation,
        Self::Reservation,
    ];

    /// One word for it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Limit => "limit",
            Self::Licenses => "licenses",
            Self::Cores => "cores",
            Self::Memory => "memory",
            Self::Gpus => "gpus",
            Self::Fragmentation => "fragmentation",
            Self::Reservation => "reservation",
        }
    }
}

/// Why a job can never run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rejection {
    /// Too many cores.
    Cores,
    /// Too much memory.
    Memory,
    /// Too many GPUs.
    Gpus,
    /// No node is in its queue.
    Queue,
    /// None of those has its features.
    Features,
    /// None of those has its model of GPU.
    GpuType,
    /// Too few of those are large enough, or lie in one domain.
    Nodes,
    /// Too many licences.
    Licenses,
    /// It is longer or wider than its partition allows.
    Partition,
    /// It alone is over the quota of its user or account.
    Quota,
    /// The nodes that it could use have retired.
    Retired,
    /// Uberun's policies find no number of nodes that its cores divide by.
    Uneven,
    /// Uberun's policies cannot tell how long it runs.
    Unprofiled,
    /// No type of instance is large enough, and nor are the servers.
    InstanceType,
    /// It has more hosts than there may be instances.
    InstanceCap,
}

impl Rejection {
    /// The reason in plain words.
    pub const fn reason(self) -> &'static str {
        match self {
            Self::Cores => "needs more cores than the machine has",
            Self::Memory => "needs more memory than the machine has",
            Self::Gpus => "needs more GPUs than the machine has",
            Self::Queue => "is in a queue that has no nodes",
            Self::Features => "needs features that no node of its queue has",
            Self::GpuType => "needs a model of GPU that no node of its queue has",
            Self::Nodes => "needs more or larger nodes than those that it may use",
            Self::Licenses => "needs more licences than there are",
            Self::Partition => "is longer or wider than its partition allows",
            Self::Quota => "needs more than its user or account may hold",
            Self::Retired => "needs nodes that have retired",
            Self::Uneven => "has cores that do not divide evenly over the nodes that it needs",
            Self::Unprofiled => "has no duration, and no profile to predict one",
            Self::InstanceType => "fits no instance type",
            Self::InstanceCap => "needs more instances than the cap allows",
        }
    }
}
