//! The clock: it moves from event to event, tells the policy what happened, and starts what the
//! policy chooses.
//!
//! Each *round* ends the jobs that are due, admits those that have arrived, and runs one scheduling
//! pass. An instant has another round whenever its pass started a job of zero length, or made room
//! for a job that the depth had kept out.

use std::collections::VecDeque;

use super::calendar::Calendar;
use super::inbox::Inbox;
use super::machine::Machine;
use super::policy::{Event, Pass, Policy};
use super::ties::{Entrance, Terms, Ties};
use super::units::{Job, NEVER};
use super::{Arrivals, Decisions, SimError};
use crate::job::Micros;

/// An [`Engine`] whatever its machine and policy, so that choosing them costs one call a batch.
pub(super) trait Replay: Send {
    /// Takes a batch, without moving the clock.
    fn receive(&mut self, arrivals: &Arrivals) -> Result<(), SimError>;

    /// Ends the input.
    fn close(&mut self);

    /// Runs as far as the input allows. Returns `true` if it stopped for the `budget` of decisions.
    fn advance(&mut self, budget: usize, decisions: &mut Decisions) -> bool;
}

pub(super) struct Engine<const D: usize, M: Machine<D>, P> {
    inbox: Inbox<D>,
    /// Jobs that their leaders have let go. They enter the queue before those of the inbox.
    released: VecDeque<Job<D>>,
    /// The most jobs that the policy is given to hold.
    depth: usize,
    policy: P,
    site: Site<D, M>,
    /// Whether the policy has been told of anything since its last pass.
    pass_due: bool,
    wake: Micros,
}

/// The machine and what runs on it: all that starting a job changes.
struct Site<const D: usize, M: Machine<D>> {
    now: Micros,
    machine: M,
    running: Calendar<M::Allocation>,
    ties: Ties<D>,
}

impl<const D: usize, M: Machine<D>> Site<D, M> {
    #[inline(always)]
    fn start(&mut self, job: &Job<D>, decisions: &mut Decisions) {
        let allocation = self.machine.allocate(job.hold(self.now));
        self.running.push(self.ties.start(job, self.now), allocation);
        decisions.started.push((job.position, self.now));
    }
}

/// The engine's side of one scheduling pass.
struct Starter<'a, const D: usize, M: Machine<D>> {
    site: &'a mut Site<D, M>,
    decisions: &'a mut Decisions,
}

impl<const D: usize, M: Machine<D>> Pass<D> for Starter<'_, D, M> {
    type Machine = M;

    #[inline]
    fn now(&self) -> Micros {
        self.site.now
    }

    #[inline]
    fn machine(&mut self) -> &mut M {
        &mut self.site.machine
    }

    #[inline]
    fn start(&mut self, job: &Job<D>) {
        debug_assert!(self.site.machine.fits(job.demand));
        self.site.start(job, self.decisions);
    }
}

impl<const D: usize, M: Machine<D>, P: Policy<D>> Engine<D, M, P> {
    pub fn new(machine: M, policy: P, counted: [bool; D], depth: Option<usize>) -> Self {
        Self {
            inbox: Inbox::new(counted),
            released: VecDeque::new(),
            depth: depth.map_or(usize::MAX, |depth| depth.max(1)),
            policy,
            site: Site {
                now: Micros::MIN,
                machine,
                running: Calendar::new(),
                ties: Ties::default(),
            },
            pass_due: false,
            wake: NEVER,
        }
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.policy.waiting() < self.depth
    }

    #[inline]
    fn tell(&mut self, event: Event<D>) {
        self.policy.notice(event);
        self.pass_due = true;
    }

    #[inline]
    fn end_jobs(&mut self, decisions: &mut Decisions) {
        let Site { now, machine, running, .. } = &mut self.site;
        if running.earliest() > *now {
            return;
        }
        running.pop(|allocation| self.policy.notice(Event::Ended(machine.release(allocation))));
        self.pass_due = true;
        while let Some((job, entrance)) = self.site.ties.release(self.site.now) {
            match entrance {
                Entrance::Queue => self.released.push_back(job),
                _ => self.enter(job, entrance, decisions),
            }
        }
    }

    #[inline]
    fn admit_jobs(&mut self, decisions: &mut Decisions) {
        while self.has_room() {
            if let Some(job) = self.released.pop_front() {
                self.tell(Event::Arrived(job));
                continue;
            }
            let Some((job, terms)) = self.inbox.pop(self.site.now) else { return };
            let is_running = terms.is_some_and(|terms| terms.entrance == Entrance::Running);
            match (self.site.machine.rejection(job.demand).filter(|_| !is_running), terms) {
                (Some(rejection), _) => decisions.rejected.push((job.position, rejection)),
                (None, None) => self.tell(Event::Arrived(job)),
                (None, Some(terms)) => self.admit_bound(job, terms, decisions),
            }
        }
    }

    #[cold]
    fn admit_bound(&mut self, job: Job<D>, terms: Terms, decisions: &mut Decisions) {
        if !self.site.ties.bind(&job, terms, self.site.now) {
            self.enter(job, terms.entrance, decisions);
        }
    }

    #[cold]
    fn enter(&mut self, job: Job<D>, entrance: Entrance, decisions: &mut Decisions) {
        let event = match entrance {
            Entrance::Queue => Event::Arrived(job),
            Entrance::Resume if !self.site.machine.fits(job.demand) => Event::Interrupted(job),
            Entrance::Resume | Entrance::Running => {
                self.site.start(&job, decisions);
                Event::Started(job.hold(self.site.now))
            }
        };
        self.tell(event);
    }

    /// The instant of the next round.
    ///
    /// While the queue is full no arrival can matter, so the clock runs ahead of the input. That is
    /// what keeps a backlog out of memory.
    #[inline]
    fn next_round(&self) -> Micros {
        let admission = if !self.has_room() {
            NEVER
        } else if !self.released.is_empty() || self.inbox.is_starved() {
            self.site.now
        } else {
            self.inbox.next_arrival().map_or(NEVER, |arrival| arrival.max(self.site.now))
        };
        admission.min(self.site.running.earliest()).min(self.wake)
    }
}

impl<const D: usize, M: Machine<D>, P: Policy<D>> Replay for Engine<D, M, P> {
    fn receive(&mut self, arrivals: &Arrivals) -> Result<(), SimError> {
        self.inbox.receive(arrivals)
    }

    fn close(&mut self) {
        self.inbox.close();
    }

    // Every return leaves a round between its ends and its pass, where the next call takes it up.
    fn advance(&mut self, budget: usize, decisions: &mut Decisions) -> bool {
        let enough = decisions.len() + budget;
        while decisions.len() < enough {
            self.admit_jobs(decisions);
            if self.inbox.is_starved() && self.has_room() {
                return false;
            }
            if std::mem::take(&mut self.pass_due) || self.wake == self.site.now {
                let wake = self.policy.schedule(&mut Starter { site: &mut self.site, decisions });
                debug_assert!(wake.is_none_or(|wake| wake > self.site.now));
                self.wake = wake.unwrap_or(NEVER);
            }
            match self.next_round() {
                NEVER => return false,
                next => self.site.now = next,
            }
            self.end_jobs(decisions);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::super::machine::Pool;
    use super::super::policy::Fcfs;
    use super::super::units::Amounts;
    use super::*;

    /// First come, first served, but only at multiples of 10.
    #[derive(Default)]
    struct Periodic(Fcfs<1>);

    impl Policy<1> for Periodic {
        fn notice(&mut self, event: Event<1>) {
            self.0.notice(event);
        }

        fn waiting(&self) -> usize {
            self.0.waiting()
        }

        fn schedule(&mut self, pass: &mut impl Pass<1>) -> Option<Micros> {
            if pass.now() % 10 == 0 {
                self.0.schedule(pass);
            }
            (self.waiting() > 0).then(|| pass.now() / 10 * 10 + 10)
        }
    }

    #[test]
    fn a_policy_is_woken_when_it_asks() {
        let mut engine = Engine::new(Pool::new(Amounts([1000])), Periodic::default(), [true], None);
        let jobs = Arrivals {
            arrival: vec![3, 4],
            run: vec![15, 1],
            limit: vec![15, 1],
            cores: vec![1.0, 1.0],
            ..Arrivals::default()
        };
        let mut decisions = Decisions::default();
        engine.receive(&jobs).unwrap();
        engine.close();
        assert!(!engine.advance(100, &mut decisions));
        assert_eq!(decisions.started, [(0, 10), (1, 30)]);
    }
}
