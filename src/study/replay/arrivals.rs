//! Turns a store's parts into the simulator's arrivals.

use arrow::array::{Array, RecordBatch};

use super::ReplayTask;
use super::attempts::{LINK_COLUMNS, OpenAttempts};
use super::dictionary::{self, REQUEST_COLUMNS};
use super::job_keys::{JobKeys, KEY_COLUMNS};
use super::jobs::ReplayJobs;
use super::rows::{self, ReplayRole, ReplayRows, micros};
use super::submissions::RULE_COLUMNS;
use super::what_if::WhatIfTransform;
use crate::job::{Column, JobBatch, Micros, at, state};
use crate::sim::{Arrivals, Rule, Scenario};
use crate::store::Part;
use crate::study::Result;

/// The jobs of one part that go through the queue.
#[derive(Clone)]
pub(super) struct ArrivalBatch {
    pub part: usize,
    /// The part's selected rows, with at least the [`figure_columns`].
    pub batches: Vec<RecordBatch>,
    pub arrivals: Arrivals,
    /// The position of its first job that is running when the window opens.
    pub first_running: usize,
}

impl ArrivalBatch {
    /// Gives its jobs the times of a what-if. Attempts stay linked as they were in the log.
    pub(super) fn apply_what_if(&mut self, transform: &WhatIfTransform) -> Result<()> {
        let (out, window) = (&mut self.arrivals, transform.window);
        let logged = std::mem::take(&mut out.arrival);
        out.run.clear();
        out.limit.clear();
        for batch in &mut self.batches {
            *batch = transform.apply(batch)?;
            let jobs = ReplayRows::of(batch);
            for row in jobs.rows().filter(|&row| jobs.role(row, window) == ReplayRole::Queued) {
                push_times(&jobs, row, window.from.unwrap_or(Micros::MIN), 0, out);
            }
        }
        for (index, rule) in &mut out.rules {
            if let Rule::Until(at) | Rule::NotBefore(at) | Rule::Submitted(at) = rule {
                *at += out.arrival[*index] - logged[*index];
            }
        }
        Ok(())
    }
}

/// `spent` is how long the job has run by `from`, when the replay begins.
#[inline(always)]
fn push_times(jobs: &ReplayRows, row: usize, from: Micros, spent: Micros, out: &mut Arrivals) {
    let run = jobs.run(row);
    out.arrival.push(jobs.arrivals[row].max(from));
    out.run.push(run - spent);
    out.limit.push(at(jobs.limits, row).map_or(run, micros) - spent);
}

/// Adds the times and cores of the jobs of a [plain](ReplayRows::plain_times) batch, a column at a time.
fn append_plain(jobs: &ReplayRows, [starts, ends]: [&[Micros]; 2], out: &mut Arrivals) {
    let mut append = |(from, to): (usize, usize)| {
        let (first, times) = (out.len(), starts[from..to].iter().zip(&ends[from..to]));
        out.arrival.extend(&jobs.arrivals[from..to]);
        out.run.extend(times.map(|(start, end)| (end - start).max(0)));
        let limit = |(row, &run): (usize, &Micros)| at(jobs.limits, row).map_or(run, micros);
        out.limit.extend((from..to).zip(&out.run[first..]).map(limit));
        match jobs.cores.null_count() {
            0 => out.cores.extend(&jobs.cores.values()[from..to]),
            _ => out.cores.extend((from..to).map(|row| jobs.size(row))),
        }
    };
    match jobs.starts.nulls() {
        Some(started) => started.valid_slices().for_each(append),
        None => append((0, starts.len())),
    }
}

/// The columns that the figures of `task` are gathered from.
pub(super) fn figure_columns(task: &ReplayTask, jobs: &ReplayJobs) -> Vec<Column> {
    let scenario = &task.scenario;
    let mut columns = Vec::from(rows::COLUMNS);
    columns.extend(jobs.submissions.map(|_| Column::EligibleTime));
    columns.extend(rows::NODE_COLUMNS.iter().filter(|_| scenario.uses_nodes()));
    let mut partitions = scenario.cluster.iter().flat_map(|cluster| &cluster.partitions);
    columns.extend(partitions.any(|it| it.max_time.is_some()).then_some(Column::Queue));
    columns.extend(task.columns().chain(scenario.total_gpus().map(|_| Column::Gpus)));
    columns
}

/// Yields a [`ArrivalBatch`] for each part that the window can reach.
pub(super) struct ArrivalReader<'a> {
    jobs: &'a ReplayJobs,
    /// The amounts that the tasks need beside times and cores. The four flags that follow tell
    /// whether they need counts of nodes, requests, users and accounts, and job names.
    amounts: Vec<Column>,
    nodes: bool,
    requests: bool,
    owners: bool,
    names: bool,
    figure_columns: Vec<Column>,
    /// For each part that begins before the window, the position of its first running job.
    first_running: Vec<usize>,
    next_part: usize,
    next_position: u64,
    /// For each attempt that another may follow, the rule that makes that one wait for it.
    open: OpenAttempts<Rule>,
}

impl<'a> ArrivalReader<'a> {
    /// A reader that serves all of `tasks`, which are all on nodes or all on pools.
    pub(super) fn new(jobs: &'a ReplayJobs, tasks: &[&ReplayTask]) -> Self {
        let any = |uses: fn(&Scenario) -> bool| tasks.iter().any(|task| uses(&task.scenario));
        let nodes = any(Scenario::uses_nodes);
        let amounts = [
            (nodes || any(|scenario| scenario.total_mem_mib().is_some())).then_some(Column::Mem),
            (nodes || any(|scenario| scenario.total_gpus().is_some())).then_some(Column::Gpus),
        ];
        Self {
            jobs,
            amounts: amounts.into_iter().flatten().collect(),
            nodes,
            requests: any(Scenario::uses_requests),
            owners: any(Scenario::uses_owners),
            names: any(|scenario| scenario.policy.is_uberun()),
            figure_columns: tasks.iter().flat_map(|task| figure_columns(task, jobs)).collect(),
            first_running: Vec::new(),
            next_part: 0,
            next_position: 0,
            open: OpenAttempts::new(None),
        }
    }

    /// The jobs that are running when the window opens. They must be read before any other arrivals.
    pub(super) fn running(&mut self) -> Result<Arrivals> {
        let (mut arrivals, from) = (Arrivals::default(), self.jobs.selection.window.from);
        for part in
            self.jobs.store.parts().iter().take_while(|part| Some(part.first_arrival) < from)
        {
            self.first_running.push(arrivals.len());
            self.read(part, ReplayRole::Running, &mut arrivals)?;
        }
        self.open.continued.clone_from(&self.jobs.continued);
        Ok(arrivals)
    }

    /// Adds the jobs of `part` that have the `wanted` role, and returns what was read.
    fn read(
        &mut self,
        part: &Part,
        wanted: ReplayRole,
        arrivals: &mut Arrivals,
    ) -> Result<Vec<RecordBatch>> {
        let linked = part.continued > 0 || !self.open.is_empty();
        let mut columns = [&self.figure_columns[..], &self.amounts].concat();
        columns.extend(REQUEST_COLUMNS.iter().filter(|_| self.requests));
        columns.extend([Column::UserName, Column::Account].iter().filter(|_| self.owners));
        columns.extend(self.names.then_some(Column::Name));
        columns.extend(LINK_COLUMNS.iter().filter(|_| linked));
        if self.jobs.submissions.is_some() {
            columns.extend(RULE_COLUMNS.iter().chain(&KEY_COLUMNS));
        }
        let batches = self.jobs.store.select_from(part, &self.jobs.selection, &columns);
        let batches = batches.collect::<std::result::Result<Vec<_>, _>>()?;
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        if wanted == ReplayRole::Queued {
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

    fn append(
        &mut self,
        batch: &RecordBatch,
        wanted: ReplayRole,
        linked: bool,
        out: &mut Arrivals,
    ) {
        let (jobs, window) = (ReplayRows::on(batch, self.nodes), self.jobs.selection.window);
        let from = window.from.unwrap_or(Micros::MIN);
        let has_rules = linked || self.jobs.submissions.is_some() || wanted != ReplayRole::Queued;
        let plain = jobs.plain_times(window).filter(|_| !has_rules);
        if let Some(times) = plain {
            let before = out.len();
            append_plain(&jobs, times, out);
            self.next_position += (out.len() - before) as u64;
        }
        let rows = if plain.is_some() { 0..0 } else { jobs.rows() };
        for row in rows.filter(|&row| jobs.role(row, window) == wanted) {
            let index = out.arrival.len();
            let spent =
                if wanted == ReplayRole::Running { from - jobs.starts.value(row) } else { 0 };
            push_times(&jobs, row, from, spent, out);
            out.cores.push(jobs.size(row));
            if wanted == ReplayRole::Running {
                out.rules.push((index, Rule::Running));
            }
            if let Some(until) = jobs.live_until(row) {
                out.rules.push((index, Rule::Until(until)));
            }
            let mut add = |rule| out.rules.push((index, rule));
            let earlier = linked.then(|| self.link(batch, row, &mut add)).flatten();
            let earlier = earlier.filter(|_| wanted == ReplayRole::Queued);
            earlier.into_iter().for_each(&mut add);
            if self.jobs.submissions.is_some() {
                self.add_submitted_rules(&jobs, row, earlier, add);
            }
            self.next_position += 1;
        }
        if self.requests || self.owners || !self.amounts.is_empty() {
            let rows = jobs.rows().filter(|&row| jobs.role(row, window) == wanted);
            self.append_needs(&jobs, &rows.collect::<Vec<_>>(), out);
        }
    }

    /// What `rows` ask for beside cores, a column at a time.
    fn append_needs(&self, jobs: &ReplayRows, rows: &[usize], out: &mut Arrivals) {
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

    /// Lets a later attempt follow a row, if one may. Returns the rule that links the row to the
    /// attempt before it.
    fn link(&mut self, batch: &RecordBatch, row: usize, mut add: impl FnMut(Rule)) -> Option<Rule> {
        let (earlier, position) = (self.open.take_earlier(batch, row), self.next_position);
        let follows = |state: &str| match state {
            state::RESIZED => Rule::Continues(position),
            _ => Rule::After(position),
        };
        if self.open.keep(batch, row, follows) {
            add(Rule::MayContinue);
        }
        earlier
    }

    /// Adds the rules that release a job which arrives when it is submitted.
    fn add_submitted_rules(
        &self,
        jobs: &ReplayRows,
        row: usize,
        earlier: Option<Rule>,
        mut add: impl FnMut(Rule),
    ) {
        let (batch, keys) = (jobs.batch, JobKeys { batch: jobs.batch, row });
        if let Some(awaited) = &self.jobs.awaited {
            let own = keys.own().into_iter().flatten().filter(|&key| awaited.0.may_hold(key));
            own.map(Rule::Id).for_each(&mut add);
        }
        if let Some(list) = at(batch.texts(Column::Dependency), row) {
            keys.dependencies(list).for_each(&mut add);
        }
        if let Some(begin) = at(batch.times(Column::BeginTime), row) {
            add(Rule::NotBefore(begin));
            if let Some(submit) = earlier.and(at(jobs.submits, row)) {
                add(Rule::Submitted(submit.min(begin)));
            }
        }
        // The rest of a resized task does not queue for its turn again.
        if let Some(limit) = at(batch.counts(Column::ArrayLimit), row)
            && let Some(array) = keys.job()
            && !matches!(earlier, Some(Rule::Continues(_)))
        {
            add(Rule::ArrayLimit { array, limit: limit.try_into().unwrap_or(u32::MAX) });
        }
    }
}

impl Iterator for ArrivalReader<'_> {
    type Item = Result<ArrivalBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut parts = self.jobs.store.parts().iter().enumerate().skip(self.next_part);
        let (index, part) = parts.find(|(_, part)| self.jobs.selection.may_keep(part))?;
        self.next_part = index + 1;
        let mut arrivals = Arrivals::default();
        let batches = self.read(part, ReplayRole::Queued, &mut arrivals);
        let first_running = self.first_running.get(index).copied().unwrap_or(0);
        Some(batches.map(|batches| ArrivalBatch { part: index, batches, arrivals, first_running }))
    }
}
