//! Drives the simulator, and holds its decisions until all jobs of a part have one.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::ToByteSlice;

use super::feed::Page;
use super::role::{Fate, Jobs, Role};
use crate::job::{Micros, Window};
use crate::sim::{Decisions, Rejection, Simulator};
use crate::store::{Context, StoreError};
use crate::study::Result;

/// About what the narrow columns of a row take.
const ROW_BYTES: usize = 64;

/// A part whose jobs have all been decided.
pub(super) struct Decided {
    pub part: usize,
    /// Its narrow rows, if they have been kept.
    pub batches: Option<Vec<RecordBatch>>,
    /// For each job that went through the queue.
    starts: Vec<Micros>,
    rejected: Vec<(usize, Rejection)>,
}

impl Decided {
    /// What became of each row of each batch.
    pub(super) fn fates(&self, batches: &[RecordBatch], window: Window) -> Vec<Vec<Fate>> {
        let (mut starts, mut rejected) =
            (self.starts.iter().enumerate(), self.rejected.iter().peekable());
        let mut fates = |jobs: Jobs| {
            let fate = |row| match jobs.role(row, window) {
                Role::None => Fate::NotReplayed,
                Role::Running => Fate::Started(jobs.starts.value(row)),
                Role::Queued => {
                    let (job, &start) = starts.next().expect("a part reads the same every time");
                    let refusal = rejected.next_if(|&&(rejected, _)| rejected == job);
                    refusal.map_or(Fate::Started(start), |&(_, why)| Fate::Rejected(why))
                }
            };
            jobs.rows().map(fate).collect()
        };
        batches.iter().map(|batch| fates(Jobs::of(batch))).collect()
    }
}

/// A part of which some jobs still wait.
struct Open {
    decided: Decided,
    /// The position of its first job.
    first: u64,
    jobs: usize,
    waiting: usize,
    /// Where its starts have been spilled, and those that came after.
    shelved: Option<(u64, Vec<(usize, Micros)>)>,
}

/// Yields parts as they become [`Decided`], which need not be in order.
pub(super) struct Ledger<'a, P> {
    context: &'a Context,
    simulator: Simulator,
    pages: P,
    keep_batches: bool,
    next_position: u64,
    decisions: Decisions,
    open: Vec<Open>,
    ready: VecDeque<Open>,
    shelf: Option<File>,
    finished: bool,
}

impl<'a, P: Iterator<Item = Result<Page>>> Ledger<'a, P> {
    /// `simulator` has been given `fed` jobs, whose starts are known.
    pub(super) fn new(
        context: &'a Context,
        simulator: Simulator,
        pages: P,
        fed: u64,
        keep_batches: bool,
    ) -> Self {
        let (decisions, open, ready, shelf) = Default::default();
        Self {
            context,
            simulator,
            pages,
            keep_batches,
            next_position: fed,
            decisions,
            open,
            ready,
            shelf,
            finished: false,
        }
    }

    fn step(&mut self) -> Result<()> {
        self.context.check()?;
        self.decisions.clear();
        match self.pages.next().transpose()? {
            Some(Page { part, batches, arrivals }) => {
                let (batches, jobs) = (self.keep_batches.then_some(batches), arrivals.len());
                let decided = Decided { part, batches, starts: Vec::new(), rejected: Vec::new() };
                self.open.push(Open {
                    decided,
                    first: self.next_position,
                    jobs,
                    waiting: jobs,
                    shelved: None,
                });
                self.next_position += jobs as u64;
                self.simulator.feed(&arrivals, &mut self.decisions)?;
            }
            None => self.finished = !self.simulator.drain(&mut self.decisions),
        }
        self.enter_decisions();
        self.ready.extend(self.open.extract_if(.., |open| open.waiting == 0));
        if self.finished && !self.open.is_empty() {
            return Err(StoreError::Internal("the simulator lost a job".to_owned()).into());
        }
        self.shelve()
    }

    fn enter_decisions(&mut self) {
        let find = |open: &[Open], position| {
            open.partition_point(|open| open.first <= position).checked_sub(1)
        };
        let mut started = &self.decisions.started[..];
        while let Some(&(position, _)) = started.first() {
            // A job that was running from the start belongs to no part.
            let taken =
                find(&self.open, position).map_or(1, |index| self.open[index].enter(started));
            started = &started[taken..];
        }
        for &(position, why) in &self.decisions.rejected {
            if let Some(index) = find(&self.open, position) {
                let open = &mut self.open[index];
                open.decided.rejected.push(((position - open.first) as usize, why));
                open.enter(&[(position, 0)]);
            }
        }
    }

    /// Keeps what is held up by waiting jobs within an eighth of the memory limit, twice over.
    /// Rows can be read again from the store; starts go to a temporary file.
    fn shelve(&mut self) -> Result<()> {
        let budget = self.context.memory_limit / 8;
        let (mut rows, mut starts) = (0, 0);
        for open in self.open.iter_mut().rev() {
            let batches = open.decided.batches.iter().flatten();
            rows += batches.map(RecordBatch::num_rows).sum::<usize>() * ROW_BYTES;
            open.decided.batches.take_if(|_| rows > budget);
            let bytes = open.decided.starts.to_byte_slice();
            starts += bytes.len();
            if starts > budget && !bytes.is_empty() {
                let shelf = match &mut self.shelf {
                    Some(shelf) => shelf,
                    none => none.insert(self.context.temp_file()?),
                };
                let offset = shelf
                    .seek(SeekFrom::End(0))
                    .and_then(|end| shelf.write_all(bytes).map(|()| end));
                open.shelved =
                    Some((offset.map_err(|error| self.context.temp_error(error))?, Vec::new()));
                self.context.count_spill(bytes.len());
                open.decided.starts = Vec::new();
            }
        }
        Ok(())
    }

    fn close(&mut self, open: Open) -> io::Result<Decided> {
        let mut decided = open.decided;
        if let Some(((offset, late), shelf)) = open.shelved.zip(self.shelf.as_mut()) {
            let mut bytes = vec![[0; 8]; open.jobs];
            shelf.seek(SeekFrom::Start(offset))?;
            shelf.read_exact(bytes.as_flattened_mut())?;
            decided.starts = bytes.into_iter().map(Micros::from_ne_bytes).collect();
            late.into_iter().for_each(|(job, start)| decided.starts[job] = start);
        }
        decided.rejected.sort_unstable();
        Ok(decided)
    }
}

impl Open {
    /// Notes the starts at the front of `started` that are this part's, and returns how many.
    fn enter(&mut self, started: &[(u64, Micros)]) -> usize {
        let job = |position: u64| position.wrapping_sub(self.first) as usize;
        let own = started.iter().map(|&(position, start)| (job(position), start));
        let own = own.take_while(|&(job, _)| job < self.jobs);
        let count = match &mut self.shelved {
            Some((_, late)) => own.map(|entry| late.push(entry)).count(),
            None => {
                // Only now, since a deep queue can hold many parts that have no start yet.
                self.decided.starts.resize(self.jobs, 0);
                own.map(|(job, start)| self.decided.starts[job] = start).count()
            }
        };
        self.waiting -= count;
        count.max(1)
    }
}

impl<P: Iterator<Item = Result<Page>>> Iterator for Ledger<'_, P> {
    type Item = Result<Decided>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && !self.finished {
            if let Err(error) = self.step() {
                self.finished = true;
                return Some(Err(error));
            }
        }
        let open = self.ready.pop_front()?;
        Some(self.close(open).map_err(|error| self.context.temp_error(error).into()))
    }
}
