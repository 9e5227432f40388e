//! `jobcast cost`.

use std::io::Write;

use jobcast::cloud::{Commit, CommitmentTerm, Config, MemoryBasis, NameFilter};
use jobcast::job::{Micros, SECOND};
use jobcast::study::{Cost, CostModel, HourlyStats, OwnedSite};

use crate::cli::args::elastic::ElasticArgs;
use crate::cli::args::inputs::InputArgs;
use crate::cli::args::pricing::{PricingArgs, parse_name_filter};
use crate::cli::args::scenario::{ReplayBuilder, Setting};
use crate::cli::args::{inputs, units};
use crate::cli::output::bill::{BillTable, print_notes};
use crate::cli::{App, CliError, Result};

const EXAMPLES: &str = "\
With no --config, jobs get x86 types only, and a job pays for at least 60 seconds.

Examples:
  jobcast cost sacct.txt                       What these jobs would cost on EC2, and in a year
  jobcast cost store --commit best             The same with the cheapest Savings Plans
  jobcast cost store --region eu-west-1 --memory used --show families
  jobcast cost store --model elastic --share-instances --workbook cost.xlsx
  jobcast cost store --model elastic --owned count=40,cores=64,price=0.9 --burst-after 30m
  jobcast cost store --cluster site/ --running-price 0.4 --burst-after 4h --discount 15%
  jobcast cost jobs.csv --config config.yml --prices instance_type_info.json
  jobcast cost store -o priced && jobcast sql priced -c 'select account, sum(cost) from jobs group by 1'";

/// Work out what the jobs would cost in the cloud, alone or beside your own nodes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CostArgs {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// Write each job with its instance type, pool and cost to this store, in place of any earlier result
    #[arg(short, long, value_name = "STORE")]
    output: Option<String>,
    /// Write the bill to this Excel workbook, in which commitments can be tried
    #[arg(long, value_name = "FILE")]
    workbook: Option<String>,
    /// Replace that file if it exists
    #[arg(long, requires = "workbook")]
    force: bool,
    /// How instances are assigned to jobs [default: per-job, or elastic with --cluster]
    #[arg(long, value_enum)]
    model: Option<CostModelArg>,
    /// What to print
    #[arg(long, value_enum, value_name = "TABLE", default_value_t)]
    show: BillTable,
    #[command(flatten)]
    pricing: PricingArgs,
    /// The same as --families, for jobs with GPUs: g6e,p5 [default: the job's model or better]
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',', help_heading = "Instances")]
    gpu_families: Option<Vec<String>>,
    /// Which of a job's figures is the memory that it needs
    #[arg(long, value_enum, default_value_t, help_heading = "Instances")]
    memory: MemoryBasisArg,
    /// How many times as fast as the log's machine an instance runs a job
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = units::parse_positive, help_heading = "Instances")]
    speed: f64,
    /// Jobs that run for less than this may use spot; 0 allows none [default: 60]
    #[arg(long, value_name = "MINUTES", help_heading = "Buying")]
    spot_minutes: Option<u32>,
    /// Buy Savings Plans: best, or dollars an hour for Compute and for families, as compute=60,c7a=12.5
    #[arg(long, value_name = "AMOUNTS", help_heading = "Buying")]
    commit: Option<Commit>,
    /// Their term and upfront payment: 1yr or 3yr, then _all, _partial or _no [default: 3yr_all]
    #[arg(long, help_heading = "Buying")]
    term: Option<CommitmentTerm>,
    #[command(flatten)]
    inputs: InputArgs,
    /// Keep the queues whose names begin with a match of these patterns; -PATTERN drops them
    #[arg(long, value_name = "REGEXES", value_parser = parse_name_filter, allow_hyphen_values = true, help_heading = "Choosing jobs")]
    queues: Option<NameFilter>,
    /// The same for projects, or accounts
    #[arg(long, value_name = "REGEXES", value_parser = parse_name_filter, allow_hyphen_values = true, help_heading = "Choosing jobs")]
    projects: Option<NameFilter>,
    #[command(flatten)]
    elastic: ElasticArgs,
    /// The site's own nodes and rules, which jobs try before they burst to the cloud
    #[arg(long, value_name = "PATH")]
    cluster: Vec<String>,
    /// The policy on those nodes [default: as in `simulate`]
    #[arg(long, requires = "cluster", ignore_case = true, value_parser = clap::builder::PossibleValuesParser::new(<jobcast::sim::PolicyKind as strum::VariantNames>::VARIANTS))]
    policy: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CostModelArg {
    /// Each job on instances of its own, for just the time that it ran
    PerJob,
    /// A cluster that launches instances as jobs arrive, and pays for their boot and idle time
    Elastic,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum MemoryBasisArg {
    #[default]
    Requested,
    Used,
}

impl CostArgs {
    pub fn run(mut self, app: &App) -> Result {
        self.inputs.recall(app, &self.names)?;
        let cost = self.to_cost(app)?;
        let output = self.output.as_deref().map(|name| app.folder(name)).transpose()?;
        cost.validate(output.as_ref())?;
        let workbook =
            self.workbook.as_ref().map(|name| app.create(name, self.force)).transpose()?;
        let store = self.inputs.open(app, &self.names)?;
        let report = cost.run(&app.context, &store, output.as_ref())?;

        let zone = self.inputs.timezone.as_ref();
        if let (clusters @ 2.., None) = (store.clusters().len(), &cost.selection.filter) {
            app.note(format!("{clusters} clusters are priced together; --where chooses one"));
        }
        print_notes(app, &report, zone);
        // The bill is printed even if it is too large for a workbook.
        let is_printed = self.workbook.as_deref() != Some("-");
        let shown = is_printed.then(|| app.printer(zone).show(self.show.table(&report)?));
        if let Some(mut file) = workbook {
            file.write_all(&jobcast::report::workbook(&HourlyStats::of(&report))?)?;
            file.finish()?;
        }
        shown.unwrap_or(Ok(()))
    }

    fn to_cost(&self, app: &App) -> Result<Cost> {
        if matches!(self.show, BillTable::Commitments) && self.commit.is_none() {
            return Err(CliError::usage(
                "--show commitments needs --commit, such as --commit best",
            ));
        }
        let selection = self.inputs.selection()?;
        let mut config = self.pricing.config(app, Config::default())?;
        config.gpu_prefixes = self.gpu_families.clone();
        config.memory = match self.memory {
            MemoryBasisArg::Requested => MemoryBasis::Requested,
            MemoryBasisArg::Used => MemoryBasis::Used,
        };
        config.speed = self.speed;
        if let Some(minutes) = self.spot_minutes {
            config.spot_limit = Micros::from(minutes) * 60 * SECOND;
        }
        if let Some(term) = self.term {
            (config.ec2_term, config.compute_term) = (term, term);
        }
        config.queues = self.queues.clone().unwrap_or(config.queues);
        config.projects = self.projects.clone().unwrap_or(config.projects);
        config.check().map_err(CliError::usage)?;

        let mut cost = Cost::new(self.pricing.table(app)?);
        (cost.config, cost.selection, cost.commit) = (config, selection, self.commit.clone());
        let site = self.site(app)?;
        let natural = if site.is_some() { CostModelArg::Elastic } else { CostModelArg::PerJob };
        cost.model = match self.model.unwrap_or(natural) {
            CostModelArg::PerJob if self.elastic == ElasticArgs::default() && site.is_none() => {
                CostModel::PerJob
            }
            CostModelArg::PerJob => {
                return Err(CliError::usage("the flags of the elastic model need --model elastic"));
            }
            CostModelArg::Elastic => {
                let mut cluster = self.elastic.cluster(&mut cost.config, site.is_some())?;
                cluster.site = site.map(Box::new);
                CostModel::Elastic(cluster)
            }
        };
        Ok(cost)
    }

    fn site(&self, app: &App) -> Result<Option<OwnedSite>> {
        if self.cluster.is_empty() {
            return Ok(None);
        }
        let setting = |flag: &str, value: &String| Setting {
            flag: flag.to_owned(),
            entry: None,
            values: vec![value.clone()],
            is_list: false,
        };
        let files = self.cluster.iter().map(|name| setting("cluster", name));
        let settings =
            Vec::from_iter(files.chain(self.policy.iter().map(|it| setting("policy", it))));
        let scenario = ReplayBuilder::new(app, &self.inputs).replay(&settings)?.scenario;
        let mut site = OwnedSite::new(scenario);
        site.prices = self.elastic.running_prices();
        Ok(Some(site))
    }
}
