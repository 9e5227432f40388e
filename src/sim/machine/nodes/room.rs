//! How much each node has of each resource, as columns that SIMD tests 64 nodes at a time.
//!
//! Each block of nodes has a ceiling for each resource, and the ceilings are columns too. A search
//! tests those first, and so skips the full part of a large machine 4,096 nodes at a time.

use fearless_simd::{Level, dispatch};

use super::need::{Amounts, CORES, Need, WIDTH};
use crate::sim::lanes::{LANES, Lanes, above, bits};

/// What a lane beyond the last node has. No request fits it.
const NO_NODE: i32 = -1;

#[derive(Clone)]
pub(in crate::sim) struct Room {
    resources: usize,
    /// For each block, each resource.
    amounts: Vec<Lanes>,
    /// The same for the blocks' ceilings. One is lowered only after it has misled a search.
    ceilings: Vec<Lanes>,
    /// The cores of all nodes that are not overfull.
    cores: i64,
    level: Level,
}

impl Room {
    pub fn new(resources: usize, nodes: impl ExactSizeIterator<Item = Amounts>) -> Self {
        let blocks = nodes.len().div_ceil(LANES);
        let mut room = Self {
            resources,
            amounts: vec![[NO_NODE; LANES]; blocks * resources],
            ceilings: vec![[NO_NODE; LANES]; blocks.div_ceil(LANES) * resources],
            cores: 0,
            level: Level::new(),
        };
        for (node, amounts) in nodes.enumerate() {
            room.add(node, &amounts.map(|amount| amount - NO_NODE));
        }
        room
    }

    #[inline(always)]
    pub fn amount(&self, node: usize, resource: usize) -> i32 {
        self.amounts[node / LANES * self.resources + resource][node % LANES]
    }

    #[inline]
    pub fn amounts(&self, node: usize) -> Amounts {
        let mut amounts = [0; WIDTH];
        for (resource, amount) in amounts[..self.resources].iter_mut().enumerate() {
            *amount = self.amount(node, resource);
        }
        amounts
    }

    /// The cores of all nodes together.
    #[inline]
    pub fn cores(&self) -> i64 {
        self.cores
    }

    /// No node has more cores, memory or GPUs than this.
    pub fn ceiling(&self) -> [i32; 3] {
        std::array::from_fn(|resource| {
            let columns = self.ceilings[resource..].iter().step_by(self.resources);
            columns.map(highest).max().unwrap_or(NO_NODE)
        })
    }

    #[inline]
    pub fn add(&mut self, node: usize, amounts: &Amounts) {
        let (block, before) = (node / LANES, self.amount(node, CORES));
        let columns = &mut self.amounts[block * self.resources..][..self.resources];
        let ceilings = &mut self.ceilings[block / LANES * self.resources..][..self.resources];
        for ((column, ceilings), amount) in columns.iter_mut().zip(ceilings).zip(amounts) {
            column[node % LANES] += amount;
            ceilings[block % LANES] = ceilings[block % LANES].max(column[node % LANES]);
        }
        self.cores += i64::from((before + amounts[CORES]).max(0) - before.max(0));
    }

    #[inline]
    pub fn take(&mut self, node: usize, amounts: &Amounts) {
        let before = self.amount(node, CORES);
        let columns = &mut self.amounts[node / LANES * self.resources..][..self.resources];
        columns.iter_mut().zip(amounts).for_each(|(column, amount)| column[node % LANES] -= amount);
        self.cores += i64::from((before - amounts[CORES]).max(0) - before.max(0));
    }

    /// How many of the request's units fit on a node.
    #[inline(always)]
    pub fn units(&self, node: usize, need: &Need) -> u32 {
        need.units_in(|resource| self.amount(node, resource))
    }

    /// The nodes of one block on which a unit fits.
    #[inline]
    pub fn fitting(&self, block: usize, need: &Need) -> u64 {
        test(self.level, &self.amounts[block * self.resources..][..self.resources], need)
    }

    /// Shows `visit` the nodes of `area` on which a unit fits, block by block, until it says that it
    /// has enough. Returns whether it did.
    #[inline]
    pub fn search(
        &mut self,
        need: &Need,
        area: &[u64],
        mut visit: impl FnMut(&Self, usize, u64) -> bool,
    ) -> bool {
        for group in 0..area.len().div_ceil(LANES) {
            let ceilings = &self.ceilings[group * self.resources..][..self.resources];
            for block in bits(group, test(self.level, ceilings, need)) {
                if area[block] == 0 {
                    continue;
                }
                match self.fitting(block, need) {
                    0 => self.lower_ceilings(block, need),
                    nodes if nodes & area[block] == 0 => {}
                    nodes if visit(self, block, nodes & area[block]) => return true,
                    _ => {}
                }
            }
        }
        false
    }

    /// Whether all of the request fits within `area`.
    #[inline]
    pub fn holds(&mut self, need: &Need, area: &[u64]) -> bool {
        let mut units = 0;
        self.search(need, area, |room, block, nodes| {
            units += room.count(block, nodes, need);
            units >= need.units.into()
        })
    }

    /// The units that fit on those nodes of a block, each of which has room for one.
    #[inline]
    pub fn count(&self, block: usize, nodes: u64, need: &Need) -> u64 {
        match need.flexible {
            true => bits(block, nodes).map(|node| u64::from(self.units(node, need))).sum(),
            false => nodes.count_ones().into(),
        }
    }

    fn lower_ceilings(&mut self, block: usize, need: &Need) {
        let columns = &self.amounts[block * self.resources..];
        let ceilings = &mut self.ceilings[block / LANES * self.resources..];
        dispatch!(self.level, _ => for resource in need.resources() {
            ceilings[resource][block % LANES] = highest(&columns[resource]);
        });
    }
}

#[inline(always)]
fn highest(lanes: &Lanes) -> i32 {
    lanes.iter().fold(i32::MIN, |highest, &amount| highest.max(amount))
}

#[inline]
fn test(level: Level, columns: &[Lanes], need: &Need) -> u64 {
    dispatch!(level, simd => {
        let mut fitting = u64::MAX;
        for resource in need.resources() {
            fitting &= above(simd, &columns[resource], need.unit[resource] - 1);
        }
        fitting
    })
}
