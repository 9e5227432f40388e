//! A machine of nodes, each with its own cores, memory, GPUs and named resources.
//!
//! A job is some *units*, placed whole or not at all. One that names its nodes has a unit on each.
//! One that does not has a unit for each GPU, or else each core, and a node takes as many as fit.

mod classes;
mod closures;
mod features;
mod gates;
mod job_types;
mod layout;
mod need;
mod owners;
mod place;
mod room;
mod search;
mod tenants;
mod waits;

use std::sync::Arc;

pub(in crate::sim) use layout::Layout;
pub(in crate::sim) use need::{CORES, GPUS, MEMORY, Need, NodeJob, Shape, Share, Ticket};
pub(in crate::sim) use place::{Anywhere, Leave, deal};
pub(in crate::sim) use room::Room;
pub(in crate::sim) use tenants::{Change, Tenancy};

use self::classes::Classes;
use self::closures::Closures;
use self::gates::Gates;
use self::job_types::JobTypes;
use self::owners::NOBODY;
use self::place::Placer;
use self::tenants::Tenants;
use self::waits::Waits;
use super::Machine;
use crate::job::Micros;
use crate::sim::units::{END_OF_TIME, MAX_LIMIT, MAX_RUN};
use crate::sim::{
    Arrivals, Backfill, Cause, Decisions, Detail, Estimate, Placement, Rejection, Request,
    Scenario, SimError,
};

pub(in crate::sim) struct Nodes {
    pub layout: Arc<Layout>,
    pub classes: Classes,
    pub closures: Closures,
    pub gates: Gates,
    /// Its journal is the policy's to clear, in every pass.
    pub tenants: Tenants,
    pub placer: Placer,
    pub free: Room,
    /// The jobs that run after the next one to start, in its allocation.
    pub riders: Vec<NodeJob>,
    /// A copy of the capacity that can be searched.
    empty: Room,
    now: Micros,
    estimate: Estimate,
    waits: Option<Waits>,
    lists_nodes: bool,
    same_speed: bool,
}

impl Nodes {
    pub fn new(scenario: &Scenario) -> Result<Self, SimError> {
        let layout = Layout::new(scenario)?;
        let classes = Classes::new(scenario, &layout);
        let (_, backfill, placement) = scenario.choices();
        let given = scenario.scheduling.job_types.iter();
        let job_types = JobTypes::new(
            given.map(|amounts| std::array::from_fn(|at| layout.part(at, amounts[at], 1))),
            placement == Placement::BestFit || backfill == Backfill::Withhold,
        );
        Ok(Self {
            closures: Closures::new(&layout),
            gates: Gates::new(scenario, &layout, &classes),
            tenants: Tenants::default(),
            placer: Placer::new(placement, job_types),
            free: layout.capacity.clone(),
            riders: Vec::new(),
            empty: layout.capacity.clone(),
            now: Micros::MIN,
            estimate: scenario.scheduling.estimate,
            waits: scenario.explain.then(Waits::default),
            lists_nodes: scenario.list_nodes && !layout.is_pool,
            same_speed: layout.cluster.nodes.iter().all(|node| node.speed == 1.0),
            layout: Arc::new(layout),
            classes,
        })
    }

    /// The shape of a job of that class, with `amounts` of cores, memory and GPUs over so many nodes.
    /// At 0, any number of nodes will do. It has no owner.
    #[inline]
    pub fn shape(&self, class: u32, amounts: [f64; 3], nodes: u32) -> Shape {
        let units = match nodes {
            _ if self.layout.is_pool => 1,
            0 if self.layout.nodes() == 1 => 1,
            0 if amounts[GPUS] > 0.0 => (amounts[GPUS].ceil() as u32).max(1),
            0 => (amounts[CORES].ceil() as u32).max(1),
            nodes => nodes,
        };
        let unit = std::array::from_fn(|at| self.layout.part(at, amounts[at], units));
        Shape {
            unit,
            units,
            flexible: nodes == 0 && units > 1,
            class,
            user: NOBODY,
            account: NOBODY,
        }
    }

    /// Forgets a waiting job that will never start.
    pub fn forget(&mut self, job: &NodeJob) {
        self.waits.as_mut().map(|waits| waits.leave(job, self.now));
    }

    /// What every job in the allocation that was last placed is given.
    fn describe(&self, need: &Need, decisions: &mut Decisions) -> Detail {
        let (shares, first) = (&self.placer.chosen, decisions.nodes.len());
        if self.lists_nodes {
            let runs = shares.chunk_by(|a, b| a.node + 1 == b.node);
            decisions.nodes.extend(runs.map(|run| run[0].node..run[run.len() - 1].node + 1));
        }
        let more = |resource: usize| {
            let held =
                shares.iter().map(|&share| i64::from(self.layout.held(need, share)[resource]));
            let held =
                (need.is_exclusive() || !self.layout.is_regular).then(|| held.sum::<i64>())?;
            let asked = i64::from(need.unit[resource]) * i64::from(need.units);
            // The GPUs of a node that a job merely keeps others from are not in use.
            (held > asked && (resource == CORES || asked > 0))
                .then(|| self.layout.real(resource, held))
        };
        Detail {
            cores: more(CORES),
            gpus: more(GPUS),
            nodes: first..decisions.nodes.len(),
            ..Detail::default()
        }
    }

    /// How long a run takes on the slowest node of the place last found.
    #[inline]
    fn paced(&self, run: Micros) -> Micros {
        if self.same_speed {
            return run;
        }
        let speeds =
            self.placer.chosen.iter().map(|it| self.layout.cluster.nodes[it.node as usize].speed);
        ((run as f64 / speeds.fold(f64::INFINITY, f64::min)).round() as Micros).min(MAX_RUN)
    }
}

impl Machine for Nodes {
    type Demand = Ticket;
    type Allocation = u32;
    /// The job's position.
    type Ended = u64;

    fn counts(&self) -> [bool; 3] {
        self.layout.counted
    }

    fn read(&mut self, batch: &Arrivals, amounts: [&[f64]; 3]) -> impl FnMut(usize) -> Ticket {
        let plain = self.classes.number(&Request::default(), &self.layout);
        let requests = batch.requests.values.iter();
        let classes: Vec<_> = requests.map(|it| self.classes.number(it, &self.layout)).collect();
        let users = self.gates.users.numbers(&batch.users);
        let accounts = self.gates.accounts.numbers(&batch.accounts);
        move |row| {
            let look_up =
                |numbers: &[u32], keys: &[u32]| keys.get(row).map(|&key| numbers[key as usize]);
            let class = look_up(&classes, &batch.requests.keys).unwrap_or(plain);
            let amounts = amounts.map(|column| column.get(row).copied().unwrap_or(0.0));
            let shape = Shape {
                user: look_up(&users, &batch.users.keys).unwrap_or(NOBODY),
                account: look_up(&accounts, &batch.accounts.keys).unwrap_or(NOBODY),
                ..self.shape(class, amounts, batch.nodes.get(row).copied().unwrap_or(0))
            };
            Ticket {
                shape,
                arrival: batch.arrival[row],
                limit: batch.limit[row].clamp(0, MAX_LIMIT),
            }
        }
    }

    fn rejection(&mut self, job: &NodeJob) -> Option<Rejection> {
        self.why_never(job)
    }

    #[inline]
    fn enqueue(&mut self, job: &mut NodeJob) {
        let shape = &job.demand.shape;
        job.limit = match self.estimate {
            Estimate::Limit => job.limit,
            Estimate::Exact => job.run.min(MAX_LIMIT),
            Estimate::History => {
                job.limit.min(self.gates.users.usual_run(shape.user).unwrap_or(job.limit))
            }
        };
        self.placer.job_types.see(shape.unit);
        if let Some(waits) = &mut self.waits {
            waits.enter(job, self.now);
        }
    }

    #[inline]
    fn fits(&mut self, job: &NodeJob) -> bool {
        !self.is_held(&job.demand.shape) && self.place(job, &Anywhere)
    }

    fn squeeze(&mut self, job: &NodeJob) {
        self.place_anyway(job);
    }

    fn allocate(&mut self, job: &NodeJob, now: Micros, decisions: &mut Decisions) -> (u32, Micros) {
        let (shape, need) = (&job.demand.shape, self.need(&job.demand.shape));
        for &share in &self.placer.chosen {
            self.free.take(share.node as usize, &self.layout.held(&need, share));
        }
        self.gates.start(shape, self.classes.of(shape), now);
        let is_guess = self.estimate == Estimate::History && job.limit < job.demand.limit;
        let tenant = self.tenants.admit(job, need, &self.placer.chosen, now, is_guess);

        let detailed = !self.layout.is_pool || self.waits.is_some();
        let (shared, mut elapsed) = (detailed.then(|| self.describe(&need, decisions)), 0);
        for (turn, member) in std::iter::once(job).chain(&self.riders).enumerate() {
            let run = self.paced(member.run);
            if turn > 0 {
                decisions.started.push((member.position, (now + elapsed).min(END_OF_TIME)));
            }
            if let Some(shared) = &shared {
                let mut detail = Detail { run, ..shared.clone() };
                if let Some(waits) = &mut self.waits {
                    detail.waited = waits.leave(member, now);
                    detail.waited[Cause::Reservation as usize] += elapsed;
                }
                decisions.details.push(detail);
            }
            elapsed = (elapsed + run).min(MAX_RUN);
        }
        self.riders.clear();
        (tenant, elapsed)
    }

    fn release(&mut self, tenant: u32) -> u64 {
        self.tenants.dismiss(tenant);
        let Tenancy { job, need, shares, start, turn, .. } = &self.tenants[tenant];
        if self.estimate == Estimate::History {
            self.gates.users.remember_run(job.demand.shape.user, self.now, *turn, self.now - start);
        }
        for &share in shares {
            self.free.add(share.node as usize, &self.layout.held(need, share));
        }
        self.gates.end(&job.demand.shape, self.classes.of(&job.demand.shape), self.now);
        job.position
    }

    #[inline]
    fn next_change(&self) -> Micros {
        self.closures.next_change()
    }

    #[inline]
    fn advance(&mut self, now: Micros) {
        if now > self.now
            && let Some(mut waits) = self.waits.take()
        {
            waits.tick(self.now, now, |shape| self.why_waiting(shape));
            self.waits = Some(waits);
        }
        self.now = now;
        if self.closures.next_change() <= now {
            self.closures.advance(now);
        }
    }
}
