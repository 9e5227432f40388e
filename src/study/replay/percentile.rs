//! Exact percentiles of any number of waits, in bounded memory.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use arrow::datatypes::ToByteSlice;

use crate::job::{Micros, SECOND};
use crate::store::Context;
use crate::study::Result;

/// Whole seconds up to this many (twelve days) are counted in place.
const COUNTED_SECONDS: usize = 1 << 20;
/// Other values that are held before they spill.
const HELD_VALUES: usize = 1 << 18;
const DIGIT_BITS: u32 = 16;

/// Lengths of time, none negative. Most logs have whole seconds, so most values are only counted.
#[derive(Default)]
pub(super) struct Distribution {
    /// It grows to reach the greatest.
    seconds: Vec<u64>,
    /// Each with how often it came in a row, since like jobs start together.
    others: Vec<[u64; 2]>,
    spilled: Option<File>,
    count: u64,
    sum: u128,
    greatest: u64,
}

impl Distribution {
    #[inline]
    pub(super) fn add(&mut self, length: Micros) {
        let length = length.max(0) as u64;
        (self.count, self.sum) = (self.count + 1, self.sum + u128::from(length));
        self.greatest = self.greatest.max(length);
        match self.seconds.get_mut((length / SECOND as u64) as usize) {
            Some(count) if length.is_multiple_of(SECOND as u64) => *count += 1,
            _ => self.add_rare(length),
        }
    }

    fn add_rare(&mut self, length: u64) {
        let seconds = (length / SECOND as u64) as usize;
        if seconds < COUNTED_SECONDS && length.is_multiple_of(SECOND as u64) {
            self.seconds.resize((seconds + 1).next_power_of_two(), 0);
            self.seconds[seconds] = 1;
            return;
        }
        match self.others.last_mut() {
            Some([last, times]) if *last == length => *times += 1,
            _ => self.others.push([length, 1]),
        }
    }

    /// Call this now and then.
    pub(super) fn spill(&mut self, context: &Context) -> Result<()> {
        if self.others.len() >= HELD_VALUES {
            let file = match &mut self.spilled {
                Some(file) => file,
                none => none.insert(context.temp_file()?),
            };
            let bytes = self.others.as_flattened().to_byte_slice();
            file.write_all(bytes).map_err(|error| context.temp_error(error))?;
            context.count_spill(bytes.len());
            self.others.clear();
        }
        Ok(())
    }

    fn visit(&self, mut see: impl FnMut(u64, u64)) -> io::Result<()> {
        let counted = (0..).zip(&self.seconds).filter(|&(_, &times)| times > 0);
        counted.for_each(|(seconds, &times)| see(seconds * SECOND as u64, times));
        self.others.iter().for_each(|&[value, times]| see(value, times));
        if let Some(mut file) = self.spilled.as_ref() {
            let values = file.seek(io::SeekFrom::End(0))? / 16;
            file.rewind()?;
            let (mut file, mut value) = (BufReader::with_capacity(1 << 18, file), [[0; 8]; 2]);
            for _ in 0..values {
                file.read_exact(value.as_flattened_mut())?;
                let [value, times] = value.map(u64::from_ne_bytes);
                see(value, times);
            }
        }
        Ok(())
    }
}

/// The mean of all values in `sets`, in seconds.
pub(super) fn mean_s(sets: &[&Distribution]) -> Option<f64> {
    let count: u64 = sets.iter().map(|set| set.count).sum();
    let sum: u128 = sets.iter().map(|set| set.sum).sum();
    (count > 0).then(|| sum as f64 / count as f64 / SECOND as f64)
}

/// The least value that `percent` of all values in `sets` do not exceed, in seconds.
///
/// Its digits are found one at a time, from the top: each pass counts the values that share the
/// digits found so far.
pub(super) fn percentile_s(sets: &[&Distribution], percent: u64) -> io::Result<Option<f64>> {
    let count: u64 = sets.iter().map(|set| set.count).sum();
    let greatest = sets.iter().map(|set| set.greatest).max().unwrap_or(0);
    let (mut rank, mut found) = ((count * percent).div_ceil(100).max(1), 0);
    for place in (0..(u64::BITS - greatest.leading_zeros()).div_ceil(DIGIT_BITS)).rev() {
        let mut counts = vec![0; 1 << DIGIT_BITS];
        for set in sets {
            set.visit(|value, times| {
                let digits = value >> (place * DIGIT_BITS);
                if digits >> DIGIT_BITS == found {
                    counts[(digits % (1 << DIGIT_BITS)) as usize] += times;
                }
            })?;
        }
        let mut digit = 0;
        while counts[digit] < rank {
            (rank, digit) = (rank - counts[digit], digit + 1);
        }
        found = found << DIGIT_BITS | digit as u64;
    }
    Ok((count > 0).then(|| found as f64 / SECOND as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_those_of_a_sort_also_across_a_spill() {
        let length = |n: i64| match n % 4 {
            0 => n % 1000 * SECOND,
            1 => n * 7919 % 1_000_003,
            _ => n * 104_729 % 5_000_011 * SECOND,
        };
        let (context, mut distribution) = (Context::default(), Distribution::default());
        let mut all: Vec<Micros> = (0..900_001).map(|n| length(n * 2 / 3)).collect();
        for chunk in all.chunks(100_000) {
            chunk.iter().for_each(|&length| distribution.add(length));
            distribution.spill(&context).unwrap();
        }
        assert!(context.spilled_bytes() > 0);
        all.sort_unstable();
        for percent in [30, 95] {
            let expected = all[(all.len() * percent).div_ceil(100) - 1] as f64 / 1e6;
            assert_eq!(percentile_s(&[&distribution], percent as u64).unwrap(), Some(expected));
        }
    }
}
