//! One replay of a sweep or a plan, as a remote task.

use serde::{Deserialize, Serialize};

use super::{RemoteTask, SerializedSelection, StoreAddress, TaskHandler, TaskResult, TaskSender};
use crate::distributed::DistributedError;
use crate::runtime::Stage;
use crate::sim::BurstRule;
use crate::store::{Context, Selection, Store, StoreError};
use crate::study::{ReplayFigures, ReplayTask, ResultTask, StudyError, WrittenResult};

pub(super) const HANDLERS: &[TaskHandler] =
    &[TaskHandler::of::<RemoteReplay<ReplayTask>>(), TaskHandler::of::<RemoteReplay<ResultTask>>()];

#[derive(Serialize, Deserialize)]
struct RemoteReplay<T> {
    task: T,
    /// A scenario does not serialise this, since no file states it.
    burst: Option<BurstRule>,
    store: StoreAddress,
    selection: SerializedSelection,
}

impl RemoteTask for RemoteReplay<ReplayTask> {
    const KIND: &str = "replay";
    type Output = ReplayFigures;

    fn run(mut self, context: &Context) -> TaskResult<ReplayFigures> {
        self.task.scenario.burst = self.burst;
        Ok(self.task.run(context, &self.store.open(context)?, &self.selection.make()?)?)
    }
}

impl RemoteTask for RemoteReplay<ResultTask> {
    const KIND: &str = "result";
    type Output = WrittenResult;

    fn run(mut self, context: &Context) -> TaskResult<WrittenResult> {
        self.task.task.scenario.burst = self.burst;
        Ok(self.task.run(context, &self.store.open(context)?, &self.selection.make()?)?)
    }
}

pub(super) fn run_all(
    sender: TaskSender,
    tasks: &[ReplayTask],
    store: &Store,
    selection: &Selection,
) -> Result<Vec<ReplayFigures>, StudyError> {
    Ok(sender.run(Stage::Simulating, on_store(tasks, |task| task, store, selection)?)?)
}

pub(super) fn write_all(
    sender: TaskSender,
    tasks: &[ResultTask],
    store: &Store,
    selection: &Selection,
) -> Result<Vec<WrittenResult>, StudyError> {
    Ok(sender.run(Stage::Simulating, on_store(tasks, |result| &result.task, store, selection)?)?)
}

/// Refuses a task that is wrong, or that cannot be serialised.
fn on_store<T: Clone>(
    tasks: &[T],
    replay_of: impl Fn(&T) -> &ReplayTask,
    store: &Store,
    selection: &Selection,
) -> Result<Vec<RemoteReplay<T>>, StudyError> {
    let (store, selection) = (StoreAddress::of(store), SerializedSelection::of(selection)?);
    let remote = |task: &T| {
        let replay = replay_of(task);
        replay.check()?;
        if replay.scenario.scheduling.custom.is_some() {
            let (what, instead) = ("a policy of your own".to_owned(), "run it on one machine");
            return Err(StoreError::from(DistributedError::NotRemote { what, instead }).into());
        }
        let (task, burst) = (task.clone(), replay.scenario.burst.clone());
        Ok(RemoteReplay { task, burst, store: store.clone(), selection: selection.clone() })
    };
    tasks.iter().map(remote).collect()
}
