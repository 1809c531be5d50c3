//! BSON documents back to back: their frames, and finding their boundaries.

mod expected;
mod prune;

use anyhow::{Error, anyhow};

pub use prune::Pruner;

use crate::value::MAX_SIZE;
use crate::value::bson::{self, DOCUMENT, EMPTY, Elements};

/// The document at `at`, if its length is allowed and leads to a terminator.
#[inline(always)]
pub fn framed(bytes: &[u8], at: usize) -> Option<&[u8]> {
    Some(bson::split_value(DOCUMENT, bytes.get(at..)?)?.0).filter(|raw| raw.len() <= MAX_SIZE)
}

#[cold]
pub fn misframed(bytes: &[u8]) -> Error {
    match bson::length(bytes) {
        None => anyhow!("the input is cut short inside a document's length"),
        Some(size) if !(EMPTY.len()..=MAX_SIZE).contains(&size) => {
            anyhow!(
                "invalid BSON: a length of {} is outside the limits of 5 bytes to {} MiB",
                size as i32,
                MAX_SIZE >> 20
            )
        }
        Some(size) if size > bytes.len() => {
            anyhow!("the input is cut short: the document has {size} bytes, of which {} are there", bytes.len())
        }
        Some(_) => anyhow!("invalid BSON: the document does not end where its length says"),
    }
}

/// A likely boundary about `size` bytes after the one at `start`.
pub fn guess_cut(bytes: &[u8], start: usize, size: usize) -> usize {
    /// From this size on, following lengths is quicker than searching through a document.
    const LARGE: usize = 4096;
    const NEAR: usize = 16 * LARGE;
    let target = start + size;
    // Bytes that are no length would send the search all over the file, and each place that it touches is mapped.
    let is_near = |at: usize| bson::length(bytes.get(at..)?).filter(|size| *size <= NEAR).map(|size| at + size);
    let is_small_boundary = |at: &usize| is_near(*at).and_then(is_near).is_some() && seems_boundary(bytes, *at);
    let (mut at, mut hops, mut has_searched) = (start, 0, false);
    while at < target && target < bytes.len() {
        let Some(raw) = framed(bytes, at) else {
            return (target..bytes.len()).find(|at| seems_boundary(bytes, *at)).unwrap_or(bytes.len());
        };
        (at, hops) = (at + raw.len(), hops + 1);
        if hops >= 4
            && at - start < hops * LARGE
            && !std::mem::replace(&mut has_searched, true)
            && let Some(guess) = (target..bytes.len()).take(NEAR).find(is_small_boundary)
        {
            return guess;
        }
    }
    if target < bytes.len() { at } else { bytes.len() }
}

/// Whether a sound document starts at `at`, and what follows it is the end or looks like another.
pub fn seems_boundary(bytes: &[u8], at: usize) -> bool {
    let Some(raw) = framed(bytes, at).filter(|raw| begins_well(raw)) else { return false };
    seems_next(bytes, at + raw.len()) && bson::check(raw).is_ok()
}

fn begins_well(raw: &[u8]) -> bool {
    raw == EMPTY || Elements::new(raw).next().is_some_and(|first| first.check_frame().is_ok())
}

/// The input may end at `at` or inside the document there.
pub fn seems_next(bytes: &[u8], at: usize) -> bool {
    /// No document that MongoDB stored is larger.
    const STORED: usize = 17 << 20;
    match (framed(bytes, at), &bytes[at..]) {
        (Some(raw), _) => begins_well(raw),
        (None, rest @ [_, _, _, _, code, ..]) => {
            let is_cut = bson::length(rest).is_some_and(|size| rest.len() < size && size < STORED);
            is_cut && bson::TYPES.iter().any(|(known, _)| known == code)
        }
        (None, rest) => rest.is_empty(),
    }
}

/// The end of the last document that is all in `bytes`, which more input will follow.
pub fn last_boundary(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    while let Some(size) = bson::length(&bytes[at..]) {
        match framed(bytes, at) {
            Some(_) => at += size,
            None if (EMPTY.len()..=MAX_SIZE).contains(&size) && at + size > bytes.len() => break,
            // The scanner will report the damage.
            None => return Some(bytes.len()),
        }
    }
    (at > 0).then_some(at)
}
