//! A store as one session sees it: which rows, in which time zone, on a machine of which size.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use jiff::tz::TimeZone;

use super::accounts::energy_share::{NodeFinder, WattsByCluster};
use super::calendar::Calendar;
use super::timeline::WaitExplainer;
use super::{AnalysisNote, Capacity, CapacityTable, CarbonSeries, Organization, Rates, Result};
use crate::cluster::Cluster;
use crate::job::{Micros, Window};
use crate::store::{Context, Selection, Store, peaks};

/// Which rows a [`Session`](super::Session) queries, and what is known about the machine.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Scope {
    /// The rows. With no window, the result of a replay is limited to that replay's window.
    pub selection: Selection,
    /// The zone whose days and months timelines follow, and that SQL reads and gives times in. By
    /// default, UTC.
    pub timezone: Option<TimeZone>,
    /// Whether several clusters count as one machine. Otherwise each has its own figures.
    pub merge_clusters: bool,
    /// The size of each cluster. By default, the size that the store states, else its peak use.
    pub capacity: Option<Capacity>,
    /// Sizes by date and cluster, which take the place of `capacity`.
    pub capacity_table: Option<CapacityTable>,
    /// The machine's nodes, which give each partition its size.
    pub cluster: Option<Arc<Cluster>>,
    /// Further columns of every table of jobs, such as `department`.
    pub organization: Arc<Organization>,
    /// Prices and watts that differ from job to job.
    pub rates: Arc<Rates>,
    /// The carbon intensity over time, which takes the place of `co2_g_per_kwh`.
    pub carbon: Option<Arc<CarbonSeries>>,
    /// Without it, `observed_waits` has no rows.
    pub(crate) wait_explainer: Option<WaitExplainer>,
    /// Without it, only the nodes of `cluster` have their measured energy divided among their jobs.
    pub(crate) node_finder: Option<NodeFinder>,
}

/// A store with its [`Scope`] resolved. The tables and functions of a session share one.
pub(super) struct Dataset {
    pub context: Context,
    pub store: Store,
    pub selection: Selection,
    pub calendar: Calendar,
    /// Whether there are several clusters, each with its own figures.
    pub per_cluster: bool,
    /// The nodes, unless there are several clusters that they might belong to.
    pub cluster: Option<Arc<Cluster>>,
    pub organization: Arc<Organization>,
    pub rates: Arc<Rates>,
    pub carbon: Option<Arc<CarbonSeries>>,
    pub wait_explainer: Option<WaitExplainer>,
    pub node_finder: Option<NodeFinder>,
    /// Set by the first query that divides measured energy.
    pub node_watts: OnceLock<WattsByCluster>,
    /// Set from the start if the sizes are known. Otherwise the first query that needs them scans
    /// the store for its peak use.
    pub capacities: OnceLock<CapacityTable>,
    capacity_notes: Vec<AnalysisNote>,
    /// The notes that go with the result of every query.
    pub notes: Vec<AnalysisNote>,
}

impl Dataset {
    pub(super) fn new(context: &Context, store: &Store, scope: &Scope) -> Result<Arc<Self>> {
        context
            .executors
            .iter()
            .try_for_each(|executors| executors.check_access(context, store))?;
        let (mut selection, mut notes) = (scope.selection.clone(), Vec::new());
        let replay = store.manifest().scenario.as_ref();
        if let Some(replay) = replay.filter(|_| selection.window.is_unbounded()) {
            selection.window = Window { from: replay.from, to: replay.to };
            if !selection.window.is_unbounded() {
                notes.push(AnalysisNote::ReplayWindow);
            }
        }
        let clusters: Vec<_> = store.clusters().into_iter().collect();
        let merged = scope.merge_clusters || replay.is_some_and(|replay| replay.merged_clusters);
        let per_cluster = clusters.len() > 1 && !merged;

        let stated = match replay {
            Some(replay) => Some(Capacity {
                mem_mib: replay.mem_mib,
                gpus: replay.gpus,
                ..Capacity::new(replay.cores, replay.cores_from == "peak")
            }),
            // A header gives the size of one cluster, which is not that of several together.
            None if clusters.len() > 1 && merged => None,
            None => {
                let of_header = || store.stated_cores().map(|cores| Capacity::new(cores, false));
                store.machine().map(Capacity::from).or_else(of_header)
            }
        };
        let has_changed = store.machine().is_some_and(|machine| !machine.steps.is_empty());
        let remembered = ((clusters.len() > 1 || has_changed) && scope.capacity.is_none())
            .then(|| CapacityTable::of_machines(store))
            .flatten();
        let table = scope.capacity_table.as_ref().or(remembered.as_ref());
        let mut capacity_notes = Vec::new();
        let known = match (table, scope.capacity.or(stated)) {
            (Some(table), _) => {
                let whole = (!per_cluster).then(|| table.merged(&clusters));
                if whole.as_ref().is_none_or(|whole| whole.at(None, 0).is_none()) {
                    let unlisted = clusters.iter().filter(|&&name| table.at(name, 0).is_none());
                    capacity_notes.extend(unlisted.map(|name| AnalysisNote::NoCapacityRow {
                        cluster: name.map(str::to_owned),
                    }));
                }
                Some(whole.unwrap_or_else(|| table.clone()))
            }
            (None, Some(size)) => {
                if per_cluster {
                    capacity_notes
                        .push(AnalysisNote::SameCapacityForEachCluster { cores: size.cores });
                }
                Some(size.into())
            }
            (None, None) => {
                capacity_notes.push(AnalysisNote::CapacityFromPeakUse);
                None
            }
        };
        Ok(Arc::new(Self {
            context: context.clone(),
            store: store.clone(),
            selection,
            calendar: Calendar::new(scope.timezone.as_ref())?,
            per_cluster,
            cluster: scope
                .cluster
                .clone()
                .filter(|cluster| !per_cluster && !cluster.nodes.is_empty()),
            organization: Arc::clone(&scope.organization),
            rates: Arc::clone(&scope.rates),
            carbon: scope.carbon.clone(),
            wait_explainer: scope.wait_explainer,
            node_finder: scope.node_finder,
            node_watts: OnceLock::new(),
            capacities: known.map_or_else(OnceLock::new, OnceLock::from),
            capacity_notes,
            notes,
        }))
    }

    /// The size of each cluster if each has its own figures. Otherwise the size of the whole
    /// machine, under the cluster `None`.
    ///
    /// The first call may read the store, so it must not be made on one of the runtime's workers.
    pub(super) fn capacities(&self) -> Result<&CapacityTable> {
        if let Some(known) = self.capacities.get() {
            return Ok(known);
        }
        let all_jobs = self.all_jobs();
        let mut table = CapacityTable::default();
        for (cluster, cores) in peaks(&self.context, &self.store, &all_jobs, self.per_cluster)? {
            let machine = self.store.machine_of(cluster.as_deref()).filter(|_| self.per_cluster);
            let size = machine.map_or(Capacity::new(cores, true), Capacity::from);
            table.insert(cluster.as_deref(), Micros::MIN, size);
        }
        Ok(self.capacities.get_or_init(|| table))
    }

    /// The jobs on which the machine is measured: those of the window, whatever the filter.
    pub(super) fn all_jobs(&self) -> Selection {
        Selection { window: self.selection.window, filter: None }
    }

    /// The notes that go with a result that depends on [`capacities`](Self::capacities).
    pub(super) fn capacity_notes(&self) -> &[AnalysisNote] {
        &self.capacity_notes
    }

    /// The window, without the time before the log began and after it ended.
    pub(super) fn span(&self) -> Window {
        let Window { from, to } = self.selection.window;
        let Some((first, last)) = self.store.span() else { return Window::default() };
        Window { from: from.map(|from| from.max(first)), to: to.map(|to| to.min(last)) }
    }

    /// The part of the log that is inside the window.
    pub(super) fn covered(&self) -> Range<Micros> {
        let (first, last) = self.store.span().unwrap_or_default();
        self.selection.window.clip(first, last)
    }

    /// The end of the first days of a dump, if the window begins before it. It may be past the window's
    /// end. The first call may read the store.
    pub(super) fn complete_from(&self) -> Result<Option<Micros>> {
        let own = self.store.of_chosen_cluster(&self.selection)?;
        Ok(own.complete_from(Window { to: None, ..self.selection.window })?)
    }

    /// That time, only if it is inside the window.
    pub(super) fn complete_from_in_window(&self) -> Result<Option<Micros>> {
        Ok(self.complete_from()?.filter(|&time| self.selection.window.contains(time)))
    }

    /// The end of a log that omits the jobs that were still running then.
    pub(super) fn cut_time(&self) -> Option<Micros> {
        self.store.span().filter(|_| self.store.counts().live == 0).map(|(_, last)| last)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.location().fmt(f)
    }
}
