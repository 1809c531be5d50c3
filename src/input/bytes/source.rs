//! Where some bytes lie. A source holds no open file, so there can be any number of them.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::peek::{Peeked, Reader};
use super::pipe::{Pipe, spool};
use crate::base::lock;

#[derive(Clone)]
pub enum Source {
    /// A regular file.
    Path(PathBuf),
    /// A regular file that was open already, from this offset on.
    Open(Arc<File>, u64),
    Pipe(Arc<Pipe>),
    /// A pipe, read so that it can be read again.
    Preview(Arc<Pipe>),
    Memory(Arc<[u8]>),
    /// A member of a container, which knows how to open it.
    Member(Arc<dyn Fn() -> io::Result<Reader> + Send + Sync>),
}

impl Source {
    /// What is at `path`, or standard input for `-`. Nothing is read.
    pub fn at(path: &Path, temp_dir: &Path) -> io::Result<Self> {
        let pipe = |file| Self::Pipe(Arc::new(Pipe::new(path.to_owned(), file, temp_dir.to_owned())));
        if path != "-" {
            return Ok(if path.metadata()?.is_file() { Self::Path(path.to_owned()) } else { pipe(None) });
        }
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        if !file.metadata()?.is_file() {
            return Ok(pipe(Some(file)));
        }
        let start = file.stream_position()?;
        Ok(Self::Open(Arc::new(file), start))
    }

    /// A temporary file with all that `input` gives.
    pub fn copy_of(input: Reader, temp_dir: &Path) -> io::Result<Self> {
        Ok(Self::Open(Arc::new(spool(input, temp_dir)?), 0))
    }

    /// Whether it is a pipe that is read as it is written.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Pipe(pipe) if !pipe.is_shared())
    }

    /// The same bytes, for a look at their start that does not use them up.
    pub fn preview(&self) -> Self {
        if let Self::Pipe(pipe) = self { Self::Preview(Arc::clone(pipe)) } else { self.clone() }
    }

    /// Announces that it may be read more than once.
    pub fn share(&self) {
        if let Self::Pipe(pipe) = self {
            pipe.share();
        }
    }

    /// Its length as stored, if it is a file.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Path(path) => Some(path.metadata().ok()?.len()),
            Self::Open(file, start) => file.metadata().ok()?.len().checked_sub(*start),
            _ => None,
        }
    }

    /// The regular file that it is the rest of, and where in that it starts.
    pub fn file(&self) -> io::Result<Option<(File, u64)>> {
        Ok(match self {
            Self::Path(path) => Some((File::open(path)?, 0)),
            Self::Open(file, start) => Some((file.try_clone()?, *start)),
            Self::Pipe(pipe) => pipe.spooled()?.map(|file| (file, 0)),
            Self::Preview(_) | Self::Memory(_) | Self::Member(_) => None,
        })
    }

    /// Its bytes as stored.
    pub fn raw(&self) -> io::Result<Reader> {
        match (self.file()?, self) {
            (Some((file, at)), _) => Ok(Box::new(FileReader::part(file, at..u64::MAX))),
            (_, Self::Pipe(pipe)) => pipe.reader(),
            (_, Self::Preview(pipe)) => Ok(pipe.preview()),
            (_, Self::Memory(bytes)) => Ok(Box::new(Cursor::new(Arc::clone(bytes)))),
            (_, Self::Member(open)) => open(),
            (None, Self::Path(_) | Self::Open(..)) => unreachable!("these are files"),
        }
    }
}

/// It keeps its own position, since copies of a descriptor share theirs.
pub struct FileReader {
    file: File,
    left: Range<u64>,
}

impl FileReader {
    pub fn part(file: File, range: Range<u64>) -> Self {
        Self { file, left: range }
    }
}

impl Read for FileReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let wanted = self.left.end.saturating_sub(self.left.start).min(out.len() as u64) as usize;
        self.file.read_at(&mut out[..wanted], self.left.start).inspect(|count| self.left.start += *count as u64)
    }
}

/// A source with its compression undone, in which members lie at known offsets.
pub struct Unpacked {
    pub source: Source,
    pub is_compressed: bool,
}

/// The stream that was last read, and its position. Members that are read in order cost one pass in all.
static PARKED: Mutex<Option<(Arc<Unpacked>, Peeked, u64)>> = Mutex::new(None);

enum Access {
    File(File, u64),
    /// With its position.
    Stream(Peeked, u64),
}

/// Reads at any offset of an [`Unpacked`]. Where that is a stream, going back means starting over.
pub struct Window {
    whole: Arc<Unpacked>,
    access: Option<Access>,
    at: u64,
    /// Where a member ends, which the source must reach.
    end: Option<u64>,
}

impl Window {
    pub fn whole(whole: &Arc<Unpacked>) -> Self {
        Self { whole: Arc::clone(whole), access: None, at: 0, end: None }
    }

    pub fn member(whole: &Arc<Unpacked>, start: u64, size: u64) -> Self {
        Self { whole: Arc::clone(whole), access: None, at: start, end: Some(start.saturating_add(size)) }
    }

    /// Lets the next window carry on from here.
    pub fn park(&mut self) {
        if let Some(Access::Stream(reader, at)) = self.access.take_if(|access| matches!(access, Access::Stream(..))) {
            let earlier = lock(&PARKED).replace((Arc::clone(&self.whole), reader, at));
            // It may hold a window of its own, so it is dropped once the lock is free.
            drop(earlier);
        }
    }

    fn open(&self) -> io::Result<Access> {
        let parked = lock(&PARKED).take_if(|(whole, _, at)| Arc::ptr_eq(whole, &self.whole) && *at <= self.at);
        if let Some((_, reader, at)) = parked {
            return Ok(Access::Stream(reader, at));
        }
        Ok(match if self.whole.is_compressed { None } else { self.whole.source.file()? } {
            Some((file, start)) => Access::File(file, start),
            None => Access::Stream(self.whole.source.open().map_err(io::Error::other)?.reader, 0),
        })
    }
}

impl Read for Window {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let wanted = self.end.map_or(u64::MAX, |end| end - self.at).min(out.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        // A stream that fails is dropped here, never parked.
        let mut access = match self.access.take() {
            Some(access) if !matches!(access, Access::Stream(_, at) if at > self.at) => access,
            _ => self.open()?,
        };
        let count = match &mut access {
            Access::File(file, start) => file.read_at(&mut out[..wanted], start.saturating_add(self.at))?,
            Access::Stream(reader, at) => {
                *at += reader.skip(self.at - *at)?;
                reader.read(&mut out[..wanted]).inspect(|count| *at += *count as u64)?
            }
        };
        if count == 0 && self.end.is_some() {
            return Err(io::Error::other("the file is cut short inside this member"));
        }
        self.access = Some(access);
        self.at += count as u64;
        if self.end == Some(self.at) {
            self.park();
        }
        Ok(count)
    }
}

impl Seek for Window {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::Current(step) => self.at.checked_add_signed(step),
            SeekFrom::End(step) => {
                let size = match self.open()? {
                    Access::File(file, start) => file.metadata()?.len().saturating_sub(start),
                    Access::Stream(mut reader, at) => at + reader.skip(u64::MAX)?,
                };
                size.checked_add_signed(step)
            }
        };
        self.at = at.ok_or_else(|| io::Error::other("an offset lies outside the file"))?;
        Ok(self.at)
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.park();
    }
}
