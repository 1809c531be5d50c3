//! Saving a value from an arena that is about to be reset.

use crate::value::{Arena, Value, bson};

/// A copy of `value` that borrows from `arena` alone.
pub fn copy_into<'a>(value: Value, arena: &'a Arena, buffer: &mut Vec<u8>) -> Value<'a> {
    buffer.clear();
    bson::write_tagged(value, buffer);
    bson::take_tagged(&mut &*arena.alloc_slice_copy(buffer))
}
