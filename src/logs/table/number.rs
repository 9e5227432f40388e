//! Numbers as spreadsheets save them, with a decimal comma or grouped digits.

use crate::job::number::parse_real;
use crate::logs::DecimalMark;
use crate::logs::rows::{Fault, Rows};

/// Reads a cell as a number. An error means that it is one, but could be either of two.
#[inline(always)]
pub(super) fn number(field: &str, text: &str, rows: &mut Rows<'_>) -> Result<Option<f64>, Fault> {
    match parse_real(text) {
        Some(value) if rows.decimal_mark() != Some(DecimalMark::Comma) => Ok(Some(value)),
        _ => marked(field, text, rows),
    }
}

fn marked(field: &str, text: &str, rows: &mut Rows<'_>) -> Result<Option<f64>, Fault> {
    let (point, comma) = (with_marks(text, '.', ','), with_marks(text, ',', '.'));
    match (point, comma, rows.decimal_mark()) {
        (Some(one), Some(other), _) if one == other => Ok(point),
        (Some(_), Some(_), Some(DecimalMark::Point)) => Ok(point),
        (Some(_), Some(_), Some(DecimalMark::Comma)) => Ok(comma),
        (Some(_), Some(_), None) => {
            let problem = "may have a decimal comma or grouped digits; say which with --decimal-mark comma or point";
            let (fault, line) = (Fault::value(field, text, problem), rows.line());
            rows.survey.decimal_mark.doubt(line, &fault);
            Err(fault)
        }
        (None, None, _) => Ok(None),
        _ => {
            rows.survey.decimal_mark.saw(if point.is_some() {
                DecimalMark::Point
            } else {
                DecimalMark::Comma
            });
            Ok(point.or(comma))
        }
    }
}

/// Reads a number in which `decimal` comes before the fraction and `group` between thousands.
fn with_marks(text: &str, decimal: char, group: char) -> Option<f64> {
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let mut groups = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\'']);
    let mut plain = groups.next()?.to_owned();
    let may_group =
        (1..=3).contains(&plain.trim_start_matches('-').len()) && !plain.starts_with('0');
    for digits in groups {
        plain += (may_group && digits.len() == 3).then_some(digits)?;
    }
    if !fraction.is_empty() {
        plain.extend([".", fraction]);
    }
    parse_real(&plain)
}
