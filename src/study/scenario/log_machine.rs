//! The machine that a store remembers, as a scenario and from one.

use std::sync::Arc;

use crate::cluster::{Cluster, NodeTotals};
use crate::sim::Scenario;
use crate::store::{LogMachine, MachineStep, Store, StoreError};
use crate::study::{ReplayReport, Result};

/// The machine of `scenario` before any resizing, for a store to remember. There is none if its
/// size is left to the log.
pub fn machine_of(scenario: &Scenario) -> Option<LogMachine> {
    let json = |cluster| serde_json::value::to_raw_value(cluster).expect("it has only text keys");
    let step = |(from, size): (_, NodeTotals)| MachineStep {
        from,
        cores: size.cores,
        mem_mib: scenario.total_mem_mib().map(|_| size.mem_mib.unwrap_or(0.0)),
        gpus: scenario.total_gpus().map(|_| size.gpus),
    };
    (scenario.cores.is_some() || scenario.cluster.is_some()).then(|| LogMachine {
        cores: scenario.total_cores(),
        mem_mib: scenario.total_mem_mib(),
        gpus: scenario.total_gpus(),
        steps: scenario.cluster.iter().flat_map(|cluster| cluster.sizes()).map(step).collect(),
        nodes: scenario.cluster.as_ref().map(|cluster| json(cluster).into()),
    })
}

/// The nodes of `machine`, if they are known.
pub fn cluster_of(machine: &LogMachine) -> Result<Option<Arc<Cluster>>> {
    let cluster = machine.nodes.as_ref().map(|json| serde_json::from_str(json.text())).transpose();
    let file = "the store's machine".to_owned();
    Ok(cluster.map_err(|error| StoreError::Damaged { file, why: error.to_string() })?)
}

/// The nodes that `store` was replayed on, or else those of the machine that it remembers.
pub fn remembered_cluster(store: &Store) -> Result<Option<Arc<Cluster>>> {
    match ReplayReport::of(store) {
        Some(replay) => Ok(replay.scenario.cluster.clone()),
        None => Ok(store.machine().map(cluster_of).transpose()?.flatten()),
    }
}
