//! Undoing one layer of compression.

use std::io::{self, BufRead, ErrorKind, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::{DeflateDecoder, GzDecoder};
use zstd::stream::raw::{self, DParameter, Operation};

use super::peek::{Peeked, Reader};

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    /// Without a header, as inside a zip file.
    Deflate,
}

impl Compression {
    /// The endings of file names that stand for compression. Those without a kind are refused by name when read.
    pub const ENDINGS: [(&str, Option<Self>); 9] = [
        (".gz", Some(Self::Gzip)),
        (".gzip", Some(Self::Gzip)),
        (".zst", Some(Self::Zstd)),
        (".zstd", Some(Self::Zstd)),
        (".xz", Some(Self::Xz)),
        (".bz2", Some(Self::Bzip2)),
        (".lz4", None),
        (".s2", None),
        (".snappy", None),
    ];

    pub fn decoder(self, input: Peeked) -> io::Result<Reader> {
        let (name, inner): (_, Reader) = match self {
            Self::Gzip => ("gzip", Members::of(input, GzDecoder::new, GzDecoder::into_inner)),
            Self::Xz => ("xz", Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input))),
            Self::Bzip2 => ("bzip2", Members::of(input, BzDecoder::new, BzDecoder::into_inner)),
            Self::Deflate => ("deflate", Box::new(DeflateDecoder::new(input))),
            Self::Zstd => {
                let mut decoder = raw::Decoder::new()?;
                // What `zstd --long` can write.
                decoder.set_parameter(DParameter::WindowLogMax(31))?;
                ("zstd", Box::new(Frames { input, decoder, is_between: false }))
            }
        };
        Ok(Box::new(Explained { name, inner }))
    }
}

/// Steps over the zeros with which tar and tapes pad compressed data, and says whether anything follows them.
fn goes_on(input: &mut Peeked) -> io::Result<bool> {
    while let zeros @ 1.. = input.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
        input.consume(zeros);
    }
    Ok(!input.buffered().is_empty())
}

/// Members back to back. The libraries' own readers of those refuse padding.
struct Members<D> {
    member: Option<D>,
    start: fn(Peeked) -> D,
    finish: fn(D) -> Peeked,
}

impl<D: Read + Send + 'static> Members<D> {
    fn of(input: Peeked, start: fn(Peeked) -> D, finish: fn(D) -> Peeked) -> Reader {
        Box::new(Self { member: Some(start(input)), start, finish })
    }
}

impl<D: Read> Read for Members<D> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.member.as_mut().filter(|_| !out.is_empty()) {
            if let count @ 1.. = member.read(out)? {
                return Ok(count);
            }
            if let Some(mut rest) = self.member.take().map(self.finish) {
                self.member = goes_on(&mut rest)?.then(|| (self.start)(rest));
            }
        }
        Ok(0)
    }
}

/// As [`Members`], for zstd, whose decoder is too costly to make anew for each frame.
struct Frames {
    input: Peeked,
    decoder: raw::Decoder<'static>,
    is_between: bool,
}

impl Read for Frames {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() && (!self.is_between || goes_on(&mut self.input)?) {
            let step = self.decoder.run_on_buffers(self.input.buffered(), out)?;
            self.input.consume(step.bytes_read);
            self.is_between = step.remaining == 0;
            if step.bytes_written > 0 {
                return Ok(step.bytes_written);
            }
            if !self.is_between && self.input.fill_buf()?.is_empty() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(0)
    }
}

/// Says in a decoder's errors which layer is at fault.
struct Explained {
    name: &'static str,
    inner: Reader,
}

impl Read for Explained {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.inner.read(out).map_err(|error| match error.kind() {
            _ if error.raw_os_error().is_some() => error,
            ErrorKind::UnexpectedEof => io::Error::new(error.kind(), format!("the {} data is cut short", self.name)),
            _ => io::Error::other(format!("the {} data is damaged: {error}", self.name)),
        })
    }
}
