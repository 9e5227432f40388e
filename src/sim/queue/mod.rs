//! The waiting jobs, in order, and the search for the first that fits a gap.
//!
//! Jobs sit in fixed blocks, so the queue grows without copying them. One that leaves makes a hole,
//! and holes are closed in bulk.

mod block;
mod index;
mod keys;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, Simd, dispatch};

use super::units::{Amounts, NEVER, PoolJob};
use crate::job::Micros;
use block::Block;
use index::Index;
use keys::{LANES, LongLimits, Probe};

/// Up to this many blocks are quicker to test one by one than through the index.
const SHALLOW: usize = 4;
/// A queue may have as many holes as jobs, up to this many. Beyond, it may have one in sixteen.
const CHEAP_HOLES: usize = 1 << 16;

/// Room for backfilling: a job fits if it needs no more than is `free`, and either its limit is
/// within the `window` or it needs no more than `extra`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap<const D: usize> {
    free: Amounts<D>,
    window: Micros,
    extra: Amounts<D>,
}

impl<const D: usize> Gap<D> {
    #[inline]
    pub fn new(free: Amounts<D>, window: Micros, extra: Amounts<D>) -> Self {
        Self { free, window, extra: extra.min(free) }
    }

    /// Room for a job of any length.
    #[inline]
    fn endless(free: Amounts<D>) -> Self {
        Self::new(free, NEVER, free)
    }

    #[inline]
    fn admits(&self, demand: Amounts<D>, limit: Micros) -> bool {
        demand.within(self.extra) | (demand.within(self.free) & (limit <= self.window))
    }

    /// Whether every job that fits `other` fits this.
    #[inline]
    fn contains(&self, other: &Self) -> bool {
        self.admits(other.free, other.window) & self.admits(other.extra, NEVER)
    }
}

/// The place of a job in the queue, until the next push.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot(usize);

struct Page<const D: usize> {
    block: Box<Block<D>>,
    /// A bit for each lane that holds a job.
    live: u64,
    /// Whether the index could have a tighter outline of the block.
    stale: bool,
}

pub(super) struct Queue<const D: usize> {
    pages: Vec<Page<D>>,
    index: Index<D>,
    /// The slot of the first job, or `tail` if there is none.
    head: usize,
    /// The slot of the next job pushed.
    tail: usize,
    len: usize,
    /// The last gap searched for, and a slot before which no job fits it. Jobs only join at the
    /// back, so a search for that gap or a smaller one starts there.
    searched: (Gap<D>, usize),
    /// The least demand for each resource since the holes were last closed.
    smallest: Amounts<D>,
    long_limits: LongLimits,
    level: Level,
}

impl<const D: usize> Default for Queue<D> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            index: Index::default(),
            head: 0,
            tail: 0,
            len: 0,
            searched: (Gap::endless(Amounts::ZERO), 0),
            smallest: Amounts([i64::MAX; D]),
            long_limits: LongLimits::default(),
            level: Level::new(),
        }
    }
}

impl<const D: usize> Queue<D> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn front(&self) -> Option<PoolJob<D>> {
        (self.len > 0).then(|| self.get(self.head))
    }

    #[inline]
    pub fn push(&mut self, job: &PoolJob<D>) {
        if self.tail == self.pages.len() * LANES {
            self.make_room();
        }
        let page = &mut self.pages[self.tail / LANES];
        page.block.set(self.tail % LANES, job);
        page.live |= 1 << (self.tail % LANES);
        self.smallest = self.smallest.min(job.demand);
        self.long_limits.note(job.limit);
        self.tail += 1;
        self.len += 1;
    }

    /// Drops the first job. There must be one.
    #[inline]
    pub fn pop_front(&mut self) {
        self.vacate(self.head);
    }

    #[inline]
    pub fn remove(&mut self, Slot(slot): Slot) -> PoolJob<D> {
        let job = self.get(slot);
        self.vacate(slot);
        job
    }

    /// Whether any job might fit in `free`. A deep queue nearly always has one, and is not searched.
    #[inline]
    pub fn may_fit(&mut self, free: Amounts<D>) -> bool {
        if self.len > SHALLOW * LANES {
            return self.smallest.within(free);
        }
        self.find(&Gap::endless(free)).is_some()
    }

    /// The first job that fits the gap.
    #[inline]
    pub fn find(&mut self, gap: &Gap<D>) -> Option<Slot> {
        if !self.smallest.within(gap.free) {
            return None;
        }
        let (last_gap, cleared) = &self.searched;
        let from = if last_gap.contains(gap) { self.head.max(*cleared) } else { self.head };
        if from == self.tail {
            return None;
        }
        let found = dispatch!(self.level, simd => self.search(simd, from, gap));
        self.searched = (*gap, found.unwrap_or(self.tail));
        found.map(Slot)
    }

    /// The first job that fits the gap, given that none before `from` does.
    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, from: usize, gap: &Gap<D>) -> Option<usize> {
        let probe = Probe::new(gap, &self.long_limits);
        // The last block may still grow, so it stays out of the index.
        let (mut at, last) = (from / LANES, self.pages.len() - 1);
        let indexed = last - at >= SHALLOW;
        if indexed {
            self.index.cover(last);
            if from == self.head {
                at = self.index.next(simd, 0, &probe).unwrap_or(last);
            }
        }
        loop {
            let page = &mut self.pages[at];
            let mut hits = page.block.keys.matches(simd, &probe) & page.live;
            while hits != 0 {
                let lane = hits.trailing_zeros() as usize;
                let job = page.block.get(lane);
                if gap.admits(job.demand, job.limit) {
                    return Some(at * LANES + lane);
                }
                hits &= hits - 1;
            }
            if at == last {
                return None;
            }
            if !indexed {
                at += 1;
                continue;
            }
            if std::mem::take(&mut page.stale) {
                self.index.redraw(at, &page.block.keys.outline(simd, &probe));
            }
            at = self.index.next(simd, at + 1, &probe).unwrap_or(last);
        }
    }

    #[inline]
    fn get(&self, slot: usize) -> PoolJob<D> {
        self.pages[slot / LANES].block.get(slot % LANES)
    }

    #[inline]
    fn vacate(&mut self, slot: usize) {
        let page = &mut self.pages[slot / LANES];
        page.block.vacate(slot % LANES);
        page.live &= !(1 << (slot % LANES));
        page.stale = true;
        self.len -= 1;
        if self.len == 0 {
            self.head = self.tail;
            return;
        }
        let mut at = self.head / LANES;
        while self.pages[at].live == 0 {
            at += 1;
        }
        self.head = at * LANES + self.pages[at].live.trailing_zeros() as usize;
    }

    /// Makes the slot at `tail` exist.
    #[inline(never)]
    fn make_room(&mut self) {
        let allowed = self.len.min(CHEAP_HOLES).max(self.len / 16);
        if self.tail - self.len > allowed {
            let spent = self.head / LANES;
            self.pages.drain(..spent);
            self.head -= spent * LANES;
            self.tail -= spent * LANES;
            if self.tail - self.len > allowed / 2 {
                self.close_holes();
            }
            self.pages.iter_mut().for_each(|page| page.stale = true);
            self.index.clear();
            self.searched.1 = 0;
        }
        if self.tail == self.pages.len() * LANES {
            self.pages.push(Page { block: Box::new(Block::EMPTY), live: 0, stale: true });
        }
    }

    fn close_holes(&mut self) {
        (self.head, self.tail, self.smallest) = (0, 0, Amounts([i64::MAX; D]));
        self.long_limits = LongLimits::default();
        for at in 0..self.pages.len() {
            let mut live = std::mem::take(&mut self.pages[at].live);
            while live != 0 {
                let job = self.pages[at].block.get(live.trailing_zeros() as usize);
                live &= live - 1;
                self.len -= 1;
                self.push(&job);
            }
        }
        self.pages.truncate(self.tail.div_ceil(LANES));
    }
}
