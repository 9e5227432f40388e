//! What a plan recommends, and its caveats.

use serde::{Deserialize, Serialize};

use super::{PurchaseAnswer, PurchaseOrder, YearByYear};
use crate::job::Micros;
use crate::sim::WhatIf;
use crate::study::{Figure, PlanAmount, PlanTarget, TargetShortfall, TargetValues};

/// What a plan recommends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanAnswer {
    /// Its index in [`SweepResults::points`](super::SweepResults::points).
    pub point: usize,
    /// What it meets.
    pub targets: Vec<PlanTarget>,
    /// The what-if that it holds for, without which it would mislead. This leaves out the load if
    /// that is what the plan varies.
    pub what_if: WhatIf,
    /// The capacity or the mix that was found.
    pub conclusion: PlanConclusion,
    /// What to bear in mind before acting on it.
    pub caveats: Vec<PlanCaveat>,
    /// With replicas, the least capacity, or the most load, with which any one meets the targets.
    pub best_case: Option<f64>,
    /// The least and the most that the answer may be, by the calibration and by the period that is
    /// replayed. An end is absent if no amount in the plan's range is sure to meet the targets.
    #[serde(default)]
    pub range: Option<(Option<f64>, Option<f64>)>,
    /// When it is needed, if the plan looks some years ahead.
    #[serde(default)]
    pub years: Option<YearByYear>,
}

impl PlanAnswer {
    /// The columns that only the row of the answer has.
    pub(super) fn columns(&self) -> Vec<(&'static str, Option<f64>)> {
        let mut columns = Vec::new();
        if let PlanConclusion::Purchase(found) = &self.conclusion
            && found.is_cheapest
        {
            let [least, most] = found.order_range().map(|order| Some(order.cost));
            let most = most.filter(|_| found.cases.iter().all(|case| case.order.is_some()));
            columns.extend([("low_purchase_cost", least), ("high_purchase_cost", most)]);
        }
        let first_miss = |years: &YearByYear| years.first_miss().map(|first| f64::from(first.year));
        columns.extend(self.years.as_ref().map(|it| ("first_missed_year", first_miss(it))));
        columns
    }
}

/// The capacity or the mix that a plan found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanConclusion {
    /// The least capacity, or the most load, that meets the targets.
    #[non_exhaustive]
    Capacity {
        /// That capacity or load.
        amount: PlanAmount,
        /// How it differs from the present capacity, if that is known.
        change: Option<CapacityChange>,
        /// The targets' figures there.
        values: TargetValues,
        /// The next step towards less capacity, and how it fails. The end of the range has none.
        next_step: Option<(PlanAmount, TargetShortfall)>,
    },
    /// The cheapest mix of owned nodes and the cloud that meets the targets. Costs are in dollars.
    #[non_exhaustive]
    Mix {
        /// What is owned.
        owned: PlanAmount,
        /// Which jobs go to the cloud.
        cloud: CloudUse,
        /// Its cost over the log's period.
        cost: f64,
        /// Its cost over a year.
        yearly_cost: Option<f64>,
        /// The period's cost with no owned nodes, if that is another mix that meets the targets.
        cloud_only_cost: Option<f64>,
    },
    /// What to buy, of several kinds.
    Purchase(Box<PurchaseAnswer>),
    /// A whole answer, with its what-if and its targets, that store format 1 kept as text.
    Text(String),
}

/// How a plan's answer differs from the capacity that there is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CapacityChange {
    /// The cores, GPUs or nodes that there are.
    pub present: f64,
    /// Whether `present` is only the log's peak use.
    pub present_is_peak: bool,
    /// How many more the answer has. It is negative if the answer has fewer.
    pub added: f64,
}

/// Which jobs of a mix go to the cloud.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CloudUse {
    /// None.
    Unused,
    /// Only those that fit no owned node.
    OversizedJobs,
    /// Those that have waited this long for an owned node.
    AfterWait(Micros),
}

/// Something to bear in mind before acting on a plan's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanCaveat {
    /// What may be needed, given the doubt about the calibrated model and chance.
    Range {
        /// What meets the targets if all goes well.
        best_case: PlanAmount,
        /// What meets them even if it goes badly, if anything does.
        worst_case: Option<PlanAmount>,
    },
    /// Each scenario was simulated once, so the part of chance in the answer is unknown.
    NoReplicas,
    /// Each of this many replicas gives the same answer.
    ReplicasAgree(u32),
    /// Some replicas meet the targets with less than the answer.
    ReplicasDiffer {
        /// How many replicas there are.
        replicas: u32,
        /// The least capacity, or the most load, with which one of them does.
        best_case: PlanAmount,
    },
    /// A scenario with more capacity than the answer was seen to fail.
    NotMonotonic {
        /// The nearest such scenario.
        amount: PlanAmount,
        /// How it fails.
        shortfall: TargetShortfall,
    },
    /// A log lacks the work that long waits kept users from submitting. Every plan has this caveat.
    UnsubmittedWork,
    /// The answers that the quarters of the log give, each replayed alone.
    Periods {
        /// The least of them.
        least: PlanAmount,
        /// The greatest.
        most: PlanAmount,
    },
    /// In so many quarters of the log, each replayed alone, no amount meets the targets.
    UnmetPeriods(u64),
    /// This much cheaper purchase has a figure within 10% of the answer's.
    NearlyAsGood(PurchaseOrder),
    /// Most of what the answer leaves of a figure is not for want of the kinds on offer.
    NoPurchaseBelow {
        /// The figure of the purchase.
        figure: Figure,
        /// What it is with any number of them.
        value: f64,
    },
    /// None of the log's jobs can run on nodes of this kind, which is on offer.
    KindUnusable(String),
    /// None of the log's jobs that have GPUs can use those of this kind, which is on offer.
    GpusUnusable(String),
    /// Every owned node costs this many dollars an hour, also one that is there already.
    NodePrice(f64),
    /// An owned node costs less if the site has it already. Prices are dollars an hour.
    RunningPrice {
        /// The price of a node that is added.
        new: f64,
        /// The price of one that is there.
        running: f64,
    },
    /// The cluster's other kinds of node are in every mix, at no cost.
    OtherNodesNotPriced,
    /// A note that store format 1 kept as a sentence.
    Text(String),
}
