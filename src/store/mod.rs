//! The store: the job table as sorted Parquet files, named by a manifest.
//!
//! [`Ingest`] turns logs into a store or extends one. [`Store`] is one committed version of it,
//! which is read part by part in time order. `docs/store.md` describes the format.

mod context;
mod errand;
mod error;
mod filter;
mod hours;
mod ingest;
mod manifest;
pub(crate) mod parcel;
mod part;
mod rejects;
mod sort;
mod staging;
mod transaction;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

pub(crate) use context::Failure;
pub use context::{Context, Progress, Unit};
pub use errand::Executors;
pub(crate) use errand::{Answered, Dispatch, Errand, Handler, Site, StoreAddress};
pub use error::StoreError;
pub(crate) use filter::SelectionRecipe;
pub use filter::{RowFilter, Selection};
pub(crate) use hours::schema as hours_schema;
pub use ingest::{Ingest, IngestReport};
pub(crate) use manifest::{Manifest, Origin, Part, StoredFile};
pub(crate) use part::{CREATED_BY, Extra, ExtraColumn, ExtraKind, writer_properties};
pub(crate) use rejects::schema as rejects_schema;
pub(crate) use transaction::Transaction;

use crate::job::{self, Column, Micros};
use crate::storage::{Location, ScratchFolder};

type Result<T> = std::result::Result<T, StoreError>;

/// What runs the errands of this module.
pub(crate) const HANDLERS: [&[Handler]; 3] = [errand::HANDLERS, ingest::HANDLERS, filter::HANDLERS];

/// One version of a store. It is cheap to clone, and never sees a later write.
#[derive(Clone, Debug)]
pub struct Store {
    root: Location,
    generation: u64,
    manifest: Arc<Manifest>,
    /// The folder of a temporary store, which goes with its last clone.
    _scratch: Option<Arc<ScratchFolder>>,
}

/// Rows of each phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct PhaseCounts {
    /// Attempts that started and ended.
    pub ran: u64,
    /// Attempts that ended without starting.
    pub never_started: u64,
    /// Attempts that were pending or running.
    pub live: u64,
}

impl Store {
    /// The newest version of the store at `root`, or `None` if there is no store.
    pub fn open(root: &Location) -> Result<Option<Self>> {
        Ok(Manifest::newest(root)?.map(|(generation, manifest)| Self {
            root: root.clone(),
            generation,
            manifest: Arc::new(manifest),
            _scratch: None,
        }))
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.root
    }

    /// Whether it is the result of a simulation.
    pub fn is_simulated(&self) -> bool {
        self.manifest.scenario.is_some()
    }

    /// Whether it is the result of pricing jobs in the cloud.
    pub fn is_priced(&self) -> bool {
        self.manifest.cost.is_some()
    }

    /// The schema of its files: the job table's, and the columns that a result adds.
    pub fn schema(&self) -> SchemaRef {
        let schema = if self.is_simulated() { Extra::schema() } else { job::schema() };
        ExtraColumn::append(&schema, &self.manifest.extra)
    }

    /// The error of a command that would write another kind of store in its place.
    pub(crate) fn wrong_kind(&self) -> StoreError {
        let holds = match (self.is_simulated(), self.is_priced()) {
            (true, _) => "a simulated result",
            (_, true) => "priced jobs",
            _ => "a store of logs",
        };
        StoreError::WrongKind { store: self.root.to_string(), holds }
    }

    /// How many rows it has.
    pub fn counts(&self) -> PhaseCounts {
        self.parts().iter().fold(PhaseCounts::default(), |sum, part| sum.plus(part.counts))
    }

    /// The first and the last instant at which it knows of any job, if it has rows.
    pub fn span(&self) -> Option<(Micros, Micros)> {
        let first = self.parts().iter().map(|part| part.earliest).min()?;
        Some((first, self.parts().iter().map(|part| part.latest).max()?))
    }

    /// The clusters that its rows name. `None` stands for rows that name none.
    pub fn clusters(&self) -> BTreeSet<Option<&str>> {
        self.parts().iter().flat_map(|part| &part.clusters).map(Option::as_deref).collect()
    }

    /// Whether any row has a value in `column`.
    pub fn has(&self, column: Column) -> bool {
        self.parts().iter().any(|part| part.has(column))
    }

    /// The cores of the machine: the simulated one, or the one that the logs' headers agree on.
    pub fn stated_cores(&self) -> Option<f64> {
        if let Some(scenario) = &self.manifest.scenario {
            return Some(scenario.cores);
        }
        let mut stated = self.manifest.sources.iter().map(|source| source.cores);
        let first = stated.next()?;
        first.filter(|_| stated.all(|cores| cores == first))
    }

    /// Every row, in order. Batches have the job table's schema, with nulls outside `columns`;
    /// `arrival_time` and `phase` are always there.
    pub fn scan<'a>(
        &'a self,
        columns: &'a [Column],
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + 'a {
        self.parts().iter().flat_map(move |part| self.read(part, columns))
    }

    /// The rows of one part, as [`scan`](Self::scan) gives them.
    pub(crate) fn read(&self, part: &Part, columns: &[Column]) -> part::Batches {
        part::read(&self.root, part, columns)
    }

    /// Its parts, in time order.
    pub(crate) fn parts(&self) -> &[Part] {
        &self.manifest.parts
    }

    /// The files of the `rejects` table.
    pub(crate) fn rejects(&self) -> impl Iterator<Item = &StoredFile> {
        self.manifest.sources.iter().flat_map(|source| &source.rejects)
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.manifest
    }
}

impl PhaseCounts {
    /// Rows of any phase.
    pub fn total(&self) -> u64 {
        self.ran + self.never_started + self.live
    }

    fn of(batch: &RecordBatch) -> Self {
        let mut counts = Self::default();
        job::JobBatch::phases(batch).for_each(|phase| *counts.get_mut(phase) += 1);
        counts
    }

    fn get_mut(&mut self, phase: job::Phase) -> &mut u64 {
        match phase {
            job::Phase::Ran => &mut self.ran,
            job::Phase::NeverStarted => &mut self.never_started,
            job::Phase::Live => &mut self.live,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            ran: self.ran + other.ran,
            never_started: self.never_started + other.never_started,
            live: self.live + other.live,
        }
    }
}
