//! How far a replay can be trusted: its waits beside those that were observed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Figures, Replay, Sizing};
use crate::job::Column;
use crate::job::words::{duration, number};
use crate::sim::{Backfill, Order, Quota, Scenario};
use crate::store::Store;

/// A replay whose mean wait is further than this factor from the observed one is not to be trusted.
const TOLERANCE: f64 = 2.0;
/// Logs keep whole seconds, so means below one second are all alike.
const RESOLUTION_S: f64 = 1.0;

/// The verdict on a replay. It displays in plain words, with each likely cause on a line of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fidelity {
    /// No finished job was replayed.
    NoJobs,
    /// The input has no waits to check against.
    Unchecked,
    /// The log states its machine, and this is another.
    OtherMachine {
        /// The cores that the log states.
        stated_cores: f64,
    },
    /// The jobs or the nodes were changed on purpose.
    WhatIf,
    /// The waits can be compared.
    #[non_exhaustive]
    Compared {
        /// The mean wait in the replay, in seconds.
        simulated_s: f64,
        /// The mean wait that was observed.
        observed_s: f64,
        /// Whether those are from arrival, because waits from submission hide a gap between them.
        from_arrival: bool,
        /// Whether the two are within a factor of two.
        close: bool,
        /// The median gap between a job's two starts, in seconds.
        median_start_error_s: Option<f64>,
        /// The correlation of the jobs' two waits.
        wait_correlation: Option<f64>,
        /// The cores of the machine.
        cores: f64,
        /// Whether this is known to be the log's own machine. One that was given may not be.
        own_machine: bool,
        /// The likely causes of a gap, the likeliest first.
        causes: Vec<String>,
    },
}

impl Fidelity {
    /// Whether the replay's waits should not be believed, which is then said before all else.
    pub fn is_warning(&self) -> bool {
        matches!(self, Self::NoJobs | Self::Compared { close: false, .. })
    }

    pub(super) fn judge(
        replay: &Replay,
        store: &Store,
        scenario: &Scenario,
        sizing: Sizing,
        figures: &Figures,
    ) -> Self {
        let stated = store.stated_cores();
        if figures.jobs == 0 {
            return Self::NoJobs;
        } else if !replay.what_if.is_the_log() || !replay.node_counts.is_empty() {
            return Self::WhatIf;
        } else if let Some(stated_cores) = stated.filter(|&cores| cores != scenario.cores) {
            return Self::OtherMachine { stated_cores };
        }
        let (simulated, observed) = (figures.simulated, figures.observed);
        let Some(from_submit) = simulated.mean_s.zip(observed.mean_s.filter(|&mean| mean > 0.0))
        else {
            return Self::Unchecked;
        };
        let close =
            |(a, b): (f64, f64)| a.max(b) <= TOLERANCE * a.min(b) || a.max(b) < RESOLUTION_S;
        let hidden = simulated.mean_queue_s.zip(observed.mean_queue_s);
        let hidden = hidden.filter(|&from_arrival| close(from_submit) && !close(from_arrival));
        let (simulated_s, observed_s) = hidden.unwrap_or(from_submit);
        let low = simulated_s < observed_s;
        Self::Compared {
            simulated_s,
            observed_s,
            from_arrival: hidden.is_some(),
            close: close((simulated_s, observed_s)),
            median_start_error_s: figures.median_start_error_s,
            wait_correlation: figures.wait_correlation,
            cores: scenario.cores,
            own_machine: matches!(sizing, Sizing::Header | Sizing::Peak) || stated.is_some(),
            causes: causes(replay, store, scenario, sizing, figures, low),
        }
    }
}

/// Why the replay's waits may be too `low`, or else too high.
fn causes(
    replay: &Replay,
    store: &Store,
    scenario: &Scenario,
    sizing: Sizing,
    figures: &Figures,
    low: bool,
) -> Vec<String> {
    let (cluster, rules) = (scenario.cluster.as_deref(), &scenario.scheduling);
    let (pool, (order, backfill, _)) = (cluster.is_none(), scenario.choices());
    let ignores = |total: Option<f64>, column| low && total.is_none() && store.has(column);
    let licenses = match scenario.uses_requests() {
        true => !figures.uncounted_licenses.is_empty(),
        false => store.has(Column::Licenses),
    };
    let nodes = || cluster.iter().flat_map(|cluster| &cluster.nodes);
    let slurm = cluster.and_then(|cluster| cluster.slurm.as_ref());
    let causes = [
        (
            sizing == Sizing::Peak,
            "the machine's size was inferred from peak use (--cores or --cluster gives the real one)",
        ),
        (low && figures.rejected_jobs() > 0, "the jobs that could not run took no room"),
        (
            low && replay.selection.filter.is_some(),
            "--where left out jobs that these competed with",
        ),
        (
            figures.without_limit * 2 > figures.jobs,
            "the log lacks time limits, so plans used true run times",
        ),
        (
            pool && ignores(scenario.gpus, Column::Gpus),
            "GPUs were not counted (--gpus gives their total)",
        ),
        (
            pool && ignores(scenario.mem_mib, Column::Mem),
            "memory was not counted (--memory gives its total)",
        ),
        (
            !pool && ignores(scenario.mem_mib, Column::Mem),
            "not every node of the cluster states its memory",
        ),
        (low && licenses, "licences were not counted (--licenses gives their totals)"),
        (low && pool, "a pool has no partitions or node boundaries (--cluster gives them)"),
        (
            low && !pool && store.has(Column::Queue) && nodes().all(|it| it.partitions.is_none()),
            "the cluster has no partitions, so every job could use every node",
        ),
        (
            low && !pool && backfill == Backfill::Easy,
            "easy reserves room for one job only, and so waits less than Slurm (try --policy slurm)",
        ),
        (
            low && [rules.per_user, rules.per_account] == [Quota::default(); 2],
            "no limits on users or accounts were given (--max-jobs-per-user and the like)",
        ),
        (
            slurm.is_some_and(|slurm| !slurm.not_modelled.is_empty()),
            "some of Slurm's settings are not modelled",
        ),
        (
            low && cluster.is_none_or(|cluster| cluster.closures.is_empty()),
            "outages and reservations are not in a job log (a cluster file can date them)",
        ),
        (!low && backfill == Backfill::None, "the real scheduler probably backfills"),
        (
            !low && order == Order::Arrival,
            "the real scheduler may order jobs by priority (see --order)",
        ),
        (!low, "the real scheduler may backfill more, preempt jobs or share cores"),
        (!low && sizing != Sizing::Peak, "the machine may have been larger for part of the time"),
        (low && sizing != Sizing::Peak, "the machine may have been smaller for part of the time"),
    ];
    causes.into_iter().filter(|cause| cause.0).map(|cause| cause.1.to_owned()).collect()
}

impl fmt::Display for Fidelity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoJobs => f.write_str("there is no finished job to replay"),
            Self::Unchecked => {
                f.write_str("the log records no waits, so the replay cannot be checked against it")
            }
            Self::OtherMachine { stated_cores } => write!(
                f,
                "this is not the log's own machine of {} cores; a replay on that machine shows how \
                 far to trust it",
                number(*stated_cores)
            ),
            Self::WhatIf => f.write_str(
                "this is a what-if; a replay of the log as it is, on its own machine, shows how far \
                 to trust it",
            ),
            Self::Compared {
                simulated_s,
                observed_s,
                from_arrival,
                close,
                median_start_error_s,
                wait_correlation,
                cores,
                own_machine,
                causes,
            } => {
                let waits = format!(
                    "its mean wait{} is {} s, against {} s observed",
                    if *from_arrival { " from eligibility" } else { "" },
                    number(*simulated_s),
                    number(*observed_s),
                );
                let mut by_job = String::new();
                if let Some(error) = median_start_error_s {
                    by_job = format!(" Half the jobs start within {} of the log", duration(*error));
                    by_job.extend(wait_correlation.map(|r| format!(", and the waits correlate at {r:.2}")));
                    by_job.push('.');
                }
                if *close {
                    return write!(
                        f,
                        "the replay is within 2× of the log: {waits}.{by_job} Trust its totals and \
                         trends, not the start of any one job"
                    );
                } else if !own_machine {
                    write!(f, "if the log's own machine has {} cores, ", number(*cores))?;
                }
                write!(f, "do not trust this replay's waits: {waits}, which is off by more than 2×.")?;
                let advice = if *own_machine { "" } else { " If it is a what-if, replay the real machine first." };
                write!(f, "{by_job}{advice} Likely causes:")?;
                causes.iter().try_for_each(|cause| write!(f, "\n  - {cause}"))
            }
        }
    }
}
