//! The jobs that a replay reads: the log's own rows, or a temporary store of its submissions or of
//! the jobs of a what-if.

use std::sync::Arc;

use parking_lot::Mutex;

use super::attempts::ContinuedJobs;
use super::changed_jobs::JobChanges;
use super::job_keys::AwaitedKeys;
use super::submissions::{RedecidedStops, SubmissionCounts, SubmissionSurvey};
use crate::calibrate::SurveyedDelays;
use crate::job::Column;
use crate::sim::{HoldEvidence, HoldInference, Scenario};
use crate::store::{Context, Manifest, Part, Selection, Store, Transaction};
use crate::study::Result;

/// Wide columns that only a written result needs.
const RESULT_ONLY: [Column; 2] = [Column::NodeList, Column::ResourceRequest];

/// How many temporary stores are kept for later replays.
const STORES_KEPT: usize = 8;

pub(super) struct ReplayJobs {
    /// The store that the jobs come from, with the span of their cluster.
    pub log: Store,
    /// The store to read, and which of its rows.
    pub store: Store,
    pub selection: Selection,
    /// Present if the rows are in the form that [`submissions`](super::submissions) describes.
    pub submissions: Option<SubmissionCounts>,
    /// Present if any of those rows has a dependency.
    pub awaited: Option<AwaitedKeys>,
    /// Present if very many rows are in a state that another attempt may follow.
    pub continued: Option<Arc<ContinuedJobs>>,
}

impl ReplayJobs {
    /// The parts that `write` adds, in a temporary store. It also returns the counts of their rows,
    /// if those are submissions.
    fn temporary(
        ReplaySource { context, store: log, selection, .. }: &ReplaySource,
        write: impl FnOnce(&Transaction) -> Result<(Option<SubmissionCounts>, Vec<Part>)>,
    ) -> Result<Self> {
        let (store, counts) = Store::temporary(context, |transaction| -> Result<_> {
            let (counts, parts) = write(transaction)?;
            Ok((Manifest { parts, ..Manifest::default() }, counts))
        })?;
        Ok(Self {
            log: log.of_chosen_cluster(selection)?,
            selection: Selection { window: selection.window, filter: None },
            submissions: counts,
            awaited: counts.map(|_| AwaitedKeys::of(context, &store)).transpose()?.flatten(),
            continued: ContinuedJobs::of(context, &store)?,
            store,
        })
    }
}

/// All of a scenario that decides which rows a replay reads.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct JobsKey {
    redecided: RedecidedStops,
    holds: Option<HoldInference>,
    changes: Option<JobChanges>,
}

/// The jobs of a log that replays read. It keeps the latest temporary stores that it has made, so a
/// study that replays one log many times should use one source for all of them. Clones share
/// what it keeps.
#[derive(Clone)]
pub(in crate::study) struct ReplaySource<'a> {
    pub context: &'a Context,
    pub store: &'a Store,
    pub selection: &'a Selection,
    /// Whether a result is to be written, which needs every column.
    writes_result: bool,
    kept: Arc<Mutex<PreparedJobs>>,
}

#[derive(Default)]
struct PreparedJobs {
    /// The most recently used comes last.
    stores: Vec<(JobsKey, Arc<ReplayJobs>)>,
    delays: Option<Arc<SurveyedDelays>>,
}

impl<'a> ReplaySource<'a> {
    pub(in crate::study) fn new(
        context: &'a Context,
        store: &'a Store,
        selection: &'a Selection,
    ) -> Self {
        Self { context, store, selection, writes_result: false, kept: Arc::default() }
    }

    pub(super) fn writing_result(self, writes_result: bool) -> Self {
        Self { writes_result, ..self }
    }

    /// Takes the delays that a survey of its jobs has found, which saves inferring them again.
    pub(in crate::study) fn keep_delays(&self, delays: Option<SurveyedDelays>) {
        self.kept.lock().delays = delays.map(Arc::new);
    }

    pub(super) fn key(&self, scenario: &Scenario) -> JobsKey {
        let holds = scenario.holds.clone().filter(|it| it.evidence != HoldEvidence::None);
        let changes = JobChanges::of(&scenario.what_if);
        JobsKey { redecided: RedecidedStops::of(scenario, self.store), holds, changes }
    }

    pub(super) fn jobs(&self, key: &JobsKey) -> Result<Arc<ReplayJobs>> {
        let known = self.kept.lock().stores.extract_if(.., |(other, _)| other == key).next();
        let jobs = match known {
            Some((_, jobs)) => jobs,
            None => Arc::new(self.prepare(key)?),
        };
        let kept = &mut self.kept.lock().stores;
        kept.push((key.clone(), Arc::clone(&jobs)));
        let surplus = kept.len().saturating_sub(STORES_KEPT);
        kept.drain(..surplus);
        Ok(jobs)
    }

    fn prepare(&self, key: &JobsKey) -> Result<ReplayJobs> {
        let Self { context, store, selection, .. } = *self;
        let is_needed = |column: &Column| self.writes_result || !RESULT_ONLY.contains(column);
        let columns = Vec::from_iter(Column::ALL.iter().copied().filter(is_needed));
        if let Some(changes) = &key.changes {
            // What released each job is worked out from the log's own rows, and copied with them.
            let logged = self.jobs(&JobsKey { changes: None, ..key.clone() })?;
            return ReplayJobs::temporary(self, |transaction| {
                transaction.add_sorted(context, |it| changes.apply(context, &logged, &columns, it))
            });
        }
        let (continued, holds) = (ContinuedJobs::of(context, store)?, key.holds.clone());
        let Some(survey) =
            SubmissionSurvey::of(context, (store, selection), (key.redecided, holds), &continued)?
        else {
            let (store, selection) = (store.clone(), selection.clone());
            return Ok(ReplayJobs {
                log: store.of_chosen_cluster(&selection)?,
                store,
                selection,
                submissions: None,
                awaited: None,
                continued,
            });
        };
        let delays = self.kept.lock().delays.clone();
        ReplayJobs::temporary(self, |transaction| {
            let (counts, parts) = survey.write(
                context,
                (store, selection),
                &columns,
                delays.as_deref(),
                transaction,
            )?;
            Ok((Some(counts), parts))
        })
    }
}
