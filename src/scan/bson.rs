//! BSON documents back to back: decoding the needed fields, and finding boundaries.
//!
//! Every length that is followed is checked against its parent, and whatever is kept has sound framing throughout.

use std::ops::Range;

use anyhow::{Error, Result, anyhow};

use super::chunk::Decoder;
use crate::plan::Needs;
use crate::value::bson::{self, ARRAY, DOCUMENT, EMPTY, Element, Elements};
use crate::value::{Arena, Array, Builder, Document, Field, MAX_SIZE, Value, same_bytes};

/// [`Needs`], prepared for stepping over most fields without comparing their names.
pub struct Pruner<'p> {
    needs: &'p Needs,
    /// The [`mark`]s of the needed names.
    marks: u64,
    /// For each needed field, its name and mark, and what is needed of it.
    fields: Vec<(&'static [u8], u64, Self)>,
}

/// One of 64 bits, the same for equal names.
#[inline(always)]
fn mark(name: &[u8]) -> u64 {
    1 << (name.last().map_or(0, |last| usize::from(*last) + 5 * name.len()) % 64)
}

impl<'p> Decoder<'p> for Pruner<'p> {
    fn new(needs: &'p Needs) -> Self {
        let fields: Vec<_> = needs.fields().iter().map(|(name, inner)| (*name, mark(name), Self::new(inner))).collect();
        Self { needs, marks: fields.iter().fold(0, |marks, field| marks | field.1), fields }
    }

    #[inline(always)]
    fn decode<'a>(&mut self, bytes: &'a [u8], within: Range<usize>, arena: &'a Arena) -> Result<(Document<'a>, usize)> {
        let at = within.start;
        let raw = framed(bytes, at).ok_or_else(|| misframed(&bytes[at..]))?;
        let mut document = Document::raw(raw);
        let outcome =
            if self.needs.is_whole() { bson::check(raw).map(drop) } else { self.prune(raw, 1, arena, &mut document) };
        outcome.map_err(|error| error.context("invalid BSON"))?;
        Ok((document, at + raw.len()))
    }
}

pub fn check(bytes: &[u8], at: usize) -> Result<()> {
    Pruner::new(&Needs::whole()).decode(bytes, at..bytes.len(), &Arena::new()).map(drop)
}

/// The document at `at`, if its length is allowed and leads to a terminator.
#[inline(always)]
fn framed(bytes: &[u8], at: usize) -> Option<&[u8]> {
    Some(bson::split_value(DOCUMENT, bytes.get(at..)?)?.0).filter(|raw| raw.len() <= MAX_SIZE)
}

#[cold]
fn misframed(bytes: &[u8]) -> Error {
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

impl Pruner<'_> {
    /// The needed fields of a document that stands at `depth`. It stops at the last of them.
    #[inline(never)]
    fn prune<'a>(&self, raw: &'a [u8], depth: usize, arena: &'a Arena, out: &mut Document<'a>) -> Result<()> {
        let mut fields = Builder::new(self.fields.len(), arena);
        // Of a repeated name only the first counts. Past 64 needed fields that is not tracked, so all are read.
        let mut unseen = !u64::MAX.unbounded_shl(self.fields.len() as u32);
        let mut elements = Elements::new(raw);
        while unseen != 0 || self.fields.len() > 64 {
            let Some(element) = elements.next() else {
                elements.finish()?;
                break;
            };
            let mark = mark(element.name);
            if self.marks & mark == 0 {
                continue;
            }
            for (at, (name, other, inner)) in self.fields.iter().enumerate() {
                if mark == *other && same_bytes(name, element.name) && (at >= 64 || unseen >> at & 1 == 1) {
                    unseen &= !1u64.unbounded_shl(at as u32);
                    // The plan's own copy of a name is found again by its address.
                    inner.keep(element, depth, arena, &mut fields.push(Field { name, value: Value::Null }).value)?;
                    break;
                }
            }
        }
        *out = Document::new(fields.finish());
        Ok(())
    }

    #[inline(always)]
    fn keep<'a>(&self, element: Element<'a>, depth: usize, arena: &'a Arena, out: &mut Value<'a>) -> Result<()> {
        match element.code {
            DOCUMENT if !self.needs.is_whole() => {
                element.check_frame()?;
                let mut document = Document::EMPTY;
                if !self.fields.is_empty() {
                    self.prune(element.bytes, depth + 1, arena, &mut document)?;
                }
                *out = document.into();
            }
            ARRAY if !self.needs.is_whole() => {
                element.check_frame()?;
                self.prune_items(element.bytes, depth + 1, arena, out)?;
            }
            _ => {
                element.check(depth)?;
                *out = element.field().value;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn prune_items<'a>(&self, raw: &'a [u8], depth: usize, arena: &'a Arena, out: &mut Value<'a>) -> Result<()> {
        bson::check_depth(depth)?;
        let (mut items, mut elements) = (Builder::new(8, arena), Elements::new(raw));
        for element in &mut elements {
            self.keep(element, depth, arena, items.push(Value::Null))?;
        }
        *out = Array::new(items.finish()).into();
        elements.finish()
    }
}

/// A likely boundary about `size` bytes after the one at `start`.
pub fn guess_cut(bytes: &[u8], start: usize, size: usize) -> usize {
    /// From this size on, following lengths is quicker than searching through a document.
    const LARGE: usize = 4096;
    let target = start + size;
    let search = |reach: usize| (target..bytes.len()).take(reach).find(|at| seems_boundary(bytes, *at));
    let (mut at, mut hops, mut has_searched) = (start, 0, false);
    while at < target && target < bytes.len() {
        let Some(raw) = framed(bytes, at) else { return search(usize::MAX).unwrap_or(bytes.len()) };
        (at, hops) = (at + raw.len(), hops + 1);
        if hops >= 4
            && at - start < hops * LARGE
            && !std::mem::replace(&mut has_searched, true)
            && let Some(guess) = search(16 * LARGE)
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
fn seems_next(bytes: &[u8], at: usize) -> bool {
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

/// Where the next good document is after the damaged one at `at`, or else the end.
pub fn after_damage(bytes: &[u8], at: usize) -> usize {
    // Its length is trusted if it leads somewhere, and passes no run of documents on the way.
    let end = framed(bytes, at).map(|raw| at + raw.len()).filter(|end| seems_next(bytes, *end));
    let is_start = |start: &usize| {
        // An empty document is five bytes that any other may hold.
        framed(bytes, *start).is_some_and(|raw| raw != EMPTY) && seems_boundary(bytes, *start)
    };
    (at + 1..end.unwrap_or(bytes.len())).find(is_start).or(end).unwrap_or(bytes.len())
}

/// The end of the last document that is all in `bytes`, which more input will follow.
pub fn last_boundary(bytes: &[u8], skips_damage: bool) -> Option<usize> {
    let mut at = 0;
    while let Some(size) = bson::length(&bytes[at..]) {
        at = match framed(bytes, at) {
            Some(_) if !skips_damage || check(bytes, at).is_ok() => at + size,
            None if (EMPTY.len()..=MAX_SIZE).contains(&size) && at + size > bytes.len() => break,
            // The scanner will report the damage.
            _ if !skips_damage => return Some(bytes.len()),
            // The way on is certain only once the documents there have arrived.
            _ => match after_damage(bytes, at) {
                next if framed(bytes, next).and_then(|raw| framed(bytes, next + raw.len())).is_some() => next,
                _ => break,
            },
        };
    }
    (at > 0).then_some(at)
}
