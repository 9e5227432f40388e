//! Splitting text into lines, and trimming, quoting and slicing the values in them.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

/// What is between a field's quotes, if it has them. Quotes inside it are still doubled.
#[inline]
pub(crate) fn unquote(field: &str) -> Option<&str> {
    field.strip_prefix('"')?.strip_suffix('"')
}

/// `text` with each pair of quotes replaced by one.
pub(crate) fn unescape_quotes(text: &str) -> Cow<'_, str> {
    match memchr(b'"', text.as_bytes()) {
        Some(_) => text.replace("\"\"", "\"").into(),
        None => text.into(),
    }
}

/// `text` without blanks, no-break spaces or NUL padding around it.
#[inline(always)]
pub(crate) fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}'),
    }
}

#[inline(always)]
pub(crate) fn strip_carriage_return(line: &str) -> &str {
    if line.as_bytes().last() == Some(&b'\r') { &line[..line.len() - 1] } else { line }
}

/// The lines of `text`, without their line ends.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let unfinished = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let mut start = 0;
    memchr_iter(b'\n', text.as_bytes())
        .chain(unfinished)
        .map(move |end| strip_carriage_return(&text[std::mem::replace(&mut start, end + 1)..end]))
}

/// The records of `text`, which is cut before each line that `begins_record`. The first is the text
/// above all such lines, and may be empty.
pub(crate) fn records(
    text: &str,
    begins_record: impl Fn(&str) -> bool,
) -> impl Iterator<Item = &str> {
    let starts = lines(text).filter(move |line| begins_record(line));
    let ends = starts.map(move |line| range_in(text, line).start).chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| &text[std::mem::replace(&mut start, end)..end])
}

/// The finished lines of `bytes` from the last to the first, each with its offset.
pub(crate) fn lines_backwards(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut end = last_line_end(bytes).unwrap_or(0);
    std::iter::from_fn(move || {
        let before = &bytes[..end.checked_sub(1)?];
        end = last_line_end(before).unwrap_or(0);
        Some((end, &before[end..]))
    })
}

/// The offset after the last line end.
pub(crate) fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memrchr(b'\n', bytes).map(|at| at + 1)
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// Whether a line is blank, a comment, or a Markdown code fence around pasted text.
#[inline]
pub(crate) fn is_blank_or_comment(line: &str) -> bool {
    matches!(trim(line).as_bytes(), [] | [b'#', ..] | [b'`', b'`', b'`', ..])
}

/// Whether a line only draws a table's border or underlines its header: `+----+`, `--- ---`.
pub(crate) fn is_border(line: &str) -> bool {
    (line.contains("--") || line.contains("==")) && line.bytes().all(|b| b"-=+|: \t".contains(&b))
}

/// Splits at the first `byte`, which must be ASCII. On short text this beats `str::split_once`.
#[inline(always)]
pub(crate) fn split_once(text: &str, byte: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|found| found == byte)?;
    Some((&text[..at], &text[at + 1..]))
}

/// The parts of short text between each `byte`, which must be ASCII.
#[inline(always)]
pub(crate) fn parts(text: &str, byte: u8) -> impl Iterator<Item = &str> {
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
pub(crate) fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// The slice of `whole` from the start of its slice `first` to the end of its slice `last`.
#[inline]
pub(crate) fn slice_spanning<'a>(whole: &'a str, first: &str, last: &str) -> &'a str {
    &whole[range_in(whole, first).start..range_in(whole, last).end]
}

/// At most the first `bytes` of `text`.
pub(crate) fn truncate(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `bytes` as text, with `?` for each byte that is not UTF-8, so that no offset or width changes.
pub(crate) fn as_text(bytes: &[u8]) -> Cow<'_, str> {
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
pub(crate) fn normalize_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether a spreadsheet would run `text`, were it not for any apostrophes before it.
#[inline]
pub(crate) fn is_formula(text: &str) -> bool {
    matches!(
        text.bytes().find(|&byte| byte != b'\''),
        Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r')
    )
}
