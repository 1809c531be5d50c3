//! Undoing one layer of compression.

use std::io::{self, BufRead, ErrorKind, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder};

use super::peek::{Peeked, Reader};

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    /// Without a header, as inside a zip file.
    Deflate,
}

impl Compression {
    /// The endings of file names that stand for compression.
    pub const ENDINGS: [&str; 5] = [".gz", ".zst", ".zstd", ".xz", ".bz2"];

    pub fn decoder(self, input: Peeked) -> io::Result<Reader> {
        let (name, inner): (_, Reader) = match self {
            Self::Gzip => ("gzip", Box::new(Members(Some(GzDecoder::new(input))))),
            Self::Xz => ("xz", Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input))),
            Self::Bzip2 => ("bzip2", Box::new(bzip2::bufread::MultiBzDecoder::new(input))),
            Self::Deflate => ("deflate", Box::new(DeflateDecoder::new(input))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                // What `zstd --long` can write.
                decoder.window_log_max(31)?;
                ("zstd", Box::new(decoder))
            }
        };
        Ok(Box::new(Explained { name, inner }))
    }
}

/// Gzip members back to back. Unlike flate2's own reader, it accepts the zeros with which tar and tapes pad them.
struct Members(Option<GzDecoder<Peeked>>);

impl Read for Members {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !out.is_empty()) {
            if let count @ 1.. = member.read(out)? {
                return Ok(count);
            }
            let input = member.get_mut();
            while let zeros @ 1.. = input.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
                input.consume(zeros);
            }
            let rest = self.0.take().map(GzDecoder::into_inner);
            self.0 = rest.filter(|rest| !rest.buffered().is_empty()).map(GzDecoder::new);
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
            ErrorKind::UnexpectedEof => io::Error::other(format!("the {} data is cut short", self.name)),
            _ => io::Error::other(format!("the {} data is damaged: {error}", self.name)),
        })
    }
}
