//! A replay that is like its log: the site as it was, with the rules that the log shows.
//!
//! The inference itself is in [`calibrate`](crate::calibrate). Here it is given its jobs, as a replay
//! reads them, and its machine, which is never one that a what-if may have changed.

mod file;
mod forecast;
mod log_site;
mod trust;

use std::sync::Arc;

pub(super) use forecast::{Baseline, is_what_if};
pub use log_site::{LogSite, LogSiteSource};
pub use trust::{CalibrationCheck, CalibrationKind};

use super::replay::ReplaySource;
use super::{Replay, ReplayFigures, ReplayTask, Result, StudyError};
use crate::calibrate::{
    FitQuality, FitSample, ModelFit, SiteFinding, SiteModel, SiteSurvey, StartedJobs, TimeScale,
    WholeLogWaits, states_limits,
};
use crate::job::Column;
use crate::runtime::{Stage, Unit};
use crate::sim::{HoldEvidence, Order, Scenario};
use crate::store::{Context, Selection, Store};

/// With fewer jobs than this, or fewer that waited, nothing is inferred.
const LEAST_JOBS: u64 = 500;
const LEAST_WAITED: u64 = 50;
/// The stated rules suffice if the gaps between the jobs' two waits add up to this share of all waits.
const EXACT_ERROR: f64 = 0.02;

/// The site that a log came from: what is stated of it, and what the log shows of the rest.
///
/// A [`Replay`] whose scenario has [`calibrate`](Scenario::calibrate) set makes one itself.
///
/// ```
/// use jobcast::store::{Context, Ingest};
/// use jobcast::study::{Calibration, CalibrationKind, Replay};
///
/// let context = Context::default();
/// let (store, _) = Ingest::new(["test_files/sacct.psv"]).open(&context)?;
/// let calibration = Calibration::new(&context, &store, &Replay::default())?;
/// assert!(matches!(calibration.check.kind, CalibrationKind::TooShort { jobs: 250, .. }));
/// # Ok::<(), jobcast::study::StudyError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Calibration {
    /// What was inferred, and on what evidence.
    pub findings: Vec<SiteFinding>,
    /// The machine that was fitted to, and how like the log its replay is.
    pub check: CalibrationCheck,
    /// The site as it was stated, with no what-if.
    site: Scenario,
    /// The likeliest model, and then any other that explains the log too.
    models: Vec<SiteModel>,
    scale: TimeScale,
}

impl Calibration {
    /// Calibrates to the jobs that `replay` selects. Of its scenario, only the log's machine counts,
    /// and whether it is on nodes.
    pub fn new(context: &Context, store: &Store, replay: &Replay) -> Result<Self> {
        replay.check_clusters(store)?;
        Self::fit(&ReplaySource::new(context, store, &replay.selection), replay, |_| false)
    }

    /// If the site as it was `needs_ranges`, models that take more and fewer waits for holds are
    /// fitted too.
    fn fit(
        source: &ReplaySource,
        replay: &Replay,
        needs_ranges: impl FnOnce(&Scenario) -> bool,
    ) -> Result<Self> {
        let ReplaySource { context, store, .. } = *source;
        let (site, log_site) = LogSite::find(context, store, replay)?;
        // A scenario that calibration wrote is the same under every model.
        let with_rival = replay.holds.is_none() && needs_ranges(&site);
        context.progress.begin(Stage::Calibrating, None, Unit::Jobs);
        let jobs = StartedJobs::count(context, store, &replay.selection)?;
        let mut calibration = Self {
            findings: Vec::new(),
            check: CalibrationCheck::new(log_site, store, &replay.selection),
            site,
            models: vec![SiteModel::default()],
            scale: jobs.scale,
        };
        calibration.check.kind = match (jobs.count, jobs.waited) {
            _ if !jobs.has_waits => CalibrationKind::NoWaits,
            (count, waited) if count < LEAST_JOBS || waited < LEAST_WAITED => {
                CalibrationKind::TooShort { jobs: count, waited }
            }
            _ => calibration.infer(source, &jobs, with_rival)?,
        };
        Ok(calibration)
    }

    fn infer(
        &mut self,
        source: &ReplaySource,
        jobs: &StartedJobs,
        with_rival: bool,
    ) -> Result<CalibrationKind> {
        let ReplaySource { context, store, selection, .. } = *source;
        let (input, site) = ((store, selection), self.site.clone());
        let periods = jobs.sample_periods(selection);
        let has_rules = states_limits(&site);
        // The limits of a cluster that may be a what-if must not be made up for by anything fitted.
        let is_doubtful = has_rules && self.check.site.source != LogSiteSource::Stated;
        let first = if is_doubtful { &periods } else { &periods[..1] };
        let stated = read_sample(source, first, &site)?;
        let waits = stated.replay(context, &site)?;
        if is_doubtful || waits.relative_error() <= EXACT_ERROR {
            self.check.quality = FitQuality::of(&waits, self.scale);
            if is_doubtful {
                return Ok(CalibrationKind::GivenRules);
            }
            self.findings.push(SiteFinding::StatedRulesSuffice);
            return Ok(CalibrationKind::Unfitted);
        }
        drop(stated);

        let (mut survey, delays) = SiteSurvey::of(context, input, site.total_cores(), self.scale)?;
        source.keep_delays(delays);
        match &site.cluster {
            Some(cluster) if !cluster.downtime.is_empty() => survey.forget_downtime(),
            Some(cluster) if store.has(Column::NodeList) => {
                survey.add_down_nodes(context, input, cluster)?
            }
            _ => {}
        }
        // Where the files state the limits and the log states the holds, neither is left to infer.
        let evidence: &[_] = match (has_rules, store.has(Column::EligibleTime)) {
            (true, true) => &[HoldEvidence::None],
            _ if !with_rival => &[HoldEvidence::Strong],
            (_, true) => &[HoldEvidence::Strong, HoldEvidence::Weak, HoldEvidence::None],
            (_, false) => &[HoldEvidence::Strong, HoldEvidence::Weak],
        };
        let replay_whole_log = |scenario| {
            let task = ReplayTask { compares: true, ..ReplayTask::new(scenario) };
            Ok::<_, StudyError>(whole_log_waits(&source.run_all(&[task])?[0]))
        };
        let mut kind = CalibrationKind::Unfitted;
        self.models.clear();
        for &evidence in evidence {
            let mut model = SiteModel::new(&survey, evidence);
            let sample = read_sample(source, &periods, &model.apply(&site))?;
            let fit = ModelFit {
                context,
                survey: &survey,
                site: &site,
                sample: &sample,
                core_time: jobs.core_time,
                replay_whole_log: (periods.len() > 1).then_some(&replay_whole_log),
            };
            let fitted = fit.run(&mut model, self.models.first())?;
            if self.models.is_empty() {
                let sampled = SiteFinding::Sampled { jobs: sample.len() as u64, of: jobs.count };
                self.findings.extend((periods.len() > 1).then_some(sampled));
                self.findings
                    .extend(model.findings(&survey, &site).into_iter().chain(fitted.findings));
                self.check.quality = fitted.quality;
                kind = if fitted.is_mean_fitted { CalibrationKind::Fitted } else { kind };
            }
            self.models.push(model);
        }
        Ok(kind)
    }

    /// Its check, given the `figures` of a whole replay of the site as it was. For a long log those
    /// say more than the sample did.
    pub(super) fn check_with(&self, figures: &ReplayFigures) -> CalibrationCheck {
        let mut check = self.check.clone();
        if self.findings.iter().any(|finding| matches!(finding, SiteFinding::Sampled { .. })) {
            check.quality.set_whole_log(whole_log_waits(figures), self.scale);
        }
        check
    }

    /// The site as it was, with all that was inferred.
    pub fn scenario(&self) -> Scenario {
        self.applied(&self.site)
    }

    /// `scenario`, which has a size, with the inferred rules that it does not state itself.
    pub(super) fn applied(&self, scenario: &Scenario) -> Scenario {
        self.models[0].apply(scenario)
    }

    /// The same under each model. The likeliest comes first.
    pub(super) fn apply<'a>(
        &'a self,
        scenario: &'a Scenario,
    ) -> impl Iterator<Item = Scenario> + 'a {
        self.models.iter().map(move |model| model.apply(scenario))
    }
}

fn whole_log_waits(figures: &ReplayFigures) -> WholeLogWaits {
    let both = [figures.simulated, figures.observed];
    let [mean_s, p95_s] = [both.map(|it| it.mean_s), both.map(|it| it.p95_s)]
        .map(|pair| pair.map(Option::unwrap_or_default));
    WholeLogWaits { mean_s, p95_s }
}

/// The jobs of `periods`, as a replay under `scenario` takes them, with their queues and users.
fn read_sample(
    source: &ReplaySource,
    periods: &[Selection],
    scenario: &Scenario,
) -> Result<FitSample> {
    let mut task = ReplayTask::new(scenario.clone());
    task.scenario.scheduling.order = Some(Order::HeadStart);
    let each = periods.iter().map(|period| match period.window == source.selection.window {
        true => source.sample(&task),
        false => ReplaySource::new(source.context, source.store, period).sample(&task),
    });
    Ok(FitSample::new(each.collect::<Result<_>>()?))
}

impl Replay {
    /// Its calibration, unless its scenario wants none or the log's machine has no known size.
    pub(super) fn calibration(
        &self,
        source: &ReplaySource,
        needs_ranges: impl FnOnce(&Scenario) -> bool,
    ) -> Result<Option<Arc<Calibration>>> {
        if !self.calibrate || self.calibrated.is_some() {
            return Ok(self.calibrated.clone().filter(|_| self.calibrate));
        }
        match Calibration::fit(source, self, needs_ranges) {
            Err(StudyError::NoSize) => Ok(None),
            found => Ok(Some(Arc::new(found?))),
        }
    }
}
