//! EASY backfilling on nodes.
//!
//! After a pass no waiting job can start. So in the next, a job can only if it is new, or would use
//! a node that has gained room or left the reservation. Those few nodes bound the search.

use std::sync::Arc;

use super::super::line::{Gap, GroupId};
use super::{Backfiller, Desk, Outlook};
use crate::job::Micros;
use crate::sim::lanes;
use crate::sim::machine::nodes::{Anywhere, Layout, NodeJob};
use crate::sim::units::NEVER;

pub(super) struct Easy {
    outlook: Outlook,
    /// The position and limit of the last pass's head.
    head: Option<(u64, Micros)>,
    /// Its shadow time. There is none until some job has fitted, and had to be held to it.
    shadow: Option<Micros>,
    /// The nodes that have gained room since the last pass.
    opened: Vec<usize>,
    /// The groups that might still start in this pass.
    hopeful: Vec<u64>,
}

impl Easy {
    pub fn new(layout: &Arc<Layout>) -> Self {
        let (opened, hopeful) = Default::default();
        Self { outlook: Outlook::new(layout), head: None, shadow: None, opened, hopeful }
    }

    fn reserve(&mut self, head: &NodeJob, desk: &mut Desk<'_, '_>) -> Micros {
        let now = desk.now;
        let shadow = self.outlook.start_of(head, desk.machine(), now);
        if shadow.is_some() {
            self.outlook.reserve(&desk.machine().free, |node| self.opened.push(node));
        }
        *self.shadow.insert(shadow.unwrap_or(NEVER))
    }

    /// Whether more has changed since the last pass than the room on the nodes that have opened.
    fn starts_afresh(&mut self, head: &NodeJob, desk: &mut Desk<'_, '_>) -> bool {
        let is_same =
            self.head.replace((head.position, head.limit)) == Some((head.position, head.limit));
        let (news, machine) = (desk.news, desk.machine());
        let may_free_others =
            (machine.gates.any || head.demand.shape.flexible) && !self.opened.is_empty();
        let afresh = !is_same || !machine.is_open() || news.closures || may_free_others;
        afresh || self.shadow.is_some_and(|before| self.reserve(head, desk) > before)
    }

    /// Bounds on the jobs that could use the nodes that have opened.
    fn gap(&self, desk: &mut Desk<'_, '_>) -> Gap {
        let window =
            self.shadow.filter(|&shadow| shadow != NEVER).map_or(NEVER, |shadow| shadow - desk.now);
        let free = &desk.machine().free;
        let mut gap = Gap { cores: free.cores(), free: [0; 3], window, extra: [0; 3] };
        for &node in &self.opened {
            let extra = self.outlook.extra(node);
            for resource in 0..3 {
                let free = free.amount(node, resource);
                gap.free[resource] = gap.free[resource].max(free);
                gap.extra[resource] = gap.extra[resource].max(free.min(extra(resource)));
            }
        }
        gap
    }

    /// Finds a job a place, or else says from what length on such a job has none.
    fn place(
        &mut self,
        job: &NodeJob,
        head: &NodeJob,
        desk: &mut Desk<'_, '_>,
    ) -> Result<(), Micros> {
        // Mostly nothing fits at all, and that is cheaper to learn than the shadow time.
        let shadow = match self.shadow {
            None if desk.machine().place(job, &Anywhere) => Some(self.reserve(head, desk)),
            known => known,
        };
        let (placed, length) = match shadow {
            None => (false, 0),
            Some(shadow) if desk.now + job.limit <= shadow => {
                (desk.machine().place(job, &Anywhere), 0)
            }
            Some(shadow) => (desk.machine().place(job, &self.outlook), shadow - desk.now + 1),
        };
        let length = if desk.machine().closures.is_empty() { length } else { job.limit };
        placed.then_some(()).ok_or(length)
    }

    fn backfill(&mut self, first: GroupId, desk: &mut Desk<'_, '_>) {
        let head = desk.line.job(first, 0);
        let afresh = self.starts_afresh(&head, desk);
        self.shadow.take_if(|_| afresh);
        desk.line.all(&mut self.hopeful);
        if !afresh && self.opened.is_empty() {
            self.hopeful.fill(0);
        }
        self.narrow(afresh, desk);
        let fresh = desk.line.fresh.iter().filter(|&&id| desk.line.members(id) > 0);
        fresh.for_each(|&id| lanes::insert(&mut self.hopeful, id));
        lanes::remove(&mut self.hopeful, first);

        while let Some(id) = desk.line.first_of(&self.hopeful) {
            let job = desk.line.job(id, 0);
            if desk.machine().is_held(&job.demand.shape) {
                // Others are likely to be held too, and are cheaper to drop together than in order.
                let (line, machine) = (&desk.line, desk.round.machine());
                for (block, word) in self.hopeful.iter_mut().enumerate() {
                    let held = lanes::bits(block, *word)
                        .filter(|&id| machine.is_held(&line.job(id, 0).demand.shape));
                    held.for_each(|id| *word &= !(1 << (id % 64)));
                }
            } else if let Err(length) = self.place(&job, &head, desk) {
                desk.line.rule_out(id, length, desk.round.machine(), &mut self.hopeful);
            } else {
                desk.start_first(id);
                self.outlook.follow(desk.machine());
                // A flexible head's shares move with what is free, and no list says where.
                self.head.take_if(|_| head.demand.shape.flexible);
                if desk.line.members(id) == 0 {
                    lanes::remove(&mut self.hopeful, id);
                }
                self.narrow(afresh || !desk.line.fresh.is_empty(), desk);
            }
        }
    }

    /// Drops the hopes that the room rules out: that of the nodes that have opened, or `anywhere`.
    fn narrow(&mut self, anywhere: bool, desk: &mut Desk<'_, '_>) {
        if !lanes::is_empty(&self.hopeful) {
            let gap = if anywhere { Gap::anywhere(&desk.machine().free) } else { self.gap(desk) };
            desk.line.keep_within(&gap, &mut self.hopeful);
        }
    }
}

impl Backfiller for Easy {
    fn pass(&mut self, desk: &mut Desk<'_, '_>) -> Option<Micros> {
        let first = desk.start_in_order().filter(|_| desk.line.len() > 1);
        let tenants = &desk.machine().tenants;
        self.opened.clear();
        for change in tenants.journal().iter().filter(|_| first.is_some()) {
            // A start ahead of the head can move its reservation, and so open any of those nodes.
            self.head.take_if(|_| change.taken);
            self.opened
                .extend(tenants[change.tenant].shares.iter().map(|share| share.node as usize));
        }
        self.outlook.follow(desk.machine());
        match first {
            Some(first) => self.backfill(first, desk),
            None => self.head = None,
        }
        None
    }
}
