//! Microsoft's Philly trace: a JSON list of jobs, each with a list of its attempts.

use super::detect::{Found, Head};
use super::json::{self, Candidate, Loose, Objects, object};
use super::rows::{Fault, Moment, Rows, filled};
use super::states::state_of;
use crate::job::hostlist::compact_into;
use crate::job::{Phase, Record, state};

struct Philly;

pub(super) fn claim_objects(head: &Head<'_>, objects: &Candidate) -> Option<Found> {
    let typical = ["jobid", "vc", "attempts", "submitted_time"].iter().all(|key| objects.has(key));
    let format = objects.table_format();
    (typical && head.allows(format) && head.options.map.is_none())
        .then(|| objects.found(format, Philly))
}

object!(Job<'a> { jobid, user, vc, status, submitted_time, attempts: Vec<Attempt<'a>> });
object!(Attempt<'a> { start_time, end_time, detail: Vec<Server<'a>> });
object!(Server<'a> { ip, gpus: Vec<Loose<'a>> });

impl Objects for Philly {
    fn read<'a>(&self, objects: impl Iterator<Item = &'a str>, rows: &mut Rows<'_>) {
        let (mut word, mut node_list) = (String::new(), String::new());
        rows.each(objects, |object, rows| {
            read_job(&json::parse(object)?, &mut word, &mut node_list, rows)
        });
    }
}

fn read_job(
    json: &Job<'_>,
    word: &mut String,
    node_list: &mut String,
    rows: &mut Rows<'_>,
) -> Result<(), Fault> {
    let outcome = state_of(json.status.text().unwrap_or_default(), word);
    let mut submit_time = json.submitted_time.time(Moment::Submit, "submitted_time", rows)?;
    let common = |submit_time| Record {
        job_id: json.jobid.text(),
        user_name: json.user.text(),
        queue: json.vc.text(),
        state: outcome,
        submit_time,
        ..Record::default()
    };
    let attempts = json.attempts.as_deref().unwrap_or_default();
    if attempts.is_empty() {
        return rows.push(&mut Record { phase: Phase::NeverStarted, ..common(submit_time) });
    }
    for (attempt, later) in attempts.iter().zip((0..attempts.len()).rev()) {
        let mut job = common(submit_time);
        job.start_time = attempt.start_time.time(Moment::Start, "start_time", rows)?;
        job.end_time = attempt.end_time.time(Moment::End, "end_time", rows)?;
        // As in Slurm, the next attempt waits from the end of this one.
        submit_time = job.end_time.or(submit_time);
        if later > 0 {
            job.state = Some(state::REQUEUED);
        } else if job.end_time.is_none() {
            (job.phase, job.state) = (Phase::Live, Some(state::RUNNING));
        }
        let servers = attempt.detail.as_deref().unwrap_or_default();
        let hosts: Vec<_> = servers.iter().filter_map(|server| server.ip.text()).collect();
        compact_into(&hosts, node_list);
        job.node_list = filled(node_list);
        if !servers.is_empty() {
            let gpus = servers.iter().flat_map(|server| &server.gpus).flatten().count();
            (job.nodes, job.gpus) = (Some(servers.len() as i64), Some(gpus as f64));
        }
        let pushed = match job.start_time {
            Some(_) => rows.push(&mut job),
            None => Err(Fault::new("an attempt has no start_time")),
        };
        pushed.unwrap_or_else(|fault| rows.reject(fault));
    }
    Ok(())
}
