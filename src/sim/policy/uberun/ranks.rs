//! Uberun's queue. A job's priority grows while it waits, and more slowly once it has not fitted.
//!
//! All jobs at one rate keep their order, so each rate has a line, sorted by rank at time 0.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::job::{Micros, SECOND};

/// The priority gained in a second, normally and after being blocked.
const RATES: [i128; 2] = [100, 50];

/// A rank in millionths, and the position that breaks ties.
type Key = (i128, Reverse<u64>);

pub(super) struct Ranks<T> {
    /// For each of [`RATES`].
    lines: [BTreeMap<Key, T>; 2],
}

impl<T> Ranks<T> {
    pub(super) fn new() -> Self {
        Self { lines: [BTreeMap::new(), BTreeMap::new()] }
    }

    pub(super) fn len(&self) -> usize {
        self.lines.iter().map(BTreeMap::len).sum()
    }

    /// A job's rank is its priority, which is 0 on arrival, less its position.
    pub(super) fn push(&mut self, position: u64, arrival: Micros, job: T) {
        let rank = -RATES[0] * i128::from(arrival) - i128::from(position) * i128::from(SECOND);
        self.lines[0].insert((rank, Reverse(position)), job);
    }

    /// Shows `offer` the top job until one is blocked. That one is slowed until any job starts.
    pub(super) fn pass(&mut self, now: Micros, mut offer: impl FnMut(&T) -> Turn) {
        let gap = (RATES[0] - RATES[1]) * i128::from(now);
        let [fast, slow] = &mut self.lines;
        loop {
            let best_slow = slow.last_key_value().map(|(&(rank, tie), _)| (rank - gap, tie));
            let top = match fast.last_key_value().map(|(&key, _)| key) > best_slow {
                true => fast.pop_last().map(|((rank, tie), job)| ((rank + gap, tie), job)),
                false => slow.pop_last(),
            };
            let Some((slow_key, job)) = top else { return };
            match offer(&job) {
                Turn::Started => {
                    let slowed = std::mem::take(slow).into_iter();
                    fast.extend(slowed.map(|((rank, tie), job)| ((rank - gap, tie), job)));
                }
                Turn::Rejected => {}
                Turn::Blocked => {
                    slow.insert(slow_key, job);
                    return;
                }
            }
        }
    }
}

/// What became of the top job.
pub(super) enum Turn {
    Started,
    Rejected,
    Blocked,
}
