//! EC2's prices, the choice of an instance for a job, and Savings Plans. It does no I/O.
//!
//! Money is in US dollars, and a price is for one instance for one hour.
//!
//! ```
//! use jobcast::cloud::{Chooser, Config, Need, Pool, PriceTable};
//!
//! let chooser = Chooser::new(&PriceTable::built_in(), &Config::default())?;
//! let choice = chooser.cheapest(Need::new(4.0, 30_000.0, 0.0), Pool::OnDemand).unwrap();
//! assert!(chooser.types()[choice.index].memory_mib >= 30_000.0);
//! # Ok::<(), jobcast::cloud::CloudError>(())
//! ```

mod chooser;
mod commit;
mod config;
mod error;
mod gpu;
mod grid;
mod instance;
mod name_filter;
mod offer;
mod price_list;
mod table;
mod table_file;
#[cfg(test)]
mod tests;
mod usage;

pub use chooser::{BestFamily, Choice, Chooser, Need};
pub use commit::{Commit, Commitments, Savings};
pub use config::{ClusterModel, Config, Edges, MemoryBasis};
pub use error::CloudError;
pub use gpu::{GpuClass, GpuMatch};
pub use instance::{ARM, InstanceType, Pool, X86};
pub use name_filter::NameFilter;
pub use offer::{CommitmentKind, CommitmentTerm, CommittedRate, Offer, Payment};
pub use price_list::PriceList;
pub use table::{PriceTable, Provenance};
pub(crate) use usage::MAX_HOURS;
pub use usage::{HOUR, InstanceUsage, Meter, UsageSeries};

type Result<T> = std::result::Result<T, CloudError>;
