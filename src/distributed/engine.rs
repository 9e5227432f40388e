//! Runs tasks as Ballista does, logs each, and words its failure for the user.

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::SessionConfig;

use super::failure;
use super::peers::Peers;

pub(super) struct Engine {
    ballista: DefaultExecutionEngine,
    executor: String,
    log: Sender<String>,
}

#[derive(Debug)]
struct Task {
    ballista: Arc<dyn QueryStageExecutor>,
    name: String,
    executor: String,
    log: Sender<String>,
}

impl Engine {
    pub(super) fn new(executor: String, log: Sender<String>) -> Self {
        let ballista = DefaultExecutionEngine::with_client_pool(Arc::new(Peers::default()));
        Self { ballista, executor, log }
    }
}

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let name = format!("task {stage}.{task} of job {job}");
        let ballista = self
            .ballista
            .create_query_stage_exec(job, stage, task, partitions, plan, folder, config)?;
        Ok(Arc::new(Task {
            ballista,
            name,
            executor: self.executor.clone(),
            log: self.log.clone(),
        }))
    }
}

#[async_trait]
impl QueryStageExecutor for Task {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        let began = Instant::now();
        let outcome = self.ballista.execute_query_stage(task, context).await;
        let why = outcome.as_ref().err().and_then(failure::describe);
        let _ = self.log.send(match (&outcome, &why) {
            (Ok(_), _) => format!("{self} took {:.2} s", began.elapsed().as_secs_f64()),
            (_, Some(why)) => format!("{self} failed: {why}"),
            (Err(error), None) => format!("{self} may be run again: {error}"),
        });
        why.map_or(outcome, |why| Err(failure::wrap(&format!("executor {}: {why}", self.executor))))
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.ballista.collect_plan_metrics()
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
