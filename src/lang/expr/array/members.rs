//! Finding values in an array in constant time.

use crate::value::{Arena, Collation, Value, View, equal, hash};

/// Up to this many items, comparing each beats hashing.
const FEW: usize = 12;
const VACANT: [u8; 4] = [u8::MAX; 4];

/// An array with a hash table over it. The table lives in an arena, so making one for each document is cheap.
#[derive(Clone, Copy)]
pub struct Members<'a> {
    pub items: &'a [Value<'a>],
    /// Places in `items`, probed linearly. At most half are taken.
    slots: &'a [[u8; 4]],
    collation: Collation,
}

impl<'a> Members<'a> {
    #[inline]
    pub fn new(items: &'a [Value<'a>], collation: Collation, arena: &'a Arena) -> Self {
        let unindexed = Self { items, slots: &[], collation };
        if items.len() <= FEW {
            return unindexed;
        }
        let slots = arena.alloc_slice_fill_copy((2 * items.len()).next_power_of_two(), VACANT);
        for (at, item) in (0u32..).zip(items) {
            let slot = unindexed.slot(*item, slots);
            if slots[slot] == VACANT {
                slots[slot] = at.to_ne_bytes();
            }
        }
        Self { slots, ..unindexed }
    }

    /// The hash table, as a value that a variable can hold.
    pub fn table(self) -> Value<'a> {
        Value::String(self.slots.as_flattened())
    }

    /// The members again, if `table` is the [`Self::table`] of `items`, and not missing.
    #[inline]
    pub fn restore(items: Value<'a>, table: Value<'a>, collation: Collation) -> Option<Self> {
        let (slots, View::Built(items)) = (table.as_bytes()?.as_chunks().0, items.as_array()?.view()) else {
            return None;
        };
        Some(Self { items, slots, collation })
    }

    /// The place of the first item that equals `value`.
    #[inline(always)]
    pub fn position(&self, value: Value) -> Option<usize> {
        match self.slots {
            [] => self.items.iter().position(
                #[inline(always)]
                |item| equal(*item, value, self.collation),
            ),
            slots => Some(slots[self.slot(value, slots)]).filter(|at| *at != VACANT).map(place),
        }
    }

    #[inline]
    pub fn contains(&self, value: Value) -> bool {
        self.position(value).is_some()
    }

    /// The first of each group of equal items, in order.
    pub fn distinct(self) -> impl Iterator<Item = Value<'a>> {
        let numbered = self.items.iter().copied().enumerate();
        numbered.filter(move |(at, item)| self.position(*item) == Some(*at)).map(|(_, item)| item)
    }

    /// The slot that holds `value`, or else the vacant one where it belongs.
    fn slot(&self, value: Value, slots: &[[u8; 4]]) -> usize {
        let mask = slots.len() - 1;
        let mut slot = hash::of(&value, self.collation) as usize & mask;
        while slots[slot] != VACANT && !equal(self.items[place(slots[slot])], value, self.collation) {
            slot = (slot + 1) & mask;
        }
        slot
    }
}

#[inline(always)]
fn place(slot: [u8; 4]) -> usize {
    u32::from_ne_bytes(slot) as usize
}
