//! The nodes as Uberun's policies use them: a job gets the first of its plans that fits, on the
//! least used nodes, and that decides how long it runs.

use foldhash::HashMap;

use super::plans::{Name, Plan, Plans};
use super::{BANDWIDTH, CACHE_WAYS};
use crate::job::{Micros, SECOND};
use crate::sim::machine::Machine;
use crate::sim::machine::nodes::{CORES, NodeJob, Nodes, Shape, Share, Ticket};
use crate::sim::units::{Job, MAX_LIMIT, MAX_RUN};
use crate::sim::{Arrivals, Decisions, Rejection, lanes};

/// How many cores a cache way in use counts for, in choosing nodes.
const WAY_PENALTY: f64 = 10.0;

pub(super) type Wish = Job<Demand>;

/// A job as it was logged, before a plan splits it.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub ticket: Ticket,
    /// All its cores, memory and GPUs.
    amounts: [f64; 3],
    name: Name,
}

pub(super) struct Spreader {
    pub nodes: Nodes,
    plans: Plans,
    /// The places of cache ways and of bandwidth among the machine's resources.
    columns: [Option<usize>; 2],
    /// The job that was last found a place, as it will run, and the scale that it profiles.
    placed: Option<(NodeJob, Option<usize>)>,
    /// The profiling runs under way, by tenant.
    profiling: HashMap<u32, (Name, usize)>,
    scored: Vec<(f64, usize)>,
    now: Micros,
}

/// How unwelcome another job is on a node that has so many cores and cache ways in use, and that
/// share of its bandwidth.
pub(super) fn penalty(cores: f64, ways: f64, bandwidth: f64) -> f64 {
    cores + WAY_PENALTY * ways + bandwidth
}

/// The job without what only Uberun knows of it.
pub(super) fn as_logged(job: &Wish) -> NodeJob {
    Job { position: job.position, run: job.run, limit: job.limit, demand: job.demand.ticket }
}

impl Spreader {
    pub(super) fn new(nodes: Nodes, plans: Plans) -> Self {
        let columns = [CACHE_WAYS, BANDWIDTH].map(|name| nodes.layout.resource(name));
        let (profiling, scored) = Default::default();
        Self { nodes, plans, columns, placed: None, profiling, scored, now: Micros::MIN }
    }

    fn plans(&mut self, job: &Wish) -> std::sync::Arc<[Plan]> {
        let Demand { ticket, amounts, name } = &job.demand;
        self.plans.of(&mut self.nodes, &ticket.shape, *name, (amounts[CORES].ceil() as u32).max(1))
    }

    /// The job as `plan` would run it. One with no duration takes the predicted time.
    fn under(&self, job: &Wish, plan: &Plan) -> NodeJob {
        let Demand { ticket, amounts, name } = job.demand;
        let predicted = self.plans.compact_time(name).unwrap_or(0.0) * SECOND as f64;
        let paced = |time: Micros| {
            ((if time == 0 { predicted } else { time as f64 }) * plan.slowdown).round() as Micros
        };
        let (user, account) = (ticket.shape.user, ticket.shape.account);
        let shape = Shape { user, account, ..self.nodes.shape(plan.class, amounts, plan.nodes) };
        let (run, limit) = (paced(job.run).min(MAX_RUN), paced(job.limit).min(MAX_LIMIT));
        Job { position: job.position, run, limit, demand: Ticket { shape, ..ticket } }
    }

    /// The nodes with the lowest penalty that have room, within the first domain that has enough.
    fn choose(&mut self, job: &NodeJob) -> Option<Vec<Share>> {
        let Self { nodes, columns: [ways, bandwidth], scored, now, .. } = self;
        let (need, layout) = (nodes.need(&job.demand.shape), &nodes.layout);
        let used = |node: usize, resource: usize| {
            let whole = layout.capacity.amount(node, resource);
            (whole - nodes.free.amount(node, resource), whole.max(1))
        };
        let score = |node: usize| {
            let real = |resource| layout.real(resource, used(node, resource).0.into());
            let share = |(part, whole)| f64::from(part) / f64::from(whole);
            let bandwidth = bandwidth.map_or(0.0, |resource| share(used(node, resource)));
            penalty(real(CORES), ways.map_or(0.0, real), bandwidth)
        };
        let wanted = need.units as usize;
        nodes.earliest(job, *now + 1, |area, from, until| {
            if from >= until {
                return None;
            }
            let fitting = |(block, &word): (usize, &u64)| {
                lanes::bits(
                    block,
                    if word == 0 { 0 } else { word & nodes.free.fitting(block, &need) },
                )
            };
            let mut empty = 0;
            scored.clear();
            for node in area.iter().enumerate().flat_map(fitting) {
                let penalty = score(node);
                scored.push((penalty, node));
                empty += usize::from(penalty == 0.0);
                if empty == wanted {
                    break;
                }
            }
            (scored.len() >= wanted).then_some(from)
        })?;
        scored.select_nth_unstable_by(wanted - 1, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let share = |&(_, node): &(f64, usize)| Share { node: node as u32, units: 1 };
        let mut shares: Vec<Share> = scored[..wanted].iter().map(share).collect();
        shares.sort_unstable();
        Some(shares)
    }
}

impl Machine for Spreader {
    type Demand = Demand;
    type Allocation = u32;
    type Ended = ();

    fn counts(&self) -> [bool; 3] {
        self.nodes.counts()
    }

    fn read(&mut self, batch: &Arrivals, amounts: [&[f64]; 3]) -> impl FnMut(usize) -> Demand {
        let names: Vec<Name> = batch.names.values.iter().map(|it| self.plans.name(it)).collect();
        let mut ticket = self.nodes.read(batch, amounts);
        move |row| Demand {
            ticket: ticket(row),
            amounts: amounts.map(|column| column.get(row).copied().unwrap_or(0.0)),
            name: batch.names.keys.get(row).map(|&key| names[key as usize]).unwrap_or_default(),
        }
    }

    fn rejection(&mut self, job: &Wish) -> Option<Rejection> {
        if job.run == 0 && self.plans.compact_time(job.demand.name).is_none() {
            return Some(Rejection::Unprofiled);
        }
        let mut why = None;
        for plan in self.plans(job).iter() {
            let planned = self.under(job, plan);
            why = why.or(Some(self.nodes.rejection(&planned)?));
        }
        why.or(Some(Rejection::Uneven))
    }

    fn enqueue(&mut self, job: &mut Wish) {
        let mut logged = as_logged(job);
        self.nodes.enqueue(&mut logged);
        job.limit = logged.limit;
    }

    fn fits(&mut self, job: &Wish) -> bool {
        self.placed = self.plans(job).iter().find_map(|plan| {
            let planned = self.under(job, plan);
            let shape = &planned.demand.shape;
            let barred = shape.cores() > self.nodes.free.cores()
                || self.nodes.is_held(shape)
                || self.nodes.rejection(&planned).is_some();
            let shares = if barred { None } else { self.choose(&planned) }?;
            self.nodes.assign(&planned, &shares).then_some((planned, plan.profiles))
        });
        self.placed.is_some()
    }

    fn squeeze(&mut self, job: &Wish) {
        self.placed = None;
        self.nodes.squeeze(&as_logged(job));
    }

    fn allocate(&mut self, job: &Wish, now: Micros, decisions: &mut Decisions) -> (u32, Micros) {
        let (planned, profiles) = self.placed.take().unwrap_or((as_logged(job), None));
        let (tenant, run) = self.nodes.allocate(&planned, now, decisions);
        self.profiling.extend(profiles.map(|scale| (tenant, (job.demand.name, scale))));
        // Cores that a job only keeps from others are what these policies are compared by.
        if let Some(detail) = decisions.details.last_mut() {
            detail.cores = None;
        }
        (tenant, run)
    }

    fn release(&mut self, tenant: u32) {
        if let Some((name, scale)) = self.profiling.remove(&tenant) {
            self.plans.learn(name, scale);
        }
        self.nodes.release(tenant);
    }

    fn next_change(&self) -> Micros {
        self.nodes.next_change()
    }

    fn advance(&mut self, now: Micros) {
        self.now = now;
        self.nodes.advance(now);
    }
}
