//! `manifests/N.json`: which files make up one version of a store, and where they came from.
//!
//! These types are the on-disk format. A field may be added with a default; anything else needs a
//! new [`FORMAT_VERSION`] and a migration.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{ExtraColumn, PhaseCounts, Result, StoreError};
use crate::job::{Column, Micros};
use crate::storage::Location;

pub(super) const FORMAT_VERSION: u64 = 1;
pub(super) const FOLDER: &str = "manifests";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format_version: u64,
    pub written_by: String,
    /// Unique to the write that made this version.
    pub write_id: String,
    /// Present in the result of a simulation.
    pub scenario: Option<Origin>,
    /// What that simulation came to, so that the same one need not be run again.
    pub figures: Option<serde_json::Value>,
    /// Present in a priced store: what was assumed, and what the bill came to.
    pub cost: Option<serde_json::Value>,
    /// The file of its `instance_hours` table.
    pub hours: Option<StoredFile>,
    /// The columns that follow the job table's, and the two of a simulated result.
    #[serde(default)]
    pub extra: Vec<ExtraColumn>,
    pub sources: Vec<Source>,
    /// In time order.
    pub parts: Vec<Part>,
}

/// The replay that a simulated store is the result of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub policy: String,
    pub cores: f64,
    /// How `cores` was arrived at: `given`, `header`, `peak` or `cluster`.
    pub cores_from: String,
    pub mem_mib: Option<f64>,
    pub gpus: Option<f64>,
    /// Present if the machine has nodes, and they all have as many cores.
    pub cores_per_node: Option<f64>,
    pub backfill_depth: Option<usize>,
    pub from: Option<Micros>,
    pub to: Option<Micros>,
    pub filter: Option<String>,
    pub merged_clusters: bool,
    /// The `write_id` of the store that was replayed.
    pub input: String,
    /// All that was simulated, of which the fields above are what queries need.
    pub whole: Option<Verbatim>,
}

/// JSON that a store keeps and compares as text, without knowing what it means.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Verbatim(Box<RawValue>);

impl Verbatim {
    pub(crate) fn text(&self) -> &str {
        self.0.get()
    }
}

impl From<Box<RawValue>> for Verbatim {
    fn from(json: Box<RawValue>) -> Self {
        Self(json)
    }
}

impl PartialEq for Verbatim {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

/// A file that has been ingested.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    pub url: String,
    /// Changes with the content. A stream has none, and is always read.
    pub version: Option<String>,
    pub format: String,
    /// The flags that it was decoded with.
    pub options: BTreeMap<String, String>,
    /// The window and filter that chose among its rows, if any did.
    pub selection: Option<String>,
    /// What its header said of the machine.
    pub cores: Option<f64>,
    pub nodes: Option<u64>,
    pub clusters: BTreeSet<Option<String>>,
    /// The latest instant in it: the earliest at which it can have been dumped.
    pub latest: Option<Micros>,
    pub rejects: Vec<StoredFile>,
    /// What was assumed or repaired in reading it, and how often.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub assumed: BTreeMap<String, u64>,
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
}

impl Part {
    pub(crate) fn has(&self, column: Column) -> bool {
        self.columns.iter().any(|name| name == column.name())
    }
}

/// What every manifest of every format begins with.
#[derive(Serialize, Deserialize)]
pub(super) struct Preamble {
    pub format_version: u64,
    /// Set when a later manifest has taken over, and this one has been emptied.
    #[serde(default)]
    pub superseded: bool,
}

pub(super) fn path(generation: u64) -> String {
    format!("{FOLDER}/{generation}.json")
}

/// The generation that a path below a store's root is the manifest of.
pub(super) fn generation_of(path: &str) -> Option<u64> {
    let number = path.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(".json")?;
    number.parse().ok().filter(|generation: &u64| generation.to_string() == number)
}

impl Manifest {
    /// The manifest with the highest number, and that number.
    pub(super) fn newest(root: &Location) -> Result<Option<(u64, Self)>> {
        let mut emptied = None;
        loop {
            let files = root.join(FOLDER).list()?;
            let generations =
                files.iter().filter_map(|file| generation_of(&file.location.below(root)?));
            let Some(generation) = generations.max() else { return Ok(None) };
            match Self::read(root, generation)? {
                Some(manifest) => return Ok(Some((generation, manifest))),
                // A writer committed between the listing and the read, so list again.
                None if emptied.replace(generation) != Some(generation) => {}
                None => {
                    return Err(StoreError::Damaged {
                        file: root.to_string(),
                        why: format!("its newest manifest, after {}, is missing", path(generation)),
                    });
                }
            }
        }
    }

    /// One manifest, or `None` if it has been superseded.
    pub(super) fn read(root: &Location, generation: u64) -> Result<Option<Self>> {
        let file = root.join(&path(generation));
        let json = file.read()?;
        let damaged = |why: String| StoreError::Damaged { file: file.to_string(), why };
        let preamble: Preamble =
            serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
        if preamble.format_version > FORMAT_VERSION {
            return Err(StoreError::NewerFormat {
                store: root.to_string(),
                found: preamble.format_version,
                supported: FORMAT_VERSION,
            });
        }
        if preamble.superseded {
            return Ok(None);
        }
        serde_json::from_slice(&json).map(Some).map_err(|error| damaged(error.to_string()))
    }

    /// Whether this very release made it, by the replay that `origin` describes.
    pub(crate) fn is_result_of(&self, origin: &Origin) -> bool {
        self.written_by == super::CREATED_BY && self.scenario.as_ref() == Some(origin)
    }

    /// Every file that it names.
    pub(super) fn files(&self) -> impl Iterator<Item = &StoredFile> {
        let rejects = self.sources.iter().flat_map(|source| &source.rejects);
        self.parts.iter().map(|part| &part.file).chain(rejects).chain(&self.hours)
    }
}
