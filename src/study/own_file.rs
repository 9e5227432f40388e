//! A document that each run writes anew, and that never takes the place of someone else's file.

use std::io::Write;

use super::{Result, StudyError};
use crate::storage::{Existing, Location};

/// How far into a file its mark may lie.
const HEAD_BYTES: usize = 256;
/// No document of ours is larger, so a larger file need not be read.
const MOST_BYTES: u64 = 16 << 20;

/// A place that is free, or holds a document that jobcast wrote.
#[derive(Debug)]
pub struct OwnFile {
    file: Location,
    mark: &'static str,
}

impl OwnFile {
    /// Fails if `file` exists and does not have `mark` among its first lines.
    pub fn claim(file: Location, mark: &'static str) -> Result<Self> {
        let own = Self { file, mark };
        own.check().map(|()| own)
    }

    fn check(&self) -> Result<()> {
        let Some(found) = self.file.head()? else { return Ok(()) };
        let content = if found.meta.size <= MOST_BYTES { self.file.read()? } else { "".into() };
        match String::from_utf8_lossy(&content[..content.len().min(HEAD_BYTES)]) {
            head if head.contains(self.mark) => Ok(()),
            _ => Err(StudyError::ForeignFile { file: self.file.to_string() }),
        }
    }

    /// Writes the whole of it or nothing. It looks again first, since a run may have taken hours.
    pub fn write(&self, content: &str) -> Result<()> {
        self.check()?;
        let mut upload = self.file.upload(Existing::Replace)?;
        upload.write_all(content.as_bytes())?;
        Ok(upload.finish()?)
    }
}
