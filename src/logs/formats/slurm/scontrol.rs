//! `scontrol show job`: `Key=value` words, unquoted, on one line for each job or on several.

use std::fmt::Write;

use super::job::SlurmJob;
use super::values::{
    MemoryRequest, exit_code, is_exclusive, plain_dependency, time_among_iso, without_number,
};
use crate::job::duration::to_seconds;
use crate::job::number::{digits, parse_real};
use crate::job::{parse_duration, parse_size_mib, state};
use crate::logs::decode::arrays::task_limit;
use crate::logs::decode::head::{DetectedLog, Detection, LogHead};
use crate::logs::decode::reader::{FormatReader, PieceBoundary, PiecePosition};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::decode::states::{is_live, state_of};
use crate::logs::decode::times::TimeField;
use crate::logs::decode::tres::{Tres, TresExtras, count, gres_gpus};
use crate::logs::decode::values::non_empty;
use crate::logs::format::Format;
use crate::logs::reject::RecordError;
use crate::logs::text::split::{self, is_blank_or_comment, slice_spanning, split_once};

const OPENING: &str = "JobId=";
const NO_JOBS: &str = "No jobs in the system";

/// A key that is read.
#[derive(Clone, Copy, strum::EnumString, strum::IntoStaticStr, strum::EnumCount)]
#[allow(clippy::upper_case_acronyms)]
enum ScontrolKey {
    JobId,
    ArrayJobId,
    ArrayTaskId,
    ArrayTaskThrottle,
    #[strum(to_string = "HetJobId", serialize = "PackJobId")]
    HetJobId,
    #[strum(to_string = "HetJobOffset", serialize = "PackJobOffset")]
    HetJobOffset,
    JobName,
    UserId,
    GroupId,
    Priority,
    Account,
    QOS,
    JobState,
    Reason,
    Dependency,
    ExitCode,
    RunTime,
    TimeLimit,
    SubmitTime,
    EligibleTime,
    StartTime,
    EndTime,
    LastSchedEval,
    Partition,
    NodeList,
    NumNodes,
    NumCPUs,
    /// Before 23.02: the allocation if there is one, else the request.
    TRES,
    ReqTRES,
    AllocTRES,
    MinMemoryNode,
    MinMemoryCPU,
    Features,
    Reservation,
    Exclusive,
    Licenses,
    SubmitLine,
    #[strum(to_string = "TresPerNode", serialize = "Gres")]
    TresPerNode,
    TresPerJob,
}

/// The value of each [`ScontrolKey`], if the record has the key.
type ScontrolValues<'a> = [Option<&'a str>; <ScontrolKey as strum::EnumCount>::COUNT];

#[derive(Default)]
struct ScontrolBuffers {
    id: String,
    state: String,
    dependency: String,
    submitted_dependency: String,
    extras: TresExtras,
}

struct ScontrolReader;

pub(in crate::logs) fn detect(head: &LogHead<'_>) -> Detection {
    let opens = |line: &str| line.starts_with(OPENING) && line.contains(" JobName=");
    // The command itself may have been pasted above its output.
    let looks_right = head.sample().take(2).any(opens) || head.sample().next() == Some(NO_JOBS);
    Ok(head
        .is_named_or(Format::Scontrol, looks_right)
        .then(|| DetectedLog::new(Format::Scontrol, ScontrolReader)))
}

impl FormatReader for ScontrolReader {
    fn read(&self, text: &str, _: PiecePosition, rows: &mut LogRowBuilder<'_>) {
        let mut lines = split::lines(text).peekable();
        let records = std::iter::from_fn(|| {
            let first = lines.find(|&line| !is_blank_or_comment(line) && line != NO_JOBS)?;
            let mut last = first;
            while let Some(line) = lines.next_if(|next| !next.starts_with(OPENING)) {
                last = if is_blank_or_comment(line) { last } else { line };
            }
            Some(slice_spanning(text, first, last))
        });
        let mut buffers = ScontrolBuffers::default();
        rows.each(records, |record, rows| read_job(&values(record)?, &mut buffers, rows));
    }

    fn boundary(&self, bytes: &[u8], _: PiecePosition) -> PieceBoundary {
        Ok(memchr::memmem::rfind(bytes, b"\nJobId=").map(|at| at + 1))
    }
}

/// A user's text may hold blanks and words that look like keys. It is in the job's name, and in the
/// values from `Command` on.
fn values(record: &str) -> Result<ScontrolValues<'_>, RecordError> {
    use ScontrolKey::*;
    let lacks = |key: &str| RecordError::new(format!("the record has no {key}"));
    let (ids, rest) = record.split_once(" JobName=").ok_or_else(|| lacks("JobName"))?;
    // The name ends at the last `UserId=name(uid) GroupId=` before the job's times.
    let times = rest.find(" EligibleTime=").ok_or_else(|| lacks("EligibleTime"))?;
    let group = rest[..times].rfind(") GroupId=").ok_or_else(|| lacks("GroupId"))?;
    let user = rest[..group].rfind("UserId=").ok_or_else(|| lacks("UserId"))?;
    let mut name = rest[..user].trim_ascii_end();
    for key in ["HetJobIdSet=", "PackJobIdSet=", "SLUID="] {
        if let Some((before, last)) = name.rsplit_once(' ')
            && last.starts_with(key)
        {
            name = before.trim_ascii_end();
        }
    }
    let (fixed, free) = rest[user..].split_once(" Command=").ok_or_else(|| lacks("Command"))?;

    let mut values: ScontrolValues<'_> = [None; _];
    let of_tres = free.split_ascii_whitespace().filter(|word| word.starts_with("TresPer"));
    for word in ids.split_ascii_whitespace().chain(fixed.split_ascii_whitespace()).chain(of_tres) {
        if let Some((key, value)) = split_once(word, b'=')
            && let Ok(key) = key.parse::<ScontrolKey>()
        {
            values[key as usize].get_or_insert(value);
        }
    }
    values[JobName as usize] = Some(name);
    values[SubmitLine as usize] = free
        .split_once(" SubmitLine=")
        .map(|(_, line)| line.split_once(" WorkDir=").map_or(line, |(line, _)| line));
    Ok(values)
}

/// The id as sacct prints it.
fn write_id(values: &ScontrolValues<'_>, id: &mut String) -> Result<(), RecordError> {
    use ScontrolKey::*;
    let [raw, array, task, leader, offset] =
        [JobId, ArrayJobId, ArrayTaskId, HetJobId, HetJobOffset].map(|key| values[key as usize]);
    let raw = raw.and_then(non_empty).ok_or_else(|| RecordError::new("the record has no JobId"))?;
    id.clear();
    // Writing to a string cannot fail.
    let _ = match (array.zip(task), leader.zip(offset)) {
        (Some((array, task)), _) if digits(task.as_bytes()).is_some() => {
            write!(id, "{array}_{task}")
        }
        (Some((array, tasks)), _) => write!(id, "{array}_[{tasks}]"),
        (_, Some((leader, offset))) => write!(id, "{leader}+{offset}"),
        _ => id.write_str(raw),
    };
    Ok(())
}

fn read_job(
    values: &ScontrolValues<'_>,
    buffers: &mut ScontrolBuffers,
    rows: &mut LogRowBuilder<'_>,
) -> Result<(), RecordError> {
    use ScontrolKey::*;
    let text = |key: ScontrolKey| {
        values[key as usize].filter(|&value| !matches!(value, "" | "(null)" | "N/A"))
    };
    let cell = |key| text(key).unwrap_or_default();
    write_id(values, &mut buffers.id)?;
    let mut slurm = SlurmJob::default();
    let extras = &mut buffers.extras;
    extras.clear();
    let has_nodes = text(NodeList).is_some();
    for key in [ReqTRES, TRES, AllocTRES].into_iter().filter(|&key| text(key).is_some()) {
        extras.clear();
        let tres = rows.optional(key.into(), cell(key), |list| Tres::parse(list, extras));
        match key {
            TRES | AllocTRES if has_nodes => slurm.allocated = tres.unwrap_or_default(),
            _ => slurm.requested = tres.unwrap_or_default(),
        }
    }
    let mut size =
        |key: ScontrolKey| rows.optional(key.into(), cell(key), |size| parse_size_mib(size, 1.0));
    slurm.memory = (size(MinMemoryCPU).map(MemoryRequest::PerCpu))
        .or_else(|| size(MinMemoryNode).map(MemoryRequest::PerNode));
    slurm.elapsed = rows.optional("RunTime", cell(RunTime), parse_duration);
    slurm.record.dependency = plain_dependency(cell(Dependency), &mut buffers.dependency);
    slurm.record.array_limit =
        digits(cell(ArrayTaskThrottle).as_bytes()).or_else(|| task_limit(cell(ArrayTaskId)));
    if let Some(line) = text(SubmitLine) {
        slurm.read_submit_line(line, &mut buffers.submitted_dependency);
    }

    let job = &mut slurm.record;
    job.job_id = Some(&buffers.id);
    // The controller prints a flag in place of the state, while the job waits or runs on.
    job.state = match cell(JobState) {
        "REQUEUED" | "REQUEUE_FED" | "REQUEUE_HOLD" | "SPECIAL_EXIT" | "RESV_DEL_HOLD"
        | "EXPEDITING" => Some(state::PENDING),
        "RESIZING" | "SIGNALING" | "STOPPED" | "STAGE_OUT" => Some(state::RUNNING),
        word => state_of(word, &mut buffers.state),
    };
    let mut time =
        |time_field, key: ScontrolKey| time_among_iso(rows, time_field, key.into(), cell(key));
    job.submit_time = time(TimeField::Submit, SubmitTime)?;
    job.eligible_time = time(TimeField::Eligible, EligibleTime)?;
    // The start of a pending job and the end of a live one are only expected.
    if job.state == Some(state::PENDING) {
        job.as_of_time = time(TimeField::End, LastSchedEval)?.max(job.submit_time);
    } else {
        job.start_time = time(TimeField::Start, StartTime)?;
    }
    if !is_live(job.state) {
        job.end_time = time(TimeField::End, EndTime)?;
    }
    slurm.not_eligible = job.eligible_time.is_none();
    job.name = values[JobName as usize].and_then(non_empty);
    (job.user_name, job.group_name) = (without_number(cell(UserId)), without_number(cell(GroupId)));
    (job.account, job.queue, job.qos) = (text(Account), text(Partition), text(QOS));
    (job.features, job.reservation, job.licenses) =
        (text(Features), text(Reservation), text(Licenses));
    job.node_list = text(NodeList).or(Some("(null)"));
    // Once a job has started, this is why it failed.
    job.pending_reason = text(Reason).filter(|_| !has_nodes);
    job.exclusive = rows.optional("Exclusive", cell(Exclusive), is_exclusive);
    job.exit_code = rows.optional("ExitCode", cell(ExitCode), exit_code);
    job.priority = rows.optional("Priority", cell(Priority), parse_real);
    let limit = text(TimeLimit).filter(|&limit| !matches!(limit, "UNLIMITED" | "Partition_Limit"));
    job.time_limit_s =
        rows.optional("TimeLimit", limit.unwrap_or_default(), parse_duration).map(to_seconds);
    // A job that waits may ask for a range, such as `2-4`.
    let least = |range: &str| count(split_once(range, b'-').map_or(range, |(least, _)| least));
    job.cores = rows.optional("NumCPUs", cell(NumCPUs), least);
    job.nodes = rows.optional("NumNodes", cell(NumNodes), least).map(|nodes| nodes as i64);
    let for_each_node = || {
        let (each, model) = gres_gpus(text(TresPerNode)?)?;
        Some((each * job.nodes? as f64, model))
    };
    if let Some((gpus, model)) = text(TresPerJob).and_then(gres_gpus).or_else(for_each_node) {
        (job.gpus, job.gpu_type) = (Some(gpus), model);
    }
    slurm.push(extras, rows)
}
