//! The parts of a model that only replays can find: the order of the queue, and the usable share.

use super::error::{CalibrateError, Result};
use super::finding::SiteFinding;
use super::head_starts::HeadStartFit;
use super::model::{SiteModel, states_order};
use super::quality::FitQuality;
use super::sample::{FitSample, SampleWaits};
use super::survey::SiteSurvey;
use super::usable_share::UsableShareFit;
use super::whole_log::{WholeLogWaits, search_share};
use crate::job::duration::to_seconds;
use crate::sim::Scenario;
use crate::store::Context;

/// How often the head starts and the usable share of each week are corrected.
const ROUNDS: usize = 5;
/// The same for a further model, and for a sample of more jobs than the second number.
const QUICK_ROUNDS: usize = 2;
const LARGE_SAMPLE: usize = 250_000;
/// The most times that all weeks are then corrected together.
const MEAN_ROUNDS: usize = 6;
/// A mean wait that is this close to the log's needs no more fitting.
const MEAN_TOLERANCE: f64 = 0.03;
/// On nodes, the usable share is fitted only if the mean wait is below this share of the log's. It
/// is coarse there, and the stated site explains more.
const NODES_MEAN_RATIO: f64 = 0.9;
/// The order of a long log's queue is fitted again only if the mean wait is this many times the log's.
const WHOLE_LOG_EXCESS: f64 = 1.15;

/// Fits models of one site to one sample of its log.
pub(crate) struct ModelFit<'a, E> {
    pub context: &'a Context,
    pub survey: &'a SiteSurvey,
    /// The site as it was stated.
    pub site: &'a Scenario,
    pub sample: &'a FitSample,
    /// The cores times the run times of all the log's jobs.
    pub core_time: f64,
    /// Present unless the sample is the whole log. All weeks then have one usable share.
    pub replay_whole_log: Option<&'a WholeLogReplay<'a, E>>,
}

type WholeLogReplay<'a, E> = dyn Fn(Scenario) -> std::result::Result<WholeLogWaits, E> + 'a;

/// What came of fitting one model.
pub(crate) struct FittedModel {
    pub quality: FitQuality,
    pub findings: Vec<SiteFinding>,
    pub is_mean_fitted: bool,
}

impl<'a, E: From<CalibrateError>> ModelFit<'a, E> {
    fn replay(&self, model: &SiteModel) -> Result<SampleWaits<'a>> {
        self.sample.replay(self.context, &model.apply(self.site))
    }

    /// Fits `model`. It keeps the order of the queue that the site states, or that `likeliest` has.
    pub fn run(
        &self,
        model: &mut SiteModel,
        likeliest: Option<&SiteModel>,
    ) -> std::result::Result<FittedModel, E> {
        let (scale, on_nodes) = (self.survey.scale, self.site.uses_nodes());
        let fits_order = likeliest.is_none() && !states_order(self.site);
        let mut order = fits_order.then(|| HeadStartFit::new(self.sample, scale));
        model.head_start = likeliest.map(|it| it.head_start.clone()).unwrap_or_default();
        let mut usable = UsableShareFit::new(self.survey, self.replay_whole_log.is_none());
        if on_nodes {
            usable.keep_room_for(self.sample);
        }

        let mut waits = self.replay(model)?;
        let is_mean_fitted = !on_nodes || waits.mean_ratio(scale.reaction()) < NODES_MEAN_RATIO;
        let is_quick = likeliest.is_some() || self.sample.len() > LARGE_SAMPLE;
        let rounds = if is_quick { QUICK_ROUNDS } else { ROUNDS };
        usable.record(&waits);
        let mut went_back = false;
        for _ in (0..rounds).filter(|_| fits_order || is_mean_fitted) {
            // Waits that were taken back say nothing of the order either.
            if let Some(order) = order.as_mut().filter(|_| !went_back) {
                order.correct(&waits);
                model.head_start = order.head_starts(0.0);
            }
            if is_mean_fitted {
                usable.correct();
                model.set_usable(self.survey, &usable.shares(1.0));
            }
            waits = self.replay(model)?;
            went_back = usable.record(&waits);
        }
        if went_back {
            model.set_usable(self.survey, &usable.shares(1.0));
            waits = self.replay(model)?;
        }

        let mut findings = Vec::from_iter(order.as_ref().and_then(HeadStartFit::finding));
        let set = |model: &mut SiteModel, at: f64| {
            model.set_usable(self.survey, &usable.shares(at.exp()))
        };
        let (mut whole_log, mut found) = (None, None);
        match self.replay_whole_log {
            _ if !is_mean_fitted => {}
            None => found = Some(self.fit_mean(model, &mut waits, set)?),
            Some(replay) => {
                let at = |share: f64| (share / usable.first()).ln();
                let range = (self.utilization(), usable.first(), usable.most());
                let (share, whole) = search_share(range, |share| {
                    set(model, at(share));
                    let whole = replay(model.apply(self.site))?;
                    Ok::<_, E>((1.0 / self.whole_log_ratio(whole), whole))
                })?;
                set(model, at(share));
                (found, whole_log, waits) = (Some(at(share)), Some(whole), self.replay(model)?);
            }
        }
        findings.extend(found.and_then(|found| usable.finding(found.exp())));

        // No share is above 1. A site that does better than EASY on all its cores favours short jobs.
        let is_too_long = self.excess(&waits) > 0.0
            && whole_log.is_none_or(|whole| self.whole_log_ratio(whole) > WHOLE_LOG_EXCESS);
        if let Some(order) = order.filter(|_| is_mean_fitted && is_too_long) {
            self.fit_mean(model, &mut waits, |model, at| model.head_start = order.head_starts(at))?;
            let replay = self.replay_whole_log.map(|replay| replay(model.apply(self.site)));
            whole_log = replay.transpose()?;
        }
        let mut quality = FitQuality::of(&waits, scale);
        whole_log.inspect(|&whole| quality.set_whole_log(whole, scale));
        Ok(FittedModel { quality, findings, is_mean_fitted })
    }

    /// The share of the machine that the log's jobs used.
    fn utilization(&self) -> f64 {
        let SiteSurvey { span, cores, .. } = self.survey;
        self.core_time / cores / (span.end - span.start).max(1) as f64
    }

    /// The mean wait of a replay of the whole log over the log's.
    fn whole_log_ratio(&self, waits: WholeLogWaits) -> f64 {
        let [replayed, observed] =
            waits.mean_s.map(|it| it + to_seconds(self.survey.scale.reaction()));
        replayed / observed
    }

    /// The logarithm of the mean wait over the log's.
    fn excess(&self, waits: &SampleWaits) -> f64 {
        waits.mean_ratio(self.survey.scale.reaction()).ln()
    }

    /// Finds the number that `set` needs to give `model` the log's mean wait. A greater one shortens
    /// the waits. `waits` are those at 0, and become those at the number found.
    fn fit_mean(
        &self,
        model: &mut SiteModel,
        waits: &mut SampleWaits<'a>,
        set: impl Fn(&mut SiteModel, f64),
    ) -> Result<f64> {
        let (mut search, mut excess) = (RootSearch::default(), self.excess(waits));
        let (mut best, mut least_error) = (0.0, excess.abs());
        for _ in 0..MEAN_ROUNDS {
            if excess.abs() <= MEAN_TOLERANCE {
                break;
            }
            search.record(excess);
            let before = model.clone();
            set(model, search.next);
            if *model == before {
                break;
            }
            let tried = self.replay(model)?;
            excess = self.excess(&tried);
            // A change that does little for the mean would only be a guess.
            if excess.abs() < least_error - MEAN_TOLERANCE / 3.0 {
                (*waits, best, least_error) = (tried, search.next, excess.abs());
            }
        }
        set(model, best);
        Ok(best)
    }
}

/// Looks for the number at which the excess of the mean wait is 0.
#[derive(Default)]
struct RootSearch {
    next: f64,
    /// The last numbers, with their excess, at which waits were too long and too short.
    too_long: Option<(f64, f64)>,
    too_short: Option<(f64, f64)>,
}

impl RootSearch {
    /// On a busy machine, 1% more capacity takes about this many percent off the mean wait.
    const USUAL_SLOPE: f64 = 6.0;

    fn record(&mut self, excess: f64) {
        *if excess > 0.0 { &mut self.too_long } else { &mut self.too_short } =
            Some((self.next, excess));
        self.next = match self.too_long.zip(self.too_short) {
            Some((long, short)) => {
                long.0 + (short.0 - long.0) * (long.1 / (long.1 - short.1)).clamp(0.2, 0.8)
            }
            None => {
                self.next
                    + (excess.abs() / Self::USUAL_SLOPE)
                        .max(self.next.abs())
                        .min(0.2)
                        .copysign(excess)
            }
        };
    }
}
