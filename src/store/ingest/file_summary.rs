//! What was found in one file, gathered from its pieces as threads decode them.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::max;
use serde::{Deserialize, Serialize};

use super::file::InputFile;
use crate::job::{Column, JobBatch, Micros};
use crate::logs::{Format, LogCounts, OutlierRow, OutlierRows, Reject};
use crate::store::sort::{FileFacts, PositionedRows};
use crate::store::source::{SourceId, UnendedLine, is_scheduler_format};
use crate::store::{PhaseCounts, Result, SkipReason, StoreError, StoredFile, Transaction};
use crate::store::{part, rejects};

/// Rejects of each file that are kept for the warning.
pub(super) const REJECTS_SHOWN: usize = 5;

#[derive(Serialize, Deserialize)]
pub(crate) enum FileOutcome {
    Read(Box<FileSummary>),
    /// It was found in a folder, and is not a job log.
    Skipped(SkipReason),
}

impl FileOutcome {
    /// The outcome of `file`, from those of its shares. There is none if it has a few rows whose times
    /// may be mistakes, since only a reading of the whole file can tell.
    pub(crate) fn of_shares(file: &InputFile, shares: Vec<Self>) -> Result<Option<Self>> {
        let mut whole: Option<Box<FileSummary>> = None;
        for share in shares {
            match (share, &mut whole) {
                (skipped @ Self::Skipped(_), _) => return Ok(Some(skipped)),
                (Self::Read(share), Some(whole)) => whole.add_share(*share),
                (Self::Read(share), None) => whole = Some(share),
            }
        }
        let whole = whole.filter(|it| !(1..=OutlierRows::MAX).contains(&it.outliers));
        whole.map(|it| it.finish(file)).transpose()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FileSummary {
    pub format: String,
    pub log_format: Option<Format>,
    pub options: BTreeMap<String, String>,
    pub cores: Option<f64>,
    pub nodes: Option<u64>,
    /// The rows that were kept.
    pub counts: PhaseCounts,
    pub outside: u64,
    pub filtered: u64,
    pub earliest: Option<Micros>,
    pub latest: Option<Micros>,
    pub clusters: BTreeSet<Option<String>>,
    pub columns: BTreeSet<Column>,
    pub log_counts: LogCounts,
    pub rejected: u64,
    /// The first few, by line.
    pub first_rejects: Vec<Reject>,
    pub reject_files: Vec<StoredFile>,
    pub unended_line: Option<UnendedLine>,
    /// The sources whose unended line goes on in this file.
    pub continued: Vec<SourceId>,
    has_gpus: bool,
    /// Like `earliest`, but of all rows.
    first: Option<Micros>,
    unwritten_rejects: Vec<Reject>,
    unwritten_bytes: usize,
    outliers: usize,
    /// The rows whose times may be mistakes, while they are few. They wait for the file's end.
    #[serde(skip)]
    held: Vec<(PositionedRows, Vec<OutlierRow>)>,
}

impl FileSummary {
    /// Notes what rows show about their whole file, whether or not they are selected.
    pub(super) fn add_facts(&mut self, batch: &RecordBatch) {
        self.latest = self.latest.max(part::latest(batch));
        self.first = self.first.into_iter().chain(part::earliest(batch)).min();
        self.has_gpus = self.has_gpus || max(batch.reals(Column::Gpus)).is_some_and(|it| it > 0.0);
    }

    pub(super) fn is_scheduler_log(&self) -> bool {
        self.log_format.is_some_and(is_scheduler_format)
    }

    pub(super) fn facts(&self) -> FileFacts {
        let lacks_gpus = !self.has_gpus && self.is_scheduler_log();
        FileFacts { latest: self.latest.unwrap_or_default(), lacks_gpus }
    }

    pub(super) fn add_rows(&mut self, batch: &RecordBatch) {
        self.counts = self.counts.plus(PhaseCounts::of(batch));
        self.earliest = self.earliest.into_iter().chain(part::earliest(batch)).min();
        self.clusters.extend(part::clusters(batch));
        self.columns.extend(Column::ALL.iter().filter(|&&column| batch.has(column)));
    }

    pub(super) fn add_rejects(&mut self, rejects: Vec<Reject>) {
        self.rejected += rejects.len() as u64;
        self.keep_first_rejects(&rejects);
        self.unwritten_bytes += rejects.iter().map(|r| 256 + r.text.len()).sum::<usize>();
        self.unwritten_rejects.extend(rejects);
    }

    fn keep_first_rejects(&mut self, rejects: &[Reject]) {
        self.first_rejects.extend(rejects.iter().take(REJECTS_SHOWN).cloned());
        self.first_rejects.sort_by_key(|reject| reject.line);
        self.first_rejects.truncate(REJECTS_SHOWN);
    }

    /// Writes the rejects so far, if they take more than `above_bytes`.
    pub(super) fn write_rejects(
        &mut self,
        to: &Transaction,
        file: &InputFile,
        above_bytes: usize,
    ) -> Result<()> {
        if self.unwritten_bytes > above_bytes {
            self.unwritten_bytes = 0;
            let unwritten = std::mem::take(&mut self.unwritten_rejects);
            self.reject_files.push(rejects::write(to, &file.name(), unwritten)?);
        }
        Ok(())
    }

    /// Holds back those of `rows` that are `outliers`, and returns the others.
    pub(super) fn hold(
        &mut self,
        rows: PositionedRows,
        outliers: OutlierRows,
    ) -> Result<PositionedRows> {
        self.outliers += outliers.count;
        if outliers.count == 0 || self.outliers > OutlierRows::MAX {
            return Ok(rows);
        }
        let mut is_held = vec![false; rows.len()];
        outliers.first.iter().for_each(|row| is_held[row.index] = true);
        let is_held = BooleanArray::from(is_held);
        self.held.push((rows.filter(&is_held)?, outliers.first));
        rows.filter(&arrow::compute::not(&is_held)?)
    }

    /// Divides the rows that were held back into true ones and mistakes, once the file is read. Only a
    /// file that `is_whole` can show a mistake.
    pub(super) fn release(&mut self, is_whole: bool) -> Result<(Vec<PositionedRows>, Vec<Reject>)> {
        let held = std::mem::take(&mut self.held);
        let are_few = is_whole && self.outliers <= OutlierRows::MAX.min(self.records() as usize);
        let times = held.iter().flat_map(|(_, outliers)| outliers).map(|row| row.time).collect();
        let span = self.first.zip(self.latest).filter(|_| are_few);
        let span =
            span.map_or(Micros::MIN..=Micros::MAX, |span| OutlierRows::plausible(span, times));
        let (mut plausible, mut rejects) = (Vec::new(), Vec::new());
        for (rows, outliers) in held {
            plausible
                .push(rows.filter(&outliers.iter().map(|it| span.contains(&it.time)).collect())?);
            let mistakes = outliers.into_iter().filter(|row| !span.contains(&row.time));
            rejects.extend(mistakes.map(|row| row.reject));
        }
        rejects.sort_by_key(|reject| reject.line);
        Ok((plausible, rejects))
    }

    /// How many records of jobs were read.
    fn records(&self) -> u64 {
        self.counts.total() + self.outside + self.filtered
    }

    /// Adds what was found in a later share of the same file.
    fn add_share(&mut self, share: Self) {
        let least = |a: Option<Micros>, b| a.into_iter().chain(b).min();
        (self.earliest, self.first) =
            (least(self.earliest, share.earliest), least(self.first, share.first));
        self.latest = self.latest.max(share.latest);
        self.counts = self.counts.plus(share.counts);
        self.outside += share.outside;
        self.filtered += share.filtered;
        self.rejected += share.rejected;
        self.outliers += share.outliers;
        self.has_gpus |= share.has_gpus;
        self.clusters.extend(share.clusters);
        self.columns.extend(share.columns);
        self.log_counts.merge(&share.log_counts);
        self.keep_first_rejects(&share.first_rejects);
        self.reject_files.extend(share.reject_files);
        self.unended_line = self.unended_line.take().or(share.unended_line);
        self.continued.extend(share.continued);
    }

    /// Fails if the user named the file, and most of it could not be read.
    pub(super) fn finish(self, file: &InputFile) -> Result<FileOutcome> {
        let (read, others) = (self.records(), self.log_counts.steps + self.log_counts.not_jobs);
        match self.first_rejects.first() {
            Some(first)
                if file.named
                    && self.rejected > read
                    && (read == 0 || self.rejected > read + others) =>
            {
                Err(StoreError::MostlyRejected {
                    file: file.name(),
                    format: self.format.clone(),
                    rejected: self.rejected,
                    records: self.rejected + read + others,
                    line: first.line,
                    reason: Box::new(first.reason.clone()),
                })
            }
            _ => Ok(FileOutcome::Read(Box::new(self))),
        }
    }
}
