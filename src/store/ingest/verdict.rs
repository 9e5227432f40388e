//! The rules by which one row of a job gives way to another.
//!
//! - An ended attempt is known by its job, submit and start. If one file has it `n` times and no
//!   file has it more often, `n` rows stay: the fullest, and of equals the last read.
//! - A live row gives way to the end of its attempt, to a fresher live row, and to a submission
//!   of its job that is later than the row itself.
//! - A pending range of array tasks gives way to any newer dump of its cluster.

use std::collections::HashMap;

use super::mentions::Mention;
use crate::job::{Micros, Phase};

pub(super) enum Verdict {
    Keep,
    /// `loser` is the row in hand or one kept before. `repeat` is the phase of the record of this
    /// run that thereby adds no row, if there is one.
    Drop {
        loser: Mention,
        repeat: Option<Phase>,
    },
}

/// Judges mentions one by one, in their order.
#[derive(Default)]
pub(super) struct Judge {
    /// The job in hand, and its latest submission.
    job: Option<(u64, Micros)>,
    submit: Option<Micros>,
    /// The last end of an attempt of this submission.
    last_end: Option<Micros>,
    /// The freshest live row of this submission.
    freshest: Option<Mention>,
    start: Option<Micros>,
    /// Rows of this attempt that have been kept, and that have been seen from each source.
    kept: u64,
    seen: HashMap<u32, u64, foldhash::fast::FixedState>,
    last_kept: Option<Mention>,
}

const STORE: u32 = 0;

impl Judge {
    pub(super) fn judge(&mut self, row: Mention) -> Verdict {
        if self.job.is_none_or(|(job, _)| job != row.job) {
            (self.job, self.submit) = (Some((row.job, row.submit.0)), None);
        }
        if self.submit.replace(row.submit.0) != Some(row.submit.0) {
            (self.last_end, self.freshest, self.start) = (None, None, None);
        }
        if row.live { self.live(row) } else { self.ended(row) }
    }

    fn ended(&mut self, row: Mention) -> Verdict {
        if self.start.replace(row.start.0) != Some(row.start.0) {
            (self.kept, self.last_kept) = (0, None);
            self.seen.clear();
        }
        self.last_end = self.last_end.max(Some(row.end));
        let seen = self.seen.entry(row.rank.0).or_default();
        *seen += 1;
        if *seen > self.kept {
            (self.kept, self.last_kept) = (*seen, Some(row));
            return Verdict::Keep;
        }
        // Where the store has the very same row, the new one goes, and the part need not change.
        let same = |kept: &mut Mention| {
            row.rank.0 == STORE && (kept.content, kept.end) == (row.content, row.end)
        };
        let phase = if row.start.0 == Mention::UNKNOWN { Phase::NeverStarted } else { Phase::Ran };
        Verdict::Drop { loser: self.last_kept.take_if(same).unwrap_or(row), repeat: Some(phase) }
    }

    fn live(&mut self, row: Mention) -> Verdict {
        let (as_of, since) = (row.standing.0, row.start.0.max(row.submit.0));
        let resubmitted =
            self.job.is_some_and(|(_, latest)| latest > row.submit.0 && latest >= as_of);
        let over = as_of == Mention::UNKNOWN || resubmitted || self.last_end >= Some(since);
        let freshest = *self.freshest.get_or_insert(row);
        let stale = (freshest.start, freshest.standing, freshest.rank)
            != (row.start, row.standing, row.rank);
        if !over && !stale {
            return Verdict::Keep;
        }
        Verdict::Drop { loser: row, repeat: (row.rank.0 != STORE).then_some(Phase::Live) }
    }
}
