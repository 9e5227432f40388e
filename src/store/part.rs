//! One Parquet file of `records`: how it is encoded, described and read.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{max, min};
use arrow::datatypes::{
    DataType, Field, Float64Type, Int64Type, Schema, SchemaRef, TimestampMicrosecondType,
};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use serde::{Deserialize, Serialize};

use super::{Part, PhaseCounts, Result, StoreError, StoredFile};
use crate::job::{self, Column, JobBatch, Micros, state};
use crate::storage::{Location, ParquetFile};

/// What the footer of every Parquet file of ours names as its writer.
pub(crate) const CREATED_BY: &str = concat!("jobcast version ", env!("CARGO_PKG_VERSION"));
/// Rows in a batch that is read: few enough for its columns to stay in the processor's cache.
const BATCH_ROWS: usize = 16 << 10;
/// Values looked at to choose a column's encoding.
const SAMPLE: usize = 1024;

pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The columns that a simulated result adds to the job table.
pub(crate) struct Extra;

impl Extra {
    pub(crate) fn schema() -> SchemaRef {
        static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
            let jobs = job::schema();
            let start = jobs.field(Column::StartTime as usize).clone();
            let extra = [
                start.with_name("observed_start_time"),
                Field::new("reason", DataType::Utf8, true),
            ];
            let fields: Vec<_> = jobs.fields().iter().cloned().chain(extra.map(Arc::new)).collect();
            Arc::new(Schema::new(fields))
        });
        Arc::clone(&SCHEMA)
    }
}

/// A further column of a store, which its manifest names. It may hold nulls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ExtraColumn {
    pub name: String,
    pub kind: ExtraKind,
}

/// The kinds of column that the job table has too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ExtraKind {
    Text,
    Time,
    Real,
    Count,
    Flag,
}

impl ExtraColumn {
    pub(crate) fn new(name: &str, kind: ExtraKind) -> Self {
        Self { name: name.to_owned(), kind }
    }

    /// `schema`, followed by `columns`.
    pub(crate) fn append(schema: &Schema, columns: &[Self]) -> SchemaRef {
        let field = |column: &Self| {
            let like = match column.kind {
                ExtraKind::Text => Column::JobId,
                ExtraKind::Time => Column::StartTime,
                ExtraKind::Real => Column::Cores,
                ExtraKind::Count => Column::Nodes,
                ExtraKind::Flag => Column::Exclusive,
            };
            Arc::new(job::schema().field(like as usize).clone().with_name(&column.name))
        };
        let fields = schema.fields().iter().cloned().chain(columns.iter().map(field));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }
}

/// The settings of any Parquet file that we write.
pub(crate) fn writer_properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_created_by(CREATED_BY.to_owned())
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
}

/// Encodes sorted rows, of which there is at least one, as a file of one row group.
pub(super) fn encode(rows: &[RecordBatch]) -> Result<Vec<u8>> {
    let schema = rows[0].schema();
    let sorted_by = SortingColumn {
        column_idx: Column::ArrivalTime as i32,
        descending: false,
        nulls_first: false,
    };
    let mut properties = writer_properties()
        .set_sorting_columns(Some(vec![sorted_by]))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_write_batch_size(BATCH_ROWS)
        .set_data_page_row_count_limit(2 * BATCH_ROWS);
    for (field, sample) in schema.fields().iter().zip(rows[rows.len() / 2].columns()) {
        if let Some(encoding) = direct_encoding(sample) {
            properties = properties
                .set_column_dictionary_enabled(field.name().as_str().into(), false)
                .set_column_encoding(field.name().as_str().into(), encoding);
        }
    }
    // Parquet's own types say all there is to say, so Arrow's copy of the schema is left out.
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema, options)?;
    rows.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner()?)
}

/// The encoding of a column whose values mostly differ, or `None` where a dictionary pays.
///
/// Left alone, the writer builds a dictionary for every column and gives up only at a megabyte,
/// which for a part is at its end.
fn direct_encoding(column: &ArrayRef) -> Option<Encoding> {
    fn varied<T: std::hash::Hash + Eq>(values: impl Iterator<Item = Option<T>>) -> bool {
        let sample: Vec<T> = values.take(SAMPLE).flatten().collect();
        let distinct: foldhash::HashSet<&T> = sample.iter().collect();
        distinct.len() * 4 > sample.len() * 3
    }
    match column.data_type() {
        // Steps of a sorted column are few, and compress. Others are multiples of a million, which
        // packing into bits hides from zstd.
        DataType::Timestamp(..) => {
            let times = column.as_primitive::<TimestampMicrosecondType>().values();
            Some(if times.is_sorted() { Encoding::DELTA_BINARY_PACKED } else { Encoding::PLAIN })
        }
        DataType::Int64 if varied(column.as_primitive::<Int64Type>().iter()) => {
            Some(Encoding::DELTA_BINARY_PACKED)
        }
        DataType::Float64 => {
            let bits = column.as_primitive::<Float64Type>().iter().map(|x| x.map(f64::to_bits));
            varied(bits).then_some(Encoding::PLAIN)
        }
        DataType::Utf8 if varied(column.as_string::<i32>().iter()) => Some(Encoding::PLAIN),
        _ => None,
    }
}

/// The manifest's entry for `file`, which holds `rows`.
pub(super) fn describe(file: StoredFile, rows: &[RecordBatch]) -> Part {
    let least = |column| rows.iter().filter_map(move |batch| min(batch.times(column))).min();
    let greatest = |column| rows.iter().filter_map(move |batch| max(batch.times(column))).max();
    let first_arrival = least(Column::ArrivalTime).unwrap_or_default();
    let states = rows.iter().filter(|batch| batch.has(Column::State));
    let states = states.flat_map(|batch| batch.texts(Column::State).iter().flatten());
    let filled = Column::ALL.iter().filter(|&&column| rows.iter().any(|batch| batch.has(column)));
    Part {
        file,
        counts: rows.iter().map(PhaseCounts::of).fold(PhaseCounts::default(), PhaseCounts::plus),
        continued: states.filter(|word| state::may_continue(word)).count() as u64,
        first_arrival,
        last_arrival: greatest(Column::ArrivalTime).unwrap_or_default(),
        earliest: rows.iter().filter_map(earliest).min().unwrap_or(first_arrival),
        latest: rows.iter().filter_map(latest).max().unwrap_or(first_arrival),
        clusters: rows.iter().flat_map(clusters).collect(),
        columns: filled.map(|column| column.name().to_owned()).collect(),
    }
}

pub(super) fn earliest(batch: &RecordBatch) -> Option<Micros> {
    [Column::SubmitTime, Column::ArrivalTime].into_iter().filter_map(|c| min(batch.times(c))).min()
}

/// The latest instant that has really passed. An eligible time can lie in the future.
pub(super) fn latest(batch: &RecordBatch) -> Option<Micros> {
    [Column::SubmitTime, Column::StartTime, Column::EndTime, Column::AsOfTime]
        .into_iter()
        .filter_map(|column| max(batch.times(column)))
        .max()
}

pub(super) fn clusters(batch: &RecordBatch) -> BTreeSet<Option<String>> {
    if !batch.has(Column::Cluster) {
        return (batch.num_rows() > 0).then_some(None).into_iter().collect();
    }
    let (mut names, mut last) = (BTreeSet::new(), None);
    for name in batch.texts(Column::Cluster) {
        if last.replace(name) != Some(name) {
            names.insert(name);
        }
    }
    names.into_iter().map(|name| name.map(str::to_owned)).collect()
}

/// Batches with the job table's schema, in which only `columns` are read.
pub(super) fn read(root: &Location, part: &Part, columns: &[Column]) -> Batches {
    let mut wanted: HashSet<&str> =
        columns.iter().filter(|&&column| part.has(column)).map(|column| column.name()).collect();
    wanted.insert(Column::ArrivalTime.name());
    if part.counts.ran < part.file.rows {
        wanted.insert(Column::Phase.name());
    }
    let file = root.join(&part.file.path);
    let batches = ParquetFile::open(&file, part.file.bytes, None)
        .and_then(|parquet| parquet.read(|name| wanted.contains(name), BATCH_ROWS));
    match batches {
        Err(error) => Box::new(std::iter::once(Err(error.into()))),
        Ok(batches) => Box::new(batches.map(move |batch| {
            job::widen(&batch?).map_err(|error| StoreError::Damaged {
                file: file.to_string(),
                why: error.to_string(),
            })
        })),
    }
}
