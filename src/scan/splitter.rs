//! Reading a stream in blocks of whole documents.

use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};

use super::bson;
use super::json::{self, Context};
use super::sift::{Seen, Sifter, Stretch};
use crate::base::lock;
use crate::input::Format;
use crate::value::MAX_SIZE;

/// How much is asked for in one read.
pub const READ_SIZE: usize = 256 << 10;

/// Some of a stream. The next block begins `size` bytes into this one.
#[derive(Default)]
pub struct Block {
    pub buffer: Vec<u8>,
    pub size: usize,
    pub content: Content,
    pub bytes_before: usize,
    pub lines_before: usize,
}

pub enum Content {
    /// The first `size` bytes are whole documents. These are the contexts before and after them.
    Documents(Context, Option<Context>),
    Sifted(Vec<Stretch>),
}

impl Default for Content {
    fn default() -> Self {
        Self::Sifted(Vec::new())
    }
}

/// Buffers that have been through a task, whose pages are at hand and initialised.
pub type Spares = Arc<Mutex<Vec<Vec<u8>>>>;

/// Gives every whole document as soon as it has been read.
pub struct Splitter {
    /// It is dropped as soon as it ends, since the next feed of an archive waits for that.
    reader: Option<Box<dyn Read + Send>>,
    /// What it ended with.
    failure: Option<io::Error>,
    format: Format,
    /// For `--skip-invalid`.
    sifter: Option<Sifter>,
    read_size: usize,
    spares: Spares,
    /// What has been read and not yet given, of which `searched` bytes have been searched in vain.
    buffer: Vec<u8>,
    filled: usize,
    searched: usize,
    /// None after the last block.
    context: Option<Context>,
    bytes_before: usize,
    lines_before: usize,
}

impl Splitter {
    /// `start` is the offset of the reader's first byte.
    pub fn new(reader: Box<dyn Read + Send>, start: usize, format: Format, skips: bool, read_size: usize) -> Self {
        Self {
            reader: Some(reader),
            failure: None,
            format,
            sifter: skips.then(|| Sifter::new(format)),
            read_size,
            spares: Spares::default(),
            buffer: Vec::new(),
            filled: 0,
            searched: 0,
            context: Some(Context::Outside),
            bytes_before: start,
            lines_before: 0,
        }
    }

    pub fn spares(&self) -> Spares {
        Arc::clone(&self.spares)
    }

    /// Reads what is left without looking at it. It gives the size of each read, and any error, even an earlier one.
    pub fn rest(mut self) -> impl Iterator<Item = io::Result<usize>> {
        (self.filled, self.read_size) = (0, READ_SIZE);
        std::iter::from_fn(move || match self.read() {
            0 => self.failure.take().map(Err),
            count => Some(Ok(count)),
        })
    }

    /// A large spare is kept for a large document, lest every buffer end up large.
    fn new_buffer(&self, least: usize) -> Vec<u8> {
        let most = if least <= 2 * READ_SIZE { 2 * READ_SIZE } else { usize::MAX };
        let mut spares = lock(&self.spares);
        let found = spares.iter().rposition(|spare| (least..=most).contains(&spare.len()));
        let spare = found.map(|found| spares.swap_remove(found));
        if spare.is_none() {
            spares.pop();
        }
        drop(spares);
        spare.unwrap_or_else(|| vec![0; least])
    }

    /// Nothing at the end of the stream, or after a failure.
    fn read(&mut self) -> usize {
        let room = self.filled..self.filled + self.read_size;
        if self.buffer.len() < room.end {
            let mut larger = self.new_buffer(room.end.max(self.filled / 2 * 3));
            larger[..room.start].copy_from_slice(&self.buffer[..room.start]);
            self.buffer = larger;
        }
        while let Some(reader) = &mut self.reader {
            match reader.read(&mut self.buffer[room.clone()]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(count @ 1..) => return count,
                end => (self.reader, self.failure) = (None, end.err()),
            }
        }
        0
    }

    /// The size and content of the block that the buffer holds after a read of `count` bytes, if it holds one.
    fn cut(&mut self, context: Context, count: usize) -> Option<(usize, Content)> {
        let bytes = &self.buffer[..self.filled];
        // What is too large to be a document goes to the scanner as it is, to be refused with its place.
        let most = if self.sifter.is_some() { 2 * MAX_SIZE } else { MAX_SIZE + 2 * READ_SIZE };
        let is_all = count == 0 || bytes.len() > most;
        // Searching a huge document again after every read would be quadratic.
        let unsplit = bytes.len() - self.sifter.as_ref().map_or(0, Sifter::position);
        let is_costly = self.format == Format::Text && self.searched > 4 * READ_SIZE && !bytes.ends_with(b"}\n");
        if !is_all && is_costly && unsplit < self.searched * 3 / 2 {
            return None;
        }
        self.context = self.context.filter(|_| !is_all);
        if let Some(sifter) = &mut self.sifter {
            let sifted = sifter.sift(Seen { bytes, is_all, is_paused: count < self.read_size });
            self.searched = bytes.len() - sifted.as_ref().map_or(0, |(size, _)| *size) - sifter.position();
            return sifted.map(|(size, stretches)| (size, Content::Sifted(stretches)));
        }
        let boundary = match self.format {
            _ if is_all => Some((bytes.len(), context)),
            Format::Bson => bson::last_boundary(bytes).map(|size| (size, context)),
            Format::Text => json::last_boundary(bytes, context),
        };
        self.searched = if boundary.is_some() { 0 } else { bytes.len() };
        let (size, next) = boundary?;
        self.context = self.context.and(Some(next));
        Some((size, Content::Documents(context, self.context)))
    }

    fn take_block(&mut self, size: usize, content: Content) -> Block {
        let (given, kept) = self.buffer[..self.filled].split_at(size);
        let lines = if self.format == Format::Text { memchr::memchr_iter(b'\n', given).count() } else { 0 };
        let mut rest = self.new_buffer(kept.len().next_multiple_of(4096) + self.read_size);
        rest[..kept.len()].copy_from_slice(kept);
        let Self { bytes_before, lines_before, .. } = *self;
        (self.filled, self.bytes_before, self.lines_before) = (kept.len(), bytes_before + size, lines_before + lines);
        let buffer = std::mem::replace(&mut self.buffer, rest);
        Block { buffer, size, content, bytes_before, lines_before }
    }
}

impl Iterator for Splitter {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        while let Some(context) = self.context {
            let count = self.read();
            if let Some(failure) = &mut self.failure {
                self.context = None;
                let copy = io::Error::other(failure.to_string());
                return Some(Err(std::mem::replace(failure, copy).into()));
            }
            self.filled += count;
            if let Some((size, content)) = self.cut(context, count) {
                return Some(Ok(self.take_block(size, content)));
            }
        }
        self.reader.take().map(|_| Err(anyhow!("no document ends within the limit of {} MiB", MAX_SIZE >> 20)))
    }
}
