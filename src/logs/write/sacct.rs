//! What `sacct --parsable2 --allocations` prints.

use super::Omitted;
use super::cells::Line;
use super::view::Row;
use crate::job::Column::*;
use crate::job::duration::from_seconds;
use crate::job::{Phase, state};

pub(super) const HEADER: &str = "JobID|Cluster|User|Group|Account|Partition|QOS|State|ExitCode|\
    Submit|Eligible|Start|End|Elapsed|Suspended|Timelimit|NCPUS|NNodes|ReqCPUS|ReqTRES|AllocTRES|\
    NodeList|TotalCPU|MaxRSS|JobName\n";

/// Writes `text` with `_` for the delimiter, line ends and each of `also`.
#[inline]
fn plain(line: &mut Line<'_>, text: Option<&str>, also: &[u8], omitted: &mut Omitted) {
    let start = line.0.len();
    line.raw(text.unwrap_or_default());
    let mut altered = false;
    for byte in &mut line.0[start..] {
        if matches!(byte, b'|' | b'\n' | b'\r') || also.contains(byte) {
            (*byte, altered) = (b'_', true);
        }
    }
    omitted.altered += u64::from(altered);
}

/// `None` if the row lacks something that the format needs.
pub(super) fn write(job: Row<'_>, line: &mut Line<'_>, omitted: &mut Omitted) -> Option<()> {
    let phase = job.phase()?;
    let start = job.time(StartTime).filter(|_| phase != Phase::NeverStarted);
    let duration = |column| from_seconds(job.real(column)?);
    // A dot in an id would make a step of it.
    plain(line, job.text(JobId).filter(|id| !id.is_empty()).or(Some("0")), b". \t\"#`-", omitted);
    for column in [Cluster, UserName, GroupName, Account, Queue, Qos] {
        plain(line.raw("|"), job.text(column), b"", omitted);
    }
    let word = match (job.text(State), phase, start) {
        (Some(state::RESIZED), ..) => "resizing",
        (Some(word), ..) => word,
        (None, Phase::Live, None) => state::PENDING,
        (None, Phase::Live, Some(_)) => state::RUNNING,
        (None, Phase::NeverStarted, _) => state::CANCELLED,
        (None, Phase::Ran, _) => "",
    };
    let before_state = line.raw("|").0.len();
    plain(line, Some(word), b"", omitted);
    line.0[before_state..].make_ascii_uppercase();
    line.raw("|").cell(job.count(ExitCode), |line, code| line.count(code).raw(":0"), "|");
    let no_start = if phase == Phase::NeverStarted { "None|" } else { "Unknown|" };
    for (time, absent) in [
        (job.time(SubmitTime), "Unknown|"),
        (job.time(EligibleTime), "Unknown|"),
        (start, no_start),
        (job.time(EndTime), "Unknown|"),
    ] {
        line.cell(time, Line::instant, if time.is_some() { "|" } else { absent });
    }
    let suspended = duration(Suspended).unwrap_or(0);
    let span =
        start.map_or(Some(0), |start| Some(job.time(EndTime).or(job.time(AsOfTime))? - start));
    line.cell(span.map(|span| span - suspended), Line::duration, "|").duration(suspended).raw("|");
    line.cell(duration(TimeLimit), Line::duration, "|").cell(job.real(Cores), Line::real, "|");
    line.cell(job.count(Nodes), Line::count, "|").cell(job.real(ReqCores), Line::real, "|");
    match start {
        Some(_) => {
            tres(job, line.raw("|"), omitted);
            plain(line.raw("|"), job.text(NodeList), b"", omitted);
        }
        None => {
            tres(job, line, omitted);
            line.raw("||None assigned");
        }
    }
    line.raw("|").cell(duration(CpuUsed), Line::duration, "|");
    line.cell(job.real(MemUsed), |line, mib| line.real(mib).raw("M"), "|");
    plain(line, job.text(Name), b"", omitted);
    line.raw("\n");
    Some(())
}

/// The list is never empty, since an empty allocation marks a job that never started.
fn tres(job: Row<'_>, line: &mut Line<'_>, omitted: &mut Omitted) {
    line.raw("billing=").real(job.real(Cores).unwrap_or(0.0));
    if let Some(cores) = job.real(Cores) {
        line.raw(",cpu=").real(cores);
    }
    if let Some(gpus) = job.real(Gpus).filter(|&gpus| gpus > 0.0) {
        if let Some(model) = job.text(GpuType) {
            plain(line.raw(",gres/gpu:"), Some(model), b",=", omitted);
            line.raw("=").real(gpus);
        }
        line.raw(",gres/gpu=").real(gpus);
    }
    if let Some(mib) = job.real(Mem) {
        line.raw(",mem=").real(mib).raw("M");
    }
    if let Some(nodes) = job.count(Nodes) {
        line.raw(",node=").count(nodes);
    }
}
