//! An external sort of deduplication keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::key::DedupKey;
use crate::runtime::{Runtime, SpillFile};
use crate::store::Result;

/// The most runs that are merged at once, each of which is an open file.
const FAN_IN: usize = 128;
/// How many bytes of keys are written to a spill file, and read back, at a time.
const SPILLED_TOGETHER: usize = 32 << 10;

/// A key that can be written to a spill file.
pub(crate) trait SpillableKey: Copy + Ord + Send + Sync + 'static {
    fn write(self, out: &mut Vec<u8>);
    /// The keys that were written to `bytes`.
    fn read_all(bytes: &[u8]) -> impl Iterator<Item = Self>;
}

impl SpillableKey for DedupKey {
    fn write(self, out: &mut Vec<u8>) {
        out.extend(self.to_bytes());
    }

    fn read_all(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.as_chunks().0.iter().map(Self::from_bytes)
    }
}

/// A stream of keys in ascending order.
pub(crate) struct SortedKeys<K = DedupKey>(Box<dyn Iterator<Item = Result<K>> + Send + Sync>);

impl<K: SpillableKey> SortedKeys<K> {
    pub(crate) fn in_memory(mut keys: Vec<K>) -> Self {
        keys.sort_unstable();
        Self(Box::new(keys.into_iter().map(Ok)))
    }

    /// Moves the keys to a temporary file, from which the result reads them.
    pub(crate) fn spill(self, runtime: &Runtime) -> Result<Self> {
        let (mut keys, file, mut extents) = (self.0.peekable(), SpillFile::default(), Vec::new());
        while keys.peek().is_some() {
            let mut bytes = Vec::with_capacity(SPILLED_TOGETHER);
            while bytes.len() < SPILLED_TOGETHER
                && let Some(key) = keys.next()
            {
                key?.write(&mut bytes);
            }
            extents.push(file.append(runtime, &bytes)?);
        }
        let read = move |extent| match file.read::<u8>(extent) {
            Ok(bytes) => K::read_all(&bytes).map(Ok).collect(),
            Err(error) => vec![Err(error.into())],
        };
        Ok(Self(Box::new(extents.into_iter().flat_map(read))))
    }

    /// Adds this to `runs`, and merges those if they have become too many.
    pub(crate) fn add_to(self, runs: &mut Vec<Self>, runtime: &Runtime) -> Result<()> {
        runs.push(self);
        if runs.len() >= FAN_IN {
            let merged = Self::merge(std::mem::take(runs))?.spill(runtime)?;
            runs.push(merged);
        }
        Ok(())
    }

    pub(crate) fn merge(mut runs: Vec<Self>) -> Result<Self> {
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            let first = run.0.next().transpose()?;
            heads.extend(first.map(|key| Reverse((key, index))));
        }
        Ok(Self(Box::new(std::iter::from_fn(move || {
            let mut head = heads.peek_mut()?;
            let (key, index) = head.0;
            match runs[index].0.next() {
                Some(Ok(next)) => head.0.0 = next,
                Some(Err(error)) => return Some(Err(error)),
                None => drop(PeekMut::pop(head)),
            }
            Some(Ok(key))
        }))))
    }

    pub(crate) fn for_each(self, runtime: &Runtime, mut visit: impl FnMut(K)) -> Result<()> {
        for key in self.0 {
            visit(key?);
            runtime.check_interrupt()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_come_back_whole_and_in_order_through_any_number_of_spills() {
        let key = |n: i64| DedupKey {
            counts_once: n % 2 == 0,
            lacks_seconds: n % 5 == 0,
            job: (n * 7919 % 101) as u64,
            submit: Reverse(if n % 5 == 0 { DedupKey::UNKNOWN } else { -n }),
            live: n % 2 == 0,
            start: Reverse(n),
            preference: Reverse(n % 3),
            rank: Reverse(n as u32),
            content: u32::MAX - n as u32,
            end: n + 1,
            container: n as u32 + 2,
            row: n as u32 + 3,
        };
        let (runtime, mut runs, mut found) = (Runtime::default(), Vec::new(), Vec::new());
        let mut all: Vec<DedupKey> = (0..1000).map(key).collect();
        for chunk in all.chunks(3) {
            let run = SortedKeys::in_memory(chunk.to_vec()).spill(&runtime).unwrap();
            run.add_to(&mut runs, &runtime).unwrap();
        }
        SortedKeys::merge(runs).unwrap().for_each(&runtime, |m| found.push(m)).unwrap();
        all.sort();
        assert_eq!(found, all);
    }
}
