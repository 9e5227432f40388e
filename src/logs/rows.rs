//! Where every format hands in its records: the rules that all rows keep, and the bookkeeping.

use std::ops::Range;

use super::clock::{Clock, settle};
use super::limits::REJECT_BYTES;
use super::split::{self, clip};
use super::survey::Survey;
use super::tally::{Note, Sighting};
use super::{DateOrder, DecimalMark, Decoded, LogOptions, Reject, Tally};
use crate::job::duration::{MAX_DURATION, to_seconds};
use crate::job::instant::{self, INSTANTS, Readings, Stamp};
use crate::job::number::{digits, parse_real};
use crate::job::{Micros, Phase, Record, RecordsBuilder, SECOND};

const HOUR: Micros = 3600 * SECOND;
/// More cores, nodes or GPUs than any job has, and below Slurm's marks for "no value".
const MAX_COUNT: f64 = 1e9;
const MAX_MIB: f64 = 1e12;
const MAX_CPU_SECONDS: f64 = 1e15;
/// The rows from which the size of a piece's batch is foretold.
const SAMPLE_ROWS: usize = 128;
/// The most of a value that a message quotes.
const QUOTED_BYTES: usize = 80;

/// Why a record is rejected.
#[derive(Debug)]
pub(super) struct Fault(pub Box<str>);

impl Fault {
    #[cold]
    pub(super) fn new(reason: impl Into<String>) -> Self {
        Self(reason.into().into())
    }

    /// `field` holds `value`, of which `problem` is true.
    #[cold]
    pub(super) fn value(field: &str, value: &str, problem: &str) -> Self {
        Self::new(format!("{field} {:?} {problem}", clip(value, QUOTED_BYTES)))
    }

    /// Blames a header, if that is what the `cells` of a failed row are.
    #[cold]
    pub(super) fn unless_header(self, cells: &[&str], names: &[String]) -> Self {
        let is_name = |cell: &&&str| !cell.is_empty() && names.iter().any(|name| name == **cell);
        match cells.iter().take(names.len()).filter(is_name).nth(2) {
            Some(_) => Self::new(Reject::OTHER_HEADER),
            None => self,
        }
    }
}

/// One of a job's four times, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Submit,
    Eligible,
    Start,
    End,
}

/// The rows, rejects and tally of one piece of a log.
///
/// A format calls [`begin`](Self::begin) with the text of each record, so that whatever it reports
/// until the next call is put down to that record's line.
pub(super) struct Rows<'t> {
    pub options: &'t LogOptions,
    pub tally: Tally,
    pub survey: Survey,
    text: &'t str,
    /// Whether `text` ends where the log does.
    last: bool,
    record: Range<usize>,
    /// An offset in `text` and its line. Lines are counted only when a message needs one.
    counted: (usize, u64),
    builder: RecordsBuilder,
    rejects: Vec<Reject>,
    noted: [(u64, u64); Note::ALL.len()],
    nulled: Vec<(String, &'static str, Sighting)>,
    clock: Option<Clock<'t>>,
    /// For each [`Moment`] of this record, how much later it may be because clocks changed.
    doubts: [Micros; 4],
    zone_assumed: bool,
}

impl<'t> Rows<'t> {
    pub(super) fn new(text: &'t str, first_line: u64, last: bool, options: &'t LogOptions) -> Self {
        Self {
            options,
            tally: Tally::default(),
            survey: Survey::default(),
            text,
            last,
            record: 0..0,
            counted: (0, first_line),
            builder: RecordsBuilder::default(),
            rejects: Vec::new(),
            noted: [(0, 0); Note::ALL.len()],
            nulled: Vec::new(),
            clock: options.timezone.as_ref().map(Clock::new),
            doubts: [0; 4],
            zone_assumed: false,
        }
    }

    /// Turns to a record, which must be a slice of the piece's text.
    #[inline]
    pub(super) fn begin(&mut self, record: &str) {
        self.record = split::range_in(self.text, record);
        self.doubts = [0; 4];
        self.zone_assumed = false;
    }

    /// Turns to a row of a table that has no text.
    pub(super) fn begin_row(&mut self, number: u64) {
        self.begin(self.text);
        self.counted.1 = number;
    }

    /// Reads each line that is not blank or a comment as one record.
    #[inline]
    pub(super) fn each_line<'a>(
        &mut self,
        text: &'a str,
        read: impl FnMut(&'a str, &mut Self) -> Result<(), Fault>,
    ) {
        self.each(split::lines(text).filter(|line| !split::is_aside(line)), read);
    }

    /// Reads each record, and rejects those that fail.
    #[inline]
    pub(super) fn each<'a>(
        &mut self,
        records: impl Iterator<Item = &'a str>,
        mut read: impl FnMut(&'a str, &mut Self) -> Result<(), Fault>,
    ) {
        for record in records {
            self.begin(record);
            if let Err(fault) = read(record, self) {
                self.reject(fault);
            }
        }
    }

    pub(super) fn line(&mut self) -> u64 {
        let (from, line) = self.counted;
        let to = self.record.start;
        let between = split::count_lines(&self.text.as_bytes()[from.min(to)..from.max(to)]);
        self.counted = (to, if to < from { line - between } else { line + between });
        self.counted.1
    }

    /// Whether the record runs to the end of the log with no line end after it.
    pub(super) fn is_unfinished(&self) -> bool {
        self.last && self.record.end == self.text.len() && !self.text.ends_with('\n')
    }

    #[cold]
    pub(super) fn reject(&mut self, fault: Fault) {
        self.reject_as(fault, &self.text[self.record.clone()]);
    }

    pub(super) fn reject_as(&mut self, Fault(reason): Fault, text: &str) {
        let reason = match self.is_unfinished() {
            true => format!("{reason}; the log ends here, perhaps half written"),
            false => reason.into(),
        };
        let line = self.line();
        self.rejects.push(Reject { line, reason, text: clip(text, REJECT_BYTES).to_owned() });
    }

    #[inline]
    pub(super) fn note(&mut self, note: Note) {
        if self.noted[note as usize].0 == 0 {
            self.noted[note as usize].1 = self.line();
        }
        self.noted[note as usize].0 += 1;
    }

    /// Counts a value that is left null because `problem` is true of it.
    #[cold]
    pub(super) fn null(&mut self, field: &str, value: &str, problem: &'static str) {
        match self.nulled.iter_mut().find(|(name, why, _)| name == field && *why == problem) {
            Some((_, _, sighting)) => sighting.count += 1,
            None => {
                let value = clip(value, QUOTED_BYTES).to_owned();
                let sighting = Sighting { count: 1, line: self.line(), value };
                self.nulled.push((field.to_owned(), problem, sighting));
            }
        }
    }

    /// Parses a field that a job can do without. Empty is null; unreadable is null and counted.
    #[inline(always)]
    pub(super) fn optional<'a, T>(
        &mut self,
        field: &str,
        text: &'a str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Option<T> {
        if text.is_empty() {
            return None;
        }
        let value = parse(text);
        if value.is_none() && !is_missing(text) {
            self.null(field, text, "could not be read");
        }
        value
    }

    /// Reads a real scheduler's date and time, or epoch number. Zero and the words for "unknown" are `None`.
    #[inline]
    pub(super) fn time(
        &mut self,
        moment: Moment,
        field: &str,
        text: &str,
    ) -> Result<Option<Micros>, Fault> {
        if let Some(shown) = instant::parse_iso(text) {
            return self.place(moment, Stamp::Local(shown)).map(Some);
        }
        match parse_real(text) {
            Some(count) if 0.0 < count && count < 1e8 => Err(Fault::value(
                field,
                text,
                "is too small for an epoch time; did a spreadsheet turn it into days?",
            )),
            Some(count) => epoch(field, count),
            None => self.date(moment, field, text),
        }
    }

    /// Reads a date and time in any spelling but a plain number.
    pub(super) fn date(
        &mut self,
        moment: Moment,
        field: &str,
        text: &str,
    ) -> Result<Option<Micros>, Fault> {
        if is_missing(text) {
            return Ok(None);
        }
        let Readings { day_first, month_first } = instant::readings(text);
        let stamp = match (day_first, month_first, self.options.date_order) {
            (Some(one), Some(other), _) if one == other => one,
            (Some(stamp), _, Some(DateOrder::DayFirst))
            | (_, Some(stamp), Some(DateOrder::MonthFirst)) => stamp,
            (Some(stamp), None, None) | (None, Some(stamp), None) => {
                let order =
                    if day_first.is_some() { DateOrder::DayFirst } else { DateOrder::MonthFirst };
                self.survey.date_order.saw(order);
                stamp
            }
            (Some(_), Some(_), None) => {
                let problem =
                    "may have its day or its month first; say which with --date-order dmy or mdy";
                let (fault, line) = (Fault::value(field, text, problem), self.line());
                self.survey.date_order.doubt(line, &fault);
                return Err(fault);
            }
            (None, None, _) => return Err(Fault::value(field, text, "is not a date and time")),
            _ => {
                return Err(Fault::value(field, text, "has its day and month the other way round"));
            }
        };
        self.place(moment, stamp).map(Some)
    }

    /// The instant that a stamp means. If clocks changed then, [`settle`](Self::settle) may move it.
    #[inline]
    pub(super) fn place(&mut self, moment: Moment, stamp: Stamp) -> Result<Micros, Fault> {
        match (stamp, &mut self.clock) {
            (Stamp::Utc(instant), _) => Ok(instant),
            (Stamp::Local(shown), None) => {
                self.zone_assumed = true;
                Ok(shown)
            }
            (Stamp::Local(shown), Some(clock)) => {
                let (instant, doubt) = clock.resolve(shown).ok_or_else(out_of_range)?;
                self.doubts[moment as usize] = doubt;
                Ok(instant)
            }
        }
    }

    /// Settles times near a change of the clocks. `span` is the log's own measure from start to end.
    #[inline]
    pub(super) fn settle(&mut self, job: &mut Record<'_>, span: Option<Micros>) {
        if self.doubts != [0; 4] {
            let times = [job.submit_time, job.eligible_time, job.start_time, job.end_time];
            let (times, sure) = settle(times, std::mem::take(&mut self.doubts), span);
            [job.submit_time, job.eligible_time, job.start_time, job.end_time] = times;
            self.note(if sure { Note::ClockChangeSettled } else { Note::ClockChangeOpen });
        } else if let (Some(start), Some(end), Some(span)) = (job.start_time, job.end_time, span)
            && self.zone_assumed
            && (end - start - span).abs() == HOUR
        {
            self.note(Note::HourOff);
            if end < start {
                job.end_time = Some(start + span);
            }
        }
    }

    /// Takes the part of a finished job's span that exceeds its run time as suspension.
    #[inline]
    pub(super) fn infer_suspension(&mut self, job: &mut Record<'_>, run: Micros) {
        if let (Some(start), Some(end)) = (job.start_time.max(job.submit_time), job.end_time)
            && job.start_time.is_some()
            && end - start > run
        {
            job.suspended_s = Some(to_seconds(end - start - run));
            self.note(Note::SuspensionInferred);
        }
    }

    /// The decimal mark that the user gave or the top of the log showed.
    #[inline]
    pub(super) fn decimal_mark(&self) -> Option<DecimalMark> {
        self.options.decimal_mark
    }

    /// Adds a row, after making it keep the rules of the job table.
    pub(super) fn push<'a>(&mut self, job: &mut Record<'a>) -> Result<(), Fault>
    where
        't: 'a,
    {
        self.settle(job, None);
        self.order_times(job)?;
        self.bound_amounts(job);
        job.cluster = job.cluster.or(self.options.cluster_name.as_deref());
        if !self.builder.push(job) {
            return Err(Fault::new("the job has no submit, start or end time"));
        }
        if self.builder.rows() == SAMPLE_ROWS && self.record.end > 0 {
            let times = self.text.len() / self.record.end;
            self.builder.scale(times + times / 16 + 1);
        }
        if self.zone_assumed {
            self.note(Note::ZoneAssumed);
        }
        Ok(())
    }

    #[inline(always)]
    fn order_times(&mut self, job: &mut Record<'_>) -> Result<(), Fault> {
        let times =
            [job.submit_time, job.eligible_time, job.start_time, job.end_time, job.as_of_time];
        if !times.iter().all(|time| INSTANTS.contains(&time.unwrap_or(0))) {
            return Err(out_of_range());
        }
        match job.phase {
            Phase::Ran => {
                let end = job.end_time.ok_or_else(|| Fault::new("the job has no end time"))?;
                let start = job.start_time.max(job.submit_time);
                let start =
                    start.ok_or_else(|| Fault::new("the job has no submit or start time"))?;
                if end < start {
                    return Err(ends_early(start, end));
                }
                if job.start_time.is_none() {
                    job.start_time = Some(start);
                    self.note(Note::NoWait);
                }
                job.as_of_time = None;
                job.suspended_s = job.suspended_s.map(|s| s.min(to_seconds(end - start)));
            }
            Phase::NeverStarted => {
                (job.start_time, job.as_of_time, job.suspended_s, job.node_list) =
                    (None, None, None, None);
                if job.end_time.is_some() && job.end_time < job.submit_time {
                    job.end_time = job.submit_time;
                    self.note(Note::EndBeforeSubmit);
                }
            }
            Phase::Live => {
                job.end_time = None;
                job.as_of_time =
                    job.as_of_time.and(job.as_of_time.max(job.start_time).max(job.submit_time));
            }
        }
        if job.start_time.is_some() && job.start_time < job.submit_time {
            job.start_time = job.submit_time;
            self.note(Note::StartBeforeSubmit);
        }
        if let Some(eligible) = job.eligible_time {
            let kept = eligible.max(job.submit_time.unwrap_or(eligible));
            let kept = kept.min(job.start_time.unwrap_or(kept));
            if kept != eligible {
                job.eligible_time = Some(kept);
                self.note(Note::EligibleMoved);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn bound_amounts(&mut self, job: &mut Record<'_>) {
        macro_rules! bound {
            ($($field:ident <= $most:expr),+) => {$(
                if let Some(amount) = job.$field && !(0 as _..=$most as _).contains(&amount) {
                    self.out_of_bounds(stringify!($field), amount as f64);
                    job.$field = None;
                }
            )+};
        }
        bound!(cores <= MAX_COUNT, req_cores <= MAX_COUNT, gpus <= MAX_COUNT);
        bound!(nodes <= MAX_COUNT, req_nodes <= MAX_COUNT);
        bound!(mem_mib <= MAX_MIB, mem_used_mib <= MAX_MIB, cpu_used_s <= MAX_CPU_SECONDS);
        bound!(time_limit_s <= MAX_DURATION / SECOND, suspended_s <= MAX_DURATION / SECOND);
    }

    #[cold]
    fn out_of_bounds(&mut self, field: &str, amount: f64) {
        self.null(field, &amount.to_string(), "was negative or absurdly large");
    }

    pub(super) fn finish(mut self) -> Decoded {
        for (&note, (count, line)) in Note::ALL.iter().zip(self.noted) {
            if count > 0 {
                self.tally.noted.insert(note, Sighting { count, line, value: String::new() });
            }
        }
        self.tally.nulled =
            self.nulled.into_iter().map(|(field, why, seen)| ((field, why.into()), seen)).collect();
        self.rejects.sort_by_key(|reject| reject.line);
        Decoded { records: self.builder.finish(), rejects: self.rejects, tally: self.tally }
    }
}

/// Whether `text` is one of the ways in which logs and spreadsheets say that they do not know.
pub(super) fn is_missing(text: &str) -> bool {
    const WORDS: &[&str] = &[
        "",
        "Unknown",
        "None",
        "-1",
        "-",
        "null",
        "(null)",
        "n/a",
        "na",
        "nan",
        "nat",
        "<NA>",
        "#N/A",
        "\\N",
        "0000-00-00 00:00:00",
    ];
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// `text`, unless it is empty.
#[inline]
pub(super) fn filled(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// Reads a field that holds an epoch number, in which 0 and -1 mean "not yet".
#[inline]
pub(super) fn epoch_field(field: &str, text: &str) -> Result<Option<Micros>, Fault> {
    match digits(text.as_bytes()) {
        Some(seconds @ 1..100_000_000_000) => Ok(Some(seconds * SECOND)),
        _ => epoch(
            field,
            parse_real(text).ok_or_else(|| Fault::value(field, text, "is not an epoch time"))?,
        ),
    }
}

/// The same for a number.
#[inline]
pub(super) fn epoch(field: &str, count: f64) -> Result<Option<Micros>, Fault> {
    if count == 0.0 || count == -1.0 {
        return Ok(None);
    }
    let instant = instant::from_epoch_of_any_unit(count).filter(|_| count > 0.0);
    instant.map(Some).ok_or_else(|| Fault::value(field, &count.to_string(), "is not an epoch time"))
}

#[cold]
fn out_of_range() -> Fault {
    Fault::new("a time lies outside the years 0001 to 9999")
}

#[cold]
fn ends_early(start: Micros, end: Micros) -> Fault {
    let [start, end] = [start, end].map(|time| instant::civil(time).unwrap_or_default());
    Fault::new(format!("the end time {end} is before the start or submit time {start}"))
}
