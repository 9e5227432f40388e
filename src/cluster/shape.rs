//! Which of a cluster's nodes are used, and why each of the others is not.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ChunkExtra, Cluster, ClusterError, Node, NodeSelection, NodeState, Portion, Result};
use crate::job::HostList;

/// Filters on a cluster's nodes, and how those that pass are divided into chunks.
///
/// ```
/// # use jobcast::cluster::{Cluster, Portion, Shape};
/// let cluster = Cluster::parse("NodeName=n[1-9] CPUs=8", &jiff::tz::TimeZone::UTC)?;
/// let mut shape = Shape::default();
/// (shape.exclude, shape.chunk_size) = ("n5".parse()?, Some(Portion::Count(4)));
/// assert_eq!(cluster.shaped(&shape)?.domains[1], ["n6", "n7", "n8", "n9"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Shape {
    /// The state that a node must be in.
    pub node_state: Readiness,
    /// The partition that it must be in.
    pub partition: Option<String>,
    /// The reservation that it must be in.
    pub reservation: Option<String>,
    /// The nodes to choose from. With none, all.
    #[serde(with = "as_text")]
    pub across: HostList,
    /// Nodes to leave out.
    #[serde(with = "as_text")]
    pub exclude: HostList,
    /// The features that it must have. Each may have alternatives, as `a100|h100`.
    pub features: Vec<String>,
    /// Nodes that are in every chunk. They must pass the filters.
    #[serde(with = "as_text")]
    pub include: HostList,
    /// The nodes in a chunk. Without it, at 0 or at more than there are, one chunk has all.
    pub chunk_size: Option<Portion>,
    /// What becomes of the nodes that are too few for another chunk.
    pub chunk_extra: ChunkExtra,
    /// How a chunk's nodes are picked.
    pub node_selection: NodeSelection,
    /// The seed of the random selections.
    pub chunk_seed: u64,
}

/// The state that a usable node is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Readiness {
    /// Idle or busy.
    #[default]
    Up,
    /// Idle when the inventory was taken.
    Available,
}

/// The first filter that a node failed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reason {
    /// It is down.
    Down,
    /// It is draining or drained.
    Drained,
    /// It is busy, and idle nodes were asked for.
    Busy,
    /// It is outside this partition.
    Partition(String),
    /// It is outside this reservation.
    Reservation(String),
    /// It is not among [`Shape::across`].
    Across,
    /// It is among [`Shape::exclude`].
    Excluded,
    /// It lacks this feature.
    Feature(String),
}

/// What a [`Shape`] makes of a cluster. Nodes are given by their places in [`Cluster::nodes`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Survey {
    /// For each node, why it is left out, if it is.
    pub reasons: Vec<Option<Reason>>,
    /// The others, sorted by name as text.
    pub usable: Vec<usize>,
    /// The nodes of each chunk, sorted likewise.
    pub chunks: Vec<Vec<usize>>,
    /// The nodes that are in every chunk.
    pub included: Vec<usize>,
    /// Names in `across` and `exclude` that are no nodes of the cluster.
    pub unknown: Vec<String>,
}

impl Cluster {
    /// Applies the filters of `shape`, and makes its chunks. It is an error if no node is usable.
    pub fn survey(&self, shape: &Shape) -> Result<Survey> {
        let [across, exclude] = [&shape.across, &shape.exclude].map(|list| list.iter().collect());
        let reasons: Vec<_> =
            self.nodes.iter().map(|node| shape.reason(node, &across, &exclude)).collect();
        let places: BTreeMap<&str, usize> =
            self.nodes.iter().enumerate().map(|(place, node)| (&*node.name, place)).collect();
        let include = |name: String| match places.get(&*name).map(|&at| (at, &reasons[at])) {
            Some((place, None)) => Ok(place),
            Some((_, Some(why))) => Err(ClusterError::Included { name, reason: why.to_string() }),
            None => Err(ClusterError::Included { name, reason: "no such node".to_owned() }),
        };
        let included = shape.include.iter().map(include).collect::<Result<_>>()?;
        let usable = places.values().copied().filter(|&place| reasons[place].is_none()).collect();
        let named = shape.across.iter().chain(shape.exclude.iter());
        let unknown = named.filter(|name| !places.contains_key(&**name)).collect();
        let mut survey = Survey { reasons, usable, chunks: Vec::new(), included, unknown };
        survey.require(1)?;
        survey.chunks = super::chunks::divide(&survey.usable, &survey.included, shape)?;
        Ok(survey)
    }

    /// The machine that a replay runs on: the nodes that are in some chunk of `shape`, in their
    /// order. If that gives several chunks, they become its [`domains`](Self::domains).
    pub fn shaped(&self, shape: &Shape) -> Result<Self> {
        let (survey, mut cluster) = (self.survey(shape)?, self.clone());
        let name = |&place: &usize| &self.nodes[place].name;
        if survey.chunks.len() > 1 {
            let names = |chunk: &Vec<usize>| chunk.iter().map(name).cloned().collect();
            cluster.domains = survey.chunks.iter().map(names).collect();
        }
        let kept: HashSet<&String> = survey.chunks.iter().flatten().map(name).collect();
        cluster.retain(|node| kept.contains(&node.name));
        cluster.notes.extend(survey.notes());
        Ok(cluster)
    }
}

impl Shape {
    fn reason(
        &self,
        node: &Node,
        across: &HashSet<String>,
        exclude: &HashSet<String>,
    ) -> Option<Reason> {
        let outside = |wanted: &Option<String>, list: &Option<Vec<String>>| {
            wanted.clone().filter(|name| list.as_ref().is_some_and(|list| !list.contains(name)))
        };
        let state = match (node.state, self.node_state) {
            (NodeState::Down, _) => Some(Reason::Down),
            (NodeState::Drain, _) => Some(Reason::Drained),
            (NodeState::Busy, Readiness::Available) => Some(Reason::Busy),
            _ => None,
        };
        let lacking = || self.features.iter().find(|feature| !node.has_features(feature));
        state
            .or_else(|| outside(&self.partition, &node.partitions).map(Reason::Partition))
            .or_else(|| outside(&self.reservation, &node.reservations).map(Reason::Reservation))
            .or((!across.is_empty() && !across.contains(&node.name)).then_some(Reason::Across))
            .or(exclude.contains(&node.name).then_some(Reason::Excluded))
            .or_else(|| lacking().cloned().map(Reason::Feature))
    }
}

impl Node {
    /// Whether it has one of the alternatives between `|`, each of which may join several by `&`.
    pub(super) fn has_features(&self, wanted: &str) -> bool {
        let has = |name: &str| self.features.iter().any(|own| own == name.trim());
        wanted.split('|').any(|all| all.split('&').all(has))
    }
}

impl Survey {
    /// How many nodes were left out for each reason, as `10 not up (down), 2 excluded`, if any were.
    pub fn left_out(&self) -> Option<String> {
        let mut counts = BTreeMap::<&Reason, usize>::new();
        self.reasons.iter().flatten().for_each(|reason| *counts.entry(reason).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|(why, nodes)| format!("{nodes} {why}")).collect();
        (!counts.is_empty()).then(|| counts.join(", "))
    }

    /// What a user should be told: the nodes left out or discarded, and the names that are none.
    pub fn notes(&self) -> Vec<String> {
        let chunked: HashSet<&usize> = self.chunks.iter().flatten().collect();
        let (discarded, unknown) = (self.usable.len() - chunked.len(), &self.unknown);
        let notes = [
            self.left_out().map(|counts| format!("nodes left out: {counts}")),
            (discarded > 0).then(|| format!("usable nodes that are in no chunk: {discarded}")),
            (!unknown.is_empty()).then(|| {
                format!("the filters name {}, which the cluster lacks", HostList::compact(unknown))
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    pub(super) fn require(&self, needed: usize) -> Result<()> {
        if self.usable.len() >= needed {
            return Ok(());
        }
        let left_out = self.left_out().map(|counts| format!("; left out: {counts}"));
        let (usable, left_out) = (self.usable.len(), left_out.unwrap_or_default());
        Err(ClusterError::TooFewNodes { usable, needed, left_out })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Down => f.write_str("not up (down)"),
            Self::Drained => f.write_str("not up (drained)"),
            Self::Busy => f.write_str("not available (busy)"),
            Self::Partition(name) => write!(f, "outside the partition {name}"),
            Self::Reservation(name) => write!(f, "outside the reservation {name}"),
            Self::Across => f.write_str("outside the across list"),
            Self::Excluded => f.write_str("excluded"),
            Self::Feature(name) => write!(f, "without the feature {name}"),
        }
    }
}

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::job::HostList;

    pub(super) fn serialize<S: Serializer>(list: &HostList, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(list)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<HostList, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}
