//! The client's hold on a cluster.

use std::sync::Arc;

use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt};

use super::codec::Codec;
use super::job::{self, ATTEMPTS, Link};
use super::split::Splitter;
use super::task_exec::{self, TaskExec};
use super::{DistributedError, Result, SchedulerUrl, network};
use crate::analysis::Session;
use crate::store::{Context, Executors, StoreError};

/// The most errands in one job, and the bytes at which a job is closed.
const JOB_ERRANDS: usize = 2048;
const JOB_BYTES: usize = 32 << 20;
/// Jobs that are on the cluster at once, so that no executor waits for the last tasks of one.
const JOBS: usize = 4;

/// A cluster. As a context's [`executors`](Context::executors) it runs ingests and sweeps, and
/// [`serve`](Self::serve) gives it a session's queries. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Remote(Link);

impl Remote {
    /// Fails after a few seconds if the scheduler does not answer, or has no executor.
    pub fn connect(context: &Context, url: &SchedulerUrl) -> Result<Self> {
        network::wait_in(context, Link::open(url)).map(Self)
    }

    /// Has the cluster do all that it can of each statement of `session`.
    pub fn serve(&self, session: &Session) {
        let codec = Codec::new(session.context());
        session.plan_with(Arc::new(Splitter { link: self.0.clone(), codec }));
    }

    /// Runs `errands` as one job, and again those whose answers are lost.
    async fn answer(
        &self,
        codec: &Codec,
        errands: &[Vec<u8>],
        alone: bool,
    ) -> Result<Vec<Vec<u8>>> {
        let config = job::settings(SessionConfig::new());
        let (mut answers, mut loss) = (vec![None; errands.len()], None);
        for _ in 0..ATTEMPTS {
            let open = errands.iter().enumerate().filter(|&(number, _)| answers[number].is_none());
            let plan = codec.encode(TaskExec::errands(&codec.context, open, alone)?)?;
            let mut batches = self.0.run(&plan, &config).await?;
            while let Some(batch) = batches.next().await {
                match batch {
                    Ok(batch) => task_exec::rows(&batch)
                        .for_each(|(number, answer)| answers[number] = Some(answer.to_vec())),
                    Err(error) => loss = Some(error),
                }
            }
            if answers.iter().all(Option::is_some) {
                return Ok(answers.into_iter().flatten().collect());
            }
        }
        Err(loss.unwrap_or(DistributedError::Lost("a task gave no answer".to_owned())))
    }
}

impl Executors for Remote {
    fn run(
        &self,
        context: &Context,
        errands: Vec<Vec<u8>>,
    ) -> std::result::Result<Vec<Vec<u8>>, StoreError> {
        let (codec, mut jobs, mut rest) = (Codec::new(context), Vec::new(), &errands[..]);
        while !rest.is_empty() {
            let mut bytes = 0;
            let fits = |errand: &&Vec<u8>| {
                bytes += errand.len();
                bytes <= JOB_BYTES
            };
            let count = rest.iter().take(JOB_ERRANDS).take_while(fits).count().max(1);
            jobs.push(self.answer(&codec, &rest[..count], errands.len() == 1));
            rest = &rest[count..];
        }
        Ok(network::wait_in(context, futures::stream::iter(jobs).buffered(JOBS).try_concat())?)
    }
}
