//! Sorted runs, cut into blocks that are held in memory, in a temporary file, or in a staged one.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::datatypes::UInt64Type;
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow::util::bit_util;
use serde::{Deserialize, Serialize};

use super::order::Sorted;
use super::{Budget, Key, Rows};
use crate::job;
use crate::storage::PendingRead;
use crate::store::staging::Staging;
use crate::store::{Context, Result, StoreError};

/// A spill file is left at this size, so that the disk is given back as a merge goes on.
const SPILL_FILE_BYTES: u64 = 512 << 20;
/// A spill this small stays in the system's cache, where compressing it only costs time. Past it
/// the disk's speed and room count, and LZ4 more than halves the bytes.
const RAW_SPILL_BYTES: u64 = 1 << 30;
/// Staged blocks that are requested before they are needed.
const READS_AHEAD: usize = 16;
const PLACE: &str = "place";

/// Blocks whose rows are in order from the first to the last.
pub(in crate::store) type Run = Vec<Block>;

/// A few thousand sorted rows. Only a staged block can be sent to another machine.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::store) struct Block {
    pub first: Key,
    pub last: Key,
    pub rows: usize,
    pub(super) bytes: usize,
    /// A bit for each row that is still wanted, if not all are.
    kept: Option<Vec<u8>>,
    content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
enum Content {
    Staged {
        file: u64,
        range: Range<u64>,
    },
    #[serde(skip)]
    Resident(Rows),
    #[serde(skip)]
    Spilled {
        file: Arc<Mutex<File>>,
        offset: u64,
        length: usize,
    },
}

impl Block {
    /// All of its rows, also those that have been dropped.
    pub(in crate::store) fn load(&self, context: &Context) -> Result<Rows> {
        self.receive(context, self.request(context))
    }

    /// Each of `blocks` with its rows. The requests for staged ones overlap.
    pub(in crate::store) fn load_each<B: Borrow<Self>>(
        blocks: impl Iterator<Item = B>,
        context: &Context,
    ) -> impl Iterator<Item = Result<(B, Rows)>> {
        let mut requests = blocks.map(|block| (block.borrow().request(context), block));
        let mut ahead = VecDeque::new();
        std::iter::from_fn(move || {
            ahead.extend(requests.by_ref().take(READS_AHEAD - ahead.len()));
            let (read, block) = ahead.pop_front()?;
            Some(block.borrow().receive(context, read).map(|rows| (block, rows)))
        })
    }

    fn request(&self, context: &Context) -> Option<PendingRead> {
        let Content::Staged { file, range } = &self.content else { return None };
        Some(context.staging.as_ref()?.request(*file, range.clone()))
    }

    fn receive(&self, context: &Context, read: Option<PendingRead>) -> Result<Rows> {
        match &self.content {
            Content::Staged { .. } => match context.staging.as_ref().zip(read) {
                Some((staging, read)) => decode(staging.receive(read)?.into()),
                None => Err(StoreError::Internal("a staged block is out of reach".to_owned())),
            },
            Content::Resident(rows) => Ok(rows.clone()),
            Content::Spilled { file, offset, length } => {
                let mut bytes = Vec::with_capacity(*length);
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(*offset))
                    .and_then(|_| (&*file).take(*length as u64).read_to_end(&mut bytes))
                    .map_err(|error| context.temp_error(error))?;
                drop(file);
                decode(bytes.into())
            }
        }
    }

    pub(in crate::store) fn drop_row(&mut self, row: usize) {
        let all = || vec![u8::MAX; self.rows.div_ceil(8)];
        bit_util::unset_bit(self.kept.get_or_insert_with(all), row);
    }

    /// Which rows have not been dropped.
    pub(in crate::store) fn kept(&self) -> BooleanBuffer {
        let all = || BooleanBuffer::new_set(self.rows);
        self.kept
            .as_ref()
            .map_or_else(all, |bits| BooleanBuffer::new(bits[..].into(), 0, self.rows))
    }

    fn new(rows: Rows, put: impl FnOnce(Rows, usize) -> Result<Content>) -> Result<Self> {
        let (count, bytes) = (rows.len(), rows.bytes());
        let (first, last) = (rows.keys()(0), rows.keys()(count - 1));
        Ok(Self { first, last, rows: count, bytes, kept: None, content: put(rows, bytes)? })
    }
}

/// Gathers the rows of one thread into runs.
pub(in crate::store) struct RunWriter<'a> {
    context: &'a Context,
    budget: &'a Budget,
    gathered: Vec<Rows>,
    gathered_bytes: usize,
    /// The file being filled, and its length.
    spill: Option<(Arc<Mutex<File>>, u64)>,
    buffer: Vec<u8>,
    runs: Vec<Run>,
}

impl<'a> RunWriter<'a> {
    /// What a batch costs beside its values, which matters when each file holds a few jobs.
    const BATCH_OVERHEAD: usize = 8 << 10;

    pub(in crate::store) fn new(context: &'a Context, budget: &'a Budget) -> Self {
        let (gathered, buffer, runs) = Default::default();
        Self { context, budget, gathered, gathered_bytes: 0, spill: None, buffer, runs }
    }

    pub(in crate::store) fn pool(context: &'a Context, budget: &'a Budget) -> WriterPool<'a> {
        WriterPool { context, budget, idle: Mutex::default() }
    }

    pub(in crate::store) fn push(&mut self, rows: Rows) -> Result<()> {
        self.gathered_bytes += rows.bytes() + Self::BATCH_OVERHEAD;
        self.gathered.push(rows);
        if self.gathered_bytes >= self.budget.run_bytes { self.end_run() } else { Ok(()) }
    }

    pub(in crate::store) fn finish(mut self) -> Result<Vec<Run>> {
        self.end_run()?;
        Ok(self.runs)
    }

    fn end_run(&mut self) -> Result<()> {
        let gathered = std::mem::take(&mut self.gathered);
        self.gathered_bytes = 0;
        let run = self.sort(&gathered)?;
        self.runs.extend((!run.is_empty()).then_some(run));
        Ok(())
    }

    /// Sorts `inputs` into one run.
    fn sort(&mut self, inputs: &[Rows]) -> Result<Run> {
        let sorted = Sorted::new(inputs);
        let row_bytes = inputs.iter().map(Rows::bytes).sum::<usize>() / sorted.len().max(1);
        let block_rows = self.budget.rows_in_part(row_bytes).div_ceil(Budget::BLOCKS_IN_PART);
        let chunks = sorted.chunks(block_rows)?;
        match &self.context.staging {
            Some(staging) => stage(staging, chunks),
            None => chunks.into_iter().map(|rows| self.block(rows)).collect(),
        }
    }

    fn block(&mut self, rows: Rows) -> Result<Block> {
        Block::new(rows, |rows, bytes| {
            let take = |left: usize| left.checked_sub(bytes + Self::BATCH_OVERHEAD);
            match self.budget.resident.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
                Ok(_) => Ok(Content::Resident(rows)),
                Err(_) => self.spill(&rows),
            }
        })
    }

    fn spill(&mut self, rows: &Rows) -> Result<Content> {
        self.buffer.clear();
        encode(rows, self.context.spilled_bytes() > RAW_SPILL_BYTES, &mut self.buffer)?;
        let (file, offset) = match self.spill.take() {
            Some((file, length)) if length < SPILL_FILE_BYTES => (file, length),
            _ => (Arc::new(Mutex::new(self.context.temp_file()?)), 0),
        };
        append(&file, offset, &self.buffer).map_err(|error| self.context.temp_error(error))?;
        self.context.count_spill(self.buffer.len());
        self.spill = Some((Arc::clone(&file), offset + self.buffer.len() as u64));
        Ok(Content::Spilled { file, offset, length: self.buffer.len() })
    }
}

/// Writers that pass from task to task, so that many short runs share a few spill files.
pub(in crate::store) struct WriterPool<'a> {
    context: &'a Context,
    budget: &'a Budget,
    idle: Mutex<Vec<RunWriter<'a>>>,
}

impl WriterPool<'_> {
    /// Sorts `inputs` into one run.
    pub(in crate::store) fn sort(&self, inputs: &[Rows]) -> Result<Run> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut writer = idle().pop().unwrap_or_else(|| RunWriter::new(self.context, self.budget));
        let run = writer.sort(inputs);
        idle().push(writer);
        run
    }
}

/// Writes a run as one staged file.
fn stage(staging: &Staging, chunks: Vec<Rows>) -> Result<Run> {
    let (mut content, mut ranges) = (Vec::new(), Vec::new());
    for rows in &chunks {
        let start = content.len() as u64;
        encode(rows, true, &mut content)?;
        ranges.push(start..content.len() as u64);
    }
    if chunks.is_empty() {
        return Ok(Run::new());
    }
    let file = staging.put(content)?;
    let block = |(rows, range)| Block::new(rows, |_, _| Ok(Content::Staged { file, range }));
    chunks.into_iter().zip(ranges).map(block).collect()
}

fn append(file: &Mutex<File>, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// Arrow IPC, of the columns that have any value.
fn encode(rows: &Rows, compress: bool, out: &mut Vec<u8>) -> Result<()> {
    let places: ArrayRef = Arc::new(UInt64Array::new(rows.places.clone(), None));
    let columns = rows.batch.schema_ref().fields().iter().zip(rows.batch.columns());
    let filled = columns.filter(|(_, column)| column.null_count() < column.len());
    let filled = filled.map(|(field, column)| (field.name().as_str(), Arc::clone(column)));
    let batch = RecordBatch::try_from_iter(filled.chain([(PLACE, places)]))?;
    let codec = compress.then_some(CompressionType::LZ4_FRAME);
    let options = IpcWriteOptions::default().try_with_compression(codec)?;
    let mut writer = StreamWriter::try_new_with_options(out, batch.schema_ref(), options)?;
    writer.write(&batch)?;
    Ok(writer.finish()?)
}

fn decode(mut bytes: Buffer) -> Result<Rows> {
    let cut = || StoreError::Internal("a spilled block is incomplete".to_owned());
    let filled = StreamDecoder::new().decode(&mut bytes)?.ok_or_else(cut)?;
    let places = filled.column_by_name(PLACE).ok_or_else(cut)?.as_primitive::<UInt64Type>();
    Ok(Rows { batch: job::widen(&filled)?, places: places.values().clone() })
}
