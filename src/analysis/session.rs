//! Runs statements and named queries on one store, and on others beside it.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider};
use datafusion::common::TableReference;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::parser::Statement;

use super::bind::{self, Bindings, Value};
use super::dataset::Dataset;
use super::engine::Engine;
use super::spill::Spill;
use super::{AnalysisError, Parameters, Query, Result, Rows, Scope, functions, sweep, views};
use crate::job::Column;
use crate::store::{Context, Store};

/// SQL over a store, with the tables `records`, `jobs`, `ledger` and `rejects`.
///
/// It has its own threads, so it must not be used or dropped inside an asynchronous task.
pub struct Session {
    pub(super) engine: Arc<Engine>,
    pub(super) dataset: Arc<Dataset>,
    scope: Scope,
}

impl Session {
    /// Looks at the part of `store` that `scope` names. Nothing is read until a query runs.
    pub fn new(context: &Context, store: &Store, scope: &Scope) -> Result<Self> {
        let dataset = Dataset::new(context, store, scope)?;
        let engine = Arc::new(Engine::new(context, &dataset.calendar)?);
        for (name, table) in views::tables(&dataset)? {
            engine.sql.register_table(name, table)?;
        }
        engine.sql.register_udf(functions::capacity(Arc::clone(&dataset)));
        sweep::register(&engine.sql, &dataset);
        Ok(Self { engine, dataset, scope: scope.clone() })
    }

    /// Adds another store, under the same scope, as `name.records`, `name.jobs` and so on. `name`
    /// alone is its `jobs`.
    pub fn attach(&mut self, name: &str, store: &Store) -> Result<()> {
        let sql = &self.engine.sql;
        let plain = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        let names = sql.copied_config().options().catalog.clone();
        let reserved = name == names.default_schema || name == "information_schema";
        if !plain || reserved || sql.table_exist(TableReference::bare(name))? {
            return Err(AnalysisError::Value {
                name: "a table's name".to_owned(),
                value: name.to_owned(),
                expected: "a lower-case word that no other table has".to_owned(),
            });
        }
        let tables = Arc::new(MemorySchemaProvider::new());
        for (view, table) in
            views::tables(&Dataset::new(&self.engine.context, store, &self.scope)?)?
        {
            if view == "jobs" {
                sql.register_table(TableReference::bare(name), Arc::clone(&table))?;
            }
            tables.register_table(view.to_owned(), table)?;
        }
        if let Some(catalog) = sql.catalog(&names.default_catalog) {
            catalog.register_schema(name, tables)?;
        }
        Ok(())
    }

    /// Lets one pass over the store serve every timeline of the whole machine whose interval is made
    /// of whole `step`s. A row is kept for each step. Only the first call has an effect.
    pub fn share_timelines(&self, step: &str) -> Result<()> {
        let step = step.parse()?;
        self.dataset.shared_timeline.get_or_init(|| sweep::SharedTimeline::new(step));
        Ok(())
    }

    /// Adds a small table, in place of any of that name.
    pub(crate) fn add_table(&self, name: &str, rows: RecordBatch) -> Result<()> {
        self.engine.sql.deregister_table(name)?;
        self.engine.sql.register_batch(name, rows)?;
        Ok(())
    }

    /// Runs one statement. It can read and define views, but not write.
    pub fn sql(&self, statement: &str) -> Result<Rows> {
        self.execute(bind::parse_one(statement)?, &Bindings::of(&self.dataset)?)
    }

    /// Runs statements that are separated by semicolons, each when the iterator reaches it. None
    /// runs if any has a fault of syntax.
    pub fn script(&self, statements: &str) -> Result<impl Iterator<Item = Result<Rows>> + use<'_>> {
        let bindings = Bindings::of(&self.dataset)?;
        Ok(bind::parse(statements)?.into_iter().map(move |one| self.execute(one, &bindings)))
    }

    /// Runs a named query.
    pub fn run(&self, query: &Query, parameters: &Parameters) -> Result<Rows> {
        let mut bindings = Bindings::of(&self.dataset)?;
        let mut needs: Vec<_> = query.needs.iter().map(|column| column.name().to_owned()).collect();
        for (name, mut value) in query.values(parameters)? {
            if let Value::Columns(chosen) = &mut value {
                needs.extend(chosen.iter().cloned());
                let cluster = self.dataset.split.then(|| Column::Cluster.name().to_owned());
                for column in cluster.into_iter().chain(std::mem::take(chosen)) {
                    if !chosen.contains(&column) {
                        chosen.push(column);
                    }
                }
            }
            if let ("cores_per_node", Value::Number(unless_given @ None)) = (name, &mut value) {
                let replay = self.dataset.store.manifest().scenario.as_ref();
                *unless_given = replay.and_then(|replay| replay.cores_per_node);
            }
            bindings.set(name, value);
        }
        Ok(self.execute(query.statement()?, &bindings)?.with_notes(self.missing(&needs)))
    }

    /// The names of the functions that SQL can call.
    pub fn functions(&self) -> Vec<String> {
        let state = self.engine.sql.state();
        let names = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
        let names =
            names.chain(state.window_functions().keys()).chain(state.table_functions().keys());
        names.cloned().collect()
    }

    /// A sentence on those of `needs` that no row has a value in.
    fn missing(&self, needs: &[String]) -> Option<String> {
        let store = &self.dataset.store;
        if store.counts().total() == 0 {
            return Some("there are no jobs to look at".to_owned());
        }
        let lacked = Column::ALL.iter().filter(|&&column| !store.has(column)).map(|c| c.name());
        let lacked: Vec<_> = lacked.filter(|name| needs.iter().any(|need| need == name)).collect();
        let list = match lacked.split_last()? {
            (only, []) => format!("{only}, so what rests on it"),
            (last, others) => format!("{} or {last}, so what rests on them", others.join(", ")),
        };
        Some(format!("the log has no {list} is empty"))
    }

    fn execute(&self, statement: Statement, bindings: &Bindings) -> Result<Rows> {
        let Engine { context, sql, .. } = &*self.engine;
        let mut statement = bindings.bind(statement)?;
        let mut notes = self.dataset.notes.clone();
        if bind::calls(&mut statement, functions::CAPACITY) {
            self.dataset.capacities()?;
            notes.extend_from_slice(self.dataset.capacity_notes());
        }
        // Made anew, so that what one statement spills is freed with it.
        let percentiles =
            functions::percentile_functions(Spill::new(context, context.memory_limit / 16), false);
        percentiles.into_iter().for_each(|function| sql.register_udaf(function));

        let plan = self.engine.wait(sql.state().statement_to_plan(statement))?;
        only_reads(&plan)?;
        let query = self.engine.wait(sql.execute_logical_plan(plan))?;
        Ok(Rows::new(&self.engine, query)?.with_notes(notes))
    }
}

/// Refuses what could overwrite a file, or fill memory that the limit does not count.
fn only_reads(plan: &LogicalPlan) -> Result<()> {
    let refuse = |statement, instead| Err(AnalysisError::NotAllowed { statement, instead });
    match plan {
        LogicalPlan::Copy(_) => refuse("COPY", "-o FILE writes a result"),
        LogicalPlan::Dml(_) => refuse("changing a table", "a store changes only by ingest"),
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_)) => {
            refuse("CREATE TABLE", "CREATE VIEW names a query")
        }
        _ => plan.inputs().into_iter().try_for_each(only_reads),
    }
}
