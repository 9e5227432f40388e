//! EASY backfilling on nodes.
//!
//! After a pass no waiting job can start. So in the next, a job can only if it is new, or would use
//! a node that has gained room or left the reservation. Those few nodes bound the search.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::super::line::{Gap, GroupId};
use super::super::ranking::Rank;
use super::{Backfiller, Desk, Failures, Outlook};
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
    within: Vec<u64>,
    candidates: BinaryHeap<Reverse<(Rank, GroupId)>>,
    failures: Failures,
}

impl Easy {
    pub fn new(layout: &Arc<Layout>) -> Self {
        let (opened, within, candidates, failures) = Default::default();
        Self {
            outlook: Outlook::new(layout),
            head: None,
            shadow: None,
            opened,
            within,
            candidates,
            failures,
        }
    }

    fn reserve(&mut self, head: &NodeJob, desk: &mut Desk<'_, '_>) -> Micros {
        let now = desk.now;
        let shadow = self.outlook.start_of(head, desk.machine(), now);
        if shadow.is_some() {
            self.outlook.reserve(|node| self.opened.push(node));
        }
        *self.shadow.insert(shadow.unwrap_or(NEVER))
    }

    /// Bounds on the old jobs that may start in this pass, if any may.
    fn gap(&mut self, head: &NodeJob, desk: &mut Desk<'_, '_>) -> Option<Gap> {
        let is_same =
            self.head.replace((head.position, head.limit)) == Some((head.position, head.limit));
        let (news, machine) = (desk.news, desk.machine());
        let is_simple = machine.closures.is_empty() && machine.layout.domains.is_empty();
        let may_free_others =
            (machine.gates.any || head.demand.shape.flexible) && !self.opened.is_empty();
        let anywhere = !is_same || !is_simple || news.closures || may_free_others;
        if anywhere || self.shadow.is_some_and(|before| self.reserve(head, desk) > before) {
            self.shadow = None;
            return Some(Gap::anywhere(&desk.machine().free));
        }
        let window = self.shadow.filter(|&shadow| shadow != NEVER).map(|shadow| shadow - desk.now);
        let free = &desk.machine().free;
        let mut gap = Gap {
            cores: free.cores(),
            free: [0; 3],
            window: window.unwrap_or(NEVER),
            extra: [0; 3],
        };
        for &node in &self.opened {
            let extra = self.outlook.extra(node);
            for resource in 0..3 {
                let free = free.amount(node, resource);
                gap.free[resource] = gap.free[resource].max(free);
                gap.extra[resource] = gap.extra[resource].max(free.min(extra(resource)));
            }
        }
        (!self.opened.is_empty()).then_some(gap)
    }

    /// Whether a job may start, in which case the machine has its place.
    fn place(&mut self, job: &NodeJob, head: &NodeJob, desk: &mut Desk<'_, '_>) -> bool {
        if self.failures.rule_out(job) || desk.machine().is_held(&job.demand.shape) {
            return false;
        }
        // Mostly nothing fits at all, and that is cheaper to learn than the shadow time.
        let shadow = match self.shadow {
            None if desk.machine().place(job, &Anywhere) => Some(self.reserve(head, desk)),
            known => known,
        };
        let (placed, barred_from) = match shadow {
            None => (false, 0),
            Some(shadow) if desk.now + job.limit <= shadow => {
                (desk.machine().place(job, &Anywhere), 0)
            }
            Some(shadow) => (desk.machine().place(job, &self.outlook), shadow - desk.now + 1),
        };
        if !placed {
            let length = if desk.machine().closures.is_empty() { barred_from } else { job.limit };
            self.failures.note(job.demand.shape, length);
        }
        placed
    }

    fn backfill(&mut self, first: GroupId, desk: &mut Desk<'_, '_>) {
        let head = desk.line.job(first, 0);
        let gap = self.gap(&head, desk);
        self.within.clear();
        gap.inspect(|gap| desk.line.within(gap, &mut self.within));
        let is_listed =
            |id: usize| id / 64 < self.within.len() && lanes::contains(&self.within, id);
        let fresh = desk
            .line
            .fresh
            .iter()
            .copied()
            .filter(|&id| desk.line.members(id) > 0 && !is_listed(id));
        let candidates = lanes::members(&self.within).chain(fresh).filter(|&id| id != first);
        self.candidates.extend(candidates.map(|id| Reverse((desk.line.rank(id, 0), id))));
        self.failures.clear();
        while let Some(Reverse((_, id))) = self.candidates.pop() {
            if self.place(&desk.line.job(id, 0), &head, desk) {
                desk.start_first(id);
                self.outlook.follow(desk.machine());
                if desk.line.members(id) > 0 {
                    self.candidates.push(Reverse((desk.line.rank(id, 0), id)));
                }
            }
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
