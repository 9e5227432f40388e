//! `node_use(column...)`: for how long each node had any job on it, by Uberun's rules.
//!
//! Times count in whole seconds from the earliest start, and a gap of one second between two jobs
//! counts as busy. A job's cores are split evenly over its nodes. Only `jobs` and `core_s` follow the
//! filter: the other figures are the machine's. All leave out the first days of a dump.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use parking_lot::Mutex;

use super::call::TableCall;
use crate::analysis::{AnalysisError, Result};
use crate::job::duration::to_seconds;
use crate::job::{Column, HostList, JobBatch, Micros, SECOND, at};
use crate::store::Selection;
use crate::store::events::{EventBuffer, Gauge, JobTimes, Numbering, UsageEvent, slot};

/// The nodes of lists up to this long are cached for a batch. Long lists seldom recur.
const MAX_CACHED_NODES: usize = 64;

pub(super) fn fields() -> Vec<Field> {
    let reals = ["busy_s", "span_s", "core_s", "peak_cores", "machine_core_s"];
    let reals = reals.map(|name| Field::new(name, DataType::Float64, true));
    let first =
        [Field::new("node", DataType::Utf8, false), Field::new("jobs", DataType::Int64, false)];
    first.into_iter().chain(reals).collect()
}

#[derive(Default)]
struct NodeOccupation {
    /// The time of its latest event.
    since: Option<Micros>,
    running: i64,
    busy: Micros,
    cores: Gauge,
    core_s: f64,
    machine_core_s: f64,
    jobs: f64,
}

pub(super) fn run(call: &TableCall) -> Result<()> {
    let dataset = call.dataset;
    if !dataset.store.has(Column::NodeList) {
        return Ok(());
    }
    let (window, mut all_jobs) = (dataset.selection.window, dataset.all_jobs());
    all_jobs.window.from = dataset.complete_from_in_window()?.or(window.from);
    let origins = earliest_starts(call, &all_jobs)?;
    let names = Numbering::<(u32, String)>::shared(dataset.context.memory_limit);
    let numbers = |group: u32, list: &str| -> Result<Arc<[u32]>> {
        let hosts =
            list.parse::<HostList>().map_err(|error| AnalysisError::Sql(error.to_string()))?;
        let mut names = names.lock();
        hosts.iter().map(|host| Ok(names.number(&(group, host))?)).collect()
    };
    // The groups that have a job which passes the filter.
    let described = Mutex::new(foldhash::HashSet::<u32>::default());
    let push_events = |batch: &RecordBatch, events: &mut EventBuffer<4>| {
        let job_times = JobTimes::new(batch, all_jobs.window);
        let (lists, cores) = (batch.texts(Column::NodeList), batch.reals(Column::Cores));
        let chosen = call.chosen(batch)?;
        let mut last_described = None;
        let mut cached = foldhash::HashMap::<_, Arc<[u32]>>::default();
        for (row, group) in call.groups.of(batch)?.into_iter().enumerate() {
            let (Some((held_during, share)), Some(list)) = (job_times.running(row), at(lists, row))
            else {
                continue;
            };
            let nodes =
                cached.get(&(group, list)).cloned().map_or_else(|| numbers(group, list), Ok)?;
            let origin = origins[group as usize].unwrap_or(held_during.start);
            let [start, end] =
                [held_during.start, held_during.end].map(|time| time - (time - origin) % SECOND);
            let cores = at(cores, row).unwrap_or(0.0) * share / nodes.len() as f64;
            let core_s = cores * to_seconds(held_during.end - held_during.start);
            let own = f64::from(chosen(row));
            if own > 0.0 && last_described.replace(group) != Some(group) {
                described.lock().insert(group);
            }
            let counted = own * f64::from(window.contains(job_times.start.value(row)));
            for &series in nodes.iter() {
                events.push(UsageEvent {
                    time: start,
                    series,
                    jobs: 1,
                    amounts: [cores, own * core_s, counted, core_s],
                })?;
                events.push(UsageEvent {
                    time: end,
                    series,
                    jobs: -1,
                    amounts: [-cores, 0.0, 0.0, 0.0],
                })?;
            }
            if nodes.len() <= MAX_CACHED_NODES {
                cached.insert((group, list), nodes);
            }
        }
        Ok(())
    };
    let mut nodes = Vec::<NodeOccupation>::new();
    call.machine_scan(&all_jobs, &[Column::NodeList, Column::Cores]).run(
        push_events,
        |events| {
            for event in events {
                let node = slot(&mut nodes, event.series);
                let elapsed = event.time - node.since.replace(event.time).unwrap_or(event.time);
                if elapsed > 0 && (node.running > 0 || elapsed <= SECOND) {
                    node.busy += elapsed;
                    node.cores.hold(0.0);
                }
                node.running += i64::from(event.jobs);
                node.cores.level += event.amounts[0];
                node.core_s += event.amounts[1];
                node.jobs += event.amounts[2];
                node.machine_core_s += event.amounts[3];
            }
            call.check_cancelled()
        },
    )?;

    let names = names.lock();
    let described = described.into_inner();
    let (keys, nodes): (Vec<_>, Vec<_>) =
        names.keys().iter().zip(nodes).filter(|(key, _)| described.contains(&key.0)).unzip();
    let groups: Vec<_> = keys.iter().map(|key| key.0).collect();
    let spans = nodes
        .iter()
        .zip(&groups)
        .map(|(node, &group)| Some(to_seconds(node.since? - origins[group as usize]?)));
    let cores = |figure: fn(&NodeOccupation) -> f64| -> ArrayRef {
        let known = dataset.store.has(Column::Cores);
        Arc::new(nodes.iter().map(|node| known.then(|| figure(node))).collect::<Float64Array>())
    };
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from_iter_values(keys.iter().map(|key| &key.1))),
        Arc::new(Int64Array::from_iter_values(nodes.iter().map(|node| node.jobs as i64))),
        Arc::new(Float64Array::from_iter_values(nodes.iter().map(|node| to_seconds(node.busy)))),
        Arc::new(spans.collect::<Float64Array>()),
        cores(|node| node.core_s),
        cores(|node| node.cores.peak()),
        cores(|node| node.machine_core_s),
    ];
    call.send(&groups, columns)
}

/// For each group, when the first of its jobs that name their nodes began to hold them.
fn earliest_starts(call: &TableCall, all_jobs: &Selection) -> Result<Vec<Option<Micros>>> {
    let scan = call.machine_scan(all_jobs, &[&JobTimes::COLUMNS[..], &[Column::NodeList]].concat());
    let mut earliest = Vec::<Option<Micros>>::new();
    for batch in scan.store.select(scan.selection, &scan.columns) {
        scan.context.check_interrupt()?;
        call.check_cancelled()?;
        let batch = batch?;
        let (job_times, lists) =
            (JobTimes::new(&batch, scan.selection.window), batch.texts(Column::NodeList));
        for (row, group) in call.groups.of(&batch)?.into_iter().enumerate() {
            if let (Some((held_during, _)), Some(_)) = (job_times.running(row), at(lists, row)) {
                let known = slot(&mut earliest, group);
                *known =
                    Some(known.map_or(held_during.start, |known| known.min(held_during.start)));
            }
        }
        // With one group, nothing that arrives later can start sooner.
        let arrived = job_times.arrival.values().last().copied();
        if call.groups.fields().next().is_none()
            && earliest.first().is_some_and(|&first| first <= arrived)
        {
            break;
        }
    }
    Ok(earliest)
}
