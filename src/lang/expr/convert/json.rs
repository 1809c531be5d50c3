//! Documents and arrays to and from plain JSON text, which knows no wrappers.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::binary::Format;
use super::cast::{Converted, Failure, Options};
use super::text::to_string;
use crate::value::{Arena, ArenaVec, Field, Value, bson, check_size};

/// The types that JSON lacks are written as the strings they convert to.
pub fn write<'a>(value: Value<'a>, depth: usize, out: &mut ArenaVec<'a, u8>) -> Converted<()> {
    bson::check_depth(depth)?;
    let arena = out.bump();
    let text = || to_string(value, Options { format: Some(Format::Auto), ..Options::default() }, arena);
    match value {
        Value::Document(document) => {
            out.push(b'{');
            for (index, field) in document.iter().enumerate() {
                // MongoDB does not escape names.
                out.extend_from_slices_copy(&[if index == 0 { b"\"" } else { b",\"" }, field.name, b"\":"]);
                write(field.value, depth + 1, out)?;
            }
            out.push(b'}');
        }
        Value::Array(array) => {
            out.push(b'[');
            for (index, item) in array.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                write(item, depth + 1, out)?;
            }
            out.push(b']');
        }
        Value::Missing | Value::Undefined | Value::Null => out.extend_from_slice_copy(b"null"),
        Value::Bool(_) | Value::Int(_) | Value::Long(_) => out.extend_from_slice_copy(text()?),
        Value::Double(x) if x.is_finite() => out.extend_from_slice_copy(text()?),
        Value::Decimal(x) if x.is_finite() => out.extend_from_slice_copy(text()?),
        _ => write_quoted(text()?, out),
    }
    check_size(out.len())?;
    Ok(())
}

fn write_quoted(text: &[u8], out: &mut ArenaVec<u8>) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            8..=10 | 12 | 13 => out.extend([b'\\', b"btn fr"[usize::from(byte - 8)]]),
            ..0x20 | 0x7f => out.extend_from_slices_copy(&[b"\\u00", super::binary::lower_hex(&[byte], out.bump())]),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

pub fn parse<'a>(text: &'a [u8], arena: &'a Arena) -> Converted<Value<'a>> {
    // MongoDB's parser skips a byte order mark, and takes a zero byte for the end.
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut parser = serde_json::Deserializer::from_slice(&text[..memchr::memchr(0, text).unwrap_or(text.len())]);
    let parsed = Builder(arena).deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
    parsed.map_err(|error| Failure::Unfit(format!("it is not JSON: {error}").into()))
}

/// Builds values in the arena, straight from the parser.
#[derive(Clone, Copy)]
struct Builder<'a>(&'a Arena);

impl<'a> DeserializeSeed<'a> for Builder<'a> {
    type Value = Value<'a>;

    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> Result<Value<'a>, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Builder<'a> {
    type Value = Value<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value<'a>, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value<'a>, E> {
        Ok(Value::Bool(truth))
    }

    fn visit_i64<E>(self, n: i64) -> Result<Value<'a>, E> {
        Ok(Value::integer(n))
    }

    fn visit_u64<E>(self, n: u64) -> Result<Value<'a>, E> {
        Ok(n.try_into().map_or(Value::Double(n as f64), Value::integer))
    }

    fn visit_f64<E>(self, x: f64) -> Result<Value<'a>, E> {
        Ok(Value::Double(x))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Value<'a>, E> {
        Ok(text.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value<'a>, E> {
        Ok(Value::string(text, self.0))
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut source: S) -> Result<Value<'a>, S::Error> {
        let mut items = ArenaVec::new_in(self.0);
        while let Some(item) = source.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<M: MapAccess<'a>>(self, mut source: M) -> Result<Value<'a>, M::Error> {
        let mut fields = ArenaVec::new_in(self.0);
        while let Some((name, value)) = source.next_entry_seed(self, self)? {
            let name = name.as_bytes().filter(|name| !name.contains(&0));
            fields.push(Field { name: name.ok_or_else(|| de::Error::custom("a name holds a zero byte"))?, value });
        }
        merge_repeats(&mut fields);
        Ok(fields.into())
    }
}

/// A repeated name keeps its first place and its last value.
fn merge_repeats(fields: &mut ArenaVec<Field>) {
    let places = fields.bump().alloc_slice_fill_with(fields.len(), |at| (fields[at].name, at));
    places.sort_unstable();
    for same in places.chunk_by(|a, b| a.0 == b.0) {
        for &(_, repeat) in &same[1..] {
            fields[same[0].1].value = std::mem::take(&mut fields[repeat].value);
        }
    }
    fields.retain(|field| !field.value.is_missing());
}
