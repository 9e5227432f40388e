//! The plan node that runs our own code on an executor.
//!
//! Ballista divides only scans among tasks, so the work comes from a table in memory. Each of its
//! partitions has one row: a number, and a description of the work.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{AsArray, BinaryArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::TryStreamExt;
use tokio::sync::mpsc::Sender;

use super::table_call;
use crate::store::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TaskMode {
    /// One of many remote tasks, on one thread. It gives a row with its number and its output.
    Task,
    /// The only remote task of its step, which may use all of an executor's threads.
    OnlyTask,
    /// A table function, which gives its own rows. It too may use all threads.
    TableCall,
}

impl TaskMode {
    pub(super) const ALL: [Self; 3] = [Self::Task, Self::OnlyTask, Self::TableCall];
}

pub(super) struct TaskExec {
    pub mode: TaskMode,
    /// The context of the machine that runs it.
    context: Context,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

fn row_schema() -> SchemaRef {
    let fields = [("number", DataType::UInt64), ("bytes", DataType::Binary)];
    Arc::new(Schema::new(Vec::from(fields.map(|(name, kind)| Field::new(name, kind, false)))))
}

fn row(number: usize, bytes: &[u8]) -> Result<RecordBatch> {
    let (number, bytes) = (UInt64Array::from(vec![number as u64]), BinaryArray::from(vec![bytes]));
    Ok(RecordBatch::try_new(row_schema(), vec![Arc::new(number), Arc::new(bytes)])?)
}

/// The encoded tasks or outputs in a batch, each with its number.
pub(super) fn rows(batch: &RecordBatch) -> impl Iterator<Item = (usize, &[u8])> {
    let numbers = batch.column(0).as_primitive::<UInt64Type>().values().iter();
    numbers.map(|&number| number as usize).zip(batch.column(1).as_binary::<i32>().iter().flatten())
}

/// What the planner is told of a node that promises no order.
pub(super) fn unordered(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

impl TaskExec {
    pub(super) fn tasks<'a>(
        context: &Context,
        tasks: impl Iterator<Item = (usize, &'a Vec<u8>)>,
        alone: bool,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let partitions = tasks.map(|(number, task)| Ok(vec![row(number, task)?]));
        let partitions = partitions.collect::<Result<Vec<_>>>()?;
        let input = MemorySourceConfig::try_new_exec(&partitions, row_schema(), None)?;
        let mode = if alone { TaskMode::OnlyTask } else { TaskMode::Task };
        Ok(Self::above(input, mode, row_schema(), context))
    }

    pub(super) fn table_call(
        context: &Context,
        call: &[u8],
        schema: SchemaRef,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input = MemorySourceConfig::try_new_exec(&[vec![row(0, call)?]], row_schema(), None)?;
        Ok(Self::above(input, TaskMode::TableCall, schema, context))
    }

    pub(super) fn above(
        input: Arc<dyn ExecutionPlan>,
        mode: TaskMode,
        schema: SchemaRef,
        context: &Context,
    ) -> Arc<dyn ExecutionPlan> {
        let properties = unordered(schema, input.output_partitioning().partition_count());
        Arc::new(Self { mode, context: context.clone(), input, properties })
    }
}

/// Stops work on other threads when the task that waits for it is cancelled.
struct InterruptOnDrop(Arc<AtomicBool>);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

async fn run(
    mode: TaskMode,
    mut context: Context,
    (number, bytes): (usize, Vec<u8>),
    out: &Sender<Result<RecordBatch>>,
) -> Result<()> {
    // Not the process's own flag: an executor that is told to end must not fail the job.
    let guard = InterruptOnDrop(Arc::default());
    context.interrupt = Arc::clone(&guard.0);
    context.threads = if mode == TaskMode::Task { 1 } else { context.threads };
    let panicked = |error| DataFusionError::ExecutionJoin(Box::new(error));
    if mode == TaskMode::TableCall {
        let rows =
            tokio::task::spawn_blocking(move || table_call::run_table_call(&context, &bytes));
        let mut rows = rows.await.map_err(panicked)??;
        while let Some(batch) = rows.try_next().await?
            && out.send(Ok(batch)).await.is_ok()
        {}
    } else {
        let output = tokio::task::spawn_blocking(move || super::run_task(&context, &bytes));
        let output = output
            .await
            .map_err(panicked)?
            .map_err(|error| DataFusionError::External(Box::new(error)))?;
        let _ = out.send(row(number, &output)).await;
    }
    Ok(())
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        "TaskExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::above(children.swap_remove(0), self.mode, self.schema(), &self.context))
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema(), 2);
        let (mode, context, out) = (self.mode, self.context.clone(), stream.tx());
        let mut input = self.input.execute(partition, task)?;
        stream.spawn(async move {
            while let Some(batch) = input.try_next().await? {
                let all: Vec<_> = rows(&batch).map(|(n, bytes)| (n, bytes.to_vec())).collect();
                for one in all {
                    run(mode, context.clone(), one, &out).await?;
                }
            }
            Ok(())
        });
        Ok(stream.build())
    }
}

impl fmt::Debug for TaskExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TaskExec: {:?}", self.mode)
    }
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
