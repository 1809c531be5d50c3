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
pub struct Pruner {
    is_whole: bool,
    /// The [`mark`]s of the needed names.
    marks: u64,
    /// The `bit`s of all the fields, and one more that is never seen if there are too many to have one each.
    bits: u64,
    fields: Vec<Needed>,
}

struct Needed {
    head: u64,
    /// For noting that it has been seen.
    bit: u64,
    name: &'static [u8],
    inner: Pruner,
}

/// One of 64 bits, the same for equal names.
#[inline(always)]
fn mark(head: u64) -> u64 {
    1 << (head.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
}

impl Decoder<'_> for Pruner {
    fn new(needs: &Needs) -> Self {
        let needed = |(at, (name, inner)): (u32, &(&'static [u8], Needs))| Needed {
            head: bson::head(name),
            bit: if at < 63 { 1 << at } else { 0 },
            name,
            inner: Self::new(inner),
        };
        let fields: Vec<_> = (0..).zip(needs.fields()).map(needed).collect();
        let marks = fields.iter().fold(0, |marks, field| marks | mark(field.head));
        Self { is_whole: needs.is_whole(), marks, bits: !u64::MAX.unbounded_shl(fields.len() as u32), fields }
    }

    #[inline(always)]
    fn decode<'a>(&mut self, bytes: &'a [u8], within: Range<usize>, arena: &'a Arena) -> Result<(Document<'a>, usize)> {
        let at = within.start;
        let raw = framed(bytes, at).ok_or_else(|| misframed(&bytes[at..]))?;
        let mut document = Document::raw(raw);
        let outcome = if self.is_whole { bson::check(raw).map(drop) } else { self.prune(raw, 1, arena, &mut document) };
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

impl Pruner {
    /// The needed fields of a document that stands at `depth`. It stops at the last of them.
    #[inline(never)]
    fn prune<'a>(&self, raw: &'a [u8], depth: usize, arena: &'a Arena, out: &mut Document<'a>) -> Result<()> {
        let mut fields = Builder::new(self.fields.len(), arena);
        let (mut elements, mut seen) = (Elements::new(raw), 0);
        while seen != self.bits {
            let Some(element) = elements.next() else {
                elements.finish()?;
                break;
            };
            if self.marks & mark(element.head) == 0 {
                continue;
            }
            let is_it = |field: &&Needed| {
                field.head == element.head
                    && field.name.len() == element.name.len()
                    && (element.name.len() <= 8 || same_tail(field.name, element.name))
            };
            // Of a repeated name only the first counts.
            if let Some(Needed { bit, name, inner, .. }) = self.fields.iter().find(is_it)
                && seen & bit == 0
            {
                seen |= bit;
                // The plan's own copy of a name is found again by its address.
                inner.keep(element, depth, arena, &mut fields.push(Field { name, value: Value::Null }).value)?;
            }
        }
        *out = Document::new(fields.finish());
        Ok(())
    }

    #[inline(always)]
    fn keep<'a>(&self, element: Element<'a>, depth: usize, arena: &'a Arena, out: &mut Value<'a>) -> Result<()> {
        match element.code {
            DOCUMENT if !self.is_whole => {
                element.check_frame()?;
                let mut document = Document::EMPTY;
                if !self.fields.is_empty() {
                    self.prune(element.bytes, depth + 1, arena, &mut document)?;
                }
                *out = document.into();
            }
            ARRAY if !self.is_whole => {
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

#[inline(never)]
fn same_tail(a: &[u8], b: &[u8]) -> bool {
    same_bytes(a, b)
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
