//! Values as BSON: reading them, and checking their framing.

mod elements;
mod tagged;
mod write;

use anyhow::{Result, anyhow, ensure};
use bstr::ByteSlice;

use elements::value_size;
pub use elements::{Elements, head, size_rule};
pub use tagged::{after_equal, equals_tagged, split_tagged, take_tagged, take_tagged_into};
pub use write::{size, write_document, write_item, write_lent, write_snugly, write_tagged, write_value};

use super::{Array, Binary, CodeWithScope, DbPointer, Decimal, Document, Field, MAX_DEPTH, Regex, Value};
use crate::base::bytes::same_bytes;

pub const EMPTY: &[u8] = &[5, 0, 0, 0, 0];
pub const DOCUMENT: u8 = 3;
pub const ARRAY: u8 = 4;

/// Each type's code, and the name that `$type` and `$convert` use.
#[rustfmt::skip]
pub const TYPES: &[(u8, &str)] = &[
    (1, "double"), (2, "string"), (3, "object"), (4, "array"), (5, "binData"), (6, "undefined"), (7, "objectId"),
    (8, "bool"), (9, "date"), (10, "null"), (11, "regex"), (12, "dbPointer"), (13, "javascript"), (14, "symbol"),
    (15, "javascriptWithScope"), (16, "int"), (17, "timestamp"), (18, "long"), (19, "decimal"),
    (127, "maxKey"), (255, "minKey"),
];

/// Zero for a missing value.
#[inline]
pub fn type_code(value: Value) -> u8 {
    match value {
        Value::Missing => 0,
        Value::Double(_) => 1,
        Value::String(_) => 2,
        Value::Document(_) => DOCUMENT,
        Value::Array(_) => ARRAY,
        Value::Binary(_) => 5,
        Value::Undefined => 6,
        Value::ObjectId(_) => 7,
        Value::Bool(_) => 8,
        Value::Date(_) => 9,
        Value::Null => 10,
        Value::Regex(_) => 11,
        Value::DbPointer(_) => 12,
        Value::Code(_) => 13,
        Value::Symbol(_) => 14,
        Value::CodeWithScope(_) => 15,
        Value::Int(_) => 16,
        Value::Timestamp(_) => 17,
        Value::Long(_) => 18,
        Value::Decimal(_) => 19,
        Value::MaxKey => 127,
        Value::MinKey => 255,
    }
}

#[inline(always)]
pub(super) fn fixed<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("the framing was checked")
}

/// The length with which `bytes` begins. A negative one reads as too large for anything.
#[inline(always)]
pub fn length(bytes: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

pub(super) fn c_string(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

#[inline(always)]
pub(super) fn string(bytes: &[u8]) -> &[u8] {
    &bytes[4..3 + u32::from_le_bytes(fixed(bytes)) as usize]
}

/// Splits a value of type `code` off the front of `bytes`, if it fits and is framed as its type demands.
#[inline(always)]
pub fn split_value(code: u8, bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes.split_at_checked(value_size(code, bytes)?).filter(|(value, _)| is_framed(code, value))
}

/// Whether a value of the size that it claims is otherwise as its type demands.
#[inline(always)]
pub fn is_framed(code: u8, value: &[u8]) -> bool {
    match code {
        2..=ARRAY | 13 | 14 => matches!(value, [_, _, _, _, .., 0]),
        8 => matches!(value, [0 | 1]),
        12 | 15 => is_framed_pair(code, value),
        _ => true,
    }
}

/// The two types that hold a string and then something else.
#[inline(never)]
fn is_framed_pair(code: u8, value: &[u8]) -> bool {
    let (start, second) = if code == 12 { (0, 7) } else { (4, DOCUMENT) };
    let rest = || Some(split_value(second, split_value(2, value.get(start..)?)?.1)?.1);
    rest().is_some_and(<[u8]>::is_empty)
}

/// The value of type `code` that is exactly `bytes`, which have sound framing throughout.
#[inline(always)]
pub fn read_value(code: u8, bytes: &[u8]) -> Value<'_> {
    match code {
        1 => Value::Double(f64::from_le_bytes(fixed(bytes))),
        2 => Value::String(&bytes[4..bytes.len() - 1]),
        DOCUMENT => Value::Document(Document::raw(bytes)),
        ARRAY => Value::Array(Array::raw(bytes)),
        5 => Value::Binary(Binary(&bytes[4..])),
        6 => Value::Undefined,
        7 => Value::ObjectId(fixed(bytes)),
        8 => Value::Bool(bytes[0] != 0),
        9 => Value::Date(i64::from_le_bytes(fixed(bytes))),
        10 => Value::Null,
        11 => Value::Regex(Regex(bytes)),
        12 => Value::DbPointer(DbPointer(bytes)),
        13 => Value::Code(string(bytes)),
        14 => Value::Symbol(string(bytes)),
        15 => Value::CodeWithScope(CodeWithScope(&bytes[4..])),
        16 => Value::Int(i32::from_le_bytes(fixed(bytes))),
        17 => Value::Timestamp(u64::from_le_bytes(fixed(bytes))),
        18 => Value::Long(i64::from_le_bytes(fixed(bytes))),
        19 => Value::Decimal(Decimal::from_bytes(fixed(bytes))),
        127 => Value::MaxKey,
        255 => Value::MinKey,
        _ => Value::Missing,
    }
}

/// One element, which fits into its parent. Anything else about it may be unchecked.
#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub code: u8,
    /// The [`head`] of the name.
    pub head: u64,
    pub name: &'a [u8],
    pub bytes: &'a [u8],
}

impl<'a> Element<'a> {
    #[inline(always)]
    pub fn field(self) -> Field<'a> {
        Field { name: self.name, value: read_value(self.code, self.bytes) }
    }

    #[inline(always)]
    pub fn check_frame(self) -> Result<()> {
        if is_framed(self.code, self.bytes) { Ok(()) } else { Err(malformed(self.code, self.name)) }
    }

    /// Checks the framing of the element and of all that it contains. It stands at `depth`.
    #[inline(always)]
    pub fn check(self, depth: usize) -> Result<()> {
        self.check_frame()?;
        match self.code {
            DOCUMENT | ARRAY => check_elements(self.bytes, depth + 1),
            15 => check_elements(&self.bytes[string(&self.bytes[4..]).len() + 9..], depth + 1),
            _ => Ok(()),
        }
    }
}

#[cold]
fn malformed(code: u8, name: &[u8]) -> anyhow::Error {
    let name = name[..name.len().min(60)].as_bstr();
    match TYPES.iter().find(|known| known.0 == code) {
        Some((_, kind)) => anyhow!("the {kind} field {name:?} is malformed or runs past the end of its document"),
        None => anyhow!("the field {name:?} has the unknown type {code:#04x}"),
    }
}

/// The documents, written by us, that lie back to back in `bytes`.
#[inline]
pub fn documents(mut bytes: &[u8]) -> impl Iterator<Item = Document<'_>> {
    std::iter::from_fn(move || {
        let (document, rest) = split_value(DOCUMENT, bytes)?;
        bytes = rest;
        Some(Document::raw(document))
    })
}

pub(super) fn nth(array: &[u8], index: usize) -> Value<'_> {
    Elements::new(array).nth(index).map_or(Value::Missing, |element| element.field().value)
}

pub(super) fn find<'a>(document: &'a [u8], name: &[u8]) -> Value<'a> {
    for element in Elements::new(document) {
        if same_bytes(element.name, name) {
            return element.field().value;
        }
    }
    Value::Missing
}

/// `bytes` as a document, if it is exactly one and has sound framing throughout.
#[inline]
pub fn check(bytes: &[u8]) -> Result<Document<'_>> {
    ensure!(matches!(split_value(DOCUMENT, bytes), Some((_, []))), "a document does not end where its length says");
    check_elements(bytes, 1).map(|()| Document::raw(bytes))
}

/// Checks all that is in a framed document, which stands at `depth`.
pub fn check_elements(document: &[u8], depth: usize) -> Result<()> {
    check_depth(depth)?;
    let mut elements = Elements::new(document);
    while let Some(element) = Elements::next(&mut elements) {
        // Numbers, ids and dates are sound if they fit.
        if !matches!(element.code, 1 | 7 | 9 | 10 | 16 | 18) {
            element.check(depth)?;
        }
    }
    elements.finish()
}

#[inline(always)]
pub fn check_depth(depth: usize) -> Result<()> {
    if depth <= MAX_DEPTH { Ok(()) } else { Err(too_deep()) }
}

#[cold]
pub fn too_deep() -> anyhow::Error {
    anyhow!("documents and arrays nest deeper than the limit of {MAX_DEPTH} levels")
}
