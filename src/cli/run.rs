//! `jobcast run`.

use jobcast::report::MARK;
use jobcast::store::Unit;
use jobcast::study::{OwnFile, Run, StudyError};

use super::inputs::{self, Inputs};
use super::machine::{self, Machine};
use super::report::Page;
use super::{App, Result, account};

const EXAMPLES: &str = "\
It writes DIR/report.html, the stores DIR/observed and DIR/simulated, and DIR/metrics/QUERY.parquet.
Run again into the same folder, it reads only the logs that are new or have changed.

Examples:
  jobcast run sacct.txt -o out
  jobcast run s3://logs/slurm/ -o s3://reports/nightly --cores 24576 --timezone Europe/Oslo";

/// Read logs, measure waits, run times and utilisation, set a replay beside them, and report
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "INPUT", required = true, help = inputs::HELP)]
    names: Vec<String>,
    /// The folder or s3:// prefix for the results
    #[arg(short, long, value_name = "DIR")]
    output: String,
    /// The named queries to write beside summary; `jobcast analyze --list` has them all
    #[arg(long, value_name = "NAMES", value_delimiter = ',', default_value = "utilization")]
    metrics: Vec<String>,
    /// Start the observed store afresh, with only these inputs
    #[arg(long)]
    rebuild: bool,
    /// Write no report.html, and leave any that is there
    #[arg(long)]
    no_report: bool,
    #[command(flatten)]
    page: Page,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let mut run = Run::new(self.inputs.ingest(app, &self.names)?);
        (run.ingest.rebuild, run.metrics) = (self.rebuild, self.metrics);
        run.replay = self.machine.replay(app, &self.inputs)?;
        run.timezone = self.inputs.timezone;
        let folder = app.folder(&self.output)?;
        let (page, file) = (self.page.report(run.timezone.as_ref())?, folder.join("report.html"));
        run.for_report = !self.no_report;
        let own = run.for_report.then(|| OwnFile::claim(file.clone(), MARK)).transpose()?;
        let report = run.write(&app.context, &folder)?;

        match &report.replay {
            Some(replay) => machine::tell_trust(app, replay),
            None => app.warn(format!("there is no replay: {}", StudyError::NoSize)),
        }
        account::tell(app, &report.ingest, &report.observed, run.timezone.as_ref());
        account::selection(app, &report.observed, &run.replay.selection)?;
        report.replay.inspect(|replay| machine::tell_assumptions(app, replay));
        if run.replay.cores.is_some() && report.observed.stated_cores().is_none() {
            app.note("the log states no size, so the observed shares too are of --cores");
        }
        report.notes.iter().for_each(|note| app.note(note));
        // Before the summary is printed, which ends the command if nobody reads it.
        if let Some(own) = &own {
            app.context.progress.begin("Reporting", None, Unit::Jobs);
            own.write(&page.html(&report.evidence)?)?;
        }
        app.printer(run.timezone.as_ref()).show(report.summary)?;
        app.note(format!(
            "the jobs and metrics are in {folder} as Parquet; try `jobcast sql {}`",
            report.observed.location()
        ));
        own.inspect(|_| app.note(format!("the report is {file}; open it in a browser")));
        Ok(())
    }
}
