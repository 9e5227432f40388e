//! `jobcast simulate`.

use jobcast::study::Figure;

use crate::cli::args::inputs::{self, InputArgs};
use crate::cli::args::scenario::ScenarioArgs;
use crate::cli::output::hints;
use crate::cli::output::printer::{OutputFormat, RowBuilder};
use crate::cli::output::{ingest, replay};
use crate::cli::{App, Result};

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
pub struct SimulateArgs {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// Write the simulated jobs to this store, in place of any earlier result
    #[arg(short, long, value_name = "STORE")]
    output: Option<String>,
    /// Further figures to print, such as p99_wait_s, gpu_mean_wait_s or 'max_wait_s[short]'
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    figures: Vec<Figure>,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    inputs: InputArgs,
}

impl SimulateArgs {
    pub fn run(mut self, app: &App) -> Result {
        self.inputs.recall(app, &self.names)?;
        self.inputs.recall_chosen_machine()?;
        let mut replay = self.scenario.replay(app, &self.inputs)?;
        replay.figures = self.figures;
        let output = self.output.map(|name| app.folder(&name)).transpose()?;
        let (store, read) = self.inputs.read(app, &self.names)?;
        let report = replay.run(&app.context, &store, output.as_ref());
        report.iter().for_each(|report| replay::print_fidelity(app, report));
        read.inspect(|read| ingest::print_notes(app, read));
        let report = report?;
        ingest::print_left_out(app, &store, &replay.selection)?;
        replay::print_assumptions(app, &report);

        let figures = &report.figures;
        let row = RowBuilder::default()
            .text("policy", report.scenario.policy_name())
            .real("cores", Some(report.scenario.total_cores()))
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
        let asked = replay.figures.iter().map(ToString::to_string);
        let mut names = vec!["mean_wait_s".to_owned(), "p95_wait_s".to_owned()];
        asked.for_each(|name| names.extend((!names.contains(&name)).then_some(name)));
        let ranges =
            names.iter().filter_map(|name| Some((name, report.forecast.as_ref()?.range(name)?)));
        let row = ranges.fold(row, |row, (name, range)| {
            row.real(&format!("forecast_{name}"), Some(range.value))
                .real(&format!("low_{name}"), Some(range.low))
                .real(&format!("high_{name}"), Some(range.high))
        });
        app.printer(None).show(row.finish())?;
        if app.format == OutputFormat::Table && figures.estimated_node_kwh.is_some() {
            app.note(hints::NODE_KWH);
        }
        if app.format == OutputFormat::Table && !figures.waited_s.is_empty() {
            app.note(hints::RESERVATION_CAUSE);
        }
        Ok(())
    }
}
