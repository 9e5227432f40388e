//! The integration tests. They are one binary, because each binary links all of DataFusion.

mod analysis;
mod analysis_oracle;
mod archive;
mod commands;
mod cost;
mod growth;
mod inventory;
mod nodes;
mod oracle;
mod prices;
mod proxy;
mod queries;
mod replay;
mod schedules;
mod sorting;
mod support;
