//! One pass over a JSON document that checks all of it and builds what is needed.
//!
//! Stepping over a value and keeping it are the same code, compiled once for each.

use anyhow::{Error, Result, anyhow, ensure};

use super::keys::{Id, Keys, Position, ROOT};
use super::scalar::{self, Step, byte, skip_space};
use super::{Spot, unexpected};
use crate::error::At;
use crate::plan::Needs;
use crate::scan::chunk::Decoder;
use crate::scan::vector::Window;
use crate::value::extended::{self, Setting};
use crate::value::{Arena, ArenaVec, Document, Field, MAX_DEPTH, MAX_SIZE, Value, bson, same_bytes};

static WHOLE: Needs = Needs::whole();

pub struct Parser<'p> {
    needs: &'p Needs,
    keys: Keys<'p>,
}

impl<'p> Decoder<'p> for Parser<'p> {
    fn new(needs: &'p Needs) -> Self {
        Self { needs: if needs.is_whole() { &WHOLE } else { needs }, keys: Keys::new() }
    }

    #[inline]
    fn decode<'a>(&mut self, text: &'a [u8], at: usize, arena: &'a Arena) -> Result<(Document<'a>, usize)> {
        self.keys.make_room();
        let text = &text[..text.len().min(at + MAX_SIZE)];
        let mut pass = Pass { keys: &mut self.keys, text, arena, depth: 0, fault: None };
        let mut fields = &[][..];
        match pass.object::<true>(at, ROOT, self.needs, &mut fields) {
            Some(end) => Ok((Document::new(fields), end)),
            None => second_thoughts(text, at, pass.fault.unwrap_or_else(|| anyhow!("invalid JSON")), arena),
        }
    }
}

/// What is not JSON may be text that a MongoDB shell printed.
#[cold]
fn second_thoughts<'a>(text: &'a [u8], at: usize, error: Error, arena: &'a Arena) -> Result<(Document<'a>, usize)> {
    let Some(&Spot(spot)) = error.downcast_ref() else { return Err(error) };
    ensure!(spot - at < MAX_SIZE, "the document is larger than the limit of {} MiB", MAX_SIZE >> 20);
    let first = byte(text, spot);
    let starts_token = !byte(text, spot - 1).is_ascii_alphanumeric() && byte(text, spot - 1) != b'\\';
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
struct Pass<'k, 'p, 'a> {
    keys: &'k mut Keys<'p>,
    text: &'a [u8],
    arena: &'a Arena,
    depth: usize,
    fault: Option<Error>,
}

/// What follows the brace or a field of an object.
enum Next<'p, 'a> {
    Field { id: Id, name: &'a [u8], needs: Option<&'p Needs>, value_at: usize },
    End(usize),
}

impl<'p, 'a> Pass<'_, 'p, 'a> {
    #[inline(always)]
    fn check<T>(&mut self, step: Step<T>) -> Option<T> {
        step.map_err(|(at, expected)| self.expected(at, expected)).ok()
    }

    #[cold]
    fn expected(&mut self, at: usize, expected: &str) {
        self.fault = Some(unexpected(self.text, at, expected));
    }

    #[inline(always)]
    fn descend(&mut self) -> Option<()> {
        self.depth += 1;
        // Extended JSON spends up to three levels on one value.
        if self.depth > MAX_DEPTH + 3 {
            self.fault = bson::check_depth(self.depth).err();
            return None;
        }
        Some(())
    }

    /// The value at `at`, which belongs to the key `owner`. `needs` and `out` matter only if it is kept.
    #[inline(always)]
    fn value<const KEEP: bool>(
        &mut self,
        mut at: usize,
        owner: Id,
        needs: &'p Needs,
        out: &mut Value<'a>,
    ) -> Option<usize> {
        let text = self.text;
        loop {
            let (value, end) = match byte(text, at) {
                b'"' if KEEP => self
                    .check(scalar::string(text, at + 1, self.arena))
                    .map(|(text, end)| (Value::String(text), end))?,
                b'"' => return self.check(scalar::skip_string(text, at + 1)).map(|(end, _)| end),
                b'-' | b'0'..=b'9' if KEEP => self.check(scalar::number(text, at))?,
                b'-' | b'0'..=b'9' => return self.check(scalar::skip_number(text, at)).map(|(end, _)| end),
                b'{' if KEEP => return self.kept_object(at, owner, needs, out),
                b'{' => return self.object::<false>(at, owner, needs, &mut &[][..]),
                b'[' => return self.array::<KEEP>(at, owner, needs, out),
                b't' if text[at..].starts_with(b"true") => (Value::Bool(true), at + 4),
                b'f' if text[at..].starts_with(b"false") => (Value::Bool(false), at + 5),
                b'n' if text[at..].starts_with(b"null") => (Value::Null, at + 4),
                b' ' | b'\n' | b'\t' | b'\r' => {
                    at = skip_space(text, at + 1);
                    continue;
                }
                _ => return self.check(Err((at, "a value"))),
            };
            if KEEP {
                *out = value;
            }
            return Some(end);
        }
    }

    #[inline(never)]
    fn array<const KEEP: bool>(
        &mut self,
        at: usize,
        owner: Id,
        needs: &'p Needs,
        out: &mut Value<'a>,
    ) -> Option<usize> {
        self.descend()?;
        let text = self.text;
        let mut at = skip_space(text, at + 1);
        let mut items = ArenaVec::with_capacity_in(if KEEP { 8 } else { 0 }, self.arena);
        if byte(text, at) != b']' {
            loop {
                let mut item = Value::Null;
                at = self.value::<KEEP>(at, owner, needs, &mut item)?;
                if KEEP {
                    items.push(item);
                }
                if byte(text, at) != b',' {
                    at = skip_space(text, at);
                    match byte(text, at) {
                        b',' => {}
                        b']' => break,
                        _ => return self.check(Err((at, "',' or ']'"))),
                    }
                }
                at += 1;
            }
        }
        if KEEP {
            *out = items.into();
        }
        self.depth -= 1;
        Some(at + 1)
    }

    /// An object below the top, which may be Extended JSON for another type.
    #[inline(always)]
    fn kept_object(&mut self, at: usize, owner: Id, needs: &'p Needs, out: &mut Value<'a>) -> Option<usize> {
        let mut fields = &[][..];
        if !needs.is_whole() && !self.may_be_extended(at) {
            let end = self.object::<true>(at, owner, needs, &mut fields)?;
            *out = Document::new(fields).into();
            return Some(end);
        }
        // What `owner` predicts was learned under its own needs.
        let owner = if needs.is_whole() { owner } else { super::keys::UNKNOWN };
        let end = self.object::<true>(at, owner, &WHOLE, &mut fields)?;
        *out = extended::interpret(fields, Setting::Data, self.arena).map_err(|error| self.fault = Some(error)).ok()?;
        Some(end)
    }

    /// Whether the first name of the object at `at` starts with `$`, or with an escape that may be one.
    #[inline(always)]
    fn may_be_extended(&self, at: usize) -> bool {
        matches!(byte(self.text, skip_space(self.text, at + 1) + 1), b'$' | b'\\')
    }

    #[inline(never)]
    fn object<const KEEP: bool>(
        &mut self,
        mut at: usize,
        owner: Id,
        needs: &'p Needs,
        out: &mut &'a [Field<'a>],
    ) -> Option<usize> {
        self.descend()?;
        let text = self.text;
        let width = if KEEP { self.keys.get(owner).width } else { 0 };
        let mut fields = ArenaVec::with_capacity_in(width.into(), self.arena);
        let mut from = (owner, Position::Inside);
        let end = loop {
            let (id, name, wanted, value_at) = match self.next_key(text, at, from, KEEP.then_some(needs))? {
                Next::Field { id, name, needs, value_at } => (id, name, needs, value_at),
                Next::End(end) => break end,
            };
            let mut value = Value::Null;
            at = match wanted {
                Some(wanted) if KEEP => {
                    let end = self.value::<true>(value_at, id, wanted, &mut value)?;
                    fields.push(Field { name, value });
                    end
                }
                _ => self.value::<false>(value_at, id, needs, &mut value)?,
            };
            from = (id, Position::After);
        };
        if KEEP {
            if fields.len() > width.into() {
                self.keys.get(owner).width = fields.len().min(64) as u8;
            }
            *out = fields.into_bump_slice();
        }
        self.depth -= 1;
        Some(end)
    }

    #[inline(always)]
    fn next_key(
        &mut self,
        text: &'a [u8],
        at: usize,
        from: (Id, Position),
        parent: Option<&'p Needs>,
    ) -> Option<Next<'p, 'a>> {
        if byte(text, at) == b'}' {
            return Some(Next::End(at + 1));
        }
        let window = Window::at(text, at);
        let likeliest = self.keys.predict(from.0, from.1, 0, window);
        let Some(id) = likeliest.or_else(|| self.keys.predict(from.0, from.1, 1, window)) else {
            return self.unpredicted_key(at, from, parent);
        };
        let key = self.keys.get(id);
        let name_at = at + usize::from(key.name_start);
        let name = if key.needs.is_some() { &text[name_at..name_at + usize::from(key.name_size)] } else { &[] };
        Some(Next::Field { id, name, needs: key.needs, value_at: at + usize::from(key.size) })
    }

    #[inline(never)]
    fn unpredicted_key(
        &mut self,
        start: usize,
        from: (Id, Position),
        parent: Option<&'p Needs>,
    ) -> Option<Next<'p, 'a>> {
        let text = self.text;
        let quote = match from.1 {
            Position::Inside => skip_space(text, start + 1),
            Position::After => match skip_space(text, start) {
                comma if byte(text, comma) == b',' => skip_space(text, comma + 1),
                brace if byte(text, brace) == b'}' => return Some(Next::End(brace + 1)),
                other => return self.check(Err((other, "',' or '}'"))),
            },
        };
        match (byte(text, quote), from.1) {
            (b'"', _) => {}
            (b'}', Position::Inside) => return Some(Next::End(quote + 1)),
            _ => return self.check(Err((quote, "a field name in double quotes"))),
        }
        let (name, name_end) = self.check(scalar::string(text, quote + 1, self.arena))?;
        let colon = skip_space(text, name_end);
        if byte(text, colon) != b':' {
            return self.check(Err((colon, "':' after the field name")));
        }
        let value_at = skip_space(text, colon + 1);
        let needs = parent.and_then(|parent| {
            let inner = || Some(&parent.fields().iter().find(|(other, _)| same_bytes(other, name))?.1);
            // One address for every whole value lets them share their keys.
            if parent.is_whole() {
                Some(&WHOLE)
            } else {
                inner().map(|inner| if inner.is_whole() { &WHOLE } else { inner })
            }
        });
        if name.len() != name_end - quote - 2 {
            if name.contains(&0) {
                self.fault = Some(anyhow!("a field name cannot hold a zero byte"));
                return None;
            }
            return Some(Next::Field { id: super::keys::UNKNOWN, name, needs, value_at });
        }
        let id = self.keys.learn(from, parent, (Window::at(text, start), &text[start..value_at]), |key| {
            (key.name_start, key.name_size, key.needs) = ((quote + 1 - start) as u8, name.len() as u8, needs);
        });
        Some(Next::Field { id, name, needs, value_at })
    }
}
