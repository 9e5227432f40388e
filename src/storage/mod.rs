//! Files on disk and objects in S3, behind one blocking interface over `object_store`.
//!
//! Callers are plain threads that decode and encode. Requests run on a small runtime of their own,
//! so that busy threads never starve a connection. This module depends on nothing else in the crate.

mod address;
mod bundle;
mod checksum;
mod compression;
mod disk_listing;
mod error;
mod input;
mod location;
mod locator;
mod output_file;
mod parquet;
mod parquet_chunks;
mod parquet_reader;
mod read;
mod runtime;
mod s3;
mod s3_settings;
mod scratch;
mod staged;
mod text;
mod upload;
mod workbook;

pub(crate) use self::parquet::ParquetFile;
pub(crate) use address::{Address, ObjectAddress};
pub(crate) use bundle::{extract_members, is_bundle};
pub(crate) use checksum::{ChecksummedFile, split_parquet_name};
pub use compression::Packer;
pub(crate) use compression::{Unpacked, is_plain, unpack};
use error::Result;
pub use error::StorageError;
#[cfg(feature = "distributed")]
pub(crate) use error::cause;
pub(crate) use input::{Input, Source};
pub use location::Location;
pub(crate) use location::{Object, PendingPut, PendingRead};
pub use locator::Storage;
pub(crate) use output_file::CREATED_BY;
pub use output_file::{OutputFile, Signature};
pub(crate) use parquet_chunks::EncodedChunk;
pub(crate) use parquet_reader::ParquetReader;
pub(crate) use read::RANGE_BYTES;
use runtime::io_runtime;
pub(crate) use scratch::ScratchFolder;
pub use text::TextFile;
pub(crate) use text::decode_text;
pub use upload::{Existing, Upload};
