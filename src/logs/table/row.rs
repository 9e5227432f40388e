//! From the cells of one row of a table to a job.

use jiff::SignedDuration;

use super::columns::{Kind, Target, Unit};
use super::number::number;
use super::plan::{Binding, Dialect, Plan};
use crate::job::duration::{from_seconds, parse_clock, to_seconds};
use crate::job::instant::{Stamp, from_epoch, from_epoch_of_any_unit, parse_iso};
use crate::job::number::{digits, parse_integer, parse_real, whole};
use crate::job::{
    Column, Micros, Phase, Record, SECOND, Slot, parse_duration, parse_size_mib, state,
};
use crate::logs::rows::{Fault, Moment, Rows, filled, is_missing};
use crate::logs::slurm::{Extras, Tres};
use crate::logs::split::{split_once, trim};
use crate::logs::states::{by_exit_code, is_live, state_of};
use crate::logs::tally::Note;
use crate::logs::write::is_formula;

const DAY: Micros = 86_400 * SECOND;
/// The furthest that any clock is from UTC.
const MAX_OFFSET: Micros = 14 * 3600 * SECOND;
/// 1970-01-01 as a spreadsheet counts days.
const SERIAL_EPOCH: f64 = 25_569.0;

/// A job as far as its cells have been read.
#[derive(Default)]
pub(super) struct Draft<'a> {
    job: Record<'a>,
    phase: Option<&'a str>,
    run: Option<f64>,
    wait: Option<f64>,
    held: Option<f64>,
    mem_per_node: Option<f64>,
    mem_per_core: Option<f64>,
    gpu_share: Option<f64>,
    success: Option<bool>,
    allocation: Option<&'a str>,
    tres: Option<&'a str>,
}

impl<'a> Draft<'a> {
    #[inline(always)]
    fn slot(&mut self, target: Target) -> Slot<'_, 'a> {
        match target {
            Target::Own(Column::Phase) => Slot::Text(&mut self.phase),
            Target::Own(column) => self.job.slot(column),
            Target::RunTime => Slot::Real(&mut self.run),
            Target::WaitTime => Slot::Real(&mut self.wait),
            Target::HeldTime => Slot::Real(&mut self.held),
            Target::MemPerNode => Slot::Real(&mut self.mem_per_node),
            Target::MemPerCore => Slot::Real(&mut self.mem_per_core),
            Target::GpuShare => Slot::Real(&mut self.gpu_share),
            Target::Success => Slot::Flag(&mut self.success),
            Target::Allocation => Slot::Text(&mut self.allocation),
            Target::Tres => Slot::Text(&mut self.tres),
        }
    }

    /// Reads a cell of text. The commonest spelling of each kind is tried before anything else.
    #[inline(always)]
    pub(super) fn set_text(
        &mut self,
        column: &Binding,
        text: &'a str,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        match (column.kind, column.unit) {
            _ if text.is_empty() => return Ok(()),
            (Kind::Text, _) => {
                // HCS's requests end in a blank, which a round trip keeps.
                let text = unguarded(text);
                let whole = column.target == Target::Own(Column::ResourceRequest);
                if let Slot::Text(slot) = self.slot(column.target) {
                    *slot = filled(if whole { text.trim_start() } else { trim(text) });
                }
                return Ok(());
            }
            (Kind::Instant, _) if let Some(shown) = parse_iso(text) => {
                return self.set_stamp(column, Stamp::Local(shown), rows);
            }
            (Kind::Count, Unit::Unstated) if let Some(count) = digits(text.as_bytes()) => {
                if let Slot::Count(slot) = self.slot(column.target) {
                    *slot = Some(count);
                }
                return Ok(());
            }
            (Kind::Duration, _) if let Some(duration) = parse_clock(text) => {
                return self.set_real(column, to_seconds(duration));
            }
            (Kind::Amount, Unit::Unstated) if let Some(count) = digits(text.as_bytes()) => {
                return self.set_real(column, count as f64);
            }
            (Kind::Size, Unit::Times(mib))
                if rows.decimal_mark().is_none()
                    && let Some(size @ 0.0..1e15) = parse_real(text) =>
            {
                return self.set_real(column, size * mib);
            }
            _ => {}
        }
        self.set_any_text(column, trim(text), rows)
            .or_else(|fault| forgive(column, text, fault, rows))
    }

    #[inline(always)]
    fn set_real(&mut self, column: &Binding, value: f64) -> Result<(), Fault> {
        if let Slot::Real(slot) = self.slot(column.target) {
            *slot = Some(value);
        }
        Ok(())
    }

    #[inline(never)]
    fn set_any_text(
        &mut self,
        column: &Binding,
        text: &str,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        if let Some(value) = number(&column.name, text, rows)? {
            return self.try_number(column, value, rows);
        }
        if is_missing(text) {
            if column.required && column.kind != Kind::Instant && !text.is_empty() {
                rows.null(&column.name, text, "holds no number");
            }
            return Ok(());
        }
        let unreadable = |what| Fault::value(&column.name, text, what);
        match (self.slot(column.target), column.kind) {
            (Slot::Time(slot), _) => *slot = rows.date(moment(column), &column.name, text)?,
            (Slot::Real(_), Kind::Duration) if matches!(text, "UNLIMITED" | "Partition_Limit") => {}
            (Slot::Real(slot), Kind::Duration) => {
                let in_words = || from_seconds(text.parse::<SignedDuration>().ok()?.as_secs_f64());
                let duration = parse_duration(text).or_else(in_words);
                *slot = Some(to_seconds(duration.ok_or_else(|| unreadable("is not a duration"))?));
                if text.matches(':').count() == 1 && !text.contains('.') {
                    rows.note(Note::MinutesAndSeconds);
                }
            }
            (Slot::Real(slot), Kind::Size) => {
                *slot = Some(
                    parse_size_mib(text, f64::NAN).ok_or_else(|| unreadable("is not a size"))?,
                );
            }
            (Slot::Flag(slot), _) => {
                let is =
                    |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
                let known = is(["true", "yes"]) || is(["false", "no"]);
                *slot = Some(
                    known
                        .then_some(is(["true", "yes"]))
                        .ok_or_else(|| unreadable("is neither true nor false"))?,
                );
            }
            // Slurm's exit codes are followed by a signal.
            (Slot::Count(slot), _) if column.target == Target::Own(Column::ExitCode) => {
                let code = split_once(text, b':').and_then(|(code, _)| parse_integer(code));
                *slot = Some(code.ok_or_else(|| unreadable("is not a number"))?);
            }
            _ => return Err(unreadable("is not a number")),
        }
        Ok(())
    }

    /// Takes a cell of a typed table as it is.
    pub(super) fn set_exact_text(
        &mut self,
        column: &Binding,
        text: &'a str,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        match self.slot(column.target) {
            Slot::Text(slot) => *slot = Some(text),
            _ => self.set_text(column, text, rows)?,
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn set_stamp(
        &mut self,
        column: &Binding,
        stamp: Stamp,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        if let Slot::Time(slot) = self.slot(column.target) {
            *slot = Some(rows.place(moment(column), stamp)?);
        }
        Ok(())
    }

    pub(super) fn set_integer(
        &mut self,
        column: &Binding,
        value: i64,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        match (self.slot(column.target), column.unit) {
            (Slot::Count(slot), Unit::Unstated) if value != -1 => *slot = Some(value),
            _ => self.set_number(column, value as f64, rows)?,
        }
        Ok(())
    }

    pub(super) fn set_number(
        &mut self,
        column: &Binding,
        value: f64,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        self.try_number(column, value, rows)
            .or_else(|fault| forgive(column, &value.to_string(), fault, rows))
    }

    fn try_number(
        &mut self,
        column: &Binding,
        value: f64,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        let signed = matches!(column.target, Target::Own(Column::ExitCode | Column::Priority));
        // Dataframes write NaN for a gap, and logs -1.
        if value.is_nan() || (value == -1.0 && !signed) {
            return Ok(());
        }
        let unreadable = |what| Fault::value(&column.name, &value.to_string(), what);
        let scaled = if let Unit::Times(factor) = column.unit { value * factor } else { value };
        if !scaled.is_finite() || (scaled < 0.0 && !signed) {
            return Err(unreadable("is negative or infinite"));
        }
        match self.slot(column.target) {
            Slot::Time(slot) => {
                *slot =
                    Some(instant(column, value, rows)?.ok_or_else(|| unreadable("is not a time"))?)
            }
            Slot::Real(_) if column.kind == Kind::Size && column.unit == Unit::Unstated => {
                rows.null(
                    &column.name,
                    &value.to_string(),
                    "has no unit (give one as in --map mem=NAME:mb)",
                );
            }
            Slot::Real(slot) => {
                *slot = Some(scaled);
                if column.doubtful {
                    rows.note(Note::LimitInSeconds);
                }
            }
            Slot::Count(slot) => {
                let count = if column.unit == Unit::Unstated { scaled } else { scaled.ceil() };
                *slot = Some(whole(count).ok_or_else(|| unreadable("is not a whole number"))?);
            }
            Slot::Flag(slot) => *slot = Some(value != 0.0),
            Slot::Text(_) | Slot::Derived => {}
        }
        Ok(())
    }

    /// Works out what the cells imply, and adds the row. `scratch` is reused from row to row.
    #[inline(always)]
    pub(super) fn finish<'t: 'a>(
        &mut self,
        plan: &Plan,
        scratch: &'a mut String,
        rows: &mut Rows<'t>,
    ) -> Result<(), Fault> {
        if plan.dialect == Dialect::Own {
            let phase = self.phase.unwrap_or_default();
            self.job.phase = Phase::parse(phase)
                .ok_or_else(|| Fault::value("phase", phase, "is not ran, never_started or live"))?;
            return rows.push(&mut self.job);
        }
        if self.is_step(plan) {
            rows.tally.steps += 1;
            return Ok(());
        }
        self.job.state = self.job.state.and_then(|text| state_of(text, scratch));
        if plan.ends_are_final && self.job.end_time.is_some() {
            self.job.state = self.job.state.filter(|&state| !is_live(Some(state)));
        }
        self.derive_times(plan, rows);
        if let Some(list) = self.tres {
            self.take_tres(list, rows);
        }
        self.derive_amounts();
        let job = &mut self.job;
        if job.phase == Phase::Ran && job.state.is_none() {
            job.state =
                self.success.map(|success| i64::from(!success)).or(job.exit_code).map(by_exit_code);
        }
        match job.job_id {
            Some(id) if digits(id.as_bytes()).is_some() => {}
            // A dataframe with a gap in a column of ids saves them all as reals.
            Some(id)
                if let Some(number) = id.strip_suffix(".0")
                    && digits(number.as_bytes()).is_some() =>
            {
                job.job_id = Some(number)
            }
            Some(id) => job.array_index = job.array_index.or_else(|| array_index(id)),
            None => rows.note(Note::NoJobId),
        }
        rows.push(job)
    }

    /// Whether the row is one of Slurm's steps, which repeat the times and cores of their job.
    #[inline(always)]
    fn is_step(&self, plan: &Plan) -> bool {
        let Record { job_id, user_name, queue, .. } = self.job;
        let nobodys = plan.from_sacct && user_name.is_none() && queue.is_none();
        match job_id {
            None => nobodys && !plan.has(Column::JobId),
            Some(id) if digits(id.as_bytes()).is_some() => false,
            Some(id) => split_once(id, b'.').is_some_and(|(_, step)| {
                nobodys || matches!(step, "batch" | "extern" | "interactive")
            }),
        }
    }

    /// Slurm's database numbers the entries, by a table that is not at hand. Those are passed over.
    fn take_tres(&mut self, list: &'a str, rows: &mut Rows<'_>) {
        let tres =
            rows.optional("AllocTRES", list, |list| Tres::parse(list, &mut Extras::default()));
        if let Some(tres) = tres.filter(|tres| tres.cpus.is_some()) {
            let job = &mut self.job;
            (job.cores, job.mem_mib) = (job.cores.or(tres.cpus), tres.mem_mib.or(job.mem_mib));
            (job.gpus, job.gpu_type) = (job.gpus.or(tres.gpus()), job.gpu_type.or(tres.gpu_type));
            job.nodes = job.nodes.or(tres.nodes.map(|nodes| nodes as i64));
        }
    }

    #[inline(always)]
    fn derive_times(&mut self, plan: &Plan, rows: &mut Rows<'_>) {
        let job = &mut self.job;
        let (run, held) = (self.run.and_then(from_seconds), self.held.and_then(from_seconds));
        let after = |time: Option<Micros>, delay: Option<Micros>| Some(time? + delay?);
        // Beside a real submit time, zero is how a database says "not yet", in whichever zone.
        if job.submit_time > Some(0) && plan.dialect != Dialect::Batsim {
            let slack = if job.submit_time > Some(365 * DAY) { MAX_OFFSET } else { 0 };
            for time in [&mut job.eligible_time, &mut job.start_time, &mut job.end_time] {
                *time = time.filter(|&time| time.abs() > slack);
            }
        }
        let nowhere = job.node_list == Some("None assigned");
        if nowhere {
            (job.start_time, job.node_list) = (None, None);
        }
        rows.settle(job, run);
        job.eligible_time = job.eligible_time.or(after(job.submit_time, held));
        if !plan.has_start {
            job.start_time = job
                .start_time
                .or(after(job.submit_time, self.wait.and_then(from_seconds)))
                .or(after(job.end_time, run.map(|run| -run)));
        }
        let began = job.start_time.max(job.submit_time);
        if plan.dialect == Dialect::Hcs {
            match (after(began, run), job.end_time, run) {
                (Some(due), Some(end), _) if due > end && Some(end) >= began => {
                    job.end_time = Some(due);
                    rows.note(Note::EndFromRunTime);
                }
                (_, Some(_), Some(run)) => rows.infer_suspension(job, run),
                (due, end, _) => job.end_time = end.or(due),
            }
        } else if is_live(job.state) {
            job.phase = Phase::Live;
            job.start_time = job.start_time.filter(|_| job.state != Some(state::PENDING));
            job.as_of_time = job.as_of_time.or(after(job.start_time, run));
        } else if nowhere || (plan.has_start && job.start_time.is_none()) {
            let ended = job.end_time.is_some() || job.state.is_some();
            job.phase = if ended { Phase::NeverStarted } else { Phase::Live };
        } else {
            job.end_time = job.end_time.or(after(began, run));
            if job.end_time.is_none() && job.start_time.is_some() {
                job.phase = Phase::Live;
                if job.state.is_some() {
                    rows.note(Note::NoEnd);
                }
            }
        }
    }

    #[inline(always)]
    fn derive_amounts(&mut self) {
        let job = &mut self.job;
        job.cores = job.cores.or_else(|| allocated(self.allocation?)).or(job.req_cores);
        job.nodes = job.nodes.filter(|&nodes| nodes != 0);
        job.time_limit_s = job.time_limit_s.filter(|&limit| limit != 0.0);
        job.mem_mib = (job.mem_mib)
            .or_else(|| Some(self.mem_per_node? * job.nodes? as f64))
            .or_else(|| Some(self.mem_per_core? * job.cores?));
        if let Some(share) = self.gpu_share {
            job.gpus = job.gpus.map(|gpus| gpus * share);
        }
    }
}

/// Text without the apostrophe that keeps a spreadsheet from running it.
fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

/// Rejects the row for a required column; leaves any other null, with a count.
#[cold]
fn forgive(column: &Binding, text: &str, fault: Fault, rows: &mut Rows<'_>) -> Result<(), Fault> {
    if column.required {
        return Err(fault);
    }
    rows.null(&column.name, text, "could not be read");
    Ok(())
}

#[inline(always)]
fn moment(column: &Binding) -> Moment {
    match column.target {
        Target::Own(Column::SubmitTime) => Moment::Submit,
        Target::Own(Column::EligibleTime) => Moment::Eligible,
        Target::Own(Column::StartTime) => Moment::Start,
        _ => Moment::End,
    }
}

/// The instant that a number in a column of times stands for.
fn instant(column: &Binding, value: f64, rows: &mut Rows<'_>) -> Result<Option<Micros>, Fault> {
    let shown = match column.unit {
        Unit::Times(seconds) => return Ok(from_epoch(value, seconds * SECOND as f64)),
        // A serial number is too coarse to carry more than milliseconds.
        Unit::Serial => from_epoch(value - SERIAL_EPOCH, (DAY / 1000) as f64)
            .and_then(|ms| ms.checked_mul(1000)),
        Unit::Unstated if (1.9e13..2.1e13).contains(&value) => {
            let d = format!("{value:.0}");
            parse_iso(&format!(
                "{}-{}-{}T{}:{}:{}",
                &d[..4],
                &d[4..6],
                &d[6..8],
                &d[8..10],
                &d[10..12],
                &d[12..]
            ))
        }
        Unit::Unstated => {
            if !(SERIAL_EPOCH..3.0 * SERIAL_EPOCH).contains(&value) && value != 0.0 {
                rows.survey.not_serial.saw(());
            } else if value.fract() != 0.0 && rows.survey.not_serial.is_blank() {
                let name = &column.name;
                let problem = format!(
                    "may be seconds or a spreadsheet's days; say which for each time, as in --map submit_time={name}:s or :serial"
                );
                let line = rows.line();
                rows.survey
                    .not_serial
                    .doubt(line, &Fault::value(name, &value.to_string(), &problem));
            }
            return Ok(from_epoch_of_any_unit(value));
        }
    };
    shown.map(|shown| rows.place(moment(column), Stamp::Local(shown))).transpose()
}

/// The task in `22_5`, `22[5]` or `22[5].server`.
fn array_index(id: &str) -> Option<i64> {
    let (job, task) = split_once(id, b'_').or_else(|| {
        let (job, rest) = split_once(id, b'[')?;
        Some((job, split_once(rest, b']')?.0))
    })?;
    digits(job.as_bytes()).and(digits(task.as_bytes()))
}

/// How many resources `0-3 7` names.
fn allocated(intervals: &str) -> Option<f64> {
    let size = |interval: &str| {
        let (low, high) = split_once(interval, b'-').unwrap_or((interval, interval));
        Some(digits(high.as_bytes())? - digits(low.as_bytes())? + 1)
            .filter(|&size| size > 0)
            .map(|size| size as f64)
    };
    intervals.split_ascii_whitespace().map(size).sum()
}
