//! What a command may use (threads, memory, a temporary folder), and how it is watched and stopped.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::staging::Staging;
use super::{Executors, Result, StoreError};
use crate::storage::Storage;

/// The resources of a command.
#[derive(Clone)]
#[non_exhaustive]
pub struct Context {
    /// Opens paths and URLs.
    pub storage: Storage,
    /// Worker threads. By default, one for each core.
    pub threads: usize,
    /// The bytes that the process should stay under. By default, 1 GiB.
    pub memory_limit: usize,
    /// Where sorts spill and temporary stores live. By default, the system's temporary folder.
    pub temp_dir: PathBuf,
    /// Told how far the work has come.
    pub progress: Arc<dyn Progress>,
    /// Set this from any thread to stop the work, which then cleans up and fails.
    pub interrupt: Arc<AtomicBool>,
    /// Other machines, which then do the heavy steps of ingests and sweeps. By default, none.
    pub executors: Option<Arc<dyn Executors>>,
    /// Set in an errand of an ingest, whose blocks other machines must be able to read.
    pub(super) staging: Option<Staging>,
    pub(super) spilled: Arc<AtomicU64>,
}

/// Watches long work. It is called from many threads, a few times a second by each.
pub trait Progress: Send + Sync {
    /// A stage begins, and the one before it is over. `total` is absent for a stream.
    fn begin(&self, stage: &'static str, total: Option<u64>, unit: Unit);
    /// `amount` more of the stage is done.
    fn advance(&self, amount: u64);
}

/// What a stage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Bytes of input, before decompression.
    Bytes,
    /// Rows of the job table.
    Jobs,
}

struct Unwatched;

impl Progress for Unwatched {
    fn begin(&self, _: &'static str, _: Option<u64>, _: Unit) {}
    fn advance(&self, _: u64) {}
}

impl Default for Context {
    fn default() -> Self {
        Self {
            storage: Storage::default(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            memory_limit: 1 << 30,
            temp_dir: std::env::temp_dir(),
            progress: Arc::new(Unwatched),
            interrupt: Arc::default(),
            executors: None,
            staging: None,
            spilled: Arc::default(),
        }
    }
}

impl Context {
    /// The bytes that have been spilled to the temporary folder under this context and its clones.
    pub fn spilled_bytes(&self) -> u64 {
        self.spilled.load(Ordering::Relaxed)
    }

    pub(crate) fn count_spill(&self, bytes: usize) {
        self.spilled.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// Fails if the work has been told to stop.
    pub(crate) fn check(&self) -> Result<()> {
        if self.interrupt.load(Ordering::Relaxed) { Err(StoreError::Interrupted) } else { Ok(()) }
    }

    /// A file with no name, so that even a kill leaves nothing behind.
    pub(crate) fn temp_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.temp_dir).map_err(|error| self.temp_error(error))
    }

    pub(crate) fn temp_error(&self, error: std::io::Error) -> StoreError {
        StoreError::Temporary { folder: self.temp_dir.clone(), error }
    }

    /// How many threads can each hold `bytes` within half of the memory limit.
    pub(crate) fn workers(&self, bytes: usize) -> usize {
        (self.memory_limit / 2 / bytes.max(1)).clamp(1, self.threads.max(1))
    }

    /// Runs `work` on each of `tasks` with up to `workers` threads, and returns the results in the
    /// tasks' order. Tasks are taken in order too, and none is begun after one has failed.
    pub(crate) fn map<T, R: Send + Sync, E: From<StoreError> + Send + Sync>(
        &self,
        workers: usize,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(T) -> std::result::Result<R, E> + Sync,
    ) -> std::result::Result<Vec<R>, E> {
        let tasks = Mutex::new(tasks.enumerate());
        let (done, failure) = (Mutex::new(Vec::new()), Failure::default());
        let next = || tasks.lock().ok()?.next();
        let worker = || {
            while !failure.happened()
                && let Some((index, task)) = next()
            {
                let outcome = self.check().map_err(E::from).and_then(|()| work(task));
                if let Some(result) = failure.keep(outcome) {
                    done.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
                }
            }
        };
        std::thread::scope(|scope| {
            (1..workers).for_each(|_| drop(scope.spawn(worker)));
            worker();
        });
        failure.into_result()?;
        let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
        done.sort_by_key(|&(index, _)| index);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
}

/// The first error of a group of threads, which tells the others to stop.
pub(crate) struct Failure<E>(OnceLock<E>);

impl<E> Default for Failure<E> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<E> Failure<E> {
    pub(crate) fn happened(&self) -> bool {
        self.0.get().is_some()
    }

    /// The value of `outcome`, or `None` after noting its error.
    pub(crate) fn keep<T>(&self, outcome: std::result::Result<T, E>) -> Option<T> {
        outcome.map_err(|error| self.0.set(error)).ok()
    }

    pub(crate) fn into_result(self) -> std::result::Result<(), E> {
        self.0.into_inner().map_or(Ok(()), Err)
    }
}
