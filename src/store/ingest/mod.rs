//! Logs to a store: find the files, decode them into sorted runs, settle which rows are the same
//! job, merge the runs into parts, and commit.

mod decode;
mod extend;
mod feed;
mod identity;
mod mentions;
mod remote;
mod report;
mod sources;
mod steps;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
pub(super) use remote::HANDLERS;
pub use report::IngestReport;

use self::remote::Remote;
use self::sources::Pending;
use self::steps::{Local, Steps};
use super::sort::{self, Budget};
use super::{Context, Manifest, Result, Selection, Store, StoreError, Transaction, Unit};
use super::{manifest, transaction};
use crate::job::Micros;
use crate::logs::LogOptions;
use crate::storage::{Location, ScratchFolder};

/// What to read, and how.
///
/// ```
/// use jobcast::store::{Context, Ingest};
///
/// let ingest = Ingest::new(["test_files/sacct.psv"]);
/// let (store, _) = ingest.open(&Context::default())?;
/// assert_eq!(store.counts().ran, 250);
/// # Ok::<(), jobcast::store::StoreError>(())
/// ```
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Ingest {
    /// Log files, folders, patterns, `s3://` locations, stores, or `-` for standard input.
    pub inputs: Vec<String>,
    /// How logs are decoded.
    pub options: LogOptions,
    /// Which of their rows are kept.
    pub selection: Selection,
    /// Fail at the first record that cannot be read.
    pub strict: bool,
    /// Start the store afresh instead of extending it.
    pub rebuild: bool,
    /// Fail, and write nothing, if the store would hold more than one cluster.
    pub single_cluster: bool,
}

impl Ingest {
    /// Reads `inputs` with the default settings.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Creates the store at `root`, or extends it with the inputs that are new or have changed.
    pub fn write(&self, context: &Context, root: &Location) -> Result<(Store, IngestReport)> {
        self.write_found(context, sources::find(context, &self.inputs, Some(root))?, root)
    }

    /// Like [`write`](Self::write), but in place of the inputs reads `batches` of the job table, in
    /// any order. `name` stands for them in the manifest, and `cores` is their machine's size.
    pub fn write_batches(
        &self,
        context: &Context,
        root: &Location,
        (name, cores): (&str, Option<f64>),
        batches: impl Iterator<Item = RecordBatch> + Send + 'static,
    ) -> Result<(Store, IngestReport)> {
        self.write_found(context, sources::Found::batches(name, cores, Box::new(batches)), root)
    }

    fn write_found(
        &self,
        context: &Context,
        found: sources::Found,
        root: &Location,
    ) -> Result<(Store, IngestReport)> {
        let base = Store::open(root)?;
        if let Some(result) = base.as_ref().filter(|base| base.is_simulated() || base.is_priced()) {
            return Err(result.wrong_kind());
        }
        self.run(context, found, Transaction::begin(root, base.as_ref())?, base)
    }

    /// The inputs as a store: the input itself if it is one store, and otherwise a temporary one,
    /// with the report of making it.
    pub fn open(&self, context: &Context) -> Result<(Store, Option<IngestReport>)> {
        let found = sources::find(context, &self.inputs, None)?;
        if let Some(store) = found.only_store().filter(|_| self.selection.is_everything()) {
            return Ok((store.clone(), None));
        }
        let scratch =
            ScratchFolder::new(&context.temp_dir).map_err(|error| context.temp_error(error))?;
        let root = context.storage.locate(&scratch.path().join("store").to_string_lossy())?;
        let mut transaction = Transaction::begin(&root, None)?;
        transaction.make_temporary();
        let (store, report) = self.run(context, found, transaction, None)?;
        Ok((Store { _scratch: Some(Arc::new(scratch)), ..store }, Some(report)))
    }

    fn run(
        &self,
        context: &Context,
        found: sources::Found,
        transaction: Transaction,
        base: Option<Store>,
    ) -> Result<(Store, IngestReport)> {
        let base = base.filter(|_| !self.rebuild);
        let mut report = IngestReport { extended: base.is_some(), ..IngestReport::default() };
        let pending = found.pending(self, base.as_ref(), &mut report)?;
        let budget = Budget::new(context);
        let mut build = |steps: &dyn Steps| {
            self.build(context, &budget, steps, &pending, base.as_ref(), &mut report)
        };
        let manifest = match context.dispatch().filter(|_| !pending.files.is_empty()) {
            None => build(&Local { context, budget: &budget, transaction: &transaction }),
            Some(dispatch) => {
                remote::refuse_streams(&pending.files)?;
                let built = build(&Remote::new(dispatch, &transaction)?);
                let adopted = transaction.adopt();
                built.and_then(|manifest| adopted.map(|()| manifest))
            }
        };
        let manifest = manifest.map_err(|error| transaction.explain(error))?;
        context.check()?;
        let store = match base {
            Some(base) if report.files == 0 && !transaction::has_leftovers(&base)? => base,
            _ => transaction.commit(manifest)?,
        };
        Ok((store, report))
    }

    /// Writes the files of the next version, and returns its manifest.
    fn build(
        &self,
        context: &Context,
        budget: &Budget,
        steps: &dyn Steps,
        pending: &Pending,
        base: Option<&Store>,
        report: &mut IngestReport,
    ) -> Result<Manifest> {
        let (mut runs, outcomes) = steps.decode(self, &pending.files, 1)?;
        pending.check_each_input_had_a_log(&outcomes)?;

        // By rank: the store first, whose live rows have their times already.
        let mut latest: Vec<Micros> = vec![0];
        let mut read = Vec::new();
        for (file, outcome) in pending.files.iter().zip(outcomes) {
            let source = report.add(file, outcome, self);
            latest.push(source.as_ref().and_then(|source| source.latest).unwrap_or_default());
            read.extend(source);
        }
        let sources = merge_sources(base, read);
        if self.single_cluster {
            let clusters = sources.iter().flat_map(|source| &source.clusters);
            StoreError::unless_one_cluster(clusters.map(Option::as_deref).collect())?;
        }

        let rivals = identity::Rivals { context, base, sources: &sources, latest: &latest };
        let alone = report.files == 1 && base.is_none() && report.added.live == 0;
        let dropped =
            if alone { identity::Dropped::default() } else { steps.settle(&rivals, &mut runs)? };
        report.discount(&dropped);
        let untouched = extend::reopen(steps, base, &dropped, &mut runs)?;

        let fences: Vec<_> = untouched.iter().map(|&(fence, _)| fence).collect();
        let rows = runs.iter().flatten().map(|block| block.kept().count_set_bits() as u64).sum();
        let periods =
            sort::plan(context, budget, runs, &fences, |periods| steps.lengthen(periods))?;
        context.progress.begin("Writing", Some(rows), Unit::Jobs);
        let written = steps.write(periods.into_iter().enumerate().collect(), &latest)?;

        let mut parts = untouched;
        report.parts_kept = parts.len() as u64;
        parts.extend(written);
        report.parts_written = parts.len() as u64 - report.parts_kept;
        // Stable, so that a part stays ahead of the period that its own fence opens.
        parts.sort_by_key(|&(first, _)| first);
        let parts = parts.into_iter().map(|(_, part)| part).collect();
        Ok(Manifest { sources, parts, ..Manifest::default() })
    }
}

/// The sources of `base` that were not read again, then those that were read.
fn merge_sources(base: Option<&Store>, mut read: Vec<manifest::Source>) -> Vec<manifest::Source> {
    let known = base.iter().flat_map(|store| &store.manifest.sources);
    let mut known: BTreeMap<&str, _> = known.map(|source| (source.url.as_str(), source)).collect();
    for source in &mut read {
        // The rows of its earlier versions stay, and so does what was known of them.
        if let Some(before) = known.remove(source.url.as_str()) {
            source.latest = source.latest.max(before.latest);
            source.clusters.extend(before.clusters.iter().cloned());
        }
    }
    known.into_values().cloned().chain(read).collect()
}
