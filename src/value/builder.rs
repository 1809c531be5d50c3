//! A slice that is filled in an arena.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::Arena;

/// Leaner than [`super::ArenaVec`], for the scanners' loops, and it lends each item out to be written in place.
pub struct Builder<'a, T> {
    /// One allocation, which is written from `start` up to `next`.
    start: NonNull<T>,
    next: NonNull<T>,
    end: NonNull<T>,
    arena: &'a Arena,
    owns: PhantomData<&'a mut [T]>,
}

impl<'a, T: Copy> Builder<'a, T> {
    #[inline(always)]
    pub fn new(capacity: usize, arena: &'a Arena) -> Self {
        let start = arena.alloc_layout(Layout::array::<T>(capacity).expect("a document's size is limited")).cast();
        // SAFETY: this is the end of the allocation.
        Self { start, next: start, end: unsafe { start.add(capacity) }, arena, owns: PhantomData }
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> &mut T {
        if self.next == self.end {
            *self = Self::with_more_room(self.items(), self.arena);
        }
        let mut place = self.next;
        // SAFETY: the place lies before the end, and nothing else refers to it.
        unsafe {
            self.next = place.add(1);
            place.write(item);
            place.as_mut()
        }
    }

    #[cold]
    #[inline(never)]
    fn with_more_room(items: &[T], arena: &'a Arena) -> Self {
        let mut larger = Self::new(2 * items.len() + 4, arena);
        // SAFETY: the new allocation is larger, and apart from the old.
        unsafe {
            larger.start.as_ptr().copy_from_nonoverlapping(items.as_ptr(), items.len());
            larger.next = larger.start.add(items.len());
        }
        larger
    }

    #[inline(always)]
    pub fn items(&self) -> &[T] {
        // SAFETY: `push` has written this many items.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.next.offset_from_unsigned(self.start)) }
    }

    #[inline(always)]
    pub fn finish(self) -> &'a mut [T] {
        // SAFETY: as in `items`, and the builder is given up.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.items().len()) }
    }
}
