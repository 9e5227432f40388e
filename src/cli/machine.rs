//! The flags that describe a replay, and what is said of one.

use std::num::NonZeroUsize;

use jobcast::sim::PolicyKind;
use jobcast::store::Selection;
use jobcast::study::{Fidelity, Replay, ReplayReport, Sizing};

use super::App;
use super::units::{self, count, number};

#[derive(clap::Args)]
pub struct Machine {
    /// Cores in the machine [default: those in the log's header, or else its peak use]
    #[arg(long, value_name = "N", value_parser = units::parse_positive, help_heading = "Replay")]
    cores: Option<f64>,
    /// Memory in the whole machine, such as 64TiB; without it, memory is not counted
    #[arg(long, value_name = "SIZE", value_parser = units::parse_mib, help_heading = "Replay")]
    memory: Option<f64>,
    /// GPUs in the whole machine; without it, GPUs are not counted
    #[arg(long, value_name = "N", value_parser = units::parse_positive, help_heading = "Replay")]
    gpus: Option<f64>,
    /// fcfs (strictly in order of arrival) or easy (with backfilling)
    #[arg(long, default_value_t, help_heading = "Replay")]
    policy: PolicyKind,
    /// Let backfilling see only the first N waiting jobs, which also bounds memory
    #[arg(long, value_name = "N", help_heading = "Replay")]
    backfill_depth: Option<NonZeroUsize>,
    /// Put the jobs of several clusters on one machine
    #[arg(long, help_heading = "Replay")]
    merge_clusters: bool,
}

impl Machine {
    pub fn replay(&self, selection: Selection) -> Replay {
        let mut replay = Replay::default();
        (replay.cores, replay.mem_mib, replay.gpus) = (self.cores, self.memory, self.gpus);
        (replay.policy, replay.merge_clusters) = (self.policy, self.merge_clusters);
        replay.backfill_depth = self.backfill_depth.map(NonZeroUsize::get);
        replay.selection = selection;
        replay
    }
}

/// How far to trust the replay. This comes before anything else that is said.
pub fn tell_trust(app: &App, report: &ReplayReport) {
    let cores = number(report.scenario.cores);
    match &report.fidelity {
        Fidelity::Compared {
            simulated_s,
            observed_s,
            from_arrival,
            close,
            own_machine,
            causes,
            ..
        } => {
            let waits = format!(
                "its mean wait{} is {} s, against {} s observed",
                if *from_arrival { " from eligibility" } else { "" },
                number(*simulated_s),
                number(*observed_s),
            );
            let causes: String = causes.iter().map(|cause| format!("\n  - {cause}")).collect();
            match (close, own_machine) {
                (true, _) => app.note(format!(
                    "the replay is within 2× of the log: {waits}. Trust its totals and trends, not \
                     the start of any one job"
                )),
                (false, true) => app.warn(format!(
                    "do not trust this replay's waits: {waits}, which is off by more than 2×. \
                     Likely causes:{causes}"
                )),
                (false, false) => app.warn(format!(
                    "if the log's own machine has {cores} cores, do not trust this replay's waits: \
                     {waits}, which is off by more than 2×. If it is a what-if, replay the real size \
                     first. Likely causes:{causes}"
                )),
            }
        }
        Fidelity::OtherMachine { stated_cores } => app.note(format!(
            "this is not the log's own machine of {} cores; a replay without --cores shows how far \
             to trust it",
            number(*stated_cores)
        )),
        _ if report.figures.jobs == 0 => app.warn("there is no finished job to replay"),
        _ => app.note("the log records no waits, so the replay cannot be checked against it"),
    }
}

/// What the replay assumed, and the jobs that it could not run.
pub fn tell_assumptions(app: &App, report: &ReplayReport) {
    let (figures, cores) = (&report.figures, number(report.scenario.cores));
    match report.sizing {
        Sizing::Header => app.note(format!("the machine has {cores} cores, as the input states")),
        Sizing::Peak => app.note(format!(
            "the machine's size is inferred: {cores} cores, the log's peak use; --cores gives the real size"
        )),
        _ => {}
    }
    for (jobs, what) in [
        (figures.without_limit, "had no time limit, so plans used the true run time"),
        (figures.without_cores, "had no count of cores, and got one core"),
        (figures.live, "still running held resources until the dump, outside the counts"),
        (figures.warm, "began the period running or waiting, outside the counts"),
    ] {
        if jobs > 0 {
            app.note(format!("{} {what}", count(jobs, "job")));
        }
    }
    for (reason, &jobs) in &figures.rejected {
        app.warn(format!("{} could not run: each {reason}", count(jobs, "job")));
    }
    if report.reused {
        app.note("nothing has changed since the last replay, whose result was kept");
    }
}
