//! The amounts that a plan tries, and how one misses the targets.
//!
//! They are parts of a plan's answer and of its errors. Error messages show them, so they display.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::figure::FigureMeasure;
use super::target::PlanTarget;
use crate::job::words::{count, number};

/// An amount of what a plan varies. It displays as `12 gpu nodes` or `1.25× the load`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanAmount {
    /// The cores of a pool.
    Cores(u64),
    /// More cores than any job waits for.
    UnlimitedCores,
    /// The GPUs of a pool.
    Gpus(u64),
    /// More GPUs than any job waits for.
    UnlimitedGpus,
    /// The nodes of one kind.
    Nodes {
        /// The name of the kind.
        kind: String,
        /// How many there are.
        nodes: u64,
    },
    /// How many times as much work there is as in the log.
    Load(f64),
}

/// The values that some targets' figures have in one scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TargetValues {
    /// Each target, and its figure in the replica that is worst for it, if that can be measured.
    pub values: Vec<(PlanTarget, Option<f64>)>,
    /// Whether there was more than one replica.
    pub replicated: bool,
}

/// Why one scenario of a plan is not good enough.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TargetShortfall {
    /// It rejects this many jobs that more capacity would let run.
    RejectedJobs(u64),
    /// It misses these targets.
    Missed(TargetValues),
}

impl fmt::Display for PlanAmount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cores(cores) => f.write_str(&count(*cores, "core")),
            Self::UnlimitedCores => f.write_str("any number of cores"),
            Self::Gpus(gpus) => f.write_str(&count(*gpus, "GPU")),
            Self::UnlimitedGpus => f.write_str("any number of GPUs"),
            Self::Nodes { kind, nodes } => f.write_str(&count(*nodes, &format!("{kind} node"))),
            Self::Load(load) => write!(f, "{}× the load", number(*load)),
        }
    }
}

impl fmt::Display for TargetValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (target, value)) in self.values.iter().enumerate() {
            write!(f, "{}{} is ", if index > 0 { " and " } else { "" }, target.figure)?;
            match value {
                Some(value) => f.write_str(&target.show(*value))?,
                None if target.figure.measure == FigureMeasure::GpuUtilization => {
                    f.write_str("unknown, since the machine counts no GPUs")?;
                }
                None => f.write_str("unknown, since no such job ran")?,
            }
        }
        f.write_str(if self.replicated { " at worst" } else { "" })
    }
}

impl fmt::Display for TargetShortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RejectedJobs(jobs) => write!(f, "{} could not run", count(*jobs, "job")),
            Self::Missed(values) => values.fmt(f),
        }
    }
}
