//! Reads batch scheduler job logs, answers questions about them in SQL, and replays them.

pub mod job;
pub mod sim;
pub mod storage;
pub mod store;
pub mod workload;
