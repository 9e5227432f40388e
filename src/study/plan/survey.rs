//! The places that a plan has tried, and what follows from them.

use std::collections::BTreeMap;

use super::axis::Axis;
use super::{Plan, Target, UNSEEN_DEMAND, Vary};
use crate::job::words::{count, number};
use crate::study::replay::Measure;
use crate::study::trials::{self, Trial, Trials};
use crate::study::{Answer, Figures, Findings, Point, Replay, Result, Sizing, StudyError};

pub(super) struct Survey<'a> {
    plan: &'a Plan,
    base: &'a Replay,
    axis: &'a Axis,
    trials: Trials<'a>,
    tried: BTreeMap<u64, Trial>,
    /// The targets that more room brings closer. The search is for these, and the rest are checked.
    helped: Vec<&'a Target>,
    /// The jobs that are rejected however much room there is.
    hopeless: u64,
}

/// The figure that `target` bounds.
fn value(figures: &Figures, target: &Target) -> Option<f64> {
    figures.further.iter().find(|(figure, _)| *figure == target.figure)?.1
}

impl<'a> Survey<'a> {
    /// Tries the start and the ample end.
    pub(super) fn new(
        plan: &'a Plan,
        base: &'a Replay,
        axis: &'a Axis,
        trials: Trials<'a>,
    ) -> Result<Self> {
        let helped = plan.targets.iter().filter(|target| axis.helps(target)).collect();
        let mut survey =
            Self { plan, base, axis, trials, tried: BTreeMap::new(), helped, hopeless: 0 };
        survey.try_all(&[axis.line.start, axis.line.ample])?;
        let rejected = survey
            .tried
            .values()
            .map(|trial| trial.replicas.iter().map(Figures::rejected_jobs).max());
        survey.hopeless = rejected.flatten().min().unwrap_or(0);
        Ok(survey)
    }

    fn try_all(&mut self, places: &[u64]) -> Result<()> {
        let mut new: Vec<_> =
            places.iter().copied().filter(|it| !self.tried.contains_key(it)).collect();
        new.dedup();
        let replays: Vec<_> = new.iter().map(|&place| self.axis.replay(self.base, place)).collect();
        self.tried.extend(new.into_iter().zip(self.trials.run(&replays)?));
        Ok(())
    }

    /// In how many replicas a place that has been tried meets `targets`.
    fn meeting(&self, place: u64, targets: &[&Target]) -> u32 {
        let meets = |figures: &&Figures| {
            figures.rejected_jobs() <= self.hopeless
                && targets.iter().all(|target| target.is_met_by(value(figures, target)))
        };
        self.tried[&place].replicas.iter().filter(meets).count() as u32
    }

    /// The scarcest place at which `least` replicas meet the targets that room helps.
    fn boundary(&mut self, least: u32) -> Result<u64> {
        self.axis.line.boundary(|places| {
            self.try_all(places)?;
            Ok(places.iter().map(|&place| self.meeting(place, &self.helped) >= least).collect())
        })
    }

    /// What each of `targets` comes to at a place, in the replica that is worst for it.
    fn readings(&self, place: u64, targets: &[&Target]) -> String {
        let reading = |target: &&Target| {
            let values = self.tried[&place].replicas.iter().filter_map(|it| value(it, target));
            match values.reduce(if target.upper { f64::max } else { f64::min }) {
                Some(worst) => format!("{} is {}", target.figure, target.show(worst)),
                None if target.figure.measure == Measure::GpuUtilization => {
                    format!("{} is unknown, since the machine counts no GPUs", target.figure)
                }
                None => format!("{} is unknown, since no such job ran", target.figure),
            }
        };
        let at_worst = if self.plan.replicas.count > 1 { " at worst" } else { "" };
        targets.iter().map(reading).collect::<Vec<_>>().join(" and ") + at_worst
    }

    fn missed(&self, place: u64, targets: &[&'a Target]) -> Vec<&'a Target> {
        let replicas = &self.tried[&place].replicas;
        let missed =
            |target: &&Target| !replicas.iter().all(|it| target.is_met_by(value(it, target)));
        targets.iter().copied().filter(missed).collect()
    }

    /// Why a place falls short of the targets that room helps.
    fn shortfall(&self, place: u64) -> String {
        let rejected = self.tried[&place].replicas.iter().map(Figures::rejected_jobs).max();
        match rejected.unwrap_or(0).saturating_sub(self.hopeless) {
            0 => self.readings(place, &self.missed(place, &self.helped)),
            more => format!("{} could not run", count(more, "job")),
        }
    }

    /// Why no amount of room is enough.
    fn unreachable(&self) -> StudyError {
        let (ample, scenario) =
            (self.axis.line.ample, &self.tried[&self.axis.line.ample].report.scenario);
        let missed = self.missed(ample, &self.helped);
        let figures = &self.tried[&ample].report.figures;
        let waits = missed
            .iter()
            .any(|it| it.bound > 0.0 && it.figure.is_duration() && value(figures, it).is_some());
        let hint = match figures.simulated {
            _ if !waits => "",
            it if it.mean_s > it.mean_queue_s.map(|mean| 2.0 * mean) => {
                ". Jobs also wait for holds and dependencies, which queue_wait_s leaves out"
            }
            _ if scenario.explain => "",
            _ => ". Something else holds jobs up, which `simulate --explain` can show",
        };
        let why = format!("even with {}, {}{hint}", self.axis.words(ample), self.shortfall(ample));
        StudyError::Unmet {
            targets: listed(if missed.is_empty() { &self.helped } else { &missed }),
            why,
        }
    }

    /// `sizing` is that of the machine where the search starts.
    pub(super) fn answer(mut self, sizing: Sizing) -> Result<Findings> {
        let (plan, axis, all) = (self.plan, self.axis, self.plan.replicas.count);
        if [axis.line.start, axis.line.ample].iter().all(|&it| self.meeting(it, &self.helped) < all)
        {
            return Err(self.unreachable());
        }
        let (place, targets) = (self.boundary(all)?, Vec::from_iter(&plan.targets));
        let opposed = self.missed(place, &targets);
        if !opposed.is_empty() {
            let needs = if self.helped.is_empty() {
                "running every job".to_owned()
            } else {
                listed(&self.helped)
            };
            let (words, readings) = (axis.words(place), self.readings(place, &opposed));
            let why = format!(
                "{needs} takes {words}, where {readings}, and more room moves that the wrong way"
            );
            return Err(StudyError::Unmet { targets: listed(&opposed), why });
        }
        let luckiest = (all > 1).then(|| self.boundary(1)).transpose()?;

        // The ample end would dwarf the others in any chart.
        let shown = |&(&at, _): &(&u64, &Trial)| at != axis.line.ample || at == place;
        let point = |(&at, trial): (&u64, &Trial)| Point {
            meets: Some(self.meeting(at, &targets) == all),
            ..trial.point(vec![axis.setting(at)])
        };
        let answer = Answer {
            point: self.tried.iter().filter(shown).take_while(|&(&at, _)| at < place).count(),
            targets: plan.targets.clone(),
            text: self.text(place, &targets, sizing),
            caveats: self.caveats(place, luckiest),
            luckiest: luckiest.map(|place| axis.amount(place)),
        };
        let rejections = self.tried[&place].report.rejections().into_iter();
        let mut assumptions = trials::shared_assumptions(self.tried.values());
        assumptions.extend(plan.replicas.assumption());
        Ok(Findings {
            axes: vec![axis.name()],
            points: self.tried.iter().filter(shown).map(point).collect(),
            replicas: all,
            assumptions,
            warnings: rejections
                .map(|it| format!("even with {}, {it}", axis.words(axis.line.ample)))
                .collect(),
            answer: Some(answer),
            trust: self.trials.trust,
        })
    }

    fn text(&self, place: u64, targets: &[&Target], sizing: Sizing) -> String {
        let (axis, amount) = (self.axis, self.axis.amount(place));
        let extreme = if axis.vary == Vary::Load { "most" } else { "least" };
        let mut text = self.plan.premise();
        text += &format!("the {extreme} that meets {} is {}", listed(targets), axis.words(place));
        if let Some(now) = axis.now {
            let peak = axis.vary == Vary::Cores && sizing == Sizing::Peak;
            let present = if peak { "the log's peak use of" } else { "the present" };
            let (gap, now) = (number((amount - now).abs()), format!("{present} {}", number(now)));
            text += &match axis.now.map(|now| amount.total_cmp(&now)) {
                Some(std::cmp::Ordering::Greater) => format!(", {gap} more than {now}"),
                Some(std::cmp::Ordering::Less) => format!(", {gap} fewer than {now}"),
                _ => format!(", the same as {now}"),
            };
        }
        text += &format!(". There, {}", self.readings(place, targets));
        text + &match axis.scarcer(place) {
            Some(next) => format!("; with {}, {}", axis.words(next), self.shortfall(next)),
            None => ", and that is the end of the range".to_owned(),
        }
    }

    fn caveats(&self, place: u64, luckiest: Option<u64>) -> Vec<String> {
        let (axis, all) = (self.axis, self.plan.replicas.count);
        let room = |at: u64| at.abs_diff(axis.line.scarce);
        let fails = |&at: &u64| room(at) > room(place) && self.meeting(at, &self.helped) < all;
        let relapse = self.tried.keys().copied().filter(fails).min_by_key(|&at| room(at));
        let chance = match luckiest {
            None => {
                "scheduling is chaotic, so leave a margin; --replicas 5 shows how much is chance"
                    .to_owned()
            }
            Some(lucky) if lucky == place => format!("all {all} replicas agree on the answer"),
            Some(lucky) => format!(
                "the answer holds in all {all} replicas, and the luckiest gets by with {}; the \
                 difference is chance",
                axis.words(lucky)
            ),
        };
        let relapse = relapse.map(|at| {
            format!(
                "more room is not always better: with {}, {}",
                axis.words(at),
                self.shortfall(at)
            )
        });
        [Some(chance), relapse, Some(UNSEEN_DEMAND.to_owned())].into_iter().flatten().collect()
    }
}

pub(super) fn listed(targets: &[&Target]) -> String {
    targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}
