//! Ingests, queries and sweeps on a cluster of Apache DataFusion Ballista.
//!
//! A [`Scheduler`] and any number of [`Executor`]s make the cluster, and a [`Remote`] hands it work.
//! Ballista places tasks, shuffles rows, and runs again what a lost executor had. The steps of an
//! ingest and the replays of a sweep are errands: one plan node above a table with a partition for
//! each. A query is planned here, and those parts of it that can run there are sent as plans.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use jobcast::analysis::{Scope, Session};
//! use jobcast::distributed::Remote;
//! use jobcast::store::{Context, Ingest};
//!
//! let mut context = Context::default();
//! let remote = Remote::connect(&context, &"df://127.0.0.1:50050".parse()?)?;
//! context.executors = Some(Arc::new(remote.clone()));
//! let root = context.storage.locate("s3://jobs/store")?;
//! let (store, _) = Ingest::new(["s3://jobs/raw/"]).write(&context, &root)?;
//! let session = Session::new(&context, &store, &Scope::default())?;
//! remote.serve(&session);
//! let rows = session.sql("select queue, count(*) from jobs group by queue")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod codec;
mod engine;
mod error;
mod executor;
mod failure;
mod job;
mod network;
mod peers;
mod remote;
mod remote_exec;
mod scheduler;
mod split;
mod stores;
mod task_exec;

pub use address::{Listen, SchedulerUrl};
pub use error::DistributedError;
pub use executor::Executor;
pub use remote::Remote;
pub use scheduler::Scheduler;

type Result<T> = std::result::Result<T, DistributedError>;

/// The largest message between nodes. The plan of a scan names every part that it reads.
const MESSAGE_BYTES: u32 = 256 << 20;
