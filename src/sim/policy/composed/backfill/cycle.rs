//! One visit of the queue in order, in which each job either starts or gets a reservation.
//!
//! Reservations only take room away. A job that cannot start under some of them cannot under all,
//! so they are put off until a job might start, and most are never made.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::super::line::{Gap, GroupId, Line};
use super::super::ranking::Rank;
use super::Desk;
use crate::job::Micros;
use crate::sim::lanes;
use crate::sim::machine::nodes::{NodeJob, Nodes};

const LOOK_AHEAD: usize = 16;

/// The reservations of one cycle.
pub(super) trait Plan: Send {
    /// Takes in the machine's journal, and clears it.
    fn follow(&mut self, machine: &mut Nodes, now: Micros);

    /// Whether a job can start without disturbing them. If so, the machine has its place.
    fn place_now(&mut self, job: &NodeJob, machine: &mut Nodes, now: Micros) -> bool;

    /// Adds one for a job that cannot.
    fn reserve(&mut self, job: &NodeJob, machine: &mut Nodes, now: Micros);

    /// Drops them all.
    fn discard(&mut self, now: Micros);
}

/// Whether a cycle looks at the next job.
pub(super) enum Visit {
    Yes,
    /// Not at it, nor at any like it.
    No,
    /// Nor at any other.
    Stop,
}

#[derive(Default)]
pub(super) struct Cycle {
    /// The groups whose first jobs might still start.
    hopeful: Vec<u64>,
    /// The last first job of a group to be visited, and the later jobs of groups, by index.
    visited: Option<(Rank, GroupId)>,
    behind: BinaryHeap<Reverse<(Rank, GroupId, usize)>>,
    /// The first jobs that follow `visited`, looked up together. A start outdates them.
    ahead: VecDeque<(Rank, GroupId)>,
    /// The jobs whose reservations have been put off.
    owed: VecDeque<NodeJob>,
}

impl Cycle {
    /// Returns whether any job started.
    pub fn run(
        &mut self,
        desk: &mut Desk<'_, '_>,
        plan: &mut (impl Plan + ?Sized),
        mut visit: impl FnMut(&NodeJob, &Nodes) -> Visit,
    ) -> bool {
        let (now, waiting) = (desk.now, desk.line.len());
        plan.follow(desk.machine(), now);
        desk.line.all(&mut self.hopeful);
        desk.line.keep_within(&Gap::anywhere(&desk.round.machine().free), &mut self.hopeful);
        let mut has_hope = !lanes::is_empty(&self.hopeful);
        while has_hope && let Some((id, index)) = self.next(desk.line) {
            let (job, machine) = (desk.line.job(id, index), desk.round.machine());
            let is_hopeful = lanes::contains(&self.hopeful, id);
            match if machine.is_held(&job.demand.shape) { Visit::No } else { visit(&job, machine) }
            {
                Visit::Stop => break,
                Visit::No => lanes::remove(&mut self.hopeful, id),
                Visit::Yes if is_hopeful && self.place(&job, plan, machine, now) => {
                    desk.start_first(id);
                    self.ahead.clear();
                    plan.follow(desk.machine(), now);
                    if desk.line.members(id) == 0 {
                        lanes::remove(&mut self.hopeful, id);
                    }
                }
                Visit::Yes => {
                    if is_hopeful {
                        desk.line.rule_out(id, job.limit, machine, &mut self.hopeful);
                    }
                    self.owed.push_back(job);
                    if index + 1 < desk.line.members(id) {
                        self.behind.push(Reverse((desk.line.rank(id, index + 1), id, index + 1)));
                    }
                }
            }
            has_hope = !is_hopeful || !lanes::is_empty(&self.hopeful);
        }
        plan.discard(now);
        self.visited = None;
        self.behind.clear();
        self.ahead.clear();
        self.owed.clear();
        desk.line.len() < waiting
    }

    #[inline]
    fn next(&mut self, line: &Line) -> Option<(GroupId, usize)> {
        if self.ahead.is_empty() {
            self.ahead.extend(line.after(self.visited).take(LOOK_AHEAD));
        }
        let first = self.ahead.front().copied();
        match self.behind.peek() {
            Some(&Reverse((rank, id, index))) if first.is_none_or(|first| rank < first.0) => {
                self.behind.pop();
                Some((id, index))
            }
            _ => {
                self.visited = Some(self.ahead.pop_front()?);
                first.map(|(_, id)| (id, 0))
            }
        }
    }

    /// Makes the reservations that are owed, for as long as the job could start beside them.
    fn place(
        &mut self,
        job: &NodeJob,
        plan: &mut (impl Plan + ?Sized),
        machine: &mut Nodes,
        now: Micros,
    ) -> bool {
        let mut batch = 1;
        while plan.place_now(job, machine, now) {
            if self.owed.is_empty() {
                return true;
            }
            let owed = self.owed.drain(..batch.min(self.owed.len()));
            owed.for_each(|earlier| plan.reserve(&earlier, machine, now));
            batch *= 2;
        }
        false
    }
}
