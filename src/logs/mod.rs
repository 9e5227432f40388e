//! Job logs: from bytes to batches of the [job table](crate::job), and back.
//!
//! Everything here is synchronous and does no I/O of its own. [`open`] finds a log's format from
//! its first bytes. Its [`Pieces`] are then cut one after another, at the speed of a search for a
//! line end, and its [`Decoder`] turns them into rows on any number of threads.
//!
//! ```
//! use jobcast::logs::{Format, LogOptions, open};
//!
//! let log = "JobID|Start|End|NCPUS\n7|2024-01-01T08:00:00|2024-01-01T09:00:00|16\n";
//! let (decoder, pieces) = open(log.as_bytes(), &LogOptions::default(), 4 << 20)?;
//! assert_eq!(decoder.format(), Format::Sacct);
//! for piece in pieces {
//!     assert_eq!(decoder.decode(&piece?).records.num_rows(), 1);
//! }
//! # Ok::<(), jobcast::logs::LogError>(())
//! ```
//!
//! A format is one file with a `claim` function, listed in `detect`, and a `Reader` that fills a
//! [`Record`](crate::job::Record) for each job. Splitting is in `split`; time zones, repairs,
//! rejects and counts are in `rows`.

// A record is filled in field by field, in the order in which one value follows from another.
#![allow(clippy::field_reassign_with_default)]

mod accelerator;
mod anonymize;
mod clock;
mod decoder;
mod detect;
mod error;
mod format;
mod gridengine;
mod htcondor;
mod json;
pub mod limits;
mod lsf;
mod options;
mod pbs;
mod philly;
mod pieces;
mod rows;
mod slurm;
mod split;
mod states;
mod survey;
mod swf;
mod table;
mod tally;
#[cfg(test)]
mod tests;
mod uberun;
mod uberun_trace;
mod write;

pub use anonymize::Anonymizer;
pub use decoder::{Decoded, Decoder, Machine, Reject, open};
pub use error::{LogError, OptionError};
pub use format::Format;
pub use options::{DateOrder, DecimalMark, Delimiter, LogOptions, MemoryScope, MemoryUnit};
pub use pieces::{Piece, Pieces};
pub(crate) use slurm::HCS_SACCT_FIELDS;
pub use table::{ColumnMap, TableDecoder};
pub use tally::Tally;
pub use write::{Encoder, Omitted, TextFormat};
