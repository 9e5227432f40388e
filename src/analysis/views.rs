//! The tables that SQL sees: `records` and `rejects`, and the views in `queries/views/`.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::datasource::ViewTable;
use datafusion::functions::expr_fn::coalesce;
use datafusion::logical_expr::{LogicalPlan, ident, lit};
use datafusion::prelude::{DataFrame, SessionContext};

use super::bind::{self, Bindings};
use super::dataset::Dataset;
use super::parts::{Files, StoredTable};
use super::passes::passes;
use super::{Result, engine};
use crate::job::{Column, Phase};

pub(super) const DERIVED: &str = include_str!("../../queries/views/derived.sql");
const JOBS: &str = include_str!("../../queries/views/jobs.sql");
const LEDGER: &str = include_str!("../../queries/views/ledger.sql");

type Table = Arc<dyn TableProvider>;

/// Each table of `dataset`, by name.
pub(super) fn tables(dataset: &Arc<Dataset>) -> Result<Vec<(&'static str, Table)>> {
    let sql = engine::planner(&dataset.calendar);
    let mut records = stored(&sql, dataset)?;
    let window = dataset.selection.window;
    let first_of = |columns: &[&str]| coalesce(columns.iter().map(|&name| ident(name)).collect());
    if let Some(to) = window.to {
        records = records
            .filter(first_of(&["submit_time", "arrival_time"]).lt(dataset.calendar.literal(to)))?;
    }
    if let Some(from) = window.from {
        let last = first_of(&["end_time", "as_of_time", "start_time", "submit_time"]);
        records = records.filter(last.gt_eq(dataset.calendar.literal(from)))?;
    }
    if let Some(filter) = &dataset.selection.filter {
        records = records.filter(passes(filter))?;
    }
    let records = records.into_view();
    sql.register_table("records", Arc::clone(&records))?;

    let bindings = Bindings::of(dataset)?;
    let view = |text| -> Result<Table> {
        Ok(Arc::new(ViewTable::new(plan(&sql, text, &bindings)?, None)))
    };
    sql.register_table("derived", view(DERIVED)?)?;
    let mut tables = vec![
        ("records", records),
        ("jobs", view(JOBS)?),
        ("ledger", view(LEDGER)?),
        ("rejects", Arc::new(StoredTable::new(dataset, Files::Rejects))),
    ];
    if dataset.store.is_priced() {
        tables.push(("instance_hours", Arc::new(StoredTable::new(dataset, Files::Hours))));
    }
    Ok(tables)
}

/// Every row of the parts that reach into the window.
///
/// A column that the manifest knows to be constant is a literal, and is never read.
pub(super) fn stored(sql: &SessionContext, dataset: &Arc<Dataset>) -> Result<DataFrame> {
    let (table, counts) = (StoredTable::new(dataset, Files::Records), dataset.store.counts());
    let schema = table.schema();
    let columns = schema.fields().iter().enumerate().map(|(place, field)| {
        let constant = match Column::ALL.get(place) {
            Some(Column::Phase) if counts.ran == counts.total() => {
                ScalarValue::new_utf8view(Phase::Ran.as_str())
            }
            Some(&column) if !dataset.store.has(column) => field.data_type().try_into()?,
            _ => return Ok(ident(field.name())),
        };
        Ok(lit(constant).alias(field.name()))
    });
    Ok(sql.read_table(Arc::new(table))?.select(columns.collect::<Result<Vec<_>>>()?)?)
}

/// Plans one statement on tables that are in memory, for which nothing has to be waited for.
pub(super) fn plan(sql: &SessionContext, text: &str, bindings: &Bindings) -> Result<LogicalPlan> {
    let statement = bindings.bind(bind::parse_one(text)?)?;
    Ok(futures::executor::block_on(sql.state().statement_to_plan(statement))?)
}
