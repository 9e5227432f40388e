//! The tables that `jobcast nodes` prints.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, ListArray, RecordBatch, StringArray, UInt64Array,
};
use arrow::datatypes::UInt64Type;
use jobcast::cluster::{
    Allocation, Cluster, FilteredNodes, Node, NodeTotals, Variable, VariableValue,
};
use jobcast::job::HostList;

use crate::cli::Result;

/// A row for each node.
pub fn inventory(cluster: &Cluster, filtered: &FilteredNodes) -> Result<RecordBatch> {
    let nodes = &cluster.nodes;
    let mut chunks = vec![Vec::new(); nodes.len()];
    for (id, chunk) in filtered.chunks.iter().enumerate() {
        chunk.iter().for_each(|&index| chunks[index].push(id));
    }
    let usable: BooleanArray = filtered.reasons.iter().map(|why| Some(why.is_none())).collect();
    let models = |node: &Node| joined(node.gpus.iter().filter_map(|gpus| gpus.model.as_ref()));
    table([
        ("name", texts(nodes, |node| Some(&node.name))),
        ("kind", texts(nodes, |node| Some(&node.kind))),
        ("cores", reals(nodes, |node| Some(node.cores))),
        ("mem_mib", reals(nodes, |node| node.mem_mib)),
        ("gpus", reals(nodes, |node| Some(node.gpu_count()))),
        ("gpu_type", texts(nodes, models)),
        ("partitions", texts(nodes, |node| Some(node.partitions.as_ref()?.join(",")))),
        ("features", texts(nodes, |node| joined(&node.features))),
        ("state", texts(&cluster.present_states(), |state| Some(state.name()))),
        ("usable", Arc::new(usable)),
        ("reason", texts(&filtered.reasons, |why| why.as_ref().map(ToString::to_string))),
        ("chunks", lists(&chunks, |ids| ids)),
    ])
}

/// A row for each kind, with the totals of its usable nodes.
pub fn kinds(cluster: &Cluster, filtered: &FilteredNodes) -> Result<RecordBatch> {
    let mut kinds = BTreeMap::<&str, Vec<usize>>::new();
    for index in (0..cluster.nodes.len()).filter(|&index| filtered.reasons[index].is_none()) {
        kinds.entry(&cluster.nodes[index].kind).or_default().push(index);
    }
    let (names, sets): (Vec<&str>, Vec<_>) = kinds.into_iter().unzip();
    totals(("kind", texts(&names, Some)), cluster, &sets)
}

/// A row for each chunk.
pub fn chunks(cluster: &Cluster, filtered: &FilteredNodes) -> Result<RecordBatch> {
    let ids = UInt64Array::from_iter_values(0..filtered.chunks.len() as u64);
    totals(("chunk", Arc::new(ids)), cluster, &filtered.chunks)
}

fn totals(key: (&str, ArrayRef), cluster: &Cluster, sets: &[Vec<usize>]) -> Result<RecordBatch> {
    let total = |set: &Vec<usize>| set.iter().map(|&index| &cluster.nodes[index]).collect();
    let totals: Vec<NodeTotals> = sets.iter().map(total).collect();
    table([
        key,
        ("nodes", counts(&totals, |total| Some(total.nodes))),
        ("cores", reals(&totals, |total| Some(total.cores))),
        ("mem_mib", reals(&totals, |total| total.mem_mib)),
        ("gpus", reals(&totals, |total| Some(total.gpus))),
        ("node_list", texts(sets, |set| Some(node_list(cluster, set)))),
    ])
}

/// A row for each allocation.
pub fn allocations(cluster: &Cluster, all: &[Allocation]) -> Result<RecordBatch> {
    table([
        ("jobs", lists(all, |allocation| &allocation.jobs)),
        ("chunk", counts(all, |allocation| Some(allocation.chunk))),
        ("min_nodes", counts(all, |allocation| Some(allocation.min_nodes))),
        ("max_nodes", counts(all, |allocation| allocation.max_nodes)),
        ("nodes", counts(all, |allocation| Some(allocation.nodes.len()))),
        (
            "pinned_to",
            texts(all, |allocation| {
                allocation.pinned.then(|| node_list(cluster, &allocation.nodes))
            }),
        ),
    ])
}

/// A row for each variable. Lists of names are compact, and other lists have spaces.
pub fn variables(all: &[Variable]) -> Result<RecordBatch> {
    let value = |variable: &Variable| match &variable.value {
        VariableValue::Text(text) => Some(text.clone()),
        VariableValue::List(names) if variable.name.ends_with("node_list") => {
            Some(HostList::compact(names))
        }
        VariableValue::List(items) => Some(items.join(" ")),
    };
    table([
        ("name", texts(all, |variable| Some(variable.name))),
        ("value", texts(all, value)),
        ("help", texts(all, |variable| Some(variable.help))),
        ("example", texts(all, |variable| Some(variable.example))),
    ])
}

fn node_list(cluster: &Cluster, indices: &[usize]) -> String {
    HostList::compact(indices.iter().map(|&index| &cluster.nodes[index].name))
}

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> Result<RecordBatch> {
    let columns = columns.into_iter().map(|(name, column)| (name, column, true));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

fn texts<'a, T, S: AsRef<str>>(rows: &'a [T], cell: impl Fn(&'a T) -> Option<S>) -> ArrayRef {
    Arc::new(rows.iter().map(cell).collect::<StringArray>())
}

fn reals<T>(rows: &[T], cell: impl Fn(&T) -> Option<f64>) -> ArrayRef {
    Arc::new(rows.iter().map(cell).collect::<Float64Array>())
}

fn counts<T>(rows: &[T], cell: impl Fn(&T) -> Option<usize>) -> ArrayRef {
    Arc::new(rows.iter().map(|row| Some(cell(row)? as u64)).collect::<UInt64Array>())
}

fn lists<T>(rows: &[T], cell: fn(&T) -> &Vec<usize>) -> ArrayRef {
    let lists = rows.iter().map(|row| Some(cell(row).iter().map(|&item| Some(item as u64))));
    Arc::new(ListArray::from_iter_primitive::<UInt64Type, _, _>(lists))
}

fn joined<'a>(items: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let items: Vec<&str> = items.into_iter().map(String::as_str).collect();
    (!items.is_empty()).then(|| items.join(","))
}
