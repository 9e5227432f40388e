//! First come, first served.

use std::collections::VecDeque;

use super::{Event, Scheduler};
use crate::job::Micros;
use crate::sim::engine::Round;
use crate::sim::machine::{Machine, Pool};
use crate::sim::queue::Queue;
use crate::sim::units::PoolJob;

#[derive(Default)]
pub(in crate::sim) struct Fcfs<const D: usize> {
    /// These go before the queue.
    interrupted: VecDeque<PoolJob<D>>,
    pub(super) queue: Queue<D>,
}

impl<const D: usize> Fcfs<D> {
    /// Starts jobs from the front for as long as they fit, and returns the first that does not.
    #[inline(always)]
    pub(super) fn start_in_order(&mut self, round: &mut Round<'_, Pool<D>>) -> Option<PoolJob<D>> {
        loop {
            let head = self.interrupted.front().copied().or_else(|| self.queue.front())?;
            if !round.machine().fits(&head) {
                return Some(head);
            }
            if self.interrupted.pop_front().is_none() {
                self.queue.pop_front();
            }
            round.start(&head);
        }
    }
}

impl<const D: usize> Scheduler<Pool<D>> for Fcfs<D> {
    #[inline]
    fn notice(&mut self, event: Event<Pool<D>>) {
        match event {
            Event::Arrived(job) => self.queue.push(&job),
            Event::Interrupted(job) => self.interrupted.push_back(job),
            Event::Started | Event::Ended(_) | Event::Changed => {}
        }
    }

    #[inline]
    fn waiting(&self) -> usize {
        self.interrupted.len() + self.queue.len()
    }

    #[inline]
    fn schedule(&mut self, round: &mut Round<'_, Pool<D>>) -> Option<Micros> {
        self.start_in_order(round);
        None
    }
}
