//! Runs the passes of deduplication on this machine.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::bloom::BloomFilter;
use super::extract::{ID_COLUMNS, job_hashes};
use super::rules::{DedupDecision, DedupRules};
use super::{DedupKey, JobTimeRange, RowContainer, SortedKeys, SourceFacts};
use crate::job::{Column, Micros};
use crate::runtime::{Runtime, Stage, Unit};
use crate::store::sort::{FileFacts, SortedBlock, SortedRun};
use crate::store::source::{IngestedSource, UNKNOWN_SOURCE};
use crate::store::{Part, PhaseCounts, Result, Store};

/// The rows that were dropped as duplicate or out of date. New ones among them are already marked
/// as dropped in their blocks.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct DroppedRows {
    /// Records of this run that added no row.
    pub repeats: PhaseCounts,
    /// Live rows of the store that a newer record has replaced.
    pub superseded: u64,
    /// The rows to drop from each stored part, by its index.
    pub stored: BTreeMap<usize, Vec<u32>>,
}

/// Finds the duplicates among the new rows and those of the store.
pub(crate) struct Deduplicator<'a> {
    pub runtime: &'a Runtime,
    pub base: Option<&'a Store>,
    /// All sources, old and new.
    pub sources: &'a [IngestedSource],
    /// The files of this run, by rank.
    pub files: &'a [FileFacts],
}

impl<'a> Deduplicator<'a> {
    pub(crate) fn deduplicate(&self, runs: &mut [SortedRun]) -> Result<DroppedRows> {
        let mut blocks: Vec<&mut SortedBlock> = runs.iter_mut().flatten().collect();
        if blocks.is_empty() {
            return Ok(DroppedRows::default());
        }
        let mut containers: Vec<RowContainer> =
            blocks.iter().map(|block| RowContainer::New(block)).collect();
        let (parts, filter) = self.mark_repeated_jobs(&mut containers)?;
        let keys = self.extract_repeated_keys(&containers, &filter)?;
        drop((containers, filter));

        let mut stored = BTreeMap::<usize, Vec<u32>>::new();
        let counts = apply_rules(self.runtime, keys, |container, row| {
            match (container as usize).checked_sub(blocks.len()) {
                Some(part) => stored.entry(parts[part]).or_default().push(row),
                None => blocks[container as usize].drop_row(row as usize),
            }
        })?;
        Ok(DroppedRows { stored, ..counts })
    }

    pub(crate) fn source_facts(&self) -> SourceFacts {
        let mut newest = BTreeMap::<Option<String>, Micros>::new();
        for source in self.sources {
            for cluster in &source.clusters {
                let newest = newest.entry(cluster.clone()).or_insert(Micros::MIN);
                *newest = source.latest.unwrap_or(Micros::MIN).max(*newest);
            }
        }
        let logs = self.sources.iter().filter(|source| source.is_scheduler_log());
        let mut scheduler_logs = BTreeSet::from_iter(logs.map(|source| source.id));
        if scheduler_logs.len() == self.sources.len() {
            scheduler_logs.insert(UNKNOWN_SOURCE);
        }
        let without_seconds = self.sources.iter().filter(|source| source.may_lack_seconds());
        SourceFacts {
            files: self.files.to_vec(),
            newest: newest.into_iter().collect(),
            scheduler_logs,
            without_seconds: without_seconds.map(|source| source.id).collect(),
        }
    }

    /// The stored parts that can hold a job of this run, each with its index.
    pub(crate) fn candidate_parts(
        &self,
        ranges: &[JobTimeRange],
    ) -> impl Iterator<Item = (usize, &'a Part)> {
        let parts = self.base.into_iter().flat_map(Store::parts).enumerate();
        parts.filter(|(_, part)| part.counts.live > 0 || ranges.iter().any(|it| it.overlaps(part)))
    }

    /// Inserts the job of every row into a Bloom filter, after adding the
    /// [`candidate_parts`](Self::candidate_parts) to `containers`. Returns the indices of those
    /// parts, and the filter.
    fn mark_repeated_jobs<'h>(
        &self,
        containers: &mut Vec<RowContainer<'h>>,
    ) -> Result<(Vec<usize>, BloomFilter)>
    where
        'a: 'h,
    {
        let runtime = self.runtime;
        let new_rows: usize = containers.iter().map(RowContainer::rows).sum();
        runtime.progress.begin(Stage::Matching, Some(new_rows as u64), Unit::Jobs);
        let stored_rows = self.base.map_or(0, |store| store.counts().total() as usize);
        let filter =
            BloomFilter::new(new_rows + stored_rows.min(4 * new_rows), runtime.memory_limit / 8);
        let workers = runtime.workers(8 << 20);
        let ranges = runtime.map(workers, containers.iter(), |container| {
            let mut range = JobTimeRange::default();
            container.visit(&ID_COLUMNS, |rows, _| {
                job_hashes(&rows.batch).for_each(|job| filter.insert(job));
                runtime.progress.advance(rows.len() as u64);
                if self.base.is_some() {
                    range = JobTimeRange::of(&rows.completed(self.files)?);
                }
                Ok(())
            })?;
            Result::Ok(range)
        })?;

        let (first_stored, mut indices) = (containers.len(), Vec::new());
        for (index, part) in self.candidate_parts(&ranges) {
            indices.push(index);
            containers.extend(self.base.map(|store| RowContainer::Stored(&store.root, part)));
        }
        runtime.map(workers, containers[first_stored..].iter(), |container| {
            container.visit(&ID_COLUMNS, |rows, _| {
                job_hashes(&rows.batch).for_each(|job| filter.insert(job));
                Ok(())
            })
        })?;
        Ok((indices, filter))
    }

    fn extract_repeated_keys(
        &self,
        containers: &[RowContainer],
        filter: &BloomFilter,
    ) -> Result<SortedKeys> {
        let (runtime, source_facts) = (self.runtime, self.source_facts());
        let workers = runtime.workers(16 << 20);
        let capacity = runtime.memory_limit / 8 / workers / size_of::<DedupKey>();
        let (containers, spilled) =
            (Mutex::new(containers.iter().zip(0..)), Mutex::new(Vec::new()));
        let next = || containers.lock().next();
        let held = runtime.map(workers, 0..workers, |_| {
            let mut keys = Vec::new();
            while let Some((container, number)) = next() {
                runtime.check_interrupt()?;
                if !self.may_repeat(container, filter)? {
                    continue;
                }
                container.visit(Column::ALL, |rows, first_row| {
                    source_facts.extract_keys(
                        (rows, container.kept()),
                        (number, first_row),
                        |job| filter.may_repeat(job),
                        &mut keys,
                    )
                })?;
                if keys.len() >= capacity {
                    let run = SortedKeys::in_memory(std::mem::take(&mut keys)).spill(runtime)?;
                    run.add_to(&mut spilled.lock(), runtime)?;
                }
            }
            Result::Ok(SortedKeys::in_memory(keys))
        })?;
        let spilled = spilled.into_inner();
        SortedKeys::merge(held.into_iter().chain(spilled).collect())
    }

    /// Whether a container may hold a duplicate, and so must be read whole. For a stored part,
    /// reading only the ids to find out is far cheaper.
    fn may_repeat(&self, container: &RowContainer, filter: &BloomFilter) -> Result<bool> {
        let mut found = false;
        match container {
            RowContainer::Stored(_, part) if part.counts.live == 0 => {
                container.visit(&ID_COLUMNS, |rows, _| {
                    found |= job_hashes(&rows.batch).any(|job| filter.may_repeat(job));
                    Ok(())
                })?
            }
            _ => found = true,
        }
        Ok(found)
    }
}

/// Applies the rules to sorted keys. Counts the rows to drop, and calls `drop_row` with the
/// container and the index of each.
pub(crate) fn apply_rules(
    runtime: &Runtime,
    keys: SortedKeys,
    mut drop_row: impl FnMut(u32, u32),
) -> Result<DroppedRows> {
    let (mut dropped, mut rules) = (DroppedRows::default(), DedupRules::default());
    keys.for_each(runtime, |key| {
        let DedupDecision::Drop { key: dropped_key, repeat } = rules.decide(key) else { return };
        drop_row(dropped_key.container, dropped_key.row);
        match repeat {
            Some(phase) => *dropped.repeats.get_mut(phase) += 1,
            None => dropped.superseded += 1,
        }
    })?;
    Ok(dropped)
}
