//! Writes the next version of a store, so that a reader sees all of it or none.
//!
//! New files get names that no other write can have. Creating the next manifest, which only one
//! writer can do, commits them. Each name holds the generation that it was written for: once that
//! generation exists, any such file that the manifest omits is superseded or can never be
//! committed, and only then is it deleted.
//!
//! Parts with no manifest are either those of a first write that was killed, which may be deleted,
//! or those of a store that has lost its manifest, which may be the only copy of its jobs. To tell
//! them apart, a first write keeps a marker in `staging/` from before its first part until after
//! its commit.

use std::collections::{HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use parking_lot::Mutex;
use parquet::arrow::ArrowWriter;

use super::encode::encode_part;
use super::layout::{self, RECORDS, RECOVERY, STAGING, list, written_for};
use super::manifest::FORMAT_VERSION;
use super::staging::{Staging, fingerprint};
use super::{Manifest, Part, Result, Store, StoreError, StoredFile, cleanup, manifest_file, part};
use crate::storage::{CREATED_BY, ChecksummedFile, Location, PendingPut, StorageError};

/// How many files may still be uploading while the next ones are encoded.
const MAX_PENDING_PUTS: usize = 8;

/// A write to a store. Dropping it uncommitted deletes what it wrote.
pub(crate) struct Transaction {
    pub(super) root: Location,
    pub(super) generation: u64,
    pub(super) write_id: String,
    pub(super) durable: bool,
    /// Whether it belongs to a remote task, and another process commits or discards the write.
    pub(super) in_remote_task: bool,
    files: AtomicU64,
    /// Whether the marker of a first write has been written.
    marked: Mutex<bool>,
    pub(super) written: Mutex<Vec<String>>,
    pending_puts: Mutex<VecDeque<PendingPut>>,
}

impl Transaction {
    /// Begins the version that follows `base`, which is the store at `root` if there is one.
    pub(crate) fn begin(root: &Location, base: Option<&Store>) -> Result<Self> {
        if base.is_none() {
            let refuse = |holds: &str| {
                Err(StoreError::WrongKind { store: root.to_string(), holds: holds.to_owned() })
            };
            if root.is_file()? {
                return refuse("a file");
            }
            let is_foreign =
                |path: &String| path.ends_with(".parquet") && written_for(path).is_none();
            if list(root, RECORDS)?.iter().any(is_foreign) {
                return refuse("other Parquet files under records/");
            }
            if layout::has_committed_files(root)? {
                let store = root.to_string();
                return Err(match Manifest::newest(root)? {
                    Some(_) => StoreError::Conflict { store },
                    None => StoreError::ManifestMissing { store },
                });
            }
        }
        let generation = base.map_or(1, |store| store.generation + 1);
        Ok(Self::new(root.clone(), generation, uuid::Uuid::new_v4().simple().to_string()))
    }

    /// Begins a version that replaces whatever store is at `root`, without reading its manifest.
    pub(super) fn replace_damaged(root: &Location) -> Result<Self> {
        let files = [list(root, RECORDS)?, list(root, RECOVERY)?].concat();
        let manifests = list(root, manifest_file::FOLDER)?;
        let generations = files.iter().filter_map(|path| written_for(path));
        let newest = generations
            .chain(manifests.iter().filter_map(|path| manifest_file::generation_of(path)))
            .max();
        Ok(Self::new(
            root.clone(),
            newest.unwrap_or(0) + 1,
            uuid::Uuid::new_v4().simple().to_string(),
        ))
    }

    /// The path of the marker of a first write.
    pub(super) fn marker(&self) -> String {
        format!("{}0{}", self.prefix(STAGING), Staging::ENDING)
    }

    /// Writes the marker, if this is a first write that is to last and it has none yet.
    pub(super) fn mark_uncommitted(&self) -> Result<()> {
        let mut marked = self.marked.lock();
        if !*marked && self.generation == 1 && self.durable && !self.in_remote_task {
            self.root.finish(self.root.join(&self.marker()).start_put(Bytes::new(), true))?;
            *marked = true;
        }
        Ok(())
    }

    pub(super) fn new(root: Location, generation: u64, write_id: String) -> Self {
        Self {
            root,
            generation,
            write_id,
            durable: true,
            in_remote_task: false,
            files: AtomicU64::new(0),
            marked: Mutex::new(false),
            written: Mutex::default(),
            pending_puts: Mutex::default(),
        }
    }

    pub(crate) fn root(&self) -> &Location {
        &self.root
    }

    pub(super) fn prefix(&self, folder: &str) -> String {
        format!("{folder}/{}-{}-", self.generation, self.write_id)
    }

    /// Skips syncing to disk, which a temporary store does not need.
    pub(super) fn make_temporary(&mut self) {
        self.durable = false;
    }

    /// Writes sorted rows as one part. The names of parts sort in the order of their `position`.
    pub(crate) fn add_part(&self, position: (usize, usize), rows: &[RecordBatch]) -> Result<Part> {
        self.add_named_part(&format!("{:06}.{}", position.0, position.1), rows)
    }

    /// Writes sorted rows as a part whose name sorts where that of `old` did.
    pub(super) fn add_part_in_place_of(&self, old: &Part, rows: &[RecordBatch]) -> Result<Part> {
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        self.add_named_part(&format!("{}.{number}", layout::place_of(&old.file.path)), rows)
    }

    /// Writes sorted rows as one part, whose `name` has only digits and dots.
    pub(super) fn add_named_part(&self, name: &str, rows: &[RecordBatch]) -> Result<Part> {
        let count = rows.iter().map(RecordBatch::num_rows).sum::<usize>() as u64;
        Ok(part::describe(self.put(RECORDS, name, encode_part(rows, |_| None)?, count)?, rows))
    }

    /// Writes `batches` as a file of `folder`.
    pub(crate) fn add_file(
        &self,
        folder: &str,
        schema: SchemaRef,
        batches: impl IntoIterator<Item = Result<RecordBatch>>,
    ) -> Result<StoredFile> {
        let properties = Some(part::stored_file_properties().build());
        let (mut writer, mut rows) = (ArrowWriter::try_new(Vec::new(), schema, properties)?, 0);
        for batch in batches {
            let batch = batch?;
            rows += batch.num_rows() as u64;
            writer.write(&batch)?;
        }
        let file = ChecksummedFile::finish(writer)?;
        // Remote tasks share no counter, so they name the file by its content.
        let number = match self.in_remote_task {
            true => fingerprint(&file.content),
            false => self.files.fetch_add(1, Ordering::Relaxed),
        };
        self.put(folder, &format!("{number:06}"), file, rows)
    }

    pub(super) fn put(
        &self,
        folder: &str,
        name: &str,
        file: ChecksummedFile,
        rows: u64,
    ) -> Result<StoredFile> {
        let path = format!("{}{name}{}", self.prefix(folder), file.name_ending);
        let stored = StoredFile { path: path.clone(), bytes: file.content.len() as u64, rows };
        self.start_put(path, file.content.into())?;
        Ok(stored)
    }

    fn start_put(&self, path: String, content: Bytes) -> Result<()> {
        self.mark_uncommitted()?;
        let put = self.root.join(&path).start_put(content, self.durable);
        self.written.lock().push(path);
        self.pending_puts.lock().push_back(put);
        self.wait_until(MAX_PENDING_PUTS)
    }

    /// Waits until all files so far are written.
    pub(crate) fn flush(&self) -> Result<()> {
        self.wait_until(0)
    }

    fn wait_until(&self, pending_puts: usize) -> Result<()> {
        loop {
            let oldest = {
                let mut puts = self.pending_puts.lock();
                if puts.len() > pending_puts { puts.pop_front() } else { None }
            };
            let Some(oldest) = oldest else { return Ok(()) };
            self.root.finish(oldest)?;
        }
    }

    /// Makes `manifest` the newest version, then deletes what no version needs any more.
    pub(crate) fn commit(self, manifest: Manifest) -> Result<Store> {
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            written_by: CREATED_BY.to_owned(),
            write_id: self.write_id.clone(),
            parts_checksum: manifest.checksum_of_parts(),
            ..manifest
        };
        let json = Bytes::from(serde_json::to_vec(&manifest).expect("it has only text keys"));
        self.flush()?;
        self.sync(&Vec::from_iter(manifest.folders()))?;
        // The copy follows all files that it names, so it is a whole version even without a commit.
        if self.durable {
            self.start_put(layout::recovery_copy(self.generation, &self.write_id), json.clone())?;
            self.flush()?;
            self.sync(&[RECOVERY])?;
        }

        // From here on the files may be part of the store, even if the request seems to fail.
        let written = std::mem::take(&mut *self.written.lock());
        let marked = std::mem::take(&mut *self.marked.lock());
        let path = manifest_file::path(self.generation);
        if let Err(error) = self.root.join(&path).create(json) {
            // A request whose reply was lost is retried, and then finds the manifest that it
            // created itself.
            match Manifest::read(&self.root, self.generation) {
                Ok(Some(found)) if found.write_id == self.write_id => {}
                Ok(Some(_)) => {
                    (*self.written.lock(), *self.marked.lock()) = (written, marked);
                    return Err(self.conflict());
                }
                // A later version exists. It may be built on this one, so the files stay.
                Ok(None) => {
                    (*self.written.lock(), *self.marked.lock()) = (self.unused(written), marked);
                    return Err(self.conflict());
                }
                Err(StoreError::Storage(StorageError::NotFound { .. }))
                    if self.root.is_on_disk() =>
                {
                    (*self.written.lock(), *self.marked.lock()) = (written, marked);
                    return Err(error.into());
                }
                Err(_) => return Err(error.into()),
            }
        }
        self.sync(&[&path, manifest_file::FOLDER, ""])?;

        let (root, generation) = (self.root.clone(), self.generation);
        let store = Store::new(root, generation, manifest);
        cleanup::delete_unused_files(&store)?;
        Ok(store)
    }

    /// Those of `files` that the newest version is known not to name.
    fn unused(&self, mut files: Vec<String>) -> Vec<String> {
        let Ok(Some((_, newest))) = Manifest::newest(&self.root) else { return Vec::new() };
        let used: HashSet<&String> = newest.files().map(|file| &file.path).collect();
        files.retain(|file| !used.contains(file));
        files
    }

    fn sync(&self, paths: &[&str]) -> Result<()> {
        let mut paths = paths.iter().filter(|_| self.durable);
        Ok(paths.try_for_each(|path| self.root.join(path).sync())?)
    }

    fn conflict(&self) -> StoreError {
        StoreError::Conflict { store: self.root.to_string() }
    }

    /// Turns `error` into a conflict if another writer has committed this generation. That writer
    /// deletes the files of this one, which then fails with a storage error.
    pub(crate) fn conflict_or(&self, error: StoreError) -> StoreError {
        let lost = matches!(
            error,
            StoreError::Storage(_) | StoreError::FileMissing { .. } | StoreError::Executors(_)
        ) && matches!(
            self.root.join(&manifest_file::path(self.generation)).is_file(),
            Ok(true)
        );
        if lost { self.conflict() } else { error }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        while self.flush().is_err() {}
        let written = self.written.lock();
        // What cannot be deleted now is deleted by the next write, which needs the marker for that.
        let deleted =
            self.in_remote_task || written.is_empty() || self.root.delete(&written).is_ok();
        if deleted && *self.marked.lock() {
            let _ = self.root.delete(&[self.marker()]);
            self.root.join(STAGING).remove_if_empty();
        }
    }
}
