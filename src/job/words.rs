//! Numbers, lengths of time and the words of a command, as people read and write them.

use jiff::{Span, SpanRelativeTo};

use super::duration::from_seconds;
use super::{Micros, parse_duration};

/// Reads `30s`, `1h30m`, `7 days` and the like, and whatever [`parse_duration`] does.
pub fn parse_length(text: &str) -> Option<Micros> {
    parse_duration(text).or_else(|| {
        let length = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours());
        from_seconds(length.ok()?.as_secs_f64())
    })
}

/// `word` as one word of a POSIX shell, quoted only if it needs to be.
pub fn shell_word(word: &str) -> String {
    let plain =
        |character: char| character.is_ascii_alphanumeric() || "_-+=:,./@%".contains(character);
    match !word.is_empty() && !word.starts_with('=') && word.chars().all(plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// `1,234,567`, `1,234.5`, `12.35` or `0.001235`: grouped, and with about four significant digits.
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

/// `$17,439.19`, or with about four significant digits below a dollar: `$0.0412`.
pub fn dollars(amount: f64) -> String {
    let (sign, size) = (if amount < 0.0 { "-" } else { "" }, amount.abs());
    if size < 0.999_95 {
        let digits = number(size);
        return format!("{sign}${:0<4}", if digits == "0" { "0." } else { &digits });
    }
    let cents = (size * 100.0).round();
    format!("{sign}${}.{:02}", number((cents / 100.0).floor()), cents % 100.0)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_keep_the_digits_that_matter() {
        let shown = [0.0, 999.96, 1_234_567.0, 11_767.988, -12.345_67, 0.001_234_56].map(number);
        assert_eq!(shown, ["0", "1,000", "1,234,567", "11,768", "-12.35", "0.001235"]);
    }

    #[test]
    fn dollars_have_their_cents() {
        let shown = [0.0, 0.5, 0.041_234, 0.999_99, -12.0, 999.999, 17_439.19].map(dollars);
        let expected =
            ["$0.00", "$0.50", "$0.04123", "$1.00", "-$12.00", "$1,000.00", "$17,439.19"];
        assert_eq!(shown, expected);
    }

    #[test]
    fn durations_round_into_their_next_unit() {
        let shown = [0.25, 250.0, 3599.7, 16_754.3, 172_799.0, 1_047_600.0].map(duration);
        assert_eq!(shown, ["0.25 s", "4 min 10 s", "1 h", "4 h 39 min", "2 d", "12 d 3 h"]);
    }
}
