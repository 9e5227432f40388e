//! The output of `qstat -f`: a line `Job Id: 7.server`, and then `name = value` for each attribute.

use super::attributes::PbsAttributes;
use super::job::{PbsBuffers, is_array, push_job};
use crate::job::{Micros, Phase, Record, parse_duration, state};
use crate::logs::decode::arrays::count_tasks;
use crate::logs::decode::head::{DetectedLog, Detection, LogHead};
use crate::logs::decode::reader::{FormatReader, PieceBoundary, PiecePosition};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::decode::times::TimeField;
use crate::logs::decode::values::non_empty;
use crate::logs::error::LogError;
use crate::logs::format::Format;
use crate::logs::reject::RecordError;
use crate::logs::text::split::{self, as_text, is_blank_or_comment, split_once, trim};

const JOB_ID: &str = "Job Id:";

struct QstatTextReader;

pub(crate) fn detect(head: &LogHead<'_>) -> Detection {
    if trim(head.text)
        .trim_start_matches("<?xml version=\"1.0\"?>")
        .trim_start()
        .starts_with("<Data><Job>")
    {
        return Err(LogError::not_a_log(
            "the XML of Torque's qstat -x; save the output of qstat -f -t instead",
        ));
    }
    let looks_right = head.sample().take(5).any(|line| job_id(line).is_some())
        && head.text.contains("job_state = ");
    let is_qstat = head.is_named_or(Format::Qstat, looks_right);
    Ok(is_qstat.then(|| DetectedLog::new(Format::Qstat, QstatTextReader)))
}

/// The id in the line with which a job begins.
fn job_id(line: &str) -> Option<&str> {
    line.trim_start_matches(' ').strip_prefix(JOB_ID).map(trim)
}

impl FormatReader for QstatTextReader {
    fn read(&self, text: &str, _: PiecePosition, rows: &mut LogRowBuilder<'_>) {
        let records = split::records(text, |line| job_id(line).is_some());
        let records = records.filter(|record| !split::lines(record).all(is_blank_or_comment));
        let id_of = |record| job_id(split::lines(record).next()?);
        read_jobs(records, id_of, unwrap_lines, None, rows);
    }

    fn boundary(&self, bytes: &[u8], _: PiecePosition) -> PieceBoundary {
        let mut starts = split::lines_backwards(bytes)
            .filter_map(|(start, line)| Some((start, is_array(job_id(&as_text(line))?))))
            .peekable();
        // An array stays with the job after it.
        while let Some((start, _)) = starts.next() {
            if starts.peek().is_none_or(|&(_, is_array)| !is_array) {
                return Ok(Some(start));
            }
        }
        Ok(None)
    }
}

/// Writes each attribute on one line. qstat continues a long value on lines that begin with a tab.
fn unwrap_lines(record: &str, attributes: &mut String) -> Result<(), RecordError> {
    for line in split::lines(record).skip(1).map(str::trim_ascii_end) {
        // In text that was copied from a terminal, the tab is eight blanks.
        let after_blanks = || line.strip_prefix("        ").filter(|more| !more.contains(" ="));
        let more = line.strip_prefix('\t').or_else(after_blanks);
        attributes.extend(more.map_or(["\n", line], |more| ["", more]));
    }
    Ok(())
}

/// Reads jobs in either layout. `write_attributes` writes a line `name = value` for each attribute
/// of a record, and `dumped` is when qstat ran.
pub(super) fn read_jobs<'a>(
    records: impl Iterator<Item = &'a str>,
    id_of: impl Fn(&'a str) -> Option<&'a str>,
    write_attributes: impl Fn(&str, &mut String) -> Result<(), RecordError>,
    dumped: Option<Micros>,
    rows: &mut LogRowBuilder<'_>,
) {
    let (mut records, mut lines, mut buffers) =
        (records.peekable(), String::new(), PbsBuffers::default());
    while let Some(record) = records.next() {
        rows.begin(record);
        let next = records.peek().and_then(|next| id_of(next));
        let mut read = || {
            let id = id_of(record).ok_or_else(|| RecordError::new("the text has no job id"))?;
            // Under `-t`, an array is followed by its tasks, whose rows stand for it.
            let number = |id| split_once(id, b'[').map(|(number, _)| number);
            if is_array(id)
                && next.is_some_and(|next| !is_array(next) && number(next) == number(id))
            {
                rows.counts.not_jobs += 1;
                return Ok(());
            }
            lines.clear();
            write_attributes(record, &mut lines)?;
            QstatJob::new(&lines).push(id, dumped, &mut buffers, rows)
        };
        read().unwrap_or_else(|error| rows.reject(error));
    }
}

/// A job's attributes, with those that the accounting log does not have.
#[derive(Default)]
struct QstatJob<'a> {
    attributes: PbsAttributes<'a>,
    state: &'a str,
    owner: &'a str,
    modified: &'a str,
    holds: &'a str,
    comment: &'a str,
    indices: &'a str,
}

impl<'a> QstatJob<'a> {
    fn new(lines: &'a str) -> Self {
        let mut job = Self::default();
        for (name, value) in split::lines(lines).filter_map(|line| split_once(line, b'=')) {
            let (attributes, value) = (&mut job.attributes, trim(value));
            match trim(name) {
                "job_state" => job.state = value,
                "Job_Owner" => job.owner = split_once(value, b'@').map_or(value, |(user, _)| user),
                "mtime" => job.modified = value,
                "Hold_Types" => job.holds = value,
                "comment" => job.comment = value,
                "array_indices_submitted" | "job_array_request" => job.indices = value,
                "Job_Name" => attributes.name = value,
                "euser" => attributes.user = value,
                "egroup" => attributes.group = value,
                "Account_Name" => attributes.account = value,
                "stime" | "start_time" => attributes.start = value,
                "obittime" | "comp_time" => attributes.end = value,
                "exit_status" => attributes.exit = value,
                name => attributes.set(name, value),
            }
        }
        job.attributes.user = non_empty(job.attributes.user).unwrap_or(job.owner);
        job
    }

    fn push(
        &self,
        id: &str,
        dumped: Option<Micros>,
        buffers: &mut PbsBuffers,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        let mut job = Record::default();
        (job.phase, job.state) = match self.state {
            // The job was moved to another server, which lists it.
            "M" => {
                rows.counts.not_jobs += 1;
                return Ok(());
            }
            "Q" | "H" | "W" | "T" => (Phase::Live, Some(state::PENDING)),
            "R" | "E" | "B" => (Phase::Live, Some(state::RUNNING)),
            "S" | "U" => (Phase::Live, Some(state::SUSPENDED)),
            "F" | "C" | "X" => (Phase::Ran, None),
            other => return Err(RecordError::value("job_state", other, "is not a state of PBS")),
        };
        let mut attributes = self.attributes.clone();
        if job.state == Some(state::PENDING) {
            job.pending_reason = self.pending_reason();
            // What a requeued job still shows of its last run.
            (attributes.hosts, attributes.vnodes, attributes.exit) = ("", "", "");
            (attributes.cpu_used, attributes.mem_used) = ("", "");
        }
        if is_array(id) {
            let (ranges, limit) = split_once(self.indices, b'%').unwrap_or((self.indices, ""));
            attributes.array_limit = non_empty(limit).unwrap_or(attributes.array_limit);
            let tasks = count_tasks(ranges).filter(|_| job.state == Some(state::PENDING));
            job.array_tasks = Some(tasks.ok_or_else(|| {
                RecordError::new("the tasks of the array are not listed; run qstat with -t")
            })?);
        }
        self.read_times(dumped, &mut job, rows)?;
        push_job(id, &attributes, &mut job, &mut Vec::new(), buffers, rows)
    }

    fn read_times(
        &self,
        dumped: Option<Micros>,
        job: &mut Record<'_>,
        rows: &mut LogRowBuilder<'_>,
    ) -> Result<(), RecordError> {
        let attributes = &self.attributes;
        // `etime` is read second, so that a change of the clocks is resolved for it.
        job.begin_time =
            rows.time(TimeField::Eligible, "Execution_Time", attributes.begin).ok().flatten();
        job.eligible_time =
            rows.time(TimeField::Eligible, "etime", attributes.eligible).ok().flatten();
        let created = non_empty(attributes.created).unwrap_or(attributes.queued);
        job.submit_time = rows.time(TimeField::Submit, "ctime", created)?;
        if job.state == Some(state::PENDING) {
            job.as_of_time = dumped;
            return Ok(());
        }
        job.start_time = rows.time(TimeField::Start, "stime", attributes.start)?;
        let run = parse_duration(attributes.run_time);
        if job.phase == Phase::Live {
            rows.resolve_clock_change(job, None);
            job.as_of_time = job.start_time.zip(run).map(|(start, run)| start + run).or(dumped);
            return Ok(());
        }
        let is_placed = !(attributes.hosts.is_empty() && attributes.vnodes.is_empty());
        if !is_placed && run.is_none() && (job.start_time.is_none() || attributes.exit.is_empty()) {
            (job.phase, job.start_time) = (Phase::NeverStarted, None);
        }
        job.end_time = rows.time(TimeField::End, "obittime", attributes.end)?;
        // Older versions of PBS Pro give no end. A finished job was last modified when it ended.
        if job.end_time.is_none() && (job.start_time.is_none() || run.is_none()) {
            job.end_time = rows.time(TimeField::End, "mtime", self.modified)?;
        }
        rows.resolve_clock_change(job, run);
        match (job.start_time, job.end_time, run) {
            (Some(start), None, Some(run)) => job.end_time = Some(start + run),
            (None, Some(end), Some(run)) => job.start_time = Some(end - run),
            (None, ..) if job.phase == Phase::Ran => {
                return Err(RecordError::new("the job has an exec_host but no start time"));
            }
            _ => {}
        }
        Ok(())
    }

    fn pending_reason(&self) -> Option<&'a str> {
        // PBS itself holds a job until the jobs that it depends on have ended.
        let has_dependency =
            self.attributes.depend.contains("after") || self.attributes.depend.starts_with("on:");
        match self.state {
            "H" if self.holds.contains('u') => Some("JobHeldUser"),
            "H" if has_dependency && !self.holds.contains(['o', 'p']) => Some("Dependency"),
            "H" if self.holds.contains('o') => Some("JobHeldAdmin"),
            "H" if self.holds.contains('a') => Some("JobArrayTaskLimit"),
            "H" => Some(state::HELD),
            "W" => Some("BeginTime"),
            _ => non_empty(self.comment),
        }
    }
}
