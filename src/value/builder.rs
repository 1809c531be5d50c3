//! A slice that is filled in an arena.

use std::alloc::Layout;
use std::mem::MaybeUninit;

use super::Arena;

/// Leaner than [`super::ArenaVec`], for the scanners' loops, and it lends each item out to be written in place.
pub struct Builder<'a, T> {
    room: &'a mut [MaybeUninit<T>],
    length: usize,
    arena: &'a Arena,
}

impl<'a, T: Copy> Builder<'a, T> {
    #[inline(always)]
    pub fn new(capacity: usize, arena: &'a Arena) -> Self {
        Self { room: if capacity == 0 { &mut [] } else { allocate(capacity, arena) }, length: 0, arena }
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> &mut T {
        if self.length >= self.room.len() {
            self.room = grow(self.room, self.arena);
        }
        self.length += 1;
        self.room[self.length - 1].write(item)
    }

    #[inline(always)]
    pub fn finish(self) -> &'a [T] {
        // SAFETY: `push` has written this many items.
        unsafe { std::slice::from_raw_parts(self.room.as_ptr().cast(), self.length) }
    }
}

#[inline(always)]
#[allow(clippy::mut_from_ref)]
fn allocate<T>(capacity: usize, arena: &Arena) -> &mut [MaybeUninit<T>] {
    let layout = Layout::array::<T>(capacity).expect("a document's size is limited");
    // SAFETY: the memory is fresh, has this layout, and needs no initial value.
    unsafe { std::slice::from_raw_parts_mut(arena.alloc_layout(layout).as_ptr().cast(), capacity) }
}

#[cold]
#[allow(clippy::mut_from_ref)]
fn grow<'a, T: Copy>(old: &[MaybeUninit<T>], arena: &'a Arena) -> &'a mut [MaybeUninit<T>] {
    let room = allocate(2 * old.len() + 4, arena);
    room[..old.len()].copy_from_slice(old);
    room
}
