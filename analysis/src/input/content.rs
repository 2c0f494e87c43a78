//! A file's bytes, with gzip and byte order marks taken off.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use skprof_formats::data::{FileError, IoContext};

use crate::control::Watch;

/// How many times its own size a gzip file may unpack to. Traces reach about 22.
const MAX_GZIP_RATIO: u64 = 250;
/// What any gzip file may unpack to, unless it is a dump.
pub const GZIP_ALLOWANCE: u64 = 64 << 20;
/// The same for a dump, which is mostly zeros: the largest device buffer.
pub const DUMP_ALLOWANCE: u64 = 108 * (5 << 20);

/// The warning about a [`Content`] that is cut.
pub const CUT: &str = "its gzip stream is cut short";

/// A stream of a file's unpacked bytes.
pub struct Content {
    stream: Stream,
    /// What it may unpack to, beyond what its packed bytes account for.
    allowance: u64,
    unpacked: u64,
    /// Whether the gzip stream ended early. Known once everything is read.
    pub cut: bool,
    /// Is told how far the file has been read, and may stop that.
    pub watch: Option<Watch>,
}

enum Stream {
    Plain(BufReader<File>),
    Gzip(Box<MultiGzDecoder<BufReader<File>>>),
}

impl Content {
    /// Opens a file that may unpack to `allowance` bytes more than its size accounts for.
    pub fn open(path: &Path, allowance: u64) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(32 << 10, File::open(path)?);
        let stream = match file.fill_buf()? {
            [0x1F, 0x8B, ..] => Stream::Gzip(Box::new(MultiGzDecoder::new(file))),
            _ => Stream::Plain(file),
        };
        Ok(Self { stream, allowance, unpacked: 0, cut: false, watch: None })
    }

    pub fn is_gzipped(&self) -> bool {
        matches!(self.stream, Stream::Gzip(_))
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        if let Some(watch) = &self.watch {
            let file = match &mut self.stream {
                Stream::Plain(file) => file,
                Stream::Gzip(gzip) => gzip.get_mut(),
            };
            watch.reach(file.stream_position()?).map_err(|it| refusal(it.cause, it.remedy))?;
        }
        let gzip = match &mut self.stream {
            Stream::Plain(file) => return file.read(buffer),
            Stream::Gzip(gzip) => gzip,
        };
        match gzip.read(buffer) {
            Ok(count) => {
                self.unpacked += count as u64;
                // Judging by the part read so far stops a bomb early, however large it is.
                let excess = self.unpacked.saturating_sub(self.allowance);
                if excess > 0 && excess / MAX_GZIP_RATIO > gzip.get_mut().stream_position()? {
                    return Err(refusal(
                        format!("it unpacks to more than {MAX_GZIP_RATIO} times its size"),
                        "if you trust it, gunzip it first",
                    ));
                }
                Ok(count)
            }
            Err(error) if error.kind() == UnexpectedEof => {
                self.cut = true;
                Ok(0)
            }
            Err(error) if matches!(error.kind(), InvalidData | InvalidInput) => {
                Err(refusal(format!("its gzip stream is damaged ({error})"), "copy the file again"))
            }
            Err(error) => Err(error),
        }
    }
}

/// The text in `bytes` as UTF-8, without its byte order mark.
pub fn text(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Why a reader, which does not know its file's name, will not go on.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
struct Refusal {
    cause: String,
    remedy: String,
}

/// An error that [`Reading::reading`] turns into a [`FileError`] with this cause and remedy.
pub fn refusal(cause: impl Into<String>, remedy: impl Into<String>) -> io::Error {
    io::Error::other(Refusal { cause: cause.into(), remedy: remedy.into() })
}

/// Names the file in a reader's error.
pub trait Reading<T> {
    /// Says that the error came from reading `path`.
    fn reading(self, path: &Path) -> Result<T, FileError>;
}

impl<T> Reading<T> for io::Result<T> {
    fn reading(self, path: &Path) -> Result<T, FileError> {
        self.or_else(|error| match error.downcast::<Refusal>() {
            Ok(Refusal { cause, remedy }) => Err(FileError::new(path, cause, remedy)),
            Err(error) => Err(error).cannot("read", path),
        })
    }
}
