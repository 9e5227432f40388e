//! The steps of an ingest, as remote tasks.
//!
//! Blocks are staged beside the store instead of being spilled, so that any executor can read
//! them. The machine that runs the command sees only their bounds, and commits.

mod decode;
mod dedup;
mod step;

use serde::{Deserialize, Serialize};

pub(crate) use self::decode::refuse_streams;
pub(super) use self::step::RemoteSteps;
use self::step::{IngestTask, StepTask, read_broadcast};
use super::{TaskHandler, partition};
use crate::runtime::Stage;
use crate::store::ingest::decode::DecodeSettings;
use crate::store::ingest::dedup::{Deduplicator, DroppedRows};
use crate::store::ingest::extend::{OverlapCheck, PartToRewrite};
use crate::store::ingest::file::InputFile;
use crate::store::ingest::steps::{DecodedFiles, IngestSteps, LocalSteps};
use crate::store::sort::{FileFacts, MergePeriod, SortKey, SortedRun};
use crate::store::{Context, Part, Result};

/// The most parts that one task reads or writes: a few seconds of work.
const PARTS: u64 = 16;
/// The most blocks that one task checks for overlap with stored parts.
const BLOCKS: u64 = 512;

pub(crate) const HANDLERS: &[TaskHandler] = &[
    TaskHandler::of::<IngestTask<decode::DecodeTask>>(),
    TaskHandler::of::<IngestTask<dedup::ExtractKeysTask>>(),
    TaskHandler::of::<IngestTask<dedup::FindDuplicatesTask>>(),
    TaskHandler::of::<IngestTask<FindOverlapsTask>>(),
    TaskHandler::of::<IngestTask<ReadPartsTask>>(),
    TaskHandler::of::<IngestTask<MergeRunsTask>>(),
    TaskHandler::of::<IngestTask<WritePartsTask>>(),
];

fn flatten<T>(outputs: Vec<Vec<T>>) -> Vec<T> {
    outputs.into_iter().flatten().collect()
}

impl IngestSteps for RemoteSteps<'_> {
    fn decode(
        &self,
        settings: &DecodeSettings,
        files: &[InputFile],
        first_rank: usize,
    ) -> Result<DecodedFiles> {
        decode::decode(self, settings, files, first_rank)
    }

    fn deduplicate(
        &self,
        deduplicator: &Deduplicator,
        runs: &mut [SortedRun],
    ) -> Result<DroppedRows> {
        dedup::deduplicate(self, deduplicator, runs)
    }

    fn overlapped_parts(&self, checks: Vec<OverlapCheck>) -> Result<Vec<usize>> {
        self.run(
            Stage::Matching,
            partition(checks, BLOCKS, |_| 1).into_iter().map(FindOverlapsTask),
        )
        .map(flatten)
    }

    fn read_parts(&self, parts: Vec<PartToRewrite>) -> Result<Vec<SortedRun>> {
        self.run(Stage::Merging, partition(parts, PARTS, |_| 1).into_iter().map(ReadPartsTask))
            .map(flatten)
    }

    fn merge_runs(&self, periods: Vec<MergePeriod>) -> Result<Vec<SortedRun>> {
        self.run(Stage::Merging, partition(periods, PARTS, |_| 1).into_iter().map(MergeRunsTask))
            .map(flatten)
    }

    fn write(
        &self,
        periods: Vec<(String, MergePeriod)>,
        files: &[FileFacts],
    ) -> Result<Vec<(SortKey, Part)>> {
        let files = self.broadcast(&files)?;
        let shares = partition(periods, PARTS, |_| 1).into_iter();
        self.run(Stage::Writing, shares.map(|periods| WritePartsTask { periods, files }))
            .map(flatten)
    }
}

#[derive(Serialize, Deserialize)]
struct FindOverlapsTask(Vec<OverlapCheck>);

impl StepTask for FindOverlapsTask {
    const KIND: &str = "find_overlaps";
    type Output = Vec<usize>;

    fn run(self, _: &Context, local: &LocalSteps) -> Result<Self::Output> {
        local.overlapped_parts(self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct ReadPartsTask(Vec<PartToRewrite>);

impl StepTask for ReadPartsTask {
    const KIND: &str = "read_parts";
    type Output = Vec<SortedRun>;

    fn run(self, _: &Context, local: &LocalSteps) -> Result<Self::Output> {
        local.read_parts(self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct MergeRunsTask(Vec<MergePeriod>);

impl StepTask for MergeRunsTask {
    const KIND: &str = "merge_runs";
    type Output = Vec<SortedRun>;

    fn run(self, _: &Context, local: &LocalSteps) -> Result<Self::Output> {
        local.merge_runs(self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct WritePartsTask {
    periods: Vec<(String, MergePeriod)>,
    files: u64,
}

impl StepTask for WritePartsTask {
    const KIND: &str = "write";
    type Output = Vec<(SortKey, Part)>;

    fn run(self, _: &Context, local: &LocalSteps) -> Result<Self::Output> {
        local.write(self.periods, &read_broadcast::<Vec<FileFacts>>(local, self.files)?)
    }
}
