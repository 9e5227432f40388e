//! `jobcast model-compute-cluster`.

use clap::builder::BoolishValueParser;
use jobcast::hcs::HcsLayout;
use jobcast::job::quantity::QuantityError;
use jobcast::job::{Micros, SECOND, parse_duration};
use jobcast::study::{CostModel, Elastic};

use crate::cli::args::hcs::HcsArgs;
use crate::cli::args::units::parse_amount;
use crate::cli::{App, Result};

const EXAMPLES: &str = "\
It writes the same files as job-analyzer. `jobcast cost --model elastic` has more settings: owned
servers, a cap on instances, and spot interruptions.

Examples:
  jobcast model-compute-cluster --unsorted-jobs-csv jobs.csv
  jobcast model-compute-cluster --config config.yml --share-instances True --sorted-jobs-csv jobs.csv";

/// Price an elastic cluster, with the command line and files of HCS's ModelComputeCluster.py
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, infer_long_args = true, args_override_self = true)]
pub struct ModelComputeClusterArgs {
    /// HCS's job CSV, in any order; any other log or store will do too
    #[arg(long, value_name = "FILE", required_unless_present = "sorted_jobs_csv")]
    unsorted_jobs_csv: Option<String>,
    /// The same
    #[arg(long, value_name = "FILE", conflicts_with = "unsorted_jobs_csv")]
    sorted_jobs_csv: Option<String>,
    /// Reuse idle instances, and put a job on a busy one where that is cheaper
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    share_instances: Option<bool>,
    /// The minutes between two rounds of launches
    #[arg(long, value_name = "MINUTES", value_parser = parse_minutes)]
    scheduling_frequency: Option<Micros>,
    #[command(flatten)]
    shared: HcsArgs,
}

impl ModelComputeClusterArgs {
    pub fn run(mut self, app: &App) -> Result {
        let input = self.unsorted_jobs_csv.or(self.sorted_jobs_csv).expect("one is required");
        let (mut cost, mut cluster) =
            (self.shared.build_cost(app, Some(&input))?, Elastic::default());
        let model = &mut cost.config.cluster;
        model.share_instances = self.share_instances.unwrap_or(model.share_instances);
        cluster.period = self.scheduling_frequency;
        cost.model = CostModel::Elastic(cluster);
        let folder = self.shared.prepare(app, &cost, &input)?;
        self.shared.run(app, (&cost, HcsLayout::Cluster), input, folder)
    }
}

/// Minutes, or a time with colons as in config.yml.
fn parse_minutes(text: &str) -> std::result::Result<Micros, QuantityError> {
    match parse_duration(text).filter(|_| text.contains(':')) {
        Some(length) => Ok(length),
        None => parse_amount(text).map(|minutes| (minutes * (60 * SECOND) as f64) as Micros),
    }
}
