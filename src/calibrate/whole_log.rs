//! The usable share of a log that is too long to be fitted whole in every round.
//!
//! Each period of a sample begins with the log's own queue, and lasts only days. It cannot show the
//! backlog that builds up over months if the share is a little too low. So the share is found last, in a
//! few replays of the whole log.

/// The most replays of the whole log for one model.
const REPLAYS: usize = 4;
/// A mean wait whose logarithm is this close to that of the log's needs no more of them.
const TOLERANCE: f64 = 0.1;
/// A share is kept only if it brings that logarithm this much closer, since it would otherwise be a guess.
const LEAST_GAIN: f64 = 0.01;
/// The first share that is tried is at least this far above the log's utilisation.
const FIRST_MARGIN: f64 = 0.05;

/// The waits in a replay of the whole log, each before that of the log itself. They are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WholeLogWaits {
    pub mean_s: [f64; 2],
    pub p95_s: [f64; 2],
}

/// A share, and the log's mean wait over that of the replay.
///
/// In a busy queue, the mean wait is about inversely proportional to the spare capacity. So this ratio
/// is about linear in the share, and is 0 where the share is the utilisation.
#[derive(Clone, Copy)]
struct TriedShare {
    share: f64,
    ratio: f64,
}

/// Finds the share, up to `most`, at which the mean wait is the log's. `replay` gives the ratio of a
/// [`TriedShare`] and whatever else its caller wants, which is returned with the best share.
pub(super) fn search_share<T, E>(
    (utilization, guess, most): (f64, f64, f64),
    mut replay: impl FnMut(f64) -> Result<(f64, T), E>,
) -> Result<(f64, T), E> {
    let mut share = guess.max(utilization + FIRST_MARGIN).min(most);
    let (mut ratio, found) = replay(share)?;
    let (mut best, mut least_error) = ((share, found), ratio.ln().abs());
    let mut too_low = TriedShare { share: utilization.min(share - FIRST_MARGIN / 2.0), ratio: 0.0 };
    let mut too_high = None;
    for _ in 1..REPLAYS {
        let (tried, before) = (TriedShare { share, ratio }, too_low);
        if least_error <= TOLERANCE || (ratio < 1.0 && share >= most) {
            break;
        }
        *if ratio < 1.0 { &mut too_low } else { too_high.insert(tried) } = tried;
        let along = |a: TriedShare, b: TriedShare| (1.0 - a.ratio) / (b.ratio - a.ratio);
        share = match too_high {
            Some(high) => {
                too_low.share + (high.share - too_low.share) * along(too_low, high).clamp(0.1, 0.9)
            }
            None if ratio <= before.ratio => most,
            None => (before.share + (share - before.share) * along(before, tried)).min(most),
        };
        let found;
        (ratio, found) = replay(share)?;
        if ratio.ln().abs() < least_error - LEAST_GAIN {
            (best, least_error) = ((share, found), ratio.ln().abs());
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    /// The share that is found, and how many replays that took.
    fn search(utilization: f64, guess: f64, ratio: impl Fn(f64) -> f64) -> (f64, usize) {
        let mut replays = 0;
        let replay = |share| {
            replays += 1;
            Ok::<_, Infallible>((ratio(share), ()))
        };
        let Ok((share, ())) = search_share((utilization, guess, 1.0), replay);
        (share, replays)
    }

    #[test]
    fn the_share_is_that_of_an_m_m_1_queue_whatever_the_sample_suggested() {
        // The scheduler wastes 2% of what it has. Past saturation, the log's end bounds the wait.
        let wait = |load: f64, share: f64| (load / (0.98 * share - load).max(0.0)).min(500.0);
        for (load, truth) in [(0.5, 0.6), (0.5, 0.9), (0.8, 0.85), (0.89, 0.93), (0.89, 0.99)] {
            for guess in [0.5, 0.77, 1.2] {
                let ratio = |share| wait(load, truth) / wait(load, share);
                let (share, replays) = search(load, guess, ratio);
                assert!(ratio(share).ln().abs() <= TOLERANCE, "{share} for {truth}");
                assert!(replays <= REPLAYS);
            }
        }
    }

    #[test]
    fn waits_that_do_not_depend_on_the_share_leave_it_as_it_was() {
        assert_eq!(search(0.4, 0.9, |_| 3.0).0, 0.9);
        assert_eq!(search(0.4, 0.9, |_| 0.3), (0.9, 2));
    }
}
