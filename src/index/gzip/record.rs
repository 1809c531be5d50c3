//! Inflating a gzip stream once, to find the places from which it can be resumed. Only zlib's own interface tells at
//! which bit a block ends.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use libz_rs_sys::{self as zlib, z_stream};

use super::{WINDOW, next_member};
use crate::index::BLOCK_SIZE;

/// The windows take at most this part of the unpacked bytes.
const SHARE: usize = 40;

pub struct Point {
    pub(in crate::index) bit: u64,
    /// Where its window begins and ends in the unpacked stream.
    pub at: u64,
    pub end: u64,
    /// Compressed with zstd.
    pub(in crate::index) window: Vec<u8>,
}

/// Reads the unpacked stream, with all its checks.
pub struct Recorder<R> {
    pub input: BufReader<R>,
    stream: Zlib,
    is_between: bool,
    /// How many bytes of the input have been used.
    taken: u64,
    /// The end of what it has given, and how much that was in all.
    history: Vec<u8>,
    given: u64,
    /// Points are at least this far apart, and the next is at `due` or later.
    spacing: usize,
    due: u64,
    packer: zstd::bulk::Compressor<'static>,
    /// Those found and not yet taken.
    pub points: VecDeque<Point>,
}

impl<R: Read> Recorder<R> {
    pub fn new(input: BufReader<R>, spacing: usize) -> io::Result<Self> {
        Ok(Self {
            input,
            stream: Zlib::new()?,
            is_between: false,
            taken: 0,
            history: Vec::new(),
            given: 0,
            spacing,
            due: spacing as u64,
            packer: zstd::bulk::Compressor::new(1)?,
            points: VecDeque::new(),
        })
    }

    /// Notes a point, `unused` bits before the end of what has been taken of the input.
    fn note(&mut self, unused: u64) -> io::Result<()> {
        let window = self.packer.compress(&self.history)?;
        self.due = self.given + self.spacing.max(SHARE * window.len() * self.spacing / BLOCK_SIZE) as u64;
        let (bit, at) = (8 * self.taken - unused, self.given - self.history.len() as u64);
        self.points.push_back(Point { bit, at, end: self.given, window });
        Ok(())
    }
}

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() {
            if self.is_between {
                let Some(padding) = next_member(&mut self.input)? else { break };
                (self.stream, self.taken) = (Zlib::new()?, self.taken + padding);
            }
            let step = self.stream.inflate_block(self.input.fill_buf()?, out)?;
            self.input.consume(step.taken);
            self.taken += step.taken as u64;
            (self.given, self.is_between) = (self.given + step.given as u64, step.ends_member);
            self.history.extend(&out[step.given.saturating_sub(WINDOW)..step.given]);
            self.history.drain(..self.history.len().saturating_sub(WINDOW));
            if let Some(unused) = step.boundary.filter(|_| self.given >= self.due) {
                self.note(unused)?;
            }
            if step.given > 0 {
                return Ok(step.given);
            }
        }
        Ok(0)
    }
}

/// The decoder of one member.
struct Zlib(Box<z_stream>);

// SAFETY: it owns its state, and points at no buffer between calls.
unsafe impl Send for Zlib {}

struct Step {
    taken: usize,
    given: usize,
    ends_member: bool,
    /// If a block starts here, how many of the bits that were taken are its own.
    boundary: Option<u64>,
}

impl Zlib {
    fn new() -> io::Result<Self> {
        const GZIP: i32 = 16 + WINDOW.ilog2() as i32;
        let mut stream = Box::<z_stream>::default();
        // SAFETY: the default stream has an allocator, and the version and size are the library's own.
        match unsafe { zlib::inflateInit2_(&mut *stream, GZIP, zlib::zlibVersion(), size_of::<z_stream>() as i32) } {
            zlib::Z_OK => Ok(Self(stream)),
            _ => Err(ErrorKind::OutOfMemory.into()),
        }
    }

    /// Goes no further than the start of the next block.
    fn inflate_block(&mut self, input: &[u8], out: &mut [u8]) -> io::Result<Step> {
        let [offered, room] = [input.len(), out.len()].map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        let stream = &mut *self.0;
        (stream.next_in, stream.avail_in) = (input.as_ptr(), offered);
        (stream.next_out, stream.avail_out) = (out.as_mut_ptr(), room);
        // SAFETY: the stream is initialised, and both buffers have the lengths that it was given.
        let ends_member = match unsafe { zlib::inflate(stream, zlib::Z_BLOCK) } {
            zlib::Z_BUF_ERROR if input.is_empty() => return Err(io::Error::other("the gzip data is cut short")),
            zlib::Z_OK | zlib::Z_BUF_ERROR => false,
            zlib::Z_STREAM_END => true,
            _ => return Err(io::Error::other("the gzip data is damaged")),
        };
        // The low bits count those unused, 64 marks the last block, and 128 the end of a block or of the header.
        let boundary = (stream.data_type & 0xc0 == 0x80 && !ends_member).then_some(stream.data_type as u64 & 0x3f);
        let (taken, given) = ((offered - stream.avail_in) as usize, (room - stream.avail_out) as usize);
        Ok(Step { taken, given, ends_member, boundary })
    }
}

impl Drop for Zlib {
    fn drop(&mut self) {
        // SAFETY: it is initialised, and has no other owner.
        unsafe { zlib::inflateEnd(&mut *self.0) };
    }
}
