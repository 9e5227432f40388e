//! How like its log a fitted replay is, in what was not fitted directly.

use serde::{Deserialize, Serialize};

use super::finding::FittedClass;
use super::sample::SampleWaits;
use super::time_scale::TimeScale;
use super::whole_log::WholeLogWaits;
use crate::job::Micros;
use crate::job::duration::to_seconds;

/// A mean wait that is still this factor off could not be fitted.
const MEAN_TOLERANCE: f64 = 1.25;
/// The factors beyond which a figure of all jobs, and the mean wait of one class, are poor.
pub(crate) const FIGURE_TOLERANCE: f64 = 2.0;
const CLASS_TOLERANCE: f64 = 3.0;
/// A queue or a size counts if it has this share of the jobs.
const NOTABLE_SHARE: f64 = 0.05;

/// One figure in the replay of the site as it was, and in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ComparedWait {
    /// In the replay, in seconds.
    pub replayed_s: f64,
    /// In the log.
    pub observed_s: f64,
    /// The greater over the lesser, with about a minute added to each so that short waits count little.
    pub error: f64,
}

impl ComparedWait {
    pub(crate) fn new(replayed_s: f64, observed_s: f64, padding_s: f64) -> Self {
        let ratio = (replayed_s + padding_s) / (observed_s + padding_s);
        Self { replayed_s, observed_s, error: ratio.max(1.0 / ratio) }
    }
}

/// How the replay of the site as it was compares with the log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FitQuality {
    /// The mean wait. If it was fitted, that it is close shows nothing.
    pub mean: ComparedWait,
    /// The 95th percentile.
    pub p95: ComparedWait,
    /// The mean wait of the large queue or size of job for which the replay is furthest off.
    pub worst_class: Option<(FittedClass, ComparedWait)>,
}

impl FitQuality {
    pub(crate) fn of(waits: &SampleWaits, scale: TimeScale) -> Self {
        let (padding, jobs) = (to_seconds(scale.reaction()), waits.pairs().count());
        let p95 = |mut waits: Vec<Micros>| match jobs {
            0 => 0.0,
            _ => to_seconds(*waits.select_nth_unstable((jobs * 95).div_ceil(100) - 1).1),
        };
        let (observed, replayed) = waits.pairs().map(|(job, wait)| (job.wait, wait)).unzip();
        let classes = &waits.sample.classes;
        // The last entry is of all jobs.
        let mut sums = vec![[0.0; 3]; classes.len() + 1];
        for (job, wait) in waits.pairs() {
            for class in [job.classes[0] as usize, job.classes[1] as usize, classes.len()] {
                let sum = &mut sums[class];
                *sum = [sum[0] + to_seconds(wait), sum[1] + to_seconds(job.wait), sum[2] + 1.0];
            }
        }
        let mean = |sum: &[f64; 3], padding| {
            ComparedWait::new(sum[0] / sum[2].max(1.0), sum[1] / sum[2].max(1.0), padding)
        };
        let all = mean(&sums[classes.len()], padding);
        let notable = classes
            .iter()
            .zip(&sums)
            .filter(|it| (NOTABLE_SHARE * jobs as f64..jobs as f64).contains(&it.1[2]));
        // A class that waits very little beside the others matters little too.
        let each = notable
            .map(|(class, sum)| (class.clone(), mean(sum, padding.max(0.1 * all.observed_s))));
        Self {
            mean: all,
            p95: ComparedWait::new(p95(replayed), p95(observed), padding),
            worst_class: each.max_by(|a, b| a.1.error.total_cmp(&b.1.error)),
        }
    }

    /// Takes the figures of all jobs from a replay of the whole log, in place of those of a sample.
    pub(crate) fn set_whole_log(&mut self, waits: WholeLogWaits, scale: TimeScale) {
        let compared = |[replayed, observed]: [f64; 2]| {
            ComparedWait::new(replayed, observed, to_seconds(scale.reaction()))
        };
        (self.mean, self.p95) = (compared(waits.mean_s), compared(waits.p95_s));
    }

    /// Whether the replay's mean wait is like the log's.
    pub fn matches_mean(&self) -> bool {
        self.mean.error <= MEAN_TOLERANCE
    }

    /// Whether the replay is too unlike the log for its what-ifs to be trusted.
    pub fn is_poor(&self) -> bool {
        !self.matches_mean()
            || self.p95.error > FIGURE_TOLERANCE
            || self.worst_class.as_ref().is_some_and(|class| class.1.error > CLASS_TOLERANCE)
    }
}
