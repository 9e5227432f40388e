//! What a report is made from: a log, its replays, and what else has been worked out from it.

use std::fmt;

use jiff::tz::TimeZone;

use super::dataset::ReportDataset;
use super::{Result, with_site};
use crate::analysis::{Capacity, Scope, row_filter_with};
use crate::job::{Micros, SECOND, Window};
use crate::storage::Input;
use crate::store::{Context, Ingest, IngestReport, Selection, Store};
use crate::study::{CostReport, SizeSource, SweepResults};

/// The intervals of a report's timelines, with their minutes.
const STEPS: [(&str, i64); 7] = [
    ("minute", 1),
    ("5min", 5),
    ("15min", 15),
    ("hour", 60),
    ("day", 1440),
    ("week", 7 * 1440),
    ("month", 30 * 1440),
];
/// The most intervals in a chart: about as many as it is pixels wide.
const MAX_STEPS: i64 = 900;
/// The most intervals in a query, which also has the first days of a dump that a chart leaves out.
const MAX_QUERIED_STEPS: i64 = 20 * MAX_STEPS;

/// Stores and results, opened for a report.
#[derive(Default)]
pub struct ReportInputs {
    pub(crate) observed: Option<ReportDataset>,
    pub(crate) replays: Vec<ReportDataset>,
    /// Each sweep and plan, with the name of its folder.
    pub(crate) sweep_results: Vec<(String, SweepResults)>,
    /// Each cost report, with the name of its store.
    pub(crate) costs: Vec<(String, CostReport)>,
    pub(crate) zone: Option<TimeZone>,
}

impl ReportInputs {
    /// Opens each of the inputs of `ingest` as what it is: the folder of a run, a sweep or a plan,
    /// a simulated or priced store, or a log.
    ///
    /// All logs and their stores count as one, and the [`IngestReport`] tells how they were read. A
    /// run's folder gets that run's window, filter and machine size, except where `scope` says
    /// otherwise. Any other log gets the window and the filter that all replays share.
    pub fn gather(
        context: &Context,
        ingest: &Ingest,
        scope: &Scope,
    ) -> Result<(Self, Option<IngestReport>)> {
        let mut opened = Self { zone: scope.timezone.clone(), ..Self::default() };
        let (mut logs, mut runs, mut replays) = (Vec::new(), Vec::new(), Vec::new());
        for (index, name) in ingest.inputs.iter().enumerate() {
            if ingest.inputs[..index].contains(name) {
                continue;
            }
            let input = context.storage.find(name)?;
            let location = match &input {
                Input::Folder(folder) => Some(folder),
                Input::One(source) => source.object().map(|file| &file.location),
                Input::Matches(_) => None,
            };
            if let Some(found) = location.map(SweepResults::open).transpose()?.flatten() {
                opened.sweep_results.push((name.clone(), found));
                continue;
            }
            let Input::Folder(folder) = input else {
                logs.push(name.clone());
                continue;
            };
            match Store::open(&folder)? {
                Some(store) if let Some(cost) = CostReport::load(&store)? => {
                    opened.costs.push((name.clone(), cost));
                }
                Some(store) if store.is_simulated() => {
                    opened.add_replay(context, name, &store, scope)?;
                    replays.push(store);
                }
                None if let Some(observed) = Store::open(&folder.join("observed"))? => {
                    logs.push(observed.location().to_string());
                    if let Some(store) = Store::open(&folder.join("simulated"))? {
                        opened.add_replay(context, name, &store, scope)?;
                        replays.push(store.clone());
                        runs.push(store);
                    }
                }
                _ => logs.push(name.clone()),
            }
        }
        let mut ingest_report = None;
        if let [first, others @ ..] = &logs[..] {
            let store;
            (store, ingest_report) =
                Ingest { inputs: logs.clone(), ..ingest.clone() }.open(context)?;
            let scope = match &runs[..] {
                [replay] if others.is_empty() => with_run_defaults(scope, &store, replay)?,
                _ => with_shared_selection(scope, &store, &replays)?,
            };
            opened.observed = Some(ReportDataset::new(context, first, &store, &scope)?);
        }
        opened.share_timelines()?;
        Ok((opened, ingest_report))
    }

    /// The results of one sweep or plan, and nothing else.
    pub fn of_results(results: &SweepResults) -> Self {
        Self { sweep_results: vec![(String::new(), results.clone())], ..Self::default() }
    }

    /// Adds a simulated store. It records its own machine's size, so the size in `scope`, which is
    /// the log's, is ignored.
    pub(crate) fn add_replay(
        &mut self,
        context: &Context,
        name: &str,
        store: &Store,
        scope: &Scope,
    ) -> Result<()> {
        let scope = Scope { capacity: None, capacity_table: None, cluster: None, ..scope.clone() };
        let name = name.trim_end_matches('/');
        self.replays.push(ReportDataset::new(context, name, store, &scope)?);
        Ok(())
    }

    /// The log, and then each replay.
    pub(crate) fn schedules(&self) -> impl Iterator<Item = &ReportDataset> {
        self.observed.iter().chain(&self.replays)
    }

    /// The shortest interval with which the period fits in a chart.
    pub(crate) fn step(&self) -> &'static str {
        let minutes = |span: fn(&ReportDataset) -> Option<(Micros, Micros)>| {
            let (firsts, lasts): (Vec<_>, Vec<_>) = self.schedules().filter_map(span).unzip();
            let span = firsts.into_iter().min().zip(lasts.into_iter().max());
            span.map_or(0, |(first, last)| last.saturating_sub(first) / SECOND / 60)
        };
        let (drawn, queried) =
            (minutes(ReportDataset::complete_span), minutes(ReportDataset::span));
        let fits = STEPS.iter().find(|(_, length)| {
            drawn <= length * MAX_STEPS && queried <= length * MAX_QUERIED_STEPS
        });
        fits.map_or("year", |(step, _)| step)
    }

    /// Lets each store be read once for all of a report's timelines, and for a run's daily ones.
    pub(crate) fn share_timelines(&self) -> Result<()> {
        let step = match self.step() {
            "week" | "month" => "day",
            step => step,
        };
        self.schedules().try_for_each(|dataset| dataset.share_timelines(step))
    }
}

/// `scope`, with the window, filter and machine size of the run that made `replay` wherever it has
/// none of its own.
fn with_run_defaults(scope: &Scope, observed: &Store, replay: &Store) -> Result<Scope> {
    let mut scope = with_shared_selection(scope, observed, std::slice::from_ref(replay))?;
    let Some(origin) = &replay.manifest().scenario else { return Ok(scope) };
    scope.merge_clusters |= origin.merged_clusters;
    scope.capacity = scope.capacity.or(size_from_replay(observed, &scope.selection, replay)?);
    Ok(scope)
}

/// `scope`, with the window and the filter that all `replays` share wherever it has none of its own.
fn with_shared_selection(scope: &Scope, observed: &Store, replays: &[Store]) -> Result<Scope> {
    let mut scope = with_site(scope, observed)?;
    let origins = Vec::from_iter(replays.iter().flat_map(|it| &it.manifest().scenario));
    let Some(&origin) = origins.first() else { return Ok(scope) };
    let is_shared = origins.iter().all(|it| (it.from, it.to) == (origin.from, origin.to));
    if is_shared && scope.selection.window.is_unbounded() {
        scope.selection.window = Window { from: origin.from, to: origin.to };
    }
    let is_shared = origins.iter().all(|it| it.filter == origin.filter);
    if let (true, None, Some(filter)) = (is_shared, &scope.selection.filter, &origin.filter) {
        let zone = scope.timezone.clone().unwrap_or(TimeZone::UTC);
        scope.selection.filter = Some(row_filter_with(filter, &zone, &scope.organization)?);
    }
    Ok(scope)
}

/// The size of a run's `replay`, if that is all that is known of the machine of the `chosen` jobs of
/// `observed`. The peak of the jobs that a filter kept says nothing of that machine.
pub(crate) fn size_from_replay(
    observed: &Store,
    chosen: &Selection,
    replay: &Store,
) -> Result<Option<Capacity>> {
    let Some(origin) = &replay.manifest().scenario else { return Ok(None) };
    let is_peak = origin.cores_from == SizeSource::Peak.name();
    let is_known = observed.stated_cores().is_some()
        || observed.of_chosen_cluster(chosen)?.machine().is_some();
    Ok((!is_known && (!is_peak || origin.filter.is_none()))
        .then(|| Capacity::new(origin.cores, is_peak)))
}

impl fmt::Debug for ReportInputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.schedules().map(ReportDataset::name)).finish()
    }
}
