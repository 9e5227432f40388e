//! Quantities as people write and read them.

use jiff::tz::TimeZone;
pub use jobcast::job::words::{count, dollars, duration, number};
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

/// A number that is zero or above.
pub fn parse_amount(text: &str) -> Result<f64, String> {
    let number = parse_real(text).ok().filter(|&number| number >= 0.0);
    number.ok_or_else(|| "expected a number that is not negative".to_owned())
}

/// Any finite number.
pub fn parse_real(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| "expected a number".to_owned())
}

/// A length of time such as `30s`, `1h30m`, `7d` or `1:30:00`. A bare number is seconds.
pub fn parse_length(text: &str) -> Result<Micros, String> {
    let length = jobcast::job::words::parse_length(text);
    length.ok_or_else(|| "expected a length of time such as 30s, 5m, 1h30m or 7d".to_owned())
}

/// `512 MiB` or `1.5 TiB`.
pub fn size(mib: f64) -> String {
    let step = (mib.abs().log2() / 10.0).floor().clamp(0.0, 3.0);
    format!("{} {}", number(mib / 1024f64.powf(step)), ["MiB", "GiB", "TiB", "PiB"][step as usize])
}

/// `2024-03-01 08:30:00 CET`.
pub fn instant(micros: Micros, zone: Option<&TimeZone>) -> String {
    match jiff::Timestamp::from_microsecond(micros) {
        Ok(at) => at
            .to_zoned_datetime(zone.cloned().unwrap_or(TimeZone::UTC))
            .strftime("%F %T%.f %Z")
            .to_string(),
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
    fn a_size_needs_its_unit() {
        assert_eq!((parse_mib("128MiB"), parse_mib("2g")), (Ok(128.0), Ok(2048.0)));
        assert!(parse_mib("4096").is_err());
    }
}
