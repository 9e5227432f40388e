//! Quantities as people write and read them.

use jiff::tz::TimeZone;
use jobcast::job::{Micros, parse_size_mib};

/// A size such as `512MiB` or `4G`. A bare number could be bytes or megabytes, and is refused.
pub fn parse_mib(text: &str) -> Result<f64, String> {
    let mib = parse_size_mib(text, 0.0).filter(|&mib| mib >= 1.0);
    mib.ok_or_else(|| {
        "expected a size of at least 1MiB with its unit, such as 512MiB or 4GiB".to_owned()
    })
}

/// A number above zero.
pub fn parse_positive(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|&number: &f64| number > 0.0 && number.is_finite());
    number.ok_or_else(|| "expected a number above zero".to_owned())
}

/// `1,234,567`, `1,234.5`, `12.35` or `0.001235`: grouped, and with about four digits that matter.
pub fn number(value: f64) -> String {
    if !value.is_finite() || value.abs() >= 1e18 {
        return format!("{value:e}");
    }
    let decimals = (3.0 - value.abs().log10().floor()).clamp(1.0, 9.0) as usize;
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let (sign, fraction) = (if value < 0.0 { "-" } else { "" }, fraction.trim_end_matches('0'));
    format!("{sign}{}{}{fraction}", groups.join(","), if fraction.is_empty() { "" } else { "." })
}

/// `1 job` or `4,046 jobs`.
pub fn count(amount: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(amount as f64), if amount == 1 { "" } else { "s" })
}

/// `0.25 s`, `4 min 10 s`, `4 h 39 min` or `12 d 3 h`.
pub fn duration(seconds: f64) -> String {
    if !(60.0..1e15).contains(&seconds) {
        return format!("{} s", number(seconds));
    }
    let (small, per_large, names) = match seconds {
        ..3599.5 => (1.0, 60, ["min", "s"]),
        ..172_770.0 => (60.0, 60, ["h", "min"]),
        _ => (3600.0, 24, ["d", "h"]),
    };
    let total = (seconds / small).round() as u64;
    match (number((total / per_large) as f64), total % per_large) {
        (large, 0) => format!("{large} {}", names[0]),
        (large, rest) => format!("{large} {} {rest} {}", names[0], names[1]),
    }
}

/// `512 MiB` or `1.5 TiB`.
pub fn size(mib: f64) -> String {
    let step = (mib.abs().log2() / 10.0).floor().clamp(0.0, 3.0);
    format!("{} {}", number(mib / 1024f64.powf(step)), ["MiB", "GiB", "TiB", "PiB"][step as usize])
}

/// `2024-03-01 08:30:00 CET`.
pub fn instant(micros: Micros, zone: Option<&TimeZone>) -> String {
    match jiff::Timestamp::from_microsecond(micros) {
        Ok(at) => {
            at.to_zoned(zone.cloned().unwrap_or(TimeZone::UTC)).strftime("%F %T%.f %Z").to_string()
        }
        Err(_) => format!("{micros} µs from 1970"),
    }
}

/// Text from a log with its control characters spelled out, so that it cannot steer the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(letter.escape_unicode())
            }
            _ if letter.is_control() => shown.extend(letter.escape_default()),
            _ => shown.push(letter),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_keep_the_digits_that_matter() {
        let shown = [0.0, 999.96, 1_234_567.0, 11_767.988, -12.345_67, 0.001_234_56].map(number);
        assert_eq!(shown, ["0", "1,000", "1,234,567", "11,768", "-12.35", "0.001235"]);
    }

    #[test]
    fn durations_round_into_their_next_unit() {
        let shown = [0.25, 250.0, 3599.7, 16_754.3, 172_799.0, 1_047_600.0].map(duration);
        assert_eq!(shown, ["0.25 s", "4 min 10 s", "1 h", "4 h 39 min", "2 d", "12 d 3 h"]);
    }

    #[test]
    fn a_size_needs_its_unit() {
        assert_eq!((parse_mib("128MiB"), parse_mib("2g")), (Ok(128.0), Ok(2048.0)));
        assert!(parse_mib("4096").is_err());
    }
}
