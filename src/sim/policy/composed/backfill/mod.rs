//! The kinds of backfilling: which jobs may start before one that is ahead of them.

mod book;
mod conservative;
mod cycle;
mod easy;
mod node_plan;
mod outlook;
mod profile;
mod replan;
mod slurm;
mod steps;
mod withhold;

use std::sync::Arc;

pub(in crate::sim) use outlook::Outlook;

use super::Desk;
use crate::job::Micros;
use crate::sim::machine::nodes::Layout;
use crate::sim::{Backfill, Scenario};

pub(super) trait Backfiller: Send {
    /// Starts jobs, and clears the machine's journal. Returns when it wants its next pass.
    fn pass(&mut self, desk: &mut Desk<'_, '_>) -> Option<Micros>;

    /// How many jobs it has taken from the line and not started.
    fn holds(&self) -> usize {
        0
    }
}

pub(super) fn of(scenario: &Scenario, layout: &Arc<Layout>) -> Box<dyn Backfiller> {
    match scenario.choices().1 {
        Backfill::None => Box::new(InOrder),
        Backfill::Easy => Box::new(easy::Easy::new(layout)),
        Backfill::Conservative => Box::new(conservative::Conservative::new(layout)),
        Backfill::Replan => Box::new(replan::Replan::new(layout)),
        Backfill::Slurm => Box::new(slurm::Slurm::new(scenario.slurm(), layout)),
        Backfill::Withhold => Box::new(withhold::Withhold::new(layout)),
    }
}

struct InOrder;

impl Backfiller for InOrder {
    fn pass(&mut self, desk: &mut Desk<'_, '_>) -> Option<Micros> {
        desk.start_in_order();
        desk.machine().tenants.clear_journal();
        None
    }
}
