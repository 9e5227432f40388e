//! What an export left out or changed.

use serde::{Deserialize, Serialize};

/// Counts of what an export format could not hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Omitted {
    /// Jobs left out because they never started.
    pub never_started: u64,
    /// Jobs left out because they had not ended.
    pub live: u64,
    /// Jobs left out because they lack a value that the format needs.
    pub incomplete: u64,
    /// Values in which a character that the format cannot escape became `_`.
    pub altered: u64,
    /// Jobs that were written without their GPUs.
    pub gpus: u64,
}

impl Omitted {
    /// How many rows were left out.
    pub fn rows(&self) -> u64 {
        self.never_started + self.live + self.incomplete
    }

    /// Adds the counts of another batch.
    pub fn merge(&mut self, other: &Self) {
        self.never_started += other.never_started;
        self.live += other.live;
        self.incomplete += other.incomplete;
        self.altered += other.altered;
        self.gpus += other.gpus;
    }

    /// A note for each count that is not zero.
    pub fn notes(&self) -> Vec<ExportNote> {
        let Self { never_started, live, incomplete, altered, gpus } = *self;
        [
            (never_started, ExportNote::NeverStartedOmitted { jobs: never_started }),
            (live, ExportNote::LiveOmitted { jobs: live }),
            (incomplete, ExportNote::IncompleteOmitted { jobs: incomplete }),
            (altered, ExportNote::CharactersReplaced { values: altered }),
            (gpus, ExportNote::GpusOmitted { jobs: gpus }),
        ]
        .into_iter()
        .filter_map(|(count, note)| (count > 0).then_some(note))
        .collect()
    }
}

/// Something that an export left out or changed, because its format cannot hold it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExportNote {
    /// Jobs that never started were left out, because the format would show them as run.
    NeverStartedOmitted {
        /// How many.
        jobs: u64,
    },
    /// Jobs that had not ended were left out.
    LiveOmitted {
        /// How many.
        jobs: u64,
    },
    /// Jobs that lack the times or cores which the format needs were left out.
    IncompleteOmitted {
        /// How many.
        jobs: u64,
    },
    /// Characters that the format cannot escape were replaced with `_`.
    CharactersReplaced {
        /// In how many values.
        values: u64,
    },
    /// Jobs were written without their GPUs, for which the format has no field.
    GpusOmitted {
        /// How many.
        jobs: u64,
    },
}
