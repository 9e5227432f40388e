//! The elastic model: the jobs replayed on a cluster that launches instances for them.
//!
//! Three stages overlap, as in a replay. One thread reads each part's arrivals, the `ledger` runs the
//! simulator, and once all jobs of a part are charged a worker reads it again, counts its jobs and
//! writes their `rows`.

mod figures;
mod ledger;
mod notes;
mod rows;
mod settings;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use arrow::array::RecordBatch;

pub use figures::ElasticFigures;
pub use settings::Elastic;

use self::figures::Account;
use self::ledger::{Fate, Ledger, Page, Sheet};
use self::rows::Rows;
use super::jobs::{self, Job, Source};
use super::tally::Tally;
use super::{Bounds, Priced};
use crate::cloud::{HOUR, Usage};
use crate::job::duration::to_seconds;
use crate::job::{Column, JobBatch, Micros, at};
use crate::sim::{Arrivals, Fleet, Host, Simulator};
use crate::store::{Context, Part, Transaction};
use crate::study::Result;
use crate::study::pipeline::ahead;
use crate::study::replay::WaitPair;

/// The name of the owned servers' cost among a report's other costs.
pub(super) const OWNED: &str = "owned";
const RESERVED: &str = "reserved";
const EXTRA: &str = "extra";

/// What the model bills beside its instance-hours.
pub(super) struct Outcome {
    pub figures: ElasticFigures,
    /// The time for which servers are paid, if there are any.
    standing: Option<(Micros, Micros)>,
    costs: BTreeMap<String, f64>,
    extra_price: f64,
}

/// What the workers count of the jobs that belong to the window.
struct Counts {
    simulated: WaitPair,
    observed: WaitPair,
    saved: i128,
    interruptions: u64,
    /// On owned servers, and on reserved instances.
    on_servers: [u64; 2],
}

struct Study<'a> {
    context: &'a Context,
    source: &'a Source<'a>,
    cluster: &'a Elastic,
    output: Option<(&'a Transaction, Rows<'a>)>,
    counts: Mutex<Counts>,
}

pub(super) fn price(
    context: &Context,
    source: &Source,
    cluster: &Elastic,
    output: Option<&Transaction>,
) -> Result<Priced> {
    let fleet = cluster.fleet(source.cost, source.chooser)?;
    let simulator = Simulator::elastic(&fleet, source.chooser)?;
    let (simulated, observed) = Default::default();
    let counts = Counts { simulated, observed, saved: 0, interruptions: 0, on_servers: [0; 2] };
    let output = output.map(|transaction| (transaction, Rows::new(source, cluster, &fleet)));
    let workers =
        if output.is_some() { context.workers(160 << 20) } else { context.threads.min(3) };
    let study = Study { context, source, cluster, output, counts: Mutex::new(counts) };

    let mut account = Account::new(&fleet, source.chooser);
    let mut done = std::thread::scope(|scope| {
        let pages = (0..source.store.parts().len()).map(|part| study.page(part));
        let ledger = Ledger::new(context, simulator, ahead(context, scope, 2, pages), &mut account);
        context.map(workers, ledger, |sheet| study.close(&sheet?))
    })?;
    done.sort_by_key(|&(part, ..)| part);

    let mut priced = Priced { columns: rows::columns(), ..Priced::default() };
    for (_, tally, part) in done {
        priced.tally.merge(tally);
        priced.parts.extend(part);
    }
    priced.meter = std::mem::take(&mut account.meter);
    priced.elastic = Some(study.finish(&fleet, account)?);
    Ok(priced)
}

impl Study<'_> {
    /// Whether a job's count and wait belong to the window, or `None` if it comes after that.
    #[inline]
    fn belongs(&self, job: &Job) -> Option<bool> {
        let (bounds, window) = (self.source.cost.bounds, self.source.cost.selection.window);
        let belongs = bounds == Bounds::Touching || window.contains(job.arrival);
        (belongs || window.to.is_none_or(|to| job.arrival < to)).then_some(belongs)
    }

    fn page(&self, part: usize) -> Result<Page> {
        let (config, uncounted) = (&self.source.cost.config, &mut Tally::default());
        let batches = self.source.read(part, &jobs::COLUMNS, uncounted)?;
        let arrivals = |batch: &RecordBatch| {
            let (nodes, gpus) = (batch.counts(Column::Nodes), batch.reals(Column::Gpus));
            let mut out = Arrivals::default();
            self.source.each_job(batch, uncounted, |row, job, _| {
                if self.belongs(job).is_some() {
                    out.arrival.push(job.arrival);
                    out.run.push(job.run);
                    out.cores.push(job.cores.unwrap_or(1.0));
                    out.mem_mib
                        .push(config.memory_mib(job.requested_mib, job.used_mib).unwrap_or(0.0));
                    out.gpus.push(at(gpus, row).unwrap_or(0.0));
                    out.nodes.push(at(nodes, row).unwrap_or(0).clamp(0, u32::MAX.into()) as u32);
                }
            });
            out.limit.clone_from(&out.run);
            out
        };
        Ok((part, batches.iter().map(arrivals).collect()))
    }

    /// Counts the jobs of a part that has been decided, and writes them if a store is wanted.
    fn close(&self, sheet: &Sheet) -> Result<(usize, Tally, Option<Part>)> {
        let (source, part, mut tally) = (self.source, sheet.part, Tally::default());
        let (config, window) = (&source.cost.config, source.cost.selection.window);
        let narrow = [&jobs::COLUMNS[..], &[Column::SubmitTime]].concat();
        let columns = if self.output.is_some() { Column::ALL } else { &narrow };
        let (mut fates, mut first, mut rows) = (sheet.fates().into_iter(), 0, Vec::new());
        for batch in source.read(part, columns, &mut tally)? {
            let (submits, mut kept) = (batch.times(Column::SubmitTime), Vec::new());
            let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
            source.each_job(&batch, &mut tally, |row, job, tally| {
                let Some(belongs) = self.belongs(job) else { return tally.jobs.outside += 1 };
                let fate = fates.next().expect("a part reads the same every time");
                let start = if let Fate::Ran(charge) = fate { charge.start } else { job.start };
                let inside = window.clip(start, start + job.run);
                let inside = inside.end - inside.start;
                match fate {
                    Fate::Unplaced(_) => tally.add_unplaced((part, first + row), job, inside),
                    Fate::Ran(_) if !belongs => tally.add_carried(job, inside),
                    Fate::Ran(charge) => {
                        tally.add_priced(config, job, inside);
                        counts.add(job, at(submits, row), start);
                        counts.interruptions += u64::from(charge.interruptions);
                        if let Host::Server(kind) = charge.host {
                            let reserved = kind as usize >= self.cluster.owned.len();
                            counts.on_servers[usize::from(reserved)] += 1;
                        }
                    }
                }
                kept.extend(self.output.is_some().then_some((row, job.run, fate)));
            });
            counts.simulated.spill(self.context)?;
            counts.observed.spill(self.context)?;
            drop(counts);
            first += batch.num_rows();
            if let Some((_, writer)) = self.output.as_ref().filter(|_| !kept.is_empty()) {
                rows.push(writer.join(&batch, &kept)?);
            }
        }
        let output = self.output.as_ref().filter(|_| !rows.is_empty());
        let written = output.map(|(to, _)| to.add_part((part, 0), &rows)).transpose()?;
        self.context.progress.advance(source.store.parts()[part].file.rows);
        Ok((part, tally, written))
    }

    fn finish(self, fleet: &Fleet, account: Account) -> Result<Outcome> {
        let counts = self.counts.into_inner().unwrap_or_else(PoisonError::into_inner);
        let waits = |pair: &WaitPair| pair.waits().map_err(|error| self.context.temp_error(error));
        let span = self.source.store.span().filter(|_| !fleet.servers.is_empty());
        let standing = span.map(|(first, last)| {
            fleet.window.clip(first, last.max(account.servers_used_until.unwrap_or(last)))
        });
        let time = standing.as_ref().map_or(0, |span| span.end - span.start);

        let (mut costs, owned) = (BTreeMap::new(), self.cluster.owned.len());
        let [owned_utilization_pct, reserved_utilization_pct] =
            [(OWNED, 0..owned), (RESERVED, owned..fleet.servers.len())].map(|(name, kinds)| {
                let (mut cores, mut price) = (0.0, 0.0);
                for kind in &fleet.servers[kinds.clone()] {
                    cores += f64::from(kind.count) * kind.cores.floor();
                    price += f64::from(kind.count) * kind.price;
                }
                let paid = price * time as f64 / HOUR as f64;
                costs.extend((!kinds.is_empty()).then(|| (name.to_owned(), paid)));
                let (held, had) = (account.server_core_s[kinds].iter(), cores * to_seconds(time));
                (had > 0.0).then(|| 100.0 * held.sum::<f64>() / had)
            });
        let figures = ElasticFigures {
            interruptions: counts.interruptions,
            owned_jobs: counts.on_servers[0],
            reserved_jobs: counts.on_servers[1],
            owned_utilization_pct,
            reserved_utilization_pct,
            simulated: waits(&counts.simulated)?,
            observed: waits(&counts.observed)?,
            wait_saved_s: counts.saved as f64 / 1e6,
            ..account.figures
        };
        let standing = standing.filter(|span| !span.is_empty()).map(|span| (span.start, span.end));
        Ok(Outcome { figures, standing, costs, extra_price: fleet.extra_price })
    }
}

impl Counts {
    #[inline]
    fn add(&mut self, job: &Job, submit: Option<Micros>, start: Micros) {
        self.simulated.add(start, submit, job.arrival);
        self.observed.add(job.start, submit, job.arrival);
        self.saved += i128::from(job.start.max(job.arrival) - start);
    }
}

impl Outcome {
    /// Widens `usage` to the hours in which servers are paid for, so that commitments are paid in
    /// those too. Returns the costs that `usage` does not show.
    pub(super) fn other_costs(&self, usage: &mut Usage) -> Result<BTreeMap<String, f64>> {
        if let Some((from, to)) = self.standing {
            usage.cover(from.div_euclid(HOUR)..(to - 1).div_euclid(HOUR) + 1)?;
        }
        let mut costs = self.costs.clone();
        if self.extra_price > 0.0 {
            costs.insert(EXTRA.to_owned(), usage.total(|_, _| self.extra_price));
        }
        Ok(costs)
    }
}
