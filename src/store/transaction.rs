//! Writes the next version of a store, so that a reader sees all of it or none.
//!
//! New files get names that no other write can have. Creating the next manifest, which only one
//! writer can do, commits them. Each name holds the generation that it was written for: once that
//! generation exists, any such file that the manifest omits is superseded or can never be
//! committed, and only then is it deleted.

use std::collections::{HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::manifest::{self, FORMAT_VERSION, Preamble};
use super::staging::{Staging, fingerprint};
use super::{CREATED_BY, Context, Manifest, Part, Result, Store, StoreError, StoredFile, part};
use crate::storage::{Address, Location, PendingPut, StorageError};

pub(super) const RECORDS: &str = "records";
pub(super) const REJECTS: &str = "rejects";
pub(super) const HOURS: &str = "instance_hours";
const STAGING: &str = "staging";
/// Files that may be on their way to storage while the next are encoded.
const PUTS_UNDER_WAY: usize = 8;

/// A write to a store. Dropping it uncommitted deletes what it wrote.
pub(crate) struct Transaction {
    root: Location,
    generation: u64,
    write_id: String,
    durable: bool,
    /// Whether it is an errand's part in a write that another process commits or discards.
    guest: bool,
    files: AtomicU64,
    written: Mutex<Vec<String>>,
    under_way: Mutex<VecDeque<PendingPut>>,
}

/// What lets an errand add files to a write.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ticket {
    root: Address,
    generation: u64,
    write_id: String,
    durable: bool,
    /// A staged file. Whoever cannot see it would write to a place of the same name elsewhere.
    token: u64,
}

impl Transaction {
    /// Begins the version that follows `base`, which is the store at `root` if there is one.
    pub(crate) fn begin(root: &Location, base: Option<&Store>) -> Result<Self> {
        if base.is_none() {
            let refuse = |holds| Err(StoreError::WrongKind { store: root.to_string(), holds });
            if root.is_file()? {
                return refuse("a file");
            }
            let foreign = |path: &String| path.ends_with(".parquet") && written_for(path).is_none();
            if list(root, RECORDS)?.iter().any(foreign) {
                return refuse("other Parquet files under records/");
            }
        }
        let generation = base.map_or(1, |store| store.generation + 1);
        Ok(Self::new(root.clone(), generation, uuid::Uuid::new_v4().simple().to_string()))
    }

    fn new(root: Location, generation: u64, write_id: String) -> Self {
        Self {
            root,
            generation,
            write_id,
            durable: true,
            guest: false,
            files: AtomicU64::new(0),
            written: Mutex::default(),
            under_way: Mutex::default(),
        }
    }

    /// Opens the write to errands. [`adopt`](Self::adopt) must follow them.
    pub(super) fn share(&self) -> Result<Ticket> {
        let Self { generation, durable, .. } = *self;
        let token = self.staging().put(self.write_id.clone().into_bytes())?;
        let (root, write_id) = (self.root.address(), self.write_id.clone());
        Ok(Ticket { root, generation, write_id, durable, token })
    }

    /// An errand's part in a write. It deletes nothing, since another run of the same errand may
    /// have written the same files.
    pub(super) fn join(context: &Context, ticket: &Ticket) -> Result<Self> {
        let root = context.storage.at(&ticket.root)?;
        let mut guest = Self::new(root, ticket.generation, ticket.write_id.clone());
        (guest.durable, guest.guest) = (ticket.durable, true);
        match guest.staging().file(ticket.token).read() {
            Err(StorageError::NotFound { .. }) => Err(StoreError::Unseen {
                what: match ticket.durable {
                    true => format!("the store {}", guest.root),
                    false => format!("the temporary store {} (see --temp-dir)", guest.root),
                },
            }),
            found => Ok(found.map(|_| guest)?),
        }
    }

    /// Deletes what errands have staged, and takes charge of their other files.
    pub(super) fn adopt(&self) -> Result<()> {
        let own = |folder| {
            let (mut files, prefix) = (list(&self.root, folder)?, self.prefix(folder));
            files.retain(|path| path.starts_with(&prefix));
            Result::Ok(files)
        };
        lock(&self.written).extend([own(RECORDS)?, own(REJECTS)?].concat());
        self.root.delete(&own(STAGING)?)?;
        self.root.join(STAGING).prune();
        Ok(())
    }

    pub(super) fn root(&self) -> &Location {
        &self.root
    }

    pub(super) fn staging(&self) -> Staging {
        Staging { root: self.root.clone(), prefix: self.prefix(STAGING), durable: self.durable }
    }

    fn prefix(&self, folder: &str) -> String {
        format!("{folder}/{}-{}-", self.generation, self.write_id)
    }

    /// Spares a temporary store the wait for the disk.
    pub(super) fn make_temporary(&mut self) {
        self.durable = false;
    }

    /// Writes sorted rows as one part. Parts' names sort as their `place`s do.
    pub(crate) fn add_part(&self, place: (usize, usize), rows: &[RecordBatch]) -> Result<Part> {
        let content = part::encode(rows)?;
        let count = rows.iter().map(RecordBatch::num_rows).sum::<usize>() as u64;
        let name = format!("{:06}.{}", place.0, place.1);
        Ok(part::describe(self.put(RECORDS, &name, content, count)?, rows))
    }

    pub(super) fn add_rejects(&self, content: Vec<u8>, rows: u64) -> Result<StoredFile> {
        // Errands have no counter in common.
        let number = match self.guest {
            true => fingerprint(&content),
            false => self.files.fetch_add(1, Ordering::Relaxed),
        };
        self.put(REJECTS, &format!("{number:06}"), content, rows)
    }

    pub(super) fn put(
        &self,
        folder: &str,
        name: &str,
        content: Vec<u8>,
        rows: u64,
    ) -> Result<StoredFile> {
        let path = format!("{}{name}.parquet", self.prefix(folder));
        let file = StoredFile { path: path.clone(), bytes: content.len() as u64, rows };
        let put = self.root.join(&path).start_put(content.into(), self.durable);
        lock(&self.written).push(path);
        lock(&self.under_way).push_back(put);
        self.wait_until(PUTS_UNDER_WAY)?;
        Ok(file)
    }

    /// Waits until all files so far are written.
    pub(super) fn flush(&self) -> Result<()> {
        self.wait_until(0)
    }

    fn wait_until(&self, under_way: usize) -> Result<()> {
        loop {
            let oldest = {
                let mut puts = lock(&self.under_way);
                if puts.len() > under_way { puts.pop_front() } else { None }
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
            ..manifest
        };
        let json = serde_json::to_vec(&manifest).expect("a manifest has only text keys");
        self.flush()?;
        self.sync(&[RECORDS, REJECTS, HOURS])?;

        // From here on the files may be part of the store, even if the request seems to fail.
        let written = std::mem::take(&mut *lock(&self.written));
        let path = manifest::path(self.generation);
        if let Err(error) = self.root.join(&path).create(json.into()) {
            // A request whose reply was lost is tried again, and then meets its own work.
            match Manifest::read(&self.root, self.generation) {
                Ok(Some(found)) if found.write_id == self.write_id => {}
                Ok(Some(_)) => {
                    *lock(&self.written) = written;
                    return Err(self.conflict());
                }
                // A later version exists. It may be built on this one, so the files stay.
                Ok(None) => {
                    *lock(&self.written) = self.unused(written);
                    return Err(self.conflict());
                }
                Err(StoreError::Storage(StorageError::NotFound { .. }))
                    if self.root.is_on_disk() =>
                {
                    *lock(&self.written) = written;
                    return Err(error.into());
                }
                Err(_) => return Err(error.into()),
            }
        }
        self.sync(&[&path, manifest::FOLDER, ""])?;

        let (root, generation) = (self.root.clone(), self.generation);
        let store = Store { root, generation, manifest: Arc::new(manifest), _scratch: None };
        sweep(&store)?;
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

    /// A file that vanishes in the middle of a write was swept by another writer that has won.
    pub(crate) fn explain(&self, error: StoreError) -> StoreError {
        let lost = matches!(error, StoreError::Storage(_) | StoreError::Remote(_))
            && matches!(self.root.join(&manifest::path(self.generation)).is_file(), Ok(true));
        if lost { self.conflict() } else { error }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        while self.flush().is_err() {}
        let written = lock(&self.written);
        if !written.is_empty() && !self.guest {
            // What cannot be deleted now is swept by the next write.
            let _ = self.root.delete(&written);
        }
    }
}

/// Whether a killed write has left files that only a new version of `store` may delete.
pub(super) fn has_leftovers(store: &Store) -> Result<bool> {
    let unfinished = [RECORDS, REJECTS, HOURS, STAGING, manifest::FOLDER]
        .iter()
        .any(|folder| !store.root.join(folder).unfinished().is_empty());
    Ok(unfinished || !strays(store, u64::MAX)?.is_empty())
}

fn sweep(store: &Store) -> Result<()> {
    let (root, generation) = (&store.root, store.generation);
    root.delete(&strays(store, generation)?)?;
    for folder in [RECORDS, REJECTS, HOURS, STAGING, manifest::FOLDER] {
        for (name, path) in root.join(folder).unfinished() {
            let name = format!("{folder}/{name}");
            let meant_for = written_for(&name).or(manifest::generation_of(&name));
            if meant_for.is_some_and(|meant_for| meant_for <= generation) {
                let _ = std::fs::remove_file(path);
            }
        }
    }
    root.join(STAGING).prune();
    // An old manifest is emptied and not deleted. A slow writer could otherwise create it again,
    // and believe that it had committed.
    let emptied = Preamble { format_version: FORMAT_VERSION, superseded: true };
    let emptied = serde_json::to_vec(&emptied).expect("a preamble has only text keys");
    for file in root.join(manifest::FOLDER).list()? {
        let number = file.location.below(root).and_then(|path| manifest::generation_of(&path));
        if number.is_some_and(|number| number < generation) && file.meta.size > emptied.len() as u64
        {
            file.location.replace(emptied.clone().into())?;
        }
    }
    Ok(())
}

/// Files of ours, written for generations up to `generation`, that `store` does not name.
fn strays(store: &Store, generation: u64) -> Result<Vec<String>> {
    let named: HashSet<&String> = store.manifest.files().map(|file| &file.path).collect();
    let mut files = list(&store.root, RECORDS)?;
    files.extend(list(&store.root, REJECTS)?);
    files.extend(list(&store.root, STAGING)?);
    if store.is_priced() {
        files.extend(list(&store.root, HOURS)?);
    }
    files
        .retain(|path| written_for(path).is_some_and(|n| n <= generation) && !named.contains(path));
    Ok(files)
}

fn list(root: &Location, folder: &str) -> Result<Vec<String>> {
    Ok(root.join(folder).list()?.iter().filter_map(|file| file.location.below(root)).collect())
}

/// The generation in the name of a file that a [`Transaction`] wrote, or `None` for any other file.
pub(super) fn written_for(path: &str) -> Option<u64> {
    let stem = match path.split_once('/')? {
        (RECORDS | REJECTS | HOURS, name) => name.strip_suffix(".parquet")?,
        (STAGING, name) => name.strip_suffix(Staging::ENDING)?,
        _ => return None,
    };
    let mut fields = stem.splitn(3, '-');
    let (generation, write_id, place) = (fields.next()?, fields.next()?, fields.next()?);
    let ours = write_id.len() == 32
        && write_id.bytes().all(|byte| byte.is_ascii_hexdigit())
        && place.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    generation.parse().ok().filter(|_| ours)
}

/// The lists are whole after any panic, since each change to them is one push or pop.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
