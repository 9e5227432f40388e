//! Any number of values, kept so that the one of a given rank can be found exactly.
//!
//! Most values are whole seconds that recur, and those are only counted. The rest are listed, and
//! go to a file when memory is short. A rank among those is found by counting too, one digit at a
//! time, so nothing large is ever sorted or held.

use crate::analysis::Result;
use crate::analysis::spill::{Extent, Spill};

/// Whole numbers below `1 << COUNTED_BITS` can be counted: twelve days of seconds.
const COUNTED_BITS: usize = 20;
/// The most words that are read back from the file at once.
const LOADED_WORDS: usize = 1 << 18;
const DIGIT_BITS: u32 = 16;

#[derive(Debug, Default)]
pub(super) struct Tally {
    /// How often each whole number below its length has been seen.
    counts: Vec<u64>,
    /// The other values.
    listed: Vec<f64>,
    /// Tallies that have been moved to the file, each as [`Self::encode`] writes it.
    spilled: Vec<Extent>,
}

impl Tally {
    /// Adds a value, unless that would take more memory.
    #[inline]
    pub(super) fn try_add(&mut self, value: f64) -> bool {
        let whole = value as i32;
        match self.counts.get_mut(whole as usize).filter(|_| f64::from(whole) == value) {
            Some(count) => *count += 1,
            None if self.listed.len() < self.listed.capacity() => self.listed.push(value),
            None => return false,
        }
        true
    }

    pub(super) fn add(&mut self, value: f64) {
        while !self.try_add(value) {
            self.make_room();
        }
    }

    /// Counts as far up as costs no more than four times the memory of the values that it absorbs.
    #[cold]
    fn make_room(&mut self) {
        let mut by_length = [0_usize; COUNTED_BITS + 1];
        for &value in &self.listed {
            let whole = value as u32;
            let length = (u32::BITS - whole.leading_zeros()) as usize;
            if f64::from(whole) == value && length <= COUNTED_BITS {
                by_length[length] += 1;
            }
        }
        let (mut absorbed, mut size) = (0, self.counts.len());
        for (length, values) in by_length.into_iter().enumerate() {
            absorbed += values;
            if values > 0 && 1 << length <= self.counts.len() + 4 * absorbed {
                size = size.max(1 << length);
            }
        }
        let listed = std::mem::take(&mut self.listed);
        self.count_up_to(size);
        self.listed.reserve_exact(listed.len());
        for value in listed {
            self.try_add(value);
        }
        self.listed.reserve_exact(self.listed.len().max(4));
    }

    fn count_up_to(&mut self, size: usize) {
        self.counts.reserve_exact(size.saturating_sub(self.counts.len()));
        self.counts.resize(size.max(self.counts.len()), 0);
    }

    pub(super) fn bytes(&self) -> usize {
        (self.counts.capacity() + self.listed.capacity()) * size_of::<u64>()
    }

    /// Appends it to `words`, for [`Self::merge`].
    pub(super) fn encode(&self, words: &mut Vec<u64>) {
        encode(&self.counts, &self.listed, words);
        words.extend(self.spilled.iter().flat_map(|extent| [extent.offset, extent.words as u64]));
    }

    pub(super) fn merge(&mut self, words: &[u64]) {
        let (counts, listed, spilled) = decode(words);
        self.count_up_to(counts.len());
        self.counts.iter_mut().zip(counts).for_each(|(own, more)| *own += more);
        listed.iter().for_each(|&bits| self.add(f64::from_bits(bits)));
        let extents = spilled.as_chunks().0.iter();
        self.spilled.extend(extents.map(|&[offset, words]| Extent { offset, words: words as _ }));
    }

    /// Moves everything to the file.
    pub(super) fn spill(&mut self, to: &Spill) -> Result<()> {
        let (counts, listed) = (std::mem::take(&mut self.counts), std::mem::take(&mut self.listed));
        let pieces = listed.chunks(LOADED_WORDS).map(|listed| (&[][..], listed));
        for (counts, listed) in pieces.chain((!counts.is_empty()).then_some((&counts[..], &[][..])))
        {
            let mut words = Vec::new();
            encode(counts, listed, &mut words);
            self.spilled.push(to.write(&words)?);
        }
        Ok(())
    }

    /// The value of nearest rank for each of `percents`, or `None` if there are no values.
    pub(super) fn percentiles(&self, percents: &[f64], from: &Spill) -> Result<Option<Vec<f64>>> {
        if self.spilled.iter().map(|extent| extent.words).sum::<usize>() > LOADED_WORDS {
            return self.by_digits(percents, from).map(Some);
        }
        let (mut all, mut total) = (Vec::new(), 0);
        self.visit(from, |value, count| {
            all.push((sortable(value), count));
            total += count;
        })?;
        all.sort_unstable_by_key(|&(key, _)| key);
        let value = |&percent| {
            let (place, _) = find(all.iter().map(|&(_, count)| count), rank(percent, total));
            unsortable(all[place].0)
        };
        Ok((total > 0).then(|| percents.iter().map(value).collect()))
    }

    /// Each pass counts the next digit of the values that begin as the wanted one is known to.
    fn by_digits(&self, percents: &[f64], from: &Spill) -> Result<Vec<f64>> {
        let (mut known, mut ranks) = (vec![0_u64; percents.len()], Vec::new());
        for shift in (0..u64::BITS).step_by(DIGIT_BITS as usize).rev() {
            let mut digits = vec![vec![0_u64; 1 << DIGIT_BITS]; percents.len()];
            self.visit(from, |value, count| {
                let key = sortable(value) >> shift;
                for (digits, &known) in digits.iter_mut().zip(&known) {
                    if key >> DIGIT_BITS == known {
                        digits[key as u16 as usize] += count;
                    }
                }
            })?;
            if ranks.is_empty() {
                ranks = percents.iter().map(|&p| rank(p, digits[0].iter().sum())).collect();
            }
            for ((digits, known), rank) in digits.into_iter().zip(&mut known).zip(&mut ranks) {
                let digit;
                (digit, *rank) = find(digits.into_iter(), *rank);
                *known = *known << DIGIT_BITS | digit as u64;
            }
        }
        Ok(known.into_iter().map(unsortable).collect())
    }

    /// Shows each value with a count, in no order, and some perhaps more than once.
    fn visit(&self, from: &Spill, mut see: impl FnMut(f64, u64)) -> Result<()> {
        fn counted(counts: &[u64]) -> impl Iterator<Item = (f64, u64)> {
            (0..).zip(counts).filter(|(_, n)| **n > 0).map(|(whole, &n)| (f64::from(whole), n))
        }
        counted(&self.counts).for_each(|(value, count)| see(value, count));
        self.listed.iter().for_each(|&value| see(value, 1));
        for &extent in &self.spilled {
            let words = from.read(extent)?;
            let (counts, listed, _) = decode(&words);
            counted(counts).for_each(|(value, count)| see(value, count));
            listed.iter().for_each(|&bits| see(f64::from_bits(bits), 1));
        }
        Ok(())
    }
}

fn encode(counts: &[u64], listed: &[f64], words: &mut Vec<u64>) {
    words.extend([counts.len() as u64, listed.len() as u64]);
    words.extend(counts);
    words.extend(listed.iter().map(|value| value.to_bits()));
}

/// The counts, the listed values and whatever follows them.
fn decode(words: &[u64]) -> (&[u64], &[u64], &[u64]) {
    let (counts, rest) = words[2..].split_at(words[0] as usize);
    let (listed, rest) = rest.split_at(words[1] as usize);
    (counts, listed, rest)
}

/// The nearest rank, from 1. In integers, since in floating point 7% of 100 is more than 7.
fn rank(percent: f64, total: u64) -> u64 {
    let millionths = (percent * 1e6).round() as u128;
    ((millionths * u128::from(total)).div_ceil(100_000_000) as u64).max(1)
}

/// Which of `counts` holds the item of `rank`, and its rank there.
fn find(counts: impl Iterator<Item = u64>, mut rank: u64) -> (usize, u64) {
    let passed = counts.take_while(|&count| {
        let beyond = rank > count;
        rank -= if beyond { count } else { 0 };
        beyond
    });
    (passed.count(), rank)
}

/// An integer that is ordered as `value` is.
fn sortable(value: f64) -> u64 {
    if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | 1 << 63 }
}

fn unsortable(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 0 { !key } else { key & !(1 << 63) })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::store::Context;

    #[test]
    fn ranks_are_those_of_a_sorted_list_whether_counted_listed_or_spilled() {
        let spill = Spill::new(&Context::default(), 0);
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for (size, spill_every) in [(1, 9), (100, 999), (5_000, 700), (400_000, 150_000)] {
            let (mut halves, mut sorted) = ([Tally::default(), Tally::default()], Vec::new());
            for n in 1..=size {
                let value: f64 = random.random_range(-1e3..1e7);
                let value = if n % 5 == 0 { (value % 300.0).round() } else { value };
                sorted.push(value);
                halves[n % 2].add(value);
                if n % spill_every == 0 {
                    halves.iter_mut().for_each(|half| half.spill(&spill).unwrap());
                }
            }
            sorted.sort_by(f64::total_cmp);
            let mut words = Vec::new();
            halves[1].encode(&mut words);
            halves[0].merge(&words);
            let percents = [0, 7, 50, 95, 100];
            let expected = percents.map(|p| sorted[(p * size).div_ceil(100).max(1) - 1]);
            let found = halves[0].percentiles(&percents.map(|p| p as f64), &spill).unwrap();
            assert_eq!(found.unwrap(), expected, "{size} values");
        }
    }

    #[test]
    fn whole_seconds_that_recur_take_no_more_memory() {
        let mut tally = Tally::default();
        (0..500_000).for_each(|n| tally.add(f64::from(n % 3_600)));
        assert!(tally.bytes() < 64 << 10, "{} bytes", tally.bytes());
    }
}
