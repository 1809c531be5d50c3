//! Accumulators that keep one of their values: `$first`, `$last`, `$min` and `$max`.

use std::cmp::Ordering;

use anyhow::Result;

use super::{Accumulator, Role};
use crate::base::vector::prefetch;
use crate::value::{Arena, Collation, Spec, Value, bson, compare};

/// A value that is often replaced, so its buffer is used again. It starts out missing.
#[derive(Clone)]
pub enum Slot {
    Scalar(Spec),
    Tagged(Vec<u8>),
}

impl Default for Slot {
    fn default() -> Self {
        Self::Scalar(Value::Missing)
    }
}

impl Slot {
    #[inline]
    pub fn get(&self) -> Value<'_> {
        match self {
            Self::Scalar(value) => *value,
            Self::Tagged(bytes) => bson::read_value(bytes[0], &bytes[1..]),
        }
    }

    #[inline]
    pub fn set(&mut self, value: Value) {
        match (&mut *self, value.detached()) {
            (Self::Tagged(bytes), _) => {
                bytes.clear();
                bson::write_snugly(value, bytes);
            }
            (_, Some(scalar)) => *self = Self::Scalar(scalar),
            (_, None) => {
                let mut bytes = Vec::new();
                bson::write_snugly(value, &mut bytes);
                *self = Self::Tagged(bytes);
            }
        }
    }

    /// As [`Self::set`], and keeps `total`, which includes this slot's heap size, up to date.
    #[inline]
    pub fn set_counting(&mut self, value: Value, total: &mut usize) {
        *total -= self.heap_size();
        self.set(value);
        *total += self.heap_size();
    }

    #[inline]
    fn heap_size(&self) -> usize {
        match self {
            Self::Scalar(_) => 0,
            Self::Tagged(bytes) => bytes.capacity(),
        }
    }
}

/// A rule for which value to keep.
pub trait Pick: Send + Sync + 'static {
    const ROLE: Role;

    /// What to keep in place of `kept`, if anything.
    fn replacement<'a>(&self, kept: Value, value: Value<'a>) -> Option<Value<'a>>;
}

impl<P: Pick> Accumulator for P {
    type State = Slot;

    fn role(&self) -> Role {
        P::ROLE
    }

    fn start(&self, _: Value) -> Result<Slot> {
        Ok(Slot::default())
    }

    #[inline]
    fn add(&self, slot: &mut Slot, value: Value) -> Result<()> {
        if let Some(value) = self.replacement(slot.get(), value) {
            slot.set(value);
        }
        Ok(())
    }

    #[inline(always)]
    fn add_plainly(&self, slot: &mut Slot, value: &Value) -> bool {
        let Slot::Scalar(kept) = slot else { return false };
        let Some(value) = value.detached() else { return false };
        *kept = self.replacement(*kept, value).unwrap_or(*kept);
        true
    }

    #[inline(always)]
    fn prefetch(&self, slot: &Slot) {
        if let Slot::Tagged(bytes) = slot {
            prefetch(bytes, 2);
        }
    }

    fn save<'a>(&self, slot: &'a mut Slot, _: &'a Arena) -> Result<Value<'a>> {
        Ok(slot.get())
    }

    fn merge(&self, slot: &mut Slot, saved: Value) -> Result<()> {
        if saved.is_missing() { Ok(()) } else { self.add(slot, saved) }
    }

    fn finish<'a>(&self, slot: &'a mut Slot, _: &'a Arena) -> Result<Value<'a>> {
        Ok(slot.get().or_null())
    }

    #[inline]
    fn heap_size(&self, slot: &Slot) -> usize {
        slot.heap_size()
    }
}

pub struct First;

impl Pick for First {
    const ROLE: Role = Role::KeepsFirst;

    #[inline]
    fn replacement<'a>(&self, kept: Value, value: Value<'a>) -> Option<Value<'a>> {
        kept.is_missing().then_some(value.or_null())
    }
}

pub struct Last;

impl Pick for Last {
    const ROLE: Role = Role::KeepsLast;

    #[inline]
    fn replacement<'a>(&self, _: Value, value: Value<'a>) -> Option<Value<'a>> {
        Some(value.or_null())
    }
}

#[derive(Clone, Copy)]
pub struct Extreme {
    /// How a better value compares with a worse.
    better: Ordering,
    collation: Collation,
    later_wins_ties: bool,
}

impl Extreme {
    pub fn least(collation: Collation) -> Self {
        Self { better: Ordering::Less, collation, later_wins_ties: false }
    }

    pub fn greatest(collation: Collation) -> Self {
        Self { better: Ordering::Greater, ..Self::least(collation) }
    }

    /// Which to keep of `1` and `1.0`.
    pub(super) fn with_ties(self, later_wins_ties: bool) -> Self {
        Self { later_wins_ties, ..self }
    }
}

impl Pick for Extreme {
    const ROLE: Role = Role::Summarises;

    #[inline]
    fn replacement<'a>(&self, kept: Value, value: Value<'a>) -> Option<Value<'a>> {
        let wins = || match compare(value, kept, self.collation) {
            Ordering::Equal => self.later_wins_ties,
            order => order == self.better,
        };
        (!value.is_nullish() && (kept.is_missing() || wins())).then_some(value)
    }
}
