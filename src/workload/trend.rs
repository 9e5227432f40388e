//! How fast a log's own work grows.

use arrow::array::{Array, RecordBatch};

use super::resample::work_of;
use crate::job::{Column, JobBatch, Micros, SECOND, at};

/// Work is added up over four weeks, since one week's is much like the next one's.
const BLOCK: Micros = 28 * 86_400 * SECOND;
const BLOCKS_IN_A_YEAR: f64 = 365.25 / 28.0;
/// The fewest blocks with work from which a trend is drawn.
const MIN_BLOCKS: usize = 6;

/// The work that was submitted in each whole block of a log.
pub(crate) struct WorkTrend {
    origin: Micros,
    work: Vec<f64>,
}

impl WorkTrend {
    pub(crate) const MIN_WEEKS: usize = 4 * MIN_BLOCKS;

    /// For a log whose submissions run from `first` to `last`.
    pub(crate) fn new((first, last): (Micros, Micros)) -> Self {
        Self { origin: first, work: vec![0.0; ((last - first) / BLOCK).max(0) as usize] }
    }

    /// Adds the jobs that `keep` accepts by their queue and by whether they have GPUs. Work is GPU
    /// time if `in_gpus`, and otherwise core time.
    pub(crate) fn add(
        &mut self,
        batch: &RecordBatch,
        in_gpus: bool,
        keep: impl Fn(&str, bool) -> bool,
    ) {
        let (queues, gpus) = (batch.texts(Column::Queue), batch.reals(Column::Gpus));
        let (arrivals, work) = (batch.times(Column::ArrivalTime), work_of(batch));
        for row in (0..batch.num_rows()).filter(|&it| batch.times(Column::StartTime).is_valid(it)) {
            let block = usize::try_from((arrivals.value(row) - self.origin).div_euclid(BLOCK));
            if let Some(sum) = block.ok().and_then(|block| self.work.get_mut(block))
                && keep(at(queues, row).unwrap_or_default(), at(gpus, row) > Some(0.0))
            {
                *sum += work(row, in_gpus);
            }
        }
    }

    /// The growth in a year as a share, between the ends of its 90% confidence interval. It is the
    /// slope of a least-squares line through the logarithms of the blocks' work.
    pub(crate) fn yearly_growth(&self) -> Option<[f64; 3]> {
        let blocks = (0..).map(f64::from).zip(&self.work).filter(|(_, work)| **work > 0.0);
        let points: Vec<_> = blocks.map(|(block, work)| (block, work.ln())).collect();
        if points.len() < MIN_BLOCKS {
            return None;
        }
        let count = points.len() as f64;
        let sum = |of: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(x, y)| of(x, y)).sum::<f64>();
        let (mean_x, mean_y) = (sum(&|x, _| x) / count, sum(&|_, y| y) / count);
        let spread = sum(&|x, _| (x - mean_x).powi(2));
        let slope = sum(&|x, y| (x - mean_x) * (y - mean_y)) / spread;
        let residual = sum(&|x, y| (y - mean_y - slope * (x - mean_x)).powi(2));
        // Student's t, by the first terms of its expansion around the normal quantile.
        let freedom = count - 2.0;
        let t = 1.645 + 1.524 / freedom + 1.42 / freedom.powi(2);
        let margin = t * (residual / freedom / spread).sqrt();
        Some([slope - margin, slope, slope + margin].map(|it| (it * BLOCKS_IN_A_YEAR).exp_m1()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growth(blocks: i32, noise: f64) -> Option<[f64; 3]> {
        let work = |n: i32| 1.3_f64.powf(f64::from(n) / BLOCKS_IN_A_YEAR) * noise.powi(n % 3 - 1);
        WorkTrend { origin: 0, work: (0..blocks).map(work).collect() }.yearly_growth()
    }

    #[test]
    fn steady_growth_is_found_exactly_and_noise_widens_its_range() {
        assert!(growth(13, 1.0).unwrap().iter().all(|rate| (rate - 0.3).abs() < 1e-6));
        let [[low, _, high], [longer_low, _, longer_high]] =
            [13, 52].map(|blocks| growth(blocks, 1.1).unwrap());
        assert!(low < longer_low && longer_low < 0.3 && 0.3 < longer_high && longer_high < high);
        assert_eq!(growth(5, 1.0), None);
    }
}
