//! Finding lines and fields.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use memchr::{memchr, memchr_iter, memrchr};

use super::limits::LINE_BYTES;

/// Blocks of 64 bytes that are searched at a time: few enough to stay in the nearest cache.
const WINDOW: usize = 32;

/// The offsets at which any of `N` bytes occurs, found 64 bytes at a time.
///
/// Where matches are a few bytes apart this is several times faster than a search for each.
pub(super) struct Marks<'a, const N: usize> {
    bytes: &'a [u8],
    wanted: [u8; N],
    level: Level,
    /// One bit for each byte of the blocks in `window`.
    masks: [u64; WINDOW],
    window: Range<usize>,
    block: usize,
    /// The bits of `block` that have not been given out.
    bits: u64,
}

impl<'a, const N: usize> Marks<'a, N> {
    /// None of `wanted` may be 0xFF, which pads the last block.
    pub(super) fn new(bytes: &'a [u8], wanted: [u8; N]) -> Self {
        let level = Level::new();
        let mut marks =
            Self { bytes, wanted, level, masks: [0; WINDOW], window: 0..0, block: 0, bits: 0 };
        marks.seek(0);
        marks
    }

    /// Goes on from `offset`.
    #[inline]
    pub(super) fn seek(&mut self, offset: usize) {
        self.block = offset / 64;
        self.bits = self.mask() & u64::MAX << (offset % 64);
    }

    #[inline(always)]
    fn mask(&mut self) -> u64 {
        if !self.window.contains(&self.block) {
            self.search();
        }
        self.masks[(self.block - self.window.start) % WINDOW]
    }

    #[inline(never)]
    fn search(&mut self) {
        self.window = self.block..self.block + WINDOW;
        let bytes = self.bytes.get(self.block * 64..).unwrap_or_default();
        dispatch!(self.level, simd => search(simd, bytes, self.wanted, &mut self.masks));
    }
}

#[inline(always)]
fn search<S: Simd, const N: usize>(
    simd: S,
    bytes: &[u8],
    wanted: [u8; N],
    masks: &mut [u64; WINDOW],
) {
    let (blocks, tail) = bytes.as_chunks::<64>();
    let mut padded = [0xff; 64];
    if blocks.len() < WINDOW {
        padded[..tail.len()].copy_from_slice(tail);
        masks.fill(0);
    }
    for (index, mask) in masks.iter_mut().enumerate().take(blocks.len() + 1) {
        let block = u8x64::from_slice(simd, blocks.get(index).unwrap_or(&padded));
        let mut found = block.simd_eq(wanted[0]);
        for &byte in &wanted[1..] {
            found |= block.simd_eq(byte);
        }
        *mask = found.to_bitmask();
    }
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            if (self.block + 1) * 64 >= self.bytes.len() {
                return None;
            }
            self.block += 1;
            self.bits = self.mask();
        }
        let offset = self.block * 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(offset)
    }
}

/// Splits text into records and those into fields.
pub(super) struct Splitter<'a> {
    text: &'a str,
    delimiter: &'a str,
    marks: Marks<'a, 3>,
    at: usize,
    /// Whether the last record had a field in quotes.
    pub had_quotes: bool,
}

impl<'a> Splitter<'a> {
    /// Each line is a record, and a quote is a character like any other.
    pub(super) fn plain(text: &'a str, delimiter: &'a str) -> Self {
        Self::new(text, delimiter, b'\n')
    }

    /// A field may be in quotes, which it keeps: see [`unquote`].
    pub(super) fn quoted(text: &'a str, delimiter: &'a str) -> Self {
        Self::new(text, delimiter, b'"')
    }

    fn new(text: &'a str, delimiter: &'a str, quote: u8) -> Self {
        let marks = Marks::new(text.as_bytes(), [delimiter.as_bytes()[0], b'\n', quote]);
        Self { text, delimiter, marks, at: 0, had_quotes: false }
    }

    /// Goes on from the line that begins at `offset`.
    pub(super) fn seek(&mut self, offset: usize) {
        self.at = offset;
        self.marks.seek(offset);
    }

    /// Where the next record begins.
    pub(super) fn offset(&self) -> usize {
        self.at
    }

    /// The next record, without its line end. `fields` is left with at least one field.
    #[inline]
    pub(super) fn next(&mut self, fields: &mut Vec<&'a str>) -> Option<&'a str> {
        let (text, bytes, first) = (self.text, self.text.as_bytes(), self.at);
        if first >= bytes.len() {
            return None;
        }
        fields.clear();
        self.had_quotes = false;
        let single = if let [byte] = self.delimiter.as_bytes() { *byte } else { 0xff };
        let mut start = first;
        // The marks of the block at hand stay in a register while plain fields are pushed.
        let (mut base, mut bits) = (self.marks.block * 64, self.marks.bits);
        let end = loop {
            if bits == 0 {
                base += 64;
                if base >= bytes.len() {
                    break bytes.len();
                }
                self.marks.seek(base);
                bits = self.marks.bits;
                continue;
            }
            let at = base + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            let byte = bytes[at];
            if byte == single {
                fields.push(&text[start..at]);
                start = at + 1;
            } else if byte == b'\n' {
                break at;
            } else if byte == b'"' {
                if let Quote::ClosedAt(close) = quote(bytes, at, self.delimiter) {
                    self.marks.seek(close + 1);
                    (base, bits) = (self.marks.block * 64, self.marks.bits);
                    self.had_quotes = true;
                }
            } else if at >= start && bytes[at..].starts_with(self.delimiter.as_bytes()) {
                fields.push(&text[start..at]);
                start = at + self.delimiter.len();
            }
        };
        self.marks.bits = bits;
        self.at = end + 1;
        fields.push(without_return(&text[start..end]));
        Some(without_return(&text[first..end]))
    }
}

enum Quote {
    ClosedAt(usize),
    /// It does not enclose a field, so it is an ordinary character.
    Stray,
    /// The text ends before that can be told.
    Open,
}

/// What the quote at `open` does. A stray one must not swallow the lines after it.
fn quote(bytes: &[u8], open: usize, delimiter: &str) -> Quote {
    let delimiter = delimiter.as_bytes();
    let blanks = |side: &mut dyn Iterator<Item = &u8>| {
        side.take_while(|&&byte| byte == b' ' && delimiter[0] != b' ').count()
    };
    let before = &bytes[..open - blanks(&mut bytes[..open].iter().rev())];
    if !(before.is_empty() || before.ends_with(b"\n") || before.ends_with(delimiter)) {
        return Quote::Stray;
    }
    let mut at = open + 1;
    loop {
        let Some(close) = memchr(b'"', &bytes[at..]).map(|found| at + found) else {
            return if bytes.len() - open > LINE_BYTES { Quote::Stray } else { Quote::Open };
        };
        let after = &bytes[close + 1..];
        if after.starts_with(b"\"") {
            at = close + 2;
            continue;
        }
        let after = &after[blanks(&mut after.iter())..];
        let ends = matches!(after, [] | [b'\r' | b'\n', ..]) || after.starts_with(delimiter);
        return if ends && close - open <= LINE_BYTES {
            Quote::ClosedAt(close)
        } else {
            Quote::Stray
        };
    }
}

/// The offset after the last line end that is not inside a quoted field.
pub(super) fn last_unquoted_line_end(bytes: &[u8], delimiter: &str) -> Option<usize> {
    let bytes = &bytes[..last_line_end(bytes)?];
    let (mut boundary, mut outside, mut at) = (None, 0, 0);
    let mut pass = |outside: Range<usize>| {
        boundary =
            last_line_end(&bytes[outside.clone()]).map(|end| outside.start + end).or(boundary);
    };
    while let Some(open) = memchr(b'"', &bytes[at..]).map(|found| at + found) {
        match quote(bytes, open, delimiter) {
            Quote::ClosedAt(close) => {
                pass(outside..open);
                (outside, at) = (close + 1, close + 1);
            }
            Quote::Stray => at = open + 1,
            Quote::Open => {
                pass(outside..open);
                return boundary;
            }
        }
    }
    Some(bytes.len())
}

/// What is between a field's quotes, if it has them. Quotes inside it are still doubled.
#[inline]
pub(super) fn unquote(field: &str) -> Option<&str> {
    field.strip_prefix('"')?.strip_suffix('"')
}

/// Text in which each pair of quotes stands for one.
pub(super) fn undouble(text: &str) -> Cow<'_, str> {
    match memchr(b'"', text.as_bytes()) {
        Some(_) => text.replace("\"\"", "\"").into(),
        None => text.into(),
    }
}

/// `text` without blanks, no-break spaces or NUL padding around it.
#[inline(always)]
pub(super) fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}'),
    }
}

#[inline(always)]
fn without_return(line: &str) -> &str {
    if line.as_bytes().last() == Some(&b'\r') { &line[..line.len() - 1] } else { line }
}

/// The lines of `text`, without their line ends.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let unfinished = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let mut start = 0;
    memchr_iter(b'\n', text.as_bytes())
        .chain(unfinished)
        .map(move |end| without_return(&text[std::mem::replace(&mut start, end + 1)..end]))
}

/// The finished lines of `bytes` from the last to the first, each with its offset.
pub(super) fn lines_backwards(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut end = last_line_end(bytes).unwrap_or(0);
    std::iter::from_fn(move || {
        let before = &bytes[..end.checked_sub(1)?];
        end = last_line_end(before).unwrap_or(0);
        Some((end, &before[end..]))
    })
}

/// The offset after the last line end.
pub(super) fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memrchr(b'\n', bytes).map(|at| at + 1)
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// Whether a line is blank, a comment, or the fence around text that was copied from a page.
#[inline]
pub(super) fn is_aside(line: &str) -> bool {
    matches!(trim(line).as_bytes(), [] | [b'#', ..] | [b'`', b'`', b'`', ..])
}

/// Splits at the first `byte`, which must be ASCII. On short text this beats `str::split_once`.
#[inline(always)]
pub(super) fn split_once(text: &str, byte: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|found| found == byte)?;
    Some((&text[..at], &text[at + 1..]))
}

/// The parts of short text between each `byte`, which must be ASCII.
#[inline(always)]
pub(super) fn parts(text: &str, byte: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let (part, more) =
            split_once(text, byte).map_or((text, None), |(part, more)| (part, Some(more)));
        rest = more;
        Some(part)
    })
}

/// Where `part`, a slice of `whole`, lies in it.
#[inline(always)]
pub(super) fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// The slice of `whole` from the start of its slice `first` to the end of its slice `last`.
#[inline]
pub(super) fn spanning<'a>(whole: &'a str, first: &str, last: &str) -> &'a str {
    &whole[range_in(whole, first).start..range_in(whole, last).end]
}

/// At most the first `bytes` of `text`.
pub(super) fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `bytes` as text, with `?` for each byte that is not UTF-8, so that no offset or width changes.
pub(super) fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    text.into()
}

/// A column's name without case, blanks or punctuation.
pub(super) fn normalize(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
