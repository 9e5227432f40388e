//! Reads what an earlier run of hpc-cost-simulator's analyzer left, in place of a log.

use std::collections::HashMap;

use jiff::tz::TimeZone;

use super::layouts::{HOUR, INSTANCE_HOURS, ON_DEMAND, SPOT};
use super::stats::settings;
use super::{Buckets, FamilyHours, HourlyStats, OutputFolder, RateClass};
use crate::cloud::{self, CloudError, InstanceType, Meter, Pool};
use crate::job::duration::from_seconds;
use crate::job::parse_instant;
use crate::storage::Location;
use crate::store::Context;
use crate::study::{Bucket, Cost, Result};

/// As many hours as a bill may have.
const MAX_HOURS: f64 = 876_600.0;
const JOB_COLUMNS: [&str; 8] = [
    "start_time",
    "Num Hosts",
    "Runtime (minutes)",
    "memory (GB)",
    "Wait time (minutes)",
    "Instance type",
    "Spot",
    "Hourly Rate",
];

/// A CSV file with a header, whose faults are told with their line, column and value.
struct Table {
    file: String,
    header: csv::StringRecord,
    rows: Vec<csv::StringRecord>,
}

impl Table {
    fn read(file: &Location) -> Result<Self> {
        let text = file.read_text()?;
        let mut reader =
            csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(text.as_bytes());
        let fault =
            |error: csv::Error| CloudError::File { file: file.to_string(), why: error.to_string() };
        let header = reader.headers().map_err(fault)?.clone();
        let rows = reader.records().collect::<std::result::Result<_, _>>().map_err(fault)?;
        Ok(Self { file: file.to_string(), header, rows })
    }

    fn fault(&self, why: String) -> CloudError {
        CloudError::File { file: self.file.clone(), why }
    }

    fn columns<const N: usize>(&self, names: [&str; N]) -> Result<[usize; N]> {
        let mut places = [0; N];
        for (place, name) in places.iter_mut().zip(names) {
            let found = self.header.iter().position(|column| column == name);
            *place = found.ok_or_else(|| self.fault(format!("it has no column {name:?}")))?;
        }
        Ok(places)
    }

    fn cell<T>(
        &self,
        (row, column): (&csv::StringRecord, usize),
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T> {
        parse(&row[column]).ok_or_else(|| {
            let (line, name) =
                (row.position().map_or(0, csv::Position::line), &self.header[column]);
            let value = &row[column];
            self.fault(format!("line {line}: {name} is {value:?}; expected {expected}")).into()
        })
    }

    fn amount(&self, place: (&csv::StringRecord, usize)) -> Result<f64> {
        let parse = |text: &str| text.parse().ok().filter(|value| (0.0..=1e15).contains(value));
        self.cell(place, "a number that is not negative", parse)
    }
}

impl HourlyStats {
    /// Adds up the jobs in `hourly-files/hourly-*.csv` of `folder`, if there are any, at the rates
    /// that those give. Of `cost` it takes the window, the buckets, and the types' other figures.
    pub fn from_hourly_files(
        context: &Context,
        folder: &OutputFolder,
        cost: &Cost,
    ) -> Result<Option<Self>> {
        let root = folder.file("hourly-files");
        let mut files = root.list()?;
        files.retain(|file| {
            let name = file.location.below(&root).unwrap_or_default();
            name.starts_with("hourly-") && name.ends_with(".csv")
        });
        if files.is_empty() {
            return Ok(None);
        }
        let (config, window) = (&cost.config, cost.selection.window);
        let (region, known) = cost.prices.region(config.region.as_deref())?;
        // A type comes once for each rate that it was priced at.
        let (mut types, mut places) = (Vec::<InstanceType>::new(), HashMap::new());
        let row = vec![Bucket::default(); config.run_edges.buckets()];
        let (mut meter, mut cells) = (Meter::default(), vec![row; config.memory_edges.buckets()]);
        for file in &files {
            context.check()?;
            let table = Table::read(&file.location)?;
            let columns = table.columns(JOB_COLUMNS)?;
            for row in &table.rows {
                let [start, hosts, minutes, memory, wait, kind, spot, rate] =
                    columns.map(|column| (row, column));
                let start =
                    table.cell(start, "a time", |it| parse_instant(it, &TimeZone::UTC).ok())?;
                let run = table
                    .cell(minutes, "minutes", |it| from_seconds(it.parse::<f64>().ok()? * 60.0))?;
                let wait = table
                    .cell(wait, "minutes", |it| it.parse().ok().filter(|x: &f64| x.is_finite()))?;
                let kind = table.cell(kind, "a type of the region in --prices", |name| {
                    known.binary_search_by(|kind| kind.name.as_str().cmp(name)).ok()
                })?;
                let pool = table.cell(spot, "True or False", |it| {
                    it.to_ascii_lowercase()
                        .parse()
                        .ok()
                        .map(|spot: bool| Pool::ALL[usize::from(spot)])
                })?;
                let (hosts, rate) = (table.amount(hosts)?.max(1.0), table.amount(rate)?);
                let index = *places.entry((kind, rate.to_bits())).or_insert_with(|| {
                    types.push(InstanceType {
                        on_demand: rate,
                        spot: Some(rate),
                        ..known[kind].clone()
                    });
                    types.len() - 1
                });
                let billed = window.clip(start, start + run);
                if !billed.is_empty() || window.contains(start) {
                    meter.add(index, pool, billed, hosts);
                }
                let (memory, minutes) = (table.amount(memory)? / hosts, table.amount(minutes)?);
                let cell = &mut cells[config.memory_edges.bucket(memory)]
                    [config.run_edges.bucket(minutes)];
                cell.jobs += 1;
                cell.run_s += minutes * 60.0;
                cell.wait_s += wait * 60.0;
            }
        }
        let mut usage = meter.finish(&types.into())?;
        for hour in
            [window.from, window.to].into_iter().flatten().map(|t| t.div_euclid(cloud::HOUR))
        {
            usage.cover(hour..hour + 1)?;
        }
        Ok(Some(Self {
            buckets: Some(Buckets::new(config, cells)),
            settings: settings(config, region),
            notes: vec![format!(
                "the jobs, their types and their rates are those of the {} files in {root}; Savings \
                 Plan rates are from {}",
                files.len(),
                cost.prices.provenance()
            )],
            ..Self::of_usage(&usage, config)
        }))
    }

    /// Reads the analyzer's `hourly_stats.csv`. It has dollars and no types, so a family's
    /// core-hours and discounts are those of its largest type in the prices of `cost`.
    pub fn from_hourly_csv(file: &Location, cost: &Cost) -> Result<Self> {
        let (table, config) = (Table::read(file)?, &cost.config);
        let fixed = table.columns([HOUR, ON_DEMAND, SPOT])?;
        // Older versions of HCS lack this one.
        let counted = table.header.iter().position(|name| name == INSTANCE_HOURS);
        let mut hours = Vec::new();
        for row in &table.rows {
            let later = |hour: &f64| hours.last().is_none_or(|&last| (last as f64) < *hour);
            let hour = table.cell((row, fixed[0]), "the next hour, within 100 years", |text| {
                let hour = text.parse::<u32>().ok().map(f64::from);
                hour.filter(|hour| *hour < MAX_HOURS && later(hour))
            })?;
            hours.push(hour as usize);
        }
        let count = hours.last().map_or(0, |last| last + 1);
        let column = |column| {
            let mut values = vec![0.0; count];
            for (row, &hour) in table.rows.iter().zip(&hours) {
                values[hour] = table.amount((row, column))?;
            }
            Result::Ok(values)
        };

        let (region, types) = cost.prices.region(config.region.as_deref())?;
        let mut stats = Self {
            spot_cost: column(fixed[2])?,
            spot_core_hours: vec![0.0; count],
            instance_hours: counted.map_or(Ok(vec![0.0; count]), column)?,
            settings: settings(config, region),
            notes: vec![format!(
                "the hours are those of {file}; a family's core-hours and discounts are worked out \
                 from its largest type in {}",
                cost.prices.provenance()
            )],
            ..Self::default()
        };
        stats
            .notes
            .extend(counted.is_none().then(|| "it has no instance-hours: they show as 0".into()));
        let is_family = |place| !fixed.contains(&place) && counted != Some(place);
        let mut names: Vec<_> = table.header.iter().zip(0..).filter(|it| is_family(it.1)).collect();
        names.sort_unstable();
        for (name, place) in names {
            let family = types.iter().filter(|kind| kind.family() == name);
            let kind =
                family.max_by(|a, b| a.cores.total_cmp(&b.cores).then(a.nitro.cmp(&b.nitro)));
            let kind = kind.ok_or_else(|| {
                table.fault(format!(
                    "its column {name:?} is no family of the price table in {region}"
                ))
            })?;
            let cost = column(place)?;
            let core_hours = cost.iter().map(|cost| cost / kind.on_demand * kind.cores).collect();
            stats.add_class(RateClass::new(kind, stats.families.len(), config, cost.clone()));
            stats.families.push(FamilyHours { name: name.to_owned(), core_hours, cost });
        }
        stats.order_classes();
        let (stated, added) = (column(fixed[1])?, stats.list_cost());
        let differs = |hour: &usize| (stated[*hour] - added[*hour]).abs() > 0.01;
        match (0..count).find(differs) {
            Some(hour) => {
                let why = format!("in hour {hour}, the families do not add up to {ON_DEMAND}");
                Err(table.fault(why).into())
            }
            None => Ok(stats),
        }
    }
}
