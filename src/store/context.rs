//! What every call on a store is given: a runtime, storage, and perhaps executors.
//!
//! [`Executors`] is all that the store knows of other machines. `distributed` implements it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::ingest::file::InputFile;
use super::ingest::steps::IngestSteps;
use super::{Result, Selection, Store, Transaction};
use crate::runtime::Runtime;
use crate::storage::Storage;

/// The resources of a command. It dereferences to its [`Runtime`], so `context.threads = 1` works.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Context {
    /// Threads, memory, the temporary folder, progress and interruption.
    pub runtime: Runtime,
    /// Opens paths and URLs.
    pub storage: Storage,
    /// Other machines, which then do the expensive steps of an ingest. By default, none.
    pub executors: Option<Arc<dyn Executors>>,
}

impl Deref for Context {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl DerefMut for Context {
    fn deref_mut(&mut self) -> &mut Runtime {
        &mut self.runtime
    }
}

/// A cluster's name, and the most cores that its jobs held at once.
pub(crate) type ClusterPeak = (Option<String>, f64);

/// Other machines, to which a [`Context`] hands the expensive steps of its work. It is implemented by
/// `jobcast::distributed::Remote`, and cannot be implemented outside this crate.
#[expect(private_bounds, reason = "the steps use the store's private types")]
pub trait Executors: ExecutorSteps + Send + Sync {}

/// Each step gives exactly what it gives on one machine.
pub(crate) trait ExecutorSteps {
    /// The steps of an ingest of `files`, which add their files to `transaction`.
    fn ingest_steps<'a>(
        &'a self,
        context: &'a Context,
        transaction: &'a Transaction,
        files: &[InputFile],
    ) -> Result<Box<dyn IngestSteps + 'a>>;

    /// Fails if an executor cannot open this version of `store`.
    fn check_access(&self, context: &Context, store: &Store) -> Result<()>;

    /// As [`Store::count_left_out`].
    fn count_left_out(
        &self,
        context: &Context,
        store: &Store,
        selection: &Selection,
        parts: Vec<usize>,
    ) -> Result<Vec<(u64, u64)>>;

    /// As [`peaks`](super::peaks).
    fn peaks(
        &self,
        context: &Context,
        store: &Store,
        selection: &Selection,
        split: bool,
    ) -> Result<Vec<ClusterPeak>>;
}
