//! What hpc-cost-simulator's users need around a [`Cost`](super::Cost): its files, in and out.

mod folder;
mod layouts;
mod query;
mod resume;
mod stats;

pub use folder::OutputFolder;
pub use layouts::HcsLayout;
pub use query::SchedulerQuery;
pub use stats::{Buckets, FamilyHours, HourlyStats, RateClass};
