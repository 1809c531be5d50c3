//! Operators on documents.

mod reads;

use anyhow::{Result, ensure};

use super::array::{Members, array};
use super::{Expr, Operator};
use crate::lang::plan::Compiler;
use crate::value::{Arena, ArenaVec, Collation, Document, Field, Path, Spec, Value, named};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$mergeObjects",
        "Combines documents, of which the later ones win.",
        ("{$mergeObjects: [{a: 1, b: 2}, null, {a: 3}]}", "{a: 3, b: 2}"),
        |c, spec| Ok(merge(c, spec)?.merging(super::Merge::Documents)),
    ),
    Operator::new(
        "$getField",
        "Reads a field by its exact name, which may hold dots or start with $.",
        (r#"{$getField: "pages"}"#, "218"),
        |c, spec| get_field(c, spec).map(Expr::deferred),
    ),
    Operator::new(
        "$setField",
        "Sets a field by its exact name.",
        (r#"{$setField: {field: "price.usd", input: {}, value: 9}}"#, r#"{"price.usd": 9}"#),
        |c, spec| set_field(c, named(spec, ["field", "input", "value"])?).map(Expr::deferred),
    ),
    Operator::new(
        "$unsetField",
        "Removes a field by its exact name.",
        (r#"{$unsetField: {field: "a", input: {a: 1, b: 2}}}"#, "{b: 2}"),
        |c, spec| {
            named(spec, ["field", "input"])
                .and_then(|[name, input]| set_field(c, [name, input, Value::Missing]))
                .map(Expr::deferred)
        },
    ),
    Operator::new(
        "$objectToArray",
        "Turns a document into an array of {k, v} pairs.",
        (r#"{$objectToArray: {n: "$pages"}}"#, r#"[{k: "n", v: 218}]"#),
        |c, spec| Ok(Expr::strict(c.exactly(spec)?, to_pairs)),
    ),
    Operator::new(
        "$arrayToObject",
        "Turns an array of {k, v} or [name, value] pairs into a document.",
        (r#"{$arrayToObject: [[["$language", "$pages"]]]}"#, "{English: 218}"),
        |c, spec| Ok(Expr::strict(c.exactly(spec)?, from_pairs)),
    ),
];

fn document(value: Value<'_>) -> Result<Document<'_>> {
    value.as_document().ok_or_else(|| value.expected("a document"))
}

fn field_name(value: Value<'_>) -> Result<&[u8]> {
    value.as_bytes().ok_or_else(|| value.expected("a string as the field's name"))
}

fn new_field_name(value: Value<'_>) -> Result<&[u8]> {
    ensure!(!field_name(value)?.contains(&0), "a field name cannot hold a zero byte");
    field_name(value)
}

/// A document in which each name has its first place and its last value.
fn without_repeats<'a>(mut fields: ArenaVec<'a, Field<'a>>, arena: &'a Arena) -> Value<'a> {
    let names = arena.alloc_slice_fill_iter(fields.iter().map(|field| Value::String(field.name)));
    let members = Members::new(names, Collation::BINARY, arena);
    for (at, name) in members.items.iter().enumerate() {
        if let Some(first) = members.position(*name).filter(|first| *first < at) {
            fields[first].value = std::mem::take(&mut fields[at].value);
        }
    }
    fields.retain(|field| !field.value.is_missing());
    fields.into()
}

fn merge(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::lazy(c.list(spec)?, |args, row| {
        let mut fields = ArenaVec::with_capacity_in(16, row.arena);
        let mut add = |part| match part {
            Value::Missing | Value::Null | Value::Undefined => Ok(()),
            _ => document(part).map(|part| fields.extend(part)),
        };
        for arg in args {
            match arg.eval(row)? {
                Value::Array(parts) if args.len() == 1 => parts.iter().try_for_each(&mut add)?,
                part => add(part)?,
            }
        }
        Ok(without_repeats(fields, row.arena))
    }))
}

fn get_field(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let is_named = |fields: Document| fields.iter().next().is_none_or(|first| !first.name.starts_with(b"$"));
    let [name, input] = match spec {
        Value::Document(fields) if is_named(fields) => c.named(spec, ["field", "input"])?,
        _ => [c.expr(spec)?, c.current_field(Path::default())],
    };
    let input = match (name.constant().and_then(Value::as_bytes), input) {
        (Some(name), Expr::Field(path)) if path.0.is_empty() => return Ok(Expr::Field(Path(vec![name]))),
        (Some(name), input) => input.read_only_at(vec![Path(vec![name])]),
        (None, input) => input,
    };
    Ok(Expr::strict([name, input], |[name, input], _| {
        let name = field_name(name)?;
        Ok(match input {
            Value::Document(document) => document.get(name),
            Value::Null | Value::Undefined => Value::Null,
            _ => Value::Missing,
        })
    }))
}

fn set_field(c: &mut Compiler, [name, input, value]: [Spec; 3]) -> Result<Expr> {
    let is_literal = match name {
        Value::String(text) => !text.starts_with(b"$"),
        Value::Document(call) => call.iter().all(|field| matches!(field.name, b"$literal" | b"$const")),
        _ => false,
    };
    let constant = c.expr(name)?.constant().filter(|_| is_literal);
    let name =
        new_field_name(constant.ok_or_else(|| name.expected("a plain string or a $literal as the field's name"))?)?;
    Ok(Expr::lazy([c.expr(input)?, c.optional(value)?], move |args, row| match args[0].eval(row)? {
        input if input.is_nullish() => Ok(Value::Null),
        input => Ok(document(input)?.with(name, args[1].eval(row)?, row.arena).into()),
    }))
}

fn to_pairs<'a>([input]: [Value<'a>; 1], arena: &'a Arena) -> Result<Value<'a>> {
    if input.is_nullish() {
        return Ok(Value::Null);
    }
    let pair = |Field { name, value }| Value::document([("k", Value::String(name)), ("v", value)], arena);
    Ok(Value::array(document(input)?.iter().map(pair), arena))
}

fn from_pairs<'a>([input]: [Value<'a>; 1], arena: &'a Arena) -> Result<Value<'a>> {
    if input.is_nullish() {
        return Ok(Value::Null);
    }
    let pairs = array(input)?;
    // The first pair sets the form for all.
    let are_arrays = pairs.get(0).as_array().is_some();
    let mut fields = ArenaVec::with_capacity_in(pairs.len(), arena);
    for pair in pairs {
        let (name, value) = match pair {
            Value::Array(pair) if are_arrays && pair.len() == 2 => (pair.get(0), pair.get(1)),
            Value::Document(pair) if !are_arrays && pair.len() == 2 => (pair.get("k"), pair.get("v")),
            _ => (Value::Missing, Value::Missing),
        };
        let form = if are_arrays { "a pair [name, value]" } else { "a pair {k: name, v: value}" };
        ensure!(!name.is_missing() && !value.is_missing(), pair.expected(form));
        fields.push(Field { name: new_field_name(name)?, value });
    }
    Ok(without_repeats(fields, arena))
}
