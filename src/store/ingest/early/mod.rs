//! Writes the parts of a new store while its logs are still being read.
//!
//! Most logs are nearly in order, so a row is seldom far from its place. The rows wait in a
//! [`SortWindow`], and each period that leaves it is written as a part at once: its rows are copied
//! once, and never spill. A period that has a live row, or may have an attempt twice, becomes a
//! sorted run instead, since what happens to those depends on the rest of the input.
//!
//! An early part can prove wrong: a late row belongs in it, its file records GPUs after all, or
//! deduplication needs one of its rows. It is then read back into a run once all is decoded. The
//! later steps of the ingest see only runs, and the early parts that none of them can affect.

mod attempts;
mod part;
#[cfg(test)]
mod tests;

use std::ops::Range;

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use self::attempts::SharedAttempts;
use self::part::EarlyPart;
use crate::runtime::{Runtime, SpillFile};
use crate::store::sort::{
    FileFacts, PositionedRows, RunWriter, SortConfig, SortKey, SortWindow, SortedRun, WindowBatch,
    WindowPeriod, WriterPool,
};
use crate::store::{Part, PhaseCounts, Result, Transaction};

/// Early parts are not worth checking against runs that have this many times their rows.
const MOST_IN_RUNS: u64 = 8;

/// Takes the new rows of a store that has no others, from any number of threads.
pub(super) struct EarlyWriter<'a> {
    runtime: &'a Runtime,
    transaction: &'a Transaction,
    config: &'a SortConfig,
    state: Mutex<EarlyState<'a>>,
    /// A thread holds one of these while it has a period in memory.
    turns: Vec<Mutex<()>>,
    writers: WriterPool<'a>,
    attempts: SharedAttempts<'a>,
    positions: SpillFile,
}

struct EarlyState<'a> {
    window: SortWindow<'a>,
    /// For each period that has left the window, the end of its keys, and whether it has failed to
    /// give a part that can stay.
    periods: Vec<(SortKey, bool)>,
    failures: usize,
    /// Set once most periods have failed. The window is then emptied, and takes no more rows.
    is_closed: bool,
    /// By rank, as far as the rows so far show them.
    files: Vec<FileFacts>,
    /// Whether two rows of one attempt may count once. In one plain table they never do.
    may_repeat: bool,
    parts: Vec<EarlyPart>,
    runs: Vec<SortedRun>,
}

impl EarlyState<'_> {
    /// Gives a period that has just left the window its number.
    fn number(&mut self, period: WindowPeriod) -> (usize, WindowPeriod) {
        self.periods.push((period.keys.end, false));
        (self.periods.len() - 1, period)
    }

    fn fail(&mut self, period: usize) {
        self.failures += usize::from(!std::mem::replace(&mut self.periods[period].1, true));
        self.is_closed |= self.failures > 2 + self.periods.len() / 2;
    }
}

impl<'a> EarlyWriter<'a> {
    /// For that many `files`, whose ranks begin with 1.
    pub(super) fn new(
        (runtime, transaction): (&'a Runtime, &'a Transaction),
        config: &'a SortConfig,
        files: usize,
    ) -> Self {
        let state = EarlyState {
            window: SortWindow::new(config),
            periods: Vec::new(),
            failures: 0,
            is_closed: false,
            files: vec![FileFacts { latest: 0, lacks_gpus: true }; 1 + files],
            may_repeat: files > 1,
            parts: Vec::new(),
            runs: Vec::new(),
        };
        Self {
            runtime,
            transaction,
            config,
            state: Mutex::new(state),
            turns: (0..config.mergers).map(|_| Mutex::new(())).collect(),
            writers: RunWriter::pool(runtime, config),
            attempts: SharedAttempts::new(runtime),
            positions: SpillFile::default(),
        }
    }

    /// Takes rows of the file of that `rank`, and may write a part. Returns those that are late,
    /// which the caller must put in a run.
    pub(super) fn push(
        &self,
        rows: PositionedRows,
        (rank, facts): (usize, FileFacts),
        is_scheduler_log: bool,
    ) -> Result<Option<PositionedRows>> {
        let Some(batch) = WindowBatch::new(self.config, rows.clone()) else { return Ok(None) };
        let (first, mut state) = (batch.first(), self.state.lock());
        state.files[rank].lacks_gpus &= facts.lacks_gpus;
        state.may_repeat |= is_scheduler_log;
        let (start, is_closed) = (state.window.start(), state.is_closed);
        if !is_closed {
            state.window.push(batch);
        }
        drop(state);

        let late = (first < start).then(|| self.fail_periods_of(&rows, start));
        let late = match late {
            _ if is_closed => Some(rows),
            Some(late) => Some(rows.filter(&BooleanArray::new(late, None))?),
            None => None,
        };
        self.make_room()?;
        Ok(late)
    }

    /// Marks the periods of the rows that come before `start`, and returns which rows those are.
    fn fail_periods_of(&self, rows: &PositionedRows, start: SortKey) -> BooleanBuffer {
        let (late, keys) =
            (BooleanBuffer::collect_bool(rows.len(), rows.precedes(start)), rows.keys());
        let mut state = self.state.lock();
        if state.failures < state.periods.len() {
            for key in late.set_indices().map(keys) {
                let period = state.periods.partition_point(|&(end, _)| end <= key);
                state.fail(period);
            }
        }
        late
    }

    /// Takes periods from the window for as long as it is full.
    fn make_room(&self) -> Result<()> {
        while self.state.lock().window.is_full() {
            let free = self.turns.iter().find_map(Mutex::try_lock);
            let _turn = free.unwrap_or_else(|| self.turns[0].lock());
            let mut state = self.state.lock();
            let Some(period) = state.window.take_if_full()? else { break };
            let is_early = !period.is_recent && !state.is_closed;
            let period = state.number(period);
            drop(state);
            self.write(period, is_early)?;
        }
        Ok(())
    }

    /// Writes a period as a part if it `may_be_part` and its rows allow that, or else as a run.
    fn write(&self, (number, period): (usize, WindowPeriod), may_be_part: bool) -> Result<()> {
        let keys = period.keys.clone();
        let blocks = period.sort(self.config)?;
        if may_be_part && self.is_complete(number, &keys, &blocks)? {
            let files = self.state.lock().files.clone();
            let part = EarlyPart::write(self, (number, keys), blocks, &files)?;
            self.state.lock().parts.push(part);
        } else {
            let run = self.writers.run_of(blocks)?;
            let mut state = self.state.lock();
            state.fail(number);
            state.runs.extend((!run.is_empty()).then_some(run));
        }
        Ok(())
    }

    /// Whether the rows of a period are a part as they stand, as far as they themselves show.
    fn is_complete(
        &self,
        number: usize,
        keys: &Range<SortKey>,
        blocks: &[PositionedRows],
    ) -> Result<bool> {
        let count: usize = blocks.iter().map(PositionedRows::len).sum();
        let has_live = |rows: &PositionedRows| PhaseCounts::of(&rows.batch).live > 0;
        let may_repeat = self.state.lock().may_repeat;
        Ok((1..=self.config.part_rows).contains(&count)
            && !blocks.iter().any(has_live)
            && (!may_repeat || self.attempts.add_if_distinct(number, keys, blocks)?))
    }

    /// Returns the early parts that stay, and adds the rows of all others to `runs`, which must have
    /// the late rows. `files` are the final facts by rank, and `live` counts the live rows.
    ///
    /// If one of several files `lacks_seconds`, no part stays, because early parts are checked only
    /// for duplicates that have exactly the same times.
    pub(super) fn finish(
        self,
        runs: &mut Vec<SortedRun>,
        files: &[FileFacts],
        live: u64,
        lacks_seconds: bool,
    ) -> Result<EarlyParts> {
        let (runtime, workers) = (self.runtime, self.config.mergers);
        // An input that never filled the window is written only once it has passed every check.
        let may_be_part = {
            let state = self.state.lock();
            !state.periods.is_empty() && !state.is_closed
        };
        let periods = std::iter::from_fn(|| {
            let mut state = self.state.lock();
            state.window.drain().map(|period| state.number(period))
        });
        runtime.map(workers, periods, |period| self.write(period, may_be_part))?;

        let mut state = self.state.lock();
        runs.append(&mut state.runs);
        let mut parts = std::mem::take(&mut state.parts);
        parts.sort_by_key(|part| part.number);
        let is_wrong = |part: &mut EarlyPart| state.periods[part.number].1 || part.lost_gpus(files);
        let mut wrong = Vec::from_iter(parts.extract_if(.., is_wrong));
        let may_repeat = state.may_repeat;
        drop(state);

        self.transaction.flush()?;
        let in_runs: u64 = runs.iter().flatten().map(|block| block.rows as u64).sum();
        let in_parts: u64 = parts.iter().map(|it| it.part.file.rows).sum();
        if lacks_seconds || in_parts * MOST_IN_RUNS <= in_runs {
            wrong.append(&mut parts);
        } else if may_repeat || live > 0 {
            let needed = self.attempts.needed_parts(self.transaction, &parts, runs, live)?;
            wrong.extend(parts.extract_if(.., |part| needed.contains(&part.number)));
        }
        runs.extend(runtime.map(workers, wrong.into_iter(), |part| part.into_run(&self))?);
        Ok(EarlyParts(parts))
    }
}

/// The early parts that stay, in order.
#[derive(Default)]
pub(super) struct EarlyParts(Vec<EarlyPart>);

impl EarlyParts {
    /// Each with the start of its keys. No row of a run lies within the keys of any.
    pub(super) fn parts(&self) -> impl Iterator<Item = (SortKey, Part)> {
        self.0.iter().map(|early| (early.keys.start, early.part.clone()))
    }

    /// A name for the period of runs that has that `index` and begins at `first`, which sorts where
    /// the period lies among the early parts.
    pub(super) fn name_of(&self, index: usize, first: SortKey) -> String {
        let before = &self.0[..self.0.partition_point(|early| early.keys.start <= first)];
        match before.last() {
            _ if self.0.is_empty() => format!("{index:06}"),
            previous => format!("{:06}.1{index:06}", previous.map_or(0, EarlyPart::place)),
        }
    }
}
