//! The policy of an elastic cluster: the servers first, and the cloud once a job has waited enough.

use std::collections::VecDeque;

use super::{Event, Scheduler};
use crate::job::Micros;
use crate::sim::Fleet;
use crate::sim::engine::Round;
use crate::sim::machine::Machine;
use crate::sim::machine::elastic::{Elastic, ElasticJob, Room, Stay};

/// How many of the jobs that wait for the servers may start. Since later ones may not, a large job
/// is passed only until this many like it have gathered.
const LOOKAHEAD: usize = 64;

/// Jobs that wait for the servers.
#[derive(Default)]
struct Line {
    jobs: VecDeque<ElasticJob>,
    /// How many at the front have been found not to fit.
    tried: usize,
}

impl Line {
    /// Starts whichever fit. Those that were tried before are passed unless they are within `gap`.
    #[inline]
    fn start(&mut self, round: &mut Round<'_, Elastic>, mut gap: Option<Room>) {
        let mut at = if gap.is_some() { 0 } else { self.tried };
        while at < self.jobs.len().min(LOOKAHEAD) {
            let (job, old) = (&self.jobs[at], at < self.tried);
            let may_fit = !old || gap.is_some_and(|gap| job.demand.on_servers.need.within(gap));
            if may_fit && round.machine().fits_servers(job) {
                round.start(job);
                self.jobs.remove(at);
                self.tried -= usize::from(old);
                gap = gap.and_then(|_| round.machine().largest_gap());
            } else {
                at += 1;
            }
        }
        self.tried = at;
    }
}

pub(in crate::sim) struct Dispatch {
    burst_after: Micros,
    period: Micros,
    ended: Vec<Stay>,
    /// Jobs that only the servers can run.
    captive: Line,
    /// Jobs that will go to the cloud if the servers keep them waiting.
    patient: Line,
    /// Jobs that turn to the cloud in this round.
    leaving: Vec<ElasticJob>,
    /// Jobs that wait for the next round of launches, which is at `tick`.
    pending: Vec<ElasticJob>,
    tick: Micros,
    /// Jobs that may launch, in order, as soon as the cap allows.
    due: VecDeque<ElasticJob>,
}

impl Dispatch {
    /// The most jobs that wait in memory. Later ones stay unread until there is room.
    pub const DEPTH: usize = 1 << 20;

    pub fn new(fleet: &Fleet) -> Self {
        Self {
            burst_after: fleet.burst_after,
            period: fleet.period,
            ended: Vec::new(),
            captive: Line::default(),
            patient: Line::default(),
            leaving: Vec::new(),
            pending: Vec::new(),
            tick: Micros::MIN,
            due: VecDeque::new(),
        }
    }

    #[inline]
    fn next_burst(&self) -> Option<Micros> {
        self.patient.jobs.front().map(|job| job.demand.arrival + self.burst_after)
    }

    #[inline]
    fn fill_servers(&mut self, round: &mut Round<'_, Elastic>) {
        for line in [&mut self.captive, &mut self.patient] {
            let gap = round.machine().largest_gap();
            line.start(round, gap);
        }
        while self.next_burst().is_some_and(|deadline| deadline <= round.now()) {
            self.leaving.extend(self.patient.jobs.pop_front());
            self.patient.tried -= 1;
            self.patient.start(round, None);
        }
    }

    #[inline]
    fn launch_due(&mut self, round: &mut Round<'_, Elastic>) {
        while self.due.pop_front_if(|job| place(round, job, true)).is_some() {}
    }

    #[inline]
    fn fill_cloud(&mut self, round: &mut Round<'_, Elastic>) {
        let now = round.now();
        self.launch_due(round);
        self.leaving.sort_unstable_by_key(|job| job.position);
        for job in self.leaving.drain(..) {
            if self.due.is_empty() && place(round, &job, self.period == 0) {
                continue;
            } else if self.period == 0 {
                self.due.push_back(job);
            } else {
                self.tick = if self.tick < now { now + self.period } else { self.tick };
                self.pending.push(job);
            }
        }
        if self.tick == now && !self.pending.is_empty() {
            self.tick += self.period;
            self.due.extend(self.pending.drain(..));
            self.launch_due(round);
        }
    }
}

/// Starts a job in the cloud if it can.
#[inline]
fn place(round: &mut Round<'_, Elastic>, job: &ElasticJob, may_launch: bool) -> bool {
    let (now, machine) = (round.now(), round.machine());
    let fits = machine.fits_running(job, now) || (may_launch && machine.fits(job));
    if fits {
        round.start(job);
    }
    fits
}

impl Scheduler<Elastic> for Dispatch {
    #[inline]
    fn notice(&mut self, event: Event<Elastic>) {
        match event {
            Event::Arrived(job) if job.demand.on_servers.hosts == 0 => self.leaving.push(job),
            Event::Arrived(job) if job.demand.in_cloud.hosts == 0 => {
                self.captive.jobs.push_back(job)
            }
            Event::Arrived(job) => self.patient.jobs.push_back(job),
            Event::Ended(stay) => self.ended.push(stay),
            _ => {}
        }
    }

    #[inline]
    fn waiting(&self) -> usize {
        let for_servers = self.captive.jobs.len() + self.patient.jobs.len();
        for_servers + self.leaving.len() + self.pending.len() + self.due.len()
    }

    fn schedule(&mut self, round: &mut Round<'_, Elastic>) -> Option<Micros> {
        let (now, (machine, decisions)) = (round.now(), round.machine_and_decisions());
        machine.tidy(&self.ended, now, &mut decisions.billing, &mut self.leaving);
        self.ended.clear();
        self.fill_servers(round);
        self.fill_cloud(round);
        // Unless a job waits for its place under the cap, an instance can be cleared away late.
        let expiry = round.machine().expiries();
        let expiry = expiry.map(|(first, last)| if self.due.is_empty() { last } else { first });
        let tick = (!self.pending.is_empty()).then_some(self.tick);
        [self.next_burst(), tick, expiry].into_iter().flatten().min()
    }
}
