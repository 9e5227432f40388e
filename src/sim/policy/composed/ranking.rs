//! The orders of the queue, each as a priority.
//!
//! A priority is a base, which like jobs share, and a part that depends on when the job entered the
//! queue. The older of two like jobs never has the lower one.

use crate::cluster::PriorityWeights;
use crate::job::{Micros, SECOND};
use crate::sim::machine::nodes::{NodeJob, Nodes};
use crate::sim::units::NEVER;
use crate::sim::{Charged, Order, Scenario, Scheduling};

/// What one tier of partition is worth: more than any priority of Slurm's, which has 32 bits.
const TIER: f64 = (1u64 << 36) as f64;
const HOUR: f64 = 3600.0 * SECOND as f64;

/// A place in the queue. The least goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(u128);

pub(super) struct Ranking {
    order: Order,
    rules: Scheduling,
    weights: Option<PriorityWeights>,
    /// How often priorities are worked out again, if they move.
    period: Option<Micros>,
    /// When they last were, and when they next will be.
    as_of: Micros,
    due: Micros,
    /// Each owner's use for its share, as of then. 1 is an owner that has used just its share.
    overuse: Vec<f64>,
}

impl Ranking {
    pub fn new(scenario: &Scenario) -> Self {
        let (order, rules) = (scenario.choices().0, scenario.scheduling.clone());
        let weights = scenario.slurm().priority.filter(|_| order == Order::Multifactor);
        let period = match order {
            Order::FairShare => Some(rules.fair_share.period),
            _ => weights.as_ref().map(|weights| weights.period),
        };
        let due = period.map_or(NEVER, |_| Micros::MIN);
        Self { order, rules, weights, period, as_of: 0, due, overuse: Vec::new() }
    }

    /// Works out use and age afresh, in the first pass of each period. Returns whether it did.
    #[inline]
    pub fn refresh(&mut self, machine: &Nodes, now: Micros) -> bool {
        let Some(period) = self.period.filter(|_| now >= self.due) else { return false };
        (self.as_of, self.due) = (now, (now - now.rem_euclid(period)).saturating_add(period));
        let owners = match self.rules.fair_share.by {
            Charged::User => &machine.gates.users,
            Charged::Account => &machine.gates.accounts,
        };
        let share = |name| self.rules.fair_share.shares.get(name).copied().unwrap_or(1.0);
        let usage: Vec<_> = owners.usage(now).map(|(name, used)| (used, share(name))).collect();
        let active = usage.iter().filter(|(used, _)| *used > 0.0);
        let (all_use, all_shares) = active.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let overuse =
            |&(used, share)| if used > 0.0 { used / share * (all_shares / all_use) } else { 0.0 };
        self.overuse = usage.iter().map(overuse).collect();
        true
    }

    pub fn base(&self, machine: &Nodes, job: &NodeJob) -> f64 {
        let shape = &job.demand.shape;
        match self.order {
            Order::Arrival | Order::Newest => 0.0,
            Order::Shortest => -job.limit as f64,
            Order::Largest => shape.cores() as f64,
            Order::Priority => machine.classes.of(shape).priority,
            Order::FairShare => -self.overuse(job),
            Order::Multifactor => self.multifactor(machine, job),
        }
    }

    fn overuse(&self, job: &NodeJob) -> f64 {
        let owner = match self.rules.fair_share.by {
            Charged::User => job.demand.shape.user,
            Charged::Account => job.demand.shape.account,
        };
        self.overuse.get(owner as usize).copied().unwrap_or(0.0)
    }

    fn multifactor(&self, machine: &Nodes, job: &NodeJob) -> f64 {
        let (shape, layout) = (&job.demand.shape, &machine.layout);
        let class = machine.classes.of(shape);
        let partition = class.places.partition.as_ref();
        let tier = TIER * f64::from(partition.map_or(1, |partition| partition.priority_tier));
        let Some(weights) = &self.weights else { return tier };

        let of_largest =
            |value: f64, largest: f64| if largest > 0.0 { value / largest } else { 0.0 };
        let factors = layout.cluster.partitions.iter().map(|partition| partition.priority_factor);
        let partition =
            of_largest(partition.map_or(0.0, |it| it.priority_factor), factors.fold(0.0, f64::max));
        let all_qos = &self.rules.priorities.qos;
        let qos = all_qos.get(&class.request.qos).copied().unwrap_or(0.0);
        let qos = of_largest(qos, all_qos.values().copied().fold(0.0, f64::max));
        let cores = of_largest(shape.cores() as f64, layout.capacity.cores() as f64);
        let nodes = match shape.flexible || layout.is_pool {
            true => cores,
            false => f64::from(shape.units) / layout.nodes() as f64,
        };
        let size =
            if weights.favor_small { 1.0 - cores.midpoint(nodes) } else { cores.midpoint(nodes) };
        let priority = weights.fair_share * (-self.overuse(job)).exp2()
            + weights.job_size * size
            + weights.partition * partition
            + weights.qos * qos;
        tier + priority.floor()
    }

    /// The place of a job that entered the queue at `since`, after `turn` others.
    #[inline]
    pub fn rank(&self, base: f64, since: Micros, turn: u64) -> Rank {
        let priority = match (self.order, &self.weights) {
            // All jobs gain alike, so only when each began to matters.
            (Order::Priority, _) => base - self.rules.priorities.per_hour * (since as f64 / HOUR),
            (_, Some(weights)) => {
                let age = (self.as_of - since).max(0) as f64 / weights.max_age.max(1) as f64;
                base + (weights.age * age.min(1.0)).floor()
            }
            _ => base,
        };
        // The bits of a float sort as it does, once those of negative ones are turned round.
        let bits = (0.0 - priority).to_bits() as i64;
        let turn = if self.newest_first() { !turn } else { turn };
        let priority = (bits ^ (bits >> 63 | i64::MIN)) as u64;
        Rank(u128::from(priority) << 64 | u128::from(turn))
    }

    #[inline]
    pub fn newest_first(&self) -> bool {
        self.order == Order::Newest
    }
}
