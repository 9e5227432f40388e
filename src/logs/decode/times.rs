//! Reading a job's times: date spellings, time zones and changes of the clocks.

use super::clock::choose_times;
use super::rows::LogRowBuilder;
use super::values::{epoch, is_missing, out_of_range};
use crate::job::duration::to_seconds;
use crate::job::instant::{self, DateReadings, ParsedTime};
use crate::job::number::parse_real;
use crate::job::{HOUR, Micros, Record};
use crate::logs::error::{Ambiguity, AmbiguousValue};
use crate::logs::notes::LogNote;
use crate::logs::options::DateOrder;
use crate::logs::reject::RecordError;

/// One of a job's four times, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeField {
    Submit,
    Eligible,
    Start,
    End,
}

impl LogRowBuilder<'_> {
    /// Reads a scheduler's date and time, or epoch number. Zero and the words for "unknown" are
    /// `None`.
    #[inline(always)]
    pub(crate) fn time(
        &mut self,
        time_field: TimeField,
        field: &str,
        text: &str,
    ) -> Result<Option<Micros>, RecordError> {
        if let Some(local) = instant::parse_iso(text) {
            return self.resolve_time(time_field, ParsedTime::Local(local)).map(Some);
        }
        self.other_time(time_field, field, text)
    }

    fn other_time(
        &mut self,
        time_field: TimeField,
        field: &str,
        text: &str,
    ) -> Result<Option<Micros>, RecordError> {
        match parse_real(text) {
            Some(count) if 0.0 < count && count < 1e8 => Err(RecordError::value(
                field,
                text,
                "is too small for an epoch time; did a spreadsheet turn it into days?",
            )),
            Some(count) => epoch(field, count),
            None => self.date(time_field, field, text),
        }
    }

    /// Reads a date and time in any spelling but a plain number.
    pub(crate) fn date(
        &mut self,
        time_field: TimeField,
        field: &str,
        text: &str,
    ) -> Result<Option<Micros>, RecordError> {
        if is_missing(text) {
            return Ok(None);
        }
        let DateReadings { day_first, month_first } = instant::readings(text);
        let parsed = match (day_first, month_first, self.options.date_order) {
            (Some(one), Some(other), _) if one == other => one,
            (Some(parsed), _, Some(DateOrder::DayFirst))
            | (_, Some(parsed), Some(DateOrder::MonthFirst)) => parsed,
            (Some(parsed), None, None) | (None, Some(parsed), None) => {
                let order =
                    if day_first.is_some() { DateOrder::DayFirst } else { DateOrder::MonthFirst };
                self.findings.date_order.confirm(order);
                parsed
            }
            (Some(_), Some(_), None) => {
                let value = AmbiguousValue::new(field, text, Ambiguity::DateOrder);
                let line = self.line();
                self.findings.date_order.record_ambiguous(line, &value);
                return Err(RecordError::ambiguous(value));
            }
            (None, None, _) => {
                let why = if lacks_year(text) { "has no year" } else { "is not a date and time" };
                return Err(RecordError::value(field, text, why));
            }
            _ => {
                return Err(RecordError::value(
                    field,
                    text,
                    "has its day and month the other way round",
                ));
            }
        };
        self.resolve_time(time_field, parsed).map(Some)
    }

    /// The instant that a parsed time means. If clocks changed then,
    /// [`resolve_clock_change`](Self::resolve_clock_change) may move it.
    #[inline(always)]
    pub(crate) fn resolve_time(
        &mut self,
        time_field: TimeField,
        parsed: ParsedTime,
    ) -> Result<Micros, RecordError> {
        match (parsed, &mut self.clock) {
            (ParsedTime::Utc(instant), _) => Ok(instant),
            (ParsedTime::Local(local), None) => {
                self.zone_assumed = true;
                Ok(local)
            }
            (ParsedTime::Local(local), Some(clock)) => {
                let (instant, shift) = clock.resolve(local).ok_or_else(out_of_range)?;
                self.clock_shifts[time_field as usize] = shift;
                Ok(instant)
            }
        }
    }

    /// Resolves times that a change of the clocks made ambiguous. `span` is the time from start to
    /// end as the log itself measured it.
    #[inline(always)]
    pub(crate) fn resolve_clock_change(&mut self, job: &mut Record<'_>, span: Option<Micros>) {
        if self.clock_shifts != [0; 4] {
            self.choose_among_shifts(job, span);
        } else if let (Some(start), Some(end), Some(span)) = (job.start_time, job.end_time, span)
            && self.zone_assumed
            && (end - start - span).abs() == HOUR
        {
            self.note(LogNote::ElapsedOffByAnHour);
            if end < start {
                job.end_time = Some(start + span);
            }
        }
    }

    #[cold]
    fn choose_among_shifts(&mut self, job: &mut Record<'_>, span: Option<Micros>) {
        let times = [job.submit_time, job.eligible_time, job.start_time, job.end_time];
        let (times, is_unique) = choose_times(times, std::mem::take(&mut self.clock_shifts), span);
        [job.submit_time, job.eligible_time, job.start_time, job.end_time] = times;
        self.note(match is_unique {
            true => LogNote::ClockChangeResolved,
            false => LogNote::ClockChangeAmbiguous,
        });
    }

    /// Takes the part of a finished job's span that exceeds its run time as suspension.
    #[inline]
    pub(crate) fn infer_suspension(&mut self, job: &mut Record<'_>, run: Micros) {
        if let (Some(start), Some(end)) = (job.start_time.max(job.submit_time), job.end_time)
            && job.start_time.is_some()
            && end - start > run
        {
            job.suspended_s = Some(to_seconds(end - start - run));
            self.note(LogNote::SuspensionInferred);
        }
    }
}

/// Whether `text` would be a date and time with a year, as `May  1 08:00` and `05/01-08:00:00` would.
#[cold]
fn lacks_year(text: &str) -> bool {
    text.contains(':')
        && [format!("{text} 2024"), format!("2024/{text}")]
            .iter()
            .any(|dated| instant::readings(dated).month_first.is_some())
}
