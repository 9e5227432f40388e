//! Tasks at work: one with its stages overlapping, or many in step on one reading of the store.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::feed::{self, Feed, Page};
use super::ledger::{Decided, Ledger};
use super::tally::Tally;
use super::what_if::Change;
use super::{Figures, Task, result};
use crate::job::Column;
use crate::sim::{Arrivals, Simulator};
use crate::store::{Context, Part, Selection, Store, Transaction, Unit};
use crate::study::Result;
use crate::study::pipeline::ahead;

/// What one of several tasks that run together is allowed for its waits and its latest parts.
const TASK_BYTES: usize = 48 << 20;

/// The jobs that tasks replay.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub context: &'a Context,
    pub store: &'a Store,
    pub selection: &'a Selection,
}

/// What a task does to a part before the simulator has seen it, and after.
struct Stage<'a> {
    source: Source<'a>,
    task: &'a Task,
    change: Change,
    /// Those that are read again, of a part whose rows have not been kept.
    columns: Vec<Column>,
    tally: Tally<'a>,
    output: Option<&'a Transaction>,
    parts: Mutex<BTreeMap<usize, Part>>,
}

impl Task {
    /// Replays the jobs of `store` that `selection` keeps.
    pub fn run(&self, context: &Context, store: &Store, selection: &Selection) -> Result<Figures> {
        Ok(Self::run_all(std::slice::from_ref(self), context, store, selection)?.remove(0))
    }

    /// What [`run`](Self::run) gives for each task. As many as fit the memory limit run together
    /// on all threads, and for those the store is decoded once.
    pub fn run_all(
        tasks: &[Self],
        context: &Context,
        store: &Store,
        selection: &Selection,
    ) -> Result<Vec<Figures>> {
        tasks.iter().try_for_each(Self::check)?;
        let source = Source { context, store, selection };
        let jobs = store.counts().total() * tasks.len() as u64;
        context.progress.begin("Simulating", Some(jobs), Unit::Jobs);
        let mut figures = vec![Figures::default(); tasks.len()];
        // An exclusive job asks for other cores on nodes than on a pool.
        for on_nodes in [false, true] {
            let alike = (0..tasks.len()).filter(|&at| tasks[at].scenario.uses_nodes() == on_nodes);
            let alike: Vec<_> = alike.collect();
            let groups = alike.len().div_ceil((context.memory_limit / 2 / TASK_BYTES).max(1));
            for group in alike.chunks(alike.len().div_ceil(groups.max(1)).max(1)) {
                let found = match *group {
                    [only] => vec![source.alone(&tasks[only], None)?.0],
                    _ => source.together(&Vec::from_iter(group.iter().map(|&at| &tasks[at])))?,
                };
                group.iter().zip(found).for_each(|(&at, found)| figures[at] = found);
            }
        }
        Ok(figures)
    }
}

impl<'a> Source<'a> {
    /// Reads, simulates and tallies on separate threads. With an `output`, also writes the parts.
    pub(super) fn alone(
        self,
        task: &'a Task,
        output: Option<&'a Transaction>,
    ) -> Result<(Figures, Vec<Part>)> {
        let (context, stage) = (self.context, Stage::new(self, task, output));
        let mut feed = Feed::new(self.store, self.selection, &[task]);
        let ledger = stage.ledger(&feed.running()?, 1)?;
        let workers = match output {
            Some(_) => context.workers(128 << 20),
            None => context.threads.clamp(1, 2),
        };
        let pages = feed.map(|page| Ok(stage.prepare(Cow::Owned(page?))?.into_owned()));
        std::thread::scope(|scope| {
            let parts = ledger.decide(ahead(context, scope, 2, pages));
            context.map(workers, parts, |decided| stage.settle(decided?))
        })?;
        stage.finish(context.threads)
    }

    fn together(self, tasks: &[&'a Task]) -> Result<Vec<Figures>> {
        let (context, mut feed) = (self.context, Feed::new(self.store, self.selection, tasks));
        let (running, workers) = (feed.running()?, context.threads.min(tasks.len()));
        let stages: Vec<_> = tasks.iter().map(|task| Stage::new(self, task, None)).collect();
        let ledgers = stages.iter().map(|stage| stage.ledger(&running, tasks.len()));
        let mut ledgers = ledgers.collect::<Result<Vec<_>>>()?;
        std::thread::scope(|scope| {
            ahead(context, scope, 1, feed).try_for_each(|page| {
                let page = page?;
                let stepped =
                    context.map(workers, stages.iter().zip(&mut ledgers), |(stage, ledger)| {
                        stage.step(ledger, Some(&*stage.prepare(Cow::Borrowed(&page))?))
                    });
                stepped.map(drop)
            })
        })?;
        context.map(workers, stages.into_iter().zip(ledgers), |(stage, mut ledger)| {
            while !ledger.is_finished() {
                stage.step(&mut ledger, None)?;
            }
            Ok(stage.finish(1)?.0)
        })
    }
}

impl<'a> Stage<'a> {
    fn new(source: Source<'a>, task: &'a Task, output: Option<&'a Transaction>) -> Self {
        let change = Change::new(task.what_if, source.store, source.selection.window);
        let columns = if output.is_some() { Column::ALL.to_vec() } else { feed::tallied(task) };
        let tally = Tally::new(source.context, task, change.window());
        Self { source, task, change, columns, tally, output, parts: Mutex::default() }
    }

    fn ledger(&self, running: &Arrivals, sharers: usize) -> Result<Ledger<'a>> {
        let simulator = Simulator::new(&self.task.scenario)?;
        Ledger::new(self.source.context, simulator, running, self.output.is_none(), sharers)
    }

    fn prepare<'p>(&self, mut page: Cow<'p, Page>) -> Result<Cow<'p, Page>> {
        self.tally.see_requests(&page.arrivals.requests.values);
        if !self.change.is_none() {
            page.to_mut().change(&self.change)?;
        }
        Ok(page)
    }

    fn step(&self, ledger: &mut Ledger, page: Option<&Page>) -> Result<()> {
        ledger.step(page)?;
        std::iter::from_fn(|| ledger.take()).try_for_each(|decided| self.settle(decided?))
    }

    fn settle(&self, mut decided: Decided) -> Result<()> {
        let Source { context, store, selection } = self.source;
        let (index, scenario) = (decided.part, &self.task.scenario);
        let part = &store.parts()[index];
        let batches = match decided.batches.take() {
            Some(batches) => batches,
            None => {
                let batches = store.select_from(part, selection, &self.columns);
                batches.map(|batch| self.change.apply(&batch?)).collect::<Result<_>>()?
            }
        };
        let verdicts = decided.verdicts();
        let outcomes = verdicts.outcomes(&batches, self.change.window(), scenario.uses_nodes());
        self.tally.add(index, &outcomes)?;
        context.progress.advance(part.file.rows);
        if let Some(transaction) = self.output {
            let rows = result::join(&outcomes, scenario)?;
            if !rows.is_empty() {
                let written = transaction.add_part((index, 0), &rows)?;
                self.parts.lock().unwrap_or_else(PoisonError::into_inner).insert(index, written);
            }
        }
        Ok(())
    }

    fn finish(self, threads: usize) -> Result<(Figures, Vec<Part>)> {
        let parts = self.parts.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok((self.tally.finish(threads)?, parts.into_values().collect()))
    }
}
