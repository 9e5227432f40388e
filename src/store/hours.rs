//! The `instance_hours` table of a priced store: what was billed in each hour, by type and pool.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;

use super::{Result, Store, StoreError, StoredFile, Transaction, writer_properties};
use crate::job::{self, Column};
use crate::storage::ParquetFile;

pub(crate) fn schema() -> SchemaRef {
    let hour = job::schema().field(Column::ArrivalTime as usize).clone().with_name("hour");
    let names = ["instance_type", "instance_family", "pool"].map(|name| (name, DataType::Utf8));
    let amounts = ["instance_hours", "core_hours", "cost"].map(|name| (name, DataType::Float64));
    let rest = names.into_iter().chain(amounts).map(|(name, kind)| Field::new(name, kind, false));
    Arc::new(Schema::new([hour].into_iter().chain(rest).collect::<Vec<_>>()))
}

impl Transaction {
    /// Writes the table, from batches that have its [`schema`].
    pub(crate) fn add_hours(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<StoredFile> {
        let properties = Some(writer_properties().build());
        let (mut writer, mut rows) = (ArrowWriter::try_new(Vec::new(), schema(), properties)?, 0);
        for batch in batches {
            let batch = batch?;
            rows += batch.num_rows() as u64;
            writer.write(&batch)?;
        }
        self.put(super::transaction::HOURS, "000000", writer.into_inner()?, rows)
    }
}

impl Store {
    /// The rows of the table as they were written, or none if the store is not priced.
    pub(crate) fn read_hours(&self) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let open = |file: &StoredFile| {
            let location = self.root.join(&file.path);
            let parquet = ParquetFile::open(&location, file.bytes, None)?;
            if parquet.schema().fields() != schema().fields() {
                let why = "its columns are not those of instance_hours".to_owned();
                return Err(StoreError::Damaged { file: location.to_string(), why });
            }
            Ok(parquet.read(|_| true, 16 << 10)?)
        };
        let batches = self.manifest.hours.as_ref().map(open).transpose()?;
        Ok(batches.into_iter().flatten().map(|batch| Ok(batch?)))
    }
}
