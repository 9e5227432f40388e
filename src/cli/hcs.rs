//! What `job-analyzer` and `model-compute-cluster` share: hpc-cost-simulator's flags, and its files.

use jiff::tz::TimeZone;
use jobcast::cloud::{Commit, Config, NameFilter};
use jobcast::job::parse_instant;
use jobcast::logs::TextFormat;
use jobcast::report::{self, WorkbookError};
use jobcast::storage::{Location, Packer};
use jobcast::store::Store;
use jobcast::study::{Bounds, Cost, Export, ExportFormat, HcsLayout, HourlyStats, OutputFolder};

use super::bill::Show;
use super::cost::parse_names;
use super::inputs::Inputs;
use super::pricing::{self, Pricing};
use super::{App, Failure, Result, units};

pub const HOURLY: &str = "hourly_stats.csv";
pub const TOTALS: &str = "summary_stats.csv";
const BUCKETS: &str = "summary.csv";
pub const WORKBOOK: &str = "hourly_stats.xlsx";

#[derive(clap::Args)]
pub struct Shared {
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
    #[arg(long, value_name = "REGEXES", value_parser = parse_names, allow_hyphen_values = true)]
    queues: Option<NameFilter>,
    /// The same for projects
    #[arg(long, value_name = "REGEXES", value_parser = parse_names, allow_hyphen_values = true)]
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
    pricing: Pricing,
    #[command(flatten)]
    pub inputs: Inputs,
}

impl Shared {
    /// The per-job model, with HCS's choices.
    pub fn request(&mut self, app: &App) -> Result<Cost> {
        let (mut selection, zone) = (self.inputs.selection()?, self.inputs.timezone.clone());
        let (window, zone) = (&mut selection.window, zone.unwrap_or(TimeZone::UTC));
        for (bound, flag, text) in [
            (&mut window.from, "--starttime", &self.starttime),
            (&mut window.to, "--endtime", &self.endtime),
        ] {
            let given = text.as_deref().map(|text| parse_instant(text, &zone)).transpose();
            *bound = given.map_err(|error| Failure::usage(format!("{flag}: {error}")))?.or(*bound);
        }
        if window.from.zip(window.to).is_some_and(|(from, to)| from > to) {
            return Err(Failure::usage("--starttime must not be later than --endtime"));
        }
        self.pricing.look_where_hcs_does(app);
        let mut cost = Cost::new(self.pricing.table(app)?);
        let mut config = self.pricing.config(app, Config::hcs_default())?;
        config.queues = self.queues.clone().unwrap_or(config.queues);
        config.projects = self.projects.clone().unwrap_or(config.projects);
        (cost.config, cost.selection) = (config, selection);
        (cost.bounds, cost.commit) = (Bounds::Touching, self.commit.clone());
        Ok(cost)
    }

    pub fn folder(&self, app: &App) -> Result<OutputFolder> {
        Ok(OutputFolder::open(app.folder(&self.output_dir)?, self.force)?)
    }

    /// Refuses what can be known to fail before the jobs of `input` are read.
    pub fn prepare(&self, app: &App, cost: &Cost, input: &str) -> Result<OutputFolder> {
        cost.validate(None)?;
        let (folder, jobs) = (self.folder(app)?, self.jobs_file(app)?);
        let files = [HOURLY, TOTALS, BUCKETS, WORKBOOK].map(|name| folder.file(name));
        let mut taken = vec![app.context.storage.locate(input)?.url()];
        for file in files.iter().chain(&jobs) {
            if taken.contains(&file.url()) {
                return Err(Failure::usage(format!("{file} is the input, or another result")));
            }
            folder.claim(file)?;
            taken.push(file.url());
        }
        Ok(folder)
    }

    fn jobs_file(&self, app: &App) -> Result<Option<Location>> {
        self.output_csv.as_deref().map(|name| file(app, "--output-csv", name)).transpose()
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
        pricing::tell(app, &report, self.inputs.timezone.as_ref());
        if let Some(file) = self.jobs_file(app)? {
            write_jobs(app, (cost, &store), &mut folder, &file)?;
            if report.jobs.with_gpus > 0 {
                app.warn(format!(
                    "HCS's job CSV has no column for GPUs, so a bill made from {file} would lack \
                     them; give the log itself in its place"
                ));
            }
        }
        let stats = HourlyStats::of(&report);
        folder.write(HOURLY, &stats.hourly_csv(layout))?;
        folder.write(TOTALS, &stats.summary_stats_csv())?;
        if let Some(buckets) = &stats.buckets {
            folder.write(BUCKETS, &buckets.summary_csv())?;
        }
        self.write_workbook(app, &stats, &mut folder)?;
        if !report.other_costs.is_empty() {
            app.note("reserved instances are in the total and the workbook, but in no CSV file");
        }
        app.printer(None).show(Show::Total.table(&report)?)
    }

    pub fn write_workbook(&self, app: &App, stats: &HourlyStats, to: &mut OutputFolder) -> Result {
        match report::workbook(stats) {
            Err(error @ WorkbookError::TooLarge { .. }) => {
                app.warn(format!("{} is not written: {error}", to.file(WORKBOOK)));
            }
            book => to.write(WORKBOOK, &book?)?,
        }
        app.note(format!("the results are in {}", self.output_dir));
        Ok(())
    }
}

/// The place of a flag that names a file to write.
pub fn file(app: &App, flag: &str, name: &str) -> Result<Location> {
    if name == "-" || std::fs::metadata(name).is_ok_and(|found| !found.is_file()) {
        return Err(Failure::usage(format!("{flag} must name a plain file, and {name} is none")));
    }
    Ok(app.context.storage.locate(name)?)
}

fn write_jobs(
    app: &App,
    (cost, store): (&Cost, &Store),
    folder: &mut OutputFolder,
    file: &Location,
) -> Result {
    let mut export = Export::new(ExportFormat::Text(TextFormat::HcsCsv));
    export.memory_of = Some(cost.config.clone());
    let report = folder.write_with(file, |upload| {
        let mut out = Packer::new(&file.to_string(), upload)?;
        let report = export.store(&app.context, store, &cost.kept(), &mut out)?;
        Ok((out.finish()?, report))
    })?;
    app.note(format!(
        "wrote {} to {file}",
        units::count(report.rows - report.omitted.rows(), "job")
    ));
    Ok(())
}
