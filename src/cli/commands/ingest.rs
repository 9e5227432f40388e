//! `jobcast ingest`.

use jobcast::store::LogMachine;

use crate::cli::args::collected::read_machine;
use crate::cli::args::inputs::{self, InputArgs};
use crate::cli::args::remote::RemoteArgs;
use crate::cli::args::units;
use crate::cli::output::ingest;
use crate::cli::output::printer::RowBuilder;
use crate::cli::{App, CliError, Result};

const EXAMPLES: &str = "\
Examples:
  jobcast ingest sacct.txt -o store --timezone America/Chicago
  jobcast ingest 's3://logs/slurm/2024-*.gz' -o s3://logs/store
  jobcast ingest sacct.txt -o store --cluster slurm.conf

The store remembers the time zone, the cluster's name, the other reading options and the machine.
Give an option another value, and the files that you name are read again and their rows replaced.";

/// Read logs into a store of sorted Parquet, or add to one what is new
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct IngestArgs {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// The store: a folder or an s3:// prefix
    #[arg(short, long, value_name = "STORE")]
    output: String,
    /// Start the store afresh, with only these inputs; refused if they lack any of its jobs
    #[arg(long)]
    rebuild: bool,
    /// Rebuild even if that drops jobs, and forget the store's options; or add a log whose options
    /// differ from those of jobs that it may repeat
    #[arg(long)]
    force: bool,
    /// Cores in the machine that the jobs ran on
    #[arg(long, value_name = "N", value_parser = units::parse_positive, help_heading = "The machine")]
    cores: Option<f64>,
    /// Its nodes and rules: TOML, Slurm's files, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "cores", help_heading = "The machine")]
    cluster: Vec<String>,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    pub remote: RemoteArgs,
}

impl IngestArgs {
    pub fn run(mut self, app: &App) -> Result {
        if let Some(log) = inputs::log_of_run(app, &self.output) {
            let why =
                format!("{} is the folder of a run; to add to its log, give -o {log}", self.output);
            return Err(CliError::usage(why));
        }
        let store = (!(self.rebuild && self.force)).then_some(&self.output);
        self.inputs.recall_with_output(app, store, &self.names)?;
        let mut ingest = self.inputs.ingest(app, &self.names)?;
        (ingest.selection, ingest.rebuild) = (self.inputs.selection()?, self.rebuild);
        (ingest.force, ingest.machine) = (self.force, self.machine(app)?.or(ingest.machine));
        let (store, report) = ingest.write(&app.context, &app.folder(&self.output)?)?;
        ingest::print_summary(app, &report, &store, self.inputs.timezone.as_ref());
        if report.machine_unused {
            app.warn("the machine is not remembered; give it with the logs of one cluster");
        }
        let row = RowBuilder::default()
            .count("files", report.files)
            .count("ran", report.added.ran)
            .count("never_started", report.added.never_started)
            .count("live", report.added.live)
            .count("steps", report.log_counts.steps)
            .count("not_jobs", report.log_counts.not_jobs)
            .count("duplicates", report.duplicates)
            .count("outside_window", report.outside)
            .count("rejected", report.rejected);
        app.printer(None).show(row.finish())
    }

    fn machine(&self, app: &App) -> Result<Option<LogMachine>> {
        if self.cluster.is_empty() {
            return Ok(self.cores.map(LogMachine::new));
        }
        read_machine(app, &self.cluster, self.inputs.timezone.as_ref())
    }
}
