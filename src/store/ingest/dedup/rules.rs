//! The rules that decide which rows of a job are duplicate or out of date.
//!
//! - An ended attempt is identified by its job, submit time and start time. If one file has it `n`
//!   times and no file has it more often, `n` rows are kept: those with the most columns filled,
//!   and among equals the last read. For a scheduler's own log, `n` is at most 1.
//! - A row whose times were cut to the minute is dropped if another row of its job has the same
//!   times with their seconds. That row has the later times, so it has already been seen.
//! - A live row is dropped if there is a row for the end of its attempt, a newer live row, or a
//!   submission of its job that is later than the live row's `as_of_time`.
//! - A pending range of array tasks is dropped if there is any newer dump of its cluster.

use std::collections::HashMap;

use super::key::DedupKey;
use crate::job::{MINUTE, Micros, Phase};

pub(super) enum DedupDecision {
    Keep,
    /// `key` is that of the current row, or of one that was kept before. `repeat` is the phase of
    /// the new record that therefore adds no row, if there is one.
    Drop {
        key: DedupKey,
        repeat: Option<Phase>,
    },
}

/// Decides for each key whether its row is kept. The keys must come in ascending order.
#[derive(Default)]
pub(super) struct DedupRules {
    /// The current job, and its latest submission.
    job: Option<(u64, Micros)>,
    submit: Option<Micros>,
    /// The last end of an attempt of this submission.
    last_end: Option<Micros>,
    /// The freshest live row of this submission.
    freshest: Option<DedupKey>,
    start: Option<Micros>,
    /// Rows of this attempt that have been kept, and that have been seen from each source.
    kept: u64,
    seen: HashMap<u32, u64, foldhash::fast::FixedState>,
    last_kept: Option<DedupKey>,
    minute: SubmitMinute,
}

/// The rows of the current job that were submitted in one minute. A row that lacks its seconds may
/// describe any of them.
#[derive(Default)]
struct SubmitMinute {
    /// Minutes since the epoch.
    number: Option<i64>,
    /// The first [`Self::MAX_ATTEMPTS`] ended rows that were kept.
    attempts: Vec<DedupKey>,
    last_end: Option<Micros>,
    has_live_row: bool,
}

impl SubmitMinute {
    /// This bounds the memory for a table in which all rows have the same id and submit time.
    const MAX_ATTEMPTS: usize = 64;

    fn move_to(&mut self, submit: Micros) {
        let number = submit.div_euclid(MINUTE);
        if self.number.replace(number) != Some(number) {
            self.attempts.clear();
            (self.last_end, self.has_live_row) = (None, false);
        }
    }

    fn add_attempt(&mut self, row: &DedupKey) {
        if self.attempts.len() < Self::MAX_ATTEMPTS {
            self.attempts.push(*row);
        }
    }

    /// A row that was kept, and has the times of `row` with their seconds.
    fn exact_row_of(&self, row: &DedupKey) -> Option<&DedupKey> {
        let starts = row.start.0..row.start.0 + MINUTE;
        self.attempts.iter().find(|other| {
            (other.submit, other.start) != (row.submit, row.start)
                && starts.contains(&other.start.0)
        })
    }
}

const STORE: u32 = 0;

impl DedupRules {
    pub(super) fn decide(&mut self, row: DedupKey) -> DedupDecision {
        if self.job.is_none_or(|(job, _)| job != row.job) {
            (self.job, self.submit) = (Some((row.job, row.submit.0)), None);
            self.minute.number = None;
        }
        if self.submit.replace(row.submit.0) != Some(row.submit.0) {
            (self.last_end, self.freshest, self.start) = (None, None, None);
            self.minute.move_to(row.submit.0);
        }
        if row.live { self.live(row) } else { self.ended(row) }
    }

    fn ended(&mut self, row: DedupKey) -> DedupDecision {
        if self.start.replace(row.start.0) != Some(row.start.0) {
            (self.kept, self.last_kept) = (0, None);
            self.seen.clear();
        }
        self.last_end = self.last_end.max(Some(row.end));
        self.minute.last_end = self.minute.last_end.max(Some(row.end));
        if row.preference.0 == DedupKey::UNKNOWN {
            // It has been dropped already, and is here only to end a live row.
            return DedupDecision::Keep;
        }
        let phase = if row.start.0 == DedupKey::UNKNOWN { Phase::NeverStarted } else { Phase::Ran };
        if row.lacks_seconds
            && let Some(exact) = self.minute.exact_row_of(&row)
        {
            let either_is_new = row.rank.0 != STORE || exact.rank.0 != STORE;
            return DedupDecision::Drop { key: row, repeat: either_is_new.then_some(phase) };
        }
        let seen = self.seen.entry(row.rank.0).or_default();
        if row.counts_once && *seen > 0 {
            return DedupDecision::Drop {
                key: row,
                repeat: (row.rank.0 != STORE).then_some(phase),
            };
        }
        *seen += 1;
        if *seen > self.kept {
            (self.kept, self.last_kept) = (*seen, Some(row));
            self.minute.add_attempt(&row);
            return DedupDecision::Keep;
        }
        // If the store has an identical row, the new one is dropped, so that the part need not be
        // rewritten.
        let same = |kept: &mut DedupKey| {
            row.rank.0 == STORE && (kept.content, kept.end) == (row.content, row.end)
        };
        DedupDecision::Drop {
            key: self.last_kept.take_if(same).unwrap_or(row),
            repeat: Some(phase),
        }
    }

    fn live(&mut self, row: DedupKey) -> DedupDecision {
        let (as_of, since) = (row.preference.0, row.start.0.max(row.submit.0));
        let resubmitted =
            self.job.is_some_and(|(_, latest)| latest > row.submit.0 && latest >= as_of);
        let last_end = if row.lacks_seconds { self.minute.last_end } else { self.last_end };
        let over = as_of == DedupKey::UNKNOWN || resubmitted || last_end >= Some(since);
        let freshest = *self.freshest.get_or_insert(row);
        let stale = (freshest.start, freshest.preference, freshest.rank)
            != (row.start, row.preference, row.rank);
        let repeated =
            row.counts_once && (freshest != row || (row.lacks_seconds && self.minute.has_live_row));
        if !over && !stale && !repeated {
            self.minute.has_live_row = true;
            return DedupDecision::Keep;
        }
        DedupDecision::Drop { key: row, repeat: (row.rank.0 != STORE).then_some(Phase::Live) }
    }
}
