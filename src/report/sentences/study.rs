//! The notes of replays, sweeps and plans as sentences.

use super::Describe;
use crate::job::duration::to_seconds;
use crate::job::words::{count, duration, number};
use crate::sim::WhatIf;
use crate::study::{
    BaselineCheck, BaselineMachine, CapacityChange, CloudUse, Fidelity, FidelityCause, PlanAmount,
    PlanAnswer, PlanCaveat, PlanConclusion, PlanTarget, RejectedJobs, ReplayNote, SubmissionCounts,
    SweepNote,
};

impl Describe for ReplayNote {
    fn describe(&self) -> String {
        let jobs = |jobs: &u64, what: &str| format!("{} {what}", count(*jobs, "job"));
        match self {
            Self::StatedCores(cores) => {
                format!("the machine has {} cores, as the input states", number(*cores))
            }
            Self::InferredCores(cores) => format!(
                "the machine's size is inferred: {} cores, the log's peak use",
                number(*cores)
            ),
            Self::ClusterSize { cores, nodes } => {
                format!("the machine has {} cores in {}", number(*cores), count(*nodes, "node"))
            }
            Self::Cluster(note) => note.describe(),
            Self::WhatIf(what_if) => format!("in this what-if, {}", changes(what_if).join(", ")),
            Self::Submissions(counts) => {
                format!("jobs were replayed from their submission: {}", releases(counts).join(", "))
            }
            Self::StoppedAttempts { preemptions, node_failures } => {
                let clauses = [
                    (*preemptions > 0).then(|| count(*preemptions, "preemption")),
                    (*node_failures > 0)
                        .then(|| format!("{} lost with a node", count(*node_failures, "attempt"))),
                ];
                let clauses = Vec::from_iter(clauses.into_iter().flatten());
                format!("the replay had {}; each attempt counts as a job", clauses.join(" and "))
            }
            Self::LimitWaits(limits) => {
                let each = limits.iter().map(|(name, share)| {
                    format!("{name} {}", crate::report::words::percent(*share))
                });
                format!("shares of all waiting, by limit: {}", Vec::from_iter(each).join("; "))
            }
            Self::Forecast { mean_wait, observed_s } => format!(
                "expect the mean wait to go from the observed {} to {}; allowing for errors of the \
                 model, it may be from {} to {}",
                duration(*observed_s),
                duration(mean_wait.value),
                duration(mean_wait.low),
                duration(mean_wait.high)
            ),
            Self::UncountedLicenses(names) => {
                format!("jobs ask for licences that are not counted: {}", names.join(", "))
            }
            Self::UncountedResources(names) => format!(
                "jobs ask for resources that the machine does not count: {}",
                names.join(", ")
            ),
            Self::JobsWithoutLimit(n) => {
                jobs(n, "had no time limit, so backfilling used the true run time")
            }
            Self::JobsOverMaxTime(n) => jobs(
                n,
                "had a limit above the partition's MaxTime, which rejects no job that really ran",
            ),
            Self::JobsWithoutCores(n) => jobs(n, "had no count of cores, and got one core"),
            Self::LiveJobs(n) => jobs(
                n,
                "still running at the dump took up room until then, but no figure counts such jobs",
            ),
            Self::JobsBeforeWindow(n) => jobs(
                n,
                "began the period running or waiting and took up room, but no figure counts such jobs",
            ),
        }
    }
}

/// A clause for each way in which jobs were released, such as `12 jobs wait for others (3 inferred)`.
fn releases(counts: &SubmissionCounts) -> Vec<String> {
    let kinds = [
        (counts.dependencies, "job", "with a dependency", counts.inferred_dependencies),
        (counts.array_limits, "array task", "under a limit", counts.inferred_array_limits),
        (counts.holds, "job", "held until a fixed time", 0),
        (counts.merged_attempts, "stopped attempt", "merged into the next", 0),
    ];
    let clause = |(all, noun, what, inferred): (u64, &str, &str, u64)| match inferred {
        0 => format!("{} {what}", count(all, noun)),
        _ => format!("{} {what} ({} inferred)", count(all, noun), number(inferred as f64)),
    };
    kinds.into_iter().filter(|kind| kind.0 > 0).map(clause).collect()
}

/// A clause for each change that `what_if` makes, such as `there is 2× the work`.
fn changes(what_if: &WhatIf) -> Vec<String> {
    let WhatIf { load, run_scale, limit_slack, jitter, .. } = *what_if;
    let whose = |name: &str| match name {
        WhatIf::ALL_QUEUES => String::new(),
        WhatIf::GPU_JOBS => " with GPUs".to_owned(),
        queue => format!(" in the queue {queue}"),
    };
    let growth =
        what_if.growth.iter().map(|(name, rate)| format!("work{} grows {rate}", whose(name)));
    let growth = growth.collect::<Vec<_>>().join(" and ");
    let years = what_if.years_ahead().filter(|&years| years > 0).map(|it| count(it.into(), "year"));
    let cut = |(name, &most): (&String, _)| {
        format!("jobs{} run in pieces of at most {}", whose(name), duration(to_seconds(most)))
    };
    let clauses = [
        (load != 1.0).then(|| format!("there is {}× the work", number(load))),
        years.map(|years| match growth.is_empty() {
            true => format!("the nodes are those of {years} after the log"),
            false => format!("{growth} a year for {years}"),
        }),
        (run_scale != 1.0).then(|| format!("jobs run {}× as long", number(run_scale))),
        (limit_slack != 1.0).then(|| format!("limits have {}× their slack", number(limit_slack))),
        (jitter > 0).then(|| format!("runs vary by up to {}", duration(to_seconds(jitter)))),
    ];
    clauses.into_iter().flatten().chain(what_if.max_time.iter().map(cut)).collect()
}

impl Describe for RejectedJobs {
    fn describe(&self) -> String {
        format!("{} could not run: each {}", count(self.jobs, "job"), self.reason.reason())
    }
}

/// This leaves out the [likely causes](Fidelity::likely_causes), which have sentences of their own.
impl Describe for Fidelity {
    fn describe(&self) -> String {
        match self {
            Self::NoJobs => "there is no finished job to replay".into(),
            Self::Unchecked => {
                "the log records no waits, so the replay cannot be checked against it".into()
            }
            Self::OtherMachine { stated_cores } => format!(
                "this is not the log's own machine of {} cores; a replay on that machine shows how \
                 far to trust it",
                number(*stated_cores)
            ),
            Self::Calibrated(check) => check.describe(),
            Self::TooShort { check, uncalibrated } => {
                format!("{}. As it is, {}", check.describe(), uncalibrated.describe())
            }
            Self::WhatIf => "this is a what-if; a replay of the log as it is, on its own machine, \
                             shows how far to trust it"
                .into(),
            Self::Compared {
                simulated_s,
                observed_s,
                from_arrival,
                close,
                median_start_error_s,
                wait_correlation,
                cores,
                own_machine,
                causes: _,
            } => {
                let waits = format!(
                    "its mean wait{} is {}, against {} observed",
                    if *from_arrival { " from eligibility" } else { "" },
                    duration(*simulated_s),
                    duration(*observed_s),
                );
                let mut by_job = String::new();
                if let Some(error) = median_start_error_s {
                    by_job =
                        format!(". Half the jobs start within {} of the log", duration(*error));
                    by_job.extend(
                        wait_correlation.map(|r| format!(", and the waits correlate at {r:.2}")),
                    );
                }
                if *close {
                    return format!(
                        "the replay is within 2× of the log: {waits}{by_job}. Trust its totals and \
                         trends, not the start of any one job"
                    );
                }
                let warning = format!(
                    "do not trust this replay's waits: {waits}, which is off by more than 2×{by_job}"
                );
                if *own_machine {
                    return warning;
                }
                format!(
                    "if the log's own machine has {} cores, {warning}. If it is a what-if, replay \
                     the real machine first",
                    number(*cores)
                )
            }
        }
    }
}

impl Describe for FidelityCause {
    fn describe(&self) -> String {
        let sentence = match self {
            Self::SizeInferred => "the machine's size was inferred from peak use",
            Self::RejectedJobs => "the jobs that could not run took no room",
            Self::FilteredJobs => "the filter left out jobs that these competed with",
            Self::NoTimeLimits => "the log lacks time limits, so backfilling used true run times",
            Self::GpusNotCounted => "GPUs were not counted",
            Self::MemoryNotCounted => "memory was not counted",
            Self::NodesWithoutMemory => "not every node of the cluster states its memory",
            Self::LicensesNotCounted => "licences were not counted",
            Self::PoolWithoutNodes => "a pool has no partitions or node boundaries",
            Self::NoPartitions => {
                "the cluster has no partitions, so every job could use every node"
            }
            Self::EasyBackfill => {
                "easy reserves room for one job only, and so waits less than Slurm"
            }
            Self::NoLimits => "no limits on users or accounts were given",
            Self::SettingsNotModelled => "some of Slurm's settings are not modelled",
            Self::NoDowntime => {
                "outages and reservations are not in a job log (a cluster file can date them)"
            }
            Self::NoBackfill => "the real scheduler probably backfills",
            Self::ArrivalOrder => "the real scheduler may order jobs by priority",
            Self::SchedulerDoesMore => {
                "the real scheduler may backfill more, preempt jobs or share cores"
            }
            Self::MachineWasLarger => "the machine may have been larger for part of the time",
            Self::MachineWasSmaller => "the machine may have been smaller for part of the time",
            Self::LogSiteUnknown => "the log's machine is not known, so its peak use stood for it",
            Self::NoEligibleTimes => {
                "the log does not say when jobs became eligible; dump Eligible, Reason and NodeList too"
            }
            Self::NoUsers => "the log names no users; dump User and Account too",
            Self::Text(text) => text,
        };
        sentence.to_owned()
    }
}

impl Describe for BaselineMachine {
    fn describe(&self) -> String {
        match self {
            Self::Simulated { cores, policy } => format!("{} cores under {policy}", number(*cores)),
            Self::Text(text) => text.clone(),
        }
    }
}

impl Describe for BaselineCheck {
    fn describe(&self) -> String {
        let (machine, fidelity) = (self.machine.describe(), self.fidelity.describe());
        if matches!(self.fidelity, Fidelity::Calibrated(_) | Fidelity::TooShort { .. }) {
            return fidelity;
        }
        format!("as a check, the log was replayed on {machine}; {fidelity}")
    }
}

impl Describe for SweepNote {
    fn describe(&self) -> String {
        match self {
            Self::Replay(note) => note.describe(),
            Self::Cost(note) => note.describe(),
            Self::Replicas { replicas, jitter } => format!(
                "each figure is the mean of {replicas} replicas, or repeats of the replay, in {} of \
                 which run times vary by up to \
                 {}; a difference inside the ranges may be chance",
                replicas.saturating_sub(1),
                duration(to_seconds(*jitter)),
            ),
            Self::Forecast => {
                "each wait is a forecast: the observed wait, scaled by the change between the replays; \
                 its range allows for errors of the model as well as chance"
                    .into()
            }
            Self::RejectedInScenarios { reason, scenarios, most_jobs } => format!(
                "in {}, up to {} could not run, and the waits leave them out: each {}",
                count(*scenarios, "scenario"),
                count(*most_jobs, "job"),
                reason.reason(),
            ),
            Self::AlwaysRejected { amount, rejected } => {
                format!("even with {amount}, {}", rejected.describe())
            }
            Self::RejectedWithPurchase(rejected) => {
                format!("even with the purchase, {}", rejected.describe())
            }
            Self::UnplacedInEveryMix(jobs) => format!(
                "{} could run in no mix: each fits no owned node and no instance type",
                count(*jobs, "job")
            ),
            Self::Text(text) => text.clone(),
        }
    }
}

/// This leaves out the caveats, which have sentences of their own.
impl Describe for PlanAnswer {
    fn describe(&self) -> String {
        let (changes, targets) = (changes(&self.what_if), PlanTarget::join(&self.targets));
        let mut text =
            if changes.is_empty() { String::new() } else { format!("if {}, ", changes.join(", ")) };
        match &self.conclusion {
            PlanConclusion::Capacity { amount, change, values, next_step } => {
                let extreme = if matches!(amount, PlanAmount::Load(_)) { "most" } else { "least" };
                text += &format!("the {extreme} that meets {targets} is {amount}");
                text.extend(change.as_ref().map(|change| format!(", {}", change.describe())));
                text += &format!(". There, {values}");
                text += &match next_step {
                    Some((amount, shortfall)) => format!("; with {amount}, {shortfall}"),
                    None => ", and that is the end of the range".to_owned(),
                };
            }
            PlanConclusion::Mix { owned, cloud, cost, yearly_cost, cloud_only_cost } => {
                let dollars = |amount: f64| {
                    format!("${}", number(if amount < 100.0 { amount } else { amount.round() }))
                };
                text += &format!(
                    "the cheapest mix that meets {targets} is {owned} owned, with {}. It costs {} \
                     for the log's period",
                    cloud.describe(),
                    dollars(*cost),
                );
                text.extend(yearly_cost.map(|cost| format!(", or {} a year", dollars(cost))));
                if let Some(cost) = cloud_only_cost {
                    text += &format!(". Owning none, the period would cost {}", dollars(*cost));
                }
            }
            PlanConclusion::Purchase(found) => {
                text += &super::purchase::answer(found, &self.targets)
            }
            PlanConclusion::Text(answer) => text += answer,
        }
        text
    }
}

impl Describe for CapacityChange {
    fn describe(&self) -> String {
        let source = if self.present_is_peak { "the log's peak use of" } else { "the present" };
        let present = format!("{source} {}", number(self.present));
        if self.added == 0.0 {
            return format!("the same as {present}");
        }
        let direction = if self.added > 0.0 { "more" } else { "fewer" };
        format!("{} {direction} than {present}", number(self.added.abs()))
    }
}

impl Describe for CloudUse {
    fn describe(&self) -> String {
        match self {
            Self::Unused => "no job in the cloud".into(),
            Self::OversizedJobs => "only jobs that fit none of them going to the cloud".into(),
            Self::AfterWait(0) => "any job that finds no room going to the cloud".into(),
            Self::AfterWait(wait) => {
                format!("jobs going to the cloud after {}", duration(to_seconds(*wait)))
            }
        }
    }
}

impl Describe for PlanCaveat {
    fn describe(&self) -> String {
        match self {
            Self::Range { best_case, worst_case } => format!(
                "allowing for errors of the model, the answer may be anything from {best_case}{}",
                match worst_case {
                    Some(worst_case) => format!(" to {worst_case}"),
                    None => " on; nothing is sure to meet the targets".to_owned(),
                }
            ),
            Self::NoReplicas => {
                "small changes to the jobs can move the waits a lot, so leave a margin".into()
            }
            Self::ReplicasAgree(replicas) => format!("all {replicas} replicas agree on the answer"),
            Self::ReplicasDiffer { replicas, best_case } => format!(
                "the answer holds in all {replicas} replicas, and the best of them meets the \
                 targets with {best_case}; the difference is chance"
            ),
            Self::NotMonotonic { amount, shortfall } => {
                format!("more room is not always better: with {amount}, {shortfall}")
            }
            Self::UnsubmittedWork => {
                "a log omits the work that nobody submitted because the waits were too long, so \
                 shorter waits may draw more work than this"
                    .into()
            }
            Self::Periods { least, most } if least == most => {
                format!("each quarter of the log, replayed alone, gives {least}")
            }
            Self::Periods { least, most } => {
                format!("the quarters of the log, each replayed alone, give from {least} to {most}")
            }
            Self::UnmetPeriods(quarters) => format!(
                "in {} of the log, replayed alone, no amount meets the targets, so the range leaves that out",
                count(*quarters, "quarter")
            ),
            Self::NearlyAsGood(order) => {
                format!("buying {} comes within 10% of the answer", super::purchase::priced(order))
            }
            Self::NoPurchaseBelow { figure, value } => format!(
                "with any amount of what is on offer, {figure} would still be {}: jobs also wait for \
                 limits, or for something that is not on offer",
                super::purchase::show(figure, *value)
            ),
            Self::KindUnusable(kind) => format!("none of the log's jobs could run on {kind} nodes"),
            Self::GpusUnusable(kind) => {
                format!("none of the log's jobs could use the GPUs of {kind} nodes")
            }
            Self::NodePrice(dollars) => format!(
                "each owned node costs ${} an hour, also one that is there already",
                number(*dollars)
            ),
            Self::RunningPrice { new, running } => format!(
                "a node that the site has costs ${} an hour, and a new one ${}",
                number(*running),
                number(*new)
            ),
            Self::OtherNodesNotPriced => {
                "nodes of other kinds are in every mix, and are not in its cost".into()
            }
            Self::Text(text) => text.clone(),
        }
    }
}
