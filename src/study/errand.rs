//! A replay as an errand, and the one door through which an executor takes any errand.

use serde::{Deserialize, Serialize};

use super::{Figures, Result, Task};
use crate::analysis;
use crate::store::{self, Answered, Errand, Handler, SelectionRecipe, Site, StoreAddress};
use crate::store::{Context, Selection, Store, StoreError};

/// Does one of the errands that were handed to [`Executors`](store::Executors), with the threads,
/// memory and credentials of `context`, and returns its answer.
pub fn perform(context: &Context, errand: &[u8]) -> std::result::Result<Vec<u8>, StoreError> {
    let handlers =
        [&store::HANDLERS[..], &[analysis::HANDLERS, &[const { Handler::of::<Trial>() }]]];
    let answer = analysis::site(context).perform(&handlers.concat(), errand);
    answer.map_err(|error| StoreError::Remote(error.to_string()))
}

#[derive(Serialize, Deserialize)]
struct Trial {
    task: Task,
    store: StoreAddress,
    selection: SelectionRecipe,
}

impl Errand for Trial {
    const KIND: &str = "replay";
    type Answer = Figures;

    fn run(self, site: &Site) -> Answered<Figures> {
        let (store, selection) = (self.store.open(site.context)?, self.selection.make(site)?);
        Ok(self.task.run(site.context, &store, &selection)?)
    }
}

/// As [`Task::run_all`], but with each task on one of the context's executors if it has any.
pub(super) fn replay_all(
    tasks: &[Task],
    context: &Context,
    store: &Store,
    selection: &Selection,
) -> Result<Vec<Figures>> {
    let Some(dispatch) = context.dispatch() else {
        return Task::run_all(tasks, context, store, selection);
    };
    tasks.iter().try_for_each(Task::check)?;
    if tasks.iter().any(|task| task.scenario.scheduling.custom.is_some()) {
        let (what, instead) = ("a policy of your own".to_owned(), "run it on one machine");
        return Err(StoreError::NotRemote { what, instead }.into());
    }
    let (store, selection) = (store.address(), selection.recipe()?);
    let trial = |task: &Task| Trial {
        task: task.clone(),
        store: store.clone(),
        selection: selection.clone(),
    };
    Ok(dispatch.run("Simulating", tasks.iter().map(trial))?)
}
