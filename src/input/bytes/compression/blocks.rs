//! The formats whose units state their lengths, and are decoded whole.

use std::io;
use std::ops::Range;

use super::{Codec, Step, give};

pub trait Framing: Send + 'static {
    /// The length of the unit that begins `input`, and the most that it decodes to, once its header is there.
    fn measure(&self, input: &[u8]) -> io::Result<Option<(usize, usize)>>;

    /// `out` has room for the most. Gives how much was written.
    fn decode(&mut self, unit: &[u8], out: &mut [u8]) -> io::Result<usize>;

    /// Whether a fork can decode `unit`.
    fn stands_alone(&self, unit: &[u8]) -> bool;

    fn fork(&self) -> Self;

    /// Takes note of what a fork has decoded.
    fn pass(&mut self, _decoded: &[u8]) {}

    fn may_end(&self) -> bool {
        true
    }
}

#[derive(Default)]
pub struct Blocks<F> {
    framing: F,
    /// A block that was too large for its reader, and what is left of it.
    block: Vec<u8>,
    left: Range<usize>,
}

impl<F: Framing> Blocks<F> {
    fn try_step(&mut self, input: &[u8], out: &mut [u8]) -> io::Result<Step> {
        let mut read = 0;
        if self.left.is_empty() {
            let Some((length, most)) = self.framing.measure(input)?.filter(|(length, _)| *length <= input.len()) else {
                return Ok(Step::idle(Ok(false)));
            };
            if let Some(out) = out.get_mut(..most) {
                let written = self.framing.decode(&input[..length], out)?;
                return Ok(Step { read: length, written, outcome: Ok(true) });
            }
            self.block.resize(most.max(self.block.len()), 0);
            (read, self.left) = (length, 0..self.framing.decode(&input[..length], &mut self.block[..most])?);
        }
        let written = give(&self.block, &mut self.left, out);
        Ok(Step { read, written, outcome: Ok(self.left.is_empty()) })
    }
}

impl<F: Framing> Codec for Blocks<F> {
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        self.try_step(input, out).unwrap_or_else(|error| Step::idle(Err(error)))
    }

    fn extent(&self, input: &[u8]) -> Option<usize> {
        let (length, _) = self.framing.measure(input).ok()??;
        self.framing.stands_alone(input.get(..length)?).then_some(length)
    }

    fn fork(&self) -> Box<dyn Codec> {
        Box::new(Self { framing: self.framing.fork(), block: Vec::new(), left: 0..0 })
    }

    fn pass(&mut self, _: &[u8], decoded: &[u8]) {
        self.framing.pass(decoded);
    }

    /// A block may begin with zeros, so padding is a unit of the framing.
    fn padding(&self, _: &[u8]) -> usize {
        0
    }

    fn may_end(&self) -> bool {
        self.framing.may_end()
    }
}
