//! Our tables and functions as plain data, from which an executor makes them again.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, TypeSignature};
use datafusion::physical_plan::streaming::PartitionStream;
use serde::{Deserialize, Serialize};

use super::calendar::Calendar;
use super::dataset::Dataset;
use super::parts::StoredTable;
use super::passes::Passes;
use super::spill::Spill;
use super::sweep::table::{Kind, Table};
use super::{Capacity, CapacityTable, Result, Scope, Session, functions, site};
use crate::job::Micros;
use crate::store::{Context, SelectionRecipe, StoreAddress, parcel};

impl Session {
    pub(crate) fn context(&self) -> &Context {
        &self.engine.context
    }

    /// Has `planner` turn each statement into the plan that runs.
    pub(crate) fn plan_with(&self, planner: Arc<dyn QueryPlanner + Send + Sync>) {
        let state = self.engine.sql.state_ref();
        let mut state = state.write();
        let builder = SessionStateBuilder::new_from_existing(state.clone());
        *state = builder.with_query_planner(planner).build();
    }
}

/// Into how many pieces a scan of `table` can be cut, if it is a table that executors can read.
pub(crate) fn pieces(table: &dyn TableProvider) -> Option<usize> {
    let stored = table.downcast_ref::<StoredTable>();
    stored.map(|table| table.dataset.store.parts().len()).or(table.is::<Table>().then_some(1))
}

/// One call of a table function: a pass over a store in time order.
#[derive(Serialize, Deserialize)]
struct Pass {
    store: StoreAddress,
    selection: SelectionRecipe,
    zone: String,
    split: bool,
    /// Each cluster's sizes by date, if they are known yet.
    sizes: Option<Vec<Sizes>>,
    kind: Kind,
    by: Vec<String>,
    projection: Option<Vec<usize>>,
}

type Sizes = (Option<String>, Vec<(Micros, Capacity)>);

/// What [`run_pass`] needs, if `table` is a call of a table function.
pub(crate) fn describe_pass(
    table: &dyn TableProvider,
    projection: Option<&Vec<usize>>,
) -> Result<Option<Vec<u8>>> {
    let Some(Table { dataset, kind, by, .. }) = table.downcast_ref() else { return Ok(None) };
    let pass = Pass {
        store: dataset.store.address(),
        selection: dataset.selection.recipe()?,
        zone: dataset.calendar.name().to_string(),
        split: dataset.split,
        sizes: dataset.capacities.get().map(|table| table.clusters.clone().into_iter().collect()),
        kind: *kind,
        by: by.clone(),
        projection: projection.cloned(),
    };
    Ok(Some(parcel::pack(&pass)?))
}

/// Blocks until the store is open. It must be called on a blocking thread of a runtime.
pub(crate) fn run_pass(context: &Context, pass: &[u8]) -> Result<SendableRecordBatchStream> {
    let Pass { store, selection, zone, split, sizes, kind, by, projection } = parcel::unpack(pass)?;
    let scope = Scope {
        selection: selection.make(&site(context))?,
        timezone: Some(Calendar::zone_named(&zone)?),
        merge_clusters: !split,
        capacity: None,
        capacity_table: sizes.map(|sizes| CapacityTable { clusters: sizes.into_iter().collect() }),
    };
    let table = Table::new(Dataset::new(context, &store.open(context)?, &scope)?, kind, by)?;
    Ok(table.project(projection.as_ref())?.execute(Arc::default()))
}

/// Whether a function can only be called in the session that it belongs to.
pub(crate) fn stays(function: &ScalarUDF) -> bool {
    function.name() == functions::CAPACITY
        || passes(function).is_some_and(|passes| passes.filter.recipe().is_none())
}

/// What [`scalar_function`] needs beside the name: a filter's recipe, or the zone of the times that
/// the function takes.
pub(crate) fn describe_function(function: &ScalarUDF) -> Option<String> {
    if let Some(passes) = passes(function) {
        return passes.filter.recipe();
    }
    let ours = functions::scalar_functions(&Calendar::new(None).ok()?);
    let TypeSignature::Exact(inputs) = &function.signature().type_signature else { return None };
    let zone = inputs.iter().find_map(|input| match input {
        DataType::Timestamp(_, zone) => zone.as_deref(),
        _ => None,
    });
    ours.iter().any(|own| own.name() == function.name()).then(|| zone.unwrap_or("UTC").to_owned())
}

pub(crate) fn scalar_function(
    context: &Context,
    name: &str,
    description: &str,
) -> Result<Option<ScalarUDF>> {
    if name == Passes::NAME {
        return Ok(Some(Passes::new((site(context).filter)(description)?).into()));
    }
    let calendar = Calendar::new(Some(&Calendar::zone_named(description)?))?;
    Ok(functions::scalar_functions(&calendar).into_iter().find(|own| own.name() == name))
}

/// One of our aggregates, whose partial results another machine can merge.
pub(crate) fn aggregate_function(context: &Context, name: &str) -> Option<AggregateUDF> {
    let spill = Spill::new(context, context.memory_limit / 16);
    functions::percentile_functions(spill, true).into_iter().find(|own| own.name() == name)
}

fn passes(function: &ScalarUDF) -> Option<&Passes> {
    function.inner().downcast_ref()
}
