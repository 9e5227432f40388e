//! Reads the rows of a store as jobs to be priced.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::RecordBatch;

use super::job::BillableJob;
use super::settings::{Cost, CostModel, WindowRule};
use super::totals::CostTotals;
use crate::cloud::{Chooser, GpuClass, Need};
use crate::job::duration::from_seconds;
use crate::job::{Column, JobBatch, Micros, Phase, at};
use crate::store::{Selection, Store, StoreError};
use crate::study::Result;

/// Reads the jobs that one [`Cost`] selects from a store.
pub(super) struct CostJobReader<'a> {
    pub cost: &'a Cost,
    pub chooser: &'a Chooser,
    pub store: &'a Store,
    pub selection: Selection,
    /// The part of the window of which the store is a whole record.
    pub covered: Option<Range<Micros>>,
}

impl<'a> CostJobReader<'a> {
    pub(super) fn new(cost: &'a Cost, chooser: &'a Chooser, store: &'a Store) -> Result<Self> {
        let mut selection = cost.effective_selection();
        // A job that ended before the window in the log can reach into it on slower instances.
        if cost.config.speed < 1.0
            && (&cost.model, cost.window_rule) == (&CostModel::PerJob, WindowRule::Starting)
        {
            selection.window.from = None;
        }
        let covered =
            store.of_chosen_cluster(&cost.selection)?.covered_span(cost.selection.window)?;
        Ok(Self { cost, chooser, store, selection, covered })
    }

    /// The selected rows of one part, which are the same whatever `columns` is. Rows that are not
    /// selected are counted in `totals`.
    pub(super) fn read(
        &self,
        part: usize,
        columns: &[Column],
        totals: &mut CostTotals,
    ) -> Result<Vec<RecordBatch>> {
        let (part, counts) = (&self.store.parts()[part], &mut totals.jobs);
        if !self.selection.may_keep(part) {
            counts.outside += part.file.rows;
            return Ok(Vec::new());
        }
        let select = |batch: std::result::Result<_, StoreError>| {
            let selected = self.selection.apply(batch?)?;
            counts.outside += selected.outside;
            counts.filtered += selected.filtered;
            Ok(selected.rows)
        };
        self.store.read(part, &self.selection.required_columns(columns)).map(select).collect()
    }

    /// Calls `visit` with each row of `batch` that started and ended. The other rows are counted in
    /// `totals`.
    #[inline]
    pub(super) fn for_each_job(
        &self,
        batch: &RecordBatch,
        totals: &mut CostTotals,
        mut visit: impl FnMut(usize, &BillableJob, &mut CostTotals),
    ) {
        let [arrivals, starts, ends] =
            [Column::ArrivalTime, Column::StartTime, Column::EndTime].map(|it| batch.times(it));
        let [suspended, cores, requested, used, gpus] =
            [Column::Suspended, Column::Cores, Column::Mem, Column::MemUsed, Column::Gpus]
                .map(|column| batch.has(column).then(|| batch.reals(column)));
        let (nodes, config) = (batch.counts(Column::Nodes), &self.cost.config);
        let models = batch.has(Column::GpuType).then(|| batch.texts(Column::GpuType));
        let mut gpu_classes = foldhash::HashMap::<&str, GpuClass>::default();
        for row in 0..batch.num_rows() {
            let (Some(start), Some(end)) = (at(starts, row), at(ends, row)) else {
                match Phase::parse(batch.texts(Column::Phase).value(row)) {
                    Some(Phase::Live) => totals.jobs.live += 1,
                    _ => totals.jobs.never_started += 1,
                }
                continue;
            };
            let [suspended, cores, requested_mib, used_mib, gpus] =
                [suspended, cores, requested, used, gpus].map(|column| at(column?, row));
            let mem_mib = config.memory_mib(requested_mib, used_mib).unwrap_or(0.0);
            let mut whole = Need::new(cores.unwrap_or(1.0), mem_mib, gpus.unwrap_or(0.0));
            if whole.gpus > 0.0
                && let Some(model) = models.and_then(|models| at(models, row))
                && !model.is_empty()
            {
                whole.gpu_class = *gpu_classes.entry(model).or_insert_with(|| {
                    let (class, found) = self.chooser.gpu_class(model);
                    totals.gpu_models.insert(model.to_owned(), found);
                    class
                });
            }
            let nodes = at(nodes, row).filter(|&nodes| nodes > 0);
            let (hosts, need) = self.chooser.spread(whole, nodes);
            let run = end - start - suspended.and_then(from_seconds).unwrap_or(0);
            let job = BillableJob {
                arrival: arrivals.value(row),
                start,
                run: config.run_time(run.max(0)),
                hosts,
                need,
                cores,
                requested_mib,
                used_mib,
                split: nodes.is_none() && hosts > 1,
            };
            visit(row, &job, totals);
        }
    }

    /// Fills in the ids of the listed unplaced jobs, by reading their parts again. They are so few
    /// that this is cheaper than reading the column of ids for every job.
    pub(super) fn fill_unplaced_job_ids(&self, totals: &mut CostTotals) -> Result<()> {
        totals.keep_largest_unplaced();
        let mut by_part = BTreeMap::<_, Vec<_>>::new();
        for ((part, row), job) in &mut totals.unplaced {
            by_part.entry(*part).or_default().push((*row, job));
        }
        for (part, jobs) in by_part {
            let batches = self.read(part, &[Column::JobId], &mut CostTotals::default())?;
            for (mut row, job) in jobs {
                for batch in &batches {
                    let Some(later_row) = row.checked_sub(batch.num_rows()) else {
                        job.job_id = at(batch.texts(Column::JobId), row).map(str::to_owned);
                        break;
                    };
                    row = later_row;
                }
            }
        }
        Ok(())
    }
}
