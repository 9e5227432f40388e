//! `jobcast run`.

use jobcast::report::REPORT_SIGNATURE;
use jobcast::run::Run;
use jobcast::runtime::{Stage, Unit};
use jobcast::storage::{OutputFile, Signature};
use jobcast::study::StudyError;

use super::report::PageArgs;
use crate::cli::args::inputs::{self, InputArgs};
use crate::cli::args::scenario::ScenarioArgs;
use crate::cli::output::{hints, ingest, replay};
use crate::cli::{App, Result};

const EXAMPLES: &str = "\
It writes DIR/report.html, the stores DIR/observed and DIR/simulated, and DIR/metrics/QUERY.parquet.
Run again into the same folder, it reads only the logs that are new or have changed.

Examples:
  jobcast run slurm -o out                     The folder of `jobcast collect`
  jobcast run sacct.txt -o out
  jobcast run s3://logs/slurm/ -o s3://reports/nightly --cores 24576 --timezone Europe/Oslo";

/// Read logs, measure waits, run times and utilisation, set a replay beside them, and report
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// The folder or s3:// prefix for the results
    #[arg(short, long, value_name = "DIR")]
    output: String,
    /// The named queries to write beside summary; `jobcast analyze --list` has them all
    #[arg(long, value_name = "NAMES", value_delimiter = ',', default_value = "utilization")]
    metrics: Vec<String>,
    /// Start the observed store afresh, with only these inputs; refused if they lack any of its jobs
    #[arg(long)]
    rebuild: bool,
    /// Rebuild even if that drops jobs, and forget the store's options; or add a log whose options
    /// differ from those of jobs that it may repeat
    #[arg(long)]
    force: bool,
    /// Write no report.html, and leave any that is there
    #[arg(long)]
    no_report: bool,
    #[command(flatten)]
    page: PageArgs,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    inputs: InputArgs,
}

impl RunArgs {
    pub fn run(mut self, app: &App) -> Result {
        let observed = (!(self.rebuild && self.force)).then(|| format!("{}/observed", self.output));
        let observed = self.inputs.recall_with_output(app, observed.as_ref(), &self.names)?;
        self.inputs.begin_with_collection(app, observed.as_ref(), &self.names)?;
        let mut run = Run::new(self.inputs.ingest(app, &self.names)?);
        (run.ingest.rebuild, run.metrics) = (self.rebuild, self.metrics);
        run.ingest.force = self.force;
        // The store's own machine stays as it is, even if the replay uses only some of its nodes.
        let names_machine = |flag: &str| ["cores", "cluster", "scenario"].contains(&flag);
        let is_given = self.scenario.settings.iter().any(|setting| names_machine(&setting.flag));
        run.ingest.machine = self.inputs.machine.clone().filter(|_| !is_given);
        self.inputs.recall_chosen_machine()?;
        run.replay = self.scenario.replay(app, &self.inputs)?;
        run.organization = self.inputs.organization_on(run.replay.cluster.as_deref())?;
        run.timezone = self.inputs.timezone;
        let folder = app.folder(&self.output)?;
        let (page, file) = (self.page.report(run.timezone.as_ref())?, folder.join("report.html"));
        run.for_report = !self.no_report;
        let report_file = run
            .for_report
            .then(|| OutputFile::claim(file.clone(), Signature::TextMark(REPORT_SIGNATURE)))
            .transpose()?;
        let report = run.write(&app.context, &folder)?;

        if let Some(report_file) = &report_file {
            app.context.progress.begin(Stage::Reporting, None, Unit::Jobs);
            report_file.write(page.html(&report.report_inputs)?.as_bytes())?;
        }
        // The answer comes first. If its pipe is closed, the warnings still follow.
        let shown = app.printer(run.timezone.as_ref()).show(report.summary);

        match &report.replay {
            Some(replay) => replay::print_fidelity(app, replay),
            None => {
                app.warn(format!("there is no replay: {}", hints::message(&StudyError::NoSize)))
            }
        }
        ingest::print_summary(app, &report.ingest, &report.observed, run.timezone.as_ref());
        ingest::print_left_out(app, &report.observed, &run.replay.selection)?;
        report.replay.inspect(|replay| replay::print_assumptions(app, replay));
        if let Some(cores) = run.replay.cores
            && report.observed.stated_cores().is_none_or(|stated| stated == cores)
        {
            app.note("--cores is taken as the log's machine, so the observed shares too are of it");
        }
        report.notes.iter().for_each(|note| app.note(hints::sentence(note)));
        app.note(format!(
            "the jobs and metrics are in {folder} as Parquet; try `jobcast sql {}`",
            report.observed.location()
        ));
        report_file.inspect(|_| app.note(format!("the report is {file}; open it in a browser")));
        shown
    }
}
