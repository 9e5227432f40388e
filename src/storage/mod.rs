//! Files on disk and objects in S3, behind one blocking interface over `object_store`.
//!
//! Callers are plain threads that decode and encode. Requests run on a small runtime of their own,
//! so that busy threads never starve a connection. This module depends on nothing else in the crate.

mod address;
mod compression;
mod error;
mod input;
mod location;
mod parquet;
mod read;
mod s3;
mod scratch;
mod upload;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use tokio::runtime::Runtime;

pub(crate) use self::parquet::ParquetFile;
pub(crate) use address::{Address, ObjectAddress};
pub use compression::Packer;
pub(crate) use compression::{Content, unpack};
pub use error::StorageError;
#[cfg(feature = "distributed")]
pub(crate) use error::cause;
pub(crate) use input::{Input, Source};
pub use location::Location;
pub(crate) use location::{Object, PendingPut, PendingRead};
pub(crate) use read::RANGE_BYTES;
pub(crate) use scratch::ScratchFolder;
pub use upload::{Existing, Upload};

type Result<T> = std::result::Result<T, StorageError>;

/// The runtime that carries requests. It starts with the first one.
fn io_runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get() / 4);
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads.clamp(1, 8))
            .thread_name("jobcast-io")
            .enable_all()
            .build()
            .expect("the system can start a thread")
    });
    &RUNTIME
}

/// Turns paths and `s3://` URLs into [`Location`]s. Clones share their connections.
#[derive(Clone, Debug, Default)]
pub struct Storage {
    unsigned: bool,
    buckets: Arc<Mutex<HashMap<String, Arc<dyn ObjectStore>>>>,
}

impl Storage {
    /// Sends requests to S3 without credentials, as public buckets allow.
    #[must_use]
    pub fn with_unsigned_requests(self, unsigned: bool) -> Self {
        Self { unsigned, buckets: Arc::default() }
    }

    /// The place that a path or an `s3://bucket/key` URL names. It need not exist.
    pub fn locate(&self, name: &str) -> Result<Location> {
        let invalid = |why: String| StorageError::InvalidLocation { name: name.to_owned(), why };
        match name.split_once("://") {
            Some(("s3", rest)) => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                if bucket.is_empty() || bucket.contains(['@', ':', ' ', '?', '#']) {
                    // Not echoed: `s3://key:secret@bucket` is a common mistake.
                    return Err(StorageError::InvalidBucket);
                }
                let path = Path::parse(key).map_err(|error| invalid(error.to_string()))?;
                Ok(Location::new(self.bucket(bucket)?, Some(bucket), path, name))
            }
            Some(("file", path)) => self.locate(path),
            Some((scheme, _)) if scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                Err(StorageError::UnknownScheme { scheme: scheme.to_owned() })
            }
            _ => {
                let absolute =
                    resolve(name.as_ref()).map_err(|error| invalid(error.to_string()))?;
                let path = Path::from_absolute_path(absolute)
                    .map_err(|error| invalid(error.to_string()))?;
                Ok(Location::new(Arc::new(LocalFileSystem::new()), None, path, name))
            }
        }
    }

    fn bucket(&self, name: &str) -> Result<Arc<dyn ObjectStore>> {
        let mut buckets = self.buckets.lock().expect("no thread panics while connecting");
        if !buckets.contains_key(name) {
            buckets.insert(name.to_owned(), s3::connect(name, self.unsigned)?);
        }
        Ok(Arc::clone(&buckets[name]))
    }
}

/// An absolute path without links or `..`, of which the last parts may not exist yet.
fn resolve(path: &std::path::Path) -> std::io::Result<std::path::PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(parent), Some(name)) => Ok(resolve(parent)?.join(name)),
        (found, ..) => found,
    }
}
