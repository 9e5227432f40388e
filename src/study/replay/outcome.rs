//! Puts the simulator's decisions beside the rows that they are about.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;

use super::rows::{JobOutcome, ReplayRole, ReplayRows};
use super::starts::{AttemptHistory, EncodedDetail, StartTable};
use crate::job::{Column, JobBatch, Micros, Phase, Window, at};
use crate::sim::{Cause, Rejection, StopCause};
use crate::study::Result;

/// The decisions on all jobs of one part.
pub(super) struct PartOutcomes {
    /// The starts of the jobs that went through the queue.
    pub queued: StartTable,
    /// Those of them that can never run, in order.
    pub rejected: Vec<(usize, Rejection)>,
    /// The starts of all jobs that were running when the window opened, and the index among them
    /// of this part's first.
    pub running: (Arc<StartTable>, usize),
}

/// What became of each row of a batch that has a row for each attempt.
pub(super) struct BatchOutcomes<'a> {
    pub jobs: ReplayRows<'a>,
    pub job_outcomes: Vec<JobOutcome>,
    /// Empty if the simulator gave no details.
    details: Vec<Option<EncodedDetail<'a>>>,
    /// Empty if every job had one attempt, and was eligible on arrival.
    histories: Vec<AttemptHistory>,
    /// When the replay began.
    from: Micros,
    /// Whether the rows are in the form that [`submissions`](super::submissions) describes.
    from_submissions: bool,
}

impl PartOutcomes {
    pub(super) fn has_requeues(&self) -> bool {
        self.queued.has_requeues() || self.running.0.has_requeues()
    }

    /// Repeats each row of the part once for every time that its job was requeued.
    pub(super) fn one_row_for_each_attempt(
        &self,
        batches: Vec<RecordBatch>,
        window: Window,
    ) -> Result<Vec<RecordBatch>> {
        if !self.has_requeues() {
            return Ok(batches);
        }
        let mut queued = self.queued.attempts_from(0);
        let mut running = self.running.0.attempts_from(self.running.1);
        let repeat = |batch: &RecordBatch| {
            let (jobs, mut rows) = (ReplayRows::of(batch), Vec::new());
            for row in jobs.rows() {
                rows.push(row as u32);
                let attempts = match jobs.role(row, window) {
                    ReplayRole::None => continue,
                    ReplayRole::Running => &mut running,
                    ReplayRole::Queued => &mut queued,
                };
                while attempts.next_attempt().2.is_requeued {
                    rows.push(row as u32);
                }
            }
            Ok(take_record_batch(batch, &UInt32Array::from(rows))?)
        };
        batches.iter().map(repeat).collect()
    }

    /// `batches` must have [a row for each attempt](Self::one_row_for_each_attempt).
    pub(super) fn outcomes<'a>(
        &'a self,
        batches: &'a [RecordBatch],
        window: Window,
        on_nodes: bool,
        from_submissions: bool,
    ) -> Vec<BatchOutcomes<'a>> {
        let tables = [&self.queued, &*self.running.0];
        let has_details = tables.iter().any(|table| table.has_details());
        let has_histories = tables.iter().any(|table| table.has_histories());
        let mut queued = self.queued.attempts_from(0);
        let mut running = self.running.0.attempts_from(self.running.1);
        let mut rejected = self.rejected.iter().peekable();
        let is_plain =
            !has_details && !has_histories && self.rejected.is_empty() && window.is_unbounded();
        let outcome = |batch: &'a RecordBatch| {
            let jobs = ReplayRows::on(batch, on_nodes);
            let (mut details, mut histories) = (Vec::new(), Vec::new());
            let from = window.from.unwrap_or(Micros::MIN);
            if is_plain {
                let mut job_outcomes = Vec::with_capacity(batch.num_rows());
                let started = jobs.starts.nulls().map(|it| it.valid_slices());
                let all = started.is_none().then_some((0, batch.num_rows()));
                for (first, end) in started.into_iter().flatten().chain(all) {
                    job_outcomes.resize(first, JobOutcome::NotReplayed);
                    let starts = queued.next_starts(end - first).iter();
                    job_outcomes.extend(starts.map(|&start| JobOutcome::Started(start)));
                }
                job_outcomes.resize(batch.num_rows(), JobOutcome::NotReplayed);
                return BatchOutcomes {
                    jobs,
                    job_outcomes,
                    details,
                    histories,
                    from,
                    from_submissions,
                };
            }
            let job_outcome = |row| {
                let (job_outcome, detail, history) = match jobs.role(row, window) {
                    ReplayRole::None => (JobOutcome::NotReplayed, None, AttemptHistory::default()),
                    ReplayRole::Running => {
                        let (start, detail, history) = running.next_attempt();
                        let job_outcome = match history.follows_requeue {
                            false => JobOutcome::Started(jobs.starts.value(row)),
                            true if detail.is_some() => JobOutcome::Started(start),
                            true => JobOutcome::NotReplayed,
                        };
                        (job_outcome, detail, history)
                    }
                    ReplayRole::Queued => {
                        let (start, detail, history) = queued.next_attempt();
                        let rejection = rejected.next_if(|&&(job, _)| job < queued.job);
                        let job_outcome = rejection
                            .map_or(JobOutcome::Started(start), |it| JobOutcome::Rejected(it.1));
                        (job_outcome, detail, history)
                    }
                };
                if has_details {
                    details.push(detail);
                }
                if has_histories {
                    histories.push(history);
                }
                job_outcome
            };
            let job_outcomes = jobs.rows().map(job_outcome).collect();
            BatchOutcomes { jobs, job_outcomes, details, histories, from, from_submissions }
        };
        batches.iter().map(outcome).collect()
    }
}

impl<'a> BatchOutcomes<'a> {
    pub(super) fn has_details(&self) -> bool {
        !self.details.is_empty()
    }

    #[inline(always)]
    pub(super) fn detail(&self, row: usize) -> Option<EncodedDetail<'a>> {
        *self.details.get(row)?
    }

    /// Whether it was running when the replay began.
    pub(super) fn started_before_window(&self, row: usize) -> bool {
        matches!(self.job_outcomes[row], JobOutcome::Started(start) if start < self.from)
    }

    #[inline(always)]
    pub(super) fn history(&self, row: usize) -> AttemptHistory {
        self.histories.get(row).copied().unwrap_or_default()
    }

    /// Whether the replay submitted any attempt, or made it eligible, at another time than its row has.
    pub(super) fn moves_arrivals(&self) -> bool {
        self.from_submissions || !self.histories.is_empty()
    }

    /// When the attempt was submitted in the replay.
    #[inline(always)]
    pub(super) fn submit(&self, row: usize) -> Option<Micros> {
        let logged = at(self.jobs.submits, row);
        if !self.moves_arrivals() {
            return logged;
        }
        let first = if self.from_submissions { self.jobs.arrivals[row] } else { Micros::MAX };
        let later = self.history(row).eligibility.and_then(|it| it.submitted);
        later.or(logged.map(|submit| submit.min(first)))
    }

    /// When the attempt joined the queue in the replay. If the log has no eligible time for it, its
    /// wait in the queue includes any wait for other jobs, as it does in the log.
    #[inline(always)]
    pub(super) fn arrival(&self, row: usize) -> Micros {
        let has_eligible_time =
            || self.from_submissions && self.jobs.batch.times(Column::EligibleTime).is_valid(row);
        match self.history(row).eligibility {
            Some(it) if it.submitted.is_some() || has_eligible_time() => it.eligible,
            _ => self.jobs.arrivals[row],
        }
    }

    /// When the row's attempt joined the queue in the log.
    #[inline(always)]
    pub(super) fn logged_arrival(&self, row: usize) -> Micros {
        self.jobs.logged_arrival(row, self.from_submissions)
    }

    /// Whether the job has several attempts in the log or in the replay, which cannot be paired.
    #[inline(always)]
    pub(super) fn has_earlier_attempts(&self, row: usize) -> bool {
        self.history(row).follows_requeue
            || self.from_submissions && at(self.jobs.submits, row) > Some(self.jobs.arrivals[row])
    }

    /// The logged start of an attempt that was merged into the next, and so was not replayed.
    pub(super) fn merged_start(&self, row: usize) -> Option<Micros> {
        let batch = self.jobs.batch;
        let is_merged = self.from_submissions
            && batch.texts(Column::Phase).value(row) == Phase::NeverStarted.as_str();
        at(batch.times(Column::EndTime), row).filter(|_| is_merged)
    }

    /// What stopped the attempt in the replay.
    #[inline(always)]
    pub(super) fn stopped(&self, row: usize) -> Option<StopCause> {
        self.detail(row)?.stopped()
    }

    /// How long the replay kept it suspended.
    #[inline(always)]
    pub(super) fn suspended(&self, row: usize) -> Micros {
        self.detail(row).map_or(0, EncodedDetail::suspended)
    }

    /// For an attempt that is still live when the log ends, that instant.
    #[inline(always)]
    pub(super) fn live_until(&self, row: usize) -> Option<Micros> {
        self.jobs.live_until(row).filter(|_| self.stopped(row).is_none())
    }

    /// How long it waited for `cause`, from its submission on. The scenario must explain waits.
    pub(super) fn waited(&self, row: usize, cause: Cause) -> Option<Micros> {
        let simulated = self.detail(row)?.waited().get(cause as usize).copied().unwrap_or(0);
        // The simulator knows nothing of the time before a job reaches it.
        let submit = self.submit(row).filter(|_| cause == Cause::Hold);
        Some(simulated + submit.map_or(0, |submit| (self.jobs.arrivals[row] - submit).max(0)))
    }

    /// When an attempt that started at `start` releases its resources.
    #[inline(always)]
    pub(super) fn end(&self, row: usize, start: Micros) -> Micros {
        match self.detail(row).filter(|_| self.live_until(row).is_none()) {
            Some(it) => start.max(self.from).saturating_add(it.run() + it.suspended()),
            None => self.jobs.end(row, start),
        }
    }

    /// How long it ran within `window`. A suspension is taken to be spread evenly over the attempt.
    #[inline(always)]
    pub(super) fn run_within(&self, row: usize, start: Micros, window: Window) -> f64 {
        let end = self.end(row, start);
        let held = window.clip(start, end);
        match self.suspended(row) {
            0 => (held.end - held.start) as f64,
            idle => (held.end - held.start) as f64 * (1.0 - idle as f64 / (end - start) as f64),
        }
    }

    /// Whether it left for the cloud.
    #[inline(always)]
    pub(super) fn in_cloud(&self, row: usize) -> bool {
        self.detail(row).is_some_and(EncodedDetail::in_cloud)
    }

    /// The cores that it held.
    #[inline(always)]
    pub(super) fn cores(&self, row: usize) -> f64 {
        self.detail(row).and_then(EncodedDetail::cores).unwrap_or_else(|| self.jobs.size(row))
    }

    /// The GPUs that it held.
    #[inline(always)]
    pub(super) fn gpus(&self, row: usize) -> Option<f64> {
        self.detail(row).and_then(EncodedDetail::gpus).or_else(|| self.jobs.gpus(row))
    }
}
