//! Blocks of 32-bit keys, and the two SIMD kernels that work on them.
//!
//! A key is a limit or an amount rounded to an `f32`, with its bits read as an integer. Rounding
//! keeps order, so a test on keys never misses a job that fits. Rarely it passes one that is too
//! large by under a ten-millionth, so the queue confirms each hit.
//!
//! The kernels are `inline(always)` because only code inlined into `dispatch!` is compiled for the
//! instruction set that it picks.

use fearless_simd::prelude::*;
use foldhash::HashMap;

use super::Gap;
use crate::job::Micros;

/// The jobs in a block.
pub(super) const LANES: usize = 64;
/// The corners in an [`Outline`].
pub(super) const CORNERS: usize = 8;
/// The cores key of a lane with no job. It passes no test.
pub(super) const VACANT: i32 = i32::MAX;

/// The key of a value. Negative values get keys below those of all others.
#[inline(always)]
pub(super) fn key(value: i64) -> i32 {
    (value as f32).to_bits() as i32
}

/// The rounded value that a key stands for.
#[inline(always)]
pub(super) fn rounded(key: i32) -> i64 {
    f32::from_bits(key as u32) as i64
}

/// The keys of `N` jobs, as columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Keys<const D: usize, const N: usize = LANES> {
    pub limit: [i32; N],
    pub demand: [[i32; N]; D],
}

/// A few imaginary jobs that stand for a block: each real job is at least as large and as long as
/// one of them. If none fits a gap, nothing in the block does.
pub(super) type Outline<const D: usize> = Keys<D, CORNERS>;

impl<const D: usize, const N: usize> Keys<D, N> {
    pub const EMPTY: Self = Self { limit: [VACANT; N], demand: [[VACANT; N]; D] };
    /// Fits every gap.
    pub const ANYTHING: Self = Self { limit: [i32::MIN; N], demand: [[i32::MIN; N]; D] };
}

/// The shortest limit queued under each key that spans a second or more.
///
/// Where every job asks for the same "unlimited" year, the window is that year less a few seconds.
/// Keys cannot tell the two apart, and without this each such search would confirm the whole queue.
#[derive(Default)]
pub(super) struct LongLimits(HashMap<i32, Micros>);

impl LongLimits {
    /// About 100 days.
    const FROM: Micros = 1 << 43;

    #[inline]
    pub fn note(&mut self, limit: Micros) {
        if key(limit) >= key(Self::FROM) {
            self.note_long(limit);
        }
    }

    #[cold]
    fn note_long(&mut self, limit: Micros) {
        let shortest = self.0.entry(key(limit)).or_insert(limit);
        *shortest = limit.min(*shortest);
    }

    /// The key of a window, or the one below if every limit with that key is too long for it.
    #[inline(always)]
    fn window_key(&self, window: Micros) -> i32 {
        let too_long = || self.0.get(&key(window)).is_some_and(|&shortest| shortest > window);
        key(window) - i32::from(!self.0.is_empty() && window >= Self::FROM && too_long())
    }
}

/// A [`Gap`] in keys.
pub(super) struct Probe<const D: usize> {
    free: [i32; D],
    window: i32,
    extra: [i32; D],
}

impl<const D: usize> Probe<D> {
    #[inline(always)]
    pub fn new(gap: &Gap<D>, long_limits: &LongLimits) -> Self {
        let window = long_limits.window_key(gap.window);
        Self { free: gap.free.0.map(key), window, extra: gap.extra.0.map(key) }
    }
}

impl<const D: usize> Keys<D> {
    /// A bit for each lane that may fit.
    #[inline(always)]
    pub fn matches<S: Simd>(&self, simd: S, probe: &Probe<D>) -> u64 {
        let width = S::i32s::LEN;
        let mut misses = 0;
        for vector in 0..LANES / width {
            let lanes = vector * width..(vector + 1) * width;
            let too_long =
                S::i32s::from_slice(simd, &self.limit[lanes.clone()]).simd_gt(probe.window);
            let mut over_free = S::mask32s::splat(simd, false);
            let mut over_extra = over_free;
            for resource in 0..D {
                let demand = S::i32s::from_slice(simd, &self.demand[resource][lanes.clone()]);
                over_free |= demand.simd_gt(probe.free[resource]);
                over_extra |= demand.simd_gt(probe.extra[resource]);
            }
            misses |= (over_free | (too_long & over_extra)).to_bitmask() << lanes.start;
        }
        !misses
    }

    /// The block's Pareto front, in rising order of the resource that stopped most jobs from
    /// fitting `probe`. If the front is too long, the last corner is the minimum of all the rest.
    ///
    /// Plain minima would not do: a deep queue is what backfilling left behind, narrow long jobs
    /// among wide short ones, and their minima describe a narrow short job that fits everywhere.
    #[inline(never)]
    pub fn outline<S: Simd>(&self, simd: S, probe: &Probe<D>) -> Outline<D> {
        simd.vectorize(
            #[inline(always)]
            || self.front(if D == 1 { 0 } else { self.scarcest(probe) }),
        )
    }

    #[inline(always)]
    fn scarcest(&self, probe: &Probe<D>) -> usize {
        let mut most = (0, 0);
        for resource in 0..D {
            let mut stopped = 0;
            for (&cores, &demand) in self.demand[0].iter().zip(&self.demand[resource]) {
                stopped += u32::from((cores != VACANT) & (demand > probe.free[resource]));
            }
            most = if stopped > most.0 { (stopped, resource) } else { most };
        }
        most.1
    }

    #[inline(always)]
    fn front(&self, lead: usize) -> Outline<D> {
        let mut outline = Outline::EMPTY;
        // The leading resource of the jobs that no corner covers yet.
        let mut open = self.demand[lead];
        for (open, &cores) in open.iter_mut().zip(&self.demand[0]) {
            *open = if cores == VACANT { VACANT } else { *open };
        }
        for corner in 0..CORNERS {
            let mut demand = [least(&open, &open, VACANT); D];
            if demand[lead] == VACANT {
                break;
            }
            let is_last = corner == CORNERS - 1;
            let mut rank = if is_last { VACANT - 1 } else { demand[lead] };
            let limit = least(&self.limit, &open, rank);

            // Each further column only breaks the ties of those before it.
            let (mut tied, mut column, mut best) = (open, &self.limit, limit);
            for step in 1..D {
                if !is_last {
                    for lane in 0..LANES {
                        tied[lane] = i32::from((tied[lane] > rank) | (column[lane] > best));
                    }
                    rank = 0;
                }
                column = &self.demand[(lead + step) % D];
                best = least(column, &tied, rank);
                demand[(lead + step) % D] = best;
            }
            outline.limit[corner] = limit;
            for (corners, amount) in outline.demand.iter_mut().zip(demand) {
                corners[corner] = amount;
            }

            for (lane, open) in open.iter_mut().enumerate() {
                let mut covered = self.limit[lane] >= limit;
                for (column, amount) in self.demand.iter().zip(demand) {
                    covered &= column[lane] >= amount;
                }
                *open = if covered { VACANT } else { *open };
            }
        }
        outline
    }
}

/// The least of `values` in the lanes whose `ranks` are at most `rank`.
#[inline(always)]
fn least(values: &[i32; LANES], ranks: &[i32; LANES], rank: i32) -> i32 {
    let mut least = VACANT;
    for lane in 0..LANES {
        least = least.min(if ranks[lane] <= rank { values[lane] } else { VACANT });
    }
    least
}
