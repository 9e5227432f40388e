//! What the nodes are expected to have free at one later time, and so when one job will fit.
//!
//! The time is a cursor that moves over the running jobs' expected ends, either way. The nodes that
//! would fit the job are kept up to date as it moves and as jobs come and go, so that a reservation
//! is adjusted and not worked out again.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::job::Micros;
use crate::sim::lanes::{self, bits};
use crate::sim::machine::nodes::{Layout, Leave, Need, NodeJob, Nodes, Room, Share, Tenancy, deal};
use crate::sim::units::NEVER;

pub(in crate::sim) struct Outlook {
    layout: Arc<Layout>,
    /// The capacity, less the jobs that are expected to end after `at`.
    later: Room,
    at: Micros,
    ends: BTreeSet<(Micros, u32)>,
    /// The job in view, and the nodes that it must keep within.
    need: Option<Need>,
    area: Vec<u64>,
    /// Those of them with room for a unit at `at`, and how many units they have room for.
    fitting: Vec<u64>,
    units: u64,
    /// A moment before `at`, room for at least this many units is still missing.
    missing: u64,
    /// The first of the fitting nodes, which the job is to have, and its shares if it is flexible.
    reserved: Vec<u64>,
    shares: Vec<Share>,
    is_reserved: bool,
}

impl Outlook {
    pub fn new(layout: &Arc<Layout>) -> Self {
        Self {
            layout: Arc::clone(layout),
            later: layout.capacity.clone(),
            at: Micros::MIN,
            ends: BTreeSet::new(),
            need: None,
            area: layout.nowhere(),
            fitting: layout.nowhere(),
            units: 0,
            missing: 0,
            reserved: layout.nowhere(),
            shares: Vec::new(),
            is_reserved: false,
        }
    }

    /// Takes in the machine's journal, and clears it.
    #[inline]
    pub fn follow(&mut self, machine: &mut Nodes) {
        for change in machine.tenants.journal() {
            let tenancy = &machine.tenants[change.tenant];
            if change.taken {
                self.ends.insert((change.end, change.tenant));
            } else {
                self.ends.remove(&(change.end, change.tenant));
                if change.end >= self.at {
                    let is_flexible = self.need.is_some_and(|need| need.flexible);
                    let most_gained =
                        if is_flexible { u64::MAX } else { tenancy.shares.len() as u64 };
                    self.missing = self.missing.saturating_sub(most_gained);
                }
            }
            if change.end > self.at {
                self.count(tenancy, change.taken);
            }
        }
        machine.tenants.clear_journal();
    }

    /// Makes a job's shares `taken` at the cursor, or free.
    #[inline]
    fn count(&mut self, tenancy: &Tenancy, taken: bool) {
        for &share in &tenancy.shares {
            let (node, held) = (share.node as usize, self.layout.held(&tenancy.need, share));
            let need = self.need.as_ref().filter(|_| lanes::contains(&self.area, node));
            let units = |later: &Room| need.map_or(0, |need| later.units(node, need));
            let before = units(&self.later);
            match taken {
                true => self.later.take(node, &held),
                false => self.later.add(node, &held),
            }
            let after = units(&self.later);
            if after != before {
                self.units = self.units + u64::from(after) - u64::from(before);
                match after {
                    0 => lanes::remove(&mut self.fitting, node),
                    _ => lanes::insert(&mut self.fitting, node),
                }
                self.is_reserved = false;
            }
        }
    }

    /// When a job is expected to fit, if ever. An overdue job is expected to end at once.
    pub fn start_of(&mut self, job: &NodeJob, machine: &Nodes, now: Micros) -> Option<Micros> {
        let (need, class) =
            (machine.need(&job.demand.shape), machine.classes.of(&job.demand.shape));
        if machine.is_open() {
            return self.seek(machine, &need, &class.places.nodes, now);
        }
        let (at, area) =
            machine.earliest(job, NEVER, |area, from, _| self.seek(machine, &need, area, from))?;
        self.seek(machine, &need, &area, at)
    }

    /// Moves the cursor to the earliest time, from `floor` on, at which `need` fits within `area`.
    fn seek(
        &mut self,
        machine: &Nodes,
        need: &Need,
        area: &[u64],
        floor: Micros,
    ) -> Option<Micros> {
        if self.need.as_ref() != Some(need) || self.area != area {
            self.look_at(need, area);
        }
        let wanted = u64::from(need.units);
        if self.at >= floor && self.units >= wanted && self.missing > 0 {
            return Some(self.at);
        }
        self.missing = 0;
        while self.units >= wanted && self.at > floor {
            let last = self.ends.range(..=(self.at, u32::MAX)).next_back();
            match last.filter(|&&(end, _)| end > floor) {
                Some(&(end, _)) => self.cross(machine, end, true),
                None => self.at = floor,
            }
        }
        while self.units < wanted || self.at < floor {
            let next = self.ends.range((self.at + 1, 0)..).next().map(|&(end, _)| end);
            if self.at < floor && next.is_none_or(|end| end > floor) {
                (self.at, self.missing) = (floor, 0);
            } else {
                self.missing = wanted.saturating_sub(self.units);
                self.cross(machine, next?, false);
            }
        }
        Some(self.at)
    }

    /// Moves the cursor over the jobs that end at `end`: `back` to just before it, or on to it.
    #[inline]
    fn cross(&mut self, machine: &Nodes, end: Micros, back: bool) {
        let ends = std::mem::take(&mut self.ends);
        for &(_, tenant) in ends.range((end, 0)..).take_while(|it| it.0 == end) {
            self.count(&machine.tenants[tenant], back);
        }
        (self.ends, self.at) = (ends, end - Micros::from(back));
    }

    fn look_at(&mut self, need: &Need, area: &[u64]) {
        self.area.copy_from_slice(area);
        self.fitting.fill(0);
        (self.need, self.units, self.missing, self.is_reserved) = (Some(*need), 0, 0, false);
        self.later.search(need, area, |later, block, nodes| {
            self.fitting[block] = nodes;
            self.units += later.count(block, nodes, need);
            false
        });
    }

    /// Sets aside, by first fit, nodes for the job whose start was last found. `freed` is shown each
    /// node that was set aside before and no longer is.
    pub fn reserve(&mut self, mut freed: impl FnMut(usize)) {
        let Some(need) = self.need.filter(|need| need.flexible || !self.is_reserved) else {
            return;
        };
        self.is_reserved = true;
        if need.flexible {
            let rooms =
                || lanes::members(&self.fitting).map(|it| (it, self.later.units(it, &need)));
            self.shares.clear();
            deal(
                &need,
                rooms().find(|it| it.1 == need.units).into_iter().chain(rooms()),
                &mut self.shares,
            );
            self.reserved.fill(0);
            self.shares.iter().for_each(|it| lanes::insert(&mut self.reserved, it.node as usize));
            return;
        }
        let mut left = need.units;
        for (block, (reserved, &fitting)) in self.reserved.iter_mut().zip(&self.fitting).enumerate()
        {
            let nodes = match fitting.count_ones() <= left {
                true => fitting,
                false => {
                    bits(0, fitting).take(left as usize).fold(0, |word, lane| word | 1 << lane)
                }
            };
            left -= nodes.count_ones();
            bits(block, *reserved & !nodes).for_each(&mut freed);
            *reserved = nodes;
        }
    }

    /// What a node has left at the cursor, once the job in view has its share.
    #[inline]
    pub fn extra(&self, node: usize) -> impl Fn(usize) -> i32 {
        let need = self.need.as_ref().filter(|_| lanes::contains(&self.reserved, node));
        let held = need.map(|need| {
            let at = self.shares.partition_point(|share| (share.node as usize) < node);
            let units = if need.flexible { self.shares[at].units } else { 1 };
            self.layout.held(need, Share { node: node as u32, units })
        });
        move |resource| self.later.amount(node, resource) - held.map_or(0, |held| held[resource])
    }
}

/// Leave to run past the cursor, wherever that leaves the job in view its place.
impl Leave for Outlook {
    #[inline]
    fn nodes(&self, block: usize, nodes: u64, need: &Need) -> u64 {
        let mut shared = nodes & self.reserved[block];
        let Some(head) = self.need.as_ref().filter(|_| shared != 0) else { return nodes };
        let whole = if head.is_exclusive() { u64::MAX } else { self.layout.exclusive[block] };
        shared &= !whole & self.later.fitting(block, &need.beside(head));
        if head.flexible || !self.layout.is_regular {
            let has_room = |&node: &usize| need.units_in(self.extra(node)) > 0;
            shared = bits(block, shared).filter(has_room).fold(0, |word, it| word | 1 << (it % 64));
        }
        nodes & !self.reserved[block] | shared
    }

    fn units(&self, node: usize, need: &Need) -> u32 {
        need.units_in(self.extra(node))
    }
}
