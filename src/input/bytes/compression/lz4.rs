//! LZ4 frames, and the legacy format that `lz4 -l` writes. The library's reader of frames cannot share out blocks.

use std::hash::Hasher;
use std::io;

use twox_hash::XxHash32;

use super::blocks::Framing;
use super::{leading_zeros, require};

const FRAME: u32 = 0x184d_2204;
const LEGACY: u32 = 0x184c_2102;
const SKIPPABLE: std::ops::RangeInclusive<u32> = 0x184d_2a50..=0x184d_2a5f;

/// The flags of a frame.
const INDEPENDENT: u8 = 1 << 5;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const CONTENT_CHECKSUM: u8 = 1 << 2;
const DICTIONARY: u8 = 1;

/// In the length of a block.
const STORED: u32 = 1 << 31;
/// How far back a block can reach into those before it.
const HISTORY: usize = 64 << 10;
const LEGACY_BLOCK: usize = 8 << 20;

#[derive(Default)]
pub struct Frames {
    /// None between frames.
    frame: Option<Frame>,
    /// What is left of a skippable frame.
    to_skip: usize,
}

#[derive(Default)]
struct Frame {
    flags: u8,
    largest: usize,
    /// It ends where the input does, or another frame begins.
    is_legacy: bool,
    promised: Option<u64>,
    size: u64,
    checksum: XxHash32,
    history: Vec<u8>,
}

enum Unit {
    Padding,
    Skipped,
    SkippableHeader,
    Header,
    Block,
    End,
}

fn word(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_le_bytes)
}

impl Frames {
    fn unit(&self, input: &[u8]) -> io::Result<Option<(Unit, usize)>> {
        if self.to_skip > 0 && !input.is_empty() {
            return Ok(Some((Unit::Skipped, self.to_skip.min(input.len()))));
        }
        if self.frame.is_none() && input.starts_with(&[0]) {
            return Ok(Some((Unit::Padding, leading_zeros(input))));
        }
        let Some(first) = word(input) else { return Ok(None) };
        let is_magic = [FRAME, LEGACY].contains(&first) || SKIPPABLE.contains(&first);
        let optional = |flags: u8, flag, length| if flags & flag == 0 { 0 } else { length };
        Ok(match (self.frame.as_ref().filter(|frame| !(frame.is_legacy && is_magic)), first) {
            (Some(frame), 0) => Some((Unit::End, 4 + optional(frame.flags, CONTENT_CHECKSUM, 4))),
            (Some(frame), _) => {
                let length = (first & !STORED) as usize;
                // A legacy block cannot be stored, so it may have grown.
                require(length <= frame.largest + frame.largest / 128, "a block is larger than its frame allows")?;
                Some((Unit::Block, 4 + length + optional(frame.flags, BLOCK_CHECKSUMS, 4)))
            }
            (None, FRAME) => input
                .get(4)
                .map(|&flags| (Unit::Header, 7 + optional(flags, CONTENT_SIZE, 8) + optional(flags, DICTIONARY, 4))),
            (None, LEGACY) => Some((Unit::Header, 4)),
            (None, _) if is_magic => Some((Unit::SkippableHeader, 8)),
            (None, _) => return Err(io::Error::other("what follows a frame is no frame")),
        })
    }
}

impl Frame {
    /// `descriptor` is what follows the magic number.
    fn begin(descriptor: &[u8]) -> io::Result<Self> {
        let [fields @ .., checksum] = descriptor else {
            return Ok(Self { flags: INDEPENDENT, largest: LEGACY_BLOCK, is_legacy: true, ..Self::default() });
        };
        require((XxHash32::oneshot(0, fields) >> 8) as u8 == *checksum, "a header does not match its checksum")?;
        let (flags, sizes) = (fields[0], fields[1]);
        require(flags & 0xc2 == 0x40 && sizes & 0xcf == 0x40, "a frame is of an unknown version")?;
        require(flags & DICTIONARY == 0, "it needs a dictionary; pipe it through `lz4 -dc -D DICTIONARY`")?;
        let promised = fields[2..].first_chunk().copied().map(u64::from_le_bytes);
        Ok(Self { flags, largest: 1 << (8 + 2 * (sizes >> 4)), promised, ..Self::default() })
    }

    fn block(&mut self, unit: &[u8], out: &mut [u8]) -> io::Result<usize> {
        let length = word(unit).unwrap_or_default();
        let (data, checksum) = unit[4..].split_at((length & !STORED) as usize);
        let is_intact = word(checksum).is_none_or(|checksum| checksum == XxHash32::oneshot(0, data));
        require(is_intact, "a block does not match its checksum")?;
        let size = match length & STORED {
            0 if self.history.is_empty() => lz4_flex::block::decompress_into(data, out).map_err(io::Error::other)?,
            0 => lz4_flex::block::decompress_into_with_dict(data, out, &self.history).map_err(io::Error::other)?,
            _ => {
                require(data.len() <= out.len(), "a block is larger than its frame allows")?;
                out[..data.len()].copy_from_slice(data);
                data.len()
            }
        };
        self.add(&out[..size]);
        Ok(size)
    }

    fn add(&mut self, decoded: &[u8]) {
        self.size += decoded.len() as u64;
        if self.flags & CONTENT_CHECKSUM != 0 {
            self.checksum.write(decoded);
        }
        if self.flags & INDEPENDENT == 0 {
            if self.history.len() >= 2 * HISTORY {
                self.history.drain(..self.history.len() - HISTORY);
            }
            self.history.extend_from_slice(&decoded[decoded.len().saturating_sub(HISTORY)..]);
        }
    }

    fn end(&self, checksum: Option<u32>) -> io::Result<()> {
        require(self.promised.is_none_or(|size| size == self.size), "a frame does not have the size that it states")?;
        require(checksum.is_none_or(|it| it == self.checksum.finish_32()), "a frame does not match its checksum")
    }
}

impl Framing for Frames {
    fn measure(&self, input: &[u8]) -> io::Result<Option<(usize, usize)>> {
        Ok(self.unit(input)?.map(|(unit, length)| match (unit, &self.frame) {
            (Unit::Block, Some(frame)) => (length, frame.largest),
            _ => (length, 0),
        }))
    }

    fn decode(&mut self, unit: &[u8], out: &mut [u8]) -> io::Result<usize> {
        match (self.unit(unit)?.map(|(kind, _)| kind), &mut self.frame) {
            (Some(Unit::Block), Some(frame)) => return frame.block(unit, out),
            (Some(Unit::End), Some(frame)) => self.frame = frame.end(word(&unit[4..])).map(|()| None)?,
            (Some(Unit::Header), _) => self.frame = Some(Frame::begin(&unit[4..])?),
            (Some(Unit::SkippableHeader), _) => {
                (self.frame, self.to_skip) = (None, word(&unit[4..]).unwrap_or_default() as usize)
            }
            (Some(Unit::Skipped), _) => self.to_skip -= unit.len(),
            _ => {}
        }
        Ok(0)
    }

    fn stands_alone(&self, unit: &[u8]) -> bool {
        self.frame.as_ref().is_some_and(|frame| frame.flags & INDEPENDENT != 0)
            && matches!(self.unit(unit), Ok(Some((Unit::Block, _))))
    }

    /// The checksum of the content cannot be made in parts, so that is left to [`Self::pass`].
    fn fork(&self) -> Self {
        let fork = |&Frame { flags, largest, .. }: &Frame| Frame {
            flags: flags & !CONTENT_CHECKSUM,
            largest,
            ..Frame::default()
        };
        Self { frame: self.frame.as_ref().map(fork), to_skip: 0 }
    }

    fn pass(&mut self, decoded: &[u8]) {
        self.frame.iter_mut().for_each(|frame| frame.add(decoded));
    }

    fn may_end(&self) -> bool {
        self.to_skip == 0 && self.frame.as_ref().is_none_or(|frame| frame.is_legacy)
    }
}
