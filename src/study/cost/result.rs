//! The priced store: each job with its instances and cost, the hourly usage, and the report.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Float64Type, TimestampMicrosecondType};
use serde::{Deserialize, Serialize};

use super::CostReport;
use crate::cloud::{Choice, Commit, HOUR, InstanceType, Pool, Series, Usage};
use crate::job;
use crate::store::{self, ExtraColumn, ExtraKind, Manifest, Part, Store, StoreError, Transaction};
use crate::study::Result;

const NO_FIT: &str = "fits no instance type";

/// What became of one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Charge {
    /// It is no part of the result.
    LeftOut,
    Unplaced,
    Billed {
        choice: Choice,
        instances: u32,
        cost: f64,
    },
}

/// What the manifest keeps. With the `instance_hours` table it gives the report back.
#[derive(Serialize, Deserialize)]
struct Saved<R> {
    report: R,
    hours: std::ops::Range<i64>,
    /// Those that were used.
    types: Vec<InstanceType>,
}

/// The columns that [`join`] adds.
pub(super) fn columns() -> Vec<ExtraColumn> {
    let columns = [
        ("instance_type", ExtraKind::Text),
        ("instance_family", ExtraKind::Text),
        ("pool", ExtraKind::Text),
        ("instances", ExtraKind::Count),
        ("hourly_price", ExtraKind::Real),
        ("cost", ExtraKind::Real),
        ("reason", ExtraKind::Text),
    ];
    columns.map(|(name, kind)| ExtraColumn::new(name, kind)).into()
}

/// The rows of `batch` that are part of the result, if any is, each with its charge.
pub(super) fn join(
    batch: &RecordBatch,
    charges: &[Charge],
    types: &[InstanceType],
) -> Result<Option<RecordBatch>> {
    let kept: Vec<bool> = charges.iter().map(|charge| *charge != Charge::LeftOut).collect();
    if !kept.contains(&true) {
        return Ok(None);
    }
    let bills = charges.iter().filter_map(|charge| match *charge {
        Charge::LeftOut => None,
        Charge::Unplaced => Some(None),
        Charge::Billed { choice, instances, cost } => Some(Some((choice, instances, cost))),
    });
    let bills: Vec<_> = bills.collect();
    let choices = || bills.iter().map(|bill| bill.map(|(choice, ..)| choice));
    let families: Vec<_> = types.iter().map(InstanceType::family).collect();
    let added: [ArrayRef; 7] = [
        Arc::new(StringArray::from_iter(choices().map(|it| Some(&types[it?.index].name)))),
        Arc::new(StringArray::from_iter(choices().map(|it| Some(families[it?.index])))),
        Arc::new(StringArray::from_iter(choices().map(|it| Some(it?.pool.name())))),
        Arc::new(Int64Array::from_iter(bills.iter().map(|bill| bill.map(|it| i64::from(it.1))))),
        Arc::new(Float64Array::from_iter(choices().map(|it| Some(it?.price)))),
        Arc::new(Float64Array::from_iter(bills.iter().map(|bill| bill.map(|it| it.2)))),
        Arc::new(StringArray::from_iter(choices().map(|it| it.is_none().then_some(NO_FIT)))),
    ];
    let rows = filter_record_batch(batch, &BooleanArray::from(kept))?;
    let all = rows.columns().iter().cloned().chain(added).collect();
    Ok(Some(RecordBatch::try_new(ExtraColumn::append(&job::schema(), &columns()), all)?))
}

pub(super) fn commit(
    transaction: Transaction,
    report: &CostReport,
    parts: Vec<Part>,
    extra: Vec<ExtraColumn>,
) -> Result<Store> {
    let usage = &report.usage;
    let hours = transaction.add_hours(usage.series.iter().map(|it| Ok(hours_of(usage, it)?)))?;
    let mut types: Vec<_> = usage.series.iter().map(|it| usage.types[it.index].clone()).collect();
    types.dedup();
    let saved = serde_json::to_value(Saved { report, hours: usage.hours.clone(), types });
    let cost = Some(saved.map_err(|error| StoreError::Internal(error.to_string()))?);
    let manifest = Manifest { cost, hours: Some(hours), extra, parts, ..Manifest::default() };
    Ok(transaction.commit(manifest)?)
}

/// The rows of `instance_hours` for one series: its first and last hour, and each that has any use.
fn hours_of(usage: &Usage, series: &Series) -> arrow::error::Result<RecordBatch> {
    let (kind, last) = (&usage.types[series.index], series.instance_hours.len() as i64 - 1);
    let used = (0..).zip(&series.instance_hours);
    let used: Vec<_> = used.filter(|&(at, &hours)| hours > 0.0 || at == 0 || at == last).collect();
    let schema = store::hours_schema();
    let starts = used.iter().map(|(at, _)| (series.first_hour + at) * HOUR);
    let starts = TimestampMicrosecondArray::from_iter_values(starts);
    let mut columns: Vec<ArrayRef> =
        vec![Arc::new(starts.with_data_type(schema.field(0).data_type().clone()))];
    for text in [&kind.name, kind.family(), series.pool.name()] {
        columns.push(Arc::new(StringArray::new_repeated(text, used.len())));
    }
    for weight in [1.0, kind.cores, kind.price(series.pool).unwrap_or(0.0)] {
        let amounts = used.iter().map(|&(_, hours)| hours * weight);
        columns.push(Arc::new(Float64Array::from_iter_values(amounts)));
    }
    RecordBatch::try_new(schema, columns)
}

pub(super) fn load(store: &Store) -> Result<Option<CostReport>> {
    let Some(saved) = &store.manifest().cost else { return Ok(None) };
    let damaged = |why: String| StoreError::Damaged { file: store.location().to_string(), why };
    let Saved::<CostReport> { mut report, hours, types } =
        Saved::deserialize(saved).map_err(|error| damaged(error.to_string()))?;
    let mut usage = Usage::default();
    usage.cover(hours)?;
    let places: HashMap<&str, usize> = types.iter().map(|it| it.name.as_str()).zip(0..).collect();
    for batch in store.read_hours()? {
        let batch = batch?;
        let starts = batch.column(0).as_primitive::<TimestampMicrosecondType>();
        let [names, pools] = [1, 3].map(|column| batch.column(column).as_string::<i32>());
        for (row, &amount) in
            batch.column(4).as_primitive::<Float64Type>().values().iter().enumerate()
        {
            let (name, hour) = (names.value(row), starts.value(row).div_euclid(HOUR));
            let pool = Pool::ALL.into_iter().find(|pool| pool.name() == pools.value(row));
            let known = places.get(name).zip(pool);
            if !known.is_some_and(|(&index, pool)| usage.append(index, pool, hour, amount)) {
                return Err(damaged(format!("its manifest has no {name} in hour {hour}")).into());
            }
        }
    }
    usage.types = types.into();
    if let Some(savings) = &mut report.savings {
        let again = Commit::Given(savings.commitments.clone()).settle(&usage, &report.config);
        savings.hourly_on_demand_cost = again.hourly_on_demand_cost;
    }
    (report.usage, report.store) = (usage, Some(store.clone()));
    Ok(Some(report))
}
