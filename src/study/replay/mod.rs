//! One replay: a store's jobs through the simulator, to figures and, if wanted, a simulated store.
//!
//! Three `stages` overlap. `arrivals` reads the few columns that the simulator needs, one part of the
//! store at a time. `result_buffer` runs the simulator, and records each start by the job's
//! position. As soon as all jobs of a part have started or been rejected, a worker adds them to the
//! `accumulator` and, in `result`, joins their other columns to them to write a part of the output.
//! Parts are separate files, so a starving job holds up only its own.
//!
//! If the log has dependencies, array limits or preemptions, `submissions` first rewrites its rows
//! into a temporary store, which those stages read in its place.

mod accumulator;
mod anonymous_cluster;
mod arrivals;
mod attempts;
mod causes;
mod changed_jobs;
mod dictionary;
mod energy;
mod execute;
mod fidelity;
mod figures;
pub(super) mod format1;
mod job_keys;
mod jobs;
mod max_times;
mod notes;
mod outcome;
pub(crate) mod output;
mod percentile;
mod plain_jobs;
mod prepared;
mod report;
mod result;
mod result_buffer;
mod reuse;
mod rows;
mod sample;
mod stages;
mod starts;
mod submissions;
mod task;
mod totals;
mod waits;
mod what_if;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub use fidelity::{Fidelity, FidelityCause};
pub use figures::{ReplayFigures, WaitStats};
pub(super) use jobs::ReplaySource;
pub use notes::{RejectedJobs, ReplayNote, SizeSource};
pub(super) use prepared::{Preparation, PreparedReplay};
pub use prepared::{ResultTask, WrittenResult};
pub use report::ReplayReport;
pub use submissions::SubmissionCounts;
pub use task::ReplayTask;
pub(super) use waits::WaitPair;

use super::calibration::is_what_if;
use super::{Calibration, Figure, ReplayExecutors, Result, StudyError};
use crate::sim::Scenario;
use crate::storage::Location;
use crate::store::{Context, Selection, Store, StoreError, peak_cores};

/// A [`Scenario`], the jobs to replay under it, and what to measure.
///
/// It dereferences to its scenario, whose fields can therefore be set on it directly.
///
/// ```
/// use jobcast::store::{Context, Ingest};
/// use jobcast::study::Replay;
///
/// let context = Context::default();
/// let (store, _) = Ingest::new(["test_files/sacct.psv"]).open(&context)?;
/// let mut replay = Replay::default();
/// replay.cores = Some(256.0);
/// let report = replay.run(&context, &store, None)?;
/// assert!(report.figures.simulated.mean_s < report.figures.observed.mean_s);
/// # Ok::<(), jobcast::study::StudyError>(())
/// ```
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Replay {
    /// What to simulate.
    pub scenario: Scenario,
    /// What to measure beyond the headline figures.
    pub figures: Vec<Figure>,
    /// The jobs to replay. A window begins with the jobs that were running or waiting when it
    /// opened, and its figures cover the arrivals in it.
    pub selection: Selection,
    /// The calibration of its log, once a study has made one for all its replays.
    pub(super) calibrated: Option<Arc<Calibration>>,
    /// The machines that run the replays of a study which is based on this one.
    pub(super) executors: Option<Arc<dyn ReplayExecutors>>,
}

impl Deref for Replay {
    type Target = Scenario;

    fn deref(&self) -> &Scenario {
        &self.scenario
    }
}

impl DerefMut for Replay {
    fn deref_mut(&mut self) -> &mut Scenario {
        &mut self.scenario
    }
}

impl Replay {
    /// A replay of all jobs under `scenario`, for the headline figures.
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario, ..Self::default() }
    }

    /// Replays `store`. With an `output`, the result is written there, in place of any earlier one.
    ///
    /// # Errors
    /// [`StudyError::AllRejected`] if no job can run. Nothing is then written.
    pub fn run(
        &self,
        context: &Context,
        store: &Store,
        output: Option<&Location>,
    ) -> Result<ReplayReport> {
        match PreparedReplay::prepare(self, context, store, output)? {
            Preparation::Reused(report) => Ok(*report),
            Preparation::Ready(prepared) => prepared.run(),
        }
    }

    /// Refuses what is wrong whatever the jobs are, and returns the result that is at `output`.
    pub(crate) fn validate(&self, output: Option<&Location>) -> Result<Option<Store>> {
        self.task(|| Ok((1.0, SizeSource::Peak)))?.0.check()?;
        match output.map(Store::open).transpose()?.flatten() {
            Some(store) if !store.is_simulated() => Err(store.wrong_kind().into()),
            earlier => Ok(earlier),
        }
    }

    pub(super) fn check_clusters(&self, store: &Store) -> Result<()> {
        if self.merge_clusters {
            return Ok(());
        }
        let chosen = store.chosen_clusters(&self.selection)?;
        Ok(StoreError::require_one_cluster(chosen.iter().map(Option::as_deref).collect())?)
    }

    /// The cores of the log's own machine.
    pub(super) fn logged_size(
        &self,
        context: &Context,
        store: &Store,
    ) -> Result<(f64, SizeSource)> {
        let of_cluster =
            self.log_cluster.clone().map(|cluster| Scenario::on(cluster).total_cores());
        if let Some(cores) = self.log_cores.or(of_cluster) {
            return Ok((cores, SizeSource::Given));
        }
        let clusters = store.chosen_clusters(&self.selection)?;
        let machines = clusters.iter().map(|name| Some(store.machine_of(name.as_deref())?.cores));
        if let Some(cores) = machines.sum::<Option<f64>>().filter(|&cores| cores > 0.0) {
            return Ok((cores, SizeSource::Store));
        } else if let Some(cores) = store.of_chosen_cluster(&self.selection)?.stated_cores() {
            return Ok((cores, SizeSource::Header));
        }
        let peak = peak_cores(context, store, &self.selection)?.filter(|&peak| peak > 0.0);
        // A sum of fractions can, by rounding, be slightly less than what the jobs need together.
        Ok((((peak.ok_or(StudyError::NoSize)? * 1e3) - 1e-3).ceil() / 1e3, SizeSource::Peak))
    }

    /// The task that runs this replay. `logged_size` is called only for a pool whose size is not given.
    pub(super) fn task(
        &self,
        logged_size: impl FnOnce() -> Result<(f64, SizeSource)>,
    ) -> Result<(ReplayTask, SizeSource)> {
        let mut scenario = self.scenario.resized()?.into_owned();
        let sizing = match (&scenario.cluster, scenario.cores) {
            (Some(_), _) => SizeSource::Cluster,
            (None, Some(_)) => SizeSource::Given,
            (None, None) => {
                let (cores, sizing) = logged_size()?;
                scenario.cores = Some(cores);
                sizing
            }
        };
        Ok((ReplayTask { figures: self.figures.clone(), ..ReplayTask::new(scenario) }, sizing))
    }

    /// The report of `task`, which came from this replay and gave `figures`.
    pub(super) fn report(
        &self,
        store: &Store,
        task: ReplayTask,
        sizing: SizeSource,
        figures: ReplayFigures,
        calibration: Option<&Calibration>,
    ) -> ReplayReport {
        let check = calibration.map(|it| match is_what_if(&task.scenario, &it.scenario()) {
            true => it.check.clone(),
            false => it.check_with(&figures),
        });
        let fidelity = Fidelity::assess(
            &self.scenario,
            &self.selection,
            store,
            &task.scenario,
            sizing,
            &figures,
        )
        .with_calibration(check.as_ref());
        ReplayReport {
            scenario: task.scenario,
            sizing,
            figures,
            fidelity,
            forecast: None,
            store: None,
            reused: false,
        }
    }
}
