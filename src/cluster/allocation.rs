//! How many nodes a job asks for, which it gets, and which jobs share an allocation.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use super::{Cluster, ClusterError, Node, Portion, Result, Shape, Survey};
use crate::job::Micros;

/// What a job asks of a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The nodes that it may use, and their chunks.
    pub shape: Shape,
    /// The chunk that it wants. By default, the one that the fewest jobs have so far.
    pub chunk: Option<usize>,
    /// The most nodes, of those in a chunk. By default one, or any number if it has `tasks`.
    pub nodes: Option<Portion>,
    /// The fewest nodes. By default, `nodes`.
    pub min_nodes: Option<Portion>,
    /// Its tasks in all.
    pub tasks: Option<NonZeroUsize>,
    /// Its tasks on each node, of the cores of the smallest. By default one.
    pub tasks_per_node: Option<Portion>,
    /// The least that `tasks_per_node` comes to.
    pub min_tasks_per_node: Option<Portion>,
    /// Whether it may share an allocation with like jobs.
    pub sharing: Sharing,
    /// Jobs share only within an account.
    pub account: Option<String>,
    /// Jobs share only within a quality of service.
    pub qos: Option<String>,
    /// How long it may run.
    pub time_limit: Option<Micros>,
}

/// How like jobs share allocations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sharing {
    /// Each has its own.
    Never,
    /// They are dealt into as many as fit side by side; into one if chunked or unbounded.
    #[default]
    SideBySide,
    /// All have one.
    Max,
}

/// Nodes on which some jobs run, one after another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Allocation {
    /// The jobs, by their places among the requests.
    pub jobs: Vec<usize>,
    /// The chunk that it is in.
    pub chunk: usize,
    /// The fewest nodes that will do.
    pub min_nodes: usize,
    /// The most, if there is a bound.
    pub max_nodes: Option<usize>,
    /// Whether it needs exactly `nodes`. Otherwise the scheduler may pick others.
    pub pinned: bool,
    /// Its nodes, by their places in the cluster: the included ones and the chunk's first, up to
    /// `max_nodes` or until they hold its tasks.
    pub nodes: Vec<usize>,
    /// The longest limit of its jobs.
    pub time_limit: Option<Micros>,
}

impl Request {
    /// Its tasks on each of some nodes, of which the smallest has `cores`.
    pub fn tasks_on(&self, cores: usize) -> usize {
        let tasks = |portion: Option<Portion>| portion.map_or(1, |portion| portion.floor(cores));
        tasks(self.tasks_per_node).max(tasks(self.min_tasks_per_node)).max(1)
    }

    /// The fewest and the most nodes that it asks for, in a chunk of `size`.
    pub fn node_range(&self, size: usize) -> (usize, Option<usize>) {
        let count = |portion: Portion| portion.ceil(size).max(1);
        let most = self.nodes.map(count).or(self.tasks.is_none().then_some(1));
        (self.min_nodes.map(count).or(most).unwrap_or(1), most)
    }

    fn is_chunked(&self) -> bool {
        !matches!(self.shape.chunk_size, None | Some(Portion::Count(0) | Portion::All))
    }

    /// How many of `nodes`, from the first, hold its tasks: one on each core, unless it says.
    fn nodes_for_tasks<'a>(&self, nodes: impl Iterator<Item = &'a Node>) -> usize {
        let (tasks, mut taken) = (self.tasks.map_or(1, usize::from), 0);
        let (mut cores, mut smallest) = (0, usize::MAX);
        for node in nodes {
            let own = node.cores as usize;
            (taken, cores, smallest) = (taken + 1, cores + own, smallest.min(own));
            let stated = self.tasks_per_node.map(|_| taken * self.tasks_on(smallest));
            if stated.unwrap_or(cores) >= tasks {
                break;
            }
        }
        taken
    }

    /// The allocation that it would have to itself, in one chunk of `survey`.
    fn alone(&self, cluster: &Cluster, survey: &Survey, chunk: usize) -> Result<Allocation> {
        let refuse = |problem: String| Err(ClusterError::Request(problem));
        let Some(members) = survey.chunks.get(chunk) else {
            let last = survey.chunks.len() - 1;
            return refuse(format!("there is no chunk {chunk}; they run from 0 to {last}"));
        };
        let ((least, most), included) = (self.node_range(members.len()), survey.included.len());
        match most {
            Some(most) if least > most => {
                return refuse(format!(
                    "the minimum of {least} nodes is above the maximum of {most}"
                ));
            }
            Some(most) if included > most => {
                return refuse(format!("{included} nodes are included, and the job takes {most}"));
            }
            _ => survey.require(least)?,
        }
        let (least, most) = (least.min(members.len()), most.map(|most| most.min(members.len())));
        let mut order: Vec<usize> = (0..members.len()).collect();
        let everywhere: HashSet<&usize> = survey.included.iter().collect();
        order.sort_by_cached_key(|&rank| !everywhere.contains(&members[rank]));
        let for_tasks =
            || self.nodes_for_tasks(order.iter().map(|&at| &cluster.nodes[members[at]]));
        order.truncate(most.unwrap_or_else(for_tasks).max(least).max(included));
        order.sort_unstable();
        Ok(Allocation {
            jobs: Vec::new(),
            chunk,
            min_nodes: least,
            max_nodes: most,
            pinned: self.is_chunked() || !self.shape.across.is_empty(),
            nodes: order.into_iter().map(|rank| members[rank]).collect(),
            time_limit: self.time_limit,
        })
    }
}

impl Cluster {
    /// The allocations that `requests` come to, in order of their first jobs.
    ///
    /// Jobs share one only if they are in the same chunk and agree on the range of nodes, the
    /// filters, the account and the quality of service. A count above a chunk's size is cut to it.
    pub fn allocate(&self, requests: &[Request]) -> Result<Vec<Allocation>> {
        let mut surveys = Vec::<(&Shape, Survey, usize)>::new();
        let mut named = HashMap::<(usize, usize), usize>::new();
        let mut groups = HashMap::<_, (usize, Vec<usize>)>::new();
        let mut allocations = Vec::<Allocation>::new();
        for (job, request) in requests.iter().enumerate() {
            let known = surveys.iter().position(|(shape, ..)| **shape == request.shape);
            let shape = known.unwrap_or(surveys.len());
            if known.is_none() {
                surveys.push((&request.shape, self.survey(&request.shape)?, 0));
            }
            let (_, survey, turn) = &mut surveys[shape];
            let chunk = request.chunk.unwrap_or_else(|| {
                // Chunks take turns, and one that jobs have named sits out a turn for each.
                loop {
                    let chunk = *turn % survey.chunks.len();
                    *turn += 1;
                    match named.get_mut(&(shape, chunk)) {
                        Some(jobs @ 1..) => *jobs -= 1,
                        _ => break chunk,
                    }
                }
            });
            *named.entry((shape, chunk)).or_default() += usize::from(request.chunk.is_some());
            let own = request.alone(self, survey, chunk)?;
            let lanes = match (request.sharing, own.max_nodes) {
                (Sharing::Never, _) => usize::MAX,
                (Sharing::SideBySide, Some(most)) if !request.is_chunked() => {
                    survey.chunks[chunk].len() / most
                }
                _ => 1,
            };
            let terms = (request.sharing, &request.account, &request.qos);
            let (dealt, places) =
                groups.entry((shape, chunk, own.min_nodes, own.max_nodes, terms)).or_default();
            if places.len() < lanes {
                places.push(allocations.len());
                allocations.push(own.clone());
            }
            let shared = &mut allocations[places[*dealt % lanes]];
            *dealt += 1;
            shared.jobs.push(job);
            shared.time_limit = shared.time_limit.max(own.time_limit);
            if own.nodes.len() > shared.nodes.len() {
                shared.nodes = own.nodes;
            }
        }
        Ok(allocations)
    }
}
