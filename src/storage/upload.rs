//! Writes one file of any size, which appears whole or not at all.

use std::fs::File;
use std::io::{self, Write};

use object_store::{MultipartUpload, ObjectStoreExt, PutPayloadMut};
use tokio::task::JoinHandle;

use super::{Location, Result, Storage, StorageError, io_runtime};

/// S3 allows 10,000 parts, so an object can reach 160 GiB.
const PART_BYTES: usize = 16 << 20;
const PARTS_UNDER_WAY: usize = 3;

/// What to do about a file that is already at the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Fail, before anything is written.
    Refuse,
    /// Replace it, once the new one is complete.
    Replace,
}

/// A file being written. Dropping it before [`finish`](Self::finish) discards what was sent.
pub struct Upload(Sink);

enum Sink {
    Stdout(io::Stdout),
    /// A pipe or a device, which must be written in place and never replaced.
    Device(File),
    Object(Parts),
}

struct Parts {
    location: Location,
    buffer: PutPayloadMut,
    upload: Option<Box<dyn MultipartUpload>>,
    under_way: Vec<JoinHandle<object_store::Result<()>>>,
}

impl Storage {
    /// Starts writing the file `name`, or standard output if that is `-`.
    pub fn upload(&self, name: &str, existing: Existing) -> Result<Upload> {
        match std::fs::metadata(name) {
            _ if name == "-" => Ok(Upload(Sink::Stdout(io::stdout()))),
            Ok(found) if found.is_dir() => Err(StorageError::IsFolder { name: name.to_owned() }),
            Ok(found) if !found.is_file() => match File::options().write(true).open(name) {
                Ok(device) => Ok(Upload(Sink::Device(device))),
                Err(error) => Err(StorageError::failed("write", name, &error)),
            },
            _ => self.locate(name)?.upload(existing),
        }
    }
}

impl Location {
    /// Starts writing the file at this location.
    pub fn upload(&self, existing: Existing) -> Result<Upload> {
        if existing == Existing::Refuse && self.head()?.is_some() {
            return Err(StorageError::AlreadyExists { name: self.to_string() });
        }
        Ok(Upload(Sink::Object(Parts {
            location: self.clone(),
            buffer: PutPayloadMut::new().with_block_size(1 << 20),
            upload: None,
            under_way: Vec::new(),
        })))
    }
}

impl Upload {
    /// Completes the file and makes it visible.
    pub fn finish(mut self) -> io::Result<()> {
        match &mut self.0 {
            Sink::Object(parts) => parts.complete().map_err(|error| parts.error(&error)),
            _ => self.flush(),
        }
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Sink::Stdout(out) => out.write(bytes),
            Sink::Device(out) => out.write(bytes),
            Sink::Object(parts) => parts.append(bytes).map_err(|error| parts.error(&error)),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Sink::Stdout(out) => out.flush(),
            Sink::Device(_) | Sink::Object(_) => Ok(()),
        }
    }
}

impl Parts {
    /// Takes no more than fills the part, since some servers want parts of equal size.
    fn append(&mut self, bytes: &[u8]) -> object_store::Result<usize> {
        let count = bytes.len().min(PART_BYTES - self.buffer.content_length());
        self.buffer.extend_from_slice(&bytes[..count]);
        if self.buffer.content_length() == PART_BYTES {
            self.send()?;
        }
        Ok(count)
    }

    fn send(&mut self) -> object_store::Result<()> {
        self.wait_until(PARTS_UNDER_WAY - 1)?;
        let (store, path) = (self.location.object_store(), self.location.path());
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => none.insert(self.location.wait(store.put_multipart(path))?),
        };
        let next = PutPayloadMut::new().with_block_size(1 << 20);
        let part = upload.put_part(std::mem::replace(&mut self.buffer, next).freeze());
        self.under_way.push(io_runtime().spawn(part));
        Ok(())
    }

    fn wait_until(&mut self, under_way: usize) -> object_store::Result<()> {
        while self.under_way.len() > under_way {
            self.location.wait(self.under_way.remove(0))??;
        }
        Ok(())
    }

    fn complete(&mut self) -> object_store::Result<()> {
        if self.upload.is_none() {
            let (store, path) = (self.location.object_store(), self.location.path());
            let whole = std::mem::take(&mut self.buffer).freeze();
            return self.location.wait(store.put(path, whole)).map(drop);
        }
        if !self.buffer.is_empty() {
            self.send()?;
        }
        self.wait_until(0)?;
        if let Some(upload) = &mut self.upload {
            self.location.wait(upload.complete())?;
        }
        self.upload = None;
        Ok(())
    }

    fn error(&self, error: &object_store::Error) -> io::Error {
        io::Error::other(self.location.error("write", error))
    }
}

/// S3 keeps, and charges for, the parts of an upload that is neither completed nor aborted.
impl Drop for Parts {
    fn drop(&mut self) {
        for part in self.under_way.drain(..) {
            part.abort();
            let _ = self.location.wait(part);
        }
        if let Some(mut upload) = self.upload.take() {
            let _ = self.location.wait(upload.abort());
        }
    }
}
