//! What a machine is: its nodes, partitions, licences and calendar. It does no I/O.
//!
//! [`Cluster::parse`] reads one, a [`Shape`] picks among its nodes, and [`Cluster::with_count`]
//! makes it larger or smaller.

mod chunks;
mod error;
mod inventory;
mod kinds;
mod portion;
mod read;
mod shape;
mod slurm;
mod write;

pub use chunks::{ChunkExtra, NodeSelection};
pub use error::{ClusterError, Place};
pub use inventory::{Closure, ClosureKind, Cluster, Gpus, Node, NodeState, Partition};
pub use kinds::Totals;
pub use portion::Portion;
pub use read::Includes;
pub use shape::{Readiness, Reason, Shape, Survey};
pub use slurm::{PriorityWeights, SlurmSettings};

type Result<T> = std::result::Result<T, ClusterError>;
