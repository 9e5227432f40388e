//! Offers the sweeps to SQL as table functions.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{self, plan_datafusion_err, plan_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::prelude::SessionContext;
use tokio::sync::mpsc::Sender;

use super::groups::Groups;
use super::{Sweep, licenses, nodes, timeline};
use crate::analysis::Result;
use crate::analysis::calendar::Interval;
use crate::analysis::dataset::Dataset;
use crate::analysis::query::column_named;
use crate::job::Column;
use crate::store::StoreError;

pub(in crate::analysis) fn register(sql: &SessionContext, dataset: &Arc<Dataset>) {
    for name in ["timeline", "node_use", "license_use"] {
        sql.register_udtf(name, Arc::new(Function { name, dataset: Arc::clone(dataset) }));
    }
}

#[derive(Debug)]
struct Function {
    name: &'static str,
    dataset: Arc<Dataset>,
}

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(in crate::analysis) enum Kind {
    Timeline(Interval),
    Nodes,
    Licenses,
}

impl TableFunctionImpl for Function {
    fn call_with_args(&self, args: TableFunctionArgs) -> common::Result<Arc<dyn TableProvider>> {
        let name = self.name;
        let mut args = args.exprs().iter().map(|arg| {
            let text = arg.as_literal().and_then(|value| value.try_as_str()?);
            text.ok_or_else(|| plan_datafusion_err!("{name} takes text in quotes, not {arg}"))
        });
        let kind = match name {
            "node_use" => Kind::Nodes,
            "license_use" => Kind::Licenses,
            _ => Kind::Timeline(args.next().unwrap_or(Ok(""))?.parse()?),
        };
        // A sum over several machines would mean nothing, so clusters are always kept apart.
        let mut by = Vec::from_iter(self.dataset.split.then(|| Column::Cluster.name().to_owned()));
        for arg in args {
            let arg = arg?;
            match column_named(arg) {
                Some(column) if by.contains(&column) => {}
                Some(column) => by.push(column),
                None => return plan_err!("{name} cannot group by {arg:?}, which is no column"),
            }
        }
        Ok(Arc::new(Table::new(Arc::clone(&self.dataset), kind, by)?))
    }
}

/// One call of a function. Once it is scanned, `schema` is that of the columns in `projection`.
#[derive(Clone, Debug)]
pub(in crate::analysis) struct Table {
    pub dataset: Arc<Dataset>,
    pub kind: Kind,
    pub by: Vec<String>,
    schema: SchemaRef,
    projection: Vec<usize>,
}

impl Table {
    pub fn new(dataset: Arc<Dataset>, kind: Kind, by: Vec<String>) -> Result<Self> {
        let Dataset { calendar, context, .. } = &*dataset;
        let groups = Groups::new(&by, calendar, context.memory_limit)?;
        let own = match kind {
            Kind::Timeline(_) => timeline::fields(calendar),
            Kind::Nodes => nodes::fields(),
            Kind::Licenses => licenses::fields(calendar),
        };
        let schema = Arc::new(Schema::new(groups.fields().chain(own).collect::<Vec<Field>>()));
        Ok(Self { dataset, kind, by, schema, projection: Vec::new() })
    }

    /// The call that gives these columns, or all.
    pub fn project(&self, projection: Option<&Vec<usize>>) -> Result<Self> {
        let projection = projection.cloned().unwrap_or((0..self.schema.fields().len()).collect());
        Ok(Self { schema: Arc::new(self.schema.project(&projection)?), projection, ..self.clone() })
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> common::Result<Arc<dyn ExecutionPlan>> {
        let scan = Arc::new(self.project(projection)?);
        let schema = Arc::clone(&scan.schema);
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![scan], None, [], false, limit)?))
    }
}

impl PartitionStream for Table {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&self.schema), 2);
        let (table, sender) = (self.clone(), stream.tx());
        stream.spawn_blocking(move || {
            let dataset = &*table.dataset;
            let groups = Groups::new(&table.by, &dataset.calendar, dataset.context.memory_limit)?;
            let call = Call { dataset, groups, table: &table, sender };
            Ok(match table.kind {
                Kind::Timeline(interval) => timeline::run(&call, interval),
                Kind::Nodes => nodes::run(&call),
                Kind::Licenses => licenses::run(&call),
            }?)
        });
        stream.build()
    }
}

/// What a table function has to work with, and where its rows go.
pub(super) struct Call<'a> {
    pub dataset: &'a Dataset,
    pub groups: Groups,
    table: &'a Table,
    sender: Sender<common::Result<RecordBatch>>,
}

impl Call<'_> {
    /// A pass that reads `columns`, and those that the groups need.
    pub(super) fn sweep(&self, columns: &[Column]) -> Sweep<'_> {
        let Dataset { context, store, selection, .. } = self.dataset;
        Sweep { context, store, selection, columns: [columns, &self.groups.columns()].concat() }
    }

    /// Whether the query reads a column with `word` in its name.
    pub(super) fn wants(&self, word: &str) -> bool {
        self.table.schema.fields().iter().any(|field| field.name().contains(word))
    }

    /// Fails once nobody waits for the rows.
    pub(super) fn check(&self) -> Result<()> {
        if self.sender.is_closed() { Err(StoreError::Interrupted.into()) } else { Ok(()) }
    }

    /// Sends one row for each of `groups`, with the function's own `columns`.
    pub(super) fn send(&self, groups: &[u32], columns: Vec<ArrayRef>) -> Result<()> {
        let all = [self.groups.keys(groups)?, columns].concat();
        let columns = self.table.projection.iter().map(|&place| Arc::clone(&all[place])).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(groups.len()));
        let schema = Arc::clone(&self.table.schema);
        let batch = RecordBatch::try_new_with_options(schema, columns, &options)?;
        self.sender.blocking_send(Ok(batch)).map_err(|_| StoreError::Interrupted.into())
    }
}
