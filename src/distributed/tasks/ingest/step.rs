//! Sends shares of an ingest step to executors, which run them as part of the client's transaction.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::distributed::tasks::{RemoteTask, TaskResult, TaskSender, codec};
use crate::runtime::Stage;
use crate::store::ingest::steps::LocalSteps;
use crate::store::sort::SortConfig;
use crate::store::{Context, Result, Staging, Transaction, WriteHandle};

pub(crate) struct RemoteSteps<'a> {
    sender: TaskSender<'a>,
    handle: WriteHandle,
    staging: Staging,
}

/// An executor's share of one step.
pub(super) trait StepTask: Serialize + DeserializeOwned {
    const KIND: &str;
    type Output: Serialize + DeserializeOwned;

    fn run(self, context: &Context, local: &LocalSteps) -> Result<Self::Output>;
}

/// A share, and the write that it is part of.
#[derive(Serialize, Deserialize)]
pub(super) struct IngestTask<S> {
    handle: WriteHandle,
    share: S,
}

impl<S: StepTask> RemoteTask for IngestTask<S> {
    const KIND: &str = S::KIND;
    type Output = S::Output;

    fn run(self, context: &Context) -> TaskResult<S::Output> {
        let transaction = Transaction::join(&context.storage, &self.handle)?;
        let config = &SortConfig::new(context, Some(transaction.staging()));
        let local = LocalSteps { runtime: context, config, transaction: &transaction };
        let output = self.share.run(context, &local)?;
        transaction.flush()?;
        Ok(output)
    }
}

impl<'a> RemoteSteps<'a> {
    pub(crate) fn new(sender: TaskSender<'a>, transaction: &Transaction) -> Result<Self> {
        Ok(Self { sender, handle: transaction.share()?, staging: transaction.staging() })
    }

    pub(super) fn context(&self) -> &Context {
        self.sender.context
    }

    pub(super) fn run<S: StepTask>(
        &self,
        stage: Stage,
        shares: impl IntoIterator<Item = S>,
    ) -> Result<Vec<S::Output>> {
        let task = |share| IngestTask { handle: self.handle.clone(), share };
        self.sender.run(stage, shares.into_iter().map(task))
    }

    /// Stages data that every task of a step needs, so that each need not carry it. Returns the
    /// file's id.
    pub(super) fn broadcast(&self, data: &impl Serialize) -> Result<u64> {
        self.staging.put(codec::encode(data)?)
    }
}

/// What [`RemoteSteps::broadcast`] has staged.
pub(super) fn read_broadcast<T: DeserializeOwned>(local: &LocalSteps, number: u64) -> Result<T> {
    codec::decode(&local.transaction.staging().file(number).read()?)
}
