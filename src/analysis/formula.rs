//! One SQL expression, evaluated on batches of the job table with no query around it.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::temporal_conversions::timestamp_us_to_datetime;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, plan_err};
use datafusion::config::Dialect;
use datafusion::datasource::empty::EmptyTable;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::simplify_expressions::{ExprSimplifier, SimplifyContext};
use datafusion::physical_expr::PhysicalExpr;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::bind::{self, Bindings};
use super::calendar::Calendar;
use super::{AnalysisError, Result, engine, views};
use crate::job::{self, Column, Micros};
use crate::store::{Context, RowFilter, Site, StoreError};

/// Turns a condition on the columns of `records`, and the derived ones of `jobs`, into a filter.
/// A time that names no zone is in UTC.
pub fn row_filter(sql: &str) -> Result<Arc<dyn RowFilter>> {
    row_filter_in(sql, &TimeZone::UTC)
}

/// As [`row_filter`], with times read in `zone`.
pub fn row_filter_in(sql: &str, zone: &TimeZone) -> Result<Arc<dyn RowFilter>> {
    let refuse = |why: String| AnalysisError::Condition { condition: sql.to_owned(), why };
    let formula = Formula::new(sql, &Calendar::new(Some(zone))?);
    match formula.map_err(|error| refuse(error.to_string()))? {
        formula if formula.data_type == DataType::Boolean => Ok(Arc::new(formula)),
        _ => Err(refuse("it is neither true nor false".to_owned())),
    }
}

/// Where errands are run with `context`.
pub(crate) fn site(context: &Context) -> Site<'_> {
    let filter = |recipe: &str| {
        let refuse = |error: &dyn fmt::Display| StoreError::Filter(error.to_string());
        let recipe = serde_json::from_str(recipe).map_err(|error| refuse(&error))?;
        Ok(Arc::new(Formula::remake(recipe).map_err(|error| refuse(&error))?) as _)
    };
    Site { context, filter }
}

/// All that a formula is made from.
#[derive(Debug, Serialize, Deserialize)]
struct Recipe {
    text: String,
    zone: String,
    /// What `now()` is, on whichever machine.
    now: Micros,
}

#[derive(Debug)]
pub(super) struct Formula {
    recipe: Recipe,
    pub columns: Vec<Column>,
    pub data_type: DataType,
    /// Of `columns`, with times in the calendar's zone.
    input: SchemaRef,
    expression: Arc<dyn PhysicalExpr>,
}

impl Formula {
    pub(super) fn new(text: &str, calendar: &Calendar) -> Result<Self> {
        Self::at(text, calendar, Timestamp::now().as_microsecond())
    }

    fn remake(Recipe { text, zone, now }: Recipe) -> Result<Self> {
        Self::at(&text, &Calendar::new(Some(&Calendar::zone_named(&zone)?))?, now)
    }

    fn at(text: &str, calendar: &Calendar, now: Micros) -> Result<Self> {
        let table = job::schema();
        let fields = table.fields().iter().map(|field| match field.data_type() {
            DataType::Timestamp(..) => field.as_ref().clone().with_data_type(calendar.time_type()),
            _ => field.as_ref().clone(),
        });
        let table = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let sql = engine::planner(calendar);
        sql.register_table("records", Arc::new(EmptyTable::new(Arc::clone(&table))))?;
        let LogicalPlan::Projection(derived) =
            views::plan(&sql, views::DERIVED, &Bindings::default())?
        else {
            return Err(StoreError::Internal("derived columns are no projection".into()).into());
        };

        let names = DFSchema::try_from(derived.schema.as_arrow().clone())?;
        let state = sql.state();
        bind::check_depth(&state.sql_to_expr(text, &Dialect::Generic)?)?;
        let written = state.create_logical_expr(text, &names)?;
        let expand = |expr| match &expr {
            Expr::Column(column) => {
                let definition = derived.expr[names.index_of_column(column)?].clone();
                Ok(Transformed::yes(unnormalize_col(definition.unalias())))
            }
            Expr::AggregateFunction(_)
            | Expr::WindowFunction(_)
            | Expr::InSubquery(_)
            | Expr::ScalarSubquery(_)
            | Expr::Exists(_) => plan_err!("it must look at one row at a time"),
            _ => Ok(Transformed::no(expr)),
        };
        let expr = written.transform_up(expand).data()?;

        // A batch has no length without a column.
        let read = |column: &Column| {
            *column == Column::ArrivalTime
                || expr.column_refs().iter().any(|used| used.name == column.name())
        };
        let columns: Vec<_> = Column::ALL.iter().copied().filter(read).collect();
        let places: Vec<_> = columns.iter().map(|&column| column as usize).collect();
        let input = Arc::new(table.project(&places)?);
        let schema = Arc::new(DFSchema::try_from(Arc::clone(&input))?);
        let facts = SimplifyContext::builder()
            .with_schema(Arc::clone(&schema))
            .with_config_options(Arc::clone(state.config_options()))
            .with_query_execution_start_time(timestamp_us_to_datetime(now).map(|it| it.and_utc()));
        let simplifier = ExprSimplifier::new(facts.build());
        let expr = simplifier.simplify(simplifier.coerce(expr, &schema)?)?;
        let expression = sql.create_physical_expr(expr, &schema)?;
        let data_type = expression.data_type(&input)?;
        let recipe = Recipe { text: text.to_owned(), zone: calendar.name().to_string(), now };
        Ok(Self { recipe, columns, data_type, input, expression })
    }

    pub(super) fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let columns = self.columns.iter().zip(self.input.fields());
        let columns = columns
            .map(|(&column, field)| Ok(cast(batch.column(column as usize), field.data_type())?));
        let input = RecordBatch::try_new(Arc::clone(&self.input), columns.collect::<Result<_>>()?)?;
        Ok(self.expression.evaluate(&input)?.into_array(batch.num_rows())?)
    }
}

impl RowFilter for Formula {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn test(&self, batch: &RecordBatch) -> std::result::Result<BooleanArray, StoreError> {
        let passed = self.evaluate(batch).map_err(|error| StoreError::Filter(error.to_string()))?;
        Ok(passed.as_boolean().clone())
    }

    fn recipe(&self) -> Option<String> {
        serde_json::to_string(&self.recipe).ok()
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.recipe.text)
    }
}
