//! From bytes to documents.

use crate::exec::{Env, Stream};
use crate::input::Collection;
use crate::plan::Needs;

/// What the plan wants of the input.
pub struct Reading {
    pub needs: Needs,
}

impl Reading {
    pub fn everything() -> Self {
        Self { needs: Needs::whole() }
    }
}

pub fn stream<'p>(_collection: &'p Collection, _reading: &'p Reading, _env: Env<'p>) -> Stream<'p> {
    Stream::empty()
}

/// Asks for the first `lines` cache lines of `bytes`.
pub fn prefetch(_bytes: &[u8], _lines: usize) {}
