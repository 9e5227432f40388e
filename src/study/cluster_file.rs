//! Reads a cluster's file, and those that it includes, from disk or S3.

use std::io::Read;

use jiff::tz::TimeZone;

use super::{Result, StudyError};
use crate::cluster::Cluster;
use crate::storage::{Content, Input, Source, StorageError, unpack};
use crate::store::Context;

/// Over twice what `scontrol show nodes` prints for the largest machine built.
const MAX_BYTES: u64 = 256 << 20;

/// Reads the cluster that the file `name` describes, in any form that [`Cluster::parse`] knows.
///
/// `name` is a path, an `s3://` location, or `-` for standard input. An `Include` is relative to
/// the file that has it. One with an absolute path that leads nowhere is looked for beside that
/// file, as in a copy of `/etc/slurm`.
pub fn read_cluster(context: &Context, name: &str, zone: &TimeZone) -> Result<Cluster> {
    let (name, text) = read_small(context, name)?;
    let mut notes = Vec::new();
    let mut includes = |from: &str, path: &str| {
        let folder = &from[..from.rfind('/').map_or(0, |slash| slash + 1)];
        let beside = |path: &str| read_all(context, &format!("{folder}{path}"));
        let files = match path.rsplit_once('/') {
            Some((_, file)) if path.starts_with('/') => {
                // A file in a bucket has no say over the files of this machine.
                let given = (!from.starts_with("s3://")).then(|| read_all(context, path));
                given.and_then(Result::ok).map(Ok).unwrap_or_else(|| {
                    notes.push(format!("{folder}{file} was read for {path}"));
                    beside(file)
                })
            }
            _ if path.contains("://") => return Err("it is not a path".to_owned()),
            _ => beside(path),
        };
        files.map_err(|error| error.to_string())
    };
    let mut cluster = Cluster::parse_file(&name, &text, zone, &mut includes)?;
    cluster.notes.extend(notes);
    Ok(cluster)
}

/// The name to show for the one file `name`, and its text, whatever its compression or encoding.
pub fn read_small(context: &Context, name: &str) -> Result<(String, String)> {
    match context.storage.find(name)? {
        Input::One(source) => read(&source),
        _ => Err(StudyError::NoText { file: name.to_owned(), why: "it is not one file".into() }),
    }
}

fn read_all(context: &Context, name: &str) -> Result<Vec<(String, String)>> {
    match context.storage.find(name)? {
        Input::One(source @ Source::Object(_)) => Ok(vec![read(&source)?]),
        Input::Matches(files) => {
            files.into_iter().map(|file| read(&Source::Object(file))).collect()
        }
        _ => Err(StorageError::NotFound { name: name.to_owned() }.into()),
    }
}

fn read(source: &Source) -> Result<(String, String)> {
    let refuse = |why: String| StudyError::NoText { file: source.name(), why };
    let too_large = || refuse(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    if source.object().is_some_and(|object| object.meta.size > MAX_BYTES) {
        return Err(too_large());
    }
    let Content::Stream(stream) = unpack(source.open()?).map_err(|e| refuse(e.to_string()))? else {
        return Err(refuse("it is not text".to_owned()));
    };
    let mut bytes = Vec::new();
    stream.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|e| refuse(e.to_string()))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    Ok((source.name(), encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}
