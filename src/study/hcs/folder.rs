//! A folder of results that may be written again, without ever replacing someone else's file.
//!
//! The files have hpc-cost-simulator's layouts, with no room for a mark. So a list in the folder
//! says which version of each was ours, and a workbook that has been edited since is safe too.

use std::collections::BTreeMap;
use std::io::Write;

use crate::storage::{Existing, Location, Upload};
use crate::study::{Result, StudyError};

const LIST: &str = ".jobcast-files.json";

/// Where results go.
#[derive(Debug)]
pub struct OutputFolder {
    root: Location,
    force: bool,
    /// The version of each file that we wrote, by its path below the folder or else its URL.
    written: BTreeMap<String, String>,
}

impl OutputFolder {
    /// With `force`, any file may be replaced. The folder need not exist.
    pub fn open(root: Location, force: bool) -> Result<Self> {
        let list = root.join(LIST);
        let written = match list.is_file()? {
            true => serde_json::from_slice(&list.read()?).unwrap_or_default(),
            false => BTreeMap::new(),
        };
        Ok(Self { root, force, written })
    }

    /// The place of a file in it.
    pub fn file(&self, name: &str) -> Location {
        self.root.join(name)
    }

    /// Fails if something is at `file`, in this folder or elsewhere, that may not be replaced.
    pub fn claim(&self, file: &Location) -> Result<()> {
        match file.head()?.filter(|_| !self.force) {
            Some(found) if self.written.get(&self.key(file)) != Some(&found.version()) => {
                Err(StudyError::ChangedFile { file: file.to_string() })
            }
            _ => Ok(()),
        }
    }

    /// Writes all of `file` or nothing. `fill` hands the upload back with its own result.
    pub fn write_with<T>(
        &mut self,
        file: &Location,
        fill: impl FnOnce(Upload) -> Result<(Upload, T)>,
    ) -> Result<T> {
        self.claim(file)?;
        let (upload, outcome) = fill(file.upload(Existing::Replace)?)?;
        upload.finish()?;
        if let Some(found) = file.head()? {
            self.written.insert(self.key(file), found.version());
            let list = serde_json::to_vec_pretty(&self.written).expect("it is a map of texts");
            self.file(LIST).replace(list.into())?;
        }
        Ok(outcome)
    }

    /// Writes the file `name` in the folder.
    pub fn write(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.write_with(&self.file(name), |mut upload| {
            upload.write_all(content)?;
            Ok((upload, ()))
        })
    }

    fn key(&self, file: &Location) -> String {
        let below = file.below(&self.root).filter(|_| file.origin() == self.root.origin());
        below.unwrap_or_else(|| file.url())
    }
}
