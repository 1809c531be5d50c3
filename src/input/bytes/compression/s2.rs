//! The framing that S2 and Snappy share: chunks of a kind, a length and a body, with no mark at their end.

use std::io;

use super::blocks::Framing;
use super::{leading_zeros, require};

const COMPRESSED: u8 = 0;
const STORED: u8 = 1;
const IDENTIFIER: u8 = 0xff;

/// The largest block of S2. Snappy's are smaller.
const LARGEST: usize = 4 << 20;
/// The header of a chunk, and the checksum of one with data.
const HEADER: usize = 4;
const BEFORE_DATA: usize = HEADER + 4;

#[derive(Default)]
pub struct Chunks {
    /// Only another stream may follow zeros, lest a hole pass for padding.
    is_after_padding: bool,
}

impl Chunks {
    fn is_padding(&self, input: &[u8]) -> bool {
        input.starts_with(&[0; HEADER][..if self.is_after_padding { 1 } else { HEADER }])
    }
}

impl Framing for Chunks {
    fn measure(&self, input: &[u8]) -> io::Result<Option<(usize, usize)>> {
        if self.is_padding(input) {
            return Ok(Some((leading_zeros(input), 0)));
        }
        let Some(&[kind, a, b, c]) = input.first_chunk() else { return Ok(None) };
        let length = HEADER + u32::from_le_bytes([a, b, c, 0]) as usize;
        require(kind == IDENTIFIER || !self.is_after_padding, "zeros stand where a chunk belongs")?;
        require(kind > STORED || length >= BEFORE_DATA, "a chunk lacks its checksum")?;
        let size = match (kind, input.get(BEFORE_DATA..length)) {
            (COMPRESSED, Some(block)) => minlz::decode_len(block).map_err(io::Error::other)?.0,
            (COMPRESSED, None) => return Ok(None),
            (STORED, _) => length - BEFORE_DATA,
            (..0x80, _) => return Err(io::Error::other(format!("a chunk is of the unknown kind {kind}"))),
            _ => 0,
        };
        require(size <= LARGEST, "a block is larger than 4 MiB").map(|()| Some((length, size)))
    }

    fn decode(&mut self, unit: &[u8], out: &mut [u8]) -> io::Result<usize> {
        self.is_after_padding = self.is_padding(unit);
        match unit[0] {
            _ if self.is_after_padding => return Ok(0),
            COMPRESSED => _ = minlz::decode_into(out, &unit[BEFORE_DATA..]).map_err(io::Error::other)?,
            STORED => out.copy_from_slice(&unit[BEFORE_DATA..]),
            IDENTIFIER => {
                let is_known = matches!(&unit[HEADER..], b"S2sTwO" | b"sNaPpY");
                return require(is_known, "a stream of another format follows").map(|()| 0);
            }
            // Such as the index of an S2 file.
            _ => return Ok(0),
        }
        let masked = crc_fast::crc32_iscsi(out).rotate_right(15).wrapping_add(0xa282_ead8);
        require(unit[HEADER..BEFORE_DATA] == masked.to_le_bytes(), "a block does not match its checksum")?;
        Ok(out.len())
    }

    fn stands_alone(&self, unit: &[u8]) -> bool {
        !self.is_after_padding && !self.is_padding(unit)
    }

    fn fork(&self) -> Self {
        Self::default()
    }
}
