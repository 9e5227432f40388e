//! What `job-analyzer` and `model-compute-cluster` share: hpc-cost-simulator's flags, and its files.

use jiff::tz::TimeZone;
use jobcast::cloud::{Commit, NameFilter};
use jobcast::hcs::{
    self, HOURLY_STATS_CSV, HOURLY_STATS_XLSX, HcsLayout, OutputFolder, SUMMARY_CSV,
    SUMMARY_STATS_CSV,
};
use jobcast::job::parse_instant;
use jobcast::logs::ExportNote;
use jobcast::report::{self, Describe, WorkbookError};
use jobcast::storage::{Location, Packer};
use jobcast::store::Store;
use jobcast::study::{Cost, HourlyStats, WindowRule};

use super::inputs::InputArgs;
use super::pricing::{PricingArgs, parse_name_filter};
use super::units;
use crate::cli::output::bill::{BillTable, print_notes};
use crate::cli::{App, CliError, Result};

#[derive(clap::Args)]
pub struct HcsArgs {
    /// The folder or s3:// prefix for the results
    #[arg(long, value_name = "DIR", default_value = "output")]
    output_dir: String,
    /// Also write the jobs that pass the filters to this file, as HCS's job CSV
    #[arg(long, value_name = "FILE")]
    pub output_csv: Option<String>,
    /// Replace files that jobcast did not write, or that were changed since
    #[arg(long)]
    force: bool,
    /// Keep the jobs that had not finished before this time, and bill from it
    #[arg(long, value_name = "TIME", conflicts_with = "from")]
    starttime: Option<String>,
    /// Keep the jobs that were submitted by this time, and bill up to it
    #[arg(long, value_name = "TIME", conflicts_with = "to")]
    endtime: Option<String>,
    /// Keep the queues whose names begin with a match of these patterns; -PATTERN drops them
    #[arg(long, value_name = "REGEXES", value_parser = parse_name_filter, allow_hyphen_values = true)]
    queues: Option<NameFilter>,
    /// The same for projects
    #[arg(long, value_name = "REGEXES", value_parser = parse_name_filter, allow_hyphen_values = true)]
    projects: Option<NameFilter>,
    /// Fill in the workbook's Savings Plans: best, or dollars an hour as compute=60,c7a=12.5
    #[arg(long, value_name = "AMOUNTS")]
    pub commit: Option<Commit>,
    /// Has no effect, since nothing is asked
    #[arg(long = "acknowledge-config")]
    _acknowledge_config: bool,
    /// Has no effect, since nothing is fetched
    #[arg(long = "disable-version-check")]
    _disable_version_check: bool,
    /// Has no effect
    #[arg(short = 'd', long = "debug", action = clap::ArgAction::Count)]
    _debug: u8,
    #[command(flatten)]
    pricing: PricingArgs,
    #[command(flatten)]
    pub inputs: InputArgs,
}

impl HcsArgs {
    /// The per-job cost study that the flags describe, with HCS's defaults. `input` may be a store,
    /// which has a time zone and accounts of its own.
    pub fn build_cost(&mut self, app: &App, input: Option<&String>) -> Result<Cost> {
        self.inputs.recall(app, input)?;
        let (mut selection, zone) = (self.inputs.selection()?, self.inputs.timezone.clone());
        let (window, zone) = (&mut selection.window, zone.unwrap_or(TimeZone::UTC));
        for (bound, flag, text) in [
            (&mut window.from, "--starttime", &self.starttime),
            (&mut window.to, "--endtime", &self.endtime),
        ] {
            let given = text.as_deref().map(|text| parse_instant(text, &zone)).transpose();
            *bound = given.map_err(|error| CliError::usage(format!("{flag}: {error}")))?.or(*bound);
        }
        if window.from.zip(window.to).is_some_and(|(from, to)| from > to) {
            return Err(CliError::usage("--starttime must not be later than --endtime"));
        }
        self.pricing.default_to_hcs_files(app);
        let mut cost = Cost::new(self.pricing.table(app)?);
        let mut config = self.pricing.config(app, hcs::default_config())?;
        config.queues = self.queues.clone().unwrap_or(config.queues);
        config.projects = self.projects.clone().unwrap_or(config.projects);
        (cost.config, cost.selection) = (config, selection);
        (cost.window_rule, cost.commit) = (WindowRule::Touching, self.commit.clone());
        Ok(cost)
    }

    pub fn folder(&self, app: &App) -> Result<OutputFolder> {
        Ok(OutputFolder::open(app.folder(&self.output_dir)?, self.force)?)
    }

    /// Checks the settings and the output files before the jobs of `input` are read, and opens the
    /// output folder.
    pub fn prepare(&self, app: &App, cost: &Cost, input: &str) -> Result<OutputFolder> {
        cost.validate(None)?;
        let (folder, jobs) = (self.folder(app)?, self.jobs_file(app)?);
        let files = [HOURLY_STATS_CSV, SUMMARY_STATS_CSV, SUMMARY_CSV, HOURLY_STATS_XLSX]
            .map(|name| folder.file(name));
        let mut taken = vec![app.context.storage.locate(input)?.url()];
        for file in files.iter().chain(&jobs) {
            if taken.contains(&file.url()) {
                return Err(CliError::usage(format!("{file} is the input, or another result")));
            }
            folder.claim(file)?;
            taken.push(file.url());
        }
        Ok(folder)
    }

    fn jobs_file(&self, app: &App) -> Result<Option<Location>> {
        self.output_csv.as_deref().map(|name| output_file(app, "--output-csv", name)).transpose()
    }

    /// Prices the jobs of `input`, writes all the files, and prints the bill.
    pub fn run(
        &self,
        app: &App,
        (cost, layout): (&Cost, HcsLayout),
        input: String,
        mut folder: OutputFolder,
    ) -> Result {
        let store = self.inputs.open(app, &[input])?;
        let report = cost.run(&app.context, &store, None)?;
        print_notes(app, &report, self.inputs.timezone.as_ref());
        if let Some(file) = self.jobs_file(app)? {
            write_jobs(app, (cost, &store), &mut folder, &file)?;
        }
        let stats = HourlyStats::of(&report);
        folder.write(HOURLY_STATS_CSV, &hcs::hourly_stats_csv(&stats, layout))?;
        folder.write(SUMMARY_STATS_CSV, &hcs::summary_stats_csv(&stats))?;
        if let Some(buckets) = &stats.buckets {
            folder.write(SUMMARY_CSV, &hcs::summary_csv(buckets))?;
        }
        self.write_workbook(app, &stats, &mut folder)?;
        if !report.other_costs.is_empty() {
            app.note("reserved instances are in the total and the workbook, but in no CSV file");
        }
        app.printer(None).show(BillTable::Total.table(&report)?)
    }

    pub fn write_workbook(&self, app: &App, stats: &HourlyStats, to: &mut OutputFolder) -> Result {
        match report::workbook(stats) {
            Err(error @ WorkbookError::TooLarge { .. }) => {
                app.warn(format!("{} is not written: {error}", to.file(HOURLY_STATS_XLSX)));
            }
            book => to.write(HOURLY_STATS_XLSX, &book?)?,
        }
        app.note(format!("the results are in {}", self.output_dir));
        Ok(())
    }
}

/// The location of the file that `flag` names for writing. Standard output and devices are refused.
pub fn output_file(app: &App, flag: &str, name: &str) -> Result<Location> {
    if name == "-" || std::fs::metadata(name).is_ok_and(|found| !found.is_file()) {
        return Err(CliError::usage(format!("{flag} must name a plain file, and {name} is none")));
    }
    Ok(app.context.storage.locate(name)?)
}

fn write_jobs(
    app: &App,
    (cost, store): (&Cost, &Store),
    folder: &mut OutputFolder,
    file: &Location,
) -> Result {
    let export = hcs::job_csv_export(cost.config.clone());
    let report = folder.write_with(file, |upload| {
        let mut out = Packer::new(&file.to_string(), upload)?;
        let report = export.store(&app.context, store, &cost.effective_selection(), &mut out)?;
        Ok((out.finish()?, report))
    })?;
    if report.omitted.gpus > 0 {
        app.warn(ExportNote::GpusOmitted { jobs: report.omitted.gpus }.describe());
    }
    app.note(format!(
        "wrote {} to {file}",
        units::count(report.rows - report.omitted.rows(), "job")
    ));
    Ok(())
}
