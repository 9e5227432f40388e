//! The output of `qacct -j`: a line of `=`, and then a `name value` line for each field of a record.

use super::job::{GridEngineJob, account, name_or_none};
use super::tasks::{GridEngineRows, RecordOwner, last_cut};
use crate::job::instant::{self, ParsedTime};
use crate::job::number::{parse_integer, parse_real};
use crate::job::size::BYTE;
use crate::job::{DAY, Micros, parse_size_mib};
use crate::logs::decode::head::{DetectedLog, Detection, LogHead};
use crate::logs::decode::reader::{FormatReader, PieceBoundary, PiecePosition};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::decode::times::TimeField;
use crate::logs::decode::values::non_empty;
use crate::logs::format::Format;
use crate::logs::reject::RecordError;
use crate::logs::text::split::{self, split_once, trim};

struct QacctReader;

pub(crate) fn detect(head: &LogHead<'_>) -> Detection {
    let has = |name| head.sample().any(|line| split_field(line).0 == name);
    let looks_right = has("qname") && has("jobnumber") && has("qsub_time");
    let is_qacct = head.is_named_or(Format::Qacct, looks_right);
    Ok(is_qacct.then(|| DetectedLog::new(Format::Qacct, QacctReader)))
}

fn begins_record(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"=====")
}

fn split_field(line: &str) -> (&str, &str) {
    let line = trim(line);
    split_once(line, b' ').map_or((line, ""), |(name, value)| (name, value.trim_ascii_start()))
}

impl FormatReader for QacctReader {
    fn read(&self, text: &str, _: PiecePosition, rows: &mut LogRowBuilder<'_>) {
        let records = split::records(text, |line| begins_record(line.as_bytes()));
        let mut jobs = GridEngineRows::default();
        rows.each(records.filter(|record| !trim(record).is_empty()), |record, rows| {
            match read_record(record, rows)? {
                Some(mut job) => jobs.add(record, &mut job, rows)?,
                None => rows.counts.not_jobs += 1,
            }
            Ok(())
        });
        jobs.finish(rows);
    }

    fn boundary(&self, bytes: &[u8], _: PiecePosition) -> PieceBoundary {
        let mut starts = split::lines_backwards(bytes)
            .filter(|&(start, line)| start == 0 || begins_record(line))
            .map(|(start, _)| start);
        // The last record may go on after `bytes`.
        let Some(mut end) = starts.next() else { return Ok(None) };
        let records = starts.map(|start| (end, &bytes[start..std::mem::replace(&mut end, start)]));
        Ok(last_cut(records, |text, rows| Some(RecordOwner::of(&read_record(text, rows).ok()??))))
    }
}

/// Reads one record. `None` is text with no field of a job, such as the totals after the last one.
fn read_record<'a>(
    text: &'a str,
    rows: &mut LogRowBuilder<'_>,
) -> Result<Option<GridEngineJob<'a>>, RecordError> {
    let mut record = GridEngineJob::default();
    let (mut project, mut named_account, mut times) = (None, None, 0);
    for (name, value) in split::lines(text).map(split_field) {
        let job = &mut record.job;
        // An explanation may follow a code, as in `137 (Killed)`.
        let code = |value: &str| parse_integer(value.split([' ', ':']).next()?);
        let seconds = |value: &str| parse_real(value.strip_suffix('s').unwrap_or(value));
        let bytes = |value: &str| Some(parse_size_mib(value, BYTE)? / BYTE);
        match name {
            "qname" => job.queue = name_or_none(value),
            "hostname" => record.host = name_or_none(value),
            "group" => job.group_name = name_or_none(value),
            "owner" => job.user_name = name_or_none(value),
            "project" => project = name_or_none(value),
            "account" => named_account = name_or_none(value),
            "jobname" => job.name = non_empty(value),
            "jobnumber" if record.number.is_some() => {
                return Err(RecordError::new("two jobs have no line of = between them"));
            }
            "jobnumber" => record.number = parse_integer(value),
            "taskid" => record.task = parse_integer(value),
            "pe_taskid" => record.pe_task = name_or_none(value).filter(|&id| id != "undefined"),
            "priority" => job.priority = rows.optional(name, value, parse_real),
            "qsub_time" => job.submit_time = time(TimeField::Submit, name, value, rows)?,
            "start_time" => job.start_time = time(TimeField::Start, name, value, rows)?,
            "end_time" => job.end_time = time(TimeField::End, name, value, rows)?,
            "slots" => job.cores = rows.optional(name, value, parse_real),
            "failed" => record.failed = rows.optional(name, value, code),
            "exit_status" => job.exit_code = rows.optional(name, value, code),
            "cpu" => job.cpu_used_s = rows.optional(name, value, seconds),
            "ru_utime" => job.ru_utime = rows.optional(name, value, seconds),
            "ru_stime" => job.ru_stime = rows.optional(name, value, seconds),
            // Son of Grid Engine prints this count of KiB as if it were one of bytes.
            "ru_maxrss" => {
                job.ru_maxrss = rows.optional(name, value, bytes).map(|kib| kib.round() as i64);
            }
            "ru_minflt" => job.ru_minflt = rows.optional(name, value, parse_integer),
            "ru_majflt" => job.ru_majflt = rows.optional(name, value, parse_integer),
            "ru_nswap" => job.ru_nswap = rows.optional(name, value, parse_integer),
            "ru_inblock" => job.ru_inblock = rows.optional(name, value, parse_integer),
            "ru_oublock" => job.ru_oublock = rows.optional(name, value, parse_integer),
            "ru_msgsnd" => job.ru_msgsnd = rows.optional(name, value, parse_integer),
            "ru_msgrcv" => job.ru_msgrcv = rows.optional(name, value, parse_integer),
            "maxrss" => record.max_rss = rows.optional(name, value, bytes),
            "maxvmem" => record.max_vmem = rows.optional(name, value, bytes),
            "category" => record.category = name_or_none(value).filter(|&it| it != "undefined"),
            "submit_cmd" | "submit_cmd_line" => record.command = name_or_none(value),
            _ => {}
        }
        times += usize::from(matches!(name, "qsub_time" | "start_time" | "end_time"));
    }
    record.job.account = account(project, named_account);
    match (record.number, times) {
        (Some(_), 3) => Ok(Some(record)),
        (None, 0) if record.job.queue.is_none() => Ok(None),
        _ => {
            Err(RecordError::new("the job lacks its jobnumber, qsub_time, start_time or end_time"))
        }
    }
}

/// A local time. qacct puts the month before the day, and prints no time as `-/-` or as the epoch.
fn time(
    field: TimeField,
    name: &str,
    text: &str,
    rows: &mut LogRowBuilder<'_>,
) -> Result<Option<Micros>, RecordError> {
    match instant::readings(text).month_first {
        Some(ParsedTime::Local(time)) if time.abs() < DAY => Ok(None),
        Some(time) => rows.resolve_time(field, time).map(Some),
        None if text == "-/-" => Ok(None),
        None => Err(RecordError::value(name, text, "is not a date and time")),
    }
}
