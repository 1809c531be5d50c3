//! The text of a JSON document, as the scanner looks at it.

#![allow(unsafe_op_in_unsafe_fn, reason = "the functions share one contract, which `Text` states")]

use std::marker::PhantomData;

use crate::base::vector::{WIDTH, Window, prefetch_at};
use crate::value::Value;

/// The end of what was read, or the place of a fault and what should have stood there.
pub type Read<T = usize> = Result<T, (usize, &'static str)>;

/// How many bytes must be readable past the end of a [`Text`].
pub const SLACK: usize = 8 * WIDTH;

/// Text that is read without a bounds check per byte.
///
/// # Safety
///
/// An offset that is passed in lies at most two windows past the end. So every loop asks [`Self::is_over`] before it
/// goes round again, and between two such checks a reader advances by less than [`SLACK`]: a window for a step, and two
/// or three for a string or a number.
#[derive(Clone, Copy)]
pub struct Text<'a, W> {
    start: *const u8,
    end: usize,
    borrows: PhantomData<(&'a [u8], W)>,
}

impl<'a, W: Window> Text<'a, W> {
    /// All of `bytes` but the slack.
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let end = bytes.len().checked_sub(SLACK).expect("the text has its slack");
        Self { start: bytes.as_ptr(), end, borrows: PhantomData }
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.end
    }

    #[inline(always)]
    pub fn is_over(self, at: usize) -> bool {
        at >= self.end
    }

    #[inline(always)]
    pub unsafe fn slice(self, start: usize, end: usize) -> &'a [u8] {
        debug_assert!(start <= end && end <= self.end + SLACK);
        std::slice::from_raw_parts(self.start.add(start), end - start)
    }

    #[inline(always)]
    pub unsafe fn chunk<const N: usize>(self, at: usize) -> &'a [u8; N] {
        &self.slice(at, at + N).as_chunks().0[0]
    }

    #[inline(always)]
    pub unsafe fn byte(self, at: usize) -> u8 {
        self.chunk::<1>(at)[0]
    }

    #[inline(always)]
    pub unsafe fn window(self, at: usize) -> W {
        W::new(self.chunk(at))
    }

    /// Asks for the memory at any offset, inside the text or not.
    #[inline(always)]
    pub fn prefetch(self, at: usize) {
        // SAFETY: the slice is empty, and starts where the text does.
        prefetch_at(unsafe { self.slice(0, 0) }, at, 1);
    }

    /// The first byte from `at` on that is no space, and its place. Past the end it is zero.
    #[inline(always)]
    pub unsafe fn token(self, mut at: usize) -> (usize, u8) {
        while !self.is_over(at) {
            match self.byte(at) {
                byte if byte <= b' ' && matches!(byte, b' ' | b'\n' | b'\t' | b'\r') => at += 1,
                byte => return (at, byte),
            }
        }
        (at, 0)
    }

    /// The `true`, `false` or `null` at `at`, and its end. Which it is would be mispredicted, so nothing branches on it.
    #[inline(always)]
    pub unsafe fn word(self, at: usize) -> Read<(Value<'static>, usize)> {
        let (start, rest) = (self.chunk(at), self.chunk(at + 1));
        let (is_true, is_false, is_null) = (start == b"true", (start == b"fals") & (rest == b"alse"), start == b"null");
        match u8::from(is_true) + u8::from(is_false) + u8::from(is_null) {
            0 => Err((at, "a value")),
            _ => Ok((if is_null { Value::Null } else { Value::Bool(is_true) }, at + 4 + usize::from(is_false))),
        }
    }
}
