//! Runs statements and named queries on one store, and on others beside it.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider};
use datafusion::common::TableReference;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::parser::Statement;

use super::accounts::{energy_share, partitions, rate_functions};
use super::bind::Bindings;
use super::dataset::Dataset;
use super::engine::SqlEngine;
use super::ledger_by::LedgerByFunction;
use super::timeline::SharedTimeline;
use super::{
    AnalysisError, AnalysisNote, QueryRows, Result, Scope, bind, functions, timeline, views,
};
use crate::job::Micros;
use crate::runtime::SpillBuffer;
use crate::store::{Context, Store};

/// SQL over a store, with the tables `records`, `jobs`, `ledger`, `left_out` and `rejects`.
///
/// It has its own threads, so it must not be used or dropped inside an asynchronous task.
pub struct Session {
    pub(super) engine: Arc<SqlEngine>,
    pub(super) dataset: Arc<Dataset>,
    /// Set if several timelines are to come from one scan.
    shared_timeline: Arc<OnceLock<SharedTimeline>>,
    pub(super) scope: Scope,
    /// The notes that go with every result.
    pub(super) notes: Vec<AnalysisNote>,
}

impl Session {
    /// A session on the rows of `store` that `scope` selects. Nothing is read until a query runs.
    pub fn new(context: &Context, store: &Store, scope: &Scope) -> Result<Self> {
        let dataset = Dataset::new(context, store, scope)?;
        let engine = Arc::new(SqlEngine::new(context, &dataset.calendar)?);
        let views::DatasetTables { named, stays } = views::tables(&dataset)?;
        for (name, table) in named {
            engine.sql.register_table(TableReference::bare(name), table)?;
        }
        let ledger_by = LedgerByFunction { dataset: Arc::clone(&dataset), stays };
        engine.sql.register_udtf("ledger_by", Arc::new(ledger_by));
        rate_functions::functions(&dataset).for_each(|function| engine.sql.register_udf(function));
        engine.sql.register_udf(energy_share::energy_share(Arc::clone(&dataset)));
        engine.sql.register_udf(partitions::partition_capacity(&dataset));
        engine.sql.register_udf(functions::capacity(Arc::clone(&dataset)));
        let shared_timeline = Arc::default();
        timeline::register(&engine.sql, &dataset, &shared_timeline);
        let notes = dataset.notes.clone();
        Ok(Self { engine, dataset, shared_timeline, scope: scope.clone(), notes })
    }

    /// Adds another store, under the same scope, as `name.records`, `name.jobs` and so on. `name`
    /// alone is its `jobs`.
    pub fn attach(&mut self, name: &str, store: &Store) -> Result<()> {
        let sql = &self.engine.sql;
        self.check_table_name(name)?;
        let names = sql.copied_config().options().catalog.clone();
        let tables = Arc::new(MemorySchemaProvider::new());
        for (view, table) in
            views::tables(&Dataset::new(&self.engine.context, store, &self.scope)?)?.named
        {
            if view == "jobs" {
                sql.register_table(TableReference::bare(name), Arc::clone(&table))?;
            }
            tables.register_table(view, table)?;
        }
        if let Some(catalog) = sql.catalog(&names.default_catalog) {
            catalog.register_schema(name, tables)?;
        }
        Ok(())
    }

    /// Fails unless a new table can be called `name`.
    pub(super) fn check_table_name(&self, name: &str) -> Result<()> {
        let sql = &self.engine.sql;
        let plain = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        let reserved = name == sql.copied_config().options().catalog.default_schema
            || name == "information_schema";
        if !plain || reserved || sql.table_exist(TableReference::bare(name))? {
            return Err(AnalysisError::Value {
                name: "a table's name".to_owned(),
                value: name.to_owned(),
                expected: "a lower-case word that no other table has".to_owned(),
            });
        }
        Ok(())
    }

    /// Lets one scan of the store serve every timeline of the whole machine whose interval is made
    /// of whole `step`s. A row is kept for each step. Only the first call has an effect.
    pub fn share_timelines(&self, step: &str) -> Result<()> {
        let step = step.parse()?;
        self.shared_timeline.get_or_init(|| SharedTimeline::new(step));
        Ok(())
    }

    /// The end of the first days of a dump, if the scope's window begins before it.
    pub(crate) fn complete_from(&self) -> Result<Option<Micros>> {
        self.dataset.complete_from()
    }

    /// Adds a small table, in place of any of that name.
    pub(super) fn add_table(&self, name: &str, rows: RecordBatch) -> Result<()> {
        self.engine.sql.deregister_table(name)?;
        self.engine.sql.register_batch(name, rows)?;
        Ok(())
    }

    /// Runs one statement. It can read and define views, but not write.
    pub fn sql(&self, statement: &str) -> Result<QueryRows> {
        self.execute(bind::parse_one(statement)?, &Bindings::of(&self.dataset)?)
    }

    /// Runs statements that are separated by semicolons, each when the iterator reaches it. None
    /// runs if any has a syntax error.
    pub fn script(
        &self,
        statements: &str,
    ) -> Result<impl Iterator<Item = Result<QueryRows>> + use<'_>> {
        let bindings = Bindings::of(&self.dataset)?;
        Ok(bind::parse(statements)?.into_iter().map(move |one| self.execute(one, &bindings)))
    }

    /// The names of the functions that SQL can call.
    pub fn functions(&self) -> Vec<String> {
        let state = self.engine.sql.state();
        let names = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
        let names =
            names.chain(state.window_functions().keys()).chain(state.table_functions().keys());
        names.filter(|name| !rate_functions::NAMES.contains(&name.as_str())).cloned().collect()
    }

    pub(super) fn execute(
        &self,
        mut statement: Statement,
        bindings: &Bindings,
    ) -> Result<QueryRows> {
        let SqlEngine { context, sql, .. } = &*self.engine;
        let (mut notes, mut bindings) = (self.notes.clone(), bindings.clone());
        if bind::has_parameter(&mut statement, bind::COMPLETE_FROM) {
            let time = self.dataset.complete_from()?;
            bindings.set_time(bind::COMPLETE_FROM, time, &self.dataset)?;
            notes.extend(time.map(|complete_from| AnalysisNote::SparseStart { complete_from }));
        }
        let mut statement = bindings.bind(statement)?;
        if bind::calls(&mut statement, functions::CAPACITY) {
            self.dataset.capacities()?;
            notes.extend_from_slice(self.dataset.capacity_notes());
        }
        if bind::calls(&mut statement, energy_share::NAME) {
            energy_share::prepare(&self.dataset)?;
        }
        // Registered again for each statement, so that what one statement spills is freed with it.
        let percentiles = functions::percentile_functions(
            SpillBuffer::new(context, context.memory_limit / 16),
            false,
        );
        percentiles.into_iter().for_each(|function| sql.register_udaf(function));

        let plan = self.engine.block_on(sql.state().statement_to_plan(statement))?;
        check_read_only(&plan)?;
        let query = self.engine.block_on(sql.execute_logical_plan(plan))?;
        Ok(QueryRows::new(&self.engine, query)?.with_notes(notes))
    }
}

/// Refuses what could overwrite a file, or fill memory that the limit does not count.
fn check_read_only(plan: &LogicalPlan) -> Result<()> {
    let refuse = |statement, instead| Err(AnalysisError::NotAllowed { statement, instead });
    match plan {
        LogicalPlan::Copy(_) => Err(AnalysisError::CopyNotAllowed),
        LogicalPlan::Dml(_) => refuse("changing a table", "a store changes only by ingest"),
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_)) => {
            refuse("CREATE TABLE", "CREATE VIEW names a query")
        }
        _ => plan.inputs().into_iter().try_for_each(check_read_only),
    }
}
