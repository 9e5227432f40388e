//! The flags of `plan` that let jobs go to the cloud.

use jobcast::cloud::{Commit, Config};
use jobcast::study::{Bursting, Cost, CostModel};

use super::elastic::ElasticFlags;
use super::pricing::Pricing;
use super::{App, Failure, Result, units};

const HEADING: &str = "Owned nodes or the cloud";

#[derive(clap::Args)]
pub struct BurstingFlags {
    /// Dollars an hour for each node that is varied, used or not. With it, the answer is the
    /// cheapest mix of those nodes and EC2, and the flags from here on apply
    #[arg(long, value_name = "DOLLARS", value_parser = units::parse_positive, help_heading = HEADING)]
    node_price: Option<f64>,
    /// Buy Savings Plans for the cloud's part: best, or dollars an hour, as compute=60,c7a=12.5
    #[arg(long, value_name = "AMOUNTS", requires = "node_price", help_heading = HEADING)]
    commit: Option<Commit>,
    #[command(flatten)]
    pricing: Pricing,
    #[command(flatten)]
    elastic: ElasticFlags,
}

impl BurstingFlags {
    pub fn bursting(&self, app: &App) -> Result<Option<Bursting>> {
        let Some(node_price) = self.node_price else {
            return match self.pricing == Pricing::default()
                && self.elastic == ElasticFlags::default()
            {
                true => Ok(None),
                false => Err(Failure::usage("the flags of the cloud need --node-price")),
            };
        };
        let mut cost = Cost::new(self.pricing.table(app)?);
        (cost.config, cost.commit) =
            (self.pricing.config(app, Config::default())?, self.commit.clone());
        // The wait is the plan's to set, in each mix that has nodes to wait for.
        let mut elastic = self.elastic.clone();
        let burst_after = elastic.burst_after.take();
        cost.model = CostModel::Elastic(elastic.cluster(&mut cost.config)?);
        cost.config.check().map_err(Failure::usage)?;
        let mut bursting = Bursting::new(cost, node_price);
        bursting.burst_after.extend(burst_after);
        Ok(Some(bursting))
    }
}
