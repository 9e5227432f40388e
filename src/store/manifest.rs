//! `manifests/N.json`: which files make up one version of a store, and where they came from.
//!
//! These types are the on-disk format. A field may be added with a default; anything else needs a
//! new [`FORMAT_VERSION`] and a migration.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::layout::{RECORDS, REJECTS, REMOVED};
use super::source::{IngestedSource, SourceId};
use super::{ExtraColumn, PhaseCounts};
use crate::job::{Column, Micros};
use crate::storage::{CREATED_BY, split_parquet_name};

pub(super) const FORMAT_VERSION: u64 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format_version: u64,
    pub written_by: String,
    /// Unique to the write that made this version.
    pub write_id: String,
    /// Present in the result of a simulation.
    pub scenario: Option<ReplayOrigin>,
    /// Present in a store that is the result of a study, and not of an ingest.
    pub summary: Option<StudySummary>,
    /// The study's additional tables, by name.
    pub tables: BTreeMap<String, StoredFile>,
    /// The columns that follow the job table's, and the two of a simulated result.
    #[serde(default)]
    pub extra: Vec<ExtraColumn>,
    /// In the result of a study, the time zone of the store that it was made from.
    pub timezone: Option<String>,
    /// The machine of each cluster for which one was given.
    pub machines: Vec<(Option<String>, LogMachine)>,
    /// In the order in which they were last read.
    pub sources: Vec<IngestedSource>,
    pub removed: Vec<RemovedIds>,
    /// In time order.
    pub parts: Vec<Part>,
    /// Queries trust what `parts` says, so that has a checksum too.
    pub parts_checksum: u32,
}

/// The machine that the jobs of a log ran on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogMachine {
    /// Its cores.
    pub cores: f64,
    /// Its memory, in MiB.
    pub mem_mib: Option<f64>,
    /// Its GPUs.
    pub gpus: Option<f64>,
    /// Its sizes in time order, if it has had several. The first also holds before its time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<MachineStep>,
    /// Its nodes and their settings, if they are known.
    pub(crate) nodes: Option<RawJson>,
}

/// The size of a [`LogMachine`] from some time on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MachineStep {
    /// That time.
    pub from: Micros,
    /// Its cores.
    pub cores: f64,
    /// Its memory, in MiB.
    pub mem_mib: Option<f64>,
    /// Its GPUs.
    pub gpus: Option<f64>,
}

impl LogMachine {
    /// A machine of which only the cores are known.
    pub fn new(cores: f64) -> Self {
        Self { cores, mem_mib: None, gpus: None, steps: Vec::new(), nodes: None }
    }

    /// Whether its nodes are known. Otherwise it is a pool.
    pub fn has_nodes(&self) -> bool {
        self.nodes.is_some()
    }
}

/// A file with the ids and times of rows that were removed, by which an ingest leaves them out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RemovedIds {
    #[serde(flatten)]
    pub file: StoredFile,
    /// The least and the greatest submit time in it.
    pub submitted: (Micros, Micros),
    /// The options with which their logs were read, and without which they have other identities.
    pub read_with: BTreeSet<BTreeMap<String, String>>,
}

/// What the study that wrote a store found. The store keeps it without knowing what it means.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StudySummary {
    /// The kind of study, which says whose `content` this is.
    pub kind: String,
    pub content: serde_json::Value,
}

/// The replay that a simulated store is the result of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReplayOrigin {
    pub policy: String,
    pub cores: f64,
    /// How `cores` was arrived at: `given`, `header`, `peak`, `cluster` or `store`.
    pub cores_from: String,
    pub mem_mib: Option<f64>,
    pub gpus: Option<f64>,
    /// Present if the machine has nodes, and they all have as many cores.
    pub cores_per_node: Option<f64>,
    pub backfill_depth: Option<usize>,
    pub from: Option<Micros>,
    pub to: Option<Micros>,
    /// The time from which the log has all jobs, if it lacks most of those before.
    #[serde(default)]
    pub complete_from: Option<Micros>,
    pub filter: Option<String>,
    pub merged_clusters: bool,
    /// The `write_id` of the store that was replayed.
    pub input: String,
    /// The whole scenario. The fields above repeat the parts of it that queries need.
    pub whole: Option<RawJson>,
}

/// JSON that a store keeps and compares as text, without knowing what it means.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct RawJson(Box<RawValue>);

impl RawJson {
    pub(crate) fn text(&self) -> &str {
        self.0.get()
    }
}

impl From<Box<RawValue>> for RawJson {
    fn from(json: Box<RawValue>) -> Self {
        Self(json)
    }
}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredFile {
    /// Below the store's root.
    pub path: String,
    pub bytes: u64,
    pub rows: u64,
}

/// One file of `records`, with enough about it to skip it unread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    #[serde(flatten)]
    pub file: StoredFile,
    #[serde(flatten)]
    pub counts: PhaseCounts,
    /// Rows whose state says that another attempt may follow.
    pub continued: u64,
    pub first_arrival: Micros,
    pub last_arrival: Micros,
    /// The least of its submit and arrival times.
    pub earliest: Micros,
    /// The greatest of its submit, start, end and as-of times.
    pub latest: Micros,
    pub clusters: BTreeSet<Option<String>>,
    /// The columns that have any value.
    pub columns: Vec<String>,
    /// The bytes of its values once they are decoded.
    #[serde(default)]
    pub memory_bytes: u64,
    /// How many of its rows each source gave. The result of a study has no sources.
    #[serde(default)]
    pub sources: Vec<(SourceId, u64)>,
}

impl StoredFile {
    /// Only the files of store format 1 have none.
    pub(super) fn has_checksum(&self) -> bool {
        matches!(split_parquet_name(&self.path), Some((_, Some(_))))
    }
}

impl Part {
    /// How many of its rows come from a source that `is_wanted`.
    pub(super) fn rows_from(&self, is_wanted: impl Fn(SourceId) -> bool) -> u64 {
        self.sources.iter().filter(|&&(id, _)| is_wanted(id)).map(|&(_, rows)| rows).sum()
    }

    pub(crate) fn has(&self, column: Column) -> bool {
        self.columns.iter().any(|name| name == column.name())
    }
}

impl Manifest {
    /// Whether this release of jobcast wrote it, as the result of the replay that `origin`
    /// describes.
    pub(crate) fn is_result_of(&self, origin: &ReplayOrigin) -> bool {
        self.written_by == CREATED_BY && self.scenario.as_ref() == Some(origin)
    }

    /// Every file that it names.
    pub(super) fn files(&self) -> impl Iterator<Item = &StoredFile> {
        let rejects = self.sources.iter().flat_map(|source| &source.rejects);
        let others = rejects.chain(self.removed.iter().map(|ids| &ids.file));
        self.parts.iter().map(|part| &part.file).chain(others).chain(self.tables.values())
    }

    /// The folders of those files.
    pub(super) fn folders(&self) -> impl Iterator<Item = &str> {
        [RECORDS, REJECTS, REMOVED].into_iter().chain(self.tables.keys().map(String::as_str))
    }

    /// How many rows each source has in the store.
    pub(super) fn rows_by_source(&self) -> BTreeMap<SourceId, u64> {
        let mut rows = BTreeMap::new();
        for &(id, count) in self.parts.iter().flat_map(|part| &part.sources) {
            *rows.entry(id).or_default() += count;
        }
        rows
    }

    /// What [`parts_checksum`](Self::parts_checksum) should be. It is taken from the parsed values,
    /// so the file's white space does not matter.
    pub(super) fn checksum_of_parts(&self) -> u32 {
        crc32fast::hash(&serde_json::to_vec(&self.parts).expect("a part has only text keys"))
    }
}
