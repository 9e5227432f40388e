//! Many scenarios on the same jobs, side by side.

use super::trials::{self, Trials};
use super::{Findings, Label, Replay, Replicas, Result, StudyError};
use crate::storage::Location;
use crate::store::{Context, Store};

/// Scenarios to set side by side.
///
/// ```
/// use jobcast::store::{Context, Ingest};
/// use jobcast::study::{Label, Replay, Sweep};
///
/// let context = Context::default();
/// let (store, _) = Ingest::new(["test_files/sacct.psv"]).open(&context)?;
/// let mut sweep = Sweep::new(Replay::default());
/// for cores in [128.0, 256.0] {
///     let mut replay = Replay::default();
///     replay.cores = Some(cores);
///     sweep.add(vec![("cores".to_owned(), Label::Number(cores))], replay);
/// }
/// let points = sweep.run(&context, &store, None)?.points;
/// assert!(points[1].value("mean_wait_s") < points[0].value("mean_wait_s"));
/// # Ok::<(), jobcast::study::StudyError>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Sweep {
    /// The site as it is. It selects the jobs of every scenario, and its replay is the check.
    pub base: Replay,
    /// How often each scenario is simulated.
    pub replicas: Replicas,
    /// Whether to write each scenario's jobs too, as the store `results/N` in the output.
    pub results: bool,
    settings: Vec<Vec<(String, Label)>>,
    replays: Vec<Replay>,
}

impl Sweep {
    /// The most simulations in one sweep, with the replicas.
    pub const MAX_RUNS: usize = 10_000;

    /// A sweep with no scenario yet.
    pub fn new(base: Replay) -> Self {
        let (replicas, results, settings, replays) = Default::default();
        Self { base, replicas, results, settings, replays }
    }

    /// Adds a scenario, with its place on each axis.
    pub fn add(&mut self, settings: Vec<(String, Label)>, mut replay: Replay) {
        // Scenarios mostly have the same nodes, which can be many.
        let earlier = self.replays.iter().rev().take(16).find(|it| it.cluster == replay.cluster);
        replay.cluster = earlier.map_or(replay.cluster, |earlier| earlier.cluster.clone());
        self.settings.push(settings);
        self.replays.push(replay);
    }

    /// Refuses what is wrong whatever the jobs are, so that a log need not be read first.
    pub fn validate(&self, output: Option<&Location>) -> Result<()> {
        self.replicas.check()?;
        let runs = self.replays.len().saturating_mul(self.replicas.count as usize);
        if runs > Self::MAX_RUNS {
            return Err(StudyError::TooManyRuns { runs });
        }
        let file = output.map(Findings::file).transpose()?;
        let is_folder = file.zip(output).is_some_and(|(file, output)| file.url() != output.url());
        if self.results && !is_folder {
            return Err(StudyError::NoResultsFolder);
        }
        self.base.validate(None)?;
        self.replays.iter().enumerate().try_for_each(|(at, replay)| {
            let store = output.filter(|_| self.results).map(|folder| folder.join(&result(at)));
            replay.validate(store.as_ref()).map(drop)
        })
    }

    /// Simulates every scenario. With an `output`, the findings are [written](Findings::write) there.
    pub fn run(
        &self,
        context: &Context,
        store: &Store,
        output: Option<&Location>,
    ) -> Result<Findings> {
        self.validate(output)?;
        let mut trials = Trials::new(context, store, &self.base, self.replicas)?;
        let tried = trials.run(&self.replays)?;
        let points = tried.iter().zip(&self.settings).map(|(trial, it)| trial.point(it.clone()));
        let mut findings = Findings {
            axes: self.settings.first().into_iter().flatten().map(|it| it.0.clone()).collect(),
            points: points.collect(),
            replicas: self.replicas.count,
            trust: trials.trust,
            assumptions: trials::shared_assumptions(&tried),
            warnings: trials::rejections(&tried),
            answer: None,
        };
        findings.assumptions.extend(self.replicas.assumption());
        let Some(output) = output else { return Ok(findings) };
        for (at, replay) in self.replays.iter().enumerate().filter(|_| self.results) {
            let Replay { selection, merge_clusters, .. } = self.base.clone();
            let replay = Replay { selection, merge_clusters, ..replay.clone() };
            replay.run(context, store, Some(&output.join(&result(at))))?;
            findings.points[at].result = Some(result(at));
        }
        findings.write(output)?;
        Ok(findings)
    }
}

fn result(place: usize) -> String {
    format!("results/{}", place + 1)
}
