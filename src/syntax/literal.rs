//! Strings, arrays and documents in a script.

use anyhow::Result;
use hashbrown::HashMap;

use super::argument::{self, Argument, Place};
use super::constructor::Call;
use super::lexer::{Dialect, check_field_name, fault};
use super::script::Parser;
use crate::error::Mark;
use crate::value::extended::{Setting, binary_of, interpret};
use crate::value::{Document, Field, Spec, Value, join};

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
                fields.extend(self.fields_of(more).at(place)?);
            } else {
                fields.push(self.field()?);
            }
        }
        let fields = self.without_repeats(fields);
        let document = Document::new(fields).into();
        // Only a small document can be Extended JSON, as in `{$date: day}`.
        let argument = (fields.len() <= 2 && self.has_arguments()).then(|| Argument::within(document)).flatten();
        let Some(argument) = argument else { return interpret(fields, Setting::Pipeline, self.arena).at(start) };
        let plain = argument::resolve(document, Place::Data, self.arena)?.as_document().into_iter().flatten();
        Ok(
            match interpret(self.arena.alloc_slice_copy(&Vec::from_iter(plain)), Setting::Pipeline, self.arena)
                .at(start)?
            {
                Value::Document(_) => document,
                regex @ Value::Regex(_) => regex,
                value => argument.mark(value, self.arena),
            },
        )
    }

    fn open(&mut self) -> Result<()> {
        self.deepest = self.deepest.max(self.lexer.depth + 1);
        self.lexer.open()
    }

    fn field(&mut self) -> Result<Field<'static>> {
        let start = self.lexer.rest();
        let key = if let Some(key) = self.string()? {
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
            self.lexer.dialect = Dialect::JavaScript;
            if let [b',' | b'}', ..] = self.lexer.ahead()
                && let Some(term) = self.variable(name)?
            {
                return Ok(Field { name, value: term.value(name)? });
            }
            Value::String(name)
        };
        let name = self.name_of(key).at(start)?;
        self.lexer.expect(":")?;
        Ok(Field { name, value: self.value()? })
    }

    /// The name of a field, a collection or a database.
    pub fn name_of(&self, spec: Spec) -> Result<&'static [u8]> {
        let name = argument::resolve(spec, Place::Setting, self.arena)?;
        check_field_name(name.as_bytes().ok_or_else(|| name.expected("a name"))?)
    }

    pub fn fields_of(&self, spec: Spec) -> Result<Document<'static>> {
        argument::open(spec, self.arena)?.as_document().ok_or_else(|| spec.expected("a document"))
    }

    /// As in JavaScript and Python, a repeated name keeps its first place and its last value.
    pub fn without_repeats(&self, fields: Vec<Field<'static>>) -> &'static [Field<'static>] {
        let (mut places, mut kept) = (HashMap::new(), Vec::with_capacity(fields.len()));
        for field in fields {
            match *places.entry(field.name).or_insert(kept.len()) {
                at if at == kept.len() => kept.push(field),
                at => kept[at] = field,
            }
        }
        self.arena.alloc_slice_copy(&kept)
    }

    /// Python's `dict(…)` and `SON(…)`.
    pub fn dictionary(&self, call: &Call<'static>) -> Result<Spec> {
        let mut fields = Vec::new();
        for arg in call.args {
            fields.extend(self.pairs(*arg)?);
        }
        fields.extend(call.keywords);
        Ok(Document::new(self.without_repeats(fields)).into())
    }

    /// The fields of a document, or of a list of `(name, value)`, in which a lone name has the value 1.
    pub fn pairs(&self, spec: Spec) -> Result<Vec<Field<'static>>> {
        let Value::Array(pairs) = argument::open(spec, self.arena)? else {
            return self.fields_of(spec).map(Vec::from_iter);
        };
        let field = |pair| match argument::open(pair, self.arena)? {
            Value::Array(pair) if pair.len() == 2 => Ok(Field { name: self.name_of(pair.get(0))?, value: pair.get(1) }),
            _ => Ok(Field { name: self.name_of(pair)?, value: Value::Int(1) }),
        };
        pairs.iter().map(field).collect()
    }
}
