//! Decodes all files into sorted runs, on all threads.
//!
//! Each thread takes a file of its own while unopened files remain, so that many compressed files
//! are decompressed in parallel. After that, threads share the files that are still open, so one
//! large file can use all of them.

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::early::EarlyWriter;
use super::file::{InputContent, InputFile};
use super::file_summary::{FileOutcome, FileSummary};
use super::open_file::{OpenFile, RawReader, UndecodedPiece};
use crate::job::{self, Column};
use crate::logs::{DecodedRows, Reject};
use crate::runtime::{FirstError, Runtime, Stage, Unit};
use crate::storage::RANGE_BYTES;
use crate::store::identity::IDENTITY_COLUMNS;
use crate::store::sort::{InputPosition, PositionedRows, RunWriter, SortConfig, SortedRun};
use crate::store::source::{SourceId, UnendedLine};
use crate::store::{Result, Selection, SkipReason, StoreError, Transaction};

/// Objects in S3 whose first request is sent ahead of their turn.
const FILES_AHEAD: usize = 48;
/// Bytes of one file's rejects that are held before they are written.
const REJECT_BYTES: usize = 4 << 20;

/// What the decoding of all files depends on.
pub(crate) struct DecodeSettings {
    pub selection: Selection,
    pub strict: bool,
    /// Whether the ids and times of rows that the selection leaves out are needed, to find the live
    /// rows that they end. They then come in blocks whose rows are all dropped.
    pub keeps_unselected_ends: bool,
    /// Last lines of earlier logs, which these files may continue.
    pub unended_lines: Vec<(SourceId, UnendedLine)>,
}

/// One thread's runs.
struct RunWriters<'a> {
    selected: RunWriter<'a>,
    unselected: RunWriter<'a>,
}

impl RunWriters<'_> {
    fn finish(self) -> Result<Vec<SortedRun>> {
        let mut unselected = self.unselected.finish()?;
        unselected.iter_mut().flatten().for_each(|block| block.drop_all_rows());
        Ok(self.selected.finish()?.into_iter().chain(unselected).collect())
    }
}

enum FileState {
    Waiting(Option<RawReader>),
    Open(OpenFile),
    Skipped(SkipReason),
    Done,
}

struct FileSlot<'a> {
    file: &'a InputFile,
    rank: usize,
    state: Mutex<FileState>,
    summary: Mutex<FileSummary>,
}

/// Which files have been begun, and which requested.
#[derive(Default)]
struct FileQueue {
    /// The first file not yet begun, and those before it that are still open.
    begun: Mutex<(usize, Vec<usize>)>,
    /// The first file not yet requested.
    requested: Mutex<usize>,
}

pub(super) struct FileDecoder<'a, 'e> {
    pub settings: &'a DecodeSettings,
    pub runtime: &'a Runtime,
    pub config: &'a SortConfig,
    pub transaction: &'a Transaction,
    /// If set, it gets the selected rows, and only those that are late for it go into runs.
    pub early: Option<&'a EarlyWriter<'e>>,
}

impl FileDecoder<'_, '_> {
    pub(super) fn run(
        &self,
        files: &[InputFile],
        first_rank: usize,
    ) -> Result<(Vec<SortedRun>, Vec<FileOutcome>)> {
        self.runtime.progress.begin(
            Stage::Reading,
            files.iter().map(InputFile::bytes).sum(),
            Unit::Bytes,
        );
        let slot = |(file, rank)| FileSlot {
            file,
            rank,
            state: Mutex::new(FileState::Waiting(None)),
            summary: Mutex::default(),
        };
        let slots: Vec<FileSlot> = files.iter().zip(first_rank..).map(slot).collect();
        let (queue, failure) = (FileQueue::default(), FirstError::default());
        let workers = self.config.decoders;
        let runs = self.runtime.map(workers, 0..workers, |worker| {
            Result::Ok(failure.record(self.work(worker, &slots, &queue, &failure)))
        })?;
        failure.into_result()?;
        let mut writers = self.writers();
        let outcomes = slots.iter().map(|slot| self.finish_file(slot, &mut writers));
        let outcomes = outcomes.collect::<Result<_>>()?;
        Ok((runs.into_iter().flatten().flatten().chain(writers.finish()?).collect(), outcomes))
    }

    fn writers(&self) -> RunWriters<'_> {
        let writer = || RunWriter::new(self.runtime, self.config);
        RunWriters { selected: writer(), unselected: writer() }
    }

    fn work(
        &self,
        worker: usize,
        slots: &[FileSlot],
        queue: &FileQueue,
        failure: &FirstError<StoreError>,
    ) -> Result<Vec<SortedRun>> {
        let mut writers = self.writers();
        while let Some(index) = queue.take(worker, slots.len()) {
            self.request_ahead(slots, queue, index)?;
            while let Some((position, work)) = self.next_piece(&slots[index])? {
                self.runtime.check_interrupt()?;
                if failure.is_set() {
                    return Ok(Vec::new());
                }
                self.decode(&slots[index], position, work, &mut writers)?;
            }
            slots[index].summary.lock().write_rejects(self.transaction, slots[index].file, 0)?;
            queue.begun.lock().1.retain(|&open| open != index);
        }
        writers.finish()
    }

    /// Sends the first request for the next few objects, so that their latencies overlap.
    fn request_ahead(&self, slots: &[FileSlot], queue: &FileQueue, current: usize) -> Result<()> {
        let (mut requested, mut room) =
            (queue.requested.lock(), self.runtime.memory_limit as u64 / 16);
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
            if let InputContent::Log(source) = &slot.file.content
                && source.object().is_some_and(|object| !object.location.is_on_disk())
                && let Some(mut state) = slot.state.try_lock()
                && let FileState::Waiting(bytes) = &mut *state
            {
                *bytes = Some(source.open()?);
            }
        }
        Ok(())
    }

    fn next_piece(&self, slot: &FileSlot) -> Result<Option<(u64, UndecodedPiece)>> {
        let mut state = slot.state.lock();
        if let FileState::Waiting(bytes) = &mut *state {
            let bytes = bytes.take();
            *state = FileState::Done;
            *state = match OpenFile::open(self.runtime, slot.file, bytes, self.config.piece_bytes) {
                Ok(opened) => {
                    let mut summary = slot.summary.lock();
                    (summary.format, summary.log_format) =
                        (opened.format.clone(), opened.log_format);
                    (summary.cores, summary.nodes) = (opened.cores, opened.nodes);
                    summary.options = opened.options.to_map();
                    FileState::Open(opened)
                }
                Err(error @ (StoreError::Log { .. } | StoreError::Bundle { .. }))
                    if self.settings.strict =>
                {
                    return Err(error);
                }
                Err(StoreError::Log { error, .. })
                    if !slot.file.named
                        && let Some(reason) = SkipReason::from_log_error(&error) =>
                {
                    FileState::Skipped(reason)
                }
                Err(StoreError::Bundle { kind, .. }) if !slot.file.named => {
                    FileState::Skipped(SkipReason::Archive { kind: kind.to_owned() })
                }
                Err(error) => return Err(error),
            };
        }
        let FileState::Open(opened) = &mut *state else { return Ok(None) };
        let piece = opened.pieces.next().transpose();
        if !matches!(piece, Ok(Some(_))) {
            *state = FileState::Done;
        }
        piece
    }

    fn decode(
        &self,
        slot: &FileSlot,
        position: u64,
        work: UndecodedPiece,
        writers: &mut RunWriters,
    ) -> Result<()> {
        let DecodedRows { records, rejects, counts, outliers } = work.decode();
        if position + records.num_rows() as u64 >= InputPosition::MAX_POSITION {
            return Err(StoreError::Limit {
                what: slot.file.name(),
                limit: "4 TiB of text in one file",
            });
        }
        self.add_rejects(slot, rejects, REJECT_BYTES)?;
        let unended_line = work.unended_line(&records);
        let continued = self.settings.unended_lines.iter().filter(|(_, line)| work.continues(line));
        let continued = Vec::from_iter(continued.map(|&(source, _)| source));
        drop(work);
        let sources = vec![slot.file.reading.source; records.num_rows()].into();
        let rows = PositionedRows::new(records, sources, InputPosition::new(slot.rank, position));

        let mut found = slot.summary.lock();
        found.log_counts.merge(&counts);
        found.unended_line = found.unended_line.take().or(unended_line);
        found.continued.extend(continued);
        let rows = found.hold(rows, outliers)?;
        drop(found);
        self.add_rows(slot, rows, writers)
    }

    fn add_rows(
        &self,
        slot: &FileSlot,
        mut rows: PositionedRows,
        writers: &mut RunWriters,
    ) -> Result<()> {
        slot.summary.lock().add_facts(&rows.batch);
        let (all, mut outside) = (rows.len(), 0);
        if !self.settings.selection.is_everything() {
            let kept;
            (kept, outside) = self.settings.selection.test(&rows.batch)?;
            if self.settings.keeps_unselected_ends {
                writers.unselected.push(ids_and_times(&rows, !&kept)?)?;
            }
            rows = rows.filter(&BooleanArray::new(kept, None))?;
        }
        let mut found = slot.summary.lock();
        found.outside += outside;
        found.filtered += (all - rows.len()) as u64 - outside;
        found.add_rows(&rows.batch);
        let (facts, is_scheduler_log) = (found.facts(), found.is_scheduler_log());
        drop(found);
        let late = match self.early {
            Some(early) => early.push(rows, (slot.rank, facts), is_scheduler_log)?,
            None => Some(rows),
        };
        late.map_or(Ok(()), |rows| writers.selected.push(rows))
    }

    fn add_rejects(&self, slot: &FileSlot, rejects: Vec<Reject>, held_bytes: usize) -> Result<()> {
        if let Some(error) = rejects.iter().find_map(Reject::fatal_error) {
            return Err(StoreError::Log { file: slot.file.name(), error });
        }
        if let Some(reject) = rejects.first().filter(|_| self.settings.strict) {
            let (line, reason) = (reject.line, Box::new(reject.reason.clone()));
            return Err(StoreError::Strict { file: slot.file.name(), line, reason });
        }
        let mut found = slot.summary.lock();
        found.add_rejects(rejects);
        found.write_rejects(self.transaction, slot.file, held_bytes)
    }

    fn finish_file(&self, slot: &FileSlot, writers: &mut RunWriters) -> Result<FileOutcome> {
        if let FileState::Skipped(reason) = &*slot.state.lock() {
            return Ok(FileOutcome::Skipped(reason.clone()));
        }
        let is_whole = slot.file.reading.share.is_none();
        let (held, mistakes) = slot.summary.lock().release(is_whole)?;
        held.into_iter().try_for_each(|rows| self.add_rows(slot, rows, writers))?;
        self.add_rejects(slot, mistakes, 0)?;
        let summary = std::mem::take(&mut *slot.summary.lock());
        if is_whole { summary.finish(slot.file) } else { Ok(FileOutcome::Read(Box::new(summary))) }
    }
}

/// The `chosen` rows, with only the columns that show which attempt each is and when it ended.
fn ids_and_times(rows: &PositionedRows, chosen: BooleanBuffer) -> Result<PositionedRows> {
    let columns = [Column::ArrivalTime, Column::Phase, Column::EndTime].into_iter();
    let columns = Vec::from_iter(columns.chain(IDENTITY_COLUMNS).map(|column| column as usize));
    let mut narrow = rows.clone();
    narrow.batch = job::widen(&rows.batch.project(&columns)?)?;
    narrow.filter(&BooleanArray::new(chosen, None))
}

impl FileQueue {
    /// The next file that nobody has begun or, failing that, one that is still open.
    fn take(&self, worker: usize, files: usize) -> Option<usize> {
        let (next, open) = &mut *self.begun.lock();
        if *next < files {
            open.push(*next);
            *next += 1;
            return open.last().copied();
        }
        open.get(worker % open.len().max(1)).copied()
    }
}
