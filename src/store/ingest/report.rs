//! What an ingest understood, assumed and left out.

use std::collections::{BTreeMap, BTreeSet};

use super::Ingest;
use super::decode::{Outcome, REJECTS_SHOWN};
use super::identity::Dropped;
use super::sources::{self, File};
use crate::job::{Column, Micros};
use crate::logs::{Format, Tally};
use crate::store::{PhaseCounts, manifest};

/// The account of one run of [`Ingest`]. Every job record that was read is in exactly one of
/// `added`, `duplicates`, `rejected`, `outside` and `filtered`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IngestReport {
    /// Whether there was a store already.
    pub extended: bool,
    /// Files that were read.
    pub files: u64,
    /// Files that the store holds as they are, and that were not read again.
    pub unchanged: u64,
    /// Files in folders that are no job logs, each with the reason.
    pub skipped: Vec<String>,
    /// How many of the files read were in each format.
    pub formats: BTreeMap<String, u64>,
    /// Rows that are new to the store.
    pub added: PhaseCounts,
    /// Records of attempts that another file, or the store, also has.
    pub duplicates: u64,
    /// Live rows of the store that gave way to later word of their jobs.
    pub superseded: u64,
    /// Records that could not be read.
    pub rejected: u64,
    /// The first few of those, as `file:line: reason`.
    pub first_rejects: Vec<String>,
    /// Jobs outside the window.
    pub outside: u64,
    /// Jobs inside the window that the filter left out.
    pub filtered: u64,
    /// The first and the last instant in what was read.
    pub span: Option<(Micros, Micros)>,
    /// Steps, records that are no jobs, and what the decoders assumed or repaired.
    pub tally: Tally,
    /// Parts of the store that were written.
    pub parts_written: u64,
    /// Parts of the store that stayed as they were.
    pub parts_kept: u64,
    /// The columns that logs of each format gave any value for.
    pub(super) filled: Vec<(Format, BTreeSet<Column>)>,
}

impl IngestReport {
    /// For each format read, which useful columns its logs lack and how to get them.
    pub fn advice(&self) -> impl Iterator<Item = String> {
        self.filled.iter().filter_map(|(format, filled)| {
            let missing = Column::ALL.iter().filter(|column| !filled.contains(column));
            format.advice(&missing.copied().collect::<Vec<_>>())
        })
    }

    /// Takes in what was found in `file`, and returns its entry for the manifest.
    pub(super) fn add(
        &mut self,
        file: &File,
        outcome: Outcome,
        ingest: &Ingest,
    ) -> Option<manifest::Source> {
        let found = match outcome {
            Outcome::Read(found) => *found,
            Outcome::Skipped(why) => {
                self.skipped.push(format!("{}: {why}", file.name()));
                return None;
            }
        };
        self.files += 1;
        *self.formats.entry(found.format.clone()).or_default() += 1;
        self.added = self.added.plus(found.counts);
        self.rejected += found.rejected;
        self.outside += found.outside;
        self.filtered += found.filtered;
        self.tally.merge(&found.tally);
        let rejects = found.first_rejects.iter().take(REJECTS_SHOWN - self.first_rejects.len());
        self.first_rejects
            .extend(rejects.map(|r| format!("{}:{}: {}", file.name(), r.line, r.reason)));
        if let Some((first, last)) = found.earliest.zip(found.latest) {
            let (least, greatest) = self.span.unwrap_or((first, last));
            self.span = Some((least.min(first), greatest.max(last)));
        }
        if let Some(format) = found.log_format.filter(|_| found.counts.ran > 0) {
            match self.filled.iter_mut().find(|(known, _)| *known == format) {
                Some((_, filled)) => filled.extend(found.columns),
                None => self.filled.push((format, found.columns)),
            }
        }
        Some(manifest::Source {
            url: file.url(),
            version: file.version(),
            format: found.format,
            options: ingest.options.describe(),
            selection: sources::describe(&ingest.selection),
            cores: found.cores,
            nodes: found.nodes,
            clusters: found.clusters,
            latest: found.latest,
            rejects: found.reject_files,
            assumed: found.tally.counts(),
        })
    }

    /// Moves the rows that proved to be repeats from `added` to `duplicates`.
    pub(super) fn discount(&mut self, dropped: &Dropped) {
        let PhaseCounts { ran, never_started, live } = dropped.repeats;
        self.added.ran -= ran;
        self.added.never_started -= never_started;
        self.added.live -= live;
        self.duplicates = dropped.repeats.total();
        self.superseded = dropped.superseded;
    }
}
