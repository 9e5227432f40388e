//! One replay: a store's jobs through the simulator, to figures and, if wanted, a simulated store.
//!
//! Three stages overlap. `feed` reads the few columns that the simulator needs, a part at a time.
//! `ledger` runs the simulator, and notes each start by the job's position. As soon as all jobs of
//! a part are decided, a worker adds them to the `tally` and joins the wide columns to them as a
//! part of the `result`. Parts are separate files, so a starving job holds up only its own.

mod dictionary;
mod entries;
mod feed;
mod fidelity;
mod figure;
mod figures;
mod group;
mod ledger;
mod node_count;
mod outcome;
mod percentile;
mod report;
mod result;
mod role;
mod stage;
mod tally;
mod task;
mod waits;
mod what_if;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use fidelity::Fidelity;
pub use figure::Figure;
pub(super) use figure::Measure;
pub use figures::{Figures, Waits};
pub use node_count::NodeCount;
pub use report::{ReplayReport, Sizing};
pub use task::Task;
pub(super) use waits::Pair as WaitPair;
pub use what_if::WhatIf;

use self::stage::Source;
use super::{Result, StudyError};
use crate::analysis::peak_cores;
use crate::cluster::Cluster;
use crate::job::{Column, JobBatch};
use crate::sim::{PolicyKind, Scenario, Scheduling, SimError};
use crate::storage::Location;
use crate::store::{Context, Manifest, Selection, Store, StoreError, Transaction, Unit};

/// What to simulate.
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
    /// Cores in the pool. By default, those in the log's header, or else the most that it used.
    pub cores: Option<f64>,
    /// Memory in the pool, in MiB. Without it, the jobs' memory is ignored.
    pub mem_mib: Option<f64>,
    /// GPUs in the pool. Without it, the jobs' GPUs are ignored.
    pub gpus: Option<f64>,
    /// Nodes, in place of a pool. [`Replay::on`] also chooses the policy that goes with them.
    pub cluster: Option<Arc<Cluster>>,
    /// More or fewer of the cluster's nodes, by kind.
    pub node_counts: BTreeMap<String, NodeCount>,
    /// How many there are of each licence, beside or in place of the cluster's.
    pub licenses: BTreeMap<String, f64>,
    /// The scheduling policy.
    pub policy: PolicyKind,
    /// What the site adds to the policy, or changes in it.
    pub scheduling: Scheduling,
    /// How many waiting jobs the policy sees. By default, all.
    pub backfill_depth: Option<usize>,
    /// Whether to find out how long each job waited for each [`Cause`](crate::sim::Cause).
    pub explain: bool,
    /// How the jobs differ from the log's.
    pub what_if: WhatIf,
    /// What to measure beyond the headline figures.
    pub figures: Vec<Figure>,
    /// The jobs to replay. A window starts warm, and its figures cover the arrivals in it.
    pub selection: Selection,
    /// Put the jobs of several clusters on one machine, which is otherwise refused.
    pub merge_clusters: bool,
}

impl Replay {
    /// A replay on the nodes of `cluster`: under `slurm`, if it has Slurm's settings.
    pub fn on(cluster: impl Into<Arc<Cluster>>) -> Self {
        let Scenario { cluster, policy, .. } = Scenario::on(cluster);
        Self { cluster, policy, ..Self::default() }
    }

    /// Replays `store`. With an `output`, the result is written there, in place of any earlier one.
    pub fn run(
        &self,
        context: &Context,
        store: &Store,
        output: Option<&Location>,
    ) -> Result<ReplayReport> {
        let earlier = self.validate(output)?;
        self.check_clusters(store)?;
        let (mut task, sizing) = self.task(|| self.own_size(context, store))?;
        (task.compares, task.scenario.list_nodes) = (true, output.is_some());
        let origin = self.origin(store, &task, sizing);
        // A policy of the user's own is not in the manifest, and may have changed.
        if self.scheduling.custom.is_none()
            && let Some(same) = earlier.as_ref().filter(|it| it.manifest().is_result_of(&origin))
            && let Some(saved) = ReplayReport::of(same)
        {
            let report = self.report(store, task, sizing, saved.figures);
            return Ok(ReplayReport { store: earlier, reused: true, ..report });
        }

        context.progress.begin("Simulating", Some(store.counts().total()), Unit::Jobs);
        let source = Source { context, store, selection: &self.selection };
        let Some(root) = output else {
            let (figures, _) = source.alone(&task, None)?;
            return Ok(self.report(store, task, sizing, figures));
        };
        let transaction = Transaction::begin(root, earlier.as_ref())?;
        let (figures, parts) = match source.alone(&task, Some(&transaction)) {
            Err(StudyError::Store(error)) => return Err(transaction.explain(error).into()),
            outcome => outcome?,
        };
        let report = self.report(store, task, sizing, figures);
        let manifest = Manifest {
            scenario: Some(origin),
            figures: report.saved(),
            extra: result::extra_columns(&report.scenario),
            parts,
            ..Manifest::default()
        };
        Ok(ReplayReport { store: Some(transaction.commit(manifest)?), ..report })
    }

    /// Refuses what is wrong whatever the jobs are, and returns the result that is at `output`.
    pub(super) fn validate(&self, output: Option<&Location>) -> Result<Option<Store>> {
        self.task(|| Ok((1.0, Sizing::Peak)))?.0.check()?;
        match output.map(Store::open).transpose()?.flatten() {
            Some(store) if !store.is_simulated() => Err(store.wrong_kind().into()),
            earlier => Ok(earlier),
        }
    }

    pub(super) fn check_clusters(&self, store: &Store) -> Result<()> {
        if self.merge_clusters || store.clusters().len() < 2 {
            return Ok(());
        }
        if self.selection.is_everything() {
            return Ok(StoreError::unless_one_cluster(store.clusters())?);
        }
        let mut chosen = BTreeSet::new();
        for batch in store.select(&self.selection, &[Column::Cluster]) {
            let batch = batch?;
            let names: BTreeSet<_> = batch.texts(Column::Cluster).iter().collect();
            chosen.extend(names.into_iter().map(|name| name.map(str::to_owned)));
        }
        Ok(StoreError::unless_one_cluster(chosen.iter().map(Option::as_deref).collect())?)
    }

    /// The cores of the log's own machine.
    pub(super) fn own_size(&self, context: &Context, store: &Store) -> Result<(f64, Sizing)> {
        if let Some(cores) = store.stated_cores() {
            return Ok((cores, Sizing::Header));
        }
        let peak = peak_cores(context, store, &self.selection)?.filter(|&peak| peak > 0.0);
        // A sum of fractions can fall a hair short of what the jobs need together.
        Ok((((peak.ok_or(StudyError::NoSize)? * 1e3) - 1e-3).ceil() / 1e3, Sizing::Peak))
    }

    /// The work to be done. `own_size` is asked only for a pool whose size is not given.
    pub(super) fn task(
        &self,
        own_size: impl FnOnce() -> Result<(f64, Sizing)>,
    ) -> Result<(Task, Sizing)> {
        let Self { cores, mem_mib, gpus, policy, backfill_depth, explain, what_if, .. } = *self;
        let refuse = |why: &str| Err(SimError::Setting(why.to_owned()).into());
        let (machine, sizing) = match &self.cluster {
            Some(_) if cores.or(mem_mib).or(gpus).is_some() => {
                return refuse("a cluster's nodes give its cores, memory and GPUs");
            }
            Some(cluster) => {
                (Scenario::on(node_count::resized(cluster, &self.node_counts)?), Sizing::Cluster)
            }
            None if !self.node_counts.is_empty() => return refuse("a pool has no nodes to count"),
            None => {
                let (cores, sizing) = cores.map_or_else(own_size, |it| Ok((it, Sizing::Given)))?;
                (Scenario { mem_mib, gpus, ..Scenario::new(cores) }, sizing)
            }
        };
        let (licenses, scheduling) = (self.licenses.clone(), self.scheduling.clone());
        let scenario =
            Scenario { licenses, policy, scheduling, backfill_depth, explain, ..machine };
        Ok((Task { what_if, figures: self.figures.clone(), ..Task::new(scenario) }, sizing))
    }

    /// What is said of `task`, which came from this replay and gave `figures`.
    pub(super) fn report(
        &self,
        store: &Store,
        task: Task,
        sizing: Sizing,
        figures: Figures,
    ) -> ReplayReport {
        let fidelity = Fidelity::judge(self, store, &task.scenario, sizing, &figures);
        let Task { scenario, what_if, .. } = task;
        ReplayReport { scenario, what_if, sizing, figures, fidelity, store: None, reused: false }
    }
}
