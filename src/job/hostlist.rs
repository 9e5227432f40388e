//! Compact host lists such as `n[01-04],g1`.

use std::collections::HashSet;
use std::fmt::{self, Write};
use std::str::FromStr;

use super::number::digits;

/// A list of host names that is stored as its patterns, so a long list takes no more memory than a
/// short one.
///
/// A pattern mixes text with groups of numbers and ranges. Several groups multiply, the leftmost
/// varying slowest, and a number is padded to the written width of the low end of its range.
///
/// ```
/// # use jobcast::job::HostList;
/// let hosts: HostList = "r[1-2]n[09-10],login".parse()?;
/// assert_eq!(hosts.len(), 5);
/// assert_eq!(hosts.iter().nth(1).unwrap(), "r1n10");
/// assert_eq!(HostList::compact(["n1", "n2", "n3", "g1"]), "n[1-3],g1");
/// # Ok::<(), jobcast::job::HostListError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostList {
    patterns: Vec<HostPattern>,
}

/// A pattern that is not a host list.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("host list {pattern:?}: {problem}")]
#[non_exhaustive]
pub struct HostListError {
    /// The start of the faulty text.
    pub pattern: String,
    /// What is wrong with it.
    pub problem: HostListProblem,
}

/// What is wrong with a host list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostListProblem {
    /// As in `node[` or `node]`.
    #[error("brackets do not pair")]
    Unpaired,
    /// As in `n[ode[]`.
    #[error("bracket inside a bracket")]
    Nested,
    /// As in `node[9-5]`.
    #[error("range runs backwards")]
    Backwards,
    /// As in `n[]` or `n[a-c]`.
    #[error("malformed range")]
    Malformed,
    /// It names more than [`HostList::MAX_HOSTS`].
    #[error("more than {} hosts", HostList::MAX_HOSTS)]
    TooMany,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct HostPattern {
    /// Each group of ranges, with the text before it.
    groups: Vec<(String, Vec<HostRange>)>,
    suffix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct HostRange {
    low: i64,
    high: i64,
    width: usize,
}

impl HostList {
    /// The most names in one list. The largest machines built have about 160,000 nodes.
    pub const MAX_HOSTS: usize = 199_999;

    /// How many names the patterns expand to, without expanding them. A name given twice counts
    /// twice.
    pub fn len(&self) -> usize {
        self.patterns.iter().map(HostPattern::len).fold(0, usize::saturating_add)
    }

    /// Whether the list names no host.
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// The names in the order written, without duplicates, expanded lazily.
    pub fn iter(&self) -> impl Iterator<Item = String> + '_ {
        let mut seen = HashSet::new();
        self.patterns
            .iter()
            .flat_map(|pattern| (0..pattern.len()).map(|index| pattern.name(index)))
            .filter(move |name| seen.insert(name.clone()))
    }

    /// Writes names as a list that keeps their order, joining neighbours that differ in a number.
    pub fn compact<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
        let names: Vec<S> = names.into_iter().collect();
        let mut list = String::new();
        compact_into(&names, &mut list);
        list
    }
}

/// The last number of a host's name before its domain, with the text on either side. It has at most
/// the 18 digits that a host list can hold.
#[inline]
pub(crate) fn split_host_number(name: &str) -> Option<(&str, &str, &str)> {
    let host = name.bytes().position(|byte| byte == b'.').unwrap_or(name.len());
    let end = name.as_bytes()[..host].iter().rposition(u8::is_ascii_digit)? + 1;
    let start = end - name[..end].bytes().rev().take_while(u8::is_ascii_digit).take(18).count();
    Some((&name[..start], &name[start..end], &name[end..]))
}

/// [`HostList::compact`], into a buffer that is cleared first.
pub(crate) fn compact_into<S: AsRef<str>>(names: &[S], list: &mut String) {
    fn parts<S: AsRef<str>>(name: &S) -> Option<(&str, &str, &str)> {
        split_host_number(name.as_ref())
    }
    let around = |name| parts(name).map(|(prefix, _, suffix)| (prefix, suffix));
    list.clear();
    let mut rest = names;
    while let [first, others @ ..] = rest {
        if !list.is_empty() {
            list.push(',');
        }
        let shape = if others.is_empty() { None } else { around(first) };
        let same_shape =
            others.iter().take_while(|name| shape.is_some() && around(name) == shape).count();
        let group_names;
        (group_names, rest) = rest.split_at(same_shape + 1);
        let (Some((prefix, suffix)), 1..) = (shape, same_shape) else {
            list.push_str(first.as_ref());
            continue;
        };
        list.push_str(prefix);
        let mut numbers =
            group_names.iter().filter_map(parts).map(|(_, number, _)| number).peekable();
        let mut separator = '[';
        while let Some(low) = numbers.next() {
            let mut high = low;
            while let Some(next) = numbers.next_if(|next| {
                let same_padding =
                    next.len() == low.len() || (next.len() > low.len() && !next.starts_with('0'));
                same_padding && digits(next.as_bytes()) == digits(high.as_bytes()).map(|n| n + 1)
            }) {
                high = next;
            }
            list.push(std::mem::replace(&mut separator, ','));
            list.push_str(low);
            if high != low {
                list.extend(["-", high]);
            }
        }
        list.extend(["]", suffix]);
    }
}

impl FromStr for HostList {
    type Err = HostListError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text)
            .map_err(|problem| HostListError { pattern: text.chars().take(200).collect(), problem })
    }
}

fn parse(text: &str) -> Result<HostList, HostListProblem> {
    let (mut list, mut pattern) = (HostList::default(), HostPattern::default());
    scan(text, |literal, ranges| match ranges {
        Some(ranges) => {
            let ranges = ranges.split(',').flat_map(HostRange::parse).collect();
            pattern.groups.push((literal.to_owned(), ranges));
        }
        None => {
            pattern.suffix = literal.to_owned();
            list.patterns.push(std::mem::take(&mut pattern));
        }
    })?;
    Ok(list)
}

/// Whether `text` is a host list. It allocates nothing.
#[inline]
pub(crate) fn is_host_list(text: &str) -> bool {
    let is_plain =
        text.len() < HostList::MAX_HOSTS && !text.bytes().any(|it| matches!(it, b'[' | b']'));
    is_plain || scan(text, |_, _| {}).is_ok()
}

/// Checks a host list. `visit` gets each text before a bracket with the ranges in that bracket, and
/// the text that ends each pattern with none.
fn scan(mut rest: &str, mut visit: impl FnMut(&str, Option<&str>)) -> Result<(), HostListProblem> {
    let (mut hosts, mut in_pattern) = (0_usize, None);
    loop {
        let symbol = rest.bytes().position(|byte| matches!(byte, b'[' | b']' | b','));
        let (literal, from_symbol) = rest.split_at(symbol.unwrap_or(rest.len()));
        if from_symbol.starts_with(']') {
            return Err(HostListProblem::Unpaired);
        }
        if let Some(inside) = from_symbol.strip_prefix('[') {
            let ranges;
            (ranges, rest) = inside.split_once(']').ok_or(HostListProblem::Unpaired)?;
            if ranges.contains('[') {
                return Err(HostListProblem::Nested);
            }
            if rest.starts_with(']') {
                return Err(HostListProblem::Unpaired);
            }
            let add = |sum: usize, range| Ok(sum.saturating_add(HostRange::parse(range)?.len()));
            let count = ranges.split(',').try_fold(0, add)?;
            in_pattern = Some(count.saturating_mul(in_pattern.unwrap_or(1)));
            visit(literal.trim(), Some(ranges));
            continue;
        }
        if in_pattern.is_some() || !literal.trim().is_empty() {
            hosts = hosts.saturating_add(in_pattern.take().unwrap_or(1));
            visit(literal.trim(), None);
        }
        if hosts > HostList::MAX_HOSTS {
            return Err(HostListProblem::TooMany);
        }
        match from_symbol.strip_prefix(',') {
            Some(more) => rest = more,
            None => return Ok(()),
        }
    }
}

impl HostRange {
    fn parse(range: &str) -> Result<Self, HostListProblem> {
        let range = range.trim();
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        match (digits(low.as_bytes()), digits(high.as_bytes())) {
            (Some(first), Some(last)) if first > last => Err(HostListProblem::Backwards),
            (Some(first), Some(last)) => Ok(Self { low: first, high: last, width: low.len() }),
            _ => Err(HostListProblem::Malformed),
        }
    }

    fn len(&self) -> usize {
        usize::try_from(self.high - self.low + 1).unwrap_or(usize::MAX)
    }
}

fn group_len(ranges: &[HostRange]) -> usize {
    ranges.iter().map(HostRange::len).fold(0, usize::saturating_add)
}

impl HostPattern {
    fn len(&self) -> usize {
        self.groups.iter().map(|(_, ranges)| group_len(ranges)).fold(1, usize::saturating_mul)
    }

    fn name(&self, index: usize) -> String {
        let (mut name, mut stride) = (String::new(), self.len());
        for (literal, ranges) in &self.groups {
            stride /= group_len(ranges);
            let mut place = index / stride % group_len(ranges);
            for range in ranges {
                if place < range.len() {
                    let _ = write!(name, "{literal}{:01$}", range.low + place as i64, range.width);
                    break;
                }
                place -= range.len();
            }
        }
        name + &self.suffix
    }
}

impl fmt::Display for HostList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Self::compact(self.iter()))
    }
}

#[cfg(test)]
mod tests {
    use super::HostListProblem::*;
    use super::*;

    fn names(list: &str) -> Vec<String> {
        list.parse::<HostList>().unwrap().iter().collect()
    }

    #[test]
    fn patterns_expand_in_order() {
        assert_eq!(names("node[9-10]a,,[0-1]"), ["node9a", "node10a", "0", "1"]);
        assert_eq!(names("n[09-10,3], m2"), ["n09", "n10", "n3", "m2"]);
        assert_eq!(names("r[1-2]n[1-2],r1n1"), ["r1n1", "r1n2", "r2n1", "r2n2"]);
        assert!(names("").is_empty());
    }

    #[test]
    fn errors_quote_the_pattern() {
        for (list, problem) in [
            ("node[", Unpaired),
            ("node]", Unpaired),
            ("node[]]", Unpaired),
            ("n[ode[]", Nested),
            ("node[9-5]", Backwards),
            ("node[3--10]", Malformed),
            ("n[]", Malformed),
            ("n[a-c]", Malformed),
            ("n[1-200000]", TooMany),
            ("[0-999999999999][0-999999999999]", TooMany),
        ] {
            let error = list.parse::<HostList>().unwrap_err();
            assert_eq!(
                (error.problem, error.to_string().contains(list)),
                (problem, true),
                "{list}"
            );
        }
    }

    #[test]
    fn compacting_loses_neither_padding_nor_order() {
        let hosts = ["n08", "n09", "n10", "n011", "n9", "login", "c1-ib.site2", "c2-ib.site2"];
        let list = HostList::compact(hosts);
        assert_eq!(list, "n[08-10,011,9],login,c[1-2]-ib.site2");
        assert_eq!(names(&list), hosts);
    }
}
