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
            let (start, capacity) = Self::move_to_more_room(self.items(), self.arena);
            // SAFETY: it has the items at its start, and room for more.
            (self.start, self.next, self.end) = unsafe { (start, start.add(self.items().len()), start.add(capacity)) };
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
    fn move_to_more_room(items: &[T], arena: &'a Arena) -> (NonNull<T>, usize) {
        let capacity = 2 * items.len() + 4;
        let start = Self::new(capacity, arena).start;
        // SAFETY: the new allocation is larger, and apart from the old.
        unsafe { start.as_ptr().copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        (start, capacity)
    }

    #[inline(always)]
    pub fn items(&self) -> &[T] {
        // SAFETY: `push` has written this many items.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.next.offset_from_unsigned(self.start)) }
    }

    #[inline(always)]
    pub fn items_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `items`, and the builder is borrowed for as long.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.items().len()) }
    }

    #[inline(always)]
    pub fn finish(self) -> &'a mut [T] {
        // SAFETY: as in `items`, and the builder is given up.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.items().len()) }
    }
}
