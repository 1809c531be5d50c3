//! A hash table whose slots can be fetched ahead of a look-up.
//!
//! In a large table every look-up misses the cache. Asking for the slots of many keys first overlaps those waits,
//! which library tables do not allow.

use crate::base::vector::prefetch_at;

/// How many look-ups to overlap.
pub const OVERLAP: usize = 32;

/// Linear probing. A slot keeps part of its hash, so that growing and missing never visit what it stands for.
#[derive(Default)]
pub struct Slots<T> {
    /// A power of two of them. Zero marks an empty one.
    slots: Vec<(u32, T)>,
    count: usize,
    is_sparse: bool,
}

#[inline(always)]
fn tag(hash: u64) -> u32 {
    hash as u32 | 1 << 31
}

impl<T: Copy + Default> Slots<T> {
    /// This keeps many more slots than items, so that most look-ups end at their first.
    pub fn sparse() -> Self {
        Self { slots: Vec::new(), count: 0, is_sparse: true }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn clear(&mut self) {
        self.slots.fill((0, T::default()));
        self.count = 0;
    }

    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.slots)
    }

    #[inline(always)]
    fn wrap(&self, at: usize) -> usize {
        at & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch_at(&self.slots, self.wrap(tag(hash) as usize), 1);
    }

    /// Whatever is in the slot at which a look-up starts, which is usually the item with this hash.
    #[inline(always)]
    pub fn first(&self, hash: u64) -> T {
        self.slots.get(self.wrap(tag(hash) as usize)).map_or_else(T::default, |slot| slot.1)
    }

    /// The first item with this hash that passes `is_it`.
    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(T) -> bool) -> Option<T> {
        let mut at = tag(hash) as usize;
        loop {
            match *self.slots.get(self.wrap(at))? {
                (found, item) if found == tag(hash) && is_it(item) => return Some(item),
                (0, _) => return None,
                _ => at += 1,
            }
        }
    }

    /// Adds an item that is not there yet.
    #[inline]
    pub fn insert(&mut self, hash: u64, item: T) {
        let eighths = match self.slots.len() {
            ..2048 if self.is_sparse => 1,
            _ if self.is_sparse => 3,
            _ => 5,
        };
        if 8 * self.count >= eighths * self.slots.len() {
            self.grow();
        }
        self.count += 1;
        self.place(tag(hash), item);
    }

    #[inline(always)]
    fn place(&mut self, tag: u32, item: T) {
        let mut at = self.wrap(tag as usize);
        while self.slots[at].0 != 0 {
            at = self.wrap(at + 1);
        }
        self.slots[at] = (tag, item);
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![(0, T::default()); (2 * self.slots.len()).max(16)];
        for (tag, item) in std::mem::replace(&mut self.slots, larger).into_iter().filter(|(tag, _)| *tag != 0) {
            self.place(tag, item);
        }
    }
}
