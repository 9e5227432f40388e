//! A budget of memory, and a temporary file for what does not fit in it.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use arrow::datatypes::ToByteSlice;

use super::Result;
use crate::store::Context;

pub(super) struct Spill {
    context: Context,
    budget: usize,
    held: AtomicUsize,
    /// Made by the first write.
    file: Mutex<Option<File>>,
}

/// Where some words lie in the file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub offset: u64,
    pub words: usize,
}

impl Spill {
    pub(super) fn new(context: &Context, budget: usize) -> Self {
        Self { context: context.clone(), budget, held: AtomicUsize::new(0), file: Mutex::new(None) }
    }

    /// Notes that something in memory has gone from `before` bytes to `after`.
    pub(super) fn resize(&self, before: usize, after: usize) {
        self.held.fetch_add(after.wrapping_sub(before), Ordering::Relaxed);
    }

    pub(super) fn is_over_budget(&self) -> bool {
        self.held.load(Ordering::Relaxed) > self.budget
    }

    pub(super) fn write(&self, words: &[u64]) -> Result<Extent> {
        self.context.count_spill(size_of_val(words));
        self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(words.to_byte_slice())?;
            Ok(Extent { offset, words: words.len() })
        })
    }

    pub(super) fn read(&self, extent: Extent) -> Result<Vec<u64>> {
        let mut bytes = vec![0; extent.words * size_of::<u64>()];
        self.with_file(|file| {
            file.seek(SeekFrom::Start(extent.offset))?;
            file.read_exact(&mut bytes)
        })?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect())
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        self.context.check()?;
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(self.context.temp_file()?),
        };
        Ok(work(file).map_err(|error| self.context.temp_error(error))?)
    }
}

impl fmt::Debug for Spill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spill").field("budget", &self.budget).finish_non_exhaustive()
    }
}
