//! How large a cluster was at each time.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Cluster, NodeTotals};
use crate::job::Micros;

/// The TRES that a cluster registered with slurmdbd, which records an event whenever they change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RegisteredSize {
    pub from: Micros,
    pub cpus: f64,
    pub mem_mib: Option<f64>,
    pub gpus: Option<f64>,
}

impl Cluster {
    /// Its totals from each time at which they changed, in order. The first also hold before their
    /// time. There are none if it has always had one size.
    ///
    /// They follow from the dates of its nodes, or else from the TRES that it registered.
    pub(crate) fn sizes(&self) -> Vec<(Micros, NodeTotals)> {
        let mut sizes = self.sizes_by_dates().unwrap_or_else(|| self.sizes_by_events());
        sizes.dedup_by_key(|&mut (_, totals)| totals);
        if sizes.len() > 1 { sizes } else { Vec::new() }
    }

    fn sizes_by_dates(&self) -> Option<Vec<(Micros, NodeTotals)>> {
        let up = || self.nodes.iter().filter(|node| node.state.is_up());
        let dates =
            BTreeSet::from_iter(up().flat_map(|node| [node.arrives, node.retires]).flatten());
        let at = |time| (time, up().filter(|node| node.is_there_at(time)).collect());
        let before = dates.first()? - 1;
        Some([before].into_iter().chain(dates).map(at).collect())
    }

    /// Slurm also counts threads, and nodes that jobs cannot use. So each event gives only a share
    /// of today's totals.
    fn sizes_by_events(&self) -> Vec<(Micros, NodeTotals)> {
        let (Some(last), today) = (self.registered.last(), self.totals()) else {
            return Vec::new();
        };
        // A TRES that an event lacks may only not have been tracked then.
        let share = |then: Option<f64>, now: Option<f64>| {
            then.zip(now.filter(|&now| now > 0.0)).map_or(1.0, |(then, now)| then / now)
        };
        let size = |then: &RegisteredSize| NodeTotals {
            cores: (today.cores * share(Some(then.cpus), Some(last.cpus))).round(),
            mem_mib: today.mem_mib.map(|mib| (mib * share(then.mem_mib, last.mem_mib)).round()),
            gpus: (today.gpus * share(then.gpus, last.gpus)).round(),
            ..today
        };
        self.registered.iter().map(|then| (then.from, size(then))).collect()
    }
}
