//! The tables that `jobcast nodes` prints.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, ListArray, RecordBatch, StringArray};
use arrow::datatypes::UInt64Type;
use jobcast::cluster::{Cluster, Node, Survey};

use crate::cli::Result;

/// A row for each node.
pub fn inventory(cluster: &Cluster, survey: &Survey) -> Result<RecordBatch> {
    let nodes = &cluster.nodes;
    let mut chunks = vec![Vec::new(); nodes.len()];
    for (id, chunk) in survey.chunks.iter().enumerate() {
        chunk.iter().for_each(|&place| chunks[place].push(Some(id as u64)));
    }
    let chunks = ListArray::from_iter_primitive::<UInt64Type, _, _>(chunks.into_iter().map(Some));
    let usable: BooleanArray = survey.reasons.iter().map(|why| Some(why.is_none())).collect();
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
        ("state", texts(nodes, |node| Some(node.state.name()))),
        ("usable", Arc::new(usable)),
        ("reason", texts(&survey.reasons, |why| why.as_ref().map(ToString::to_string))),
        ("chunks", Arc::new(chunks)),
    ])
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

fn joined<'a>(items: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let items: Vec<&str> = items.into_iter().map(String::as_str).collect();
    (!items.is_empty()).then(|| items.join(","))
}
