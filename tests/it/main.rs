//! The tests that run the program or SQL. They are one binary, because each binary links all of DataFusion.

mod accounts;
mod analysis;
mod analysis_oracle;
mod anonymize;
mod archive;
#[cfg(unix)]
mod browser;
mod calibration;
#[cfg(unix)]
mod collect;
mod commands;
mod cost;
mod elastic;
mod growth;
#[cfg(unix)]
mod guide;
mod hcs;
mod input_files;
mod inventory;
mod package;
mod planning;
mod prices;
mod program_output;
mod proxy;
mod purchase;
mod queries;
mod real_slurm;
mod remembered;
#[cfg(feature = "distributed")]
mod remote;
#[cfg(feature = "distributed")]
mod remote_tasks;
mod replay;
mod report;
mod scenarios;
mod site_files;
mod sorting;
mod store_formats;
mod store_rereads;
mod store_safety;
mod store_upkeep;
mod submissions;
mod support;
mod what_ifs;
mod workbook;
