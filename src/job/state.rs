//! How far an attempt got ([`Phase`]), and the words of the `state` column.
//!
//! Every scheduler's states map to these words. One that has no counterpart is kept, in lower case.

/// Ended by itself with exit code 0.
pub const COMPLETED: &str = "completed";
/// Ended by itself with an error.
pub const FAILED: &str = "failed";
/// Killed at its time limit.
pub const TIMEOUT: &str = "timeout";
/// Removed by a user or an administrator.
pub const CANCELLED: &str = "cancelled";
/// Lost with a node. Another attempt may follow.
pub const NODE_FAIL: &str = "node_fail";
/// Killed for using too much memory.
pub const OUT_OF_MEMORY: &str = "out_of_memory";
/// Stopped for a more important job. Another attempt may follow.
pub const PREEMPTED: &str = "preempted";
/// Put back in the queue; the next attempt is another row.
pub const REQUEUED: &str = "requeued";
/// Changed size while running; the rest of the run is another row.
pub const RESIZED: &str = "resized";
/// Refused by the scheduler, or too large for a simulated machine.
pub const REJECTED: &str = "rejected";
/// Waiting when the log was dumped.
pub const PENDING: &str = "pending";
/// Running when the log was dumped.
pub const RUNNING: &str = "running";
/// Suspended when the log was dumped.
pub const SUSPENDED: &str = "suspended";

/// Whether an attempt that ended in `state` may be followed by another of the same job.
pub fn may_continue(state: &str) -> bool {
    matches!(state, REQUEUED | RESIZED | NODE_FAIL | PREEMPTED)
}

/// How far an attempt got: the `phase` column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Phase {
    /// Started and ended.
    #[default]
    Ran,
    /// Ended without starting. A job that ran for no time at all is [`Phase::Ran`].
    NeverStarted,
    /// Pending or running when the log was dumped.
    Live,
}

impl Phase {
    /// The word in the `phase` column.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Ran => "ran",
            Self::NeverStarted => "never_started",
            Self::Live => "live",
        }
    }

    /// The phase that a word of the `phase` column names.
    #[inline]
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "ran" => Some(Self::Ran),
            "never_started" => Some(Self::NeverStarted),
            "live" => Some(Self::Live),
            _ => None,
        }
    }
}
