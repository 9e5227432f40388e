//! The kinds of backfilling: which jobs may start before one that is ahead of them.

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
use crate::sim::machine::nodes::{Layout, NodeJob, Shape};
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

/// The last few requests that found no place in this pass. Room only shrinks within a pass, so one
/// that is no smaller and no shorter need not be tried.
#[derive(Default)]
struct Failures(Vec<(Shape, Micros)>);

impl Failures {
    const KEPT: usize = 24;

    fn clear(&mut self) {
        self.0.clear();
    }

    /// Notes that a shape has no place for `length` or longer.
    #[inline]
    fn note(&mut self, shape: Shape, length: Micros) {
        if self.0.len() == Self::KEPT {
            self.0.drain(..Self::KEPT / 2);
        }
        self.0.push((shape, length));
    }

    #[inline]
    fn rule_out(&self, job: &NodeJob) -> bool {
        self.0
            .iter()
            .any(|(shape, length)| job.limit >= *length && job.demand.shape.includes(shape))
    }
}
