//! A cluster as its files state it: nodes, partitions, licences, downtime, accounts and QOS. It
//! does no I/O.
//!
//! [`Cluster::parse`] reads one, a [`Shape`] picks among its nodes, and [`Cluster::with_count`]
//! makes it larger or smaller.

mod accounting;
mod allocation;
mod chunks;
mod downtime;
mod error;
mod exclusion;
mod filter;
mod inventory;
mod kinds;
mod names;
mod node;
mod node_runs;
mod note;
mod portion;
mod read;
mod shape;
mod sizes;
mod slurm;
#[cfg(test)]
mod tests;
mod variables;
mod watts;
mod write;
mod write_slurm;

pub use accounting::{Accounting, Association, JobLimits, Qos, RunningLimits, Shares, Tres};
pub use allocation::{Allocation, AllocationRequest, AllocationSharing};
pub use chunks::{ChunkExtra, NodeSelection};
pub use downtime::{Downtime, DowntimeKind, Repeat};
pub use error::{ClusterError, FileLocation};
pub use exclusion::{ExclusionCount, ExclusionReason};
pub use filter::FilteredNodes;
pub use inventory::{Cluster, Partition};
pub use kinds::NodeTotals;
pub(crate) use names::{is_host_name, name_prefix, natural_sort_key};
pub use node::{Gpus, Node, NodeState};
pub use note::{ClusterNote, ReplacedValue};
pub use portion::Portion;
pub(crate) use read::ClusterFile;
pub use read::IncludeReader;
pub use shape::{Readiness, Shape};
pub use slurm::{
    FairShareAlgorithm, NotNormalized, PreemptMode, PreemptType, Preemption, PriorityWeights,
    SlurmSettings,
};
pub use variables::{JobPlacement, Variable, VariableValue};
pub use watts::NodeWatts;
pub(crate) use watts::PowerDraw;

type Result<T> = std::result::Result<T, ClusterError>;
