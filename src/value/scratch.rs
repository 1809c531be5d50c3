//! Arenas for loops whose steps leave garbage behind.

use std::cell::RefCell;

use super::Arena;

/// A larger arena is freed after use, since no budget counts it.
const LARGEST_SPARE: usize = 1 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Arena>> = const { RefCell::new(Vec::new()) };
}

/// Lends an empty arena. It is reused by this thread, so borrowing one for each document costs no allocation.
#[inline]
pub fn with_scratch<T>(work: impl FnOnce(&mut Arena) -> T) -> T {
    let mut arena = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
    let result = work(&mut arena);
    if arena.allocated_bytes() <= LARGEST_SPARE {
        arena.reset();
        SPARE.with_borrow_mut(|spare| spare.push(arena));
    }
    result
}

/// The bytes taken so far, without the room left in the current chunk.
#[inline]
pub fn used(arena: &Arena) -> usize {
    arena.allocated_bytes().saturating_sub(arena.chunk_capacity())
}
