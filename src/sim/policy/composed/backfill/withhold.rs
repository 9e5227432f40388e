//! Reservations without time limits, after NGA Scale: a job that cannot start withholds from all
//! later ones the nodes that it would fit once the less important jobs there had ended.

use std::sync::Arc;

use super::cycle::{Cycle, Plan, Visit};
use super::{Backfiller, Desk};
use crate::job::Micros;
use crate::sim::machine::nodes::{Layout, NodeJob, Nodes, Room, Tenancy};
use crate::sim::{Placement, lanes};

/// The most jobs that one pass looks at.
const DEPTH: usize = 500;

pub(super) struct Withhold {
    cycle: Cycle,
    plan: Withheld,
}

struct Withheld {
    up: Vec<u64>,
    /// The nodes that are not withheld.
    allowed: Vec<u64>,
    /// What is within reach of a job of that priority, if it is more than is free.
    reach: Option<(f64, Option<Room>)>,
}

impl Withhold {
    pub fn new(layout: &Arc<Layout>) -> Self {
        let plan = Withheld { up: layout.up.clone(), allowed: layout.up.clone(), reach: None };
        Self { cycle: Cycle::default(), plan }
    }
}

impl Backfiller for Withhold {
    fn pass(&mut self, desk: &mut Desk<'_, '_>) -> Option<Micros> {
        // Jobs that start from the front do not count towards the depth, or an idle machine would
        // take a long queue only 500 at a time.
        desk.start_in_order();
        let mut visits = 0..DEPTH;
        self.cycle
            .run(desk, &mut self.plan, |_, _| visits.next().map_or(Visit::Stop, |_| Visit::Yes));
        None
    }
}

impl Plan for Withheld {
    fn follow(&mut self, machine: &mut Nodes, _: Micros) {
        self.reach.take_if(|_| !machine.tenants.journal().is_empty());
        machine.tenants.clear_journal();
    }

    fn place_now(&mut self, job: &NodeJob, machine: &mut Nodes, _: Micros) -> bool {
        machine.place(job, &self.allowed[..])
    }

    fn reserve(&mut self, job: &NodeJob, machine: &mut Nodes, _: Micros) {
        let priority = machine.classes.of(&job.demand.shape).priority;
        self.reach.take_if(|(of, _)| *of != priority);
        let (_, reach) =
            self.reach.get_or_insert_with(|| (priority, within_reach(machine, priority)));
        let Some(reach) = reach else { return };
        let rule = std::mem::replace(&mut machine.placer.rule, Placement::BestFit);
        if machine.place_in(Some(reach), job, &self.allowed[..]) {
            machine
                .chosen()
                .iter()
                .for_each(|it| lanes::remove(&mut self.allowed, it.node as usize));
        }
        machine.placer.rule = rule;
    }

    fn discard(&mut self, _: Micros) {
        self.allowed.copy_from_slice(&self.up);
    }
}

/// What would be free without the running jobs of a lower priority, if there are any.
fn within_reach(machine: &Nodes, priority: f64) -> Option<Room> {
    let is_lower = |it: &&Tenancy| machine.classes.of(&it.job.demand.shape).priority < priority;
    let mut reach = None;
    for tenancy in machine.tenants.running().filter(is_lower) {
        let reach = reach.get_or_insert_with(|| machine.free.clone());
        for &share in &tenancy.shares {
            reach.add(share.node as usize, &machine.layout.held(&tenancy.need, share));
        }
    }
    reach
}
