//! What Slurm's accounts of a job mean, whichever dump they come from.

use super::tres::{Extras, Tres};
use crate::job::duration::to_seconds;
use crate::job::number::digits;
use crate::job::{Micros, Phase, Record, parse_size_mib, state};
use crate::logs::rows::{Fault, Rows, filled};
use crate::logs::split::split_once;
use crate::logs::states::is_live;
use crate::logs::tally::Note;

/// Set in a number of MiB that is for each CPU. Some versions of sacct print it with the number.
pub(super) const PER_CPU_FLAG: f64 = (1_u64 << 31) as f64;

/// A request for memory, in MiB.
#[derive(Clone, Copy)]
pub(super) enum Memory {
    Total(f64),
    PerNode(f64),
    PerCpu(f64),
}

impl Memory {
    /// Reads `8G`, `4Gc` or `4Gn`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (size, each) = text.split_at(text.strip_suffix(['c', 'n']).unwrap_or(text).len());
        Some(match (parse_size_mib(size, 1.0)?, each) {
            (mib, _) if mib >= PER_CPU_FLAG => Self::PerCpu(mib - PER_CPU_FLAG),
            (mib, "c") => Self::PerCpu(mib),
            (mib, "n") => Self::PerNode(mib),
            (mib, _) => Self::Total(mib),
        })
    }
}

/// The peak memory and the CPU time of a job's steps.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub mem_mib: Option<f64>,
    pub cpu_s: f64,
}

impl Usage {
    pub(super) fn add(&mut self, mem_mib: Option<f64>, cpu_s: Option<f64>) {
        if mem_mib > self.mem_mib {
            self.mem_mib = mem_mib;
        }
        self.cpu_s += cpu_s.unwrap_or(0.0);
    }
}

/// A job as Slurm tells it.
#[derive(Default)]
pub(super) struct SlurmJob<'a> {
    /// The fields that need no interpretation. Its node list may still be a word for "none".
    pub record: Record<'a>,
    pub elapsed: Option<Micros>,
    pub suspended: Option<Micros>,
    pub allocated: Tres<'a>,
    pub requested: Tres<'a>,
    pub memory: Option<Memory>,
    /// Whether the dump has the allocation, and it is empty.
    pub unallocated: bool,
    /// Whether it has a count of allocated nodes, which tells whether the job started.
    pub counts_nodes: bool,
    pub steps: Usage,
}

impl<'a> SlurmJob<'a> {
    /// Adds the job's row. `extras` are those of its allocation, or else of its request.
    #[inline]
    pub(super) fn push<'t: 'a>(
        &mut self,
        extras: &'a Extras,
        rows: &mut Rows<'t>,
    ) -> Result<(), Fault> {
        self.place_in_time(rows);
        let Self { record: job, allocated, requested, .. } = self;
        let positive = |amount: Option<f64>| amount.filter(|&amount| amount > 0.0);
        let nodes = |amount: Option<f64>| positive(amount).map(|amount| amount as i64);
        job.array_index = job.job_id.and_then(|id| digits(split_once(id, b'_')?.1.as_bytes()));
        job.req_cores = positive(job.req_cores).or(positive(requested.cpus));
        job.req_nodes = job.req_nodes.filter(|&nodes| nodes > 0).or(nodes(requested.nodes));
        job.cores = positive(allocated.cpus).or(positive(job.cores)).or(job.req_cores);
        job.nodes =
            nodes(allocated.nodes).or(job.nodes.filter(|&nodes| nodes > 0)).or(job.req_nodes);
        let asked = || match self.memory? {
            Memory::Total(mib) => Some(mib),
            Memory::PerNode(mib) => Some(mib * job.nodes? as f64),
            Memory::PerCpu(mib) => Some(mib * job.cores?),
        };
        job.mem_mib = positive(allocated.mem_mib)
            .or(positive(requested.mem_mib))
            .or_else(|| positive(asked()));
        let held = if allocated.listed { allocated } else { requested };
        job.gpus = positive(held.gpus()).or(job.gpus).or(held.gpus());
        job.gpu_type = held.gpu_type.or(job.gpu_type);
        job.licenses = filled(&extras.licenses).or(job.licenses);
        job.resources = filled(&extras.resources);
        // Without its steps, as under `-X`, a job shows no CPU time at all.
        job.cpu_used_s = positive(job.cpu_used_s).or(positive(Some(self.steps.cpu_s)));
        job.mem_used_mib = self.steps.mem_mib.or(job.mem_used_mib);
        job.time_limit_s = positive(job.time_limit_s);
        rows.push(job)
    }

    #[inline]
    fn place_in_time(&mut self, rows: &mut Rows<'_>) {
        let job = &mut self.record;
        let span = self.elapsed.map(|elapsed| elapsed + self.suspended.unwrap_or(0));
        let nowhere = matches!(job.node_list, Some("None assigned" | "(null)"));
        // `sacct -T` moves an end back to that of the window, even from before the job's start.
        let waiting_at = job.end_time.filter(|_| !nowhere).filter(|&end| {
            self.elapsed == Some(0) && job.start_time > Some(end) && job.submit_time <= Some(end)
        });
        if waiting_at.is_some() {
            job.state = Some(state::PENDING);
            rows.note(Note::AfterWindow);
        }
        let live = is_live(job.state);
        rows.settle(job, span.filter(|_| !live));
        let instant = job.start_time == job.end_time;
        let started = job.start_time.is_some()
            && job.state != Some(state::PENDING)
            && !nowhere
            && !(self.unallocated && instant && job.node_list.is_none());
        job.node_list = job.node_list.filter(|_| started);
        job.start_time = job.start_time.filter(|_| started);
        job.suspended_s = self.suspended.filter(|_| started).map(to_seconds);
        if live || (job.end_time.is_none() && (started || job.state.is_none())) {
            if !live && job.state.is_some() {
                rows.note(Note::NoEnd);
            }
            (job.phase, job.exit_code) = (Phase::Live, None);
            job.as_of_time =
                job.start_time.zip(span).map(|(start, span)| start + span).or(waiting_at);
        } else if !started {
            job.phase = Phase::NeverStarted;
        } else if let (Some(elapsed @ 1..), None) = (self.elapsed, self.suspended) {
            rows.infer_suspension(job, elapsed);
        } else if instant
            && job.state == Some(state::CANCELLED)
            && job.node_list.is_none()
            && !(self.allocated.listed || self.counts_nodes)
        {
            rows.note(Note::MaybeNeverStarted);
        }
    }
}
