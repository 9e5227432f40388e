//! Reads batch scheduler job logs, answers questions about them in SQL, and replays them.

pub mod job;
pub mod logs;
