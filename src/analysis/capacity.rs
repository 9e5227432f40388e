//! How large the machine was, which may differ by cluster and change over time.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Result;
use super::csv_file::CsvFile;
use crate::job::{self, Micros};
use crate::store::{LogMachine, MachineStep, Store};

/// The size of a machine that never changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capacity {
    /// Its cores.
    pub cores: f64,
    /// Whether `cores` is a guess, such as the peak use, and not a known size.
    pub inferred: bool,
    /// Its memory, in MiB.
    pub mem_mib: Option<f64>,
    /// Its GPUs.
    pub gpus: Option<f64>,
}

impl Capacity {
    /// A machine of which only the cores are known.
    pub fn new(cores: f64, inferred: bool) -> Self {
        Self { cores, inferred, mem_mib: None, gpus: None }
    }
}

impl From<&LogMachine> for Capacity {
    fn from(machine: &LogMachine) -> Self {
        Self { mem_mib: machine.mem_mib, gpus: machine.gpus, ..Self::new(machine.cores, false) }
    }
}

/// The sizes that machines have had. Each holds from its date until the next one's, and the first
/// also before its date.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CapacityTable {
    /// In time order. `None` is for any cluster that has no rows of its own.
    pub(super) clusters: BTreeMap<Option<String>, Vec<(Micros, Capacity)>>,
}

impl CapacityTable {
    /// Reads CSV with the column `cores`, and any of `from`, `cluster`, `mem_mib` and `gpus`.
    /// A time that names no zone is in `zone`. `file` is for messages.
    pub fn parse(file: &str, text: &str, zone: &TimeZone) -> Result<Self> {
        let csv = CsvFile::parse(file, text, &["from", "cluster", "cores", "mem_mib", "gpus"])?;
        let mut table = Self::default();
        for row in csv.rows() {
            let from = row.text("from").map_or(Ok(Micros::MIN), |text| {
                let from = job::parse_instant(text, zone);
                from.map_err(|error| row.error(format!("from {text:?}: {error}")))
            })?;
            row.required("cores")?;
            let size = Capacity {
                cores: row.amount("cores")?.unwrap_or_default(),
                inferred: false,
                mem_mib: row.amount("mem_mib")?,
                gpus: row.amount("gpus")?,
            };
            if !table.insert(row.text("cluster"), from, size) {
                return Err(row.error("an earlier row has the same cluster and date".to_owned()));
            }
        }
        Ok(table)
    }

    /// The machines that `store` remembers, if it has one for each of its clusters.
    pub(super) fn of_machines(store: &Store) -> Option<Self> {
        let mut table = Self::default();
        for cluster in store.clusters() {
            table.insert_machine(cluster, store.machine_of(cluster)?);
        }
        Some(table)
    }

    fn insert_machine(&mut self, cluster: Option<&str>, machine: &LogMachine) {
        if machine.steps.is_empty() {
            self.insert(cluster, Micros::MIN, machine.into());
        }
        for &MachineStep { from, cores, mem_mib, gpus } in &machine.steps {
            self.insert(cluster, from, Capacity { cores, inferred: false, mem_mib, gpus });
        }
    }

    /// Returns `false`, and changes nothing, if that cluster has a size for that instant.
    pub(super) fn insert(&mut self, cluster: Option<&str>, from: Micros, size: Capacity) -> bool {
        let sizes = self.clusters.entry(cluster.map(str::to_owned)).or_default();
        let index = sizes.binary_search_by_key(&from, |&(from, _)| from);
        index.map_err(|index| sizes.insert(index, (from, size))).is_err()
    }

    fn sizes(&self, cluster: Option<&str>) -> &[(Micros, Capacity)] {
        let of = |name| self.clusters.iter().find(|(own, _)| own.as_deref() == name);
        of(cluster).or_else(|| of(None)).map_or(&[], |(_, sizes)| sizes)
    }

    pub(super) fn at(&self, cluster: Option<&str>, instant: Micros) -> Option<Capacity> {
        let sizes = self.sizes(cluster);
        let started = sizes.partition_point(|&(from, _)| from <= instant);
        sizes.get(started.saturating_sub(1)).map(|&(_, size)| size)
    }

    /// The first instant after `instant` at which any cluster's size changes.
    pub(super) fn next_change(&self, instant: Micros) -> Micros {
        let dates = self.clusters.values().flatten().map(|&(from, _)| from);
        dates.filter(|&from| from > instant).min().unwrap_or(Micros::MAX)
    }

    /// The mean size over `[from, to)`, or the size at `from` if that is empty.
    pub(super) fn mean(&self, cluster: Option<&str>, from: Micros, to: Micros) -> Option<Capacity> {
        let mut mean = self.at(cluster, from)?;
        let dates = self.sizes(cluster).iter().map(|&(date, _)| date);
        let mut before = mean;
        for date in dates.filter(|&date| from < date && date < to) {
            let size = self.at(cluster, date)?;
            let share = to.abs_diff(date) as f64 / to.abs_diff(from) as f64;
            let shift = |mean: Option<f64>, old: Option<f64>, new: Option<f64>| {
                Some(mean? + (new? - old?) * share)
            };
            mean.cores += (size.cores - before.cores) * share;
            mean.mem_mib = shift(mean.mem_mib, before.mem_mib, size.mem_mib);
            mean.gpus = shift(mean.gpus, before.gpus, size.gpus);
            before = size;
        }
        Some(mean)
    }

    /// The sizes of `clusters` together, as a table that names no cluster.
    pub(super) fn merged(&self, clusters: &[Option<&str>]) -> Self {
        if self.clusters.keys().all(Option::is_none) {
            return self.clone();
        }
        let mut merged = Self::default();
        for &(from, _) in self.clusters.values().flatten() {
            let sizes = clusters.iter().map(|&cluster| self.at(cluster, from));
            let Some(sizes) = sizes.collect::<Option<Vec<_>>>() else { break };
            let size = Capacity {
                cores: sizes.iter().map(|size| size.cores).sum(),
                inferred: false,
                mem_mib: sizes.iter().map(|size| size.mem_mib).sum(),
                gpus: sizes.iter().map(|size| size.gpus).sum(),
            };
            merged.insert(None, from, size);
        }
        merged
    }
}

impl From<&LogMachine> for CapacityTable {
    fn from(machine: &LogMachine) -> Self {
        let mut table = Self::default();
        table.insert_machine(None, machine);
        table
    }
}

impl From<Capacity> for CapacityTable {
    fn from(size: Capacity) -> Self {
        Self { clusters: [(None, vec![(Micros::MIN, size)])].into() }
    }
}
