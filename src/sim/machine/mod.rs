//! Machines: what a job's request means, whether it fits, and what it holds while it runs.

pub(super) mod elastic;
pub(super) mod nodes;
mod pool;
mod timeline;

pub(super) use pool::Pool;
pub(super) use timeline::Reservation;

use super::units::{Job, NEVER};
use super::{Arrivals, Decisions, Rejection};
use crate::job::Micros;

/// What the engine needs of a machine. Policies ask their own machine much more.
pub(super) trait Machine: Send {
    /// A job's request, in this machine's terms.
    type Demand: Copy + Send;
    /// Where a running job is. The engine keeps it until the job ends.
    type Allocation: Copy + Send;
    /// What a policy is told of a job that has ended.
    type Ended;

    /// Whether a job may start later than it is allocated, and more than once. Such a machine
    /// reports each job's start itself, and takes no [`Rule`](super::Rule).
    const RESTARTS: bool = false;

    /// Which of cores, memory and GPUs it looks at.
    fn counts(&self) -> [bool; 3];

    /// The demand of each row of a batch that has been checked. `amounts` are its cores, memory and
    /// GPUs, where an empty column is all zeros.
    fn read(&mut self, batch: &Arrivals, amounts: [&[f64]; 3])
    -> impl FnMut(usize) -> Self::Demand;

    /// Why a job that arrives would not fit even if nothing else ran.
    fn rejection(&mut self, job: &Job<Self::Demand>) -> Option<Rejection>;

    /// Hears that a job is about to join the queue, and may change how long it is expected to run.
    fn enqueue(&mut self, _job: &mut Job<Self::Demand>) {}

    /// Whether the job fits now. If so, the machine remembers where, for `allocate`.
    fn fits(&mut self, job: &Job<Self::Demand>) -> bool;

    /// Finds a place for a job that starts whether it fits or not.
    fn squeeze(&mut self, _job: &Job<Self::Demand>) {}

    /// Starts a job where it was last found a place. Returns also how long it runs there.
    fn allocate(
        &mut self,
        job: &Job<Self::Demand>,
        now: Micros,
        decisions: &mut Decisions,
    ) -> (Self::Allocation, Micros);

    /// Takes back what was allocated.
    fn release(&mut self, allocation: Self::Allocation) -> Self::Ended;

    /// When it next changes by itself, which causes a round.
    fn next_change(&self) -> Micros {
        NEVER
    }

    /// Moves on from one instant's last round to the next round, which may be at the same instant.
    fn advance(&mut self, _now: Micros) {}
}
