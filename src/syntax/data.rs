//! Documents as mongo, mongosh and Robo 3T print them. Nothing is computed, and all memory is the arena's.

use anyhow::{Error, Result};
use bstr::ByteSlice;

use super::lexer::{Dialect, Lexer, check_field_name, fault};
use super::{Truncated, constructor};
use crate::base::error::Mark;
use crate::value::extended::{self, Setting};
use crate::value::{Arena, ArenaVec, Document, Field, Value};

/// One document of data in shell syntax, with which `text` begins, and the number of bytes it takes.
///
/// An error's [`At`](crate::base::error::At) is an address in `text`, unless it is about a string with escapes.
pub fn document<'a>(text: &'a [u8], arena: &'a Arena) -> Result<(Document<'a>, usize)> {
    let mut lexer = Lexer::new(text, Dialect::Data, arena);
    let value = if lexer.ahead().starts_with(b"{") { lexer.fields() } else { Err(lexer.unexpected("a document")) };
    match value {
        Ok(Value::Document(document)) => Ok((document, lexer.at)),
        Ok(other) => Err(other.expected("a document")).at(text),
        Err(error) if may_go_on(lexer.rest()) => Err(error.context(Truncated)),
        Err(error) => Err(error),
    }
}

/// Whether the text at which parsing failed could be the start of something valid.
fn may_go_on(rest: &[u8]) -> bool {
    let is_cut_character = || str::from_utf8(rest).is_err_and(|e| e.valid_up_to() == 0 && e.error_len().is_none());
    matches!(rest, [] | [b'/' | b'.'] | [b'/', b'*', ..]) || rest.len() < 4 && is_cut_character()
}

impl<'a> Lexer<'a> {
    fn datum(&mut self) -> Result<Value<'a>> {
        match self.ahead() {
            [b'{', ..] => self.fields(),
            rest if rest.starts_with(b"[Object]") || rest.starts_with(b"[Array]") => Err(elided(rest)),
            [b'[', ..] => self.items("]").map(Value::from),
            [b'"' | b'\'' | b'`', ..] => self.joined_string().map(Value::String),
            [b'/', ..] => self.regex(),
            rest @ [b'.', b'.', b'.', ..] => Err(elided(rest)),
            // Early versions of mongosh print a date bare.
            rest @ [b'0'..=b'9', _, _, _, b'-', _, _, b'-', ..] => {
                let date = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"-:.".contains(&byte));
                extended::date(date).map(Value::Date).at(rest)
            }
            // Old versions of mongoexport sign either infinity, and Robo 3T prints them as C does.
            [sign @ (b'-' | b'+'), b'I' | b'i' | b'n', ..] => {
                self.at += 1;
                let size = self.named().and_then(constructor::double)?;
                Ok(Value::Double(if *sign == b'-' && !size.is_nan() { -size } else { size }))
            }
            [b'+'] => {
                self.at += 1;
                Err(self.unexpected("a value"))
            }
            [b'-' | b'0'..=b'9', ..] => self.number(),
            _ => self.named(),
        }
    }

    fn fields(&mut self) -> Result<Value<'a>> {
        let (start, mut fields) = (self.rest(), ArenaVec::new_in(self.arena));
        self.open()?;
        while self.next_item("}", fields.is_empty())? {
            let name = match self.ahead() {
                [b'"' | b'\'' | b'`', ..] => check_field_name(self.string(false)?)?,
                _ => {
                    Some(self.name()).filter(|name| !name.is_empty()).ok_or_else(|| self.unexpected("a field name"))?
                }
            };
            self.expect(":")?;
            fields.push(Field { name, value: self.datum()? });
        }
        extended::interpret(fields.into_bump_slice(), Setting::Data, self.arena).at(start)
    }

    fn items(&mut self, close: &str) -> Result<ArenaVec<'a, Value<'a>>> {
        let mut items = ArenaVec::new_in(self.arena);
        self.open()?;
        while self.next_item(close, items.is_empty())? {
            items.push(self.datum()?);
        }
        Ok(items)
    }

    /// mongosh breaks a long string after each line end, and joins the pieces with `+`.
    fn joined_string(&mut self) -> Result<&'a [u8]> {
        let mut text = self.string(false)?;
        if self.ahead().starts_with(b"+") {
            let mut joined = ArenaVec::from_iter_in(text.iter().copied(), self.arena);
            while self.eat("+") {
                let [b'"' | b'\'' | b'`', ..] = self.ahead() else { return Err(self.unexpected("a string")) };
                joined.extend_from_slice_copy(self.string(false)?);
            }
            text = joined.into_bump_slice();
        }
        if self.rest().starts_with(b"...") { Err(elided(self.rest())) } else { Ok(text) }
    }

    fn named(&mut self) -> Result<Value<'a>> {
        let name = match self.dotted_name() {
            b"new" => self.dotted_name(),
            name => name,
        };
        if name.is_empty() {
            return Err(self.unexpected("a value"));
        }
        let unknown = || fault(name, format!("expected a value, found the word {:?}", name.as_bstr()));
        if !self.ahead().starts_with(b"(") {
            let name = match name {
                b"inf" => b"Infinity",
                b"nan" => &b"NaN"[..],
                _ => name,
            };
            return constructor::constant(name).ok_or_else(unknown);
        }
        let build = constructor::find(constructor::TYPES, name).ok_or_else(unknown)?;
        let args = self.items(")")?.into_bump_slice();
        constructor::Call { name, args, keywords: Document::EMPTY, arena: self.arena }.run(build)
    }
}

#[cold]
fn elided(place: &[u8]) -> Error {
    fault(place, "mongosh left data out here when it printed this: print with EJSON.stringify(), or use mongoexport")
}
