//! The flags that say what to read, how, and which jobs of it.

use jiff::tz::TimeZone;
use jobcast::analysis::row_filter;
use jobcast::job::parse_instant;
use jobcast::logs::{
    DateOrder, DecimalMark, Delimiter, Format, LogOptions, MemoryScope, MemoryUnit,
};
use jobcast::store::{Ingest, Selection, Store};

use super::{App, Failure, Result, account};

/// The help of a command's `INPUT` arguments.
pub const HELP: &str =
    "Log files, folders, patterns, s3:// locations or stores; - is standard input";

#[derive(clap::Args)]
pub struct Inputs {
    /// The format of the logs, where their content does not show it: sacct, swf, hcs-csv, lsf, ...
    #[arg(long, value_name = "FORMAT", help_heading = "Reading logs")]
    log_format: Option<Format>,
    /// The columns of a dump that has no header, as given to sacct -o
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Reading logs")]
    fields: Option<Vec<String>>,
    /// The zone of times that name none, and of calendar days, such as Europe/Oslo [default: UTC]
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
    /// Fail at the first record that cannot be read, instead of keeping it in `rejects`
    #[arg(long, help_heading = "Reading logs")]
    strict: bool,

    /// The start of the period to look at, such as 2024-03-01 or 2024-03-01T08:00
    #[arg(long, value_name = "TIME", help_heading = "Choosing jobs")]
    from: Option<String>,
    /// The end of that period, which is not part of it
    #[arg(long, value_name = "TIME", help_heading = "Choosing jobs")]
    to: Option<String>,
    /// Keep the jobs for which this SQL holds, such as "queue = 'gpu'"
    #[arg(long = "where", value_name = "SQL", help_heading = "Choosing jobs")]
    filter: Option<String>,
}

impl Inputs {
    /// How to read all of `names`. [`selection`](Self::selection) is left for the caller to apply.
    pub fn ingest(&self, app: &App, names: &[String]) -> Result<Ingest> {
        let mut options = LogOptions::default();
        options.format = self.log_format;
        options.fields = self.fields.clone();
        options.timezone = self.timezone.clone();
        options.cluster_name = self.cluster_name.clone();
        options.delimiter = self.delimiter.clone();
        options.date_order = self.date_order;
        options.decimal_mark = self.decimal_mark;
        options.lsf_memory_unit = self.lsf_memory_unit;
        options.lsf_memory_scope = self.lsf_memory_scope;
        if let Some(map) = &self.map {
            let text = match map.contains(['=', '{']) {
                true => map.clone(),
                false => app.context.storage.locate(map)?.read_text()?,
            };
            options.map =
                Some(text.parse().map_err(|error| Failure::usage(format!("--map: {error}")))?);
        }
        let mut ingest = Ingest::new(names);
        (ingest.options, ingest.strict) = (options, self.strict);
        Ok(ingest)
    }

    pub fn selection(&self) -> Result<Selection> {
        let zone = self.timezone.clone().unwrap_or(TimeZone::UTC);
        let instant = |flag: &str, text: &Option<String>| {
            let instant = text.as_deref().map(|text| parse_instant(text, &zone)).transpose();
            instant.map_err(|error| Failure::usage(format!("{flag}: {error}")))
        };
        let mut selection = Selection::default();
        selection.window.from = instant("--from", &self.from)?;
        selection.window.to = instant("--to", &self.to)?;
        if selection.window.from.zip(selection.window.to).is_some_and(|(from, to)| from >= to) {
            return Err(Failure::usage("--from must be earlier than --to"));
        }
        let filter = self.filter.as_deref().map(row_filter).transpose();
        selection.filter = filter.map_err(|error| Failure::usage(format!("--where: {error}")))?;
        Ok(selection)
    }

    /// `names` as one store, after saying what was assumed or left out in reading them.
    pub fn open(&self, app: &App, names: &[String]) -> Result<Store> {
        let (store, report) = self.ingest(app, names)?.open(&app.context)?;
        report.inspect(|report| account::caveats(app, report));
        Ok(store)
    }
}

fn parse_zone(text: &str) -> std::result::Result<TimeZone, String> {
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
    zone.map_err(|_| "expected a zone such as UTC, America/Chicago or +05:30".to_owned())
}
