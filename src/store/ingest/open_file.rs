//! One opened file, as a sequence of pieces that any thread can decode.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::file::{FileReading, InputContent, InputFile};
use crate::job::{Column, JobBatch, at};
use crate::logs::{DecodedRows, Decoder, LogError, LogOptions, Piece, TableDecoder};
use crate::runtime::{Progress, Runtime};
use crate::storage::{Object, ParquetFile, StorageError};
use crate::store::source::{UnendedLine, current_logs, only};
use crate::store::{Result, Store, StoreError};
use crate::{job, logs, storage};

/// Rows of a Parquet table that are decoded at a time.
const TABLE_ROWS: usize = 16 << 10;

pub(super) type RawReader = Box<dyn Read + Send>;

pub(super) struct OpenFile {
    pub format: String,
    /// The scheduler's format, if it is a log.
    pub log_format: Option<logs::Format>,
    pub cores: Option<f64>,
    pub nodes: Option<u64>,
    /// The options that it is read with.
    pub options: LogOptions,
    /// Each piece with its position, which is past those of all rows before it.
    pub pieces: Box<dyn Iterator<Item = Result<(u64, UndecodedPiece)>> + Send>,
}

pub(super) enum UndecodedPiece {
    Text(Arc<Decoder>, Piece),
    Table(Arc<TableDecoder>, RecordBatch, u64),
    Stored(RecordBatch),
}

impl UndecodedPiece {
    pub(super) fn decode(&self) -> DecodedRows {
        match self {
            Self::Text(decoder, piece) => decoder.decode(piece),
            Self::Table(decoder, batch, first_row) => decoder.decode(batch, *first_row),
            Self::Stored(records) => DecodedRows::of(records.clone()),
        }
    }

    /// The log's last line, if it is in this piece, has no line end, and `rows` are decoded from it.
    pub(super) fn unended_line(&self, rows: &RecordBatch) -> Option<UnendedLine> {
        let Self::Text(decoder, piece) = self else { return None };
        let ((offset, line), last) =
            (decoder.unended_line(piece)?, rows.num_rows().checked_sub(1)?);
        Some(UnendedLine {
            offset,
            bytes: line.len(),
            checksum: crc32fast::hash(line),
            job_id: at(rows.texts(Column::JobId), last).map(str::to_owned),
            arrival: rows.times(Column::ArrivalTime).value(last),
        })
    }

    /// Whether it has a longer form of `line`.
    pub(super) fn continues(&self, line: &UnendedLine) -> bool {
        matches!(self, Self::Text(_, piece)
            if piece.bytes_from(line.offset).is_some_and(|text| line.is_continued_in(text)))
    }
}

impl OpenFile {
    /// Opens `file`, whose `bytes` may have been requested already.
    pub(super) fn open(
        runtime: &Runtime,
        file: &InputFile,
        bytes: Option<RawReader>,
        piece_bytes: usize,
    ) -> Result<Self> {
        let source = match &file.content {
            InputContent::Store(store) => return Ok(Self::of_store(runtime, store)),
            InputContent::Batches { cores, batches, .. } => {
                let batches = batches.lock().take();
                let batches = batches.into_iter().flatten().map(|batch| Ok(job::widen(&batch?)?));
                let pieces =
                    numbered(runtime, batches, 0.0, |batch, _| UndecodedPiece::Stored(batch));
                return Ok(Self { cores: *cores, ..Self::new("batches", pieces) });
            }
            InputContent::Log(source) => source,
        };
        let name = file.name();
        let bytes = bytes.map_or_else(|| source.open(), Ok)?;
        let bytes = Box::new(ProgressReader(bytes, Arc::clone(&runtime.progress)));
        match storage::unpack(bytes).map_err(|error| log_error(&name, LogError::Io(error)))? {
            storage::Unpacked::Bundle(kind, _) => Err(StoreError::Bundle { file: name, kind }),
            storage::Unpacked::Parquet => match source.object() {
                Some(object) => Self::of_table(runtime, object, &file.reading),
                None => Err(StoreError::PipedParquet { file: name }),
            },
            storage::Unpacked::Stream(text) => {
                let FileReading { options, preferred, share, .. } = &file.reading;
                let (Range { start, end }, piece_bytes) = match share {
                    Some(share) => (share.offsets.clone(), share.piece_bytes),
                    None => (0..u64::MAX, piece_bytes),
                };
                let opened = logs::open_as_one_of(text, options, preferred, piece_bytes);
                let (decoder, pieces) = opened.map_err(|error| log_error(&name, error))?;
                let (format, machine) = (decoder.format(), decoder.machine());
                let (options, decoder) = (decoder.given_options().clone(), Arc::new(decoder));
                let is_before = |offset: u64| {
                    move |piece: &std::result::Result<Piece, LogError>| {
                        piece.as_ref().is_ok_and(|it| it.offset() < offset)
                    }
                };
                let pieces = pieces.skip_while(is_before(start));
                let pieces = pieces.take_while(move |it| it.is_err() || is_before(end)(it));
                let pieces = pieces.map(move |piece| match piece {
                    Ok(piece) => {
                        Ok((piece.offset(), UndecodedPiece::Text(Arc::clone(&decoder), piece)))
                    }
                    Err(error) => Err(log_error(&name, error)),
                });
                Ok(Self {
                    log_format: Some(format),
                    cores: machine.cores,
                    nodes: machine.nodes,
                    options,
                    ..Self::new(format.name(), pieces)
                })
            }
        }
    }

    fn new(
        format: &str,
        pieces: impl Iterator<Item = Result<(u64, UndecodedPiece)>> + Send + 'static,
    ) -> Self {
        let (format, pieces) = (format.to_owned(), Box::new(pieces));
        Self {
            format,
            log_format: None,
            cores: None,
            nodes: None,
            options: LogOptions::default(),
            pieces,
        }
    }

    fn of_table(runtime: &Runtime, file: &Object, reading: &FileReading) -> Result<Self> {
        let table = ParquetFile::open(&file.location, file.meta.size, file.meta.e_tag.clone())?;
        let open = |options: &LogOptions| {
            TableDecoder::new(table.schema(), options).map(|it| (Arc::new(it), options.clone()))
        };
        let preferred = reading.preferred.iter().find(|(format, _)| format == "parquet");
        let opened = preferred.and_then(|(_, options)| open(options).ok());
        let (decoder, options) = opened
            .map_or_else(|| open(&reading.options), Ok)
            .map_err(|error| log_error(&file.location.to_string(), error))?;
        let row_bytes = file.meta.size as f64 / table.rows().max(1) as f64;
        let batches = table.read(|_| true, TABLE_ROWS)?.map(|batch| Ok(batch?));
        let work =
            move |batch, first_row| UndecodedPiece::Table(Arc::clone(&decoder), batch, first_row);
        Ok(Self { options, ..Self::new("parquet", numbered(runtime, batches, row_bytes, work)) })
    }

    fn of_store(runtime: &Runtime, store: &Store) -> Self {
        let bytes: u64 = store.parts().iter().map(|part| part.file.bytes).sum();
        let row_bytes = bytes as f64 / store.counts().total().max(1) as f64;
        let owned = store.clone();
        let batches =
            (0..store.parts().len()).flat_map(move |n| owned.read(&owned.parts()[n], Column::ALL));
        let pieces =
            numbered(runtime, batches, row_bytes, |batch, _| UndecodedPiece::Stored(batch));
        let labels = current_logs(&store.manifest.sources).into_iter().map(|log| log.label());
        let cluster_name = only(labels).flatten().map(str::to_owned);
        let options =
            LogOptions { cluster_name, timezone: store.timezone(), ..LogOptions::default() };
        Self { cores: store.stated_cores(), options, ..Self::new("store", pieces) }
    }
}

/// Gives each batch the number of its first row, and reports `row_bytes` of progress for each row.
fn numbered<B, W>(
    runtime: &Runtime,
    batches: B,
    row_bytes: f64,
    work: W,
) -> impl Iterator<Item = Result<(u64, UndecodedPiece)>> + use<B, W>
where
    B: Iterator<Item = Result<RecordBatch>>,
    W: Fn(RecordBatch, u64) -> UndecodedPiece,
{
    let (progress, mut rows) = (Arc::clone(&runtime.progress), 0);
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

struct ProgressReader(RawReader, Arc<dyn Progress>);

impl Read for ProgressReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.advance(count as u64))
    }
}
