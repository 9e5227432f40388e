//! Decoding on executors. Each task gets some whole files or a share of a large one, and fails unless
//! it finds the versions of them that the client listed.

use serde::{Deserialize, Serialize};

use super::step::{RemoteSteps, StepTask};
use crate::distributed::DistributedError;
use crate::distributed::tasks::{SerializedSelection, StoreAddress, partition};
use crate::runtime::Stage;
use crate::storage::{ObjectAddress, Source, is_plain};
use crate::store::ingest::decode::DecodeSettings;
use crate::store::ingest::file::{FileReading, FileShare, InputContent, InputFile};
use crate::store::ingest::file_summary::FileOutcome;
use crate::store::ingest::steps::{DecodedFiles, IngestSteps, LocalSteps};
use crate::store::sort::SortConfig;
use crate::store::source::{SourceId, UnendedLine};
use crate::store::{Context, Result};

/// Files are added to a task until it has this many bytes, as they are stored.
const BYTES: u64 = 128 << 20;
/// What opening a file costs, in bytes that could be read meanwhile.
const OPENING_BYTES: u64 = 64 << 10;
/// The most tasks for one file. Each also reads all that comes before its share, so more would gain little.
const MAX_SHARES: u64 = 16;

#[derive(Serialize, Deserialize)]
pub(crate) struct DecodeTask {
    selection: SerializedSelection,
    strict: bool,
    keeps_unselected_ends: bool,
    unended_lines: Vec<(SourceId, UnendedLine)>,
    first_rank: usize,
    files: Vec<(FileAddress, FileReading)>,
}

#[derive(Serialize, Deserialize)]
enum FileAddress {
    Log { object: ObjectAddress, named: bool },
    Store(StoreAddress),
}

/// Fails if any of `files` exists only in this process.
pub(crate) fn refuse_streams(files: &[InputFile]) -> Result<()> {
    files.iter().try_for_each(|file| FileAddress::of(file).map(drop))
}

/// A file, and its place among those of the ingest.
type RankedFile<'a> = (&'a InputFile, usize);

/// What is decoded into one list of outcomes.
enum DecodeWork<'a> {
    /// One task for some neighbouring files.
    Whole(Vec<RankedFile<'a>>),
    /// One task for each share.
    Divided(RankedFile<'a>, Vec<FileShare>),
}

/// What [`IngestSteps::decode`] gives.
pub(super) fn decode(
    steps: &RemoteSteps,
    settings: &DecodeSettings,
    files: &[InputFile],
    first_rank: usize,
) -> Result<DecodedFiles> {
    let work = divide(steps.context(), files.iter().zip(first_rank..))?;
    let mut tasks = Vec::new();
    for work in &work {
        match work {
            DecodeWork::Whole(files) => tasks.push(DecodeTask::new(settings, files, None)?),
            DecodeWork::Divided(file, shares) => {
                for share in shares {
                    tasks.push(DecodeTask::new(settings, &[*file], Some(share))?);
                }
            }
        }
    }
    let mut outputs = steps.run(Stage::Reading, tasks)?.into_iter();
    let mut decoded = Vec::new();
    for work in work {
        let DecodeWork::Divided(file, shares) = work else {
            decoded.extend(outputs.next());
            continue;
        };
        let (runs, outcomes) = concat(outputs.by_ref().take(shares.len()));
        match FileOutcome::of_shares(file.0, outcomes)? {
            Some(outcome) => decoded.push((runs, vec![outcome])),
            None => decoded
                .extend(steps.run(Stage::Reading, [DecodeTask::new(settings, &[file], None)?])?),
        }
    }
    Ok(concat(decoded))
}

fn concat(decoded: impl IntoIterator<Item = DecodedFiles>) -> DecodedFiles {
    let (runs, outcomes): (Vec<_>, Vec<_>) = decoded.into_iter().unzip();
    (super::flatten(runs), super::flatten(outcomes))
}

fn divide<'a>(
    context: &Context,
    files: impl Iterator<Item = RankedFile<'a>>,
) -> Result<Vec<DecodeWork<'a>>> {
    let weight = |(file, _): &RankedFile| file.bytes().unwrap_or(0) + OPENING_BYTES;
    let whole = |files| partition(files, BYTES, weight).into_iter().map(DecodeWork::Whole);
    let (mut work, mut undivided) = (Vec::new(), Vec::new());
    for file in files {
        match shares_of(context, file.0)? {
            Some(shares) => {
                work.extend(whole(std::mem::take(&mut undivided)));
                work.push(DecodeWork::Divided(file, shares));
            }
            None => undivided.push(file),
        }
    }
    work.extend(whole(undivided));
    Ok(work)
}

/// The shares of a large log that is not compressed. Each has at least [`BYTES`], or an eighth of the
/// memory limit if that is less.
fn shares_of(context: &Context, file: &InputFile) -> Result<Option<Vec<FileShare>>> {
    let (InputContent::Log(source), Some(bytes)) = (&file.content, file.bytes()) else {
        return Ok(None);
    };
    let count = (bytes / (context.memory_limit as u64 / 8).clamp(1, BYTES)).min(MAX_SHARES);
    if count < 2 || !is_plain(source.open()?) {
        return Ok(None);
    }
    let piece_bytes = SortConfig::new(context, None).piece_bytes.min((bytes / count) as usize);
    let start = |share: u64| if share == count { u64::MAX } else { bytes / count * share };
    let share = |share| FileShare { offsets: start(share)..start(share + 1), piece_bytes };
    Ok(Some((0..count).map(share).collect()))
}

impl DecodeTask {
    fn new(
        settings: &DecodeSettings,
        files: &[RankedFile],
        share: Option<&FileShare>,
    ) -> Result<Self> {
        let address = |(file, _): &RankedFile| {
            let mut reading = file.reading.clone();
            reading.share = share.cloned();
            Ok((FileAddress::of(file)?, reading))
        };
        Ok(Self {
            keeps_unselected_ends: settings.keeps_unselected_ends,
            unended_lines: settings.unended_lines.clone(),
            selection: SerializedSelection::of(&settings.selection)?,
            strict: settings.strict,
            first_rank: files[0].1,
            files: files.iter().map(address).collect::<Result<_>>()?,
        })
    }
}

impl StepTask for DecodeTask {
    const KIND: &str = "decode";
    type Output = DecodedFiles;

    fn run(self, context: &Context, local: &LocalSteps) -> Result<DecodedFiles> {
        let Self { selection, strict, keeps_unselected_ends, unended_lines, first_rank, files } =
            self;
        let files = files.into_iter().map(|(file, reading)| file.open(context, reading));
        let files = files.collect::<Result<Vec<_>>>()?;
        let settings = DecodeSettings {
            selection: selection.make()?,
            strict,
            keeps_unselected_ends,
            unended_lines,
        };
        local.decode(&settings, &files, first_rank)
    }
}

impl FileAddress {
    fn of(file: &InputFile) -> Result<Self> {
        match &file.content {
            _ if file.is_in_archive() => {
                let instead = "unpack its archive where they can see it";
                Err(DistributedError::NotRemote { what: file.name(), instead }.into())
            }
            InputContent::Log(Source::Object(object)) => {
                Ok(Self::Log { object: object.address(), named: file.named })
            }
            InputContent::Store(store) => Ok(Self::Store(StoreAddress::of(store))),
            InputContent::Log(_) | InputContent::Batches { .. } => {
                Err(DistributedError::NotRemote {
                    what: file.name(),
                    instead: "save it as a file that they can see",
                }
                .into())
            }
        }
    }

    fn open(&self, context: &Context, reading: FileReading) -> Result<InputFile> {
        match self {
            Self::Log { object, named } => match context.storage.object_at(object)? {
                Some(found) => {
                    Ok(InputFile::new(InputContent::Log(Source::Object(found)), *named, reading))
                }
                None => Err(DistributedError::InputNotShared { file: object.to_string() }.into()),
            },
            Self::Store(store) => {
                Ok(InputFile::new(InputContent::Store(store.open(context)?), true, reading))
            }
        }
    }
}
