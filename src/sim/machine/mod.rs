//! Machines: whether a request fits now, and when it will.

mod pool;
mod timeline;

pub(super) use pool::Pool;

use super::Rejection;
use super::units::{Amounts, Hold};
use crate::job::Micros;

pub(super) trait Machine<const D: usize>: Send {
    /// Where a running job is. The engine keeps it until the job ends.
    type Allocation: Copy + Send;

    /// Why the request would not fit even if nothing else ran.
    fn rejection(&self, demand: Amounts<D>) -> Option<Rejection>;

    /// All that is free now. It is negative while the machine is overfull.
    fn free(&self) -> Amounts<D>;

    /// Whether the request fits now.
    fn fits(&self, demand: Amounts<D>) -> bool;

    /// Places a job, overfilling the machine if it does not fit.
    fn allocate(&mut self, hold: Hold<D>) -> Self::Allocation;

    /// Takes back what was allocated.
    fn release(&mut self, allocation: Self::Allocation) -> Hold<D>;

    /// When a request that does not fit now is expected to. An overdue job is expected to end `now`.
    fn reserve(&mut self, demand: Amounts<D>, now: Micros) -> Reservation<D>;
}

/// The earliest time at which a request is expected to fit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reservation<const D: usize> {
    /// The shadow time.
    pub at: Micros,
    /// What is free then, less the request.
    pub extra: Amounts<D>,
    /// The same a moment earlier, when something is still short.
    before: Amounts<D>,
}

impl<const D: usize> Reservation<D> {
    /// Whether the machine would still give this answer.
    #[inline]
    pub fn holds(&self, now: Micros) -> bool {
        now < self.at && self.before.is_short()
    }

    /// Allows for a job that starts, and that either ends by the shadow time or fits the extra.
    #[inline]
    pub fn add(&mut self, hold: Hold<D>) {
        self.remove(Hold { demand: -hold.demand, ..hold });
    }

    /// Allows for a job that has ended.
    #[inline]
    pub fn remove(&mut self, hold: Hold<D>) {
        let share = |counts| if counts { hold.demand } else { Amounts::ZERO };
        self.extra += share(hold.expected_end > self.at);
        self.before += share(hold.expected_end >= self.at);
    }
}
