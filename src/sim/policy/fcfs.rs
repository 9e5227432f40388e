//! First come, first served.

use std::collections::VecDeque;

use super::{Event, Pass, Policy};
use crate::job::Micros;
use crate::sim::machine::Machine;
use crate::sim::queue::Queue;
use crate::sim::units::Job;

#[derive(Default)]
pub(in crate::sim) struct Fcfs<const D: usize> {
    /// These go before the queue.
    interrupted: VecDeque<Job<D>>,
    pub(super) queue: Queue<D>,
}

impl<const D: usize> Fcfs<D> {
    /// Starts jobs from the front for as long as they fit, and returns the first that does not.
    #[inline(always)]
    pub(super) fn start_in_order(&mut self, pass: &mut impl Pass<D>) -> Option<Job<D>> {
        loop {
            let head = self.interrupted.front().copied().or_else(|| self.queue.front())?;
            if !pass.machine().fits(head.demand) {
                return Some(head);
            }
            if self.interrupted.pop_front().is_none() {
                self.queue.pop_front();
            }
            pass.start(&head);
        }
    }
}

impl<const D: usize> Policy<D> for Fcfs<D> {
    #[inline]
    fn notice(&mut self, event: Event<D>) {
        match event {
            Event::Arrived(job) => self.queue.push(&job),
            Event::Interrupted(job) => self.interrupted.push_back(job),
            Event::Started(_) | Event::Ended(_) => {}
        }
    }

    #[inline]
    fn waiting(&self) -> usize {
        self.interrupted.len() + self.queue.len()
    }

    #[inline]
    fn schedule(&mut self, pass: &mut impl Pass<D>) -> Option<Micros> {
        self.start_in_order(pass);
        None
    }
}
