//! Reads a [`Scenario`](crate::sim::Scenario) from a file, with the files that it names.

mod cluster_file;
mod error;
mod keys;
mod log_machine;
mod reader;

pub use cluster_file::{read_cluster, read_cluster_files};
pub use error::{ScenarioError, SettingProblem};
pub use keys::{check_setting, scenario_keys};
pub use log_machine::{cluster_of, machine_of, remembered_cluster};
pub use reader::{ScenarioReader, read_scenario};
