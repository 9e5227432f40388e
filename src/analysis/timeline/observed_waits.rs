//! `observed_waits(column...)`: for how long each group's jobs really waited for each cause.
//!
//! The causes are inferred from all jobs of a cluster, and a filter only chooses whose are added up.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, StringArray};
use arrow::datatypes::{DataType, Field};
use strum::{EnumCount, VariantArray};

use super::call::TableCall;
use crate::analysis::Result;
use crate::analysis::expression::cluster_filter;
use crate::job::{CausedWait, CausedWaits, Column, JobBatch, ObservedCause, Phase, SECOND, at};
use crate::store::events::slot;
use crate::store::{Context, Selection, Store, StoreError};

/// Gives the wait of each selected job that has a start, on a machine of so many cores. It is
/// calibration's work, which this layer cannot import.
pub(crate) type WaitExplainer =
    for<'a> fn(
        &'a Context,
        &'a Store,
        &'a Selection,
        f64,
    ) -> std::result::Result<CausedWaits<'a, StoreError>, StoreError>;

pub(super) fn fields() -> Vec<Field> {
    vec![
        Field::new("cause", DataType::Utf8, false),
        Field::new("jobs", DataType::Int64, false),
        Field::new("wait_s", DataType::Float64, false),
        Field::new("all_jobs", DataType::Int64, false),
    ]
}

#[derive(Clone, Default)]
struct GroupWaits {
    all_jobs: i64,
    /// The jobs that each cause held up, and for how many microseconds.
    causes: [(i64, i128); ObservedCause::COUNT],
}

impl GroupWaits {
    fn add(&mut self, wait: CausedWait) {
        self.all_jobs += 1;
        for (sum, waited) in self.causes.iter_mut().zip(wait) {
            *sum = (sum.0 + i64::from(waited > 0), sum.1 + i128::from(waited));
        }
    }
}

pub(super) fn run(call: &TableCall) -> Result<()> {
    let dataset = call.dataset;
    let Some(explain) = dataset.wait_explainer.filter(|_| !dataset.store.is_simulated()) else {
        return Ok(());
    };
    let clusters = match dataset.per_cluster {
        true => dataset.store.clusters(),
        false => [None].into(),
    };
    let mut groups = Vec::new();
    for cluster in clusters {
        let mut jobs = dataset.all_jobs();
        if dataset.per_cluster {
            jobs.filter = Some(cluster_filter(cluster)?);
        }
        let size = dataset.capacities()?.at(cluster, dataset.covered().end);
        if let Some(size) = size.filter(|size| size.cores > 0.0) {
            let waits = explain(&dataset.context, &dataset.store, &jobs, size.cores)?;
            add_up(call, &jobs, waits, &mut groups)?;
        }
    }

    let rows = (0..).zip(&groups).flat_map(|(group, waits): (u32, &GroupWaits)| {
        let causes = ObservedCause::VARIANTS.iter().zip(waits.causes);
        causes
            .filter(|it| it.1.0 > 0)
            .map(move |(cause, sum)| (group, (cause, sum, waits.all_jobs)))
    });
    let (groups, rows): (Vec<_>, Vec<_>) = rows.unzip();
    let columns: [ArrayRef; 4] = [
        Arc::new(StringArray::from_iter_values(rows.iter().map(|row| <&str>::from(row.0)))),
        Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.1.0))),
        Arc::new(Float64Array::from_iter_values(
            rows.iter().map(|row| row.1.1 as f64 / SECOND as f64),
        )),
        Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.2))),
    ];
    call.send(&groups, columns.into())
}

/// `waits` are those of the `jobs` that have a start. As in `ledger`, a job counts if it started in
/// the window, and ended.
fn add_up(
    call: &TableCall,
    jobs: &Selection,
    mut waits: CausedWaits<StoreError>,
    groups: &mut Vec<GroupWaits>,
) -> Result<()> {
    let columns = call.machine_scan(jobs, &[Column::StartTime, Column::Phase]).columns;
    for batch in call.dataset.store.select(jobs, &columns) {
        call.check_cancelled()?;
        let batch = batch?;
        let (chosen, starts, phases) =
            (call.chosen(&batch)?, batch.times(Column::StartTime), batch.texts(Column::Phase));
        for (row, group) in call.groups.of(&batch)?.into_iter().enumerate() {
            let Some(start) = at(starts, row) else { continue };
            let wait = waits.next().expect("both read the same rows")?;
            if chosen(row)
                && jobs.window.contains(start)
                && at(phases, row) == Some(Phase::Ran.as_str())
            {
                slot(groups, group).add(wait);
            }
        }
    }
    Ok(())
}
