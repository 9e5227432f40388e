//! Finds the commitments with the least total cost.
//!
//! As a linear program this has a variable for each type in each hour: millions, for three years.
//! But once the few commitments are fixed, the hours are independent and each is settled greedily.
//! One pass over them gives the total cost and its slope, which is a plane that the cost never goes
//! below. The search gathers such planes until their lowest point meets the best total found.
//!
//! That bound needs the cost to be convex, which it is where the sizes of a family share their
//! discounts. AWS's do, but for the rounding of prices.

use super::Commitments;
use super::demand::Demand;
use super::planes::Planes;
use crate::cloud::{Config, Usage};

/// The search ends when the best total is within this share of the bound.
const GAP: f64 = 1e-7;
/// It also ends after this many planes, by when only the proof is still improving.
const MAX_PLANES: usize = 1500;
/// How far from the best point towards the planes' lowest point the next one is tried. Going all
/// the way leaps from corner to corner, and needs many times the planes.
const STEP: f64 = 0.2;
const BISECTIONS: usize = 36;

pub(super) fn best(usage: &Usage, config: &Config) -> Commitments {
    let demand = Demand::by_discount(usage, config);
    let compute = demand.families.len();
    // Each kind of plan only makes the other worth less, so its best amount alone is an upper bound.
    let mut most = alone(&demand, |amount| amount < compute);
    let compute_alone = alone(&demand, |amount| amount == compute)[compute];
    if compute_alone > 0.0 {
        most[compute] = compute_alone;
        most = together(&demand, &most);
    }
    let mut amounts = most.into_iter().map(|amount| (amount * 1e6).round() / 1e6);
    let ec2 = demand.families.iter().map(|&family| family.to_owned()).zip(amounts.by_ref());
    let ec2 = ec2.filter(|&(_, amount)| amount > 0.0).collect();
    Commitments { ec2, compute: amounts.next().unwrap_or(0.0) }
}

/// The best `chosen` amounts if the others are zero, for amounts that do not affect each other:
/// each is raised until another dollar an hour saves no more than it costs.
fn alone(demand: &Demand, chosen: impl Fn(usize) -> bool) -> Vec<f64> {
    let (hours, mut high) = (demand.hours as f64, demand.ceilings());
    let mut low = vec![0.0; high.len()];
    for (amount, worth) in demand.cover(&low).worth.into_iter().enumerate() {
        if !chosen(amount) || worth <= hours {
            high[amount] = 0.0;
        }
    }
    for _ in 0..if low == high { 0 } else { BISECTIONS } {
        let middle: Vec<f64> =
            low.iter().zip(&high).map(|(low, high)| (low + high) / 2.0).collect();
        for (amount, worth) in demand.cover(&middle).worth.into_iter().enumerate() {
            let side = if worth > hours { &mut low } else { &mut high };
            side[amount] = middle[amount];
        }
    }
    high
}

/// The best amounts between zero and `most`.
fn together(demand: &Demand, most: &[f64]) -> Vec<f64> {
    // A point gives each free amount as a share of its bound, and costs are shares of the list cost.
    let free: Vec<usize> = (0..most.len()).filter(|&amount| most[amount] > 0.0).collect();
    let amounts_at = |point: &[f64]| {
        let mut amounts = vec![0.0; most.len()];
        free.iter().zip(point).for_each(|(&amount, share)| amounts[amount] = most[amount] * share);
        amounts
    };
    let hours = demand.hours as f64;
    let list_cost: f64 = demand.cover(&vec![0.0; most.len()]).uncovered.iter().sum();
    let mut planes = Planes::new(free.len());
    let try_point = |planes: &mut Planes, point: Vec<f64>| {
        let amounts = amounts_at(&point);
        let outcome = demand.cover(&amounts);
        let cost = amounts.iter().sum::<f64>() * hours + outcome.uncovered.iter().sum::<f64>();
        let slope = |&amount: &usize| (hours - outcome.worth[amount]) * most[amount] / list_cost;
        planes.add(&point, cost / list_cost, free.iter().map(slope).collect());
        (cost / list_cost, point)
    };

    let only = |compute: bool| {
        free.iter().map(|&amount| f64::from((amount + 1 == most.len()) == compute)).collect()
    };
    let starts = [false, true].map(|compute| try_point(&mut planes, only(compute)));
    let [first, second] = starts;
    let (mut best, mut step) = (if second.0 < first.0 { second } else { first }, STEP);
    for _ in 0..MAX_PLANES {
        let Some((bound, lowest)) = planes.lowest() else { break };
        if best.0 - bound <= GAP {
            break;
        }
        let point = best.1.iter().zip(&lowest).map(|(from, to)| from + (to - from) * step);
        let tried = try_point(&mut planes, point.collect());
        // If the new plane leaves the lowest point standing, the way there is all downhill.
        step = if planes.newest_at(&lowest) <= bound + GAP / 2.0 { 1.0 } else { STEP };
        if tried.0 < best.0 {
            best = tried;
        }
    }
    amounts_at(&best.1)
}
