//! The size of each node, as far as the jobs that ran on it together show it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;

use super::groups::{Numbering, lock};
use super::{Stays, Steps, Sweep, slot};
use crate::analysis::{AnalysisError, Result};
use crate::job::{Column, HostList, JobBatch, Micros, at};
use crate::store::{Context, Selection, Store};

/// The levels of use, and the names of each sort, that are kept for a node.
const LEVELS: usize = 32;
const LABELS: usize = 64;
/// The nodes of lists up to this long are remembered for a batch. Long lists seldom recur.
const REMEMBERED_NODES: usize = 64;
/// A level that lasts for less than this share of the commonest is put down to an uneven split.
const PLATEAU: f64 = 0.25;

/// What a log shows of one node.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodeUse {
    pub name: String,
    /// The most cores, MiB and GPUs that it held at once.
    pub peaks: [f64; 3],
    /// How often it came to hold that many cores.
    pub times_full: u64,
    /// The clusters, queues, GPU types and features of its jobs.
    pub labels: [BTreeSet<String>; 4],
    /// Whether a job on it had cores that do not divide by its nodes.
    uneven: bool,
}

/// The time spent with some number of cores in use, and the most of each amount in that time.
#[derive(Clone, Copy, Default)]
struct Level {
    held: Micros,
    visits: u64,
    peaks: [f64; 3],
}

#[derive(Default)]
struct Track {
    since: Micros,
    /// Cores, MiB, GPUs, and the cores of the jobs that have no other node.
    now: [f64; 4],
    /// The most of the last of those. No split can be to blame for it.
    certain: f64,
    levels: BTreeMap<u64, Level>,
}

/// The nodes that the selected jobs name. A job's amounts are split evenly over its nodes.
pub(crate) fn node_sizes(
    context: &Context,
    store: &Store,
    selection: &Selection,
) -> Result<Vec<NodeUse>> {
    let amounts = [Column::Cores, Column::Mem, Column::Gpus];
    let labels = [Column::Cluster, Column::Queue, Column::GpuType, Column::Features];
    let names = Numbering::<String>::shared(context.memory_limit);
    let numbers = |list: &str| -> Result<Arc<[u32]>> {
        let hosts = list.parse::<HostList>().map_err(|why| AnalysisError::Sql(why.to_string()))?;
        let mut names = lock(&names);
        hosts.iter().map(|host| names.number(&host)).collect()
    };
    let uses = Mutex::new(Vec::<NodeUse>::new());
    let plot = |batch: &RecordBatch, steps: &mut Steps<4>| {
        let (stays, lists) = (Stays::new(batch, selection.window), batch.texts(Column::NodeList));
        let (amounts, labels) = (amounts.map(|c| batch.reals(c)), labels.map(|c| batch.texts(c)));
        let mut remembered = foldhash::HashMap::<&str, Arc<[u32]>>::default();
        for row in 0..batch.num_rows() {
            let (Some((stay, awake)), Some(list)) = (stays.running(row), at(lists, row)) else {
                continue;
            };
            let nodes = remembered.get(list).cloned().map_or_else(|| numbers(list), Ok)?;
            let share = amounts.map(|all| at(all, row).unwrap_or(0.0) / nodes.len() as f64);
            let ([cores, memory, gpus], alone) = (share, nodes.len() == 1);
            // Others may have had the cores of a job while it was suspended.
            for &node in nodes.iter().filter(|_| awake == 1.0) {
                steps.hold(node, &stay, [cores, memory, gpus, if alone { cores } else { 0.0 }])?;
            }
            let (labels, mut uses) = (labels.map(|texts| at(texts, row)), lock(&uses));
            for &node in nodes.iter() {
                slot(&mut uses, node).note(share, labels, !alone && cores.fract() != 0.0);
            }
            if nodes.len() <= REMEMBERED_NODES {
                remembered.insert(list, nodes);
            }
        }
        Ok(())
    };
    let mut tracks = Vec::<Track>::new();
    let columns = [&amounts[..], &labels, &[Column::NodeList]].concat();
    Sweep { context, store, selection, columns }.run(plot, |steps| {
        for step in steps {
            let track = slot(&mut tracks, step.series);
            track.hold_until(step.time);
            track.now.iter_mut().zip(step.amounts).for_each(|(now, more)| *now += more);
        }
        Ok(())
    })?;
    let mut uses = std::mem::take(&mut *lock(&uses));
    for ((number, node), name) in (0..).zip(&mut uses).zip(lock(&names).keys()) {
        node.name.clone_from(name);
        slot(&mut tracks, number).settle(node);
    }
    Ok(uses)
}

fn raise(peaks: &mut [f64; 3], amounts: [f64; 3]) {
    peaks.iter_mut().zip(amounts).for_each(|(peak, amount)| *peak = peak.max(amount));
}

/// Whole cores, without what adding and subtracting fractions has left behind.
fn whole(cores: f64) -> u64 {
    (cores - 1e-6).ceil() as u64
}

impl NodeUse {
    fn note(&mut self, share: [f64; 3], labels: [Option<&str>; 4], uneven: bool) {
        raise(&mut self.peaks, share);
        self.uneven |= uneven;
        for (known, label) in self.labels.iter_mut().zip(labels) {
            if let Some(label) = label.filter(|&label| !known.contains(label)) {
                known.insert(label.to_owned());
                // Keeping the first by name gives the same ones whatever the threads do.
                (known.len() > LABELS).then(|| known.pop_last());
            }
        }
    }
}

impl Track {
    fn hold_until(&mut self, time: Micros) {
        let ([cores, memory, gpus, alone], since) = (self.now, self.since);
        self.since = time;
        if time == since || cores.max(memory).max(gpus) < 1e-6 {
            return;
        }
        self.certain = self.certain.max(alone);
        let level = self.levels.entry(whole(cores.max(self.certain))).or_default();
        raise(&mut level.peaks, [cores, memory, gpus]);
        if whole(cores) >= whole(self.certain) {
            (level.held, level.visits) = (level.held + (time - since), level.visits + 1);
        }
        if self.levels.len() > LEVELS
            && let Some((_, lowest)) = self.levels.pop_first()
            && let Some(mut next) = self.levels.first_entry()
        {
            let [_, memory, gpus] = lowest.peaks;
            raise(&mut next.get_mut().peaks, [0.0, memory, gpus]);
        }
    }

    /// Raises the peaks of `node` from its largest job's to what its jobs held together.
    ///
    /// A job whose split was really uneven makes some node look fuller than it can be. Where that
    /// is known to happen, only a level at which the node lingered is believed.
    fn settle(&self, node: &mut NodeUse) {
        node.peaks[0] = node.peaks[0].max(self.certain);
        let least = whole(node.peaks[0]);
        let longest = self.levels.range(least..).map(|(_, level)| level.held).max().unwrap_or(0);
        let believed =
            |level: &Level| !node.uneven || level.held as f64 >= PLATEAU * longest as f64;
        let top = self.levels.range(least..).rfind(|(_, level)| believed(level));
        let size = top.map_or(least, |(&cores, _)| cores);
        node.times_full = self.levels.get(&size).map_or(0, |level| level.visits);
        self.levels.range(..=size).for_each(|(_, level)| raise(&mut node.peaks, level.peaks));
        node.peaks = node.peaks.map(|peak| whole(peak) as f64);
    }
}
