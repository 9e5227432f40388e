//! Reporting the progress of work that takes long.

/// Receives the progress of long work. It is called from many threads, a few times a second by each.
pub trait Progress: Send + Sync {
    /// A stage begins, and the one before it is over. `total` is absent if it is not known.
    fn begin(&self, stage: Stage, total: Option<u64>, unit: Unit);
    /// `amount` more of the stage is done.
    fn advance(&self, amount: u64);
}

/// A stage of a command's work. It displays as the name of its variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Stage {
    /// Checking that executors can open a store.
    Opening,
    /// Decoding logs.
    Reading,
    /// Finding the rows that are duplicates.
    Matching,
    /// Merging sorted runs.
    Merging,
    /// Writing a store's parts, or an exported file.
    Writing,
    /// Counting the rows that a selection leaves out.
    Counting,
    /// Finding the peak use of cores.
    Sizing,
    /// Inferring a site from its log.
    Calibrating,
    /// Replaying jobs.
    Simulating,
    /// Pricing jobs.
    Pricing,
    /// Computing the metrics of a run.
    Measuring,
    /// Making a report.
    Reporting,
    /// Generating jobs.
    Generating,
    /// Reading AWS's Price List files.
    Importing,
    /// Waiting for a scheduler's own command to print its jobs.
    Querying,
}

/// What a stage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Bytes of input, before decompression.
    Bytes,
    /// Rows of the job table.
    Jobs,
    /// Days of a scheduler's history.
    Days,
}

pub(super) struct NoProgress;

impl Progress for NoProgress {
    fn begin(&self, _: Stage, _: Option<u64>, _: Unit) {}
    fn advance(&self, _: u64) {}
}
