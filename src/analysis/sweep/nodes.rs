//! `node_use(column...)`: for how long each node had any job on it, by Uberun's rules.
//!
//! Times count in whole seconds from the earliest start, and a gap of one second between two jobs
//! counts as busy. A job's cores are split evenly over its nodes.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};

use super::groups::{Numbering, lock};
use super::table::Call;
use super::{Gauge, Stays, Step, Steps, seconds, slot};
use crate::analysis::{AnalysisError, Result};
use crate::job::{Column, HostList, JobBatch, Micros, SECOND, at};

/// The nodes of lists up to this long are remembered for a batch. Long lists seldom recur.
const REMEMBERED_NODES: usize = 64;

pub(super) fn fields() -> Vec<Field> {
    let reals = ["busy_s", "span_s", "core_s", "peak_cores"];
    let reals = reals.map(|name| Field::new(name, DataType::Float64, true));
    let first =
        [Field::new("node", DataType::Utf8, false), Field::new("jobs", DataType::Int64, false)];
    first.into_iter().chain(reals).collect()
}

#[derive(Default)]
struct Node {
    /// The time of its latest step.
    since: Option<Micros>,
    running: i64,
    busy: Micros,
    cores: Gauge,
    core_s: f64,
    jobs: f64,
}

pub(super) fn run(call: &Call) -> Result<()> {
    let dataset = call.dataset;
    if !dataset.store.has(Column::NodeList) {
        return Ok(());
    }
    let origins = earliest_starts(call)?;
    let names = Numbering::<(u32, String)>::shared(dataset.context.memory_limit);
    let numbers = |group: u32, list: &str| -> Result<Arc<[u32]>> {
        let hosts =
            list.parse::<HostList>().map_err(|error| AnalysisError::Sql(error.to_string()))?;
        let mut names = lock(&names);
        hosts.iter().map(|host| names.number(&(group, host))).collect()
    };
    let plot = |batch: &RecordBatch, steps: &mut Steps<3>| {
        let stays = Stays::new(batch, dataset.selection.window);
        let (lists, cores) = (batch.texts(Column::NodeList), batch.reals(Column::Cores));
        let mut remembered = foldhash::HashMap::<_, Arc<[u32]>>::default();
        for (row, group) in call.groups.of(batch)?.into_iter().enumerate() {
            let (Some((stay, share)), Some(list)) = (stays.running(row), at(lists, row)) else {
                continue;
            };
            let nodes =
                remembered.get(&(group, list)).cloned().map_or_else(|| numbers(group, list), Ok)?;
            let origin = origins[group as usize].unwrap_or(stay.start);
            let [start, end] = [stay.start, stay.end].map(|time| time - (time - origin) % SECOND);
            let cores = at(cores, row).unwrap_or(0.0) * share / nodes.len() as f64;
            let core_s = cores * seconds(stay.end - stay.start);
            let counted = f64::from(stays.window.contains(stays.start.value(row)));
            for &series in nodes.iter() {
                steps.push(Step {
                    time: start,
                    series,
                    jobs: 1,
                    amounts: [cores, core_s, counted],
                })?;
                steps.push(Step { time: end, series, jobs: -1, amounts: [-cores, 0.0, 0.0] })?;
            }
            if nodes.len() <= REMEMBERED_NODES {
                remembered.insert((group, list), nodes);
            }
        }
        Ok(())
    };
    let mut nodes = Vec::<Node>::new();
    call.sweep(&[Column::NodeList, Column::Cores]).run(plot, |steps| {
        for step in steps {
            let node = slot(&mut nodes, step.series);
            let passed = step.time - node.since.replace(step.time).unwrap_or(step.time);
            if passed > 0 && (node.running > 0 || passed <= SECOND) {
                node.busy += passed;
                node.cores.hold(0.0);
            }
            node.running += i64::from(step.jobs);
            node.cores.level += step.amounts[0];
            node.core_s += step.amounts[1];
            node.jobs += step.amounts[2];
        }
        call.check()
    })?;

    let names = lock(&names);
    let groups: Vec<_> = names.keys().iter().map(|&(group, _)| group).collect();
    let spans = nodes
        .iter()
        .zip(&groups)
        .map(|(node, &group)| Some(seconds(node.since? - origins[group as usize]?)));
    let cores = |figure: fn(&Node) -> f64| -> ArrayRef {
        let known = dataset.store.has(Column::Cores);
        Arc::new(nodes.iter().map(|node| known.then(|| figure(node))).collect::<Float64Array>())
    };
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from_iter_values(names.keys().iter().map(|(_, name)| name))),
        Arc::new(Int64Array::from_iter_values(nodes.iter().map(|node| node.jobs as i64))),
        Arc::new(Float64Array::from_iter_values(nodes.iter().map(|node| seconds(node.busy)))),
        Arc::new(spans.collect::<Float64Array>()),
        cores(|node| node.core_s),
        cores(|node| node.cores.peak()),
    ];
    call.send(&groups, columns)
}

/// For each group, when the first of its jobs that name their nodes began to hold them.
fn earliest_starts(call: &Call) -> Result<Vec<Option<Micros>>> {
    let sweep = call.sweep(&[&Stays::COLUMNS[..], &[Column::NodeList]].concat());
    let mut earliest = Vec::<Option<Micros>>::new();
    for batch in sweep.store.select(sweep.selection, &sweep.columns) {
        sweep.context.check()?;
        call.check()?;
        let batch = batch?;
        let (stays, lists) =
            (Stays::new(&batch, sweep.selection.window), batch.texts(Column::NodeList));
        for (row, group) in call.groups.of(&batch)?.into_iter().enumerate() {
            if let (Some((stay, _)), Some(_)) = (stays.running(row), at(lists, row)) {
                let known = slot(&mut earliest, group);
                *known = Some(known.map_or(stay.start, |known| known.min(stay.start)));
            }
        }
        // With one group, nothing that arrives later can start sooner.
        let arrived = stays.arrival.values().last().copied();
        if call.groups.fields().next().is_none()
            && earliest.first().is_some_and(|&first| first <= arrived)
        {
            break;
        }
    }
    Ok(earliest)
}
