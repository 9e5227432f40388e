//! What a report is made from: a log, its replays, and what else has been worked out from it.

use std::fmt;

use jiff::tz::TimeZone;

use super::subject::Subject;
use super::{CostReport, Findings, Result};
use crate::analysis::{Capacity, Scope, row_filter_in};
use crate::job::{SECOND, Window};
use crate::storage::Input;
use crate::store::{Context, Ingest, IngestReport, Store};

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
/// About as many as a chart has pixels.
const MOST_STEPS: i64 = 900;

/// Stores and results, opened and ready to be asked.
#[derive(Default)]
pub struct Evidence {
    pub(crate) observed: Option<Subject>,
    pub(crate) replays: Vec<Subject>,
    /// Each sweep and plan, with the name of its folder.
    pub(crate) findings: Vec<(String, Findings)>,
    /// Each bill, with the name of its store.
    pub(crate) costs: Vec<(String, CostReport)>,
    pub(crate) zone: Option<TimeZone>,
}

impl Evidence {
    /// Opens each of the inputs of `ingest` as what it is: the folder of a run, a sweep or a plan, a
    /// simulated or priced store, or a log.
    ///
    /// All logs and their stores count as one, and come with the account of reading them. A run's
    /// folder is seen as that run saw it, except where `scope` says otherwise.
    pub fn gather(
        context: &Context,
        ingest: &Ingest,
        scope: &Scope,
    ) -> Result<(Self, Option<IngestReport>)> {
        let mut evidence = Self { zone: scope.timezone.clone(), ..Self::default() };
        let (mut logs, mut runs) = (Vec::new(), Vec::new());
        for (place, name) in ingest.inputs.iter().enumerate() {
            if ingest.inputs[..place].contains(name) {
                continue;
            }
            let input = context.storage.find(name)?;
            let location = match &input {
                Input::Folder(folder) => Some(folder),
                Input::One(source) => source.object().map(|file| &file.location),
                Input::Matches(_) => None,
            };
            if let Some(found) = location.map(Findings::open).transpose()?.flatten() {
                evidence.findings.push((name.clone(), found));
                continue;
            }
            let Input::Folder(folder) = input else {
                logs.push(name.clone());
                continue;
            };
            match Store::open(&folder)? {
                Some(store) if let Some(bill) = CostReport::load(&store)? => {
                    evidence.costs.push((name.clone(), bill));
                }
                Some(store) if store.is_simulated() => {
                    evidence.add_replay(context, name, &store, scope)?
                }
                None if let Some(observed) = Store::open(&folder.join("observed"))? => {
                    logs.push(observed.location().to_string());
                    if let Some(store) = Store::open(&folder.join("simulated"))? {
                        evidence.add_replay(context, name, &store, scope)?;
                        runs.push(store);
                    }
                }
                _ => logs.push(name.clone()),
            }
        }
        let mut read = None;
        if let [first, others @ ..] = &logs[..] {
            let store;
            (store, read) = Ingest { inputs: logs.clone(), ..ingest.clone() }.open(context)?;
            let scope = match &runs[..] {
                [replay] if others.is_empty() => as_in_run(scope, &store, replay)?,
                _ => scope.clone(),
            };
            evidence.observed = Some(Subject::new(context, first, &store, &scope)?);
        }
        evidence.share_timelines()?;
        Ok((evidence, read))
    }

    /// A replay knows its own machine, whatever `scope` says of the log's.
    pub(super) fn add_replay(
        &mut self,
        context: &Context,
        name: &str,
        store: &Store,
        scope: &Scope,
    ) -> Result<()> {
        let scope = Scope { capacity: None, capacity_table: None, ..scope.clone() };
        let name = name.trim_end_matches('/');
        self.replays.push(Subject::new(context, name, store, &scope)?);
        Ok(())
    }

    /// The log, and then each replay.
    pub(crate) fn schedules(&self) -> impl Iterator<Item = &Subject> {
        self.observed.iter().chain(&self.replays)
    }

    /// The shortest interval of which a chart can show all.
    pub(crate) fn step(&self) -> &'static str {
        let (firsts, lasts): (Vec<_>, Vec<_>) = self.schedules().filter_map(Subject::span).unzip();
        let span = firsts.into_iter().min().zip(lasts.into_iter().max());
        let minutes = span.map_or(0, |(first, last)| last.saturating_sub(first) / SECOND / 60);
        let fits = STEPS.iter().find(|(_, length)| minutes <= length * MOST_STEPS);
        fits.map_or("year", |(step, _)| step)
    }

    /// Lets each store be read once for all of a report's timelines, and for a run's daily ones.
    pub(super) fn share_timelines(&self) -> Result<()> {
        let step = match self.step() {
            "week" | "month" => "day",
            step => step,
        };
        Ok(self.schedules().try_for_each(|subject| subject.session.share_timelines(step))?)
    }
}

/// `scope`, with the jobs and the size of the run that made `replay` wherever it names none.
fn as_in_run(scope: &Scope, observed: &Store, replay: &Store) -> Result<Scope> {
    let mut scope = scope.clone();
    let Some(origin) = &replay.manifest().scenario else { return Ok(scope) };
    if scope.selection.window.is_unbounded() {
        scope.selection.window = Window { from: origin.from, to: origin.to };
    }
    if let (None, Some(filter)) = (&scope.selection.filter, &origin.filter) {
        let zone = scope.timezone.clone().unwrap_or(TimeZone::UTC);
        scope.selection.filter = Some(row_filter_in(filter, &zone)?);
    }
    scope.merge_clusters |= origin.merged_clusters;
    if scope.capacity.is_none() && observed.stated_cores().is_none() {
        scope.capacity = Some(Capacity::new(origin.cores, origin.cores_from == "peak"));
    }
    Ok(scope)
}

impl fmt::Debug for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.schedules().map(Subject::name)).finish()
    }
}
