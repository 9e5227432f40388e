//! What the elastic model adds to a [`Config`](crate::cloud::Config).

use serde::{Deserialize, Serialize};

use crate::cloud::{Chooser, CloudError, Plan};
use crate::job::Micros;
use crate::sim::{Fleet, Reuse, Servers};
use crate::study::{Cost, Result};

/// An elastic cluster. Its boot and idle time, sharing and reserved instances are in
/// [`Config::cluster`](crate::cloud::Config::cluster).
///
/// ```
/// use jobcast::cloud::PriceTable;
/// use jobcast::sim::Servers;
/// use jobcast::store::{Context, Ingest};
/// use jobcast::study::{Cost, CostModel, Elastic};
///
/// let context = Context::default();
/// let (store, _) = Ingest::new(["test_files/sacct.psv"]).open(&context)?;
/// let mut cost = Cost::new(PriceTable::built_in());
/// let mut cloud_cost = |servers| {
///     let mut cluster = Elastic::default();
///     cluster.owned = vec![Servers::new(servers, 16.0)];
///     cost.model = CostModel::Elastic(cluster);
///     cost.run(&context, &store, None).map(|report| report.cloud_cost())
/// };
/// assert!(cloud_cost(2)? < cloud_cost(0)?);
/// # Ok::<(), jobcast::study::StudyError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Elastic {
    /// Servers on the premises, which jobs try before they burst to the cloud.
    pub owned: Vec<Servers>,
    /// How long after its arrival a job stops waiting for those and for the reserved instances.
    pub burst_after: Micros,
    /// In place of the configured scheduling period, which applies only to shared instances.
    pub period: Option<Micros>,
    /// Under sharing, reuse idle instances but put no job on a busy one.
    pub no_packing: bool,
    /// The most instances alive at once, beside the reserved ones.
    pub max_instances: Option<u64>,
    /// How often a busy spot instance is taken back, on average, in an hour.
    pub interruptions_per_hour: f64,
    /// Decides when that happens.
    pub seed: u64,
    /// Dollars on top of the price of each instance-hour, as for its storage.
    pub extra_price: f64,
}

impl Elastic {
    /// The simulator's cluster. Its servers are the owned ones, then the reserved types by name.
    pub(in crate::study::cost) fn fleet(&self, cost: &Cost, chooser: &Chooser) -> Result<Fleet> {
        let (config, mut fleet) = (&cost.config, Fleet::new(&cost.config));
        if self.no_packing && fleet.reuse == Reuse::Pack {
            fleet.reuse = Reuse::Idle;
        }
        fleet.period = self.period.unwrap_or(fleet.period);
        (fleet.burst_after, fleet.max_instances) = (self.burst_after, self.max_instances);
        (fleet.interruptions_per_hour, fleet.seed) = (self.interruptions_per_hour, self.seed);
        (fleet.extra_price, fleet.window) = (self.extra_price, cost.selection.window);
        fleet.servers.clone_from(&self.owned);

        let (region, types) = cost.prices.region(Some(chooser.region()))?;
        for (name, &count) in &config.cluster.reserved {
            let refuse = |lack: &str| {
                let table = &chooser.provenance().name;
                CloudError::Setting(format!(
                    "cannot reserve {name:?}: {table} has {lack} in {region}"
                ))
            };
            let kind = types.iter().find(|kind| kind.name == *name);
            let kind = kind.ok_or_else(|| refuse("no such type"))?;
            // AWS prices the two alike.
            let rate = [Plan::Reserved, Plan::Ec2].map(|plan| kind.rate(plan, config.ec2_term));
            let rate = rate[0].or(rate[1]);
            let rate =
                rate.ok_or_else(|| refuse(&format!("no {} rate for it", config.ec2_term)))?;
            fleet.servers.push(Servers {
                mem_mib: Some(kind.memory_mib),
                gpus: kind.gpus,
                price: rate.price + self.extra_price,
                ..Servers::new(count, kind.slots(config.threads_per_core))
            });
        }
        Ok(fleet)
    }
}
