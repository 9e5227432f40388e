//! How far a replay can be trusted: its waits beside those that were observed.

use serde::{Deserialize, Serialize};

use super::{ReplayFigures, SizeSource};
use crate::job::Column;
use crate::sim::{Backfill, Order, Scenario};
use crate::store::{Selection, Store};
use crate::study::{CalibrationCheck, CalibrationKind};

/// A replay whose mean wait is further than this factor from the observed one is not to be trusted.
const TOLERANCE: f64 = 2.0;
/// Logs keep whole seconds, so means below one second are all alike.
const RESOLUTION_S: f64 = 1.0;

/// How close a replay comes to its log, or why the two cannot be compared.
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
    /// The replay is calibrated, and is judged on the site as it was.
    Calibrated(Box<CalibrationCheck>),
    /// The log is too short to calibrate to.
    TooShort {
        /// What it has.
        check: Box<CalibrationCheck>,
        /// How close the replay comes all the same.
        uncalibrated: Box<Fidelity>,
    },
    /// The waits can be compared.
    #[non_exhaustive]
    Compared {
        /// The mean wait in the replay, in seconds.
        simulated_s: f64,
        /// The mean wait that was observed.
        observed_s: f64,
        /// Whether the two means are of waits from arrival. Those are used when they differ
        /// greatly although the waits from submission are close.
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
        causes: Vec<FidelityCause>,
    },
}

/// A likely cause of a gap between a replay's waits and the log's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FidelityCause {
    /// The machine's size was inferred from peak use.
    SizeInferred,
    /// The jobs that could not run took no room.
    RejectedJobs,
    /// The filter left out jobs that these competed with.
    FilteredJobs,
    /// The log lacks time limits, so plans used true run times.
    NoTimeLimits,
    /// GPUs were not counted.
    GpusNotCounted,
    /// Memory was not counted.
    MemoryNotCounted,
    /// Not every node of the cluster states its memory.
    NodesWithoutMemory,
    /// Licences were not counted.
    LicensesNotCounted,
    /// A pool has no partitions or node boundaries.
    PoolWithoutNodes,
    /// The cluster has no partitions, so every job could use every node.
    NoPartitions,
    /// EASY backfilling reserves room for one job only, and so waits less than Slurm.
    EasyBackfill,
    /// No limits on users or accounts were given.
    NoLimits,
    /// Some of Slurm's settings are not modelled.
    SettingsNotModelled,
    /// Outages and reservations are not in a job log (a cluster file can date them).
    NoDowntime,
    /// The real scheduler probably backfills.
    NoBackfill,
    /// The real scheduler may order jobs by priority.
    ArrivalOrder,
    /// The real scheduler may backfill more, preempt jobs or share cores.
    SchedulerDoesMore,
    /// The machine may have been larger for part of the time.
    MachineWasLarger,
    /// The machine may have been smaller for part of the time.
    MachineWasSmaller,
    /// The machine that the log came from is not known, and its peak use stood for it.
    LogSiteUnknown,
    /// The log does not say when jobs became eligible, so holds and dependencies were inferred.
    NoEligibleTimes,
    /// The log does not name users, so no limit or dependency of theirs could be found.
    NoUsers,
    /// A note that store format 1 kept as a sentence.
    Text(String),
}

impl Fidelity {
    /// The likely causes of a gap that is too large to trust. A close replay has none.
    pub fn likely_causes(&self) -> &[FidelityCause] {
        match self {
            Self::Compared { close: false, causes, .. } => causes,
            Self::Calibrated(check) if check.is_poor() => &check.lacking,
            Self::TooShort { uncalibrated, .. } => uncalibrated.likely_causes(),
            _ => &[],
        }
    }

    /// Whether the replay's waits should not be believed, which deserves a warning.
    pub fn is_warning(&self) -> bool {
        match self {
            Self::Calibrated(check) => check.is_poor(),
            Self::TooShort { uncalibrated, .. } => uncalibrated.is_warning(),
            _ => matches!(self, Self::NoJobs | Self::Compared { close: false, .. }),
        }
    }

    /// The same, or what `check` says in its place.
    pub(in crate::study) fn with_calibration(self, check: Option<&CalibrationCheck>) -> Self {
        let Some(check) = check.filter(|_| self != Self::NoJobs).cloned().map(Box::new) else {
            return self;
        };
        match check.kind {
            CalibrationKind::NoWaits => self,
            CalibrationKind::TooShort { .. } => {
                Self::TooShort { check, uncalibrated: Box::new(self) }
            }
            _ => Self::Calibrated(check),
        }
    }

    /// `requested` is the scenario as it was given, and `scenario` is that with its size resolved.
    pub(super) fn assess(
        requested: &Scenario,
        selection: &Selection,
        store: &Store,
        scenario: &Scenario,
        sizing: SizeSource,
        figures: &ReplayFigures,
    ) -> Self {
        // The replay has read the store for this already, so it does not fail here.
        let stated = store.of_chosen_cluster(selection).ok().and_then(|own| own.stated_cores());
        if figures.jobs == 0 {
            return Self::NoJobs;
        } else if !requested.what_if.is_the_log() || changes_site(requested) {
            return Self::WhatIf;
        } else if let Some(stated_cores) = stated.filter(|&cores| cores != scenario.total_cores()) {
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
            cores: scenario.total_cores(),
            own_machine: matches!(
                sizing,
                SizeSource::Header | SizeSource::Store | SizeSource::Peak
            ) || stated.is_some(),
            causes: causes(selection, store, scenario, sizing, figures, low),
        }
    }
}

/// Whether `requested` has nodes or caps that the log's site may not have had.
fn changes_site(requested: &Scenario) -> bool {
    let retires =
        requested.cluster.iter().flat_map(|it| &it.nodes).any(|node| node.retires.is_some());
    let caps =
        Scenario { scheduling: requested.scheduling.clone(), ..Scenario::default() }.has_limits();
    !requested.node_counts.is_empty() || retires || caps
}

/// Why the replay's waits may be too `low`, or else too high.
fn causes(
    selection: &Selection,
    store: &Store,
    scenario: &Scenario,
    sizing: SizeSource,
    figures: &ReplayFigures,
    low: bool,
) -> Vec<FidelityCause> {
    let cluster = scenario.cluster.as_deref();
    let (pool, (order, backfill, _)) = (cluster.is_none(), scenario.choices());
    let ignores = |total: Option<f64>, column| low && total.is_none() && store.has(column);
    let licenses = match scenario.uses_requests() {
        true => !figures.uncounted_licenses.is_empty(),
        false => store.has(Column::Licenses),
    };
    let nodes = || cluster.iter().flat_map(|cluster| &cluster.nodes);
    let slurm = cluster.and_then(|cluster| cluster.slurm.as_ref());
    let causes = [
        (sizing == SizeSource::Peak, FidelityCause::SizeInferred),
        (low && figures.rejected_jobs() > 0, FidelityCause::RejectedJobs),
        (low && selection.filter.is_some(), FidelityCause::FilteredJobs),
        (figures.without_limit * 2 > figures.jobs, FidelityCause::NoTimeLimits),
        (pool && ignores(scenario.total_gpus(), Column::Gpus), FidelityCause::GpusNotCounted),
        (pool && ignores(scenario.total_mem_mib(), Column::Mem), FidelityCause::MemoryNotCounted),
        (
            !pool && ignores(scenario.total_mem_mib(), Column::Mem),
            FidelityCause::NodesWithoutMemory,
        ),
        (low && licenses, FidelityCause::LicensesNotCounted),
        (low && pool, FidelityCause::PoolWithoutNodes),
        (
            low && !pool && store.has(Column::Queue) && nodes().all(|it| it.partitions.is_none()),
            FidelityCause::NoPartitions,
        ),
        (low && !pool && backfill == Backfill::Easy, FidelityCause::EasyBackfill),
        (low && !scenario.has_limits(), FidelityCause::NoLimits),
        (
            slurm.is_some_and(|slurm| !slurm.not_modelled.is_empty()),
            FidelityCause::SettingsNotModelled,
        ),
        (
            low && cluster.is_none_or(|cluster| cluster.downtime.is_empty()),
            FidelityCause::NoDowntime,
        ),
        (!low && backfill == Backfill::None, FidelityCause::NoBackfill),
        (!low && order == Order::Arrival, FidelityCause::ArrivalOrder),
        (!low, FidelityCause::SchedulerDoesMore),
        (!low && sizing != SizeSource::Peak, FidelityCause::MachineWasLarger),
        (low && sizing != SizeSource::Peak, FidelityCause::MachineWasSmaller),
    ];
    causes.into_iter().filter(|cause| cause.0).map(|cause| cause.1).collect()
}
