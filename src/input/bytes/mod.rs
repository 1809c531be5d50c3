//! Getting at the bytes of a file, pipe or member, and telling what they are.

mod ahead;
mod compression;
mod peek;
mod pipe;
mod sniff;
mod source;
pub mod spare;

use std::io::BufRead;

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub use ahead::read_ahead;
pub use compression::Compression;
pub use peek::Peeked;
pub use sniff::Shape;
pub use source::{FileReader, Source, Unpacked, Window};

use super::{Bytes, Feed, Format, Origin};

/// How many layers of compression, or of containers, may wrap one another.
pub const MAX_LAYERS: usize = 8;

/// A little more than the largest document that MongoDB stores.
pub const LARGEST_STORED: usize = 17 << 20;

/// The start of a source, with all its compression undone.
pub struct Opened {
    pub shape: Shape,
    pub reader: Peeked,
    pub is_compressed: bool,
    /// Whether some layer checks its bytes only at its end.
    ends_in_checksum: bool,
}

impl Source {
    pub fn open(&self) -> Result<Opened> {
        let (mut reader, mut ends_in_checksum) = (Peeked::new(self.raw()?), false);
        let is_stored = !self.is_live() && !matches!(self, Self::Preview(_));
        for layer in 0..=MAX_LAYERS {
            match sniff::shape(&mut reader)? {
                Shape::Compressed(compression) => {
                    reader = Peeked::new(compression.decoder(reader, is_stored));
                    ends_in_checksum |= compression != Compression::S2;
                }
                shape => return Ok(Opened { shape, reader, is_compressed: layer > 0, ends_in_checksum }),
            }
        }
        bail!("it is compressed more than {MAX_LAYERS} times over")
    }

    /// Its documents. If `is_lenient`, a bad start is left for the scanner to report or step over.
    pub fn feed(&self, mut origin: Origin, is_lenient: bool) -> Result<Feed> {
        let Opened { shape, mut reader, is_compressed, ends_in_checksum } = self.open()?;
        origin.lacks_checksum = !ends_in_checksum && (origin.lacks_checksum || !matches!(self, Self::Member(_)));
        let (format, skip) = match shape {
            Shape::Empty => (Format::Bson, 0),
            Shape::Documents(format) => (format, 0),
            Shape::MarkedUtf8 => (Format::Text, 3),
            Shape::Doubtful(format, _) if is_lenient => (format, 0),
            Shape::Utf16(encoding) => {
                let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(reader);
                return Ok(Feed { origin, format: Format::Text, bytes: Bytes::Stream(Box::new(text)) });
            }
            Shape::Doubtful(_, advice) | Shape::Foreign(advice) => bail!(advice),
            Shape::Archive | Shape::Tar | Shape::Zip | Shape::Compressed(_) => {
                bail!("this is a whole dump where one collection's documents belong; give it as the first input")
            }
        };
        let bytes = match if is_compressed { None } else { self.file()? } {
            Some((file, start)) => Bytes::File(file, start as usize + skip),
            None => {
                reader.consume(skip);
                Bytes::Stream(Box::new(reader))
            }
        };
        Ok(Feed { origin, format, bytes })
    }
}
