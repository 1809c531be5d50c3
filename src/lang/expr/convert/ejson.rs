//! `$serializeEJSON` and `$deserializeEJSON`: Extended JSON's wrappers as ordinary documents.
//!
//! The server's dialect is its own. It spells some types unlike mongoexport, and reads less than an import does.

use anyhow::{Error, Result, bail, ensure};
use bstr::ByteSlice;

use super::binary::{Format, UUID, is_uuid, lower_hex};
use super::cast::{Converted, Options};
use super::numeric::{to_decimal, to_double};
use super::text::to_string;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::extended::{self, Setting};
use crate::value::{Arena, ArenaVec, Binary, DbPointer, Document, Field, Spec, Value, bson};

/// The dates that the relaxed form writes as text: from 1970 to the last second of the year 3000.
const TEXT_DATES: std::ops::Range<i64> = 0..32_535_215_999_000;

#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "$binary", "$code", "$date", "$dbPointer", "$maxKey", "$minKey", "$numberDecimal", "$numberDouble", "$numberInt",
    "$numberLong", "$oid", "$regularExpression", "$scope", "$symbol", "$timestamp", "$undefined", "$uuid",
];

pub fn compile_serialize(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::lazy(compiler.named(spec, ["input", "relaxed?", "onError?"])?, |args, row| {
        let relaxed = match args[1].eval(row)? {
            Value::Bool(relaxed) => relaxed,
            _ if args[1].is_absent() => true,
            other => return Err(other.expected("true or false for relaxed")),
        };
        match serialize(args[0].eval(row)?.or_null(), relaxed, 0, row.arena) {
            Err(_) if !args[2].is_absent() => args[2].eval(row),
            result => result.map_err(Error::from),
        }
    }))
}

pub fn compile_deserialize(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::lazy(compiler.named(spec, ["input", "onError?"])?, |args, row| {
        let input = args[0].eval(row)?;
        match if input.is_nullish() { Ok(Value::Null) } else { deserialize(input, 0, row.arena) } {
            Err(_) if !args[1].is_absent() => args[1].eval(row),
            result => result,
        }
    }))
}

/// A copy of a document or an array with each member changed. Anything else stays as it is.
fn map_members<'a, E>(
    value: Value<'a>,
    arena: &'a Arena,
    change: impl Fn(Value<'a>) -> Result<Value<'a>, E>,
) -> Result<Value<'a>, E> {
    Ok(match value {
        Value::Document(document) => {
            let mut fields = ArenaVec::from_iter_in(document, arena);
            fields.iter_mut().try_for_each(|field| change(field.value).map(|changed| field.value = changed))?;
            fields.into()
        }
        Value::Array(array) => {
            let mut items = ArenaVec::from_iter_in(array, arena);
            items.iter_mut().try_for_each(|item| change(*item).map(|changed| *item = changed))?;
            items.into()
        }
        _ => value,
    })
}

fn serialize<'a>(value: Value<'a>, relaxed: bool, depth: usize, arena: &'a Arena) -> Converted<Value<'a>> {
    bson::check_depth(depth + 2)?;
    let one = |name: &'static str, value| Value::document([(name, value)], arena);
    let two = |fields: [(&'static str, Value<'a>); 2]| Value::document(fields, arena);
    let text = |value| to_string(value, Options { format: Some(Format::Auto), ..Options::default() }, arena);
    let spelled = |name, value| text(value).map(|text| one(name, Value::String(text)));
    Ok(match value {
        Value::Int(_) | Value::Long(_) if relaxed => value,
        Value::Double(x) if relaxed && x.is_finite() => value,
        Value::Int(_) => spelled("$numberInt", value)?,
        Value::Long(_) => spelled("$numberLong", value)?,
        Value::Double(_) => spelled("$numberDouble", value)?,
        Value::Decimal(_) => spelled("$numberDecimal", value)?,
        Value::ObjectId(_) => spelled("$oid", value)?,
        Value::Symbol(_) => spelled("$symbol", value)?,
        Value::Code(_) => spelled("$code", value)?,
        Value::Date(millis) if relaxed && TEXT_DATES.contains(&millis) => spelled("$date", value)?,
        Value::Date(millis) => one("$date", spelled("$numberLong", Value::Long(millis))?),
        Value::Binary(binary) if is_uuid(binary) => spelled("$uuid", value)?,
        Value::Binary(binary) => {
            let subtype = &lower_hex(&[binary.subtype()], arena)[usize::from(binary.subtype() < 16)..];
            one("$binary", two([("base64", Value::String(text(value)?)), ("subType", Value::String(subtype))]))
        }
        Value::Timestamp(time) => {
            let [seconds, increment] = [time >> 32, time & 0xffff_ffff].map(|half| Value::Long(half as i64));
            one("$timestamp", two([("t", seconds), ("i", increment)]))
        }
        Value::Regex(regex) => {
            let [pattern, flags] = [regex.pattern(), regex.flags()].map(Value::String);
            one("$regularExpression", two([("pattern", pattern), ("options", flags)]))
        }
        Value::DbPointer(pointer) => {
            let [namespace, id] = [pointer.namespace(), lower_hex(&pointer.id(), arena)].map(Value::String);
            one("$dbPointer", two([("$ref", namespace), ("$id", id)]))
        }
        Value::CodeWithScope(code) => {
            let scope = serialize(code.scope().into(), false, depth + 1, arena)?;
            two([("$code", Value::String(code.code())), ("$scope", scope)])
        }
        Value::Undefined => one("$undefined", Value::Bool(true)),
        Value::MinKey => one("$minKey", Value::Int(1)),
        Value::MaxKey => one("$maxKey", Value::Int(1)),
        _ => map_members(value, arena, |member| serialize(member, relaxed, depth + 1, arena))?,
    })
}

fn deserialize<'a>(value: Value<'a>, depth: usize, arena: &'a Arena) -> Result<Value<'a>> {
    use Value::{Array, Bool, Double, Int, Long, Null, String};
    bson::check_depth(depth)?;
    let members = || map_members(value, arena, |member| deserialize(member, depth + 1, arena));
    let document = match value {
        Value::Document(document) => document,
        Null | Bool(_) | Int(_) | Long(_) | Double(_) | String(_) | Array(_) => return members(),
        _ => return Err(value.expected("only the types that JSON has")),
    };
    let is_wrapper = |field: &Field| WRAPPERS.iter().any(|name| name.as_bytes() == field.name);
    let Some(wrapper) = document.iter().find(|field| field.name.starts_with(b"$") && is_wrapper(field)) else {
        return members();
    };
    let is_code = matches!(wrapper.name, b"$code" | b"$scope") && !document.get("$code").is_missing();
    let allowed = if is_code && !document.get("$scope").is_missing() { 2 } else { 1 };
    ensure!(document.len() == allowed, "{} must be the only field of its document", wrapper.name.as_bstr());
    if let Some(unwrapped) = unwrap_own(wrapper, arena).map_err(|error| error.context(bad(wrapper)))? {
        return Ok(unwrapped);
    }
    let fields = ArenaVec::from_iter_in(members()?.as_document().unwrap_or(Document::EMPTY), arena);
    match extended::interpret(fields.into_bump_slice(), Setting::Pipeline, arena)? {
        Value::Document(_) => bail!("$scope needs $code beside it"),
        unwrapped => Ok(unwrapped),
    }
}

fn bad(wrapper: Field) -> String {
    format!("bad {} {}", wrapper.name.as_bstr(), wrapper.value)
}

/// Reads or refuses the wrappers on which the server differs from an import. The others give `None`.
fn unwrap_own<'a>(Field { name, value }: Field<'a>, arena: &'a Arena) -> Result<Option<Value<'a>>> {
    use Value::{Int, Long, String};
    let pair = |names: [&str; 2]| match value.as_document() {
        Some(document) if document.len() == 2 => names.map(|name| document.get(name)),
        _ => Default::default(),
    };
    Ok(Some(match (name, value) {
        (b"$numberDouble" | b"$numberDecimal", String(text)) => {
            let is_named = matches!(text, b"NaN" | b"Infinity" | b"-Infinity");
            ensure!(is_named || text.iter().any(u8::is_ascii_digit), "expected digits, NaN, Infinity or -Infinity");
            match name {
                b"$numberDouble" => Value::Double(to_double(value, Options::default())?),
                _ => Value::Decimal(to_decimal(value, Options::default())?),
            }
        }
        (b"$uuid", String(text)) => Value::Binary(Binary::new(UUID, Format::Uuid.decode(text, arena)?, arena)),
        (b"$binary", _) => {
            let [String(data), String(subtype)] = pair(["base64", "subType"]) else {
                bail!("expected the strings base64 and subType");
            };
            let subtype = u8::from_str_radix(subtype.to_str()?, 16)?;
            Value::Binary(Binary::new(subtype, Format::Base64.decode(data, arena)?, arena))
        }
        (b"$dbPointer", _) => match pair(["$ref", "$id"]) {
            [String(namespace), String(id)] => {
                Value::DbPointer(DbPointer::new(namespace, extended::object_id(id)?, arena))
            }
            _ => bail!("expected the strings $ref and $id"),
        },
        (b"$timestamp", _) => match pair(["t", "i"])
            .map(|half| half.as_i64().filter(|_| matches!(half, Int(_) | Long(_))))
        {
            [Some(seconds), Some(increment)] => Value::Timestamp((seconds as u64) << 32 | u64::from(increment as u32)),
            _ => bail!("expected the integers t and i"),
        },
        (b"$date", String(text)) if is_full_date(text) => return Ok(None),
        (b"$date", Value::Document(inner)) if !inner.get("$numberLong").is_missing() => return Ok(None),
        (b"$date", _) => bail!("expected a $numberLong, or text such as 2024-03-01T09:00:00Z from 1970 on"),
        (b"$minKey" | b"$maxKey", _) if !matches!(value, Int(_)) => bail!("expected the int 1"),
        _ => return Ok(None),
    }))
}

/// Whether ISO 8601 text is from 1970 on, with a time to at most the millisecond and a zone in full.
fn is_full_date(text: &[u8]) -> bool {
    let Some((clock, zone)) = text.get(11..).and_then(|time| Some(time.split_at(time.find_byteset("Z+-")?))) else {
        return false;
    };
    text >= &b"1970"[..] && text[10] == b'T' && (5..=12).contains(&clock.len()) && matches!(zone.len(), 1 | 5 | 6)
}
