//! Divides sorted runs into periods, each of which is merged by itself.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use super::order::Sorted;
use super::{Block, Budget, Key, Rows, Run, RunWriter};
use crate::job::Micros;
use crate::store::{Context, Result, Unit};

/// Rows that are gathered and encoded at a time.
const BATCH_ROWS: usize = 8 << 10;

/// The rows with keys from `first` up to the next period's: about one part's worth.
#[derive(Serialize, Deserialize)]
pub(in crate::store) struct Period {
    pub first: Key,
    end: Option<Key>,
    blocks: Vec<Arc<Block>>,
}

/// Divides `runs` into periods, none of which reaches across one of `fences`.
///
/// Where the input was in no order, so many runs overlap that a period would read far more than
/// its own rows. They are then first merged, a group at a time, into longer runs, by
/// something that does what [`lengthen`] does.
pub(in crate::store) fn plan(
    context: &Context,
    budget: &Budget,
    mut runs: Vec<Run>,
    fences: &[Key],
    lengthen: impl Fn(Vec<Period>) -> Result<Vec<Run>>,
) -> Result<Vec<Period>> {
    while deepest_overlap(&runs) > Budget::FAN_IN {
        let rows = runs.iter().flatten().map(|block| block.rows as u64).sum();
        context.progress.begin("Merging", Some(rows), Unit::Jobs);
        runs.sort_by_key(|run| run.first().map(|block| block.first));
        let mut groups = Vec::new();
        while !runs.is_empty() {
            let group = runs.drain(..runs.len().min(Budget::FAN_IN / 2)).collect();
            groups.push(periods(budget, group, &[]));
        }
        let sizes: Vec<usize> = groups.iter().map(Vec::len).collect();
        let mut pieces = lengthen(groups.into_iter().flatten().collect())?.into_iter();
        runs = sizes.iter().map(|&size| pieces.by_ref().take(size).flatten().collect()).collect();
    }
    Ok(periods(budget, runs, fences))
}

/// Merges each period into a run.
pub(in crate::store) fn lengthen(
    context: &Context,
    budget: &Budget,
    periods: Vec<Period>,
) -> Result<Vec<Run>> {
    let writers = RunWriter::pool(context, budget);
    context.map(budget.mergers, periods.into_iter(), |period| {
        let run = writers.sort(&period.load(context)?)?;
        context.progress.advance(run.iter().map(|block| block.rows as u64).sum());
        Ok(run)
    })
}

/// The most blocks that any one key lies within.
fn deepest_overlap(runs: &[Run]) -> usize {
    let edges = runs.iter().flatten().flat_map(|block| [(block.first, 1), (block.last.next(), -1)]);
    let mut edges: Vec<(Key, isize)> = edges.collect();
    edges.sort_unstable();
    let depths = edges.iter().scan(0, |depth, (_, step)| {
        *depth += step;
        Some(*depth)
    });
    depths.max().unwrap_or(0) as usize
}

fn periods(budget: &Budget, runs: Vec<Run>, fences: &[Key]) -> Vec<Period> {
    let weight = |block: &Block| {
        budget.weight(block.rows, block.bytes) * block.kept().count_set_bits() as f64
            / block.rows as f64
    };
    let mut blocks: Vec<Block> = runs.into_iter().flatten().filter(|b| weight(b) > 0.0).collect();
    blocks.sort_unstable_by_key(|block| block.first);

    // Between two fences the periods are equal, so that a part that has outgrown its limit splits
    // in halves and leaves no sliver. They aim a little low, as blocks reach across their borders.
    let mut borders: Vec<Key> = blocks.first().map(|block| block.first).into_iter().collect();
    borders.extend(fences);
    let stretch = |block: &Block| fences.partition_point(|fence| *fence <= block.first);
    for blocks in blocks.chunk_by(|a, b| stretch(a) == stretch(b)) {
        let total: f64 = blocks.iter().map(weight).sum();
        let (share, mut before, mut cuts) = (total / (total / 0.9).ceil(), 0.0, 1.0);
        for block in blocks {
            if before >= cuts * share {
                borders.push(block.first);
                cuts += 1.0;
            }
            before += weight(block);
        }
    }
    borders.sort_unstable();
    borders.dedup();

    let ends = borders.iter().skip(1).map(|&end| Some(end)).chain([None]);
    let mut periods: Vec<Period> = borders
        .iter()
        .zip(ends)
        .map(|(&first, end)| Period { first, end, blocks: Vec::new() })
        .collect();
    for block in blocks.into_iter().map(Arc::new) {
        let period = |key: Key| borders.partition_point(|border| *border <= key) - 1;
        for period in &mut periods[period(block.first)..=period(block.last)] {
            period.blocks.push(Arc::clone(&block));
        }
    }
    periods.retain(|period| !period.blocks.is_empty());
    periods
}

impl Period {
    /// Its rows, unsorted. A block is let go, and its memory or disk freed, with its last period.
    fn load(self, context: &Context) -> Result<Vec<Rows>> {
        let mut inputs = Vec::new();
        for loaded in Block::load_each(self.blocks.into_iter(), context) {
            let (block, rows) = loaded?;
            let inside =
                rows.before(self.first)..self.end.map_or(rows.len(), |end| rows.before(end));
            let keep = &block.kept()
                & &BooleanBuffer::collect_bool(rows.len(), |row| inside.contains(&row));
            match keep.count_set_bits() {
                0 => {}
                kept if kept == rows.len() => inputs.push(rows),
                _ => inputs.push(rows.filter(&BooleanArray::new(keep, None))?),
            }
        }
        Ok(inputs)
    }

    /// Hands its rows to `write` in order, one part at a time, and returns what that returns.
    ///
    /// A live row with no `as_of_time` gets the `latest` instant of the source of that rank.
    pub(in crate::store) fn merge<T>(
        self,
        context: &Context,
        budget: &Budget,
        latest: &[Micros],
        mut write: impl FnMut(usize, &[RecordBatch]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let inputs = self.load(context)?;
        let sorted = Sorted::new(&inputs);
        let parts = sorted.len().div_ceil(budget.part_rows).max(1);
        let batches_in_part = sorted.len().div_ceil(parts).div_ceil(BATCH_ROWS).max(1);
        let batch_rows = sorted.len().div_ceil(parts * batches_in_part).max(1);
        let batches = sorted.chunks(batch_rows)?.into_iter().map(|rows| rows.with_as_of(latest));
        let batches = batches.collect::<Result<Vec<_>>>()?;
        drop(sorted);
        drop(inputs);
        batches.chunks(batches_in_part).enumerate().map(|(part, rows)| write(part, rows)).collect()
    }
}
