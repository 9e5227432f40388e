//! One replay: a store's jobs through the simulator, to figures and, if wanted, a simulated store.
//!
//! Three stages overlap. `feed` reads the few columns that the simulator needs, a part at a time.
//! `ledger` runs the simulator, and notes each start by the job's position. As soon as all jobs of
//! a part are decided, a worker adds them to the `figures` and joins the wide columns to them as a
//! part of the `result`. Parts are separate files, so a starving job holds up only its own.

mod feed;
mod fidelity;
mod figures;
mod ledger;
mod percentile;
mod result;
mod role;

use std::collections::BTreeSet;

pub use fidelity::Fidelity;
pub use figures::{Figures, Waits};

use self::feed::Feed;
use self::figures::Tally;
use self::ledger::Ledger;
use super::pipeline::ahead;
use super::{Result, StudyError};
use crate::analysis::peak_cores;
use crate::job::{Column, JobBatch};
use crate::sim::{PolicyKind, Scenario, Simulator};
use crate::storage::Location;
use crate::store::{
    Context, Manifest, Origin, Part, Selection, Store, StoreError, Transaction, Unit,
};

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
    /// The scheduling policy.
    pub policy: PolicyKind,
    /// How many waiting jobs the policy sees. By default, all.
    pub backfill_depth: Option<usize>,
    /// The jobs to replay. A window starts warm, and its figures cover the arrivals in it.
    pub selection: Selection,
    /// Put the jobs of several clusters on one machine, which is otherwise refused.
    pub merge_clusters: bool,
}

/// Where the size of a simulated machine came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sizing {
    /// The user gave it.
    Given,
    /// The log states it.
    Header,
    /// It is the most cores that the log's jobs held at once.
    Peak,
}

/// The outcome of a [`Replay`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReplayReport {
    /// What was simulated.
    pub scenario: Scenario,
    /// Where its size came from.
    pub sizing: Sizing,
    /// How the jobs fared.
    pub figures: Figures,
    /// How far to trust that.
    pub fidelity: Fidelity,
    /// The simulated store, if one was asked for.
    pub store: Option<Store>,
    /// Whether that store held this very replay already, so that nothing was simulated.
    pub reused: bool,
}

impl Replay {
    /// Replays `store`. With an `output`, the result is written there, in place of any earlier one.
    pub fn run(
        &self,
        context: &Context,
        store: &Store,
        output: Option<&Location>,
    ) -> Result<ReplayReport> {
        let earlier = self.validate(output)?;
        self.check_clusters(store)?;
        let (cores, sizing) = match (self.cores, store.stated_cores()) {
            (Some(cores), _) => (cores, Sizing::Given),
            (None, Some(cores)) => (cores, Sizing::Header),
            (None, None) => {
                let peak = peak_cores(context, store, &self.selection)?.filter(|&peak| peak > 0.0);
                // A sum of fractions can fall a hair short of what the jobs need together.
                (((peak.ok_or(StudyError::NoSize)? * 1e3) - 1e-3).ceil() / 1e3, Sizing::Peak)
            }
        };
        let (scenario, origin) = (self.scenario(cores), self.origin(store, cores, sizing));

        let same =
            earlier.as_ref().map(Store::manifest).filter(|earlier| earlier.is_result_of(&origin));
        let known = same.and_then(|same| serde_json::from_value(same.figures.clone()?).ok());
        let reused = known.is_some();
        let (figures, result) = match (known, output) {
            (Some(figures), _) => (figures, earlier),
            (None, None) => (self.simulate(context, store, &scenario, None)?.0, None),
            (None, Some(root)) => {
                let transaction = Transaction::begin(root, earlier.as_ref())?;
                let (figures, parts) =
                    match self.simulate(context, store, &scenario, Some(&transaction)) {
                        Err(StudyError::Store(error)) => {
                            return Err(transaction.explain(error).into());
                        }
                        outcome => outcome?,
                    };
                let (scenario, saved) = (Some(origin), serde_json::to_value(&figures).ok());
                let manifest = Manifest { scenario, figures: saved, parts, ..Manifest::default() };
                (figures, Some(transaction.commit(manifest)?))
            }
        };
        let fidelity = Fidelity::judge(self, store, &scenario, sizing, &figures);
        Ok(ReplayReport { scenario, sizing, figures, fidelity, store: result, reused })
    }

    /// Refuses what is wrong whatever the jobs are, and returns the result that is at `output`.
    pub(super) fn validate(&self, output: Option<&Location>) -> Result<Option<Store>> {
        Simulator::new(&self.scenario(self.cores.unwrap_or(1.0)))?;
        match output.map(Store::open).transpose()?.flatten() {
            Some(store) if !store.is_simulated() => Err(StoreError::WrongKind {
                store: store.location().to_string(),
                holds: "a store of logs",
            }
            .into()),
            earlier => Ok(earlier),
        }
    }

    fn check_clusters(&self, store: &Store) -> Result<()> {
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

    fn scenario(&self, cores: f64) -> Scenario {
        let Self { mem_mib, gpus, policy, backfill_depth, .. } = *self;
        Scenario { mem_mib, gpus, policy, backfill_depth, ..Scenario::new(cores) }
    }

    fn origin(&self, store: &Store, cores: f64, sizing: Sizing) -> Origin {
        Origin {
            policy: self.policy.to_string(),
            cores,
            cores_from: sizing.name().to_owned(),
            mem_mib: self.mem_mib,
            gpus: self.gpus,
            backfill_depth: self.backfill_depth,
            from: self.selection.window.from,
            to: self.selection.window.to,
            filter: self.selection.filter.as_ref().map(ToString::to_string),
            merged_clusters: self.merge_clusters,
            input: store.manifest().write_id.clone(),
        }
    }

    fn simulate(
        &self,
        context: &Context,
        store: &Store,
        scenario: &Scenario,
        output: Option<&Transaction>,
    ) -> Result<(Figures, Vec<Part>)> {
        context.progress.begin("Simulating", Some(store.counts().total()), Unit::Jobs);
        let (selection, window) = (&self.selection, self.selection.window);
        let (mut feed, mut simulator) =
            (Feed::new(store, selection, scenario), Simulator::new(scenario)?);
        let warm = feed.running()?;
        simulator.feed(&warm, &mut Default::default())?;

        let tally = Tally::new(context, window);
        let (columns, workers) = match output {
            Some(_) => (Column::ALL, context.workers(128 << 20)),
            None => (&role::COLUMNS[..], context.threads.clamp(1, 2)),
        };
        let mut parts = std::thread::scope(|scope| {
            let pages = ahead(context, scope, 2, feed);
            let ledger =
                Ledger::new(context, simulator, pages, warm.len() as u64, output.is_none());
            context.map(workers, ledger, |page| {
                let page = page?;
                let part = &store.parts()[page.part];
                let batches = match &page.batches {
                    Some(batches) => batches.clone(),
                    None => store
                        .select_from(part, selection, columns)
                        .collect::<std::result::Result<_, _>>()?,
                };
                let fates = page.fates(&batches, window);
                tally.add(page.part, &batches, &fates)?;
                context.progress.advance(part.file.rows);
                let Some(transaction) = output else { return Ok(None) };
                let rows = result::join(&batches, &fates)?;
                let written =
                    (!rows.is_empty()).then(|| transaction.add_part((page.part, 0), &rows));
                Result::Ok(written.transpose()?.map(|written| (page.part, written)))
            })
        })?;
        parts.sort_by_key(|part| part.as_ref().map(|&(index, _)| index));
        Ok((
            tally.finish(scenario.cores)?,
            parts.into_iter().flatten().map(|(_, part)| part).collect(),
        ))
    }
}

impl Sizing {
    /// `given`, `header` or `peak`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Given => "given",
            Self::Header => "header",
            Self::Peak => "peak",
        }
    }
}
