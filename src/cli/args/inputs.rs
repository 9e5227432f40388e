//! The flags that say what to read, how, and which jobs of it.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use jobcast::analysis::{Organization, row_filter_with};
use jobcast::cluster::Cluster;
use jobcast::job::{Micros, Window, end_of_named_period, parse_relative_instant};
use jobcast::logs::{
    DateOrder, DecimalMark, Delimiter, Format, LogOptions, MemoryScope, MemoryUnit,
};
use jobcast::store::{Ingest, IngestReport, LogMachine, Selection, Store};
use jobcast::study::{cluster_of, remembered_cluster};

use super::collected::CollectedInputs;
use crate::cli::output::{hints, ingest};
use crate::cli::{App, CliError, Result};

/// The help of a command's `INPUT` arguments.
pub const HELP: &str =
    "Log files, folders, patterns, s3:// locations or stores; - is standard input";

/// How many inputs are looked at for a store or a collection. In S3 each costs a request.
const NAMES_TO_RECALL: usize = 16;

#[derive(clap::Args)]
pub struct InputArgs {
    /// The format of the logs, where their content does not show it: sacct, swf, hcs-csv, lsf, ...
    #[arg(long, value_name = "FORMAT", help_heading = "Reading logs")]
    log_format: Option<Format>,
    /// The columns of a dump that has no header, as given to sacct -o
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Reading logs")]
    fields: Option<Vec<String>>,
    /// The zone of times that name none, and of calendar days, such as Europe/Oslo
    /// [default: the store's, or UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone, allow_hyphen_values = true, help_heading = "Reading logs")]
    pub timezone: Option<TimeZone>,
    /// The cluster of jobs whose log names none
    #[arg(long, value_name = "NAME", help_heading = "Reading logs")]
    cluster_name: Option<String>,
    /// What separates the fields, where the header does not show it
    #[arg(long, value_name = "TEXT", help_heading = "Reading logs")]
    delimiter: Option<Delimiter>,
    /// Which columns of a table hold what, as cores=np,mem=rss:kb; or a file with such a map, or
    /// with a JSON schema map of hpc-cost-simulator
    #[arg(long, value_name = "MAP", help_heading = "Reading logs")]
    map: Option<String>,
    /// How to read 01/02/2024: dmy or mdy
    #[arg(long, value_name = "ORDER", help_heading = "Reading logs")]
    date_order: Option<DateOrder>,
    /// What comes before a fraction: point or comma
    #[arg(long, value_name = "MARK", help_heading = "Reading logs")]
    decimal_mark: Option<DecimalMark>,
    /// The unit of LSF's rusage[mem=]: kb, mb, gb or tb [default: mb]
    #[arg(long, value_name = "UNIT", help_heading = "Reading logs")]
    lsf_memory_unit: Option<MemoryUnit>,
    /// What LSF's rusage[mem=] is reserved for: job, host or slot [default: host]
    #[arg(long, value_name = "SCOPE", help_heading = "Reading logs")]
    lsf_memory_scope: Option<MemoryScope>,
    /// Fail at the first record or file that cannot be read, instead of warning of it
    #[arg(long, help_heading = "Reading logs")]
    strict: bool,

    /// The start of the period to look at, such as 2024-03-01, 2024-03-01T08:00, last-month,
    /// this-year or now-30days
    #[arg(long, value_name = "TIME", help_heading = "Choosing jobs")]
    from: Option<String>,
    /// The end of that period, which is not part of it. With the same name as --from, as in
    /// last-month, it is the end of that month
    #[arg(long, value_name = "TIME", help_heading = "Choosing jobs")]
    to: Option<String>,
    /// Keep the jobs for which this SQL holds, such as "queue = 'gpu'"
    #[arg(long = "where", value_name = "SQL", help_heading = "Choosing jobs")]
    filter: Option<String>,
    /// Add columns such as department: a CSV file by account, user_name or group_name, the output of
    /// `sacctmgr dump`, or XDMoD's two hierarchy files; may be repeated
    #[arg(long, value_name = "FILE", help_heading = "Choosing jobs")]
    pub org: Vec<String>,

    /// What those files or the store's accounts say, or why they cannot be read.
    #[arg(skip = Ok(Arc::default()))]
    organization: std::result::Result<Arc<Organization>, String>,
    /// Whether `timezone` is a store's, and was not given.
    #[arg(skip)]
    zone_is_remembered: bool,
    #[arg(skip)]
    collected: CollectedInputs,
    /// The machine of the command's one collection, or else the one that its one store remembers.
    #[arg(skip)]
    pub machine: Option<LogMachine>,
    /// That store.
    #[arg(skip)]
    store: Option<Store>,
}

impl InputArgs {
    /// Takes the time zone, unless one was given, and the machine from the stores among `names`, or
    /// from the site that was collected with the jobs. It also reads the organisation. Other flags
    /// depend on those, so this comes first. An input that cannot be read is reported when it is
    /// needed.
    pub fn recall<'a>(&mut self, app: &App, names: impl IntoIterator<Item = &'a String>) -> Result {
        let names = Vec::from_iter(names);
        self.recall_with_output(app, None, &names)?;
        self.begin_with_collection(app, None, &names)
    }

    /// Unless the period has a start, begins it where a partial collection does. The days before would look idle,
    /// since it has only a few of their jobs. `output` is a store that the jobs are added to.
    pub fn begin_with_collection(
        &mut self,
        app: &App,
        output: Option<&Store>,
        names: &[impl AsRef<str>],
    ) -> Result {
        let start = self.collected.complete_from(app, names, output)?;
        let zone = self.timezone.clone().unwrap_or(TimeZone::UTC);
        let Some(start) = start.filter(|_| self.from.is_none()) else { return Ok(()) };
        if window([("--from", &None), ("--to", &self.to)], &zone)?.to.is_none_or(|to| start < to) {
            let time = super::units::instant(start, Some(&zone));
            app.note(format!("the jobs were collected from {time}, so the period begins then"));
            self.from = Timestamp::from_microsecond(start).ok().map(|time| time.to_string());
        }
        Ok(())
    }

    /// [`recall`](Self::recall) for a command that adds to the store `output`, which it returns if
    /// that exists. It leaves the period as it is.
    pub fn recall_with_output(
        &mut self,
        app: &App,
        output: Option<&String>,
        names: &[impl AsRef<str>],
    ) -> Result<Option<Store>> {
        let open = |name: &str| open_store(app, name).or_else(|| open_store(app, &run_log(name)));
        let output = output.and_then(|name| open(name));
        let inputs = names.iter().take(NAMES_TO_RECALL).filter_map(|name| open(name.as_ref()));
        let stores = Vec::from_iter(output.clone().into_iter().chain(inputs));
        let mut zones = stores.iter().filter_map(Store::timezone);
        if self.timezone.is_none() {
            (self.timezone, self.zone_is_remembered) = (zones.next(), true);
            if let Some(first) = &self.timezone
                && zones.any(|zone| zone != *first)
            {
                let name = first.iana_name().map_or(String::new(), |name| format!(", {name}"));
                app.warn(format!(
                    "the stores have different time zones, so times and days are in that of the \
                     first{name}; --timezone names another"
                ));
            }
        }
        self.machine = self.collected.machine(app, names, self.timezone.as_ref())?;
        if let ([store], None) = (&stores[..], &self.machine) {
            (self.machine, self.store) = (store.machine().cloned(), Some(store.clone()));
        }
        if let Some((now, before)) =
            self.machine.as_ref().zip(output.as_ref().and_then(Store::machine))
            && now.cores != before.cores
            && now.steps.is_empty()
        {
            let [now, before] = [now, before].map(|it| super::units::number(it.cores));
            app.warn(format!(
                "the store's machine has {before} cores, and the collected site has {now} with no \
                 date for the change; unless --cores or --cluster is given, all periods are now \
                 measured against {now}"
            ));
        }
        let organization = self.read_organization(app, &stores);
        self.organization = organization.map(Arc::new).map_err(|error| hints::message(&*error));
        Ok(output)
    }

    /// For a replay, after [`recall`](Self::recall): if the flags choose one of the store's several
    /// clusters, takes that cluster's machine.
    pub fn recall_chosen_machine(&mut self) -> Result {
        // A condition that cannot be read yet may name the accounts of a `--cluster`.
        if let (Some(store), None, Ok(selection)) = (&self.store, &self.machine, self.selection()) {
            self.machine = store.of_chosen_cluster(&selection)?.machine().cloned();
        }
        Ok(())
    }

    /// That of `--org`. Without it, the accounts of the machine, or those that `stores` agree on.
    fn read_organization(
        &self,
        app: &App,
        stores: &[Store],
    ) -> std::result::Result<Organization, Box<dyn std::error::Error>> {
        if self.org.is_empty() {
            let clusters: std::result::Result<Vec<_>, _> = match &self.machine {
                Some(machine) => cluster_of(machine).map(|cluster| vec![cluster]),
                None => stores.iter().map(remembered_cluster).collect(),
            };
            let clusters = clusters?;
            let mut all = clusters.iter().flatten().filter(|cluster| has_accounts(cluster));
            let first = all.next().map(|cluster| &cluster.accounting);
            let agreed = first
                .filter(|first| all.all(|it| it.accounting.associations == first.associations));
            return Ok(agreed.map(Organization::of_accounts).unwrap_or_default());
        }
        let files = self.org.iter().map(|name| app.read_table(name));
        let files = files.collect::<std::result::Result<Vec<_>, _>>()?;
        Ok(Organization::parse(files.iter().map(|file| (&*file.name, &*file.text)))?)
    }

    pub fn organization(&self) -> Result<Arc<Organization>> {
        self.organization.clone().map_err(|message| CliError::Work(message.into()))
    }

    /// The organisation, where the accounts of a `cluster` that was given come before any store's.
    pub fn organization_on(&self, cluster: Option<&Cluster>) -> Result<Arc<Organization>> {
        match cluster.filter(|cluster| self.org.is_empty() && has_accounts(cluster)) {
            Some(cluster) => Ok(Arc::new(Organization::of_accounts(&cluster.accounting))),
            None => self.organization(),
        }
    }

    /// How to read all of `names`. [`selection`](Self::selection) is left for the caller to apply.
    pub fn ingest(&self, app: &App, names: &[String]) -> Result<Ingest> {
        let mut options = LogOptions::default();
        options.format = self.log_format;
        options.fields = self.fields.clone();
        options.timezone = self.timezone.clone().filter(|_| !self.zone_is_remembered);
        options.cluster_name = self.cluster_name.clone();
        options.delimiter = self.delimiter.clone();
        options.date_order = self.date_order;
        options.decimal_mark = self.decimal_mark;
        options.lsf_memory_unit = self.lsf_memory_unit;
        options.lsf_memory_scope = self.lsf_memory_scope;
        if let Some(map) = &self.map {
            let text = match map.contains(['=', '{']) {
                true => map.clone(),
                false => app.context.storage.read_text(map)?.text,
            };
            options.map =
                Some(text.parse().map_err(|error| CliError::usage(format!("--map: {error}")))?);
        }
        let mut ingest = Ingest::new(names);
        (ingest.options, ingest.strict) = (options, self.strict);
        ingest.ignored =
            self.collected.other_files(app, &names[..names.len().min(NAMES_TO_RECALL)])?;
        ingest.machine = self.collected.machine(app, names, self.timezone.as_ref())?;
        Ok(ingest)
    }

    pub fn selection(&self) -> Result<Selection> {
        self.selection_with(&*self.organization()?)
    }

    /// The jobs that the flags choose, where `--where` can name the columns of `org`.
    pub fn selection_with(&self, org: &Organization) -> Result<Selection> {
        let zone = self.timezone.clone().unwrap_or(TimeZone::UTC);
        let mut selection = Selection::default();
        selection.window = window([("--from", &self.from), ("--to", &self.to)], &zone)?;
        let filter = self.filter.as_deref().map(|sql| row_filter_with(sql, &zone, org)).transpose();
        selection.filter = filter
            .map_err(|error| CliError::usage(format!("--where: {}", hints::message(&error))))?;
        Ok(selection)
    }

    /// `names` as one store, after saying what was assumed or left out in reading them.
    pub fn open(&self, app: &App, names: &[String]) -> Result<Store> {
        let (store, report) = self.read(app, names)?;
        report.inspect(|report| ingest::print_notes(app, report));
        Ok(store)
    }

    /// `names` as one store, with the report of any logs that were read for it. The folder of a run
    /// stands for its log.
    pub fn read(&self, app: &App, names: &[String]) -> Result<(Store, Option<IngestReport>)> {
        let log_of = |name: &String| {
            let Some(log) = log_of_run(app, name) else { return name.clone() };
            app.note(format!("reading {log}, the whole log of that run"));
            log
        };
        let (first, rest) = names.split_at(names.len().min(NAMES_TO_RECALL));
        let names = Vec::from_iter(first.iter().map(log_of).chain(rest.iter().cloned()));
        Ok(self.ingest(app, &names)?.open(&app.context)?)
    }
}

fn has_accounts(cluster: &Cluster) -> bool {
    !cluster.accounting.associations.is_empty()
}

fn open_store(app: &App, name: &str) -> Option<Store> {
    Store::open(&app.context.storage.locate(name).ok()?).ok()?
}

/// The store of the log in `folder`, if that is the folder of a run and not itself a store.
pub fn log_of_run(app: &App, folder: &str) -> Option<String> {
    let log = run_log(folder);
    (open_store(app, folder).is_none() && open_store(app, &log).is_some()).then_some(log)
}

/// Where `jobcast run -o folder` keeps the log.
fn run_log(folder: &str) -> String {
    format!("{}/observed", folder.trim_end_matches('/'))
}

/// The period between the values of two flags, such as `--from` and `--to`.
pub fn window([from, to]: [(&str, &Option<String>); 2], zone: &TimeZone) -> Result<Window> {
    static NOW: LazyLock<Micros> = LazyLock::new(|| Timestamp::now().as_microsecond());
    let instant = |(flag, text): (&str, &Option<String>)| {
        let instant = text.as_deref().map(|text| parse_relative_instant(text, zone, *NOW));
        instant.transpose().map_err(|error| CliError::usage(format!("{flag}: {error}")))
    };
    let mut window = Window { from: instant(from)?, to: instant(to)? };
    if let Some(name) = from.1.as_ref().filter(|_| from.1 == to.1) {
        window.to = end_of_named_period(name, zone, *NOW).or(window.to);
    }
    if window.from.zip(window.to).is_some_and(|(from, to)| from >= to) {
        return Err(CliError::usage(format!("{} must be earlier than {}", from.0, to.0)));
    }
    Ok(window)
}

fn parse_zone(text: &str) -> std::result::Result<TimeZone, String> {
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
    zone.map_err(|_| "expected a zone such as UTC, America/Chicago or +05:30".to_owned())
}
