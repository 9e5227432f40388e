//! The integration tests. They are one binary, because each binary links all of DataFusion.

mod archive;
mod commands;
mod growth;
mod oracle;
mod proxy;
mod queries;
mod replay;
mod schedules;
mod sorting;
mod support;
