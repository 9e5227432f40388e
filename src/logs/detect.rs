//! Finding a log's format from its first bytes.

use std::sync::Arc;

use super::decoder::Reader;
use super::limits::TITLE_LINES;
use super::split::{self, Splitter, clip, is_aside, trim};
use super::{Format, LogError, LogOptions, Machine};
use super::{accelerator, gridengine, htcondor, json, lsf, pbs, slurm, swf, table, uberun};

/// The lines by which a format without a header is known.
const SAMPLE_LINES: usize = 40;

/// The top of a log.
pub(super) struct Head<'a> {
    pub text: &'a str,
    /// Whether `text` is the whole log.
    pub complete: bool,
    pub options: &'a LogOptions,
}

/// A format that claims a log.
pub(super) struct Found {
    pub format: Format,
    pub reader: Arc<dyn Reader>,
    /// The offset at which the records begin.
    pub body: usize,
    pub machine: Machine,
    /// Whether lines of text above the header are skipped.
    pub titled: bool,
}

/// `None` leaves the log to the other formats.
pub(super) type Claim = Result<Option<Found>, LogError>;

impl Found {
    pub(super) fn new(format: Format, reader: impl Reader + 'static) -> Self {
        Self {
            format,
            reader: Arc::new(reader),
            body: 0,
            machine: Machine::default(),
            titled: false,
        }
    }

    /// Says that the records begin after the lines from `first` to `last` of the head.
    pub(super) fn below(mut self, head: &Head<'_>, first: &str, last: &str) -> Self {
        let above = &head.text[..split::range_in(head.text, first).start];
        self.titled = split::lines(above).any(|line| !is_aside(line));
        let end = split::range_in(head.text, last).end;
        self.body = head.text[end..].find('\n').map_or(head.text.len(), |at| end + at + 1);
        self
    }
}

/// A line that may name the columns of a delimited table.
pub(super) struct Header<'a> {
    /// `None` if the names were given as an option.
    pub line: Option<&'a str>,
    pub delimiter: String,
    pub names: Vec<String>,
}

impl<'a> Head<'a> {
    pub(super) fn new(text: &'a str, complete: bool, options: &'a LogOptions) -> Self {
        Self { text, complete, options }
    }

    /// The text without a last line that only the head's end cuts short, unless that is all of it.
    pub(super) fn whole_lines(&self) -> &'a str {
        match split::last_line_end(self.text.as_bytes()) {
            Some(end) if !self.complete && end > self.text.len() / 2 => &self.text[..end],
            _ => self.text,
        }
    }

    /// The first lines that are not blank or comments.
    pub(super) fn sample(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        split::lines(self.whole_lines()).filter(|line| !is_aside(line)).take(SAMPLE_LINES)
    }

    /// Whether the user left the format open, or named this one.
    pub(super) fn allows(&self, format: Format) -> bool {
        self.options.format.is_none_or(|named| named == format)
    }

    /// Whether the user named `format`, or left it open and half of the sample is `typical` of it.
    pub(super) fn is(&self, format: Format, typical: impl Fn(&str) -> bool) -> bool {
        self.options.format.map_or_else(|| self.mostly(typical), |named| named == format)
    }

    pub(super) fn mostly(&self, typical: impl Fn(&str) -> bool) -> bool {
        let hits = self.sample().filter(|line| typical(line)).count();
        hits > 0 && 2 * hits >= self.sample().count()
    }

    /// The delimiter that the user gave, or the usual one that `line` has most of.
    pub(super) fn delimiter_of(&self, line: &str) -> String {
        if let Some(given) = &self.options.delimiter {
            return given.0.clone();
        }
        let usual = [",", ";", "\t", "|"].into_iter().max_by_key(|mark| line.matches(mark).count());
        usual.unwrap_or(",").to_owned()
    }

    /// Each of the first lines, split as a header. `#` may come before the first name.
    pub(super) fn headers(&self) -> impl Iterator<Item = Header<'a>> {
        let lines =
            split::lines(self.text).filter(|line| !trim(line).is_empty()).take(TITLE_LINES + 1);
        lines
            .filter(|line| self.complete || split::range_in(self.text, line).end < self.text.len())
            .map(|line| {
                let odd = self.options.delimiter.is_none().then(|| odd_delimiter(line)).flatten();
                let delimiter = odd.map_or_else(|| self.delimiter_of(line), str::to_owned);
                let mut fields = Vec::new();
                Splitter::quoted(line, &delimiter).next(&mut fields);
                let name =
                    |field: &&str| trim(split::unquote(trim(field)).unwrap_or(field)).to_owned();
                let names = fields.iter().map(name).collect();
                Header { line: Some(line), delimiter, names }
            })
    }

    /// Whether a table follows. Prose may list the same names as a header does.
    pub(super) fn has_rows_for(&self, header: &Header<'_>) -> bool {
        let Some(line) = header.line.filter(|&line| self.sample().next() != Some(line)) else {
            return true;
        };
        let below = split::lines(&self.text[split::range_in(self.text, line).end..]);
        let mut below = below.filter(|line| !is_aside(line)).take(5).peekable();
        below.peek().is_none()
            || below.any(|row| row.split(&header.delimiter).count() + 1 >= header.names.len())
    }

    /// The header that `--fields` stands in for.
    fn given_header(&self) -> Option<Header<'a>> {
        // sacct's own lists may give a width, as in `JobName%30`.
        let name = |field: &String| trim(field.split('%').next().unwrap_or(field)).to_owned();
        let names = self.options.fields.as_ref()?.iter().map(name).collect();
        let line = self.sample().next()?;
        let delimiter = match self.options.delimiter.is_none() && line.contains('|') {
            true => "|".to_owned(),
            false => self.delimiter_of(line),
        };
        line.contains(&delimiter).then_some(Header { line: None, delimiter, names })
    }
}

/// The run of signs between all the words of a line, as after `sacct --delimiter='^|^'`.
fn odd_delimiter(line: &str) -> Option<&str> {
    let mut gaps =
        line.split(|c: char| c.is_alphanumeric() || c == '_').filter(|gap| !gap.is_empty());
    let first = gaps.next().filter(|gap| !gap.contains([' ', '"', '\r']))?;
    let mut others = gaps.peekable();
    (others.peek().is_some() && others.all(|gap| gap == first)).then_some(first)
}

/// Tries the formats, those with the most telling marks first.
pub(super) fn detect(head: &Head<'_>) -> Result<Found, LogError> {
    if head.complete && trim(head.text).is_empty() {
        return Err(LogError::Empty);
    }
    let formats: &[fn(&Head<'_>) -> Claim] = &[
        json::claim,
        // A header on the first line outweighs whatever the cells below it look like.
        |head| claim_delimited(head, head.headers().take(1)),
        swf::claim,
        lsf::claim,
        pbs::claim,
        gridengine::claim,
        slurm::claim_jobcomp,
        uberun::claim,
        accelerator::claim,
        htcondor::claim,
        slurm::claim_fixed_width,
        |head| claim_delimited(head, head.headers().skip(1).chain(head.given_header())),
        slurm::claim_headerless,
        super::uberun_trace::claim,
        table::claim_incomplete,
    ];
    formats.iter().find_map(|claim| claim(head).transpose()).unwrap_or_else(|| Err(unknown(head)))
}

fn claim_delimited<'a>(head: &Head<'a>, headers: impl Iterator<Item = Header<'a>>) -> Claim {
    for header in headers.filter(|header| head.has_rows_for(header)) {
        let found = match slurm::claim_header(head, &header)? {
            None => table::claim_header(head, &header)?,
            found => found,
        };
        match (found, header.line) {
            (Some(found), Some(line)) => return Ok(Some(found.below(head, line, line))),
            (Some(found), None) => return Ok(Some(found)),
            (None, _) => {}
        }
    }
    Ok(None)
}

fn unknown(head: &Head<'_>) -> LogError {
    let nuls = head.text.bytes().filter(|&byte| byte == 0).count();
    let start = clip(trim(head.sample().next().unwrap_or(head.text)), 60);
    LogError::not_a_log(match head.options.format {
        _ if head.text.starts_with("PK\x03\x04") => {
            "a zip archive or a workbook; unpack it, or save it as CSV".into()
        }
        _ if nuls * 50 > head.text.len() => "binary data, or UTF-16 with no byte-order mark".into(),
        _ if head.text.starts_with("=====") && head.text.contains("\nqname ") => {
            "the output of qacct; read $SGE_ROOT/$SGE_CELL/common/accounting, from which it is made"
                .into()
        }
        _ if start.starts_with("Accounting information about jobs") => {
            "the output of bacct; read lsb.acct, from which it is made".into()
        }
        Some(format) => format!("it is not in the format {format}, but begins {start:?}"),
        None => format!(
            "no known format begins {start:?}; for a table of jobs, name its columns with --map"
        ),
    })
}
