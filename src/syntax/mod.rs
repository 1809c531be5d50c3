//! Pipeline text, in the forms people paste it, and documents as the shells print them.

use anyhow::{Result, bail};

use crate::value::{Arena, Document, Spec};

/// One document of data in shell syntax, with which `text` begins, and the number of bytes it takes.
pub fn document<'a>(_text: &'a [u8], _arena: &'a Arena) -> Result<(Document<'a>, usize)> {
    bail!("shell syntax is not supported")
}

/// The one value that `text` spells, such as a collection's metadata.
pub fn value(_text: &'static [u8]) -> Result<Spec> {
    bail!("shell syntax is not supported")
}
