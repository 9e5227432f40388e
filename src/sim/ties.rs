//! The few jobs that have rules: those whose end is fixed, and those that wait for another to end.
//!
//! They are kept here, by position, so that the queue and the calendar carry nothing for them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::units::{END_OF_TIME, Job};
use crate::job::Micros;

/// How a job gets onto the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Entrance {
    /// From the back of the queue.
    #[default]
    Queue,
    /// At once if it fits, else from the front of the queue.
    Resume,
    /// At once, fit or not.
    Running,
}

/// The rules of one job.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Terms {
    pub entrance: Entrance,
    pub follows: Option<u64>,
    pub until: Option<Micros>,
    pub may_continue: bool,
}

/// A job with rules that has not started.
struct Unstarted<R> {
    terms: Terms,
    followers: Vec<(Job<R>, Entrance)>,
}

pub(super) struct Ties<R> {
    unstarted: HashMap<u64, Unstarted<R>>,
    /// When the started jobs that may be continued end. An end in the past holds nobody up, so it
    /// is dropped whenever the map would grow.
    ends: HashMap<u64, Micros>,
    /// The followers of running jobs, by that job's end and their own position.
    held: BTreeMap<(Micros, u64), (Job<R>, Entrance)>,
}

impl<R: Copy> Ties<R> {
    pub fn new() -> Self {
        Self { unstarted: HashMap::default(), ends: HashMap::default(), held: BTreeMap::new() }
    }

    /// Notes the rules of a new job. Returns whether it is held until another job ends.
    #[cold]
    pub fn bind(&mut self, job: &Job<R>, terms: Terms, now: Micros) -> bool {
        if terms.until.is_some() || terms.may_continue {
            self.unstarted.insert(job.position, Unstarted { terms, followers: Vec::new() });
        }
        let Some(earlier) = terms.follows else { return false };
        if let Some(leader) = self.unstarted.get_mut(&earlier).filter(|it| it.terms.may_continue) {
            leader.followers.push((*job, terms.entrance));
        } else if let Some(&end) = self.ends.get(&earlier).filter(|&&end| end > now) {
            self.held.insert((end, job.position), (*job, terms.entrance));
        } else {
            return false;
        }
        true
    }

    /// Notes that a job starts, and returns when it ends.
    #[inline]
    pub fn start(&mut self, position: u64, now: Micros, run: Micros) -> Micros {
        let end = (now + run).min(END_OF_TIME);
        if self.unstarted.is_empty() { end } else { self.start_bound(position, now, end) }
    }

    /// Whether the job has a fixed end, or may be followed.
    pub fn binds(&self, position: u64) -> bool {
        self.unstarted.contains_key(&position)
    }

    /// Notes that a job will never start, so that its followers are held no longer.
    pub fn abandon(&mut self, position: u64, now: Micros) {
        let followers = self.unstarted.remove(&position).into_iter().flat_map(|it| it.followers);
        self.held.extend(followers.map(|it| ((now, it.0.position), it)));
    }

    fn start_bound(&mut self, position: u64, now: Micros, end: Micros) -> Micros {
        let Some(Unstarted { terms, followers }) = self.unstarted.remove(&position) else {
            return end;
        };
        let end = terms.until.map_or(end, |until| until.clamp(now, END_OF_TIME));
        if terms.may_continue {
            if self.ends.len() == self.ends.capacity() {
                self.ends.retain(|_, end| *end > now);
                // Room for as many again, so that sweeps cost a constant for each job.
                self.ends.reserve(self.ends.len());
            }
            self.ends.insert(position, end);
        }
        self.held.extend(followers.into_iter().map(|it| ((end, it.0.position), it)));
        end
    }

    /// The next held job whose leader has ended by `now`.
    #[inline]
    pub fn release(&mut self, now: Micros) -> Option<(Job<R>, Entrance)> {
        if self.held.is_empty() {
            return None;
        }
        self.held.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
