//! Reads chosen columns of a Parquet file, fetching no others.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use object_store::{GetOptions, OBJECT_STORE_COALESCE_DEFAULT, coalesce_ranges};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::{Location, Result, StorageError};

/// Enough for the footer of a store's part, so that one request fetches it.
const FOOTER_BYTES: usize = 32 << 10;

/// A Parquet file whose footer has been read.
pub(crate) struct ParquetFile {
    location: Location,
    builder: ParquetRecordBatchStreamBuilder<Ranges>,
}

impl ParquetFile {
    /// With an `e_tag`, every request insists on that version of the file.
    pub(crate) fn open(location: &Location, size: u64, e_tag: Option<String>) -> Result<Self> {
        let ranges = Ranges { location: location.clone(), size, e_tag };
        let builder = location.wait(ParquetRecordBatchStreamBuilder::new(ranges));
        let builder = builder.map_err(|error| unreadable(location, error))?;
        Ok(Self { location: location.clone(), builder })
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        self.builder.schema()
    }

    pub(crate) fn rows(&self) -> u64 {
        self.builder.metadata().file_metadata().num_rows().max(0) as u64
    }

    /// The program that wrote it, as its footer says.
    pub(crate) fn created_by(&self) -> &str {
        self.builder.metadata().file_metadata().created_by().unwrap_or_default()
    }

    /// The top-level columns whose names `wanted` accepts, in the file's order.
    pub(crate) fn read<F: Fn(&str) -> bool>(
        self,
        wanted: F,
        batch_rows: usize,
    ) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let Self { location, builder } = self;
        let fields = builder.schema().fields().iter().enumerate();
        let columns = fields.filter(|(_, field)| wanted(field.name())).map(|(index, _)| index);
        let mask = ProjectionMask::roots(builder.parquet_schema(), columns);
        let stream = builder.with_projection(mask).with_batch_size(batch_rows).build();
        let mut stream = stream.map_err(|error| unreadable(&location, error))?;
        Ok(Box::new(std::iter::from_fn(move || {
            Some(location.wait(stream.next())?.map_err(|error| unreadable(&location, error)))
        })))
    }
}

fn unreadable(location: &Location, error: ParquetError) -> StorageError {
    match &error {
        ParquetError::External(inner) if let Some(inner) = inner.downcast_ref() => {
            location.error("read", inner)
        }
        _ => StorageError::failed("read", location, &error),
    }
}

/// Like Parquet's own reader for `object_store`, but able to pin a version by its ETag.
struct Ranges {
    location: Location,
    size: u64,
    e_tag: Option<String>,
}

impl Ranges {
    async fn fetch(&self, range: Range<u64>) -> object_store::Result<Bytes> {
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.e_tag.clone());
        self.location.object_store().get_opts(self.location.path(), options).await?.bytes().await
    }
}

impl AsyncFileReader for Ranges {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async move { Ok(self.fetch(range).await?) }.boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        // A request to S3 costs more than the bytes in a gap. A read from disk does not.
        let gap = self.location.on_disk().map_or(OBJECT_STORE_COALESCE_DEFAULT, |_| 0);
        async move { Ok(coalesce_ranges(&ranges, |range| self.fetch(range), gap).await?) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        let (size, reader) = (self.size, ParquetMetaDataReader::new());
        async move {
            let footer = reader.with_prefetch_hint(Some(FOOTER_BYTES)).load_and_finish(self, size);
            Ok(Arc::new(footer.await?))
        }
        .boxed()
    }
}
