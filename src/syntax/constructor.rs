//! `ObjectId("…")` and its kin, under the names that the shells and drivers give them.

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use bstr::ByteSlice;

use super::{date, lexer};
use crate::base::error::Mark;
use crate::value::extended::{self, binary_of};
use crate::value::{Arena, CodeWithScope, DbPointer, Decimal, Document, Value, join, named};

pub struct Call<'a> {
    pub name: &'a [u8],
    pub args: &'a [Value<'a>],
    /// Python's `name=value` arguments.
    pub keywords: Document<'a>,
    pub arena: &'a Arena,
}

pub type Build = for<'a> fn(&Call<'a>) -> Result<Value<'a>>;
pub type Functions = &'static [(&'static [&'static str], Build)];

pub const TYPES: Functions = &[
    (&["ObjectId", "ObjectID", "ObjectId.createFromHexString"], |call| {
        Ok(Value::ObjectId(match call.only()? {
            Value::ObjectId(id) => id,
            hex => extended::object_id(text(hex)?)?,
        }))
    }),
    (&["ISODate", "Date"], |call| date::javascript(call).map(Value::Date)),
    (&["NumberLong", "Long", "Int64", "Long.fromString", "Long.fromNumber", "BigInt"], |call| {
        whole(call.only()?).map(Value::Long)
    }),
    (&["NumberInt", "Int32"], |call| {
        let n = call.only()?;
        whole(n)?.try_into().map(Value::Int).map_err(|_| n.expected("a number that fits 32 bits"))
    }),
    (&["NumberDecimal", "Decimal128", "Decimal128.fromString", "Decimal"], decimal),
    (&["Double", "float", "parseFloat"], |call| double(call.only()?).map(Value::Double)),
    (&["UUID", "Binary.from_uuid"], |call| match call.only()? {
        uuid @ Value::Binary(_) => Ok(uuid),
        uuid => extended::uuid(text(uuid)?, call.arena),
    }),
    (&["LUUID", "PYUUID"], |call| legacy_uuid(call, &[])),
    (&["JUUID"], |call| legacy_uuid(call, &[8, 8])),
    (&["NUUID", "CSUUID"], |call| legacy_uuid(call, &[4, 2, 2])),
    (&["BinData"], |call| call.bind(["subtype", "data"]).and_then(|[kind, data]| binary(call, kind, &base64(data)?))),
    (&["HexData"], |call| call.bind(["subtype", "data"]).and_then(|[kind, data]| binary(call, kind, &hex(data)?))),
    (&["MD5"], |call| Ok(binary_of(5, &hex(call.only()?)?, call.arena))),
    (&["Binary.createFromBase64"], |call| encoded_binary(call, base64)),
    (&["Binary.createFromHexString"], |call| encoded_binary(call, hex)),
    (&["Binary"], |call| encoded_binary(call, bytes)),
    (&["Buffer.from"], buffer),
    (&["Binary.fromInt8Array"], |call| vector(call, 0x03)),
    (&["Binary.fromFloat32Array"], |call| vector(call, 0x27)),
    (&["Binary.fromPackedBits"], |call| vector(call, 0x10)),
    (&["Int8Array", "Uint8Array", "Float32Array"], |call| call.only()),
    (&["Timestamp"], timestamp),
    (&["MinKey"], |call| call.bind([]).map(|[]| Value::MinKey)),
    (&["MaxKey"], |call| call.bind([]).map(|[]| Value::MaxKey)),
    (&["RegExp", "BSONRegExp", "Regex"], regex),
    (&["Code"], |call| match call.bind(["code", "scope?"])? {
        [code, Value::Document(scope)] => Ok(Value::CodeWithScope(CodeWithScope::new(text(code)?, scope, call.arena))),
        [code, Value::Missing] => text(code).map(Value::Code),
        [_, scope] => Err(scope.expected("a document")),
    }),
    (&["BSONSymbol", "Symbol"], |call| text(call.only()?).map(Value::Symbol)),
    (&["DBRef"], |call| {
        let [collection, id, db] = call.bind(["collection", "id", "database?"])?;
        let db = if db.is_nullish() { Value::Missing } else { db };
        Ok(Value::document([("$ref", collection), ("$id", id), ("$db", db)], call.arena))
    }),
    (&["DBPointer"], |call| match call.bind(["namespace", "id"])? {
        [namespace, Value::ObjectId(id)] => Ok(Value::DbPointer(DbPointer::new(text(namespace)?, id, call.arena))),
        [_, id] => Err(id.expected("an ObjectId")),
    }),
];

pub fn find(functions: Functions, name: &[u8]) -> Option<Build> {
    functions.iter().find(|(names, _)| names.iter().any(|known| known.as_bytes() == name)).map(|(_, build)| *build)
}

pub fn constant(name: &[u8]) -> Option<Value<'static>> {
    Some(match name {
        b"true" => Value::Bool(true),
        b"false" => Value::Bool(false),
        b"null" => Value::Null,
        b"undefined" => Value::Undefined,
        b"NaN" | b"nan.0" => Value::Double(f64::NAN),
        b"Infinity" | b"inf.0" => Value::Double(f64::INFINITY),
        b"MinKey" => Value::MinKey,
        b"MaxKey" => Value::MaxKey,
        _ => return None,
    })
}

impl<'a> Call<'a> {
    pub fn run(&self, build: Build) -> Result<Value<'a>> {
        build(self).with_context(|| format!("{}()", self.name.as_bstr())).at(self.name)
    }

    /// The arguments, by position or keyword. A name that ends in `?` may be left out, and is then missing.
    pub fn bind<const N: usize>(&self, names: [&'static str; N]) -> Result<[Value<'a>; N]> {
        ensure!(self.args.len() <= N, "too many arguments: it takes {N}");
        let positional = names.iter().zip(self.args).map(|(name, arg)| (name.trim_end_matches('?').as_bytes(), *arg));
        let keywords = self.keywords.iter().map(|field| (field.name, field.value));
        named(Value::document(positional.chain(keywords), self.arena), names)
    }

    pub fn only(&self) -> Result<Value<'a>> {
        match self.args {
            [only] if self.keywords.is_empty() => Ok(*only),
            _ => bail!("expected one argument"),
        }
    }
}

pub fn text(value: Value<'_>) -> Result<&[u8]> {
    match value {
        Value::String(text) | Value::Code(text) => Ok(text),
        _ => Err(value.expected("a string")),
    }
}

/// A number, or text that spells one.
pub fn number(value: Value<'_>) -> Result<Value<'_>> {
    let number = value.as_str().map_or(Some(value), |text| lexer::decimal_number(text.trim()));
    number.filter(|number| number.is_number()).ok_or_else(|| value.expected("a number"))
}

pub fn double(value: Value) -> Result<f64> {
    number(value)?.as_f64().ok_or_else(|| value.expected("a number"))
}

/// A number without its fraction.
pub fn whole(value: Value) -> Result<i64> {
    let whole = match number(value)? {
        // Whole numbers just below the range round to its end.
        Value::Double(x) => Value::Double(x.trunc()).as_i64().filter(|n| *n != i64::MIN),
        exact => exact.as_i64(),
    };
    whole.ok_or_else(|| value.expected("a number that fits 64 bits"))
}

fn decimal<'a>(call: &Call<'a>) -> Result<Value<'a>> {
    let value = call.only()?;
    let decimal = match value {
        Value::Int(n) => Some(Decimal::from_i64(n.into())),
        Value::Long(n) => Some(Decimal::from_i64(n)),
        Value::Double(x) => Decimal::parse(&format!("{x:?}")),
        _ => value.as_str().and_then(Decimal::parse),
    };
    decimal.map(Value::Decimal).ok_or_else(|| value.expected("a decimal number of up to 34 digits"))
}

/// Old drivers stored a UUID with some runs of its bytes reversed.
fn legacy_uuid<'a>(call: &Call<'a>, reversed_runs: &[usize]) -> Result<Value<'a>> {
    let (mut bytes, mut at) = (bytes(extended::uuid(text(call.only()?)?, call.arena)?)?, 0);
    for length in reversed_runs {
        bytes[at..at + length].reverse();
        at += length;
    }
    Ok(binary_of(3, &bytes, call.arena))
}

fn base64(value: Value) -> Result<Vec<u8>> {
    BASE64.decode(text(value)?).map_err(|_| value.expected("base64 text"))
}

fn hex(value: Value) -> Result<Vec<u8>> {
    hex::decode(text(value)?).map_err(|_| value.expected("hexadecimal text"))
}

fn bytes(value: Value) -> Result<Vec<u8>> {
    if let Value::Binary(binary) = value { Ok(binary.data().to_vec()) } else { text(value).map(Vec::from) }
}

fn byte(value: Value) -> Result<u8> {
    let byte = if value.is_missing() { Ok(0) } else { whole(value)?.try_into() };
    byte.map_err(|_| value.expected("a number from 0 to 255"))
}

fn binary<'a>(call: &Call<'a>, subtype: Value, data: &[u8]) -> Result<Value<'a>> {
    Ok(binary_of(byte(subtype)?, data, call.arena))
}

fn encoded_binary<'a>(call: &Call<'a>, decode: fn(Value) -> Result<Vec<u8>>) -> Result<Value<'a>> {
    let [data, subtype] = call.bind(["data", "subtype?"])?;
    binary(call, subtype, &decode(data)?)
}

fn buffer<'a>(call: &Call<'a>) -> Result<Value<'a>> {
    let data = match call.bind(["data", "encoding?"])? {
        [data, Value::String(b"hex")] => hex(data),
        [data, Value::String(b"base64")] => base64(data),
        [data, Value::Missing | Value::String(b"utf8" | b"utf-8")] => bytes(data),
        [_, encoding] => Err(encoding.expected("hex, base64 or utf8")),
    };
    Ok(binary_of(0, &data?, call.arena))
}

/// Binary subtype 9: the type of the elements, the number of unused bits, and the elements.
fn vector<'a>(call: &Call<'a>, element_type: u8) -> Result<Value<'a>> {
    let [items, padding] = call.bind(["items", "padding?"])?;
    let mut data = vec![element_type, byte(padding)?];
    for item in items.as_array().ok_or_else(|| items.expected("an array"))? {
        match element_type {
            0x27 => data.extend((double(item)? as f32).to_le_bytes()),
            0x03 => data.extend(i8::try_from(whole(item)?)?.to_le_bytes()),
            _ => data.push(byte(item)?),
        }
    }
    Ok(binary_of(9, &data, call.arena))
}

fn timestamp<'a>(call: &Call<'a>) -> Result<Value<'a>> {
    let [seconds, increment] = match call.args {
        [pair @ Value::Document(_)] => named(*pair, ["t", "i"])?,
        _ => call.bind(["time", "inc"])?,
    };
    let half = |n: Value| u32::try_from(whole(n)?).map(u64::from).map_err(|_| n.expected("a number of 32 bits"));
    Ok(Value::Timestamp(half(seconds)? << 32 | half(increment)?))
}

pub fn regex<'a>(call: &Call<'a>) -> Result<Value<'a>> {
    let (pattern, flags) = match call.bind(["pattern", "flags?"])? {
        [regex @ Value::Regex(_), Value::Missing] => return Ok(regex),
        [Value::Regex(regex), flags] => (regex.pattern(), flags),
        [pattern, flags] => (text(pattern)?, flags),
    };
    let flags = match flags {
        Value::Missing => &[][..],
        // The bits of Python's re.I, re.L and so on.
        Value::Int(bits) => {
            let letters = b"ilmsux".chunks(1).enumerate().filter(|(bit, _)| bits & 2 << bit != 0);
            join(&letters.map(|(_, letter)| letter).collect::<Vec<_>>(), call.arena)
        }
        _ => text(flags)?,
    };
    lexer::regex(pattern, flags, call.arena)
}
