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
mod grid;
mod hcs_config;
mod hcs_prices;
mod instance;
mod layout;
mod names;
mod offer;
mod price_list;
mod table;
#[cfg(test)]
mod tests;
mod usage;

pub use chooser::{BestFamily, Choice, Chooser, Need};
pub use commit::{Commit, Commitments, Savings};
pub use config::{ClusterModel, Config, Edges, MemoryBasis};
pub use error::CloudError;
pub use instance::{ARM, InstanceType, Pool, X86};
pub use names::NameFilter;
pub use offer::{Offer, Payment, Plan, Rate, Term};
pub use price_list::PriceList;
pub use table::{PriceTable, Provenance};
pub use usage::{HOUR, Meter, Series, Usage};

type Result<T> = std::result::Result<T, CloudError>;
