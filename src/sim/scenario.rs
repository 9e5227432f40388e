//! What to simulate: the machine and the policy.

use std::fmt;
use std::str::FromStr;

use super::SimError;
use super::units::{MAX_TOTAL, RESOURCES, fixed};

/// A scheduling policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PolicyKind {
    /// First come, first served: no job starts before one that is ahead of it.
    Fcfs,
    /// EASY backfilling: a job may jump the queue if that does not delay the job at its head.
    #[default]
    Easy,
}

impl PolicyKind {
    /// Every policy.
    pub const ALL: &[Self] = &[Self::Fcfs, Self::Easy];

    /// The name that is printed and parsed.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Fcfs => "fcfs",
            Self::Easy => "easy",
        }
    }

    pub(super) fn names() -> String {
        Self::ALL.iter().map(|policy| policy.name()).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for PolicyKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for PolicyKind {
    type Err = SimError;

    fn from_str(name: &str) -> Result<Self, SimError> {
        let found = Self::ALL.iter().find(|policy| policy.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| SimError::UnknownPolicy(name.to_owned()))
    }
}

/// A pool of resources and the policy that shares it out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scenario {
    /// Cores in the pool.
    pub cores: f64,
    /// Memory in the pool, in MiB. Without it, the jobs' memory is ignored.
    pub mem_mib: Option<f64>,
    /// GPUs in the pool. Without it, the jobs' GPUs are ignored.
    pub gpus: Option<f64>,
    /// The policy.
    pub policy: PolicyKind,
    /// How many waiting jobs the policy sees, the head of the queue included; 0 counts as 1.
    ///
    /// Later jobs stay unread until there is room, so this also bounds the simulator's memory.
    pub backfill_depth: Option<usize>,
}

impl Scenario {
    /// A pool of cores under the default policy.
    pub fn new(cores: f64) -> Self {
        let policy = PolicyKind::default();
        Self { cores, mem_mib: None, gpus: None, policy, backfill_depth: None }
    }

    /// The size of each resource that is counted, in fixed point.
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
