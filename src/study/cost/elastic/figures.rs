//! What only the elastic model finds: where the instances' time went, and how long jobs waited.

use serde::{Deserialize, Serialize};

use crate::cloud::{Chooser, HOUR, Meter, Pool};
use crate::job::Micros;
use crate::sim::{Billing, Fleet};
use crate::study::Waits;

/// How an elastic cluster fared. Counts and waits are of the jobs that arrived in the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ElasticFigures {
    /// What launched instances cost while they booted: with the extra, and before commitments.
    pub boot_cost: f64,
    /// The same while they ran jobs.
    pub busy_cost: f64,
    /// The same while they had none, and to make up the minimum charge.
    pub idle_cost: f64,
    /// How many were billed.
    pub instances: u64,
    /// The most that were alive at once.
    pub peak_instances: u64,
    /// How often a job lost a spot instance, and began again.
    pub interruptions: u64,
    /// Jobs that ran on owned servers.
    pub owned_jobs: u64,
    /// Jobs that ran on reserved instances.
    pub reserved_jobs: u64,
    /// The share of the owned servers' core time that jobs held.
    pub owned_utilization_pct: Option<f64>,
    /// The same for the reserved instances.
    pub reserved_utilization_pct: Option<f64>,
    /// The waits in the model, up to the start of the attempt that finished.
    pub simulated: Waits,
    /// The waits of the same jobs in the log.
    pub observed: Waits,
    /// The second less the first, over all jobs. It is negative if the model kept them longer.
    pub wait_saved_s: f64,
}

/// Adds up what the simulator bills.
pub(super) struct Account {
    /// Dollars a microsecond, for each type and pool.
    prices: Vec<[f64; 2]>,
    pub meter: Meter,
    pub figures: ElasticFigures,
    pub server_core_s: Vec<f64>,
    pub servers_used_until: Option<Micros>,
}

impl Account {
    pub(super) fn new(fleet: &Fleet, chooser: &Chooser) -> Self {
        let price = |hourly: Option<f64>| (hourly.unwrap_or(0.0) + fleet.extra_price) / HOUR as f64;
        let prices = chooser.types().iter().map(|kind| Pool::ALL.map(|it| price(kind.price(it))));
        Self {
            prices: prices.collect(),
            meter: Meter::default(),
            figures: ElasticFigures::default(),
            server_core_s: vec![0.0; fleet.servers.len()],
            servers_used_until: None,
        }
    }

    pub(super) fn add(&mut self, billing: &Billing) {
        let figures = &mut self.figures;
        for lease in &billing.leases {
            let count = f64::from(lease.count);
            let price = self.prices[lease.index][lease.pool as usize] * count;
            let idle = lease.span.end - lease.span.start - lease.boot - lease.busy;
            figures.boot_cost += price * lease.boot as f64;
            figures.busy_cost += price * lease.busy as f64;
            figures.idle_cost += price * idle as f64;
            figures.instances += u64::from(lease.count);
            self.meter.add(lease.index, lease.pool, lease.span.clone(), count);
        }
        figures.peak_instances = figures.peak_instances.max(billing.peak_instances);
        self.server_core_s.iter_mut().zip(&billing.server_core_s).for_each(|(sum, x)| *sum += x);
        self.servers_used_until = self.servers_used_until.max(billing.servers_used_until);
    }
}
