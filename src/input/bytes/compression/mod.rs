//! Undoing one layer of compression.
//!
//! Compressed data is a series of units: members, frames or blocks. A [`Codec`] decodes one after another, and says
//! which of those ahead stand alone, so that copies of it can decode them on other threads.

mod blocks;
mod inflate;
mod lz4;
mod members;
mod pieces;
mod s2;
mod xz;

use std::io::{self, BufRead, ErrorKind, Read};
use std::ops::Range;

use sirocco::Format;

use super::peek::{Peeked, Reader};
use blocks::Blocks;
use inflate::Inflate;
use pieces::Pieces;

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Lz4,
    /// Or Snappy in its framing format, of which S2 is an extension.
    S2,
    /// Without a header, as inside a zip file.
    Deflate,
}

impl Compression {
    /// The endings of file names that stand for compression, with the kind if dumpq writes it too.
    pub const ENDINGS: [(&str, Option<Self>); 10] = [
        (".gz", Some(Self::Gzip)),
        (".gzip", Some(Self::Gzip)),
        (".zst", Some(Self::Zstd)),
        (".zstd", Some(Self::Zstd)),
        (".xz", Some(Self::Xz)),
        (".bz2", Some(Self::Bzip2)),
        (".lz4", None),
        (".s2", None),
        (".snappy", None),
        (".sz", None),
    ];

    /// Only input that `is_stored` is read ahead, since that of a pipe may be long in coming.
    pub fn decoder(self, input: Peeked, is_stored: bool) -> Reader {
        let (name, codec): (_, Box<dyn Codec>) = match self {
            Self::Gzip => ("gzip", Box::new(Inflate::new(Format::Gzip))),
            Self::Deflate => ("deflate", Box::new(Inflate::new(Format::Deflate))),
            Self::Zstd => ("zstd", Box::<members::Zstd>::default()),
            Self::Xz => ("xz", Box::<xz::Xz>::default()),
            Self::Bzip2 => ("bzip2", Box::<members::Bzip2>::default()),
            Self::Lz4 => ("lz4", Box::<Blocks<lz4::Frames>>::default()),
            Self::S2 => ("s2 or snappy", Box::<Blocks<s2::Chunks>>::default()),
        };
        let (units, pieces) = (Units::new(codec), Pieces::new(is_stored));
        Box::new(Decoder { name, input, units, pieces, failure: None })
    }
}

trait Codec: Send {
    /// Decodes some of a unit into `out`, which is not empty. It gives all that precedes damage, however `input` and
    /// `out` are cut. If it does nothing, it needs more input.
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step;

    /// The length of the unit that begins `input`, if that is all there and needs nothing from the one before. It may
    /// be a guess, which decoding proves.
    fn extent(&self, input: &[u8]) -> Option<usize>;

    /// A codec for the units that have an extent.
    fn fork(&self) -> Box<dyn Codec>;

    /// Takes note of units that a fork has decoded.
    fn pass(&mut self, _units: &[u8], _decoded: &[u8]) {}

    /// How many bytes before a unit mean nothing: the zeros with which tar and tapes pad compressed data.
    fn padding(&self, input: &[u8]) -> usize {
        leading_zeros(input)
    }

    /// Whether the input may end after the last unit.
    fn may_end(&self) -> bool {
        true
    }
}

struct Step {
    read: usize,
    written: usize,
    /// Whether the unit has ended.
    outcome: io::Result<bool>,
}

impl Step {
    fn idle(outcome: io::Result<bool>) -> Self {
        Self { read: 0, written: 0, outcome }
    }
}

fn leading_zeros(input: &[u8]) -> usize {
    input.iter().take_while(|byte| **byte == 0).count()
}

/// Moves as much as fits of what is `left` in `buffer` to `out`.
fn give(buffer: &[u8], left: &mut Range<usize>, out: &mut [u8]) -> usize {
    let count = left.len().min(out.len());
    out[..count].copy_from_slice(&buffer[left.start..][..count]);
    left.start += count;
    count
}

/// Fails with `fault` unless `is_sound`.
fn require(is_sound: bool, fault: &str) -> io::Result<()> {
    if is_sound { Ok(()) } else { Err(io::Error::other(fault)) }
}

/// A codec, and whether it stands between two units.
struct Units {
    codec: Box<dyn Codec>,
    is_between: bool,
}

impl Units {
    fn new(codec: Box<dyn Codec>) -> Self {
        Self { codec, is_between: true }
    }

    /// As [`Codec::step`], but over padding too, and the outcome says whether it got any further.
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        if self.is_between
            && let read = self.codec.padding(input)
            && (read > 0 || input.is_empty())
        {
            return Step { read, written: 0, outcome: Ok(read > 0) };
        }
        let Step { read, written, outcome } = self.codec.step(input, out);
        self.is_between = matches!(outcome, Ok(true));
        Step { read, written, outcome: outcome.map(|has_ended| has_ended || read > 0 || written > 0) }
    }
}

struct Decoder {
    name: &'static str,
    input: Peeked,
    units: Units,
    pieces: Pieces,
    /// It is due once what came before it has been given.
    failure: Option<io::Error>,
}

impl Decoder {
    fn decode(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            if let count @ 1.. = self.pieces.read(out) {
                return Ok(count);
            }
            if let Some(failure) = &self.failure {
                return Err(io::Error::new(failure.kind(), failure.to_string()));
            }
            if self.units.is_between && self.pieces.advance(&mut self.input, &mut *self.units.codec) {
                continue;
            }
            let Step { read, written, outcome } = self.units.step(self.input.buffered(), out);
            self.input.consume(read);
            self.pieces.count_serial(written);
            let is_stuck = matches!(outcome, Ok(false));
            self.failure = outcome.err();
            if written > 0 {
                return Ok(written);
            }
            let seen = self.input.buffered().len();
            if is_stuck && self.input.peek(seen + 1)?.len() == seen {
                let is_whole = self.units.is_between && self.units.codec.may_end();
                return if is_whole { Ok(0) } else { Err(ErrorKind::UnexpectedEof.into()) };
            }
        }
    }
}

/// Its errors say which layer is at fault.
impl Read for Decoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if out.is_empty() {
            return Ok(0);
        }
        self.decode(out).map_err(|error| match error.kind() {
            _ if error.raw_os_error().is_some() => error,
            ErrorKind::UnexpectedEof => io::Error::new(error.kind(), format!("the {} data is cut short", self.name)),
            _ => io::Error::other(format!("the {} data is damaged: {error}", self.name)),
        })
    }
}
