//! The search for the least capacity, or the most load, that meets the targets.

use std::collections::BTreeMap;

use super::axis::{PlanAxis, Vary};
use super::settings::Plan;
use crate::study::runner::{self, ScenarioRun, ScenarioRunner};
use crate::study::{
    CapacityChange, PlanAnswer, PlanCaveat, PlanConclusion, PlanTarget, RemainingWait, Replay,
    ReplayFigures, Result, SizeSource, StudyError, SweepNote, SweepPoint, SweepResults,
    TargetShortfall, TargetValues, UnmetReason,
};

/// The positions on the axis that have been simulated so far, and what follows from them.
pub(super) struct CapacitySearch<'a> {
    plan: &'a Plan,
    base: &'a Replay,
    axis: &'a PlanAxis,
    runner: ScenarioRunner<'a>,
    tried: BTreeMap<u64, ScenarioRun>,
    /// The targets that more capacity makes easier. The search is for these, and the rest are
    /// checked at its answer.
    eased_targets: Vec<&'a PlanTarget>,
    /// The jobs that are rejected however much capacity there is.
    always_rejected: u64,
}

/// The figure that `target` bounds.
fn value(figures: &ReplayFigures, target: &PlanTarget) -> Option<f64> {
    figures.further.iter().find(|(figure, _)| *figure == target.figure)?.1
}

impl<'a> CapacitySearch<'a> {
    /// Tries the start and the easiest end.
    pub(super) fn new(
        plan: &'a Plan,
        base: &'a Replay,
        axis: &'a PlanAxis,
        runner: ScenarioRunner<'a>,
    ) -> Result<Self> {
        let eased_targets = plan.targets.iter().filter(|target| axis.helps(target)).collect();
        let mut search = Self {
            plan,
            base,
            axis,
            runner,
            tried: BTreeMap::new(),
            eased_targets,
            always_rejected: 0,
        };
        search.try_all(&[axis.range.start, axis.range.easiest])?;
        let rejected = search
            .tried
            .values()
            .map(|run| run.replicas.iter().map(ReplayFigures::rejected_jobs).max());
        // No load lets a job run that is rejected, and more of it only makes copies of such jobs.
        search.always_rejected =
            if axis.vary == Vary::Load { u64::MAX } else { rejected.flatten().min().unwrap_or(0) };
        Ok(search)
    }

    fn try_all(&mut self, positions: &[u64]) -> Result<()> {
        let mut new: Vec<_> =
            positions.iter().copied().filter(|it| !self.tried.contains_key(it)).collect();
        new.dedup();
        let replays: Vec<_> =
            new.iter().map(|&position| self.axis.replay(self.base, position)).collect();
        self.tried.extend(new.into_iter().zip(self.runner.run(&replays)?));
        Ok(())
    }

    /// In how many replicas a position that has been tried meets `targets`.
    fn replicas_meeting(&self, position: u64, targets: &[&PlanTarget]) -> u32 {
        let meets = |figures: &&ReplayFigures| {
            figures.rejected_jobs() <= self.always_rejected
                && targets.iter().all(|target| target.is_met_by(value(figures, target)))
        };
        self.tried[&position].replicas.iter().filter(meets).count() as u32
    }

    /// The hardest position at which `least` replicas meet the targets that capacity helps.
    fn boundary(&mut self, least: u32) -> Result<u64> {
        self.axis.range.boundary(|positions| {
            self.try_all(positions)?;
            Ok(positions
                .iter()
                .map(|&position| self.replicas_meeting(position, &self.eased_targets) >= least)
                .collect())
        })
    }

    /// The hardest position that meets the targets that capacity helps, if each figure turns out at
    /// its `best`, or else at its worst. There is none without a calibration, or if no position does.
    fn bound(&mut self, best: bool) -> Result<Option<u64>> {
        let meets = |search: &Self, position: &u64| {
            search.tried[position].bounds.as_ref().is_some_and(|[low, high]| {
                let is_met = |it: &&PlanTarget| {
                    it.is_met_by(value(if it.upper == best { low } else { high }, it))
                };
                low.rejected_jobs() <= search.always_rejected
                    && search.eased_targets.iter().all(is_met)
            }) && (best
                || search.replicas_meeting(*position, &search.eased_targets)
                    == search.plan.replicas.count)
        };
        let range = self.axis.range;
        if !meets(self, &range.start) && !meets(self, &range.easiest) {
            return Ok(None);
        }
        let found = range.boundary(|positions| {
            self.try_all(positions)?;
            Ok(positions.iter().map(|position| meets(self, position)).collect())
        });
        found.map(Some)
    }

    /// Whether any job ran in a replay so far.
    pub(super) fn has_jobs(&self) -> bool {
        self.tried.values().any(|run| run.report.figures.jobs > 0)
    }

    /// The hardest position at which all replicas meet the targets that capacity helps, if any does.
    pub(super) fn hardest_meeting(mut self) -> Result<Option<u64>> {
        let (range, all) = (self.axis.range, self.plan.replicas.count);
        let meets = |&position: &u64| self.replicas_meeting(position, &self.eased_targets) == all;
        [range.start, range.easiest].iter().any(meets).then(|| self.boundary(all)).transpose()
    }

    /// The figure of each of `targets` at a position, in the replica that is worst for it.
    fn worst_values(&self, position: u64, targets: &[&PlanTarget]) -> TargetValues {
        let worst = |&target: &&PlanTarget| {
            let values = self.tried[&position].replicas.iter().filter_map(|it| value(it, target));
            (target.clone(), values.reduce(if target.upper { f64::max } else { f64::min }))
        };
        TargetValues {
            values: targets.iter().map(worst).collect(),
            replicated: self.plan.replicas.count > 1,
        }
    }

    fn missed(&self, position: u64, targets: &[&'a PlanTarget]) -> Vec<&'a PlanTarget> {
        let replicas = &self.tried[&position].replicas;
        let missed =
            |target: &&PlanTarget| !replicas.iter().all(|it| target.is_met_by(value(it, target)));
        targets.iter().copied().filter(missed).collect()
    }

    /// Why a position falls short of the targets that capacity helps.
    fn shortfall(&self, position: u64) -> TargetShortfall {
        let rejected =
            self.tried[&position].replicas.iter().map(ReplayFigures::rejected_jobs).max();
        match rejected.unwrap_or(0).saturating_sub(self.always_rejected) {
            0 => TargetShortfall::Missed(
                self.worst_values(position, &self.missed(position, &self.eased_targets)),
            ),
            more => TargetShortfall::RejectedJobs(more),
        }
    }

    /// Why no amount of capacity is enough.
    fn out_of_range(&self) -> StudyError {
        let (easiest, scenario) =
            (self.axis.range.easiest, &self.tried[&self.axis.range.easiest].report.scenario);
        let missed = self.missed(easiest, &self.eased_targets);
        let figures = &self.tried[&easiest].report.figures;
        let waits = missed
            .iter()
            .any(|it| it.bound > 0.0 && it.figure.is_duration() && value(figures, it).is_some());
        let remaining_wait = match figures.simulated {
            _ if !waits => None,
            it if it.mean_s > it.mean_queue_s.map(|mean| 2.0 * mean) => {
                Some(RemainingWait::HoldsAndDependencies)
            }
            _ if scenario.has_limits() => Some(RemainingWait::Limits),
            _ if scenario.explain => None,
            _ => Some(RemainingWait::Unexplained),
        };
        let (amount, shortfall) = (self.axis.plan_amount(easiest), self.shortfall(easiest));
        StudyError::Unmet {
            targets: cloned(if missed.is_empty() { &self.eased_targets } else { &missed }),
            reason: Box::new(UnmetReason::OutOfRange { amount, shortfall, remaining_wait }),
        }
    }

    /// `sizing` is that of the machine where the search starts.
    pub(super) fn answer(mut self, sizing: SizeSource) -> Result<SweepResults> {
        let (plan, axis, all) = (self.plan, self.axis, self.plan.replicas.count);
        if [axis.range.start, axis.range.easiest]
            .iter()
            .all(|&it| self.replicas_meeting(it, &self.eased_targets) < all)
        {
            return Err(self.out_of_range());
        }
        let (position, targets) = (self.boundary(all)?, Vec::from_iter(&plan.targets));
        let conflicting = self.missed(position, &targets);
        if !conflicting.is_empty() {
            let reason = Box::new(UnmetReason::Conflict {
                needed_by: cloned(&self.eased_targets),
                amount: axis.plan_amount(position),
                missed: self.worst_values(position, &conflicting),
            });
            return Err(StudyError::Unmet { targets: cloned(&conflicting), reason });
        }
        let best_case = (all > 1).then(|| self.boundary(1)).transpose()?;
        // Chance can put the boundary of either bound on the wrong side of the answer.
        let ease = |at: &u64| at.abs_diff(axis.range.hardest);
        let range = match self.bound(true)? {
            Some(best) => Some((
                [best, position].into_iter().chain(best_case).min_by_key(ease).unwrap_or(position),
                self.bound(false)?.map(|worst| std::cmp::max_by_key(worst, position, ease)),
            )),
            None => None,
        };

        // The easiest end would dwarf the others in any chart.
        let shown = |&(&at, _): &(&u64, &ScenarioRun)| at != axis.range.easiest || at == position;
        let point = |(&at, run): (&u64, &ScenarioRun)| SweepPoint {
            meets: Some(self.replicas_meeting(at, &targets) == all),
            ..run.point(vec![axis.setting(at)])
        };
        let answer = PlanAnswer {
            point: self.tried.iter().filter(shown).take_while(|&(&at, _)| at < position).count(),
            targets: plan.targets.clone(),
            what_if: plan.assumed_what_if(self.base),
            conclusion: self.conclusion(position, &targets, sizing),
            caveats: self.caveats(position, best_case, range),
            best_case: best_case.map(|position| axis.amount(position)),
            range: range.map(|(best, worst)| {
                let (best, worst) = (Some(axis.amount(best)), worst.map(|it| axis.amount(it)));
                if axis.vary == Vary::Load { (worst, best) } else { (best, worst) }
            }),
            years: None,
        };
        let rejections = self.tried[&position].report.rejections().into_iter();
        let mut assumptions = runner::shared_assumptions(self.tried.values());
        assumptions.extend(plan.replicas.assumption());
        Ok(SweepResults {
            axes: vec![axis.name()],
            points: self.tried.iter().filter(shown).map(point).collect(),
            replicas: all,
            assumptions,
            warnings: rejections
                .map(|rejected| SweepNote::AlwaysRejected {
                    amount: axis.plan_amount(axis.range.easiest),
                    rejected,
                })
                .collect(),
            answer: Some(answer),
            baseline: self.runner.baseline,
        })
    }

    fn conclusion(
        &self,
        position: u64,
        targets: &[&PlanTarget],
        sizing: SizeSource,
    ) -> PlanConclusion {
        let axis = self.axis;
        let change = |present| CapacityChange {
            present,
            present_is_peak: axis.vary == Vary::Cores && sizing == SizeSource::Peak,
            added: axis.amount(position) - present,
        };
        PlanConclusion::Capacity {
            amount: axis.plan_amount(position),
            change: axis.present.map(change),
            values: self.worst_values(position, targets),
            next_step: axis
                .next_harder(position)
                .map(|next| (axis.plan_amount(next), self.shortfall(next))),
        }
    }

    fn caveats(
        &self,
        position: u64,
        best_case: Option<u64>,
        range: Option<(u64, Option<u64>)>,
    ) -> Vec<PlanCaveat> {
        let (axis, all) = (self.axis, self.plan.replicas.count);
        let steps_from_hardest = |at: u64| at.abs_diff(axis.range.hardest);
        let fails = |&at: &u64| {
            steps_from_hardest(at) > steps_from_hardest(position)
                && self.replicas_meeting(at, &self.eased_targets) < all
        };
        let failing_above =
            self.tried.keys().copied().filter(fails).min_by_key(|&at| steps_from_hardest(at));
        let chance = match best_case {
            _ if let Some((best, worst)) = range => PlanCaveat::Range {
                best_case: axis.plan_amount(best),
                worst_case: worst.map(|it| axis.plan_amount(it)),
            },
            None => PlanCaveat::NoReplicas,
            Some(best) if best == position => PlanCaveat::ReplicasAgree(all),
            Some(best) => {
                PlanCaveat::ReplicasDiffer { replicas: all, best_case: axis.plan_amount(best) }
            }
        };
        let failing_above = failing_above.map(|at| PlanCaveat::NotMonotonic {
            amount: axis.plan_amount(at),
            shortfall: self.shortfall(at),
        });
        [Some(chance), failing_above, Some(PlanCaveat::UnsubmittedWork)]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn cloned(targets: &[&PlanTarget]) -> Vec<PlanTarget> {
    targets.iter().copied().cloned().collect()
}
