//! Decodes all files into sorted runs, on all threads.
//!
//! A thread keeps to one file while others are waiting, so that many compressed files are unpacked
//! side by side. When none is, threads share those still open, and one large file gets them all.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::Ingest;
use super::feed::{Bytes, Feed, Work};
use super::sources::{Content, File};
use crate::job::{Column, JobBatch, Micros};
use crate::logs::{Format, LogError, Reject, Tally};
use crate::storage::RANGE_BYTES;
use crate::store::sort::{Budget, Place, Rows, Run, RunWriter};
use crate::store::{Context, Failure, PhaseCounts, Result, StoreError, StoredFile};
use crate::store::{Transaction, Unit, part, rejects};

/// Objects in S3 whose first request is sent ahead of their turn.
const FILES_AHEAD: usize = 48;
/// Bytes of one file's rejects that are held before they are written.
const REJECT_BYTES: usize = 4 << 20;
/// Rejects of each file that are kept for the warning.
pub(super) const REJECTS_SHOWN: usize = 5;

#[derive(Serialize, Deserialize)]
pub(super) enum Outcome {
    Read(Box<Findings>),
    /// It lay in a folder, and is no job log.
    Skipped(String),
}

/// What was found in one file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub format: String,
    pub log_format: Option<Format>,
    pub cores: Option<f64>,
    pub nodes: Option<u64>,
    /// The rows that were kept.
    pub counts: PhaseCounts,
    pub outside: u64,
    pub filtered: u64,
    pub earliest: Option<Micros>,
    pub latest: Option<Micros>,
    pub clusters: BTreeSet<Option<String>>,
    pub columns: BTreeSet<Column>,
    pub tally: Tally,
    pub rejected: u64,
    /// The first few, by line.
    pub first_rejects: Vec<Reject>,
    pub reject_files: Vec<StoredFile>,
    held: Vec<Reject>,
    held_bytes: usize,
}

enum State {
    Waiting(Option<Bytes>),
    Open(Feed),
    Skipped(String),
    Done,
}

struct Slot<'a> {
    file: &'a File,
    rank: usize,
    state: Mutex<State>,
    findings: Mutex<Findings>,
}

/// Which files have been begun, and which requested.
#[derive(Default)]
struct Turns {
    /// The first file not yet begun, and those before it that are still open.
    begun: Mutex<(usize, Vec<usize>)>,
    /// The first file not yet requested.
    requested: Mutex<usize>,
}

pub(super) struct Decoding<'a> {
    pub ingest: &'a Ingest,
    pub context: &'a Context,
    pub budget: &'a Budget,
    pub transaction: &'a Transaction,
}

impl Decoding<'_> {
    pub(super) fn run(
        &self,
        files: &[File],
        first_rank: usize,
    ) -> Result<(Vec<Run>, Vec<Outcome>)> {
        self.context.progress.begin("Reading", files.iter().map(File::bytes).sum(), Unit::Bytes);
        let slot = |(file, rank)| Slot {
            file,
            rank,
            state: Mutex::new(State::Waiting(None)),
            findings: Mutex::default(),
        };
        let slots: Vec<Slot> = files.iter().zip(first_rank..).map(slot).collect();
        let (turns, failure) = (Turns::default(), Failure::default());
        let workers = self.budget.decoders;
        let runs = self.context.map(workers, 0..workers, |worker| {
            Result::Ok(failure.keep(self.work(worker, &slots, &turns, &failure)))
        })?;
        failure.into_result()?;
        let outcomes = slots.into_iter().map(|slot| self.conclude(slot)).collect::<Result<_>>()?;
        Ok((runs.into_iter().flatten().flatten().collect(), outcomes))
    }

    fn work(
        &self,
        worker: usize,
        slots: &[Slot],
        turns: &Turns,
        failure: &Failure<StoreError>,
    ) -> Result<Vec<Run>> {
        let mut writer = RunWriter::new(self.context, self.budget);
        while let Some(index) = turns.take(worker, slots.len()) {
            self.request_ahead(slots, turns, index)?;
            while let Some((position, work)) = self.next_piece(&slots[index])? {
                self.context.check()?;
                if failure.happened() {
                    return Ok(Vec::new());
                }
                writer.push(self.decode(&slots[index], position, work)?)?;
            }
            self.write_rejects(&slots[index], 0)?;
            lock(&turns.begun).1.retain(|&open| open != index);
        }
        writer.finish()
    }

    /// Sends the first request for the next few objects, so that their latencies overlap.
    fn request_ahead(&self, slots: &[Slot], turns: &Turns, current: usize) -> Result<()> {
        let (mut requested, mut room) =
            (lock(&turns.requested), self.context.memory_limit as u64 / 16);
        for (index, slot) in slots.iter().enumerate().skip(current + 1).take(FILES_AHEAD) {
            let Some(left) = room.checked_sub(slot.file.bytes().unwrap_or(0).min(RANGE_BYTES))
            else {
                break;
            };
            room = left;
            if index < *requested {
                continue;
            }
            *requested = index + 1;
            if let Content::Log(source) = &slot.file.content
                && source.object().is_some_and(|object| !object.location.is_on_disk())
                && let Ok(mut state) = slot.state.try_lock()
                && let State::Waiting(bytes) = &mut *state
            {
                *bytes = Some(source.open()?);
            }
        }
        Ok(())
    }

    fn next_piece(&self, slot: &Slot) -> Result<Option<(u64, Work)>> {
        let mut state = lock(&slot.state);
        if let State::Waiting(bytes) = &mut *state {
            let (options, piece_bytes) = (&self.ingest.options, self.budget.piece_bytes);
            let bytes = bytes.take();
            *state = State::Done;
            *state = match Feed::open(self.context, slot.file, bytes, options, piece_bytes) {
                Ok(feed) => {
                    let mut findings = lock(&slot.findings);
                    (findings.format, findings.log_format) = (feed.format.clone(), feed.log_format);
                    (findings.cores, findings.nodes) = (feed.cores, feed.nodes);
                    State::Open(feed)
                }
                Err(StoreError::Log { error, .. }) if !slot.file.named && error.is_not_a_log() => {
                    State::Skipped(error.to_string())
                }
                Err(StoreError::Bundle { kind, .. }) if !slot.file.named => State::Skipped(
                    format!("it is a {kind} archive; unpack it to read what it holds"),
                ),
                Err(error) => return Err(error),
            };
        }
        let State::Open(feed) = &mut *state else { return Ok(None) };
        let piece = feed.pieces.next().transpose();
        if !matches!(piece, Ok(Some(_))) {
            *state = State::Done;
        }
        piece
    }

    fn decode(&self, slot: &Slot, position: u64, work: Work) -> Result<Rows> {
        let (records, rejects, tally) = work.decode();
        if position + records.num_rows() as u64 >= Place::MAX_POSITION {
            return Err(StoreError::Limit {
                what: slot.file.name(),
                limit: "4 TiB of text in one file",
            });
        }
        if let Some(reject) = rejects.iter().find(|reject| reject.spoils_the_rest()) {
            let error =
                LogError::Layout { reason: format!("line {}: {}", reject.line, reject.reason) };
            return Err(StoreError::Log { file: slot.file.name(), error });
        }
        if let Some(reject) = rejects.first().filter(|_| self.ingest.strict) {
            let (line, reason) = (reject.line, reject.reason.clone());
            return Err(StoreError::Strict { file: slot.file.name(), line, reason });
        }
        // From all rows, since it stands for the time of the dump.
        let latest = part::latest(&records);
        let selected = self.ingest.selection.apply(records)?;
        let batch = selected.rows;
        let (counts, clusters) = (PhaseCounts::of(&batch), part::clusters(&batch));
        let earliest = part::earliest(&batch);

        let mut found = lock(&slot.findings);
        found.counts = found.counts.plus(counts);
        found.outside += selected.outside;
        found.filtered += selected.filtered;
        found.earliest = found.earliest.into_iter().chain(earliest).min();
        found.latest = found.latest.max(latest);
        found.clusters.extend(clusters);
        found.columns.extend(Column::ALL.iter().filter(|&&column| batch.has(column)));
        found.tally.merge(&tally);
        found.rejected += rejects.len() as u64;
        found.first_rejects.extend(rejects.iter().take(REJECTS_SHOWN).cloned());
        found.first_rejects.sort_by_key(|reject| reject.line);
        found.first_rejects.truncate(REJECTS_SHOWN);
        found.held_bytes +=
            rejects.iter().map(|r| 64 + r.reason.len() + r.text.len()).sum::<usize>();
        found.held.extend(rejects);
        drop(found);
        self.write_rejects(slot, REJECT_BYTES)?;
        Ok(Rows::new(batch, Place::new(slot.rank, position)))
    }

    fn write_rejects(&self, slot: &Slot, above_bytes: usize) -> Result<()> {
        let mut found = lock(&slot.findings);
        if found.held_bytes > above_bytes {
            found.held_bytes = 0;
            let held = std::mem::take(&mut found.held);
            found.reject_files.push(rejects::write(self.transaction, &slot.file.name(), held)?);
        }
        Ok(())
    }

    fn conclude(&self, slot: Slot) -> Result<Outcome> {
        if let State::Skipped(why) = &*lock(&slot.state) {
            return Ok(Outcome::Skipped(why.clone()));
        }
        let found = std::mem::take(&mut *lock(&slot.findings));
        let read = found.counts.total() + found.outside + found.filtered;
        let others = found.tally.steps + found.tally.not_jobs;
        match found.first_rejects.first() {
            Some(first)
                if slot.file.named
                    && found.rejected > read
                    && (read == 0 || found.rejected > read + others) =>
            {
                Err(StoreError::MostlyRejected {
                    file: slot.file.name(),
                    format: found.format.clone(),
                    rejected: found.rejected,
                    records: found.rejected + read + others,
                    line: first.line,
                    reason: first.reason.clone(),
                })
            }
            _ => Ok(Outcome::Read(Box::new(found))),
        }
    }
}

impl Turns {
    /// The next file that nobody has begun or, failing that, one that is still open.
    fn take(&self, worker: usize, files: usize) -> Option<usize> {
        let (next, open) = &mut *lock(&self.begun);
        if *next < files {
            open.push(*next);
            *next += 1;
            return open.last().copied();
        }
        open.get(worker % open.len().max(1)).copied()
    }
}

/// A panic in another thread ends the run anyway, once that thread is joined.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
