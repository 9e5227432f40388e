//! Finds the rows that speak of the same job, so that each attempt counts once.
//!
//! Two dumps can give one attempt different arrival times (only one has the `Eligible` column),
//! and a pending job's moves every night, so repeats need not meet in the store's order. They are
//! found by identity instead. A first pass over the ids marks the jobs that may occur twice, and
//! only those rows are described, sorted and judged.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimestampMicrosecondType};
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use super::mentions::{Mention, Sorted};
use super::verdict::{Judge, Verdict};
use crate::job::{Column, JobBatch, Micros, Phase, at};
use crate::storage::Location;
use crate::store::sort::{Block, Place, Rows, Run};
use crate::store::{Context, Part, PhaseCounts, Result, Store, Unit, manifest, part};

const ID_COLUMNS: [Column; 3] = [Column::Cluster, Column::JobId, Column::ArrayIndex];
const HASHER: FixedState = FixedState::with_seed(0);

/// The rows that gave way. Those of this run have been dropped from their blocks.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Dropped {
    /// Records of this run that added no row.
    pub repeats: PhaseCounts,
    /// Live rows of the store.
    pub superseded: u64,
    /// The rows to drop from each stored part, by its index.
    pub stored: BTreeMap<usize, Vec<u32>>,
}

/// The rows of this run and of the store, any of which may repeat another.
pub(super) struct Rivals<'a> {
    pub context: &'a Context,
    pub base: Option<&'a Store>,
    /// All sources, old and new.
    pub sources: &'a [manifest::Source],
    /// The latest instant of each source of this run, by rank.
    pub latest: &'a [Micros],
}

/// How late the sources are known to have been dumped.
#[derive(Serialize, Deserialize)]
pub(super) struct Dumps {
    /// As in [`Rivals`].
    pub latest: Vec<Micros>,
    /// The newest of each cluster, in order of name.
    newest: Vec<(Option<String>, Micros)>,
}

pub(super) enum Holder<'a> {
    New(&'a Block),
    /// A part of the store at that root.
    Stored(&'a Location, &'a Part),
}

impl<'a> Rivals<'a> {
    pub(super) fn settle(&self, runs: &mut [Run]) -> Result<Dropped> {
        let mut blocks: Vec<&mut Block> = runs.iter_mut().flatten().collect();
        if blocks.is_empty() {
            return Ok(Dropped::default());
        }
        let mut holders: Vec<Holder> = blocks.iter().map(|block| Holder::New(block)).collect();
        let (parts, twice) = self.mark_repeated_jobs(&mut holders)?;
        let mentions = self.mention_repeated_jobs(&holders, &twice)?;
        drop((holders, twice));

        let mut stored = BTreeMap::<usize, Vec<u32>>::new();
        let counts = judge(self.context, mentions, |holder, row| {
            match (holder as usize).checked_sub(blocks.len()) {
                Some(part) => stored.entry(parts[part]).or_default().push(row),
                None => blocks[holder as usize].drop_row(row as usize),
            }
        })?;
        Ok(Dropped { stored, ..counts })
    }

    pub(super) fn dumps(&self) -> Dumps {
        let mut newest = BTreeMap::<Option<String>, Micros>::new();
        for source in self.sources {
            for cluster in &source.clusters {
                let newest = newest.entry(cluster.clone()).or_insert(Micros::MIN);
                *newest = source.latest.unwrap_or(Micros::MIN).max(*newest);
            }
        }
        Dumps { latest: self.latest.to_vec(), newest: newest.into_iter().collect() }
    }

    /// The stored parts that can hold a job of this run, each with its index.
    pub(super) fn near(&self, reaches: &[Reach]) -> impl Iterator<Item = (usize, &'a Part)> {
        let parts = self.base.into_iter().flat_map(Store::parts).enumerate();
        parts.filter(|(_, part)| part.counts.live > 0 || reaches.iter().any(|it| it.meets(part)))
    }

    /// Adds the stored parts that are [`near`](Self::near), returns their indices, and notes every
    /// row's job.
    fn mark_repeated_jobs<'h>(&self, holders: &mut Vec<Holder<'h>>) -> Result<(Vec<usize>, Twice)>
    where
        'a: 'h,
    {
        let context = self.context;
        let new_rows: usize = holders.iter().map(Holder::rows).sum();
        context.progress.begin("Matching", Some(new_rows as u64), Unit::Jobs);
        let stored_rows = self.base.map_or(0, |store| store.counts().total() as usize);
        let twice = Twice::new(new_rows + stored_rows.min(4 * new_rows), context.memory_limit / 8);
        let workers = context.workers(8 << 20);
        let reaches = context.map(workers, holders.iter(), |holder| {
            let mut reach = Reach::default();
            holder.visit(context, &ID_COLUMNS, |rows, _| {
                jobs(&rows.batch).for_each(|job| twice.note(job));
                context.progress.advance(rows.len() as u64);
                reach = Reach::of(&rows.with_as_of(self.latest)?);
                Ok(())
            })?;
            Result::Ok(reach)
        })?;

        let (first_stored, mut indices) = (holders.len(), Vec::new());
        for (index, part) in self.near(&reaches) {
            indices.push(index);
            holders.extend(self.base.map(|store| Holder::Stored(&store.root, part)));
        }
        context.map(workers, holders[first_stored..].iter(), |holder| {
            holder.visit(context, &ID_COLUMNS, |rows, _| {
                jobs(&rows.batch).for_each(|job| twice.note(job));
                Ok(())
            })
        })?;
        Ok((indices, twice))
    }

    fn mention_repeated_jobs(&self, holders: &[Holder], twice: &Twice) -> Result<Sorted> {
        let (context, dumps) = (self.context, self.dumps());
        let workers = context.workers(16 << 20);
        let capacity = context.memory_limit / 8 / workers / size_of::<Mention>();
        let (holders, spilled) = (Mutex::new(holders.iter().zip(0..)), Mutex::new(Vec::new()));
        let next = || holders.lock().ok()?.next();
        let held = context.map(workers, 0..workers, |_| {
            let mut mentions = Vec::new();
            while let Some((holder, number)) = next() {
                context.check()?;
                if !self.may_repeat(holder, twice)? {
                    continue;
                }
                holder.visit(context, Column::ALL, |rows, first_row| {
                    dumps.mention(rows, (number, first_row), |job| twice.may_be(job), &mut mentions)
                })?;
                if mentions.len() >= capacity {
                    let run = Sorted::in_memory(std::mem::take(&mut mentions)).spill(context)?;
                    run.add_to(&mut spilled.lock().expect("no thread has panicked"), context)?;
                }
            }
            Result::Ok(Sorted::in_memory(mentions))
        })?;
        let spilled = spilled.into_inner().expect("no thread has panicked");
        Sorted::merge(held.into_iter().chain(spilled).collect(), context)
    }

    /// Whether a holder is worth reading whole. For a stored part, the ids are far cheaper.
    fn may_repeat(&self, holder: &Holder, twice: &Twice) -> Result<bool> {
        let mut found = false;
        match holder {
            Holder::Stored(_, part) if part.counts.live == 0 => {
                holder.visit(self.context, &ID_COLUMNS, |rows, _| {
                    found |= jobs(&rows.batch).any(|job| twice.may_be(job));
                    Ok(())
                })?
            }
            _ => found = true,
        }
        Ok(found)
    }
}

/// Counts the rows that give way, and calls `lose` with the holder and the row of each.
pub(super) fn judge(
    context: &Context,
    mentions: Sorted,
    mut lose: impl FnMut(u32, u32),
) -> Result<Dropped> {
    let (mut dropped, mut judge) = (Dropped::default(), Judge::default());
    mentions.for_each(context, |mention| {
        let Verdict::Drop { loser, repeat } = judge.judge(mention) else { return };
        lose(loser.holder, loser.row);
        match repeat {
            Some(phase) => *dropped.repeats.get_mut(phase) += 1,
            None => dropped.superseded += 1,
        }
    })?;
    Ok(dropped)
}

impl Dumps {
    /// Adds a mention of each live row, and of each whose job `may_repeat`.
    pub(super) fn mention(
        &self,
        rows: &Rows,
        (holder, first_row): (u32, usize),
        may_repeat: impl Fn(u64) -> bool,
        mentions: &mut Vec<Mention>,
    ) -> Result<()> {
        let batch = rows.with_as_of(&self.latest)?;
        let doubtful = jobs(&batch).zip(batch.phases());
        let doubtful = doubtful.map(|(job, phase)| phase == Phase::Live || may_repeat(job));
        let doubtful = BooleanArray::from(doubtful.collect::<Vec<_>>());
        let found = describe(&filter_record_batch(&batch, &doubtful)?, self);
        mentions.extend(found.into_iter().zip(doubtful.values().set_indices()).map(
            |(found, row)| {
                let rank = Reverse(rows.place(row).rank() as u32);
                Mention { rank, holder, row: (first_row + row) as u32, ..found }
            },
        ));
        Ok(())
    }

    fn newest_of(&self, cluster: Option<&str>) -> Option<Micros> {
        let found = self.newest.binary_search_by(|(name, _)| name.as_deref().cmp(&cluster));
        Some(self.newest[found.ok()?].1)
    }
}

impl Holder<'_> {
    /// Calls `see` with each batch, and the index of the batch's first row.
    pub(super) fn visit(
        &self,
        context: &Context,
        columns: &[Column],
        mut see: impl FnMut(&Rows, usize) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::New(block) => see(&block.load(context)?, 0),
            Self::Stored(root, part) => part::read(root, part, columns)
                .try_fold(0, |first_row, batch| {
                    let rows = Rows::new(batch?, Place::new(0, 0));
                    see(&rows, first_row).map(|()| first_row + rows.len())
                })
                .map(drop),
        }
    }

    fn rows(&self) -> usize {
        match self {
            Self::New(block) => block.rows,
            Self::Stored(_, part) => part.file.rows as usize,
        }
    }
}

/// The times at which the store could hold word of a block's jobs.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reach {
    /// The hours in which its ended rows began to exist, in order.
    hours: Vec<i64>,
    /// The earliest `as_of_time` of its live rows.
    live_since: Option<Micros>,
}

impl Reach {
    const HOUR: Micros = 3600 * crate::job::SECOND;

    pub(super) fn of(batch: &RecordBatch) -> Self {
        let (submits, arrivals) =
            (batch.times(Column::SubmitTime), batch.times(Column::ArrivalTime));
        let ended = batch.phases().enumerate().filter(|&(_, phase)| phase != Phase::Live);
        let began = ended.map(|(row, _)| at(submits, row).unwrap_or(arrivals.value(row)));
        let mut hours: Vec<i64> = began.map(|instant| instant.div_euclid(Self::HOUR)).collect();
        hours.sort_unstable();
        hours.dedup();
        hours.shrink_to_fit();
        Self { hours, live_since: arrow::compute::min(batch.times(Column::AsOfTime)) }
    }

    pub(super) fn widen(&mut self, other: Self) {
        self.hours.extend(other.hours);
        self.hours.sort();
        self.hours.dedup();
        self.live_since = self.live_since.into_iter().chain(other.live_since).min();
    }

    fn meets(&self, part: &Part) -> bool {
        let first = self.hours.partition_point(|&hour| hour < part.earliest.div_euclid(Self::HOUR));
        self.hours.get(first).is_some_and(|&hour| hour <= part.last_arrival.div_euclid(Self::HOUR))
            || self.live_since.is_some_and(|since| part.latest >= since)
    }
}

/// Which jobs may have been noted twice. It errs only towards "may".
struct Twice(Vec<AtomicU64>);

impl Twice {
    /// A job sets three bits in the low half of a word. If it finds them set, it sets their twins.
    fn new(jobs: usize, max_bytes: usize) -> Self {
        Self((0..jobs.min(max_bytes / 8).max(1)).map(|_| AtomicU64::new(0)).collect())
    }

    fn cell(&self, job: u64) -> (&AtomicU64, u64) {
        let word = (u128::from(job) * self.0.len() as u128) >> 64;
        (&self.0[word as usize], 1 << (job & 31) | 1 << (job >> 5 & 31) | 1 << (job >> 10 & 31))
    }

    fn note(&self, job: u64) {
        let (word, bits) = self.cell(job);
        if word.fetch_or(bits, Ordering::Relaxed) & bits == bits {
            word.fetch_or(bits << 32, Ordering::Relaxed);
        }
    }

    fn may_be(&self, job: u64) -> bool {
        let (word, bits) = self.cell(job);
        word.load(Ordering::Relaxed) >> 32 & bits == bits
    }
}

/// A hash of each row's cluster, id and array index.
fn jobs(batch: &RecordBatch) -> impl Iterator<Item = u64> {
    let (clusters, ids) = (batch.texts(Column::Cluster), batch.texts(Column::JobId));
    let indices = batch.counts(Column::ArrayIndex);
    (0..batch.num_rows())
        .map(move |row| HASHER.hash_one((at(clusters, row), at(ids, row), at(indices, row))))
}

/// A mention of each row, but for where the row is.
fn describe(batch: &RecordBatch, dumps: &Dumps) -> Vec<Mention> {
    let contents = contents(batch);
    let time = |column, row| at(batch.times(column), row).unwrap_or(Mention::UNKNOWN);
    let rows = jobs(batch).zip(batch.phases()).zip(contents).enumerate();
    let mentions = rows.map(|(row, ((job, phase), (content, filled)))| {
        let (id, live) = (at(batch.texts(Column::JobId), row), phase == Phase::Live);
        let as_of = time(Column::AsOfTime, row);
        let newest = || dumps.newest_of(at(batch.texts(Column::Cluster), row));
        let stale_range = live && id.is_some_and(|id| id.contains("_[")) && newest() > Some(as_of);
        Mention {
            // With no id, only a row that is the same in every column is the same job.
            job: if id.is_some() { job } else { content },
            submit: Reverse(time(Column::SubmitTime, row)),
            live,
            start: Reverse(time(Column::StartTime, row)),
            standing: Reverse(if stale_range {
                Mention::UNKNOWN
            } else if live {
                as_of
            } else {
                filled
            }),
            rank: Reverse(0),
            content: content as u32,
            end: time(Column::EndTime, row),
            holder: 0,
            row: 0,
        }
    });
    mentions.collect()
}

/// For each row, a hash of its values and how many it has.
fn contents(batch: &RecordBatch) -> Vec<(u64, i64)> {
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
