//! Documents and names out of the values of a script, which may be marked as arguments.

use anyhow::Result;
use hashbrown::HashMap;

use super::argument::{self, Argument, Use};
use super::constructor::Call;
use super::driver::Evaluation;
use super::lexer::check_field_name;
use crate::value::extended::{Setting, interpret};
use crate::value::{Document, Field, Spec, Value};

impl Evaluation {
    /// What braces around `fields` stand for: a document, or what Extended JSON makes of it.
    pub fn document(&self, fields: Vec<Field<'static>>) -> Result<Spec> {
        let fields = self.without_repeats(fields);
        let document = Document::new(fields).into();
        // Only a small document can be Extended JSON, as in `{$date: day}`.
        let argument = (fields.len() <= 2 && self.has_arguments).then(|| Argument::within(document)).flatten();
        let Some(argument) = argument else { return interpret(fields, Setting::Pipeline, self.arena) };
        let plain = argument::resolve(document, Use::Data, self.arena)?.as_document().into_iter().flatten();
        Ok(match interpret(self.arena.alloc_slice_copy(&Vec::from_iter(plain)), Setting::Pipeline, self.arena)? {
            Value::Document(_) => document,
            regex @ Value::Regex(_) => regex,
            value => argument.mark(value, self.arena),
        })
    }

    /// The name of a field, a collection or a database.
    pub fn name_of(&self, spec: Spec) -> Result<&'static [u8]> {
        let name = argument::resolve(spec, Use::Setting, self.arena)?;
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
