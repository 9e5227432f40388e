//! Why a whole log, or an option, cannot be used. A single bad record is a [`Reject`](super::Reject).

use std::io;

use super::Format;
use super::format::SACCT_COMMAND;

/// Why a file cannot be read as a job log. A message names the cause and the fix, not the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It holds nothing but blanks.
    #[error("the file is empty")]
    Empty,
    /// It is something else.
    #[error("not a job log: {reason}")]
    NotALog {
        /// What it seems to be, or how it begins.
        reason: String,
    },
    /// It lacks the columns that place a job in time.
    #[error("no column gives {lacking}; {}", remedy(*.format))]
    NoTimes {
        /// What it was read as.
        format: Format,
        /// Which times are lacking.
        lacking: &'static str,
    },
    /// Its columns cannot be told apart, or do not fit the options.
    #[error("{reason}")]
    Layout {
        /// What does not fit, and the flag that mends it.
        reason: String,
    },
    /// Its dates or numbers can be read in two ways.
    #[error("line {line}: {reason}")]
    Ambiguous {
        /// The first line with such a value.
        line: u64,
        /// The field, the value and the flag that settles it.
        reason: String,
    },
    /// Its structure is broken, so that its records cannot be told apart.
    #[error("line {line}: {problem}")]
    Malformed {
        /// Where that came to light.
        line: u64,
        /// What is wrong.
        problem: &'static str,
    },
    /// It is past one of the [`limits`](super::limits).
    #[error("line {line}: past the limit of {limit} {unit}")]
    PastLimit {
        /// Where the record begins.
        line: u64,
        /// The most that is read.
        limit: usize,
        /// What the limit counts.
        unit: &'static str,
    },
}

fn remedy(format: Format) -> String {
    match format {
        Format::Sacct => format!("dump Submit, Start and End too: {SACCT_COMMAND}"),
        _ => "name the columns, as in --map submit_time=NAME,start_time=NAME,end_time=NAME".into(),
    }
}

impl LogError {
    /// Whether the file is no job log at all, so that a scan of a folder should pass over it.
    pub fn is_not_a_log(&self) -> bool {
        matches!(self, Self::Empty | Self::NotALog { .. })
    }

    pub(super) fn not_a_log(reason: impl Into<String>) -> Self {
        Self::NotALog { reason: reason.into() }
    }

    pub(super) fn layout(reason: impl Into<String>) -> Self {
        Self::Layout { reason: reason.into() }
    }
}

/// Text that is not a value of an option.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{found:?} is not {expected}")]
#[non_exhaustive]
pub struct OptionError {
    /// The part at fault.
    pub found: String,
    /// What may stand there.
    pub expected: String,
}

impl OptionError {
    pub(super) fn new(found: &str, expected: impl Into<String>) -> Self {
        Self { found: found.to_owned(), expected: expected.into() }
    }
}
