//! Joins a replay's decisions to the wide rows that they are about.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Builder, RecordBatch, StringArray,
    StringBuilder, TimestampMicrosecondArray,
};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType;

use super::outcome::Outcome;
use super::role::Fate;
use crate::cluster::Cluster;
use crate::job::duration::to_seconds;
use crate::job::hostlist::compact_into;
use crate::job::{self, Column, JobBatch, Micros, Phase, at, state};
use crate::sim::{Cause, Scenario};
use crate::store::{Extra, ExtraColumn, ExtraKind};
use crate::study::Result;

/// The columns that a result of `scenario` has beyond those of every result.
pub(super) fn extra_columns(scenario: &Scenario) -> Vec<ExtraColumn> {
    let column =
        |cause: &Cause| ExtraColumn::new(&format!("wait_{}_s", cause.name()), ExtraKind::Real);
    Cause::ALL.iter().filter(|_| scenario.explain).map(column).collect()
}

/// The rows of the simulated store. Those that were not replayed are left out.
pub(super) fn join(outcomes: &[Outcome], scenario: &Scenario) -> Result<Vec<RecordBatch>> {
    let schema = ExtraColumn::append(&Extra::schema(), &extra_columns(scenario));
    let mut joined = Vec::new();
    for outcome in outcomes {
        let replayed: Vec<bool> = outcome.fates.iter().map(|&it| it != Fate::NotReplayed).collect();
        if replayed.contains(&true) {
            let batch = RecordBatch::try_new(Arc::clone(&schema), rewrite(outcome, scenario))?;
            joined.push(filter_record_batch(&batch, &BooleanArray::from(replayed))?);
        }
    }
    Ok(joined)
}

fn rewrite(outcome: &Outcome, scenario: &Scenario) -> Vec<ArrayRef> {
    let Outcome { jobs, fates, .. } = outcome;
    let (batch, rows) = (jobs.batch, fates.len());
    let observed = batch.column(Column::StartTime as usize);
    let times = |time: &dyn Fn(usize, Fate) -> Option<Micros>| {
        let times: TimestampMicrosecondArray =
            (0..).zip(fates).map(|(row, &fate)| time(row, fate)).collect();
        Arc::new(times.with_data_type(observed.data_type().clone()))
    };
    // A live job that the replay would start only after the dump was taken is still pending.
    let starts = times(&|row, fate| match fate {
        Fate::Started(start) if jobs.live_until(row).is_none_or(|until| start <= until) => {
            Some(start)
        }
        _ => None,
    });
    let ends = times(&|row, fate| match fate {
        Fate::Started(start) => jobs.live_until(row).is_none().then(|| outcome.end(row, start)),
        _ => Some(jobs.arrivals[row]),
    });

    let mut columns = batch.columns().to_vec();
    let mut set = |column: Column, values: ArrayRef| columns[column as usize] = values;
    let mut reasons = job::nulls(&DataType::Utf8, rows);
    if starts.null_count() > fates.iter().filter(|&&fate| fate == Fate::NotReplayed).count() {
        let why = |fate| match fate {
            Fate::Rejected(why) => Some(why.reason()),
            _ => None,
        };
        let replace = |column, word: &dyn Fn(usize, Fate) -> Option<&'static str>| -> ArrayRef {
            let words = batch.texts(column).iter().zip((0..).zip(fates));
            Arc::new(
                words.map(|(old, (row, &fate))| word(row, fate).or(old)).collect::<StringArray>(),
            )
        };
        let phase = |_, fate| why(fate).map(|_| Phase::NeverStarted.as_str());
        let state = |row, fate| {
            why(fate).map(|_| state::REJECTED).or(starts.is_null(row).then_some(state::PENDING))
        };
        set(Column::Phase, replace(Column::Phase, &phase));
        set(Column::State, replace(Column::State, &state));
        set(
            Column::AsOfTime,
            times(&|row, fate| jobs.live_until(row).filter(|_| why(fate).is_none())),
        );
        reasons = Arc::new(fates.iter().map(|&fate| why(fate)).collect::<StringArray>());
    }
    let reals = |value: &dyn Fn(usize) -> Option<f64>| -> ArrayRef {
        Arc::new(jobs.rows().map(value).collect::<Float64Array>())
    };
    if jobs.cores.null_count() > 0 || outcome.has_details() {
        set(Column::Cores, reals(&|row| Some(outcome.cores(row))));
    }
    // A pool has no nodes, and a replay suspends nothing.
    set(Column::NodeList, job::nulls(&DataType::Utf8, rows));
    set(Column::Suspended, job::nulls(&DataType::Float64, rows));
    if let Some(cluster) = &scenario.cluster {
        let (lists, counts) = placements(outcome, cluster, &*starts);
        set(Column::NodeList, lists);
        set(Column::Nodes, counts);
        set(Column::Gpus, reals(&|row| outcome.gpus(row)));
        // A faster node keeps its cores as busy, for less time.
        let pace = |row| match (at(&*starts, row).zip(at(&*ends, row)), jobs.starts.is_valid(row)) {
            (Some((start, end)), true) if jobs.run(row) > 0 => {
                (end - start) as f64 / jobs.run(row) as f64
            }
            _ => 1.0,
        };
        set(
            Column::CpuUsed,
            reals(&|row| Some(at(batch.reals(Column::CpuUsed), row)? * pace(row))),
        );
    }
    let waits = (0..Cause::ALL.len()).filter(|_| scenario.explain).map(|cause| {
        // What held up a job that was running from the first is not known.
        let given =
            |row| outcome.given(row).filter(|_| starts.is_valid(row) && !outcome.is_warm(row));
        reals(&|row| Some(to_seconds(given(row)?.waited().get(cause).copied().unwrap_or(0))))
    });
    let waits: Vec<_> = waits.collect();
    set(Column::StartTime, starts);
    set(Column::EndTime, ends);
    columns.extend([Arc::clone(observed), reasons].into_iter().chain(waits));
    columns
}

/// The host list of each job that started, and its count of nodes. Others keep the count asked for.
fn placements(outcome: &Outcome, cluster: &Cluster, starts: &dyn Array) -> (ArrayRef, ArrayRef) {
    let asked = outcome.jobs.batch.counts(Column::Nodes);
    let (mut lists, mut counts) = (StringBuilder::new(), Int64Builder::new());
    let (mut names, mut list) = (Vec::new(), String::new());
    for row in outcome.jobs.rows() {
        names.clear();
        let given = outcome.given(row).filter(|_| starts.is_valid(row));
        let nodes = given.into_iter().flat_map(|it| it.nodes()).flat_map(|run| &cluster.nodes[run]);
        names.extend(nodes.map(|node| node.name.as_str()));
        compact_into(&names, &mut list);
        lists.append_option(Some(&list).filter(|_| !names.is_empty()));
        counts.append_option(if names.is_empty() {
            at(asked, row)
        } else {
            Some(names.len() as i64)
        });
    }
    (Arc::new(lists.finish()), Arc::new(counts.finish()))
}
