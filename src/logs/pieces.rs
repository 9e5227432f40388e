//! Cutting a log into pieces that can be decoded apart. This is the only sequential step.

use std::io::{self, Read};
use std::sync::Arc;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::LogError;
use super::decoder::{Context, Reader, Stop};
use super::limits::{HEAD_BYTES, JOB_BYTES, JOB_LINES, JSON_DEPTH, LINE_BYTES, PIECE_LINES};
use super::split::{count_lines, last_line_end};

/// Whole records of a log, for [`Decoder::decode`](super::Decoder::decode).
#[derive(Clone, Debug)]
pub struct Piece {
    pub(super) bytes: Vec<u8>,
    pub(super) first_line: u64,
    pub(super) context: Context,
    offset: u64,
}

impl Piece {
    /// The bytes of text that come before it in the log.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Its length in bytes. It yields no more rows than that.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether it holds nothing, as the one piece of a log with only a header does.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}

/// A log's bytes as UTF-8, with those that have been read and not yet given out.
pub(super) struct Source<R> {
    input: DecodeReaderBytes<R, Vec<u8>>,
    pub buffer: Vec<u8>,
    pub ended: bool,
    /// Whether lines end in a bare carriage return, which is then turned into a line feed.
    returns_only: bool,
}

impl<R: Read> Source<R> {
    /// Reads the head of `input` into the buffer.
    pub(super) fn new(input: R) -> io::Result<Self> {
        let input =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let mut source = Self { input, buffer: Vec::new(), ended: false, returns_only: false };
        source.fill(HEAD_BYTES)?;
        let returns = memchr::memchr_iter(b'\r', &source.buffer).count() as u64;
        source.returns_only = returns > 2 * count_lines(&source.buffer);
        source.mend_line_ends(0);
        Ok(source)
    }

    fn fill(&mut self, len: usize) -> io::Result<()> {
        let held = self.buffer.len();
        if !self.ended && held < len {
            if held > 0 {
                self.buffer.reserve_exact(len - held);
            }
            let wanted = len - held;
            self.ended =
                (&mut self.input).take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
            self.mend_line_ends(held);
        }
        Ok(())
    }

    fn mend_line_ends(&mut self, from: usize) {
        if self.returns_only {
            for byte in &mut self.buffer[from..] {
                *byte = if *byte == b'\r' { b'\n' } else { *byte };
            }
        }
    }
}

/// The pieces of a log, in order. There is always at least one, and none after an error.
pub struct Pieces<R> {
    source: Source<R>,
    reader: Arc<dyn Reader>,
    piece_bytes: usize,
    offset: u64,
    line: u64,
    /// That of the next piece, if there is one.
    context: Option<Context>,
}

impl<R: Read> Pieces<R> {
    /// The records begin at `body` in the source's buffer.
    pub(super) fn new(
        mut source: Source<R>,
        reader: Arc<dyn Reader>,
        body: usize,
        piece_bytes: usize,
    ) -> Self {
        let line = 1 + count_lines(&source.buffer[..body]);
        source.buffer.drain(..body);
        let piece_bytes = piece_bytes.clamp(1, LINE_BYTES);
        Self {
            source,
            reader,
            piece_bytes,
            offset: body as u64,
            line,
            context: Some(Context::FIRST),
        }
    }

    fn cut(&mut self, mut context: Context) -> Result<Piece, LogError> {
        let (mut reach, mut lines) = (self.piece_bytes, PIECE_LINES);
        let len = loop {
            // One byte is held back, so that the piece which ends the log knows that it does.
            self.source.fill(reach + 1)?;
            if let Some(bytes) = self.first_lines(lines, reach) {
                if let Some(len @ 1..) = self.boundary(bytes, context)? {
                    break len;
                }
                if lines == JOB_LINES {
                    let unit = "lines in one job and its steps";
                    return Err(LogError::PastLimit { line: self.line, limit: JOB_LINES, unit });
                }
                lines = JOB_LINES;
                continue;
            }
            let Some(bytes) = self.source.buffer.get(..reach + 1).map(|held| &held[..reach]) else {
                context.last = true;
                if !self.reader.is_line_oriented() {
                    self.boundary(&self.source.buffer, context)?;
                }
                break self.source.buffer.len();
            };
            if let Some(len @ 1..) = self.boundary(bytes, context)? {
                break len;
            }
            self.check_limits(bytes)?;
            reach = (reach * 2).min(JOB_BYTES);
        };
        let bytes = match self.source.buffer.len() - len {
            // Whichever side is shorter is copied.
            rest if rest > len => self.source.buffer.drain(..len).collect(),
            _ => {
                let rest = self.source.buffer.split_off(len);
                std::mem::replace(&mut self.source.buffer, rest)
            }
        };
        let piece = Piece { first_line: self.line, offset: self.offset, context, bytes };
        self.offset += len as u64;
        self.line += count_lines(&piece.bytes);
        if !context.last {
            let carried = self.reader.carry(&piece.bytes).or(context.carried);
            self.context = Some(Context { first: false, last: false, carried });
        }
        Ok(piece)
    }

    /// The first `lines` lines, if more than that end within `reach` bytes.
    fn first_lines(&self, lines: usize, reach: usize) -> Option<&[u8]> {
        let bytes = &self.source.buffer[..reach.min(self.source.buffer.len())];
        if !self.reader.is_line_oriented() || count_lines(bytes) <= lines as u64 {
            return None;
        }
        memchr::memchr_iter(b'\n', bytes).nth(lines - 1).map(|end| &bytes[..=end])
    }

    fn boundary(&self, bytes: &[u8], context: Context) -> Result<Option<usize>, LogError> {
        let line = |offset| self.line + count_lines(&bytes[..offset]);
        self.reader.boundary(bytes, context).map_err(|stop| match stop {
            Stop::Malformed(at, problem) => LogError::Malformed { line: line(at), problem },
            Stop::TooDeep(at) => {
                LogError::PastLimit { line: line(at), limit: JSON_DEPTH, unit: "levels of JSON" }
            }
        })
    }

    /// `bytes` holds no whole record.
    fn check_limits(&self, bytes: &[u8]) -> Result<(), LogError> {
        let past = |line, limit, unit| Err(LogError::PastLimit { line, limit, unit });
        if self.reader.is_line_oriented()
            && bytes.len() - last_line_end(bytes).unwrap_or(0) >= LINE_BYTES
        {
            return past(self.line + count_lines(bytes), LINE_BYTES >> 20, "MiB in one line");
        }
        if bytes.len() >= JOB_BYTES {
            return past(self.line, JOB_BYTES >> 20, "MiB in one job and its steps");
        }
        Ok(())
    }
}

impl<R: Read> Iterator for Pieces<R> {
    type Item = Result<Piece, LogError>;

    fn next(&mut self) -> Option<Self::Item> {
        let context = self.context.take()?;
        Some(self.cut(context))
    }
}
