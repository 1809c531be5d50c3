//! Extended JSON: the documents, such as `{"$oid": "…"}`, that stand for other types.

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use bstr::ByteSlice;

use super::calendar::{CYCLE, DAY, Day};
use super::{Arena, Binary, CodeWithScope, DbPointer, Decimal, Document, Field, Regex, Value, View};

/// Whether `{"$regex": …, "$options": …}` is the old spelling of a regular expression or the query operator.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Data,
    Pipeline,
}

/// What a parsed JSON object stands for. Its fields have been through this already.
#[inline]
pub fn interpret<'a>(fields: &'a [Field<'a>], setting: Setting, arena: &'a Arena) -> Result<Value<'a>> {
    match fields {
        [first, ..] if first.name.first() == Some(&b'$') => {
            unwrap(fields, setting, arena).with_context(|| format!("bad {}", first.name.as_bstr()))
        }
        _ => Ok(Document::new(fields).into()),
    }
}

/// As [`interpret`], for a document that has been built already.
#[inline]
pub fn interpret_in_place<'a>(value: &mut Value<'a>, setting: Setting, arena: &'a Arena) -> Result<()> {
    if let Value::Document(document) = value
        && let View::Built(fields) = document.view()
    {
        *value = interpret(fields, setting, arena)?;
    }
    Ok(())
}

fn unwrap<'a>(fields: &'a [Field<'a>], setting: Setting, arena: &'a Arena) -> Result<Value<'a>> {
    let document = Document::new(fields);
    let Field { name, value } = fields[0];
    let has = |a: &str, b: &str| fields.len() == 2 && !document.get(a).is_missing() && !document.get(b).is_missing();
    let wrapped = match name {
        b"$oid" => Value::ObjectId(object_id(text(value)?)?),
        b"$date" => Value::Date(match value {
            Value::String(text) => date(text)?,
            _ => value.as_i64().ok_or_else(|| value.expected("ISO 8601 text or milliseconds"))?,
        }),
        b"$numberInt" => Value::Int(parse(value, "a 32-bit integer as text", |text| text.parse().ok())?),
        b"$numberLong" => Value::Long(parse(value, "a 64-bit integer as text", |text| text.parse().ok())?),
        b"$numberDouble" => Value::Double(parse(value, "a number as text", |text| fast_float2::parse(text).ok())?),
        b"$numberDecimal" => Value::Decimal(parse(value, "the text of a decimal that fits 128 bits", Decimal::parse)?),
        b"$binary" | b"$type" if has("$binary", "$type") => {
            return binary(document.get("$binary"), document.get("$type"), arena);
        }
        b"$binary" => {
            let [data, subtype] = members(value, ["base64", "subType"])?;
            binary(data, subtype, arena)?
        }
        b"$uuid" => uuid(text(value)?, arena)?,
        b"$timestamp" => {
            let half = |n: Value| n.as_i64().and_then(|n| u32::try_from(n).ok()).ok_or_else(|| n.expected("32 bits"));
            let [seconds, increment] = members(value, ["t", "i"])?;
            Value::Timestamp(u64::from(half(seconds)?) << 32 | u64::from(half(increment)?))
        }
        b"$regularExpression" => {
            let [pattern, flags] = members(value, ["pattern", "options"])?;
            Value::Regex(Regex::new(text(pattern)?, text(flags)?, arena)?)
        }
        b"$regex" | b"$options" if setting == Setting::Data && has("$regex", "$options") => {
            return Ok(match (document.get("$regex"), document.get("$options")) {
                (Value::String(pattern), Value::String(flags)) => Value::Regex(Regex::new(pattern, flags, arena)?),
                _ => document.into(),
            });
        }
        b"$code" | b"$scope" if has("$code", "$scope") => {
            let scope = document.get("$scope");
            let scope = scope.as_document().ok_or_else(|| scope.expected("a document"))?;
            return Ok(Value::CodeWithScope(CodeWithScope::new(text(document.get("$code"))?, scope, arena)));
        }
        b"$code" => Value::Code(text(value)?),
        b"$symbol" => Value::Symbol(text(value)?),
        b"$dbPointer" => match members(value, ["$ref", "$id"])? {
            [Value::String(namespace), Value::ObjectId(id)] => Value::DbPointer(DbPointer::new(namespace, id, arena)),
            _ => return Err(value.expected("a namespace and an ObjectId")),
        },
        b"$minKey" if value.as_i64() == Some(1) => Value::MinKey,
        b"$maxKey" if value.as_i64() == Some(1) => Value::MaxKey,
        b"$minKey" | b"$maxKey" => return Err(value.expected("1")),
        b"$undefined" if matches!(value, Value::Bool(true)) => Value::Undefined,
        b"$undefined" => return Err(value.expected("true")),
        _ => return Ok(document.into()),
    };
    match fields.get(1) {
        Some(extra) => bail!("the field {:?} cannot stand beside it", extra.name.as_bstr()),
        None => Ok(wrapped),
    }
}

#[inline]
fn text(value: Value<'_>) -> Result<&[u8]> {
    value.as_bytes().ok_or_else(|| value.expected("a string"))
}

#[inline]
fn parse<T>(value: Value, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
    value.as_str().and_then(parse).ok_or_else(|| value.expected(what))
}

fn members<'a>(value: Value<'a>, names: [&str; 2]) -> Result<[Value<'a>; 2]> {
    let found = value.as_document().filter(|pair| pair.len() == 2).map(|pair| names.map(|name| pair.get(name)));
    let complete = found.filter(|pair| !pair.iter().any(|member| member.is_missing()));
    complete.ok_or_else(|| value.expected(&format!("a document of {} and {}", names[0], names[1])))
}

fn binary<'a>(data: Value, subtype: Value, arena: &'a Arena) -> Result<Value<'a>> {
    let subtype = parse(subtype, "a subtype in hexadecimal", |text| u8::from_str_radix(text, 16).ok())?;
    Ok(binary_of(subtype, &parse(data, "base64 text", |text| BASE64.decode(text).ok())?, arena))
}

/// Binary data as text formats spell it, which for the old subtype 2 is without its second length.
pub fn binary_of<'a>(subtype: u8, data: &[u8], arena: &'a Arena) -> Value<'a> {
    Value::Binary(match subtype {
        2 => Binary::new(subtype, &[&(data.len() as u32).to_le_bytes(), data].concat(), arena),
        _ => Binary::new(subtype, data, arena),
    })
}

#[inline]
pub fn object_id(text: &[u8]) -> Result<[u8; 12]> {
    let digit = |byte: u8| (byte & 15) + 9 * (byte >> 6);
    match <&[u8; 24]>::try_from(text) {
        // Without a branch per digit, the compiler turns both loops into vector code.
        Ok(hex) if hex.iter().fold(true, |valid, byte| valid & byte.is_ascii_hexdigit()) => {
            Ok(std::array::from_fn(|at| digit(hex[2 * at]) << 4 | digit(hex[2 * at + 1])))
        }
        _ => Err(Value::String(text).expected("24 hexadecimal digits")),
    }
}

pub fn uuid<'a>(text: &[u8], arena: &'a Arena) -> Result<Value<'a>> {
    let uuid = text.to_str().ok().and_then(|text| ::bson::Uuid::parse_str(text).ok());
    let uuid = uuid.ok_or_else(|| Value::String(text).expected("a UUID"))?;
    Ok(Value::Binary(Binary::new(4, &uuid.bytes(), arena)))
}

/// Milliseconds from ISO 8601 text. Without a zone it is UTC, and digits below a millisecond are dropped.
pub fn date(text: &[u8]) -> Result<i64> {
    let date = exported_date(text).or_else(|| date_in_range(text)).or_else(|| far_date(text));
    date.ok_or_else(|| Value::String(text).expected("a date such as 2024-03-01T09:00:00Z"))
}

/// The one form that exports have, which is read several times faster by the places of its digits.
#[inline(always)]
fn exported_date(text: &[u8]) -> Option<i64> {
    let (whole, [fraction @ .., b'Z']) = text.split_first_chunk::<19>()? else { return None };
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |n, digit| digit.is_ascii_digit().then(|| 10 * n + i64::from(digit - b'0')))
    };
    let millis = match *fraction {
        [] => 0,
        [b'.', a] => number(&[a, b'0', b'0'])?,
        [b'.', a, b] => number(&[a, b, b'0'])?,
        [b'.', a, b, c] => number(&[a, b, c])?,
        _ => return None,
    };
    let two = |at: usize| number(&whole[at..at + 2]);
    let (year, month, day) = (number(&whole[..4])?, two(5)?, two(8)?);
    let (hour, minute, second) = (two(11)?, two(14)?, two(17)?);
    let is_valid = [4, 7, 10, 13, 16].map(|at| whole[at]) == *b"--T::"
        && (hour < 24 && minute < 60 && second < 60)
        && jiff::civil::Date::new(year as i16, month as i8, day as i8).is_ok();
    is_valid.then(|| Day::new(year, month, day).0 * DAY + ((hour * 60 + minute) * 60 + second) * 1000 + millis)
}

/// A year of more than four digits, as JavaScript and Java write it, is read by way of one with the same calendar.
#[cold]
fn far_date(text: &[u8]) -> Option<i64> {
    let (digits, rest) = text.split_at(1 + text.get(1..)?.find_byte(b'-')?);
    let year = digits.to_str().ok()?.parse::<i32>().ok().filter(|year| !(0..10_000).contains(year))?;
    // Six digits without a sign are more likely a year and a month.
    (digits.len() == 5 || digits.len() > 5 && !digits[0].is_ascii_digit()).then_some(())?;
    let near = date_in_range(&[(2000 + year.rem_euclid(400)).to_string().as_bytes(), rest].concat())?;
    (i128::from(year.div_euclid(400) - 5) * i128::from(CYCLE * DAY) + i128::from(near)).try_into().ok()
}

#[inline]
fn date_in_range(text: &[u8]) -> Option<i64> {
    let pieces = jiff::fmt::temporal::Pieces::parse(text).ok()?;
    let (time, offset) = (pieces.time().unwrap_or_default(), pieces.to_numeric_offset());
    let days = pieces.date().duration_since(jiff::civil::date(1970, 1, 1)).as_secs();
    let clock = (i64::from(time.hour()) * 60 + i64::from(time.minute())) * 60 + i64::from(time.second());
    let seconds = days + clock - offset.map_or(0, |offset| i64::from(offset.seconds()));
    Some(seconds * 1000 + i64::from(time.millisecond()))
}
