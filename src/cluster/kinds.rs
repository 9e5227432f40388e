//! Kinds of node: naming them, adding up their resources, and changing how many there are of one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::names::{name_prefix, successors};
use super::{Cluster, ClusterError, DowntimeKind, Node, NodeState, Result};
use crate::job::Micros;

/// The summed resources of some nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NodeTotals {
    /// How many they are.
    pub nodes: usize,
    /// Their cores.
    pub cores: f64,
    /// The memory, in MiB, of those that state it, if any does.
    pub mem_mib: Option<f64>,
    /// Their GPUs of all models.
    pub gpus: f64,
}

impl<'a> FromIterator<&'a Node> for NodeTotals {
    fn from_iter<I: IntoIterator<Item = &'a Node>>(nodes: I) -> Self {
        nodes.into_iter().fold(Self::default(), |sum, node| Self {
            nodes: sum.nodes + 1,
            cores: sum.cores + node.cores,
            mem_mib: node.mem_mib.map(|mib| mib + sum.mem_mib.unwrap_or(0.0)).or(sum.mem_mib),
            gpus: sum.gpus + node.gpu_count(),
        })
    }
}

impl Cluster {
    /// The totals of the nodes that are up.
    pub fn totals(&self) -> NodeTotals {
        self.nodes.iter().filter(|node| node.state.is_up()).collect()
    }

    /// The kinds of its nodes, in order of first appearance.
    pub fn kinds(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        self.nodes.iter().map(|node| node.kind.as_str()).filter(|kind| seen.insert(*kind)).collect()
    }

    /// How many nodes of `kind` are up.
    pub fn count(&self, kind: &str) -> Result<usize> {
        self.last_of(kind)?;
        Ok(self.nodes.iter().filter(|node| node.kind == kind && node.state.is_up()).count())
    }

    /// This cluster with `count` nodes of `kind` that are up.
    ///
    /// The last ones are removed. New ones follow the last, are like it, and continue its
    /// numbering. They share any maintenance of their whole kind and any downtime of the whole
    /// cluster, and they fill the last one's domain before they form their own.
    pub fn with_count(&self, kind: &str, count: usize) -> Result<Self> {
        let (mut cluster, mut seen) = (self.clone(), 0);
        match count.checked_sub(self.count(kind)?) {
            Some(more) => cluster.grow(self.last_of(kind)?, more)?,
            None => cluster.retain(|node| {
                let counted = node.kind == kind && node.state.is_up();
                seen += usize::from(counted);
                !counted || seen <= count
            }),
        }
        Ok(cluster)
    }

    /// This cluster as it is at `date`, for all time: the nodes that have retired by then or have
    /// yet to arrive are down. It is `None` if no node has a date.
    pub(crate) fn on_date(&self, date: Micros) -> Option<Self> {
        let is_dated = self.nodes.iter().any(|node| node.arrives.or(node.retires).is_some());
        let mut cluster = is_dated.then(|| self.clone())?;
        for node in &mut cluster.nodes {
            if !node.is_there_at(date) {
                node.state = NodeState::Down;
            }
            (node.arrives, node.retires) = (None, None);
        }
        Some(cluster)
    }

    /// Keeps the nodes that `keep` accepts, and only those in its domains and downtime.
    pub(super) fn retain(&mut self, keep: impl FnMut(&Node) -> bool) {
        self.nodes.retain(keep);
        let kept: HashSet<&String> = self.nodes.iter().map(|node| &node.name).collect();
        let affected = self.downtime.iter_mut().map(|period| &mut period.nodes);
        affected
            .chain(&mut self.domains)
            .for_each(|names| names.retain(|name| kept.contains(name)));
        self.downtime.retain(|period| !period.nodes.is_empty());
        self.domains.retain(|names| !names.is_empty());
    }

    /// The index of the last node of `kind` that is up, or else of its last.
    fn last_of(&self, kind: &str) -> Result<usize> {
        let indices = (0..self.nodes.len()).filter(|&index| self.nodes[index].kind == kind);
        indices.max_by_key(|&index| self.nodes[index].state.is_up()).ok_or_else(|| {
            let kinds = self.kinds().into_iter().map(str::to_owned).collect();
            ClusterError::UnknownKind { kind: kind.to_owned(), kinds }
        })
    }

    fn grow(&mut self, last: usize, more: usize) -> Result<()> {
        if more > Self::MAX_NODES.saturating_sub(self.nodes.len()) {
            return Err(ClusterError::TooManyNodes);
        }
        let template = self.nodes[last].clone();
        let taken: HashSet<&String> = self.nodes.iter().map(|node| &node.name).collect();
        let fresh = successors(&template.name).filter(|name| !taken.contains(name));
        let names: Vec<String> = fresh.take(more).collect();
        for period in &mut self.downtime {
            let affected: HashSet<&String> = period.nodes.iter().collect();
            let by_kind = period.kind == DowntimeKind::Maintenance;
            let mut peers = self.nodes.iter().filter(|node| !by_kind || node.kind == template.kind);
            if peers.all(|node| affected.contains(&node.name)) {
                period.nodes.extend_from_slice(&names);
            }
        }
        if let Some(size) = self.domains.iter().map(Vec::len).max() {
            let mut rest = &names[..];
            if let Some(own) = self.domains.iter_mut().rfind(|names| names.contains(&template.name))
            {
                let free_slots = (size - own.len()).min(rest.len());
                own.extend_from_slice(&rest[..free_slots]);
                rest = &rest[free_slots..];
            }
            self.domains.extend(rest.chunks(size.max(1)).map(<[String]>::to_vec));
        }
        let new = |name| Node { name, state: NodeState::Idle, ..template.clone() };
        self.nodes.splice(last + 1..last + 1, names.into_iter().map(new));
        Ok(())
    }

    /// Names the kind of each node that has none after the start of its name. Where such nodes
    /// differ in hardware, the commonest keep that word, and the others add what sets them apart.
    pub(crate) fn name_kinds(&mut self) {
        let mut by_prefix = BTreeMap::<String, BTreeMap<NodeHardware, Vec<usize>>>::new();
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.kind.is_empty())
        {
            by_prefix
                .entry(name_prefix(node))
                .or_default()
                .entry(NodeHardware::of(node))
                .or_default()
                .push(index);
        }
        for (prefix, variants) in by_prefix {
            let mut variants: Vec<_> = variants.into_iter().collect();
            variants.sort_by_key(|(_, indices)| (Reverse(indices.len()), indices[0]));
            let mut named = HashSet::new();
            for (hardware, indices) in &variants {
                let mut kind = prefix.clone();
                for (own, common) in hardware.suffixes().into_iter().zip(variants[0].0.suffixes()) {
                    if own != common && (kind == prefix || named.contains(&kind)) {
                        kind = format!("{kind}-{own}");
                    }
                }
                indices.iter().for_each(|&index| self.nodes[index].kind.clone_from(&kind));
                named.insert(kind);
            }
        }
    }
}

/// What sets kinds apart, each as a suffix for a kind's name. Identical nodes report slightly
/// different memory, so that is rounded.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NodeHardware {
    model: String,
    gpus: String,
    cores: String,
    memory: String,
}

impl NodeHardware {
    fn of(node: &Node) -> Self {
        let model = node.gpus.first().map_or("cpu", |gpus| gpus.model.as_deref().unwrap_or("gpu"));
        let memory = node.mem_mib.map_or(0.0, |mib| installed_gib(mib / 1024.0));
        Self {
            model: model.to_owned(),
            gpus: format!("{}gpu", node.gpu_count()),
            cores: format!("{}c", node.cores),
            memory: format!("{memory}g"),
        }
    }

    fn suffixes(&self) -> [&str; 4] {
        [&self.model, &self.gpus, &self.cores, &self.memory]
    }
}

/// The least size that memory comes in (1, 1.5, 2, 3, 4, 6, ...) which holds `gib`.
fn installed_gib(gib: f64) -> f64 {
    let power = gib.max(1.0).log2().ceil().exp2();
    if gib <= 0.75 * power && power > 1.0 { 0.75 * power } else { power }
}
