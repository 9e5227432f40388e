//! The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job.

use jiff::tz::TimeZone;

use crate::job::duration::from_seconds;
use crate::job::instant::{self, ParsedTime, from_epoch};
use crate::job::number::parse_real;
use crate::job::size::KIB;
use crate::job::{Micros, Phase, Record, SECOND, state};
use crate::logs::decode::head::{DetectedLog, Detection, LogHead};
use crate::logs::decode::reader::{FormatReader, PieceBoundary, PiecePosition};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::format::Format;
use crate::logs::machine_size::MachineSize;
use crate::logs::notes::{LogNote, NullCause};
use crate::logs::reject::RecordError;
use crate::logs::text::byte_positions::BytePositions;
use crate::logs::text::split::{self, as_text, is_blank_or_comment};

const FIELDS: usize = 18;
const STATUS: usize = 10;

struct SwfReader {
    /// Whether the jobs at the top of the log have more than [`FIELDS`] fields. If they do not, a
    /// longer line is damaged.
    has_extra_fields: bool,
    /// The header line that gives the time from which the jobs' times count.
    origin_key: &'static str,
    /// The zone of that time, if it is a date with no offset.
    zone: Option<TimeZone>,
}

pub(super) fn detect(head: &LogHead<'_>) -> Detection {
    let lines = || split::lines(head.whole_lines()).map(str::trim_ascii);
    let is_longer = |line: &str| line.split_ascii_whitespace().nth(FIELDS).is_some();
    let is_job = |line: &str| {
        let numbers: Vec<_> =
            line.split_ascii_whitespace().take(FIELDS).map_while(parse_real).collect();
        numbers.len() == FIELDS && (!is_longer(line) || (-1.0..=5.0).contains(&numbers[STATUS]))
    };
    let jobs: Vec<_> = lines()
        .filter(|line| !line.starts_with(';') && !is_blank_or_comment(line))
        .take(20)
        .collect();
    let header = |key| lines().find_map(|line| header_value(line, key));
    let has_header = lines().next().is_some_and(|line| line.starts_with(';')) || jobs.is_empty();
    let looks_right = (has_header
        && header("UnixStartTime").or_else(|| header("MaxProcs")).is_some())
        || (!jobs.is_empty() && 2 * jobs.iter().filter(|line| is_job(line)).count() >= jobs.len());
    if !head.is_named_or(Format::Swf, looks_right) {
        return Ok(None);
    }
    let size = |key| first_number(header(key)?).filter(|size| (1.0..=1e12).contains(size));
    let machine =
        MachineSize { cores: size("MaxProcs"), nodes: size("MaxNodes").map(|nodes| nodes as u64) };
    let zone = header("TimeZoneString").and_then(|name| TimeZone::get(name).ok());
    let has_only_date = header("UnixStartTime").is_none() && header("StartTime").is_some();
    let reader = SwfReader {
        has_extra_fields: 2 * jobs.iter().filter(|line| is_longer(line)).count() >= jobs.len(),
        origin_key: if has_only_date { "StartTime" } else { "UnixStartTime" },
        zone: zone.or_else(|| head.options.timezone.clone()),
    };
    Ok(Some(DetectedLog { machine, ..DetectedLog::new(Format::Swf, reader) }))
}

/// The value of a header line such as `; MaxNodes: 338 (batch partition)`.
fn header_value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (name, value) = line.trim_ascii().strip_prefix(';')?.split_once(':')?;
    name.trim().eq_ignore_ascii_case(key).then(|| value.trim())
}

fn first_number(value: &str) -> Option<f64> {
    parse_real(value.split_whitespace().next()?)
}

/// Whether a status marks a partial run of a job that was checkpointed or swapped out.
fn is_partial_run(status: &str) -> bool {
    matches!(status, "2" | "3" | "4")
}

impl SwfReader {
    /// The origin that a header line sets, and the note that it calls for.
    fn origin_in(&self, line: &str) -> Option<(Micros, Option<LogNote>)> {
        let value = header_value(line, self.origin_key)?;
        let epoch = || Some((from_epoch(first_number(value)?, SECOND as f64)?, None));
        let origin = match written_date(value) {
            Some(ParsedTime::Utc(instant)) => Some((instant, None)),
            Some(ParsedTime::Local(local)) => match &self.zone {
                Some(zone) => instant::civil(local)
                    .and_then(|local| zone.to_timestamp(local).ok())
                    .map(|instant| (instant.as_microsecond(), None)),
                None => Some((local, Some(LogNote::ZoneAssumed))),
            },
            // A number before a clock time is a part of a date.
            None => epoch().filter(|&(origin, _)| origin > 10_000 * SECOND || !value.contains(':')),
        };
        origin.or(Some((0, Some(LogNote::StartTimeUnreadable))))
    }
}

/// Reads a date such as `Tue Mar 12 09:30:00 +07 2019`. An abbreviation such as `CST` may stand for
/// several zones, so a date that has one is read as a local time.
fn written_date(value: &str) -> Option<ParsedTime> {
    let read = |text: &str| {
        let readings = instant::readings(text);
        readings
            .day_first
            .xor(readings.month_first)
            .or(readings.day_first.filter(|&one| Some(one) == readings.month_first))
    };
    read(value).or_else(|| {
        let mut words: Vec<_> = value.split_whitespace().collect();
        let zone = words.iter().position(|word| word.contains(':'))? + 1;
        words.get(zone).filter(|word| word.bytes().all(|byte| byte.is_ascii_uppercase()))?;
        words.remove(zone);
        read(&words.join(" "))
    })
}

impl FormatReader for SwfReader {
    fn read(&self, text: &str, position: PiecePosition, rows: &mut LogRowBuilder<'_>) {
        let mut origin = position.carried.unwrap_or(0);
        let (mut fields, mut count) = ([""; FIELDS + 1], 0);
        let mut dependency = String::new();
        let (mut line_start, mut start) = (0, 0);
        // The id of the job whose summary line covers the partial runs that follow it.
        let mut summary_id = None;
        for at in BytePositions::new(text.as_bytes(), *b" \t\r\n").chain([text.len()]) {
            if at > start {
                fields[count.min(FIELDS)] = &text[start..at];
                count += 1;
            }
            start = at + 1;
            if text.as_bytes().get(at).is_some_and(|&byte| byte != b'\n') {
                continue;
            }
            let line = text[std::mem::replace(&mut line_start, start)..at].trim_ascii_end();
            let is_job = count == FIELDS || (count > FIELDS && self.has_extra_fields);
            let partial = is_job && is_partial_run(fields[STATUS]);
            if !partial {
                summary_id = is_job.then_some(fields[0]);
            }
            match std::mem::take(&mut count) {
                0 => {}
                _ if fields[0].starts_with(';') => {
                    if let Some((new, note)) = self.origin_in(line) {
                        origin = new;
                        rows.begin(line);
                        note.into_iter().for_each(|note| rows.note(note));
                    }
                }
                _ if is_blank_or_comment(fields[0]) => {}
                _ if partial && summary_id == Some(fields[0]) => rows.counts.steps += 1,
                count => {
                    rows.begin(line);
                    if is_job && count > FIELDS {
                        rows.note(LogNote::ExtraFieldsSkipped);
                    }
                    let read = match is_job {
                        true => read_job(&fields, origin, &mut dependency, rows),
                        false => {
                            Err(RecordError::new(format!("{count} fields where SWF has {FIELDS}")))
                        }
                    };
                    read.unwrap_or_else(|error| rows.reject(error));
                }
            }
        }
    }

    fn boundary(&self, bytes: &[u8], _: PiecePosition) -> PieceBoundary {
        let continues_job = |line: &str| {
            let fields = line.split([' ', '\t', '\r']).filter(|field| !field.is_empty());
            fields.take(FIELDS).nth(STATUS).is_some_and(is_partial_run)
        };
        let last = split::lines_backwards(bytes).find(|(_, line)| !continues_job(&as_text(line)));
        Ok(last.map(|(start, _)| start))
    }

    /// Traces that were joined end to end each have their own origin.
    fn carry_over(&self, bytes: &[u8]) -> Option<i64> {
        let last_comment = memchr::memrchr(b';', bytes)?;
        let end = memchr::memchr(b'\n', &bytes[last_comment..])
            .map_or(bytes.len(), |at| last_comment + at + 1);
        split::lines_backwards(&bytes[..end])
            .find_map(|(_, line)| Some(self.origin_in(&as_text(line))?.0))
    }
}

#[inline(always)]
fn known(field: &str) -> Option<&str> {
    (!field.starts_with('-')).then_some(field)
}

#[inline(always)]
fn required(name: &str, field: &str) -> Result<Option<f64>, RecordError> {
    if field == "-1" {
        return Ok(None);
    }
    let number =
        parse_real(field).ok_or_else(|| RecordError::value(name, field, "is not a number"))?;
    Ok((number >= 0.0).then_some(number))
}

#[inline(always)]
fn seconds(name: &str, field: &str) -> Result<Option<Micros>, RecordError> {
    let micros = |seconds| {
        from_seconds(seconds).ok_or_else(|| RecordError::value(name, field, "is too long"))
    };
    required(name, field)?.map(micros).transpose()
}

fn read_job(
    fields: &[&str; FIELDS + 1],
    origin: Micros,
    dependency: &mut String,
    rows: &mut LogRowBuilder<'_>,
) -> Result<(), RecordError> {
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
        preceding,
        ..,
    ] = *fields;
    let submit = seconds("submit time", submit)?
        .ok_or_else(|| RecordError::value("submit time", submit, "is unknown"))?;
    let (wait, run) = (seconds("wait time", wait)?, seconds("run time", run)?);
    let allocated = required("allocated processors", held)?;
    let mut amount = |name, field| rows.optional(name, known(field)?, parse_real);
    let positive = |amount: &f64| *amount > 0.0;

    let mut job = Record::default();
    job.req_cores = amount("requested processors", asked).filter(positive);
    job.cores = allocated.filter(positive).or(job.req_cores);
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
    if let Some(preceding) = known(preceding).filter(|&id| id != "0") {
        dependency.clear();
        dependency.extend(["afterany:", preceding]);
        job.dependency = Some(dependency);
    }
    let ran = match allocated {
        Some(cores) => cores > 0.0,
        // Traces also give a run time of 0 to a job that was cancelled while it waited.
        None if run.is_none() || (run == Some(0) && job.state != Some(state::COMPLETED)) => false,
        None if job.cores.is_some() => {
            rows.note(LogNote::RequestAsAllocation);
            true
        }
        None => {
            rows.count_null("allocated processors", held, NullCause::Placeholder);
            false
        }
    };
    match run.filter(|_| ran) {
        Some(run) => job.end_time = Some(origin + submit + wait.unwrap_or(0) + run),
        None => (job.phase, job.end_time) = (Phase::NeverStarted, job.start_time),
    }
    rows.push(&mut job)
}
