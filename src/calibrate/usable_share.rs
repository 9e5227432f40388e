//! Fits the share of the machine that jobs could use, in each week and then in all of them.

use super::finding::SiteFinding;
use super::sample::{FitSample, SampleWaits};
use super::series::StepSeries;
use super::survey::SiteSurvey;
use crate::job::Micros;

/// A week whose waits are too long by some factor gains that factor to this power in usable share.
const WEEKLY_STEP: f64 = 0.06;
/// The most that one round takes a week's waits to be off by.
const MOST_EXCESS: f64 = 2.5;
/// The bounds of the usable share. Above 1 it gives back what was taken to be out of service.
const USABLE: (f64, f64) = (0.5, 1.5);
const WEEKLY_USABLE: (f64, f64) = (0.7, 1.2);
/// A round is taken back if the weeks' waits are this many times as far off after it. A backlog that
/// one week leaves to the next can do that.
const WORSE: f64 = 1.15;
/// The most weeks that are told apart.
const MOST_WEEKS: Micros = 2000;

pub(super) struct UsableShareFit<'a> {
    survey: &'a SiteSurvey,
    week: Micros,
    /// The share of each week, before the factor on all.
    weekly: Vec<f64>,
    /// The least that each week may have.
    floors: Vec<f64>,
    step: f64,
    /// The last round that was not much worse than the one before.
    kept: Option<WeeklyRound>,
}

/// What came of one replay.
struct WeeklyRound {
    weekly: Vec<f64>,
    /// Each week's waits over the log's.
    excess: Vec<f64>,
    /// The gaps between each week's two sums of waits, added up.
    error: f64,
}

impl<'a> UsableShareFit<'a> {
    /// Unless it is `by_week`, all the log is one week.
    pub fn new(survey: &'a SiteSurvey, by_week: bool) -> Self {
        let length = survey.span.end - survey.span.start;
        let week =
            if by_week { (7 * survey.scale.day()).max(length / MOST_WEEKS) } else { length + 1 };
        let weeks = (length / week + 1) as usize;
        Self {
            survey,
            week,
            weekly: vec![1.0; weeks],
            floors: vec![USABLE.0; weeks],
            step: WEEKLY_STEP,
            kept: None,
        }
    }

    fn week_of(&self, time: Micros) -> usize {
        (((time - self.survey.span.start).max(0) / self.week) as usize).min(self.weekly.len() - 1)
    }

    /// Leaves room for each job in its week. A pool does that itself, but nodes do not.
    pub fn keep_room_for(&mut self, sample: &FitSample) {
        for job in &sample.jobs {
            let week = self.week_of(job.arrival);
            self.floors[week] = self.floors[week].max(job.cores / self.survey.cores).min(1.0);
        }
    }

    /// Takes the `waits` that the present shares give. Returns whether it went back to earlier ones.
    pub fn record(&mut self, waits: &SampleWaits) -> bool {
        let (mut sums, padding) =
            (vec![(0.0, 0.0); self.weekly.len()], 2 * self.survey.scale.short_wait());
        for (job, wait) in waits.pairs() {
            let sum = &mut sums[self.week_of(job.arrival)];
            *sum = (sum.0 + (wait + padding) as f64, sum.1 + (job.wait + padding) as f64);
        }
        let error = sums.iter().map(|(replayed, observed)| (replayed - observed).abs()).sum();
        if let Some(kept) = &self.kept
            && error > WORSE * kept.error
            && kept.weekly != self.weekly
        {
            self.weekly.clone_from(&kept.weekly);
            self.step /= 2.0;
            return true;
        }
        let excess = sums.iter().map(|sum| if sum.1 > 0.0 { sum.0 / sum.1 } else { 1.0 }).collect();
        self.kept = Some(WeeklyRound { weekly: self.weekly.clone(), excess, error });
        false
    }

    /// Gives more to each week whose jobs waited longer than in the log, and less to the others.
    pub fn correct(&mut self) {
        for (share, excess) in
            self.weekly.iter_mut().zip(self.kept.iter().flat_map(|it| &it.excess))
        {
            let factor = excess.clamp(1.0 / MOST_EXCESS, MOST_EXCESS).powf(self.step);
            *share = (*share * factor).clamp(WEEKLY_USABLE.0, WEEKLY_USABLE.1);
        }
    }

    /// The share of the first week, before the factor on all.
    pub fn first(&self) -> f64 {
        self.weekly[0]
    }

    /// The greatest share that makes a difference.
    pub fn most(&self) -> f64 {
        let served = self.survey.shares.values.iter().filter(|&&share| share > 0.0);
        (1.0 / served.copied().fold(1.0, f64::min)).min(USABLE.1)
    }

    fn each(&self, factor: f64) -> impl Iterator<Item = f64> + Clone {
        let weeks = self.weekly.iter().zip(&self.floors);
        weeks.map(move |(share, &floor)| (share * factor).clamp(floor, USABLE.1))
    }

    /// The share over time, with `factor` on every week.
    pub fn shares(&self, factor: f64) -> StepSeries {
        let (mut shares, first) = (StepSeries::default(), self.survey.span.start);
        (0..)
            .zip(self.each(factor))
            .for_each(|(at, share)| shares.set(first + at * self.week, share));
        shares
    }

    pub fn finding(&self, factor: f64) -> Option<SiteFinding> {
        let shares = self.each(factor).map(|share| share.min(1.0));
        let (mean, least) =
            (shares.clone().sum::<f64>() / self.weekly.len() as f64, shares.fold(1.0, f64::min));
        (mean < 0.995).then_some(SiteFinding::UsableShare { mean, least })
    }
}
