//! Which of the nodes that have room a job gets.

use super::job_types::JobTypes;
use super::need::{CORES, Need, Share};
use super::room::Room;
use crate::sim::Placement;
use crate::sim::lanes::bits;

/// What a plan adds to the test of whether there is room now.
pub(in crate::sim) trait Leave {
    /// Those of a block's `nodes` that may take a unit.
    fn nodes(&self, block: usize, nodes: u64, need: &Need) -> u64;

    /// The most units that one of those may take.
    fn units(&self, node: usize, need: &Need) -> u32;
}

/// A set of nodes gives leave to use all of each.
impl Leave for [u64] {
    #[inline]
    fn nodes(&self, block: usize, nodes: u64, _: &Need) -> u64 {
        nodes & self[block]
    }

    fn units(&self, _: usize, _: &Need) -> u32 {
        u32::MAX
    }
}

/// Leave to use whatever is free.
pub(in crate::sim) struct Anywhere;

impl Leave for Anywhere {
    #[inline]
    fn nodes(&self, _: usize, nodes: u64, _: &Need) -> u64 {
        nodes
    }

    fn units(&self, _: usize, _: &Need) -> u32 {
        u32::MAX
    }
}

pub(in crate::sim) struct Placer {
    pub rule: Placement,
    pub job_types: JobTypes,
    /// The last place found, in order of node.
    pub chosen: Vec<Share>,
    /// The blocks that have room, with their nodes that do.
    found: Vec<(usize, u64)>,
    scored: Vec<(i32, u32)>,
}

impl Placer {
    pub(super) fn new(rule: Placement, job_types: JobTypes) -> Self {
        Self { rule, job_types, chosen: Vec::new(), found: Vec::new(), scored: Vec::new() }
    }

    /// Finds a place for all of a request within `area`, or none. A flexible one gets a single node
    /// if any has room.
    #[inline]
    pub fn choose<L: Leave + ?Sized>(
        &mut self,
        room: &mut Room,
        need: &Need,
        area: &[u64],
        leave: &L,
    ) -> bool {
        if need.flexible && self.gather(room, &need.over(1), area, leave) {
            self.chosen[0].units = need.units;
            return true;
        }
        self.gather(room, need, area, leave)
    }

    #[inline]
    fn gather<L: Leave + ?Sized>(
        &mut self,
        room: &mut Room,
        need: &Need,
        area: &[u64],
        leave: &L,
    ) -> bool {
        let units = |room: &Room, node| match need.flexible {
            true => room.units(node, need).min(leave.units(node, need)),
            false => 1,
        };
        let (in_order, mut total) = (self.rule == Placement::FirstFit, 0);
        self.found.clear();
        room.search(need, area, |room, block, nodes| {
            let nodes = leave.nodes(block, nodes, need);
            self.found.push((block, nodes));
            total += match need.flexible {
                true => bits(block, nodes).map(|node| u64::from(units(room, node))).sum(),
                false => u64::from(nodes.count_ones()),
            };
            in_order && total >= need.units.into()
        });
        if total < need.units.into() {
            return false;
        }

        let nodes = self.found.iter().flat_map(|&(block, nodes)| bits(block, nodes));
        self.chosen.clear();
        if in_order {
            deal(need, nodes.map(|node| (node, units(room, node))), &mut self.chosen);
            return true;
        }
        let score = |node| match self.rule {
            Placement::Spread => -room.amount(node, CORES),
            Placement::BestFit => self.job_types.score(|at| room.amount(node, at) - need.unit[at]),
            _ => room.amount(node, CORES),
        };
        self.scored.clear();
        self.scored.extend(nodes.map(|node| (score(node), node as u32)));
        let most = self.scored.len().min(need.units as usize);
        let (best, ..) = self.scored.select_nth_unstable(most - 1);
        best.sort_unstable();
        let best = self.scored[..most].iter().map(|&(_, node)| node as usize);
        deal(need, best.map(|node| (node, units(room, node))), &mut self.chosen);
        self.chosen.sort_unstable();
        true
    }
}

/// Gives each node in turn as many units as it has room for, until all are dealt.
#[inline]
pub(in crate::sim) fn deal(
    need: &Need,
    nodes: impl Iterator<Item = (usize, u32)>,
    shares: &mut Vec<Share>,
) {
    let mut left = need.units;
    for (node, room) in nodes.filter(|&(_, room)| room > 0) {
        shares.push(Share { node: node as u32, units: room.min(left) });
        left -= room.min(left);
        if left == 0 {
            return;
        }
    }
}
