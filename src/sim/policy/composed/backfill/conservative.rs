//! Conservative backfilling with reservations that last, and only ever move earlier.

use std::sync::Arc;

use super::super::ranking::Rank;
use super::profile::{Profile, Slot};
use super::{Backfiller, Desk};
use crate::job::{Micros, SECOND};
use crate::sim::machine::Machine;
use crate::sim::machine::nodes::{Layout, NodeJob, Nodes};
use crate::sim::units::NEVER;

/// While an overdue job keeps one that is due from starting, the reservations behind that one slip
/// as fast as the clock moves. They are looked at no more often than this.
const PATIENCE: Micros = 60 * SECOND;

struct Booking {
    job: NodeJob,
    rank: Rank,
    /// It has none while a quota or a licence holds it.
    slot: Option<Slot>,
    /// How many slots were made or moved before this one.
    turn: u64,
    /// The plan's mark when it was last known to have no earlier slot.
    checked: u64,
}

pub(super) struct Conservative {
    profile: Profile,
    /// In the order of the queue.
    bookings: Vec<Booking>,
    turns: u64,
}

impl Booking {
    fn start(&self) -> Micros {
        self.slot.as_ref().map_or(NEVER, |slot| slot.start)
    }
}

impl Conservative {
    pub fn new(layout: &Arc<Layout>) -> Self {
        Self { profile: Profile::new(layout, true), bookings: Vec::new(), turns: 0 }
    }

    /// Gives a job its earliest slot, if it has none or that is earlier than its own.
    fn book(&mut self, index: usize, machine: &mut Nodes, now: Micros) {
        let (booking, profile) = (&mut self.bookings[index], &mut self.profile);
        booking.slot.iter().for_each(|slot| profile.hold(slot, false, now));
        let mark = booking.slot.as_ref().map_or(0, |_| booking.checked);
        if let Some(slot) = profile.find(&booking.job, machine, now, booking.start(), mark) {
            booking.slot.replace(slot).inspect(|old| profile.note_freed(&old.shares));
            (booking.turn, self.turns) = (self.turns, self.turns + 1);
        }
        booking.slot.iter().for_each(|slot| profile.hold(slot, true, now));
        booking.checked = profile.mark();
    }

    fn book_the_rest(&mut self, machine: &mut Nodes, now: Micros) {
        for index in 0..self.bookings.len() {
            let Booking { job, slot, .. } = &self.bookings[index];
            if slot.is_none() && !machine.is_held(&job.demand.shape) {
                self.book(index, machine, now);
            }
        }
    }

    fn compress(&mut self, machine: &mut Nodes, now: Micros) {
        for index in 0..self.bookings.len() {
            if (now + 1..NEVER).contains(&self.bookings[index].start()) {
                self.book(index, machine, now);
            }
        }
    }

    fn cancel(&mut self, index: usize, now: Micros) {
        if let Some(slot) = self.bookings[index].slot.take() {
            self.profile.hold(&slot, false, now);
            self.profile.note_freed(&slot.shares);
        }
    }

    /// Makes all reservations again, in the order in which they were due, since events have broken some.
    fn rebuild(&mut self, desk: &mut Desk<'_, '_>) {
        let now = desk.now;
        if desk.news.closures {
            for index in (0..self.bookings.len()).rev() {
                if let Some(why) = desk.machine().rejection(&self.bookings[index].job) {
                    self.cancel(index, now);
                    desk.reject(&self.bookings.remove(index).job, why);
                }
            }
        }
        let machine = desk.machine();
        let mut due: Vec<_> =
            (0..self.bookings.len()).filter(|&at| self.bookings[at].slot.is_some()).collect();
        due.sort_by_key(|&index| (self.bookings[index].start(), self.bookings[index].turn));
        due.iter().for_each(|&index| self.cancel(index, now));
        machine
            .tenants
            .journal()
            .iter()
            .for_each(|&change| self.profile.follow(change, machine, now));
        machine.tenants.clear_journal();
        due.into_iter().for_each(|index| self.book(index, machine, now));
    }

    /// Starts the jobs that are due. Returns whether any lost its slot to a quota or a licence.
    fn start_due(&mut self, desk: &mut Desk<'_, '_>) -> bool {
        let mut due: Vec<_> =
            (0..self.bookings.len()).filter(|&at| self.bookings[at].start() == desk.now).collect();
        due.sort_by_key(|&index| self.bookings[index].turn);
        let (mut started, mut cancelled) = (Vec::new(), false);
        for index in due {
            let Booking { job, slot, .. } = &self.bookings[index];
            if desk.machine().is_held(&job.demand.shape) {
                self.cancel(index, desk.now);
                cancelled = true;
            } else if slot.as_ref().is_some_and(|slot| desk.machine().assign(job, &slot.shares)) {
                desk.start(job);
                started.push(index);
            }
        }
        started.sort_unstable();
        started.into_iter().rev().for_each(|index| drop(self.bookings.remove(index)));
        // Their slots stay in the plan, and now stand for running jobs.
        desk.machine().tenants.clear_journal();
        cancelled
    }
}

impl Backfiller for Conservative {
    fn pass(&mut self, desk: &mut Desk<'_, '_>) -> Option<Micros> {
        let now = desk.now;
        let is_late = self.bookings.iter().any(|booking| booking.start() < now);
        if is_late
            || desk.news.closures
            || desk.machine().tenants.journal().iter().any(|it| it.taken)
        {
            self.rebuild(desk);
        }
        while let Some((rank, id)) = desk.line.next(None) {
            let booking = Booking { job: desk.take(id), rank, slot: None, turn: 0, checked: 0 };
            self.bookings.insert(self.bookings.partition_point(|other| other.rank < rank), booking);
        }
        let machine = desk.machine();
        self.book_the_rest(machine, now);

        let mut ended = machine.tenants.journal().to_vec();
        ended.sort_by_key(|change| machine.tenants[change.tenant].turn);
        for change in ended {
            self.profile.follow(change, machine, now);
            if change.end >= now {
                self.profile.note_freed(&machine.tenants[change.tenant].shares);
            }
            self.compress(machine, now);
        }
        while self.start_due(desk) {
            self.compress(desk.machine(), now);
        }
        let starts = || self.bookings.iter().map(Booking::start);
        let soonest = if starts().any(|start| start == now) { now + PATIENCE } else { now };
        starts()
            .filter(|start| (now + 1..NEVER).contains(start))
            .min()
            .map(|start| start.max(soonest))
    }

    fn holds(&self) -> usize {
        self.bookings.len()
    }
}
