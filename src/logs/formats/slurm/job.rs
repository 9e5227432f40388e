//! Interpreting Slurm's accounting record of a job, whichever kind of dump it comes from.

use super::submit_line::SubmitOptions;
use super::usage::StepUsage;
use super::values::MemoryRequest;
use crate::job::duration::to_seconds;
use crate::job::number::digits;
use crate::job::{MINUTE, Micros, Phase, Record, state};
use crate::logs::decode::arrays::{count_tasks, task_limit};
use crate::logs::decode::rows::LogRowBuilder;
use crate::logs::decode::states::is_live;
use crate::logs::decode::tres::{Tres, TresExtras};
use crate::logs::decode::values::non_empty;
use crate::logs::notes::{LogNote, NullCause};
use crate::logs::reject::RecordError;
use crate::logs::text::split::split_once;

/// Energy that was not measured may be given as a 64-bit `NO_VAL`, which is above this.
const MAX_JOULES: f64 = 1e18;

/// A job as Slurm's accounting records it.
#[derive(Default)]
pub(super) struct SlurmJob<'a> {
    /// The fields that need no interpretation. Its node list may still be a placeholder such as
    /// `None assigned`.
    pub record: Record<'a>,
    pub elapsed: Option<Micros>,
    pub suspended: Option<Micros>,
    pub allocated: Tres<'a>,
    pub requested: Tres<'a>,
    pub memory: Option<MemoryRequest>,
    /// Whether the dump has the allocation, and it is empty.
    pub unallocated: bool,
    /// Whether the dump has a count of allocated nodes, which shows whether the job started.
    pub counts_nodes: bool,
    /// Whether the dump has the eligible time, and says that there is none.
    pub not_eligible: bool,
    pub submitted: SubmitOptions<'a>,
    pub steps: StepUsage,
}

impl<'a> SlurmJob<'a> {
    /// Takes the options of the command that submitted the job. `buffer` may hold its dependency.
    pub(super) fn read_submit_line(&mut self, line: &'a str, buffer: &'a mut String) {
        self.submitted = SubmitOptions::parse(line);
        self.record.dependency = match self.submitted.dependency {
            // A bare id is the old way to write this.
            Some(id) if digits(id.as_bytes()).is_some() => {
                buffer.clear();
                buffer.extend(["afterany:", id]);
                Some(buffer)
            }
            listed => listed.or(self.record.dependency),
        };
    }

    /// Adds the job's row. `extras` are those of its allocation, or else of its request.
    #[inline]
    pub(super) fn push<'t: 'a>(
        &mut self,
        extras: &'a TresExtras,
        rows: &mut LogRowBuilder<'t>,
    ) -> Result<(), RecordError> {
        self.resolve_phase(rows);
        self.resolve_array(rows);
        self.resolve_wait(rows);
        let Self { record: job, allocated, requested, .. } = self;
        let positive = |amount: Option<f64>| amount.filter(|&amount| amount > 0.0);
        let nodes = |amount: Option<f64>| positive(amount).map(|amount| amount as i64);
        job.req_cores = positive(job.req_cores).or(positive(requested.cpus));
        job.req_nodes = job.req_nodes.filter(|&nodes| nodes > 0).or(nodes(requested.nodes));
        job.cores = positive(allocated.cpus).or(positive(job.cores)).or(job.req_cores);
        job.nodes =
            nodes(allocated.nodes).or(job.nodes.filter(|&nodes| nodes > 0)).or(job.req_nodes);
        let asked = || match self.memory? {
            MemoryRequest::Total(mib) => Some(mib),
            MemoryRequest::PerNode(mib) => Some(mib * job.nodes? as f64),
            MemoryRequest::PerCpu(mib) => Some(mib * job.cores?),
        };
        job.mem_mib = positive(allocated.mem_mib)
            .or(positive(requested.mem_mib))
            .or_else(|| positive(asked()));
        let held = if allocated.listed { allocated } else { requested };
        job.gpus = positive(held.gpus()).or(job.gpus).or(held.gpus());
        job.gpu_type = held.gpu_type.or(job.gpu_type);
        // The billing of a request is not that of an allocation of another size.
        job.billing =
            job.billing.or(held.billing.filter(|_| held.cpus.is_none() || held.cpus == job.cores));
        // Slurm writes 0 where it does not measure energy.
        let measured = |joules| positive(joules).filter(|&joules| joules < MAX_JOULES);
        job.energy_j = measured(job.energy_j).or(measured(held.energy_j));
        job.gpu_used_pct = (self.steps.gpu_util.zip(positive(job.gpus)))
            .map(|(busy, gpus)| (busy / gpus).clamp(0.0, 100.0));
        job.licenses = non_empty(&extras.licenses).or(job.licenses);
        job.resources = non_empty(&extras.resources);
        // Without its steps, as under `-X`, a job shows no CPU time at all.
        job.cpu_used_s = positive(job.cpu_used_s).or(positive(Some(self.steps.cpu_s)));
        job.mem_used_mib = self.steps.mem_mib.or(job.mem_used_mib);
        if self.steps.lacks_tasks {
            job.mem_used_mib = None;
            rows.count_null("MaxRSS", job.job_id.unwrap_or_default(), NullCause::NotOfWholeJob);
        }
        job.time_limit_s = positive(job.time_limit_s);
        rows.push(job)
    }

    /// Reads the task, or the range of tasks, in the job's id.
    #[inline]
    fn resolve_array(&mut self, rows: &mut LogRowBuilder<'_>) {
        let job = &mut self.record;
        job.array_limit = job.array_limit.filter(|&limit| limit > 0).or(self.submitted.array_limit);
        let Some((_, task)) = job.job_id.and_then(|id| split_once(id, b'_')) else { return };
        let Some(ranges) = task.strip_prefix('[') else {
            job.array_index = digits(task.as_bytes());
            return;
        };
        let ranges = ranges.strip_suffix(']');
        job.array_limit = ranges.and_then(task_limit).or(job.array_limit);
        // Slurm gives each task a record of its own as it starts, so this row is one job.
        if job.start_time.is_some() {
            job.array_tasks = None;
            return;
        }
        job.array_tasks = job.array_tasks.or_else(|| count_tasks(ranges?));
        if job.array_tasks.is_none() {
            let is_cut = ranges.is_none_or(|ranges| ranges.contains("..."));
            let cause = if is_cut { NullCause::Truncated } else { NullCause::Unreadable };
            rows.count_null("array_tasks", task, cause);
        }
    }

    /// Works out why the job waited, and until when it was not eligible.
    #[inline]
    fn resolve_wait(&mut self, rows: &mut LogRowBuilder<'_>) {
        let job = &mut self.record;
        job.pending_reason = job.pending_reason.filter(|&reason| reason != "None");
        if self.submitted.begin.is_some() {
            let begin = self.submitted.begin_time(job, rows.options.timezone.as_ref());
            job.begin_time = begin.unwrap_or_else(|text| {
                rows.count_null("begin_time", text, NullCause::Unreadable);
                None
            });
        }
        if job.start_time.is_some() {
            return;
        }
        if job.pending_reason == Some("BeginTime") {
            job.begin_time = job.begin_time.or(job.eligible_time);
        }
        if job.phase == Phase::NeverStarted {
            if self.not_eligible || (job.end_time.is_some() && job.eligible_time > job.end_time) {
                job.eligible_time = job.end_time;
            }
        } else if self.not_eligible {
            let known = job.pending_reason.filter(|reason| state::NOT_ELIGIBLE.contains(reason));
            job.pending_reason = known.or(Some(state::HELD));
        } else if job.eligible_time.is_some() && job.pending_reason == Some("Dependency") {
            // The database keeps an earlier reason. The dependency has since been met.
            job.pending_reason = None;
        }
    }

    #[inline]
    fn resolve_phase(&mut self, rows: &mut LogRowBuilder<'_>) {
        let job = &mut self.record;
        let span = self.elapsed.map(|elapsed| elapsed + self.suspended.unwrap_or(0));
        let no_nodes_assigned = matches!(job.node_list, Some("None assigned" | "(null)"));
        // `sacct -T` moves an end back to that of the window, even from before the job's start.
        let waiting_at = job.end_time.filter(|_| !no_nodes_assigned).filter(|&end| {
            self.elapsed == Some(0) && job.start_time > Some(end) && job.submit_time <= Some(end)
        });
        if waiting_at.is_some() {
            job.state = Some(state::PENDING);
            rows.note(LogNote::StartAfterEnd);
        }
        let live = is_live(job.state);
        rows.resolve_clock_change(job, span.filter(|_| !live));
        // A spreadsheet may drop the seconds of the times, while the elapsed time keeps them.
        if let (Some(start), Some(end), Some(span)) = (job.start_time, job.end_time, span)
            && (1..MINUTE).contains(&(end - start - span).abs())
            && start % MINUTE == 0
            && end % MINUTE == 0
            && span > 0
            && !live
        {
            job.end_time = Some(start + span);
            rows.note(LogNote::EndFromRunTime);
        }
        let instant = job.start_time == job.end_time;
        let started = job.start_time.is_some()
            && job.state != Some(state::PENDING)
            && !no_nodes_assigned
            && !(self.unallocated && instant && job.node_list.is_none());
        job.node_list = job.node_list.filter(|_| started);
        job.start_time = job.start_time.filter(|_| started);
        job.suspended_s = self.suspended.filter(|_| started).map(to_seconds);
        if live || (job.end_time.is_none() && (started || job.state.is_none())) {
            if !live && job.state.is_some() {
                rows.note(LogNote::NoEnd);
            }
            (job.phase, job.exit_code) = (Phase::Live, None);
            job.as_of_time = job
                .start_time
                .zip(span)
                .map(|(start, span)| start + span)
                .or(waiting_at)
                .or(job.as_of_time);
        } else if !started {
            job.phase = Phase::NeverStarted;
        } else if let (Some(elapsed @ 1..), None) = (self.elapsed, self.suspended) {
            rows.infer_suspension(job, elapsed);
        } else if instant
            && job.state == Some(state::CANCELLED)
            && job.node_list.is_none()
            && !(self.allocated.listed || self.counts_nodes)
        {
            rows.note(LogNote::MaybeNeverStarted);
        }
    }
}
