//! A bill hour by hour, as plain columns from which files and workbooks are written.

use std::collections::BTreeMap;

use super::notes::CostNote;
use super::report::CostReport;
use super::settings::CostModel;
use super::totals::{JobBucket, UnplacedJob};
use crate::cloud::{CommitmentKind, Config, InstanceType, InstanceUsage, Pool};

/// The fraction by which the discounts of two types may differ and still be shown as one. Most
/// differ only by the rounding of their prices.
const DISCOUNT_TOLERANCE: f64 = 1e-3;

/// A bill by the hour. Each column has a value for each hour, from the first that was billed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HourlyStats {
    /// What spot instances cost.
    pub spot_cost: Vec<f64>,
    /// Their physical core-hours.
    pub spot_core_hours: Vec<f64>,
    /// Their instance-hours, if those are known separately from the on-demand ones.
    pub spot_instance_hours: Option<Vec<f64>>,
    /// The instance-hours of both pools.
    pub instance_hours: Vec<f64>,
    /// The families that were used on demand, in order of name.
    pub families: Vec<FamilyHours>,
    /// The on-demand use by discount, in the order in which a Compute Savings Plan covers it.
    pub classes: Vec<RateClass>,
    /// Dollars an hour committed to the EC2 Instance Savings Plan of each family.
    pub ec2_commitments: BTreeMap<String, f64>,
    /// Dollars an hour committed to the Compute Savings Plan.
    pub compute_commitment: f64,
    /// How many hours go by before the commitments begin.
    pub hours_before_commitments: usize,
    /// The costs other than instance-hours, by name.
    pub other_costs: BTreeMap<String, f64>,
    /// The jobs by memory and run time, if they are known.
    pub buckets: Option<JobBuckets>,
    /// The largest of the jobs that fit no instance type.
    pub unplaced: Vec<UnplacedJob>,
    /// The model that priced the jobs, if it is known.
    pub model: Option<CostModel>,
    /// The AWS region that the prices are for.
    pub region: String,
    /// The settings that the bill was made with.
    pub config: Config,
    /// What the bill assumes, and what may make it wrong.
    pub notes: Vec<CostNote>,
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
    /// The index of its family in [`HourlyStats::families`].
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
pub struct JobBuckets {
    /// Each range of memory in GiB, as `0-1`.
    pub memory: Vec<String>,
    /// Each range of run time in minutes.
    pub run: Vec<String>,
    /// A row for each range of memory, with a cell for each range of run time.
    pub cells: Vec<Vec<JobBucket>>,
}

impl HourlyStats {
    /// The hours of a report.
    pub fn of(report: &CostReport) -> Self {
        let mut stats = Self::of_usage(&report.usage, &report.config, &report.region);
        if let Some(savings) = &report.savings {
            stats.ec2_commitments.clone_from(&savings.commitments.ec2);
            stats.compute_commitment = savings.commitments.compute;
            stats.hours_before_commitments = savings.hours_before;
        }
        stats.other_costs.clone_from(&report.other_costs);
        stats.buckets = Some(JobBuckets::new(&report.config, report.buckets.clone()));
        stats.unplaced.clone_from(&report.unplaced);
        stats.model = Some(report.model.clone());
        stats.notes = [report.warnings(), report.notes()].concat();
        stats
    }

    pub(crate) fn of_usage(usage: &InstanceUsage, config: &Config, region: &str) -> Self {
        let in_pool = |wanted, family: Option<&str>, weight: fn(&InstanceType) -> f64| {
            usage.hourly(|instance, pool| {
                let counts = pool == wanted && family.is_none_or(|name| name == instance.family());
                if counts { weight(instance) } else { 0.0 }
            })
        };
        let names = usage.families(Pool::OnDemand);
        let family = |&name: &&str| FamilyHours {
            name: name.to_owned(),
            core_hours: in_pool(Pool::OnDemand, Some(name), |instance| instance.cores),
            cost: usage.hourly_cost(Pool::OnDemand, Some(name)),
        };
        let mut stats = Self {
            spot_cost: usage.hourly_cost(Pool::Spot, None),
            spot_core_hours: in_pool(Pool::Spot, None, |instance| instance.cores),
            spot_instance_hours: Some(in_pool(Pool::Spot, None, |_| 1.0)),
            instance_hours: usage.hourly(|_, _| 1.0),
            families: names.iter().map(family).collect(),
            region: region.to_owned(),
            config: config.clone(),
            ..Self::default()
        };
        for series in usage.series.iter().filter(|series| series.pool == Pool::OnDemand) {
            let (instance, mut cost) = (&usage.types[series.index], vec![0.0; usage.hour_count()]);
            let hours = cost[(series.first_hour - usage.hours.start) as usize..].iter_mut();
            hours.zip(&series.instance_hours).for_each(|(cost, x)| *cost = x * instance.on_demand);
            let family = names.partition_point(|&name| name < instance.family());
            stats.add_class(RateClass::new(instance, family, config, cost));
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

    /// Adds `class`, or merges it into a class of its family that has nearly the same discounts.
    pub(crate) fn add_class(&mut self, class: RateClass) {
        let close = |a: Option<f64>, b: Option<f64>| {
            a.zip(b).map_or(a == b, |(a, b)| (a - b).abs() <= DISCOUNT_TOLERANCE * a)
        };
        let similar = self.classes.iter_mut().find(|other| {
            other.family == class.family
                && close(other.ec2_share, class.ec2_share)
                && close(other.compute_share, class.compute_share)
        });
        let Some(similar) = similar else { return self.classes.push(class) };
        let [own, more] = [&similar.cost, &class.cost].map(|cost| cost.iter().sum::<f64>());
        let weight = if more > 0.0 { more / (own + more) } else { 0.0 };
        let mean = |a: Option<f64>, b: Option<f64>| a.zip(b).map(|(a, b)| a + (b - a) * weight);
        similar.ec2_share = mean(similar.ec2_share, class.ec2_share);
        similar.compute_share = mean(similar.compute_share, class.compute_share);
        similar.cost.iter_mut().zip(class.cost).for_each(|(sum, cost)| *sum += cost);
    }

    /// Sorts the classes by Compute plan discount, deepest first, and gives a family's only class
    /// the name of the family.
    pub(crate) fn order_classes(&mut self) {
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
    pub(crate) fn new(
        instance: &InstanceType,
        family: usize,
        config: &Config,
        cost: Vec<f64>,
    ) -> Self {
        Self {
            name: instance.name.clone(),
            family,
            ec2_share: instance.committed_share(CommitmentKind::Ec2, config.ec2_term),
            compute_share: instance.committed_share(CommitmentKind::Compute, config.compute_term),
            cost,
        }
    }
}

impl JobBuckets {
    pub(crate) fn new(config: &Config, cells: Vec<Vec<JobBucket>>) -> Self {
        Self { memory: config.memory_edges.labels(), run: config.run_edges.labels(), cells }
    }
}
