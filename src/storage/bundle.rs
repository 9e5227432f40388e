//! Unpacks a file that holds several: a tar or zip archive, or the sheets of a workbook.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::{Result, Source, StorageError, Unpacked, unpack, workbook};

const ENDINGS: [&str; 9] =
    [".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst", ".zip", ".xlsx", ".xlsm"];
/// The members may take this many bytes, and [`MAX_RATIO`] times those of their archive.
const ALLOWED_BYTES: u64 = 1 << 30;
/// Logs shrink by far less than this.
const MAX_RATIO: u64 = 1000;

/// A file that has been unpacked.
pub(crate) struct BundleMember {
    /// Its name in the archive, which is never used as a path.
    pub name: String,
    pub path: PathBuf,
}

/// Whether `source` holds several files, going by its name or, if `may_open`, by its first bytes.
pub(crate) fn is_bundle(source: &Source, may_open: bool) -> bool {
    let name = source.name().to_ascii_lowercase();
    let stem = name.rsplit_once('.').map_or("", |(stem, _)| stem);
    let begins_as_one = || {
        let unpacked = source.open().ok().and_then(|bytes| unpack(bytes).ok());
        matches!(unpacked, Some(Unpacked::Bundle(..)))
    };
    stem.ends_with(".tar")
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || may_open && begins_as_one()
}

/// Writes each member of `source` as a file in `folder`. Gives `None` if it is no archive after all.
pub(crate) fn extract_members(source: &Source, folder: &Path) -> Result<Option<Vec<BundleMember>>> {
    let packed_bytes = source.object().map_or(0, |object| object.meta.size);
    let bytes_left = ALLOWED_BYTES + MAX_RATIO * packed_bytes;
    let (mut members, bytes) =
        (MemberWriter { folder, bytes_left, members: Vec::new() }, source.open()?);
    let extracted = unpack(bytes).and_then(|unpacked| match unpacked {
        Unpacked::Bundle("tar", bytes) => from_tar(bytes, &mut members).map(|()| true),
        Unpacked::Bundle(_, bytes) => from_zip(bytes, &mut members).map(|()| true),
        _ => Ok(false),
    });
    let is_one =
        extracted.map_err(|error| StorageError::failed("unpack", source.name(), &error))?;
    members.members.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(is_one.then_some(members.members))
}

fn from_tar(bytes: impl Read, members: &mut MemberWriter) -> io::Result<()> {
    let mut archive = tar::Archive::new(BufReader::new(bytes));
    // Archives that were joined with `cat` have an end mark between them.
    archive.set_ignore_zeros(true);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_file() || kind.is_gnu_sparse() {
            let (name, size) =
                (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.size());
            members.add(&name, |out| match io::copy(&mut entry, out)? < size {
                true => Err(io::Error::other(format!("it is cut short in {name}"))),
                false => Ok(()),
            })?;
        }
    }
    Ok(())
}

fn from_zip(mut bytes: impl Read, members: &mut MemberWriter) -> io::Result<()> {
    // A zip archive is read from its end.
    let mut copy = tempfile::tempfile_in(members.folder)?;
    io::copy(&mut bytes, &mut copy)?;
    let mut archive = zip::ZipArchive::new(BufReader::new(&copy))?;
    if archive.index_for_name("xl/workbook.xml").is_some() {
        copy.rewind()?;
        return workbook::write_sheets(BufReader::new(copy), members);
    }
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        if entry.is_file() {
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            members.add(&name, |out| io::copy(&mut entry, out).map(drop))?;
        }
    }
    Ok(())
}

pub(super) struct MemberWriter<'a> {
    folder: &'a Path,
    /// How many more bytes may be written.
    bytes_left: u64,
    members: Vec<BundleMember>,
}

impl MemberWriter<'_> {
    pub(super) fn add(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        // macOS adds such a file for the attributes of each.
        if name.rsplit('/').next().is_some_and(|last| last.starts_with("._")) {
            return Ok(());
        }
        let (file, path) = tempfile::NamedTempFile::new_in(self.folder)?.keep()?;
        write(&mut LimitedFile(file, &mut self.bytes_left))?;
        self.members.push(BundleMember { name: name.trim_start_matches("./").to_owned(), path });
        Ok(())
    }
}

struct LimitedFile<'a>(File, &'a mut u64);

impl Write for LimitedFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let too_large =
            || io::Error::other(format!("it unpacks to over {MAX_RATIO} times its size"));
        let written = self.0.write(bytes)?;
        *self.1 = self.1.checked_sub(written as u64).ok_or_else(too_large)?;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
