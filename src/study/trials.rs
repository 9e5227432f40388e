//! What sweeps and plans share: replicas, and the replay that says how far to trust the others.

use std::collections::BTreeMap;

use super::errand::replay_all;
use super::{
    Figures, Label, Point, Replay, ReplayReport, Result, Sizing, StudyError, Task, Trust, WhatIf,
};
use crate::job::duration::to_seconds;
use crate::job::words::{count, duration, number};
use crate::job::{Micros, SECOND};
use crate::sim::SimError;
use crate::store::{Context, Store};

/// How often each scenario is simulated. The first time, its jobs are left as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replicas {
    /// From 1 to 1,000.
    pub count: u32,
    /// In the others, each run is longer or shorter by up to this much.
    pub jitter: Micros,
    /// The same seed gives the same jitter, in every scenario.
    pub seed: u64,
}

impl Default for Replicas {
    fn default() -> Self {
        Self { count: 1, jitter: SECOND, seed: 0 }
    }
}

impl Replicas {
    pub(super) fn check(&self) -> Result<()> {
        if !(1..=1000).contains(&self.count) || self.jitter <= 0 {
            let rule = "there can be from 1 to 1,000 replicas, and their jitter must be above 0";
            return Err(SimError::Setting(rule.to_owned()).into());
        }
        WhatIf { jitter: self.jitter, ..WhatIf::default() }.check()
    }

    /// `what_if`, as each replica has it.
    pub(super) fn of(self, what_if: WhatIf) -> impl Iterator<Item = WhatIf> {
        let seed =
            move |n: u32| self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(n.into());
        let others =
            (1..self.count).map(move |n| WhatIf { jitter: self.jitter, seed: seed(n), ..what_if });
        std::iter::once(what_if).chain(others)
    }

    pub(super) fn assumption(&self) -> Option<String> {
        let (others, jitter) = (self.count - 1, duration(to_seconds(self.jitter)));
        (others > 0).then(|| {
            format!(
                "each figure is the mean of {} replicas, in {others} of which runs vary by up to \
                 {jitter}; a difference inside the ranges may be chance",
                self.count
            )
        })
    }
}

/// One scenario, tried.
pub(super) struct Trial {
    /// Of the replica that has no jitter.
    pub report: ReplayReport,
    pub replicas: Vec<Figures>,
}

/// Tries scenarios on the jobs that `base` selects.
pub(super) struct Trials<'a> {
    context: &'a Context,
    store: &'a Store,
    base: &'a Replay,
    replicas: Replicas,
    own_size: Option<(f64, Sizing)>,
    /// Whether the log as it is has yet to be replayed, which is done with the first scenarios.
    unchecked: bool,
    pub trust: Option<Trust>,
}

impl<'a> Trials<'a> {
    pub(super) fn new(
        context: &'a Context,
        store: &'a Store,
        base: &'a Replay,
        replicas: Replicas,
    ) -> Result<Self> {
        base.check_clusters(store)?;
        Ok(Self { context, store, base, replicas, own_size: None, unchecked: true, trust: None })
    }

    pub(super) fn task(&mut self, replay: &Replay) -> Result<(Task, Sizing)> {
        replay.task(|| match self.own_size {
            Some(known) => Ok(known),
            None => Ok(*self.own_size.insert(self.base.own_size(self.context, self.store)?)),
        })
    }

    pub(super) fn run(&mut self, replays: &[Replay]) -> Result<Vec<Trial>> {
        let (mut tasks, mut sizings, mut clusters) = (Vec::new(), Vec::new(), Vec::new());
        for replay in replays {
            let (mut task, sizing) = self.task(replay)?;
            // Many scenarios have the same nodes, which can take megabytes.
            match clusters.iter().position(|known| *known == task.scenario.cluster) {
                Some(at) => task.scenario.cluster.clone_from(&clusters[at]),
                None => clusters.push(task.scenario.cluster.clone()),
            }
            tasks.extend(
                self.replicas.of(task.what_if).map(|what_if| Task { what_if, ..task.clone() }),
            );
            sizings.push(sizing);
        }
        let check =
            if std::mem::take(&mut self.unchecked) { self.check(&mut tasks)? } else { None };
        let figures = replay_all(&tasks, self.context, self.store, &self.base.selection)?;
        if let Some((own, at, sizing)) = check {
            let report = own.report(self.store, tasks[at].clone(), sizing, figures[at].clone());
            let machine =
                format!("{} cores under {}", number(report.scenario.cores), report.scenario.policy);
            self.trust = Some(Trust { machine, fidelity: report.fidelity });
        }
        let each = self.replicas.count as usize;
        let trials = replays.iter().zip(sizings).zip(tasks.chunks(each).zip(figures.chunks(each)));
        let trial =
            |((replay, sizing), (tasks, figures)): ((&Replay, _), (&[Task], &[Figures]))| Trial {
                report: replay.report(self.store, tasks[0].clone(), sizing, figures[0].clone()),
                replicas: figures.to_vec(),
            };
        Ok(trials.map(trial).collect())
    }

    /// Has the log replayed as it is, by one of `tasks` if one does just that. Returns that replay,
    /// and the place of its task.
    fn check(&mut self, tasks: &mut Vec<Task>) -> Result<Option<(Replay, usize, Sizing)>> {
        let own = Replay {
            cores: self.base.cores.filter(|_| self.store.stated_cores().is_none()),
            node_counts: BTreeMap::new(),
            what_if: WhatIf::default(),
            ..self.base.clone()
        };
        let (task, sizing) = match self.task(&own) {
            Err(StudyError::NoSize) => return Ok(None),
            found => found?,
        };
        let same =
            |other: &Task| (&other.scenario, other.what_if) == (&task.scenario, task.what_if);
        let at = tasks.iter().position(same).unwrap_or(tasks.len());
        tasks.extend((at == tasks.len()).then_some(task));
        tasks[at].compares = true;
        Ok(Some((own, at, sizing)))
    }
}

impl Trial {
    /// `settings` are its places on the axes.
    pub(super) fn point(&self, mut settings: Vec<(String, Label)>) -> Point {
        let scenario = &self.report.scenario;
        let always = [
            ("policy", Label::Text(scenario.policy.to_string())),
            ("cores", Label::Number(scenario.cores)),
        ];
        for (name, label) in always {
            match settings.iter_mut().find(|setting| setting.0 == name) {
                Some(setting) => setting.1 = label,
                None => settings.push((name.to_owned(), label)),
            }
        }
        Point::new(settings, &self.replicas.iter().map(Figures::named).collect::<Vec<_>>())
    }
}

/// What all of `trials` assume.
pub(super) fn shared_assumptions<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Vec<String> {
    let each = trials.into_iter().map(|trial| trial.report.assumptions());
    let shared = each.reduce(|mut shared, own| {
        shared.retain(|assumption| own.contains(assumption));
        shared
    });
    shared.unwrap_or_default()
}

/// A warning for each reason for which any of `trials` rejects jobs.
pub(super) fn rejections(trials: &[Trial]) -> Vec<String> {
    let mut reasons = BTreeMap::<&str, (u64, u64)>::new();
    for (reason, &jobs) in trials.iter().flat_map(|trial| &trial.report.figures.rejected) {
        let (scenarios, most) = reasons.entry(reason).or_default();
        (*scenarios, *most) = (*scenarios + 1, jobs.max(*most));
    }
    let say = |(reason, (scenarios, most))| {
        let (scenarios, most) = (count(scenarios, "scenario"), count(most, "job"));
        format!(
            "in {scenarios}, up to {most} could not run, which flatters the waits: each {reason}"
        )
    };
    reasons.into_iter().map(say).collect()
}
