//! Grid Engine's accounting file: fields between colons, or one JSON object a line.

use std::fmt::Write;

use super::Format;
use super::decoder::{Context, Reader};
use super::detect::{Claim, Found, Head};
use super::json::{self, Candidate, Loose, Objects, object};
use super::rows::{Fault, Moment, Rows, epoch_field, filled};
use super::split::{Splitter, is_aside, parts, spanning, split_once};
use super::states::by_exit_code;
use super::tally::Note;
use crate::job::duration::to_seconds;
use crate::job::number::{digits, parse_integer, parse_real};
use crate::job::size::{BYTE, KIB};
use crate::job::{Phase, Record, parse_duration, parse_size_mib, state};

/// The fields from the submit time to the category.
const TIMES_TO_CATEGORY: usize = 31;

struct Colons;
struct JsonLines;

pub(super) fn claim(head: &Head<'_>) -> Claim {
    let typical = |line: &str| times_at(&line.splitn(200, ':').collect::<Vec<_>>()).is_some();
    Ok(head.is(Format::GridEngine, typical).then(|| Found::new(Format::GridEngine, Colons)))
}

pub(super) fn claim_objects(head: &Head<'_>, objects: &Candidate) -> Option<Found> {
    let typical = ["job_number", "qname", "submission_time"].iter().all(|key| objects.has(key));
    (typical && head.allows(Format::GridEngine) && head.options.map.is_none())
        .then(|| objects.found(Format::GridEngine, JsonLines))
}

/// Where the three times are: from the ninth field, unless a name or an account holds colons.
fn times_at(fields: &[&str]) -> Option<usize> {
    let is_time =
        |field: &&str| (*field == "0" || field.len() >= 9) && digits(field.as_bytes()).is_some();
    (8..fields.len().checked_sub(TIMES_TO_CATEGORY + 3)?)
        .find(|&at| fields[at..at + 3].iter().all(is_time) && fields[at + 3].len() < 9)
}

/// What both layouts give beside the plain fields of a record.
#[derive(Default)]
struct Entry<'a> {
    job: Record<'a>,
    number: Option<i64>,
    task: Option<i64>,
    failed: Option<i64>,
    host: Option<&'a str>,
    /// Set for one task of a parallel job, whose own record follows.
    pe_task: Option<&'a str>,
    category: Option<&'a str>,
    max_vmem: Option<f64>,
}

fn named(text: &str) -> Option<&str> {
    filled(text).filter(|text| !matches!(*text, "NONE" | "UNKNOWN" | "(null)"))
}

impl Reader for Colons {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let (mut splitter, mut fields, mut id) =
            (Splitter::plain(text, ":"), Vec::new(), String::new());
        while let Some(line) = splitter.next(&mut fields) {
            if line.len() > 1 && !is_aside(line) {
                rows.begin(line);
                let read =
                    read_line(line, &fields, rows).and_then(|mut entry| entry.push(&mut id, rows));
                read.unwrap_or_else(|fault| rows.reject(fault));
            }
        }
    }
}

fn read_line<'a>(
    line: &'a str,
    fields: &[&'a str],
    rows: &mut Rows<'_>,
) -> Result<Entry<'a>, Fault> {
    let at = times_at(fields).ok_or_else(|| match fields.get(8..11) {
        Some(times) if fields.len() >= 43 => {
            Fault::value("submission, start and end time", &times.join(":"), "are not epoch times")
        }
        _ => Fault::new(format!("{} fields where Grid Engine has at least 43", fields.len())),
    })?;
    let number_at = (5..at - 2).rfind(|&at| digits(fields[at].as_bytes()).is_some());
    let number_at =
        number_at.ok_or_else(|| Fault::value("job_number", fields[5], "is not a number"))?;
    // From here on, by the numbers of the manual.
    let field = |number: usize| fields[at + number - 9];
    // The category may hold colons. After it come a number, a word and a number.
    let rest = &fields[at + TIMES_TO_CATEGORY..];
    let is_number = |field: &str| parse_real(field).is_some();
    let is_task =
        |field: &str| field == "NONE" || !(field.contains([' ', ',', '=']) || is_number(field));
    let after = (1..rest.len() - 2)
        .find(|&at| is_task(rest[at + 1]) && is_number(rest[at]) && is_number(rest[at + 2]));
    let after =
        after.ok_or_else(|| Fault::new("no iow, pe_taskid and maxvmem follow the category"))?;

    let mut entry =
        Entry { host: named(fields[1]), pe_task: named(rest[after + 1]), ..Entry::default() };
    entry.category = named(spanning(line, rest[0], rest[after - 1]));
    entry.max_vmem = parse_real(rest[after + 2]);
    (entry.number, entry.task, entry.failed) =
        (parse_integer(fields[number_at]), parse_integer(field(36)), parse_integer(field(12)));
    let job = &mut entry.job;
    job.submit_time = epoch_field("submission_time", field(9))?;
    job.start_time = epoch_field("start_time", field(10))?;
    job.end_time = epoch_field("end_time", field(11))?;
    (job.queue, job.group_name, job.user_name) =
        (named(fields[0]), named(fields[2]), named(fields[3]));
    job.name = filled(spanning(line, fields[4], fields[number_at - 1]));
    job.account =
        account(named(field(32)), named(spanning(line, fields[number_at + 1], fields[at - 2])));
    job.cores = Some(
        parse_real(field(35)).ok_or_else(|| Fault::value("slots", field(35), "is not a number"))?,
    );
    let mut real = |name, number| match field(number) {
        "0" => Some(0.0),
        text => rows.optional(name, text, parse_real),
    };
    (job.priority, job.cpu_used_s) = (real("priority", 8), real("cpu", 37));
    (job.ru_utime, job.ru_stime) = (real("ru_utime", 15), real("ru_stime", 16));
    let mut count = |name, number| real(name, number).map(|count| count as i64);
    (job.exit_code, job.ru_maxrss) = (count("exit_status", 13), count("ru_maxrss", 17));
    (job.ru_minflt, job.ru_majflt, job.ru_nswap) =
        (count("ru_minflt", 22), count("ru_majflt", 23), count("ru_nswap", 24));
    (job.ru_inblock, job.ru_oublock) = (count("ru_inblock", 25), count("ru_oublock", 26));
    (job.ru_msgsnd, job.ru_msgrcv) = (count("ru_msgsnd", 27), count("ru_msgrcv", 28));
    Ok(entry)
}

/// `sge` is the account of every job that names none.
fn account<'a>(project: Option<&'a str>, account: Option<&'a str>) -> Option<&'a str> {
    project.or(account.filter(|&account| account != "sge"))
}

object!(Line<'a> {
    job_number, task_number, job_name, owner, group, account, project, qname, hostname, slots, priority,
    submission_time, start_time, end_time, failed, exit_status, category,
    #[serde(alias = "pe_task_id")] pe_taskid,
    usage: Usages<'a>,
});
object!(Usages<'a> { rusage: Rusage<'a>, #[serde(alias = "eusage")] usage: Usage<'a> });
object!(Rusage<'a> { ru_utime, ru_stime, ru_maxrss, ru_minflt, ru_majflt, ru_nswap, ru_inblock, ru_oublock, ru_msgsnd, ru_msgrcv });
object!(Usage<'a> { cpu, maxvmem, maxrss });

impl Objects for JsonLines {
    fn read<'a>(&self, objects: impl Iterator<Item = &'a str>, rows: &mut Rows<'_>) {
        let mut id = String::new();
        rows.each(objects, |object, rows| {
            read_object(&mut json::parse(object)?, rows)?.push(&mut id, rows)
        });
    }
}

fn read_object<'a>(line: &'a mut Line<'_>, rows: &mut Rows<'_>) -> Result<Entry<'a>, Fault> {
    let Usages { rusage, usage } = line.usage.take().unwrap_or_default();
    let (rusage, usage) = (rusage.unwrap_or_default(), usage.unwrap_or_default());
    let name = |value: &'a Loose<'_>| value.text().and_then(named);
    let mut entry =
        Entry { host: name(&line.hostname), pe_task: name(&line.pe_taskid), ..Entry::default() };
    (entry.category, entry.max_vmem) = (name(&line.category), usage.maxvmem.number());
    entry.number = Some(
        line.job_number
            .integer()
            .ok_or_else(|| Fault::new("job_number is missing or not a number"))?,
    );
    (entry.task, entry.failed) = (line.task_number.integer(), line.failed.integer());
    let job = &mut entry.job;
    job.submit_time = line.submission_time.time(Moment::Submit, "submission_time", rows)?;
    job.start_time = line.start_time.time(Moment::Start, "start_time", rows)?;
    job.end_time = line.end_time.time(Moment::End, "end_time", rows)?;
    (job.queue, job.group_name, job.user_name) =
        (name(&line.qname), name(&line.group), name(&line.owner));
    (job.name, job.account) =
        (line.job_name.text(), account(name(&line.project), name(&line.account)));
    (job.cores, job.priority) =
        (line.slots.amount("slots", rows), line.priority.amount("priority", rows));
    (job.exit_code, job.cpu_used_s) = (line.exit_status.integer(), usage.cpu.amount("cpu", rows));
    job.mem_used_mib = usage.maxrss.number().filter(|&bytes| bytes > 0.0).map(|bytes| bytes * BYTE);
    (job.ru_utime, job.ru_stime, job.ru_maxrss) =
        (rusage.ru_utime.number(), rusage.ru_stime.number(), rusage.ru_maxrss.integer());
    (job.ru_minflt, job.ru_majflt, job.ru_nswap) =
        (rusage.ru_minflt.integer(), rusage.ru_majflt.integer(), rusage.ru_nswap.integer());
    (job.ru_inblock, job.ru_oublock) = (rusage.ru_inblock.integer(), rusage.ru_oublock.integer());
    (job.ru_msgsnd, job.ru_msgrcv) = (rusage.ru_msgsnd.integer(), rusage.ru_msgrcv.integer());
    Ok(entry)
}

impl<'a> Entry<'a> {
    fn push<'t: 'a>(&mut self, id: &'a mut String, rows: &mut Rows<'t>) -> Result<(), Fault> {
        if self.pe_task.is_some() {
            rows.tally.steps += 1;
            return Ok(());
        }
        let job = &mut self.job;
        if job.arrival_time().is_none() {
            rows.tally.not_jobs += 1;
            rows.note(Note::NoTimes);
            return Ok(());
        }
        job.phase = if job.start_time.is_some() { Phase::Ran } else { Phase::NeverStarted };
        job.array_index = self.task.filter(|&task| task > 0);
        id.clear();
        id.push_str(itoa::Buffer::new().format(self.number.unwrap_or(0)));
        if let Some(task) = job.array_index {
            let _ = write!(id, ".{task}");
        }
        job.job_id = self.number.map(|_| id.as_str());
        job.cores = job.cores.filter(|&slots| slots > 0.0);
        // The host is only the first of a parallel job's.
        if job.cores == Some(1.0) {
            (job.node_list, job.nodes) = (self.host, Some(1));
        }
        let resident = job.ru_maxrss.map(|kib| kib as f64 * KIB).filter(|&mib| mib > 0.0);
        job.mem_used_mib = job
            .mem_used_mib
            .or(resident)
            .or(self.max_vmem.filter(|&bytes| bytes > 0.0).map(|bytes| bytes * BYTE));
        job.resource_request = self.category;
        read_limits(self.category.unwrap_or_default(), job, rows);
        let run = job.end_time.zip(job.start_time).map(|(end, start)| to_seconds(end - start));
        job.state = match self.failed {
            Some(0) | None => job.exit_code.map(by_exit_code),
            Some(24 | 25) => Some(state::REQUEUED),
            Some(_) if job.time_limit_s.is_some() && run >= job.time_limit_s => {
                Some(state::TIMEOUT)
            }
            Some(_) => Some(state::FAILED),
        };
        rows.push(job)
    }
}

/// Reads `-l h_rt=3600,h_vmem=2G,gpu=1` from a category. Memory is asked for each slot.
fn read_limits(category: &str, job: &mut Record<'_>, rows: &mut Rows<'_>) {
    let Some(list) = parts(category, b' ').skip_while(|&word| word != "-l").nth(1) else { return };
    let (mut reserved, mut limit) = (None, None);
    for (key, value) in parts(list, b',')
        .filter_map(|term| split_once(term, b'='))
        .filter(|&(_, value)| value != "INFINITY")
    {
        match key {
            "h_rt" => job.time_limit_s = rows.optional(key, value, parse_duration).map(to_seconds),
            "m_mem_free" | "mem_free" | "virtual_free" | "h_rss" => {
                reserved = rows.optional(key, value, |size| parse_size_mib(size, BYTE))
            }
            "h_vmem" | "h_data" => {
                limit = rows.optional(key, value, |size| parse_size_mib(size, BYTE))
            }
            "gpu" | "gpus" | "ngpus" => job.gpus = rows.optional(key, value, parse_real),
            "exclusive" | "excl" => {
                job.exclusive = Some(value.eq_ignore_ascii_case("true") || value == "1")
            }
            _ => {}
        }
    }
    job.mem_mib = reserved.or(limit).zip(job.cores).map(|(each, slots)| each * slots);
}
