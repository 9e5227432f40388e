//! Parsers for fields that need no state: placeholders for missing values, epoch times, and the
//! spellings of bjobs, which are the same in its JSON and in its tables.

use crate::job::instant;
use crate::job::number::{digits, parse_real};
use crate::job::{Micros, SECOND, parse_size_mib};
use crate::logs::reject::RecordError;

/// Whether `text` is one of the placeholders that logs and spreadsheets write for a missing value.
pub(crate) fn is_missing(text: &str) -> bool {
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
pub(crate) fn non_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// Reads a field that holds an epoch number, in which 0 and -1 mean "not yet".
#[inline]
pub(crate) fn parse_epoch_field(field: &str, text: &str) -> Result<Option<Micros>, RecordError> {
    match digits(text.as_bytes()) {
        Some(seconds @ 1..100_000_000_000) => Ok(Some(seconds * SECOND)),
        _ => epoch(
            field,
            parse_real(text)
                .ok_or_else(|| RecordError::value(field, text, "is not an epoch time"))?,
        ),
    }
}

/// Converts an epoch number in s, ms, µs or ns, in which 0 and -1 mean "not yet".
#[inline]
pub(crate) fn epoch(field: &str, count: f64) -> Result<Option<Micros>, RecordError> {
    if count == 0.0 || count == -1.0 {
        return Ok(None);
    }
    let instant = instant::from_epoch_of_any_unit(count).filter(|_| count > 0.0);
    instant
        .map(Some)
        .ok_or_else(|| RecordError::value(field, &count.to_string(), "is not an epoch time"))
}

/// A size with its unit, in MiB: `4G`, or bjobs' `12 Mbytes`.
pub(crate) fn parse_size_with_unit(text: &str) -> Option<f64> {
    parse_size_mib(text.strip_suffix("ytes").unwrap_or(text), f64::NAN)
}

/// A time without the letter by which bjobs says how it was estimated: `May 1 08:00:00 2024 L`.
pub(crate) fn without_estimate_mark(text: &str) -> &str {
    [" E", " L", " X"].iter().find_map(|mark| text.strip_suffix(mark)).unwrap_or(text)
}

#[cold]
pub(super) fn out_of_range() -> RecordError {
    RecordError::new("a time lies outside the years 0001 to 9999")
}
