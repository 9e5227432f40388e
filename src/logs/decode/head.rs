//! The first bytes of a log, from which a format recognises it, and the result of doing so.

use std::sync::Arc;

use super::reader::{FormatReader, PiecePosition};
use super::rows::LogRowBuilder;
use super::trial::TrialFindings;
pub(crate) use super::trial::{StepEvidence, TableEvidence};
use crate::logs::error::LogError;
use crate::logs::format::Format;
use crate::logs::limits::TITLE_LINES;
use crate::logs::machine_size::MachineSize;
use crate::logs::options::LogOptions;
use crate::logs::text::fields::FieldSplitter;
use crate::logs::text::split::{self, is_blank_or_comment, is_border, trim};

/// How many lines are examined to recognise a format that has no header.
const SAMPLE_LINES: usize = 40;

/// The first bytes of a log, up to [`HEAD_BYTES`](crate::logs::limits::HEAD_BYTES).
pub(crate) struct LogHead<'a> {
    pub text: &'a str,
    /// Whether `text` is the whole log.
    pub complete: bool,
    pub options: &'a LogOptions,
}

/// The format of a log that was recognised, and how to read it.
pub(crate) struct DetectedLog {
    pub format: Format,
    pub reader: Arc<dyn FormatReader>,
    /// The offset at which the records begin.
    pub records_start: usize,
    pub machine: MachineSize,
    /// Whether lines of text above the header are skipped.
    pub has_title: bool,
}

/// The result of a detector. `None` lets the other formats try, and an error ends detection.
pub(crate) type Detection = Result<Option<DetectedLog>, LogError>;

impl DetectedLog {
    pub(crate) fn new(format: Format, reader: impl FormatReader + 'static) -> Self {
        Self {
            format,
            reader: Arc::new(reader),
            records_start: 0,
            machine: MachineSize::default(),
            has_title: false,
        }
    }

    /// Makes the records begin after a header that runs from line `first` to line `last` of the
    /// head.
    pub(crate) fn after_header(mut self, head: &LogHead<'_>, first: &str, last: &str) -> Self {
        let above = &head.text[..split::range_in(head.text, first).start];
        self.has_title =
            split::lines(above).any(|line| !is_blank_or_comment(line) && !is_border(line));
        let end = split::range_in(head.text, last).end;
        self.records_start = head.text[end..].find('\n').map_or(head.text.len(), |at| end + at + 1);
        self
    }

    /// What decoding about `bytes` of the first records shows.
    pub(crate) fn trial(&self, head: &LogHead<'_>, bytes: usize) -> TrialFindings {
        let first_line = 1 + split::count_lines(&head.text.as_bytes()[..self.records_start]);
        let text = head.lines_from(self.records_start, bytes);
        let mut rows = LogRowBuilder::new(text, first_line, false, head.options);
        self.reader.read(text, PiecePosition::FIRST, &mut rows);
        rows.findings
    }
}

/// A line that may name the columns of a delimited table.
pub(crate) struct HeaderLine<'a> {
    /// `None` if the names were given as an option.
    pub line: Option<&'a str>,
    pub delimiter: String,
    pub names: Vec<String>,
}

impl<'a> LogHead<'a> {
    pub(crate) fn new(text: &'a str, complete: bool, options: &'a LogOptions) -> Self {
        Self { text, complete, options }
    }

    /// The text without a last line that the end of the head truncates, unless that line is most of
    /// the text.
    pub(crate) fn whole_lines(&self) -> &'a str {
        match split::last_line_end(self.text.as_bytes()) {
            Some(end) if !self.complete && end > self.text.len() / 2 => &self.text[..end],
            _ => self.text,
        }
    }

    /// About `bytes` of whole lines from the offset `start` on.
    pub(crate) fn lines_from(&self, start: usize, bytes: usize) -> &'a str {
        let whole = self.whole_lines().get(start..).unwrap_or_default();
        let top = split::last_line_end(split::truncate(whole, bytes).as_bytes());
        &whole[..top.filter(|_| whole.len() > bytes).unwrap_or(whole.len())]
    }

    /// The first lines that are not blank or comments.
    pub(crate) fn sample(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        split::lines(self.whole_lines())
            .filter(|line| !is_blank_or_comment(line))
            .take(SAMPLE_LINES)
    }

    /// Whether the options name no format, or name this one.
    pub(crate) fn allows(&self, format: Format) -> bool {
        self.options.format.is_none_or(|named| named == format)
    }

    /// Whether the options name `format`, or name none and at least half of the sample looks right
    /// for it.
    pub(crate) fn is_format(&self, format: Format, looks_right: impl Fn(&str) -> bool) -> bool {
        self.options.format.map_or_else(|| self.most_lines(looks_right), |named| named == format)
    }

    /// Whether the options name `format`, or name none and the log `looks_right` for it.
    pub(crate) fn is_named_or(&self, format: Format, looks_right: bool) -> bool {
        self.options.format.map_or(looks_right, |named| named == format)
    }

    pub(crate) fn most_lines(&self, looks_right: impl Fn(&str) -> bool) -> bool {
        let hits = self.sample().filter(|line| looks_right(line)).count();
        hits > 0 && 2 * hits >= self.sample().count()
    }

    /// The delimiter in the options, or else the common delimiter that occurs most often in `line`.
    pub(crate) fn delimiter_of(&self, line: &str) -> String {
        if let Some(given) = &self.options.delimiter {
            return given.0.clone();
        }
        let usual = [",", ";", "\t", "|"].into_iter().max_by_key(|mark| line.matches(mark).count());
        usual.unwrap_or(",").to_owned()
    }

    /// Each of the first lines, split as a header. `#` may come before the first name.
    pub(crate) fn headers(&self) -> impl Iterator<Item = HeaderLine<'a>> {
        let lines =
            split::lines(self.text).filter(|line| !trim(line).is_empty()).take(TITLE_LINES + 1);
        lines
            .filter(|line| self.complete || split::range_in(self.text, line).end < self.text.len())
            .map(|line| {
                let unusual =
                    self.options.delimiter.is_none().then(|| unusual_delimiter(line)).flatten();
                let delimiter = unusual.map_or_else(|| self.delimiter_of(line), str::to_owned);
                let mut fields = Vec::new();
                FieldSplitter::quoted(line, &delimiter).next(&mut fields);
                let name =
                    |field: &&str| trim(split::unquote(trim(field)).unwrap_or(field)).to_owned();
                let names = fields.iter().map(name).collect();
                HeaderLine { line: Some(line), delimiter, names }
            })
    }

    /// Whether rows of a table follow `header`. A line of prose may list the same names as a
    /// header.
    pub(crate) fn has_rows_for(&self, header: &HeaderLine<'_>) -> bool {
        let Some(line) = header.line.filter(|&line| self.sample().next() != Some(line)) else {
            return true;
        };
        let rest = split::lines(&self.text[split::range_in(self.text, line).end..]);
        let mut rest = rest.filter(|line| !is_blank_or_comment(line)).take(5).peekable();
        rest.peek().is_none()
            || rest.any(|row| row.split(&header.delimiter).count() + 1 >= header.names.len())
    }

    /// The header that [`LogOptions::fields`] supplies for a log that has none.
    pub(crate) fn given_header(&self) -> Option<HeaderLine<'a>> {
        // sacct's own lists may give a width, as in `JobName%30`.
        let name = |field: &String| trim(field.split('%').next().unwrap_or(field)).to_owned();
        let names = self.options.fields.as_ref()?.iter().map(name).collect();
        let line = self.sample().next()?;
        let delimiter = match self.options.delimiter.is_none() && line.contains('|') {
            true => "|".to_owned(),
            false => self.delimiter_of(line),
        };
        line.contains(&delimiter).then_some(HeaderLine { line: None, delimiter, names })
    }
}

/// The punctuation that separates all the words of a line, as in `sacct --delimiter='^|^'`.
fn unusual_delimiter(line: &str) -> Option<&str> {
    let mut gaps =
        line.split(|c: char| c.is_alphanumeric() || c == '_').filter(|gap| !gap.is_empty());
    let first = gaps.next().filter(|gap| !gap.contains([' ', '"', '\r']))?;
    let mut others = gaps.peekable();
    (others.peek().is_some() && others.all(|gap| gap == first)).then_some(first)
}
