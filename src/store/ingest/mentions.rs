//! The little that [`identity`](super::identity) needs of a row, and an external sort of it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use crate::job::Micros;
use crate::store::{Context, Result};

/// The most runs that are merged at once, each of which is an open file.
const FAN_IN: usize = 128;

/// One row's word of a job. The fields' order is the order in which rows are judged: by job, the
/// latest submission first, ended before live, and of one attempt the best word first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mention {
    /// A hash of the cluster, the id and the array index.
    pub job: u64,
    /// [`Mention::UNKNOWN`] if it is, as is `start`.
    pub submit: Reverse<Micros>,
    pub live: bool,
    pub start: Reverse<Micros>,
    /// For an ended row, how many columns it fills. For a live one, its `as_of_time`.
    pub standing: Reverse<i64>,
    pub rank: Reverse<u32>,
    /// A hash of all its values.
    pub content: u32,
    pub end: Micros,
    /// The block or stored part that it is in, and where.
    pub holder: u32,
    pub row: u32,
}

impl Mention {
    pub(super) const UNKNOWN: Micros = Micros::MIN;
    pub(super) const BYTES: usize = 56;

    pub(super) fn to_bytes(self) -> [u8; Self::BYTES] {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let words = [
            self.job,
            self.submit.0 as u64,
            self.start.0 as u64,
            self.standing.0 as u64,
            self.end as u64,
            pair(self.rank.0 << 1 | u32::from(self.live), self.content),
            pair(self.holder, self.row),
        ];
        let mut bytes = [0; Self::BYTES];
        bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        bytes
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut bytes = [0; Self::BYTES];
        from.read_exact(&mut bytes).map(|()| Self::from_bytes(&bytes))
    }

    pub(super) fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let [job, submit, start, standing, end, source, at] =
            std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        Self {
            job,
            submit: Reverse(submit as Micros),
            live: source >> 32 & 1 == 1,
            start: Reverse(start as Micros),
            standing: Reverse(standing as i64),
            rank: Reverse((source >> 33) as u32),
            content: source as u32,
            end: end as Micros,
            holder: (at >> 32) as u32,
            row: at as u32,
        }
    }
}

/// Mentions in order.
pub(super) struct Sorted(Box<dyn Iterator<Item = io::Result<Mention>> + Send + Sync>);

impl Sorted {
    pub(super) fn in_memory(mut mentions: Vec<Mention>) -> Self {
        mentions.sort_unstable();
        Self(Box::new(mentions.into_iter().map(Ok)))
    }

    /// The same mentions, from a temporary file.
    pub(super) fn spill(self, context: &Context) -> Result<Self> {
        let write = |file: File| {
            let (mut out, mut count) = (BufWriter::with_capacity(1 << 18, file), 0);
            for mention in self.0 {
                out.write_all(&mention?.to_bytes())?;
                count += 1;
            }
            let mut file = out.into_inner()?;
            context.count_spill(file.stream_position()? as usize);
            file.rewind().map(|()| (file, count))
        };
        let (file, count) =
            write(context.temp_file()?).map_err(|error| context.temp_error(error))?;
        let mut file = BufReader::with_capacity(1 << 15, file);
        Ok(Self(Box::new((0..count).map(move |_: u64| Mention::read(&mut file)))))
    }

    /// Adds this to `runs`, and merges those if they have become too many.
    pub(super) fn add_to(self, runs: &mut Vec<Self>, context: &Context) -> Result<()> {
        runs.push(self);
        if runs.len() >= FAN_IN {
            let merged = Self::merge(std::mem::take(runs), context)?.spill(context)?;
            runs.push(merged);
        }
        Ok(())
    }

    pub(super) fn merge(mut runs: Vec<Self>, context: &Context) -> Result<Self> {
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            let first = run.0.next().transpose().map_err(|error| context.temp_error(error))?;
            heads.extend(first.map(|mention| Reverse((mention, index))));
        }
        Ok(Self(Box::new(std::iter::from_fn(move || {
            let mut head = heads.peek_mut()?;
            let (mention, index) = head.0;
            match runs[index].0.next() {
                Some(Ok(next)) => head.0.0 = next,
                Some(Err(error)) => return Some(Err(error)),
                None => drop(PeekMut::pop(head)),
            }
            Some(Ok(mention))
        }))))
    }

    pub(super) fn for_each(self, context: &Context, mut visit: impl FnMut(Mention)) -> Result<()> {
        for mention in self.0 {
            visit(mention.map_err(|error| context.temp_error(error))?);
            context.check()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_come_back_whole_and_in_order_through_any_number_of_spills() {
        let mention = |n: i64| Mention {
            job: (n * 7919 % 101) as u64,
            submit: Reverse(if n % 5 == 0 { Mention::UNKNOWN } else { -n }),
            live: n % 2 == 0,
            start: Reverse(n),
            standing: Reverse(n % 3),
            rank: Reverse(n as u32),
            content: u32::MAX - n as u32,
            end: n + 1,
            holder: n as u32 + 2,
            row: n as u32 + 3,
        };
        let (context, mut runs, mut found) = (Context::default(), Vec::new(), Vec::new());
        let mut all: Vec<Mention> = (0..1000).map(mention).collect();
        for chunk in all.chunks(3) {
            let run = Sorted::in_memory(chunk.to_vec()).spill(&context).unwrap();
            run.add_to(&mut runs, &context).unwrap();
        }
        Sorted::merge(runs, &context).unwrap().for_each(&context, |m| found.push(m)).unwrap();
        all.sort();
        assert_eq!(found, all);
    }
}
