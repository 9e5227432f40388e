//! `jobcast simulate`.

use super::inputs::{self, Inputs};
use super::machine::{self, Machine};
use super::output::Row;
use super::{App, Result, account};

const EXAMPLES: &str = "\
Examples:
  jobcast simulate store                       The log's own machine: how far can a replay be trusted?
  jobcast simulate store --cores 20000 --gpus 256 -o bigger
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
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let replay = self.machine.replay(self.inputs.selection()?);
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
            .text("policy", report.scenario.policy.name())
            .real("cores", Some(report.scenario.cores))
            .text("cores_from", report.sizing.name())
            .count("jobs", figures.jobs)
            .count("rejected", figures.rejected_jobs())
            .real("mean_wait_s", figures.simulated.mean_s)
            .real("p95_wait_s", figures.simulated.p95_s)
            .real("mean_queue_wait_s", figures.simulated.mean_queue_s)
            .real("p95_queue_wait_s", figures.simulated.p95_queue_s)
            .real("mean_bounded_slowdown", figures.mean_bounded_slowdown)
            .real("utilization_pct", figures.utilization_pct)
            .real("observed_mean_wait_s", figures.observed.mean_s)
            .real("observed_p95_wait_s", figures.observed.p95_s);
        app.printer(None).show(row.finish())
    }
}
