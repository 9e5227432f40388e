//! Results as documents for people to read.
//!
//! A [`Report`] is one page of HTML that needs no network. Its figures are the named queries'.
//!
//! ```
//! use jobcast::analysis::Scope;
//! use jobcast::report::Report;
//! use jobcast::store::{Context, Ingest};
//! use jobcast::study::Evidence;
//!
//! let inputs = Ingest::new(["test_files/sacct.psv"]);
//! let (evidence, _) = Evidence::gather(&Context::default(), &inputs, &Scope::default())?;
//! assert!(Report::default().html(&evidence)?.contains("ran 250 jobs"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chart;
mod error;
mod html;
mod machine;
mod notes;
mod page;
mod rows;
mod schedule;
mod sections;
mod words;
mod workbook;

pub use error::ReportError;
pub use html::{MARK, Report};
pub use schedule::Schedule;
pub use workbook::{WorkbookError, workbook};

type Result<T> = std::result::Result<T, ReportError>;
