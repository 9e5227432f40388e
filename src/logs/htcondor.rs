//! HTCondor's history: a ClassAd of `Name = expression` lines for each job, or the same as JSON.

use super::Format;
use super::decoder::{Boundary, Context, Reader};
use super::detect::{Claim, Found, Head};
use super::json::{Candidate, Objects, members};
use super::rows::{Fault, Rows, epoch_field, filled};
use super::split::{self, is_aside, spanning, split_once, trim, unquote};
use super::states::by_exit_code;
use super::tally::Note;
use crate::job::duration::from_seconds;
use crate::job::number::{parse_integer, parse_real};
use crate::job::size::KIB;
use crate::job::{Phase, Record, state};

const SCHEDULER_UNIVERSE: &str = "7";
const PARALLEL_UNIVERSE: &str = "11";
const LOCAL_UNIVERSE: &str = "12";
const IDLE: &str = "1";
const HELD: &str = "5";

struct Htcondor;

pub(super) fn claim(head: &Head<'_>) -> Claim {
    let is_attribute =
        |line: &str| line.split_once(" = ").is_some_and(|(name, _)| !name.contains(' '));
    let has = |name: &str| {
        split::lines(head.text).any(|line| {
            line.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
        })
    };
    let typical = head.is(Format::Htcondor, is_attribute)
        && (head.options.format.is_some() || has("QDate = ") && has("ClusterId = "));
    Ok(typical.then(|| Found::new(Format::Htcondor, Htcondor)))
}

pub(super) fn claim_objects(head: &Head<'_>, objects: &Candidate) -> Option<Found> {
    let typical = ["QDate", "ClusterId", "JobStatus"].iter().all(|key| objects.has(key));
    (typical && head.allows(Format::Htcondor)).then(|| objects.found(Format::Htcondor, Htcondor))
}

/// A history file closes each job with a banner, and `condor_history -long` with a blank line.
fn closes_a_job(line: &[u8]) -> bool {
    line.starts_with(b"***") || line.trim_ascii().is_empty()
}

macro_rules! ad {
    ($($field:ident = $name:literal,)+) => {
        /// The expressions that are read. An absent one is empty.
        #[derive(Default)]
        struct Ad<'a> { $($field: &'a str,)+ }

        impl<'a> Ad<'a> {
            /// Names ignore case, and the last of a repeated one holds.
            #[inline]
            fn set(&mut self, name: &str, value: &'a str) {
                $(if name.len() == $name.len() && name.eq_ignore_ascii_case($name) {
                    self.$field = trim(value);
                })else+
            }
        }
    };
}

ad! {
    cluster = "ClusterId", process = "ProcId", owner = "Owner", group = "AcctGroup",
    accounting_group = "AccountingGroup", project = "ProjectName", name = "JobBatchName",
    status = "JobStatus", exit = "ExitCode", signal = "ExitSignal", priority = "JobPrio",
    submit = "QDate", start = "JobCurrentStartDate", first_start = "JobStartDate",
    end = "CompletionDate", changed = "EnteredCurrentStatus", vacated = "LastVacateTime",
    suspended = "CommittedSuspensionTime", limit = "AllowedExecuteDuration", host = "LastRemoteHost",
    asked_cpus = "RequestCpus", cpus = "CpusProvisioned", asked_mem = "RequestMemory",
    mem = "MemoryProvisioned", asked_gpus = "RequestGpus", gpus = "GpusProvisioned",
    user_cpu = "RemoteUserCpu", system_cpu = "RemoteSysCpu", resident = "ResidentSetSize",
    universe = "JobUniverse", hosts = "MaxHosts", last_status = "LastJobStatus",
    last_wall = "LastRemoteWallClockTime", wall = "RemoteWallClockTime",
}

impl Reader for Htcondor {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let (mut ad, mut record, mut id) = (Ad::default(), None, String::new());
        for line in split::lines(text).chain([&text[text.len()..]]) {
            if closes_a_job(line.as_bytes()) {
                if let Some((first, last)) = record.take() {
                    rows.begin(spanning(text, first, last));
                    std::mem::take(&mut ad)
                        .push(&mut id, rows)
                        .unwrap_or_else(|fault| rows.reject(fault));
                }
            } else if !is_aside(line) {
                record = Some((record.map_or(line, |(first, _)| first), line));
                if let Some((name, value)) = split_once(line, b'=') {
                    ad.set(name.trim_ascii(), value);
                }
            }
        }
    }

    fn boundary(&self, bytes: &[u8], _: Context) -> Boundary {
        Ok(split::lines_backwards(bytes)
            .find(|(_, line)| closes_a_job(line))
            .map(|(start, line)| start + line.len() + 1))
    }
}

impl Objects for Htcondor {
    fn read<'a>(&self, objects: impl Iterator<Item = &'a str>, rows: &mut Rows<'_>) {
        let mut id = String::new();
        rows.each(objects, |object, rows| {
            let mut ad = Ad::default();
            members(object, |name, value| ad.set(&name, value))?;
            ad.push(&mut id, rows)
        });
    }
}

impl Ad<'_> {
    fn push(&self, id: &mut String, rows: &mut Rows<'_>) -> Result<(), Fault> {
        let defined = |text| {
            filled(text).filter(|text| !text.eq_ignore_ascii_case("undefined") && *text != "null")
        };
        let time = |name, text| defined(text).map_or(Ok(None), |text| epoch_field(name, text));
        let string = |text| unquote(text).and_then(filled);
        let status = parse_integer(self.status)
            .ok_or_else(|| Fault::value("JobStatus", self.status, "is not a number"))?;
        if self.cluster.is_empty() || self.submit.is_empty() {
            return Err(Fault::new("the job has no ClusterId or no QDate"));
        }
        if matches!(self.universe, SCHEDULER_UNIVERSE | LOCAL_UNIVERSE) {
            rows.tally.not_jobs += 1;
            rows.note(Note::OnSubmitHost);
            return Ok(());
        }
        let mut job = Record::default();
        job.submit_time = time("QDate", self.submit)?;
        job.start_time =
            time("JobCurrentStartDate", self.start)?.or(time("JobStartDate", self.first_start)?);
        // A removed job has no completion date. If it was evicted first, its run ended then.
        let vacated = time("LastVacateTime", self.vacated)?
            .filter(|&vacated| job.start_time.is_some_and(|start| start <= vacated));
        job.end_time = time("CompletionDate", self.end)?
            .or(vacated)
            .or(time("EnteredCurrentStatus", self.changed)?);
        // A job may be removed weeks after its last run, which its time on machines then bounds.
        if status == 3
            && matches!(self.last_status, IDLE | HELD)
            && let Some(start) = job.start_time
            && let Some(wall) =
                parse_real(self.last_wall).or(parse_real(self.wall)).and_then(from_seconds)
        {
            job.end_time = job.end_time.map(|end| end.min(start + wall));
        }
        job.exit_code =
            parse_integer(self.exit).or(parse_integer(self.signal).map(|signal| 128 + signal));
        let ended = if job.start_time.is_some() { Phase::Ran } else { Phase::NeverStarted };
        (job.phase, job.state) = match status {
            3 => (ended, Some(state::CANCELLED)),
            4 => (ended, Some(by_exit_code(job.exit_code.unwrap_or(0)))),
            2 | 6 => (Phase::Live, Some(state::RUNNING)),
            7 => (Phase::Live, Some(state::SUSPENDED)),
            _ => (Phase::Live, Some(state::PENDING)),
        };
        job.start_time = job.start_time.filter(|_| job.state != Some(state::PENDING));
        id.clear();
        id.extend([self.cluster, ".", filled(self.process).unwrap_or("0")]);
        (job.job_id, job.array_index) = (Some(id.as_str()), parse_integer(self.process));
        (job.user_name, job.name) = (string(self.owner), string(self.name));
        job.account = string(self.project).or(string(self.group)).or(string(self.accounting_group));
        job.node_list = string(self.host)
            .and_then(|slot| slot.rsplit('@').next())
            .filter(|_| job.start_time.is_some());
        let mut amount = |name, text| {
            let text = defined(text)?;
            parse_real(text).or_else(|| {
                rows.null(name, text, "is a formula");
                None
            })
        };
        job.req_cores = amount("RequestCpus", self.asked_cpus);
        // A job that asks for no number of cores gets one.
        job.cores = amount("CpusProvisioned", self.cpus)
            .or(job.req_cores)
            .or(self.asked_cpus.is_empty().then_some(1.0));
        job.mem_mib = amount("MemoryProvisioned", self.mem)
            .or_else(|| amount("RequestMemory", self.asked_mem));
        job.gpus =
            amount("GpusProvisioned", self.gpus).or_else(|| amount("RequestGpus", self.asked_gpus));
        (job.priority, job.time_limit_s) =
            (amount("JobPrio", self.priority), amount("AllowedExecuteDuration", self.limit));
        job.suspended_s = amount("CommittedSuspensionTime", self.suspended);
        job.cpu_used_s = amount("RemoteUserCpu", self.user_cpu)
            .map(|user| user + amount("RemoteSysCpu", self.system_cpu).unwrap_or(0.0));
        job.mem_used_mib = amount("ResidentSetSize", self.resident).map(|kib| kib * KIB);
        // A parallel job's requests are for each of its slots, which may share hosts.
        match parse_real(self.hosts).filter(|_| self.universe == PARALLEL_UNIVERSE) {
            Some(slots @ 2.0..) => {
                for total in [&mut job.cores, &mut job.req_cores, &mut job.mem_mib, &mut job.gpus] {
                    *total = total.map(|each| each * slots);
                }
                job.node_list = None;
            }
            _ => job.nodes = Some(1),
        }
        rows.push(&mut job)
    }
}
