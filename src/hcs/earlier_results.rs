//! Reads the results of an earlier run of hpc-cost-simulator's analyzer, in place of a log.

use std::collections::HashMap;

use jiff::tz::TimeZone;

use super::csv_table::HcsCsvTable;
use super::error::{HcsError, Result};
use super::folder::OutputFolder;
use super::layouts::{HOUR_COLUMN, INSTANCE_HOURS_COLUMN, ON_DEMAND_COLUMN, SPOT_COLUMN};
use crate::cloud::{self, InstanceType, Meter, Pool};
use crate::job::duration::from_seconds;
use crate::job::parse_instant;
use crate::storage::Location;
use crate::store::Context;
use crate::study::{Cost, CostNote, FamilyHours, HourlyStats, JobBucket, JobBuckets, RateClass};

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

/// Adds up the jobs in `hourly-files/hourly-*.csv` of `folder`, at the rates in those files. `None`
/// if there are no such files. `cost` supplies the window, the buckets, and each type's cores and
/// Savings Plan rates.
pub fn read_hourly_files(
    context: &Context,
    folder: &OutputFolder,
    cost: &Cost,
) -> Result<Option<HourlyStats>> {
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
    // `types` has an entry for each pair of a type and a rate that it was priced at.
    let (mut types, mut type_indexes) = (Vec::<InstanceType>::new(), HashMap::new());
    let row = vec![JobBucket::default(); config.run_edges.buckets()];
    let (mut meter, mut cells) = (Meter::default(), vec![row; config.memory_edges.buckets()]);
    for file in &files {
        context.check_interrupt()?;
        let table = HcsCsvTable::read(&file.location)?;
        let columns = table.columns(JOB_COLUMNS)?;
        for row in &table.rows {
            let [start, hosts, minutes, memory, wait, instance, spot, rate] =
                columns.map(|column| (row, column));
            let start = table.cell(start, "a time", |it| parse_instant(it, &TimeZone::UTC).ok())?;
            let run = table
                .cell(minutes, "minutes", |it| from_seconds(it.parse::<f64>().ok()? * 60.0))?;
            let wait = table
                .cell(wait, "minutes", |it| it.parse().ok().filter(|x: &f64| x.is_finite()))?;
            let name = &row[instance.1];
            let instance = known
                .binary_search_by(|instance| instance.name.as_str().cmp(name))
                .map_err(|_| HcsError::UnknownInstanceType {
                    file: table.file.clone(),
                    line: row.position().map_or(0, csv::Position::line),
                    name: name.to_owned(),
                    region: region.to_owned(),
                })?;
            let pool = table.cell(spot, "True or False", |it| {
                it.to_ascii_lowercase().parse().ok().map(|spot: bool| Pool::ALL[usize::from(spot)])
            })?;
            let (hosts, rate) = (table.amount(hosts)?.max(1.0), table.amount(rate)?);
            let index = *type_indexes.entry((instance, rate.to_bits())).or_insert_with(|| {
                types.push(InstanceType {
                    on_demand: rate,
                    spot: Some(rate),
                    ..known[instance].clone()
                });
                types.len() - 1
            });
            let billed = window.clip(start, start + run);
            if !billed.is_empty() || window.contains(start) {
                meter.add(index, pool, billed, hosts);
            }
            let (memory, minutes) = (table.amount(memory)? / hosts, table.amount(minutes)?);
            let cell =
                &mut cells[config.memory_edges.bucket(memory)][config.run_edges.bucket(minutes)];
            cell.jobs += 1;
            cell.run_s += minutes * 60.0;
            cell.wait_s += wait * 60.0;
        }
    }
    let mut usage = meter.finish(&types.into())?;
    for hour in [window.from, window.to].into_iter().flatten().map(|t| t.div_euclid(cloud::HOUR)) {
        usage.extend_hours(hour..hour + 1)?;
    }
    Ok(Some(HourlyStats {
        buckets: Some(JobBuckets::new(config, cells)),
        notes: vec![CostNote::FromPricedJobFiles {
            files: files.len(),
            folder: root.to_string(),
            table: cost.prices.provenance().clone(),
        }],
        ..HourlyStats::of_usage(&usage, config, region)
    }))
}

/// Reads the analyzer's `hourly_stats.csv`. It has dollars and no types, so a family's
/// core-hours and discounts are those of its largest type in the prices of `cost`.
pub fn read_hourly_stats_csv(file: &Location, cost: &Cost) -> Result<HourlyStats> {
    let (table, config) = (HcsCsvTable::read(file)?, &cost.config);
    let fixed_columns = table.columns([HOUR_COLUMN, ON_DEMAND_COLUMN, SPOT_COLUMN])?;
    // Older versions of HCS lack this column.
    let instance_hours_column = table.header.iter().position(|name| name == INSTANCE_HOURS_COLUMN);
    let mut hours = Vec::new();
    for row in &table.rows {
        let later = |hour: &f64| hours.last().is_none_or(|&last| (last as f64) < *hour);
        let hour =
            table.cell((row, fixed_columns[0]), "the next hour, within 100 years", |text| {
                let hour = text.parse::<u32>().ok().map(f64::from);
                hour.filter(|hour| *hour < cloud::MAX_HOURS as f64 && later(hour))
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
    let mut stats = HourlyStats {
        spot_cost: column(fixed_columns[2])?,
        spot_core_hours: vec![0.0; count],
        instance_hours: instance_hours_column.map_or(Ok(vec![0.0; count]), column)?,
        region: region.to_owned(),
        config: config.clone(),
        notes: vec![CostNote::FromHourlyTotals {
            file: file.to_string(),
            table: cost.prices.provenance().clone(),
        }],
        ..HourlyStats::default()
    };
    stats.notes.extend(instance_hours_column.is_none().then_some(CostNote::NoInstanceHours));
    let is_family = |index| !fixed_columns.contains(&index) && instance_hours_column != Some(index);
    let mut names: Vec<_> = table.header.iter().zip(0..).filter(|it| is_family(it.1)).collect();
    names.sort_unstable();
    for (name, index) in names {
        let family = types.iter().filter(|instance| instance.family() == name);
        let instance =
            family.max_by(|a, b| a.cores.total_cmp(&b.cores).then(a.nitro.cmp(&b.nitro)));
        let instance = instance.ok_or_else(|| {
            table.error(format!("its column {name:?} is no family of the price table in {region}"))
        })?;
        let cost = column(index)?;
        let core_hours =
            cost.iter().map(|cost| cost / instance.on_demand * instance.cores).collect();
        stats.add_class(RateClass::new(instance, stats.families.len(), config, cost.clone()));
        stats.families.push(FamilyHours { name: name.to_owned(), core_hours, cost });
    }
    stats.order_classes();
    let (stated, added) = (column(fixed_columns[1])?, stats.list_cost());
    let differs = |hour: &usize| (stated[*hour] - added[*hour]).abs() > 0.01;
    match (0..count).find(differs) {
        Some(hour) => {
            let why = format!("in hour {hour}, the families do not add up to {ON_DEMAND_COLUMN}");
            Err(table.error(why).into())
        }
        None => Ok(stats),
    }
}
