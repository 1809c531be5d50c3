//! Finding values in an array in constant time.

use crate::value::{Arena, Collation, Value, equal, hash};

/// Up to this many items, comparing each beats hashing.
const FEW: usize = 12;
const VACANT: u32 = u32::MAX;

/// An array with a hash table over it. The table lives in an arena, so making one for each document is cheap.
#[derive(Clone, Copy)]
pub struct Members<'a> {
    pub items: &'a [Value<'a>],
    /// Places in `items`, probed linearly. At most half are taken.
    slots: &'a [u32],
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
        for (at, item) in (0..).zip(items) {
            let slot = unindexed.slot(*item, slots);
            slots[slot] = slots[slot].min(at);
        }
        Self { slots, ..unindexed }
    }

    /// The place of the first item that equals `value`.
    #[inline(always)]
    pub fn position(&self, value: Value) -> Option<usize> {
        match self.slots {
            [] => self.items.iter().position(
                #[inline(always)]
                |item| equal(*item, value, self.collation),
            ),
            slots => Some(slots[self.slot(value, slots)]).filter(|at| *at != VACANT).map(|at| at as usize),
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
    fn slot(&self, value: Value, slots: &[u32]) -> usize {
        let mask = slots.len() - 1;
        let mut slot = hash::of(&value, self.collation) as usize & mask;
        while slots[slot] != VACANT && !equal(self.items[slots[slot] as usize], value, self.collation) {
            slot = (slot + 1) & mask;
        }
        slot
    }
}
