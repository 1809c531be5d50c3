//! The one value type, whatever the input's format.
//!
//! A [`Value`] is small and `Copy`, and borrows from a mapped file or from an [`Arena`]. Text is bytes, since
//! real dumps hold invalid UTF-8 that must pass through.

mod batch;
pub mod bson;
mod builder;

pub mod calendar;
mod collation;
pub mod decimal;
pub mod digits;
mod document;
pub mod extended;
pub mod hash;
pub mod json;
pub mod key;
mod limit;
mod named;
mod needs;
mod order;
mod owned;
mod packing;
mod path;
mod row;
mod scratch;
mod sort_key;

use std::fmt;

pub use batch::{Batch, Pass};
pub use builder::Builder;

pub use collation::Collation;
pub use decimal::Decimal;
pub use document::{Array, Document, Field, View};
pub use limit::{Meter, check_length, check_raw_depth, check_size};
pub use named::named;
pub use needs::Needs;
pub use order::{compare, compare_numbers, equal};
pub use owned::OwnedValue;
pub use packing::Packing;
pub use path::Path;
pub use row::{Bindings, Row, Variable};
pub use scratch::{used, with_scratch};
pub use sort_key::SortKey;

use crate::base::bytes::{SHORT, copy_short};

/// Where the values computed from a batch live. It is reset between batches.
pub type Arena = bumpalo::Bump;
pub type ArenaVec<'a, T> = bumpalo::collections::Vec<'a, T>;

/// A piece of the parsed pipeline, which lives as long as the process.
pub type Spec = Value<'static>;

/// How deep documents and arrays may nest, in data and in pipelines. MongoDB stores 180 levels.
pub const MAX_DEPTH: usize = 400;

/// The size in bytes of the largest document that is read or value that is computed. MongoDB stores 16 MiB.
pub const MAX_SIZE: usize = 256 << 20;

// A word-sized tag keeps every payload aligned, so that a copy is three moves.
#[derive(Clone, Copy, Default)]
#[repr(u64)]
pub enum Value<'a> {
    /// No value at all. It never stands in an array, and in a document only as a gap (see [`Document`]).
    #[default]
    Missing,
    Undefined,
    Null,
    MinKey,
    MaxKey,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Decimal(Decimal),
    /// Milliseconds since 1970.
    Date(i64),
    /// Seconds in the high half, the increment in the low half.
    Timestamp(u64),
    ObjectId([u8; 12]),
    String(&'a [u8]),
    Symbol(&'a [u8]),
    Code(&'a [u8]),
    Binary(Binary<'a>),
    Regex(Regex<'a>),
    DbPointer(DbPointer<'a>),
    CodeWithScope(CodeWithScope<'a>),
    Document(Document<'a>),
    Array(Array<'a>),
}

impl<'a> Value<'a> {
    /// A string copied into the arena.
    #[inline]
    pub fn string(text: impl AsRef<[u8]>, arena: &'a Arena) -> Self {
        Self::String(arena.alloc_slice_copy(text.as_ref()))
    }

    /// An array of `items`, in which a missing one becomes null.
    #[inline]
    pub fn array(items: impl IntoIterator<Item = Self>, arena: &'a Arena) -> Self {
        ArenaVec::from_iter_in(items.into_iter().map(Self::or_null), arena).into()
    }

    /// A document of `fields`, without the missing ones.
    #[inline]
    pub fn document<N: AsRef<[u8]> + ?Sized + 'a>(
        fields: impl IntoIterator<Item = (&'a N, Self)>,
        arena: &'a Arena,
    ) -> Self {
        Document::of(fields, arena).into()
    }

    /// An Int32 if `n` fits, else an Int64.
    #[inline]
    pub fn integer(n: i64) -> Self {
        i32::try_from(n).map_or(Self::Long(n), Self::Int)
    }

    #[inline]
    pub fn is_missing(self) -> bool {
        matches!(self, Self::Missing)
    }

    /// Missing, undefined or null.
    #[inline]
    pub fn is_nullish(self) -> bool {
        matches!(self, Self::Missing | Self::Undefined | Self::Null)
    }

    #[inline]
    pub fn is_number(self) -> bool {
        matches!(self, Self::Int(_) | Self::Long(_) | Self::Double(_) | Self::Decimal(_))
    }

    #[inline]
    pub fn is_nan(self) -> bool {
        match self {
            Self::Double(x) => x.is_nan(),
            Self::Decimal(x) => x.is_nan(),
            _ => false,
        }
    }

    /// Whether a condition with this value holds.
    #[inline]
    pub fn is_true(self) -> bool {
        match self {
            Self::Bool(truth) => truth,
            Self::Int(n) => n != 0,
            Self::Long(n) => n != 0,
            Self::Double(x) => x != 0.0,
            Self::Decimal(x) => !x.is_zero(),
            other => !other.is_nullish(),
        }
    }

    #[inline]
    pub fn or_null(self) -> Self {
        if self.is_missing() { Self::Null } else { self }
    }

    /// Any number, as the nearest double.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Int(n) => Some(n.into()),
            Self::Long(n) => Some(n as f64),
            Self::Double(x) => Some(x),
            Self::Decimal(x) => Some(x.to_f64()),
            _ => None,
        }
    }

    /// Any number that is whole and fits 64 bits.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        match self {
            Self::Int(n) => Some(n.into()),
            Self::Long(n) => Some(n),
            Self::Double(x) => (x as i64 as f64 == x && x < i64::MAX as f64).then_some(x as i64),
            Self::Decimal(x) => x.to_exact_i64(),
            _ => None,
        }
    }

    /// Any number that is whole and fits 32 bits.
    #[inline]
    pub fn as_i32(self) -> Option<i32> {
        self.as_i64()?.try_into().ok()
    }

    #[inline]
    pub fn as_bytes(self) -> Option<&'a [u8]> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// A string that is valid UTF-8.
    pub fn as_str(self) -> Option<&'a str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    #[inline]
    pub fn as_document(self) -> Option<Document<'a>> {
        if let Self::Document(document) = self { Some(document) } else { None }
    }

    #[inline]
    pub fn as_array(self) -> Option<Array<'a>> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    /// The field `name`, if this is a document that has it.
    #[inline]
    pub fn member(self, name: impl AsRef<[u8]>) -> Self {
        self.as_document().map_or(Self::Missing, |document| document.get(name))
    }

    /// As [`Document::copy_into`].
    pub fn copy_into<'b>(self, arena: &'b Arena) -> Value<'b> {
        let copy = |bytes| &*arena.alloc_slice_copy(bytes);
        match self {
            Self::Document(document) => document.copy_into(arena).into(),
            Self::Array(array) => match array.view() {
                View::Raw(bytes) => Array::raw(copy(bytes)).into(),
                View::Built(items) => Value::array(items.iter().map(|item| item.copy_into(arena)), arena),
            },
            Self::String(text) => Value::String(copy(text)),
            _ => self.detached().unwrap_or_else(|| {
                let mut tagged = Vec::new();
                bson::write_tagged(self, &mut tagged);
                bson::take_tagged(&mut &*arena.alloc_slice_copy(&tagged))
            }),
        }
    }

    /// The same value, if it is of a common type that borrows nothing.
    #[inline]
    pub fn detached(self) -> Option<Spec> {
        Some(match self {
            Self::Missing => Value::Missing,
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(truth),
            Self::Int(n) => Value::Int(n),
            Self::Long(n) => Value::Long(n),
            Self::Double(x) => Value::Double(x),
            Self::Decimal(x) => Value::Decimal(x),
            Self::Date(time) => Value::Date(time),
            Self::ObjectId(id) => Value::ObjectId(id),
            _ => return None,
        })
    }

    /// The name that `$type` gives.
    pub fn type_name(self) -> &'static str {
        bson::TYPES.iter().find(|(code, _)| *code == bson::type_code(self)).map_or("missing", |(_, name)| name)
    }

    /// The value and its type in a few words, for a message.
    pub fn describe(self) -> String {
        if self.is_nullish() {
            return self.type_name().to_owned();
        }
        let text = self.to_string();
        let (shown, cut) = text.split_at(text.floor_char_boundary(80));
        format!("the {} {shown}{}", self.type_name(), if cut.is_empty() { "" } else { "…" })
    }

    /// The error for a value of the wrong kind: `expected an array, found the int 5`.
    #[cold]
    pub fn expected(self, what: &str) -> anyhow::Error {
        anyhow::anyhow!("expected {what}, found {}", self.describe())
    }
}

/// Relaxed Extended JSON.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = Vec::new();
        json::write(*self, json::Style::RELAXED, &mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {self}", self.type_name())
    }
}

impl<'a> From<Document<'a>> for Value<'a> {
    #[inline]
    fn from(document: Document<'a>) -> Self {
        Self::Document(document)
    }
}

impl<'a> From<Array<'a>> for Value<'a> {
    #[inline]
    fn from(array: Array<'a>) -> Self {
        Self::Array(array)
    }
}

impl<'a> From<ArenaVec<'a, Value<'a>>> for Value<'a> {
    #[inline]
    fn from(items: ArenaVec<'a, Value<'a>>) -> Self {
        Self::Array(Array::new(items.into_bump_slice()))
    }
}

impl<'a> From<ArenaVec<'a, Field<'a>>> for Value<'a> {
    #[inline]
    fn from(fields: ArenaVec<'a, Field<'a>>) -> Self {
        Self::Document(Document::new(fields.into_bump_slice()))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text.as_bytes())
    }
}

// The four types below are views of their BSON bytes, which keeps `Value` at three words.

/// The subtype, then the data.
#[derive(Clone, Copy)]
pub struct Binary<'a>(&'a [u8]);

impl<'a> Binary<'a> {
    pub fn new(subtype: u8, data: &[u8], arena: &'a Arena) -> Self {
        Self(join(&[&[subtype], data], arena))
    }

    pub fn subtype(self) -> u8 {
        self.0[0]
    }

    /// The bytes as stored, which for the old subtype 2 begin with a second length.
    pub fn data(self) -> &'a [u8] {
        &self.0[1..]
    }
}

/// The pattern and the flags, each ended by a zero byte.
#[derive(Clone, Copy)]
pub struct Regex<'a>(&'a [u8]);

impl<'a> Regex<'a> {
    pub fn new(pattern: &[u8], flags: &[u8], arena: &'a Arena) -> anyhow::Result<Self> {
        anyhow::ensure!(!pattern.contains(&0) && !flags.contains(&0), "a regular expression cannot hold a zero byte");
        let mut flags = flags.to_vec();
        flags.sort_unstable();
        Ok(Self(join(&[pattern, &[0], &flags, &[0]], arena)))
    }

    pub fn pattern(self) -> &'a [u8] {
        bson::c_string(self.0)
    }

    pub fn flags(self) -> &'a [u8] {
        bson::c_string(&self.0[self.pattern().len() + 1..])
    }
}

/// A BSON string, then an ObjectId.
#[derive(Clone, Copy)]
pub struct DbPointer<'a>(&'a [u8]);

impl<'a> DbPointer<'a> {
    pub fn new(namespace: &[u8], id: [u8; 12], arena: &'a Arena) -> Self {
        Self(join(&[&(namespace.len() as u32 + 1).to_le_bytes(), namespace, &[0], &id], arena))
    }

    pub fn namespace(self) -> &'a [u8] {
        bson::string(self.0)
    }

    pub fn id(self) -> [u8; 12] {
        bson::fixed(&self.0[self.0.len() - 12..])
    }
}

/// A BSON string, then a document.
#[derive(Clone, Copy)]
pub struct CodeWithScope<'a>(&'a [u8]);

impl<'a> CodeWithScope<'a> {
    pub fn new(code: &[u8], scope: Document, arena: &'a Arena) -> Self {
        let mut bytes = Vec::new();
        bson::write_value(Value::String(code), &mut bytes);
        bson::write_document(scope, &mut bytes);
        Self(arena.alloc_slice_copy(&bytes))
    }

    pub fn code(self) -> &'a [u8] {
        bson::string(self.0)
    }

    pub fn scope(self) -> Document<'a> {
        Document::raw(&self.0[self.code().len() + 5..])
    }
}

/// The concatenation of `parts`, in the arena.
#[inline]
pub fn join<'a>(parts: &[&[u8]], arena: &'a Arena) -> &'a [u8] {
    let joined = arena.alloc_slice_fill_copy(parts.iter().map(|part| part.len()).sum(), 0);
    let mut rest = &mut joined[..];
    for part in parts {
        let room = rest.split_off_mut(..part.len()).unwrap_or_default();
        if part.len() <= SHORT { copy_short(part, room) } else { room.copy_from_slice(part) }
    }
    joined
}
