//! The parts of a what-if that depend on the log: where its years begin, and its trend.

use std::collections::BTreeSet;

use super::{Replay, Result, StudyError};
use crate::job::{Column, JobBatch};
use crate::sim::{GrowthRate, WhatIf};
use crate::store::{Selection, Store};
use crate::workload::{ActivitySurvey, WorkTrend};

/// The most queues that an error lists.
const MAX_LISTED: usize = 20;

impl Replay {
    /// This replay, with what its what-if leaves to the log filled in. Doing so again changes nothing.
    pub(super) fn dated(&self, store: &Store) -> Result<Self> {
        let mut replay = self.clone();
        replay.scenario.what_if = date(&self.what_if, store, &self.selection)?;
        Ok(replay)
    }
}

fn date(what_if: &WhatIf, store: &Store, selection: &Selection) -> Result<WhatIf> {
    let mut dated = what_if.clone();
    if what_if.log_end.is_some() || what_if.years_ahead().is_none() && what_if.max_time.is_empty() {
        return Ok(dated);
    }
    check_queues(what_if, store, selection)?;
    // The years count from the end of the whole log, whichever part of it is replayed.
    let own = store.of_chosen_cluster(selection)?;
    dated.log_end = own.last_arrival();
    for (name, rate) in dated.growth.iter_mut().filter(|it| *it.1 == GrowthRate::Trend) {
        let mut trend = WorkTrend::new(own.submission_span(selection.window)?.unwrap_or_default());
        let is_covered = |queue: &str, gpus| what_if.growth_entry(queue, gpus) == Some(name);
        for batch in store.select(selection, &ActivitySurvey::COLUMNS) {
            trend.add(&batch?, name == WhatIf::GPU_JOBS, is_covered);
        }
        let rates =
            trend.yearly_growth().ok_or(StudyError::NoTrend { weeks: WorkTrend::MIN_WEEKS })?;
        *rate = GrowthRate::Known(rates.map(|rate| ((rate * 1e3).round() / 1e3).max(-0.999)));
    }
    dated.check()?;
    Ok(dated)
}

/// Refuses a setting for a queue that has no job, since it would change nothing.
fn check_queues(what_if: &WhatIf, store: &Store, selection: &Selection) -> Result<()> {
    let growing = what_if.growth.keys().filter(|name| *name != WhatIf::GPU_JOBS);
    let mut named: BTreeSet<_> =
        growing.chain(what_if.max_time.keys()).map(String::as_str).collect();
    named.remove(WhatIf::ALL_QUEUES);
    let (mut queues, mut batches) = (BTreeSet::new(), store.select(selection, &[Column::Queue]));
    while let Some(&missing) = named.first() {
        let Some(batch) = batches.next().transpose()? else {
            return Err(StudyError::UnknownQueue { queue: missing.to_owned(), queues });
        };
        for queue in BTreeSet::from_iter(batch.texts(Column::Queue).iter().flatten()) {
            named.remove(queue);
            queues.extend((queues.len() < MAX_LISTED).then(|| queue.to_owned()));
        }
    }
    Ok(())
}
