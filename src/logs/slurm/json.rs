//! `sacct --json` and slurmrestd's replies, from the database and from the controller.

use std::fmt::Write;

use super::job::{Memory, PER_CPU_FLAG, SlurmJob, Usage};
use super::tres::{Extras, Tres, gres_gpus};
use crate::job::duration::from_seconds;
use crate::job::size::BYTE;
use crate::logs::Format;
use crate::logs::detect::{Found, Head};
use crate::logs::json::{self, Candidate, Loose, Objects, object};
use crate::logs::rows::{Fault, Moment, Rows};
use crate::logs::states::{is_live, state_of};

/// Slurm's 32-bit marks for "no value" and "infinite" begin here.
const NO_VALUE: f64 = 4_294_967_294.0;

/// sacct cuts a list of tasks to this length.
const RANGE_BYTES: usize = 63;

pub(in crate::logs) struct SlurmJson;

pub(in crate::logs) fn claim_objects(head: &Head<'_>, objects: &Candidate) -> Option<Found> {
    let database = objects.has("job_id")
        && objects.has("time")
        && (objects.has("tres") || objects.has("association") || objects.has("steps"));
    let controller =
        objects.has("job_state") && (objects.has("tres_req_str") || objects.has("batch_flag"));
    ((database || controller) && head.allows(Format::SlurmJson))
        .then(|| objects.found(Format::SlurmJson, SlurmJson))
}

object!(Job<'a> {
    job_id, name, cluster, account, partition, qos, nodes, priority, exit_code, licenses,
    #[serde(alias = "user_name")] user,
    #[serde(alias = "group_name")] group,
    #[serde(alias = "job_state")] state,
    #[serde(alias = "features")] constraints,
    #[serde(alias = "resv_name")] reservation,
    #[serde(alias = "node_count")] allocation_nodes,
    array: Array<'a>, het: Het<'a>, time: Times<'a>, required: Required<'a>, tres: Lists<'a>, steps: Vec<Step<'a>>,
    // The controller spells the rest without nesting.
    submit_time, eligible_time, start_time, end_time, time_limit, cpus, tres_alloc_str, tres_req_str,
    array_job_id, array_task_id, array_task_string, het_job_id, het_job_offset,
    gres_detail: Vec<Loose<'a>>,
});
object!(Array<'a> { job_id, task_id, task, limits: Limits<'a> });
object!(Limits<'a> { max: Most<'a> });
object!(Most<'a> { running: Running<'a> });
object!(Running<'a> { tasks });
object!(Het<'a> { job_id, job_offset });
object!(Times<'a> { submission, eligible, start, end, elapsed, suspended, limit, total: Cpu<'a> });
object!(Cpu<'a> { seconds, microseconds });
object!(Required<'a> { #[serde(rename = "CPUs")] cpus, memory, memory_per_cpu, memory_per_node });
object!(Lists<'a> { allocated: Vec<Entry<'a>>, requested: Vec<Entry<'a>> });
object!(Entry<'a> { r#type, name, count });
object!(Step<'a> { time: StepTimes<'a>, tres: StepLists<'a> });
object!(StepTimes<'a> { total: Cpu<'a> });
object!(StepLists<'a> { requested: Extremes<'a> });
object!(Extremes<'a> { max: Vec<Entry<'a>> });

impl Objects for SlurmJson {
    fn read<'a>(&self, objects: impl Iterator<Item = &'a str>, rows: &mut Rows<'_>) {
        let (mut id, mut state, mut extras) = (String::new(), String::new(), Extras::default());
        rows.each(objects, |object, rows| {
            read_job(json::parse(object)?, &mut id, &mut state, &mut extras, rows)
        });
    }
}

fn read_job(
    mut json: Job<'_>,
    id: &mut String,
    state: &mut String,
    extras: &mut Extras,
    rows: &mut Rows<'_>,
) -> Result<(), Fault> {
    use std::mem::take;
    let from_controller = json.time.is_none();
    let time = json.time.take().unwrap_or_else(|| Times {
        submission: take(&mut json.submit_time),
        eligible: take(&mut json.eligible_time),
        start: take(&mut json.start_time),
        end: take(&mut json.end_time),
        limit: take(&mut json.time_limit),
        ..Times::default()
    });
    let (required, lists) =
        (json.required.take().unwrap_or_default(), json.tres.take().unwrap_or_default());
    write_id(&mut json, id)?;

    let mut slurm = SlurmJob::default();
    slurm.elapsed = time.elapsed.amount("time.elapsed", rows).and_then(from_seconds);
    slurm.suspended = time.suspended.amount("time.suspended", rows).and_then(from_seconds);
    slurm.requested = tres(&lists.requested, &json.tres_req_str, extras, rows);
    slurm.unallocated =
        lists.allocated.as_ref().is_none_or(Vec::is_empty) && json.tres_alloc_str.text().is_none();
    if !slurm.unallocated {
        slurm.allocated = tres(&lists.allocated, &json.tres_alloc_str, extras, rows);
    }
    let size = |value: &Loose<'_>| value.number().filter(|&mib| mib > 0.0 && mib < PER_CPU_FLAG);
    slurm.memory =
        (size(&required.memory_per_cpu).map(Memory::PerCpu))
            .or(size(&required.memory_per_node).or(size(&required.memory)).map(Memory::PerNode));
    slurm.steps = usage(json.steps.as_deref().unwrap_or_default());

    let job = &mut slurm.record;
    job.job_id = Some(id);
    job.state = state_of(json.state.text().unwrap_or_default(), state);
    job.submit_time = time.submission.time(Moment::Submit, "time.submission", rows)?;
    // A time that never came may show as the largest that Slurm can hold.
    let mut reached = |value: &Loose<'_>, moment, field| match value.number() {
        Some(seconds) if seconds == NO_VALUE || seconds == NO_VALUE + 1.0 => Ok(None),
        _ => value.time(moment, field, rows),
    };
    job.eligible_time = reached(&time.eligible, Moment::Eligible, "time.eligible")?;
    job.start_time = reached(&time.start, Moment::Start, "time.start")?;
    job.end_time = reached(&time.end, Moment::End, "time.end")?;
    // The controller shows when a running job is due to end.
    job.end_time = job.end_time.filter(|_| !(from_controller && is_live(job.state)));
    job.time_limit_s = time
        .limit
        .amount("time.limit", rows)
        .filter(|&minutes| minutes < NO_VALUE)
        .map(|minutes| minutes * 60.0);
    job.cpu_used_s = time.total.as_ref().and_then(Cpu::seconds);
    (job.name, job.cluster, job.account) =
        (json.name.text(), json.cluster.text(), json.account.text());
    (job.user_name, job.group_name) = (json.user.text(), json.group.text());
    (job.queue, job.qos, job.node_list) =
        (json.partition.text(), json.qos.text(), json.nodes.text());
    (job.features, job.reservation, job.licenses) = (
        json.constraints.text(),
        json.reservation.text().filter(|&name| name != "0"),
        json.licenses.text(),
    );
    job.exit_code = json.exit_code.integer().filter(|&code| (code as f64) < NO_VALUE);
    job.priority = json.priority.amount("priority", rows);
    (job.cores, job.req_cores) =
        (json.cpus.amount("cpus", rows), required.cpus.amount("required.CPUs", rows));
    job.nodes = json.allocation_nodes.integer();
    for (gpus, model) in
        json.gres_detail.iter().flatten().filter_map(Loose::text).flat_map(node_gpus)
    {
        (job.gpus, job.gpu_type) = (Some(job.gpus.unwrap_or(0.0) + gpus), job.gpu_type.or(model));
    }
    rows.tally.steps += json.steps.as_ref().map_or(0, |steps| steps.len() as u64);
    slurm.push(extras, rows)
}

/// The GPUs in one node's `gpu:a40:2(IDX:0,2)`. TRES lack them unless the site accounts for them.
fn node_gpus(detail: &str) -> impl Iterator<Item = (f64, Option<&str>)> {
    let entries = detail.split(')').filter_map(|entry| entry.split('(').next());
    entries.filter(|entry| entry.ends_with(|c: char| c.is_ascii_digit())).filter_map(gres_gpus)
}

/// The id as sacct prints it.
fn write_id(json: &mut Job<'_>, id: &mut String) -> Result<(), Fault> {
    use std::mem::take;
    let array = json.array.take().unwrap_or_else(|| Array {
        job_id: take(&mut json.array_job_id),
        task_id: take(&mut json.array_task_id),
        task: take(&mut json.array_task_string),
        limits: None,
    });
    let het = json.het.take().unwrap_or_else(|| Het {
        job_id: take(&mut json.het_job_id),
        job_offset: take(&mut json.het_job_offset),
    });
    let known = |value: &Loose<'_>| {
        value.integer().filter(|&number| (0..NO_VALUE as i64).contains(&number))
    };
    let parent = |value: &Loose<'_>| known(value).filter(|&number| number > 0);
    let raw = known(&json.job_id).ok_or_else(|| Fault::new("job_id is missing or not a number"))?;
    let throttle = array
        .limits
        .as_ref()
        .and_then(|limits| parent(&limits.max.as_ref()?.running.as_ref()?.tasks));
    id.clear();
    // Writing to a string cannot fail.
    let _ = match (
        parent(&array.job_id),
        known(&array.task_id),
        array.task.text(),
        parent(&het.job_id),
    ) {
        (Some(array), _, Some(tasks), _) => {
            write!(id, "{array}_[{}]", task_ranges(tasks, throttle))
        }
        (Some(array), Some(task), ..) => write!(id, "{array}_{task}"),
        (.., Some(leader)) => write!(id, "{leader}+{}", known(&het.job_offset).unwrap_or(0)),
        _ => write!(id, "{raw}"),
    };
    Ok(())
}

/// `2-5` for the bitmap `0x3C`. Later versions give the ranges themselves.
fn task_ranges(tasks: &str, throttle: Option<i64>) -> String {
    let Some(bitmap) = tasks.strip_prefix("0x") else { return tasks.to_owned() };
    let nibbles = bitmap.chars().rev().map(|digit| digit.to_digit(16).unwrap_or(0));
    let bits = nibbles.flat_map(|nibble| (0..4).map(move |bit| nibble >> bit & 1 == 1));
    let (mut ranges, mut first) = (String::new(), None);
    for (task, set) in bits.chain([false]).enumerate() {
        if set {
            first = first.or(Some(task));
        } else if let Some(first) = first.take() {
            let _ = if first + 1 == task {
                write!(ranges, "{first},")
            } else {
                write!(ranges, "{first}-{},", task - 1)
            };
        }
    }
    ranges.pop();
    if ranges.len() > RANGE_BYTES {
        ranges.replace_range(RANGE_BYTES - 3.., "...");
    }
    ranges + &throttle.map(|most| format!("%{most}")).unwrap_or_default()
}

fn tres<'a>(
    entries: &'a Option<Vec<Entry<'_>>>,
    list: &'a Loose<'_>,
    extras: &mut Extras,
    rows: &mut Rows<'_>,
) -> Tres<'a> {
    extras.clear();
    let mut tres = rows
        .optional("tres", list.text().unwrap_or_default(), |list| Tres::parse(list, extras))
        .unwrap_or_default();
    for entry in entries.iter().flatten() {
        if let (Some(kind), Some(count)) =
            (entry.r#type.text(), entry.count.amount("tres.count", rows))
        {
            tres.add(kind, entry.name.text().unwrap_or_default(), count, extras);
        }
    }
    tres
}

/// What sacct's text calls `MaxRSS` is, in a step, the largest "requested" memory, in bytes.
fn usage(steps: &[Step<'_>]) -> Usage {
    let mut usage = Usage::default();
    for step in steps {
        let largest = step
            .tres
            .iter()
            .flat_map(|lists| &lists.requested)
            .flat_map(|extremes| &extremes.max)
            .flatten();
        let bytes = largest
            .filter(|entry| entry.r#type.text() == Some("mem"))
            .find_map(|entry| entry.count.number());
        usage.add(
            bytes.map(|bytes| bytes * BYTE),
            step.time.as_ref().and_then(|time| time.total.as_ref()?.seconds()),
        );
    }
    usage
}

impl Cpu<'_> {
    fn seconds(&self) -> Option<f64> {
        Some(self.seconds.number()? + self.microseconds.number().unwrap_or(0.0) / 1e6)
    }
}
