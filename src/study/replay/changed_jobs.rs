//! The what-ifs that add and drop rows: growth, and the pieces of long jobs. They make a temporary
//! store, which is replayed in place of the log.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::compute::{filter_record_batch, is_not_null};

use super::jobs::ReplayJobs;
use super::submissions::SubmissionCounts;
use crate::job::{Column, JobBatch, Micros, Window};
use crate::sim::{SimError, WhatIf};
use crate::store::{Context, RowSorter};
use crate::study::Result;
use crate::workload::{ActivitySurvey, JobPieces};

/// The most pieces that one job may be cut into.
const MAX_PIECES: i64 = 10_000;
/// About how many rows are sorted at once.
const RUN_ROWS: usize = 1 << 17;

/// All of a what-if that decides which rows there are. Replays with equal changes share their jobs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct JobChanges(WhatIf);

impl JobChanges {
    /// `None` if `what_if` keeps the log's own rows.
    pub(super) fn of(what_if: &WhatIf) -> Option<Self> {
        // Pieces are cut before their runs are scaled.
        let before_scaling = |(queue, &longest): (&String, &Micros)| {
            (queue.clone(), ((longest as f64 / what_if.run_scale) as Micros).max(1))
        };
        let max_time: BTreeMap<_, _> = what_if.max_time.iter().map(before_scaling).collect();
        let mut changes = WhatIf { max_time, ..WhatIf::default() };
        if what_if.resamples() {
            (changes.load, changes.seed) = (what_if.load, what_if.seed);
            (changes.growth, changes.years) = (what_if.growth.clone(), what_if.years);
        }
        (!changes.is_the_log()).then_some(Self(changes))
    }

    /// Adds the changed rows of `jobs` to `sorter`. Returns counts if they are in the form of
    /// [`submissions`](super::submissions), which pieces need for their dependencies.
    pub(super) fn apply(
        &self,
        context: &Context,
        jobs: &ReplayJobs,
        columns: &[Column],
        sorter: &RowSorter,
    ) -> Result<Option<SubmissionCounts>> {
        let (Self(what_if), ReplayJobs { log, store, selection, submissions, .. }) = (self, jobs);
        let span = log.submission_span(selection.window)?.unwrap_or_default();
        let mut survey = ActivitySurvey::new(selection.window, span);
        // The jobs that are running or waiting when the window opens grow too, or the replay would
        // begin with a machine that is too empty. They are chosen apart, so that the work which
        // arrives in the window grows by the factor itself.
        let from = selection.window.from.filter(|_| what_if.resamples());
        let mut earlier =
            from.map(|from| ActivitySurvey::new(Window { from: None, to: Some(from) }, span));
        if what_if.resamples() {
            for batch in store.select(selection, &ActivitySurvey::COLUMNS) {
                context.check_interrupt()?;
                let batch = batch?;
                survey.add(&batch);
                earlier.iter_mut().for_each(|survey| survey.add(&batch));
            }
        }
        let choose = |survey: ActivitySurvey| {
            survey.resampler(|queue, gpus| what_if.work_factor(queue, gpus), what_if.seed)
        };
        let (resampler, earlier) = (choose(survey), earlier.map(choose));

        let (mut run, mut rank) = (Vec::<RecordBatch>::new(), 0);
        let mut write = |rows: RecordBatch| -> Result<()> {
            context.check_interrupt()?;
            run.push(rows);
            if run.iter().map(RecordBatch::num_rows).sum::<usize>() >= RUN_ROWS {
                sorter.add(rank, std::mem::take(&mut run))?;
                rank += 1;
            }
            Ok(())
        };
        let mut first_row = 0;
        let mut add = |rows: RecordBatch| -> Result<()> {
            self.cut(&rows, first_row, &mut write)?;
            first_row += rows.num_rows() as u64;
            Ok(())
        };
        for batch in store.select(selection, columns) {
            let mut batch = batch?;
            // Among submissions, a row that never started stands for a merged attempt.
            if submissions.is_none() {
                batch = filter_record_batch(&batch, &is_not_null(batch.times(Column::StartTime))?)?;
            }
            for rows in resampler.apply(&batch) {
                match &earlier {
                    Some(earlier) => earlier.apply(&rows?).try_for_each(|rows| add(rows?))?,
                    None => add(rows?)?,
                }
            }
        }
        sorter.add(rank, run)?;
        Ok(submissions.or((!what_if.max_time.is_empty()).then(SubmissionCounts::default)))
    }

    /// Hands `write` the first piece of each of `rows`, then the second, and so on.
    fn cut(
        &self,
        rows: &RecordBatch,
        first_row: u64,
        mut write: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let max_time = &self.0.max_time;
        if max_time.is_empty() {
            return write(rows.clone());
        }
        let longest = |queue: &str| max_time.get(queue).or(max_time.get(WhatIf::ALL_QUEUES));
        let pieces = JobPieces::new(rows, |queue| longest(queue).copied());
        if pieces.most() > MAX_PIECES {
            let why =
                format!("the longest time would cut a job into more than {MAX_PIECES} pieces");
            return Err(SimError::Setting(why).into());
        }
        (0..pieces.most()).try_for_each(|piece| write(pieces.piece(piece, first_row)?))
    }
}
