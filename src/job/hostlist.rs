//! Compact host lists such as `n[01-04],g1`.

use std::collections::HashSet;
use std::fmt::{self, Write};
use std::str::FromStr;

use super::number::digits;

/// A list of host names that is kept as its patterns, so its size costs nothing.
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
    patterns: Vec<Pattern>,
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
struct Pattern {
    /// Each group of ranges, with the text before it.
    groups: Vec<(String, Vec<Span>)>,
    suffix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    low: i64,
    high: i64,
    width: usize,
}

impl HostList {
    /// The most names in one list. The largest machines built have about 160,000 nodes.
    pub const MAX_HOSTS: usize = 199_999;

    /// How many names the patterns spell, without spelling them. A name given twice counts twice.
    pub fn len(&self) -> usize {
        self.patterns.iter().map(Pattern::len).fold(0, usize::saturating_add)
    }

    /// Whether the list names no host.
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// The names in the order written, each once, made as they are asked for.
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

/// [`HostList::compact`], into a buffer that is cleared first.
pub(crate) fn compact_into<S: AsRef<str>>(names: &[S], list: &mut String) {
    fn parts<S: AsRef<str>>(name: &S) -> Option<(&str, &str, &str)> {
        let name = name.as_ref();
        let host = name.bytes().position(|byte| byte == b'.').unwrap_or(name.len());
        let end = name.as_bytes()[..host].iter().rposition(u8::is_ascii_digit)? + 1;
        let start = end - name[..end].bytes().rev().take_while(u8::is_ascii_digit).take(18).count();
        Some((&name[..start], &name[start..end], &name[end..]))
    }
    let around = |name| parts(name).map(|(prefix, _, suffix)| (prefix, suffix));
    list.clear();
    let mut rest = names;
    while let [first, others @ ..] = rest {
        if !list.is_empty() {
            list.push(',');
        }
        let shape = if others.is_empty() { None } else { around(first) };
        let alike =
            others.iter().take_while(|name| shape.is_some() && around(name) == shape).count();
        let family;
        (family, rest) = rest.split_at(alike + 1);
        let (Some((prefix, suffix)), 1..) = (shape, alike) else {
            list.push_str(first.as_ref());
            continue;
        };
        list.push_str(prefix);
        let mut numbers = family.iter().filter_map(parts).map(|(_, number, _)| number).peekable();
        let mut mark = '[';
        while let Some(low) = numbers.next() {
            let mut high = low;
            while let Some(next) = numbers.next_if(|next| {
                let padded_alike =
                    next.len() == low.len() || (next.len() > low.len() && !next.starts_with('0'));
                padded_alike && digits(next.as_bytes()) == digits(high.as_bytes()).map(|n| n + 1)
            }) {
                high = next;
            }
            list.push(std::mem::replace(&mut mark, ','));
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

fn parse(mut rest: &str) -> Result<HostList, HostListProblem> {
    let (mut list, mut pattern, mut hosts) = (HostList::default(), Pattern::default(), 0_usize);
    loop {
        let (literal, marked) = rest.split_at(rest.find(['[', ']', ',']).unwrap_or(rest.len()));
        if marked.starts_with(']') {
            return Err(HostListProblem::Unpaired);
        }
        if let Some(inside) = marked.strip_prefix('[') {
            let ranges;
            (ranges, rest) = inside.split_once(']').ok_or(HostListProblem::Unpaired)?;
            if ranges.contains('[') {
                return Err(HostListProblem::Nested);
            }
            if rest.starts_with(']') {
                return Err(HostListProblem::Unpaired);
            }
            let spans = ranges.split(',').map(Span::parse).collect::<Result<_, _>>()?;
            pattern.groups.push((literal.trim().to_owned(), spans));
            continue;
        }
        pattern.suffix = literal.trim().to_owned();
        if pattern != Pattern::default() {
            hosts = hosts.saturating_add(pattern.len());
            list.patterns.push(std::mem::take(&mut pattern));
        }
        if hosts > HostList::MAX_HOSTS {
            return Err(HostListProblem::TooMany);
        }
        match marked.strip_prefix(',') {
            Some(more) => rest = more,
            None => return Ok(list),
        }
    }
}

impl Span {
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

fn group_len(spans: &[Span]) -> usize {
    spans.iter().map(Span::len).fold(0, usize::saturating_add)
}

impl Pattern {
    fn len(&self) -> usize {
        self.groups.iter().map(|(_, spans)| group_len(spans)).fold(1, usize::saturating_mul)
    }

    fn name(&self, index: usize) -> String {
        let (mut name, mut stride) = (String::new(), self.len());
        for (literal, spans) in &self.groups {
            stride /= group_len(spans);
            let mut place = index / stride % group_len(spans);
            for span in spans {
                if place < span.len() {
                    let _ = write!(name, "{literal}{:01$}", span.low + place as i64, span.width);
                    break;
                }
                place -= span.len();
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
    fn faults_quote_the_pattern() {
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
