//! What is expected to be given back, and when.
//!
//! Entries are sorted by time and cut into short chunks that know their sums, so an update moves
//! only a few entries and a search steps over whole chunks.

use crate::job::Micros;
use crate::sim::units::{Amounts, Hold, NEVER};

/// A chunk is halved when it reaches this length.
const CHUNK: usize = 64;

/// The earliest time at which a request is expected to fit.
#[derive(Clone, Copy, Debug)]
pub(in crate::sim) struct Reservation<const D: usize> {
    /// The shadow time.
    pub at: Micros,
    /// What is free then, less the request.
    pub extra: Amounts<D>,
    /// The same a moment earlier, when something is still short.
    before: Amounts<D>,
}

impl<const D: usize> Reservation<D> {
    /// Whether the machine would still give this answer.
    #[inline]
    pub fn holds(&self, now: Micros) -> bool {
        now < self.at && self.before.is_short()
    }

    /// Allows for a job that starts, and that either ends by the shadow time or fits the extra.
    #[inline]
    pub fn add(&mut self, hold: Hold<D>) {
        self.remove(Hold { demand: -hold.demand, ..hold });
    }

    /// Allows for a job that has ended.
    #[inline]
    pub fn remove(&mut self, hold: Hold<D>) {
        let share = |counts| if counts { hold.demand } else { Amounts::ZERO };
        self.extra += share(hold.expected_end > self.at);
        self.before += share(hold.expected_end >= self.at);
    }
}

struct Chunk<const D: usize> {
    /// One for each distinct time, and none that is zero.
    entries: Vec<(Micros, Amounts<D>)>,
    sum: Amounts<D>,
}

pub(super) struct Timeline<const D: usize> {
    chunks: Vec<Chunk<D>>,
    /// The latest time that belongs in each chunk. The last is [`NEVER`].
    bounds: Vec<Micros>,
}

impl<const D: usize> Timeline<D> {
    pub fn new() -> Self {
        let chunk = Chunk { entries: Vec::new(), sum: Amounts::ZERO };
        Self { chunks: vec![chunk], bounds: vec![NEVER] }
    }

    /// Expects `change` more at `time`. A negative change withdraws an earlier one.
    #[inline]
    pub fn add(&mut self, time: Micros, change: Amounts<D>) {
        if change == Amounts::ZERO {
            return;
        }
        // A job that ends when expected is at the very front, and needs no search.
        let is_first = self.chunks[0].entries.first().is_some_and(|entry| entry.0 == time);
        let index = if is_first { 0 } else { self.bounds.partition_point(|&bound| bound < time) };
        let Chunk { entries, sum } = &mut self.chunks[index];
        *sum += change;
        let at = if is_first { 0 } else { entries.partition_point(|entry| entry.0 < time) };
        match entries.get_mut(at).filter(|entry| entry.0 == time) {
            Some((_, amounts)) if *amounts != -change => *amounts += change,
            Some(_) => {
                entries.remove(at);
                if entries.is_empty() && self.bounds[index] != NEVER {
                    self.chunks.remove(index);
                    self.bounds.remove(index);
                }
            }
            None => {
                entries.insert(at, (time, change));
                if entries.len() == CHUNK {
                    self.split(index);
                }
            }
        }
    }

    fn split(&mut self, index: usize) {
        let chunk = &mut self.chunks[index];
        let mut entries = Vec::with_capacity(CHUNK);
        entries.extend(chunk.entries.drain(CHUNK / 2..));
        let sum = entries.iter().fold(Amounts::ZERO, |sum, entry| sum + entry.1);
        chunk.sum -= sum;
        self.bounds.insert(index, entries[0].0 - 1);
        self.chunks.insert(index + 1, Chunk { entries, sum });
    }

    /// The first time, from `now` on, by which enough is back that nothing in `balance` is short.
    #[inline]
    pub fn make_up(&self, balance: Amounts<D>, now: Micros) -> Reservation<D> {
        let mut found = Reservation { at: now, extra: balance, before: balance };
        for (chunk, &bound) in self.chunks.iter().zip(&self.bounds) {
            if bound <= now || (found.extra + chunk.sum).is_short() {
                found.extra += chunk.sum;
                continue;
            }
            for &(time, amounts) in &chunk.entries {
                if time > now && !found.extra.is_short() {
                    return found;
                }
                let before = found.extra;
                found = Reservation { at: time.max(now), extra: before + amounts, before };
            }
        }
        found
    }
}
