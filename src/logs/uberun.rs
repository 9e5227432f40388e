//! Uberun's history: `JOBID    12: {json}` for each finished job.

use super::Format;
use super::decoder::{Context, Reader};
use super::detect::{Claim, Found, Head};
use super::json::{self, Loose, object};
use super::rows::{Fault, Rows, filled};
use super::split::{split_once, trim};
use crate::job::hostlist::compact_into;
use crate::job::instant::from_epoch;
use crate::job::{Record, SECOND};

struct Uberun;

pub(super) fn claim(head: &Head<'_>) -> Claim {
    Ok(head
        .is(Format::Uberun, |line| entry(line).is_some())
        .then(|| Found::new(Format::Uberun, Uberun)))
}

/// The id and the JSON of a line.
fn entry(line: &str) -> Option<(&str, &str)> {
    let (id, object) = split_once(line.strip_prefix("JOBID ")?, b':')?;
    trim(object).starts_with('{').then_some((trim(id), object))
}

object!(Job<'a> {
    #[serde(rename = "submitTime")] submit,
    #[serde(rename = "startTime")] start,
    #[serde(rename = "finishTime")] end,
    mode, jobattr: Attributes<'a>, nodelist: Vec<Loose<'a>>,
});
object!(Attributes<'a> { jobname, framework, parallelism });

impl Reader for Uberun {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let mut node_list = String::new();
        rows.each_line(text, |line, rows| {
            let (id, object) =
                entry(line).ok_or_else(|| Fault::new("the line is not JOBID number: {...}"))?;
            let json: Job<'_> = json::parse(object)?;
            // A simulated run begins at zero, so zero is a time like any other.
            let time = |key: &str, value: &Loose<'_>| {
                let instant = value.number().and_then(|seconds| from_epoch(seconds, SECOND as f64));
                instant
                    .map(Some)
                    .ok_or_else(|| Fault::new(format!("{key} is missing or not a time")))
            };
            let attributes = json.jobattr.unwrap_or_default();
            let hosts: Vec<_> = json.nodelist.iter().flatten().filter_map(Loose::text).collect();
            compact_into(&hosts, &mut node_list);
            let mut job = Record::default();
            job.submit_time = time("submitTime", &json.submit)?;
            job.start_time = time("startTime", &json.start)?;
            job.end_time = time("finishTime", &json.end)?;
            (job.job_id, job.name, job.resource_request) =
                (filled(id), attributes.jobname.text(), attributes.framework.text());
            job.cores = attributes.parallelism.amount("parallelism", rows);
            (job.node_list, job.nodes) =
                (filled(&node_list), Some(hosts.len() as i64).filter(|&nodes| nodes > 0));
            job.exclusive = json.mode.text().map(|mode| mode == "exclusive");
            rows.push(&mut job)
        });
    }
}
