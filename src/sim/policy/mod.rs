//! Policies: which waiting jobs start. A policy owns its queue and knows no true run time.

mod easy;
mod fcfs;

pub(super) use easy::Easy;
pub(super) use fcfs::Fcfs;

use super::machine::Machine;
use super::units::{Hold, Job};
use crate::job::Micros;

/// Something that happened outside a scheduling pass.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event<const D: usize> {
    /// A job joins the queue. It would fit the empty machine.
    Arrived(Job<D>),
    /// The rest of a resized job found no room, and goes before every job that has not begun.
    Interrupted(Job<D>),
    /// A job started without queueing.
    Started(Hold<D>),
    /// A job gave its resources back.
    Ended(Hold<D>),
}

/// What a policy may see and do during one scheduling pass.
pub(super) trait Pass<const D: usize> {
    type Machine: Machine<D>;

    fn now(&self) -> Micros;

    /// The machine, for questions. It is mutable because it works out its answers lazily.
    fn machine(&mut self) -> &mut Self::Machine;

    /// Starts a job that fits.
    fn start(&mut self, job: &Job<D>);
}

pub(super) trait Policy<const D: usize>: Send {
    /// Hears of one event. Those of a round all come before its pass, and ends in no fixed order.
    fn notice(&mut self, event: Event<D>);

    /// How many jobs it holds.
    fn waiting(&self) -> usize;

    /// Starts jobs. Returns a later time at which it wants a pass even if nothing has happened.
    fn schedule(&mut self, pass: &mut impl Pass<D>) -> Option<Micros>;
}
