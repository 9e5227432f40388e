//! SQL over a store: the views, the named queries in `queries/`, and the functions that they use.
//!
//! The interface blocks, and DataFusion's runtime stays inside this module.
//!
//! ```no_run
//! use jobcast::analysis::{Library, Parameters, Scope, Session};
//! use jobcast::store::{Context, Ingest};
//!
//! let context = Context::default();
//! let (store, _) = Ingest::new(["sacct.txt"]).open(&context)?;
//! let session = Session::new(&context, &store, &Scope::default())?;
//! let by_user = Parameters::default().with("by", "user");
//! for batch in session.run(Library::builtin().get("wait")?, &by_user)? {
//!     println!("{} users", batch?.num_rows());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bind;
mod calendar;
mod capacity;
mod dataset;
mod engine;
mod error;
mod formula;
mod functions;
mod library;
mod pairs;
mod parts;
mod passes;
mod query;
mod rows;
mod session;
mod sheet;
mod spill;
mod sweep;
#[cfg(feature = "distributed")]
pub(crate) mod travel;
mod views;
mod window_memory;

pub use capacity::{Capacity, CapacityTable};
pub use dataset::Scope;
pub use error::AnalysisError;
pub(crate) use formula::site;
pub use formula::{row_filter, row_filter_in};
pub use library::Library;
pub use query::{Parameter, Parameters, Query};
pub use rows::Rows;
pub use session::Session;
pub(crate) use sheet::Sheet;
pub use sweep::peak_cores;
pub(crate) use sweep::{HANDLERS, NodeUse, node_sizes};

type Result<T> = std::result::Result<T, AnalysisError>;
