//! Adding the usage of a parallel job's tasks to the job.
//!
//! Unless its parallel environment has `accounting_summary`, each task has a record of its own. The
//! job's record comes after them, and those of other jobs may lie between.

use std::collections::BTreeMap;

use super::job::{GridEngineBuffers, GridEngineJob, RecordedUsage};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::notes::LogNote;
use crate::logs::options::LogOptions;
use crate::logs::reject::RecordError;
use crate::logs::text::split::as_text;

/// A task is not added to its job if this many other jobs lie between them. Without such a bound, a
/// log could not be cut into pieces that are decoded independently.
const JOBS_BETWEEN: usize = 50;

/// A job's number and its index in an array.
type GridEngineJobKey = (Option<i64>, Option<i64>);

/// Which job a record belongs to.
pub(super) struct RecordOwner {
    key: GridEngineJobKey,
    is_task: bool,
}

impl RecordOwner {
    pub(super) fn of(record: &GridEngineJob<'_>) -> Self {
        Self { key: (record.number, record.task), is_task: record.pe_task.is_some() }
    }
}

/// The tasks of a job whose own record has not come yet.
struct PendingTasks<'a> {
    usage: RecordedUsage,
    /// The record of the latest task, and how many jobs came before it.
    text: &'a str,
    jobs_before: usize,
}

/// Turns the records of one piece into rows.
#[derive(Default)]
pub(super) struct GridEngineRows<'a> {
    buffers: GridEngineBuffers,
    jobs: usize,
    pending: BTreeMap<GridEngineJobKey, PendingTasks<'a>>,
    given_up: Vec<&'a str>,
}

impl<'a> GridEngineRows<'a> {
    /// Adds the record that was read from `text`.
    #[inline]
    pub(super) fn add<'r, 't: 'r>(
        &'r mut self,
        text: &'a str,
        record: &mut GridEngineJob<'r>,
        rows: &mut LogRowBuilder<'t>,
    ) -> Result<(), RecordError> {
        let (RecordOwner { key, is_task }, mut usage) = (RecordOwner::of(record), record.usage());
        match self.pending.remove(&key) {
            Some(tasks) if self.jobs - tasks.jobs_before < JOBS_BETWEEN => {
                usage = tasks.usage.plus(usage);
            }
            Some(tasks) => self.given_up.push(tasks.text),
            None => {}
        }
        if is_task {
            rows.counts.steps += 1;
            self.pending.insert(key, PendingTasks { usage, text, jobs_before: self.jobs });
            return Ok(());
        }
        self.jobs += 1;
        record.push(usage, &mut self.buffers, rows)
    }

    /// Notes the tasks whose job did not come.
    pub(super) fn finish(mut self, rows: &mut LogRowBuilder<'_>) {
        self.given_up.extend(self.pending.values().map(|tasks| tasks.text));
        self.given_up.sort_unstable_by_key(|text| text.as_ptr());
        for text in self.given_up {
            rows.begin(text);
            rows.note(LogNote::StepWithoutJob);
        }
    }
}

/// The last end of a record at which no task waits for its job.
///
/// `records` run from the last to the first, each with the offset of its end. `owner` reads one as
/// the decoder does, and gives `None` if it would not reach [`GridEngineRows::add`].
pub(super) fn last_cut<'a>(
    records: impl Iterator<Item = (usize, &'a [u8])>,
    owner: impl Fn(&str, &mut LogRowBuilder<'_>) -> Option<RecordOwner>,
) -> Option<usize> {
    let (options, mut cut, mut jobs) = (LogOptions::default(), None, Vec::new());
    let mut unused_rows = LogRowBuilder::new("", 1, false, &options);
    for (end, record) in records {
        cut.get_or_insert(end);
        match owner(&as_text(record), &mut unused_rows) {
            Some(RecordOwner { key, is_task: false }) => jobs.push(key),
            Some(RecordOwner { key, .. }) if !jobs.contains(&key) => {
                cut = None;
                jobs.clear();
            }
            _ => {}
        }
        if jobs.len() == JOBS_BETWEEN {
            break;
        }
    }
    cut
}
