//! The job table: one row for each attempt of a job.
//!
//! A log, a store and the result of a simulation all have this schema, so whatever reads one of
//! them reads the others. This module depends on nothing else in the crate.

mod batch;
mod buffers;
pub(crate) mod copies;
pub(crate) mod dependency;
pub(crate) mod duration;
pub(crate) mod hostlist;
pub(crate) mod instant;
pub(crate) mod name_numbers;
pub(crate) mod number;
pub mod quantity;
mod record;
mod relative;
pub(crate) mod size;
pub mod state;
pub(crate) mod syntax;
mod texts;
#[cfg(feature = "sql")]
mod wait_cause;
mod window;
pub mod words;

pub(crate) use batch::{JobBatch, at, widen};
pub(crate) use buffers::nulls;
pub use duration::parse_duration;
pub use hostlist::{HostList, HostListError, HostListProblem};
pub use instant::{InstantError, parse_instant};
pub(crate) use record::RecordSlot;
pub use record::{Column, Record, RecordsBuilder, schema};
pub use relative::{end_of_named_period, parse_relative_instant};
pub use size::parse_size_mib;
pub use state::Phase;
pub(crate) use texts::{append_text, only_text, text_prefix};
#[cfg(feature = "sql")]
pub(crate) use wait_cause::{CausedWait, CausedWaits, ObservedCause};
pub use window::Window;

/// An instant, in microseconds since the Unix epoch, or a length of time in microseconds.
pub type Micros = i64;

/// One second in [`Micros`].
pub const SECOND: Micros = 1_000_000;
pub(crate) const MINUTE: Micros = 60 * SECOND;
pub(crate) const HOUR: Micros = 60 * MINUTE;
pub(crate) const DAY: Micros = 24 * HOUR;
