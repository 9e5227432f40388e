//! Computes the deduplication keys of rows.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::BuildHasher;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimestampMicrosecondType};
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use super::key::DedupKey;
use crate::job::{Column, JobBatch, MINUTE, Micros, Phase, at};
use crate::store::Result;
use crate::store::sort::{FileFacts, PositionedRows};
use crate::store::source::{SourceId, UNKNOWN_SOURCE};

/// The columns that [`job_hashes`] reads.
pub(in crate::store) const ID_COLUMNS: [Column; 3] =
    [Column::Cluster, Column::JobId, Column::ArrayIndex];
const HASHER: FixedState = FixedState::with_seed(0);

/// What the keys of rows depend on, beside the rows themselves.
#[derive(Serialize, Deserialize)]
pub(crate) struct SourceFacts {
    /// The files of this run, by rank.
    pub files: Vec<FileFacts>,
    /// The sources in which an attempt counts once however often it is listed.
    pub(super) scheduler_logs: BTreeSet<SourceId>,
    /// The sources whose times may have been cut to the minute.
    pub(super) without_seconds: BTreeSet<SourceId>,
    /// The latest instant in any source of each cluster, in order of name.
    pub(super) newest: Vec<(Option<String>, Micros)>,
}

impl SourceFacts {
    /// Adds to `keys` the key of each live row, and of each row whose job `may_repeat`.
    ///
    /// A row that is not `kept` can still show that a live job has ended, and does nothing else.
    pub(crate) fn extract_keys(
        &self,
        (rows, kept): (&PositionedRows, Option<BooleanBuffer>),
        (container, first_row): (u32, usize),
        may_repeat: impl Fn(u64) -> bool,
        keys: &mut Vec<DedupKey>,
    ) -> Result<()> {
        let is_kept = |row| kept.as_ref().is_none_or(|kept| kept.value(row));
        let candidates = job_hashes(&rows.batch).zip(rows.batch.phases()).enumerate();
        let candidates = candidates.map(|(row, (job, phase))| match phase {
            Phase::Live => is_kept(row),
            _ => may_repeat(job),
        });
        let candidates = BooleanArray::from(candidates.collect::<Vec<_>>());
        if candidates.true_count() == 0 {
            return Ok(());
        }
        let found = keys_of(&rows.filter(&candidates)?.completed(&self.files)?, self);
        for (mut key, row) in found.into_iter().zip(candidates.values().set_indices()) {
            if !is_kept(row) {
                key.preference = Reverse(DedupKey::UNKNOWN);
            }
            // Such a row then differs from its new copy, which replaces it and has a source.
            key.content ^= u32::from(rows.sources[row] == UNKNOWN_SOURCE);
            key.counts_once &= self.scheduler_logs.contains(&rows.sources[row]);
            key.lacks_seconds =
                self.without_seconds.contains(&rows.sources[row]) && key.submit.0 % MINUTE == 0;
            let rank = Reverse(rows.position(row).rank() as u32);
            keys.push(DedupKey { rank, container, row: (first_row + row) as u32, ..key });
        }
        Ok(())
    }

    fn newest_of(&self, cluster: Option<&str>) -> Option<Micros> {
        let found = self.newest.binary_search_by(|(name, _)| name.as_deref().cmp(&cluster));
        Some(self.newest[found.ok()?].1)
    }
}

/// A hash of each row's cluster, id and array index.
pub(in crate::store) fn job_hashes(batch: &RecordBatch) -> impl Iterator<Item = u64> {
    let (clusters, ids) = (batch.texts(Column::Cluster), batch.texts(Column::JobId));
    let indices = batch.counts(Column::ArrayIndex);
    (0..batch.num_rows())
        .map(move |row| HASHER.hash_one((at(clusters, row), at(ids, row), at(indices, row))))
}

/// The key of each row, with what depends on its source and its place left for the caller to set.
fn keys_of(batch: &RecordBatch, facts: &SourceFacts) -> Vec<DedupKey> {
    let content_hashes = content_hashes(batch);
    let time = |column, row| at(batch.times(column), row).unwrap_or(DedupKey::UNKNOWN);
    let rows = job_hashes(batch).zip(batch.phases()).zip(content_hashes).enumerate();
    let keys = rows.map(|(row, ((job, phase), (content, filled)))| {
        let (id, live) = (at(batch.texts(Column::JobId), row), phase == Phase::Live);
        let as_of = time(Column::AsOfTime, row);
        let newest = || facts.newest_of(at(batch.texts(Column::Cluster), row));
        let stale_range = live && batch.is_task_range(row) && newest() > Some(as_of);
        DedupKey {
            // With no id, only a row that is the same in every column is the same job.
            job: if id.is_some() { job } else { content },
            submit: Reverse(time(Column::SubmitTime, row)),
            live,
            start: Reverse(time(Column::StartTime, row)),
            preference: Reverse(if stale_range {
                DedupKey::UNKNOWN
            } else if live {
                as_of
            } else {
                filled
            }),
            rank: Reverse(0),
            content: content as u32,
            // No scheduler has a job 0. An export as sacct gives that id to each job that has none.
            counts_once: id.is_some_and(|id| id != "0"),
            lacks_seconds: false,
            end: time(Column::EndTime, row),
            container: 0,
            row: 0,
        }
    });
    keys.collect()
}

/// For each row, a hash of its values and the number of them that are not null.
fn content_hashes(batch: &RecordBatch) -> Vec<(u64, i64)> {
    fn mix<T: std::hash::Hash>(
        rows: &mut [(u64, i64)],
        column: usize,
        values: impl Iterator<Item = Option<T>>,
    ) {
        for ((hash, filled), value) in rows.iter_mut().zip(values) {
            if let Some(value) = value {
                (*hash, *filled) = (HASHER.hash_one((*hash, column, value)), *filled + 1);
            }
        }
    }
    let mut rows = vec![(0, 0); batch.num_rows()];
    let columns = batch.columns().iter().enumerate();
    for (n, column) in columns.filter(|(_, column)| column.null_count() < column.len()) {
        match column.data_type() {
            DataType::Utf8 => mix(&mut rows, n, column.as_string::<i32>().iter()),
            DataType::Boolean => mix(&mut rows, n, column.as_boolean().iter()),
            DataType::Int64 => mix(&mut rows, n, column.as_primitive::<Int64Type>().iter()),
            DataType::Float64 => {
                mix(
                    &mut rows,
                    n,
                    column.as_primitive::<Float64Type>().iter().map(|x| x.map(f64::to_bits)),
                );
            }
            _ => mix(&mut rows, n, column.as_primitive::<TimestampMicrosecondType>().iter()),
        }
    }
    rows
}
