//! Decoding the needed fields of a BSON document.
//!
//! Every length that is followed is checked against its parent, and whatever is kept has sound framing throughout.
//! As in JSON, documents tend to repeat their names in order, so the headers last seen are tried first.

use std::ops::Range;

use anyhow::Result;

use super::expected::{Cursor, Expected};
use super::{framed, misframed};
use crate::plan::Needs;
use crate::scan::chunk::Decoder;
use crate::scan::member::Member;
use crate::scan::vector::{Window, call_for};
use crate::value::bson::{self, ARRAY, DOCUMENT, Element, Elements};
use crate::value::{Arena, Builder, Document, Field, Value};

/// How many headers are remembered, and how many containers in a row must differ before they are learned anew.
const MOST_EXPECTED: usize = 64;
const PATIENCE: u32 = 4;

/// Prunes the documents, or the arrays, that stand at one place.
pub struct Pruner<'p> {
    is_whole: bool,
    depth: usize,
    /// For arrays, one that stands for every item.
    members: Vec<Needed<'p>>,
    /// The [`mark`]s of the needed names.
    marks: u64,
    /// The `bit`s of all the members, and one more that is never seen if they do not have one each.
    bits: u64,
    /// How recent containers began.
    expected: Vec<Expected>,
    /// A document that has all of `expected` has every needed field.
    expects_all: bool,
    surprises: u32,
    /// How many members to make room for.
    width: u8,
}

struct Needed<'p> {
    name: &'static [u8],
    head: u64,
    /// For noting that it has been seen.
    bit: u64,
    needs: &'p Needs,
    /// For when it is a document, and an array. Each is made when the first comes.
    inner: [Option<Box<Pruner<'p>>>; 2],
}

/// One of 64 bits, the same for equal names.
#[inline(always)]
fn mark(head: u64) -> u64 {
    1 << (head.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
}

/// All the bytes that may be looked at, and where what is kept goes.
struct Scene<'a> {
    input: &'a [u8],
    arena: &'a Arena,
}

impl<'p> Decoder<'p> for Pruner<'p> {
    fn new(needs: &'p Needs) -> Self {
        Self::at(1, None, needs)
    }

    #[inline(always)]
    fn decode<'a, W: Window>(
        &mut self,
        input: &'a [u8],
        within: Range<usize>,
        arena: &'a Arena,
    ) -> Result<(Document<'a>, usize)> {
        let Some(raw) = framed(input, within.start) else { return Err(misframed(&input[within.start..])) };
        let mut value = Value::Null;
        let outcome = match self.is_whole {
            true => bson::check_elements(raw, 1),
            false => call_for!(W, Self::prune::<W, Field>, self, raw, &Scene { input, arena }, &mut value),
        };
        outcome.map_err(|error| error.context("invalid BSON"))?;
        Ok((value.as_document().unwrap_or(Document::raw(raw)), within.start + raw.len()))
    }
}

impl<'p> Pruner<'p> {
    /// `array` is the name of an array, by which its items go in errors.
    fn at(depth: usize, array: Option<&'static [u8]>, needs: &'p Needs) -> Self {
        let needed = |name, bit, needs| Needed { name, head: bson::head(name), bit, needs, inner: [None, None] };
        let field = |(at, (name, inner)): (u32, &'p (_, _))| needed(*name, if at < 63 { 1 << at } else { 0 }, inner);
        let members = match array {
            Some(name) => vec![needed(name, 0, needs)],
            None => (0..).zip(needs.fields()).map(field).collect(),
        };
        let marks = members.iter().fold(0, |marks, member| marks | mark(member.head));
        let bits = !u64::MAX.unbounded_shl(members.len() as u32);
        let (expects_all, width) = (members.is_empty(), if array.is_some() { 8 } else { members.len().min(64) as u8 });
        Self {
            is_whole: needs.is_whole(),
            depth,
            members,
            marks,
            bits,
            expected: Vec::new(),
            expects_all,
            surprises: 0,
            width,
        }
    }

    /// The needed members of a framed container. It stops at the last of them.
    #[inline(always)]
    fn prune<'a, W: Window, M: Member<'a>>(
        &mut self,
        raw: &'a [u8],
        scene: &Scene<'a>,
        out: &mut Value<'a>,
    ) -> Result<()> {
        let mut kept = Builder::new(self.width.into(), scene.arena);
        let Some(mut cursor) = Cursor::new(raw, scene.input) else {
            return self.prune_rest::<W, M>((Elements::new(raw), kept, 0), scene, out);
        };
        let mut expected = self.expected.iter();
        let unmet = loop {
            let Some(next) = expected.as_slice().first() else { break 0 };
            let Some(bytes) = cursor.take::<W>(next) else { break expected.len() };
            expected.next();
            if next.kept != 0 {
                let element = Element { code: next.kept, head: 0, name: next.name, bytes };
                let out = kept.push(M::named(|| next.name)).value();
                keep::<W>(element, || (&mut self.members[next.place], self.depth), scene, out)?;
            }
        };
        if cursor.is_at_end() || unmet == 0 && self.expects_all {
            (self.surprises, *out) = (0, M::container(kept.finish()));
            return Ok(());
        }
        self.prune_rest::<W, M>((cursor.rest(), kept, self.expected.len() - unmet), scene, out)
    }

    /// Goes on after `met` elements that were as expected.
    #[inline(never)]
    fn prune_rest<'a, W: Window, M: Member<'a>>(
        &mut self,
        (mut elements, mut kept, met): (Elements<'a>, Builder<'a, M>, usize),
        scene: &Scene<'a>,
        out: &mut Value<'a>,
    ) -> Result<()> {
        self.surprises = if met < self.expected.len() { self.surprises + 1 } else { 0 };
        if self.surprises == PATIENCE {
            self.expected.truncate(met);
            self.expects_all = false;
        }
        let mut seen = self.expected[..met].last().map_or(0, |last| last.seen);
        let mut learns = met == self.expected.len();
        while seen != self.bits {
            let Some(element) = elements.next() else {
                elements.finish()?;
                break;
            };
            // Of a repeated name only the first counts.
            let is_it = |it: &Needed| it.head == element.head && seen & it.bit == 0 && it.name == element.name;
            let place = match M::IS_ITEM {
                true => Some(0),
                false if self.marks & mark(element.head) == 0 => None,
                false => self.members.iter().position(is_it),
            };
            if let Some(needed) = place.map(|place| &mut self.members[place]) {
                seen |= needed.bit;
                let out = kept.push(M::named(|| needed.name)).value();
                keep::<W>(Element { name: needed.name, ..element }, || (needed, self.depth), scene, out)?;
            }
            learns = learns && self.expected.len() < MOST_EXPECTED && self.learn(element, place, seen);
        }
        *out = M::container(kept.finish());
        Ok(())
    }

    /// Whether the element can be expected from now on.
    #[inline(never)]
    fn learn(&mut self, element: Element, place: Option<usize>, seen: u64) -> bool {
        let next = Expected::new(element, place.map(|place| (place, self.members[place].name)), seen);
        self.expects_all = next.is_some() && seen == self.bits;
        next.map(|next| self.expected.push(next)).is_some()
    }
}

/// `needed` gives what is needed of the element, and the depth at which it stands.
#[inline(always)]
fn keep<'a, 'n, 'p: 'n, W: Window>(
    element: Element<'a>,
    needed: impl FnOnce() -> (&'n mut Needed<'p>, usize),
    scene: &Scene<'a>,
    out: &mut Value<'a>,
) -> Result<()> {
    #[inline(always)]
    fn scalar<'a>(code: u8, element: Element<'a>, out: &mut Value<'a>) -> Result<()> {
        Element { code, ..element }.check_frame().map(|()| *out = bson::read_value(code, element.bytes))
    }
    // A copy of the code for each common type spares a second choice between them.
    let (needed, depth) = match element.code {
        1 => return scalar(1, element, out),
        2 => return scalar(2, element, out),
        9 => return scalar(9, element, out),
        16 => return scalar(16, element, out),
        18 => return scalar(18, element, out),
        _ => needed(),
    };
    match (element.code, &mut needed.inner) {
        (DOCUMENT, [Some(inner), _]) if bson::is_framed(DOCUMENT, element.bytes) => match inner.members.is_empty() {
            true => *out = Document::EMPTY.into(),
            false => call_for!(W, Pruner::prune::<W, Field>, &mut **inner, element.bytes, scene, out)?,
        },
        (ARRAY, [_, Some(inner)]) if bson::is_framed(ARRAY, element.bytes) => {
            call_for!(W, Pruner::prune::<W, Value>, &mut **inner, element.bytes, scene, out)?;
        }
        (code, _) => keep_other::<W>((code, element.bytes), (needed, depth), scene, out)?,
    }
    Ok(())
}

/// A value that is needed whole, or the first container of its kind at this place.
#[inline(never)]
fn keep_other<'a, W: Window>(
    (code, bytes): (u8, &'a [u8]),
    (needed, depth): (&mut Needed, usize),
    scene: &Scene<'a>,
    out: &mut Value<'a>,
) -> Result<()> {
    let element = Element { code, head: 0, name: needed.name, bytes };
    if needed.needs.is_whole() || !matches!(code, DOCUMENT | ARRAY) {
        return element.check(depth).map(|()| *out = element.field().value);
    }
    element.check_frame()?;
    bson::check_depth(depth + 1)?;
    needed.inner[usize::from(code == ARRAY)] =
        Some(Box::new(Pruner::at(depth + 1, (code == ARRAY).then_some(needed.name), needed.needs)));
    keep::<W>(element, || (needed, depth), scene, out)
}
