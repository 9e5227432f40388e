//! The result of a cost study: the bill, and the settings and prices that it was made with.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::slice::from_ref;

use serde::{Deserialize, Serialize};

use super::elastic::{ElasticFigures, OWNED};
use super::reader::CostJobReader;
use super::settings::{CostModel, WindowRule};
use super::totals::{CostJobCounts, CostTotals, JobBucket, MemoryCheck, UnplacedJob};
use crate::cloud::{
    Config, GpuMatch, HOUR, InstanceType, InstanceUsage, Pool, Provenance, Savings,
};
use crate::job::Micros;
use crate::store::Store;

/// The hours in a mean year.
const YEAR_HOURS: f64 = 8766.0;
/// A lead-in up to this long may be only a quiet night or weekend, in which commitments are paid.
const QUIET_SPELL: Micros = 48 * HOUR;

/// The outcome of a [`Cost`](super::Cost). Money is in US dollars.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CostReport {
    /// The whole bill: on demand, spot, commitments and `other_costs`.
    pub total_cost: f64,
    /// What is bought on demand, after any commitments.
    pub on_demand_cost: f64,
    /// What is bought as spot.
    pub spot_cost: f64,
    /// The costs other than the instance-hours in `usage`, by name: `owned`, `reserved` and
    /// `extra`.
    pub other_costs: BTreeMap<String, f64>,
    /// What the Savings Plans cost and covered, if any were asked for.
    pub savings: Option<Savings>,
    /// The further results of the elastic model, if that was used.
    pub elastic: Option<ElasticFigures>,
    /// The instance-hours in each hour.
    #[serde(skip)]
    pub usage: InstanceUsage,
    /// The time that the bill is for: that of which the log is a whole record, cut to the window.
    pub period: Option<(Micros, Micros)>,
    /// The time before `period`, inside the window, of which the log has only the jobs that ended
    /// later.
    #[serde(default)]
    pub lead_in: Micros,

    /// How many jobs were priced, and how many were left out for each reason.
    pub jobs: CostJobCounts,
    /// The core-hours of the jobs that got instances, by the cores that they had in the log.
    pub core_hours: f64,
    /// For each range of [`Config::memory_edges`], a bucket for each of [`Config::run_edges`].
    pub buckets: Vec<Vec<JobBucket>>,
    /// The core-hours of the jobs that fit no instance type.
    pub unplaced_core_hours: f64,
    /// The hundred of those jobs that have the most core-hours, largest first.
    pub unplaced: Vec<UnplacedJob>,
    /// The totals of requested and used memory.
    pub memory: MemoryCheck,
    /// Each model of GPU that the jobs name, and what its jobs got.
    #[serde(default)]
    pub gpu_models: BTreeMap<String, GpuMatch>,

    /// The model that assigned instances to jobs.
    pub model: CostModel,
    /// The settings that the bill was made with.
    pub config: Config,
    /// The prefixes in `config` that match no candidate instance type.
    pub unmatched_prefixes: BTreeSet<String>,
    /// Where the prices came from.
    pub prices: Provenance,
    /// The region that they are for.
    pub region: String,
    /// The start of the window, if it had one.
    pub from: Option<Micros>,
    /// The end of the window, if it had one.
    pub to: Option<Micros>,
    /// Which jobs counted as being in the window.
    #[serde(rename = "bounds")]
    pub window_rule: WindowRule,
    /// The filters on the jobs, as text.
    pub filter: Option<String>,
    /// The priced store, if one was asked for.
    #[serde(skip)]
    pub store: Option<Store>,
}

/// The use of one instance type in one pool, over all hours and before any commitment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TypeCost<'a> {
    /// The type.
    pub instance_type: &'a InstanceType,
    /// Whether it was bought on demand or as spot.
    pub pool: Pool,
    /// The hours of all its instances together.
    pub instance_hours: f64,
    /// What those hours cost at the pool's price.
    pub cost: f64,
}

impl CostReport {
    pub(super) fn new(reader: &CostJobReader, totals: CostTotals, usage: InstanceUsage) -> Self {
        let (cost, config) = (reader.cost, &reader.cost.config);
        let (spot_cost, window) = (usage.cost(Pool::Spot), cost.selection.window);
        let span = reader.store.span().map(|(first, last)| window.clip(first, last));
        let span = span.filter(|it| !it.is_empty());
        let period = reader.covered.clone().filter(|it| !it.is_empty()).or(span.clone());
        let lead_in =
            period.as_ref().zip(span).map_or(0, |(period, span)| period.start - span.start);
        // The log lacks most jobs of a long lead-in, so a commitment would seem to be wasted then.
        // hpc-cost-simulator pays in every hour.
        let first_hour = period.as_ref().filter(|_| cost.window_rule != WindowRule::Touching);
        let first_hour =
            first_hour.filter(|_| lead_in > QUIET_SPELL).map(|it| it.start.div_euclid(HOUR));
        let hours_before = first_hour.map_or(0, |hour| (hour - usage.hours.start).max(0) as usize);
        let savings = cost.commit.as_ref().map(|it| it.apply_after(hours_before, &usage, config));
        let (on_demand_cost, committed) = match &savings {
            Some(savings) => (savings.on_demand_cost, savings.committed_cost),
            None => (usage.cost(Pool::OnDemand), 0.0),
        };
        let [core_hours, unplaced_core_hours] = totals.core_hours();
        let prefixes = config.prefixes.iter().chain(&config.gpu_prefixes).flatten();
        let matched = |prefix| usage.types.iter().any(|it| it.begins_with_any(from_ref(prefix)));
        let unmatched_prefixes = prefixes.filter(|&prefix| !matched(prefix)).cloned().collect();
        Self {
            total_cost: on_demand_cost + spot_cost + committed,
            on_demand_cost,
            spot_cost,
            other_costs: BTreeMap::new(),
            savings,
            elastic: None,
            usage,
            period: period.map(|it| (it.start, it.end)),
            lead_in,
            jobs: totals.jobs,
            core_hours,
            buckets: totals.buckets(config),
            unplaced_core_hours,
            unplaced: totals.unplaced.into_iter().map(|(_, job)| job).collect(),
            memory: totals.memory,
            gpu_models: totals.gpu_models,
            model: cost.model.clone(),
            config: config.clone(),
            unmatched_prefixes,
            prices: reader.chooser.provenance().clone(),
            region: reader.chooser.region().to_owned(),
            from: window.from,
            to: window.to,
            window_rule: cost.window_rule,
            filter: reader.selection.filter.as_ref().map(ToString::to_string),
            store: None,
        }
    }

    /// The hours of [`period`](Self::period).
    pub fn period_hours(&self) -> Option<f64> {
        self.period.map(|(from, to)| (to - from) as f64 / HOUR as f64)
    }

    /// The bill of a year that is like the period.
    pub fn yearly_cost(&self) -> Option<f64> {
        // The use in the lead-in stands for that of the jobs which were still running when the dump
        // was made. Commitments would cover those.
        let coverable = self.savings.as_ref().map_or(0.0, |savings| savings.coverable_before);
        let cost = self.total_cost - self.committed_in_lead_in() - coverable;
        Some(cost * YEAR_HOURS / self.period_hours()?)
    }

    /// The hours in which commitments are paid, which are the last of those of [`usage`](Self::usage).
    pub fn committed_hours(&self) -> usize {
        self.savings
            .as_ref()
            .map_or(0, |it| self.usage.hour_count().saturating_sub(it.hours_before))
    }

    /// What commitments cost before the period. They go by the clock, and not with the jobs.
    fn committed_in_lead_in(&self) -> f64 {
        let (Some(savings), Some((from, _)), 1..) = (&self.savings, self.period, self.lead_in)
        else {
            return 0.0;
        };
        let hours = self.committed_hours().max(1) as f64;
        let first_hour = self.usage.hours.start + savings.hours_before as i64;
        let before = from as f64 / HOUR as f64 - first_hour as f64;
        savings.committed_cost * (before / hours).clamp(0.0, 1.0)
    }

    /// The range of hours that holds the middle 95% of the instances' cost.
    pub(super) fn busy_hours(&self) -> Option<Range<i64>> {
        let costs = self.usage.hourly(|instance, pool| instance.price(pool).unwrap_or(0.0));
        let margin = costs.iter().sum::<f64>() / 40.0;
        let passed = || {
            let mut sum = 0.0;
            move |cost: &f64| {
                sum += cost;
                sum > margin
            }
        };
        let (first, last) = (costs.iter().position(passed())?, costs.iter().rposition(passed())?);
        Some(self.usage.hours.start + first as i64..self.usage.hours.start + last as i64 + 1)
    }

    /// The bill without the owned servers.
    pub fn cloud_cost(&self) -> f64 {
        self.total_cost - self.other_costs.get(OWNED).copied().unwrap_or(0.0)
    }

    /// What the bill would be with no commitment.
    pub fn uncommitted_cost(&self) -> f64 {
        self.savings.as_ref().map_or(self.total_cost, |savings| {
            let committed = savings.committed_cost + savings.on_demand_cost;
            self.total_cost - committed + self.usage.cost(Pool::OnDemand)
        })
    }

    /// Each type and pool that was used, in order of name.
    pub fn by_type(&self) -> impl Iterator<Item = TypeCost<'_>> {
        self.usage.series.iter().map(|series| {
            let (instance_type, pool) = (&self.usage.types[series.index], series.pool);
            let instance_hours: f64 = series.instance_hours.iter().sum();
            let cost = instance_hours * instance_type.price(pool).unwrap_or(0.0);
            TypeCost { instance_type, pool, instance_hours, cost }
        })
    }
}
