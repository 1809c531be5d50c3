//! Inflating from a recorded place.
//!
//! The decoder takes neither a window nor stray bits. So it is first fed a stored block with the window, and then empty
//! blocks that end at the right bit of a byte.

use std::fs::File;
use std::io::{BufRead, BufReader, Chain, Cursor, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use sirocco::Format;
use sirocco::inflate::Decoder;

use super::{WINDOW, next_member};
use crate::index::format::{DAMAGED, Resume};
use crate::input::FileReader;

/// How much is inflated at a time on the way to what is wanted.
const STRIDE: u64 = 256 << 10;

/// Where to start, and with what window. The default is the start of the file.
#[derive(Default)]
pub struct Preface(Option<(Resume, Vec<u8>)>);

impl Preface {
    pub(in crate::index) fn new(resume: Resume, packed: &[u8]) -> Result<Self> {
        Ok(Self(Some((resume, zstd::bulk::decompress(packed, WINDOW).ok().context(DAMAGED)?))))
    }
}

pub struct Inflater {
    input: Chain<Cursor<Vec<u8>>, BufReader<FileReader>>,
    decoder: Box<Decoder>,
    /// The last of the output. The current member's begins at `base`.
    buffer: Vec<u8>,
    base: usize,
    filled: usize,
    /// Where that ends in the unpacked stream.
    at: u64,
    is_between: bool,
}

impl Inflater {
    pub fn new(file: &File, Preface(preface): Preface) -> Result<Self> {
        let (mut head, mut start, mut at, mut format) = (Vec::new(), 0, 0, Format::Gzip);
        if let Some((resume, window)) = preface {
            let mut first = [0];
            file.read_exact_at(&mut first, resume.bit / 8)?;
            head = lead_in(&window, first[0], resume.bit as usize % 8);
            (start, at, format) = (resume.bit / 8 + 1, resume.at, Format::Deflate);
        }
        let rest = BufReader::with_capacity(64 << 10, FileReader::part(file.try_clone()?, start..u64::MAX));
        let (input, decoder) = (Cursor::new(head).chain(rest), Box::new(Decoder::new(format)));
        Ok(Self { input, decoder, buffer: Vec::new(), base: 0, filled: 0, at, is_between: false })
    }

    /// The bytes in `range` of the unpacked stream, behind the one before them if that is at hand. Ranges come in order.
    pub fn read(&mut self, range: Range<u64>) -> Result<&[u8]> {
        ensure!(self.at <= range.start, DAMAGED);
        while self.at < range.end {
            if self.at <= range.start {
                self.make_room();
            }
            let wanted = if self.at < range.start { STRIDE.min(range.start - self.at) } else { range.end - self.at };
            self.inflate(wanted as usize)?;
        }
        Ok(&self.buffer[self.filled.saturating_sub((range.end - range.start) as usize + 1)..self.filled])
    }

    fn make_room(&mut self) {
        if self.base > 1 {
            self.buffer.copy_within(self.base - 1..self.filled, 0);
            (self.filled, self.base) = (self.filled - (self.base - 1), 1);
        }
        self.filled -= self.decoder.make_room(&mut self.buffer[self.base..self.filled]);
    }

    /// Adds up to `most` bytes.
    fn inflate(&mut self, most: usize) -> Result<()> {
        if std::mem::take(&mut self.is_between) {
            if self.decoder.format() == Format::Deflate {
                // The checksum and length of a member of which only the end was seen.
                self.input.read_exact(&mut [0; 8])?;
            }
            ensure!(next_member(&mut self.input)?.is_some(), "the gzip data is cut short");
            (*self.decoder, self.base) = (Decoder::new(Format::Gzip), self.filled);
        }
        let end = self.filled + most;
        self.buffer.resize(self.buffer.len().max(end), 0);
        let input = self.input.fill_buf()?;
        let step = self.decoder.decompress(input, &mut self.buffer[self.base..end], input.is_empty())?;
        let (taken, given) = (step.consumed, step.output.len());
        (self.filled, self.at, self.is_between) = (self.filled + given, self.at + given as u64, step.done);
        self.input.consume(taken);
        Ok(())
    }
}

/// DEFLATE blocks that give `window`, followed by the bits of `first` but its lowest `used`.
fn lead_in(window: &[u8], first: u8, used: usize) -> Vec<u8> {
    // Each field is a value and its width.
    const EMPTY_FIXED: &[(u32, usize)] = &[(0b010, 3), (0, 7)];
    // It has two codes of one bit in each alphabet, and 95 bits in all.
    #[rustfmt::skip]
    const EMPTY_DYNAMIC: &[(u32, usize)] = &[
        (0b100, 3), (0, 5), (1, 5), (15, 4),
        // The lengths of the 19 codes for lengths, of which those for 18 and for 1 are used.
        (0, 6), (1, 3), (0, 21), (0, 21), (1, 3), (0, 3),
        // A length of 1, 138 and 117 zeros, three more of 1, and the end of the block.
        (0, 1), (1, 1), (127, 7), (1, 1), (106, 7), (0, 3), (1, 1),
    ];
    let bits_of = |&(value, width): &(u32, usize)| (0..width).map(move |bit| (value >> bit & 1) as u8);
    let mut bits = Vec::new();
    while bits.len() % 8 != used {
        bits.extend(if bits.len() % 2 == used % 2 { EMPTY_FIXED } else { EMPTY_DYNAMIC }.iter().flat_map(bits_of));
    }
    bits.extend(bits_of(&(u32::from(first) >> used, 8 - used)));
    let size = window.len() as u16;
    let mut bytes = [&[0][..], &size.to_le_bytes(), &(!size).to_le_bytes(), window].concat();
    bytes.extend(bits.chunks(8).map(|byte| byte.iter().rfold(0, |byte, bit| byte << 1 | bit)));
    bytes
}
