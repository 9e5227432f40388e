//! A client's connection to a cluster.

use std::sync::Arc;

use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt};

use super::codec::PlanCodec;
use super::job::{self, ATTEMPTS, SchedulerClient};
use super::split::SplitPlanner;
use super::task_exec::{self, TaskExec};
use super::{DistributedError, Result, SchedulerUrl, TaskRunner, network};
use crate::analysis::Session;
use crate::store::Context;

/// The most tasks, and the most bytes of them, in one job.
const JOB_TASKS: usize = 2048;
const JOB_BYTES: usize = 32 << 20;
/// Jobs that are on the cluster at once, so that no executor waits for the last tasks of one.
const JOBS: usize = 4;

/// A cluster. As a context's [`executors`](Context::executors) it runs ingests, and as those of a
/// sweep or a plan it runs their replays. [`serve`](Self::serve) gives it a session's queries. It
/// is cheap to clone.
#[derive(Clone, Debug)]
pub struct Remote(SchedulerClient);

impl Remote {
    /// Fails after a few seconds if the scheduler does not answer, or has no executor.
    pub fn connect(context: &Context, url: &SchedulerUrl) -> Result<Self> {
        network::wait_in(context, SchedulerClient::open(url)).map(Self)
    }

    /// Has the cluster do all that it can of each statement of `session`.
    pub fn serve(&self, session: &Session) {
        let codec = PlanCodec::new(session.context());
        session.plan_with(Arc::new(SplitPlanner { client: self.0.clone(), codec }));
    }

    /// Runs `tasks` as one job, and reruns those whose outputs are lost.
    async fn run_job(
        &self,
        codec: &PlanCodec,
        tasks: &[Vec<u8>],
        alone: bool,
    ) -> Result<Vec<Vec<u8>>> {
        let config = job::settings(SessionConfig::new());
        let (mut outputs, mut loss) = (vec![None; tasks.len()], None);
        for _ in 0..ATTEMPTS {
            let open = tasks.iter().enumerate().filter(|&(number, _)| outputs[number].is_none());
            let plan = codec.encode(TaskExec::tasks(&codec.context, open, alone)?)?;
            let mut batches = self.0.run(&plan, &config).await?;
            while let Some(batch) = batches.next().await {
                match batch {
                    Ok(batch) => task_exec::rows(&batch)
                        .for_each(|(number, output)| outputs[number] = Some(output.to_vec())),
                    Err(error) => loss = Some(error),
                }
            }
            if outputs.iter().all(Option::is_some) {
                return Ok(outputs.into_iter().flatten().collect());
            }
        }
        Err(loss.unwrap_or(DistributedError::Lost("a task gave no output".to_owned())))
    }
}

impl TaskRunner for Remote {
    fn run(&self, context: &Context, tasks: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let (codec, mut jobs, mut rest) = (PlanCodec::new(context), Vec::new(), &tasks[..]);
        while !rest.is_empty() {
            let mut bytes = 0;
            let fits = |task: &&Vec<u8>| {
                bytes += task.len();
                bytes <= JOB_BYTES
            };
            let count = rest.iter().take(JOB_TASKS).take_while(fits).count().max(1);
            jobs.push(self.run_job(&codec, &rest[..count], tasks.len() == 1));
            rest = &rest[count..];
        }
        network::wait_in(context, futures::stream::iter(jobs).buffered(JOBS).try_concat())
    }
}
