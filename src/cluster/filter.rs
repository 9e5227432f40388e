//! Applies a [`Shape`]: which of a cluster's nodes are used, and why each of the others is not.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::chunks::{self, ChunkSettings};
use super::{
    Cluster, ClusterError, ClusterNote, DowntimeKind, ExclusionCount, ExclusionReason, Node,
    NodeState, Readiness, Result, Shape,
};

/// The result of applying a [`Shape`]. Nodes are given by their indices in [`Cluster::nodes`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FilteredNodes {
    /// For each node, why it is left out, if it is.
    pub reasons: Vec<Option<ExclusionReason>>,
    /// The others, sorted by name as text.
    pub usable: Vec<usize>,
    /// The nodes of each chunk, sorted likewise.
    pub chunks: Vec<Vec<usize>>,
    /// The nodes that are in every chunk.
    pub included: Vec<usize>,
    /// Names in `across` and `exclude` that are not nodes of the cluster.
    pub unknown: Vec<String>,
}

impl Cluster {
    /// Applies the filters of `shape` to the nodes as they are at present, and makes its chunks. It
    /// is an error if no node is usable.
    pub fn filter_nodes(&self, shape: &Shape) -> Result<FilteredNodes> {
        self.filter_in_states(shape, self.present_states())
    }

    /// The state of each node when the cluster was described.
    ///
    /// If Slurm's files say since when a node has been drained or down, its [`state`](Node::state)
    /// is busy and it has an outage or a failure with no end, so that a replay uses it until then.
    /// Here such a node is drained or down again.
    pub fn present_states(&self) -> Vec<NodeState> {
        let mut out_of_service = HashMap::new();
        for period in self.downtime.iter().filter(|period| period.until.is_none()) {
            let state = match period.kind {
                DowntimeKind::Outage => NodeState::Drain,
                DowntimeKind::Failure => NodeState::Down,
                DowntimeKind::Maintenance | DowntimeKind::Reservation(_) => continue,
            };
            out_of_service.extend(period.nodes.iter().map(|name| (name, state)));
        }
        let present = |node: &Node| match (node.state, out_of_service.get(&node.name)) {
            (NodeState::Busy, Some(&state)) | (state, _) => state,
        };
        self.nodes.iter().map(present).collect()
    }

    /// `states` has one for each node.
    fn filter_in_states(&self, shape: &Shape, states: Vec<NodeState>) -> Result<FilteredNodes> {
        let [across, exclude] = [&shape.across, &shape.exclude].map(|list| list.iter().collect());
        // Elsewhere, a job that names no queue may run on any node.
        let needs_partition = self.runs_slurm || self.partitions.iter().any(|it| it.default);
        let reason = |node| shape.exclusion_reason(node, needs_partition, &across, &exclude);
        let reasons: Vec<_> = self.nodes.iter().zip(states).map(reason).collect();
        let indices: BTreeMap<&str, usize> =
            self.nodes.iter().enumerate().map(|(index, node)| (&*node.name, index)).collect();
        let include = |name: String| match indices.get(&*name).map(|&at| (at, &reasons[at])) {
            Some((index, None)) => Ok(index),
            Some((_, Some(why))) => {
                Err(ClusterError::IncludedNodeUnusable { name, reason: why.clone() })
            }
            None => Err(ClusterError::IncludedNodeUnknown { name }),
        };
        let included = shape.include.iter().map(include).collect::<Result<_>>()?;
        let usable = indices.values().copied().filter(|&index| reasons[index].is_none()).collect();
        let named = shape.across.iter().chain(shape.exclude.iter());
        let unknown = named.filter(|name| !indices.contains_key(&**name)).collect();
        let mut filtered = FilteredNodes { reasons, usable, chunks: Vec::new(), included, unknown };
        filtered.require(1)?;
        let settings = ChunkSettings {
            size: shape.chunk_size,
            extra: shape.chunk_extra,
            selection: shape.node_selection,
            seed: shape.chunk_seed,
        };
        filtered.chunks = chunks::divide(&filtered.usable, &filtered.included, settings)?;
        Ok(filtered)
    }

    /// The machine that a replay runs on: the nodes that are in some chunk of `shape`, in their
    /// order. If that gives several chunks, they become its [`domains`](Self::domains).
    ///
    /// Unlike [`filter_nodes`](Self::filter_nodes), it keeps a node that has been drained or down
    /// only since a known time.
    pub fn shaped(&self, shape: &Shape) -> Result<Self> {
        let states = self.nodes.iter().map(|node| node.state).collect();
        let (filtered, mut cluster) = (self.filter_in_states(shape, states)?, self.clone());
        let name = |&index: &usize| &self.nodes[index].name;
        if filtered.chunks.len() > 1 {
            let names = |chunk: &Vec<usize>| chunk.iter().map(name).cloned().collect();
            cluster.domains = filtered.chunks.iter().map(names).collect();
        }
        let kept: HashSet<&String> = filtered.chunks.iter().flatten().map(name).collect();
        cluster.retain(|node| kept.contains(&node.name));
        if *shape != Shape::default() {
            // The events are of the whole cluster, and say nothing of a part.
            cluster.registered.clear();
        }
        cluster.notes.extend(filtered.notes());
        Ok(cluster)
    }
}

impl Shape {
    fn exclusion_reason(
        &self,
        (node, state): (&Node, NodeState),
        needs_partition: bool,
        across: &HashSet<String>,
        exclude: &HashSet<String>,
    ) -> Option<ExclusionReason> {
        let outside = |wanted: &Option<String>, list: &Option<Vec<String>>| {
            wanted.clone().filter(|name| list.as_ref().is_some_and(|list| !list.contains(name)))
        };
        let state = match (state, self.node_state) {
            (NodeState::Down, _) => Some(ExclusionReason::Down),
            (NodeState::Drain, _) => Some(ExclusionReason::Drained),
            (NodeState::Busy, Readiness::Available) => Some(ExclusionReason::Busy),
            _ if needs_partition && node.partitions.as_ref().is_some_and(Vec::is_empty) => {
                Some(ExclusionReason::NoPartition)
            }
            _ => None,
        };
        let lacking = || self.features.iter().find(|feature| !node.has_features(feature));
        state
            .or_else(|| outside(&self.partition, &node.partitions).map(ExclusionReason::Partition))
            .or_else(|| {
                outside(&self.reservation, &node.reservations).map(ExclusionReason::Reservation)
            })
            .or((!across.is_empty() && !across.contains(&node.name))
                .then_some(ExclusionReason::Across))
            .or(exclude.contains(&node.name).then_some(ExclusionReason::Excluded))
            .or_else(|| lacking().cloned().map(ExclusionReason::Feature))
    }
}

impl FilteredNodes {
    /// How many nodes were left out for each reason, in the order in which the filters apply.
    pub fn left_out(&self) -> Vec<ExclusionCount> {
        let mut counts = BTreeMap::<&ExclusionReason, usize>::new();
        self.reasons.iter().flatten().for_each(|reason| *counts.entry(reason).or_default() += 1);
        let count = |(reason, nodes): (&ExclusionReason, _)| ExclusionCount {
            reason: reason.clone(),
            nodes,
        };
        counts.into_iter().map(count).collect()
    }

    /// Notes on the nodes that are left out or in no chunk, and on names that the cluster lacks.
    pub fn notes(&self) -> Vec<ClusterNote> {
        let chunked: HashSet<&usize> = self.chunks.iter().flatten().collect();
        let (counts, discarded) = (self.left_out(), self.usable.len() - chunked.len());
        let names = self.unknown.clone();
        let notes = [
            (!counts.is_empty()).then_some(ClusterNote::NodesLeftOut { counts }),
            (discarded > 0).then_some(ClusterNote::NodesInNoChunk { nodes: discarded }),
            (!names.is_empty()).then_some(ClusterNote::UnknownNodesInFilters { names }),
        ];
        notes.into_iter().flatten().collect()
    }

    /// Fails unless at least `needed` nodes are usable.
    pub(super) fn require(&self, needed: usize) -> Result<()> {
        let usable = self.usable.len();
        if usable >= needed {
            return Ok(());
        }
        Err(ClusterError::TooFewNodes { usable, needed, left_out: self.left_out() })
    }
}
