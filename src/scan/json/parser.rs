//! One pass over a JSON document that checks all of it and builds what is needed.
//!
//! Stepping over a value and keeping it are the same code, compiled once for each.

use std::ops::Range;

use anyhow::{Error, Result, anyhow, ensure};

use super::keys::{Id, Keys, ROOT, UNKNOWN, Wanted};
use super::scalar::{SLACK, Step, Text, is_space};
use super::{Spot, unexpected};
use crate::error::At;
use crate::expr::array::Meter;
use crate::plan::Needs;
use crate::scan::chunk::Decoder;
use crate::scan::vector::{HAS_WIDE, Narrow, Wide, Window, call_for};
use crate::value::extended::{self, Setting};
use crate::value::{Arena, Array, Builder, Document, Field, MAX_DEPTH, MAX_SIZE, Value, bson, join, same_bytes};

/// Any field of a document that is needed whole.
static ANY: Wanted = (&[], Needs::whole());

pub struct Parser<'p> {
    needs: &'p Needs,
    keys: Keys<'p>,
    has_wide: bool,
}

enum Fault {
    Syntax(usize, &'static str),
    Other(Error),
}

impl<'p> Decoder<'p> for Parser<'p> {
    fn new(needs: &'p Needs) -> Self {
        Self { needs, keys: Keys::new(), has_wide: *HAS_WIDE }
    }

    #[inline(always)]
    fn decode<'a>(&mut self, bytes: &'a [u8], within: Range<usize>, arena: &'a Arena) -> Result<(Document<'a>, usize)> {
        let (at, end) = (within.start, within.end.min(within.start + MAX_SIZE));
        let padded = &bytes[at..bytes.len().min(end + SLACK)];
        match self.parse(padded, arena) {
            Ok((document, size)) => {
                self.keys.review(size);
                Ok((document, at + size))
            }
            Err(fault) => self.try_again(fault, &bytes[..end], at, padded.len().saturating_sub(SLACK), arena),
        }
    }
}

impl Parser<'_> {
    /// The document at the start of `padded`, which must end before the slack, and its size.
    #[inline(always)]
    fn parse<'a>(&mut self, padded: &'a [u8], arena: &'a Arena) -> Result<(Document<'a>, usize), Fault> {
        match padded.len() {
            ..SLACK => Err(Fault::Syntax(0, "a document")),
            _ if self.has_wide => Pass::<Wide>::document(self, padded, arena),
            _ => Pass::<Narrow>::document(self, padded, arena),
        }
    }

    /// After a fault in the document at `at`, of which `seen` bytes could be read.
    #[cold]
    fn try_again<'a>(
        &mut self,
        mut fault: Fault,
        text: &'a [u8],
        at: usize,
        seen: usize,
        arena: &'a Arena,
    ) -> Result<(Document<'a>, usize)> {
        // The last documents of an input have no slack after them, so they are read from a copy.
        if at + seen < text.len() && matches!(fault, Fault::Syntax(spot, _) if spot + SLACK >= seen) {
            fault = match self.parse(join(&[&text[at..], &[0; SLACK]], arena), arena) {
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
    if !starts_token || !first.is_ascii_alphabetic() && !b"'/_$".contains(&first) && first.is_ascii() {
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

/// Each method takes an offset and gives the offset after what it read, or none after setting `fault`.
struct Pass<'k, 'p, 'a, W> {
    keys: &'k mut Keys<'p>,
    text: Text<'a, W>,
    arena: &'a Arena,
    depth: usize,
    is_deep: bool,
    fault: Fault,
}

/// An offset after something, which is never zero, so that its absence costs no second register.
type End = Option<std::num::NonZeroUsize>;

#[inline(always)]
fn end_at(offset: usize) -> End {
    offset.try_into().ok()
}

/// Where a value goes, and what is needed of it. Both are ignored when it is stepped over.
struct Target<'t, 'p, 'a> {
    value: &'t mut Value<'a>,
    needs: &'p Needs,
}

/// What follows the brace or a field of an object.
enum Next<'p, 'a> {
    Field { id: Id, name: &'a [u8], wanted: Option<&'p Wanted>, value_at: usize },
    End(usize),
}

impl<'p, 'a, W: Window> Pass<'_, 'p, 'a, W> {
    #[inline(always)]
    fn document(parser: &mut Parser<'p>, padded: &'a [u8], arena: &'a Arena) -> Result<(Document<'a>, usize), Fault> {
        let (text, mut value) = (Text::<W>::new(padded), Value::Null);
        let mut pass =
            Pass { keys: &mut parser.keys, text, arena, depth: 0, is_deep: false, fault: Fault::Syntax(0, "") };
        let end = call_for!(
            W,
            Pass::object::<true>,
            &mut pass,
            0,
            ROOT,
            &mut Target { value: &mut value, needs: parser.needs }
        );
        if pass.is_deep {
            Meter::default().add(value).map_err(Fault::Other)?;
        }
        match (end, value) {
            (Some(end), Value::Document(document)) => Ok((document, end.get())),
            _ => Err(pass.fault),
        }
    }

    #[inline(always)]
    fn check<T>(&mut self, step: Step<T>) -> Option<T> {
        match step {
            Ok(read) => Some(read),
            Err((at, expected)) => self.fail(Fault::Syntax(at, expected)).and(None),
        }
    }

    #[cold]
    #[inline(never)]
    fn fail(&mut self, fault: Fault) -> End {
        self.fault = fault;
        None
    }

    #[inline(always)]
    fn descend(&mut self) -> Option<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { self.go_deep() } else { Some(()) }
    }

    /// Extended JSON spends up to three levels on one value, so for those the built document has the last word.
    #[cold]
    fn go_deep(&mut self) -> Option<()> {
        self.is_deep = true;
        if self.depth > MAX_DEPTH + 3 { self.fail(Fault::Other(bson::too_deep())).and(None) } else { Some(()) }
    }

    /// The value at `at`, which belongs to the key `owner`.
    #[inline(always)]
    fn value<const KEEP: bool>(
        &mut self,
        text: Text<'a, W>,
        mut at: usize,
        owner: Id,
        to: &mut Target<'_, 'p, 'a>,
    ) -> Option<usize> {
        loop {
            let first = text.byte(at);
            if first == b'"' {
                if !KEEP {
                    return Some(self.check(text.skip_string(at + 1))?.0);
                }
                let (string, end) = self.check(text.string(at + 1, self.arena))?;
                *to.value = Value::String(string);
                return Some(end);
            } else if first.is_ascii_digit() || first == b'-' {
                if !KEEP {
                    return Some(self.check(text.skip_number(at + usize::from(first == b'-')))?[2]);
                }
                return self.check(text.number(at, to.value));
            } else if first == b'{' {
                let end = if KEEP {
                    self.kept_object(at, owner, to)
                } else {
                    call_for!(W, Self::object::<false>, &mut *self, at, owner, to)
                };
                return Some(end?.get());
            } else if first == b'[' {
                return Some(call_for!(W, Self::array::<KEEP>, &mut *self, at, owner, to)?.get());
            }
            let (value, size) = match text.chunk(at) {
                b"true" => (Value::Bool(true), 4),
                b"fals" if text.byte(at + 4) == b'e' => (Value::Bool(false), 5),
                b"null" => (Value::Null, 4),
                _ if is_space(first) && !text.is_over(at) => {
                    at += 1;
                    continue;
                }
                _ => return self.check(Err((at, "a value"))),
            };
            if KEEP {
                *to.value = value;
            }
            return Some(at + size);
        }
    }

    #[inline(always)]
    fn array<const KEEP: bool>(&mut self, at: usize, owner: Id, to: &mut Target<'_, 'p, 'a>) -> End {
        self.descend()?;
        let text = self.text;
        let mut at = text.skip_space(at + 1);
        let mut items = Builder::new(if KEEP { 8 } else { 0 }, self.arena);
        while text.byte(at) != b']' || text.byte(at - 1) == b',' {
            if text.is_over(at) {
                return self.check(Err((at, "a value")));
            }
            at = match KEEP {
                true => {
                    self.value::<true>(text, at, owner, &mut Target { value: items.push(Value::Null), needs: to.needs })
                }
                false => self.value::<false>(text, at, owner, to),
            }?;
            if text.byte(at) != b',' {
                at = text.skip_space(at);
                match text.byte(at) {
                    b',' => {}
                    b']' => break,
                    _ => return self.check(Err((at, "',' or ']'"))),
                }
            }
            at += 1;
        }
        if KEEP {
            *to.value = Array::new(items.finish()).into();
        }
        self.depth -= 1;
        end_at(at + 1)
    }

    /// An object below the top, which may be Extended JSON for another type.
    #[inline(always)]
    fn kept_object(&mut self, at: usize, owner: Id, to: &mut Target<'_, 'p, 'a>) -> End {
        // An escape may stand for a `$`.
        if !matches!(self.text.byte(self.text.skip_space(at + 1) + 1), b'$' | b'\\') {
            return call_for!(W, Self::object::<true>, &mut *self, at, owner, to);
        }
        // What `owner` predicts was learned under its own needs.
        let owner = if to.needs.is_whole() { owner } else { UNKNOWN };
        let end =
            call_for!(W, Self::object::<true>, &mut *self, at, owner, &mut Target { value: to.value, needs: &ANY.1 })?;
        match extended::interpret_in_place(to.value, Setting::Data, self.arena) {
            Ok(()) => Some(end),
            Err(error) => self.fail(Fault::Other(error)),
        }
    }

    #[inline(always)]
    fn object<const KEEP: bool>(&mut self, mut at: usize, owner: Id, to: &mut Target<'_, 'p, 'a>) -> End {
        self.descend()?;
        let (text, first) = (self.text, *self.keys.get(owner));
        let mut fields = Builder::new(if KEEP { first.width.into() } else { 0 }, self.arena);
        let (mut previous, mut guesses) = (None, first.inside);
        let end = loop {
            if text.is_over(at) {
                return self.check(Err((at, "',' or '}'")));
            } else if text.byte(at) == b'}' {
                break at + 1;
            }
            let window = text.window(at);
            let is_likeliest = self.keys.get(guesses[0]).matches(window);
            let id = if is_likeliest { guesses[0] } else { guesses[1] };
            let (id, name, wanted, value_at) = if is_likeliest || self.keys.get(id).matches(window) {
                let key = self.keys.get(id);
                let name_at = at + usize::from(key.name_start);
                (id, text.slice(name_at, name_at + usize::from(key.name_size)), key.wanted, at + usize::from(key.size))
            } else {
                match call_for!(W, Self::unpredicted, &mut *self, at, (owner, previous), KEEP.then_some(to.needs))? {
                    Next::Field { id, name, wanted, value_at } => (id, name, wanted, value_at),
                    Next::End(end) => break end,
                }
            };
            (previous, guesses) = (Some(id), self.keys.get(id).after);
            at = match wanted {
                Some((known, needs)) if KEEP => {
                    // The plan's own copy of a name is found again by its address.
                    let field =
                        fields.push(Field { name: if known.is_empty() { name } else { known }, value: Value::Null });
                    self.value::<true>(text, value_at, id, &mut Target { value: &mut field.value, needs })
                }
                _ => self.value::<false>(text, value_at, id, to),
            }?;
        };
        if KEEP {
            let fields = fields.finish();
            if fields.len() > first.width.into() && owner != UNKNOWN {
                self.keys.get(owner).width = fields.len().min(64) as u8;
            }
            *to.value = Document::new(fields).into();
        }
        self.depth -= 1;
        end_at(end)
    }

    /// Reads what follows `start` the long way, and learns from it.
    #[inline(always)]
    fn unpredicted(
        &mut self,
        start: usize,
        (owner, previous): (Id, Option<Id>),
        parent: Option<&'p Needs>,
    ) -> Option<Next<'p, 'a>> {
        let text = self.text;
        let mut quote = text.skip_space(start + usize::from(previous.is_none()));
        match text.byte(quote) {
            b'}' if !text.is_over(quote) => return Some(Next::End(quote + 1)),
            _ if previous.is_none() => {}
            b',' => quote = text.skip_space(quote + 1),
            _ => return self.check(Err((quote, "',' or '}'"))),
        }
        if text.byte(quote) != b'"' {
            return self.check(Err((quote, "a field name in double quotes")));
        }
        let (name, name_end) = self.check(text.string(quote + 1, self.arena))?;
        let colon = text.skip_space(name_end);
        if text.byte(colon) != b':' || text.is_over(colon) {
            return self.check(Err((colon, "':' after the field name")));
        }
        let value_at = text.skip_space(colon + 1);
        // One address for all that is needed whole lets such documents share their keys.
        let parent = parent.map(|needs| if needs.is_whole() { &ANY.1 } else { needs });
        let find = || match parent? {
            needs if needs.is_whole() => Some(&ANY),
            needs => needs.fields().iter().find(|(other, _)| same_bytes(other, name)),
        };
        let id = match name.len() == name_end - quote - 2 {
            true if self.keys.is_hopeless() => UNKNOWN,
            true => self.keys.learn::<W>((text.chunk(start), value_at - start), parent, |key| {
                (key.name_start, key.name_size, key.wanted) = ((quote + 1 - start) as u8, name.len() as u8, find());
            }),
            false if name.contains(&0) => {
                return self.fail(Fault::Other(anyhow!("a field name cannot hold a zero byte"))).and(None);
            }
            false => UNKNOWN,
        };
        self.keys.note(previous.unwrap_or(owner), previous.is_none(), id);
        Some(Next::Field { id, name, wanted: if id == UNKNOWN { find() } else { self.keys.get(id).wanted }, value_at })
    }
}
