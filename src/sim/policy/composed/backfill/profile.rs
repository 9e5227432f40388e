//! A plan that counts every resource of every node: the running jobs, and any reservations.

use std::sync::Arc;

use super::steps::Steps;
use crate::job::Micros;
use crate::sim::lanes::{self, bits};
use crate::sim::machine::nodes::{CORES, Change, Layout, Leave, Need, NodeJob, Nodes, Share, deal};
use crate::sim::units::{END_OF_TIME, NEVER};

/// A job's place in a plan.
#[derive(Clone)]
pub(super) struct Slot {
    pub need: Need,
    pub start: Micros,
    pub end: Micros,
    pub shares: Vec<Share>,
}

pub(super) struct Profile {
    layout: Arc<Layout>,
    nodes: Vec<Steps>,
    /// The cores of all nodes together, which rule out most times at a fraction of the cost.
    total: Option<Steps>,
    /// Until then some node may be overfull, which hides the free cores of others from the total.
    overfull_until: Micros,
    /// Counts the times that room was given back, and holds the count at each node's last.
    frees: u64,
    freed: Vec<u64>,
}

/// A job of no length still needs room at the instant of its start.
fn length(job: &NodeJob) -> Micros {
    job.limit.max(1)
}

#[inline(always)]
fn units(need: &Need, amounts: &[i64]) -> u32 {
    need.units_in(|resource| amounts[resource].max(-1) as i32)
}

impl Profile {
    /// A plan that will hold reservations needs to be `searched`.
    pub fn new(layout: &Arc<Layout>, searched: bool) -> Self {
        let capacity =
            |node| (0..layout.resources()).map(move |at| layout.capacity.amount(node, at).into());
        Self {
            layout: Arc::clone(layout),
            nodes: (0..layout.nodes()).map(|node| Steps::new(capacity(node).collect())).collect(),
            total: (searched && layout.nodes() > 1)
                .then(|| Steps::new(vec![layout.capacity.cores()])),
            overfull_until: Micros::MIN,
            frees: 1,
            freed: vec![1; layout.nodes()],
        }
    }

    /// Takes in one entry of the machine's journal.
    pub fn follow(&mut self, change: Change, machine: &Nodes, now: Micros) {
        let tenancy = &machine.tenants[change.tenant];
        let span = (now, change.end.max(tenancy.start + 1));
        if tenancy.shares.iter().any(|share| machine.free.amount(share.node as usize, CORES) < 0) {
            self.overfull_until = self.overfull_until.max(span.1);
        }
        self.change(&tenancy.need, &tenancy.shares, span, change.taken, now);
    }

    /// Makes a slot `taken`, or gives it back.
    pub fn hold(&mut self, slot: &Slot, taken: bool, now: Micros) {
        self.change(&slot.need, &slot.shares, (slot.start, slot.end), taken, now);
    }

    fn change(
        &mut self,
        need: &Need,
        shares: &[Share],
        (from, until): (Micros, Micros),
        taken: bool,
        now: Micros,
    ) {
        let (sign, mut cores) = (if taken { -1 } else { 1 }, 0);
        for &share in shares {
            let held = self.layout.held(need, share);
            self.nodes[share.node as usize].add(now, from, until, |at| sign * i64::from(held[at]));
            cores += sign * i64::from(held[CORES]);
        }
        if let Some(total) = &mut self.total {
            total.add(now, from, until, |_| cores);
        }
    }

    /// Notes that these nodes may have room that they did not.
    pub fn note_freed(&mut self, shares: &[Share]) {
        self.frees += 1;
        shares.iter().for_each(|share| self.freed[share.node as usize] = self.frees);
    }

    /// A mark for [`find`](Self::find), of all that has been freed so far.
    pub fn mark(&self) -> u64 {
        self.frees
    }

    /// When a node first has room for a unit, in a plan that holds only running jobs.
    #[inline]
    pub fn ready(&self, node: usize, need: &Need) -> Micros {
        self.nodes[node].first(|amounts| {
            need.resources().fold(true, |all, at| all & (amounts[at] >= need.unit[at].into()))
        })
    }

    /// Whether the job can start now without disturbing the plan. If so, the machine has its place.
    pub fn place_now(&self, job: &NodeJob, machine: &mut Nodes, now: Micros) -> bool {
        machine.place(job, &Span { profile: self, from: now, until: now + length(job) })
    }

    /// The job's earliest slot before `before`, given that it had none when the plan was at `mark`.
    pub fn find(
        &self,
        job: &NodeJob,
        machine: &mut Nodes,
        now: Micros,
        before: Micros,
        mark: u64,
    ) -> Option<Slot> {
        let (need, length) = (machine.need(&job.demand.shape), length(job));
        let seek =
            |area: &[u64], from, before| self.earliest(&need, area, from, before, length, mark);
        let (start, area) = machine.earliest(job, before.min(END_OF_TIME + 1), seek)?;
        let area = area.into_owned();
        let mut slot = Slot { need, start, end: start + length, shares: Vec::new() };
        if start == now && self.place_now(job, machine, now) {
            slot.shares.extend_from_slice(machine.chosen());
        } else {
            let span = Span { profile: self, from: start, until: slot.end };
            let rooms = || lanes::members(&area).map(|node| (node, span.units(node, &need)));
            let whole = need.flexible.then(|| rooms().find(|it| it.1 == need.units)).flatten();
            deal(&need, whole.into_iter().chain(rooms()), &mut slot.shares);
        }
        Some(slot)
    }

    fn earliest(
        &self,
        need: &Need,
        area: &[u64],
        from: Micros,
        before: Micros,
        length: Micros,
        mark: u64,
    ) -> Option<Micros> {
        let cores = i64::from(need.unit[CORES]) * i64::from(need.units);
        let from = match &self.total {
            Some(total) if from >= self.overfull_until => {
                total.earliest(from, before, length, |it| it[0] >= cores)?
            }
            _ => from,
        };
        let on = |node: usize, before| {
            self.nodes[node].earliest(from, before, length, |it| units(need, it) > 0)
        };
        let mut freed = lanes::members(area).filter(|&node| self.freed[node] > mark);
        if need.units > 1 {
            freed.find_map(|node| on(node, before))?;
            return self.sweep(need, area, from, before, length);
        }
        let mut best = None;
        for node in freed {
            best = on(node, best.unwrap_or(before)).or(best);
            if best == Some(from) {
                break;
            }
        }
        best
    }

    /// The earliest start at which the nodes have room for all units between them.
    ///
    /// Under each node's steps lie nested rectangles, each a span of time with room for some units
    /// more. One that is long enough adds its units to the starts that keep the job inside it.
    fn sweep(
        &self,
        need: &Need,
        area: &[u64],
        from: Micros,
        before: Micros,
        length: Micros,
    ) -> Option<Micros> {
        let (mut changes, mut open) = (Vec::new(), Vec::<(Micros, u32)>::new());
        for node in lanes::members(area) {
            let steps = self.nodes[node].from(from).take_while(|it| it.0 < before + length);
            for (time, height) in steps.map(|it| (it.0, units(need, it.2))).chain([(NEVER, 0)]) {
                let mut begins = time;
                while let Some((since, top)) = open.pop_if(|&mut (_, top)| top > height) {
                    let more = i64::from(top - open.last().map_or(0, |it| it.1).max(height));
                    if since < before && time - length >= since {
                        changes.extend([(since, more), (time - length + 1, -more)]);
                    }
                    begins = since;
                }
                if height > open.last().map_or(0, |it| it.1) {
                    open.push((begins, height));
                }
            }
        }
        changes.sort_unstable();
        let mut room = 0;
        changes.into_iter().find_map(|(time, more)| {
            room += more;
            (room >= need.units.into()).then_some(time)
        })
    }
}

/// Leave to use what a plan has free throughout a period.
struct Span<'a> {
    profile: &'a Profile,
    from: Micros,
    until: Micros,
}

impl Leave for Span<'_> {
    fn nodes(&self, block: usize, nodes: u64, need: &Need) -> u64 {
        let fitting = bits(block, nodes).filter(|&node| self.units(node, need) > 0);
        fitting.fold(0, |word, node| word | 1 << (node % 64))
    }

    #[inline]
    fn units(&self, node: usize, need: &Need) -> u32 {
        let mut steps = self.profile.nodes[node].from(self.from).take_while(|it| it.0 < self.until);
        let least =
            |least: u32, step: (_, _, _)| Some(least.min(units(need, step.2))).filter(|&it| it > 0);
        steps.try_fold(u32::MAX, least).unwrap_or(0)
    }
}
