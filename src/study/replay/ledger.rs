//! Drives the simulator, and holds its decisions until all jobs of a part have one.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::ToByteSlice;

use super::entries::{Entries, Sheet};
use super::feed::Page;
use super::outcome::Verdicts;
use crate::sim::{Arrivals, Decisions, Rejection, Simulator};
use crate::store::{Context, StoreError};
use crate::study::Result;

/// About what the narrow columns of a row take.
const ROW_BYTES: usize = 64;
/// The newest parts, whose rows all replays that run together hold at once.
const SHARED_PARTS: usize = 2;

/// A part whose jobs have all been decided.
pub(super) struct Decided {
    pub part: usize,
    /// Its narrow rows, if they have been kept.
    pub batches: Option<Vec<RecordBatch>>,
    account: Account,
    running: (Arc<Sheet>, usize),
}

impl Decided {
    /// Sorting the decisions is left to the caller's thread, since the ledger's has the simulator.
    pub(super) fn verdicts(self) -> Verdicts {
        let Account { jobs, entries, mut rejected, .. } = self.account;
        rejected.sort_unstable();
        let queued = entries.sheet((jobs.end - jobs.start) as usize);
        Verdicts { queued, rejected, running: self.running }
    }
}

/// What is known so far of the jobs at some positions.
#[derive(Default)]
struct Account {
    jobs: Range<u64>,
    waiting: usize,
    entries: Entries,
    rejected: Vec<(usize, Rejection)>,
    /// The offset and the words of each lot of entries that has been spilled.
    shelved: Vec<(u64, usize)>,
}

impl Account {
    fn new(first: u64, jobs: usize) -> Self {
        Self { jobs: first..first + jobs as u64, waiting: jobs, ..Self::default() }
    }
}

/// Yields parts as they become [`Decided`], which need not be in order.
pub(super) struct Ledger<'a> {
    context: &'a Context,
    simulator: Simulator,
    keep_batches: bool,
    /// How many ledgers share the memory limit.
    sharers: usize,
    next_position: u64,
    decisions: Decisions,
    /// The jobs that were running when the window opened. No part is ready before they are.
    warm: Account,
    running: Option<Arc<Sheet>>,
    open: Vec<Decided>,
    ready: VecDeque<Decided>,
    shelf: Option<File>,
    finished: bool,
}

impl<'a> Ledger<'a> {
    /// Starts an empty `simulator` with the jobs that are `running` when the window opens.
    pub(super) fn new(
        context: &'a Context,
        simulator: Simulator,
        running: &Arrivals,
        keep_batches: bool,
        sharers: usize,
    ) -> Result<Self> {
        let mut ledger = Self {
            context,
            simulator,
            keep_batches,
            sharers,
            next_position: running.len() as u64,
            decisions: Decisions::default(),
            warm: Account::new(0, running.len()),
            running: None,
            open: Vec::new(),
            ready: VecDeque::new(),
            shelf: None,
            finished: false,
        };
        ledger.simulator.feed(running, &mut ledger.decisions)?;
        ledger.enter_decisions();
        Ok(ledger)
    }

    /// Every part of `pages`.
    pub(super) fn decide(
        mut self,
        mut pages: impl Iterator<Item = Result<Page>>,
    ) -> impl Iterator<Item = Result<Decided>> {
        std::iter::from_fn(move || {
            while self.ready.is_empty() && !self.finished {
                if let Err(error) =
                    pages.next().transpose().and_then(|page| self.step(page.as_ref()))
                {
                    self.finished = true;
                    return Some(Err(error));
                }
            }
            self.take()
        })
    }

    /// Simulates the next page. After the last, call it with none until it [is
    /// finished](Self::is_finished).
    pub(super) fn step(&mut self, page: Option<&Page>) -> Result<()> {
        self.context.check()?;
        self.decisions.clear();
        match page {
            Some(Page { part, batches, arrivals, first_running }) => {
                self.open.push(Decided {
                    part: *part,
                    batches: self.keep_batches.then(|| batches.clone()),
                    account: Account::new(self.next_position, arrivals.len()),
                    running: (Arc::default(), *first_running),
                });
                self.next_position += arrivals.len() as u64;
                self.simulator.feed(arrivals, &mut self.decisions)?;
            }
            None => self.finished = !self.simulator.drain(&mut self.decisions),
        }
        self.enter_decisions();
        if self.warm.waiting == 0 {
            self.ready.extend(self.open.extract_if(.., |open| open.account.waiting == 0));
        }
        if self.finished && !self.open.is_empty() {
            return Err(StoreError::Internal("the simulator lost a job".to_owned()).into());
        }
        self.shelve().map_err(Into::into)
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finished
    }

    /// A part that has been decided, if there is one.
    pub(super) fn take(&mut self) -> Option<Result<Decided>> {
        let mut decided = self.ready.pop_front()?;
        decided.running.0 = Arc::clone(self.running.get_or_insert_with(|| {
            Arc::new(std::mem::take(&mut self.warm.entries).sheet(self.warm.jobs.end as usize))
        }));
        let fetched = self.fetch(&mut decided.account);
        Some(fetched.map(|()| decided).map_err(|error| self.context.temp_error(error).into()))
    }

    fn enter_decisions(&mut self) {
        fn find<'a>(
            warm: &'a mut Account,
            open: &'a mut [Decided],
            position: u64,
        ) -> &'a mut Account {
            let later = open.partition_point(|open| open.account.jobs.start <= position);
            open[..later].last_mut().map_or(warm, |open| &mut open.account)
        }
        let mut next = 0;
        while let Some(&(position, _)) = self.decisions.started.get(next) {
            let account = find(&mut self.warm, &mut self.open, position);
            let count = account.entries.enter(&self.decisions, next, &account.jobs);
            account.waiting -= count;
            next += count.max(1);
        }
        for &(position, why) in &self.decisions.rejected {
            let account = find(&mut self.warm, &mut self.open, position);
            account.rejected.push(((position - account.jobs.start) as usize, why));
            account.waiting -= 1;
        }
    }

    /// Keeps what is held up by waiting jobs within an eighth of the memory limit, twice over.
    /// Rows can be read again from the store; decisions go to a temporary file.
    fn shelve(&mut self) -> std::result::Result<(), StoreError> {
        let budget = self.context.memory_limit / 8 / self.sharers;
        let shared = if self.sharers > 1 { SHARED_PARTS } else { 0 };
        let (mut rows, mut held) = (0, 0);
        for (age, open) in self.open.iter_mut().rev().enumerate() {
            let batches = open.batches.iter().flatten().filter(|_| age >= shared);
            rows += batches.map(RecordBatch::num_rows).sum::<usize>() * ROW_BYTES;
            open.batches.take_if(|_| rows > budget);
            let words = &open.account.entries.words;
            let bytes = words.to_byte_slice();
            held += bytes.len();
            if held > budget && !bytes.is_empty() {
                let shelf = match &mut self.shelf {
                    Some(shelf) => shelf,
                    none => none.insert(self.context.temp_file()?),
                };
                let offset = shelf
                    .seek(SeekFrom::End(0))
                    .and_then(|end| shelf.write_all(bytes).map(|()| end))
                    .map_err(|error| self.context.temp_error(error))?;
                open.account.shelved.push((offset, words.len()));
                self.context.count_spill(bytes.len());
                open.account.entries = Entries::default();
            }
        }
        Ok(())
    }

    fn fetch(&mut self, account: &mut Account) -> io::Result<()> {
        let Some(shelf) = &mut self.shelf else { return Ok(()) };
        for &(offset, words) in &account.shelved {
            let mut bytes = vec![[0; 8]; words];
            shelf.seek(SeekFrom::Start(offset))?;
            shelf.read_exact(bytes.as_flattened_mut())?;
            account.entries.words.extend(bytes.into_iter().map(i64::from_ne_bytes));
        }
        Ok(())
    }
}
