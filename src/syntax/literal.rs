//! Strings, arrays and documents in a script.

use anyhow::Result;

use super::argument;
use super::lexer::{Dialect, fault};
use super::script::Parser;
use crate::base::error::Mark;
use crate::value::extended::binary_of;
use crate::value::{Field, Spec, Value, join};

impl Parser<'_> {
    /// A string with any Python prefix, if one comes next.
    pub fn string(&mut self) -> Result<Option<Spec>> {
        let start = self.lexer.ahead();
        let mut pieces = Vec::new();
        loop {
            let (prefix, is_raw) = match self.lexer.ahead() {
                [b'"' | b'\'' | b'`', ..] => (0, false),
                [prefix @ (b'r' | b'R' | b'u' | b'b'), b'"' | b'\'', ..] => (1, prefix.eq_ignore_ascii_case(&b'r')),
                _ => break,
            };
            // Python joins strings that touch. Anywhere but in round brackets, a comma is more likely forgotten.
            if !pieces.is_empty()
                && !self.lexer.text[..self.lexer.text.len() - start.len()].trim_ascii_end().ends_with(b"(")
            {
                break;
            }
            self.lexer.at += prefix;
            pieces.push(self.lexer.string(is_raw)?);
        }
        let text = match pieces[..] {
            [] => return Ok(None),
            [only] => only,
            _ => join(&pieces, self.arena),
        };
        if start[0] == b'b' {
            let bytes = str::from_utf8(text)?.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>().at(start)?;
            return Ok(Some(binary_of(0, &bytes, self.arena)));
        }
        self.source.note(text, start);
        Ok(Some(Value::String(text)))
    }

    pub fn array(&mut self) -> Result<Spec> {
        let (mut items, mut is_first) = (Vec::new(), true);
        self.open()?;
        while self.lexer.next_item("]", std::mem::take(&mut is_first))? {
            let place = self.lexer.ahead();
            if self.lexer.eat("...") || self.lexer.eat("*") {
                let more = argument::open(self.value()?, self.arena)?;
                items.extend(more.as_array().ok_or_else(|| more.expected("an array")).at(place)?);
            } else {
                items.push(self.value()?);
            }
        }
        Ok(Value::array(items, self.arena))
    }

    pub fn document(&mut self) -> Result<Spec> {
        let (start, mut fields, mut is_first) = (self.lexer.rest(), Vec::new(), true);
        self.open()?;
        while self.lexer.next_item("}", std::mem::take(&mut is_first))? {
            let place = self.lexer.ahead();
            if self.lexer.eat("...") || self.lexer.eat("**") {
                let more = self.value()?;
                fields.extend(self.evaluation.fields_of(more).at(place)?);
            } else {
                fields.push(self.field()?);
            }
        }
        self.evaluation.document(fields).at(start)
    }

    fn open(&mut self) -> Result<()> {
        self.deepest = self.deepest.max(self.lexer.depth + 1);
        self.lexer.open()
    }

    fn field(&mut self) -> Result<Field<'static>> {
        let start = self.lexer.rest();
        let key = if self.lexer.dialect == Dialect::Python || start.starts_with(b"\"") || start.starts_with(b"'") {
            self.value()?
        } else if let Some(key) = self.string()? {
            key
        } else if start.starts_with(b"[") {
            let key = self.array()?;
            key.as_array().filter(|items| items.len() == 1).map_or(key, |items| items.get(0))
        } else {
            let name = self.lexer.dotted_name();
            if start.starts_with(b":") {
                return Err(fault(start, "a name is missing; if the shell took it for a $variable, use single quotes"));
            } else if name.is_empty() {
                return Err(self.lexer.unexpected("a field name"));
            }
            if let [b',' | b'}', ..] = self.lexer.ahead()
                && let Some(term) = self.variable(name)?
            {
                return Ok(Field { name, value: term.value(name)? });
            }
            Value::String(name)
        };
        let name = self.evaluation.name_of(key).at(start)?;
        self.lexer.expect(":")?;
        Ok(Field { name, value: self.value()? })
    }
}
