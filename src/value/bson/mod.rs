//! Values as BSON: stepping through elements and checking their framing.

mod tagged;
mod write;

use anyhow::{Result, anyhow, ensure};
use bstr::ByteSlice;

pub use tagged::{equals_tagged, split_tagged, take_tagged};
pub use write::{size, write_document, write_item, write_lent, write_snugly, write_tagged, write_value};

use super::{Array, Binary, CodeWithScope, DbPointer, Decimal, Document, Field, MAX_DEPTH, Regex, Value, same_bytes};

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

/// The first eight bytes of a name, or all of it and zeros, as one word.
pub fn head(name: &[u8]) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|at| name.get(at).copied().unwrap_or(0)))
}

/// Where the name ends in the element with which `bytes` begins, and its [`head`].
#[inline(always)]
fn name_end(bytes: &[u8]) -> Option<(usize, u64)> {
    #[inline(always)]
    fn zeros(word: u64) -> u64 {
        word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080
    }
    #[inline(never)]
    fn search(bytes: &[u8], start: usize) -> Option<usize> {
        let (words, tail) = bytes.get(start..)?.as_chunks();
        let in_word = |(at, word): (usize, &[u8; 8])| match zeros(u64::from_le_bytes(*word)) {
            0 => None,
            found => Some(8 * at + found.trailing_zeros() as usize / 8),
        };
        let in_tail = || Some(8 * words.len() + tail.iter().position(|byte| *byte == 0)?);
        Some(start + words.iter().enumerate().find_map(in_word).or_else(in_tail)?)
    }
    let word = |at: usize| Some(u64::from_le_bytes(*bytes.get(at..at + 8)?.first_chunk()?));
    let Some(first) = word(1) else {
        return if bytes.len() < 3 { None } else { search(bytes, 1).map(|end| (end, head(&bytes[1..end]))) };
    };
    match zeros(first) {
        0 => match word(9).map_or(0, zeros) {
            0 => Some((search(bytes, 9)?, first)),
            found => Some((9 + found.trailing_zeros() as usize / 8, first)),
        },
        found => Some((1 + found.trailing_zeros() as usize / 8, first & (found ^ (found - 1)))),
    }
}

/// By type: the size of a value, or [`COUNTED`] and what to add to the length with which it begins.
const SIZES: [u8; 256] = {
    let mut sizes = [NO_SIZE; 256];
    (sizes[6], sizes[10], sizes[127], sizes[255], sizes[8], sizes[16], sizes[7], sizes[19]) =
        (0, 0, 0, 0, 1, 4, 12, 16);
    (sizes[1], sizes[9], sizes[17], sizes[18]) = (8, 8, 8, 8);
    (sizes[3], sizes[4], sizes[15], sizes[5], sizes[12]) = (COUNTED, COUNTED, COUNTED, COUNTED + 5, COUNTED + 16);
    (sizes[2], sizes[13], sizes[14]) = (COUNTED + 4, COUNTED + 4, COUNTED + 4);
    sizes
};
const COUNTED: u8 = 128;
const NO_SIZE: u8 = 255;

/// The size that the value of type `code` at `at` claims to have.
#[inline(always)]
fn value_size(code: u8, bytes: &[u8], at: usize) -> Option<usize> {
    match SIZES[usize::from(code)] {
        NO_SIZE if code == 11 => regex_size(bytes.get(at..)?),
        NO_SIZE => None,
        entry => match bytes.get(at..).and_then(length) {
            // Where types come in no order, a branch on whether there is a length would be mispredicted.
            Some(length) => Some(length * usize::from(entry / COUNTED) + usize::from(entry % COUNTED)),
            None => (entry < COUNTED).then_some(entry.into()),
        },
    }
}

/// The size of a value of type `code`, and whether the length with which it begins comes on top.
pub fn size_rule(code: u8) -> Option<(u8, bool)> {
    Some(SIZES[usize::from(code)]).filter(|entry| *entry != NO_SIZE).map(|entry| (entry % COUNTED, entry >= COUNTED))
}

#[inline(never)]
fn regex_size(bytes: &[u8]) -> Option<usize> {
    Some(memchr::memchr_iter(0, bytes).nth(1)? + 1)
}

/// Splits a value of type `code` off the front of `bytes`, if it fits and is framed as its type demands.
#[inline(always)]
pub fn split_value(code: u8, bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes.split_at_checked(value_size(code, bytes, 0)?).filter(|(value, _)| is_framed(code, value))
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

/// The elements of a document. It stops at the end or before damage, and [`Self::finish`] tells which.
#[derive(Clone)]
pub struct Elements<'a> {
    /// What is left, with the document's final zero.
    rest: &'a [u8],
}

impl<'a> Elements<'a> {
    #[inline(always)]
    pub fn new(document: &'a [u8]) -> Self {
        Self { rest: &document[4..] }
    }

    /// `rest` begins at an element, and ends with its document.
    #[inline(always)]
    pub fn resume(rest: &'a [u8]) -> Self {
        Self { rest }
    }

    /// Steps to `end`, and gives the bytes from `start` to there. The document's final zero must be left.
    #[inline(always)]
    fn take(&mut self, start: usize, end: usize) -> Option<&'a [u8]> {
        let rest = self.rest;
        self.rest = rest.get(end..).filter(|rest| !rest.is_empty())?;
        rest.get(start..end)
    }

    #[inline(always)]
    pub fn finish(self) -> Result<()> {
        if self.rest == [0] { Ok(()) } else { Err(damage(self.rest)) }
    }
}

#[cold]
fn damage(rest: &[u8]) -> anyhow::Error {
    match rest {
        [] | [0, ..] => anyhow!("a document's fields do not add up to its length"),
        [code, rest @ ..] => malformed(*code, c_string(rest)),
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

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        let rest = self.rest;
        let (name_end, head) = name_end(rest)?;
        let (code, start) = (*rest.first()?, name_end + 1);
        let bytes = self.take(start, start + value_size(code, rest, start)?)?;
        Some(Element { code, head, name: rest.get(1..name_end)?, bytes })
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

pub(super) fn find<'a>(document: &'a [u8], name: &[u8]) -> Value<'a> {
    let found = Elements::new(document).find(|element| same_bytes(element.name, name));
    found.map_or(Value::Missing, |element| element.field().value)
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
        // A value of a fixed size is sound if it fits, unless it is a boolean.
        if SIZES[usize::from(element.code)] >= COUNTED || element.code == 8 {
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
