//! The integration tests. They are one binary, because each binary links all of DataFusion.

mod analysis;
mod analysis_oracle;
mod archive;
#[cfg(unix)]
mod browser;
mod commands;
mod cost;
mod elastic;
mod errands;
mod fleet;
mod fleet_oracle;
mod growth;
mod hcs;
mod inventory;
mod nodes;
mod oracle;
mod package;
mod planning;
mod prices;
mod proxy;
mod queries;
#[cfg(feature = "distributed")]
mod remote;
mod replay;
mod report;
mod scenarios;
mod schedules;
mod sorting;
mod support;
mod workbook;
