//! A tree of outlines over the queue's full blocks, so that a search skips what cannot fit.
//!
//! The outlines of eight blocks are themselves a block of keys, which is outlined in turn. An
//! outline only has to be no larger than its jobs, so it stays valid when they leave. It is redrawn
//! when it has sent a search down in vain, and never otherwise.

use fearless_simd::Simd;

use super::keys::{CORNERS, Keys, LANES, Outline, Probe};

const FANOUT: usize = LANES / CORNERS;

struct Node<const D: usize> {
    children: Keys<D>,
    /// Whether a child has changed since this node was outlined.
    stale: bool,
}

impl<const D: usize> Node<D> {
    const EMPTY: Self = Self { children: Keys::EMPTY, stale: true };

    #[inline(always)]
    fn set(&mut self, child: usize, outline: &Outline<D>) {
        let lanes = child * CORNERS..(child + 1) * CORNERS;
        let columns = self.children.demand.iter_mut().zip(&outline.demand);
        for (column, corners) in columns.chain([(&mut self.children.limit, &outline.limit)]) {
            self.stale |= column[lanes.clone()] != *corners;
            column[lanes.clone()].copy_from_slice(corners);
        }
    }
}

#[derive(Default)]
pub(super) struct Index<const D: usize> {
    /// From the outlines of the blocks up to a single root.
    levels: Vec<Vec<Node<D>>>,
    blocks: usize,
}

impl<const D: usize> Index<D> {
    pub fn clear(&mut self) {
        self.levels.clear();
        self.blocks = 0;
    }

    /// Extends the tree to the first `blocks` blocks. A new one passes every test until outlined.
    #[inline(always)]
    pub fn cover(&mut self, blocks: usize) {
        while self.blocks < blocks {
            self.add_block();
        }
    }

    fn add_block(&mut self) {
        if self.levels.is_empty() {
            self.levels.push(Vec::new());
        } else if self.blocks == FANOUT.pow(self.levels.len() as u32) {
            let mut root = Node::EMPTY;
            root.set(0, &Outline::ANYTHING);
            self.levels.push(vec![root]);
        }
        let mut child = self.blocks;
        for level in &mut self.levels {
            if child / FANOUT == level.len() {
                level.push(Node::EMPTY);
            }
            let node = &mut level[child / FANOUT];
            node.set(child % FANOUT, &Outline::ANYTHING);
            node.stale = true;
            child /= FANOUT;
        }
        self.blocks += 1;
    }

    #[inline(always)]
    pub fn redraw(&mut self, block: usize, outline: &Outline<D>) {
        self.levels[0][block / FANOUT].set(block % FANOUT, outline);
    }

    /// The first block, from `from` on, that may hold a job that fits. The tree must cover at
    /// least one block, and those before `from`.
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S, from: usize, probe: &Probe<D>) -> Option<usize> {
        // A search that goes on starts beside its last block, so that it passes through, and can
        // redraw, each node that misled it.
        let (mut level, mut at, mut skip) = match from.checked_sub(1) {
            Some(last) => (0, last / FANOUT, last % FANOUT + 1),
            None => (self.levels.len() - 1, 0, 0),
        };
        loop {
            let is_root = level + 1 == self.levels.len();
            let node = &mut self.levels[level][at];
            let hits = node.children.matches(simd, probe);
            let ahead = hits.unbounded_shr((skip * CORNERS) as u32);
            if ahead != 0 {
                let child = at * FANOUT + skip + ahead.trailing_zeros() as usize / CORNERS;
                if level == 0 {
                    return Some(child);
                }
                (level, at, skip) = (level - 1, child, 0);
            } else if is_root {
                return None;
            } else {
                if hits == 0 && std::mem::take(&mut node.stale) {
                    let outline = node.children.outline(simd, probe);
                    self.levels[level + 1][at / FANOUT].set(at % FANOUT, &outline);
                }
                (level, at, skip) = (level + 1, at / FANOUT, at % FANOUT + 1);
            }
        }
    }
}
