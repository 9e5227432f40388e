//! Finds the time from which a log has all of its site's jobs.
//!
//! A dump holds the jobs that ended in some period. A few of them were submitted long before it,
//! and the other jobs of those earlier days are missing.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::{Result, Store};
use crate::job::{Column, JobBatch, Micros, Window, at};

/// The fewest jobs from which the usual rate of arrivals is taken, and also the fewest that must be
/// missing from the start of the log at that rate.
const MIN_JOBS: f64 = 20.0;
/// The start of a log is sparse if its jobs arrive at less than this share of the usual rate.
const SPARSE_SHARE: f64 = 0.5;
/// A sparse start that is shorter than this share of the log's time hardly changes a figure, and is
/// ignored.
const MIN_TIME_SHARE: f64 = 0.01;
/// With more jobs than this before the first ends, the start is not sparse.
const MAX_EARLY_JOBS: usize = 1 << 20;
/// Strays are a few jobs that ended long before all others. At most one job in this many is one.
const JOBS_PER_STRAY: u64 = 100;
const MAX_STRAYS: u64 = 1000;
/// Jobs are strays if, after them, no job ended for this share of the time that the others cover.
const STRAY_GAP_SHARE: f64 = 0.1;

/// The earliest ends of a store, and all arrivals before them. Both are sorted.
struct FirstJobs {
    arrivals: Vec<Micros>,
    ends: Vec<Micros>,
}

impl Store {
    /// The time from which the log has all jobs, if it lacks most of those before and that time is
    /// inside `window`. For the result of a replay, it is that of the log.
    ///
    /// It is the earliest end of a job other than a stray, if few jobs arrived before that. It reads
    /// only the first jobs, and only once.
    pub(crate) fn complete_from(&self, window: Window) -> Result<Option<Micros>> {
        let first_part = self.parts().first().filter(|_| self.chosen.is_none());
        let has_first_ends = first_part.filter(|part| part.file.rows > MAX_STRAYS);
        let time = match (&self.manifest.scenario, self.complete_from.get()) {
            (Some(replay), _) => replay.complete_from,
            (None, Some(&known)) => known,
            _ if has_first_ends.is_some_and(|part| window.from >= Some(part.latest)) => None,
            _ => {
                let found = self.end_of_sparse_start()?;
                *self.complete_from.get_or_init(|| found)
            }
        };
        Ok(time.filter(|&time| window.contains(time) && window.from != Some(time)))
    }

    /// The part of `window` in which the store has all jobs, up to the last instant that it knows.
    pub(crate) fn covered_span(&self, window: Window) -> Result<Option<Range<Micros>>> {
        let from = self.complete_from(window)?;
        Ok(self.span().map(|(first, last)| window.clip(from.unwrap_or(first), last)))
    }

    /// As [`covered_span`](Self::covered_span), but only up to the last arrival.
    pub(crate) fn submission_span(&self, window: Window) -> Result<Option<(Micros, Micros)>> {
        let from = self.complete_from(window)?.or(self.span().map(|(first, _)| first));
        Ok(from.zip(self.last_arrival()).map(|(from, last)| {
            let span = window.clip(from.min(last), last);
            (span.start, span.end)
        }))
    }

    pub(crate) fn last_arrival(&self) -> Option<Micros> {
        let of_all = self.parts().last().map(|part| part.last_arrival);
        self.chosen.as_ref().map(|chosen| chosen.last_arrival).or(of_all)
    }

    fn end_of_sparse_start(&self) -> Result<Option<Micros>> {
        let Some((first, last)) = self.span() else { return Ok(None) };
        let jobs = self.chosen.as_ref().map_or_else(|| self.counts().total(), |chosen| chosen.rows);
        let most_strays = jobs.div_ceil(JOBS_PER_STRAY).min(MAX_STRAYS);
        let Some(FirstJobs { arrivals, ends }) = self.first_jobs(most_strays as usize + 1, last)?
        else {
            return Ok(None);
        };
        let is_gap = |pair: &&[Micros]| {
            (pair[1] - pair[0]) as f64 > STRAY_GAP_SHARE * (last - pair[1]) as f64 && pair[1] < last
        };
        let is_sparse_before = |&time: &Micros| {
            let earlier = arrivals.partition_point(|&arrival| arrival < time) as f64;
            let (later, length) = (jobs as f64 - earlier, (time - first) as f64);
            let usual = later * length / (last - time) as f64;
            time < last
                && length >= MIN_TIME_SHARE * (last - first) as f64
                && later.min(usual - earlier) >= MIN_JOBS
                && earlier < SPARSE_SHARE * usual
        };
        let after_strays = ends.windows(2).rfind(is_gap).map(|pair| pair[1]);
        Ok(after_strays.into_iter().chain(ends.first().copied()).find(is_sparse_before))
    }

    /// The earliest `ends` end times and the arrivals before them, or `None` if those are more than
    /// [`MAX_EARLY_JOBS`]. A job that has no end counts as ending at `last`.
    fn first_jobs(&self, ends: usize, last: Micros) -> Result<Option<FirstJobs>> {
        let (mut arrivals, mut earliest) = (Vec::new(), BinaryHeap::new());
        let batches: Box<dyn Iterator<Item = _>> = match &self.chosen {
            Some(chosen) => Box::new(self.scan_cluster(&chosen.name, &[Column::EndTime])),
            None => Box::new(self.scan(&[Column::EndTime])),
        };
        'scan: for batch in batches {
            let batch = batch?;
            let end_times = batch.times(Column::EndTime);
            for (row, &arrival) in batch.times(Column::ArrivalTime).values().iter().enumerate() {
                if earliest.len() == ends && earliest.peek() <= Some(&arrival) {
                    break 'scan;
                }
                arrivals.push(arrival);
                earliest.push(at(end_times, row).unwrap_or(last));
                if earliest.len() > ends {
                    earliest.pop();
                }
            }
            if arrivals.len() > MAX_EARLY_JOBS {
                return Ok(None);
            }
        }
        Ok(Some(FirstJobs { arrivals, ends: earliest.into_sorted_vec() }))
    }
}
