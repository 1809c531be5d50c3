//! What Mongoose does to a query before a driver sends it, as far as that can be told without a schema.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::argument::{self, Argument};
use super::driver::Evaluation;
use super::lexer::fault;
use crate::value::{Field, Spec, Value, extended};

/// The collection that Mongoose gives a model by default, for regular nouns and a few others.
pub fn collection_of(model: &str) -> String {
    let name = model.strip_suffix("Model").unwrap_or(model).to_lowercase();
    let endings = [("person", "people"), ("child", "children"), ("status", "status"), ("ss", "sses"), ("s", "s")];
    let more =
        [("x", "xes"), ("ch", "ches"), ("sh", "shes"), ("ay", "ays"), ("ey", "eys"), ("oy", "oys"), ("y", "ies")];
    let plural = |(one, many): (&str, &str)| Some(format!("{}{many}", name.strip_suffix(one)?));
    endings.into_iter().chain(more).find_map(plural).unwrap_or_else(|| format!("{name}s"))
}

impl Evaluation {
    /// `fields` are those of the command for a call of `method`.
    pub fn as_mongoose_sends(&self, method: &[u8], fields: &mut [Field<'static>]) -> Result<()> {
        for field in fields.iter_mut().filter(|field| matches!(field.name, b"filter" | b"query")) {
            let filter =
                if method == b"findById" { Value::document([("_id", field.value)], self.arena) } else { field.value };
            field.value = self.cast(filter, false)?;
        }
        Ok(())
    }

    /// A schema turns text in a filter into the type of its field. Only that of `_id` is known.
    fn cast(&self, spec: Spec, is_id: bool) -> Result<Spec> {
        if let Some(argument) = Argument::of(spec) {
            return Ok(argument.mark(self.cast(argument.value, is_id)?, self.arena));
        }
        let Value::String(text) = spec else {
            return argument::map(spec, self.arena, |name, value| match name {
                b"$expr" | b"$regex" => Ok(value),
                [] | [b'$', ..] => self.cast(value, is_id),
                _ => self.cast(value, name == b"_id"),
            });
        };
        let constructor = match extended::object_id(text) {
            Ok(id) if is_id => return Ok(Value::ObjectId(id)),
            Ok(_) => "ObjectId",
            Err(_) if text.contains(&b'-') && extended::date(text).is_ok() => "new Date",
            Err(_) => return Ok(spec),
        };
        let advice = format!("write {constructor}(…), or query db.NAME if the field holds text");
        Err(fault(text, format!("Mongoose casts {spec} by a schema that dumpq does not apply: {advice}")))
    }

    /// A sort order or a projection in the form `"a -b"`.
    pub fn listed_fields(&self, option: &[u8], list: Spec) -> Result<Vec<Field<'static>>> {
        let field = |word: &'static [u8]| {
            ensure!(!word.starts_with(b"+"), "{} needs a schema, which dumpq does not apply", word.as_bstr());
            let opposite = Value::Int(if option == b"sort" { -1 } else { 0 });
            Ok(word
                .strip_prefix(b"-")
                .map_or(Field { name: word, value: Value::Int(1) }, |name| Field { name, value: opposite }))
        };
        self.name_of(list)?.fields().map(field).collect()
    }
}
