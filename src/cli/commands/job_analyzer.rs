//! `jobcast job-analyzer`.

use std::path::PathBuf;

use jobcast::hcs::{
    self, HOURLY_STATS_CSV, HOURLY_STATS_XLSX, HcsLayout, SUMMARY_STATS_CSV, SchedulerQuery,
};
use jobcast::study::Cost;

use crate::cli::args::hcs::{HcsArgs, output_file};
use crate::cli::args::units::parse_amount;
use crate::cli::output::hints::sentence;
use crate::cli::output::printer::RowBuilder;
use crate::cli::{App, CliError, Result};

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
pub struct JobAnalyzerArgs {
    #[command(subcommand)]
    source: AnalyzerSource,
    #[command(flatten)]
    shared: HcsArgs,
}

#[derive(clap::Subcommand)]
#[command(rename_all = "snake_case")]
enum AnalyzerSource {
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

impl JobAnalyzerArgs {
    pub fn run(self, app: &App) -> Result {
        let Self { source, mut shared } = self;
        let file = match &source {
            AnalyzerSource::Csv { file } => Some(file),
            AnalyzerSource::Slurm { file, .. } | AnalyzerSource::Accelerator { file, .. } => {
                file.as_ref()
            }
            _ => None,
        };
        let mut cost = shared.build_cost(app, file)?;
        let (input, query) = match source {
            AnalyzerSource::Csv { file } => (Some(file), None),
            AnalyzerSource::Lsf { folder, memory } => {
                cost.config.default_mem_mib = memory * 1024.0;
                let folder = globset::escape(folder.trim_end_matches('/'));
                (Some(format!("{folder}/lsb.acct*")), None)
            }
            AnalyzerSource::Slurm { file, dump, root } => {
                let query = SchedulerQuery::slurm(root.as_deref(), cost.selection.window);
                (file, dump.map(|dump| (query, "--sacct-output-file", dump)))
            }
            AnalyzerSource::Accelerator { file, dump, memory } => {
                cost.config.default_mem_mib = memory * 1024.0;
                cost.config.memory_headroom = hcs::ACCELERATOR_MEMORY_HEADROOM;
                (file, dump.map(|dump| (SchedulerQuery::accelerator(), "--sql-output-file", dump)))
            }
            AnalyzerSource::HourlyStats => {
                return run_on_earlier_results(app, &shared, &cost, None);
            }
            AnalyzerSource::HourlyStatsCsv { file } => {
                return run_on_earlier_results(app, &shared, &cost, Some(&file));
            }
        };
        let input = input.or(query.as_ref().map(|(.., dump)| dump.clone()));
        let input = input.expect("one of the two flags is required");
        let mut folder = shared.prepare(app, &cost, &input)?;
        if let Some((query, flag, dump)) = query {
            folder.write_with(&output_file(app, flag, &dump)?, |mut upload| {
                query.run(&app.context, &mut upload).map(|()| (upload, ()))
            })?;
        }
        shared.run(app, (&cost, HcsLayout::Analyzer), input, folder)
    }
}

/// Writes results from those of an earlier run: the given `hourly_stats.csv`, or else the files in
/// the output folder.
fn run_on_earlier_results(app: &App, shared: &HcsArgs, cost: &Cost, file: Option<&str>) -> Result {
    if shared.output_csv.is_some() || shared.commit.is_some() {
        return Err(CliError::usage("--output-csv and --commit need a source that has the jobs"));
    }
    let mut folder = shared.folder(app)?;
    folder.claim(&folder.file(HOURLY_STATS_XLSX))?;
    let jobs = file.is_none().then(|| hcs::read_hourly_files(&app.context, &folder, cost));
    let selection = cost.effective_selection();
    let (stats, ignored) = match jobs.transpose()?.flatten() {
        Some(stats) => {
            folder.claim(&folder.file(SUMMARY_STATS_CSV))?;
            folder.write(HOURLY_STATS_CSV, &hcs::hourly_stats_csv(&stats, HcsLayout::Analyzer))?;
            folder.write(SUMMARY_STATS_CSV, &hcs::summary_stats_csv(&stats))?;
            (stats, selection.filter.is_some().then_some("filters"))
        }
        None => {
            let file = file
                .map_or(Ok(folder.file(HOURLY_STATS_CSV)), |it| app.context.storage.locate(it))?;
            let ignored = (!selection.is_everything()).then_some("window and filters");
            (hcs::read_hourly_stats_csv(&file, cost)?, ignored)
        }
    };
    stats.notes.iter().for_each(|note| app.note(sentence(note)));
    if let Some(what) = ignored {
        app.warn(format!("the {what} cannot be applied to this source, and have no effect"));
    }
    shared.write_workbook(app, &stats, &mut folder)?;
    let [on_demand, spot] = [&stats.list_cost(), &stats.spot_cost].map(|it| it.iter().sum::<f64>());
    let row = RowBuilder::default()
        .count("hours", stats.hours() as u64)
        .real("total_cost", Some(on_demand + spot))
        .real("on_demand_cost", Some(on_demand))
        .real("spot_cost", Some(spot));
    app.printer(None).show(row.finish())
}
