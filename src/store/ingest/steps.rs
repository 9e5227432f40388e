//! The steps of an ingest that touch rows, and how they are done on this machine.
//!
//! The code between these steps needs only the first and last keys of blocks. So only the steps are
//! sent to executors, each of which does its share as [`LocalSteps`] does.

use super::decode::{DecodeSettings, FileDecoder};
use super::dedup::{Deduplicator, DroppedRows};
use super::extend::{self, OverlapCheck, PartToRewrite};
use super::file::InputFile;
use super::file_summary::FileOutcome;
use crate::runtime::Runtime;
use crate::store::sort::{
    self, FileFacts, MergePeriod, PositionedRows, RunWriter, SortConfig, SortKey, SortedRun,
};
use crate::store::{Part, Result, Transaction, part};

pub(crate) trait IngestSteps {
    /// Reads files into sorted runs. The first file has `first_rank`.
    fn decode(
        &self,
        settings: &DecodeSettings,
        files: &[InputFile],
        first_rank: usize,
    ) -> Result<DecodedFiles>;

    /// Drops the duplicate and out-of-date rows from `runs`, and finds those of the store.
    fn deduplicate(
        &self,
        deduplicator: &Deduplicator,
        runs: &mut [SortedRun],
    ) -> Result<DroppedRows>;

    /// The indices of the stored parts that a new row falls into.
    fn overlapped_parts(&self, checks: Vec<OverlapCheck>) -> Result<Vec<usize>>;

    /// Reads each stored part into a run.
    fn read_parts(&self, parts: Vec<PartToRewrite>) -> Result<Vec<SortedRun>>;

    /// Merges the blocks of each period into one run.
    fn merge_runs(&self, periods: Vec<MergePeriod>) -> Result<Vec<SortedRun>>;

    /// Writes periods as parts, whose names begin with those of the periods. Each part comes with
    /// the first key of its period.
    fn write(
        &self,
        periods: Vec<(String, MergePeriod)>,
        files: &[FileFacts],
    ) -> Result<Vec<(SortKey, Part)>>;
}

pub(crate) type DecodedFiles = (Vec<SortedRun>, Vec<FileOutcome>);

pub(crate) struct LocalSteps<'a> {
    pub runtime: &'a Runtime,
    pub config: &'a SortConfig,
    pub transaction: &'a Transaction,
}

impl IngestSteps for LocalSteps<'_> {
    fn decode(
        &self,
        settings: &DecodeSettings,
        files: &[InputFile],
        first_rank: usize,
    ) -> Result<DecodedFiles> {
        let Self { runtime, config, transaction } = *self;
        FileDecoder { settings, runtime, config, transaction, early: None }.run(files, first_rank)
    }

    fn deduplicate(
        &self,
        deduplicator: &Deduplicator,
        runs: &mut [SortedRun],
    ) -> Result<DroppedRows> {
        deduplicator.deduplicate(runs)
    }

    fn overlapped_parts(&self, checks: Vec<OverlapCheck>) -> Result<Vec<usize>> {
        let Self { runtime, config, .. } = *self;
        Ok(runtime
            .map(config.decoders, checks.iter(), |check| {
                check.overlapped_parts(config.staging.as_ref())
            })?
            .concat())
    }

    fn read_parts(&self, parts: Vec<PartToRewrite>) -> Result<Vec<SortedRun>> {
        let Self { runtime, config, transaction } = *self;
        let writers = RunWriter::pool(runtime, config);
        runtime.map(config.mergers, parts.iter(), |part| {
            writers.sort(&extend::read(transaction.root(), part)?)
        })
    }

    fn merge_runs(&self, periods: Vec<MergePeriod>) -> Result<Vec<SortedRun>> {
        sort::merge_runs(self.runtime, self.config, periods)
    }

    fn write(
        &self,
        periods: Vec<(String, MergePeriod)>,
        files: &[FileFacts],
    ) -> Result<Vec<(SortKey, Part)>> {
        let Self { runtime, config, transaction } = *self;
        let written = runtime.map(config.mergers, periods.into_iter(), |(name, period)| {
            let first = period.first;
            let stored =
                |rows: PositionedRows| part::with_sources(&rows.completed(files)?, rows.sources);
            period.merge(config, stored, |piece, rows| {
                let part = transaction.add_named_part(&format!("{name}.{piece}"), rows)?;
                runtime.progress.advance(part.file.rows);
                Ok((first, part))
            })
        })?;
        Ok(written.into_iter().flatten().collect())
    }
}
