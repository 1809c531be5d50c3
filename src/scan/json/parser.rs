//! The decoder of text: JSON, and failing that what a MongoDB shell prints.

use std::ops::Range;

use anyhow::{Error, Result, ensure};

use super::pass::{Fault, Pass};
use super::steps::Steps;
use super::text::SLACK;
use super::{Spot, unexpected};
use crate::base::error::At;
use crate::base::vector::Window;
use crate::scan::pick::Decoder;
use crate::value::{Arena, Document, MAX_SIZE, Needs, join};

pub struct Parser<'p> {
    steps: Steps<'p>,
}

impl<'p> Decoder<'p> for Parser<'p> {
    fn new(needs: &'p Needs) -> Self {
        Self { steps: Steps::new(needs) }
    }

    #[inline(always)]
    fn decode<'a, W: Window>(
        &mut self,
        bytes: &'a [u8],
        within: Range<usize>,
        arena: &'a Arena,
    ) -> Result<(Document<'a>, usize)> {
        let (at, end) = (within.start, within.end.min(within.start + MAX_SIZE));
        let padded = &bytes[at..bytes.len().min(end + SLACK)];
        match self.parse::<W>(padded, arena) {
            Ok((document, size)) => {
                self.steps.review(size);
                Ok((document, at + size))
            }
            Err(fault) => self.try_again::<W>(fault, &bytes[..end], at, padded.len().saturating_sub(SLACK), arena),
        }
    }
}

impl Parser<'_> {
    /// The document at the start of `padded`, which must end before the slack, and its size.
    #[inline(always)]
    fn parse<'a, W: Window>(&mut self, padded: &'a [u8], arena: &'a Arena) -> Result<(Document<'a>, usize), Fault> {
        match padded.len() {
            ..SLACK => Err(Fault::Syntax(0, "a document")),
            _ => Pass::<W>::document(&mut self.steps, padded, arena),
        }
    }

    /// After a fault in the document at `at`, of which `seen` bytes could be read.
    #[cold]
    fn try_again<'a, W: Window>(
        &mut self,
        mut fault: Fault,
        text: &'a [u8],
        at: usize,
        seen: usize,
        arena: &'a Arena,
    ) -> Result<(Document<'a>, usize)> {
        // The last documents of an input have no slack after them, so they are read from a copy.
        if at + seen < text.len() && matches!(fault, Fault::Syntax(spot, _) if spot + SLACK >= seen) {
            fault = match self.parse::<W>(join(&[&text[at..], &[0; SLACK]], arena), arena) {
                Ok((document, size)) => return Ok((document, at + size)),
                Err(fault) => fault,
            };
        }
        match fault {
            Fault::Syntax(spot, expected) => second_thoughts(text, at, unexpected(text, at + spot, expected), arena),
            Fault::Other(error) => Err(error),
        }
    }
}

/// What is not JSON may be text that a MongoDB shell printed.
#[cold]
fn second_thoughts<'a>(text: &'a [u8], at: usize, error: Error, arena: &'a Arena) -> Result<(Document<'a>, usize)> {
    let Some(&Spot(spot)) = error.downcast_ref() else { return Err(error) };
    ensure!(spot - at < MAX_SIZE, "the document is larger than the limit of {} MiB", MAX_SIZE >> 20);
    let first = text.get(spot).copied().unwrap_or(0);
    let starts_token = !text[spot - 1].is_ascii_alphanumeric() && text[spot - 1] != b'\\';
    let is_shell_token = first.is_ascii_alphabetic() || b"'/_$+".contains(&first) || !first.is_ascii();
    // Robo 3T writes 1e+15.0.
    if !(starts_token && is_shell_token || first == b'.' && text[spot - 1].is_ascii_digit()) {
        return Err(error);
    }
    match crate::syntax::document(&text[at..], arena) {
        Ok((document, size)) => Ok((document, at + size)),
        Err(error) => {
            let shown = error.downcast_ref().map(|At(address)| address.wrapping_sub(text.as_ptr().addr()));
            Err(error.context(Spot(shown.filter(|shown| (at..=text.len()).contains(shown)).unwrap_or(spot))))
        }
    }
}
