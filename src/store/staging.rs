//! The files that the errands of one write leave for each other, under the store's `staging/`.
//!
//! Each is named by a hash of its content. An errand that is run again may cut its rows otherwise,
//! and still never changes a file that its first run has told of.

use std::ops::Range;

use bytes::Bytes;

use super::Result;
use crate::storage::{Location, PendingRead};

#[derive(Clone)]
pub(super) struct Staging {
    pub root: Location,
    /// What the path of each file begins with.
    pub prefix: String,
    pub durable: bool,
}

impl Staging {
    pub(super) const ENDING: &str = ".tmp";

    /// Writes a file, and returns its number.
    pub(super) fn put(&self, content: Vec<u8>) -> Result<u64> {
        let number = fingerprint(&content);
        let put = self.file(number).start_put(content.into(), self.durable);
        self.root.finish(put)?;
        Ok(number)
    }

    pub(super) fn file(&self, number: u64) -> Location {
        self.root.join(&format!("{}{number}{}", self.prefix, Self::ENDING))
    }

    /// Starts reading some of a file. [`receive`](Self::receive) waits for it.
    pub(super) fn request(&self, number: u64, range: Range<u64>) -> PendingRead {
        self.file(number).start_read(range)
    }

    pub(super) fn receive(&self, read: PendingRead) -> Result<Bytes> {
        Ok(self.root.finish(read)?)
    }
}

pub(super) fn fingerprint(content: &[u8]) -> u64 {
    let hash = blake3::hash(content);
    u64::from_le_bytes(hash.as_bytes().as_chunks().0[0])
}
