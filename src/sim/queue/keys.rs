//! Blocks of 32-bit keys, and the two SIMD kernels that work on them.
//!
//! A key is a limit or an amount rounded to an `f32`, with its bits read as an integer. Rounding
//! keeps order, so a test on keys never misses a job that fits. Rarely it passes one that is too
//! large by under a ten-millionth, so the queue confirms each hit.
//!
//! The kernels are `inline(always)` because only code inlined into `dispatch!` is compiled for the
//! instruction set that it picks.

use std::array;

use fearless_simd::prelude::*;

use super::Gap;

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

/// A [`Gap`] in keys.
pub(super) struct Probe<const D: usize> {
    free: [i32; D],
    window: i32,
    extra: [i32; D],
}

impl<const D: usize> Probe<D> {
    #[inline(always)]
    pub fn new(gap: &Gap<D>) -> Self {
        Self { free: gap.free.0.map(key), window: key(gap.window), extra: gap.extra.0.map(key) }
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

    /// The block's Pareto front, narrowest first. If that is too long, the last corner is the
    /// minimum of all the rest.
    ///
    /// Plain minima would not do: a deep queue is what backfilling left behind, narrow long jobs
    /// among wide short ones, and their minima describe a narrow short job that fits everywhere.
    #[inline(always)]
    pub fn outline(&self) -> Outline<D> {
        let mut outline = Outline::EMPTY;
        // The cores of the jobs that no corner covers yet.
        let mut open = self.demand[0];
        for corner in 0..CORNERS {
            let cores = least(&open, &open, VACANT);
            if cores == VACANT {
                break;
            }
            let is_last = corner == CORNERS - 1;
            let mut rank = if is_last { VACANT - 1 } else { cores };
            let limit = least(&self.limit, &open, rank);
            outline.demand[0][corner] = cores;
            outline.limit[corner] = limit;

            // Each further column only breaks the ties of those before it.
            let (mut tied, mut column) = (open, &self.limit);
            for resource in 1..D {
                if !is_last {
                    let best = least(column, &tied, rank);
                    for lane in 0..LANES {
                        tied[lane] = i32::from((tied[lane] > rank) | (column[lane] > best));
                    }
                    rank = 0;
                }
                column = &self.demand[resource];
                outline.demand[resource][corner] = least(column, &tied, rank);
            }

            let demand: [i32; D] = array::from_fn(|resource| outline.demand[resource][corner]);
            for (lane, open) in open.iter_mut().enumerate() {
                let mut covered = self.limit[lane] >= limit;
                for (column, &least) in self.demand.iter().zip(&demand).skip(1) {
                    covered &= column[lane] >= least;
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
