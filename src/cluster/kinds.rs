//! Kinds of node: what they are called, what they add up to, and more or fewer of one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::names::{name_prefix, successors};
use super::{ClosureKind, Cluster, ClusterError, Node, NodeState, Result};
use crate::job::HostList;

/// What some nodes have between them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// How many they are.
    pub nodes: usize,
    /// Their cores.
    pub cores: f64,
    /// The memory, in MiB, of those that state it, if any does.
    pub mem_mib: Option<f64>,
    /// Their GPUs of all models.
    pub gpus: f64,
}

impl<'a> FromIterator<&'a Node> for Totals {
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
    /// The most nodes in a cluster.
    pub const MAX_NODES: usize = HostList::MAX_HOSTS;

    /// The totals of the nodes that are up.
    pub fn totals(&self) -> Totals {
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
    /// numbering. They share any maintenance of their whole kind and any closure of the whole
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

    /// Keeps the nodes that `keep` accepts, and only those in its domains and closures.
    pub(super) fn retain(&mut self, keep: impl FnMut(&Node) -> bool) {
        self.nodes.retain(keep);
        let kept: HashSet<&String> = self.nodes.iter().map(|node| &node.name).collect();
        let closed = self.closures.iter_mut().map(|closure| &mut closure.nodes);
        closed.chain(&mut self.domains).for_each(|names| names.retain(|name| kept.contains(name)));
        self.domains.retain(|names| !names.is_empty());
    }

    /// The place of the last node of `kind` that is up, or else of its last.
    fn last_of(&self, kind: &str) -> Result<usize> {
        let places = (0..self.nodes.len()).filter(|&place| self.nodes[place].kind == kind);
        places.max_by_key(|&place| self.nodes[place].state.is_up()).ok_or_else(|| {
            let kinds = self.kinds().into_iter().map(str::to_owned).collect();
            ClusterError::UnknownKind { kind: kind.to_owned(), kinds }
        })
    }

    fn grow(&mut self, last: usize, more: usize) -> Result<()> {
        if more > Self::MAX_NODES.saturating_sub(self.nodes.len()) {
            return Err(ClusterError::TooManyNodes);
        }
        let model = self.nodes[last].clone();
        let taken: HashSet<&String> = self.nodes.iter().map(|node| &node.name).collect();
        let fresh = successors(&model.name).filter(|name| !taken.contains(name));
        let names: Vec<String> = fresh.take(more).collect();
        for closure in &mut self.closures {
            let closed: HashSet<&String> = closure.nodes.iter().collect();
            let by_kind = closure.kind == ClosureKind::Maintenance;
            let mut peers = self.nodes.iter().filter(|node| !by_kind || node.kind == model.kind);
            if peers.all(|node| closed.contains(&node.name)) {
                closure.nodes.extend_from_slice(&names);
            }
        }
        if let Some(size) = self.domains.iter().map(Vec::len).max() {
            let mut rest = &names[..];
            if let Some(own) = self.domains.iter_mut().rfind(|names| names.contains(&model.name)) {
                let room = (size - own.len()).min(rest.len());
                own.extend_from_slice(&rest[..room]);
                rest = &rest[room..];
            }
            self.domains.extend(rest.chunks(size.max(1)).map(<[String]>::to_vec));
        }
        let new = |name| Node { name, state: NodeState::Idle, ..model.clone() };
        self.nodes.splice(last + 1..last + 1, names.into_iter().map(new));
        Ok(())
    }

    /// Names the kind of each node that has none after the start of its name. Where such nodes are
    /// unlike, the commonest keep that word, and the others add what sets them apart.
    pub(crate) fn name_kinds(&mut self) {
        let mut families = BTreeMap::<String, BTreeMap<Build, Vec<usize>>>::new();
        for (place, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.kind.is_empty())
        {
            families
                .entry(name_prefix(node))
                .or_default()
                .entry(Build::of(node))
                .or_default()
                .push(place);
        }
        for (prefix, builds) in families {
            let mut builds: Vec<_> = builds.into_iter().collect();
            builds.sort_by_key(|(_, places)| (Reverse(places.len()), places[0]));
            let mut named = HashSet::new();
            for (build, places) in &builds {
                let mut kind = prefix.clone();
                for (own, common) in build.words().into_iter().zip(builds[0].0.words()) {
                    if own != common && (kind == prefix || named.contains(&kind)) {
                        kind = format!("{kind}-{own}");
                    }
                }
                places.iter().for_each(|&place| self.nodes[place].kind.clone_from(&kind));
                named.insert(kind);
            }
        }
    }
}

/// What makes nodes unlike. Like nodes report slightly different memory, so that is rounded.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Build {
    model: String,
    gpus: String,
    cores: String,
    memory: String,
}

impl Build {
    fn of(node: &Node) -> Self {
        let model = node.gpus.first().map_or("cpu", |gpus| gpus.model.as_deref().unwrap_or("gpu"));
        let memory = node.mem_mib.map_or(0.0, |mib| fitted_gib(mib / 1024.0));
        Self {
            model: model.to_owned(),
            gpus: format!("{}gpu", node.gpu_count()),
            cores: format!("{}c", node.cores),
            memory: format!("{memory}g"),
        }
    }

    fn words(&self) -> [&str; 4] {
        [&self.model, &self.gpus, &self.cores, &self.memory]
    }
}

/// The least size that memory comes in (1, 1.5, 2, 3, 4, 6, ...) which holds `gib`.
fn fitted_gib(gib: f64) -> f64 {
    let power = gib.max(1.0).log2().ceil().exp2();
    if gib <= 0.75 * power && power > 1.0 { 0.75 * power } else { power }
}
