//! `jobcast report`.

use std::io::Write;

use jiff::tz::TimeZone;
use jobcast::job::{Window, parse_instant};
use jobcast::report::{MARK, Report};
use jobcast::study::{Evidence, OwnFile, StudyError};

use super::inputs::Inputs;
use super::scope::Size;
use super::{App, Failure, Result, account, units};

const EXAMPLES: &str = "\
The page is one file that opens offline. With a name that ends in .svg, only the schedule is drawn.

Examples:
  jobcast report sacct.txt                            What happened, as report.html
  jobcast report out bigger plan costs -o case.html   A run, a replay, a plan and its cloud cost
  jobcast report out --from 2024-03-01 --to 2024-04-01 --title 'March on Saga' -o march.html
  jobcast report out --from 2024-03-05 --to 2024-03-06 -o tuesday.svg";

/// Make one HTML page from logs, replays, sweeps, plans and costs; or draw the schedule as SVG
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Logs, stores, and what run, simulate, sweep, plan and cost have written with -o
    #[arg(value_name = "INPUT", required = true)]
    names: Vec<String>,
    /// The file to write, which ends in .html or .svg; - is the page on standard output
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: String,
    /// Replace that file even if jobcast did not write it
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    page: Page,
    #[command(flatten)]
    size: Size,
    #[command(flatten)]
    inputs: Inputs,
}

/// The flags that shape a report, which `run` takes too.
#[derive(clap::Args)]
pub struct Page {
    /// The report's heading [default: Cluster report, with the cluster's name]
    #[arg(long, value_name = "TEXT", help_heading = "The report")]
    title: Option<String>,
    /// Where the picture of the schedule begins [default: all of a small log, or around the
    /// longest queue of a large one]
    #[arg(long, value_name = "TIME", help_heading = "The report")]
    schedule_from: Option<String>,
    /// Where that picture ends
    #[arg(long, value_name = "TIME", help_heading = "The report")]
    schedule_to: Option<String>,
    /// The cores of a node in that picture [default: the most that each held at once]
    #[arg(long, value_name = "N", value_parser = units::parse_positive, help_heading = "The report")]
    cores_per_node: Option<f64>,
}

impl Page {
    pub fn report(&self, zone: Option<&TimeZone>) -> Result<Report> {
        let instant = |flag: &str, text: &Option<String>| {
            let parse = |text| parse_instant(text, zone.unwrap_or(&TimeZone::UTC));
            let instant = text.as_deref().map(parse).transpose();
            instant.map_err(|error| Failure::usage(format!("{flag}: {error}")))
        };
        let from = instant("--schedule-from", &self.schedule_from)?;
        let to = instant("--schedule-to", &self.schedule_to)?;
        if from.zip(to).is_some_and(|(from, to)| from >= to) {
            return Err(Failure::usage("--schedule-from must be earlier than --schedule-to"));
        }
        let mut report = Report::default();
        report.title = self.title.clone();
        report.schedule.window = Window { from, to };
        report.schedule.cores_per_node = self.cores_per_node;
        Ok(report)
    }
}

impl Args {
    pub fn run(self, app: &App) -> Result {
        let name = self.output.to_ascii_lowercase();
        if name != "-" && ![".html", ".htm", ".svg"].iter().any(|ending| name.ends_with(ending)) {
            return Err(Failure::usage("-o: the name must end in .html or .svg"));
        }
        let report = self.page.report(self.inputs.timezone.as_ref())?;
        let scope = self.size.scope(app, &self.inputs)?;
        if name != "-" && !self.force {
            let claim = OwnFile::claim(app.context.storage.locate(&self.output)?, MARK);
            claim.map_err(|error| match error {
                StudyError::ForeignFile { file } => Failure::Work(
                    format!("{file} was not written by jobcast; add --force to replace it").into(),
                ),
                error => error.into(),
            })?;
        }
        let mut upload = app.create(&self.output, true)?;

        let ingest = self.inputs.ingest(app, &self.names)?;
        let (evidence, read) = Evidence::gather(&app.context, &ingest, &scope)?;
        read.inspect(|read| account::caveats(app, read));
        let document = match name.ends_with(".svg") {
            true => report.schedule.svg(&evidence)?,
            false => report.html(&evidence)?,
        };
        upload.write_all(document.as_bytes())?;
        upload.finish()?;
        if name != "-" {
            app.note(format!("wrote {}", self.output));
        }
        Ok(())
    }
}
