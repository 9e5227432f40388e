//! On-demand use in dollars, and how commitments cover it.

use super::Commitments;
use crate::cloud::{Config, Plan, Pool, Usage};

/// Hours that are worked on together: few enough for all classes to stay in the processor's cache.
const BLOCK: usize = 128;
/// How far the discounts of a family's types may differ, and the search still take them as one.
/// They mostly differ only by the rounding of their prices.
const ALIKE: f64 = 1e-3;

type Lane = [f64; BLOCK];

/// Types of one family that have the same discounts.
struct Class {
    family: usize,
    /// What a dollar at list price costs under each plan: EC2 Instance, then Compute.
    shares: [Option<f64>; 2],
    /// Dollars at list price in each hour from `offset` on.
    dollars: Vec<f64>,
    offset: usize,
}

/// All on-demand use. Amounts of commitment are given for each family, and last for Compute.
pub(super) struct Demand<'a> {
    pub hours: usize,
    pub families: Vec<&'a str>,
    classes: Vec<Class>,
    /// For each amount, the classes that it covers with their shares, deepest discount first.
    orders: Vec<Vec<(usize, f64)>>,
}

pub(super) struct Outcome {
    /// What is left at list price in each hour.
    pub uncovered: Vec<f64>,
    /// How much of the commitments was used.
    pub spent: f64,
    /// What one more dollar an hour of each commitment would save, over all hours.
    pub worth: Vec<f64>,
}

impl<'a> Demand<'a> {
    pub(super) fn by_type(usage: &'a Usage, config: &Config) -> Self {
        Self::new(usage, config, None)
    }

    /// With like types added up, each class at the mean of their discounts.
    pub(super) fn by_discount(usage: &'a Usage, config: &Config) -> Self {
        Self::new(usage, config, Some(ALIKE))
    }

    fn new(usage: &'a Usage, config: &Config, alike: Option<f64>) -> Self {
        let (families, mut classes) = (usage.families(Pool::OnDemand), Vec::<Class>::new());
        for series in usage.series.iter().filter(|series| series.pool == Pool::OnDemand) {
            let kind = &usage.types[series.index];
            let share = |(plan, term)| {
                Some(kind.rate(plan, term)?.price / kind.on_demand).filter(|&share| share < 1.0)
            };
            let class = Class {
                family: families.partition_point(|&family| family < kind.family()),
                shares: [(Plan::Ec2, config.ec2_term), (Plan::Compute, config.compute_term)]
                    .map(share),
                dollars: series.instance_hours.iter().map(|hours| hours * kind.on_demand).collect(),
                offset: (series.first_hour - usage.hours.start) as usize,
            };
            match classes.iter_mut().find(|other| alike.is_some_and(|x| other.is_like(&class, x))) {
                Some(other) => other.absorb(&class),
                None => classes.push(class),
            }
        }
        let order = |amount: usize| {
            let covered = classes.iter().enumerate().filter_map(|(index, class)| {
                let [ec2, compute] = class.shares;
                let own = ec2.filter(|_| class.family == amount);
                Some((index, if amount == families.len() { compute } else { own }?))
            });
            let mut covered: Vec<_> = covered.collect();
            covered.sort_by(|a, b| a.1.total_cmp(&b.1));
            covered
        };
        let orders = (0..=families.len()).map(order).collect();
        Self { hours: usage.hour_count(), families, classes, orders }
    }

    pub(super) fn amounts(&self, commitments: &Commitments) -> Vec<f64> {
        let ec2 = self.families.iter().map(|&name| commitments.ec2.get(name).map_or(0.0, |&x| x));
        ec2.chain([commitments.compute]).collect()
    }

    /// For each amount, more than any hour could use.
    pub(super) fn ceilings(&self) -> Vec<f64> {
        let peak = |&(class, _): &(usize, f64)| {
            self.classes[class].dollars.iter().fold(0.0, |peak, &hour| hour.max(peak))
        };
        self.orders.iter().map(|order| order.iter().map(peak).sum()).collect()
    }

    /// Lets `amounts` cover each hour's use. The inner loops run over hours, and have no branches.
    pub(super) fn cover(&self, amounts: &[f64]) -> Outcome {
        let (compute, mut uncovered) = (self.families.len(), Vec::with_capacity(self.hours));
        let mut open = vec![[0.0; BLOCK]; self.classes.len()];
        let (mut worth, mut spent) = (vec![[0.0; BLOCK]; amounts.len()], [0.0; BLOCK]);
        // For each family and hour: of the first class that its plan leaves open, the list dollars
        // that one more dollar would cover, and what they cost under the Compute plan.
        let mut margins = vec![[[0.0; BLOCK]; 2]; amounts.len()];
        for first in (0..self.hours).step_by(BLOCK) {
            open.iter_mut().zip(&self.classes).for_each(|(lane, class)| class.load(first, lane));
            for ((order, &amount), margin) in self.orders.iter().zip(amounts).zip(&mut margins) {
                let mut left = [amount; BLOCK];
                *margin = [[0.0; BLOCK]; 2];
                let [reach, rival] = margin;
                for &(class, share) in order {
                    let (lane, buys) = (&mut open[class], 1.0 / share);
                    let rival_share = self.classes[class].shares[1].unwrap_or(f64::INFINITY);
                    for hour in 0..BLOCK {
                        let (wanted, able) = (lane[hour], left[hour] * buys);
                        let short = wanted > able;
                        let paid = if short { left[hour] } else { wanted * share };
                        lane[hour] = if short { wanted - able } else { 0.0 };
                        left[hour] = if left[hour] > paid { left[hour] - paid } else { 0.0 };
                        spent[hour] += paid;
                        let marginal = short & (reach[hour] == 0.0);
                        reach[hour] = if marginal { buys } else { reach[hour] };
                        rival[hour] = if marginal { buys * rival_share } else { rival[hour] };
                    }
                }
            }
            // A dollar of a family's plan saves list price, or else frees some of the Compute plan.
            let [compute_reach, _] = &margins[compute];
            for (worth, [reach, rival]) in worth.iter_mut().zip(&margins).take(compute) {
                for hour in 0..BLOCK {
                    let freed = rival[hour] * compute_reach[hour];
                    worth[hour] += if freed < reach[hour] { freed } else { reach[hour] };
                }
            }
            add(&mut worth[compute], compute_reach);
            let mut sum = [0.0; BLOCK];
            open.iter().for_each(|lane| add(&mut sum, lane));
            uncovered.extend(&sum[..BLOCK.min(self.hours - first)]);
        }
        let total = |lane: &Lane| lane.iter().sum();
        Outcome { uncovered, spent: total(&spent), worth: worth.iter().map(total).collect() }
    }
}

fn add(sum: &mut [f64], more: &[f64]) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

impl Class {
    fn is_like(&self, other: &Self, tolerance: f64) -> bool {
        let close = |(a, b): (&Option<f64>, Option<f64>)| match a.zip(b) {
            Some((a, b)) => (a - b).abs() <= tolerance * a,
            None => *a == b,
        };
        self.family == other.family && self.shares.iter().zip(other.shares).all(close)
    }

    fn absorb(&mut self, other: &Self) {
        let [own, more] = [&*self, other].map(|class| class.dollars.iter().sum::<f64>());
        for (share, theirs) in self.shares.iter_mut().zip(other.shares).filter(|_| more > 0.0) {
            *share = share.zip(theirs).map(|(a, b)| a + (b - a) * more / (own + more));
        }
        let earlier = self.offset.saturating_sub(other.offset);
        self.dollars.splice(..0, std::iter::repeat_n(0.0, earlier));
        self.offset -= earlier;
        let from = other.offset - self.offset;
        self.dollars.resize(self.dollars.len().max(from + other.dollars.len()), 0.0);
        add(&mut self.dollars[from..], &other.dollars);
    }

    /// Its dollars in the block of hours from `first`.
    fn load(&self, first: usize, lane: &mut Lane) {
        let from = first.max(self.offset);
        let to = (first + BLOCK).min(self.offset + self.dollars.len());
        *lane = [0.0; BLOCK];
        if from < to {
            lane[from - first..to - first]
                .copy_from_slice(&self.dollars[from - self.offset..to - self.offset]);
        }
    }
}
