//! The questions that policies ask of the nodes: where a job fits now, where it may go later, and
//! why it cannot start.

use std::borrow::Cow;

use super::need::{CORES, GPUS, MEMORY, NodeJob, Shape, Share};
use super::place::{Anywhere, Leave, deal};
use super::room::Room;
use super::{Need, Nodes};
use crate::job::Micros;
use crate::sim::units::NEVER;
use crate::sim::{Cause, Rejection, lanes};

/// How far below zero warm starts may take a node: five times its size, at the least.
const MOST_OVERFULL: i32 = -(1 << 30);

impl Nodes {
    #[inline]
    pub fn need(&self, shape: &Shape) -> Need {
        self.classes.need(shape, &self.layout)
    }

    /// Whether a job may use any of its nodes together, at any time.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.closures.is_empty() && self.layout.domains.is_empty()
    }

    /// Whether a quota or a licence holds the job back.
    #[inline]
    pub fn is_held(&self, shape: &Shape) -> bool {
        self.gates.any && self.gates.hold(shape, self.classes.of(shape)).is_some()
    }

    /// Finds the job a place now, of those that it has `leave` to use, in the first domain that has
    /// one. Quotas and licences are not looked at.
    #[inline]
    pub fn place<L: Leave + ?Sized>(&mut self, job: &NodeJob, leave: &L) -> bool {
        if job.demand.shape.cores() > self.free.cores() {
            return false;
        }
        let (need, class) = (self.need(&job.demand.shape), self.classes.of(&job.demand.shape));
        if self.is_open() {
            return self.placer.choose(&mut self.free, &need, &class.places.nodes, leave);
        }
        self.place_in(None, job, leave)
    }

    /// The same, as if the nodes had that `room` in place of what is free.
    pub fn place_in<L: Leave + ?Sized>(
        &mut self,
        room: Option<&mut Room>,
        job: &NodeJob,
        leave: &L,
    ) -> bool {
        let (need, open) =
            (self.need(&job.demand.shape), self.open(&job.demand.shape, self.now, job.limit));
        let room = room.unwrap_or(&mut self.free);
        each_domain(&self.layout.domains, &open)
            .any(|area| self.placer.choose(room, &need, &area, leave))
    }

    /// The place last found.
    pub fn chosen(&self) -> &[Share] {
        &self.placer.chosen
    }

    /// Takes `shares` as the job's place, if they are free and their nodes are open to it.
    pub fn assign(&mut self, job: &NodeJob, shares: &[Share]) -> bool {
        let (need, open) =
            (self.need(&job.demand.shape), self.open(&job.demand.shape, self.now, job.limit));
        self.placer.chosen.clear();
        self.placer.chosen.extend_from_slice(shares);
        shares.iter().all(|&Share { node, units }| {
            lanes::contains(&open, node as usize) && self.free.units(node as usize, &need) >= units
        })
    }

    /// The nodes on which a job may start at `start`, as far as is known now.
    fn open(&self, shape: &Shape, start: Micros, length: Micros) -> Vec<u64> {
        let class = self.classes.of(shape);
        let mut open = class.places.nodes.clone();
        self.closures.close(&mut open, &class.request.reservation, start, length);
        open
    }

    /// The earliest start before `before`, and the nodes that the job must then keep within.
    ///
    /// `seek` is asked for the earliest start within some nodes, from one instant and before
    /// another: once for each domain, in each period over which the same nodes are open.
    pub fn earliest(
        &self,
        job: &NodeJob,
        before: Micros,
        mut seek: impl FnMut(&[u64], Micros, Micros) -> Option<Micros>,
    ) -> Option<(Micros, Cow<'_, [u64]>)> {
        let (shape, mut from) = (&job.demand.shape, self.now);
        if self.is_open() {
            let area = &self.classes.of(shape).places.nodes;
            return seek(area, from, before).filter(|&at| at < before).map(|at| (at, area.into()));
        }
        let reservation = &self.classes.of(shape).request.reservation;
        while from < before {
            let turn = self.closures.next_turn(reservation, from, job.limit);
            let mut best: Option<(Micros, Vec<u64>)> = None;
            for area in each_domain(&self.layout.domains, &self.open(shape, from, job.limit)) {
                let until = best.as_ref().map_or(turn.min(before), |(start, _)| *start);
                best =
                    seek(&area, from, until).filter(|&at| at < until).map(|at| (at, area)).or(best);
            }
            if let Some((start, area)) = best {
                return Some((start, area.into()));
            }
            from = turn;
        }
        None
    }

    pub(super) fn why_never(&mut self, job: &NodeJob) -> Option<Rejection> {
        let shape = &job.demand.shape;
        let (need, class) = (self.need(shape), self.classes.of(shape));
        if let Some(why) = class.places.rejection.or_else(|| self.gates.rejection(shape, class)) {
            return Some(why);
        }
        if let Some(partition) = &class.places.partition {
            let too_wide =
                !shape.flexible && partition.max_nodes.is_some_and(|most| shape.units > most);
            if too_wide || job.demand.limit > partition.max_time.unwrap_or(NEVER) {
                return Some(Rejection::Partition);
            }
        }
        let (domains, empty) = (&self.layout.domains, &mut self.empty);
        let mut holds = |nodes: &[u64]| match domains.is_empty() {
            true => empty.holds(&need, nodes),
            false => each_domain(domains, nodes).any(|area| empty.holds(&need, &area)),
        };
        if !holds(&class.places.nodes) {
            return Some(match short_of(&self.empty, shape, &self.layout.up) {
                Some(Cause::Cores) => Rejection::Cores,
                Some(Cause::Memory) => Rejection::Memory,
                Some(Cause::Gpus) => Rejection::Gpus,
                _ => Rejection::Nodes,
            });
        }
        if self.closures.is_empty() {
            return None;
        }
        let mut left = class.places.nodes.clone();
        self.closures.close_for_good(&mut left, &class.request.reservation);
        (!holds(&left)).then_some(Rejection::Retired)
    }

    pub(super) fn why_waiting(&mut self, shape: &Shape) -> Cause {
        if let Some(cause) = self.gates.hold(shape, self.classes.of(shape)) {
            return cause;
        }
        let (need, open) = (self.need(shape), self.open(shape, self.now, 0));
        if each_domain(&self.layout.domains, &open).any(|area| self.free.holds(&need, &area)) {
            return Cause::Reservation;
        }
        short_of(&self.free, shape, &open).unwrap_or(Cause::Fragmentation)
    }

    /// Finds a place for a job that is running already. If none has room, it overfills the nodes of
    /// its queue that have most cores free.
    pub(super) fn place_anyway(&mut self, job: &NodeJob) {
        let shape = &job.demand.shape;
        let (need, suited) = (self.need(shape), &self.classes.of(shape).places.nodes);
        let area = if lanes::is_empty(suited) { &self.layout.up } else { suited };
        if self.placer.choose(&mut self.free, &need, area, &Anywhere) {
            return;
        }
        let mut nodes: Vec<_> = lanes::members(area).collect();
        nodes.sort_by_key(|&node| std::cmp::Reverse(self.free.amount(node, CORES)));
        let chosen = &mut self.placer.chosen;
        chosen.clear();
        deal(
            &need,
            nodes.into_iter().map(|node| (node, self.empty.units(node, &need).max(1))),
            chosen,
        );
        chosen.sort_unstable();
        for share in chosen {
            let (held, free) =
                (self.layout.held(&need, *share), self.free.amounts(share.node as usize));
            if free.iter().zip(held).any(|(free, held)| free.saturating_sub(held) < MOST_OVERFULL) {
                share.units = 0;
            }
        }
    }
}

/// The part of `nodes` that lies in each domain, or all of them if there are no domains.
fn each_domain<'a>(
    domains: &'a [Vec<u64>],
    nodes: &'a [u64],
) -> impl Iterator<Item = Vec<u64>> + 'a {
    let within = move |domain: &Vec<u64>| domain.iter().zip(nodes).map(|(a, b)| a & b).collect();
    let whole = domains.is_empty().then(|| nodes.to_vec());
    domains.iter().map(within).filter(|area: &Vec<u64>| !lanes::is_empty(area)).chain(whole)
}

/// The first resource of which the nodes of `area` have too little between them.
fn short_of(room: &Room, shape: &Shape, area: &[u64]) -> Option<Cause> {
    let is_short = |resource: usize| {
        let mut wanted = i64::from(shape.unit[resource]) * i64::from(shape.units);
        let mut amounts = lanes::members(area).map(|node| room.amount(node, resource).max(0));
        wanted > 0
            && amounts.all(|amount| {
                wanted -= i64::from(amount);
                wanted > 0
            })
    };
    let causes = [(CORES, Cause::Cores), (MEMORY, Cause::Memory), (GPUS, Cause::Gpus)];
    causes.into_iter().find(|&(resource, _)| is_short(resource)).map(|(_, cause)| cause)
}
