//! `jobcast job-analyzer`.

use std::path::PathBuf;

use jobcast::study::{Cost, HcsLayout, HourlyStats, SchedulerQuery};

use super::hcs::{self, HOURLY, Shared, TOTALS, WORKBOOK};
use super::output::Row;
use super::units::parse_amount;
use super::{App, Failure, Result};

/// What HCS adds to the memory that an Accelerator job used, if it asked for none.
const ACCELERATOR_HEADROOM: f64 = 1.1;

const EXAMPLES: &str = "\
It writes hourly_stats.csv, summary.csv, summary_stats.csv and hourly_stats.xlsx in HCS's layouts.
Without --config and --prices it reads config.yml and instance_type_info.json in the current folder
if they are there, and otherwise takes HCS's stock choices and the built-in prices.

Examples:
  jobcast job-analyzer csv --input-csv jobs.csv
  jobcast job-analyzer --output-csv jobs.csv lsf --logfile-dir logdir --default-max-mem-gb 4
  jobcast job-analyzer --starttime 2024-01-01T00:00:00 --commit best slurm --sacct-output-file sacct.txt";

/// Price each job, with the command line and files of hpc-cost-simulator's (HCS's) JobAnalyzer.py
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, infer_long_args = true, args_override_self = true)]
#[command(subcommand_value_name = "SOURCE", subcommand_help_heading = "Sources")]
pub struct Args {
    #[command(subcommand)]
    source: Source,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Subcommand)]
#[command(rename_all = "snake_case")]
enum Source {
    /// HCS's job CSV
    Csv {
        /// The file; any other log or store will do too
        #[arg(long = "input-csv", value_name = "FILE")]
        file: String,
    },
    /// LSF's accounting files
    Lsf {
        /// The folder of the files lsb.acct*
        #[arg(long = "logfile-dir", value_name = "DIR")]
        folder: String,
        /// The least memory of a job that asked for none
        #[arg(long = "default-max-mem-gb", value_name = "GB", default_value_t = 0.0, value_parser = parse_amount)]
        memory: f64,
    },
    /// Slurm's sacct
    Slurm {
        /// What sacct printed earlier
        #[arg(long = "sacct-input-file", value_name = "FILE", required_unless_present = "dump")]
        file: Option<String>,
        /// Run sacct now, and keep what it prints here
        #[arg(long = "sacct-output-file", value_name = "FILE", conflicts_with = "file")]
        dump: Option<String>,
        /// The folder that holds bin/sacct [default: sacct is on the PATH]
        #[arg(long = "slurm-root", value_name = "DIR")]
        root: Option<PathBuf>,
    },
    /// Altair Accelerator's vovsql_query
    Accelerator {
        /// What the query printed earlier
        #[arg(long = "sql-input-file", value_name = "FILE", required_unless_present = "dump")]
        file: Option<String>,
        /// Run `nc cmd vovsql_query` now, and keep what it prints here
        #[arg(long = "sql-output-file", value_name = "FILE", conflicts_with = "file")]
        dump: Option<String>,
        /// The least memory of a job that asked for none
        #[arg(long = "default-mem-gb", value_name = "GB", default_value_t = 0.0, value_parser = parse_amount)]
        memory: f64,
    },
    /// The hourly-files that HCS left in --output-dir, or else the hourly_stats.csv there
    HourlyStats,
    /// An earlier hourly_stats.csv, of which to make the workbook
    HourlyStatsCsv {
        /// The file
        #[arg(long = "input-hourly-stats-csv", value_name = "FILE")]
        file: String,
    },
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let Self { source, mut shared } = self;
        let mut cost = shared.request(app)?;
        let (input, query) = match source {
            Source::Csv { file } => (Some(file), None),
            Source::Lsf { folder, memory } => {
                cost.config.default_mem_mib = memory * 1024.0;
                let folder = globset::escape(folder.trim_end_matches('/'));
                (Some(format!("{folder}/lsb.acct*")), None)
            }
            Source::Slurm { file, dump, root } => {
                let query = SchedulerQuery::slurm(root.as_deref(), cost.selection.window);
                (file, dump.map(|dump| (query, "--sacct-output-file", dump)))
            }
            Source::Accelerator { file, dump, memory } => {
                cost.config.default_mem_mib = memory * 1024.0;
                cost.config.memory_headroom = ACCELERATOR_HEADROOM;
                (file, dump.map(|dump| (SchedulerQuery::accelerator(), "--sql-output-file", dump)))
            }
            Source::HourlyStats => return resume(app, &shared, &cost, None),
            Source::HourlyStatsCsv { file } => return resume(app, &shared, &cost, Some(&file)),
        };
        let input = input.or(query.as_ref().map(|(.., dump)| dump.clone()));
        let input = input.expect("one of the two flags is required");
        let mut folder = shared.prepare(app, &cost, &input)?;
        if let Some((query, flag, dump)) = query {
            folder.write_with(&hcs::file(app, flag, &dump)?, |mut upload| {
                query.run(&app.context, &mut upload).map(|()| (upload, ()))
            })?;
        }
        shared.run(app, (&cost, HcsLayout::Analyzer), input, folder)
    }
}

/// Makes the results of what an earlier run left: the given `hourly_stats.csv`, or the folder's files.
fn resume(app: &App, shared: &Shared, cost: &Cost, file: Option<&str>) -> Result {
    if shared.output_csv.is_some() || shared.commit.is_some() {
        return Err(Failure::usage("--output-csv and --commit need a source that has the jobs"));
    }
    let mut folder = shared.folder(app)?;
    folder.claim(&folder.file(WORKBOOK))?;
    let jobs = file.is_none().then(|| HourlyStats::from_hourly_files(&app.context, &folder, cost));
    let kept = cost.kept();
    let (stats, ignored) = match jobs.transpose()?.flatten() {
        Some(stats) => {
            folder.claim(&folder.file(TOTALS))?;
            folder.write(HOURLY, &stats.hourly_csv(HcsLayout::Analyzer))?;
            folder.write(TOTALS, &stats.summary_stats_csv())?;
            (stats, kept.filter.is_some().then_some("filters"))
        }
        None => {
            let file = file.map_or(Ok(folder.file(HOURLY)), |it| app.context.storage.locate(it))?;
            let ignored = (!kept.is_everything()).then_some("window and filters");
            (HourlyStats::from_hourly_csv(&file, cost)?, ignored)
        }
    };
    stats.notes.iter().for_each(|note| app.note(note));
    if let Some(what) = ignored {
        app.warn(format!("the {what} cannot be applied to this source, and have no effect"));
    }
    shared.write_workbook(app, &stats, &mut folder)?;
    let [on_demand, spot] = [&stats.list_cost(), &stats.spot_cost].map(|it| it.iter().sum::<f64>());
    let row = Row::default()
        .count("hours", stats.hours() as u64)
        .real("total_cost", Some(on_demand + spot))
        .real("on_demand_cost", Some(on_demand))
        .real("spot_cost", Some(spot));
    app.printer(None).show(row.finish())
}
