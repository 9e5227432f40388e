//! The store: the job table as sorted Parquet files, named by a manifest.
//!
//! [`Ingest`] turns logs into a store or extends one. [`Store`] is one committed version of it,
//! which is read part by part in time order. `docs/reference/store.md` describes the format.

mod chosen_cluster;
mod cleanup;
mod context;
mod counts;
mod coverage;
mod edited_part;
mod encode;
mod error;
pub(crate) mod events;
mod export;
mod filter;
mod format1;
mod identity;
pub(crate) mod ingest;
mod layout;
mod left_out;
mod manifest;
mod manifest_file;
mod part;
mod rejects;
mod removed;
mod result_columns;
mod rewrite;
mod shared_write;
mod side_table;
mod skipped;
mod snapshot;
pub(crate) mod sort;
pub(crate) mod source;
mod staging;
mod temporary;
mod transaction;
mod upkeep;

pub(crate) use context::{ClusterPeak, ExecutorSteps};
pub use context::{Context, Executors};
pub use counts::PhaseCounts;
pub(crate) use edited_part::EditedPart;
pub(crate) use error::Result;
pub use error::StoreError;
pub use events::peak_cores;
pub(crate) use events::peaks;
pub use export::{BatchTransform, Export, ExportFormat, ExportReport};
pub use filter::{RowFilter, Selection};
pub use ingest::{Ingest, IngestReport, RejectedRecord, RememberedOptions};
pub use manifest::{LogMachine, MachineStep};
pub(crate) use manifest::{Manifest, Part, ReplayOrigin, StoredFile, StudySummary};
pub(crate) use part::writer_properties;
pub(crate) use rejects::schema as rejects_schema;
pub(crate) use result_columns::{ExtraColumn, ExtraKind, SimulatedColumns};
pub(crate) use shared_write::WriteHandle;
pub use skipped::{SkipReason, SkippedFile};
pub use snapshot::Store;
pub(crate) use sort::RowSorter;
pub(crate) use staging::Staging;
pub(crate) use transaction::Transaction;
pub use upkeep::{Removal, RepairMethod, RepairReport, SourceInfo, StoreInfo};
