//! One pass over a JSON document that checks all of it and builds what is needed.
//!
//! The grammar is in [`Pass::token`]. What that has read once is predicted from then on, by [`Steps`].

#![allow(unsafe_op_in_unsafe_fn, reason = "the functions share one contract, which `Pass` states")]

use std::num::NonZeroUsize;

use anyhow::{Error, Result, anyhow};

use super::state::State;
use super::steps::{Action, Found, Id, NUMBER, Name, Steps, WORD};
use super::text::{Read, Text};
use crate::base::vector::{WIDTH, Window, call_for};
use crate::scan::member::Member;
use crate::value::extended::{self, Setting};
use crate::value::{Arena, Builder, Document, Field, MAX_DEPTH, Meter, Value, bson};

pub enum Fault {
    /// The offset, and what should have stood there.
    Syntax(usize, &'static str),
    Other(Error),
}

/// Each method takes an offset and gives the offset after what it read, or none after setting `fault`.
///
/// # Safety
///
/// Offsets and ids are those that `text` and `steps` have just given, and so keep their contracts.
pub struct Pass<'s, 'p, 'a, W> {
    steps: &'s mut Steps<'p>,
    text: Text<'a, W>,
    arena: &'a Arena,
    /// For [`Name::JustRead`].
    name: &'a [u8],
    is_deep: bool,
    fault: Option<Fault>,
}

/// An offset after something, which is never zero, so that its absence costs no second register.
type End = Option<NonZeroUsize>;

impl<'s, 'p, 'a, W: Window> Pass<'s, 'p, 'a, W> {
    /// The document with whose brace `padded` begins, which must end before the slack, and its size.
    #[inline(always)]
    pub fn document(
        steps: &'s mut Steps<'p>,
        padded: &'a [u8],
        arena: &'a Arena,
    ) -> Result<(Document<'a>, usize), Fault> {
        let (text, root, mut value) = (Text::<W>::new(padded), steps.root, Value::Null);
        let mut pass = Pass { steps, text, arena, name: &[], is_deep: false, fault: None };
        // SAFETY: the slack alone reaches past the first byte, and the root is always a current id.
        let end = unsafe { call_for!(W, Self::container::<Field>, &mut pass, 1, root, &mut value) };
        if pass.is_deep {
            Meter::default().add(value).map_err(Fault::Other)?;
        }
        match (end, value) {
            (Some(end), Value::Document(document)) if !text.is_over(end.get() - 1) => Ok((document, end.get())),
            // The last step may have reached into the slack.
            _ => Err(pass.fault.unwrap_or(Fault::Syntax(text.end(), "',' or '}'"))),
        }
    }

    #[inline(always)]
    fn check<T>(&mut self, read: Read<T>) -> Option<T> {
        match read {
            Ok(read) => Some(read),
            Err((at, expected)) => self.fail_at(at, expected).and(None),
        }
    }

    #[cold]
    #[inline(never)]
    fn fail_at(&mut self, at: usize, expected: &'static str) -> End {
        self.fault = Some(Fault::Syntax(at, expected));
        None
    }

    #[cold]
    #[inline(never)]
    fn fail(&mut self, error: Error) -> End {
        self.fault = Some(Fault::Other(error));
        None
    }

    /// Builds the container whose content starts at `at`, for which `start` stands.
    #[inline(always)]
    unsafe fn container<M: Member<'a>>(&mut self, mut at: usize, start: Id, out: &mut Value<'a>) -> End {
        let (text, mut id) = (self.text, start);
        let mut members = Builder::<M>::new(self.steps.get(start).width.into(), self.arena);
        loop {
            let predicted = if text.is_over(at) { None } else { self.steps.predict(id, text.window(at)) };
            (id, at) = match predicted {
                Some(id) => (id, at + usize::from(self.steps.get(id).size)),
                None => {
                    let (id, end) = match self.steps.is_hopeless() {
                        true => call_for!(W, Self::up_to_wanted, &mut *self, at, id, ()),
                        false => call_for!(W, Self::unpredicted, &mut *self, at, id, ()),
                    };
                    (id?, end)
                }
            };
            at = match self.steps.get(id).action {
                Action::SkipString => self.string::<false>(text, id, at)?.1,
                Action::SkipNumber => self.check(text.skip_number(at))?.end,
                Action::SkipWord => self.check(text.word(at))?.1,
                Action::SkipContainer => self.inner::<Field>(at, id, &mut Value::Null)?,
                Action::String => {
                    let out = self.member(&mut members, id, at);
                    let (string, end) = self.string::<true>(text, id, at)?;
                    *out = Value::String(string);
                    end
                }
                Action::Number => {
                    let out = self.member(&mut members, id, at);
                    self.check(text.number(at, out))?
                }
                Action::Word => {
                    let (value, end) = self.check(text.word(at))?;
                    *self.member(&mut members, id, at) = value;
                    end
                }
                Action::Object => {
                    let out = self.member(&mut members, id, at);
                    self.inner::<Field>(at, id, out)?
                }
                Action::Array => {
                    let out = self.member(&mut members, id, at);
                    self.inner::<Value>(at, id, out)?
                }
                Action::Close => break,
                Action::Nothing => at,
            };
        }
        let (members, width) = (members.finish(), &mut self.steps.get(start).width);
        if members.len() > usize::from(*width) {
            *width = members.len().min(64) as u8;
        }
        *out = M::container(members);
        if self.steps.get(id).to.is_wrapper()
            && let Err(error) = extended::interpret_in_place(out, Setting::Data, self.arena)
            && !self.is_logged(id)
        {
            return self.fail(error);
        }
        NonZeroUsize::new(at)
    }

    /// Whether the container that `id` closes is inside an attribute of an entry in mongod's log. A client's
    /// documents are logged as they came, so there a malformed wrapper is just a document.
    #[cold]
    #[inline(never)]
    unsafe fn is_logged(&mut self, id: Id) -> bool {
        let mut head = self.text.slice(0, self.text.end().min(200)).to_vec();
        head.retain(|byte| !byte.is_ascii_whitespace());
        let has = |part: &&str| memchr::memmem::find(&head, part.as_bytes()).is_some();
        self.steps.get(id).to.depth() > 2
            && head.starts_with(br#"{"t":{"$date":"#)
            && [r#"},"s":""#, r#","c":""#, r#","id":"#].iter().all(has)
    }

    /// The string after the step `id`, if it is kept, and its end.
    #[inline(always)]
    unsafe fn string<const KEEP: bool>(&mut self, text: Text<'a, W>, id: Id, at: usize) -> Option<(&'a [u8], usize)> {
        let length = self.steps.get(id).length.map(usize::from);
        if let Some(length) = length
            && text.has_length(at, length)
        {
            return Some((text.slice(at, at + length), at + length + 1));
        }
        let read = if KEEP { text.string(at, self.arena) } else { text.skip_string(at).map(|end| (&[][..], end)) };
        let (string, end) = self.check(read)?;
        if length.is_some() {
            self.steps.revise_length(id, end - 1 - at);
        }
        Some((string, end))
    }

    /// The place for the value that follows the step `id`, which ends at `at`.
    #[inline(always)]
    unsafe fn member<'m, M: Member<'a>>(
        &mut self,
        members: &'m mut Builder<'a, M>,
        id: Id,
        at: usize,
    ) -> &'m mut Value<'a> {
        let name = || match self.steps.get(id).name {
            Name::Known(name) => name,
            Name::InText { back, size } => {
                let start = at - usize::from(back);
                self.text.slice(start, start + usize::from(size))
            }
            Name::JustRead => self.name,
        };
        members.push(M::named(name)).value()
    }

    /// Builds the container that the step `opener` opens.
    #[inline(always)]
    unsafe fn inner<M: Member<'a>>(&mut self, at: usize, opener: Id, out: &mut Value<'a>) -> Option<usize> {
        let step = self.steps.get(opener);
        let (inside, after) = (step.inside, step.to);
        let end = call_for!(W, Self::container::<M>, &mut *self, at, inside, out)?;
        // If it was improvised, other steps have taken its place since.
        self.steps.get(opener).to = after;
        Some(end.get())
    }

    /// Reads the step at `start` the long way, and learns it if it can.
    #[inline(always)]
    unsafe fn unpredicted(&mut self, start: usize, previous: Id, (): ()) -> (Option<Id>, usize) {
        let (mut place, mut end) = (self.steps.get(previous).to, start);
        let found = loop {
            let Some((found, after)) = self.token(end, place) else { return (None, 0) };
            if after - start >= WIDTH && end > start {
                break Found { action: Action::Nothing, name: Name::JustRead, to: place, inside: None };
            }
            (place, end) = (found.to, after);
            if found.action != Action::Nothing {
                break found;
            }
        };
        let learned = self.learn(start..end, previous, &found);
        (Some(learned.unwrap_or_else(|| self.steps.improvise(found))), end)
    }

    /// Where nothing can be learned, one step reaches to the next thing that is wanted.
    #[inline(always)]
    unsafe fn up_to_wanted(&mut self, mut at: usize, previous: Id, (): ()) -> (Option<Id>, usize) {
        let (text, mut place) = (self.text, self.steps.get(previous).to);
        loop {
            if let Some(needed) = self.steps.needed() {
                at = text.skim(at, &mut place, needed);
            }
            let Some((found, after)) = self.token(at, place) else { break };
            let skipped = match found.action {
                Action::SkipString => text.skip_string(after),
                Action::SkipNumber => text.skip_number(after).map(|number| number.end),
                Action::SkipWord => text.word(after).map(|(_, end)| end),
                Action::Nothing => Ok(after),
                _ => return (Some(self.steps.improvise(found)), after),
            };
            let Some(end) = self.check(skipped) else { break };
            (at, place) = (end, found.to);
        }
        (None, 0)
    }

    #[inline(always)]
    unsafe fn learn(&mut self, step: std::ops::Range<usize>, previous: Id, found: &Found<'p>) -> Option<Id> {
        if step.len() >= WIDTH || self.is_deep {
            return None;
        }
        let literal = self.text.slice(step.start, step.end).as_ptr_range();
        let name = match found.name {
            Name::JustRead if literal.contains(&self.name.as_ptr()) => Name::InText {
                back: (literal.end.addr() - self.name.as_ptr().addr()) as u8,
                size: self.name.len() as u8,
            },
            // A name with escapes lies in the arena.
            Name::JustRead if found.action != Action::Nothing => return None,
            name => name,
        };
        self.steps.learn::<W>(previous, self.text.chunk(step.start), step.len(), Found { name, ..*found })
    }

    /// Reads the end of a container, or all before the next value in it.
    #[inline(always)]
    unsafe fn token(&mut self, at: usize, mut place: State<'p>) -> Option<(Found<'p>, usize)> {
        let (text, is_in_array) = (self.text, place.is_in_array());
        let plain = |action, to| Found { action, name: Name::Known(&[]), to, inside: None };
        let (mut at, next) = text.token(at);
        if next == if is_in_array { b']' } else { b'}' } {
            let (action, to) =
                if place.is_passing() { (Action::Nothing, place.pass_out()) } else { (Action::Close, place) };
            return Some((plain(action, to), at + 1));
        } else if !place.is_first() {
            if next != b',' {
                return self.check(Err((at, if is_in_array { "',' or ']'" } else { "',' or '}'" })));
            }
            at += 1;
        }
        let name = if is_in_array { &[] } else { self.name(&mut at)? };
        let wanted = place.take(name);
        let name = match wanted {
            Some((None, _)) if !is_in_array => {
                self.name = name;
                Name::JustRead
            }
            _ => Name::Known(wanted.and_then(|(known, _)| known).unwrap_or_default()),
        };
        let either = |kept, skipped| Found { name, ..plain(if wanted.is_some() { kept } else { skipped }, place) };
        match text.token(at) {
            (at, b'"') => Some((either(Action::String, Action::SkipString), at + 1)),
            (at, first) if NUMBER.contains(&first) => Some((either(Action::Number, Action::SkipNumber), at)),
            (at, first) if WORD.contains(&first) => Some((either(Action::Word, Action::SkipWord), at)),
            (at, bracket @ (b'{' | b'[')) => {
                let is_array = bracket == b'[';
                if place.depth() >= MAX_DEPTH {
                    self.go_deep(place.depth())?;
                }
                let found = match place.pass_into(is_array).filter(|_| wanted.is_none()) {
                    Some(inside) => plain(Action::Nothing, inside),
                    None => Found {
                        inside: Some(place.enter(is_array, wanted.map(|(_, needs)| needs))),
                        ..either(if is_array { Action::Array } else { Action::Object }, Action::SkipContainer)
                    },
                };
                Some((found, at + 1))
            }
            (at, _) => self.check(Err((at, "a value"))),
        }
    }

    /// Reads a field's name and its colon.
    #[inline(always)]
    unsafe fn name(&mut self, at: &mut usize) -> Option<&'a [u8]> {
        let (quote, first) = self.text.token(*at);
        if first != b'"' {
            return self.check(Err((quote, "a field name in double quotes")));
        }
        let (name, end) = self.check(self.text.string(quote + 1, self.arena))?;
        let (colon, next) = self.text.token(end);
        if next != b':' {
            return self.check(Err((colon, "':' after the field name")));
        }
        if name.len() != end - quote - 2 && name.contains(&0) {
            return self.fail(anyhow!("a field name cannot hold a zero byte")).and(None);
        }
        *at = colon + 1;
        Some(name)
    }

    /// Extended JSON spends up to three levels on one value, so for those the built document has the last word.
    #[cold]
    fn go_deep(&mut self, depth: usize) -> Option<()> {
        self.is_deep = true;
        if depth >= MAX_DEPTH + 3 { self.fail(bson::too_deep()).and(None) } else { Some(()) }
    }
}
