//! Two stores side by side, as the view `pairs`, which the queries in `queries/compare/` read.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::{Expr, Operator, binary_expr, cast, ident, lit, when};
use datafusion::prelude::DataFrame;

use crate::analysis::bind::{Bindings, ParameterValue};
use crate::analysis::dataset::Dataset;
use crate::analysis::filter_udf::filter_expr;
use crate::analysis::{AnalysisError, Result, Scope, Session, engine, views};
use crate::job::{Column, Window};
use crate::store::{Context, Store};

const SIDE: &str = include_str!("../../../queries/compare/side.sql");
const SIDE_BY_COLUMNS: &str = include_str!("../../../queries/compare/side_by_columns.sql");
const PAIRS: &str = include_str!("../../../queries/compare/pairs.sql");
const OBSERVED_START: &str = "observed_start_time";

impl Session {
    /// A session on `base` that also has the views `base`, `other` and `pairs`.
    ///
    /// Both sides keep the jobs that arrived in the scope's window, or else in a window that was
    /// replayed. The filter is applied only to the jobs of `base`, because the same job may have
    /// other values in the other run. Whole jobs pair by the columns `on`, or with none, attempts
    /// pair by their ids.
    pub(super) fn paired(
        context: &Context,
        base: &Store,
        other: &Store,
        scope: &Scope,
        on: &[String],
    ) -> Result<Self> {
        let key = pair_key(on)?;
        let (mut scope, replayed) = (scope.clone(), Dataset::new(context, other, scope)?);
        scope.selection.window = replayed.selection.window;
        let mut session = Self::new(context, base, &scope)?;
        scope.selection.window = session.dataset.selection.window;
        session.notes.extend_from_slice(&replayed.notes);
        let sql = &session.engine.sql;
        {
            // A hash join cannot spill, and DataFusion plans a merge only for several partitions.
            let state = sql.state_ref();
            let mut state = state.write();
            let options = state.config_mut().options_mut();
            options.optimizer.prefer_hash_join = false;
            options.execution.target_partitions = options.execution.target_partitions.max(2);
        }
        // Two runs of one sequence may well name their one cluster differently.
        let several = [base, other].iter().any(|store| store.clusters().len() > 1);
        let mut bindings = Bindings::default();
        bindings.set(
            "cluster",
            ParameterValue::Columns(Vec::from_iter(several.then(|| "cluster".to_owned()))),
        );

        for (name, store) in [("base", base), ("other", other)] {
            let dataset = Dataset::new(context, store, &scope)?;
            let planner = engine::planner(&dataset.calendar);
            let rows = arrived_in_window(views::stored(&planner, &dataset)?, &dataset)?;
            let selected = scope.selection.filter.as_ref().map_or(lit(true), filter_expr);
            let mut rows = rows.with_column("selected", selected)?;
            if !store.is_simulated() {
                let unknown = ScalarValue::try_from(dataset.calendar.time_type())?;
                rows = rows.with_column(OBSERVED_START, lit(unknown))?;
            }
            if let Some(key) = &key {
                rows = rows.with_column("pair_key", key.clone())?;
            }
            planner.register_table("records", rows.into_view())?;
            let view = |text| {
                views::plan(&planner, text, &bindings).map(|plan| ViewTable::new(plan, None))
            };
            planner.register_table("derived", Arc::new(view(views::DERIVED)?))?;
            sql.register_table(
                name,
                Arc::new(view(if key.is_some() { SIDE_BY_COLUMNS } else { SIDE })?),
            )?;
        }
        let pairs = ViewTable::new(views::plan(sql, PAIRS, &bindings)?, None);
        sql.register_table("pairs", Arc::new(pairs))?;
        Ok(session)
    }
}

/// The values of the columns `on` as one text, in which null equals null.
fn pair_key(on: &[String]) -> Result<Option<Expr>> {
    let names = || Column::ALL.iter().map(|column| column.name());
    if let Some(unknown) = on.iter().find(|name| !names().any(|known| known == *name)) {
        let expected = format!("any of the columns {}", Vec::from_iter(names()).join(", "));
        return Err(AnalysisError::Value { name: "on".into(), value: unknown.clone(), expected });
    }
    let join = |a, b| binary_expr(a, Operator::StringConcat, b);
    let mut key = None;
    for name in names().filter(|name| on.iter().any(|given| given == name)) {
        let text =
            when(ident(name).is_null(), lit("")).otherwise(cast(ident(name), DataType::Utf8))?;
        // The unit separator, which no name has.
        key = Some(join(join(key.unwrap_or(lit("")), text), lit("\u{1f}")));
    }
    Ok(key)
}

/// The rows that arrived inside the window. A replay leaves arrivals as they were, so this keeps
/// the same jobs on both sides.
fn arrived_in_window(mut rows: DataFrame, dataset: &Dataset) -> Result<DataFrame> {
    let Window { from, to } = dataset.selection.window;
    let arrival = || ident(Column::ArrivalTime.name());
    let bounds = [
        from.map(|from| arrival().gt_eq(dataset.calendar.literal(from))),
        to.map(|to| arrival().lt(dataset.calendar.literal(to))),
    ];
    for bound in bounds.into_iter().flatten() {
        rows = rows.filter(bound)?;
    }
    Ok(rows)
}
