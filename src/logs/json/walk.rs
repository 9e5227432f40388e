//! Finding where the jobs of a JSON document begin and end, by brackets and quotes alone.

use std::ops::Range;

use crate::logs::decoder::Stop;
use crate::logs::limits::JSON_DEPTH;
use crate::logs::split::Marks;

/// Where the jobs are. Several documents may follow one another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Nest {
    /// `{job} {job}`
    Bare,
    /// `[{job}, {job}]`
    Array,
    /// `{"key": [{job}, {job}]}`
    Member(String),
}

/// The byte ranges of the jobs in a piece, which begins at the top of the log or just after a job.
pub(super) struct Walk<'a> {
    bytes: &'a [u8],
    marks: Marks<'a, 6>,
    nest: &'a Nest,
    depth: usize,
    /// One bit for each open bracket, the innermost lowest: 1 for an array.
    open: u64,
    /// The last string of the outermost object, which is the key of whatever is open inside it.
    key: &'a [u8],
    /// Where the job that is open began.
    job: Option<usize>,
    stop: Option<Stop>,
    /// Where each entry of a reply's list of errors begins.
    pub errors: Vec<usize>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(bytes: &'a [u8], nest: &'a Nest, at_top: bool) -> Self {
        let (depth, open, key) = match nest {
            Nest::Array if !at_top => (1, 0b1, ""),
            Nest::Member(key) if !at_top => (2, 0b01, key.as_str()),
            _ => (0, 0, ""),
        };
        let marks = Marks::new(bytes, *b"\"\\{}[]");
        Self {
            bytes,
            marks,
            nest,
            depth,
            open,
            key: key.as_bytes(),
            job: None,
            stop: None,
            errors: Vec::new(),
        }
    }

    /// The jobs, and then what there is of one that the bytes cut short.
    pub(super) fn with_unfinished(mut self) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || self.next().or_else(|| Some(self.job.take()?..self.bytes.len())))
    }

    /// Whether the brackets paired, and were all closed if the log ends here.
    pub(super) fn finish(self, last: bool) -> Result<(), Stop> {
        let cut = (last && self.depth > 0)
            .then_some(Stop::Malformed(self.bytes.len(), "the JSON document is cut short"));
        self.stop.or(cut).map_or(Ok(()), Err)
    }

    /// Passes over a string, and returns where it closes.
    #[inline(always)]
    fn close_string(&mut self) -> Option<usize> {
        loop {
            let at = self.marks.next()?;
            match self.bytes[at] {
                b'"' => return Some(at),
                b'\\' => self.marks.seek(at + 2),
                _ => {}
            }
        }
    }

    fn is_among_jobs(&self) -> bool {
        match self.nest {
            Nest::Bare => self.depth == 0,
            Nest::Array => (self.depth, self.open) == (1, 0b1),
            Nest::Member(key) => (self.depth, self.open) == (2, 0b01) && self.key == key.as_bytes(),
        }
    }

    fn halt(&mut self, stop: Stop) -> Option<Range<usize>> {
        self.stop = Some(stop);
        self.marks.seek(self.bytes.len());
        None
    }
}

impl Iterator for Walk<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let at = self.marks.next()?;
            match self.bytes[at] {
                b'"' => {
                    let close = self.close_string()?;
                    if self.depth == 1 {
                        self.key = &self.bytes[at + 1..close];
                    }
                }
                bracket @ (b'{' | b'[') => {
                    if self.depth <= 2 && self.job.is_none() {
                        if self.is_among_jobs() {
                            self.job = Some(at);
                        } else if (self.depth, self.open, self.key) == (2, 0b01, b"errors") {
                            self.errors.push(at);
                        }
                    }
                    if self.depth == JSON_DEPTH {
                        return self.halt(Stop::TooDeep(at));
                    }
                    (self.depth, self.open) =
                        (self.depth + 1, self.open << 1 | u64::from(bracket == b'['));
                }
                bracket @ (b'}' | b']') => {
                    if self.depth == 0 || self.open & 1 != u64::from(bracket == b']') {
                        return self.halt(Stop::Malformed(
                            at,
                            "the JSON has a bracket or a quote too many or too few",
                        ));
                    }
                    (self.depth, self.open) = (self.depth - 1, self.open >> 1);
                    if self.depth <= 2 && self.is_among_jobs() {
                        return Some(self.job.take()?..at + 1);
                    }
                }
                _ => {}
            }
        }
    }
}
