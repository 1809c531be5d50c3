//! Decoding the needed fields of a BSON document.
//!
//! Every length that is followed is checked against its parent, and whatever is kept has sound framing throughout.
//! As in JSON, documents tend to repeat their names in order, so the headers last seen are tried first.

use std::iter::successors;
use std::num::NonZeroU8;
use std::ops::Range;

use anyhow::{Error, Result};

use super::expected::{Cursor, Expected, List, Padded};
use super::{framed, misframed};
use crate::base::vector::{Window, call_for};
use crate::scan::member::Member;
use crate::scan::pick::Decoder;
use crate::value::bson::{self, ARRAY, DOCUMENT, Element};
use crate::value::{Arena, Builder, Document, Field, Needs, Value};

/// How many headers are remembered, and how many containers in a row must differ before they are learned anew.
const MOST_EXPECTED: usize = 64;
const PATIENCE: u32 = 4;

/// Prunes the documents, or the arrays, that stand at one place.
pub struct Pruner<'p> {
    is_whole: bool,
    /// For arrays, one that stands for every item.
    members: Vec<Needed<'p>>,
    /// The [`mark`]s of the needed names.
    marks: u64,
    /// The `bit`s of all the members, and one more that is never seen if they do not have one each.
    bits: u64,
    /// How recent containers began.
    expected: List,
    /// A document that has all of `expected` has every needed field.
    expects_all: bool,
    surprises: u32,
    /// How many members to make room for.
    width: NonZeroU8,
}

struct Needed<'p> {
    name: &'static [u8],
    head: u64,
    /// For noting that it has been seen.
    bit: u64,
    needs: &'p Needs,
    /// That of the container in which it stands.
    depth: usize,
    /// For when it is a document, and an array. Each is made when the first comes.
    inner: [Option<Box<Pruner<'p>>>; 2],
}

/// One of 64 bits, the same for equal names.
#[inline(always)]
fn mark(head: u64) -> u64 {
    1 << (head.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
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
        let (mut value, invalid) = (Value::Null, |error: Error| error.context("invalid BSON"));
        let padded = || Padded::new(&input[within.start..], raw.len(), arena).elements();
        let document = match if self.is_whole { None } else { padded() } {
            Some(cursor) => {
                call_for!(W, Self::prune::<W, Field>, self, cursor, arena, &mut value).map_err(invalid)?;
                value.as_document().unwrap_or(Document::EMPTY)
            }
            _ => bson::check_elements(raw, 1).map(|()| Document::raw(raw)).map_err(invalid)?,
        };
        Ok((document, within.start + raw.len()))
    }
}

impl<'p> Pruner<'p> {
    /// `array` is the name of an array, by which its items go in errors.
    fn at(depth: usize, array: Option<&'static [u8]>, needs: &'p Needs) -> Self {
        let needed = |name, bit, needs| Needed { name, head: bson::head(name), bit, needs, depth, inner: [None, None] };
        let field = |(at, (name, inner)): (u32, &'p (_, _))| needed(*name, if at < 63 { 1 << at } else { 0 }, inner);
        let members = match array {
            Some(name) => vec![needed(name, 0, needs)],
            None => (0..).zip(needs.fields()).map(field).collect(),
        };
        let marks = members.iter().fold(0, |marks, member| marks | mark(member.head));
        let bits = !u64::MAX.unbounded_shl(members.len() as u32);
        let (expects_all, width) = (members.is_empty(), if array.is_some() { 8 } else { members.len().min(64) as u8 });
        let width = NonZeroU8::new(width).unwrap_or(NonZeroU8::MIN);
        Self { is_whole: needs.is_whole(), members, marks, bits, expected: None, expects_all, surprises: 0, width }
    }

    /// The needed members of a container. It stops at the last of them.
    #[inline(always)]
    fn prune<'a, W: Window, M: Member<'a>>(
        &mut self,
        mut cursor: Cursor<'a>,
        arena: &'a Arena,
        out: &mut Value<'a>,
    ) -> Result<()> {
        let (mut kept, mut expected) = (Builder::new(self.width.get().into(), arena), self.expected.as_deref());
        while let Some(next) = expected
            && let Some(value) = cursor.take::<W>(next)
        {
            if next.kept != 0 {
                let out = kept.push(M::named(|| next.name)).value();
                keep::<W>((next.kept, value), || &mut self.members[next.place], arena, out)?;
            }
            expected = next.next.as_deref();
        }
        if expected.is_none() && self.expects_all || cursor.is_at_end() {
            (self.surprises, *out) = (0, M::container(kept.finish()));
            return Ok(());
        }
        let unmet = expected.map(|unmet| unmet.count);
        self.prune_rest::<W, M>((cursor, kept, unmet), arena, out)
    }

    /// Goes on after the elements that were as expected. `unmet` is the count of the first that was not.
    #[inline(never)]
    fn prune_rest<'a, W: Window, M: Member<'a>>(
        &mut self,
        (cursor, mut kept, unmet): (Cursor<'a>, Builder<'a, M>, Option<usize>),
        arena: &'a Arena,
        out: &mut Value<'a>,
    ) -> Result<()> {
        let all = successors(self.expected.as_deref(), |it| it.next.as_deref());
        let last_met = all.take_while(|it| Some(it.count) != unmet).last();
        let (met, mut seen) = last_met.map_or((0, 0), |last| (last.count, last.seen));
        self.surprises = if unmet.is_some() { self.surprises + 1 } else { 0 };
        if self.surprises == PATIENCE {
            Expected::truncate(&mut self.expected, met);
            self.expects_all = false;
        }
        let mut to_learn =
            if unmet.is_none() || self.surprises == PATIENCE { MOST_EXPECTED.saturating_sub(met) } else { 0 };
        let (rest, mut elements) = cursor.rest();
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
                keep::<W>((element.code, rest.narrow(element.bytes)), || needed, arena, out)?;
            }
            if to_learn > 0 {
                to_learn = if self.learn(element, place, seen) { to_learn - 1 } else { 0 };
            }
        }
        *out = M::container(kept.finish());
        Ok(())
    }

    /// Whether the element can be expected from now on.
    #[inline(never)]
    fn learn(&mut self, element: Element, place: Option<usize>, seen: u64) -> bool {
        let needed = place.map(|place| (place, self.members[place].name));
        let is_learned = Expected::append(&mut self.expected, element, needed, seen);
        self.expects_all = is_learned && seen == self.bits;
        is_learned
    }
}

/// Reads a value of type `code`, of which `needed` tells.
#[inline(always)]
fn keep<'a, 'n, 'p: 'n, W: Window>(
    (code, value): (u8, Padded<'a>),
    needed: impl FnOnce() -> &'n mut Needed<'p>,
    arena: &'a Arena,
    out: &mut Value<'a>,
) -> Result<()> {
    // A copy of the code for each common type spares a second choice between them.
    match code {
        1 => *out = bson::read_value(1, value.bytes()),
        2 if bson::is_framed(2, value.bytes()) => *out = bson::read_value(2, value.bytes()),
        9 => *out = bson::read_value(9, value.bytes()),
        16 => *out = bson::read_value(16, value.bytes()),
        18 => *out = bson::read_value(18, value.bytes()),
        _ => return keep_container::<W>((code, value), needed(), arena, out),
    }
    Ok(())
}

#[inline(always)]
fn keep_container<'a, W: Window>(
    (code, value): (u8, Padded<'a>),
    needed: &mut Needed,
    arena: &'a Arena,
    out: &mut Value<'a>,
) -> Result<()> {
    match (code, &mut needed.inner, value.elements()) {
        (DOCUMENT, [Some(inner), _], Some(_)) if inner.members.is_empty() => {
            *out = Document::EMPTY.into();
            Ok(())
        }
        (DOCUMENT, [Some(inner), _], Some(cursor)) => {
            call_for!(W, Pruner::prune::<W, Field>, &mut **inner, cursor, arena, out)
        }
        (ARRAY, [_, Some(inner)], Some(cursor)) => {
            call_for!(W, Pruner::prune::<W, Value>, &mut **inner, cursor, arena, out)
        }
        _ => keep_other::<W>(code, value, needed, arena, out),
    }
}

/// A value that is needed whole or is damaged, or the first container of its kind at this place.
#[inline(never)]
fn keep_other<'a, W: Window>(
    code: u8,
    value: Padded<'a>,
    needed: &mut Needed,
    arena: &'a Arena,
    out: &mut Value<'a>,
) -> Result<()> {
    let element = Element { code, head: needed.head, name: needed.name, bytes: value.bytes() };
    if needed.needs.is_whole() || !matches!(code, DOCUMENT | ARRAY) {
        return element.check(needed.depth).map(|()| *out = element.field().value);
    }
    element.check_frame()?;
    bson::check_depth(needed.depth + 1)?;
    let inner = Pruner::at(needed.depth + 1, (code == ARRAY).then_some(needed.name), needed.needs);
    needed.inner[usize::from(code == ARRAY)] = Some(Box::new(inner));
    keep_container::<W>((code, value), needed, arena, out)
}
