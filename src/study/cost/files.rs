//! Reads price tables, configurations and AWS's own lists from wherever they are kept.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::cloud::{CloudError, Config, PriceList, PriceTable};
use crate::storage::{self, Content, Input, StorageError};
use crate::store::{Context, Unit};
use crate::study::Result;

/// Several times HCS's table of all regions.
const MAX_TABLE_BYTES: u64 = 256 << 20;
const MAX_CONFIG_BYTES: u64 = 1 << 20;
/// The start of a Price List file, which says that it is one.
const HEAD_BYTES: u64 = 2048;

/// Reads a price table in jobcast's layout or hpc-cost-simulator's. It may be compressed.
pub fn read_prices(context: &Context, name: &str) -> Result<PriceTable> {
    let (mut file, mut bytes) = (open(context, name, None)?, Vec::new());
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes).map_err(|e| failed(name, &e))?;
    let head = String::from_utf8_lossy(&bytes).to_ascii_lowercase();
    if head.contains("\"formatversion\"") || head.contains("\"pricelist\"") {
        let why =
            "this is an AWS Price List file; `jobcast prices import` makes a price table of it";
        return Err(CloudError::File { file: name.to_owned(), why: why.to_owned() }.into());
    }
    let text = read_small(name, bytes.as_slice().chain(file), MAX_TABLE_BYTES)?;
    Ok(PriceTable::parse(name, &text)?)
}

/// Reads hpc-cost-simulator's `config.yml`.
pub fn read_config(context: &Context, name: &str) -> Result<Config> {
    let text = read_small(name, open(context, name, None)?, MAX_CONFIG_BYTES)?;
    Ok(Config::from_hcs(name, &text)?)
}

/// Makes a price table of saved AWS Price List files, of any size. They may be compressed.
pub fn import_prices(context: &Context, names: &[String]) -> Result<PriceTable> {
    let mut list = PriceList::default();
    for name in names {
        let read = list.read(name, open(context, name, Some("Importing"))?);
        context.check()?;
        read?;
    }
    Ok(list.finish()?)
}

/// The text of one file, as UTF-8. With a `stage`, its progress is shown.
fn open(context: &Context, name: &str, stage: Option<&'static str>) -> Result<impl Read + use<>> {
    let source = match context.storage.find(name)? {
        Input::One(source) => source,
        Input::Folder(folder) if !folder.is_on_disk() => {
            return Err(StorageError::NotFound { name: name.to_owned() }.into());
        }
        _ => return Err(StorageError::IsFolder { name: name.to_owned() }.into()),
    };
    let mut bytes = source.open()?;
    if let Some(stage) = stage {
        context.progress.begin(stage, source.object().map(|it| it.meta.size), Unit::Bytes);
        bytes = Box::new(Watched { context: context.clone(), bytes });
    }
    let Content::Stream(bytes) = storage::unpack(bytes).map_err(|error| failed(name, &error))?
    else {
        let why = "it is not text; unpack it, or save it as text".to_owned();
        return Err(CloudError::File { file: name.to_owned(), why }.into());
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

fn read_small(name: &str, file: impl Read, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| failed(name, &error))?;
    if bytes.len() as u64 > limit {
        let why = format!("it is larger than the limit of {} MiB", limit >> 20);
        return Err(CloudError::File { file: name.to_owned(), why }.into());
    }
    // A comment may be in any encoding.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn failed(name: &str, error: &io::Error) -> StorageError {
    StorageError::failed("read", name, error)
}

/// Reports what is read, and stops when the work is told to.
struct Watched {
    context: Context,
    bytes: Box<dyn Read + Send>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.context.check().map_err(io::Error::other)?;
        self.bytes.read(buffer).inspect(|&count| self.context.progress.advance(count as u64))
    }
}
