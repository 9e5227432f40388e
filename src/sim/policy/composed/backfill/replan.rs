//! Conservative backfilling with a new plan in every pass.

use std::sync::Arc;

use super::cycle::{Cycle, Plan, Visit};
use super::profile::{Profile, Slot};
use super::{Backfiller, Desk};
use crate::job::Micros;
use crate::sim::machine::nodes::{Layout, NodeJob, Nodes};
use crate::sim::units::NEVER;

pub(super) struct Replan {
    cycle: Cycle,
    plan: ExactPlan,
}

impl Replan {
    pub fn new(layout: &Arc<Layout>) -> Self {
        Self { cycle: Cycle::default(), plan: ExactPlan::new(layout, NEVER) }
    }
}

impl Backfiller for Replan {
    fn pass(&mut self, desk: &mut Desk<'_, '_>) -> Option<Micros> {
        self.cycle.run(desk, &mut self.plan, |_, _| Visit::Yes);
        None
    }
}

/// Reserves for each job just what it will hold.
pub(super) struct ExactPlan {
    profile: Profile,
    slots: Vec<Slot>,
    /// How far ahead a reservation may start.
    window: Micros,
}

impl ExactPlan {
    pub fn new(layout: &Arc<Layout>, window: Micros) -> Self {
        Self { profile: Profile::new(layout, true), slots: Vec::new(), window }
    }
}

impl Plan for ExactPlan {
    fn follow(&mut self, machine: &mut Nodes, now: Micros) {
        machine
            .tenants
            .journal()
            .iter()
            .for_each(|&change| self.profile.follow(change, machine, now));
        machine.tenants.clear_journal();
    }

    fn place_now(&mut self, job: &NodeJob, machine: &mut Nodes, now: Micros) -> bool {
        self.profile.place_now(job, machine, now)
    }

    fn reserve(&mut self, job: &NodeJob, machine: &mut Nodes, now: Micros) {
        let before = if self.window == NEVER { NEVER } else { now + self.window + 1 };
        if let Some(slot) = self.profile.find(job, machine, now, before, 0) {
            self.profile.hold(&slot, true, now);
            self.slots.push(slot);
        }
    }

    fn discard(&mut self, now: Micros) {
        self.slots.drain(..).rev().for_each(|slot| self.profile.hold(&slot, false, now));
    }
}
