//! A store that is being reported on: its answers, and what they should be read with.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use arrow::array::RecordBatch;
use jiff::tz::TimeZone;

use super::{ReplayReport, Result};
use crate::analysis::{Library, Parameters, Rows, Scope, Session};
use crate::job::{Column, Micros, Window};
use crate::store::{Context, Store};

/// A log or a replay, seen through a [`Scope`]. It answers each question once.
pub struct Subject {
    name: String,
    context: Context,
    store: Store,
    scope: Scope,
    replay: Option<ReplayReport>,
    pub(super) session: Session,
    answers: Mutex<HashMap<String, (RecordBatch, Vec<String>)>>,
}

impl Subject {
    pub(super) fn new(context: &Context, name: &str, store: &Store, scope: &Scope) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            context: context.clone(),
            store: store.clone(),
            scope: scope.clone(),
            replay: ReplayReport::of(store),
            session: Session::new(context, store, scope)?,
            answers: Mutex::default(),
        })
    }

    /// The same jobs in another period.
    pub(crate) fn within(&self, window: Window) -> Result<Self> {
        let mut scope = self.scope.clone();
        scope.selection.window = window;
        Self::new(&self.context, &self.name, &self.store, &scope)
    }

    /// The rows of a named query, as they are computed.
    pub(crate) fn stream(&self, query: &str) -> Result<Rows> {
        Ok(self.session.run(Library::builtin().get(query)?, &Parameters::default())?)
    }

    /// The rows of a named query that has few.
    pub(crate) fn answer(&self, query: &str, parameters: &[(&str, &str)]) -> Result<RecordBatch> {
        Ok(self.answer_with_notes(query, parameters)?.0)
    }

    pub(super) fn answer_with_notes(
        &self,
        query: &str,
        parameters: &[(&str, &str)],
    ) -> Result<(RecordBatch, Vec<String>)> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{query} {parameters:?}");
        if !answers.contains_key(&key) {
            let given =
                parameters.iter().fold(Parameters::default(), |all, &(k, v)| all.with(k, v));
            let rows = self.session.run(Library::builtin().get(query)?, &given)?;
            let notes = rows.notes().to_vec();
            answers.insert(key.clone(), (rows.into_batch()?, notes));
        }
        Ok(answers[&key].clone())
    }

    /// What the user called it.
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

    /// The part of that period in which it knows of any job.
    pub(super) fn span(&self) -> Option<(Micros, Micros)> {
        let span = self.store.span().map(|(first, last)| self.window().clip(first, last));
        span.map(|span| (span.start, span.end))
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

    /// The records of those files that could not be read.
    pub(crate) fn unread(&self) -> u64 {
        self.store.rejects().map(|file| file.rows).sum()
    }

    /// What was assumed or repaired in reading them, and how often.
    pub(crate) fn assumed(&self) -> BTreeMap<&str, u64> {
        let mut all = BTreeMap::new();
        for (what, count) in self.store.manifest().sources.iter().flat_map(|file| &file.assumed) {
            *all.entry(what.as_str()).or_default() += count;
        }
        all
    }
}
