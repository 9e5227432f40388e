//! Settling identity on executors.
//!
//! They share no filter of the jobs that occur twice, so every row is mentioned. Sorted mentions
//! are in order of their job's hash, and each judge reads one range of hashes from every file.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Remote, Share, posted};
use crate::job::Column;
use crate::store::errand::shares;
use crate::store::ingest::identity::{self, Dropped, Dumps, Holder, Reach, Rivals};
use crate::store::ingest::mentions::{Mention, Sorted};
use crate::store::ingest::steps::Local;
use crate::store::sort::{Block, Run};
use crate::store::{Part, Result, Site};

/// The most rows that one errand describes.
const ROWS: u64 = 4 << 20;
/// A judge for every so many rows, within bounds: each makes a request for every file.
const ROWS_JUDGED: usize = 1 << 20;
const JUDGES: (usize, usize) = (4, 256);
/// Ranges that a judge has under way.
const READS: usize = 8;

/// Mentions every row of some holders, which are numbered: the blocks, then the store's parts.
#[derive(Serialize, Deserialize)]
pub(super) struct Describe {
    blocks: Vec<(u32, Block)>,
    parts: Vec<(u32, Part)>,
    dumps: u64,
    judges: usize,
}

/// A staged file of sorted mentions.
#[derive(Serialize, Deserialize)]
pub(super) struct Sheaf {
    file: u64,
    /// Where each judge's mentions begin, and where the last ones end.
    offsets: Vec<u64>,
}

/// Judges the mentions in these ranges of staged files.
#[derive(Serialize, Deserialize)]
pub(super) struct Weigh(Vec<(u64, Range<u64>)>);

pub(super) fn settle(remote: &Remote, rivals: &Rivals, runs: &mut [Run]) -> Result<Dropped> {
    let mut blocks: Vec<&mut Block> = runs.iter_mut().flatten().collect();
    if blocks.is_empty() {
        return Ok(Dropped::default());
    }
    let rows: usize = blocks.iter().map(|block| block.rows).sum();
    let judges = (rows / ROWS_JUDGED).clamp(JUDGES.0, JUDGES.1);
    let dumps = remote.post(&rivals.dumps())?;

    let new = shares((0..).zip(&blocks).collect(), ROWS, |(_, block)| block.rows as u64);
    let new = new.into_iter().map(|share| {
        let blocks = share.into_iter().map(|(number, block)| (number, Block::clone(block)));
        Describe { blocks: blocks.collect(), parts: Vec::new(), dumps, judges }
    });
    let (mut sheaves, reaches): (Vec<_>, Vec<_>) = remote.run("Matching", new)?.into_iter().unzip();
    let near = rivals.near(&reaches).map(|(n, part)| ((blocks.len() + n) as u32, part.clone()));
    let stored = shares(near.collect(), ROWS, |(_, part)| part.file.rows).into_iter();
    let stored = stored.map(|parts| Describe { blocks: Vec::new(), parts, dumps, judges });
    sheaves.extend(remote.run("Matching", stored)?.into_iter().map(|(sheaves, _)| sheaves));

    let weigh = |judge: usize| {
        let own = |sheaf: &Sheaf| (sheaf.file, sheaf.offsets[judge]..sheaf.offsets[judge + 1]);
        Weigh(sheaves.iter().flatten().map(own).filter(|(_, range)| !range.is_empty()).collect())
    };
    let errands = (0..judges).map(weigh).filter(|Weigh(ranges)| !ranges.is_empty());
    let mut dropped = Dropped::default();
    for (counts, losers) in remote.run("Matching", errands)? {
        dropped.repeats = dropped.repeats.plus(counts.repeats);
        dropped.superseded += counts.superseded;
        for (holder, rows) in losers {
            match (holder as usize).checked_sub(blocks.len()) {
                Some(part) => dropped.stored.entry(part).or_default().extend(rows),
                None => rows.iter().for_each(|&row| blocks[holder as usize].drop_row(row as usize)),
            }
        }
    }
    Ok(dropped)
}

/// How many mentions are held before they are written.
fn capacity(local: &Local) -> usize {
    local.context.memory_limit / 8 / size_of::<Mention>()
}

impl Share for Describe {
    const KIND: &str = "describe";
    type Answer = (Vec<Sheaf>, Reach);

    fn run(self, local: &Local, _: &Site) -> Result<Self::Answer> {
        let (context, dumps) = (local.context, posted::<Dumps>(local, self.dumps)?);
        let (mut mentions, mut sheaves, mut reach) = (Vec::new(), Vec::new(), Reach::default());
        let mut flush = |mentions: &mut Vec<Mention>, at_least: usize| {
            if mentions.len() >= at_least {
                sheaves.push(Sheaf::stage(local, std::mem::take(mentions), self.judges)?);
            }
            context.check()
        };
        let loaded = Block::load_each(self.blocks.iter().map(|(_, block)| block), context);
        for (&(number, _), loaded) in self.blocks.iter().zip(loaded) {
            let (_, rows) = loaded?;
            reach.widen(Reach::of(&rows.with_as_of(&dumps.latest)?));
            dumps.mention(&rows, (number, 0), |_| true, &mut mentions)?;
            flush(&mut mentions, capacity(local))?;
        }
        for (number, part) in &self.parts {
            let holder = Holder::Stored(local.transaction.root(), part);
            holder.visit(context, Column::ALL, |rows, first_row| {
                dumps.mention(rows, (*number, first_row), |_| true, &mut mentions)
            })?;
            flush(&mut mentions, capacity(local))?;
        }
        flush(&mut mentions, 1)?;
        Ok((sheaves, reach))
    }
}

impl Sheaf {
    fn stage(local: &Local, mut mentions: Vec<Mention>, judges: usize) -> Result<Self> {
        mentions.sort_unstable();
        let judge_of =
            |mention: &Mention| ((u128::from(mention.job) * judges as u128) >> 64) as usize;
        let before = |judge| mentions.partition_point(|mention| judge_of(mention) < judge);
        let offsets = (0..=judges).map(|judge| (before(judge) * Mention::BYTES) as u64).collect();
        let bytes: Vec<_> = mentions.into_iter().map(Mention::to_bytes).collect();
        Ok(Self { file: local.transaction.staging().put(bytes.into_flattened())?, offsets })
    }
}

impl Share for Weigh {
    const KIND: &str = "weigh";
    /// The counts, and the rows that each holder loses.
    type Answer = (Dropped, BTreeMap<u32, Vec<u32>>);

    fn run(self, local: &Local, _: &Site) -> Result<Self::Answer> {
        let (context, staging) = (local.context, local.transaction.staging());
        let (mut mentions, mut runs) = (Vec::new(), Vec::new());
        for ranges in self.0.chunks(READS) {
            let reads = ranges.iter().map(|(file, range)| staging.request(*file, range.clone()));
            for read in Vec::from_iter(reads) {
                let bytes = staging.receive(read)?;
                mentions.extend(bytes.as_chunks().0.iter().map(Mention::from_bytes));
                if mentions.len() >= capacity(local) {
                    let run = Sorted::in_memory(std::mem::take(&mut mentions)).spill(context)?;
                    run.add_to(&mut runs, context)?;
                }
            }
            context.check()?;
        }
        runs.push(Sorted::in_memory(mentions));
        let mut losers = BTreeMap::<u32, Vec<u32>>::new();
        let counts = identity::judge(context, Sorted::merge(runs, context)?, |holder, row| {
            losers.entry(holder).or_default().push(row);
        })?;
        Ok((counts, losers))
    }
}
