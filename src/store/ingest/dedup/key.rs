//! The few fields of a row that deduplication needs.

use std::cmp::Reverse;

use crate::job::Micros;

/// The fields used to detect duplicate rows. Their order is the order in which the rules see the
/// rows: by job, the latest submission first, ended before live, and among the rows of one attempt
/// the preferred one first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DedupKey {
    /// A hash of the cluster, the id and the array index.
    pub job: u64,
    /// [`DedupKey::UNKNOWN`] if the row has none. The same goes for `start`.
    pub submit: Reverse<Micros>,
    pub live: bool,
    pub start: Reverse<Micros>,
    /// For an ended row, how many columns it fills. For a live one, its `as_of_time`.
    /// [`DedupKey::UNKNOWN`] for a row that is not to be stored in any case.
    pub preference: Reverse<i64>,
    pub rank: Reverse<u32>,
    /// A hash of all its values.
    pub content: u32,
    pub end: Micros,
    /// The number of the block or stored part that holds the row.
    pub container: u32,
    pub row: u32,
    /// Whether another row of its attempt in the same source is a repeat of it.
    pub counts_once: bool,
    /// Whether its times may have been cut to the minute, and so be up to 59 seconds early.
    pub lacks_seconds: bool,
}

impl DedupKey {
    pub(super) const UNKNOWN: Micros = Micros::MIN;
    pub(crate) const BYTES: usize = 56;

    pub(crate) fn to_bytes(self) -> [u8; Self::BYTES] {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let words = [
            self.job,
            self.submit.0 as u64,
            self.start.0 as u64,
            self.preference.0 as u64,
            self.end as u64,
            pair(
                self.rank.0 << 3
                    | u32::from(self.lacks_seconds) << 2
                    | u32::from(self.counts_once) << 1
                    | u32::from(self.live),
                self.content,
            ),
            pair(self.container, self.row),
        ];
        let mut bytes = [0; Self::BYTES];
        bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        bytes
    }

    pub(crate) fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let [job, submit, start, preference, end, source, at] =
            std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        Self {
            job,
            submit: Reverse(submit as Micros),
            live: source >> 32 & 1 == 1,
            start: Reverse(start as Micros),
            preference: Reverse(preference as i64),
            counts_once: source >> 33 & 1 == 1,
            lacks_seconds: source >> 34 & 1 == 1,
            rank: Reverse((source >> 35) as u32),
            content: source as u32,
            end: end as Micros,
            container: (at >> 32) as u32,
            row: at as u32,
        }
    }
}
