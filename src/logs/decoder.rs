//! From a piece of a log to rows, and the little that a format must supply for it.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::detect::{self, Found, Head};
use super::pieces::Source;
use super::rows::Rows;
use super::split::{self, as_text};
use super::tally::Note;
use super::{Format, LogError, LogOptions, Piece, Pieces, Tally};

/// The bytes that are tried first to learn how a log spells dates and numbers.
const TRIAL_BYTES: usize = 8 << 10;

/// What is particular to a format.
pub(super) trait Reader: Send + Sync {
    /// Hands the records of a piece to `rows`.
    fn read(&self, text: &str, context: Context, rows: &mut Rows<'_>);

    /// The last offset in `bytes` at which cutting changes no row, whatever follows `bytes`.
    fn boundary(&self, bytes: &[u8], _context: Context) -> Boundary {
        Ok(split::last_line_end(bytes))
    }

    /// A setting, made in `bytes`, that holds for the pieces after them.
    fn carry(&self, _bytes: &[u8]) -> Option<i64> {
        None
    }

    /// If not, the log is one structure, whose last piece is checked by [`boundary`](Self::boundary) too.
    fn is_line_oriented(&self) -> bool {
        true
    }
}

pub(super) type Boundary = Result<Option<usize>, Stop>;

/// Why no record can be found past an offset.
pub(super) enum Stop {
    Malformed(usize, &'static str),
    TooDeep(usize),
}

/// Where a piece stands in its log.
#[derive(Clone, Copy, Debug)]
pub(super) struct Context {
    pub first: bool,
    pub last: bool,
    /// The latest result of [`Reader::carry`].
    pub carried: Option<i64>,
}

impl Context {
    pub(super) const FIRST: Self = Self { first: true, last: false, carried: None };
}

/// What a log's header says of the machine that it was recorded on.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Machine {
    /// Its cores.
    pub cores: Option<f64>,
    /// Its nodes.
    pub nodes: Option<u64>,
}

/// What came of a piece.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Decoded {
    /// Rows of the [job table](crate::job::schema), in the order of the log.
    pub records: RecordBatch,
    /// The records that could not be read, in the order of the log.
    pub rejects: Vec<Reject>,
    /// Everything else that was met.
    pub tally: Tally,
}

/// A record that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Reject {
    /// The line on which it begins, or its row in a table that has no lines. The first is 1.
    pub line: u64,
    /// What is wrong, with the field and its value.
    pub reason: String,
    /// Its first [`REJECT_BYTES`](super::limits::REJECT_BYTES).
    pub text: String,
}

impl Reject {
    pub(super) const OTHER_HEADER: &str =
        "a header with other columns, so the rows below would be misread; split the file here";

    /// Whether the records after it cannot be trusted, so that the log should be refused.
    pub fn spoils_the_rest(&self) -> bool {
        self.reason.starts_with(Self::OTHER_HEADER)
    }
}

/// Turns the pieces of one log into rows, on any number of threads.
pub struct Decoder {
    format: Format,
    machine: Machine,
    reader: Arc<dyn Reader>,
    options: LogOptions,
    titled: bool,
}

/// Reads the top of a log to find its format, and returns its decoder and its pieces.
///
/// `input` must not be compressed. Pieces are of about `piece_bytes`: longer where a job is, and
/// shorter where lines are [very many](super::limits::PIECE_LINES).
pub fn open<R: Read>(
    input: R,
    options: &LogOptions,
    piece_bytes: usize,
) -> Result<(Decoder, Pieces<R>), LogError> {
    let source = Source::new(input)?;
    let text = as_text(&source.buffer);
    let head = Head::new(&text, source.ended, options);
    let Found { format, reader, body, machine, titled } = detect::detect(&head)?;
    let options = surveyed(&head, &*reader, body)?;
    let decoder = Decoder { format, machine, reader: Arc::clone(&reader), options, titled };
    Ok((decoder, Pieces::new(source, reader, body, piece_bytes)))
}

/// The options, with the conventions that a trial reading of the head shows.
fn surveyed(head: &Head<'_>, reader: &dyn Reader, body: usize) -> Result<LogOptions, LogError> {
    let first_line = 1 + split::count_lines(&head.text.as_bytes()[..body]);
    let trial = |text| {
        let mut rows = Rows::new(text, first_line, false, head.options);
        reader.read(text, Context::FIRST, &mut rows);
        rows.survey
    };
    let whole = head.whole_lines().get(body..).unwrap_or_default();
    let top = split::last_line_end(split::clip(whole, TRIAL_BYTES).as_bytes());
    let mut survey =
        trial(&whole[..top.filter(|_| whole.len() > TRIAL_BYTES).unwrap_or(whole.len())]);
    if survey.is_open() {
        survey = trial(whole);
    }
    let mut options = head.options.clone();
    survey.conclude(&mut options)?;
    Ok(options)
}

impl Decoder {
    /// The log's format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// What the log says of its machine.
    pub fn machine(&self) -> Machine {
        self.machine.clone()
    }

    /// Decodes a piece of this log. The rows of a log are the same however it was cut.
    pub fn decode(&self, piece: &Piece) -> Decoded {
        let text = as_text(&piece.bytes);
        let mut rows = Rows::new(&text, piece.first_line, piece.context.last, &self.options);
        if let Cow::Owned(mended) = &text {
            // Counting lines would depend on the cut, which in JSON may fall inside one.
            let mut at = 0;
            for chunk in piece.bytes.utf8_chunks() {
                at += chunk.valid().len();
                if !chunk.invalid().is_empty() {
                    rows.begin(&mended[at..at]);
                    rows.note(Note::NotUtf8);
                }
                at += chunk.invalid().len();
            }
        }
        self.reader.read(&text, piece.context, &mut rows);
        let tail = &text[split::last_line_end(&piece.bytes).unwrap_or(0)..];
        if piece.context.last && self.reader.is_line_oriented() && !split::is_aside(tail) {
            rows.begin(tail);
            rows.note(Note::NoLineEnd);
        }
        let mut decoded = rows.finish();
        if self.titled && piece.context.first {
            let title = super::tally::Sighting { count: 1, line: 1, value: String::new() };
            decoded.tally.noted.insert(Note::Title, title);
        }
        decoded
    }
}
