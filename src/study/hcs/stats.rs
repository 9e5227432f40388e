//! A bill hour by hour, as plain columns: all that the CSV files and the workbook show.

use std::collections::BTreeMap;

use crate::cloud::{Config, InstanceType, Plan, Pool, Term, Usage};
use crate::job::duration::to_seconds;
use crate::study::{Bucket, CostReport, UnplacedJob};

/// How far the discounts of two types may differ, and be shown as one. Most differ only by the
/// rounding of their prices.
const ALIKE: f64 = 1e-3;

/// A bill by the hour. Each column has a value for each hour, from the first that was billed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HourlyStats {
    /// What spot instances cost.
    pub spot_cost: Vec<f64>,
    /// Their physical core-hours.
    pub spot_core_hours: Vec<f64>,
    /// Their instance-hours, if those are known apart.
    pub spot_instance_hours: Option<Vec<f64>>,
    /// The instance-hours of both pools.
    pub instance_hours: Vec<f64>,
    /// The families that were used on demand, in order of name.
    pub families: Vec<FamilyHours>,
    /// The same use, in the order in which a Compute Savings Plan covers it.
    pub classes: Vec<RateClass>,
    /// Dollars an hour committed to the EC2 Instance Savings Plan of each family.
    pub ec2_commitments: BTreeMap<String, f64>,
    /// Dollars an hour committed to the Compute Savings Plan.
    pub compute_commitment: f64,
    /// What is billed beside the hours, by name.
    pub other_costs: BTreeMap<String, f64>,
    /// The jobs by memory and run time, if they are known.
    pub buckets: Option<Buckets>,
    /// The largest of the jobs that fit no instance type.
    pub unplaced: Vec<UnplacedJob>,
    /// The choices that were made, each with its name.
    pub settings: Vec<(&'static str, String)>,
    /// What the bill assumes, and what may make it wrong.
    pub notes: Vec<String>,
}

/// The on-demand use of one family.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FamilyHours {
    /// Such as `c7a`.
    pub name: String,
    /// Its physical core-hours.
    pub core_hours: Vec<f64>,
    /// What they cost at the list price.
    pub cost: Vec<f64>,
}

/// The on-demand use of those types of one family that have the same discounts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RateClass {
    /// The family or, if that has several classes, this one's first type.
    pub name: String,
    /// Its place in [`HourlyStats::families`].
    pub family: usize,
    /// What a dollar at the list price costs under an EC2 Instance plan, if one applies.
    pub ec2_share: Option<f64>,
    /// The same under a Compute plan.
    pub compute_share: Option<f64>,
    /// What it costs at the list price.
    pub cost: Vec<f64>,
}

/// The jobs that were priced, by memory for each host and by run time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Buckets {
    /// Each range of memory in GiB, as `0-1`.
    pub memory: Vec<String>,
    /// Each range of run time in minutes.
    pub run: Vec<String>,
    /// A row for each of the first, with a cell for each of the second.
    pub cells: Vec<Vec<Bucket>>,
}

impl HourlyStats {
    /// The hours of a report.
    pub fn of(report: &CostReport) -> Self {
        let mut stats = Self::of_usage(&report.usage, &report.config);
        if let Some(savings) = &report.savings {
            stats.ec2_commitments.clone_from(&savings.commitments.ec2);
            stats.compute_commitment = savings.commitments.compute;
        }
        stats.other_costs.clone_from(&report.other_costs);
        stats.buckets = Some(Buckets::new(&report.config, report.buckets.clone()));
        stats.unplaced.clone_from(&report.unplaced);
        stats.settings = settings(&report.config, &report.region);
        stats.settings.insert(0, ("Model", report.model.name().to_owned()));
        stats.notes = [report.warnings(), report.assumptions()].concat();
        stats
    }

    pub(super) fn of_usage(usage: &Usage, config: &Config) -> Self {
        let in_pool = |wanted, family: Option<&str>, weight: fn(&InstanceType) -> f64| {
            usage.hourly(|kind, pool| {
                let counts = pool == wanted && family.is_none_or(|name| name == kind.family());
                if counts { weight(kind) } else { 0.0 }
            })
        };
        let names = usage.families(Pool::OnDemand);
        let family = |&name: &&str| FamilyHours {
            name: name.to_owned(),
            core_hours: in_pool(Pool::OnDemand, Some(name), |kind| kind.cores),
            cost: usage.hourly_cost(Pool::OnDemand, Some(name)),
        };
        let mut stats = Self {
            spot_cost: usage.hourly_cost(Pool::Spot, None),
            spot_core_hours: in_pool(Pool::Spot, None, |kind| kind.cores),
            spot_instance_hours: Some(in_pool(Pool::Spot, None, |_| 1.0)),
            instance_hours: usage.hourly(|_, _| 1.0),
            families: names.iter().map(family).collect(),
            ..Self::default()
        };
        for series in usage.series.iter().filter(|series| series.pool == Pool::OnDemand) {
            let (kind, mut cost) = (&usage.types[series.index], vec![0.0; usage.hour_count()]);
            let hours = cost[(series.first_hour - usage.hours.start) as usize..].iter_mut();
            hours.zip(&series.instance_hours).for_each(|(cost, x)| *cost = x * kind.on_demand);
            let family = names.partition_point(|&name| name < kind.family());
            stats.add_class(RateClass::new(kind, family, config, cost));
        }
        stats.order_classes();
        stats
    }

    /// How many hours there are.
    pub fn hours(&self) -> usize {
        self.spot_cost.len()
    }

    /// What is used on demand in each hour, at the list price.
    pub fn list_cost(&self) -> Vec<f64> {
        let hour = |hour| self.families.iter().fold(0.0, |sum, family| sum + family.cost[hour]);
        (0..self.hours()).map(hour).collect()
    }

    pub(super) fn add_class(&mut self, class: RateClass) {
        let close = |a: Option<f64>, b: Option<f64>| {
            a.zip(b).map_or(a == b, |(a, b)| (a - b).abs() <= ALIKE * a)
        };
        let like = self.classes.iter_mut().find(|other| {
            other.family == class.family
                && close(other.ec2_share, class.ec2_share)
                && close(other.compute_share, class.compute_share)
        });
        let Some(like) = like else { return self.classes.push(class) };
        let [own, more] = [&like.cost, &class.cost].map(|cost| cost.iter().sum::<f64>());
        let weight = if more > 0.0 { more / (own + more) } else { 0.0 };
        let mean = |a: Option<f64>, b: Option<f64>| a.zip(b).map(|(a, b)| a + (b - a) * weight);
        like.ec2_share = mean(like.ec2_share, class.ec2_share);
        like.compute_share = mean(like.compute_share, class.compute_share);
        like.cost.iter_mut().zip(class.cost).for_each(|(sum, cost)| *sum += cost);
    }

    pub(super) fn order_classes(&mut self) {
        for (index, family) in self.families.iter().enumerate() {
            let mut own = self.classes.iter_mut().filter(|class| class.family == index);
            if let (Some(only), None) = (own.next(), own.next()) {
                only.name.clone_from(&family.name);
            }
        }
        let share = |class: &RateClass| class.compute_share.unwrap_or(1.0);
        self.classes.sort_by(|a, b| share(a).total_cmp(&share(b)));
    }
}

impl RateClass {
    pub(super) fn new(kind: &InstanceType, family: usize, config: &Config, cost: Vec<f64>) -> Self {
        let share = |plan, term| {
            Some(kind.rate(plan, term)?.price / kind.on_demand).filter(|&share| share < 1.0)
        };
        Self {
            name: kind.name.clone(),
            family,
            ec2_share: share(Plan::Ec2, config.ec2_term),
            compute_share: share(Plan::Compute, config.compute_term),
            cost,
        }
    }
}

impl Buckets {
    pub(super) fn new(config: &Config, cells: Vec<Vec<Bucket>>) -> Self {
        Self { memory: config.memory_edges.labels(), run: config.run_edges.labels(), cells }
    }
}

pub(super) fn settings(config: &Config, region: &str) -> Vec<(&'static str, String)> {
    let term = |plan, term: Term| format!("{plan} SP {}yr {}", term.years, term.payment.name());
    let mut settings = vec![
        ("Region", region.to_owned()),
        ("Minimum CPU Speed (GHz)", config.min_clock_ghz.to_string()),
        ("Maximum minutes for spot", (to_seconds(config.spot_limit) / 60.0).to_string()),
        ("EC2 Savings Plan (ESP) Term", term("EC2", config.ec2_term)),
        ("Compute Savings Plan (CSP) Term", term("Compute", config.compute_term)),
    ];
    let filters = [("Queues", &config.queues), ("Projects", &config.projects)];
    let filters = filters.into_iter().filter(|(_, names)| !names.is_empty());
    settings.extend(filters.map(|(what, names)| (what, names.patterns().join(","))));
    settings
}
