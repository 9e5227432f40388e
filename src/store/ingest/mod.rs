//! Turns logs into a store: finds the files, decodes them into sorted runs, drops duplicate rows,
//! merges the runs into parts, and commits.

mod archives;
pub(crate) mod decode;
pub(crate) mod dedup;
mod early;
pub(crate) mod extend;
pub(crate) mod file;
pub(crate) mod file_summary;
mod listing;
mod next_version;
mod open_file;
mod options;
mod pending;
mod rebuild;
mod replace;
mod report;
mod sources;
pub(crate) mod steps;

use arrow::array::RecordBatch;
pub use options::RememberedOptions;
pub use report::{IngestReport, RejectedRecord};

use self::file::{BatchStream, InputFile};
use self::listing::ListedInputs;
use self::next_version::NextVersion;
use super::manifest::RemovedIds;
use super::{
    Context, LogMachine, Manifest, Result, Selection, Store, StoreError, Transaction, cleanup,
    removed,
};
use crate::logs::LogOptions;
use crate::storage::Location;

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
    /// How logs are decoded. An option that is not set is taken from the store. A file that the
    /// store read with another value is read again, and its rows are replaced.
    pub options: LogOptions,
    /// The machine that the jobs ran on, which the store remembers.
    pub machine: Option<LogMachine>,
    /// Which of their rows are kept.
    pub selection: Selection,
    /// Fail at the first record that cannot be read, and at the first file that is not a job log.
    pub strict: bool,
    /// Start the store afresh instead of extending it. That fails if it would drop jobs.
    pub rebuild: bool,
    /// Rebuild a store even if that drops jobs or its manifest cannot be read, and without its
    /// options and machine. Add a log even if its options may make jobs count twice.
    pub force: bool,
    /// Files and folders that are not read when they lie in an input folder or match a pattern,
    /// such as the command's other outputs.
    pub ignored: Vec<Location>,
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
        self.write_found(context, listing::find(&context.storage, &self.inputs, Some(root))?, root)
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
        let batches: BatchStream = Box::new(batches.map(Ok));
        self.write_found(
            context,
            ListedInputs::batches(vec![(name.to_owned(), batches)], cores),
            root,
        )
    }

    fn write_found(
        &self,
        context: &Context,
        found: ListedInputs,
        root: &Location,
    ) -> Result<(Store, IngestReport)> {
        let begun = Store::open(root).and_then(|old| match old {
            Some(result) if result.is_result() => Err(result.wrong_kind()),
            old => Ok((Transaction::begin(root, old.as_ref())?, old)),
        });
        let afresh = self.rebuild && self.force;
        let (transaction, removed, old) = match begun {
            Err(StoreError::ManifestMissing { .. } | StoreError::ManifestDamaged { .. })
                if afresh =>
            {
                (Transaction::replace_damaged(root)?, removed::find(root)?, None)
            }
            Err(error) => return Err(error),
            Ok((transaction, old)) => {
                let removed = old.as_ref().map(|store| store.manifest.removed.clone());
                (transaction, removed.unwrap_or_default(), old)
            }
        };
        let old = old.filter(|_| !afresh);
        if let Some(old) = &old {
            old.check_files().map_err(|error| transaction.conflict_or(error))?;
        }
        let found = found.without(&self.ignored);
        let base = old.as_ref().filter(|_| !self.rebuild);
        let remembered =
            old.clone().or_else(|| found.files.iter().find_map(InputFile::store).cloned());
        let next = NextVersion {
            ingest: self,
            context,
            transaction: &transaction,
            base,
            remembered: remembered.as_ref(),
            removed: &removed,
        };
        let (manifest, report) = next.write(found)?;
        context.check_interrupt()?;
        if let Some(old) = old.as_ref().filter(|_| self.rebuild) {
            transaction.flush()?;
            let jobs = rebuild::dropped_rows(context, old, &manifest.parts);
            if let jobs @ 1.. = jobs.map_err(|error| transaction.conflict_or(error))? {
                return Err(StoreError::RebuildDropsJobs { store: old.root.to_string(), jobs });
            }
        }
        let is_same =
            |base: &Store| report.files == 0 && base.manifest.machines == manifest.machines;
        let store = match base {
            Some(base) if is_same(base) && !cleanup::has_leftovers(base)? => base.clone(),
            _ => transaction.commit(manifest)?,
        };
        Ok((store, report))
    }

    /// The inputs as a store: the input itself if it is one store, and otherwise a temporary one,
    /// with the report of making it.
    pub fn open(&self, context: &Context) -> Result<(Store, Option<IngestReport>)> {
        let found = listing::find(&context.storage, &self.inputs, None)?.without(&self.ignored);
        if let Some(store) = found.only_store().filter(|_| self.selection.is_everything()) {
            return Ok((store.clone(), None));
        }
        let input = found.files.iter().find_map(InputFile::store).cloned();
        let (store, report) = Store::temporary(context, |transaction| {
            let next = NextVersion::first(self, context, transaction);
            NextVersion { remembered: input.as_ref(), ..next }.write(found)
        })?;
        Ok((store, Some(report)))
    }
}

/// Writes the rows of `streams` as the parts of a store, each attempt once and none that is among
/// `removed`. Returns its manifest.
pub(super) fn merge_streams(
    (context, transaction): (&Context, &Transaction),
    streams: Vec<(String, BatchStream)>,
    removed: &[RemovedIds],
) -> Result<Manifest> {
    let ingest = Ingest::default();
    let next = NextVersion { removed, ..NextVersion::first(&ingest, context, transaction) };
    Ok(next.write(ListedInputs::batches(streams, None))?.0)
}
