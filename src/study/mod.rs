//! Runs that join the parts: a store fed through the simulator, a whole night's job, an export.

mod cluster_file;
mod compare;
mod cost;
mod draft;
mod errand;
mod error;
mod evidence;
mod export;
mod findings;
mod hcs;
mod own_file;
mod pipeline;
mod plan;
mod replay;
mod run;
mod subject;
mod sweep;
mod trials;

pub use cluster_file::{read_cluster, read_small};
pub use compare::{Comparison, JobClasses, Pair};
pub use cost::{
    Bounds, Bucket, Cost, CostModel, CostReport, Elastic, ElasticFigures, JobCounts, MemoryCheck,
    TypeCost, UnplacedJob, import_prices, read_config, read_prices,
};
pub use draft::draft_cluster;
pub use errand::perform;
pub use error::StudyError;
pub use evidence::Evidence;
pub use export::{Export, ExportFormat, ExportReport};
pub use findings::{Answer, Findings, Label, Point, Reading, Trust};
pub use hcs::{
    Buckets, FamilyHours, HcsLayout, HourlyStats, OutputFolder, RateClass, SchedulerQuery,
};
pub use own_file::OwnFile;
pub use plan::{Bursting, Plan, Target, Vary};
pub use replay::{
    Fidelity, Figure, Figures, NodeCount, Replay, ReplayReport, Sizing, Task, Waits, WhatIf,
};
pub use run::{Run, RunReport};
pub(crate) use subject::Subject;
pub use sweep::Sweep;
pub use trials::Replicas;

type Result<T> = std::result::Result<T, StudyError>;
