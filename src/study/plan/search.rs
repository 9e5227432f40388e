//! Finds where a property that mostly holds on one side of a line stops holding.

/// How many places are tried at once. It is fixed, so that no answer depends on the threads.
const PROBES: u64 = 2;
/// The first step away from the start. Each is the square of the one before, so that a scenario
/// far short of room, whose queue is deep and slow, is seldom tried.
const FIRST_RATIO: f64 = 1.125;

/// Whole places from `scarce` to `ample`, either of which may be the greater.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub scarce: u64,
    pub start: u64,
    pub ample: u64,
}

impl Line {
    /// A place that holds, and whose neighbour on the scarce side does not, if it has one.
    ///
    /// `holds` answers for several places, and must do so for the start or the ample end.
    pub(super) fn boundary<E>(
        self,
        mut holds: impl FnMut(&[u64]) -> Result<Vec<bool>, E>,
    ) -> Result<u64, E> {
        let at_start = holds(&[self.start])?[0];
        let end = if at_start { self.scarce } else { self.ample };
        let (mut near, mut ratio) = (self.start, FIRST_RATIO);
        let far = 'gallop: loop {
            if near == end {
                return Ok(end);
            }
            let mut places = Vec::new();
            while places.len() < PROBES as usize && places.last() != Some(&end) {
                let last = places.last().copied().unwrap_or(near);
                places.push(match end > self.start {
                    true => ((self.start.max(1) as f64 * ratio) as u64).clamp(last + 1, end),
                    false => ((self.start as f64 / ratio) as u64).clamp(end, last - 1),
                });
                ratio *= ratio;
            }
            for (&place, held) in places.iter().zip(holds(&places)?) {
                if held != at_start {
                    break 'gallop place;
                }
                near = place;
            }
        };

        let (mut good, mut bad) = if at_start { (near, far) } else { (far, near) };
        while good.abs_diff(bad) > 1 {
            let gap = good.abs_diff(bad);
            let parts = gap.min(PROBES + 1);
            let away =
                |part| if good > bad { bad + gap * part / parts } else { bad - gap * part / parts };
            let places: Vec<_> = (1..parts).map(away).collect();
            for (&place, held) in places.iter().zip(holds(&places)?) {
                if held {
                    good = place;
                    break;
                }
                bad = place;
            }
        }
        Ok(good)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(line: Line, holds: impl Fn(u64) -> bool) -> (u64, usize) {
        let mut tried = 0;
        let found = line.boundary(|places| {
            tried += places.len();
            Ok::<_, ()>(places.iter().map(|&place| holds(place)).collect())
        });
        (found.unwrap(), tried)
    }

    #[test]
    fn every_threshold_is_found_from_every_start_in_both_directions() {
        for (start, threshold) in (0..=40).flat_map(|start| (0..=40).map(move |at| (start, at))) {
            let rising = Line { scarce: 0, start, ample: 40 };
            assert_eq!(search(rising, |place| place >= threshold).0, threshold);
            let falling = Line { scarce: 40, start, ample: 0 };
            assert_eq!(search(falling, |place| place <= threshold).0, threshold);
        }
    }

    #[test]
    fn a_ragged_edge_gives_a_place_whose_neighbour_fails_in_few_tries() {
        for salt in 0..50 {
            let holds = |place: u64| place + (place * 7919 + salt * 104_729) % 300 >= 30_000;
            let (found, tried) = search(Line { scarce: 1, start: 24_000, ample: 1 << 30 }, holds);
            assert!(holds(found) && !holds(found - 1) && tried <= 21, "{found} in {tried}");
        }
    }
}
