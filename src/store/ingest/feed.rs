//! One opened file, as a sequence of pieces that any thread can decode.

use std::io::{self, Read};
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::sources::{Content, File};
use crate::job::{self, Column};
use crate::logs::{self, Decoded, Decoder, LogError, LogOptions, Piece, TableDecoder};
use crate::storage::{self, Object, ParquetFile, StorageError};
use crate::store::{Context, Progress, Result, Store, StoreError};

/// Rows of a Parquet table that are decoded at a time.
const TABLE_ROWS: usize = 16 << 10;

pub(super) type Bytes = Box<dyn Read + Send>;

pub(super) struct Feed {
    pub format: String,
    /// The scheduler's format, if it is a log.
    pub log_format: Option<logs::Format>,
    pub cores: Option<f64>,
    pub nodes: Option<u64>,
    /// Each piece with its position, which is past those of all rows before it.
    pub pieces: Box<dyn Iterator<Item = Result<(u64, Work)>> + Send>,
}

pub(super) enum Work {
    Text(Arc<Decoder>, Piece),
    Table(Arc<TableDecoder>, RecordBatch, u64),
    Stored(RecordBatch),
}

impl Work {
    pub(super) fn decode(self) -> (RecordBatch, Vec<logs::Reject>, logs::Tally) {
        let Decoded { records, rejects, tally, .. } = match self {
            Self::Text(decoder, piece) => decoder.decode(&piece),
            Self::Table(decoder, batch, first_row) => decoder.decode(&batch, first_row),
            Self::Stored(records) => return (records, Vec::new(), logs::Tally::default()),
        };
        (records, rejects, tally)
    }
}

impl Feed {
    /// Opens `file`, whose `bytes` may have been requested already.
    pub(super) fn open(
        context: &Context,
        file: &File,
        bytes: Option<Bytes>,
        options: &LogOptions,
        piece_bytes: usize,
    ) -> Result<Self> {
        let source = match &file.content {
            Content::Store(store) => return Ok(Self::of_store(context, store)),
            Content::Batches { cores, batches, .. } => {
                let batches = batches.lock().ok().and_then(|mut batches| batches.take());
                let batches = batches.into_iter().flatten().map(|batch| Ok(job::widen(&batch)?));
                let pieces = numbered(context, batches, 0.0, |batch, _| Work::Stored(batch));
                return Ok(Self { cores: *cores, ..Self::new("batches", pieces) });
            }
            Content::Log(source) => source,
        };
        let name = file.name();
        let bytes = bytes.map_or_else(|| source.open(), Ok)?;
        let bytes = Box::new(Counted(bytes, Arc::clone(&context.progress)));
        match storage::unpack(bytes).map_err(|error| log_error(&name, LogError::Io(error)))? {
            storage::Content::Bundle(kind) => Err(StoreError::Bundle { file: name, kind }),
            storage::Content::Parquet => match source.object() {
                Some(object) => Self::of_table(context, object, options),
                None => Err(StoreError::PipedParquet { file: name }),
            },
            storage::Content::Stream(text) => {
                let opened = logs::open(text, options, piece_bytes);
                let (decoder, pieces) = opened.map_err(|error| log_error(&name, error))?;
                let (format, machine) = (decoder.format(), decoder.machine());
                let decoder = Arc::new(decoder);
                let pieces = pieces.map(move |piece| match piece {
                    Ok(piece) => Ok((piece.offset(), Work::Text(Arc::clone(&decoder), piece))),
                    Err(error) => Err(log_error(&name, error)),
                });
                Ok(Self {
                    log_format: Some(format),
                    cores: machine.cores,
                    nodes: machine.nodes,
                    ..Self::new(format.name(), pieces)
                })
            }
        }
    }

    fn new(
        format: &str,
        pieces: impl Iterator<Item = Result<(u64, Work)>> + Send + 'static,
    ) -> Self {
        let (format, pieces) = (format.to_owned(), Box::new(pieces));
        Self { format, log_format: None, cores: None, nodes: None, pieces }
    }

    fn of_table(context: &Context, file: &Object, options: &LogOptions) -> Result<Self> {
        let table = ParquetFile::open(&file.location, file.meta.size, file.meta.e_tag.clone())?;
        let decoder = TableDecoder::new(table.schema(), options);
        let decoder =
            Arc::new(decoder.map_err(|error| log_error(&file.location.to_string(), error))?);
        let row_bytes = file.meta.size as f64 / table.rows().max(1) as f64;
        let batches = table.read(|_| true, TABLE_ROWS)?.map(|batch| Ok(batch?));
        let work = move |batch, first_row| Work::Table(Arc::clone(&decoder), batch, first_row);
        Ok(Self::new("parquet", numbered(context, batches, row_bytes, work)))
    }

    fn of_store(context: &Context, store: &Store) -> Self {
        let bytes: u64 = store.parts().iter().map(|part| part.file.bytes).sum();
        let row_bytes = bytes as f64 / store.counts().total().max(1) as f64;
        let owned = store.clone();
        let batches =
            (0..store.parts().len()).flat_map(move |n| owned.read(&owned.parts()[n], Column::ALL));
        let pieces = numbered(context, batches, row_bytes, |batch, _| Work::Stored(batch));
        Self { cores: store.stated_cores(), ..Self::new("store", pieces) }
    }
}

/// Gives each batch the number of its first row, and reports it as so many bytes read.
fn numbered<B, W>(
    context: &Context,
    batches: B,
    row_bytes: f64,
    work: W,
) -> impl Iterator<Item = Result<(u64, Work)>> + use<B, W>
where
    B: Iterator<Item = Result<RecordBatch>>,
    W: Fn(RecordBatch, u64) -> Work,
{
    let (progress, mut rows) = (Arc::clone(&context.progress), 0);
    batches.map(move |batch| {
        let (batch, first_row) = (batch?, rows);
        rows += batch.num_rows() as u64;
        progress.advance((batch.num_rows() as f64 * row_bytes) as u64);
        Ok((first_row, work(batch, first_row)))
    })
}

/// Names the file, unless the error is the storage's own and does so already.
fn log_error(file: &str, error: LogError) -> StoreError {
    let error = match error {
        LogError::Io(error) => match error.downcast::<StorageError>() {
            Ok(error) => return error.into(),
            Err(error) => LogError::Io(error),
        },
        error => error,
    };
    StoreError::Log { file: file.to_owned(), error }
}

struct Counted(Bytes, Arc<dyn Progress>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.advance(count as u64))
    }
}
