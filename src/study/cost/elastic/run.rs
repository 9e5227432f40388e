//! Reads the jobs for the simulator, and counts and writes them once it has charged them.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::driver::{ChargeBuffer, ElasticJobOutcome, PartArrivals, PartCharges};
use super::figures::{BillingTotals, ElasticCosts, ElasticFigures, OWNED, RESERVED};
use super::fleet::build_fleet;
use super::rows::{self, ChargedRow, ElasticRowBuilder};
use super::site::PermanentNodes;
use crate::job::{Column, JobBatch, Micros, at};
use crate::runtime::prefetch;
use crate::sim::{Arrivals, BurstRule, Fleet, JobRequest, Rule, Simulator};
use crate::store::{Context, Part, Transaction};
use crate::study::Result;
use crate::study::cost::job::{BillableJob, JOB_COLUMNS};
use crate::study::cost::model_output::ModelOutput;
use crate::study::cost::reader::CostJobReader;
use crate::study::cost::settings::{Elastic, WindowRule};
use crate::study::cost::totals::CostTotals;
use crate::study::replay::WaitPair;

/// What the workers count of the jobs that belong to the window.
#[derive(Default)]
struct ElasticJobStats {
    simulated: WaitPair,
    observed: WaitPair,
    /// The waits in the log minus the simulated waits, in microseconds.
    wait_saved: i128,
    interruptions: u64,
    /// The jobs on owned nodes and on reserved instances, and the core time that they held.
    on_nodes: [u64; 2],
    core_time: [i128; 2],
    /// When a job last ended on one of those.
    nodes_used_until: Option<Micros>,
}

/// What the reading thread and the workers share.
struct ElasticRun<'a> {
    context: &'a Context,
    reader: &'a CostJobReader<'a>,
    /// With these, the reader's store is the result of the replay on them.
    nodes: Option<&'a PermanentNodes>,
    output: Option<(&'a Transaction, ElasticRowBuilder<'a>)>,
    counts: Mutex<ElasticJobStats>,
}

pub(in crate::study::cost) fn price(
    context: &Context,
    reader: &CostJobReader,
    cluster: &Elastic,
    output: Option<&Transaction>,
) -> Result<ModelOutput> {
    let Some(nodes) =
        PermanentNodes::of((reader.cost, cluster), reader.chooser, Some(reader.store))?
    else {
        return price_jobs(context, reader, (cluster, None), ElasticJobStats::default(), output);
    };
    let (_scratch, store) = nodes.replay(context, reader)?;
    // That replay has chosen the jobs, and has given each its run time where it ran.
    let mut cost = reader.cost.clone();
    cost.config.speed = 1.0;
    let (selection, covered) = (Default::default(), reader.covered.clone());
    let replayed = CostJobReader { cost: &cost, store: &store, selection, covered, ..*reader };
    // Its arrivals and attempts are its own, so the observed waits are taken from the log itself.
    let (mut left_out, mut logged) = (CostTotals::default(), ElasticJobStats::default());
    let columns = [&JOB_COLUMNS[..], &[Column::SubmitTime]].concat();
    for part in 0..reader.store.parts().len() {
        for batch in reader.read(part, &columns, &mut left_out)? {
            let submits = batch.times(Column::SubmitTime);
            reader.for_each_job(&batch, &mut left_out, |row, job, _| {
                if in_window(reader, job) == Some(true) {
                    logged.add_observed(job, at(submits, row));
                }
            });
            logged.observed.spill(context)?;
        }
    }
    let mut priced = price_jobs(context, &replayed, (cluster, Some(&nodes)), logged, output)?;
    let (counts, left_out) = (&mut priced.totals.jobs, left_out.jobs);
    (counts.never_started, counts.live) = (left_out.never_started, left_out.live);
    (counts.outside, counts.filtered) = (left_out.outside, left_out.filtered);
    Ok(priced)
}

fn price_jobs(
    context: &Context,
    reader: &CostJobReader,
    (cluster, nodes): (&Elastic, Option<&PermanentNodes>),
    counts: ElasticJobStats,
    output: Option<&Transaction>,
) -> Result<ModelOutput> {
    let fleet = build_fleet(cluster, reader.cost);
    let simulator = Simulator::elastic(&fleet, reader.chooser)?;
    let output = output.map(|it| (it, ElasticRowBuilder::new(reader, &fleet, nodes)));
    let workers =
        if output.is_some() { context.workers(160 << 20) } else { context.threads.min(3) };
    let run = ElasticRun { context, reader, nodes, output, counts: Mutex::new(counts) };

    let mut billed = BillingTotals::new(&fleet, reader.chooser);
    let mut done = std::thread::scope(|scope| {
        let part_arrivals = (0..reader.store.parts().len()).map(|part| run.read_arrivals(part));
        let decided_parts = ChargeBuffer::new(
            context,
            simulator,
            prefetch(context, scope, 2, part_arrivals),
            &mut billed,
        );
        context.map(workers, decided_parts, |decided| run.finish_part(&decided?))
    })?;
    done.sort_by_key(|&(part, ..)| part);

    let mut priced = ModelOutput { columns: rows::columns(), ..ModelOutput::default() };
    for (_, totals, part) in done {
        priced.totals.merge(totals);
        priced.parts.extend(part);
    }
    reader.fill_unplaced_job_ids(&mut priced.totals)?;
    priced.meter = std::mem::take(&mut billed.meter);
    priced.elastic = Some(run.finish(&fleet, billed)?);
    Ok(priced)
}

/// Whether a job is counted in the window: `false` if it arrived before the window, and `None` if
/// it arrives after it and so is not simulated.
#[inline]
fn in_window(reader: &CostJobReader, job: &BillableJob) -> Option<bool> {
    let (window_rule, window) = (reader.cost.window_rule, reader.cost.selection.window);
    let in_window = window_rule == WindowRule::Touching || window.contains(job.arrival);
    (in_window || window.to.is_none_or(|to| job.arrival < to)).then_some(in_window)
}

impl ElasticRun<'_> {
    /// The permanent nodes, if the job in `row` ran on them.
    #[inline]
    fn nodes_of(&self, batch: &RecordBatch, row: usize) -> Option<&PermanentNodes> {
        self.nodes.filter(|_| at(batch.texts(Column::NodeList), row) != Some(BurstRule::NODE_LIST))
    }

    /// The columns that are read of every job.
    fn columns(&self) -> Vec<Column> {
        JOB_COLUMNS.into_iter().chain(self.nodes.map(|_| Column::NodeList)).collect()
    }

    /// The jobs of one part that need instances, as the simulator takes them.
    fn read_arrivals(&self, part: usize) -> Result<PartArrivals> {
        let (config, uncounted) = (&self.reader.cost.config, &mut CostTotals::default());
        let batches = self.reader.read(part, &self.columns(), uncounted)?;
        let burst = self.nodes.and_then(|nodes| nodes.scenario.burst.as_ref());
        let arrivals = |batch: &RecordBatch| {
            let (nodes, gpus) = (batch.counts(Column::Nodes), batch.reals(Column::Gpus));
            let mut out = Arrivals::default();
            let models = batch.has(Column::GpuType).then(|| batch.texts(Column::GpuType));
            let mut keys = foldhash::HashMap::<&str, u32>::default();
            self.reader.for_each_job(batch, uncounted, |row, job, _| {
                if in_window(self.reader, job).is_some() && self.nodes_of(batch, row).is_none() {
                    let left = burst.map(|it| job.start - it.launch).filter(|&it| it > job.arrival);
                    out.rules.extend(left.map(|left| (out.arrival.len(), Rule::NotBefore(left))));
                    out.arrival.push(job.arrival);
                    out.run.push(job.run);
                    out.cores.push(job.cores.unwrap_or(1.0));
                    out.mem_mib
                        .push(config.memory_mib(job.requested_mib, job.used_mib).unwrap_or(0.0));
                    out.gpus.push(at(gpus, row).unwrap_or(0.0));
                    if let Some(models) = models {
                        let (model, requests) =
                            (at(models, row).unwrap_or_default(), &mut out.requests);
                        requests.keys.push(*keys.entry(model).or_insert_with(|| {
                            requests.values.push(JobRequest {
                                gpu_type: model.to_owned(),
                                ..JobRequest::default()
                            });
                            requests.values.len() as u32 - 1
                        }));
                    }
                    out.nodes.push(at(nodes, row).unwrap_or(0).clamp(0, u32::MAX.into()) as u32);
                }
            });
            out.limit.clone_from(&out.run);
            out
        };
        Ok((part, batches.iter().map(arrivals).collect()))
    }

    /// Counts the jobs of a part once all are charged, and writes them if a priced store is wanted.
    fn finish_part(&self, decided: &PartCharges) -> Result<(usize, CostTotals, Option<Part>)> {
        let (reader, part, mut totals) = (self.reader, decided.part, CostTotals::default());
        let (config, window) = (&reader.cost.config, reader.cost.selection.window);
        let needed_columns = [self.columns(), vec![Column::SubmitTime]].concat();
        let observed =
            self.nodes.map(|_| reader.store.observed_starts(&reader.store.parts()[part]));
        let observed = observed.transpose()?.unwrap_or_default();
        let columns = if self.output.is_some() { Column::ALL } else { &needed_columns };
        let (mut outcomes, mut first, mut rows) = (decided.outcomes().into_iter(), 0, Vec::new());
        for batch in reader.read(part, columns, &mut totals)? {
            let (submits, mut kept) = (batch.times(Column::SubmitTime), Vec::new());
            let mut counts = self.counts.lock();
            reader.for_each_job(&batch, &mut totals, |row, job, totals| {
                let Some(in_window) = in_window(reader, job) else {
                    return totals.jobs.outside += 1;
                };
                let observed_start =
                    observed.get(first + row).copied().flatten().unwrap_or(job.start);
                let held = |start: Micros| {
                    let inside = window.clip(start, start + job.run);
                    inside.end - inside.start
                };
                let outcome = match self.nodes_of(&batch, row) {
                    Some(nodes) => {
                        let number = nodes.first_of(at(batch.texts(Column::NodeList), row));
                        let core_time = job.cores.unwrap_or(1.0) * held(job.start) as f64;
                        let kind = usize::from(nodes.tariff(number).reserved.is_some());
                        counts.on_nodes[kind] += u64::from(in_window);
                        counts.core_time[kind] += core_time as i128;
                        counts.nodes_used_until =
                            counts.nodes_used_until.max(Some(job.start + job.run));
                        ElasticJobOutcome::OnNode(number, core_time * nodes.core_price(number))
                    }
                    None => outcomes.next().expect("a part reads the same every time"),
                };
                let (start, interruptions) = match outcome {
                    ElasticJobOutcome::Ran(charge) => (charge.start, charge.interruptions),
                    ElasticJobOutcome::OnNode(..) => (job.start, 0),
                    ElasticJobOutcome::Unplaced(_) => (observed_start, 0),
                };
                let job = &BillableJob { start: observed_start, ..*job };
                match outcome {
                    ElasticJobOutcome::Unplaced(_) => {
                        // It keeps its logged wait, which has been added if there are nodes.
                        if in_window && self.nodes.is_some() {
                            counts.wait_saved -= i128::from((start - job.arrival).max(0));
                        }
                        totals.add_unplaced((part, first + row), job, held(start))
                    }
                    _ if !in_window => totals.add_carried(job, held(start)),
                    _ => {
                        totals.add_priced(config, job, held(start));
                        counts.add_simulated(job, at(submits, row), start);
                        if self.nodes.is_none() {
                            counts.add_observed(job, at(submits, row));
                        }
                        counts.interruptions += u64::from(interruptions);
                    }
                }
                let charged = ChargedRow { row, run: job.run, observed_start, outcome };
                kept.extend(self.output.is_some().then_some(charged));
            });
            counts.simulated.spill(self.context)?;
            counts.observed.spill(self.context)?;
            drop(counts);
            first += batch.num_rows();
            if let Some((_, writer)) = self.output.as_ref().filter(|_| !kept.is_empty()) {
                rows.push(writer.add_cost_columns(&batch, &kept)?);
            }
        }
        let output = self.output.as_ref().filter(|_| !rows.is_empty());
        let written = output.map(|(to, _)| to.add_part((part, 0), &rows)).transpose()?;
        self.context.progress.advance(reader.store.parts()[part].file.rows);
        Ok((part, totals, written))
    }

    fn finish(self, fleet: &Fleet, billed: BillingTotals) -> Result<ElasticCosts> {
        let counts = self.counts.into_inner();
        let span = self.reader.covered.as_ref().filter(|_| self.nodes.is_some());
        let paid_span = span.map(|span| {
            fleet.window.clip(span.start, span.end.max(counts.nodes_used_until.unwrap_or(span.end)))
        });
        let (mut costs, span) = (BTreeMap::new(), paid_span.clone().unwrap_or_default());
        let [(owned_nodes, owned_utilization_pct), (_, reserved_utilization_pct)] =
            [(OWNED, false), (RESERVED, true)].map(|(name, reserved)| {
                let paid = self.nodes.map(|nodes| nodes.paid(reserved, &span));
                let (nodes, dollars, available) = paid.unwrap_or_default();
                costs.extend((nodes > 0).then(|| (name.to_owned(), dollars)));
                // In a dump, some of the jobs run before the time that is paid for.
                let held = counts.core_time[usize::from(reserved)] as f64;
                (nodes, (available > 0.0).then(|| (100.0 * held / available).min(100.0)))
            });
        let figures = ElasticFigures {
            interruptions: counts.interruptions,
            owned_nodes,
            has_free_nodes: self.nodes.is_some_and(PermanentNodes::has_free_nodes),
            owned_jobs: counts.on_nodes[0],
            reserved_jobs: counts.on_nodes[1],
            owned_utilization_pct,
            reserved_utilization_pct,
            simulated: counts.simulated.waits()?,
            observed: counts.observed.waits()?,
            wait_saved_s: counts.wait_saved as f64 / 1e6,
            ..billed.figures
        };
        let paid_span =
            paid_span.filter(|span| !span.is_empty()).map(|span| (span.start, span.end));
        Ok(ElasticCosts { figures, paid_span, costs, extra_price: fleet.extra_price })
    }
}

impl ElasticJobStats {
    #[inline]
    fn add_simulated(&mut self, job: &BillableJob, submit: Option<Micros>, start: Micros) {
        self.simulated.add(start, submit, job.arrival);
        self.wait_saved -= i128::from(start - job.arrival);
    }

    #[inline]
    fn add_observed(&mut self, job: &BillableJob, submit: Option<Micros>) {
        self.observed.add(job.start, submit, job.arrival);
        self.wait_saved += i128::from((job.start - job.arrival).max(0));
    }
}
