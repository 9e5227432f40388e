//! A store as one session sees it: which rows, in which time zone, on a machine of which size.

use std::fmt;
use std::sync::{Arc, OnceLock};

use jiff::tz::TimeZone;

use super::calendar::Calendar;
use super::{Capacity, CapacityTable, Result, sweep};
use crate::job::{Micros, Window};
use crate::store::{Context, Selection, Store};

/// What a [`Session`](super::Session) looks at, and what it is told of the machine.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Scope {
    /// The rows. With no window, the result of a replay is seen through that replay's window.
    pub selection: Selection,
    /// The zone that timelines are cut in, and that SQL reads and gives times in. By default, UTC.
    pub timezone: Option<TimeZone>,
    /// Whether several clusters count as one machine. Otherwise each has its own figures.
    pub merge_clusters: bool,
    /// The size of each cluster. By default, the size that the store states, else its peak use.
    pub capacity: Option<Capacity>,
    /// Sizes by date and cluster, which take the place of `capacity`.
    pub capacity_table: Option<CapacityTable>,
}

pub(super) struct Dataset {
    pub context: Context,
    pub store: Store,
    pub selection: Selection,
    pub calendar: Calendar,
    /// Whether there are several clusters, each with its own figures.
    pub split: bool,
    /// Empty until a query needs it, if it takes a pass over the store to find.
    pub capacities: OnceLock<CapacityTable>,
    capacity_notes: Vec<String>,
    /// What every answer should be read with.
    pub notes: Vec<String>,
    /// Set if several timelines are to come from one pass.
    pub shared_timeline: OnceLock<sweep::SharedTimeline>,
}

impl Dataset {
    pub(super) fn new(context: &Context, store: &Store, scope: &Scope) -> Result<Arc<Self>> {
        store.check_seen(context)?;
        let (mut selection, mut notes) = (scope.selection.clone(), Vec::new());
        let replay = store.manifest().scenario.as_ref();
        if let Some(replay) = replay.filter(|_| selection.window.is_unbounded()) {
            selection.window = Window { from: replay.from, to: replay.to };
            if !selection.window.is_unbounded() {
                notes.push("the figures cover the window that was replayed".to_owned());
            }
        }
        let clusters: Vec<_> = store.clusters().into_iter().collect();
        let merged = scope.merge_clusters || replay.is_some_and(|replay| replay.merged_clusters);
        let split = clusters.len() > 1 && !merged;

        let stated = match replay {
            Some(replay) => Some(Capacity {
                mem_mib: replay.mem_mib,
                gpus: replay.gpus,
                ..Capacity::new(replay.cores, replay.cores_from == "peak")
            }),
            // A header gives the size of one cluster, which is not that of several together.
            None if clusters.len() > 1 && merged => None,
            None => store.stated_cores().map(|cores| Capacity::new(cores, false)),
        };
        let mut capacity_notes = Vec::new();
        let known = match (&scope.capacity_table, scope.capacity.or(stated)) {
            (Some(table), _) => {
                let whole = (!split).then(|| table.merged(&clusters));
                if whole.as_ref().is_none_or(|whole| whole.at(None, 0).is_none()) {
                    let unlisted = clusters.iter().filter(|&&name| table.at(name, 0).is_none());
                    capacity_notes.extend(unlisted.map(|name| {
                        format!("the capacity table has no row for {}", name.unwrap_or("this log"))
                    }));
                }
                Some(whole.unwrap_or_else(|| table.clone()))
            }
            (None, Some(size)) => {
                if split {
                    let each = format!("each cluster is taken to have {} cores", size.cores);
                    capacity_notes.push(each + "; --capacity gives each its own size");
                }
                Some(size.into())
            }
            (None, None) => {
                capacity_notes.push(
                    "the machine's size is inferred from its peak use, so shares of capacity may \
                     be too high; --cores or --capacity gives the real size"
                        .to_owned(),
                );
                None
            }
        };
        Ok(Arc::new(Self {
            context: context.clone(),
            store: store.clone(),
            selection,
            calendar: Calendar::new(scope.timezone.as_ref())?,
            split,
            capacities: known.map_or_else(OnceLock::new, OnceLock::from),
            capacity_notes,
            notes,
            shared_timeline: OnceLock::new(),
        }))
    }

    /// The size of each cluster if they are [`split`](Self::split), and otherwise of `None`.
    ///
    /// The first call may read the store, so it must not be made on one of the runtime's workers.
    pub(super) fn capacities(&self) -> Result<&CapacityTable> {
        if let Some(known) = self.capacities.get() {
            return Ok(known);
        }
        // One user's peak is not the size of the machine, so the filter is left out.
        let everyone = Selection { window: self.selection.window, filter: None };
        let mut table = CapacityTable::default();
        for (cluster, cores) in sweep::peaks(&self.context, &self.store, &everyone, self.split)? {
            table.insert(cluster.as_deref(), Micros::MIN, Capacity::new(cores, true));
        }
        Ok(self.capacities.get_or_init(|| table))
    }

    /// What an answer that rests on [`capacities`](Self::capacities) should be read with.
    pub(super) fn capacity_notes(&self) -> &[String] {
        &self.capacity_notes
    }

    /// The window, without the time before the log began and after it ended.
    pub(super) fn span(&self) -> Window {
        let Window { from, to } = self.selection.window;
        let Some((first, last)) = self.store.span() else { return Window::default() };
        Window { from: from.map(|from| from.max(first)), to: to.map(|to| to.min(last)) }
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
