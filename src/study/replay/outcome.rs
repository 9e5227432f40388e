//! Puts the simulator's decisions beside the rows that they are about.

use std::sync::Arc;

use arrow::array::RecordBatch;

use super::entries::{Given, Sheet};
use super::role::{Fate, Jobs, Role};
use crate::job::{Micros, Window};
use crate::sim::Rejection;

/// The decisions on all jobs of one part.
pub(super) struct Verdicts {
    /// Of the jobs that went through the queue.
    pub queued: Sheet,
    /// Those of them that can never run, in order.
    pub rejected: Vec<(usize, Rejection)>,
    /// Of all jobs that were running when the window opened, and the first that is this part's.
    pub running: (Arc<Sheet>, usize),
}

/// What became of each row of a batch.
pub(super) struct Outcome<'a> {
    pub jobs: Jobs<'a>,
    pub fates: Vec<Fate>,
    /// Empty if the simulator gave no details.
    given: Vec<Option<Given<'a>>>,
    /// When the replay began.
    from: Micros,
}

impl Verdicts {
    pub(super) fn outcomes<'a>(
        &'a self,
        batches: &'a [RecordBatch],
        window: Window,
        on_nodes: bool,
    ) -> Vec<Outcome<'a>> {
        let (running, mut next_running) = (&*self.running.0, self.running.1);
        let (mut next, mut rejected) = (0, self.rejected.iter().peekable());
        let detailed = self.queued.has_details() || running.has_details();
        let outcome = |batch| {
            let (jobs, mut given) = (Jobs::on(batch, on_nodes), Vec::new());
            let fate = |row| {
                let (fate, entry) = match jobs.role(row, window) {
                    Role::None => (Fate::NotReplayed, None),
                    Role::Running => {
                        next_running += 1;
                        (Fate::Started(jobs.starts.value(row)), Some((running, next_running - 1)))
                    }
                    Role::Queued => {
                        let (job, start) = (next, self.queued.starts[next]);
                        next += 1;
                        let refusal = rejected.next_if(|&&(rejected, _)| rejected == job);
                        let fate = refusal.map_or(Fate::Started(start), |it| Fate::Rejected(it.1));
                        (fate, Some((&self.queued, job)))
                    }
                };
                if detailed {
                    given.push(entry.and_then(|(sheet, job)| sheet.given(job)));
                }
                fate
            };
            let fates = jobs.rows().map(fate).collect();
            Outcome { jobs, fates, given, from: window.from.unwrap_or(Micros::MIN) }
        };
        batches.iter().map(outcome).collect()
    }
}

impl<'a> Outcome<'a> {
    pub(super) fn has_details(&self) -> bool {
        !self.given.is_empty()
    }

    #[inline(always)]
    pub(super) fn given(&self, row: usize) -> Option<Given<'a>> {
        *self.given.get(row)?
    }

    /// Whether it was running when the replay began.
    pub(super) fn is_warm(&self, row: usize) -> bool {
        matches!(self.fates[row], Fate::Started(start) if start < self.from)
    }

    /// When a job that started at `start` lets go of its resources.
    #[inline(always)]
    pub(super) fn end(&self, row: usize, start: Micros) -> Micros {
        match self.given(row).filter(|_| self.jobs.live_until(row).is_none()) {
            Some(given) => start.max(self.from).saturating_add(given.run()),
            None => self.jobs.end(row, start),
        }
    }

    /// The cores that it held.
    #[inline(always)]
    pub(super) fn cores(&self, row: usize) -> f64 {
        self.given(row).and_then(Given::cores).unwrap_or_else(|| self.jobs.size(row))
    }

    /// The GPUs that it held.
    #[inline(always)]
    pub(super) fn gpus(&self, row: usize) -> Option<f64> {
        self.given(row).and_then(Given::gpus).or_else(|| self.jobs.gpus(row))
    }
}
