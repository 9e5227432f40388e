//! Results as documents for people to read.
//!
//! A [`Report`] is one page of HTML that needs no network. Its numbers come from the named
//! queries.
//!
//! ```
//! use jobcast::analysis::Scope;
//! use jobcast::report::{Report, ReportInputs};
//! use jobcast::store::{Context, Ingest};
//!
//! let ingest = Ingest::new(["test_files/sacct.psv"]);
//! let (inputs, _) = ReportInputs::gather(&Context::default(), &ingest, &Scope::default())?;
//! assert!(Report::default().html(&inputs)?.contains("ran 250 jobs"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accounts;
mod chart;
mod cluster;
mod dataset;
mod error;
mod html;
mod inputs;
mod notes;
mod page;
mod rows;
mod schedule;
mod sections;
mod sentences;
mod signature;
mod site;
mod words;
mod workbook;

pub use accounts::ReportPage;
pub(crate) use dataset::ReportDataset;
pub use error::ReportError;
use error::Result;
pub use html::Report;
pub(crate) use html::query_ahead;
pub use inputs::ReportInputs;
pub(crate) use inputs::size_from_replay;
pub use schedule::ScheduleOptions;
pub use sentences::Describe;
pub use signature::REPORT_SIGNATURE;
pub use site::with_site;
pub use workbook::{WorkbookError, workbook};
