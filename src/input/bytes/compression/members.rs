//! The formats whose libraries decode a member at a time: zstd and bzip2.

use std::io;

use memchr::memmem;
use zstd::stream::raw::{self, DParameter, Operation};

use super::{Codec, Step};

/// Its decoder is too costly to make anew for each frame.
#[derive(Default)]
pub struct Zstd {
    decoder: Option<raw::Decoder<'static>>,
    is_in_frame: bool,
}

impl Zstd {
    /// A call that fails does not say what it wrote, so none both reads and writes.
    fn try_step(&mut self, input: &[u8], out: &mut [u8]) -> io::Result<Step> {
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None => {
                let mut decoder = raw::Decoder::new()?;
                // What `zstd --long` can write.
                decoder.set_parameter(DParameter::WindowLogMax(31))?;
                self.decoder.insert(decoder)
            }
        };
        let flushed = self.is_in_frame.then(|| decoder.run_on_buffers(&[], out)).transpose()?;
        let status = match flushed {
            Some(status) if status.bytes_written > 0 || status.remaining == 0 => status,
            _ => decoder.run_on_buffers(input, &mut [])?,
        };
        self.is_in_frame = status.remaining > 0;
        Ok(Step { read: status.bytes_read, written: status.bytes_written, outcome: Ok(!self.is_in_frame) })
    }
}

impl Codec for Zstd {
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        self.try_step(input, out).unwrap_or_else(|error| Step::idle(Err(error)))
    }

    fn extent(&self, input: &[u8]) -> Option<usize> {
        zstd::zstd_safe::find_frame_compressed_size(input).ok()
    }

    fn fork(&self) -> Box<dyn Codec> {
        Box::<Self>::default()
    }
}

#[derive(Default)]
pub struct Bzip2(Option<bzip2::Decompress>);

impl Codec for Bzip2 {
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        let mut stream = self.0.take().unwrap_or_else(|| bzip2::Decompress::new(false));
        let before = (stream.total_in(), stream.total_out());
        let outcome = stream.decompress(input, out).map(|status| status == bzip2::Status::StreamEnd);
        let (read, written) = ((stream.total_in() - before.0) as usize, (stream.total_out() - before.1) as usize);
        self.0 = matches!(outcome, Ok(false)).then_some(stream);
        Step { read, written, outcome: outcome.map_err(io::Error::other) }
    }

    /// The next stream begins with the same signature, level and mark of a block.
    fn extent(&self, input: &[u8]) -> Option<usize> {
        let (start, rest) = input.split_first_chunk::<10>()?;
        memmem::find(rest, start).map(|at| start.len() + at)
    }

    fn fork(&self) -> Box<dyn Codec> {
        Box::<Self>::default()
    }
}
