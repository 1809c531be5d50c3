//! The unpacked bytes of a file that is being indexed, with the places from which they can be had again.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read};

use anyhow::{Result, anyhow};

use crate::base::error::print_nothing;
use crate::index::{Packing, Point, Recorder};
use crate::input::{Bytes, Checksum, FileReader, Format, Home, Shape};

const MARK: &[u8] = b"\xef\xbb\xbf";

/// Marks the error for a file that may be sound, but is not of a kind that can be indexed.
#[derive(Debug)]
pub struct Unfit;
print_nothing!(Unfit);

pub struct Unpacked {
    reader: Reader,
    pub packing: Packing,
    /// What has been read, and how much of that has been taken. The rest starts at `at`.
    buffer: Vec<u8>,
    taken: usize,
    pub at: u64,
    /// The offset from which messages count.
    pub origin: u64,
    has_ended: bool,
}

enum Reader {
    Plain(Box<BufReader<Summed>>),
    Gzip(Box<Recorder<Summed>>),
}

impl Unpacked {
    /// It stands at the first document, or after an archive's signature.
    pub fn open(home: &Home, file: File, block_size: usize) -> Result<Self> {
        // Reading it in the usual way tells how it must begin, and so whether anything else wraps it.
        let (mut head, mut text, mut start) = (Shape::ARCHIVE.to_vec(), false, None);
        if let Some(feed) = home.feed().transpose()? {
            (head, text) = (Vec::new(), feed.format == Format::Text);
            match feed.bytes {
                Bytes::File(_, offset) => start = Some(offset),
                Bytes::Stream(reader) => _ = reader.take(64).read_to_end(&mut head)?,
            }
        }
        let open = |gzip| {
            let summed = Summed { file: FileReader::part(file.try_clone()?, 0..u64::MAX), sum: Checksum::default() };
            let stored = BufReader::with_capacity(128 << 10, summed);
            let reader = if gzip {
                Reader::Gzip(Recorder::new(stored, block_size)?.into())
            } else {
                Reader::Plain(stored.into())
            };
            let packing = Packing { gzip, text };
            let mut new = Self { reader, packing, buffer: Vec::new(), taken: 0, at: 0, origin: 0, has_ended: false };
            new.fill(MARK.len() + head.len())?;
            io::Result::Ok(new)
        };
        let mut new = open(false)?;
        if start.is_none() && new.buffer.starts_with(b"\x1f\x8b") {
            new = open(true)?;
            new.origin = if text && new.buffer.starts_with(MARK) { MARK.len() as u64 } else { 0 };
        }
        new.take(start.unwrap_or(new.origin as usize));
        let found = new.fill(head.len())?;
        if !found.starts_with(&head) || start.is_none() && head.is_empty() && !found.is_empty() {
            return Err(anyhow!("only BSON, UTF-8 text and archives can be, plain or gzipped once").context(Unfit));
        }
        new.take(if home.is_archive() { head.len() } else { 0 });
        Ok(new)
    }

    /// All that is buffered, which is `least` bytes or more unless the file ends first.
    #[inline]
    pub fn fill(&mut self, least: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.taken < least && !self.has_ended {
            self.read_on(least)?;
        }
        Ok(&self.buffer[self.taken..])
    }

    #[inline(never)]
    fn read_on(&mut self, least: usize) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        // Reading well ahead keeps many short blocks from each moving the rest.
        let wanted = (least - self.buffer.len()).max((least / 4).max(64 << 10));
        let reader: &mut dyn Read = match &mut self.reader {
            Reader::Plain(reader) => reader,
            Reader::Gzip(reader) => reader,
        };
        self.buffer.reserve(wanted);
        self.has_ended = reader.take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        Ok(())
    }

    /// `count` bytes of those that are buffered.
    pub fn take(&mut self, count: usize) -> Vec<u8> {
        (self.at, self.taken) = (self.at + count as u64, self.taken + count);
        self.buffer[self.taken - count..self.taken].to_vec()
    }

    /// Those that lie in what has been read, and have not been taken.
    pub fn points(&mut self) -> Option<&mut VecDeque<Point>> {
        if let Reader::Gzip(recorder) = &mut self.reader { Some(&mut recorder.points) } else { None }
    }

    /// That of the file as stored, once all is read.
    pub fn checksum(&self) -> u64 {
        match &self.reader {
            Reader::Plain(stored) => stored.get_ref().sum.0.finalize(),
            Reader::Gzip(recorder) => recorder.input.get_ref().sum.0.finalize(),
        }
    }
}

struct Summed {
    file: FileReader,
    sum: Checksum,
}

impl Read for Summed {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(out)?;
        self.sum.0.update(&out[..count]);
        Ok(count)
    }
}
