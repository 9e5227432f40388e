//! One committed version of a store, and reading its rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use parking_lot::Mutex;

use super::chosen_cluster::{ChosenCluster, ClusterChoices};
use super::source::{ZONE, current_logs, only};
use super::{
    ExtraColumn, LogMachine, Manifest, Part, PhaseCounts, Result, SimulatedColumns, StoreError,
    StoredFile, Transaction, cleanup, part,
};
use crate::job::{self, Column, Micros};
use crate::storage::{Location, ScratchFolder};

/// One version of a store. It is cheap to clone, and never sees a later write.
#[derive(Clone, Debug)]
pub struct Store {
    pub(super) root: Location,
    pub(super) generation: u64,
    pub(super) manifest: Arc<Manifest>,
    /// Set once its first jobs have been read for [`complete_from`](Self::complete_from).
    pub(super) complete_from: Arc<OnceLock<Option<Micros>>>,
    /// Set by [`of_chosen_cluster`](Self::of_chosen_cluster), which keeps its answers in `choices`.
    pub(super) chosen: Option<Arc<ChosenCluster>>,
    pub(super) choices: Arc<Mutex<ClusterChoices>>,
    /// The folder of a temporary store, which is deleted when its last clone is dropped.
    pub(super) _scratch: Option<Arc<ScratchFolder>>,
}

impl Store {
    pub(super) fn new(root: Location, generation: u64, manifest: Manifest) -> Self {
        let (manifest, complete_from, choices) =
            (Arc::new(manifest), Arc::default(), Arc::default());
        Self { root, generation, manifest, complete_from, chosen: None, choices, _scratch: None }
    }

    /// The newest version of the store at `root`, or `None` if there is no store.
    pub fn open(root: &Location) -> Result<Option<Self>> {
        let newest = Manifest::newest(root)?;
        Ok(newest.map(|(generation, manifest)| Self::new(root.clone(), generation, manifest)))
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.root
    }

    /// Whether it is the result of a simulation.
    pub fn is_simulated(&self) -> bool {
        self.manifest.scenario.is_some()
    }

    /// Whether it is the result of a simulation or of another study, and not of an ingest.
    pub fn is_result(&self) -> bool {
        self.is_simulated() || self.manifest.summary.is_some()
    }

    /// Whether its jobs come from the result of a study, directly or through an ingest of one.
    pub(super) fn is_derived(&self) -> bool {
        self.is_result() || self.manifest.sources.iter().any(|source| source.derived)
    }

    /// Deletes it. Any other file in its folder stays.
    pub(crate) fn delete(self) -> Result<()> {
        // Committing a version without rows deletes the parts, and a kill still leaves a valid store.
        let empty = Manifest { scenario: self.manifest.scenario.clone(), ..Manifest::default() };
        cleanup::delete_empty_store(&Transaction::begin(&self.root, Some(&self))?.commit(empty)?)
    }

    /// The same store with `parts` in place of its own, for a write that has not yet committed them.
    pub(super) fn with_parts(&self, parts: Vec<Part>) -> Self {
        let manifest = Arc::new(Manifest { parts, ..Manifest::clone(&self.manifest) });
        Self { manifest, complete_from: Arc::default(), choices: Arc::default(), ..self.clone() }
    }

    /// What a study of this `kind` found, if one wrote the store.
    pub(crate) fn summary(&self, kind: &str) -> Option<&serde_json::Value> {
        self.manifest.summary.as_ref().filter(|it| it.kind == kind).map(|it| &it.content)
    }

    /// The number of its manifest.
    pub(crate) fn generation(&self) -> u64 {
        self.generation
    }

    /// The version `generation` of the store at `root`, or `None` if a later one has replaced it.
    pub(crate) fn open_generation(root: &Location, generation: u64) -> Result<Option<Self>> {
        let manifest = Manifest::read(root, generation)?;
        Ok(manifest.map(|manifest| Self::new(root.clone(), generation, manifest)))
    }

    /// The schema of its rows: the job table's, and the columns that a result adds.
    pub fn schema(&self) -> SchemaRef {
        let schema = if self.is_simulated() { SimulatedColumns::schema() } else { job::schema() };
        ExtraColumn::append(&schema, &self.manifest.extra)
    }

    /// The error of a command that would write another kind of store in its place.
    pub(crate) fn wrong_kind(&self) -> StoreError {
        let holds = match &self.manifest.summary {
            _ if self.is_simulated() => "a simulated result".to_owned(),
            Some(summary) => format!("the result of a {} study", summary.kind),
            None => "a store of logs".to_owned(),
        };
        StoreError::WrongKind { store: self.root.to_string(), holds }
    }

    /// How many rows it has.
    pub fn counts(&self) -> PhaseCounts {
        self.parts().iter().fold(PhaseCounts::default(), |sum, part| sum.plus(part.counts))
    }

    /// The first and the last instant at which it knows of any job, if it has rows.
    pub fn span(&self) -> Option<(Micros, Micros)> {
        if let Some(chosen) = &self.chosen {
            return Some(chosen.span);
        }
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

    /// The cores of the machine: the simulated one, the one that an ingest was given, or the one
    /// that the logs' headers agree on.
    pub fn stated_cores(&self) -> Option<f64> {
        let simulated = self.manifest.scenario.as_ref().map(|scenario| scenario.cores);
        let sources = self.manifest.sources.iter().filter(|source| {
            !source.retired && self.chosen.iter().all(|it| source.clusters.contains(&it.name))
        });
        let given = || self.machine().map(|machine| machine.cores);
        simulated.or_else(given).or_else(|| only(sources.map(|source| source.cores))?)
    }

    /// Whether all its logs were read from within `folder`.
    pub fn is_only_from(&self, folder: &Location) -> bool {
        let prefix = format!("{}/", folder.url().trim_end_matches('/'));
        self.manifest.sources.iter().all(|source| source.url.starts_with(&prefix))
    }

    /// The machine that an ingest was given, if the store has one cluster.
    pub fn machine(&self) -> Option<&LogMachine> {
        match &self.chosen {
            Some(chosen) => self.machine_of(chosen.name.as_deref()),
            None => self.machine_of(only(self.clusters())?),
        }
    }

    /// The machine that an ingest was given for `cluster`.
    pub fn machine_of(&self, cluster: Option<&str>) -> Option<&LogMachine> {
        let machines = &self.manifest.machines;
        machines.iter().find(|(name, _)| name.as_deref() == cluster).map(|(_, machine)| machine)
    }

    /// The time zone that its logs were read with, if one was given and its clusters share it.
    pub fn timezone(&self) -> Option<TimeZone> {
        DateTimeParser::new().parse_time_zone(self.timezone_name()?).ok()
    }

    /// The name or the offset of that zone.
    pub fn timezone_name(&self) -> Option<&str> {
        let logs = current_logs(&self.manifest.sources).into_iter();
        let last_of_each =
            BTreeMap::from_iter(logs.map(|log| (&log.clusters, log.options.get(ZONE))));
        let named = last_of_each.into_iter().filter(|(clusters, _)| !clusters.is_empty());
        let of_logs = only(named.map(|(_, zone)| zone)).flatten();
        self.manifest.timezone.as_ref().or(of_logs).map(String::as_str)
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
    pub(crate) fn read(&self, part: &Part, columns: &[Column]) -> part::PartBatches {
        part::read(&self.root, part, columns)
    }

    /// The `observed_start_time` of each row of one part of a simulated store.
    pub(crate) fn observed_starts(&self, part: &Part) -> Result<Vec<Option<Micros>>> {
        part::read_times(&self.root, part, SimulatedColumns::OBSERVED_START)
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
