//! Reservations of whole nodes.
//!
//! Of a node's reservations only the first start and the last end are kept, so a later job is
//! reserved before them or after them, never between. That makes them two columns, in seconds, and
//! a reservation one SIMD sweep.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::sim::lanes::{LANES, Lanes, above, bits};
use crate::sim::machine::nodes::{Leave, Need};

/// Later than any time in the book: 34 years from its second 0.
pub(super) const FAR: i32 = 1 << 30;

pub(super) struct Book {
    first: Vec<Lanes>,
    last: Vec<Lanes>,
    is_blank: bool,
    /// Each node's earliest start in the last sweep.
    starts: Vec<Lanes>,
    level: Level,
}

/// A job that is to be reserved.
pub(super) struct Wanted<'a> {
    /// When the running jobs leave it room on each node.
    pub ready: &'a [Lanes],
    /// The nodes on which they ever do.
    pub able: &'a [u64],
    pub nodes: u32,
    pub length: i32,
}

impl Book {
    pub fn new(blocks: usize) -> Self {
        let [first, last, starts] = [FAR, 0, FAR].map(|value| vec![[value; LANES]; blocks]);
        Self { first, last, is_blank: true, starts, level: Level::new() }
    }

    pub fn is_blank(&self) -> bool {
        self.is_blank
    }

    pub fn clear(&mut self) {
        if !std::mem::replace(&mut self.is_blank, true) {
            self.first.fill([FAR; LANES]);
            self.last.fill([0; LANES]);
        }
    }

    /// Leave to use the nodes that are not reserved before `end`.
    pub fn until(&self, end: i32) -> impl Leave + '_ {
        Until { book: self, end }
    }

    /// The earliest second in [from, before) at which the job can start within `area`.
    pub fn earliest(
        &mut self,
        job: &Wanted,
        area: &[u64],
        mut from: i32,
        before: i32,
    ) -> Option<i32> {
        while from < before {
            let soonest = self.sweep(job, area, from);
            if job.nodes == 1 {
                return (soonest < before).then_some(soonest);
            }
            // By then some of the sooner ones may be too near a reservation, so it is tried again.
            match self.nth_start(job.nodes, soonest, before) {
                start if start == from => return Some(start),
                start => from = start,
            }
        }
        None
    }

    /// The second in [low, high) by which the last sweep let so many `nodes` start, or else `high`.
    fn nth_start(&self, nodes: u32, low: i32, high: i32) -> i32 {
        dispatch!(self.level, simd => {
            // The least start of each lane is another node's, so these give a bound at a small part
            // of the cost. For a few nodes it is mostly the answer.
            let mut least = [FAR; LANES];
            for starts in &self.starts {
                least.iter_mut().zip(starts).for_each(|(least, &start)| *least = start.min(*least));
            }
            let high = nth(simd, &least, nodes, low, high);
            nth(simd, self.starts.as_flattened(), nodes, low, high)
        })
    }

    /// Works out each node's earliest start from `from` on, and returns the least.
    pub fn sweep(&mut self, job: &Wanted, area: &[u64], from: i32) -> i32 {
        dispatch!(self.level, simd => self.sweep_with(simd, job, area, from))
    }

    #[inline(always)]
    fn sweep_with<S: Simd>(&mut self, simd: S, job: &Wanted, area: &[u64], from: i32) -> i32 {
        let (width, far) = (S::i32s::LEN, S::i32s::splat(simd, FAR));
        let mut soonest = far;
        for (block, starts) in self.starts.iter_mut().enumerate() {
            let (able, area) = (job.able[block], area[block]);
            if able & area == 0 {
                *starts = [FAR; LANES];
                continue;
            }
            let columns = [&job.ready[block], &self.first[block], &self.last[block]];
            for vector in 0..LANES / width {
                let lanes = vector * width..(vector + 1) * width;
                let ready = S::i32s::from_slice(simd, &columns[0][lanes.clone()]);
                let first = S::i32s::from_slice(simd, &columns[1][lanes.clone()]);
                let last = S::i32s::from_slice(simd, &columns[2][lanes.clone()]);
                let start = ready.max(from);
                let mut start = start.max((start + job.length).simd_gt(first).to_vector() & last);
                if able & !area != 0 {
                    start = S::mask32s::from_bitmask(simd, area >> lanes.start).select(start, far);
                }
                start.store_slice(&mut starts[lanes]);
                soonest = soonest.min(start);
            }
        }
        soonest.reduce_min()
    }

    /// Reserves over [from, until) the first so many `nodes` that the last sweep let start by `start`.
    pub fn enter(&mut self, nodes: u32, start: i32, from: i32, until: i32) {
        let (first, last) = (self.first.as_flattened_mut(), self.last.as_flattened_mut());
        let mut left = nodes as usize;
        dispatch!(self.level, simd => for (block, starts) in self.starts.iter().enumerate() {
            for node in bits(block, !above(simd, starts, start)).take(left) {
                (first[node], last[node]) = (first[node].min(from), last[node].max(until));
                left -= 1;
            }
            if left == 0 {
                break;
            }
        });
        self.is_blank = false;
    }
}

/// The `n`th least of `values`, by bisection, if it is below `high`. None is below `low`.
#[inline(always)]
fn nth<S: Simd>(simd: S, values: &[i32], n: u32, mut low: i32, high: i32) -> i32 {
    // Either end is often the answer.
    if low >= high || count_to(simd, values, low) >= n {
        return low.min(high);
    } else if count_to(simd, values, high - 1) < n {
        return high;
    }
    let mut high = high - 1;
    while high - low > 1 {
        let middle = low.midpoint(high);
        let is_enough = count_to(simd, values, middle) >= n;
        (low, high) = std::hint::select_unpredictable(is_enough, (low, middle), (middle, high));
    }
    high
}

/// How many of `values`, which are whole blocks, are at most `bound`.
#[inline(always)]
fn count_to<S: Simd>(simd: S, values: &[i32], bound: i32) -> u32 {
    let mut sums = [S::i32s::splat(simd, 0); 4];
    for vectors in values.chunks_exact(sums.len() * S::i32s::LEN) {
        for (sum, vector) in sums.iter_mut().zip(vectors.chunks_exact(S::i32s::LEN)) {
            // A lane of a mask is -1 where it is true.
            *sum -= S::i32s::from_slice(simd, vector).simd_lt(bound + 1).to_vector();
        }
    }
    (sums[0] + sums[1] + sums[2] + sums[3]).reduce_sum() as u32
}

struct Until<'a> {
    book: &'a Book,
    end: i32,
}

impl Leave for Until<'_> {
    #[inline]
    fn nodes(&self, block: usize, nodes: u64, _: &Need) -> u64 {
        nodes
            & dispatch!(self.book.level, simd => above(simd, &self.book.first[block], self.end - 1))
    }

    fn units(&self, _: usize, _: &Need) -> u32 {
        u32::MAX
    }
}
