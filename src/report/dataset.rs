//! A store that is being reported on: the results of its queries, and facts about its source.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::RecordBatch;
use jiff::tz::TimeZone;
use parking_lot::Mutex;

use super::{Result, with_site};
use crate::analysis::{AnalysisNote, Library, Parameters, QueryRows, Scope, Session};
use crate::job::{Column, Micros, Window};
use crate::logs::LogNote;
use crate::store::{Context, Store};
use crate::study::ReplayReport;

/// About the most memory that the queries of a page need, one after another.
const QUERY_BYTES: usize = 256 << 20;

/// A query's name, the names and values of its parameters, and any period other than the dataset's.
type QueryCacheKey = (String, Vec<(String, String)>, Option<[Option<Micros>; 2]>);
type CachedAnswer = (RecordBatch, Vec<AnalysisNote>);

/// A log or a replay, seen through a [`Scope`]. It caches the results of small queries.
pub struct ReportDataset {
    name: String,
    context: Context,
    store: Store,
    scope: Scope,
    replay: Option<ReplayReport>,
    session: Session,
    /// The end of the first days of a dump, if the period begins before it.
    pub(super) complete_from: Option<Micros>,
    /// An entry is locked while its query runs, so that other queries can run beside it.
    cache: Mutex<HashMap<QueryCacheKey, Arc<Mutex<Option<CachedAnswer>>>>>,
}

impl ReportDataset {
    pub(crate) fn new(context: &Context, name: &str, store: &Store, scope: &Scope) -> Result<Self> {
        let scope = &with_site(scope, store)?;
        let session = Session::new(context, store, scope)?;
        Ok(Self {
            name: name.to_owned(),
            context: context.clone(),
            store: store.clone(),
            scope: scope.clone(),
            replay: ReplayReport::of(store),
            complete_from: session.complete_from()?,
            session,
            cache: Mutex::default(),
        })
    }

    /// The same jobs in another period.
    pub(crate) fn within(&self, window: Window) -> Result<Self> {
        let mut scope = self.scope.clone();
        scope.selection.window = window;
        Self::new(&self.context, &self.name, &self.store, &scope)
    }

    /// The rows of a named query, as they are computed.
    pub(crate) fn stream(&self, query: &str) -> Result<QueryRows> {
        Ok(self.session.run(Library::builtin().get(query)?, &Parameters::default())?)
    }

    /// The rows of a named query whose result is small. It runs only once for the same parameters.
    pub(crate) fn answer(&self, query: &str, parameters: &[(&str, &str)]) -> Result<RecordBatch> {
        Ok(self.answer_with_notes(query, parameters)?.0)
    }

    pub(crate) fn answer_with_notes(
        &self,
        query: &str,
        parameters: &[(&str, &str)],
    ) -> Result<CachedAnswer> {
        let owned = parameters.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        self.cached((query.to_owned(), owned.collect(), None), || {
            let given =
                parameters.iter().fold(Parameters::default(), |all, &(k, v)| all.with(k, v));
            let rows = self.session.run(Library::builtin().get(query)?, &given)?;
            let notes = rows.notes().to_vec();
            Ok((rows.into_batch()?, notes))
        })
    }

    /// The [`answer`](Self::answer) for the same jobs in another period.
    pub(crate) fn answer_within(&self, window: Window, query: &str) -> Result<RecordBatch> {
        let key = (query.to_owned(), Vec::new(), Some([window.from, window.to]));
        Ok(self.cached(key, || self.within(window)?.answer_with_notes(query, &[]))?.0)
    }

    fn cached(
        &self,
        key: QueryCacheKey,
        run: impl FnOnce() -> Result<CachedAnswer>,
    ) -> Result<CachedAnswer> {
        let entry = Arc::clone(self.cache.lock().entry(key).or_default());
        match &mut *entry.lock() {
            Some(known) => Ok(known.clone()),
            unknown => Ok(unknown.insert(run()?).clone()),
        }
    }

    /// Does some work and some `queries`, side by side if threads and memory allow. Planning a query
    /// takes one thread, and so does much of a replay.
    pub(crate) fn beside<A, B: Send>(
        &self,
        work: impl FnOnce() -> A,
        queries: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.context.join(QUERY_BYTES, work, queries)
    }

    /// See [`Session::share_timelines`].
    pub(crate) fn share_timelines(&self, step: &str) -> Result<()> {
        Ok(self.session.share_timelines(step)?)
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.scope
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    /// The name by which the user gave it as an input.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn replay(&self) -> Option<&ReplayReport> {
        self.replay.as_ref()
    }

    /// The name and cores of each node that was up, if it is a replay on nodes.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = (&str, f64)> {
        let clusters = self.replay.iter().flat_map(|replay| &replay.scenario.cluster);
        let nodes = clusters.flat_map(|cluster| &cluster.nodes).filter(|node| node.state.is_up());
        nodes.map(|node| (node.name.as_str(), node.cores))
    }

    /// Whether its store knows the size of its machine.
    pub(crate) fn states_size(&self) -> bool {
        self.store.stated_cores().is_some()
    }

    pub(crate) fn has(&self, column: Column) -> bool {
        self.store.has(column)
    }

    pub(crate) fn zone(&self) -> TimeZone {
        self.scope.timezone.clone().unwrap_or(TimeZone::UTC)
    }

    /// The period that was chosen, for the figures or else for the replay.
    pub(crate) fn window(&self) -> Window {
        match (self.scope.selection.window, &self.store.manifest().scenario) {
            (window, Some(replay)) if window.is_unbounded() => {
                Window { from: replay.from, to: replay.to }
            }
            (window, _) => window,
        }
    }

    /// The part of that period that the store covers.
    pub(crate) fn span(&self) -> Option<(Micros, Micros)> {
        let span = self.store.span().map(|(first, last)| self.window().clip(first, last));
        span.map(|span| (span.start, span.end))
    }

    /// That part without the first days of a dump, unless it has nothing else.
    pub(super) fn complete_span(&self) -> Option<(Micros, Micros)> {
        let (first, last) = self.span()?;
        Some((self.complete_from.filter(|&time| time < last).unwrap_or(first), last))
    }

    /// If its period has very many jobs, a few times that are spread over them. Otherwise none.
    pub(crate) fn sample_windows(&self) -> Vec<Window> {
        const SAMPLES: usize = 4;
        let (window, parts) = (self.window(), self.store.parts());
        let starts = parts.iter().map(|part| part.first_arrival).filter(|&it| window.contains(it));
        let mut starts: Vec<_> = starts.collect();
        starts.sort_unstable();
        starts.dedup();
        let sample = |number: usize| {
            let at = (2 * number + 1) * (starts.len() - 1) / (2 * SAMPLES);
            Window { from: Some(starts[at]), to: Some(starts[at + 1]) }
        };
        (0..SAMPLES).filter(|_| starts.len() > 2 * SAMPLES).map(sample).collect()
    }

    /// The condition that its jobs had to pass.
    pub(crate) fn filter(&self) -> Option<String> {
        let replayed = || self.store.manifest().scenario.as_ref()?.filter.clone();
        self.scope.selection.filter.as_ref().map(ToString::to_string).or_else(replayed)
    }

    pub(crate) fn only_cluster(&self) -> Option<&str> {
        let mut clusters = self.store.clusters();
        clusters.pop_first().filter(|_| clusters.is_empty())?
    }

    /// The names of the files that were read into it, without their folders.
    pub(crate) fn files(&self) -> impl Iterator<Item = &str> {
        let urls = self.store.manifest().sources.iter().map(|source| source.url.as_str());
        urls.filter_map(|url| url.rsplit('/').next())
    }

    /// The number of records of those files that could not be read.
    pub(crate) fn unread(&self) -> u64 {
        self.store.rejects().map(|file| file.rows).sum()
    }

    /// What was assumed or repaired in reading them, and how often.
    pub(crate) fn assumed(&self) -> BTreeMap<&LogNote, u64> {
        let mut all = BTreeMap::new();
        for (note, count) in self.store.manifest().sources.iter().flat_map(|file| &file.notes) {
            *all.entry(note).or_default() += count;
        }
        all
    }
}
