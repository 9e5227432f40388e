//! Which parts of an existing store a run must rewrite. The others are never read.

use super::identity::Dropped;
use crate::job::{Column, JobBatch};
use crate::store::sort::{Block, Budget, Key, Place, Rows, Run, RunWriter};
use crate::store::{Context, Part, Result, Store};

/// Adds to `runs` the stored parts that lose a row or that a new row falls into.
///
/// Returns the other parts, each with a fence: a key that is past every row that belongs before
/// the part, and not past any that belongs after it.
pub(super) fn reopen(
    context: &Context,
    budget: &Budget,
    base: Option<&Store>,
    dropped: &Dropped,
    runs: &mut Vec<Run>,
) -> Result<Vec<(Key, Part)>> {
    let Some(store) = base else { return Ok(Vec::new()) };
    let parts = store.parts();
    let mut touched = vec![false; parts.len()];
    let entered = context
        .map(budget.decoders, runs.iter().flatten(), |block| entered(context, parts, block))?;
    entered.iter().flatten().chain(dropped.stored.keys()).for_each(|&index| touched[index] = true);

    let writers = RunWriter::pool(context, budget);
    let indices = (0..parts.len()).filter(|&index| touched[index]);
    let reopened = context.map(budget.mergers, indices, |index| {
        let mut keep = vec![true; parts[index].file.rows as usize];
        dropped
            .stored
            .get(&index)
            .into_iter()
            .flatten()
            .for_each(|&row| keep[row as usize] = false);
        let (mut inputs, mut first) = (Vec::new(), 0);
        for batch in store.read(&parts[index], Column::ALL) {
            let rows = Rows::new(batch?, Place::new(0, ((index as u64) << 20) + first as u64));
            let kept = &keep[first..first + rows.len()];
            first += rows.len();
            inputs.push(rows.filter(&kept.to_vec().into())?);
        }
        writers.sort(&inputs)
    })?;

    let (mut untouched, mut reopened) = (Vec::new(), reopened.into_iter());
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

/// The parts within whose span a row of `block` arrives.
fn entered(context: &Context, parts: &[Part], block: &Block) -> Result<Vec<usize>> {
    let first = parts.partition_point(|part| part.last_arrival < block.first.arrival);
    let end = parts.partition_point(|part| part.first_arrival <= block.last.arrival);
    let kept = block.kept();
    if first >= end || kept.count_set_bits() == 0 {
        return Ok(Vec::new());
    }
    let rows = block.load(context)?;
    let all = rows.batch.times(Column::ArrivalTime);
    let arrivals: Vec<_> = kept.set_indices().map(|row| all.value(row)).collect();
    let holds = |part: &Part| {
        let next = arrivals.partition_point(|&arrival| arrival < part.first_arrival);
        arrivals.get(next).is_some_and(|&arrival| arrival <= part.last_arrival)
    };
    Ok((first..end).filter(|&index| holds(&parts[index])).collect())
}
