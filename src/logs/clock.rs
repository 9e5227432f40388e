//! From what a wall clock showed to the instant, across changes of the clocks.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::job::instant::civil;
use crate::job::{Micros, SECOND};

/// Wider than any change of offset.
const MARGIN: Micros = 26 * 3600 * SECOND;

/// A time zone that remembers the stretch of constant offset that it last looked up.
pub(super) struct Clock<'a> {
    zone: &'a TimeZone,
    steady: Range<Micros>,
    offset: Micros,
}

impl<'a> Clock<'a> {
    pub(super) fn new(zone: &'a TimeZone) -> Self {
        Self { zone, steady: 0..0, offset: 0 }
    }

    /// The earliest instant that `shown` may mean, and how much later the other one is, if any.
    #[inline]
    pub(super) fn resolve(&mut self, shown: Micros) -> Option<(Micros, Micros)> {
        if self.steady.contains(&shown) {
            Some((shown - self.offset, 0))
        } else {
            self.look_up(shown)
        }
    }

    fn look_up(&mut self, shown: Micros) -> Option<(Micros, Micros)> {
        let micros = |offset: Offset| Micros::from(offset.seconds()) * SECOND;
        match self.zone.to_ambiguous_timestamp(civil(shown)?).offset() {
            AmbiguousOffset::Unambiguous { offset } => {
                self.offset = micros(offset);
                let instant = shown - self.offset;
                let at = |micros| Timestamp::from_microsecond(micros).ok();
                // `preceding` leaves out a change at the very instant that it is given.
                let last = self.zone.preceding(at(instant + SECOND)?).next();
                let next = self.zone.following(at(instant)?).next();
                self.steady = last.map_or(Micros::MIN, |t| t.timestamp().as_microsecond() + MARGIN)
                    ..next.map_or(Micros::MAX, |t| t.timestamp().as_microsecond() - MARGIN);
                Some((instant, 0))
            }
            AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => {
                let (before, after) = (micros(before), micros(after));
                Some((shown - before.max(after), (before - after).abs()))
            }
        }
    }
}

/// Chooses among the readings of a job's submit, eligible, start and end times.
///
/// Each time may also be later by its `doubt`. The best choice has `span` from start to end, and
/// keeps the times in order. Returns it, and whether it was the only one so good.
pub(super) fn settle(
    times: [Option<Micros>; 4],
    doubts: [Micros; 4],
    span: Option<Micros>,
) -> ([Option<Micros>; 4], bool) {
    let reading = |choice: usize| -> [Option<Micros>; 4] {
        std::array::from_fn(|i| Some(times[i]? + if choice >> i & 1 == 1 { doubts[i] } else { 0 }))
    };
    let faults = |choice: usize| {
        let times = reading(choice);
        let [_, _, start, end] = times;
        let misfit = match (start, end, span) {
            (Some(start), Some(end), Some(span)) => (end - start - span).abs(),
            _ => 0,
        };
        let known = times.iter().flatten();
        (
            misfit,
            known.clone().zip(known.skip(1)).filter(|(earlier, later)| earlier > later).count(),
        )
    };
    let best = (0..16).min_by_key(|&choice| faults(choice)).unwrap_or(0);
    let only =
        (0..16).all(|choice| faults(choice) > faults(best) || reading(choice) == reading(best));
    (reading(best), only)
}
