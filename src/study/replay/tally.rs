//! Gathers the [`Figures`] of a replay as it goes.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Mutex, PoisonError};

use super::figure::{Length, Measure, Subset};
use super::group::Group;
use super::outcome::Outcome;
use super::percentile::percentile_s;
use super::{Figures, Task, Waits};
use crate::job::{SECOND, Window};
use crate::sim::{Cause, Request};
use crate::store::Context;
use crate::study::Result;

/// No more names of what is not counted are kept.
const MOST_NAMES: usize = 12;

pub(super) struct Tally<'a> {
    context: &'a Context,
    task: &'a Task,
    window: Window,
    /// The first is of all jobs.
    groups: Mutex<Vec<Group>>,
    /// The licences and the named resources that the machine counts.
    counted: [BTreeSet<&'a str>; 2],
    uncounted: Mutex<[BTreeSet<String>; 2]>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(context: &'a Context, task: &'a Task, window: Window) -> Self {
        let mut groups = vec![Group::of(Subset::default())];
        groups[0].observed = task.compares.then(Default::default);
        for figure in &task.figures {
            let at =
                groups.iter().position(|group| group.subset == figure.of).unwrap_or_else(|| {
                    groups.push(Group::of(figure.of.clone()));
                    groups.len() - 1
                });
            if matches!(figure.measure, Measure::Length(_, Length::Run)) {
                groups[at].runs.get_or_insert_default();
            }
        }
        let cluster = || task.scenario.cluster.iter();
        let licenses =
            task.scenario.licenses.keys().chain(cluster().flat_map(|it| it.licenses.keys()));
        let resources = cluster().flat_map(|it| &it.nodes).flat_map(|node| node.resources.keys());
        let counted =
            [licenses.map(String::as_str).collect(), resources.map(String::as_str).collect()];
        Self { context, task, window, groups: groups.into(), counted, uncounted: Mutex::default() }
    }

    pub(super) fn see_requests(&self, requests: &[Request]) {
        let uncounted = &mut *self.uncounted.lock().unwrap_or_else(PoisonError::into_inner);
        for request in requests.iter().filter(|_| self.task.scenario.uses_requests()) {
            let lists = [(&request.licenses, ':'), (&request.resources, '=')];
            for (kind, (list, mark)) in lists.into_iter().enumerate() {
                let names = list.split(',').map(|it| it.rsplit_once(mark).map_or(it, |it| it.0));
                for name in names.filter(|&it| !it.is_empty() && !self.counted[kind].contains(it)) {
                    if uncounted[kind].len() < MOST_NAMES && !uncounted[kind].contains(name) {
                        uncounted[kind].insert(name.to_owned());
                    }
                }
            }
        }
    }

    pub(super) fn add(&self, part: usize, outcomes: &[Outcome]) -> Result<()> {
        let groups = &mut *self.groups.lock().unwrap_or_else(PoisonError::into_inner);
        groups.iter_mut().try_for_each(|group| {
            group.add(part, outcomes, self.window);
            group.spill(self.context)
        })
    }

    pub(super) fn finish(self, threads: usize) -> Result<Figures> {
        let Self { context, task, window, .. } = self;
        let groups = self.groups.into_inner().unwrap_or_else(PoisonError::into_inner);
        let [uncounted_licenses, uncounted_resources] =
            self.uncounted.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (all, failed) = (&groups[0], |error: io::Error| context.temp_error(error));
        let observed = all.observed.as_ref();
        let pairs = std::iter::once(&all.simulated).chain(observed.map(|observed| &observed.waits));
        let waits = context.map(threads.min(2), pairs, |pair| pair.waits().map_err(failed))?;
        let error = observed.map(|observed| percentile_s(&[&observed.start_errors], 50));

        let measure = |group: &Group, measure| {
            group.measure(measure, &task.scenario, window, all.makespan(window)).map_err(failed)
        };
        let mut figures = Figures {
            simulated: waits[0],
            observed: waits.get(1).copied().unwrap_or(Waits::default()),
            median_start_error_s: error.transpose().map_err(failed)?.flatten(),
            wait_correlation: observed.and_then(|observed| observed.correlation(all.counts.jobs)),
            mean_bounded_slowdown: measure(all, Measure::Slowdown)?,
            utilization_pct: measure(all, Measure::Utilization)?,
            gpu_utilization_pct: measure(all, Measure::GpuUtilization)?,
            uncounted_licenses,
            uncounted_resources,
            ..all.counts.clone()
        };
        for (cause, &waited) in Cause::ALL.iter().zip(&all.waited).filter(|_| task.scenario.explain)
        {
            figures.waited_s.push((cause.name().to_owned(), waited as f64 / SECOND as f64));
        }
        for figure in &task.figures {
            let group = groups.iter().find(|group| group.subset == figure.of).unwrap_or(all);
            figures.further.push((figure.clone(), measure(group, figure.measure)?));
        }
        Ok(figures)
    }
}
