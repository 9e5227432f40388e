//! `jobcast cost`.

use std::io::Write;

use jobcast::cloud::{Commit, Config, MemoryBasis, NameFilter, Term};
use jobcast::job::{Micros, SECOND};
use jobcast::study::{Cost, CostModel, HourlyStats};

use super::bill::Show;
use super::elastic::ElasticFlags;
use super::inputs::{self, Inputs};
use super::pricing::{self, Pricing};
use super::{App, Failure, Result, units};

const EXAMPLES: &str = "\
With no --config, jobs get x86 types only, and a job pays for at least 60 seconds.

Examples:
  jobcast cost sacct.txt                       What these jobs would cost on EC2, and in a year
  jobcast cost store --commit best             The same with the cheapest Savings Plans
  jobcast cost store --region eu-west-1 --memory used --show families
  jobcast cost store --model elastic --share-instances --workbook cost.xlsx
  jobcast cost store --model elastic --owned count=40,cores=64,price=0.9 --burst-after 30m
  jobcast cost jobs.csv --config config.yml --prices instance_type_info.json
  jobcast cost store -o priced && jobcast sql priced -c 'select account, sum(cost) from jobs group by 1'";

/// Work out what the jobs would cost on AWS EC2
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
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
    /// How jobs come by instances
    #[arg(long, value_enum, default_value_t)]
    model: Model,
    /// What to print
    #[arg(long, value_enum, value_name = "TABLE", default_value_t)]
    show: Show,
    #[command(flatten)]
    pricing: Pricing,
    /// The same as --families, for jobs with GPUs: g6e,p5 [default: any type with enough GPUs]
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',', help_heading = "Instances")]
    gpu_families: Option<Vec<String>>,
    /// Which of a job's figures is the memory that it needs
    #[arg(long, value_enum, default_value_t, help_heading = "Instances")]
    memory: Memory,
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
    term: Option<Term>,
    #[command(flatten)]
    inputs: Inputs,
    /// Keep the queues whose names begin with a match of these patterns; -PATTERN drops them
    #[arg(long, value_name = "REGEXES", value_parser = parse_names, allow_hyphen_values = true, help_heading = "Choosing jobs")]
    queues: Option<NameFilter>,
    /// The same for projects, or accounts
    #[arg(long, value_name = "REGEXES", value_parser = parse_names, allow_hyphen_values = true, help_heading = "Choosing jobs")]
    projects: Option<NameFilter>,
    #[command(flatten)]
    elastic: ElasticFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Model {
    /// Each job on instances of its own, for just the time that it ran
    #[default]
    PerJob,
    /// A cluster that launches instances as jobs arrive, and pays for their boot and idle time
    Elastic,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Memory {
    #[default]
    Requested,
    Used,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let cost = self.request(app)?;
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
        pricing::tell(app, &report, zone);
        if let Some(mut file) = workbook {
            file.write_all(&jobcast::report::workbook(&HourlyStats::of(&report))?)?;
            file.finish()?;
        }
        app.printer(zone).show(self.show.table(&report)?)
    }

    fn request(&self, app: &App) -> Result<Cost> {
        if matches!(self.show, Show::Commitments) && self.commit.is_none() {
            return Err(Failure::usage("--show commitments needs --commit, such as --commit best"));
        }
        let selection = self.inputs.selection()?;
        let mut config = self.pricing.config(app, Config::default())?;
        config.gpu_prefixes = self.gpu_families.clone();
        config.memory = match self.memory {
            Memory::Requested => MemoryBasis::Requested,
            Memory::Used => MemoryBasis::Used,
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
        config.check().map_err(Failure::usage)?;

        let mut cost = Cost::new(self.pricing.table(app)?);
        (cost.config, cost.selection, cost.commit) = (config, selection, self.commit.clone());
        cost.model = match self.model {
            Model::PerJob if self.elastic == ElasticFlags::default() => CostModel::PerJob,
            Model::PerJob => {
                return Err(Failure::usage("the flags of the elastic model need --model elastic"));
            }
            Model::Elastic => CostModel::Elastic(self.elastic.cluster(&mut cost.config)?),
        };
        Ok(cost)
    }
}

/// Regular expressions with commas between them, as HCS's flags have.
pub fn parse_names(text: &str) -> std::result::Result<NameFilter, String> {
    NameFilter::new(text.split(',')).map_err(|error| error.to_string())
}
