//! Slurm's two schedulers: a main pass at every event, and a backfill cycle at intervals.

use std::sync::Arc;

use foldhash::HashMap;

use super::cycle::{Cycle, Plan, Visit};
use super::node_plan::NodePlan;
use super::replan::ExactPlan;
use super::{Backfiller, Desk};
use crate::cluster::SlurmSettings;
use crate::job::Micros;
use crate::sim::lanes;
use crate::sim::machine::nodes::{Layout, NodeJob, Nodes};

/// How many unlike jobs the main pass passes over before it leaves the rest to the next cycle.
const QUEUE_DEPTH: usize = 100;

pub(super) struct Slurm {
    settings: SlurmSettings,
    cycle: Cycle,
    plan: Box<dyn Plan>,
    /// When the next cycle is. There is none until something has changed.
    due: Option<Micros>,
    last_cycle: Micros,
    allowed: Vec<u64>,
}

impl Slurm {
    pub fn new(settings: SlurmSettings, layout: &Arc<Layout>) -> Self {
        // Reserving whole nodes would shut a machine of one.
        let plan: Box<dyn Plan> = match layout.nodes() {
            1 => Box::new(ExactPlan::new(layout, settings.bf_window)),
            _ => Box::new(NodePlan::new(layout, &settings)),
        };
        Self {
            settings,
            cycle: Cycle::default(),
            plan,
            due: None,
            last_cycle: Micros::MIN,
            allowed: layout.nowhere(),
        }
    }

    /// Starts jobs in order. One that does not fit shuts its partition's nodes to all behind it.
    fn main_pass(&mut self, desk: &mut Desk<'_, '_>, mut depth: usize) {
        self.allowed.copy_from_slice(&desk.machine().layout.up);
        let mut passed = None;
        while let Some((rank, id)) = desk.line.next(passed).filter(|_| depth > 0) {
            let (job, machine) = (desk.line.job(id, 0), desk.round.machine());
            let queue = &machine.classes.of(&job.demand.shape).places.queue;
            let is_open =
                queue.iter().zip(&self.allowed).any(|(queue, allowed)| queue & allowed != 0);
            if is_open && !machine.is_held(&job.demand.shape) {
                if machine.place(&job, &self.allowed[..]) {
                    desk.start_first(id);
                    continue;
                }
                lanes::subtract(
                    &mut self.allowed,
                    &machine.classes.of(&job.demand.shape).places.queue,
                );
                if lanes::is_empty(&self.allowed) {
                    return;
                }
            }
            (passed, depth) = (Some((rank, id)), depth - 1);
        }
    }

    /// Returns whether any job started.
    fn backfill(&mut self, desk: &mut Desk<'_, '_>) -> bool {
        let SlurmSettings { bf_max_job_test, bf_max_job_user, bf_max_job_part, .. } = self.settings;
        let (mut visits, mut by_user, mut by_queue) = (0, HashMap::default(), HashMap::default());
        let visit = |job: &NodeJob, machine: &Nodes| {
            if visits == bf_max_job_test {
                return Visit::Stop;
            }
            let shape = &job.demand.shape;
            let user = bf_max_job_user.map(|most| by_user.entry(shape.user).or_insert(most));
            let queue = || machine.classes.of(shape).request.queue.clone();
            let queue = bf_max_job_part.map(|most| by_queue.entry(queue()).or_insert(most));
            let left = [user, queue];
            if left.iter().flatten().any(|left| **left == 0) {
                return Visit::No;
            }
            left.into_iter().flatten().for_each(|left| *left -= 1);
            visits += 1;
            Visit::Yes
        };
        self.cycle.run(desk, self.plan.as_mut(), visit)
    }
}

impl Backfiller for Slurm {
    fn pass(&mut self, desk: &mut Desk<'_, '_>) -> Option<Micros> {
        let (now, interval) = (desk.now, self.settings.bf_interval);
        let next_cycle = now - now.rem_euclid(interval) + interval;
        if desk.news.any && self.due.is_none() {
            let is_now = now.rem_euclid(interval) == 0 && self.last_cycle != now;
            self.due = Some(if is_now { now } else { next_cycle });
        }
        if self.due == Some(now) {
            self.main_pass(desk, usize::MAX);
            let started = self.settings.backfill && self.backfill(desk);
            (self.last_cycle, self.due) = (now, started.then_some(next_cycle));
        } else {
            self.main_pass(desk, QUEUE_DEPTH);
        }
        self.plan.follow(desk.machine(), now);
        self.due.take_if(|_| desk.line.len() == 0);
        self.due
    }
}
