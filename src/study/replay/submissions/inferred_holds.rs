//! Adds to the submissions the holds and dependencies that calibration infers from the waits.

use std::sync::Arc;

use arrow::array::RecordBatch;
use foldhash::HashMap;

use super::reader::Submission;
use crate::calibrate::{JobDelays, planned_limit};
use crate::job::dependency::{self, AwaitedJob, Dependency};
use crate::job::{Column, JobBatch, at};
use crate::study::Result;
use crate::study::replay::job_keys::JobKeys;
use crate::study::replay::rows::{ReplayRows, micros};

/// The most jobs that are kept for a later job to depend on. One period of a log has fewer.
const MOST_AWAITED: u64 = 1 << 20;

pub(super) struct InferredHolds<'a> {
    delays: JobDelays<'a>,
    /// The dependency that names each awaited job, by its number.
    awaited: HashMap<u64, Arc<str>>,
}

impl<'a> InferredHolds<'a> {
    pub(super) fn new(delays: JobDelays<'a>) -> Self {
        Self { delays, awaited: HashMap::default() }
    }

    /// `submissions` are those of `batch`, which is the next of the log.
    pub(super) fn add_to(
        &mut self,
        batch: &RecordBatch,
        submissions: &mut [Option<Submission>],
    ) -> Result<()> {
        let jobs = ReplayRows::of(batch);
        for row in jobs.rows().filter(|&row| at(jobs.starts, row).is_some()) {
            let delay = self.delays.next().expect("both read the same rows")?;
            if delay.number % MOST_AWAITED == 0 {
                self.awaited.retain(|&number, _| number + MOST_AWAITED > delay.number);
            }
            let Some(submission) = &mut submissions[row] else { continue };
            if delay.is_awaited {
                self.awaited.extend(after(JobKeys { batch, row }).map(|it| (delay.number, it)));
            }
            let limit = at(jobs.limits, row).map(micros);
            submission.raised_limit =
                limit.map(|_| planned_limit(limit, jobs.run(row))).filter(|&it| Some(it) != limit);
            let Some(until) = delay.until.filter(|_| submission.merges.is_none()) else { continue };
            let rules = &mut submission.rules;
            match delay.after.and_then(|number| self.awaited.get(&number)) {
                Some(list) if rules.dependency.is_none() => {
                    (rules.dependency, rules.is_inferred) = (Some(Arc::clone(list)), true);
                }
                _ => rules.begin = rules.begin.max(Some(until)),
            }
            let eligible = at(batch.times(Column::EligibleTime), row);
            submission.queues_while_held = eligible == at(jobs.submits, row);
        }
        Ok(())
    }
}

/// The dependency on the end of a job, unless it has no id that a dependency can name.
fn after(keys: JobKeys) -> Option<Arc<str>> {
    let job = AwaitedJob { id: keys.id()?, index: keys.index() };
    let list = dependency::after_end(job.id, job.index);
    let reads_back = dependency::parse(&list).eq([Dependency::End(job)]);
    reads_back.then(|| list.into())
}
