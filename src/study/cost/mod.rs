//! What a store's jobs would cost on EC2.
//!
//! A model turns the `jobs` into instance-hours, and counts them in a `tally`. The rest is the same
//! for all models: commitments, the `report`, its `notes`, and the priced store of `result`.

mod elastic;
mod files;
mod jobs;
mod notes;
mod per_job;
mod report;
mod result;
mod tally;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use elastic::{Elastic, ElasticFigures};
pub use files::{import_prices, read_config, read_prices};
pub use report::{CostReport, TypeCost};
pub use tally::{Bucket, JobCounts, MemoryCheck, UnplacedJob};

use self::jobs::Source;
use self::tally::Tally;
use super::Result;
use crate::cloud::{Chooser, CloudError, Commit, Config, HOUR, Meter, PriceTable};
use crate::storage::Location;
use crate::store::{Context, ExtraColumn, Part, Selection, Store, StoreError, Transaction, Unit};

/// What to price, and how.
///
/// ```
/// use jobcast::cloud::PriceTable;
/// use jobcast::store::{Context, Ingest};
/// use jobcast::study::Cost;
///
/// let context = Context::default();
/// let (store, _) = Ingest::new(["test_files/sacct.psv"]).open(&context)?;
/// let report = Cost::new(PriceTable::built_in()).run(&context, &store, None)?;
/// assert_eq!(report.total_cost, report.on_demand_cost + report.spot_cost);
/// # Ok::<(), jobcast::study::StudyError>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Cost {
    /// The instance types and their prices.
    pub prices: Arc<PriceTable>,
    /// Which of them jobs may get, and how they are billed.
    pub config: Config,
    /// How jobs come by instances.
    pub model: CostModel,
    /// The jobs to price. Only the time inside its window is billed.
    pub selection: Selection,
    /// Which jobs belong to that window.
    pub bounds: Bounds,
    /// The Savings Plans to buy, if any.
    pub commit: Option<Commit>,
}

/// How jobs come by instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CostModel {
    /// Each job has instances of its own, for just the time that it ran in the log.
    #[default]
    PerJob,
    /// The jobs are replayed on a cluster that launches and terminates instances for them.
    Elastic(Elastic),
}

/// Which jobs belong to a window. The bill is cut at its bounds either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Bounds {
    /// Those that start in it, so that months add up to the year.
    #[default]
    Starting,
    /// As in hpc-cost-simulator: those that were submitted by its end, and had not finished before
    /// its start. The hours of both bounds are then always part of the bill.
    Touching,
}

/// What a model makes of the jobs.
#[derive(Default)]
struct Priced {
    meter: Meter,
    tally: Tally,
    /// The parts of the priced store, if one is written, and the columns that they add.
    parts: Vec<Part>,
    columns: Vec<ExtraColumn>,
    elastic: Option<elastic::Outcome>,
}

impl Cost {
    /// Prices every job by itself, with the default [`Config`] and no commitment.
    pub fn new(prices: impl Into<Arc<PriceTable>>) -> Self {
        Self {
            prices: prices.into(),
            config: Config::default(),
            model: CostModel::default(),
            selection: Selection::default(),
            bounds: Bounds::default(),
            commit: None,
        }
    }

    /// The rows that pass the window under its [`Bounds`], the filter, and the filters of `config`.
    pub fn kept(&self) -> Selection {
        jobs::kept(self)
    }

    /// Refuses what is wrong whatever the jobs are, so that a log need not be read first.
    pub fn validate(&self, output: Option<&Location>) -> Result<()> {
        self.chooser()?;
        earlier(output).map(drop)
    }

    /// Prices `store`. With an `output`, the result is written there, in place of any earlier one.
    pub fn run(
        &self,
        context: &Context,
        store: &Store,
        output: Option<&Location>,
    ) -> Result<CostReport> {
        let chooser = self.chooser()?;
        if output.is_some_and(|output| output.url() == store.location().url()) {
            return Err(StoreError::InputIsOutput { store: store.location().to_string() }.into());
        }
        let earlier = earlier(output)?;
        let begin = |root| Transaction::begin(root, earlier.as_ref());
        let transaction = output.map(begin).transpose()?;

        context.progress.begin("Pricing", Some(store.counts().total()), Unit::Jobs);
        let source = Source::new(self, &chooser, store);
        let priced = match &self.model {
            CostModel::PerJob => per_job::price(context, &source, transaction.as_ref()),
            CostModel::Elastic(it) => elastic::price(context, &source, it, transaction.as_ref()),
        };
        let Priced { meter, mut tally, parts, columns, elastic } = match (priced, &transaction) {
            (Err(super::StudyError::Store(error)), Some(transaction)) => {
                return Err(transaction.explain(error).into());
            }
            (priced, _) => priced?,
        };
        source.name_unplaced(&mut tally)?;

        let mut usage = meter.finish(chooser.types())?;
        if self.bounds == Bounds::Touching {
            let window = self.selection.window;
            for hour in [window.from, window.to].into_iter().flatten().map(|t| t.div_euclid(HOUR)) {
                usage.cover(hour..hour + 1)?;
            }
        }
        let other_costs = elastic.as_ref().map(|it| it.other_costs(&mut usage)).transpose()?;
        let mut report = CostReport::new(&source, tally, usage);
        report.other_costs = other_costs.unwrap_or_default();
        report.total_cost += report.other_costs.values().sum::<f64>();
        report.elastic = elastic.map(|outcome| outcome.figures);
        if let Some(transaction) = transaction {
            context.check()?;
            report.store = Some(result::commit(transaction, &report, parts, columns)?);
        }
        Ok(report)
    }

    fn chooser(&self) -> Result<Chooser> {
        let chooser = Chooser::new(&self.prices, &self.config)?;
        if let Some(Commit::Given(given)) = &self.commit {
            let (region, types) = self.prices.region(Some(chooser.region()))?;
            let unknown = |family: &&String| types.iter().all(|kind| kind.family() != *family);
            if let Some(family) = given.ec2.keys().find(unknown) {
                let table = &chooser.provenance().name;
                let why =
                    format!("cannot commit to {family:?}: {table} has no such family in {region}");
                return Err(CloudError::Setting(why).into());
            }
        }
        if let CostModel::Elastic(cluster) = &self.model {
            cluster.fleet(self, &chooser)?.check()?;
        }
        Ok(chooser)
    }
}

impl CostModel {
    /// Its name on the command line.
    pub fn name(&self) -> &'static str {
        match self {
            Self::PerJob => "per-job",
            Self::Elastic(_) => "elastic",
        }
    }
}

/// The priced store that is at `output`. Any other store there is refused.
fn earlier(output: Option<&Location>) -> Result<Option<Store>> {
    match output.map(Store::open).transpose()?.flatten() {
        Some(store) if !store.is_priced() => Err(store.wrong_kind().into()),
        earlier => Ok(earlier),
    }
}
