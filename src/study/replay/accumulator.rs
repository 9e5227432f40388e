//! Gathers the [`ReplayFigures`] of a replay as it goes.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::energy::EnergyMeter;
use super::max_times::MaxTimes;
use super::outcome::BatchOutcomes;
use super::percentile::percentile_s;
use super::totals::{FigurePeriods, SubsetTotals};
use super::waits::ObservedWaits;
use super::{ReplayFigures, ReplayTask, WaitStats};
use crate::sim::JobRequest;
use crate::store::Context;
use crate::study::Result;
use crate::study::figure::{Figure, FigureMeasure, JobDuration, JobSubset};

/// The most names that are kept of uncounted licences, and of uncounted resources.
const MOST_NAMES: usize = 12;

pub(super) struct FigureAccumulator<'a> {
    context: &'a Context,
    task: &'a ReplayTask,
    periods: FigurePeriods,
    /// One for each subset that a figure covers. The first covers all jobs.
    groups: Mutex<Vec<SubsetTotals>>,
    /// The licences and the named resources that the machine counts, in lower case.
    counted: [BTreeSet<String>; 2],
    max_times: MaxTimes,
    energy: EnergyMeter,
    uncounted: Mutex<[BTreeSet<String>; 2]>,
}

impl<'a> FigureAccumulator<'a> {
    pub(super) fn new(context: &'a Context, task: &'a ReplayTask, periods: FigurePeriods) -> Self {
        let mut groups = vec![SubsetTotals::of(JobSubset::default())];
        groups[0].causes = task.scenario.explain.then(Default::default);
        for figure in &task.figures {
            let at = groups.iter().position(|group| group.subset == figure.subset).unwrap_or_else(
                || {
                    groups.push(SubsetTotals::of(figure.subset.clone()));
                    groups.len() - 1
                },
            );
            if matches!(figure.measure, FigureMeasure::Duration(_, JobDuration::Run)) {
                groups[at].runs.get_or_insert_default();
            }
        }
        groups.iter_mut().for_each(|group| group.observed = task.compares.then(Default::default));
        let cluster = || task.scenario.cluster.iter();
        let licenses =
            task.scenario.licenses.keys().chain(cluster().flat_map(|it| it.licenses.keys()));
        let resources = cluster().flat_map(|it| &it.nodes).flat_map(|node| node.resources.keys());
        let counted = [
            licenses.map(|name| name.to_lowercase()).collect(),
            resources.collect::<BTreeSet<_>>().into_iter().map(|it| it.to_lowercase()).collect(),
        ];
        let max_times = MaxTimes::of(&task.scenario);
        Self {
            context,
            task,
            periods,
            groups: groups.into(),
            counted,
            max_times,
            energy: EnergyMeter::new(&task.scenario),
            uncounted: Mutex::default(),
        }
    }

    /// Records the licences and resources in `requests` that the machine does not count.
    pub(super) fn record_uncounted(&self, requests: &[JobRequest]) {
        let uncounted = &mut *self.uncounted.lock();
        for request in requests.iter().filter(|_| self.task.scenario.uses_requests()) {
            let lists = [(&request.licenses, ':'), (&request.resources, '=')];
            for (kind, (list, mark)) in lists.into_iter().enumerate() {
                let names = list.split(',').map(|it| it.rsplit_once(mark).map_or(it, |it| it.0));
                // As in the simulator, case does not matter.
                for name in names.map(str::trim).filter(|it| !it.is_empty()) {
                    let wanted = name.to_lowercase();
                    if uncounted[kind].len() < MOST_NAMES
                        && !self.counted[kind].contains(&wanted)
                        && uncounted[kind].iter().all(|known| known.to_lowercase() != wanted)
                    {
                        uncounted[kind].insert(name.to_owned());
                    }
                }
            }
        }
    }

    pub(super) fn add(&self, part: usize, outcomes: &[BatchOutcomes]) -> Result<()> {
        self.energy.add(part, outcomes, self.periods.complete);
        let groups = &mut *self.groups.lock();
        groups.iter_mut().try_for_each(|group| {
            group.add(part, outcomes, self.periods, &self.max_times);
            group.spill(self.context)
        })
    }

    pub(super) fn finish(self, threads: usize) -> Result<ReplayFigures> {
        let Self { context, task, periods: FigurePeriods { complete, .. }, .. } = self;
        let groups = self.groups.into_inner();
        let [uncounted_licenses, uncounted_resources] = self.uncounted.into_inner();
        let all = &groups[0];
        let observed = all.observed.as_ref();
        let pairs = std::iter::once(&all.simulated).chain(observed.map(|observed| &observed.waits));
        let waits = context.map(threads.min(2), pairs, |pair| pair.waits())?;
        let error = observed.map(|observed| percentile_s(&[&observed.start_errors], 50));

        let measure = |group: &SubsetTotals, measure| {
            group.measure(measure, &task.scenario, &self.energy, complete, all.span(complete))
        };
        let mut figures = ReplayFigures {
            simulated: waits[0],
            observed: waits.get(1).copied().unwrap_or(WaitStats::default()),
            median_start_error_s: error.transpose()?.flatten(),
            wait_correlation: observed.and_then(ObservedWaits::correlation),
            mean_bounded_slowdown: measure(all, FigureMeasure::Slowdown)?,
            utilization_pct: measure(all, FigureMeasure::Utilization)?,
            gpu_utilization_pct: measure(all, FigureMeasure::GpuUtilization)?,
            estimated_node_kwh: measure(all, FigureMeasure::NodeKwh)?,
            rejected_work_pct: all.rejected_work_pct(),
            uncounted_licenses,
            uncounted_resources,
            ..all.counts.clone()
        };
        if let Some(causes) = &all.causes {
            figures.waited_s = causes.seconds_by_cause();
            figures.limit_waited_s = causes.seconds_by_limit(&task.scenario);
        }
        for figure in &task.figures {
            let group = groups.iter().find(|group| group.subset == figure.subset).unwrap_or(all);
            figures.further.push((figure.clone(), measure(group, figure.measure)?));
        }
        let slowdown = Figure { measure: FigureMeasure::Slowdown, subset: JobSubset::default() };
        for figure in task.figures.iter().chain([&slowdown]).filter(|_| task.compares) {
            let group = groups.iter().find(|group| group.subset == figure.subset).unwrap_or(all);
            figures
                .observed_further
                .push((figure.clone(), group.observed_measure(figure.measure)?));
        }
        Ok(figures)
    }
}
