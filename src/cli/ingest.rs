//! `jobcast ingest`.

use super::inputs::{self, Inputs};
use super::output::Row;
use super::remote::Remote;
use super::{App, Result, account};

const EXAMPLES: &str = "\
Examples:
  jobcast ingest sacct.txt -o store --timezone America/Chicago
  jobcast ingest 's3://logs/slurm/2024-*.gz' -o s3://logs/store
  TZ=UTC sacct -aPD -S now-2days -o ALL | jobcast ingest - -o store";

/// Read logs into a store of sorted Parquet, or add to one what is new
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// The store: a folder or an s3:// prefix
    #[arg(short, long, value_name = "STORE")]
    output: String,
    /// Start the store afresh, with only these inputs
    #[arg(long)]
    rebuild: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub remote: Remote,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let mut ingest = self.inputs.ingest(app, &self.names)?;
        (ingest.selection, ingest.rebuild) = (self.inputs.selection()?, self.rebuild);
        let (store, report) = ingest.write(&app.context, &app.folder(&self.output)?)?;
        account::tell(app, &report, &store, self.inputs.timezone.as_ref());
        let row = Row::default()
            .count("files", report.files)
            .count("ran", report.added.ran)
            .count("never_started", report.added.never_started)
            .count("live", report.added.live)
            .count("steps", report.tally.steps)
            .count("not_jobs", report.tally.not_jobs)
            .count("duplicates", report.duplicates)
            .count("outside_window", report.outside)
            .count("rejected", report.rejected);
        app.printer(None).show(row.finish())
    }
}
