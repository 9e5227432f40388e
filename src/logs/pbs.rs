//! The accounting log of PBS Pro, OpenPBS and Torque: `date;type;id;key=value ...`.

use memchr::memchr;

use super::Format;
use super::decoder::{Context, Reader};
use super::detect::{Claim, Found, Head};
use super::rows::{Fault, Rows, epoch_field, filled};
use super::split::{parts, split_once, trim};
use super::states::by_exit_code;
use super::tally::Note;
use crate::job::duration::to_seconds;
use crate::job::hostlist::compact_into;
use crate::job::number::{digits, parse_integer, parse_real};
use crate::job::size::BYTE;
use crate::job::{Phase, Record, parse_duration, parse_size_mib, state};

struct Pbs;

pub(super) fn claim(head: &Head<'_>) -> Claim {
    Ok(head.is(Format::Pbs, |line| entry(line).is_some()).then(|| Found::new(Format::Pbs, Pbs)))
}

/// The type, id and message of a line.
fn entry(line: &str) -> Option<(u8, &str, &str)> {
    let [
        _,
        _,
        b'/',
        _,
        _,
        b'/',
        _,
        _,
        _,
        _,
        b' ',
        _,
        _,
        b':',
        _,
        _,
        b':',
        _,
        _,
        b';',
        kind,
        b';',
        ..,
    ] = *line.as_bytes()
    else {
        return None;
    };
    let (id, message) = split_once(line.get(22..)?, b';')?;
    kind.is_ascii_alphabetic().then_some((kind, id, message))
}

impl Reader for Pbs {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let (mut hosts, mut node_list) = (Vec::new(), String::new());
        rows.each_line(text, |line, rows| {
            let (kind, id, message) =
                entry(line).ok_or_else(|| Fault::new("the line is not date;type;id;message"))?;
            // An array as a whole gets a record beside those of its tasks.
            if matches!(kind, b'E' | b'R') && !id.contains("[]") {
                let message = Message::new(message);
                if kind == b'E' || !(message.start.is_empty() || message.end.is_empty()) {
                    return read_job(id, kind == b'R', &message, &mut hosts, &mut node_list, rows);
                }
            } else if matches!(kind, b'D' | b'A') {
                rows.note(Note::Deleted);
            }
            rows.tally.not_jobs += 1;
            Ok(())
        });
    }
}

macro_rules! message {
    ($($field:ident = $($key:literal)|+,)+) => {
        /// The values that are read. An absent one is empty.
        #[derive(Default)]
        struct Message<'a> { $($field: &'a str,)+ }

        impl<'a> Message<'a> {
            fn set(&mut self, key: &str, value: &'a str) {
                match key {
                    $($($key)|+ => self.$field = value,)+
                    _ => {}
                }
            }
        }
    };
}

message! {
    user = "user", group = "group", account = "account", project = "project", name = "jobname",
    queue = "queue", reservation = "resvname" | "resvID",
    created = "ctime", queued = "qtime", eligible = "etime", start = "start", end = "end",
    exit = "Exit_status", hosts = "exec_host", vnodes = "exec_vnode", slots = "total_execution_slots",
    select = "Resource_List.select", nodes = "Resource_List.nodes", node_count = "Resource_List.nodect",
    cpus = "Resource_List.ncpus" | "Resource_List.procs", place = "Resource_List.place",
    gpus = "Resource_List.ngpus" | "Resource_List.gpus" | "Resource_List.gpu",
    mem = "Resource_List.mem", mem_per_core = "Resource_List.pmem", limit = "Resource_List.walltime",
    gpu_list = "exec_gpus", width = "Resource_List.mppwidth", depth = "Resource_List.mppdepth",
    width_per_node = "Resource_List.mppnppn",
    cpu_used = "resources_used.cput", mem_used = "resources_used.mem",
}

impl<'a> Message<'a> {
    fn new(mut rest: &'a str) -> Self {
        let mut message = Self::default();
        while let Some(equals) = memchr(b'=', rest.as_bytes()) {
            let (key, after) = (&rest[..equals], &rest[equals + 1..]);
            let closing = match after.as_bytes() {
                [quote @ (b'"' | b'\''), inside @ ..] => memchr(*quote, inside)
                    .filter(|&len| inside.get(len + 1).is_none_or(|&next| next == b' ')),
                _ => None,
            };
            let value;
            (value, rest) = match closing {
                Some(len) => (&after[1..=len], &after[len + 2..]),
                None => after.split_at(memchr(b' ', after.as_bytes()).unwrap_or(after.len())),
            };
            rest = rest.trim_ascii_start();
            // Words before a key are the rest of an unquoted value.
            message
                .set(&key[memchr::memrchr(b' ', key.as_bytes()).map_or(0, |at| at + 1)..], value);
        }
        message
    }
}

fn read_job<'a>(
    id: &str,
    requeued: bool,
    message: &Message<'a>,
    hosts: &mut Vec<&'a str>,
    node_list: &mut String,
    rows: &mut Rows<'_>,
) -> Result<(), Fault> {
    let time = |key, text| filled(text).map_or(Ok(None), |text| epoch_field(key, text));
    let mut job = Record::default();
    job.submit_time = time("ctime", message.created)?.or(time("qtime", message.queued)?);
    job.eligible_time =
        rows.optional("etime", message.eligible, |text| epoch_field("", text).ok()).flatten();
    job.start_time = time("start", message.start)?;
    job.end_time =
        Some(time("end", message.end)?.ok_or_else(|| Fault::new("the record has no end="))?);
    let placed = !(message.hosts.is_empty() && message.vnodes.is_empty());
    if placed && message.start.is_empty() {
        return Err(Fault::new("the record has an exec_host but no start="));
    }
    if job.start_time.is_none() || (!placed && job.start_time == job.end_time) {
        job.phase = Phase::NeverStarted;
    }
    job.job_id = filled(trim(id));
    job.array_index =
        split_once(id, b'[').and_then(|(_, rest)| digits(split_once(rest, b']')?.0.as_bytes()));
    (job.user_name, job.group_name) = (filled(message.user), filled(message.group));
    (job.name, job.queue, job.reservation) =
        (filled(message.name), filled(message.queue), filled(message.reservation));
    job.account = filled(message.account)
        .or(filled(message.project).filter(|&project| project != "_pbs_project_default"));
    job.resource_request = filled(message.select).or(filled(message.nodes));
    job.exclusive = filled(message.place).map(|place| place.contains("excl"));
    let size = |text| parse_size_mib(text, BYTE);
    job.time_limit_s = rows
        .optional("Resource_List.walltime", message.limit, parse_duration)
        .map(to_seconds)
        .filter(|&limit| limit > 0.0);
    job.cpu_used_s =
        rows.optional("resources_used.cput", message.cpu_used, parse_duration).map(to_seconds);
    job.mem_used_mib = rows.optional("resources_used.mem", message.mem_used, size);

    let (held, selected, named) =
        (Chunks::of(message.vnodes), Chunks::of(message.select), Chunks::of(message.nodes));
    let positive = |amount: f64| (amount > 0.0).then_some(amount);
    let mut number = |key, text| rows.optional(key, text, parse_real);
    job.req_cores = positive(selected.cpus)
        .or(positive(named.cpus))
        .or(number("Resource_List.ncpus", message.cpus));
    let on_hosts = positive(slots(message.hosts, hosts));
    job.cores = positive(held.cpus)
        .or(number("total_execution_slots", message.slots))
        .or(on_hosts)
        .or(job.req_cores);
    job.gpus = positive(held.gpus)
        .or(positive(selected.gpus))
        .or(number("Resource_List.ngpus", message.gpus))
        .or(positive(named.gpus))
        .or_else(|| positive(slots(message.gpu_list, &mut Vec::new())));
    // On a Cray, the host in the record only launches the job.
    let width = number("Resource_List.mppwidth", message.width).and_then(positive);
    let depth = number("Resource_List.mppdepth", message.depth).and_then(positive);
    let per_node = number("Resource_List.mppnppn", message.width_per_node).and_then(positive);
    job.req_nodes = rows
        .optional("Resource_List.nodect", message.node_count, parse_integer)
        .filter(|&nodes| nodes > 0);
    job.nodes = Some(hosts.len() as i64).filter(|&nodes| nodes > 0).or(job.req_nodes);
    if let Some(width) = width
        && let cores = Some(width * depth.unwrap_or(1.0))
        && cores > job.cores
    {
        (job.cores, job.req_cores) = (cores, cores);
        job.req_nodes = per_node.map(|each| (width / each).ceil() as i64);
        job.nodes = job.req_nodes;
        hosts.clear();
    }
    job.mem_mib = (rows.optional("Resource_List.mem", message.mem, size).and_then(positive))
        .or(positive(held.mem_mib))
        .or_else(|| {
            Some(rows.optional("Resource_List.pmem", message.mem_per_core, size)? * job.cores?)
        });
    compact_into(hosts, node_list);
    job.node_list = filled(node_list);

    job.exit_code = rows.optional("Exit_status", message.exit, parse_integer);
    let run = job.end_time.zip(job.start_time).map(|(end, start)| to_seconds(end - start));
    job.state = match job.exit_code {
        _ if requeued => Some(state::REQUEUED),
        _ if job.phase == Phase::NeverStarted => Some(state::CANCELLED),
        // Negative codes are PBS's own, and 256 more than a signal is a kill.
        Some(-29) => Some(state::TIMEOUT),
        Some(..0 | 257..) if job.time_limit_s.is_some() && run >= job.time_limit_s => {
            Some(state::TIMEOUT)
        }
        Some(-27 | -26) => Some(state::OUT_OF_MEMORY),
        Some(271) => Some(state::CANCELLED),
        code => code.map(by_exit_code),
    };
    rows.push(&mut job)
}

/// The totals of `5:ncpus=13+1:ncpus=2`, `4:ppn=8:gpus=1` or `(n1:ncpus=24+n1b:ncpus=24)`.
#[derive(Default)]
struct Chunks {
    cpus: f64,
    gpus: f64,
    mem_mib: f64,
}

impl Chunks {
    fn of(list: &str) -> Self {
        let mut total = Self::default();
        for chunk in parts(list, b'+').filter(|chunk| !chunk.is_empty()) {
            let terms = || parts(chunk.trim_end_matches(')'), b':');
            let count =
                terms().next().and_then(|first| digits(first.as_bytes())).unwrap_or(1) as f64;
            // A request that names no cores is for one; a vnode that names none gives none.
            let mut cpus = if list.starts_with('(') { 0.0 } else { 1.0 };
            for (key, value) in terms().filter_map(|term| split_once(term, b'=')) {
                match key {
                    "ncpus" | "ppn" => cpus = parse_real(value).unwrap_or(cpus),
                    "ngpus" | "gpus" => total.gpus += count * parse_real(value).unwrap_or(0.0),
                    "mem" => total.mem_mib += count * parse_size_mib(value, BYTE).unwrap_or(0.0),
                    _ => {}
                }
            }
            total.cpus += count * cpus;
        }
        total
    }
}

/// Counts the cores in `n1/3+n2/0-3,7+n3/0*13`, and gathers the distinct hosts.
fn slots<'a>(list: &'a str, hosts: &mut Vec<&'a str>) -> f64 {
    hosts.clear();
    let mut slots = 0.0;
    for part in parts(list, b'+').filter(|part| !part.is_empty()) {
        let (host, cores) = split_once(part, b'/').unwrap_or((part, "0"));
        if hosts.last() != Some(&host) {
            hosts.push(host);
        }
        let number = |text: &str| digits(text.as_bytes()).unwrap_or(0) as f64;
        let width = |range| {
            split_once(range, b'-').map_or(1.0, |(low, high)| number(high) - number(low) + 1.0)
        };
        slots += split_once(cores, b'*')
            .map_or_else(|| parts(cores, b',').map(width).sum(), |(_, count)| number(count));
    }
    hosts.sort_unstable_by_key(|host| (host.len(), *host));
    hosts.dedup();
    slots
}
