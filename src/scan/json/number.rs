//! JSON numbers: stepping over them, which checks their syntax, and reading them.

#![allow(unsafe_op_in_unsafe_fn, reason = "the functions share one contract, which `Text` states")]

use super::text::{Read, Text};
use crate::base::vector::Window;
use crate::value::Value;

/// Where the digits of a number start, and the ends of its whole part, its fraction and itself.
pub struct Number {
    start: usize,
    whole: usize,
    fraction: usize,
    pub end: usize,
}

impl<W: Window> Text<'_, W> {
    /// The high bit of each of the eight bytes at `at` that is no digit. Past a byte that is not ASCII, it may be wrong.
    #[inline(always)]
    unsafe fn non_digits(self, at: usize) -> u64 {
        // A word gives its answer sooner than a vector, and the next step waits for it.
        let values = u64::from_le_bytes(*self.chunk(at)) ^ 0x3030_3030_3030_3030;
        (values.wrapping_add(0x7676_7676_7676_7676) | values) & 0x8080_8080_8080_8080
    }

    /// The end of the digits at `at`. `others` has the bytes after them that are no digits, in the word at `base`.
    #[inline(always)]
    unsafe fn digits_end(self, at: usize, base: usize, others: u64) -> usize {
        if others != 0 {
            return base + others.trailing_zeros() as usize / 8;
        }
        match !self.window(at).digits() {
            0 => self.skip_many_digits(at),
            others => at + others.trailing_zeros() as usize,
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn skip_many_digits(self, at: usize) -> usize {
        (at..self.end()).find(|at| !self.byte(*at).is_ascii_digit()).unwrap_or(at.max(self.end()))
    }

    /// Steps over the number at `at`.
    #[inline(always)]
    pub unsafe fn skip_number(self, at: usize) -> Read<Number> {
        let some = |start, end| if end > start { Ok(end) } else { Err((start, "a digit")) };
        // The first byte is judged apart, so that finding the end need not wait for it.
        let (start, others) = (at + usize::from(self.byte(at) == b'-'), self.non_digits(at) & !0xff);
        let whole = self.digits_end(at + 1, at, others);
        if self.byte(start).wrapping_sub(b'1') > 8 {
            match self.byte(start) {
                b'0' if whole == start + 1 => {}
                b'0' => return Err((start + 1, "no digit after a leading zero")),
                _ => return Err((start, "a digit")),
            }
        }
        let fraction = match self.byte(whole) {
            b'.' => some(whole + 1, self.digits_end(whole + 1, at, others & others.wrapping_sub(1)))?,
            _ => whole,
        };
        if self.byte(fraction) | 0x20 != b'e' {
            return Ok(Number { start, whole, fraction, end: fraction });
        }
        let exponent = fraction + 1 + usize::from(matches!(self.byte(fraction + 1), b'+' | b'-'));
        Ok(Number {
            start,
            whole,
            fraction,
            end: some(exponent, self.digits_end(exponent, exponent, self.non_digits(exponent)))?,
        })
    }

    /// Reads the number at `at`. An integer is an Int32 if it fits, else an Int64, else a double.
    #[inline(always)]
    pub unsafe fn number(self, at: usize, out: &mut Value) -> Read {
        let Number { start, whole, fraction, end } = self.skip_number(at)?;
        let is_negative = start > at;
        let (count, places) = (whole - start, fraction.wrapping_sub(whole + 1));
        if end == whole && count <= 8 {
            let magnitude = self.digits(start, count) as i32;
            *out = Value::Int(if is_negative { -magnitude } else { magnitude });
        } else if end == whole && count <= 16 {
            let magnitude = (self.digits(start, count - 8) * POWERS[8] + self.digits(whole - 8, 8)) as i64;
            *out = Value::integer(if is_negative { -magnitude } else { magnitude });
        } else if end == fraction && count < 8 && places <= 8 {
            // Both operands are exact, so the one rounding gives the nearest double.
            let scaled = self.digits(start, count) * POWERS[places] + self.digits(whole + 1, places);
            let magnitude = scaled as i64 as f64 / POWERS[places] as i64 as f64;
            *out = Value::Double(if is_negative { -magnitude } else { magnitude });
        } else {
            *out = long_number(self.slice(at, end)).ok_or((at, "a number that a double can hold"))?;
        }
        Ok(end)
    }

    /// The value of one to eight digits, with no branch on how many.
    #[inline(always)]
    unsafe fn digits(self, at: usize, count: usize) -> u64 {
        let ones = u64::from_le_bytes(*self.chunk(at)) << (64 - 8 * count) & 0x0f0f_0f0f_0f0f_0f0f;
        let twos = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    }
}

const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

#[inline(never)]
fn long_number(text: &[u8]) -> Option<Value<'static>> {
    let is_integer = text.len() <= 20 && !text.contains(&b'.');
    let integer = is_integer.then(|| str::from_utf8(text).ok()?.parse().ok()).flatten().map(Value::integer);
    integer.or_else(|| fast_float2::parse(text).ok().filter(|x: &f64| x.is_finite()).map(Value::Double))
}
