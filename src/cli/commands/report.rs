//! `jobcast report`.

use std::io::Write;

use jiff::tz::TimeZone;
use jobcast::analysis::{Library, Parameters, Scope};
use jobcast::report::{REPORT_SIGNATURE, Report, ReportError, ReportInputs, ReportPage};
use jobcast::storage::{Location, OutputFile, Signature, StorageError};

use crate::cli::args::inputs::{self, InputArgs};
use crate::cli::args::scope::{AgainstArg, CapacityArgs};
use crate::cli::args::units;
use crate::cli::output::results::{parse_assignment, query_error};
use crate::cli::output::{hints, ingest};
use crate::cli::{App, CliError, Result};

const EXAMPLES: &str = "\
The page is one file that opens offline. With a name that ends in .svg, only the schedule is drawn,
and with .xlsx the tables are a workbook.

Examples:
  jobcast report sacct.txt                            What happened, as report.html
  jobcast report out bigger plan costs -o case.html   A run, a replay, a plan and its cloud cost
  jobcast report out --from 2024-03-01 --to 2024-04-01 --title 'March on Saga' -o march.html
  jobcast report store --org org.csv --from last-year --to this-year --set core_hour=0.02
  jobcast report store --org org.csv --each department -o pages
  jobcast report out --from 2024-03-05 --to 2024-03-06 -o tuesday.svg";

/// Make one HTML page from logs, replays, sweeps, plans and costs; or draw the schedule as SVG
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ReportArgs {
    /// Logs, stores, and what run, simulate, sweep, plan and cost have written with -o
    #[arg(value_name = "INPUT", required = true)]
    names: Vec<String>,
    /// The file to write, which ends in .html, .xlsx or .svg; - is the page on standard output. With
    /// --each, a folder [default: report.html, or the folder reports]
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// Write a page for each department, account, user or other owner, and an index
    #[arg(long, value_name = "COLUMN")]
    each: Option<String>,
    /// What to compare the period with
    #[arg(long, value_name = "PERIOD", value_enum, default_value = "previous")]
    against: AgainstArg,
    /// A rate of the queries chargeback and energy, such as core_hour=0.02 or pue=1.2
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_assignment, help_heading = "Charges and energy")]
    set: Vec<(String, String)>,
    /// Replace a workbook, or a file that jobcast did not write
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    page: PageArgs,
    #[command(flatten)]
    size: CapacityArgs,
    #[command(flatten)]
    inputs: InputArgs,
}

/// The flags that shape a report, which `run` takes too.
#[derive(clap::Args)]
pub struct PageArgs {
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

impl PageArgs {
    pub fn report(&self, zone: Option<&TimeZone>) -> Result<Report> {
        let bounds =
            [("--schedule-from", &self.schedule_from), ("--schedule-to", &self.schedule_to)];
        let mut report = Report::default();
        report.title = self.title.clone();
        report.schedule.window = inputs::window(bounds, zone.unwrap_or(&TimeZone::UTC))?;
        report.schedule.cores_per_node = self.cores_per_node;
        Ok(report)
    }
}

impl ReportArgs {
    pub fn run(mut self, app: &App) -> Result {
        self.inputs.recall(app, &self.names)?;
        let scope = self.size.scope(app, &self.inputs)?;
        let mut report = self.page.report(self.inputs.timezone.as_ref())?;
        (report.parameters, report.against) = (self.parameters(&scope)?, self.against.into());
        match &self.each {
            Some(column) => self.write_pages(app, &report, &scope, column),
            None => self.write_file(app, &report, &scope),
        }
    }

    fn parameters(&self, scope: &Scope) -> Result<Parameters> {
        let library = Library::builtin();
        let query = library.get("statement")?;
        let rates = query.parameters().iter().filter(|it| it.kind == "rate");
        let rates = Vec::from_iter(rates.map(|it| it.name.as_str()));
        if let Some((name, _)) = self.set.iter().find(|(name, _)| !rates.contains(&name.as_str())) {
            return Err(CliError::usage(format!(
                "--set: a report takes {}, and not {name:?}",
                rates.join(", ")
            )));
        }
        let given =
            self.set.iter().fold(Parameters::default(), |all, (name, value)| all.with(name, value));
        query.check(&given, scope).map_err(query_error)?;
        Ok(given)
    }

    fn gather(&self, app: &App, scope: &Scope) -> Result<ReportInputs> {
        let ingest = self.inputs.ingest(app, &self.names)?;
        let (inputs, ingest_report) = ReportInputs::gather(&app.context, &ingest, scope)?;
        ingest_report.inspect(|ingest_report| ingest::print_notes(app, ingest_report));
        Ok(inputs)
    }

    /// A page's place, which must be free or hold an earlier one, unless that is forced.
    fn claim(&self, file: Location) -> Result<OutputFile> {
        let signature =
            if self.force { Signature::Any } else { Signature::TextMark(REPORT_SIGNATURE) };
        OutputFile::claim(file, signature).map_err(|error| match error {
            StorageError::Foreign { name: file } => CliError::Work(
                format!("{file} was not written by jobcast; add --force to replace it").into(),
            ),
            error => error.into(),
        })
    }

    fn write_file(&self, app: &App, report: &Report, scope: &Scope) -> Result {
        let name = self.output.as_deref().unwrap_or("report.html");
        let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase());
        let ending = ending.as_deref().unwrap_or_default();
        match ending {
            _ if name == "-" => {}
            "html" | "htm" | "svg" => drop(self.claim(app.context.storage.locate(name)?)?),
            "xlsx" => {}
            _ => return Err(CliError::usage("-o: the name must end in .html, .xlsx or .svg")),
        }
        // People add to a workbook, so not even one of ours is replaced unasked.
        let mut file = app.create(name, self.force || ending != "xlsx")?;
        let inputs = self.gather(app, scope)?;
        file.write_all(&match ending {
            "svg" => report.svg(&inputs)?.into_bytes(),
            "xlsx" => report.workbook(&inputs)?,
            _ => report.html(&inputs)?.into_bytes(),
        })?;
        file.finish()?;
        if name != "-" {
            app.note(format!("wrote {name}"));
        }
        Ok(())
    }

    fn write_pages(&self, app: &App, report: &Report, scope: &Scope, column: &str) -> Result {
        let name = self.output.as_deref().unwrap_or("reports");
        if name == "-"
            || [".html", ".xlsx", ".svg"].iter().any(|it| name.to_ascii_lowercase().ends_with(it))
        {
            return Err(CliError::usage("--each writes several pages, so -o must name a folder"));
        }
        let (folder, mut pages) = (app.context.storage.locate(name)?, 0);
        let index = self.claim(folder.join(ReportPage::INDEX))?;
        let written = report.each(&self.gather(app, scope)?, column, |page| -> Result {
            pages += 1;
            Ok(self.claim(folder.join(&page.file_name))?.write(page.html.as_bytes())?)
        });
        match written {
            Err(CliError::Work(error))
                if matches!(error.downcast_ref(), Some(ReportError::NotAGroup { .. })) =>
            {
                return Err(CliError::usage(hints::message(&*error)));
            }
            written => written?,
        }
        app.note(format!(
            "wrote {} and {}, which names them all",
            units::count(pages - 1, "page"),
            index.location()
        ));
        Ok(())
    }
}
