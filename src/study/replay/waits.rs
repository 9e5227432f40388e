//! Waits, gathered in bounded memory: a replay's, and the log's beside them.

use std::collections::BTreeMap;
use std::io;

use super::Waits;
use super::percentile::{Distribution, mean_s, percentile_s};
use crate::job::Micros;
use crate::store::Context;
use crate::study::Result;

/// Waits from submission and from arrival. For most jobs they are the same, and are noted once.
#[derive(Default)]
pub(in crate::study) struct Pair {
    from_both: Distribution,
    from_submit: Distribution,
    from_arrival: Distribution,
}

/// The log's waits, and how close a replay's come to them.
#[derive(Default)]
pub(super) struct Observed {
    pub waits: Pair,
    pub start_errors: Distribution,
    /// By part, so that they are added in one order on any number of threads.
    pub moments: BTreeMap<usize, Moments>,
}

/// The sums of x, y, x², y² and xy.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments([f64; 5]);

impl Pair {
    #[inline]
    pub(in crate::study) fn add(&mut self, start: Micros, submit: Option<Micros>, arrival: Micros) {
        if submit == Some(arrival) {
            return self.from_both.add(start - arrival);
        }
        if let Some(submit) = submit {
            self.from_submit.add(start - submit);
        }
        self.from_arrival.add(start - arrival);
    }

    pub(in crate::study) fn spill(&mut self, context: &Context) -> Result<()> {
        let all = [&mut self.from_both, &mut self.from_submit, &mut self.from_arrival];
        all.into_iter().try_for_each(|distribution| distribution.spill(context))
    }

    pub(super) fn since_submit(&self) -> [&Distribution; 2] {
        [&self.from_both, &self.from_submit]
    }

    pub(super) fn since_arrival(&self) -> [&Distribution; 2] {
        [&self.from_both, &self.from_arrival]
    }

    pub(in crate::study) fn waits(&self) -> io::Result<Waits> {
        let (waits, queue_waits) = (self.since_submit(), self.since_arrival());
        Ok(Waits {
            mean_s: mean_s(&waits),
            p95_s: percentile_s(&waits, 95)?,
            mean_queue_s: mean_s(&queue_waits),
            p95_queue_s: percentile_s(&queue_waits, 95)?,
        })
    }
}

impl Moments {
    #[inline]
    pub(super) fn add(&mut self, x: Micros, y: Micros) {
        let (x, y) = (x as f64, y as f64);
        *self = self.plus([x, y, x * x, y * y, x * y]);
    }

    #[inline]
    fn plus(self, terms: [f64; 5]) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + terms[at]))
    }
}

impl Observed {
    /// Pearson's, over `jobs` pairs. There is none if either side's waits are all alike.
    pub(super) fn correlation(&self, jobs: u64) -> Option<f64> {
        let sums = self.moments.values().fold(Moments::default(), |sum, part| sum.plus(part.0));
        let (n, [x, y, xx, yy, xy]) = (jobs as f64, sums.0);
        // Less than this is what rounding leaves of no spread at all.
        let spread = |sum: f64, squares: f64| {
            Some(squares - sum * sum / n).filter(|&spread| spread > squares * 1e-10)
        };
        Some(((xy - x * y / n) / (spread(x, xx)? * spread(y, yy)?).sqrt()).clamp(-1.0, 1.0))
    }
}
