//! Reading a file as it grows, and then each file that takes its place.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::epochs::IDLE;
use crate::base::error::Mark;
use crate::exec::{Env, Stream, Task};
use crate::input::{Bytes, Collection, Feed, Format, Origin};
use crate::scan::{Reading, stream_growing};

/// How often the end of the file is tried. Polling also works on network file systems.
const POLL: Duration = Duration::from_millis(20);

/// How many bytes it takes to tell BSON from text.
const TELLING: u64 = 5;

/// How many of the bytes last read must still be in place for the file to count as the same.
const REMEMBERED: usize = 1024;

/// The documents of `collection`, which is the file at `path`, without end. While none come, tasks are empty.
pub fn stream<'p>(
    path: &'p Path,
    collection: &'p Collection,
    reading: &'p Reading,
    env: Env<'p>,
) -> Result<Stream<'p>> {
    let mut files = Files { path, collection, text_origin: None };
    let scan = move |file: Option<_>| file.map_or_else(Stream::empty, |file| stream_growing(file, reading, env));
    let mut current = scan(files.open()?);
    Ok(Stream::new(std::iter::from_fn(move || {
        current.0.next().or_else(|| {
            current = files.open().map_or_else(|error| Stream::once(env, |_| Err(error)), scan);
            current.0.next().or_else(|| {
                sleep(IDLE);
                Some(Task::new(env, |_| Ok(())))
            })
        })
    })))
}

/// The files that have one name, one after the other.
struct Files<'p> {
    path: &'p Path,
    collection: &'p Collection,
    /// That of the last file, if it was text.
    text_origin: Option<Origin>,
}

impl Files<'_> {
    /// None while there is no file, or too little of one.
    fn open(&mut self) -> Result<Option<crate::scan::Growing>> {
        let name = self.path.display();
        let file = match File::open(self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.with_context(|| format!("cannot read {name}"))?,
        };
        if file.metadata()?.len() < TELLING {
            return Ok(None);
        }
        let feed = match (&self.text_origin, hole(&file)?) {
            (Some(origin), start @ 4..) => {
                Feed { origin: origin.clone(), format: Format::Text, bytes: Bytes::File(file, start) }
            }
            _ => self.collection.feeds().next().with_context(|| format!("{name} holds no documents"))??,
        };
        let (Bytes::File(file, start), None) = (feed.bytes, &feed.origin.member) else {
            let error = anyhow!("{name} is compressed, an archive or UTF-16; --follow needs plain JSON or BSON");
            return Err(error).usage();
        };
        self.text_origin = (feed.format == Format::Text).then(|| feed.origin.clone());
        let growing = Growing { path: self.path.to_owned(), file, at: start as u64, last: Vec::new() };
        Ok(Some((feed.origin, feed.format, Box::new(growing))))
    }
}

/// The number of zeros at the start. A writer that keeps its offset leaves them when its file is truncated.
fn hole(file: &File) -> io::Result<usize> {
    let (mut reader, mut size) = (BufReader::new(file), 0);
    while let zeros @ 1.. = reader.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
        reader.consume(zeros);
        size += zeros;
    }
    Ok(size)
}

/// Waits at the end of a file, and ends only once that has been truncated or replaced.
struct Growing {
    path: PathBuf,
    file: File,
    at: u64,
    /// The bytes before `at`.
    last: Vec<u8>,
}

impl Growing {
    /// An empty successor does not count: until the writer moves there, it may add to the old file.
    fn is_replaced(&self) -> io::Result<bool> {
        let own = self.file.metadata()?;
        Ok(self.path.metadata().is_ok_and(|new| (new.dev(), new.ino()) != (own.dev(), own.ino()) && new.len() > 0))
    }

    /// The length alone would miss a file that has grown back since.
    fn is_truncated(&self) -> io::Result<bool> {
        let found = &mut [0; REMEMBERED][..self.last.len()];
        match self.file.read_exact_at(found, self.at - self.last.len() as u64) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(true),
            read => read.map(|()| *found != self.last),
        }
    }
}

impl Read for Growing {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            // In this order, nothing written before a rename is missed, and nothing written after a truncation is taken.
            let is_replaced = self.is_replaced()?;
            let count = self.file.read_at(out, self.at)?;
            if self.is_truncated()? {
                return Ok(0);
            }
            if count > 0 || is_replaced {
                self.at += count as u64;
                self.last.extend_from_slice(&out[count.saturating_sub(REMEMBERED)..count]);
                self.last.drain(..self.last.len().saturating_sub(REMEMBERED));
                return Ok(count);
            }
            sleep(POLL);
        }
    }
}
