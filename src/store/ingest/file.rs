//! One source of jobs for an ingest.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::logs::LogOptions;
use crate::storage::{ScratchFolder, Source};
use crate::store::source::SourceId;
use crate::store::{Result, Store};

/// A log, a store or a stream of batches.
pub(crate) struct InputFile {
    pub content: InputContent,
    /// Whether the user named it, as against a folder or pattern that holds it.
    pub named: bool,
    /// The index of the input that led to it.
    pub(super) input: usize,
    pub reading: FileReading,
    /// Present if `content` is a temporary copy of a file in an archive.
    pub(super) member: Option<ArchiveMember>,
}

/// What stands for a file in an archive. It has the version of the whole archive.
pub(super) struct ArchiveMember {
    pub name: String,
    pub url: String,
    pub version: Option<String>,
    /// The folder of its copy, which is deleted with the last member.
    pub _folder: Arc<ScratchFolder>,
}

/// How one file is to be read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct FileReading {
    /// What its rows get as their source.
    pub(super) source: SourceId,
    pub(super) options: Arc<LogOptions>,
    /// For some formats, the options to use instead if the file proves to be in that format.
    pub(super) preferred: Arc<Vec<(String, LogOptions)>>,
    /// Present if the file is divided among executors.
    pub share: Option<FileShare>,
}

/// The part of a log's text that one remote task decodes.
///
/// Where a record begins, its line number and what earlier records have set can be known only by reading
/// from the top. That takes a small part of the time of decoding. So each task cuts the log into the
/// same pieces, up to the end of its share, and decodes only those that begin in it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileShare {
    pub offsets: Range<u64>,
    /// All tasks must cut the log alike, whatever their own memory limits.
    pub piece_bytes: usize,
}

pub(crate) enum InputContent {
    Log(Source),
    Store(Store),
    /// Batches that the caller makes, to be taken once.
    Batches {
        name: String,
        cores: Option<f64>,
        batches: Mutex<Option<BatchStream>>,
    },
}

pub(in crate::store) type BatchStream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

impl InputFile {
    pub(crate) fn new(content: InputContent, named: bool, reading: FileReading) -> Self {
        Self { content, named, input: 0, reading, member: None }
    }

    /// A file that the input of that index led to. How to read it is decided later.
    pub(super) fn listed(content: InputContent, named: bool, input: usize) -> Self {
        Self { content, named, input, reading: FileReading::default(), member: None }
    }

    pub(crate) fn name(&self) -> String {
        match &self.content {
            _ if let Some(member) = &self.member => member.name.clone(),
            InputContent::Log(source) => source.name(),
            InputContent::Store(store) => store.root.to_string(),
            InputContent::Batches { name, .. } => name.clone(),
        }
    }

    pub(crate) fn url(&self) -> String {
        match &self.content {
            _ if let Some(member) = &self.member => member.url.clone(),
            InputContent::Log(source) => source.url(),
            InputContent::Store(store) => store.root.url(),
            InputContent::Batches { name, .. } => name.clone(),
        }
    }

    pub(crate) fn version(&self) -> Option<String> {
        match &self.content {
            _ if let Some(member) = &self.member => member.version.clone(),
            InputContent::Log(source) => source.version(),
            InputContent::Store(store) => Some(store.manifest.write_id.clone()),
            InputContent::Batches { .. } => None,
        }
    }

    /// Whether it was unpacked on this machine.
    #[cfg(feature = "distributed")]
    pub(crate) fn is_in_archive(&self) -> bool {
        self.member.is_some()
    }

    pub(super) fn store(&self) -> Option<&Store> {
        match &self.content {
            InputContent::Store(store) => Some(store),
            _ => None,
        }
    }

    /// Whether its jobs are those of a study's result, and not as they really ran.
    pub(super) fn is_derived(&self) -> bool {
        self.store().is_some_and(Store::is_derived)
    }

    pub(crate) fn bytes(&self) -> Option<u64> {
        match &self.content {
            InputContent::Log(source) => source.object().map(|file| file.meta.size),
            InputContent::Store(store) => {
                Some(store.parts().iter().map(|part| part.file.bytes).sum())
            }
            InputContent::Batches { .. } => None,
        }
    }
}
