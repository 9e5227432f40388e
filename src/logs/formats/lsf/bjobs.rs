//! The output of `bjobs -json`: a list `RECORDS` of the fields that `-o` named, all as text.

use std::fmt::Write;

use jiff::Timestamp;

use super::job::{
    LsfBuffers, TERM_ORPHAN_SYSTEM, array_limit, dependency, read_hosts, slots_by_host, state_of,
};
use super::request::read_request;
use crate::job::duration::to_seconds;
use crate::job::instant::{self, ParsedTime};
use crate::job::number::{digits, parse_integer, parse_real};
use crate::job::{DAY, MINUTE, Micros, Phase, Record, parse_duration, state};
use crate::logs::decode::head::{DetectedLog, LogHead};
use crate::logs::decode::json::lists::{ObjectList, ObjectReader};
use crate::logs::decode::json::scanner::JobNesting;
use crate::logs::decode::json::value::{LooseValue, object, parse_json};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::decode::times::TimeField;
use crate::logs::decode::values::{is_missing, parse_size_with_unit, without_estimate_mark};
use crate::logs::format::Format;
use crate::logs::notes::LogNote;
use crate::logs::reject::RecordError;
use crate::logs::text::split::{parts, split_once};

struct BjobsReader {
    /// The latest that a clock in any zone shows now.
    now: Micros,
}

pub(crate) fn detect_objects(head: &LogHead<'_>, objects: &ObjectList) -> Option<DetectedLog> {
    let looks_right =
        objects.has("COMMAND") && objects.has("JOBS") && head.text.contains("\"bjobs\"");
    (looks_right && head.allows(Format::Bjobs) && head.options.map.is_none()).then(|| {
        let reader = BjobsReader { now: Timestamp::now().as_microsecond() + DAY };
        objects.detected_at(JobNesting::Member("RECORDS".to_owned()), Format::Bjobs, reader)
    })
}

object!(BjobsRecord<'a> {
    #[serde(rename = "ERROR")] error,
    #[serde(rename = "JOBID")] jobid,
    #[serde(rename = "JOBINDEX")] jobindex,
    #[serde(rename = "JOB_NAME")] job_name,
    #[serde(rename = "USER")] user,
    #[serde(rename = "USER_GROUP")] user_group,
    #[serde(rename = "QUEUE")] queue,
    #[serde(rename = "PROJ_NAME")] proj_name,
    #[serde(rename = "STAT")] stat,
    #[serde(rename = "EXIT_CODE")] exit_code,
    #[serde(rename = "EXIT_REASON")] exit_reason,
    #[serde(rename = "SUBMIT_TIME")] submit_time,
    #[serde(rename = "START_TIME")] start_time,
    #[serde(rename = "FINISH_TIME")] finish_time,
    #[serde(rename = "SPECIFIED_START_TIME")] specified_start_time,
    #[serde(rename = "RUN_TIME")] run_time,
    #[serde(rename = "RUNTIMELIMIT")] runtimelimit,
    #[serde(rename = "CPU_USED")] cpu_used,
    #[serde(rename = "MAX_MEM")] max_mem,
    #[serde(rename = "SLOTS")] slots,
    #[serde(rename = "NALLOC_SLOT")] nalloc_slot,
    #[serde(rename = "NREQ_SLOT")] nreq_slot,
    #[serde(rename = "MIN_REQ_PROC")] min_req_proc,
    #[serde(rename = "EXEC_HOST")] exec_host,
    #[serde(rename = "ALLOC_SLOT")] alloc_slot,
    #[serde(rename = "EFFECTIVE_RESREQ")] effective_resreq,
    #[serde(rename = "COMBINED_RESREQ")] combined_resreq,
    #[serde(rename = "DEPENDENCY")] dependency,
    #[serde(rename = "PEND_REASON")] pend_reason,
    #[serde(rename = "EXCLUSIVE")] exclusive,
    #[serde(rename = "SERVICE_CLASS", alias = "SLA")] service_class,
});

impl ObjectReader for BjobsReader {
    fn read<'a>(&self, objects: impl Iterator<Item = &'a str>, rows: &mut LogRowBuilder<'_>) {
        let mut buffers = LsfBuffers::default();
        rows.each(objects, |object, rows| self.read_job(&parse_json(object)?, &mut buffers, rows));
    }
}

/// A field's text. It is empty if bjobs had no value.
fn text<'a>(value: &'a LooseValue<'_>) -> &'a str {
    value.text().filter(|text| !is_missing(text)).unwrap_or_default()
}

/// The job's `STAT` as bjobs spells it, or an empty text if it has none that bjobs prints.
fn status(record: &BjobsRecord<'_>) -> &'static str {
    let known = "DONE EXIT RUN PEND PSUSP USUSP SSUSP WAIT FWD_PEND PROV UNKWN ZOMBI";
    let written = text(&record.stat).trim();
    known.split(' ').find(|word| word.eq_ignore_ascii_case(written)).unwrap_or_default()
}

fn name<'a>(value: &'a LooseValue<'_>) -> Option<&'a str> {
    value.text().filter(|&text| text != "-")
}

impl BjobsReader {
    fn read_job(
        &self,
        record: &BjobsRecord<'_>,
        buffers: &mut LsfBuffers,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        if record.error.text().is_some() {
            rows.counts.not_jobs += 1;
            rows.note(LogNote::ReportedError);
            return Ok(());
        }
        let mut job = Record::default();
        self.read_times(record, &mut job, rows)?;
        read_state(record, &mut job, rows);

        job.name = name(&record.job_name);
        let in_name = || digits(job.name?.strip_suffix(']')?.rsplit_once('[')?.1.as_bytes());
        job.array_index = record.jobindex.integer().or_else(in_name).filter(|&index| index > 0);
        job.array_limit = job.name.and_then(array_limit);
        if let Some(id) = record.jobid.integer() {
            buffers.id.clear();
            let _ = match job.array_index {
                Some(index) => write!(buffers.id, "{id}[{index}]"),
                None => write!(buffers.id, "{id}"),
            };
            job.job_id = Some(&buffers.id);
        } else {
            job.job_id = name(&record.jobid);
        }
        (job.user_name, job.group_name) = (name(&record.user), name(&record.user_group));
        (job.queue, job.account) = (name(&record.queue), name(&record.proj_name));
        job.qos = name(&record.service_class);
        job.exclusive = name(&record.exclusive).map(|flag| flag.starts_with(['Y', 'y']));
        job.dependency = rows.optional("DEPENDENCY", text(&record.dependency), |condition| {
            dependency(condition, &mut buffers.dependency)
        });
        job.time_limit_s = rows.optional("RUNTIMELIMIT", text(&record.runtimelimit), parse_limit);
        job.cpu_used_s =
            rows.optional("CPU_USED", text(&record.cpu_used), parse_seconds).map(to_seconds);
        job.mem_used_mib = rows
            .optional("MAX_MEM", text(&record.max_mem), parse_size_with_unit)
            .filter(|&mib| mib > 0.0);

        let list = |hosts| parts(hosts, b':').filter(|host| !host.is_empty()).collect::<Vec<_>>();
        let (hosts, allocated) = (list(text(&record.exec_host)), list(text(&record.alloc_slot)));
        let mut count =
            |field, value: &LooseValue<'_>| value.amount(field, rows).filter(|&count| count > 0.0);
        job.req_cores =
            count("NREQ_SLOT", &record.nreq_slot).or(count("MIN_REQ_PROC", &record.min_req_proc));
        let slots = count("SLOTS", &record.slots);
        let on_hosts = read_hosts(&hosts, &mut Vec::new(), &mut buffers.node_list, &mut job);
        let tasks = on_hosts.or(slots).or(job.req_cores);
        let held = Some(slots_by_host(&allocated).map(|(_, slots)| slots).sum())
            .filter(|&slots| slots > 0.0);
        job.cores = count("NALLOC_SLOT", &record.nalloc_slot).or(held).or(slots).or(tasks);
        let request =
            name(&record.effective_resreq).or(name(&record.combined_resreq)).unwrap_or_default();
        read_request(request, &hosts, tasks.unwrap_or(1.0), &mut buffers.licenses, &mut job, rows);
        rows.push(&mut job)
    }

    /// Reads the phase and the times. The times that lie ahead of a live job are estimates.
    fn read_times(
        &self,
        record: &BjobsRecord<'_>,
        job: &mut Record<'_>,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        let (start, finish) = (text(&record.start_time), text(&record.finish_time));
        let (has_started, has_ended) = match status(record) {
            "DONE" | "EXIT" => (true, true),
            "PEND" | "PSUSP" | "WAIT" | "FWD_PEND" => (false, false),
            "" => {
                return Err(RecordError::new(
                    "the job has no known STAT, so its times may be estimates",
                ));
            }
            _ => (true, false),
        };
        let mut latest = self.now;
        if has_ended {
            job.end_time = time(TimeField::End, "FINISH_TIME", finish, &mut latest, rows)?;
        }
        if has_started {
            job.start_time = time(TimeField::Start, "START_TIME", start, &mut latest, rows)?;
        }
        job.submit_time =
            time(TimeField::Submit, "SUBMIT_TIME", text(&record.submit_time), &mut latest, rows)?;
        // The earliest start is taken to be within a year of the submission.
        let (begin, mut latest) = (text(&record.specified_start_time), latest + 364 * DAY);
        job.begin_time =
            time(TimeField::Eligible, "SPECIFIED_START_TIME", begin, &mut latest, rows)
                .ok()
                .flatten();

        let run = rows.optional("RUN_TIME", text(&record.run_time), parse_seconds);
        if has_ended && matches!(record.start_time, LooseValue::Null) {
            let (end, run) = job.end_time.zip(run).ok_or_else(|| {
                RecordError::new("the job has no START_TIME, nor both FINISH_TIME and RUN_TIME")
            })?;
            job.start_time = (run > 0 || status(record) == "DONE").then_some(end - run);
        }
        job.phase = match job.start_time {
            _ if !has_ended => Phase::Live,
            Some(_) => Phase::Ran,
            None => Phase::NeverStarted,
        };
        rows.resolve_clock_change(job, run);
        job.eligible_time = match job.phase {
            Phase::Live if !has_started => None,
            Phase::NeverStarted => job.begin_time.min(job.end_time),
            _ => job.begin_time,
        };
        let (Some(start), Some(run)) = (job.start_time, run) else { return Ok(()) };
        // By default bjobs cuts its times to the minute, and only the run time has the seconds.
        let is_to_the_minute = finish.matches(':').count() == 1;
        match job.end_time {
            _ if !has_ended => job.as_of_time = Some(start + run),
            Some(end) if !is_to_the_minute || (end - start - run).abs() >= MINUTE => {
                rows.infer_suspension(job, run);
            }
            _ => job.end_time = Some(start + run),
        }
        Ok(())
    }
}

fn read_state<'a>(record: &'a BjobsRecord<'_>, job: &mut Record<'a>, rows: &mut LogRowBuilder<'_>) {
    let status = status(record);
    if job.phase != Phase::Live {
        let reason = exit_info(text(&record.exit_reason));
        job.state = Some(state_of(status == "DONE", reason, job.phase));
        let code = rows.optional("EXIT_CODE", text(&record.exit_code), parse_integer);
        job.exit_code =
            code.or((status == "DONE").then_some(0)).filter(|_| job.phase == Phase::Ran);
        if job.phase == Phase::NeverStarted && reason == Some(TERM_ORPHAN_SYSTEM) {
            job.eligible_time = job.end_time;
        }
        return;
    }
    job.state = Some(match status {
        "PEND" | "PSUSP" | "WAIT" | "FWD_PEND" => state::PENDING,
        "USUSP" | "SSUSP" => state::SUSPENDED,
        _ => state::RUNNING,
    });
    if job.state == Some(state::PENDING) {
        let reason = name(&record.pend_reason).map(|reason| reason.trim_end_matches(';'));
        let says = |words| reason.is_some_and(|reason| reason.contains(words));
        job.pending_reason = match status {
            "PSUSP" => Some(state::HELD),
            _ if says("never satisfied") => Some("DependencyNeverSatisfied"),
            _ if says("ependency condition") => Some("Dependency"),
            _ if says("specified start time") => Some("BeginTime"),
            _ if says("array has reached") => Some("JobArrayTaskLimit"),
            _ => reason,
        };
    }
}

/// The `exitInfo` of `lsb.acct` for a reason such as `TERM_OWNER: job killed by owner`.
fn exit_info(reason: &str) -> Option<i64> {
    Some(match split_once(reason, b':').map_or(reason, |(code, _)| code) {
        "TERM_PREEMPT" => 1,
        "TERM_RUNLIMIT" => 5,
        "TERM_DEADLINE" => 6,
        "TERM_FORCE_OWNER" => 8,
        "TERM_FORCE_ADMIN" => 9,
        "TERM_REQUEUE_OWNER" => 10,
        "TERM_REQUEUE_ADMIN" => 11,
        "TERM_CPULIMIT" => 12,
        "TERM_OWNER" => 14,
        "TERM_ADMIN" => 15,
        "TERM_MEMLIMIT" => 16,
        "TERM_SWAP" => 20,
        "TERM_BUCKET_KILL" => 23,
        "TERM_ORPHAN_SYSTEM" => TERM_ORPHAN_SYSTEM,
        _ => return None,
    })
}

/// `3600 second(s)`, or `01:00:00` under `-hms`.
fn parse_seconds(text: &str) -> Option<Micros> {
    parse_duration(text.strip_suffix(" second(s)").unwrap_or(text))
}

/// The seconds of a limit in minutes, `90.0/host`, or of `01:30:00` under `-hms`.
fn parse_limit(text: &str) -> Option<f64> {
    let limit = parts(text, b'/').next()?;
    parse_real(limit)
        .map(|minutes| minutes * 60.0)
        .or_else(|| parse_duration(limit).map(to_seconds))
}

/// Reads a local time such as `May  1 08:00:00 2024 L`, and makes it the new `latest`.
///
/// One with no year, such as `May  1 08:00`, is the last such time up to `latest`.
fn time(
    field: TimeField,
    name: &str,
    text: &str,
    latest: &mut Micros,
    rows: &mut LogRowBuilder<'_>,
) -> Result<Option<Micros>, RecordError> {
    if text.is_empty() {
        return Ok(None);
    }
    let date = without_estimate_mark(text);
    let local = |date: &str| match instant::readings(date).month_first? {
        ParsedTime::Local(time) => Some(time),
        ParsedTime::Utc(_) => None,
    };
    let last_word = date.rsplit(' ').next().unwrap_or_default();
    let has_year = !date.starts_with(char::is_alphabetic)
        || !last_word.contains(':')
        || date.split_whitespace().count() > 3;
    let time = if has_year {
        local(date)
    } else {
        rows.note(LogNote::YearAssumed);
        // An hour is allowed for the time that clocks repeat, and eight years for 29 February.
        let limit = *latest + 60 * MINUTE;
        let year = instant::civil(limit).map_or(0, |limit| limit.year());
        (year - 8..=year)
            .rev()
            .filter_map(|year| local(&format!("{date} {year}")))
            .find(|&time| time <= limit)
    };
    *latest = time.ok_or_else(|| RecordError::value(name, text, "is not a date and time"))?;
    rows.resolve_time(field, ParsedTime::Local(*latest)).map(Some)
}
