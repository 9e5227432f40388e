//! The figures of a what-if: the observed ones times the change that the replays predict, each with
//! a range.
//!
//! A replay is better at a change than at a level, since what it gets wrong is in both the site as it
//! was and the what-if. The range is that of the likeliest model, by what was measured of its errors on
//! logs with known answers, and takes in the other models that explain the log.

use std::sync::Arc;

use super::{Calibration, CalibrationCheck, CalibrationKind};
use crate::calibrate::ComparedWait;
use crate::job::duration::to_seconds;
use crate::sim::Scenario;
use crate::study::figure::{FigureMeasure, JobDuration};
use crate::study::replay::ReplaySource;
use crate::study::runner::ScenarioRunner;
use crate::study::{
    Figure, Replay, ReplayFigures, ReplayTask, Replicas, Result, SweepPoint, WaitStats,
};

/// The logarithm of a predicted change may be wrong by this share of itself.
const MODEL_DOUBT: f64 = 0.2;
/// Any change at all reshuffles the schedule, which can move a wait by this share.
const CHANCE: f64 = 0.05;
/// The doubt is this many times as great where the replay is unlike the log, or was not checked.
const POOR_FIT_FACTOR: f64 = 2.0;

/// The figures of the site as it was.
pub(in crate::study) struct Baseline {
    /// Those of the log, if a what-if is to be scaled to them.
    observed: Option<ReplayFigures>,
    /// Those of its replay under each model.
    replayed: Vec<ReplayFigures>,
    /// The seconds that are added to two waits before one is divided by the other.
    padding_s: f64,
    /// The factor on [`MODEL_DOUBT`] and [`CHANCE`].
    doubt: f64,
    pub check: CalibrationCheck,
}

impl Calibration {
    /// The replays of the site as it was, one for each model.
    pub(in crate::study) fn baseline_tasks(&self, figures: &[Figure]) -> Vec<ReplayTask> {
        let task = |scenario| ReplayTask { scenario, figures: figures.to_vec(), compares: true };
        self.apply(&self.site).map(task).collect()
    }

    /// `replayed` are the figures of the [`baseline_tasks`](Self::baseline_tasks).
    pub(in crate::study) fn baseline(&self, replayed: Vec<ReplayFigures>) -> Baseline {
        let observed = replayed[0].as_observed();
        let (padding_s, mut check) =
            (to_seconds(self.scale.reaction()), self.check_with(&replayed[0]));
        for (figure, value) in replayed[0].further.iter().filter(|it| is_wait(&it.0)) {
            let pair = value.zip(observed.value(figure));
            check.asked.extend(
                pair.map(|pair| (figure.clone(), ComparedWait::new(pair.0, pair.1, padding_s))),
            );
        }
        let is_sure = check.is_measured() && !check.is_poor() && !check.has_other_rules();
        let scales = check.kind != CalibrationKind::NoWaits && !check.has_other_rules();
        let doubt = if is_sure { 1.0 } else { POOR_FIT_FACTOR };
        Baseline { observed: scales.then_some(observed), replayed, padding_s, doubt, check }
    }
}

impl Replay {
    /// Its figures as a sweep gives them and the log's own waits, if `task`, which it comes to, is a
    /// what-if. That task has been run on `source`, and gave `figures`.
    pub(in crate::study) fn forecast(
        &self,
        source: &ReplaySource,
        (task, figures): (ReplayTask, &ReplayFigures),
        calibration: Option<&Arc<Calibration>>,
    ) -> Result<Option<(SweepPoint, WaitStats)>> {
        // A study that gave it the calibration has made the forecast itself.
        let calibration = calibration.filter(|it| {
            self.calibrated.is_none()
                && it.check.kind != CalibrationKind::NoWaits
                && is_what_if(&task.scenario, &it.scenario())
        });
        let Some(calibration) = calibration else { return Ok(None) };
        let replay = Self { calibrated: Some(Arc::clone(calibration)), ..self.clone() };
        let mut runner = ScenarioRunner::on(source.clone(), &replay, Replicas::default())?;
        runner.known = Some((task, figures.clone()));
        let point =
            runner.run(std::slice::from_ref(&replay))?.first().map(|run| run.point(Vec::new()));
        Ok(point.zip(runner.site.map(|site| site.replayed().observed)))
    }
}

/// Whether `scenario` differs from `site` in anything that moves a job.
pub(in crate::study) fn is_what_if(scenario: &Scenario, site: &Scenario) -> bool {
    let Scenario { explain, list_nodes, calibrate, log_cores, .. } = *site;
    let log_cluster = site.log_cluster.clone();
    Scenario { explain, list_nodes, calibrate, log_cores, log_cluster, ..scenario.clone() } != *site
}

fn is_wait(figure: &Figure) -> bool {
    matches!(figure.measure, FigureMeasure::Duration(_, JobDuration::Wait | JobDuration::QueueWait))
}

impl Baseline {
    /// The replay of the site as it was, under the likeliest model.
    pub fn replayed(&self) -> &ReplayFigures {
        &self.replayed[0]
    }

    /// What is added to a figure before it is scaled. One that does not follow the waits has none.
    fn padding(&self, figure: &Figure) -> Option<f64> {
        match figure.measure {
            FigureMeasure::Slowdown => Some(0.0),
            _ => is_wait(figure).then_some(self.padding_s),
        }
    }

    /// The logarithm of the change in a figure, from the site as it was to `value`.
    fn change(&self, model: usize, figure: &Figure, value: f64) -> Option<f64> {
        let padding = self.padding(figure)?;
        Some(((value + padding) / (self.replayed[model].value(figure)? + padding)).ln())
    }

    /// Today's value of a figure, after a `change`.
    fn changed(&self, figure: &Figure, change: f64) -> Option<f64> {
        let today = self.observed.as_ref().unwrap_or(&self.replayed[0]).value(figure)?;
        let (padding, least) =
            (self.padding(figure)?, f64::from(figure.measure == FigureMeasure::Slowdown));
        Some((today + (today + padding) * change.exp_m1()).max(least))
    }

    /// The figures to report of a what-if whose replay under the likeliest model gave `replayed`.
    pub fn expected(&self, replayed: &ReplayFigures) -> ReplayFigures {
        if self.observed.is_none() {
            return replayed.clone();
        }
        let expected = replayed.map_values(|figure, value| {
            self.change(0, figure, value).and_then(|it| self.changed(figure, it)).unwrap_or(value)
        });
        let mut expected = in_order(&expected);
        // The causes add up to the mean wait.
        if let Some((now, before)) =
            expected.simulated.mean_s.zip(replayed.simulated.mean_s.filter(|&it| it > 0.0))
        {
            expected.scale_causes(now / before);
        }
        expected
    }

    /// The least and the greatest figures of a what-if whose replay under each model gave `replayed`.
    pub fn bounds(&self, replayed: &[&ReplayFigures]) -> [ReplayFigures; 2] {
        let expected = self.expected(replayed[0]);
        let is_unchanged = replayed[0].simulated == self.replayed[0].simulated;
        let chance = if is_unchanged { 0.0 } else { CHANCE };
        [-1.0, 1.0].map(|side: f64| {
            let furthest = |a: f64, b: f64| if side < 0.0 { a.min(b) } else { a.max(b) };
            let bound = expected.map_values(|figure, value| {
                let values = || {
                    replayed
                        .iter()
                        .enumerate()
                        .filter_map(|(model, it)| Some((model, it.value(figure)?)))
                };
                let changes = values()
                    .filter_map(|(model, value)| Some((model, self.change(model, figure, value)?)));
                // The other models are extremes already.
                let widened = changes.map(|(model, change)| match model {
                    0 => change + side * self.doubt * (MODEL_DOUBT * change.abs() + chance),
                    _ => change,
                });
                match widened.reduce(furthest).and_then(|change| self.changed(figure, change)) {
                    Some(bound) => furthest(bound, value),
                    None => values().map(|it| it.1).fold(value, furthest),
                }
            });
            in_order(&bound)
        })
    }
}

/// Each wait is scaled by a factor of its own, which can put it below one that it includes, such as
/// the same percentile of the wait in the queue. It is then raised to that one.
fn in_order(figures: &ReplayFigures) -> ReplayFigures {
    let values = figures.named().into_iter();
    let values = values.filter_map(|(name, value)| name.parse::<Figure>().ok().zip(value));
    let values = Vec::from_iter(values);
    figures.map_values(|figure, value| {
        let within = values.iter().filter(|other| other.0.is_wait_within(figure));
        within.map(|other| other.1).fold(value, f64::max)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_forecast_wait_is_below_one_that_it_includes() {
        let mut figures = ReplayFigures::default();
        let waits = &mut figures.simulated;
        (waits.mean_s, waits.mean_queue_s) = (Some(50.0), Some(30.0));
        (waits.p95_s, waits.p95_queue_s) = (Some(184.0), Some(194.0));
        let further = [("max_wait_s", 190.0), ("p99_wait_s[gpu]", 20.0), ("p99_run_s", 10.0)];
        figures.further = further.map(|(name, value)| (name.parse().unwrap(), Some(value))).into();
        let ordered = in_order(&figures);
        assert_eq!((ordered.simulated.mean_s, ordered.simulated.p95_s), (Some(50.0), Some(194.0)));
        let further = Vec::from_iter(ordered.further.iter().filter_map(|it| it.1));
        assert_eq!(further, [194.0, 20.0, 10.0]);
    }
}
