//! Turns a store's parts into the simulator's arrivals.

use std::collections::HashMap;

use arrow::array::RecordBatch;

use super::Task;
use super::dictionary::{self, REQUEST_COLUMNS};
use super::role::{self, Jobs, Role, micros};
use super::what_if::Change;
use crate::job::{Column, JobBatch, Micros, at, state};
use crate::sim::{Arrivals, Rule, Scenario};
use crate::store::{Part, Selection, Store};
use crate::study::Result;

/// The columns that tie one attempt of a job to the next.
const LINK_COLUMNS: [Column; 4] =
    [Column::Cluster, Column::JobId, Column::ArrayIndex, Column::State];

/// The jobs of one part that go through the queue.
#[derive(Clone)]
pub(super) struct Page {
    pub part: usize,
    /// The part's selected rows, with at least the columns that are [`tallied`].
    pub batches: Vec<RecordBatch>,
    pub arrivals: Arrivals,
    /// The position of its first job that is running when the window opens.
    pub first_running: usize,
}

impl Page {
    /// Gives its jobs the times of a what-if. Attempts stay tied as they were in the log.
    pub(super) fn change(&mut self, change: &Change) -> Result<()> {
        let (out, window) = (&mut self.arrivals, change.window());
        let logged = std::mem::take(&mut out.arrival);
        out.run.clear();
        out.limit.clear();
        for batch in &mut self.batches {
            *batch = change.apply(batch)?;
            let jobs = Jobs::of(batch);
            for row in jobs.rows().filter(|&row| jobs.role(row, window) == Role::Queued) {
                push_times(&jobs, row, window.from.unwrap_or(Micros::MIN), 0, out);
            }
        }
        for (index, rule) in &mut out.rules {
            if let Rule::Until(until) = rule {
                *until += out.arrival[*index] - logged[*index];
            }
        }
        Ok(())
    }
}

/// `spent` is how long the job has run by `from`, when the replay begins.
#[inline(always)]
fn push_times(jobs: &Jobs, row: usize, from: Micros, spent: Micros, out: &mut Arrivals) {
    let run = jobs.run(row);
    out.arrival.push(jobs.arrivals[row].max(from));
    out.run.push(run - spent);
    out.limit.push(at(jobs.limits, row).map_or(run, micros) - spent);
}

/// The columns that the figures of `task` are gathered from.
pub(super) fn tallied(task: &Task) -> Vec<Column> {
    let scenario = &task.scenario;
    let mut columns = Vec::from(role::COLUMNS);
    columns.extend(role::NODE_COLUMNS.iter().filter(|_| scenario.uses_nodes()));
    columns.extend(task.columns().chain(scenario.gpus.map(|_| Column::Gpus)));
    columns
}

/// An attempt that another may follow.
struct Attempt {
    cluster: Option<String>,
    array_index: Option<i64>,
    position: u64,
    resized: bool,
    /// When it really ended.
    end: Micros,
}

/// Yields a [`Page`] for each part that the window can reach.
pub(super) struct Feed<'a> {
    store: &'a Store,
    selection: &'a Selection,
    /// What the tasks look at, beside times and cores.
    amounts: Vec<Column>,
    nodes: bool,
    requests: bool,
    owners: bool,
    names: bool,
    tallied: Vec<Column>,
    /// By part, for those that begin before the window.
    first_running: Vec<usize>,
    next_part: usize,
    next_position: u64,
    /// By job id.
    open: HashMap<String, Vec<Attempt>, foldhash::fast::RandomState>,
}

impl<'a> Feed<'a> {
    /// A feed that serves all of `tasks`, which are all on nodes or all on pools.
    pub(super) fn new(store: &'a Store, selection: &'a Selection, tasks: &[&Task]) -> Self {
        let any = |uses: fn(&Scenario) -> bool| tasks.iter().any(|task| uses(&task.scenario));
        let nodes = any(Scenario::uses_nodes);
        let amounts = [
            (nodes || any(|scenario| scenario.mem_mib.is_some())).then_some(Column::Mem),
            (nodes || any(|scenario| scenario.gpus.is_some())).then_some(Column::Gpus),
        ];
        Self {
            store,
            selection,
            amounts: amounts.into_iter().flatten().collect(),
            nodes,
            requests: any(Scenario::uses_requests),
            owners: any(Scenario::uses_owners),
            names: any(|scenario| scenario.policy.is_uberun()),
            tallied: tasks.iter().flat_map(|task| tallied(task)).collect(),
            first_running: Vec::new(),
            next_part: 0,
            next_position: 0,
            open: HashMap::default(),
        }
    }

    /// The jobs that are running when the window opens. They must be taken before any page.
    pub(super) fn running(&mut self) -> Result<Arrivals> {
        let (mut arrivals, from) = (Arrivals::default(), self.selection.window.from);
        for part in self.store.parts().iter().take_while(|part| Some(part.first_arrival) < from) {
            self.first_running.push(arrivals.len());
            self.read(part, Role::Running, &mut arrivals)?;
        }
        Ok(arrivals)
    }

    /// Adds the jobs of `part` that have the `wanted` role, and returns what was read.
    fn read(
        &mut self,
        part: &Part,
        wanted: Role,
        arrivals: &mut Arrivals,
    ) -> Result<Vec<RecordBatch>> {
        let linked = part.continued > 0 || !self.open.is_empty();
        let mut columns = [&self.tallied[..], &self.amounts].concat();
        columns.extend(REQUEST_COLUMNS.iter().filter(|_| self.requests));
        columns.extend([Column::UserName, Column::Account].iter().filter(|_| self.owners));
        columns.extend(self.names.then_some(Column::Name));
        columns.extend(LINK_COLUMNS.iter().filter(|_| linked));
        let batches = self.store.select_from(part, self.selection, &columns);
        let batches = batches.collect::<std::result::Result<Vec<_>, _>>()?;
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        if wanted == Role::Queued {
            for column in [&mut arrivals.arrival, &mut arrivals.run, &mut arrivals.limit] {
                column.reserve(rows);
            }
            arrivals.cores.reserve(rows);
        }
        for batch in &batches {
            self.append(batch, wanted, linked, arrivals);
        }
        Ok(batches)
    }

    fn append(&mut self, batch: &RecordBatch, wanted: Role, linked: bool, out: &mut Arrivals) {
        let (jobs, window) = (Jobs::on(batch, self.nodes), self.selection.window);
        let from = window.from.unwrap_or(Micros::MIN);
        for row in jobs.rows().filter(|&row| jobs.role(row, window) == wanted) {
            let index = out.arrival.len();
            let spent = if wanted == Role::Running { from - jobs.starts.value(row) } else { 0 };
            push_times(&jobs, row, from, spent, out);
            out.cores.push(jobs.size(row));
            if wanted == Role::Running {
                out.rules.push((index, Rule::Running));
            }
            if let Some(until) = jobs.live_until(row) {
                out.rules.push((index, Rule::Until(until)));
            }
            if linked {
                let (earlier, later) = self.link(batch, row);
                let rules = earlier.filter(|_| wanted == Role::Queued).into_iter().chain(later);
                out.rules.extend(rules.map(|rule| (index, rule)));
            }
            self.next_position += 1;
        }
        if self.requests || self.owners || !self.amounts.is_empty() {
            let rows = jobs.rows().filter(|&row| jobs.role(row, window) == wanted);
            self.append_needs(&jobs, &rows.collect::<Vec<_>>(), out);
        }
    }

    /// What `rows` ask for beside cores, a column at a time.
    fn append_needs(&self, jobs: &Jobs, rows: &[usize], out: &mut Arrivals) {
        for &column in &self.amounts {
            let amounts = if column == Column::Mem { &mut out.mem_mib } else { &mut out.gpus };
            let values = jobs.batch.reals(column);
            amounts.extend(rows.iter().map(|&row| at(values, row).unwrap_or(0.0)));
        }
        if self.nodes {
            out.nodes.extend(rows.iter().map(|&row| jobs.nodes(row)));
        }
        if self.requests {
            dictionary::add_requests(jobs.batch, rows, &mut out.requests);
        }
        if self.names {
            dictionary::add_names(jobs.batch, rows, Column::Name, &mut out.names);
        }
        if self.owners {
            dictionary::add_names(jobs.batch, rows, Column::UserName, &mut out.users);
            dictionary::add_names(jobs.batch, rows, Column::Account, &mut out.accounts);
        }
    }

    /// The rules that tie a row to the attempt before it, and to one that may follow.
    fn link(&mut self, batch: &RecordBatch, row: usize) -> (Option<Rule>, Option<Rule>) {
        let Some(id) = at(batch.texts(Column::JobId), row) else { return (None, None) };
        let cluster = at(batch.texts(Column::Cluster), row);
        let array_index = at(batch.counts(Column::ArrayIndex), row);
        let start = batch.times(Column::StartTime).value(row);

        // A row that really started before the other ended is another job with the same id.
        let precedes = |attempt: &Attempt| {
            (attempt.cluster.as_deref(), attempt.array_index) == (cluster, array_index)
                && attempt.end <= start
        };
        let mut earlier = None;
        if let Some(attempts) = self.open.get_mut(id) {
            earlier = attempts.iter().rposition(precedes).map(|index| attempts.remove(index));
            if attempts.is_empty() {
                self.open.remove(id);
            }
        }
        let earlier = earlier.map(|attempt| match attempt.resized {
            true => Rule::Continues(attempt.position),
            false => Rule::After(attempt.position),
        });

        let state = at(batch.texts(Column::State), row).filter(|word| state::may_continue(word));
        let Some((state, end)) = state.zip(at(batch.times(Column::EndTime), row)) else {
            return (earlier, None);
        };
        self.open.entry(id.to_owned()).or_default().push(Attempt {
            cluster: cluster.map(str::to_owned),
            array_index,
            position: self.next_position,
            resized: state == state::RESIZED,
            end,
        });
        (earlier, Some(Rule::MayContinue))
    }
}

impl Iterator for Feed<'_> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut parts = self.store.parts().iter().enumerate().skip(self.next_part);
        let (index, part) = parts.find(|(_, part)| self.selection.may_keep(part))?;
        self.next_part = index + 1;
        let mut arrivals = Arrivals::default();
        let batches = self.read(part, Role::Queued, &mut arrivals);
        let first_running = self.first_running.get(index).copied().unwrap_or(0);
        Some(batches.map(|batches| Page { part: index, batches, arrivals, first_running }))
    }
}
