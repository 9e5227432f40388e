//! Decompresses files according to their first bytes, and compresses them according to their names.

use std::io::{self, BufReader, Cursor, Read, Write};

use super::StorageError;

type ByteStream = Box<dyn Read + Send>;

const BUFFER_BYTES: usize = 64 << 10;
/// How often a file may have been compressed, as when logrotate packs a packed dump.
const MAX_LAYERS: usize = 3;
/// `zstd --long=31`, the most that the format's own tool writes.
const ZSTD_WINDOW_LOG: u32 = 31;

/// What a file holds once unpacked.
pub(crate) enum Unpacked {
    /// Anything that is read from start to end.
    Stream(ByteStream),
    /// Parquet, which needs random access.
    Parquet,
    /// A `tar` or `zip` archive, whose members would be misread as one log.
    Bundle(&'static str, ByteStream),
}

/// Unpacks gzip, zstd, xz or bzip2, through all members of a concatenated file.
pub(crate) fn unpack(bytes: ByteStream) -> io::Result<Unpacked> {
    unpack_layer(bytes, 0)
}

/// Whether a file needs no unpacking, so that an offset in it is one in its text.
pub(crate) fn is_plain(bytes: ByteStream) -> bool {
    let is_unchanged = |head: Vec<u8>| match unpack(Box::new(Cursor::new(head.clone()))) {
        Ok(Unpacked::Stream(text)) => peek(text).is_ok_and(|(text, _)| text == head),
        _ => false,
    };
    peek(bytes).is_ok_and(|(head, _)| is_unchanged(head))
}

/// Unpacks a stream that has been through `layers` of decompression already.
fn unpack_layer(bytes: ByteStream, layers: usize) -> io::Result<Unpacked> {
    let (head, bytes) = peek(bytes)?;
    let buffered = |bytes| BufReader::with_capacity(BUFFER_BYTES, bytes);
    let (codec, decoder): (_, ByteStream) = match head[..] {
        _ if layers == MAX_LAYERS => return Ok(classify(&head, bytes)),
        [0x1f, 0x8b, ..] => {
            ("gzip", Box::new(flate2::bufread::MultiGzDecoder::new(buffered(bytes))))
        }
        // The second pattern is a skippable frame, with which `pzstd` begins its files.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(buffered(bytes))?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            ("zstd", Box::new(decoder))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            ("xz", Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(buffered(bytes))))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            ("bzip2", Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(bytes))))
        }
        [b'P', b'A', b'R', b'1', ..] if layers == 0 => return Ok(Unpacked::Parquet),
        _ => return Ok(classify(&head, bytes)),
    };
    unpack_layer(Box::new(Decompressor { codec, decoder }), layers + 1)
}

fn classify(head: &[u8], bytes: ByteStream) -> Unpacked {
    match head.get(257..263) {
        Some(b"ustar\0" | b"ustar ") if head.contains(&0) => Unpacked::Bundle("tar", bytes),
        _ if head.starts_with(b"PK\x03\x04") => Unpacked::Bundle("zip", bytes),
        _ => Unpacked::Stream(bytes),
    }
}

/// The first bytes of a stream, and the whole stream again.
fn peek(mut bytes: ByteStream) -> io::Result<(Vec<u8>, ByteStream)> {
    let mut head = Vec::new();
    bytes.by_ref().take(512).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

/// Says what a decoder's own errors, such as "unexpected end of file", mean for the user.
struct Decompressor {
    codec: &'static str,
    decoder: ByteStream,
}

impl Read for Decompressor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| {
            if error.get_ref().is_some_and(|inner| inner.is::<StorageError>()) {
                return error;
            }
            let message = format!("the {} archive is cut short or damaged ({error})", self.codec);
            io::Error::new(io::ErrorKind::InvalidData, message)
        })
    }
}

/// Compresses what is written to it, if the file's name ends in `.gz`, `.zst`, `.xz` or `.bz2`.
pub struct Packer<W: Write>(Compressor<W>);

enum Compressor<W: Write> {
    Plain(W),
    Gzip(flate2::write::GzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
    Xz(liblzma::write::XzEncoder<W>),
    Bzip2(bzip2::write::BzEncoder<W>),
}

impl<W: Write> Packer<W> {
    /// Writes to `out`, which is the file `name`.
    pub fn new(name: &str, out: W) -> io::Result<Self> {
        Ok(Self(match name.rsplit_once('.').map(|it| it.1.to_ascii_lowercase()).as_deref() {
            Some("gz") => Compressor::Gzip(flate2::write::GzEncoder::new(out, Default::default())),
            Some("zst") => Compressor::Zstd(zstd::Encoder::new(out, 1)?),
            Some("xz") => Compressor::Xz(liblzma::write::XzEncoder::new(out, 6)),
            Some("bz2") => Compressor::Bzip2(bzip2::write::BzEncoder::new(out, Default::default())),
            _ => Compressor::Plain(out),
        }))
    }

    /// Ends the archive, and gives the file back.
    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            Compressor::Plain(out) => Ok(out),
            Compressor::Gzip(out) => out.finish(),
            Compressor::Zstd(out) => out.finish(),
            Compressor::Xz(out) => out.finish(),
            Compressor::Bzip2(out) => out.finish(),
        }
    }

    fn inner(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Compressor::Plain(out) => out,
            Compressor::Gzip(out) => out,
            Compressor::Zstd(out) => out,
            Compressor::Xz(out) => out,
            Compressor::Bzip2(out) => out,
        }
    }
}

impl<W: Write> Write for Packer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner().flush()
    }
}
