//! What was held at once: figures that need every start and end in time order.
//!
//! In SQL that is a sort of twice as many rows as there are jobs. The store is already in order of
//! arrival, and nothing happens to a job before it arrives, so one pass can do it: each part's
//! steps are sorted on a thread of their own, and are final once the next part begins later.
//! The results are table functions, which the named queries build on.

mod groups;
mod licenses;
mod nodes;
mod peak;
mod queue;
mod shared;
mod sizes;
pub(super) mod table;
mod timeline;

use std::ops::Range;

use arrow::array::{Float64Array, RecordBatch, TimestampMicrosecondArray};

pub(crate) use self::peak::HANDLERS;
pub use self::peak::peak_cores;
pub(super) use self::peak::peaks;
use self::queue::{Queue, Run, Step, Steps};
pub(super) use self::shared::SharedTimeline;
pub(crate) use self::sizes::{NodeUse, node_sizes};
pub(super) use self::table::register;
use super::Result;
use crate::job::{Column, JobBatch, Micros, SECOND, Window, at};
use crate::store::{Context, Part, Selection, Store, StoreError};

/// How long before its job's arrival a step may lie, since some are rounded down to a second.
const SLACK: Micros = SECOND;
/// Runs that a thread may get ahead by: a whole part's, or threads would only take turns.
const RUNS_AHEAD: usize = 10;
/// What a thread holds besides, in runs: the steps, their order, the sorted run and the part.
const RUNS_IN_HAND: usize = RUNS_AHEAD + 6;

/// One pass over the selected rows.
struct Sweep<'a> {
    context: &'a Context,
    store: &'a Store,
    selection: &'a Selection,
    /// What `plot` reads, besides the columns of [`Stays`].
    columns: Vec<Column>,
}

impl Sweep<'_> {
    /// Turns each batch into steps with `plot`, on several threads, and gives all steps to `walk`
    /// in time order. The order of steps at one instant depends on neither threads nor timing.
    fn run<const N: usize>(
        &self,
        plot: impl Fn(&RecordBatch, &mut Steps<N>) -> Result<()> + Sync,
        mut walk: impl FnMut(&[Step<N>]) -> Result<()>,
    ) -> Result<()> {
        let parts = self.store.parts().iter().filter(|part| self.selection.may_keep(part));
        let parts: Vec<_> = parts.collect();
        let columns = [&Stays::COLUMNS[..], &self.columns].concat();
        let run_steps = Steps::<N>::per_run(self.context.memory_limit);
        let workers = self.context.workers(RUNS_IN_HAND * run_steps * size_of::<Step<N>>());
        let read = |part: &Part, steps: &mut Steps<N>| {
            for batch in self.store.select_from(part, self.selection, &columns) {
                self.context.check()?;
                plot(&batch?, steps)?;
            }
            steps.flush()
        };
        let mut queue = Queue::new(self.context);
        let mut finish_part = |queue: &mut Queue<N>, index: usize| {
            let next = parts.get(index + 1).map_or(Micros::MAX, |part| part.first_arrival - SLACK);
            queue.release(next, &mut walk)
        };

        if workers == 1 || parts.len() < 2 {
            return parts.iter().enumerate().try_for_each(|(index, part)| {
                read(part, &mut Steps::new(run_steps, &mut |run| queue.push(run)))?;
                finish_part(&mut queue, index)
            });
        }
        std::thread::scope(|scope| {
            // Each thread takes every `workers`th part, and ends each with `None`.
            let spawn = |first| {
                let (sender, receiver) =
                    crossbeam_channel::bounded::<Result<Option<Run<N>>>>(RUNS_AHEAD);
                let (parts, read) = (&parts, &read);
                scope.spawn(move || {
                    let send = |item| sender.send(item).map_err(|_| StoreError::Interrupted.into());
                    let mut hand_over = |run| send(Ok(Some(run)));
                    let mut steps = Steps::new(run_steps, &mut hand_over);
                    let mut own = parts.iter().skip(first).step_by(workers);
                    own.try_for_each(|part| send(read(part, &mut steps).map(|()| None)))
                });
                receiver
            };
            let receivers: Vec<_> = (0..workers).map(spawn).collect();
            for (index, receiver) in receivers.iter().cycle().take(parts.len()).enumerate() {
                // A thread that is gone has panicked, which the scope passes on.
                while let Some(run) = receiver.recv().unwrap_or(Ok(None))? {
                    queue.push(run)?;
                }
                finish_part(&mut queue, index)?;
            }
            Ok(())
        })
    }
}

/// When the rows of a batch waited and ran, inside a window.
struct Stays<'a> {
    window: Window,
    arrival: &'a TimestampMicrosecondArray,
    start: &'a TimestampMicrosecondArray,
    end: &'a TimestampMicrosecondArray,
    as_of: &'a TimestampMicrosecondArray,
    suspended: &'a Float64Array,
}

impl<'a> Stays<'a> {
    const COLUMNS: [Column; 4] =
        [Column::StartTime, Column::EndTime, Column::AsOfTime, Column::Suspended];

    fn new(batch: &'a RecordBatch, window: Window) -> Self {
        let [arrival, start, end, as_of] =
            [Column::ArrivalTime, Column::StartTime, Column::EndTime, Column::AsOfTime]
                .map(|column| batch.times(column));
        Self { window, arrival, start, end, as_of, suspended: batch.reals(Column::Suspended) }
    }

    /// When it held its resources, and for which share of that time it was not suspended.
    ///
    /// Logs say for how long a job was suspended but not when, so that is spread over its stay.
    #[inline(always)]
    fn running(&self, row: usize) -> Option<(Range<Micros>, f64)> {
        let (start, end) = (at(self.start, row)?, self.until(row)?);
        let share = match at(self.suspended, row) {
            Some(suspended) if end > start => (1.0 - suspended / seconds(end - start)).max(0.0),
            _ => 1.0,
        };
        Some((self.inside(row, start, end)?, share))
    }

    /// From its arrival until it started, was cancelled or was last seen.
    #[inline]
    fn waiting(&self, row: usize) -> Option<Range<Micros>> {
        let until = at(self.start, row).or_else(|| self.until(row))?;
        self.inside(row, self.arrival.value(row), until).filter(|wait| !wait.is_empty())
    }

    #[inline]
    fn until(&self, row: usize) -> Option<Micros> {
        at(self.end, row).or_else(|| at(self.as_of, row))
    }

    /// An empty range is kept if its instant is inside the window.
    #[inline]
    fn inside(&self, row: usize, from: Micros, to: Micros) -> Option<Range<Micros>> {
        let range = self.window.clip(from.max(self.arrival.value(row)), to);
        (!range.is_empty() || self.window.contains(from)).then_some(range)
    }
}

/// An amount that goes up and down.
#[derive(Clone, Copy, Debug, Default)]
struct Gauge {
    level: f64,
    peak: f64,
    /// The level times the microseconds for which it was held.
    area: f64,
}

impl Gauge {
    /// Only a level that lasts can be a peak, so the order of the steps at an instant is immaterial.
    #[inline]
    fn hold(&mut self, micros: f64) {
        self.area += self.level * micros;
        if self.level > self.peak {
            self.peak = self.level;
        }
    }

    /// The peak, without what adding and subtracting fractions has left behind.
    fn peak(&self) -> f64 {
        (self.peak * 1e6).round() / 1e6
    }

    fn seconds(&self) -> f64 {
        self.area / SECOND as f64
    }
}

fn seconds(micros: Micros) -> f64 {
    micros as f64 / SECOND as f64
}

/// The item at `index`, after adding defaults up to it.
#[inline]
fn slot<T: Default>(items: &mut Vec<T>, index: u32) -> &mut T {
    if items.len() <= index as usize {
        items.resize_with(index as usize + 1, T::default);
    }
    &mut items[index as usize]
}
