//! The instant that a cell in a column of times stands for.

use super::layout::ColumnBinding;
use crate::job::instant::{INSTANTS, ParsedTime, from_epoch, from_epoch_of_any_unit, parse_iso};
use crate::job::{Column, DAY, Micros, SECOND};
use crate::logs::column_names::{ColumnTarget, ColumnUnit};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::decode::times::TimeField;
use crate::logs::error::{Ambiguity, AmbiguousValue};
use crate::logs::reject::RecordError;

/// 1970-01-01 as a spreadsheet counts days.
const EPOCH_IN_SPREADSHEET_DAYS: f64 = 25_569.0;
/// The cap on a time that is given in a spreadsheet's days. It is long after the year 9999, so the
/// row is still rejected, and small enough that adding durations to it cannot overflow.
const FAR_FUTURE: Micros = 2 * *INSTANTS.end();

#[inline(always)]
pub(super) fn time_field(column: &ColumnBinding) -> TimeField {
    match column.target {
        ColumnTarget::JobColumn(Column::SubmitTime) => TimeField::Submit,
        ColumnTarget::JobColumn(Column::EligibleTime) => TimeField::Eligible,
        ColumnTarget::JobColumn(Column::StartTime) => TimeField::Start,
        _ => TimeField::End,
    }
}

/// The instant that a number in a column of times stands for.
pub(super) fn instant(
    column: &ColumnBinding,
    value: f64,
    rows: &mut LogRowBuilder<'_>,
) -> Result<Option<Micros>, RecordError> {
    let local = match column.unit {
        ColumnUnit::Scale(seconds) => return Ok(from_epoch(value, seconds * SECOND as f64)),
        // A spreadsheet's count of days is too coarse to carry more than milliseconds.
        ColumnUnit::SpreadsheetDays => {
            from_epoch(value - EPOCH_IN_SPREADSHEET_DAYS, (DAY / 1000) as f64)
                .and_then(|ms| ms.checked_mul(1000))
                .map(|micros| micros.min(FAR_FUTURE))
        }
        ColumnUnit::Unstated if (1.9e13..2.1e13).contains(&value) => {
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
        ColumnUnit::Unstated => {
            if !(EPOCH_IN_SPREADSHEET_DAYS..3.0 * EPOCH_IN_SPREADSHEET_DAYS).contains(&value)
                && value != 0.0
            {
                rows.findings.not_spreadsheet_days.confirm(());
            } else if value.fract() != 0.0 && rows.findings.not_spreadsheet_days.is_unseen() {
                let ambiguous =
                    AmbiguousValue::new(&column.name, &value.to_string(), Ambiguity::SecondsOrDays);
                let line = rows.line();
                rows.findings.not_spreadsheet_days.record_ambiguous(line, &ambiguous);
            }
            return Ok(from_epoch_of_any_unit(value));
        }
    };
    local.map(|local| rows.resolve_time(time_field(column), ParsedTime::Local(local))).transpose()
}

/// The seconds in the unit of a number in a column of times.
#[inline(always)]
pub(super) fn unit_seconds(column: &ColumnBinding, value: f64) -> f64 {
    match (column.unit, value) {
        (ColumnUnit::Scale(seconds), _) => seconds,
        // The second range is that of dates such as 20240131140500.
        (ColumnUnit::SpreadsheetDays, _) | (_, ..1e11 | 1.9e13..2.1e13) => 1.0,
        (_, ..1e14) => 1e-3,
        (_, ..1e17) => 1e-6,
        _ => 1e-9,
    }
}
