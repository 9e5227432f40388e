//! Uberun's trace: `program,processes,submit seconds,duration seconds` for each job, and no header.

use super::Format;
use super::decoder::{Context, Reader};
use super::detect::{Claim, Found, Head};
use super::rows::{Fault, Rows, filled};
use super::split::{parts, trim, unquote};
use super::tally::Note;
use crate::job::Record;
use crate::job::duration::from_seconds;
use crate::job::number::{parse_integer, parse_real};

/// Three years. A table whose last column is larger has an end time there, and is no trace.
const LONGEST_S: f64 = 1e8;

struct Trace;

pub(super) fn claim(head: &Head<'_>) -> Claim {
    let typical = |line: &str| {
        fields(line).is_some_and(|[program, processes, submit, duration]| {
            program.contains(char::is_alphabetic)
                && parse_integer(processes) > Some(0)
                && parse_real(submit).is_some()
                && parse_real(duration).is_some_and(|seconds| seconds < LONGEST_S)
        })
    };
    let described = head.options.fields.is_some() || head.options.map.is_some();
    let headless = !described && head.sample().next().is_some_and(typical);
    let claimed = head.is(Format::UberunTrace, |line| headless && typical(line));
    Ok(claimed.then(|| Found::new(Format::UberunTrace, Trace)))
}

fn fields(line: &str) -> Option<[&str; 4]> {
    let mut cells = parts(line, b',').map(trim).map(|cell| unquote(cell).unwrap_or(cell));
    let four = [cells.next()?, cells.next()?, cells.next()?, cells.next()?];
    cells.next().is_none().then_some(four)
}

impl Reader for Trace {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let mut id = itoa::Buffer::new();
        rows.each_line(text, |line, rows| {
            let [program, processes, submit, duration] = fields(line)
                .ok_or_else(|| Fault::new("the line is not program,processes,submit,duration"))?;
            let seconds = |field: &str, text: &str| {
                let time = parse_real(text).and_then(from_seconds);
                time.ok_or_else(|| Fault::value(field, text, "is not a number of seconds"))
            };
            let (submit, duration) = (seconds("submit", submit)?, seconds("duration", duration)?);
            let cores = parse_integer(processes).filter(|&count| count > 0);
            let cores = cores.ok_or_else(|| Fault::value("processes", processes, "is no count"))?;
            if duration == 0 {
                rows.note(Note::NoDuration);
            }
            let mut job = Record::default();
            (job.job_id, job.name) = (Some(id.format(rows.line() - 1)), filled(program));
            (job.submit_time, job.end_time) = (Some(submit), Some(submit + duration));
            job.cores = Some(cores as f64);
            rows.push(&mut job)
        });
    }
}
