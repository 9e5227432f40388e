//! Puts steps in time order: sorted runs, cut into blocks, merged when their time comes.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::analysis::Result;
use crate::analysis::spill::{Extent, Spill};
use crate::job::Micros;
use crate::store::Context;

/// A merge reaches into at most one block of each run beyond what is due, so blocks are small.
const BLOCK_STEPS: usize = 512;
/// Blocks merged at a time: few enough to stay in the processor's cache.
const MERGED_BLOCKS: usize = 32;
/// Longer runs no longer fit in that cache, and take up to twice as long for each step.
const RUN_STEPS: usize = 1 << 16;
/// The most slices of time that the sort makes, for each step.
const SLICES_A_STEP: usize = 4;

/// A change in what one series holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step<const N: usize> {
    pub time: Micros,
    pub series: u32,
    pub jobs: i32,
    pub amounts: [f64; N],
}

/// Blocks of steps, in time order.
pub(super) type Run<const N: usize> = Vec<Vec<Step<N>>>;

/// Gathers steps in any order, and hands them over as sorted runs.
pub(super) struct Steps<'a, const N: usize> {
    steps: Vec<Step<N>>,
    per_run: usize,
    /// Places in `steps`, in time order. Like `slice_ends`, it is kept to spare an allocation.
    order: Vec<u32>,
    slice_ends: Vec<u32>,
    hand_over: &'a mut dyn FnMut(Run<N>) -> Result<()>,
}

impl<'a, const N: usize> Steps<'a, N> {
    pub(super) fn per_run(memory_limit: usize) -> usize {
        (memory_limit / 64 / size_of::<Step<N>>()).clamp(BLOCK_STEPS, RUN_STEPS)
    }

    pub(super) fn new(per_run: usize, hand_over: &'a mut dyn FnMut(Run<N>) -> Result<()>) -> Self {
        Self { steps: Vec::new(), per_run, order: Vec::new(), slice_ends: Vec::new(), hand_over }
    }

    #[inline]
    pub(super) fn push(&mut self, step: Step<N>) -> Result<()> {
        if self.steps.len() >= self.per_run {
            self.flush()?;
        }
        self.steps.push(step);
        Ok(())
    }

    /// One job that holds `amounts` during `stay`.
    #[inline]
    pub(super) fn hold(
        &mut self,
        series: u32,
        stay: &Range<Micros>,
        amounts: [f64; N],
    ) -> Result<()> {
        self.push(Step { time: stay.start, series, jobs: 1, amounts })?;
        self.push(Step { time: stay.end, series, jobs: -1, amounts: amounts.map(|amount| -amount) })
    }

    /// Hands over what has been gathered, with neighbours of one instant and series added up.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(());
        }
        self.sort();
        let mut sorted = self.order.iter().map(|&place| &self.steps[place as usize]);
        let mut open = *sorted.next().expect("there is a step");
        let (mut run, mut block) = (Vec::new(), Vec::with_capacity(BLOCK_STEPS));
        for step in sorted {
            if (step.time, step.series) == (open.time, open.series) {
                open.jobs += step.jobs;
                open.amounts.iter_mut().zip(step.amounts).for_each(|(sum, more)| *sum += more);
                continue;
            }
            block.push(std::mem::replace(&mut open, *step));
            if block.len() == BLOCK_STEPS {
                run.push(std::mem::replace(&mut block, Vec::with_capacity(BLOCK_STEPS)));
            }
        }
        block.push(open);
        run.push(block);
        self.steps.clear();
        (self.hand_over)(run)
    }

    /// Fills `order` by dealing the steps into slices of time, so thin that few hold two instants.
    ///
    /// Jobs come in order of arrival, so the one pass stays within a few lines of the cache. A radix
    /// sort has no such luck with its low digits.
    fn sort(&mut self) {
        let Self { steps, order, slice_ends: ends, .. } = self;
        let times = || steps.iter().map(|step| step.time);
        let (first, last) = times().fold((Micros::MAX, Micros::MIN), |(first, last), time| {
            (first.min(time), last.max(time))
        });
        let width = last.abs_diff(first) / (SLICES_A_STEP * steps.len()) as u64;
        let shift = u64::BITS - width.leading_zeros();
        let slice = |time: Micros| (time.abs_diff(first) >> shift) as usize;
        ends.clear();
        ends.resize(slice(last) + 1, 0);
        times().for_each(|time| ends[slice(time)] += 1);
        ends.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));
        order.resize(steps.len(), 0);
        for (place, time) in (0..).zip(times()) {
            let end = &mut ends[slice(time)];
            order[*end as usize] = place;
            *end += 1;
        }
        let time_of = |place: u32| steps[place as usize].time;
        let (mut next, mut latest) = (0, Micros::MIN);
        while let Some(&place) = order.get(next) {
            if time_of(place) < latest {
                let slice = slice(latest);
                let start = slice.checked_sub(1).map_or(0, |before| ends[before] as usize);
                order[start..ends[slice] as usize].sort_by_key(|&place| time_of(place));
                next = ends[slice] as usize - 1;
            }
            (latest, next) = (time_of(order[next]), next + 1);
        }
    }
}

enum Block<const N: usize> {
    Held(Vec<Step<N>>),
    Spilled(Extent),
}

/// The steps that the sweep has not reached. Behind a deep backlog there are many, and they spill.
pub(super) struct Queue<const N: usize> {
    /// By the time of their first step, and then in the order in which they came.
    blocks: BTreeMap<(Micros, u64), Block<N>>,
    received: u64,
    /// What is left of the blocks that have been merged, in time order.
    merged: Vec<Step<N>>,
    spill: Spill,
}

impl<const N: usize> Queue<N> {
    const BLOCK_BYTES: usize = BLOCK_STEPS * size_of::<Step<N>>();

    pub(super) fn new(context: &Context) -> Self {
        let spill = Spill::new(context, context.memory_limit / 16);
        Self { blocks: BTreeMap::new(), received: 0, merged: Vec::new(), spill }
    }

    pub(super) fn push(&mut self, run: Run<N>) -> Result<()> {
        for steps in run {
            let first = steps[0].time;
            let block = if self.spill.is_over_budget() {
                Block::Spilled(
                    self.spill.write(&steps.iter().flat_map(encode).collect::<Vec<_>>())?,
                )
            } else {
                self.spill.resize(0, Self::BLOCK_BYTES);
                Block::Held(steps)
            };
            self.received += 1;
            self.blocks.insert((first, self.received), block);
        }
        Ok(())
    }

    /// Walks the steps up to `until`, before which none may be pushed later.
    pub(super) fn release(
        &mut self,
        until: Micros,
        walk: &mut impl FnMut(&[Step<N>]) -> Result<()>,
    ) -> Result<()> {
        loop {
            // Taking as much as is left over keeps the cost of merging that again linear.
            let most = MERGED_BLOCKS.max(self.merged.len() / BLOCK_STEPS);
            let next = || {
                self.blocks.first_entry().filter(|b| b.key().0 < until).map(|b| b.remove_entry())
            };
            let mut due: Vec<_> = std::iter::from_fn(next).take(most).collect();
            // In this order a run's blocks join up again, and the sort only has to merge.
            due.sort_unstable_by_key(|&((_, received), _)| received);
            for (_, block) in due {
                match block {
                    Block::Held(steps) => {
                        self.spill.resize(Self::BLOCK_BYTES, 0);
                        self.merged.extend(steps);
                    }
                    Block::Spilled(extent) => {
                        self.merged
                            .extend(self.spill.read(extent)?.chunks_exact(N + 2).map(decode));
                    }
                }
            }
            self.merged.sort_by_key(|step| step.time);
            let safe = self.blocks.keys().next().map_or(until, |&(first, _)| first.min(until));
            let ready = self.merged.partition_point(|step| step.time <= safe);
            walk(&self.merged[..ready])?;
            self.merged.drain(..ready);
            if safe == until {
                return Ok(());
            }
        }
    }
}

fn encode<const N: usize>(step: &Step<N>) -> impl Iterator<Item = u64> + use<N> {
    let head = [step.time as u64, u64::from(step.series) << 32 | u64::from(step.jobs as u32)];
    head.into_iter().chain(step.amounts.map(f64::to_bits))
}

fn decode<const N: usize>(words: &[u64]) -> Step<N> {
    Step {
        time: words[0] as Micros,
        series: (words[1] >> 32) as u32,
        jobs: words[1] as i32,
        amounts: std::array::from_fn(|lane| f64::from_bits(words[2 + lane])),
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::job::SECOND;

    #[test]
    fn steps_come_out_in_order_and_complete_when_most_of_them_spill() {
        let mut context = Context::default();
        context.memory_limit = 1 << 20;
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(2);
        let mut queue = Queue::<1>::new(&context);
        let (mut expected, mut found) = (BTreeMap::new(), BTreeMap::new());
        let mut last = Micros::MIN;
        let mut walk = |steps: &[Step<1>]| {
            for step in steps {
                assert!(std::mem::replace(&mut last, step.time) <= step.time);
                *found.entry((step.time, step.series)).or_insert(0.0) += step.amounts[0];
            }
            Ok(())
        };
        for part in -3..9 {
            let unit = if part % 2 == 0 { SECOND } else { 1 };
            let mut hand_over = |run| queue.push(run);
            let mut steps = Steps::new(3_000, &mut hand_over);
            for _ in 0..5_000 {
                let time =
                    part * 100 * SECOND + random.random_range(0..2_000 * SECOND) / unit * unit;
                let step =
                    Step { time, series: random.random_range(0..2), jobs: -1, amounts: [0.5] };
                *expected.entry((time, step.series)).or_insert(0.0) += 0.5;
                steps.push(step).unwrap();
            }
            steps.flush().unwrap();
            queue.release((part + 1) * 100 * SECOND, &mut walk).unwrap();
        }
        queue.release(Micros::MAX, &mut walk).unwrap();
        assert_eq!(found, expected);
        assert!(context.spilled_bytes() > 0);
    }
}
