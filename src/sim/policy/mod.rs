//! Policies: which waiting jobs start. A policy owns its queue and knows no true run time.
//!
//! `fcfs` and `easy` serve a pool in order of arrival, in the least time and memory. Everything else
//! runs on [nodes](super::machine::nodes): `composed` for the choices that combine, `uberun` for
//! those that spread jobs, and `custom` for a library user's own.
//!
//! A policy on nodes may reshape a job before it starts: `Classes::number` gives the class of a
//! request with other named resources, `Nodes::shape` another split, and `Nodes::assign` takes a
//! place of the policy's choosing. It must clear the tenants' journal in every pass.

mod composed;
mod custom;
mod dispatch;
mod easy;
mod fcfs;
pub(super) mod uberun;

pub(super) use composed::Composed;
pub(super) use custom::Custom;
pub use custom::{CustomPolicy, Pass, Policy, Waiting};
pub(super) use dispatch::Dispatch;
pub(super) use easy::Easy;
pub(super) use fcfs::Fcfs;

use super::engine::Round;
use super::machine::Machine;
use super::units::Job;
use crate::job::Micros;

/// Something that happened outside a scheduling pass.
pub(super) enum Event<M: Machine> {
    /// A job joins the queue. It would fit the empty machine.
    Arrived(Job<M::Demand>),
    /// The rest of a resized job found no room, and goes before every job that has not begun.
    Interrupted(Job<M::Demand>),
    /// A job started without queueing.
    Started,
    /// A job gave its resources back.
    Ended(M::Ended),
    /// The machine changed by itself.
    Changed,
}

/// A policy as the engine sees it, compiled for one kind of machine.
pub(super) trait Scheduler<M: Machine>: Send {
    /// Hears of one event. Those of a round all come before its pass, and ends in no fixed order.
    fn notice(&mut self, event: Event<M>);

    /// How many jobs it holds.
    fn waiting(&self) -> usize;

    /// Starts jobs. Returns a later time at which it wants a pass even if nothing has happened.
    fn schedule(&mut self, round: &mut Round<'_, M>) -> Option<Micros>;
}
