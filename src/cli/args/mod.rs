//! Groups of flags that several commands share, and the parsers of their values.

pub mod bursting;
pub mod collected;
pub mod elastic;
pub mod hcs;
pub mod inputs;
pub mod inventory;
pub mod measuring;
pub mod pricing;
pub mod purchase;
pub mod remote;
pub mod scenario;
pub mod scope;
pub mod units;
