//! Deriving a job's phase and times from the times and durations in a table's row.

use std::ops::Range;

use super::dialect::TableDialect;
use super::first_rows::RunUnit;
use super::layout::TableLayout;
use super::row::TableRow;
use crate::job::duration::{from_seconds, to_seconds};
use crate::job::{Column, DAY, HOUR, MINUTE, Micros, Phase, SECOND, state};
use crate::logs::column_names::ColumnTarget;
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::decode::states::is_live;
use crate::logs::error::{Ambiguity, AmbiguousValue};
use crate::logs::notes::{LogNote, NullCause};
use crate::logs::reject::RecordError;

/// The furthest that any clock is from UTC.
const MAX_OFFSET: Micros = 14 * HOUR;

fn after(time: Option<Micros>, delay: Option<Micros>) -> Option<Micros> {
    Some(time? + delay?)
}

impl TableRow<'_> {
    #[inline(always)]
    pub(super) fn derive_times(
        &mut self,
        layout: &TableLayout,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        let job = &mut self.job;
        // Next to a real submit time, the epoch (in any zone) is a database's way to say "not yet".
        if job.submit_time > Some(0) && layout.dialect != TableDialect::Batsim {
            let slack = if job.submit_time > Some(365 * DAY) { MAX_OFFSET } else { 0 };
            for time in [
                &mut job.eligible_time,
                &mut job.start_time,
                &mut job.end_time,
                &mut job.begin_time,
            ] {
                *time = time.filter(|&time| time.abs() > slack);
            }
        }
        if layout.dialect == TableDialect::AlibabaInstances
            && job.submit_time.or(job.start_time).is_none()
        {
            return Err(RecordError::new("the instance began before the trace did"));
        }
        let unit = layout.run_unit.filter(|_| self.run_is_bare);
        if let Some(unit) = unit {
            (self.run, self.run_is_bare) = (self.run.map(|run| run * unit.seconds), false);
            if unit.seconds < 1.0 && unit.seconds == self.time_unit_s {
                rows.note(LogNote::DurationInUnitOfTimes);
            }
        }
        if (self.run_is_bare || self.wait_is_bare)
            && 0.0 < self.time_unit_s
            && self.time_unit_s < 1.0
        {
            self.choose_duration_unit(layout, rows)?;
        }
        let job = &mut self.job;
        let (run, held) = (self.run.and_then(from_seconds), self.held.and_then(from_seconds));
        let is_from_slurm =
            layout.dialect.is_slurm_accounting() || layout.dialect == TableDialect::Xdmod;
        let no_nodes_assigned = job.node_list == Some("None assigned")
            || (is_from_slurm && job.nodes == Some(0) && job.start_time == job.end_time);
        if no_nodes_assigned {
            (job.start_time, job.node_list) = (None, None);
        }
        rows.resolve_clock_change(job, run);
        job.eligible_time = job.eligible_time.or(after(job.submit_time, held));
        if !layout.has_start {
            job.start_time = job
                .start_time
                .or(after(job.submit_time, self.wait.and_then(from_seconds)))
                .or(after(job.end_time, run.map(|run| -run)));
        }
        let began = job.start_time.max(job.submit_time);
        if layout.dialect == TableDialect::Hcs {
            match (after(began, run), job.end_time, run) {
                (Some(due), Some(end), _) if due > end && Some(end) >= began => {
                    job.end_time = Some(due);
                    rows.note(LogNote::EndFromRunTime);
                }
                (_, Some(_), Some(run)) => rows.infer_suspension(job, run),
                (due, end, _) => job.end_time = end.or(due),
            }
        } else if is_live(job.state) {
            job.phase = Phase::Live;
            job.start_time = job.start_time.filter(|_| job.state != Some(state::PENDING));
            job.as_of_time = job.as_of_time.or(after(job.start_time, run));
        } else if no_nodes_assigned || (layout.has_start && job.start_time.is_none()) {
            let ended = job.end_time.is_some() || job.state.is_some();
            job.phase = if ended { Phase::NeverStarted } else { Phase::Live };
        } else if let (Some(start), Some(end), Some(run)) = (job.start_time, job.end_time, run) {
            let rounding = (unit.unwrap_or(RunUnit::SECONDS).rounding_s * SECOND as f64) as Micros;
            if (end - start - run).abs() > rounding && end >= start {
                self.fit_run_time(start..end, run, layout, rows);
            }
        } else {
            // sacct's `Elapsed` leaves out the time for which the job was suspended.
            let suspended = job.suspended_s.filter(|_| layout.dialect == TableDialect::Sacct);
            let span = run.map(|run| run + suspended.and_then(from_seconds).unwrap_or(0));
            job.end_time = job.end_time.or(after(began, span));
            if job.end_time.is_none() && job.start_time.is_some() {
                job.phase = Phase::Live;
                if job.state.is_some() {
                    rows.note(LogNote::NoEnd);
                }
            }
        }
        let job = &mut self.job;
        if layout.has_eligible
            && layout.dialect.is_slurm_accounting()
            && job.eligible_time.is_none()
        {
            let reason = job.pending_reason.filter(|reason| state::NOT_ELIGIBLE.contains(reason));
            match (job.phase, job.start_time) {
                (Phase::NeverStarted, _) => job.eligible_time = job.end_time,
                (Phase::Live, None) => job.pending_reason = reason.or(Some(state::HELD)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Settles whether bare durations are in seconds, or in the finer unit of the row's times. Only
    /// an end time can show which, so a row that needs them and has none is ambiguous.
    #[inline(never)]
    fn choose_duration_unit(
        &mut self,
        layout: &TableLayout,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        let job = &self.job;
        let run = self.run.filter(|_| self.run_is_bare).unwrap_or(0.0);
        let wait = self.wait.filter(|_| self.wait_is_bare && !layout.has_start).unwrap_or(0.0);
        if run + wait == 0.0 || (layout.has_start && job.start_time.is_none()) {
            return Ok(());
        }
        let first = job.start_time.or(job.submit_time);
        match first.zip(job.end_time).map(|(first, end)| to_seconds(end - first)) {
            Some(span)
                if run + wait > span + 1.0 && (run + wait) * self.time_unit_s <= span + 1.0 =>
            {
                // A run time that counts from the submission is in seconds all the same.
                let since_submit =
                    job.end_time.zip(job.submit_time).map(|(end, submit)| end - submit);
                if since_submit.is_some_and(|length| (to_seconds(length) - run).abs() <= 1.0) {
                    return Ok(());
                }
                let scale = |value: Option<f64>, is_bare| {
                    value.map(|value| if is_bare { value * self.time_unit_s } else { value })
                };
                (self.run, self.wait) =
                    (scale(self.run, self.run_is_bare), scale(self.wait, self.wait_is_bare));
                (self.run_is_bare, self.wait_is_bare) = (false, false);
                rows.note(LogNote::DurationInUnitOfTimes);
            }
            Some(span) if layout.has_start || run + wait >= span - 1.0 => {}
            // A job that has yet to end can do without its run time.
            None if layout.has_start && layout.has(Column::EndTime) => self.run = None,
            _ => {
                let (target, value) = if run > 0.0 {
                    (ColumnTarget::RunTime, run)
                } else {
                    (ColumnTarget::WaitTime, wait)
                };
                let field = layout.name_of(target);
                let value = AmbiguousValue::new(field, &value.to_string(), Ambiguity::DurationUnit);
                let line = rows.line();
                rows.findings.duration_unit.record_ambiguous(line, &value);
                return Err(RecordError::ambiguous(value));
            }
        }
        Ok(())
    }

    /// Reconciles a run time with a `span` from start to end of another length.
    #[inline(never)]
    fn fit_run_time(
        &mut self,
        span: Range<Micros>,
        run: Micros,
        layout: &TableLayout,
        rows: &mut LogRowBuilder<'_>,
    ) {
        let (job, length) = (&mut self.job, span.end - span.start);
        // The first rows did not show the unit.
        let in_other_unit = self.run_is_bare
            && RunUnit::ALL.iter().any(|unit| unit.spans(to_seconds(run), to_seconds(length)));
        // A spreadsheet drops the seconds of a date, or its whole time.
        let is_cut = [MINUTE, DAY].iter().any(|unit| {
            span.start % unit == 0 && span.end % unit == 0 && (length..length + unit).contains(&run)
        });
        let counts_the_wait =
            job.submit_time.is_some_and(|submit| (span.end - submit - run).abs() <= SECOND);
        // In a span of no length, a few seconds would pass for milliseconds.
        if counts_the_wait || (in_other_unit && !(is_cut && length == 0)) {
            return;
        }
        if run < length {
            if job.suspended_s.is_none() {
                rows.infer_suspension(job, run);
            }
        } else if is_cut || run - length == HOUR {
            job.end_time = Some(span.start + run);
            rows.note(LogNote::EndFromRunTime);
        } else {
            let field = layout.name_of(ColumnTarget::RunTime);
            rows.count_null(field, &to_seconds(run).to_string(), NullCause::OutOfRange);
        }
    }
}
