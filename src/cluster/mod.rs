//! What a machine is: its nodes, partitions, licences and calendar. It does no I/O.
//!
//! [`Cluster::parse`] reads one, a [`Shape`] picks among its nodes, and [`Cluster::with_count`]
//! makes it larger or smaller.

mod allocation;
mod chunks;
mod error;
mod inventory;
mod kinds;
mod names;
mod portion;
mod read;
mod saved;
mod shape;
mod slurm;
#[cfg(test)]
mod tests;
mod variables;
mod write;

pub use allocation::{Allocation, Request, Sharing};
pub use chunks::{ChunkExtra, NodeSelection};
pub use error::{ClusterError, Place};
pub use inventory::{Closure, ClosureKind, Cluster, Gpus, Node, NodeState, Partition};
pub use kinds::Totals;
pub(crate) use names::{is_host_name, name_prefix, natural};
pub use portion::Portion;
pub use read::Includes;
pub use shape::{Readiness, Reason, Shape, Survey};
pub use slurm::{PriorityWeights, SlurmSettings};
pub use variables::{Placement, Value, Variable};

type Result<T> = std::result::Result<T, ClusterError>;
