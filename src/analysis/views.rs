//! The tables that SQL sees: `records` and `rejects`, and the views in `queries/views/`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::datasource::ViewTable;
use datafusion::functions::expr_fn::coalesce;
use datafusion::logical_expr::{ColumnarValue, Expr, LogicalPlan, ident, lit};
use datafusion::prelude::{DataFrame, SessionContext};

use super::bind::{self, Bindings};
use super::dataset::Dataset;
use super::parts::{Files, StoredTable};
use super::{AnalysisError, Result, engine, functions};
use crate::job::{self, Column, Phase};
use crate::store::RowFilter;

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
        let passes = passes(&records, filter);
        records = records.filter(passes)?;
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

/// Whether a row of `records` passes `filter`, by the same code that an ordered scan asks.
pub(super) fn passes(records: &DataFrame, filter: &Arc<dyn RowFilter>) -> Expr {
    let always = [Column::ArrivalTime, Column::Phase];
    let read = |column: &&Column| always.contains(column) || filter.columns().contains(column);
    let places: Vec<_> = Column::ALL.iter().filter(read).map(|&column| column as usize).collect();
    let fields = || places.iter().map(|&place| records.schema().field(place));
    let arguments = fields().map(|field| ident(field.name())).collect();
    let inputs = fields().map(|field| field.data_type().clone()).collect();
    let filter = Arc::clone(filter);
    let test = move |args: &[ColumnarValue]| {
        let schema = Arc::new(job::schema().project(&places)?);
        let args = ColumnarValue::values_to_arrays(args)?;
        let columns = args.iter().zip(schema.fields()).map(|(arg, to)| cast(arg, to.data_type()));
        let columns = columns.collect::<std::result::Result<_, _>>()?;
        let batch = job::widen(&RecordBatch::try_new(schema, columns)?)?;
        Ok(Arc::new(filter.test(&batch).map_err(AnalysisError::from)?) as _)
    };
    functions::function("passes_filter", inputs, arrow::datatypes::DataType::Boolean, test)
        .call(arguments)
}

/// Plans one statement on tables that are in memory, for which nothing has to be waited for.
pub(super) fn plan(sql: &SessionContext, text: &str, bindings: &Bindings) -> Result<LogicalPlan> {
    let statement = bindings.bind(bind::parse_one(text)?)?;
    Ok(futures::executor::block_on(sql.state().statement_to_plan(statement))?)
}
