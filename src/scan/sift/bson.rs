//! What the lengths and types of BSON say about damage.

use std::ops::Range;

use anyhow::{Error, anyhow};

use super::{Ending, Fault, Grammar, STORED, Seen, Step, before};
use crate::scan::bson::{framed, misframed, seems_next};
use crate::value::bson::{self, ARRAY, DOCUMENT, EMPTY};
use crate::value::{Arena, Document, MAX_SIZE};

const BINARY: u8 = 5;

pub struct Bson;

impl Grammar for Bson {
    fn follow(&mut self, seen: Seen, at: usize, last: Option<Range<usize>>) -> Option<Step> {
        if at == seen.bytes.len() {
            return seen.is_all.then_some(Step::End);
        }
        let error = match read(seen, at)? {
            Ok(end) => return Some(Step::Document(at..end)),
            Err(error) => error,
        };
        // A document that was cut short can pass for whole by taking in the start of the next.
        for start in last.iter().flat_map(|last| last.start + 1..last.end) {
            if bson::length(&seen.bytes[start..]).is_some_and(|size| start + size > at) && is_start(seen, start)? {
                let error = anyhow!("invalid BSON: the document is cut short, and the next one begins inside it");
                let resume = last.as_ref()?.start + 1;
                return Some(Step::Fault(fault(at, error, resume, resume, Ending::Overrun)));
            }
        }
        let ending = if is_followed(seen, at)? { Ending::Sibling } else { Ending::Garbage };
        Some(Step::Fault(fault(at, error, reach(seen, at)?, at + 1, ending)))
    }

    fn search(&mut self, seen: Seen, at: &mut usize, reach: usize) -> Option<Step> {
        while *at < seen.bytes.len() {
            if (*at == reach || is_start(seen, *at)?)
                && let Ok(end) = read(seen, *at)?
            {
                return Some(Step::Document(*at..end));
            }
            *at += 1;
        }
        seen.is_all.then_some(Step::End)
    }

    fn seems_inner(&self, bytes: &[u8], document: &Range<usize>) -> bool {
        follows_name(bytes, document.start)
    }

    fn has_items_like_documents(&self) -> bool {
        false
    }

    fn decode<'a>(&mut self, bytes: &'a [u8], range: Range<usize>, _: &'a Arena) -> Option<Document<'a>> {
        Some(Document::raw(&bytes[range]))
    }
}

/// Whether the type and name of a document or an array end at `at`.
fn follows_name(bytes: &[u8], at: usize) -> bool {
    let [name @ .., b' '..=u8::MAX, 0] = before(bytes, at) else { return false };
    matches!(name.iter().rfind(|byte| **byte < b' '), Some(&(DOCUMENT | ARRAY)))
}

fn fault(at: usize, error: Error, reach: usize, resume: usize, ending: Ending) -> Fault {
    Fault { at, error, reach, resume, is_new: false, ending, array: Vec::new() }
}

/// The length at `at`, which is zero if the input ends first.
fn length(seen: Seen, at: usize) -> Option<usize> {
    bson::length(&seen.bytes[at..]).or(seen.is_all.then_some(0))
}

/// The end of the document at `at`, or what is wrong with it.
fn read(seen: Seen, at: usize) -> Option<Result<usize, Error>> {
    let (bytes, size) = (seen.bytes, length(seen, at)?);
    // Any four bytes are a length, so a large one is not waited for unless the fields bear it out.
    if (STORED..=MAX_SIZE).contains(&size) && Walk::new(bytes, at, size).end.is_some_and(|end| end != at + size) {
        return Some(Err(anyhow!("invalid BSON: the fields do not add up to the document's length of {size}")));
    }
    match framed(bytes, at) {
        Some(raw) => Some(bson::check_elements(raw, 1).map(|()| at + size).map_err(|it| it.context("invalid BSON"))),
        None if !seen.is_all && size <= MAX_SIZE && at + size > bytes.len() => None,
        None => Some(Err(misframed(&bytes[at..]))),
    }
}

/// Whether a sound document starts at `at`. An empty one does not count, being five bytes that any other may hold.
fn is_start(seen: Seen, at: usize) -> Option<bool> {
    let (bytes, size) = (seen.bytes, length(seen, at)?);
    if !(EMPTY.len() + 1..=MAX_SIZE).contains(&size) {
        Some(false)
    } else if at + size <= bytes.len() {
        Some(framed(bytes, at).is_some_and(|raw| bson::check_elements(raw, 1).is_ok()))
    } else {
        (seen.is_all || Walk::new(bytes, at, size).end.is_some()).then_some(false)
    }
}

/// Whether the input ends at `at`, or goes on there with what looks like a document.
fn is_followed(seen: Seen, at: usize) -> Option<bool> {
    match length(seen, at)? {
        STORED.. => is_start(seen, at),
        size => (seen.is_all || at + size.max(EMPTY.len()) <= seen.bytes.len()).then(|| seems_next(seen.bytes, at)),
    }
}

/// How far the damaged document at `at` seems to go: as far as its length says, if that leads to another. Failing
/// that, its binary data still must not be taken for documents.
fn reach(seen: Seen, at: usize) -> Option<usize> {
    let walk = Walk::new(seen.bytes, at, STORED);
    // If only the length is damaged, the fields end where the next document begins.
    let walked = walk.end.or(seen.is_all.then_some(seen.bytes.len()))?;
    if walk.is_closed && !follows_name(seen.bytes, walked) && is_start(seen, walked)? {
        return Some(walked);
    }
    match framed(seen.bytes, at).filter(|raw| raw.len() < STORED && !follows_name(seen.bytes, at + raw.len())) {
        Some(raw) if is_followed(seen, at + raw.len())? => Some(at + raw.len()),
        _ => Some(walk.binary_end.min(seen.bytes.len())),
    }
}

/// A walk along the fields of a document that heeds no length of a document or an array.
struct Walk {
    /// Where it stopped, unless the bytes ran out.
    end: Option<usize>,
    /// It stopped at the end of the document, and not at a fault.
    is_closed: bool,
    /// Where the last binary data ends, or else where the document begins.
    binary_end: usize,
}

impl Walk {
    fn new(bytes: &[u8], start: usize, most: usize) -> Self {
        let mut walk = Self { end: None, is_closed: false, binary_end: start };
        walk.end = walk.run(bytes, start + 4, start + most);
        walk
    }

    fn run(&mut self, bytes: &[u8], mut at: usize, limit: usize) -> Option<usize> {
        let mut depth = 1;
        while depth > 0 && at < limit {
            let code = *bytes.get(at)?;
            if code == 0 {
                (at, depth) = (at + 1, depth - 1);
                continue;
            } else if !bson::TYPES.iter().any(|known| known.0 == code) {
                break;
            }
            let value = at + 2 + memchr::memchr(0, &bytes[at + 1..])?;
            if matches!(code, DOCUMENT | ARRAY) {
                (at, depth) = (value + 4, depth + 1);
                continue;
            }
            let rest = &bytes[value..];
            let size = match bson::size_rule(code) {
                Some(rule) if rule.mask == 0 => rule.base as usize,
                Some(rule) => rule.base as usize + bson::length(rest)?,
                None => bson::split_value(code, rest)?.0.len(),
            };
            if value + size > limit {
                break;
            } else if code == BINARY {
                self.binary_end = value + size;
            }
            if !bson::is_framed(code, rest.get(..size)?) {
                break;
            }
            at = value + size;
        }
        self.is_closed = depth == 0;
        (at <= bytes.len()).then_some(at)
    }
}
