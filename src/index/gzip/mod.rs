//! Reading a gzip stream from its middle. That takes the start of a DEFLATE block, which may be at any bit, and the
//! window of output before it.

mod record;
mod resume;

use std::io::{self, BufRead};

pub use record::{Point, Recorder};
pub use resume::{Inflater, Preface};

/// How far back DEFLATE can copy from.
const WINDOW: usize = 32 << 10;

/// Steps over the zeros with which tar and tapes pad a member. If another follows, it gives their number.
fn next_member(input: &mut impl BufRead) -> io::Result<Option<u64>> {
    let mut padding = 0;
    while let zeros @ 1.. = input.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
        input.consume(zeros);
        padding += zeros as u64;
    }
    Ok((!input.fill_buf()?.is_empty()).then_some(padding))
}
