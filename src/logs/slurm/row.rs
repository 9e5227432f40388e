//! From the lines of a sacct dump to rows with one cell for each column.

use super::align::align;
use super::fields::{Field, Shape};
use super::layout::{Layout, Separation};
use crate::logs::rows::Fault;
use crate::logs::split::{self, Splitter, is_aside, spanning, trim, unquote};

/// The most lines of one row.
const MAX_LINES: usize = 1000;
/// The most fields that are tried in all, which keeps a run of short lines from costing its square.
const MAX_TRIED: usize = 20_000;

/// Words that a narrow column cuts short, and that can still be told from their start.
const LONG_WORDS: &[&str] = &[
    "None assigned",
    "CANCELLED",
    "OUT_OF_MEMORY",
    "COMPLETED",
    "NODE_FAIL",
    "PREEMPTED",
    "SUSPENDED",
    "BOOT_FAIL",
    "Partition_Limit",
];

/// A row, with one cell for each column.
#[derive(Default)]
pub(super) struct Row<'a> {
    pub text: &'a str,
    pub cells: Vec<&'a str>,
    /// The columns whose value is unknown, because it was cut short or could be another's.
    pub unknown: Vec<(usize, &'a str)>,
    pub realigned: bool,
}

impl Layout {
    fn delimiter(&self) -> &str {
        match &self.separation {
            Separation::Delimiter(delimiter) => delimiter,
            Separation::Widths(_) => "\n\n",
        }
    }

    pub(super) fn splitter<'a>(&'a self, text: &'a str) -> Splitter<'a> {
        Splitter::plain(text, self.delimiter())
    }

    pub(super) fn whole_row<'a>(&'a self, line: &'a str) -> Option<Row<'a>> {
        let mut row = Row::default();
        let line = self.splitter(line).next(&mut row.cells)?;
        self.fit(line, &mut row).then_some(row)
    }

    /// Makes the pieces of `text` in `row.cells` into one cell for each column, if they are a row.
    #[inline]
    pub(super) fn fit<'a>(&'a self, text: &'a str, row: &mut Row<'a>) -> bool {
        let Layout { shapes, separation, trailing, .. } = self;
        (row.text, row.realigned) = (text, false);
        row.unknown.clear();
        if let Separation::Widths(widths) = separation {
            return self.cut_by_width(&widths[..shapes.len()], row) && self.has_id(row);
        }
        if *trailing
            && row.cells.len() > shapes.len()
            && row.cells.last().is_some_and(|last| trim(last).is_empty())
        {
            row.cells.pop();
        }
        if self.may_end_early
            && (row.cells.len() + 1 == shapes.len()
                || row.cells.last().is_some_and(|last| last.contains(':')))
        {
            row.cells.push(&text[text.len()..]);
        }
        (row.cells.len() == shapes.len() && self.has_id(row)) || self.refit(row)
    }

    #[inline]
    fn has_id(&self, row: &Row<'_>) -> bool {
        let id = self.id(row);
        id.starts_with(|c: char| c.is_ascii_digit())
            || (!is_aside(id)
                && !id.contains([' ', '"'])
                && !id.starts_with('-')
                && !self.is_heading(row.text))
    }

    /// Reads a row that a spreadsheet has quoted, or whose values hold the delimiter.
    #[cold]
    fn refit<'a>(&'a self, row: &mut Row<'a>) -> bool {
        let shapes = &self.shapes;
        if row.cells.len() < shapes.len() {
            return false;
        }
        if row.text.contains('"') {
            let mut cells = Vec::new();
            let whole =
                Splitter::quoted(row.text, self.delimiter()).next(&mut cells) == Some(row.text);
            cells.iter_mut().for_each(|cell| *cell = unquote(trim(cell)).unwrap_or(cell));
            if whole
                && cells
                    .get(shapes.len()..)
                    .is_some_and(|rest| rest.iter().all(|cell| cell.is_empty()))
            {
                row.cells = cells;
                return self.has_id(row);
            }
        }
        row.cells.iter_mut().for_each(|cell| *cell = trim(cell));
        let Some(doubtful) = align(row.text, &mut row.cells, shapes, self.delimiter() == ",")
        else {
            return false;
        };
        row.unknown.extend(doubtful.into_iter().map(|column| (column, row.text)));
        row.realigned = true;
        self.has_id(row)
    }

    fn cut_by_width<'a>(&self, widths: &[std::ops::Range<usize>], row: &mut Row<'a>) -> bool {
        let (text, bytes) = (row.text, row.text.as_bytes());
        row.cells.clear();
        for (column, width) in widths.iter().enumerate() {
            let end = width.end.min(text.len());
            // An editor may have stripped the blanks that pad the last columns.
            let ends_early =
                end < width.end && (self.shapes[column] == Shape::Id || column < widths.len() / 2);
            let cell = text
                .get(width.start.min(end)..end)
                .filter(|_| !ends_early && bytes.get(end).is_none_or(|&gap| gap == b' '));
            let Some(cell) = cell else { return false };
            if end < width.end
                && !cell.trim_ascii().is_empty()
                && self.shapes[column].is_free()
                && column + 1 < widths.len()
            {
                return false;
            }
            let cell = cell.trim_ascii();
            row.cells.push(match cell.strip_suffix('+').filter(|_| cell.len() == width.len()) {
                Some(_) if self.shapes[column] == Shape::Id => cell,
                Some(start) => {
                    let known =
                        matches!(self.shapes[column], Shape::State | Shape::Hosts | Shape::Number);
                    let word = LONG_WORDS.iter().find(|word| {
                        known
                            && start.len() > 3
                            && (word.starts_with(start) || start.starts_with(**word))
                    });
                    word.copied().unwrap_or_else(|| {
                        row.unknown.push((column, cell));
                        ""
                    })
                }
                None => cell,
            });
        }
        true
    }

    /// Reads a row that begins with `first` and has a line break in a value.
    #[cold]
    pub(super) fn join<'a>(
        &'a self,
        text: &'a str,
        first: &'a str,
        splitter: &mut Splitter<'a>,
        row: &mut Row<'a>,
    ) -> bool {
        if !self.breaks_in_free_text(first) {
            return false;
        }
        let rest = text.get(splitter.offset()..).unwrap_or_default();
        let (delimiter, mut tried) = (self.delimiter(), 0);
        for line in split::lines(rest).take(MAX_LINES) {
            if self.whole_row(line).is_some()
                || self.breaks_in_free_text(line) && line.contains(delimiter)
            {
                break;
            }
            if !line.contains(delimiter) && matches!(self.separation, Separation::Delimiter(_)) {
                continue;
            }
            let joined = spanning(text, first, line);
            row.cells = joined.split(delimiter).collect();
            tried += row.cells.len();
            if tried > MAX_TRIED {
                break;
            }
            if self.fit(joined, row)
                && self
                    .shapes
                    .iter()
                    .zip(&row.cells)
                    .all(|(shape, cell)| shape.fits(trim(cell).trim_matches('"')))
            {
                let end = split::range_in(text, line).end;
                splitter.seek(text[end..].find('\n').map_or(text.len(), |at| end + at + 1));
                for cell in row.cells.iter_mut().filter(|cell| cell.contains('\n')) {
                    *cell = unquote(cell).unwrap_or(cell);
                }
                row.realigned = true;
                return true;
            }
        }
        false
    }

    /// Whether `line` is the start of a row, up to a column that may hold a line break.
    fn breaks_in_free_text(&self, line: &str) -> bool {
        let shapes = &self.shapes;
        if let Separation::Widths(widths) = &self.separation {
            let within = |(width, shape): (&std::ops::Range<usize>, &Shape)| {
                shape.is_free() && width.contains(&line.len())
            };
            return widths.iter().zip(shapes).any(within);
        }
        let mut typed = false;
        for (shape, cell) in shapes.iter().zip(line.split(self.delimiter())) {
            if !shape.fits(trim(cell).trim_matches('"')) {
                break;
            }
            typed |= matches!(shape, Shape::Id | Shape::Number | Shape::Time) && !cell.is_empty();
            if shape.is_free() && typed {
                return true;
            }
        }
        false
    }

    pub(super) fn begins_a_row(&self, line: &str) -> bool {
        let mut cells = self.shapes.iter().zip(line.split(self.delimiter()));
        line.contains(self.delimiter())
            && cells.by_ref().take(2).all(|(shape, cell)| shape.fits(cell))
    }

    /// Whether `line` repeats the header or its rule, as in dumps joined end to end, or is empty cells.
    pub(super) fn is_heading(&self, line: &str) -> bool {
        let mut words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let mut names = self.names.iter();
        words.all(|word| names.next().is_some_and(|name| name.eq_ignore_ascii_case(word)))
    }

    #[cold]
    pub(super) fn misfit(&self, line: &str) -> Fault {
        let (found, wanted) = (line.split(self.delimiter()).count(), self.shapes.len());
        Fault::new(match self.separation {
            Separation::Widths(_) => "the line does not fit the widths of the columns".to_owned(),
            _ if found == wanted => format!("{} is not a job id", self.id.name()),
            _ => format!("{found} fields where the dump has {wanted} columns"),
        })
    }

    #[inline(always)]
    pub(super) fn cell<'a>(&self, row: &Row<'a>, field: Field) -> &'a str {
        row.cells.get(self.place(field)).map_or("", |cell| trim(cell))
    }

    #[inline(always)]
    pub(super) fn id<'a>(&self, row: &Row<'a>) -> &'a str {
        self.cell(row, self.id)
    }

    #[inline]
    pub(super) fn is_step(&self, row: &Row<'_>) -> bool {
        let id = self.id(row);
        // The dots in `68_[1,5,3...]` cut a list short.
        if id.bytes().any(|byte| byte == b'.') {
            return !id.contains('[');
        }
        // An id may be cut before its dot, but only jobs have a user and a partition.
        let blank = |field| {
            self.has(field)
                && self.cell(row, field).is_empty()
                && row.unknown.iter().all(|&(column, _)| column != self.place(field))
        };
        id.ends_with('+') && (blank(Field::User) || blank(Field::Partition))
    }
}
