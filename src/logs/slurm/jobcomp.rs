//! The job completion log that `JobCompType=jobcomp/filetxt` writes: `Key=value`, unquoted.

use std::fmt::Write;

use super::job::SlurmJob;
use super::sacct::exit_code;
use super::tres::{Extras, Tres, count};
use crate::job::number::parse_real;
use crate::job::state;
use crate::logs::Format;
use crate::logs::decoder::{Boundary, Context, Reader};
use crate::logs::detect::{Claim, Found, Head};
use crate::logs::rows::{Fault, Moment, Rows, filled, is_missing};
use crate::logs::split::{self, Marks, is_aside, spanning, split_once};
use crate::logs::states::state_of;

const OPENING: &str = "JobId=";

/// The keys, in the order in which they are written. Any after `WorkDir` may be absent.
const KEYS: [&str; 27] = [
    "JobId",
    "UserId",
    "GroupId",
    "Name",
    "JobState",
    "Partition",
    "TimeLimit",
    "StartTime",
    "EndTime",
    "NodeList",
    "NodeCnt",
    "ProcCnt",
    "WorkDir",
    "ReservationName",
    "Tres",
    "Account",
    "QOS",
    "WcKey",
    "Cluster",
    "SubmitTime",
    "EligibleTime",
    "ArrayJobId",
    "ArrayTaskId",
    "HetJobId",
    "HetJobOffset",
    "DerivedExitCode",
    "ExitCode",
];
const NAME: usize = 3;
const WORK_DIR: usize = 12;

struct Jobcomp;

pub(in crate::logs) fn claim(head: &Head<'_>) -> Claim {
    let typical = |line: &str| {
        line.starts_with(OPENING) && line.contains(" UserId=") && line.contains(" Name=")
    };
    Ok(head.is(Format::Jobcomp, typical).then(|| Found::new(Format::Jobcomp, Jobcomp)))
}

impl Reader for Jobcomp {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let mut lines = split::lines(text).peekable();
        // A name or a folder may hold a line break, and then the record has yet to end.
        let records = std::iter::from_fn(|| {
            let first = lines.find(|line| !is_aside(line))?;
            let mut last = first;
            while first.starts_with(OPENING)
                && lines.peek().is_some_and(|next| !next.starts_with(OPENING))
                && !last.contains(" ProcCnt=")
                && !last.contains(" ExitCode=")
            {
                last = lines.next()?;
            }
            Some(spanning(text, first, last))
        });
        let (mut id, mut state, mut extras) = (String::new(), String::new(), Extras::default());
        rows.each(records, |record, rows| {
            read_job(&values(record)?, &mut id, &mut state, &mut extras, rows)
        });
    }

    fn boundary(&self, bytes: &[u8], _: Context) -> Boundary {
        Ok(memchr::memmem::rfind(bytes, b"\nJobId=").map(|at| at + 1))
    }
}

/// The value of each of [`KEYS`]. It runs to the next key, since it may hold blanks.
fn values(record: &str) -> Result<[&str; KEYS.len()], Fault> {
    if !record.starts_with(OPENING) {
        return Err(Fault::new("the line does not begin with JobId="));
    }
    let (mut values, mut key, mut start) = ([""; KEYS.len()], 0, OPENING.len());
    for at in Marks::new(record.as_bytes(), [b' ']) {
        let rest = &record[at + 1..];
        let opens = |key: &usize| {
            rest.as_bytes().get(KEYS[*key].len()) == Some(&b'=') && rest.starts_with(KEYS[*key])
        };
        let last = if key < WORK_DIR { key + 1 } else { KEYS.len() - 1 };
        // A name may itself hold `JobState=FAILED`. The real one is followed by the partition.
        let in_name =
            || split_once(rest, b' ').is_none_or(|(_, next)| !next.starts_with("Partition="));
        if let Some(next) = (key + 1..=last).find(opens).filter(|_| key != NAME || !in_name()) {
            values[key] = &record[start..at];
            (key, start) = (next, at + 2 + KEYS[next].len());
        }
    }
    values[key] = record[start..].trim_ascii_end();
    match key + 1 {
        next @ ..WORK_DIR => Err(Fault::new(format!("the record has no {}", KEYS[next]))),
        _ => Ok(values),
    }
}

fn read_job(
    values: &[&str; KEYS.len()],
    id: &mut String,
    word: &mut String,
    extras: &mut Extras,
    rows: &mut Rows<'_>,
) -> Result<(), Fault> {
    let [
        raw,
        user,
        group,
        name,
        state,
        queue,
        limit,
        start,
        end,
        hosts,
        nodes,
        cpus,
        _,
        reservation,
        tres,
        account,
        qos,
        _,
        cluster,
        submit,
        eligible,
        array,
        task,
        leader,
        offset,
        _,
        exit,
    ] = *values;
    let known = |text| filled(text).filter(|text| !is_missing(text));
    let without_number = |text| filled(split_once(text, b'(').map_or(text, |(name, _)| name));
    id.clear();
    // Writing to a string cannot fail.
    let _ = match (known(array), known(leader)) {
        (Some(array), _) if task != "4294967294" => write!(id, "{array}_{task}"),
        (_, Some(leader)) => write!(id, "{leader}+{offset}"),
        _ => id.write_str(raw),
    };
    extras.clear();
    let mut slurm = SlurmJob::default();
    // These are the request, and after a resize they differ from the counts.
    slurm.requested =
        rows.optional("Tres", tres, |list| Tres::parse(list, extras)).unwrap_or_default();
    let job = &mut slurm.record;
    job.job_id = Some(id);
    // An attempt that was requeued is written with the state that the job went back to.
    job.state = state_of(state, word)
        .map(|state| if state == state::PENDING { state::REQUEUED } else { state });
    job.submit_time = rows.time(Moment::Submit, "SubmitTime", submit)?;
    job.eligible_time = rows.time(Moment::Eligible, "EligibleTime", eligible)?;
    job.start_time = rows.time(Moment::Start, "StartTime", start)?;
    job.end_time = rows.time(Moment::End, "EndTime", end)?;
    (job.user_name, job.group_name) = (without_number(user), without_number(group));
    (job.name, job.queue, job.node_list) =
        (filled(name), known(queue), Some(filled(hosts).unwrap_or("(null)")));
    (job.account, job.qos, job.reservation) = (known(account), known(qos), known(reservation));
    job.cluster = known(cluster);
    job.exit_code = rows.optional("ExitCode", exit, exit_code);
    job.time_limit_s = rows
        .optional("TimeLimit", if limit == "UNLIMITED" { "" } else { limit }, parse_real)
        .map(|minutes| minutes * 60.0);
    if known(hosts).is_some() {
        job.cores = rows.optional("ProcCnt", cpus, count);
        job.nodes = rows.optional("NodeCnt", nodes, count).map(|nodes| nodes as i64);
    }
    slurm.push(extras, rows)
}
