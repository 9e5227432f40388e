//! The rows of a store as jobs to be priced.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::and;

use super::tally::Tally;
use super::{Bounds, Cost, CostModel};
use crate::cloud::{Chooser, NameFilter, Need};
use crate::job::duration::from_seconds;
use crate::job::{Column, JobBatch, Micros, Phase, at};
use crate::store::{RowFilter, Selection, Store, StoreError};
use crate::study::Result;

/// The columns that make a [`Job`].
pub(super) const COLUMNS: [Column; 8] = [
    Column::StartTime,
    Column::EndTime,
    Column::Suspended,
    Column::Cores,
    Column::Nodes,
    Column::Mem,
    Column::MemUsed,
    Column::Gpus,
];

/// An attempt that started and ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub arrival: Micros,
    /// When it started in the log.
    pub start: Micros,
    /// How long it takes on an instance.
    pub run: Micros,
    pub hosts: u32,
    /// What each host needs, not rounded.
    pub need: Need,
    /// What it had in the log, over all hosts.
    pub cores: Option<f64>,
    pub requested_mib: Option<f64>,
    pub used_mib: Option<f64>,
    /// Whether it has more hosts than the log says.
    pub split: bool,
}

/// A part's number, and a place among the rows that [`Source::read`] gives of it.
pub(super) type Place = (usize, usize);

/// The jobs of one study.
pub(super) struct Source<'a> {
    pub cost: &'a Cost,
    pub chooser: &'a Chooser,
    pub store: &'a Store,
    pub kept: Selection,
}

impl<'a> Source<'a> {
    pub(super) fn new(cost: &'a Cost, chooser: &'a Chooser, store: &'a Store) -> Self {
        let mut kept = cost.kept();
        // A job that ended before the window in the log can reach into it on slower instances.
        if cost.config.speed < 1.0
            && (&cost.model, cost.bounds) == (&CostModel::PerJob, Bounds::Starting)
        {
            kept.window.from = None;
        }
        Self { cost, chooser, store, kept }
    }

    /// The kept rows of one part, which are the same whatever `columns` is. The others are counted.
    pub(super) fn read(
        &self,
        part: usize,
        columns: &[Column],
        tally: &mut Tally,
    ) -> Result<Vec<RecordBatch>> {
        let (part, counts) = (&self.store.parts()[part], &mut tally.jobs);
        if !self.kept.may_keep(part) {
            counts.outside += part.file.rows;
            return Ok(Vec::new());
        }
        let select = |batch: std::result::Result<_, StoreError>| {
            let selected = self.kept.apply(batch?)?;
            counts.outside += selected.outside;
            counts.filtered += selected.filtered;
            Ok(selected.rows)
        };
        self.store.read(part, &self.kept.with_own(columns)).map(select).collect()
    }

    /// Calls `visit` with each row of `batch` that ran. The others are counted.
    #[inline]
    pub(super) fn each_job(
        &self,
        batch: &RecordBatch,
        tally: &mut Tally,
        mut visit: impl FnMut(usize, &Job, &mut Tally),
    ) {
        let [arrivals, starts, ends] =
            [Column::ArrivalTime, Column::StartTime, Column::EndTime].map(|it| batch.times(it));
        let [suspended, cores, requested, used, gpus] =
            [Column::Suspended, Column::Cores, Column::Mem, Column::MemUsed, Column::Gpus]
                .map(|column| batch.has(column).then(|| batch.reals(column)));
        let (nodes, config) = (batch.counts(Column::Nodes), &self.cost.config);
        for row in 0..batch.num_rows() {
            let (Some(start), Some(end)) = (at(starts, row), at(ends, row)) else {
                match Phase::parse(batch.texts(Column::Phase).value(row)) {
                    Some(Phase::Live) => tally.jobs.live += 1,
                    _ => tally.jobs.never_started += 1,
                }
                continue;
            };
            let [suspended, cores, requested_mib, used_mib, gpus] =
                [suspended, cores, requested, used, gpus].map(|column| at(column?, row));
            let mem_mib = config.memory_mib(requested_mib, used_mib).unwrap_or(0.0);
            let whole = Need::new(cores.unwrap_or(1.0), mem_mib, gpus.unwrap_or(0.0));
            let nodes = at(nodes, row).filter(|&nodes| nodes > 0);
            let (hosts, need) = self.chooser.spread(whole, nodes);
            let run = end - start - suspended.and_then(from_seconds).unwrap_or(0);
            let job = Job {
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
            visit(row, &job, tally);
        }
    }

    /// Fills in the ids of the listed jobs, which are too few to read that column for all.
    pub(super) fn name_unplaced(&self, tally: &mut Tally) -> Result<()> {
        tally.trim();
        let mut by_part = BTreeMap::<_, Vec<_>>::new();
        for ((part, row), job) in &mut tally.unplaced {
            by_part.entry(*part).or_default().push((*row, job));
        }
        for (part, jobs) in by_part {
            let batches = self.read(part, &[Column::JobId], &mut Tally::default())?;
            for (mut row, job) in jobs {
                for batch in &batches {
                    let Some(further) = row.checked_sub(batch.num_rows()) else {
                        job.job_id = at(batch.texts(Column::JobId), row).map(str::to_owned);
                        break;
                    };
                    row = further;
                }
            }
        }
        Ok(())
    }
}

pub(super) fn kept(cost: &Cost) -> Selection {
    let mut kept = cost.selection.clone();
    if cost.bounds == Bounds::Touching {
        kept.window.to = kept.window.to.map(|to| to.saturating_add(1));
    }
    let names = [(Column::Queue, &cost.config.queues), (Column::Account, &cost.config.projects)];
    for (column, names) in names.into_iter().filter(|(_, names)| !names.is_empty()) {
        let also = kept.filter.take();
        let columns =
            also.iter().flat_map(|also| also.columns()).copied().chain([column]).collect();
        kept.filter = Some(Arc::new(Named { column, names: names.clone(), also, columns }));
    }
    kept
}

/// Keeps the rows whose `column` passes `names`, and that pass another filter too.
struct Named {
    column: Column,
    names: NameFilter,
    also: Option<Arc<dyn RowFilter>>,
    columns: Vec<Column>,
}

impl RowFilter for Named {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn test(&self, batch: &RecordBatch) -> std::result::Result<BooleanArray, StoreError> {
        // A log has few names, so each is matched once a batch.
        let mut known = foldhash::HashMap::default();
        let names = batch.texts(self.column).iter().map(Option::unwrap_or_default);
        let passes = names.map(|name| *known.entry(name).or_insert_with(|| self.names.keeps(name)));
        let passes = BooleanArray::from(passes.collect::<Vec<_>>());
        match &self.also {
            Some(also) => Ok(and(&passes, &also.test(batch)?)?),
            None => Ok(passes),
        }
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.also.iter().try_for_each(|also| write!(f, "({also}) and "))?;
        write!(f, "{} matches {}", self.column.name(), self.names.patterns().join(","))
    }
}
