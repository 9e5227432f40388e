//! `jobcast simulate`.

use jobcast::study::Figure;

use super::inputs::{self, Inputs};
use super::machine::{self, Machine};
use super::output::Row;
use super::{App, Result, account};

const EXAMPLES: &str = "\
Examples:
  jobcast simulate store                       The log's own machine: how far can a replay be trusted?
  jobcast simulate store --cores 20000 --gpus 256 -o bigger
  jobcast simulate store --cluster slurm.conf --nodes gpu=+8 --load 1.2 --explain
  jobcast simulate store --scenario next-year.toml --order fair-share
  jobcast simulate trace.swf.gz --policy fcfs --from 1997-01-01 --to 1997-02-01";

/// Replay the jobs on a machine of a chosen size, under a chosen policy
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// Write the simulated jobs to this store, in place of any earlier result
    #[arg(short, long, value_name = "STORE")]
    output: Option<String>,
    /// Further figures to print, such as p99_wait_s, gpu_mean_wait_s or 'max_wait_s[short]'
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    figures: Vec<Figure>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let mut replay = self.machine.replay(app, &self.inputs)?;
        replay.figures = self.figures;
        let output = self.output.map(|name| app.folder(&name)).transpose()?;
        let (store, read) = self.inputs.ingest(app, &self.names)?.open(&app.context)?;
        let report = replay.run(&app.context, &store, output.as_ref());
        report.iter().for_each(|report| machine::tell_trust(app, report));
        read.inspect(|read| account::caveats(app, read));
        let report = report?;
        account::selection(app, &store, &replay.selection)?;
        machine::tell_assumptions(app, &report);

        let figures = &report.figures;
        let row = Row::default()
            .text("policy", report.scenario.policy_name())
            .real("cores", Some(report.scenario.cores))
            .text("cores_from", report.sizing.name())
            .count("jobs", figures.jobs)
            .count("rejected", figures.rejected_jobs());
        let named = figures.named();
        let amounts =
            named.iter().filter(|(name, _)| !["jobs", "rejected"].contains(&name.as_str()));
        let row = amounts
            .fold(row, |row, (name, value)| row.real(name, *value))
            .real("observed_mean_wait_s", figures.observed.mean_s)
            .real("observed_p95_wait_s", figures.observed.p95_s)
            .real("median_start_error_s", figures.median_start_error_s)
            .real("wait_correlation", figures.wait_correlation);
        app.printer(None).show(row.finish())
    }
}
