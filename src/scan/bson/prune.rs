//! Decoding the needed fields of a BSON document.
//!
//! Every length that is followed is checked against its parent, and whatever is kept has sound framing throughout.
//! As in JSON, documents tend to repeat their names in order, so the headers last seen are tried first.

use std::ops::Range;

use anyhow::Result;

use super::{framed, misframed};
use crate::plan::Needs;
use crate::scan::chunk::Decoder;
use crate::value::bson::{self, ARRAY, DOCUMENT, Element, Elements, Header};
use crate::value::{Arena, Array, Builder, Document, Field, Value};

/// How many headers are remembered, and how many documents in a row must differ before they are learned anew.
const MOST_EXPECTED: usize = 48;
const PATIENCE: u32 = 4;

/// [`Needs`], prepared for stepping over most fields without comparing their names.
pub struct Pruner {
    is_whole: bool,
    /// The [`mark`]s of the needed names.
    marks: u64,
    /// The `bit`s of all the fields, and one more that is never seen if there are too many to have one each.
    bits: u64,
    fields: Vec<Needed>,
    /// How recent documents began, and for each element its place in `fields`, or a place past their end.
    expected: Vec<(Header, usize)>,
    surprises: u32,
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
        let bits = !u64::MAX.unbounded_shl(fields.len() as u32);
        Self { is_whole: needs.is_whole(), marks, bits, fields, expected: Vec::new(), surprises: 0 }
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

/// How far a document has been read.
struct Progress<'a> {
    elements: Elements<'a>,
    fields: Builder<'a, Field<'a>>,
    /// The `bit`s of the fields found.
    seen: u64,
}

impl Pruner {
    /// The needed fields of a document that stands at `depth`. It stops at the last of them.
    #[inline(never)]
    fn prune<'a>(&mut self, raw: &'a [u8], depth: usize, arena: &'a Arena, out: &mut Document<'a>) -> Result<()> {
        let (mut elements, mut fields, mut seen) = (Elements::new(raw), Builder::new(self.fields.len(), arena), 0);
        let mut expected = self.expected.iter();
        let unmet = loop {
            let Some((header, place)) = expected.next() else { break 0 };
            let Some(bytes) = elements.next_with(header) else { break expected.len() + 1 };
            if let Some(Needed { bit, name, head, inner }) = self.fields.get_mut(*place) {
                seen |= *bit;
                let element = Element { code: header.code(), head: *head, name, bytes };
                inner.keep(element, depth, arena, &mut fields.push(Field { name, value: Value::Null }).value)?;
            }
        };
        if seen == self.bits {
            (self.surprises, *out) = (0, Document::new(fields.finish()));
        } else {
            *out = self.prune_rest(Progress { elements, fields, seen }, self.expected.len() - unmet, depth, arena)?;
        }
        Ok(())
    }

    /// Goes on after `met` elements that were as expected.
    #[inline(never)]
    fn prune_rest<'a>(
        &mut self,
        progress: Progress<'a>,
        met: usize,
        depth: usize,
        arena: &'a Arena,
    ) -> Result<Document<'a>> {
        let Progress { mut elements, mut fields, mut seen } = progress;
        self.surprises = if met < self.expected.len() { self.surprises + 1 } else { 0 };
        if self.surprises == PATIENCE {
            self.expected.truncate(met);
        }
        let mut learns = met == self.expected.len();
        while seen != self.bits {
            let Some(element) = elements.next() else {
                elements.finish()?;
                break;
            };
            // Of a repeated name only the first counts.
            let is_it =
                |field: &Needed| field.head == element.head && seen & field.bit == 0 && field.name == element.name;
            let place = if self.marks & mark(element.head) == 0 { None } else { self.fields.iter().position(is_it) };
            if learns {
                let header = Header::of(element).filter(|_| self.expected.len() < MOST_EXPECTED);
                self.expected.extend(header.map(|header| (header, place.unwrap_or(usize::MAX))));
                learns = header.is_some();
            }
            if let Some(Needed { bit, name, inner, .. }) = place.map(|place| &mut self.fields[place]) {
                seen |= *bit;
                inner.keep(element, depth, arena, &mut fields.push(Field { name, value: Value::Null }).value)?;
            }
        }
        Ok(Document::new(fields.finish()))
    }

    #[inline(always)]
    fn keep<'a>(&mut self, element: Element<'a>, depth: usize, arena: &'a Arena, out: &mut Value<'a>) -> Result<()> {
        match element.code {
            2 => {
                element.check_frame()?;
                *out = element.field().value;
            }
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
    fn prune_items<'a>(&mut self, raw: &'a [u8], depth: usize, arena: &'a Arena, out: &mut Value<'a>) -> Result<()> {
        bson::check_depth(depth)?;
        let (mut items, mut elements) = (Builder::new(8, arena), Elements::new(raw));
        for element in &mut elements {
            self.keep(element, depth, arena, items.push(Value::Null))?;
        }
        *out = Array::new(items.finish()).into();
        elements.finish()
    }
}
