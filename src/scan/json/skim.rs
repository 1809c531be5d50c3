//! Stepping over fields whose names cannot be predicted.
//!
//! There a branch on the kind of a value, or on the length of a name, goes wrong half the time. So a short field is
//! checked as a whole, by arithmetic on the bits of one window. Containers, fields that may be wanted and all faults
//! are left to the grammar.

#![allow(unsafe_op_in_unsafe_fn, reason = "the functions share one contract, which `Text` states")]

use super::state::State;
use super::steps::{NUMBER, WORD};
use super::text::Text;
use crate::base::vector::Window;
use crate::value::Needs;

/// Tells most names that are not needed, at any depth, from those that may be.
pub struct Needed([bool; 512]);

impl Needed {
    pub fn new(needs: &Needs) -> Self {
        let mut needed = Self([false; _]);
        for name in needs.paths().iter().flat_map(|path| &path.0) {
            match [b"\"", *name].concat().last_chunk() {
                Some(ending) => needed.0[Self::slot(*ending, name.len())] = true,
                None => needed.0.fill(true),
            }
        }
        needed
    }

    /// For a name of `size` bytes, given the two bytes before its closing quote.
    #[inline(always)]
    fn slot(ending: [u8; 2], size: usize) -> usize {
        ((u32::from(u16::from_le_bytes(ending)) * 32).wrapping_add(size as u32).wrapping_mul(0x9e37_79b1) >> 23)
            as usize
    }
}

impl<W: Window> Text<'_, W> {
    /// Steps over some of the fields after `start` that are not wanted at `place`, and gives the end of the last.
    #[inline(always)]
    pub unsafe fn skim(self, start: usize, place: &mut State, needed: &Needed) -> usize {
        // The first name in a document that is built may begin a wrapper.
        let can_start = if place.is_first() { place.is_passing() } else { self.byte(start) == b',' };
        if !can_start || !place.skips_fields() {
            return start;
        }
        let (mut at, mut next) = (start, start + usize::from(!place.is_first()));
        let needed = if place.is_passing() { &Needed([false; _]) } else { needed };
        while let (quote, b'"') = self.token(next)
            && let Some(end) = self.plain_field(quote, needed)
        {
            (at, next) = (end, end + 1);
            if self.byte(end) != b',' {
                // The fields of the next item stand at the same place.
                if !place.is_passing_item() || self.chunk(end) != b"},{\"" {
                    break;
                }
                next += 2;
            }
        }
        if at > start {
            place.pass_field();
        }
        at
    }

    /// The end of the field whose name opens at `at`, if it is not wanted and holds no container.
    /// A place in the window is a word with that bit set.
    #[inline(always)]
    unsafe fn plain_field(self, at: usize, needed: &Needed) -> Option<usize> {
        let window = self.window(at + 1);
        let (quotes, stops) = (window.is(b'"').bits(), window.string_stops());
        let (name_end, size) = (lowest(stops), stops.trailing_zeros() as usize);
        if stops == 0 || self.chunk(at + 1 + size) != b"\":" || needed.0[Needed::slot(*self.chunk(at + size - 1), size)]
        {
            return None;
        }
        // The next field waits for the end alone, so that is guessed from the punctuation and then confirmed.
        let ends = window.is(b',').or(window.is(b'}')).bits();
        let (first, last) = (name_end << 2, lowest(ends) >> 1);
        let (value, digits) = (lowest(ends).wrapping_sub(first), window.digits());
        let string_faults = (first | last) ^ stops & value | (first | last) & !quotes | first & last;
        let point = lowest(window.is(b'.').bits() & value);
        let number_faults =
            value & !digits ^ point | (first | last) & !digits | first & window.is(b'0').bits() & digits >> 1;
        if first.wrapping_sub(1) < last && string_faults.min(number_faults) == 0 {
            return Some(at + 1 + ends.trailing_zeros() as usize);
        }
        match self.token(at + size + 3) {
            (quote, b'"') => self.skip_string(quote + 1).ok(),
            (start, first) if NUMBER.contains(&first) => Some(self.skip_number(start).ok()?.end),
            (start, first) if WORD.contains(&first) => Some(self.word(start).ok()?.1),
            _ => None,
        }
    }
}

#[inline(always)]
fn lowest(bits: u32) -> u32 {
    bits & bits.wrapping_neg()
}
