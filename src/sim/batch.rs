//! What goes into the simulator and what comes out.

use crate::job::Micros;

/// A batch of jobs, as columns of equal length, in queue order.
///
/// A job's *position* is its number, from 0, over all the batches fed. Amounts count to a
/// thousandth, rounded down.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Arrivals {
    /// When each job arrives. It never decreases, within a batch or from one to the next.
    pub arrival: Vec<Micros>,
    /// How long it runs. A negative time counts as 0.
    pub run: Vec<Micros>,
    /// How long the policy expects it to run: from 0 to 1,000 years, or the nearer of those.
    pub limit: Vec<Micros>,
    /// The cores that it holds, which may be 0.
    pub cores: Vec<f64>,
    /// The memory that it holds, in MiB. An empty column is all zeros.
    pub mem_mib: Vec<f64>,
    /// The GPUs that it holds. An empty column is all zeros.
    pub gpus: Vec<f64>,
    /// Exceptions, by row of this batch, in rising order. A row may have several, but only one of
    /// [`Rule::Running`], [`Rule::After`] and [`Rule::Continues`].
    pub rules: Vec<(usize, Rule)>,
}

impl Arrivals {
    /// The number of jobs.
    pub fn len(&self) -> usize {
        self.arrival.len()
    }

    /// Whether there are no jobs.
    pub fn is_empty(&self) -> bool {
        self.arrival.is_empty()
    }
}

/// How a job differs from one that arrives, queues, and runs for its run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// It was running when the replay began, and its run time and limit are what remains.
    ///
    /// It starts on arrival even if that overfills the machine; nothing else then starts until
    /// there is room. Such jobs come before all others.
    Running,
    /// Once started it holds its resources until this instant, whatever its run time says.
    Until(Micros),
    /// A later job may name this one. A job named without this rule counts as already ended.
    MayContinue,
    /// It joins the queue only once the job at this earlier position has ended or been rejected.
    After(u64),
    /// It starts without queueing once the job at this earlier position has ended or been rejected.
    /// If it does not fit then, it is first in line.
    Continues(u64),
}

/// What became of the jobs, by position. The simulator only appends, and names each job once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decisions {
    /// The jobs that started, and when, in order of time.
    pub started: Vec<(u64, Micros)>,
    /// The jobs that would not fit even an empty machine.
    pub rejected: Vec<(u64, Rejection)>,
}

impl Decisions {
    /// The number of jobs decided.
    #[inline]
    pub fn len(&self) -> usize {
        self.started.len() + self.rejected.len()
    }

    /// Whether no job has been decided.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Forgets the decisions and keeps their buffers.
    pub fn clear(&mut self) {
        self.started.clear();
        self.rejected.clear();
    }
}

/// The first resource of which a job needs more than the machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rejection {
    /// Too many cores.
    Cores,
    /// Too much memory.
    Memory,
    /// Too many GPUs.
    Gpus,
}

impl Rejection {
    /// The reason in plain words.
    pub const fn reason(self) -> &'static str {
        match self {
            Self::Cores => "needs more cores than the machine has",
            Self::Memory => "needs more memory than the machine has",
            Self::Gpus => "needs more GPUs than the machine has",
        }
    }
}
