//! What a machine is: its nodes, partitions, licences and calendar. It does no I/O.

mod inventory;
mod slurm;

pub use inventory::{Closure, ClosureKind, Cluster, Gpus, Node, NodeState, Partition};
pub use slurm::{PriorityWeights, SlurmSettings};
