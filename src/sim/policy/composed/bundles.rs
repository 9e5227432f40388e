//! Like jobs that wait together and share an allocation: one entry of the queue, whose limit is the
//! sum of theirs, and in which they run one after another.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::line::{Entry, GroupId, Line};
use crate::job::Micros;
use crate::sim::Sharing;
use crate::sim::machine::nodes::{NodeJob, Nodes, Shape};
use crate::sim::units::MAX_LIMIT;

#[derive(Default)]
pub(super) struct Bundles {
    pub sharing: Sharing,
    /// For each shape, the bundles that a job may still join, the one whose turn it is first.
    open: HashMap<Shape, VecDeque<GroupId>>,
    /// All jobs of each bundle but the first, by that one's position.
    riders: HashMap<u64, Vec<NodeJob>>,
    jobs: usize,
}

impl Bundles {
    pub fn new(sharing: Sharing) -> Self {
        Self { sharing, ..Self::default() }
    }

    /// How many jobs wait behind another's entry.
    pub fn len(&self) -> usize {
        self.jobs
    }

    /// Puts a job in a bundle, or in the line as the first of a new one.
    pub fn join(&mut self, job: &NodeJob, line: &mut Line, machine: &Nodes, now: Micros) {
        let shape = &job.demand.shape;
        let most = if self.sharing == Sharing::Max { 1 } else { at_once(shape, machine) };
        let open = self.open.entry(*shape).or_default();
        let longest = machine.classes.of(shape).max_time().min(MAX_LIMIT);
        let next = if open.len() >= most { open.pop_front() } else { None };
        match next.filter(|&id| line.job(id, 0).demand.limit + job.demand.limit <= longest) {
            Some(id) => {
                line.lengthen(id, job, machine);
                self.riders.entry(line.job(id, 0).position).or_default().push(*job);
                self.jobs += 1;
                open.push_back(id);
            }
            None => open.push_back(line.push(job, Entry::Alone(job.position), machine, now)),
        }
    }

    /// Lets no more jobs join a group that has left the line.
    #[inline]
    pub fn close(&mut self, id: GroupId, shape: &Shape) {
        if let Some(open) = self.open.get_mut(shape) {
            open.retain(|&other| other != id);
            if open.is_empty() {
                self.open.remove(shape);
            }
        }
    }

    /// Takes out the jobs that share a job's allocation.
    #[inline]
    pub fn riders(&mut self, job: &NodeJob) -> Vec<NodeJob> {
        let riders = self.riders.remove(&job.position).unwrap_or_default();
        self.jobs -= riders.len();
        riders
    }
}

/// How many allocations of a shape its nodes would hold side by side.
fn at_once(shape: &Shape, machine: &Nodes) -> usize {
    let (layout, need) = (&machine.layout, machine.need(shape));
    let nodes = crate::sim::lanes::members(&machine.classes.of(shape).places.nodes);
    let count = match shape.flexible || layout.is_pool {
        true => layout.capacity.cores() as usize / shape.cores().max(1) as usize,
        false => {
            nodes.filter(|&it| layout.capacity.units(it, &need) > 0).count() / need.units as usize
        }
    };
    count.max(1)
}
