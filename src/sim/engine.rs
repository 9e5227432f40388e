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
use super::policy::{Event, Scheduler};
use super::ties::{Entrance, Terms, Ties};
use super::units::{Job, NEVER};
use super::{Arrivals, Decisions, Rejection, SimError};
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

pub(super) struct Engine<M: Machine, P> {
    inbox: Inbox<M::Demand>,
    /// Jobs that their leaders have let go. They enter the queue before those of the inbox.
    released: VecDeque<Job<M::Demand>>,
    /// The most jobs that the policy is given to hold.
    depth: usize,
    policy: P,
    site: Site<M>,
    /// Whether the policy has been told of anything since its last pass.
    pass_due: bool,
    wake: Micros,
}

/// The machine and what runs on it: all that starting a job changes.
struct Site<M: Machine> {
    now: Micros,
    machine: M,
    running: Calendar<M::Allocation>,
    ties: Ties<M::Demand>,
    /// Whether a waiting job has been rejected in this pass, which may have let others go.
    abandoned: bool,
}

/// What a policy may see and do during one scheduling pass.
pub(super) struct Round<'a, M: Machine> {
    site: &'a mut Site<M>,
    decisions: &'a mut Decisions,
}

impl<M: Machine> Round<'_, M> {
    #[inline]
    pub fn now(&self) -> Micros {
        self.site.now
    }

    /// The machine, for questions. It is mutable because it works out its answers lazily.
    #[inline]
    pub fn machine(&mut self) -> &mut M {
        &mut self.site.machine
    }

    /// Starts a job that the machine has just found a place for.
    #[inline(always)]
    pub fn start(&mut self, job: &Job<M::Demand>) {
        let Site { now, machine, running, ties, .. } = &mut *self.site;
        if !M::RESTARTS {
            self.decisions.started.push((job.position, *now));
        }
        let (allocation, run) = machine.allocate(job, *now, self.decisions);
        running.push(ties.start(job.position, *now, run), allocation);
    }

    /// The machine, and where it reports what it has done.
    #[inline]
    pub fn machine_and_decisions(&mut self) -> (&mut M, &mut Decisions) {
        (&mut self.site.machine, self.decisions)
    }

    /// Gives up on a waiting job.
    #[cold]
    pub fn reject(&mut self, job: &Job<M::Demand>, why: Rejection) {
        self.decisions.rejected.push((job.position, why));
        self.site.ties.abandon(job.position, self.site.now);
        self.site.abandoned = true;
    }

    /// Whether a waiting job has a fixed end, or another job may wait for its end.
    pub fn is_tied(&self, job: &Job<M::Demand>) -> bool {
        self.site.ties.binds(job.position)
    }
}

impl<M: Machine, P: Scheduler<M>> Engine<M, P> {
    pub fn new(machine: M, policy: P, depth: Option<usize>) -> Self {
        Self {
            inbox: Inbox::new(),
            released: VecDeque::new(),
            depth: depth.map_or(usize::MAX, |depth| depth.max(1)),
            policy,
            site: Site {
                now: Micros::MIN,
                machine,
                running: Calendar::new(),
                ties: Ties::new(),
                abandoned: false,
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
    fn tell(&mut self, mut event: Event<M>) {
        if let Event::Arrived(job) | Event::Interrupted(job) = &mut event {
            self.site.machine.enqueue(job);
        }
        self.policy.notice(event);
        self.pass_due = true;
    }

    #[inline]
    fn move_clock(&mut self, next: Micros) {
        let changes = self.site.machine.next_change() <= next;
        self.site.now = next;
        self.site.machine.advance(next);
        if changes {
            self.tell(Event::Changed);
        }
    }

    #[inline]
    fn end_jobs(&mut self, decisions: &mut Decisions) {
        let Site { now, machine, running, .. } = &mut self.site;
        if running.earliest() > *now {
            return;
        }
        running.pop(|allocation| self.policy.notice(Event::Ended(machine.release(allocation))));
        self.pass_due = true;
        self.release_followers(decisions);
    }

    #[inline]
    fn release_followers(&mut self, decisions: &mut Decisions) {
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
            match (self.site.machine.rejection(&job).filter(|_| !is_running), terms) {
                (Some(rejection), _) => decisions.rejected.push((job.position, rejection)),
                (None, None) => self.tell(Event::Arrived(job)),
                (None, Some(terms)) => self.admit_bound(job, terms, decisions),
            }
        }
    }

    #[cold]
    fn admit_bound(&mut self, job: Job<M::Demand>, terms: Terms, decisions: &mut Decisions) {
        if !self.site.ties.bind(&job, terms, self.site.now) {
            self.enter(job, terms.entrance, decisions);
        }
    }

    #[cold]
    fn enter(&mut self, job: Job<M::Demand>, entrance: Entrance, decisions: &mut Decisions) {
        let event = match entrance {
            Entrance::Queue => Event::Arrived(job),
            Entrance::Resume if !self.site.machine.fits(&job) => Event::Interrupted(job),
            Entrance::Resume | Entrance::Running => {
                if entrance == Entrance::Running {
                    self.site.machine.squeeze(&job);
                }
                Round { site: &mut self.site, decisions }.start(&job);
                Event::Started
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
        let own = self.site.running.earliest().min(self.site.machine.next_change());
        admission.min(own).min(self.wake)
    }
}

impl<M: Machine, P: Scheduler<M>> Replay for Engine<M, P> {
    fn receive(&mut self, arrivals: &Arrivals) -> Result<(), SimError> {
        if M::RESTARTS && !arrivals.rules.is_empty() {
            return Err(SimError::Setting("an elastic cluster takes no rules".to_owned()));
        }
        self.inbox.receive(arrivals, &mut self.site.machine)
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
                let wake = self.policy.schedule(&mut Round { site: &mut self.site, decisions });
                debug_assert!(wake.is_none_or(|wake| wake > self.site.now));
                self.wake = wake.unwrap_or(NEVER);
                if std::mem::take(&mut self.site.abandoned) {
                    self.release_followers(decisions);
                    continue;
                }
            }
            match self.next_round() {
                NEVER => return false,
                next => self.move_clock(next),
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
    use super::*;

    /// First come, first served, but only at multiples of 10.
    #[derive(Default)]
    struct Periodic(Fcfs<1>);

    impl Scheduler<Pool<1>> for Periodic {
        fn notice(&mut self, event: Event<Pool<1>>) {
            self.0.notice(event);
        }

        fn waiting(&self) -> usize {
            self.0.waiting()
        }

        fn schedule(&mut self, round: &mut Round<'_, Pool<1>>) -> Option<Micros> {
            if round.now() % 10 == 0 {
                self.0.schedule(round);
            }
            (self.waiting() > 0).then(|| round.now() / 10 * 10 + 10)
        }
    }

    #[test]
    fn a_policy_is_woken_when_it_asks() {
        let mut engine = Engine::new(Pool::new([Some(1000)]), Periodic::default(), None);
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
