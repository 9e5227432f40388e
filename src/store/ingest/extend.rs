//! Which parts of an existing store a run must rewrite. The others are never read.

use serde::{Deserialize, Serialize};

use super::identity::Dropped;
use super::steps::Steps;
use crate::job::{Column, JobBatch, Micros};
use crate::storage::Location;
use crate::store::sort::{Block, Key, Place, Rows, Run};
use crate::store::{Context, Part, Result, Store, part};

/// A new block, and the stored parts that its span meets.
#[derive(Serialize, Deserialize)]
pub(super) struct Probe {
    block: Block,
    /// The index, first arrival and last arrival of each.
    parts: Vec<(usize, Micros, Micros)>,
}

/// A stored part that is to be written anew.
#[derive(Serialize, Deserialize)]
pub(super) struct Reopened {
    index: usize,
    part: Part,
    dropped: Vec<u32>,
}

/// Adds to `runs` the stored parts that lose a row or that a new row falls into.
///
/// Returns the other parts, each with a fence: a key that is past every row that belongs before
/// the part, and not past any that belongs after it.
pub(super) fn reopen(
    steps: &dyn Steps,
    base: Option<&Store>,
    dropped: &Dropped,
    runs: &mut Vec<Run>,
) -> Result<Vec<(Key, Part)>> {
    let Some(parts) = base.map(Store::parts) else { return Ok(Vec::new()) };
    let mut touched = vec![false; parts.len()];
    let probes = runs.iter().flatten().filter_map(|block| Probe::new(block, parts));
    let entered = steps.entered(probes.collect())?;
    entered.iter().chain(dropped.stored.keys()).for_each(|&index| touched[index] = true);

    let reopened = (0..parts.len()).filter(|&index| touched[index]).map(|index| {
        let dropped = dropped.stored.get(&index).cloned().unwrap_or_default();
        Reopened { index, part: parts[index].clone(), dropped }
    });
    let (mut untouched, mut reopened) = (Vec::new(), steps.reopen(reopened.collect())?.into_iter());
    let mut fence = Key::at(i64::MIN);
    for (part, touched) in parts.iter().zip(touched) {
        match touched.then(|| reopened.next()).flatten() {
            // Its last rows may share their instant with the first of the next part.
            Some(run) => {
                fence = run.last().map_or(fence, |block| block.last.next());
                runs.push(run);
            }
            None => {
                fence = fence.max(Key::at(part.first_arrival));
                untouched.push((fence, part.clone()));
            }
        }
    }
    Ok(untouched)
}

/// The rows that stay of a part of the store at `root`.
pub(super) fn read(root: &Location, reopened: &Reopened) -> Result<Vec<Rows>> {
    let Reopened { index, part, dropped } = reopened;
    let mut keep = vec![true; part.file.rows as usize];
    dropped.iter().for_each(|&row| keep[row as usize] = false);
    let (mut inputs, mut first) = (Vec::new(), 0);
    for batch in part::read(root, part, Column::ALL) {
        let rows = Rows::new(batch?, Place::new(0, ((*index as u64) << 20) + first as u64));
        let kept = &keep[first..first + rows.len()];
        first += rows.len();
        inputs.push(rows.filter(&kept.to_vec().into())?);
    }
    Ok(inputs)
}

impl Probe {
    fn new(block: &Block, parts: &[Part]) -> Option<Self> {
        let first = parts.partition_point(|part| part.last_arrival < block.first.arrival);
        let end = parts.partition_point(|part| part.first_arrival <= block.last.arrival);
        (first < end && block.kept().count_set_bits() > 0).then(|| {
            let span =
                |index: usize| (index, parts[index].first_arrival, parts[index].last_arrival);
            Self { block: block.clone(), parts: (first..end).map(span).collect() }
        })
    }

    /// The parts within whose span a row of the block arrives.
    pub(super) fn entered(&self, context: &Context) -> Result<Vec<usize>> {
        let rows = self.block.load(context)?;
        let all = rows.batch.times(Column::ArrivalTime);
        let arrivals: Vec<_> = self.block.kept().set_indices().map(|row| all.value(row)).collect();
        let holds = |&&(_, first, last): &&(usize, Micros, Micros)| {
            let next = arrivals.partition_point(|&arrival| arrival < first);
            arrivals.get(next).is_some_and(|&arrival| arrival <= last)
        };
        Ok(self.parts.iter().filter(holds).map(|&(index, ..)| index).collect())
    }
}
