//! The less common ways in which tables write durations, energy and missing values.

use crate::job::Micros;
use crate::job::number::parse_real;
use crate::job::words::parse_length;
use crate::logs::column_names::{ColumnUnit, ValueKind};

/// Whether a cell of text is what a database or a scheduler prints for no value. Words that could
/// be a user's or a queue's name are not.
#[inline(always)]
pub(super) fn is_placeholder(text: &str) -> bool {
    matches!(text, "-" | "NULL" | "\\N" | "(null)" | "N/A" | "#N/A" | "<NA>" | "NaN")
}

/// A clock time, words such as `1h30m` or `3 days`, ISO's `PT90M`, or bjobs' `90 second(s)`.
pub(super) fn duration(text: &str) -> Option<Micros> {
    parse_length(text.strip_suffix(" second(s)").unwrap_or(text))
}

/// An energy with its unit, in joules. sacct's bare `K`, `M` and `G` are powers of 1000.
pub(super) fn energy(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let joules = match &text[number.len()..] {
        "K" => 1e3,
        "M" => 1e6,
        "G" => 1e9,
        unit => match ColumnUnit::parse(unit, ValueKind::Energy)? {
            ColumnUnit::Scale(joules) => joules,
            _ => return None,
        },
    };
    Some(parse_real(number.trim_end())? * joules).filter(|joules| (0.0..f64::MAX).contains(joules))
}

/// `87%`, from 0 to 100.
pub(super) fn percent(text: &str) -> Option<f64> {
    parse_real(text.strip_suffix('%')?.trim_end()).filter(|share| (0.0..=100.0).contains(share))
}
