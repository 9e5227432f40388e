//! One SQL expression, evaluated on batches of the job table with no query around it.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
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

use super::bind::Bindings;
use super::calendar::Calendar;
use super::part_statistics::PartFilter;
use super::{AnalysisError, Organization, Result, bind, engine, views};
use crate::job::{self, Column, Micros};
use crate::store::{Part, RowFilter, StoreError};

/// Turns a condition on the columns of `records`, and the derived ones of `jobs`, into a filter.
/// A time that names no zone is in UTC.
pub fn row_filter(sql: &str) -> Result<Arc<dyn RowFilter>> {
    row_filter_in(sql, &TimeZone::UTC)
}

/// As [`row_filter`], with times read in `zone`.
pub fn row_filter_in(sql: &str, zone: &TimeZone) -> Result<Arc<dyn RowFilter>> {
    row_filter_with(sql, zone, &Organization::default())
}

/// As [`row_filter_in`], with the columns of `org` too.
pub fn row_filter_with(
    sql: &str,
    zone: &TimeZone,
    org: &Organization,
) -> Result<Arc<dyn RowFilter>> {
    let invalid = |why: String| AnalysisError::Condition { condition: sql.to_owned(), why };
    let expression = RowExpression::new(sql, &Calendar::new(Some(zone))?, org);
    match expression.map_err(|error| invalid(error.to_string()))? {
        expression if expression.data_type == DataType::Boolean => Ok(Arc::new(expression)),
        _ => Err(invalid("it is neither true nor false".to_owned())),
    }
}

/// Keeps the jobs of one cluster, or with `None` those that name no cluster.
pub(super) fn cluster_filter(cluster: Option<&str>) -> Result<Arc<dyn RowFilter>> {
    let test = cluster.map_or("IS NULL".into(), |it| format!("= '{}'", it.replace('\'', "''")));
    row_filter(&format!("\"cluster\" {test}"))
}

/// Compiles a filter again from what its [`RowFilter::serialized`] returned.
pub(crate) fn deserialize_filter(
    serialized: &str,
) -> std::result::Result<Arc<dyn RowFilter>, StoreError> {
    let invalid = |error: &dyn fmt::Display| StoreError::Filter(error.to_string());
    let source = serde_json::from_str(serialized).map_err(|error| invalid(&error))?;
    Ok(Arc::new(RowExpression::from_source(source).map_err(|error| invalid(&error))?))
}

/// All that is needed to compile an expression again, on another machine.
#[derive(Debug, Serialize, Deserialize)]
struct ExpressionSource {
    text: String,
    zone: String,
    /// The value of `now()`, so that every machine uses the same.
    now: Micros,
    /// Those of its columns that the text names.
    org: Organization,
}

/// A compiled expression on the columns of `records` and the derived columns of `jobs`.
#[derive(Debug)]
pub(super) struct RowExpression {
    source: ExpressionSource,
    pub columns: Vec<Column>,
    pub data_type: DataType,
    /// The schema of `columns`, with times in the calendar's zone.
    input: SchemaRef,
    expression: Arc<dyn PhysicalExpr>,
    /// Present if it is a condition that DataFusion can test on statistics.
    part_filter: Option<PartFilter>,
}

impl RowExpression {
    pub(super) fn new(text: &str, calendar: &Calendar, org: &Organization) -> Result<Self> {
        Self::compile(text, calendar, Timestamp::now().as_microsecond(), org)
    }

    fn from_source(ExpressionSource { text, zone, now, org }: ExpressionSource) -> Result<Self> {
        Self::compile(&text, &Calendar::new(Some(&Calendar::zone_named(&zone)?))?, now, &org)
    }

    fn compile(text: &str, calendar: &Calendar, now: Micros, org: &Organization) -> Result<Self> {
        let table = job::schema();
        let fields = table.fields().iter().map(|field| match field.data_type() {
            DataType::Timestamp(..) => field.as_ref().clone().with_data_type(calendar.time_type()),
            _ => field.as_ref().clone(),
        });
        let fields =
            fields.chain(org.columns().map(|name| Field::new(name, DataType::Utf8View, true)));
        let table = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let sql = engine::planner(calendar);
        sql.register_table("records", Arc::new(EmptyTable::new(Arc::clone(&table))))?;
        let LogicalPlan::Projection(derived) =
            views::plan(&sql, views::DERIVED, &Bindings::default())?
        else {
            return Err(StoreError::Internal("derived columns are not a projection".into()).into());
        };

        let names = DFSchema::try_from(derived.schema.as_arrow().clone())?;
        let state = sql.state();
        bind::check_depth(&state.sql_to_expr(text, &Dialect::Generic)?)?;
        let parsed = state.create_logical_expr(text, &names)?;
        let org = org.only(|name| parsed.column_refs().iter().any(|used| used.name == name));
        let expand = |expr| match &expr {
            Expr::Column(column) if let Some(lookup) = org.expr(&column.name) => {
                Ok(Transformed::yes(lookup))
            }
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
        let expr = parsed.transform_up(expand).data()?;

        // One column is always read, because a batch with none has no length.
        let read = |column: &Column| {
            *column == Column::ArrivalTime
                || expr.column_refs().iter().any(|used| used.name == column.name())
        };
        let columns: Vec<_> = Column::ALL.iter().copied().filter(read).collect();
        let indices: Vec<_> = columns.iter().map(|&column| column as usize).collect();
        let input = Arc::new(table.project(&indices)?);
        let schema = Arc::new(DFSchema::try_from(Arc::clone(&input))?);
        let simplify_context = SimplifyContext::builder()
            .with_schema(Arc::clone(&schema))
            .with_config_options(Arc::clone(state.config_options()))
            .with_query_execution_start_time(timestamp_us_to_datetime(now).map(|it| it.and_utc()));
        let simplifier = ExprSimplifier::new(simplify_context.build());
        let expr = simplifier.simplify(simplifier.coerce(expr, &schema)?)?;
        let expression = sql.create_physical_expr(expr, &schema)?;
        let data_type = expression.data_type(&input)?;
        let source =
            ExpressionSource { text: text.to_owned(), zone: calendar.name().to_string(), now, org };
        let part_filter = (data_type == DataType::Boolean)
            .then(|| PartFilter::new(Arc::clone(&expression), Arc::clone(&input), calendar.name()));
        let part_filter = part_filter.and_then(std::result::Result::ok);
        Ok(Self { source, columns, data_type, input, expression, part_filter })
    }

    pub(super) fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let columns = self.columns.iter().zip(self.input.fields());
        let columns = columns
            .map(|(&column, field)| Ok(cast(batch.column(column as usize), field.data_type())?));
        let input = RecordBatch::try_new(Arc::clone(&self.input), columns.collect::<Result<_>>()?)?;
        Ok(self.expression.evaluate(&input)?.into_array(batch.num_rows())?)
    }
}

impl RowFilter for RowExpression {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn test(&self, batch: &RecordBatch) -> std::result::Result<BooleanArray, StoreError> {
        let passed = self.evaluate(batch).map_err(|error| StoreError::Filter(error.to_string()))?;
        Ok(passed.as_boolean().clone())
    }

    fn may_pass(&self, part: &Part) -> bool {
        let passes = self.part_filter.as_ref().and_then(|filter| filter.may_pass(&[part]).ok());
        passes.is_none_or(|passes| passes[0])
    }

    fn serialized(&self) -> Option<String> {
        serde_json::to_string(&self.source).ok()
    }
}

impl fmt::Display for RowExpression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source.text)
    }
}
