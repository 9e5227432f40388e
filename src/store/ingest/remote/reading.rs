//! Decoding on executors: each gets whole files, and must find the very ones that were listed.

use serde::{Deserialize, Serialize};

use super::Share;
use crate::logs::LogOptions;
use crate::storage::{ObjectAddress, Source};
use crate::store::errand::shares;
use crate::store::ingest::Ingest;
use crate::store::ingest::sources::{Content, File};
use crate::store::ingest::steps::{Decoded, Local, Steps};
use crate::store::{Context, Result, SelectionRecipe, Site, StoreAddress, StoreError};

/// Files are added to an errand until it has this many bytes, as they are stored.
const BYTES: u64 = 128 << 20;
/// What opening a file costs, in bytes that could be read meanwhile.
const OPENING_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Decode {
    options: LogOptions,
    selection: SelectionRecipe,
    strict: bool,
    first_rank: usize,
    files: Vec<FileAddress>,
}

#[derive(Serialize, Deserialize)]
enum FileAddress {
    Log { object: ObjectAddress, named: bool },
    Store(StoreAddress),
}

/// Fails if any of `files` exists only in this process.
pub(in crate::store::ingest) fn refuse_streams(files: &[File]) -> Result<()> {
    files.iter().try_for_each(|file| FileAddress::of(file).map(drop))
}

pub(super) fn divide(ingest: &Ingest, files: &[File], first_rank: usize) -> Result<Vec<Decode>> {
    let weight = |(file, _): &(&File, usize)| file.bytes().unwrap_or(0) + OPENING_BYTES;
    let decode = |share: Vec<(&File, usize)>| {
        Ok(Decode {
            options: ingest.options.clone(),
            selection: ingest.selection.recipe()?,
            strict: ingest.strict,
            first_rank: share[0].1,
            files: share.iter().map(|(file, _)| FileAddress::of(file)).collect::<Result<_>>()?,
        })
    };
    shares(files.iter().zip(first_rank..).collect(), BYTES, weight)
        .into_iter()
        .map(decode)
        .collect()
}

impl Share for Decode {
    const KIND: &str = "decode";
    type Answer = Decoded;

    fn run(self, local: &Local, site: &Site) -> Result<Decoded> {
        let Self { options, selection, strict, first_rank, files } = self;
        let files = files.iter().map(|file| file.open(local.context));
        let files = files.collect::<Result<Vec<_>>>()?;
        let ingest =
            Ingest { options, selection: selection.make(site)?, strict, ..Ingest::default() };
        local.decode(&ingest, &files, first_rank)
    }
}

impl FileAddress {
    fn of(file: &File) -> Result<Self> {
        match &file.content {
            Content::Log(Source::Object(object)) => {
                Ok(Self::Log { object: object.address(), named: file.named })
            }
            Content::Store(store) => Ok(Self::Store(store.address())),
            Content::Log(_) | Content::Batches { .. } => Err(StoreError::NotRemote {
                what: file.name(),
                instead: "save it as a file that they can see",
            }),
        }
    }

    fn open(&self, context: &Context) -> Result<File> {
        match self {
            Self::Log { object, named } => match context.storage.object_at(object)? {
                Some(found) => Ok(File::new(Content::Log(Source::Object(found)), *named)),
                None => Err(StoreError::Unseen { what: format!("{object} as it was listed") }),
            },
            Self::Store(store) => Ok(File::new(Content::Store(store.open(context)?), true)),
        }
    }
}
