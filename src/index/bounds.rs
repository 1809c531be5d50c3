//! What one path reaches in the documents of one block: which kinds of value, and between which two of each.
//!
//! Bounds are stored as plain values, so their order is MongoDB's, and owes nothing to how this release sorts.

use anyhow::{Context, Result, ensure};
use smallvec::SmallVec;

use super::format::DAMAGED;
use crate::value::{Arena, Array, Collation, Value, bson, key};

/// A bit for each [`kind`].
pub type Kinds = u32;

pub const MISSING: Kinds = 1;
pub const ANY: Kinds = (1 << 18) - 1;
pub const NULL: Kinds = 1 << 3;
pub const TEXT: Kinds = 1 << 5;
pub const DOCUMENT: Kinds = 1 << 6;
pub const ARRAY: Kinds = 1 << 7;
pub const REGEX: Kinds = 1 << 13;

/// The number of a value's type in BSON's order, or 0 if it is missing.
#[inline]
pub fn number(value: Value) -> u8 {
    if value.is_missing() { 0 } else { value.rank() }
}

#[inline]
pub fn kind(value: Value) -> Kinds {
    1 << number(value)
}

/// Whether `collation` has a say in how `value` compares, so that neither bounds nor hashes tell anything.
pub fn is_collated(value: Value, collation: Collation) -> bool {
    !collation.is_binary() && kind(value) & (TEXT | DOCUMENT | ARRAY) != 0
}

#[derive(Clone)]
pub struct Bounds<'a> {
    pub kinds: Kinds,
    /// For some of the kinds, a value that none lies below and one that none lies above.
    pub ranges: SmallVec<[(Value<'a>, Value<'a>); 1]>,
}

impl<'a> Bounds<'a> {
    pub fn of(kinds: Kinds) -> Self {
        Self { kinds, ranges: SmallVec::new() }
    }

    pub fn range(&self, of: Kinds) -> Option<(Value<'a>, Value<'a>)> {
        self.ranges.iter().copied().find(|(least, _)| kind(*least) == of)
    }

    /// The kinds that have no range.
    pub fn unbounded(&self) -> Kinds {
        self.ranges.iter().fold(self.kinds, |kinds, (least, _)| kinds & !kind(*least))
    }

    /// Bytes that the sort key of no document precedes, if it begins with this path and meets no array.
    pub fn first_key(&self, descending: bool, collation: Collation) -> Vec<u8> {
        let key_of = |number: u8| {
            // A key begins with its value's rank, and a missing value sorts as null.
            let rank = if number == 0 { Value::Null.rank() } else { number };
            let mut bytes = Vec::new();
            match self.range(1 << number).filter(|(least, _)| !is_collated(*least, collation)) {
                Some((_, most)) if descending => key::write_directed(&most, true, collation, &mut bytes),
                Some((least, _)) => key::write(least, collation, &mut bytes),
                None => bytes.push(if descending { !rank } else { rank }),
            }
            bytes
        };
        (0..ANY.count_ones() as u8).filter(|number| self.kinds >> number & 1 == 1).map(key_of).min().unwrap_or_default()
    }

    /// A BSON array of the kinds, and then both ends of each range.
    pub fn write(&self, arena: &Arena, out: &mut Vec<u8>) {
        let ends = self.ranges.iter().flat_map(|(least, most)| [*least, *most]);
        bson::write_value(Value::array([Value::Int(self.kinds as i32)].into_iter().chain(ends), arena), out);
    }

    /// Those that lie back to back in `bytes`.
    pub fn read_all(mut bytes: &'a [u8]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        while !bytes.is_empty() {
            let (raw, rest) = bson::split_value(bson::ARRAY, bytes).context(DAMAGED)?;
            bson::check(raw).ok().context(DAMAGED)?;
            let mut items = Array::raw(raw).iter();
            let mut bounds = Self::of(items.next().and_then(Value::as_i32).context(DAMAGED)? as Kinds);
            while let Some(least) = items.next() {
                let most = items.next().context(DAMAGED)?;
                ensure!(kind(least) == kind(most), DAMAGED);
                bounds.ranges.push((least, most));
            }
            all.push(bounds);
            bytes = rest;
        }
        Ok(all)
    }
}
