//! How long each job waits for each cause.
//!
//! Jobs of one shape wait for the same cause at any instant. So each shape has clocks, and a job's
//! waits are what they gain between its entering the queue and its start.

use foldhash::HashMap;

use super::need::{NodeJob, Shape};
use crate::job::Micros;
use crate::sim::Cause;

pub(super) type Clocks = [Micros; Cause::ALL.len()];

#[derive(Default)]
pub(super) struct Waits {
    /// For each shape that waits, how many jobs do.
    shapes: HashMap<Shape, (usize, Clocks)>,
    /// Each waiting job's shape, and its clocks when the job entered.
    entered: HashMap<u64, (Shape, Clocks)>,
}

impl Waits {
    pub fn enter(&mut self, job: &NodeJob, now: Micros) {
        let (jobs, clocks) = self.shapes.entry(job.demand.shape).or_default();
        *jobs += 1;
        let mut from = *clocks;
        from[Cause::Limit as usize] -= now - job.demand.arrival;
        self.entered.insert(job.position, (job.demand.shape, from));
    }

    /// Lets time pass.
    pub fn tick(&mut self, from: Micros, until: Micros, mut cause: impl FnMut(&Shape) -> Cause) {
        for (shape, (_, clocks)) in &mut self.shapes {
            clocks[cause(shape) as usize] += until - from;
        }
    }

    /// The waits of a job that leaves the queue, or starts without having been in it.
    pub fn leave(&mut self, job: &NodeJob, now: Micros) -> Clocks {
        let mut waited = Clocks::default();
        let Some((shape, from)) = self.entered.remove(&job.position) else {
            waited[Cause::Limit as usize] = now - job.demand.arrival;
            return waited;
        };
        if let Some((jobs, clocks)) = self.shapes.get_mut(&shape) {
            waited = std::array::from_fn(|cause| clocks[cause] - from[cause]);
            *jobs -= 1;
            if *jobs == 0 {
                self.shapes.remove(&shape);
            }
        }
        waited
    }
}
