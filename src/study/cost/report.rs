//! The bill, with what it rests on.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::slice::from_ref;

use serde::{Deserialize, Serialize};

use super::jobs::Source;
use super::tally::{Bucket, JobCounts, MemoryCheck, Tally, UnplacedJob};
use super::{Bounds, CostModel, ElasticFigures, elastic, result};
use crate::cloud::{Config, HOUR, InstanceType, Pool, Provenance, Savings, Usage};
use crate::job::Micros;
use crate::store::Store;
use crate::study::Result;

/// The hours in a mean year.
const YEAR_HOURS: f64 = 8766.0;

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
    /// What the model bills beside the instance-hours in `usage`, by name.
    pub other_costs: BTreeMap<String, f64>,
    /// What the commitments came to, if any were asked for.
    pub savings: Option<Savings>,
    /// What only the elastic model finds.
    pub elastic: Option<ElasticFigures>,
    /// The instance-hours in each hour.
    #[serde(skip)]
    pub usage: Usage,
    /// The time that the bill is for: the log's, within the window.
    pub period: Option<(Micros, Micros)>,

    /// What became of the jobs.
    pub jobs: JobCounts,
    /// The work of the jobs that got instances, in the log's cores.
    pub core_hours: f64,
    /// For each range of [`Config::memory_edges`], a bucket for each of [`Config::run_edges`].
    pub buckets: Vec<Vec<Bucket>>,
    /// The work of the jobs that fit no instance type.
    pub unplaced_core_hours: f64,
    /// The hundred of those that have the most work, in that order.
    pub unplaced: Vec<UnplacedJob>,
    /// Requested memory beside used memory.
    pub memory: MemoryCheck,

    /// How jobs came by instances.
    pub model: CostModel,
    /// The choices that were made.
    pub config: Config,
    /// Those of its prefixes with which no candidate's name begins.
    #[serde(default)]
    pub unmatched_prefixes: BTreeSet<String>,
    /// Where the prices came from.
    pub prices: Provenance,
    /// The region that they are for.
    pub region: String,
    /// The start of the window, if it had one.
    pub from: Option<Micros>,
    /// Its end.
    pub to: Option<Micros>,
    /// Which jobs belonged to it.
    pub bounds: Bounds,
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
    /// How it was bought.
    pub pool: Pool,
    /// For how long.
    pub instance_hours: f64,
    /// At the pool's price.
    pub cost: f64,
}

impl CostReport {
    pub(super) fn new(source: &Source, tally: Tally, usage: Usage) -> Self {
        let (cost, config) = (source.cost, &source.cost.config);
        let savings = cost.commit.as_ref().map(|commit| commit.settle(&usage, config));
        let (on_demand_cost, committed) = match &savings {
            Some(savings) => (savings.on_demand_cost, savings.committed_cost),
            None => (usage.cost(Pool::OnDemand), 0.0),
        };
        let (spot_cost, window) = (usage.cost(Pool::Spot), cost.selection.window);
        let period = source.store.span().map(|(first, last)| window.clip(first, last));
        let [core_hours, unplaced_core_hours] = tally.core_hours();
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
            period: period.filter(|it| !it.is_empty()).map(|it| (it.start, it.end)),
            jobs: tally.jobs,
            core_hours,
            buckets: tally.buckets(config),
            unplaced_core_hours,
            unplaced: tally.unplaced.into_iter().map(|(_, job)| job).collect(),
            memory: tally.memory,
            model: cost.model.clone(),
            config: config.clone(),
            unmatched_prefixes,
            prices: source.chooser.provenance().clone(),
            region: source.chooser.region().to_owned(),
            from: window.from,
            to: window.to,
            bounds: cost.bounds,
            filter: source.kept.filter.as_ref().map(ToString::to_string),
            store: None,
        }
    }

    /// The report that a priced store was written with, or `None` for any other store.
    pub fn load(store: &Store) -> Result<Option<Self>> {
        result::load(store)
    }

    /// The hours of [`period`](Self::period).
    pub fn period_hours(&self) -> Option<f64> {
        self.period.map(|(from, to)| (to - from) as f64 / HOUR as f64)
    }

    /// The bill of a year that is like the period.
    pub fn yearly_cost(&self) -> Option<f64> {
        Some(self.total_cost * YEAR_HOURS / self.period_hours()?)
    }

    /// The hours in which instances are used, but for a fortieth of that cost at either end.
    pub(super) fn busy_hours(&self) -> Option<Range<i64>> {
        let costs = self.usage.hourly(|kind, pool| kind.price(pool).unwrap_or(0.0));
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
        self.total_cost - self.other_costs.get(elastic::OWNED).copied().unwrap_or(0.0)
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
