//! LSF's `lsb.acct`: one `JOB_FINISH` line for each job, of quoted strings and counted lists.

use std::fmt::Write;

use super::decoder::{Context, Reader};
use super::detect::{Claim, Found, Head};
use super::rows::{Fault, Rows, epoch_field, filled};
use super::split::{Marks, parts, split_once, undouble, unquote};
use super::tally::Note;
use super::{Format, LogError, MemoryScope, MemoryUnit};
use crate::job::duration::from_seconds;
use crate::job::hostlist::compact_into;
use crate::job::number::{digits, parse_integer, parse_real};
use crate::job::size::{KIB, unit_mib};
use crate::job::{Phase, Record, parse_size_mib, state};

/// The bit of `options` that `bsub -x` sets.
const EXCLUSIVE: i64 = 0x40;
/// The bit of `jStatus` for a job that ended well.
const DONE: i64 = 0x40;
/// The fields from the rusage numbers to the counted pairs.
const RUSAGE: usize = 19;
const PAIRS: usize = RUSAGE + 30;

/// Terms of `rusage[]` that are LSF's own. A site defines the others, mostly for licences.
const BUILT_IN: &[&str] = &[
    "duration",
    "decay",
    "threshold",
    "swp",
    "swap",
    "tmp",
    "ut",
    "pg",
    "io",
    "it",
    "ls",
    "r15s",
    "r1m",
    "r15m",
    "slots",
];

struct Lsf;

pub(super) fn claim(head: &Head<'_>) -> Claim {
    let typical = |line: &str| {
        let kind = line.strip_prefix('"').and_then(|line| line.split_once("\" \""));
        kind.is_some_and(|(kind, version)| {
            is_record_type(kind) && version.starts_with(|c: char| c.is_ascii_digit())
        })
    };
    if !head.is(Format::Lsf, typical) {
        return Ok(None);
    }
    let has = |kind| {
        head.text
            .lines()
            .any(|line| line.strip_prefix('"').is_some_and(|line| line.starts_with(kind)))
    };
    if !has("JOB_FINISH\"")
        && ["JOB_NEW\"", "JOB_STATUS\"", "JOB_START\"", "MBD_START\"", "LOAD_INDEX\""]
            .into_iter()
            .any(has)
    {
        return Err(LogError::not_a_log(
            "this is LSF's lsb.events, which has no JOB_FINISH records; read lsb.acct from the same folder",
        ));
    }
    Ok(Some(Found::new(Format::Lsf, Lsf)))
}

fn is_record_type(word: &str) -> bool {
    word.contains('_')
        && word
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

#[derive(Default)]
struct Scratch<'a> {
    hosts: Vec<&'a str>,
    id: String,
    node_list: String,
    licenses: String,
}

impl Reader for Lsf {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let (mut fields, mut scratch) = (Vec::new(), Scratch::default());
        rows.each_line(text, |line, rows| {
            tokenize(line, &mut fields);
            match fields.first().and_then(|kind| unquote(kind)) {
                Some("JOB_FINISH") => return read_job(&fields, &mut scratch, rows),
                Some(kind) if is_record_type(kind) => rows.tally.not_jobs += 1,
                _ => return Err(Fault::new("the line does not begin with a record type")),
            }
            Ok(())
        });
    }
}

/// Splits at blanks outside quotes. Strings keep their quotes, which tell them from numbers.
fn tokenize<'a>(line: &'a str, fields: &mut Vec<&'a str>) {
    fields.clear();
    let (mut start, mut quoted) = (0, false);
    for at in Marks::new(line.as_bytes(), *b" \"") {
        if line.as_bytes()[at] == b'"' {
            quoted = !quoted;
        } else if !quoted {
            fields.extend(filled(&line[start..at]));
            start = at + 1;
        }
    }
    fields.extend(filled(&line[start..]).filter(|_| !quoted));
}

/// Splits off a count and that many items of `width` fields.
fn counted<'f, 'a>(fields: &'f [&'a str], width: usize) -> Option<(&'f [&'a str], &'f [&'a str])> {
    let (count, rest) = fields.split_first()?;
    rest.split_at_checked(usize::try_from(digits(count.as_bytes())?).ok()?.checked_mul(width)?)
}

/// What later versions add. It is read as far as it makes sense, since it differs by fix pack.
#[derive(Default)]
struct Tail<'a> {
    run_limit: Option<f64>,
    request: Option<&'a str>,
    run_time: Option<f64>,
    ineligible: Option<f64>,
}

impl<'a> Tail<'a> {
    fn read(&mut self, fields: &[&'a str]) -> Option<()> {
        let positive = |field: &str| parse_real(field).filter(|&number| number > 0.0);
        let (_, rest) = counted(fields.get(PAIRS..)?, 2)?;
        // Each host's usage is a bare name and four or five numbers, so the next string is the mark.
        let (before, rest) = rest.split_at(rest.iter().position(|field| field.starts_with('"'))?);
        let [_, .., run_limit, _, _] = before else { return None };
        (self.run_limit, self.request) = (positive(run_limit), unquote(rest[0]).and_then(filled));
        self.run_time = positive(rest.get(10)?);
        let (_, rest) = counted(rest.get(12..)?, 2)?;
        let (_, rest) = counted(rest.get(6..)?, 1)?;
        self.ineligible = positive(rest.first()?);
        Some(())
    }
}

fn read_job<'a>(
    fields: &[&'a str],
    scratch: &mut Scratch<'a>,
    rows: &mut Rows<'_>,
) -> Result<(), Fault> {
    let short = |part| Fault::new(format!("the record ends or goes wrong in its {part}"));
    let (first, rest) = fields.split_first_chunk::<22>().ok_or_else(|| short("first 22 fields"))?;
    let [_, _, end, id, _, options, asked, submit, begin, _, start, user, queue, request, ..] =
        *first;
    let (_, rest) = counted(rest, 1).ok_or_else(|| short("list of hosts asked for"))?;
    let (hosts, rest) = counted(rest, 1).ok_or_else(|| short("list of execution hosts"))?;
    let ([status, _, name, _], rest) = rest
        .split_first_chunk()
        .filter(|(_, rest)| rest.len() >= RUSAGE)
        .ok_or_else(|| short("status, command and rusage"))?;
    let status = digits(status.as_bytes())
        .ok_or_else(|| Fault::value("jStatus", status, "is not a number"))?;
    let string = |field| unquote(field).and_then(filled);
    let later = |index: usize| rest.get(RUSAGE + index).copied().unwrap_or_default();
    let mut tail = Tail::default();
    tail.read(rest);
    let name = string(name).map(undouble);
    let request = tail.request.or(string(request)).map(undouble);

    let mut job = Record::default();
    job.submit_time = epoch_field("submitTime", submit)?;
    job.start_time = epoch_field("startTime", start)?;
    job.end_time = epoch_field("eventTime", end)?;
    job.phase = if job.start_time.is_some() { Phase::Ran } else { Phase::NeverStarted };
    let released = job
        .submit_time
        .zip(tail.ineligible.and_then(from_seconds))
        .map(|(submit, held)| submit + held);
    job.eligible_time = released.or(epoch_field("beginTime", begin).ok().flatten());
    if let Some(run) = tail.run_time.and_then(from_seconds) {
        rows.infer_suspension(&mut job, run);
    }
    job.time_limit_s = tail.run_limit;
    job.array_index = parse_integer(later(6)).filter(|&index| index > 0);
    scratch.id.clear();
    job.job_id = Some(match job.array_index {
        Some(index) if write!(scratch.id, "{id}[{index}]").is_ok() => &scratch.id,
        _ => id,
    });
    (job.name, job.user_name, job.queue) = (name.as_deref(), string(user), string(queue));
    (job.account, job.qos, job.reservation) =
        (string(later(1)), string(later(12)), string(later(11)));
    job.exclusive = parse_integer(options).map(|options| options & EXCLUSIVE != 0);
    job.state = Some(state_of(status, parse_integer(later(15)), job.phase));
    // A raw wait status: the code is in its second byte, unless a signal is in its first.
    let wait_status =
        rows.optional("exitStatus", later(2), parse_integer).filter(|_| job.phase == Phase::Ran);
    job.exit_code = wait_status
        .map(|status| if status & 0x7f == 0 { status >> 8 } else { 128 + (status & 0x7f) });

    job.req_cores = rows.optional("numProcessors", asked, parse_real).filter(|&cores| cores > 0.0);
    let slots = slots(hosts, &mut scratch.hosts);
    job.cores = Some(slots).filter(|&slots| slots > 0.0).or(job.req_cores);
    job.nodes = Some(scratch.hosts.len() as i64).filter(|&nodes| nodes > 0);
    compact_into(&scratch.hosts, &mut scratch.node_list);
    job.node_list = filled(&scratch.node_list);
    scratch.licenses.clear();
    reserve(request.as_deref().unwrap_or_default(), &mut job, &mut scratch.licenses, rows);
    (job.licenses, job.resource_request) = (filled(&scratch.licenses), request.as_deref());

    let used = |index: usize| parse_real(rest[index]).filter(|&amount| amount >= 0.0);
    let count = |index| used(index).map(|count| count as i64);
    (job.ru_utime, job.ru_stime, job.ru_maxrss) = (used(0), used(1), count(2));
    (job.ru_minflt, job.ru_majflt, job.ru_nswap) = (count(7), count(8), count(9));
    (job.ru_inblock, job.ru_oublock, job.ru_msgsnd, job.ru_msgrcv) =
        (count(10), count(11), count(13), count(14));
    job.cpu_used_s = job.ru_utime.zip(job.ru_stime).map(|(user, system)| user + system);
    job.mem_used_mib = rows
        .optional("maxRMem", later(7), parse_real)
        .filter(|&kib| kib > 0.0)
        .map(|kib| kib * KIB);
    rows.push(&mut job)
}

/// Counts the slots in a list with one `host` or `16*host` each, and gathers the distinct hosts.
fn slots<'a>(entries: &[&'a str], hosts: &mut Vec<&'a str>) -> f64 {
    hosts.clear();
    let mut slots = 0.0;
    for run in entries.chunk_by(|one, next| one == next) {
        let entry = unquote(run[0]).unwrap_or(run[0]);
        let short = split_once(entry, b'*')
            .and_then(|(count, host)| Some((digits(count.as_bytes())?, host)));
        let (each, host) = short.unwrap_or((1, entry));
        slots += each as f64 * run.len() as f64;
        hosts.push(host);
    }
    hosts.sort_unstable_by_key(|host| (host.len(), *host));
    hosts.dedup();
    slots
}

/// `reason` is the `exitInfo`, one of the `TERM_` codes of `lsbatch.h`.
fn state_of(status: i64, reason: Option<i64>, phase: Phase) -> &'static str {
    match reason {
        _ if status & DONE != 0 => state::COMPLETED,
        Some(1) => state::PREEMPTED,
        Some(5 | 6 | 12) => state::TIMEOUT,
        Some(8 | 9 | 14 | 15 | 23) => state::CANCELLED,
        Some(10 | 11) => state::REQUEUED,
        Some(16 | 20) => state::OUT_OF_MEMORY,
        _ if phase == Phase::NeverStarted => state::CANCELLED,
        _ => state::FAILED,
    }
}

/// Reads the first `rusage[mem=4096:licence=2:duration=1m]` of a request. Of `a || b`, `a` is taken.
fn reserve(request: &str, job: &mut Record<'_>, licenses: &mut String, rows: &mut Rows<'_>) {
    let Some(at) = memchr::memmem::find(request.as_bytes(), b"rusage[") else { return };
    let terms = request[at + "rusage[".len()..].split([']', '|']).next().unwrap_or_default();
    for (name, amount) in parts(terms, b':')
        .flat_map(|terms| parts(terms, b','))
        .filter_map(|term| split_once(term, b'='))
    {
        let (amount, scope) = split_once(amount, b'/').unwrap_or((amount, ""));
        // An amount in phases, `(400 200)`, begins with the first.
        let amount =
            amount.trim_start_matches(['(', ' ']).split([' ', ')']).next().unwrap_or_default();
        let scope = match scope.trim_ascii() {
            "job" => Some(MemoryScope::Job),
            "host" => Some(MemoryScope::Host),
            "task" | "slot" => Some(MemoryScope::Slot),
            _ => None,
        };
        let times = |scope| match scope {
            MemoryScope::Job => 1.0,
            MemoryScope::Host => job.nodes.unwrap_or(1) as f64,
            MemoryScope::Slot => job.cores.unwrap_or(1.0),
        };
        match name.trim_ascii() {
            "mem" => {
                let (unit, scope) =
                    (rows.options.lsf_memory_unit, scope.or(rows.options.lsf_memory_scope));
                if unit.is_none() && amount.ends_with(|c: char| c.is_ascii_digit()) {
                    rows.note(Note::LsfMemoryUnit);
                }
                if scope.is_none() && job.cores > Some(1.0) {
                    rows.note(Note::LsfMemoryScope);
                }
                let each = rows.optional("rusage[mem=]", amount, |size| {
                    parse_size_mib(size, unit_mib(unit.unwrap_or(MemoryUnit::Mb).name())?)
                });
                job.mem_mib = each
                    .filter(|&mib| mib > 0.0)
                    .map(|mib| mib * times(scope.unwrap_or(MemoryScope::Host)));
            }
            name if name.starts_with("ngpus") => {
                let each = rows.optional("rusage[ngpus=]", amount, parse_real);
                job.gpus = each.map(|gpus| gpus * times(scope.unwrap_or(MemoryScope::Host)));
            }
            name if BUILT_IN.contains(&name) => {}
            name => {
                if let Some(count) = rows.optional("rusage[]", amount, parse_real) {
                    let _ = write!(
                        licenses,
                        "{}{name}:{count}",
                        if licenses.is_empty() { "" } else { "," }
                    );
                }
            }
        }
    }
}
