//! The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job.

use super::decoder::{Boundary, Context, Reader};
use super::detect::{Claim, Found, Head};
use super::rows::{Fault, Rows};
use super::split::{self, Marks, as_text, is_aside};
use super::{Format, Machine};
use crate::job::duration::from_seconds;
use crate::job::instant::from_epoch;
use crate::job::number::parse_real;
use crate::job::size::KIB;
use crate::job::{Micros, Phase, Record, SECOND, state};

const FIELDS: usize = 18;
const STATUS: usize = 10;

struct Swf;

pub(super) fn claim(head: &Head<'_>) -> Claim {
    let lines = || split::lines(head.whole_lines()).map(str::trim_ascii);
    let is_job = |line: &str| {
        let numbers = || line.split_ascii_whitespace().map(parse_real);
        numbers().count() == FIELDS && numbers().all(|number| number.is_some())
    };
    let jobs: Vec<_> =
        lines().filter(|line| !line.starts_with(';') && !is_aside(line)).take(20).collect();
    let header = |key| lines().find_map(|line| setting(line, key));
    let headed = lines().next().is_some_and(|line| line.starts_with(';')) || jobs.is_empty();
    let typical = (headed && header("UnixStartTime").or_else(|| header("MaxProcs")).is_some())
        || (!jobs.is_empty() && 2 * jobs.iter().filter(|line| is_job(line)).count() >= jobs.len());
    if !head.options.format.map_or(typical, |named| named == Format::Swf) {
        return Ok(None);
    }
    let size = |key| header(key).filter(|size| (1.0..=1e12).contains(size));
    let machine =
        Machine { cores: size("MaxProcs"), nodes: size("MaxNodes").map(|nodes| nodes as u64) };
    Ok(Some(Found { machine, ..Found::new(Format::Swf, Swf) }))
}

/// The number in a header line such as `; MaxNodes: 338 (batch partition)`.
fn setting(line: &str, key: &str) -> Option<f64> {
    let (name, value) = line.trim_ascii().strip_prefix(';')?.split_once(':')?;
    name.trim().eq_ignore_ascii_case(key).then(|| parse_real(value.split_whitespace().next()?))?
}

/// Whether a status marks one stretch of a job that was checkpointed or swapped out.
fn is_burst(status: &str) -> bool {
    matches!(status, "2" | "3" | "4")
}

fn origin_in(line: &str) -> Option<Micros> {
    from_epoch(setting(line, "UnixStartTime")?, SECOND as f64)
}

impl Reader for Swf {
    fn read(&self, text: &str, context: Context, rows: &mut Rows<'_>) {
        let mut origin = context.carried.unwrap_or(0);
        let (mut fields, mut count) = ([""; FIELDS], 0);
        let (mut line_start, mut start) = (0, 0);
        // The job whose line sums up the bursts that follow it.
        let mut summed = None;
        for at in Marks::new(text.as_bytes(), *b" \t\r\n").chain([text.len()]) {
            if at > start {
                fields[count.min(FIELDS - 1)] = &text[start..at];
                count += 1;
            }
            start = at + 1;
            if text.as_bytes().get(at).is_some_and(|&byte| byte != b'\n') {
                continue;
            }
            let line = text[std::mem::replace(&mut line_start, start)..at].trim_ascii_end();
            let burst = count == FIELDS && is_burst(fields[STATUS]);
            if !burst {
                summed = (count == FIELDS).then_some(fields[0]);
            }
            match std::mem::take(&mut count) {
                0 => {}
                _ if fields[0].starts_with(';') => origin = origin_in(line).unwrap_or(origin),
                _ if is_aside(fields[0]) => {}
                _ if burst && summed == Some(fields[0]) => rows.tally.steps += 1,
                count => {
                    rows.begin(line);
                    let read = match count {
                        FIELDS => read_job(&fields, origin, rows),
                        _ => Err(Fault::new(format!("{count} fields where SWF has {FIELDS}"))),
                    };
                    read.unwrap_or_else(|fault| rows.reject(fault));
                }
            }
        }
    }

    fn boundary(&self, bytes: &[u8], _: Context) -> Boundary {
        let goes_on = |line: &str| {
            let fields = line.split([' ', '\t', '\r']).filter(|field| !field.is_empty());
            fields.take(FIELDS).nth(STATUS).is_some_and(is_burst)
        };
        let last = split::lines_backwards(bytes).find(|(_, line)| !goes_on(&as_text(line)));
        Ok(last.map(|(start, _)| start))
    }

    /// Traces that were joined end to end each have their own origin.
    fn carry(&self, bytes: &[u8]) -> Option<i64> {
        let last_comment = memchr::memrchr(b';', bytes)?;
        let end = memchr::memchr(b'\n', &bytes[last_comment..])
            .map_or(bytes.len(), |at| last_comment + at + 1);
        split::lines_backwards(&bytes[..end]).find_map(|(_, line)| origin_in(&as_text(line)))
    }
}

#[inline(always)]
fn known(field: &str) -> Option<&str> {
    (!field.starts_with('-')).then_some(field)
}

#[inline(always)]
fn required(name: &str, field: &str) -> Result<Option<f64>, Fault> {
    if field == "-1" {
        return Ok(None);
    }
    let number = parse_real(field).ok_or_else(|| Fault::value(name, field, "is not a number"))?;
    Ok((number >= 0.0).then_some(number))
}

#[inline(always)]
fn seconds(name: &str, field: &str) -> Result<Option<Micros>, Fault> {
    let micros =
        |seconds| from_seconds(seconds).ok_or_else(|| Fault::value(name, field, "is too long"));
    required(name, field)?.map(micros).transpose()
}

fn read_job(fields: &[&str; FIELDS], origin: Micros, rows: &mut Rows<'_>) -> Result<(), Fault> {
    let [
        id,
        submit,
        wait,
        run,
        held,
        cpu,
        used,
        asked,
        limit,
        memory,
        status,
        user,
        group,
        program,
        queue,
        partition,
        ..,
    ] = *fields;
    let submit = seconds("submit time", submit)?
        .ok_or_else(|| Fault::value("submit time", submit, "is unknown"))?;
    let (wait, run) = (seconds("wait time", wait)?, seconds("run time", run)?);
    let held = required("allocated processors", held)?.filter(|&cores| cores > 0.0);
    let mut amount = |name, field| rows.optional(name, known(field)?, parse_real);
    let positive = |amount: &f64| *amount > 0.0;

    let mut job = Record::default();
    job.req_cores = amount("requested processors", asked).filter(positive);
    job.cores = held.or(job.req_cores);
    let total = |each: Option<f64>| Some(each? * job.cores?);
    job.cpu_used_s = total(amount("CPU time", cpu));
    job.mem_used_mib = total(amount("used memory", used)).map(|kib| kib * KIB);
    job.mem_mib = total(amount("requested memory", memory).filter(positive)).map(|kib| kib * KIB);
    job.time_limit_s = amount("requested time", limit).filter(positive);
    (job.job_id, job.name) = (known(id), known(program));
    (job.user_name, job.group_name) = (known(user), known(group));
    job.queue = known(queue).or(known(partition));
    job.state = match status {
        "1" | "3" => Some(state::COMPLETED),
        "0" | "4" => Some(state::FAILED),
        "2" => Some(state::PREEMPTED),
        "5" => Some(state::CANCELLED),
        _ => None,
    };
    job.submit_time = Some(origin + submit);
    job.start_time = wait.map(|wait| origin + submit + wait);
    match (run, held) {
        (Some(run), Some(_)) => job.end_time = Some(origin + submit + wait.unwrap_or(0) + run),
        _ => (job.phase, job.end_time) = (Phase::NeverStarted, job.start_time),
    }
    rows.push(&mut job)
}
