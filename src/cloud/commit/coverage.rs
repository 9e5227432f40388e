//! On-demand use in dollars, and how commitments cover it.

use super::commitments::Commitments;
use crate::cloud::{CommitmentKind, Config, InstanceUsage, Pool};

/// How many hours are processed together: few enough for all classes to stay in the CPU's cache.
const BLOCK_HOURS: usize = 128;
/// The relative difference up to which the search treats the discounts within a family as equal.
/// They mostly differ only by the rounding of their prices.
const DISCOUNT_TOLERANCE: f64 = 1e-3;

/// One value for each hour of a block.
type HourBlock = [f64; BLOCK_HOURS];

/// Types of one family that have the same discounts.
struct DiscountClass {
    family: usize,
    /// What a dollar at list price costs under each plan: EC2 Instance, then Compute.
    shares: [Option<f64>; 2],
    /// Dollars at list price in each hour from `offset` on.
    dollars: Vec<f64>,
    offset: usize,
}

/// All on-demand use. A slice of `amounts` has the commitment to each family's EC2 Instance plan,
/// in the order of `families`, and last the commitment to the Compute plan.
pub(super) struct OnDemandUse<'a> {
    pub hours: usize,
    pub families: Vec<&'a str>,
    classes: Vec<DiscountClass>,
    /// For each amount, the classes that it covers with their shares, deepest discount first.
    orders: Vec<Vec<(usize, f64)>>,
}

/// The result of applying commitments to all hours.
pub(super) struct Coverage {
    /// The use that no commitment covers in each hour, in dollars at list price.
    pub uncovered: Vec<f64>,
    /// How much of the commitments was used.
    pub spent: f64,
    /// What one more dollar an hour of each commitment would save, over all hours.
    pub marginal_savings: Vec<f64>,
}

impl<'a> OnDemandUse<'a> {
    /// With one class for each type.
    pub(super) fn by_type(usage: &'a InstanceUsage, config: &Config) -> Self {
        Self::new(usage, config, None)
    }

    /// With one class for the types of a family whose discounts are nearly equal, at the weighted
    /// mean of those discounts.
    pub(super) fn by_discount(usage: &'a InstanceUsage, config: &Config) -> Self {
        Self::new(usage, config, Some(DISCOUNT_TOLERANCE))
    }

    fn new(usage: &'a InstanceUsage, config: &Config, tolerance: Option<f64>) -> Self {
        let (families, mut classes) = (usage.families(Pool::OnDemand), Vec::<DiscountClass>::new());
        for series in usage.series.iter().filter(|series| series.pool == Pool::OnDemand) {
            let instance = &usage.types[series.index];
            let class = DiscountClass {
                family: families.partition_point(|&family| family < instance.family()),
                shares: [
                    (CommitmentKind::Ec2, config.ec2_term),
                    (CommitmentKind::Compute, config.compute_term),
                ]
                .map(|(plan, term)| instance.committed_share(plan, term)),
                dollars: series
                    .instance_hours
                    .iter()
                    .map(|hours| hours * instance.on_demand)
                    .collect(),
                offset: (series.first_hour - usage.hours.start) as usize,
            };
            match classes
                .iter_mut()
                .find(|other| tolerance.is_some_and(|x| other.has_similar_discounts(&class, x)))
            {
                Some(other) => other.merge(&class),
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

    /// For each plan, an amount that is more than any hour could use.
    pub(super) fn upper_bounds(&self) -> Vec<f64> {
        let peak = |&(class, _): &(usize, f64)| {
            self.classes[class].dollars.iter().fold(0.0, |peak, &hour| hour.max(peak))
        };
        self.orders.iter().map(|order| order.iter().map(peak).sum()).collect()
    }

    /// Lets `amounts` cover each hour's use. The inner loops run over hours, and have no branches.
    pub(super) fn cover(&self, amounts: &[f64]) -> Coverage {
        let (compute, mut uncovered) = (self.families.len(), Vec::with_capacity(self.hours));
        let mut remaining = vec![[0.0; BLOCK_HOURS]; self.classes.len()];
        let (mut marginal_savings, mut spent) =
            (vec![[0.0; BLOCK_HOURS]; amounts.len()], [0.0; BLOCK_HOURS]);
        // For each family and hour: of the first class that its plan does not fully cover, the list
        // dollars that one more dollar would cover, and what they cost under the Compute plan.
        let mut margins = vec![[[0.0; BLOCK_HOURS]; 2]; amounts.len()];
        for first in (0..self.hours).step_by(BLOCK_HOURS) {
            remaining
                .iter_mut()
                .zip(&self.classes)
                .for_each(|(block, class)| class.load(first, block));
            for ((order, &amount), margin) in self.orders.iter().zip(amounts).zip(&mut margins) {
                let mut left = [amount; BLOCK_HOURS];
                *margin = [[0.0; BLOCK_HOURS]; 2];
                let [marginal_cover, compute_cost] = margin;
                for &(class, share) in order {
                    let (block, list_per_dollar) = (&mut remaining[class], 1.0 / share);
                    let compute_share = self.classes[class].shares[1].unwrap_or(f64::INFINITY);
                    for hour in 0..BLOCK_HOURS {
                        let (used, coverable) = (block[hour], left[hour] * list_per_dollar);
                        let exhausted = used > coverable;
                        let paid = if exhausted { left[hour] } else { used * share };
                        block[hour] = if exhausted { used - coverable } else { 0.0 };
                        left[hour] = if left[hour] > paid { left[hour] - paid } else { 0.0 };
                        spent[hour] += paid;
                        let marginal = exhausted & (marginal_cover[hour] == 0.0);
                        marginal_cover[hour] =
                            if marginal { list_per_dollar } else { marginal_cover[hour] };
                        compute_cost[hour] = if marginal {
                            list_per_dollar * compute_share
                        } else {
                            compute_cost[hour]
                        };
                    }
                }
            }
            // A dollar of a family's plan saves list price, or else frees some of the Compute plan.
            let [compute_marginal_cover, _] = &margins[compute];
            for (marginal_savings, [marginal_cover, compute_cost]) in
                marginal_savings.iter_mut().zip(&margins).take(compute)
            {
                for hour in 0..BLOCK_HOURS {
                    let freed = compute_cost[hour] * compute_marginal_cover[hour];
                    marginal_savings[hour] +=
                        if freed < marginal_cover[hour] { freed } else { marginal_cover[hour] };
                }
            }
            add(&mut marginal_savings[compute], compute_marginal_cover);
            let mut sum = [0.0; BLOCK_HOURS];
            remaining.iter().for_each(|block| add(&mut sum, block));
            uncovered.extend(&sum[..BLOCK_HOURS.min(self.hours - first)]);
        }
        let total = |block: &HourBlock| block.iter().sum();
        Coverage {
            uncovered,
            spent: total(&spent),
            marginal_savings: marginal_savings.iter().map(total).collect(),
        }
    }
}

fn add(sum: &mut [f64], more: &[f64]) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

impl DiscountClass {
    fn has_similar_discounts(&self, other: &Self, tolerance: f64) -> bool {
        let close = |(a, b): (&Option<f64>, Option<f64>)| match a.zip(b) {
            Some((a, b)) => (a - b).abs() <= tolerance * a,
            None => *a == b,
        };
        self.family == other.family && self.shares.iter().zip(other.shares).all(close)
    }

    fn merge(&mut self, other: &Self) {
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
    fn load(&self, first: usize, block: &mut HourBlock) {
        let from = first.max(self.offset);
        let to = (first + BLOCK_HOURS).min(self.offset + self.dollars.len());
        *block = [0.0; BLOCK_HOURS];
        if from < to {
            block[from - first..to - first]
                .copy_from_slice(&self.dollars[from - self.offset..to - self.offset]);
        }
    }
}
