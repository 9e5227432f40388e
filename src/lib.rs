//! Reads batch scheduler job logs, answers questions about them in SQL, and replays them.
//!
//! Everything is a [job table](job): a log, a store and the result of a simulation have the same
//! schema, so every query works on all three.
//!
//! | Module | Its job |
//! |---|---|
//! | [`job`] | The schema, and the parsers of its values |
//! | [`logs`] | Each scheduler's log to batches of that table, and back |
//! | [`storage`] | Files on disk and in S3 |
//! | [`store`] | Logs to sorted Parquet, and reading it in time order |
//! | [`analysis`] | SQL and the named queries |
//! | [`cluster`] | What a machine is: nodes, filters and chunks |
//! | [`cloud`] | Prices, the choice of instances, and Savings Plans |
//! | [`sim`] | The simulator |
//! | [`study`] | Runs that join those parts |
//! | [`report`] | Their results as a page, a picture or a workbook |
//! | [`workload`] | Made-up jobs |
//! | `distributed` | Ingests, queries and sweeps on a cluster, with the cargo feature of that name |
//!
//! All calls block. They use threads of their own, within what a [`store::Context`] allows.

pub mod analysis;
pub mod cloud;
pub mod cluster;
#[cfg(feature = "distributed")]
pub mod distributed;
pub mod job;
pub mod logs;
pub mod report;
pub mod sim;
pub mod storage;
pub mod store;
pub mod study;
pub mod workload;
