//! Works out, row by row in the log's order, when each job was submitted and what released it.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use foldhash::HashMap;

use super::arrays::LoggedArrays;
use super::recent_ends::{EndedJob, RecentEnds};
use super::{MAX_RELEASE_LAG, RedecidedStops, ReleaseRules};
use crate::job::{Column, JobBatch, Micros, SECOND, Window, at, dependency, state};
use crate::sim::Rule;
use crate::study::replay::attempts::{ContinuedJobs, OpenAttempts};
use crate::study::replay::job_keys::{JobKeys, key};
use crate::study::replay::rows::{ReplayRole, ReplayRows};

/// An end is taken for the cause of a release if it came before it by at most this lag and this
/// fraction of the job's time since submission. Any wider, and ends would match by chance.
pub(super) const MIN_INFERRED_LAG: Micros = 2 * SECOND;
const INFERRED_LAG_DIVISOR: Micros = 20;

/// A row of the log, as a replay should begin with it.
#[derive(Clone)]
pub(super) struct Submission {
    /// When it reaches the simulator.
    pub arrival: Micros,
    pub rules: ReleaseRules,
    /// The key of its array.
    pub array: Option<u64>,
    /// Whether it is not the first attempt of its job.
    pub is_later_attempt: bool,
    /// The number of the row before, if that attempt is merged into this one.
    pub merges: Option<u64>,
    /// The run time of the longest attempt that is merged into it, or its own.
    pub run: Micros,
    /// Its time limit, if that must have been raised while it ran.
    pub raised_limit: Option<Micros>,
    /// Whether the log counts an inferred hold as time in the queue, as the replay then must too.
    pub queues_while_held: bool,
}

/// An attempt that another may follow.
struct EarlierAttempt {
    number: u64,
    first_submit: Micros,
    submission: Submission,
    /// Whether the replay decides for itself on what stopped it.
    is_redecided: bool,
}

pub(super) struct SubmissionReader {
    window: Window,
    redecided: RedecidedStops,
    /// The number of the next row, among all that it is given.
    pub next_number: u64,
    attempts: OpenAttempts<EarlierAttempt>,
    arrays: LoggedArrays,
    ends: RecentEnds,
    /// Whether any job may have become eligible later than it was first submitted. If not, nothing
    /// needs explaining, and neither arrays nor ends are followed.
    pub may_be_late: bool,
}

impl SubmissionReader {
    pub(super) fn new(
        window: Window,
        redecided: RedecidedStops,
        continued: Option<Arc<ContinuedJobs>>,
    ) -> Self {
        let ((next_number, arrays, ends), attempts) =
            (Default::default(), OpenAttempts::new(continued));
        Self { window, redecided, next_number, attempts, arrays, ends, may_be_late: true }
    }

    /// The submission of each row that is replayed.
    pub(super) fn read(&mut self, batch: &RecordBatch) -> Vec<Option<Submission>> {
        let jobs = ReplayRows::of(batch);
        let submission = |row| {
            let is_replayed = jobs.role(row, self.window) != ReplayRole::None;
            let submission = is_replayed.then(|| self.read_row(&jobs, row));
            self.next_number += 1;
            submission
        };
        jobs.rows().map(submission).collect()
    }

    pub(super) fn into_array_limits(self) -> HashMap<u64, u32> {
        self.arrays.into_limits()
    }

    fn read_row(&mut self, jobs: &ReplayRows, row: usize) -> Submission {
        let (batch, logged, start) = (jobs.batch, jobs.arrivals[row], jobs.starts.value(row));
        let (keys, from) = (JobKeys { batch, row }, self.window.from.unwrap_or(Micros::MIN));
        self.arrays.advance(logged);
        self.ends.advance(logged);

        let earlier = self.attempts.take_earlier(batch, row);
        let own_submit = at(jobs.submits, row).map_or(logged, |submit| submit.min(logged));
        let first_submit = earlier.as_ref().map_or(own_submit, |it| it.first_submit);
        let array = keys.index().and(keys.job()).map(|job| key((job, first_submit)));
        let is_in_window = logged >= from && start >= from;
        let mut submission = Submission {
            arrival: if is_in_window { first_submit.max(from) } else { logged },
            rules: stated_rules(jobs, row),
            array,
            is_later_attempt: earlier.is_some(),
            merges: None,
            run: jobs.run(row),
            raised_limit: None,
            queues_while_held: false,
        };
        match earlier {
            Some(earlier) if earlier.is_redecided && jobs.live_until(row).is_none() => {
                let run = submission.run.max(earlier.submission.run);
                submission = Submission { merges: Some(earlier.number), run, ..earlier.submission };
            }
            // It was put back in the queue at its logged time, for a reason that the log does not give.
            Some(_) => submission.rules.begin = Some(logged),
            None if submission.arrival < logged => {
                self.explain(keys, (first_submit, logged), array, &mut submission.rules);
            }
            None => {}
        }
        submission.rules.begin.take_if(|begin| *begin <= submission.arrival);

        let end = at(batch.times(Column::EndTime), row);
        if let Some(array) = array.filter(|_| self.may_be_late) {
            let run = start..end.unwrap_or_else(|| jobs.end(row, start)).max(start);
            self.arrays.add(array, logged, run, &submission.rules);
        }
        if let Some(end) = end.filter(|_| self.may_be_late) {
            let (submission, index) = ((first_submit, number(keys)), keys.index());
            let (user, keys) = (keys.user(), keys.own());
            self.ends.add(EndedJob { end, submission, index, array, user, keys });
        }
        let (number, redecided) = (self.next_number, self.redecided);
        let is_open = self.attempts.keep(batch, row, |state| EarlierAttempt {
            number,
            first_submit,
            submission: submission.clone(),
            is_redecided: start >= from
                && (state == state::PREEMPTED && redecided.preemption
                    || state == state::NODE_FAIL && redecided.node_failure),
        });
        // It must still end before the next attempt starts, or the two would not be linked.
        if is_open {
            submission.run = jobs.run(row);
        }
        submission
    }

    /// Adds to `rules` what they lack to explain why a job was not eligible until `eligible`.
    fn explain(
        &mut self,
        keys: JobKeys,
        (submit, eligible): (Micros, Micros),
        array: Option<u64>,
        rules: &mut ReleaseRules,
    ) {
        let begun = array.and_then(|array| self.arrays.get(array));
        let is_later_task = begun.is_some();
        if let Some(begun) = begun {
            *rules = begun.rules.clone();
            if eligible == begun.first_arrival {
                return;
            }
        }
        // A later task was not released by the end or the begin time that released the first.
        let is_new = |instant: Micros| begun.is_none_or(|it| instant > it.first_arrival);
        let is_satisfied_now = |rule| match rule {
            Rule::AfterEnd(id) => {
                let mut ends = self.ends.of(keys.user(), MAX_RELEASE_LAG);
                ends.any(|job| is_new(job.end) && job.keys.contains(&Some(id)))
            }
            // If the delay began before this job was submitted, the other job may have ended by then.
            // The simulator keeps no start of a job that has ended, so this one needs a begin time.
            Rule::AfterStart { delay, .. } => !is_later_task && eligible - submit >= delay,
            _ => false,
        };
        if rules.begin.is_some_and(|begin| is_new(begin) && eligible - begin <= MAX_RELEASE_LAG)
            || rules.dependency.iter().flat_map(|it| keys.dependencies(it)).any(is_satisfied_now)
        {
            return;
        }
        let has_limit = keys.batch.counts(Column::ArrayLimit).is_valid(keys.row);
        if is_later_task
            && (has_limit || array.is_some_and(|array| self.arrays.infer_limit(array, eligible)))
        {
            return;
        }
        match self.infer_dependency(keys, submit, eligible).filter(|_| rules.dependency.is_none()) {
            Some(list) => (rules.dependency, rules.is_inferred) = (Some(list.into()), true),
            None => rules.begin = Some(eligible),
        }
    }

    /// The dependency on a job of the same user that ended just as this one became eligible.
    fn infer_dependency(&self, keys: JobKeys, submit: Micros, eligible: Micros) -> Option<String> {
        // Slurm can take a second to make any job eligible, and some other job may well end in it.
        at(keys.batch.texts(Column::UserName), keys.row)
            .filter(|_| eligible - submit > MIN_INFERRED_LAG)?;
        let reason = at(keys.batch.texts(Column::PendingReason), keys.row);
        if reason.is_some_and(|it| it == "BeginTime" || it.starts_with("JobHeld")) {
            return None;
        }
        let lag =
            (MIN_INFERRED_LAG + (eligible - submit) / INFERRED_LAG_DIVISOR).min(MAX_RELEASE_LAG);
        let own = (submit, Some(number(keys)?));
        let mut ends = self
            .ends
            .of(keys.user(), lag)
            .filter(|job| job.end > submit && job.submission.1.is_some() && job.submission < own);
        let latest = ends.clone().next()?;
        let is_partly_done =
            |job: &EndedJob| job.array.is_some_and(|it| self.arrays.has_unfinished(it));
        let corresponding = ends.find(|job| is_partly_done(job) && job.index == keys.index());
        Some(match corresponding {
            Some(task) => dependency::after_corresponding_task(task.submission.1?),
            None => {
                let index = latest.index.filter(|_| is_partly_done(latest));
                dependency::after_end(latest.submission.1?, index)
            }
        })
    }
}

/// A job's id as a number, if writing that number gives the id again.
fn number(keys: JobKeys) -> Option<u64> {
    keys.id().filter(|id| *id == "0" || !id.starts_with(['0', '+']))?.parse().ok()
}

/// What the log says that the job was submitted with. A begin time can have been moved forward since,
/// so it is never later than when the job was in fact eligible.
fn stated_rules(jobs: &ReplayRows, row: usize) -> ReleaseRules {
    let batch = jobs.batch;
    let eligible = at(batch.times(Column::EligibleTime), row).unwrap_or(jobs.starts.value(row));
    ReleaseRules {
        dependency: at(batch.texts(Column::Dependency), row).map(Arc::from),
        is_inferred: false,
        begin: at(batch.times(Column::BeginTime), row).map(|begin| begin.min(eligible)),
    }
}
