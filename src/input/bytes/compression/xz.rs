//! xz streams, and the blocks of one that was written on several threads.
//!
//! The library reads only streams, so a block is given to it as the start of one. The index after such blocks is then
//! checked here, against the one that they call for.

use std::io;

use crc_fast::crc32_iso_hdlc as crc32;
use liblzma::stream::{Action, Status, Stream};

use super::{Codec, Step, leading_zeros, require};

const HEADER: usize = 12;

#[derive(Default)]
pub struct Xz {
    /// The decoder of the current unit, and the bytes left of that if it is a block.
    unit: Option<(Stream, Option<usize>)>,
    /// For a stream that is read block by block.
    index: Option<Index>,
}

struct Index {
    header: [u8; HEADER],
    count: u64,
    records: Vec<u8>,
}

/// The sizes in the header of a block.
struct Sizes {
    unpadded: u64,
    decoded: u64,
}

impl Sizes {
    fn length(&self) -> usize {
        self.unpadded.next_multiple_of(4) as usize
    }
}

fn states_sizes(block: &[u8]) -> bool {
    matches!(block, [1..=0xff, 0xc0..=0xff, ..])
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let digits = bytes.split_off(..=bytes.iter().take(9).position(|byte| *byte < 0x80)?)?;
    Some(digits.iter().rfold(0, |number, digit| number << 7 | u64::from(digit & 0x7f)))
}

fn put_number(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

impl Index {
    fn new(header: [u8; HEADER]) -> Self {
        Self { header, count: 0, records: Vec::new() }
    }

    fn sizes(&self, block: &[u8]) -> Option<Sizes> {
        let header = block.get(..4 + 4 * usize::from(*block.first()?)).filter(|header| states_sizes(header))?;
        let mut fields = &header[2..];
        let (packed, decoded) = (take_number(&mut fields)?, take_number(&mut fields)?);
        let checksum = (self.header[7] & 15).checked_sub(1).map_or(0, |kind| 4 << (kind / 3));
        Some(Sizes { unpadded: header.len() as u64 + packed + checksum, decoded })
    }

    /// Notes the block that begins `input`, and gives its length.
    fn add(&mut self, input: &[u8]) -> Option<usize> {
        let sizes = self.sizes(input)?;
        put_number(sizes.unpadded, &mut self.records);
        put_number(sizes.decoded, &mut self.records);
        self.count += 1;
        Some(sizes.length())
    }

    /// The index and the footer of the stream.
    fn ending(&self) -> Vec<u8> {
        let mut index = vec![0];
        put_number(self.count, &mut index);
        index.extend(&self.records);
        index.resize(index.len().next_multiple_of(4), 0);
        let footer = [&(index.len() as u32 / 4).to_le_bytes(), &self.header[6..8]].concat();
        [&index[..], &crc32(&index).to_le_bytes(), &crc32(&footer).to_le_bytes(), &footer, b"YZ"].concat()
    }
}

impl Xz {
    /// Starts on a unit. It gives a step unless that is one for the library.
    fn begin(&mut self, input: &[u8]) -> io::Result<Option<Step>> {
        let whole = |read| Ok(Some(Step { read, written: 0, outcome: Ok(true) }));
        let (wait, decoder) = (Ok(Some(Step::idle(Ok(false)))), || Stream::new_stream_decoder(u64::MAX, 0));
        self.unit = Some(match (&mut self.index, input.split_first_chunk()) {
            (None, None | Some((_, [] | [_]))) => return wait,
            (None, Some((header, block))) if states_sizes(block) => {
                self.index = Some(Index::new(*header));
                return whole(HEADER);
            }
            (None, _) => (decoder()?, None),
            (Some(index), _) if input.starts_with(&[0]) => {
                let ending = index.ending();
                let Some(found) = input.get(..ending.len()) else { return wait };
                require(found == ending, "its index does not match its blocks")?;
                self.index = None;
                return whole(ending.len());
            }
            (Some(_), _) if input.first().is_none_or(|size| input.len() < 4 + 4 * usize::from(*size)) => return wait,
            (Some(index), _) => {
                let length = index.add(input);
                require(length.is_some(), "a block does not state its sizes, as those before it do")?;
                let mut stream = decoder()?;
                stream.process(&index.header, &mut [], Action::Run)?;
                (stream, length)
            }
        });
        Ok(None)
    }
}

impl Codec for Xz {
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        let Some((stream, left)) = &mut self.unit else {
            let step = self.begin(input).unwrap_or_else(|error| Some(Step::idle(Err(error))));
            return step.unwrap_or_else(|| self.step(input, out));
        };
        let before = (stream.total_in(), stream.total_out());
        let status = stream.process(&input[..input.len().min(left.unwrap_or(usize::MAX))], out, Action::Run);
        let (read, written) = ((stream.total_in() - before.0) as usize, (stream.total_out() - before.1) as usize);
        *left = left.map(|left| left - read);
        // A block with no checksum may still have output to give when all of it has been read.
        let is_block_done = *left == Some(0) && written < out.len();
        let outcome = status.map(|status| status == Status::StreamEnd || is_block_done);
        self.unit.take_if(|_| matches!(outcome, Ok(true)));
        Step { read, written, outcome: outcome.map_err(Into::into) }
    }

    fn extent(&self, input: &[u8]) -> Option<usize> {
        match &self.index {
            Some(index) => Some(index.sizes(input)?.length()).filter(|length| *length <= input.len()),
            // The end of one stream and the start of the next.
            None => memchr::memmem::find(input, b"YZ\xfd7zXZ\0").map(|at| at + 2),
        }
    }

    fn fork(&self) -> Box<dyn Codec> {
        Box::new(Self { unit: None, index: self.index.as_ref().map(|index| Index::new(index.header)) })
    }

    fn pass(&mut self, mut units: &[u8], _: &[u8]) {
        while let Some(length) = self.index.as_mut().and_then(|index| index.add(units)) {
            units = &units[length..];
        }
    }

    fn padding(&self, input: &[u8]) -> usize {
        if self.index.is_some() { 0 } else { leading_zeros(input) }
    }

    fn may_end(&self) -> bool {
        self.index.is_none()
    }
}
