//! One thing that Slurm describes, as `Key=value` pairs, and the spellings of its values.

use super::roster::quoted;
use crate::cluster::{ClusterError, Place, Result};
use crate::job::number::digits;
use crate::job::{Micros, SECOND, duration::MAX_DURATION};

/// A line of a `slurm.conf`, or a paragraph from `scontrol`. The first pair says what it is.
#[derive(Clone, Default)]
pub(super) struct Entry {
    pub place: Place,
    pub pairs: Vec<(String, String)>,
}

impl Entry {
    /// The name that follows `key`, if that opens the entry.
    pub(super) fn named(&self, key: &str) -> Option<&str> {
        let (first, name) = self.pairs.first()?;
        first.eq_ignore_ascii_case(key).then_some(name)
    }

    /// The last value of any of `keys`, unless that says that there is none.
    pub(super) fn get(&self, keys: &[&str]) -> Option<&str> {
        self.pair(keys).map(|(_, value)| value).filter(|value| !is_blank(value))
    }

    fn pair(&self, keys: &[&str]) -> Option<(&str, &str)> {
        let found = self.pairs.iter().rfind(|(key, _)| is_any(key, keys));
        found.map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value of any of `keys` as `parse` reads it, which fails unless it is as `expected`.
    pub(super) fn read<T>(
        &self,
        keys: &[&str],
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some((key, value)) = self.pair(keys).filter(|(_, value)| !is_blank(value)) else {
            return Ok(None);
        };
        parse(value).map(Some).ok_or_else(|| self.wrong(key, value, expected))
    }

    pub(super) fn wrong(&self, key: &str, value: &str, expected: &str) -> ClusterError {
        self.place.error(format!("{key} is {}; expected {expected}", quoted(value)))
    }

    pub(super) fn count(&self, keys: &[&str]) -> Result<Option<u32>> {
        self.read(keys, "a whole number", |text| text.parse().ok())
    }

    pub(super) fn flag(&self, keys: &[&str]) -> Result<bool> {
        let flag = self.read(keys, "YES or NO", |text| {
            let yes = is_any(text, &["yes", "up", "true", "1"]);
            (yes || is_any(text, &["no", "down", "false", "0"])).then_some(yes)
        })?;
        Ok(flag.unwrap_or(false))
    }

    /// A length of time, unless it is unset or unlimited.
    pub(super) fn time(&self, keys: &[&str]) -> Result<Option<Micros>> {
        let expected = "minutes, H:MM:SS, D-H:MM:SS or UNLIMITED";
        let read = |text: &str| if is_unlimited(text) { Some(None) } else { time(text).map(Some) };
        Ok(self.read(keys, expected, read)?.flatten())
    }

    /// The items of a list with commas.
    pub(super) fn list(&self, keys: &[&str]) -> impl Iterator<Item = &str> {
        self.get(keys).unwrap_or("").split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// This entry, with the pairs of `defaults` for the keys that it lacks.
    pub(super) fn over(&self, defaults: &Self) -> Self {
        let lacking = defaults.pairs.iter().filter(|(key, _)| self.pair(&[key]).is_none());
        let (name, own) = self.pairs.split_at(self.pairs.len().min(1));
        let pairs = name.iter().chain(lacking).chain(own).cloned().collect();
        Self { place: self.place.clone(), pairs }
    }

    /// The pairs of `keys`, as `Key=value`, whose values are none of the `plain` ones.
    pub(super) fn unusual(&self, keys: &[&str], plain: &[&str]) -> Vec<String> {
        let pairs = keys.iter().filter_map(|key| self.pair(&[key]));
        pairs
            .filter(|(_, value)| !is_blank(value) && !is_any(value, plain))
            .map(|(key, value)| format!("{key}={value}"))
            .collect()
    }
}

pub(super) fn is_any(word: &str, words: &[&str]) -> bool {
    words.iter().any(|one| one.eq_ignore_ascii_case(word))
}

/// What follows `word` at the start of `text`, in either case.
pub(super) fn after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

fn is_blank(value: &str) -> bool {
    is_any(value.trim(), &["", "(null)", "N/A"])
}

pub(super) fn is_unlimited(value: &str) -> bool {
    is_any(value, &["INFINITE", "UNLIMITED", "NONE", "-1"])
}

/// `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`.
fn time(text: &str) -> Option<Micros> {
    let (days, clock) = text.split_once('-').map_or((None, text), |(d, rest)| (Some(d), rest));
    let parts: Vec<&str> = clock.split(':').collect();
    let units: &[i64] = match (days, parts.len()) {
        (_, 4..) => return None,
        (None, 1 | 2) => &[60, 1],
        _ => &[3600, 60, 1],
    };
    let mut terms = parts.into_iter().zip(units).chain(days.map(|days| (days, &86_400)));
    let seconds = terms.try_fold(0_i64, |sum, (part, unit)| {
        sum.checked_add(digits(part.as_bytes())?.checked_mul(*unit)?)
    })?;
    (seconds < MAX_DURATION / SECOND).then(|| seconds * SECOND)
}

/// A count that may end in K, M, G, T or P, each 1024 times the one before.
pub(super) fn amount(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = &text[number.len()..];
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|one| is_any(suffix, &[one]))?;
    Some(digits(number.as_bytes())? as f64 * 1024_f64.powi(power as i32))
}
