//! EASY backfilling: the head of the queue gets a reservation, and any job that leaves it intact
//! may start early.

use super::{Event, Fcfs, Scheduler};
use crate::job::Micros;
use crate::sim::engine::Round;
use crate::sim::machine::{Pool, Reservation};
use crate::sim::queue::Gap;
use crate::sim::units::PoolJob;

#[derive(Default)]
pub(in crate::sim) struct Easy<const D: usize> {
    line: Fcfs<D>,
    /// The last reservation, and the position of the job that it is for.
    ///
    /// The rules work it out afresh in every pass. Keeping it gives the same answer as long as the
    /// head is the same job, nothing has started except by backfilling, every end is applied to it,
    /// and it [holds](Reservation::holds).
    reserved: Option<(u64, Reservation<D>)>,
}

impl<const D: usize> Easy<D> {
    #[inline]
    fn backfill(&mut self, head: &PoolJob<D>, round: &mut Round<'_, Pool<D>>) {
        let (now, queue) = (round.now(), &mut self.line.queue);
        let reservation = match &mut self.reserved {
            Some((position, kept)) if *position == head.position && kept.holds(now) => kept,
            stale => {
                *stale = None;
                // Mostly nothing fits at all, and that is cheaper to learn than the shadow time.
                if !queue.may_fit(round.machine().free()) {
                    return;
                }
                &mut stale.insert((head.position, round.machine().reserve(head.demand, now))).1
            }
        };
        // The gap only shrinks, so no job is passed over that a visit in order would have started.
        loop {
            let gap = Gap::new(round.machine().free(), reservation.at - now, reservation.extra);
            let Some(slot) = queue.find(&gap) else { return };
            let job = queue.remove(slot);
            reservation.add(job.hold(now));
            round.start(&job);
        }
    }
}

impl<const D: usize> Scheduler<Pool<D>> for Easy<D> {
    #[inline]
    fn notice(&mut self, event: Event<Pool<D>>) {
        match (&event, &mut self.reserved) {
            (Event::Ended(hold), Some((_, reservation))) => reservation.remove(*hold),
            (Event::Started | Event::Interrupted(_), reserved) => *reserved = None,
            _ => {}
        }
        self.line.notice(event);
    }

    #[inline]
    fn waiting(&self) -> usize {
        self.line.waiting()
    }

    #[inline]
    fn schedule(&mut self, round: &mut Round<'_, Pool<D>>) -> Option<Micros> {
        match self.line.start_in_order(round) {
            Some(head) if self.waiting() > 1 => self.backfill(&head, round),
            _ => self.reserved = None,
        }
        None
    }
}
