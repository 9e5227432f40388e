//! Drafts a cluster from the node lists of a log.

use std::collections::{BTreeMap, BTreeSet};

use super::{Result, StudyError};
use crate::analysis::{NodeUse, node_sizes};
use crate::cluster::{Cluster, ClusterError, Gpus, Node, is_host_name, name_prefix, natural};
use crate::job::Column;
use crate::store::{Context, Selection, Store};

/// A node that came this often to the same peak has shown its size. Others may be larger.
const TIMES_FULL: u64 = 20;
/// Of cores, memory and GPUs: the share of its neighbours' peak below which a node that has shown
/// its size is of another kind. Jobs seldom take all of a node's memory.
const ALIKE: [f64; 3] = [1.0, 0.6, 1.0];

/// A node as drafted, and what the log showed of it.
type Seen = (Node, NodeUse);

/// A cluster of the nodes on which the selected jobs ran, each as large as the most that was seen
/// at once on any node like it. Its [`notes`](Cluster::notes) say how far to trust it.
pub fn draft_cluster(context: &Context, store: &Store, selection: &Selection) -> Result<Cluster> {
    let refuse = |why: String| Err(StudyError::NoDraft { why });
    let mut uses = match store.has(Column::NodeList) {
        true => node_sizes(context, store, selection)?,
        false => Vec::new(),
    };
    let clusters: BTreeSet<&str> =
        uses.iter().flat_map(|one| &one.labels[0]).map(|c| &**c).collect();
    if uses.is_empty() {
        return refuse(
            "no job that ran names its nodes; in sacct that is the field NodeList".into(),
        );
    } else if let [first, second, ..] = Vec::from_iter(clusters)[..] {
        return refuse(format!(
            "the jobs are of several clusters, such as {first} and {second}; choose one with \
             --where \"cluster = '{first}'\""
        ));
    } else if let Some(odd) = uses.iter().find(|one| !is_host_name(&one.name)) {
        return refuse(format!("{:?} is no host name; leave its jobs out with --where", odd.name));
    } else if uses.len() > Cluster::MAX_NODES {
        return Err(ClusterError::TooManyNodes.into());
    }
    uses.sort_by_cached_key(|one| (natural(&one.name), one.name.clone()));

    let mut families = BTreeMap::<_, Vec<Seen>>::new();
    for (node, seen) in uses.into_iter().map(|seen| (first_draft(&seen), seen)) {
        let model = node.gpus.first().map(|gpus| gpus.model.clone());
        families.entry((name_prefix(&node), model)).or_default().push((node, seen));
    }
    let mut groups: Vec<Vec<Seen>> = families.into_values().flat_map(by_partitions).collect();
    for amount in [0, 2, 1] {
        groups = groups.into_iter().flat_map(|group| by_size(group, amount)).collect();
    }
    let mut nodes: Vec<Seen> = groups.into_iter().flat_map(made_alike).collect();
    nodes.sort_by_cached_key(|(node, _)| natural(&node.name));
    let mut cluster = Cluster::default();
    let uses: Vec<NodeUse>;
    (cluster.nodes, uses) = nodes.into_iter().unzip();
    cluster.name_kinds();
    cluster.notes = notes(&cluster, &uses);
    Ok(cluster)
}

/// The node without its sizes, which depend on the nodes like it.
fn first_draft(seen: &NodeUse) -> Node {
    let [_, queues, models, features] = &seen.labels;
    let mut node = Node::new(&seen.name, 1.0);
    if seen.peaks[2] > 0.0 {
        node.gpus.push(Gpus::new(models.first().filter(|_| models.len() == 1).cloned(), 0.0));
    }
    // A job that lists several queues, or features of which any will do, proves none of them.
    let queues: Vec<_> = queues.iter().filter(|queue| !queue.contains(',')).cloned().collect();
    node.partitions = (!queues.is_empty()).then_some(queues);
    let all_needed = features.iter().filter(|list| !list.contains(['|', '[', '(', '*', '!']));
    node.features = all_needed.flat_map(|list| list.split(['&', ','])).map(str::to_owned).collect();
    node
}

/// Splits a family by partitions. A node that was little used, and seen in only some of the usual
/// ones, is taken to be in all of those.
fn by_partitions(family: Vec<Seen>) -> impl Iterator<Item = Vec<Seen>> {
    let mut counts = BTreeMap::<&Vec<String>, usize>::new();
    for partitions in family.iter().filter_map(|(node, _)| node.partitions.as_ref()) {
        *counts.entry(partitions).or_default() += 1;
    }
    let usual = counts.into_iter().max_by_key(|&(list, nodes)| (nodes, list.len()));
    let usual = usual.map(|(list, _)| list.clone()).unwrap_or_default();
    let mut groups = BTreeMap::<_, Vec<Seen>>::new();
    for (mut node, seen) in family {
        if let Some(own) = node.partitions.as_mut().filter(|_| seen.times_full < TIMES_FULL)
            && own.iter().all(|partition| usual.contains(partition))
        {
            own.clone_from(&usual);
        }
        groups.entry(node.partitions.clone()).or_default().push((node, seen));
    }
    groups.into_values()
}

/// Splits a group wherever a node has shown that it has less of `amount` than those above it.
fn by_size(mut group: Vec<Seen>, amount: usize) -> Vec<Vec<Seen>> {
    group.sort_by(|(_, a), (_, b)| {
        b.peaks[amount].total_cmp(&a.peaks[amount]).then(b.times_full.cmp(&a.times_full))
    });
    let (mut groups, mut top) = (Vec::<Vec<Seen>>::new(), 0.0);
    for (node, seen) in group {
        let smaller = seen.times_full >= TIMES_FULL && seen.peaks[amount] < ALIKE[amount] * top;
        match groups.last_mut().filter(|_| !smaller) {
            Some(open) => open.push((node, seen)),
            None => {
                top = seen.peaks[amount];
                groups.push(vec![(node, seen)]);
            }
        }
    }
    groups
}

fn made_alike(mut group: Vec<Seen>) -> Vec<Seen> {
    let most = |amount: usize| group.iter().map(|(_, seen)| seen.peaks[amount]).fold(0.0, f64::max);
    let [cores, memory, gpus] = [0, 1, 2].map(most);
    let features: BTreeSet<_> = group.iter().flat_map(|(node, _)| node.features.clone()).collect();
    for (node, _) in &mut group {
        (node.cores, node.mem_mib) = (cores.max(1.0), (memory > 0.0).then_some(memory));
        node.gpus.iter_mut().for_each(|model| model.count = gpus);
        node.features = features.iter().cloned().collect();
    }
    group
}

fn notes(cluster: &Cluster, uses: &[NodeUse]) -> Vec<String> {
    let mut counts = BTreeMap::<&str, [usize; 4]>::new();
    for (node, seen) in cluster.nodes.iter().zip(uses) {
        let reached = |amount: usize, size: f64| size > 0.0 && seen.peaks[amount] >= size;
        let memory = node.mem_mib.unwrap_or(0.0);
        let facts =
            [true, reached(0, node.cores), reached(1, memory), reached(2, node.gpu_count())];
        let counts = counts.entry(&node.kind).or_default();
        counts.iter_mut().zip(facts).for_each(|(count, fact)| *count += usize::from(fact));
    }
    let of_kind = |(kind, [nodes, reached @ ..]): (&str, [usize; 4])| {
        let amounts = ["cores", "memory", "GPUs"].iter().zip(reached).filter(|&(_, n)| n > 0);
        let amounts: Vec<_> =
            amounts.map(|(what, nodes)| format!("the {what} on {nodes}")).collect();
        match amounts.is_empty() {
            true => format!("{kind}: no job states its cores, so each of its nodes has one"),
            false => format!("{kind}: of {nodes}, the log shows {}", amounts.join(", ")),
        }
    };
    let general = [
        "sizes are lower bounds: the most that jobs held at once on a node of the kind, with each \
         job split evenly over its nodes",
        "nodes, partitions and features that no job used are missing, and nodes that have been \
         replaced are still there",
    ];
    general.map(str::to_owned).into_iter().chain(counts.into_iter().map(of_kind)).collect()
}
