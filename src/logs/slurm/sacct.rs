//! The rows of `sacct`: one for each job, followed by one for each of its steps.

use super::align::align;
use super::fields::{Field, Shape, is_word_for_no_number};
use super::job::{Memory, SlurmJob, Usage};
use super::layout::{Layout, Separation};
use super::tres::{Extras, Tres, count, gres_gpus};
use crate::job::duration::to_seconds;
use crate::job::number::{parse_integer, parse_real};
use crate::job::size::BYTE;
use crate::job::{parse_duration, parse_size_mib};
use crate::logs::decoder::{Boundary, Context, Reader};
use crate::logs::rows::{Fault, Moment, Rows, filled};
use crate::logs::split::{self, Splitter, as_text, is_aside, spanning, split_once, trim, unquote};
use crate::logs::states::{is_live, state_of};
use crate::logs::tally::Note;

/// The most lines of one row.
const MAX_LINES: usize = 1000;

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

pub(super) struct Sacct {
    layout: Layout,
}

/// A row, with one cell for each column.
#[derive(Default)]
struct Row<'a> {
    text: &'a str,
    cells: Vec<&'a str>,
    /// The columns whose value is unknown, because it was cut short or could be another's.
    unknown: Vec<(usize, &'a str)>,
    realigned: bool,
}

#[derive(Default)]
struct Scratch {
    state: String,
    extras: Extras,
}

impl Reader for Sacct {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let mut splitter = self.splitter(text);
        let (mut row, mut job) = (Row::default(), Row::default());
        // The usage of the steps of `job`, which waits for them while this is set.
        let mut steps: Option<Usage> = None;
        let mut scratch = Scratch::default();
        let mut in_prose = false;
        while let Some(line) = splitter.next(&mut row.cells) {
            if !self.fit(line, &mut row) {
                if is_aside(line) || self.is_heading(line) {
                    continue;
                }
                if !self.join(text, line, &mut splitter, &mut row) {
                    rows.begin(line);
                    match in_prose && !self.begins_a_row(line) {
                        true => rows.note(Note::Realigned),
                        false => rows.reject(self.misfit(line)),
                    }
                    continue;
                }
            }
            in_prose = self.layout.shapes.last() == Some(&Shape::Prose);
            if !self.is_step(&row) {
                if let Some(steps) = steps.replace(Usage::default()) {
                    self.push(&job, steps, &mut scratch, rows);
                }
                std::mem::swap(&mut job, &mut row);
                continue;
            }
            rows.begin(row.text);
            rows.tally.steps += 1;
            let (step_id, job_id) = (self.id(&row), self.id(&job));
            match &mut steps {
                Some(steps) if step_id.starts_with(job_id.trim_end_matches('+')) => {
                    steps.add(self.max_rss(&row, rows), self.cpu_seconds(&row, rows));
                }
                _ => rows.note(Note::StrayStep),
            }
        }
        if let Some(steps) = steps {
            self.push(&job, steps, &mut scratch, rows);
        }
    }

    /// A line that is a whole job by itself is never read as part of the one before.
    fn boundary(&self, bytes: &[u8], _: Context) -> Boundary {
        let is_job = |line: &str| self.whole_row(line).is_some_and(|row| !self.is_step(&row));
        Ok(split::lines_backwards(bytes)
            .find(|(_, line)| is_job(&as_text(line)))
            .map(|(start, _)| start))
    }
}

impl Sacct {
    pub(super) fn new(layout: Layout) -> Self {
        Self { layout }
    }

    fn delimiter(&self) -> &str {
        match &self.layout.separation {
            Separation::Delimiter(delimiter) => delimiter,
            Separation::Widths(_) => "\n\n",
        }
    }

    fn splitter<'a>(&'a self, text: &'a str) -> Splitter<'a> {
        Splitter::plain(text, self.delimiter())
    }

    fn whole_row<'a>(&'a self, line: &'a str) -> Option<Row<'a>> {
        let mut row = Row::default();
        let line = self.splitter(line).next(&mut row.cells)?;
        self.fit(line, &mut row).then_some(row)
    }

    /// Makes the pieces of `text` in `row.cells` into one cell for each column, if they are a row.
    #[inline]
    fn fit<'a>(&'a self, text: &'a str, row: &mut Row<'a>) -> bool {
        let Layout { shapes, separation, trailing, .. } = &self.layout;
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
        let shapes = &self.layout.shapes;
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
            let ends_early = end < width.end
                && (self.layout.shapes[column] == Shape::Id || column < widths.len() / 2);
            let cell = text
                .get(width.start.min(end)..end)
                .filter(|_| !ends_early && bytes.get(end).is_none_or(|&gap| gap == b' '));
            let Some(cell) = cell else { return false };
            if end < width.end
                && !cell.trim_ascii().is_empty()
                && self.layout.shapes[column].is_free()
                && column + 1 < widths.len()
            {
                return false;
            }
            let cell = cell.trim_ascii();
            row.cells.push(match cell.strip_suffix('+').filter(|_| cell.len() == width.len()) {
                Some(_) if self.layout.shapes[column] == Shape::Id => cell,
                Some(start) => {
                    let known = matches!(
                        self.layout.shapes[column],
                        Shape::State | Shape::Hosts | Shape::Number
                    );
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
    fn join<'a>(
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
        let delimiter = self.delimiter();
        for line in split::lines(rest).take(MAX_LINES) {
            if self.whole_row(line).is_some()
                || self.breaks_in_free_text(line) && line.contains(delimiter)
            {
                break;
            }
            if !line.contains(delimiter)
                && matches!(self.layout.separation, Separation::Delimiter(_))
            {
                continue;
            }
            let joined = spanning(text, first, line);
            row.cells = joined.split(delimiter).collect();
            if self.fit(joined, row)
                && self
                    .layout
                    .shapes
                    .iter()
                    .zip(&row.cells)
                    .all(|(shape, cell)| shape.fits(trim(cell).trim_matches('"')))
            {
                let end = split::range_in(text, line).end;
                splitter.seek(text[end..].find('\n').map_or(text.len(), |at| end + at + 1));
                row.realigned = true;
                return true;
            }
        }
        false
    }

    /// Whether `line` is the start of a row, up to a column that may hold a line break.
    fn breaks_in_free_text(&self, line: &str) -> bool {
        let shapes = &self.layout.shapes;
        if let Separation::Widths(widths) = &self.layout.separation {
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

    fn begins_a_row(&self, line: &str) -> bool {
        let mut cells = self.layout.shapes.iter().zip(line.split(self.delimiter()));
        line.contains(self.delimiter())
            && cells.by_ref().take(2).all(|(shape, cell)| shape.fits(cell))
    }

    /// Whether `line` repeats the header or its rule, as in dumps joined end to end, or is empty cells.
    fn is_heading(&self, line: &str) -> bool {
        let mut words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let mut names = self.layout.names.iter();
        words.all(|word| names.next().is_some_and(|name| name.eq_ignore_ascii_case(word)))
    }

    #[cold]
    fn misfit(&self, line: &str) -> Fault {
        let (found, wanted) = (line.split(self.delimiter()).count(), self.layout.shapes.len());
        Fault::new(match self.layout.separation {
            Separation::Widths(_) => "the line does not fit the widths of the columns".to_owned(),
            _ if found == wanted => format!("{} is not a job id", self.layout.id.name()),
            _ => format!("{found} fields where the dump has {wanted} columns"),
        })
    }

    #[inline(always)]
    fn cell<'a>(&self, row: &Row<'a>, field: Field) -> &'a str {
        row.cells.get(self.layout.place(field)).map_or("", |cell| trim(cell))
    }

    #[inline(always)]
    fn id<'a>(&self, row: &Row<'a>) -> &'a str {
        self.cell(row, self.layout.id)
    }

    #[inline]
    fn is_step(&self, row: &Row<'_>) -> bool {
        let id = self.id(row);
        // The dots in `68_[1,5,3...]` cut a list short.
        if id.bytes().any(|byte| byte == b'.') {
            return !id.contains('[');
        }
        // An id may be cut before its dot, but only jobs have a user and a partition.
        let blank = |field| {
            self.layout.has(field)
                && self.cell(row, field).is_empty()
                && row.unknown.iter().all(|&(column, _)| column != self.layout.place(field))
        };
        id.ends_with('+') && (blank(Field::User) || blank(Field::Partition))
    }

    #[inline(always)]
    fn parsed<'a, T>(
        &self,
        row: &Row<'a>,
        field: Field,
        rows: &mut Rows<'_>,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Option<T> {
        let text = filled(self.cell(row, field))?;
        let value = parse(text);
        if value.is_none() && !is_word_for_no_number(text) {
            rows.null(field.name(), text, "could not be read");
        }
        value
    }

    fn max_rss(&self, row: &Row<'_>, rows: &mut Rows<'_>) -> Option<f64> {
        self.parsed(row, Field::MaxRSS, rows, |size| parse_size_mib(size, BYTE))
    }

    fn cpu_seconds(&self, row: &Row<'_>, rows: &mut Rows<'_>) -> Option<f64> {
        let mut time = |field| self.parsed(row, field, rows, parse_duration);
        time(Field::TotalCPU)
            .or_else(|| Some(time(Field::UserCPU)? + time(Field::SystemCPU).unwrap_or(0)))
            .map(to_seconds)
    }

    fn push(&self, row: &Row<'_>, steps: Usage, scratch: &mut Scratch, rows: &mut Rows<'_>) {
        rows.begin(row.text);
        if row.realigned {
            rows.note(Note::Realigned);
        }
        self.read_job(row, steps, scratch, rows).unwrap_or_else(|fault| rows.reject(fault));
    }

    /// Counts the values that are unknown. A job cannot do without its times.
    #[cold]
    fn report_unknown(&self, row: &Row<'_>, rows: &mut Rows<'_>) -> Result<(), Fault> {
        let problem = match self.layout.separation {
            Separation::Widths(_) => "was cut short by its column (sacct -P cuts nothing)",
            Separation::Delimiter(_) => {
                "could not be told from its neighbours, which hold the delimiter"
            }
        };
        for &(column, value) in &row.unknown {
            match Field::ALL.iter().find(|&&field| self.layout.place(field) == column) {
                Some(field @ (Field::Submit | Field::Start | Field::End)) => {
                    return Err(Fault::value(field.name(), value, problem));
                }
                Some(field) => rows.null(field.name(), value, problem),
                None => {}
            }
        }
        Ok(())
    }

    fn read_job(
        &self,
        row: &Row<'_>,
        steps: Usage,
        scratch: &mut Scratch,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        use Field::*;
        if !row.unknown.is_empty() {
            self.report_unknown(row, rows)?;
        }
        let cell = |field| self.cell(row, field);
        let text = |field| filled(cell(field));
        let mut slurm = SlurmJob { steps, ..SlurmJob::default() };
        slurm.elapsed = self
            .parsed(row, Elapsed, rows, parse_duration)
            .or_else(|| self.parsed(row, ElapsedRaw, rows, parse_duration));
        slurm.suspended = self.parsed(row, Suspended, rows, parse_duration);
        slurm.memory = self.parsed(row, ReqMem, rows, Memory::parse);
        slurm.requested = self.tres(row, ReqTRES, &mut scratch.extras, rows);
        if text(AllocTRES).is_some() {
            slurm.allocated = self.tres(row, AllocTRES, &mut scratch.extras, rows);
        }
        let known_empty =
            self.layout.has(AllocTRES) && text(AllocTRES).is_none() && row.unknown.is_empty();
        slurm.unallocated = known_empty || cell(AllocNodes) == "0";

        let job = &mut slurm.record;
        job.job_id = text(self.layout.id);
        if let Some(cut) = job.job_id.take_if(|id| id.ends_with('+')) {
            rows.null(
                self.layout.id.name(),
                cut,
                "was cut short by its column (sacct -P cuts nothing)",
            );
        }
        job.state = state_of(cell(State), &mut scratch.state);
        job.submit_time = rows.time(Moment::Submit, "Submit", cell(Submit))?;
        job.start_time = rows.time(Moment::Start, "Start", cell(Start))?;
        job.end_time = rows.time(Moment::End, "End", cell(End))?;
        job.eligible_time =
            rows.time(Moment::Eligible, "Eligible", cell(Eligible)).unwrap_or_else(|_| {
                rows.null("Eligible", cell(Eligible), "could not be read");
                None
            });
        let span = slurm.elapsed.map(|elapsed| elapsed + slurm.suspended.unwrap_or(0));
        if !self.layout.has(End) && !is_live(job.state) {
            job.end_time = job.start_time.zip(span).map(|(start, span)| start + span);
        } else if !self.layout.has(Start) {
            job.start_time = job.end_time.zip(span).map(|(end, span)| end - span);
        }
        (job.name, job.cluster, job.account) = (text(JobName), text(Cluster), text(Account));
        (job.user_name, job.group_name) = (text(User).or(text(UID)), text(Group).or(text(GID)));
        (job.queue, job.qos, job.node_list) = (text(Partition), text(QOS), text(NodeList));
        (job.features, job.reservation, job.licenses) =
            (text(Constraints), text(Reservation), text(Licenses));
        job.exit_code = self.parsed(row, ExitCode, rows, exit_code);
        job.priority = self.parsed(row, Priority, rows, parse_real);
        job.time_limit_s = (self.parsed(row, Timelimit, rows, parse_duration).map(to_seconds))
            .or_else(|| {
                self.parsed(row, TimelimitRaw, rows, parse_real).map(|minutes| minutes * 60.0)
            });
        let mut amount =
            |field| self.parsed(row, field, rows, count).filter(|&amount| amount > 0.0);
        job.cores = amount(NCPUS).or_else(|| amount(AllocCPUS));
        job.nodes = amount(NNodes).or_else(|| amount(AllocNodes)).map(|nodes| nodes as i64);
        (job.req_cores, job.req_nodes) =
            (amount(ReqCPUS), amount(ReqNodes).map(|nodes| nodes as i64));
        (job.cpu_used_s, job.mem_used_mib) = (self.cpu_seconds(row, rows), self.max_rss(row, rows));
        if let Some((gpus, model)) = text(AllocGRES).and_then(gres_gpus) {
            (job.gpus, job.gpu_type) = (Some(gpus), model);
        } else if let Some((each, model)) = text(ReqGRES).and_then(gres_gpus) {
            (job.gpus, job.gpu_type) = (Some(each * job.nodes.unwrap_or(1) as f64), model);
        }
        slurm.push(&scratch.extras, rows)
    }

    fn tres<'a>(
        &self,
        row: &Row<'a>,
        field: Field,
        extras: &mut Extras,
        rows: &mut Rows<'_>,
    ) -> Tres<'a> {
        extras.clear();
        self.parsed(row, field, rows, |list| Tres::parse(list, extras)).unwrap_or_default()
    }
}

/// The code in `code:signal`.
pub(super) fn exit_code(text: &str) -> Option<i64> {
    parse_integer(split_once(text, b':').map_or(text, |(code, _)| code))
}
