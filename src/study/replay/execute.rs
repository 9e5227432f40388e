//! Runs replay tasks: one with its stages overlapping, or many in step on one scan of the store.

use std::borrow::Cow;
use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::accumulator::FigureAccumulator;
use super::arrivals::{self, ArrivalBatch, ArrivalReader};
use super::energy::EnergyMeter;
use super::jobs::{JobsKey, ReplayJobs, ReplaySource};
use super::result_buffer::{DecidedPart, ResultBuffer};
use super::rows::keeps_all_rows;
use super::totals::FigurePeriods;
use super::what_if::WhatIfTransform;
use super::{ReplayFigures, ReplayTask, result, stages};
use crate::job::{Column, Window};
use crate::runtime::{Stage, Unit, prefetch};
use crate::sim::{Arrivals, Simulator};
use crate::store::{Context, EditedPart, Part, Selection, Store, Transaction};
use crate::study::Result;

/// The memory that each of several tasks that run together may use for its waits and its latest parts.
const TASK_BYTES: usize = 48 << 20;

/// Where the rows of a result go.
#[derive(Clone, Copy)]
enum ResultTarget<'a> {
    /// Each part of the input gives one part, which is listed here by that one's index.
    Parts(&'a Transaction, &'a Mutex<BTreeMap<usize, Part>>),
    Sorter(&'a (dyn Fn(usize, Vec<RecordBatch>) -> Result<()> + Sync)),
}

/// What a task does to a part before the simulator has seen it, and after.
struct RunningReplay<'a> {
    context: &'a Context,
    jobs: &'a ReplayJobs,
    task: &'a ReplayTask,
    transform: WhatIfTransform,
    /// The columns that the figures need.
    columns: Vec<Column>,
    accumulator: FigureAccumulator<'a>,
    output: Option<ResultTarget<'a>>,
}

impl ReplayTask {
    /// Replays the jobs of `store` that `selection` keeps.
    pub fn run(
        &self,
        context: &Context,
        store: &Store,
        selection: &Selection,
    ) -> Result<ReplayFigures> {
        Ok(Self::run_all(std::slice::from_ref(self), context, store, selection)?.remove(0))
    }

    /// What [`run`](Self::run) gives for each task. As many as fit the memory limit run together
    /// on all threads, and for those the store is decoded once.
    pub fn run_all(
        tasks: &[Self],
        context: &Context,
        store: &Store,
        selection: &Selection,
    ) -> Result<Vec<ReplayFigures>> {
        ReplaySource::new(context, store, selection).run_all(tasks)
    }
}

impl ReplaySource<'_> {
    /// What [`ReplayTask::run_all`] gives.
    pub(in crate::study) fn run_all(&self, tasks: &[ReplayTask]) -> Result<Vec<ReplayFigures>> {
        tasks.iter().try_for_each(ReplayTask::check)?;
        let (context, jobs) = (self.context, self.store.counts().total() * tasks.len() as u64);
        context.progress.begin(Stage::Simulating, Some(jobs), Unit::Jobs);
        // An exclusive job asks for other cores on nodes than on a pool.
        let mut kinds: Vec<((JobsKey, bool), Vec<usize>)> = Vec::new();
        for (at, ReplayTask { scenario, .. }) in tasks.iter().enumerate() {
            let kind = (self.key(scenario), scenario.uses_nodes());
            match kinds.iter_mut().find(|(other, _)| *other == kind) {
                Some((_, alike)) => alike.push(at),
                None => kinds.push((kind, vec![at])),
            }
        }
        let mut figures = vec![ReplayFigures::default(); tasks.len()];
        for ((key, _), alike) in kinds {
            let jobs = self.jobs(&key)?;
            let groups = alike.len().div_ceil((context.memory_limit / 2 / TASK_BYTES).max(1));
            for group in alike.chunks(alike.len().div_ceil(groups)) {
                let found = match Vec::from_iter(group.iter().map(|&at| &tasks[at])).as_slice() {
                    [only] => vec![run_alone(context, &jobs, only, None)?],
                    several => run_together(context, &jobs, several)?,
                };
                group.iter().zip(found).for_each(|(&at, found)| figures[at] = found);
            }
        }
        Ok(figures)
    }

    /// Replays one task. With an `output`, also writes the parts of its result.
    pub(super) fn run_one(
        &self,
        task: &ReplayTask,
        output: Option<&Transaction>,
    ) -> Result<(ReplayFigures, Vec<Part>)> {
        let (context, scenario) = (self.context, &task.scenario);
        let jobs = &*self.jobs(&self.key(scenario))?;
        // A job with no eligible time arrives in the result when it was submitted, whatever held it.
        let moves_arrivals = jobs.submissions.is_some() && jobs.store.has(Column::EligibleTime)
            || jobs.store.parts().iter().any(|part| part.continued > 0)
            || scenario.preempts()
            || scenario.has_failures();
        match output {
            None => Ok((run_alone(context, jobs, task, None)?, Vec::new())),
            Some(transaction) if moves_arrivals => transaction.add_sorted(context, |sorter| {
                let add = |index, rows| Ok(sorter.add(index, rows)?);
                run_alone(context, jobs, task, Some(ResultTarget::Sorter(&add)))
            }),
            Some(transaction) => {
                let parts = Mutex::new(BTreeMap::new());
                let sink = ResultTarget::Parts(transaction, &parts);
                let figures = run_alone(context, jobs, task, Some(sink))?;
                Ok((figures, parts.into_inner().into_values().collect()))
            }
        }
    }
}

/// Reads, simulates and measures side by side.
fn run_alone<'a>(
    context: &'a Context,
    jobs: &'a ReplayJobs,
    task: &'a ReplayTask,
    output: Option<ResultTarget<'a>>,
) -> Result<ReplayFigures> {
    let replay = RunningReplay::new(context, jobs, task, output)?;
    let mut reader = ArrivalReader::new(jobs, &[task]);
    let buffer = replay.result_buffer(&reader.running()?, 1)?;
    let workers = match output {
        Some(_) => context.workers(128 << 20),
        None => context.threads.clamp(1, 2),
    };
    let inputs = reader.map(|input| Ok(replay.prepare(Cow::Owned(input?))?.into_owned()));
    stages::overlap(context, inputs, buffer, workers, |decided| replay.finish_part(decided))?;
    replay.finish(context.threads)
}

/// Runs `tasks` in step, so that each part is read once for all of them.
fn run_together(
    context: &Context,
    jobs: &ReplayJobs,
    tasks: &[&ReplayTask],
) -> Result<Vec<ReplayFigures>> {
    let mut reader = ArrivalReader::new(jobs, tasks);
    let (running, workers) = (reader.running()?, context.threads.min(tasks.len()));
    let replays = tasks.iter().map(|task| RunningReplay::new(context, jobs, task, None));
    let replays = replays.collect::<Result<Vec<_>>>()?;
    let buffers = replays.iter().map(|replay| replay.result_buffer(&running, tasks.len()));
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
    std::thread::scope(|scope| {
        prefetch(context, scope, 1, reader).try_for_each(|input| {
            let input = input?;
            let stepped =
                context.map(workers, replays.iter().zip(&mut buffers), |(replay, buffer)| {
                    replay.step(buffer, Some(&*replay.prepare(Cow::Borrowed(&input))?))
                });
            stepped.map(drop)
        })
    })?;
    context.map(workers, replays.into_iter().zip(buffers), |(replay, mut buffer)| {
        while !buffer.is_finished() {
            replay.step(&mut buffer, None)?;
        }
        replay.finish(1)
    })
}

impl<'a> RunningReplay<'a> {
    fn new(
        context: &'a Context,
        jobs: &'a ReplayJobs,
        task: &'a ReplayTask,
        output: Option<ResultTarget<'a>>,
    ) -> Result<Self> {
        let window = jobs.selection.window;
        let transform = WhatIfTransform::new(task.scenario.what_if.clone(), &jobs.log, window);
        let columns = arrivals::figure_columns(task, jobs);
        let complete = Window { from: jobs.log.complete_from(window)?.or(window.from), ..window };
        let accumulator = FigureAccumulator::new(context, task, FigurePeriods { window, complete });
        Ok(Self { context, jobs, task, transform, columns, accumulator, output })
    }

    fn result_buffer(
        &self,
        running: &Arrivals,
        concurrent_replays: usize,
    ) -> Result<ResultBuffer<'a>> {
        let mut scenario = self.task.scenario.clone();
        scenario.list_nodes |= EnergyMeter::needs_nodes(&scenario);
        let simulator = Simulator::new(&scenario)?;
        ResultBuffer::new(self.context, simulator, running, concurrent_replays)
    }

    fn prepare<'p>(&self, mut input: Cow<'p, ArrivalBatch>) -> Result<Cow<'p, ArrivalBatch>> {
        self.accumulator.record_uncounted(&input.arrivals.requests.values);
        if !self.transform.changes_nothing() {
            input.to_mut().apply_what_if(&self.transform)?;
        }
        Ok(input)
    }

    fn step(&self, buffer: &mut ResultBuffer, input: Option<&ArrivalBatch>) -> Result<()> {
        buffer.step(input)?;
        std::iter::from_fn(|| buffer.take()).try_for_each(|decided| self.finish_part(decided?))
    }

    /// Adds a decided part to the figures, and writes it if there is an output.
    fn finish_part(&self, mut decided: DecidedPart) -> Result<()> {
        let (ReplayJobs { store, selection, submissions, .. }, window) =
            (self.jobs, self.jobs.selection.window);
        let (index, scenario) = (decided.part, &self.task.scenario);
        let part = &store.parts()[index];
        let (kept, decisions) = (decided.batches.take(), decided.sorted_outcomes());
        let is_edited = matches!(self.output, Some(ResultTarget::Parts(..)))
            && keeps_all_rows(part, selection)
            && self.transform.changes_nothing()
            && !decisions.has_requeues();
        let further = match self.output {
            None => Vec::new(),
            Some(_) if is_edited => result::edited_columns(scenario, &decisions),
            Some(_) => Column::ALL.to_vec(),
        };
        let batches = match kept.filter(|_| !further.iter().any(|&column| part.has(column))) {
            Some(batches) => batches,
            None => {
                let columns = [&self.columns[..], &further].concat();
                let batches = store.select_from(part, selection, &columns);
                batches.map(|batch| self.transform.apply(&batch?)).collect::<Result<_>>()?
            }
        };
        let batches = decisions.one_row_for_each_attempt(batches, window)?;
        let outcomes =
            decisions.outcomes(&batches, window, scenario.uses_nodes(), submissions.is_some());
        self.accumulator.add(index, &outcomes)?;
        self.context.progress.advance(part.file.rows);
        let Some(output) = self.output else { return Ok(()) };
        let rows = result::join(&outcomes, scenario)?;
        let (transaction, parts) = match output {
            _ if rows.is_empty() => return Ok(()),
            ResultTarget::Sorter(add) => return add(index, rows),
            ResultTarget::Parts(transaction, parts) => (transaction, parts),
        };
        let replaced = &result::REPLACED_COLUMNS;
        let edited = EditedPart { store, part, before: &batches, after: &rows, replaced };
        let written = match is_edited {
            true => transaction.add_edited_part(index, &edited)?,
            false => transaction.add_part((index, 0), &rows)?,
        };
        parts.lock().insert(index, written);
        Ok(())
    }

    fn finish(self, threads: usize) -> Result<ReplayFigures> {
        Ok(ReplayFigures {
            submissions: self.jobs.submissions,
            ..self.accumulator.finish(threads)?
        })
    }
}
