//! `jobcast prices`.

use std::io::Write;

use arrow::array::RecordBatch;
use jobcast::cloud::{Chooser, Config, InstanceType, Plan, PriceTable, Term};
use jobcast::storage::Packer;
use jobcast::study;

use super::bill::{Columns, counts, reals, texts};
use super::pricing::Pricing;
use super::units::{self, count};
use super::{App, Result};

const EXAMPLES: &str = "\
Prices are US dollars for one instance-hour. A rate that the table lacks is empty; `stand_in` names
the Savings Plan rates that are those of the matching Reserved Instance.

Examples:
  jobcast prices --families c7a,c8a --region eu-west-1
  jobcast prices --min-cores 64 --min-memory 512GiB --max-price 8
  jobcast prices --best                        The cheapest family for each ratio of memory to cores
  jobcast prices import index.json -o prices.toml";

const IMPORT_EXAMPLES: &str = "\
The AmazonEC2 offer has on-demand and reserved prices, and the AWSComputeSavingsPlan offer has the
rates of both Savings Plans. Neither has spot prices.

Examples:
  curl -O https://pricing.us-east-1.amazonaws.com/offers/v1.0/aws/AmazonEC2/current/eu-north-1/index.csv
  jobcast prices import index.csv -o prices.toml
  jobcast prices import ec2.json.gz savings-plans.json.gz -o prices.toml
  jobcast cost sacct.txt --prices prices.toml";

/// List EC2 instance types and their prices, or import them from AWS's Price List
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// For each pool and each ratio of memory to cores, the family whose cores are cheapest
    #[arg(long, conflicts_with_all = ["min_cores", "min_memory", "min_gpus", "max_price", "term"])]
    best: bool,
    /// List types with at least this many cores
    #[arg(long, value_name = "N", value_parser = units::parse_positive)]
    min_cores: Option<f64>,
    /// List types with at least this much memory, such as 64GiB
    #[arg(long, value_name = "SIZE", value_parser = units::parse_mib)]
    min_memory: Option<f64>,
    /// List types with at least this many GPUs
    #[arg(long, value_name = "N", value_parser = units::parse_positive)]
    min_gpus: Option<f64>,
    /// List types that cost at most this much an hour on demand
    #[arg(long, value_name = "DOLLARS", value_parser = units::parse_positive)]
    max_price: Option<f64>,
    /// The term of the committed rates: 1yr or 3yr, then _all, _partial or _no [default: 3yr_all]
    #[arg(long)]
    term: Option<Term>,
    #[command(flatten)]
    pricing: Pricing,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a price table of saved AWS Price List files
    #[command(after_help = IMPORT_EXAMPLES)]
    Import {
        /// Offer files as JSON or CSV, or the output of `aws pricing get-products`; - is standard input
        #[arg(value_name = "FILE", required = true)]
        names: Vec<String>,
        /// The table to write [default: standard output]
        #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
        output: String,
        /// Replace that file if it exists
        #[arg(long)]
        force: bool,
    },
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        if let Some(Action::Import { names, output, force }) = &self.action {
            return import(app, names, output, *force);
        }
        let mut usual = Config::default();
        usual.arch = usual.arch.filter(|_| self.best);
        let (table, config) = (self.pricing.table(app)?, self.pricing.config(app, usual)?);
        let (region, types) = table.region(config.region.as_deref())?;
        app.note(format!("prices are for {region}, from {}", table.provenance()));
        let columns = match self.best {
            true => best(&Chooser::new(&table, &config)?),
            false => self.list(types, &config),
        };
        let rows = RecordBatch::try_from_iter(columns)?;
        if rows.num_rows() == 0 {
            app.warn("no instance type passes these filters");
        }
        app.printer(None).show(rows)
    }

    fn list(&self, types: &[InstanceType], config: &Config) -> Columns {
        let enough = |has: f64, least: Option<f64>| least.is_none_or(|least| has >= least);
        let wanted = |kind: &&InstanceType| {
            config.prefixes.as_ref().is_none_or(|prefixes| kind.begins_with_any(prefixes))
                && config.arch.as_ref().is_none_or(|arch| *arch == kind.arch)
                && enough(kind.slots(config.threads_per_core), self.min_cores)
                && enough(kind.memory_mib, self.min_memory)
                && enough(kind.gpus, self.min_gpus)
                && self.max_price.is_none_or(|most| kind.on_demand <= most)
        };
        let mut types: Vec<_> = types.iter().filter(wanted).collect();
        types.sort_by(|a, b| a.family().cmp(b.family()).then(a.vcpus.total_cmp(&b.vcpus)));

        let rate = |kind: &InstanceType, plan| {
            let usual = if plan == Plan::Compute { config.compute_term } else { config.ec2_term };
            kind.rate(plan, self.term.unwrap_or(usual))
        };
        let rates = |plan| reals(types.iter().map(|kind| Some(rate(kind, plan)?.price)));
        let stand_in = |kind: &&InstanceType| match [Plan::Ec2, Plan::Compute]
            .map(|it| rate(kind, it).is_some_and(|it| it.stand_in))
        {
            [true, true] => Some("both"),
            [true, false] => Some("ec2"),
            [false, true] => Some("compute"),
            [false, false] => None,
        };
        vec![
            ("instance_type", texts(types.iter().map(|kind| kind.name.as_str()))),
            ("arch", texts(types.iter().map(|kind| kind.arch.as_str()))),
            ("cores", reals(types.iter().map(|kind| kind.cores))),
            ("vcpus", reals(types.iter().map(|kind| kind.vcpus))),
            ("memory_mib", reals(types.iter().map(|kind| kind.memory_mib))),
            ("ghz", reals(types.iter().map(|kind| kind.clock_ghz))),
            ("gpus", reals(types.iter().map(|kind| kind.gpus))),
            ("gpu_model", texts(types.iter().map(|kind| kind.gpu_model.as_deref()))),
            ("on_demand", reals(types.iter().map(|kind| kind.on_demand))),
            ("spot", reals(types.iter().map(|kind| kind.spot))),
            ("reserved", rates(Plan::Reserved)),
            ("ec2_plan", rates(Plan::Ec2)),
            ("compute_plan", rates(Plan::Compute)),
            ("stand_in", texts(types.iter().map(stand_in))),
        ]
    }
}

fn best(chooser: &Chooser) -> Columns {
    let rows = chooser.best_families();
    vec![
        ("pool", texts(rows.iter().map(|row| row.pool.name()))),
        ("gib_per_core", counts(rows.iter().map(|row| row.gib_per_core))),
        ("instance_family", texts(rows.iter().map(|row| row.largest.family()))),
        ("largest_type", texts(rows.iter().map(|row| row.largest.name.as_str()))),
        ("price_per_core", reals(rows.iter().map(|row| row.price_per_core))),
    ]
}

fn import(app: &App, names: &[String], output: &str, force: bool) -> Result {
    let mut out = Packer::new(output, app.create(output, force)?)?;
    let table: PriceTable = study::import_prices(&app.context, names)?;
    out.write_all(table.to_toml().as_bytes())?;
    out.finish()?.finish()?;
    let prices = table.regions().map(|(_, types)| types.len() as u64).sum();
    let regions = count(table.regions().count() as u64, "region");
    app.note(format!("wrote {} in {regions}", count(prices, "instance type")));
    app.note(
        "the Price List has no spot prices, so with this table all jobs run on demand, unless you \
         add `spot` to a type's prices. It has no physical cores either: for types that the \
         built-in table lacks, they follow from the family",
    );
    Ok(())
}
