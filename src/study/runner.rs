//! Runs the scenarios of a sweep or a plan with their replicas, and the baseline replay of the
//! unchanged log that shows how far to trust them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::calibration::Baseline;
use super::replay::ReplaySource;
use super::{
    BaselineCheck, Calibration, Figure, Label, Replay, ReplayFigures, ReplayReport, ReplayTask,
    Replicas, Result, ResultTask, SizeSource, StudyError, SweepNote, SweepPoint, WrittenResult,
};
use crate::sim::{Rejection, Scenario};
use crate::store::{Context, Selection, Store};

/// Other machines, to which a sweep or a plan hands its replays.
pub trait ReplayExecutors: Send + Sync {
    /// What [`ReplayTask::run_all`] gives.
    fn run_all(
        &self,
        tasks: &[ReplayTask],
        context: &Context,
        store: &Store,
        selection: &Selection,
    ) -> Result<Vec<ReplayFigures>>;

    /// What [`ResultTask::run`] gives for each task.
    fn write_all(
        &self,
        tasks: &[ResultTask],
        context: &Context,
        store: &Store,
        selection: &Selection,
    ) -> Result<Vec<WrittenResult>>;
}

/// The results of one scenario.
pub(super) struct ScenarioRun {
    /// The report of the replica that has no jitter.
    pub report: ReplayReport,
    /// If the replay is calibrated, their waits are the observed ones times the predicted change.
    pub replicas: Vec<ReplayFigures>,
    /// If so, also the least and the greatest that each figure may be.
    pub bounds: Option<[ReplayFigures; 2]>,
}

/// Simulates scenarios on the jobs that `base` selects.
pub(super) struct ScenarioRunner<'a> {
    context: &'a Context,
    store: &'a Store,
    base: &'a Replay,
    source: ReplaySource<'a>,
    replicas: Replicas,
    logged_size: Option<(f64, SizeSource)>,
    /// Whether the baseline has yet to be replayed, which is done with the first scenarios.
    baseline_pending: bool,
    /// Once it has been asked for, the calibration, if the log allows one.
    calibration: Option<Option<Arc<Calibration>>>,
    /// The site as it was under that calibration, and the further figures that are known of it.
    pub site: Option<Baseline>,
    site_figures: Vec<Figure>,
    pub baseline: Option<BaselineCheck>,
    /// A task that has been run already, and its figures.
    pub known: Option<(ReplayTask, ReplayFigures)>,
}

impl<'a> ScenarioRunner<'a> {
    pub(super) fn new(
        context: &'a Context,
        store: &'a Store,
        base: &'a Replay,
        replicas: Replicas,
    ) -> Result<Self> {
        Self::on(ReplaySource::new(context, store, &base.selection), base, replicas)
    }

    /// The same with the `source` of the jobs that `base` selects, and whatever that has prepared.
    pub(super) fn on(
        source: ReplaySource<'a>,
        base: &'a Replay,
        replicas: Replicas,
    ) -> Result<Self> {
        let ReplaySource { context, store, .. } = source;
        base.check_clusters(store)?;
        Ok(Self {
            context,
            store,
            base,
            source,
            replicas,
            logged_size: None,
            baseline_pending: true,
            calibration: None,
            site: None,
            site_figures: Vec::new(),
            baseline: None,
            known: None,
        })
    }

    pub(super) fn task(&mut self, replay: &Replay) -> Result<(ReplayTask, SizeSource)> {
        replay.dated(self.store)?.task(|| match self.logged_size {
            Some(known) => Ok(known),
            None => Ok(*self.logged_size.insert(self.base.logged_size(self.context, self.store)?)),
        })
    }

    /// The calibration of the log, which is made when it is first needed.
    pub(super) fn calibration(&mut self) -> Result<Option<Arc<Calibration>>> {
        if self.calibration.is_none() {
            let mut base = self.base.clone();
            base.calibrate = true;
            self.calibration = Some(base.calibration(&self.source, |_| true)?);
        }
        Ok(self.calibration.clone().flatten())
    }

    pub(super) fn run(&mut self, replays: &[Replay]) -> Result<Vec<ScenarioRun>> {
        let is_wanted =
            replays.iter().any(|it| it.calibrate) || replays.is_empty() && self.base.calibrate;
        let calibration = if is_wanted { self.calibration()? } else { None };
        let (mut tasks, mut planned, mut clusters) = (Vec::new(), Vec::new(), Vec::new());
        for replay in replays {
            let (mut task, sizing) = self.task(replay)?;
            // Many scenarios have the same nodes, which can take megabytes.
            match clusters.iter().position(|known| *known == task.scenario.cluster) {
                Some(at) => task.scenario.cluster.clone_from(&clusters[at]),
                None => clusters.push(task.scenario.cluster.clone()),
            }
            let models = match calibration.as_ref().filter(|_| replay.calibrate) {
                Some(calibration) => calibration.apply(&task.scenario).collect(),
                None => vec![task.scenario.clone()],
            };
            let (first, what_ifs) =
                (tasks.len(), self.replicas.what_ifs(task.scenario.what_if.clone()));
            let replicas = what_ifs.map(|what_if| Scenario { what_if, ..models[0].clone() });
            let scenarios = replicas.chain(models[1..].iter().cloned());
            tasks.extend(scenarios.map(|scenario| ReplayTask { scenario, ..task.clone() }));
            planned.push((first..tasks.len(), sizing));
        }
        let is_first = std::mem::take(&mut self.baseline_pending);
        let calibrated =
            calibration.as_ref().and_then(|it| self.add_calibrated_baseline(it, &mut tasks));
        let exact =
            if is_first && calibration.is_none() { self.add_baseline(&mut tasks)? } else { None };
        let (store, figures) = (self.store, self.run_tasks(&tasks)?);
        if let Some((own, at, sizing)) = exact {
            let report = own.report(store, tasks[at].clone(), sizing, figures[at].clone(), None);
            self.baseline = Some(BaselineCheck::of(&report.scenario, report.fidelity));
        }
        if let Some((calibration, indices)) = calibration.as_ref().zip(calibrated) {
            let site =
                calibration.baseline(indices.iter().map(|&at| figures[at].clone()).collect());
            let (task, sizing) = (tasks[indices[0]].clone(), site.check.site.sizing());
            let own = Replay { scenario: task.scenario.clone(), ..self.base.clone() };
            let report = own.report(store, task, sizing, site.replayed().clone(), None);
            let fidelity = report.fidelity.with_calibration(Some(&site.check));
            (self.baseline, self.site) =
                (Some(BaselineCheck::of(&report.scenario, fidelity)), Some(site));
        }

        let run = |(replay, (range, sizing)): (&Replay, (Range<usize>, _))| {
            let (task, figures) = (tasks[range.start].clone(), &figures[range]);
            let (replicas, rivals) = figures.split_at(self.replicas.count as usize);
            let site = self.site.as_ref().filter(|_| replay.calibrate);
            let expected =
                |it: &ReplayFigures| site.map_or_else(|| it.clone(), |site| site.expected(it));
            let replicas: Vec<_> = replicas.iter().map(expected).collect();
            ScenarioRun {
                report: replay.report(store, task, sizing, replicas[0].clone(), None),
                replicas,
                bounds: site
                    .map(|site| site.bounds(&Vec::from_iter(figures[..1].iter().chain(rivals)))),
            }
        };
        Ok(replays.iter().zip(planned).map(run).collect())
    }

    fn run_tasks(&self, tasks: &[ReplayTask]) -> Result<Vec<ReplayFigures>> {
        let known = self.known.as_ref().and_then(|(known, figures)| {
            Some((tasks.iter().position(|task| known.covers(task))?, figures))
        });
        let mut new = tasks.to_vec();
        known.inspect(|&(at, _)| drop(new.remove(at)));
        let mut figures = match &self.base.executors {
            Some(it) => it.run_all(&new, self.context, self.store, &self.base.selection)?,
            None => self.source.run_all(&new)?,
        };
        known.inspect(|&(at, known)| figures.insert(at, known.clone()));
        Ok(figures)
    }

    /// Adds the replays of the site as it was, unless they have been made with all the figures that
    /// `tasks` measure. Returns their indices.
    fn add_calibrated_baseline(
        &mut self,
        calibration: &Calibration,
        tasks: &mut Vec<ReplayTask>,
    ) -> Option<Vec<usize>> {
        let known = self.site_figures.len();
        for figure in self.base.figures.iter().chain(tasks.iter().flat_map(|task| &task.figures)) {
            if !self.site_figures.contains(figure) {
                self.site_figures.push(figure.clone());
            }
        }
        let add = |own: ReplayTask| {
            let same = |other: &ReplayTask| {
                (&other.scenario, &other.figures) == (&own.scenario, &own.figures)
            };
            let at = tasks.iter().position(same).unwrap_or(tasks.len());
            tasks.extend((at == tasks.len()).then_some(own));
            tasks[at].compares = true;
            at
        };
        let is_due = self.site.is_none() || self.site_figures.len() > known;
        is_due
            .then(|| calibration.baseline_tasks(&self.site_figures).into_iter().map(add).collect())
    }

    /// Adds a task that replays the unchanged log, unless one of `tasks` does just that. Returns
    /// that replay and the index of its task, or `None` if the log's machine has no known size.
    fn add_baseline(
        &mut self,
        tasks: &mut Vec<ReplayTask>,
    ) -> Result<Option<(Replay, usize, SizeSource)>> {
        let mut own = self.base.clone();
        let stated = self.store.of_chosen_cluster(&own.selection)?.stated_cores();
        own.cores = own.cores.filter(|_| stated.is_none());
        (own.scenario.node_counts, own.scenario.what_if) = Default::default();
        let (task, sizing) = match self.task(&own) {
            Err(StudyError::NoSize) => return Ok(None),
            found => found?,
        };
        let same = |other: &ReplayTask| other.scenario == task.scenario;
        let at = tasks.iter().position(same).unwrap_or(tasks.len());
        tasks.extend((at == tasks.len()).then_some(task));
        tasks[at].compares = true;
        Ok(Some((own, at, sizing)))
    }
}

impl ScenarioRun {
    /// `settings` are its values on the axes.
    pub(super) fn point(&self, mut settings: Vec<(String, Label)>) -> SweepPoint {
        let scenario = &self.report.scenario;
        let always = [
            ("policy", Label::Text(scenario.policy_name().to_owned())),
            ("cores", Label::Number(scenario.total_cores())),
        ];
        for (name, label) in always {
            match settings.iter_mut().find(|setting| setting.0 == name) {
                Some(setting) => setting.1 = label,
                None => settings.push((name.to_owned(), label)),
            }
        }
        let replicas: Vec<_> = self.replicas.iter().map(ReplayFigures::named).collect();
        let mut point = SweepPoint::new(settings, &replicas);
        self.bounds.iter().flatten().for_each(|bound| point.include(&bound.named()));
        point
    }
}

/// What all of `runs` assume.
pub(super) fn shared_assumptions<'a>(
    runs: impl IntoIterator<Item = &'a ScenarioRun>,
) -> Vec<SweepNote> {
    let runs = Vec::from_iter(runs);
    let is_forecast = runs.iter().any(|run| run.bounds.is_some());
    let each = runs.into_iter().map(|run| run.report.assumptions());
    let shared = each.reduce(|mut shared, own| {
        shared.retain(|assumption| own.contains(assumption));
        shared
    });
    let notes = shared.into_iter().flatten().map(SweepNote::Replay);
    notes.chain(is_forecast.then_some(SweepNote::Forecast)).collect()
}

/// A warning for each reason for which any of `runs` rejects jobs.
pub(super) fn rejections(runs: &[ScenarioRun]) -> Vec<SweepNote> {
    let mut reasons = BTreeMap::<Rejection, (u64, u64)>::new();
    for (&reason, &jobs) in runs.iter().flat_map(|run| &run.report.figures.rejected) {
        let (scenarios, most) = reasons.entry(reason).or_default();
        (*scenarios, *most) = (*scenarios + 1, jobs.max(*most));
    }
    let warning = |(reason, (scenarios, most_jobs))| SweepNote::RejectedInScenarios {
        reason,
        scenarios,
        most_jobs,
    };
    reasons.into_iter().map(warning).collect()
}
