//! Parsing each cell of a table's row into the field that its column supplies.

use super::instants::{instant, time_field, unit_seconds};
use super::layout::ColumnBinding;
use super::number::{number, points_are_decimal};
use super::row::TableRow;
use super::spellings;
use crate::job::duration::{parse_clock, to_seconds};
use crate::job::instant::{ParsedTime, parse_iso};
use crate::job::number::{digits, parse_integer, parse_real, whole};
use crate::job::{Column, RecordSlot};
use crate::logs::column_names::{ColumnTarget, ColumnUnit, ValueKind};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::decode::values::{
    is_missing, non_empty, parse_size_with_unit, without_estimate_mark,
};
use crate::logs::notes::{LogNote, NullCause};
use crate::logs::reject::RecordError;
use crate::logs::text::split::{is_formula, split_once, trim};

impl<'a> TableRow<'a> {
    /// Reads a cell of text. The commonest spelling of each kind is tried before anything else.
    #[inline(always)]
    pub(super) fn set_text(
        &mut self,
        column: &ColumnBinding,
        text: &'a str,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        match (column.kind, column.unit) {
            _ if text.is_empty() => return Ok(()),
            (ValueKind::Text, _) => {
                // HCS's requests end in a blank, which a round trip keeps.
                let text = strip_formula_guard(text);
                let whole = column.target == ColumnTarget::JobColumn(Column::ResourceRequest);
                if let RecordSlot::Text(slot) = self.slot(column.target) {
                    *slot = non_empty(if whole { text.trim_start() } else { trim(text) }).filter(
                        |text| !(column.has_placeholders && spellings::is_placeholder(text)),
                    );
                }
                return Ok(());
            }
            (ValueKind::Instant, _) if let Some(local) = parse_iso(text) => {
                return self.set_time(column, ParsedTime::Local(local), rows);
            }
            (ValueKind::Count, ColumnUnit::Unstated)
                if let Some(count) = digits(text.as_bytes()) =>
            {
                if let RecordSlot::Count(slot) = self.slot(column.target) {
                    *slot = Some(count);
                }
                return Ok(());
            }
            (ValueKind::Duration, _) if let Some(duration) = parse_clock(text) => {
                return self.set_real(column, to_seconds(duration));
            }
            (ValueKind::Amount, ColumnUnit::Unstated)
                if let Some(count) = digits(text.as_bytes()) =>
            {
                return self.set_real(column, count as f64);
            }
            (ValueKind::Size, ColumnUnit::Scale(mib))
                if points_are_decimal(rows)
                    && let Some(size @ 0.0..1e15) = parse_real(text) =>
            {
                return self.set_real(column, size * mib);
            }
            _ => {}
        }
        self.set_any_text(column, trim(text), rows)
            .or_else(|error| reject_or_null(column, text, error, rows))
    }

    #[inline(always)]
    fn set_real(&mut self, column: &ColumnBinding, value: f64) -> Result<(), RecordError> {
        if let RecordSlot::Real(slot) = self.slot(column.target) {
            *slot = Some(value);
        }
        Ok(())
    }

    #[inline(never)]
    fn set_any_text(
        &mut self,
        column: &ColumnBinding,
        text: &str,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        if let Some(value) = number(&column.name, text, rows)? {
            return self.try_number(column, value, rows);
        }
        if is_missing(text) {
            if column.required && column.kind != ValueKind::Instant && !text.is_empty() {
                rows.count_null(&column.name, text, NullCause::Placeholder);
            }
            return Ok(());
        }
        let unreadable = |what| RecordError::value(&column.name, text, what);
        match (self.slot(column.target), column.kind) {
            (RecordSlot::Time(slot), _) => {
                let text = without_estimate_mark(text);
                *slot = rows.date(time_field(column), &column.name, text)?;
                if slot.is_some() {
                    self.time_unit_s = 1.0;
                }
            }
            (RecordSlot::Real(_), ValueKind::Duration)
                if matches!(text, "UNLIMITED" | "Partition_Limit" | "NOT_SET") => {}
            (RecordSlot::Real(slot), ValueKind::Duration) => {
                let duration = spellings::duration(text);
                *slot = Some(to_seconds(duration.ok_or_else(|| unreadable("is not a duration"))?));
                if text.matches(':').count() == 1 && !text.contains('.') {
                    rows.note(LogNote::MinutesAndSeconds);
                }
            }
            (RecordSlot::Real(slot), ValueKind::Size) => {
                // Slurm's older requests are for each CPU or node: `4Gc`, `4Gn`.
                let is_request = column.target == ColumnTarget::JobColumn(Column::Mem);
                let each = text.strip_suffix(['c', 'n']).filter(|_| is_request);
                let mib = parse_size_with_unit(each.unwrap_or(text));
                let mib = Some(mib.ok_or_else(|| unreadable("is not a size"))?);
                match each {
                    None => *slot = mib,
                    Some(_) if text.ends_with('c') => self.mem_per_core = mib,
                    Some(_) => self.mem_per_node = mib,
                }
            }
            (RecordSlot::Real(slot), ValueKind::Energy) => {
                *slot =
                    Some(spellings::energy(text).ok_or_else(|| unreadable("is not an energy"))?);
            }
            (RecordSlot::Real(slot), ValueKind::Percent) => {
                *slot = Some(
                    spellings::percent(text).ok_or_else(|| unreadable("is not a percentage"))?,
                );
            }
            (RecordSlot::Flag(slot), _) => {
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
            (RecordSlot::Count(slot), _)
                if column.target == ColumnTarget::JobColumn(Column::ExitCode) =>
            {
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
        column: &ColumnBinding,
        text: &'a str,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        match self.slot(column.target) {
            RecordSlot::Text(slot) => *slot = Some(text),
            _ => self.set_text(column, text, rows)?,
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn set_time(
        &mut self,
        column: &ColumnBinding,
        parsed: ParsedTime,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        if let RecordSlot::Time(slot) = self.slot(column.target) {
            *slot = Some(rows.resolve_time(time_field(column), parsed)?);
            self.time_unit_s = 1.0;
        }
        Ok(())
    }

    pub(super) fn set_integer(
        &mut self,
        column: &ColumnBinding,
        value: i64,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        match (self.slot(column.target), column.unit) {
            (RecordSlot::Count(slot), ColumnUnit::Unstated) if value != -1 => *slot = Some(value),
            _ => self.set_number(column, value as f64, rows)?,
        }
        Ok(())
    }

    pub(super) fn set_number(
        &mut self,
        column: &ColumnBinding,
        value: f64,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        self.try_number(column, value, rows)
            .or_else(|error| reject_or_null(column, &value.to_string(), error, rows))
    }

    fn try_number(
        &mut self,
        column: &ColumnBinding,
        value: f64,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        let signed =
            matches!(column.target, ColumnTarget::JobColumn(Column::ExitCode | Column::Priority));
        // Dataframes write NaN for a gap, and logs -1.
        if value.is_nan() || (value == -1.0 && !signed) {
            return Ok(());
        }
        let unreadable = |what| RecordError::value(&column.name, &value.to_string(), what);
        let scaled =
            if let ColumnUnit::Scale(factor) = column.unit { value * factor } else { value };
        if !scaled.is_finite() || (scaled < 0.0 && !signed) {
            return Err(unreadable("is negative or infinite"));
        }
        match self.slot(column.target) {
            RecordSlot::Time(slot) => {
                *slot =
                    Some(instant(column, value, rows)?.ok_or_else(|| unreadable("is not a time"))?);
                if value != 0.0 {
                    self.time_unit_s = self.time_unit_s.max(unit_seconds(column, value));
                }
            }
            RecordSlot::Real(_)
                if matches!(
                    column.kind,
                    ValueKind::Size | ValueKind::Energy | ValueKind::Percent
                ) && column.unit == ColumnUnit::Unstated =>
            {
                rows.count_null(&column.name, &value.to_string(), NullCause::NoUnit);
            }
            RecordSlot::Real(_) if column.kind == ValueKind::Percent && scaled > 100.0 => {
                rows.count_null(&column.name, &value.to_string(), NullCause::OutOfRange);
            }
            RecordSlot::Real(slot) => {
                *slot = Some(scaled);
                if column.is_unitless_duration {
                    self.run_is_bare |= column.target == ColumnTarget::RunTime;
                    self.wait_is_bare |= column.target == ColumnTarget::WaitTime;
                }
                if column.is_unitless_limit {
                    rows.note(LogNote::LimitInSeconds);
                }
            }
            RecordSlot::Count(slot) => {
                let count =
                    if column.unit == ColumnUnit::Unstated { scaled } else { scaled.ceil() };
                *slot = Some(whole(count).ok_or_else(|| unreadable("is not a whole number"))?);
            }
            RecordSlot::Flag(slot) => *slot = Some(value != 0.0),
            RecordSlot::Text(_) | RecordSlot::Derived => {}
        }
        Ok(())
    }
}

/// Text without the apostrophe that keeps a spreadsheet from running it.
fn strip_formula_guard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

/// Rejects the row if the column is required. Otherwise leaves the value null, with a note.
#[cold]
fn reject_or_null(
    column: &ColumnBinding,
    text: &str,
    error: RecordError,
    rows: &mut LogRowBuilder<'_>,
) -> Result<(), RecordError> {
    if column.required {
        return Err(error);
    }
    rows.count_null(&column.name, text, NullCause::Unreadable);
    Ok(())
}
