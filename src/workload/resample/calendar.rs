//! How a log's time is cut into slices, and how far a copy can move without leaving it.

use std::ops::RangeInclusive;

use crate::job::{DAY, HOUR, Micros, SECOND};

const WEEK: Micros = 7 * DAY;
/// The lengths that a slice can have. Each divides those before it.
const SLICES: [Micros; 7] = [WEEK, DAY, 6 * HOUR, HOUR, 600 * SECOND, 60 * SECOND, SECOND];
/// With fewer slices, a log of few users could not be grown by just the share that was asked for.
const MIN_SLICES: i64 = 40;
/// Copies move by weeks if the log has this many, or else by days if it has this many of those.
const MIN_CYCLES: i64 = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct ResampleCalendar {
    origin: Micros,
    slice: Micros,
    /// What copies move by a multiple of, and how many whole ones the log has.
    cycle: Option<(Micros, i64)>,
}

impl ResampleCalendar {
    /// For a log whose submissions run from `first` to `last`.
    pub(super) fn new((first, last): (Micros, Micros)) -> Self {
        let length = last - first;
        let slice = SLICES.into_iter().find(|slice| length / slice >= MIN_SLICES);
        let mut cycles = [WEEK, DAY].into_iter().map(|cycle| (cycle, length / cycle));
        let cycle = cycles.find(|&(_, count)| count >= MIN_CYCLES);
        Self { origin: first, slice: slice.unwrap_or(SECOND), cycle }
    }

    pub(super) fn slice_of(&self, instant: Micros) -> i64 {
        (instant - self.origin).div_euclid(self.slice)
    }

    /// How far the `copy`th copy of an activity over `slices` moves, for a user with this `draw`.
    ///
    /// A user's activities move together, and those that would pass the end start again from the
    /// beginning. One that is not inside the whole cycles stays, so those ends grow like the rest.
    pub(super) fn shift(&self, slices: &RangeInclusive<i64>, draw: u64, copy: u32) -> Micros {
        let Some((cycle, count)) = self.cycle else { return 0 };
        let [first, last] =
            [slices.start(), slices.end()].map(|slice| (slice * self.slice).div_euclid(cycle));
        if first < 0 || last >= count {
            return 0;
        }
        let cycles = 1 + ((draw >> 1) + u64::from(copy)) % (count as u64 - 1);
        ((first + cycles as i64) % (count - (last - first)) - first) * cycle
    }
}
