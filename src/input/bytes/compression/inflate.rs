//! gzip members, and the bare deflate data of zip files.

use std::io;

use sirocco::Format;
use sirocco::inflate::Decoder;

use super::{Codec, Step, leading_zeros};

/// The most that is decoded at once, so that it is still in cache for its checksum and its copy.
const STRIDE: usize = 256 << 10;
/// How far back a match can reach.
const HISTORY: usize = 32 << 10;

pub struct Inflate {
    decoder: Box<Decoder>,
    /// The decoder as it was before its last call, since one that fails gives nothing of what it has decoded.
    before: Box<Decoder>,
    /// Damage is near, and is approached a byte at a time.
    is_wary: bool,
    /// The first `filled` bytes are the latest output.
    window: Vec<u8>,
    filled: usize,
    has_started: bool,
}

impl Inflate {
    pub fn new(format: Format) -> Self {
        let (decoder, before) = (Box::new(Decoder::new(format)), Box::new(Decoder::new(format)));
        Self { decoder, before, is_wary: false, window: Vec::new(), filled: 0, has_started: false }
    }
}

impl Codec for Inflate {
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        let wanted = out.len().min(STRIDE);
        if self.filled + wanted > HISTORY + STRIDE {
            self.filled -= self.decoder.make_room(&mut self.window);
        }
        let end = self.filled + wanted;
        self.window.resize(end.max(self.window.len()), 0);
        self.has_started = true;
        if !self.is_wary {
            self.before.clone_from(&self.decoder);
        }
        // What the last byte has yet to give comes before the next one is risked.
        let tries = if self.is_wary { [&[], &input[..input.len().min(1)]] } else { [input; 2] };
        for input in tries {
            match self.decoder.decompress(input, &mut self.window[..end], false) {
                Ok(progress) if progress.done || progress.consumed + progress.output.len() > 0 => {
                    let written = progress.output.len();
                    out[..written].copy_from_slice(progress.output);
                    self.filled = if progress.done { 0 } else { self.filled + written };
                    return Step { read: progress.consumed, written, outcome: Ok(progress.done) };
                }
                Ok(_) => {}
                Err(error) if self.is_wary => return Step::idle(Err(io::Error::other(error))),
                Err(_) => {
                    std::mem::swap(&mut self.decoder, &mut self.before);
                    self.is_wary = true;
                    return self.step(input, out);
                }
            }
        }
        Step::idle(Ok(false))
    }

    /// A program that writes many members, as bgzip does, begins them alike but for their times.
    fn extent(&self, input: &[u8]) -> Option<usize> {
        let (header, rest) = input.split_first_chunk::<10>().filter(|_| self.decoder.format() == Format::Gzip)?;
        let is_alike = |at: &usize| rest.get(at + 8..at + 10) == Some(&header[8..]);
        memchr::memmem::find_iter(rest, &header[..4]).find(is_alike).map(|at| header.len() + at)
    }

    fn fork(&self) -> Box<dyn Codec> {
        Box::new(Self::new(self.decoder.format()))
    }

    fn padding(&self, input: &[u8]) -> usize {
        match self.decoder.format() {
            Format::Gzip => leading_zeros(input),
            // It may begin with a zero, and nothing follows it.
            _ if self.has_started => input.len(),
            _ => 0,
        }
    }
}
