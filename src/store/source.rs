//! The manifest's entry for each file that has been read. Every row of a part has the id of one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Result, StoreError, StoredFile};
use crate::job::Micros;
use crate::logs::{Format, LogNote, LogOptions};

pub(crate) type SourceId = i32;

/// The source of a row that store format 1 held beside the rows of other files.
pub(super) const UNKNOWN_SOURCE: SourceId = 0;
/// The column of a part, after those of the job table, that holds each row's [`SourceId`].
pub(super) const SOURCE_COLUMN: &str = "source_id";

/// The keys of [`IngestedSource::options`] that decide which rows are the same attempt.
pub(super) const ZONE: &str = "timezone";
pub(super) const LABEL: &str = "cluster_name";

/// A file that has been ingested, with one set of options and one version of the decoders.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct IngestedSource {
    pub id: SourceId,
    pub url: String,
    /// Changes with the content. Without one the file is always read, as a stream is.
    pub version: Option<String>,
    /// Whether it was read more than once, and so may have given rows that it no longer holds.
    pub changed: bool,
    /// Whether the file has been removed, or read again under another id. Later logs then do not
    /// take after it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    pub format: String,
    pub decoder_version: u32,
    /// The options that it was decoded with, by the names of the fields of `LogOptions`.
    pub options: BTreeMap<String, String>,
    /// The window and filter that chose among its rows, if any did.
    pub selection: Option<SourceSelection>,
    /// Whether it is the result of a study, or a store that was made from one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub derived: bool,
    /// The size of the machine, according to its header.
    pub cores: Option<f64>,
    pub nodes: Option<u64>,
    pub clusters: BTreeSet<Option<String>>,
    /// The latest instant in it, which is the earliest at which it can have been dumped.
    pub latest: Option<Micros>,
    pub rejects: Vec<StoredFile>,
    /// What was assumed or repaired in reading it, and how often.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<(LogNote, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unended_line: Option<UnendedLine>,
}

/// The selection that a source was read with. Under a different one, the source is read again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceSelection {
    pub from: Option<Micros>,
    pub to: Option<Micros>,
    /// The text of the filter.
    pub filter: Option<String>,
}

/// The last line of a log, if no line end followed it. It may have been half written, so its row is
/// dropped when a log is read in which the same line goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UnendedLine {
    /// Where it begins in the log's text.
    pub offset: u64,
    pub bytes: usize,
    pub checksum: u32,
    /// These two find its row.
    pub job_id: Option<String>,
    pub arrival: Micros,
}

impl UnendedLine {
    /// Whether `text`, which begins at this line's offset in some log, is a longer form of it.
    pub(super) fn is_continued_in(&self, text: &[u8]) -> bool {
        text.get(self.bytes).is_some_and(|next| !b"\r\n".contains(next))
            && crc32fast::hash(&text[..self.bytes]) == self.checksum
    }
}

impl IngestedSource {
    /// Forgets all that describes the file's content, as against its rows in the store.
    pub(super) fn retire(&mut self) {
        (self.retired, self.latest, self.unended_line) = (true, None, None);
        (self.rejects, self.notes) = Default::default();
    }

    /// Whether it was decoded, and was not a store or a caller's batches.
    pub(super) fn is_log(&self) -> bool {
        !["store", "batches"].contains(&self.format.as_str())
    }

    /// Whether a scheduler wrote it. Such a log lists an attempt twice only where dumps overlap,
    /// while two rows of a plain table or a trace can be different jobs that look the same.
    pub(super) fn is_scheduler_log(&self) -> bool {
        self.format.parse().is_ok_and(is_scheduler_format)
    }

    /// Whether its times may have been cut to the minute. bjobs does that by default, and so does a
    /// spreadsheet that saves a dump of sacct, which the decoder notes.
    pub(super) fn may_lack_seconds(&self) -> bool {
        match self.format.parse() {
            Ok(Format::Bjobs) => true,
            Ok(Format::Sacct) => self.notes.iter().any(|it| it.0 == LogNote::EndFromRunTime),
            _ => false,
        }
    }

    /// Whether its zone and label are known. A store passes on those of its own logs.
    fn has_options(&self) -> bool {
        self.is_log() || !self.options.is_empty()
    }

    pub(super) fn log_options(&self) -> Result<LogOptions> {
        parse_options(&self.url, &self.options)
    }

    /// The name for the cluster of its rows that named none.
    pub(super) fn label(&self) -> Option<&str> {
        self.options.get(LABEL).map(String::as_str)
    }

    /// The zone of its times that named none.
    pub(super) fn zone(&self) -> &str {
        self.options.get(ZONE).map_or("UTC", String::as_str)
    }
}

pub(super) fn is_scheduler_format(format: Format) -> bool {
    use Format::*;
    match format {
        Sacct | SlurmJson | Jobcomp | Scontrol | Lsf | Bjobs | Pbs | Qstat | GridEngine | Qacct
        | Htcondor | Accelerator => true,
        Swf | Batsim | Uberun | UberunTrace | HcsCsv | Csv | Json | Jsonl => false,
    }
}

/// The options that the manifest has for `file`.
pub(super) fn parse_options(file: &str, map: &BTreeMap<String, String>) -> Result<LogOptions> {
    LogOptions::from_map(map)
        .map_err(|error| StoreError::StoredOption { file: file.to_owned(), error })
}

/// Those of `sources` that say how the store's logs are read, in the order of reading.
pub(super) fn current_logs<'a>(
    sources: impl IntoIterator<Item = &'a IngestedSource>,
) -> Vec<&'a IngestedSource> {
    let (retired, current): (Vec<_>, Vec<_>) =
        sources.into_iter().filter(|it| it.has_options()).partition(|it| it.retired);
    if current.is_empty() { retired } else { current }
}

/// The one value that all of `values` have.
pub(super) fn only<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = values.into_iter();
    values.next().filter(|first| values.all(|value| value == *first))
}
