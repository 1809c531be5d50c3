//! A buffered reader that can look ahead and take bytes back.

use std::io::{self, BufRead, ErrorKind, Read};

pub type Reader = Box<dyn Read + Send>;

/// The buffer starts small, so that a glance at a file is cheap, and grows while reads fill it.
const FIRST_CAPACITY: usize = 4 << 10;
const CAPACITY: usize = 256 << 10;

/// It waits for no more bytes than it is asked for, and a read from an empty buffer goes straight through.
pub struct Peeked {
    inner: Reader,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// What [`Self::peek_ahead`] met after the buffered bytes.
    failure: Option<io::Error>,
}

impl Peeked {
    pub fn new(inner: Reader) -> Self {
        Self { inner, buffer: Vec::new(), start: 0, end: 0, failure: None }
    }

    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// All that is buffered, which is `least` bytes or more unless the input ends first.
    pub fn peek(&mut self, least: usize) -> io::Result<&[u8]> {
        while self.end - self.start < least {
            self.failure.take().map_or(Ok(()), Err)?;
            let was_full = self.end == self.buffer.len();
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            // With room to spare, what is buffered is seldom moved.
            if was_full && self.buffer.len() < CAPACITY.max(2 * least) {
                self.buffer.resize((2 * self.buffer.len()).max(FIRST_CAPACITY), 0);
            }
            match self.inner.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.buffered())
    }

    /// As [`Self::peek`], but an error is kept until the bytes before it have been used up.
    pub fn peek_ahead(&mut self, least: usize) -> &[u8] {
        self.failure = self.failure.take().or_else(|| self.peek(least).err());
        self.buffered()
    }

    /// Takes back the end of what the last read gave, if that read went straight through.
    pub fn unread(&mut self, bytes: &[u8]) {
        debug_assert!(self.buffered().is_empty());
        self.buffer.resize(self.buffer.len().max(bytes.len()), 0);
        self.buffer[..bytes.len()].copy_from_slice(bytes);
        (self.start, self.end) = (0, bytes.len());
    }

    /// Steps over `count` bytes, or all that are left, and says how many that was.
    pub fn skip(&mut self, count: u64) -> io::Result<u64> {
        let mut left = count;
        while left > 0
            && let step @ 1.. = left.min(self.peek(1)?.len() as u64)
        {
            self.consume(step as usize);
            left -= step;
        }
        Ok(count - left)
    }
}

impl Read for Peeked {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.buffered().is_empty() {
            return self.failure.take().map_or_else(|| self.inner.read(out), Err);
        }
        let count = self.buffered().read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Peeked {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1)
    }

    fn consume(&mut self, count: usize) {
        self.start += count;
    }
}
