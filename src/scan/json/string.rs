//! JSON strings: stepping over them, which checks their syntax, and reading them.

#![allow(unsafe_op_in_unsafe_fn, reason = "the functions share one contract, which `Text` states")]

use std::hint::select_unpredictable;

use super::text::{Read, Text};
use crate::base::vector::{WIDTH, Window, call_for};
use crate::value::Arena;

/// How far ahead in a long string memory is asked for.
const LOOK_AHEAD: usize = 2048;

impl<'a, W: Window> Text<'a, W> {
    /// Whether the string whose content starts at `at` has no escapes and this length, which is below two windows.
    #[inline(always)]
    pub unsafe fn has_length(self, at: usize, length: usize) -> bool {
        let (whole, part) = (length & WIDTH, length % WIDTH);
        (whole == 0 || self.window(at).string_stops() == 0)
            && self.window(at + whole).string_stops() << (WIDTH - 1 - part) == 1 << (WIDTH - 1)
            && self.byte(at + length) == b'"'
    }

    /// The closing quote of the string whose content starts at `at`, or else how far it is plain.
    #[inline(always)]
    unsafe fn plain_end(self, mut at: usize) -> Result<usize, usize> {
        loop {
            // The quotes are known sooner than the other stops, and the next step waits for them alone.
            let (quotes, stops) = (self.window(at).is(b'"').bits(), self.window(at).string_stops());
            if quotes & stops & stops.wrapping_neg() != 0 {
                return Ok(at + quotes.trailing_zeros() as usize);
            } else if stops != 0 || self.is_over(at) {
                return Err(at);
            }
            at += WIDTH;
        }
    }

    /// Steps over the string whose content starts at `at`.
    #[inline(always)]
    pub unsafe fn skip_string(self, at: usize) -> Read {
        match self.plain_end(at) {
            Ok(quote) => Ok(quote + 1),
            Err(rest) => call_for!(W, Self::skip_escaped::<true>, self, rest, (), ()),
        }
    }

    /// With `CHECKS`, it checks all the escapes in a window at once, since a branch for each would be mispredicted.
    #[inline(always)]
    unsafe fn skip_escaped<const CHECKS: bool>(self, mut at: usize, (): (), (): ()) -> Read {
        const UNENDED: &str = "more of a string, or its closing quote";
        // Whether the window before ended in a backslash that escapes.
        let mut carry = 0;
        while !self.is_over(at) {
            self.prefetch(at + LOOK_AHEAD);
            let window = self.window(at);
            let escaped = escaped(window.is(b'\\').bits() & !carry) | u64::from(carry);
            let quotes = u64::from(window.is(b'"').bits()) & !escaped;
            let inside = quotes.wrapping_sub(1) & !quotes & u64::from(u32::MAX);
            let mut letters = window.is(b'u');
            let units = u64::from(letters.bits()) & escaped & inside;
            for letter in *LETTERS {
                letters = letters.or(window.is(letter));
            }
            let hex = u64::from(window.hex_digits()) | u64::from(self.window(at + 4).hex_digits()) << 4;
            let faults = [
                (u64::from(window.at_most(0x1f).bits()) & inside, UNENDED),
                (escaped & inside & !u64::from(letters.bits()), "one of \"\\/bfnrtu after a backslash"),
                ((units << 1 | units << 2 | units << 3 | units << 4) & !hex, "a hexadecimal digit"),
            ];
            if faults[0].0 != 0 || CHECKS && faults[1].0 | faults[2].0 != 0 {
                return Err(first_fault(faults, at));
            } else if quotes != 0 {
                return Ok(at + quotes.trailing_zeros() as usize + 1);
            }
            (at, carry) = (at + WIDTH, (escaped >> WIDTH) as u32);
        }
        Err((at, UNENDED))
    }

    /// The string whose content starts at `at`, and its end.
    #[inline(always)]
    pub unsafe fn string(self, at: usize, arena: &'a Arena) -> Read<(&'a [u8], usize)> {
        match self.plain_end(at) {
            Ok(quote) => Ok((self.slice(at, quote), quote + 1)),
            Err(rest) => {
                let end = call_for!(W, Self::skip_escaped::<false>, self, rest, (), ()).ok();
                let read = end.and_then(|end| call_for!(W, Self::unescape, self, at, end - 1, arena).zip(Some(end)));
                read.ok_or_else(|| self.fault_in(rest))
            }
        }
    }

    /// What is wrong with a string, in the same words as when it is stepped over.
    #[cold]
    #[inline(never)]
    unsafe fn fault_in(self, at: usize) -> (usize, &'static str) {
        call_for!(W, Self::skip_escaped::<true>, self, at, (), ()).err().unwrap_or((at, "a valid escape"))
    }

    /// None for a bad escape. A lone surrogate becomes U+FFFD, as in mongoimport.
    #[inline(always)]
    unsafe fn unescape(self, mut at: usize, end: usize, arena: &'a Arena) -> Option<&'a [u8]> {
        // No escape is shorter than what it stands for, and the extra room lets every copy be a whole window.
        let out = arena.alloc_slice_fill_copy(end - at + WIDTH + 4, 0);
        let (mut size, ahead) = (0, end - at + LOOK_AHEAD);
        while at < end {
            // This is slow enough for as much again to arrive meanwhile.
            self.prefetch(at + ahead);
            let (start, stop) = (at, end.min(at + WIDTH));
            let backslashes = self.window(start).is(b'\\').bits() & u32::MAX >> (start + WIDTH - stop);
            let mut escapes = backslashes & !escaped(backslashes) as u32;
            while escapes != 0 {
                let backslash = start + escapes.trailing_zeros() as usize;
                escapes &= escapes - 1;
                let room = &mut out[size..size + WIDTH + 4];
                room[..WIDTH].copy_from_slice(self.chunk::<WIDTH>(at));
                let (plain, letter) = ((backslash - at) % WIDTH, self.byte(backslash + 1));
                if letter != b'u' {
                    room[plain] = Some(ESCAPES[usize::from(letter)]).filter(|byte| *byte != 0)?;
                    (at, size) = (backslash + 2, size + plain + 1);
                    continue;
                }
                let (mut code, mut after) = (self.code_unit(backslash)?, backslash + 6);
                if code >> 11 == 0x1b {
                    (code, after) = self.surrogate(code, after);
                    escapes &= u32::MAX.unbounded_shl((after - start) as u32);
                }
                let (bytes, length) = utf8(code);
                room[plain..plain + 4].copy_from_slice(&bytes);
                (at, size) = (after, size + plain + length);
            }
            out[size..size + WIDTH].copy_from_slice(self.chunk::<WIDTH>(at));
            (at, size) = (at.max(stop), size + stop.saturating_sub(at));
        }
        Some(&out[..size])
    }

    /// The value of the `\uXXXX` at `at`.
    #[inline(always)]
    unsafe fn code_unit(self, at: usize) -> Option<u32> {
        let [a, b, c, d] = self.chunk(at + 2).map(|digit| HEX[usize::from(digit)] as u32);
        Some(a << 12 | b << 8 | c << 4 | d).filter(|unit| *unit <= 0xffff)
    }

    /// The character that begins with the surrogate `high`, which ends at `at`, and its end.
    #[inline(always)]
    unsafe fn surrogate(self, high: u32, at: usize) -> (u32, usize) {
        match self.code_unit(at) {
            Some(low) if self.chunk(at) == b"\\u" && high >> 10 == 0x36 && low >> 10 == 0x37 => {
                (0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff), at + 6)
            }
            _ => (char::REPLACEMENT_CHARACTER.into(), at),
        }
    }
}

/// As [`char::encode_utf8`], with no branch on the length.
#[inline(always)]
fn utf8(code: u32) -> ([u8; 4], usize) {
    const MARKS: [u32; 4] = [0, 0xc080, 0xe0_8080, 0xf080_8080];
    let more = usize::from(code >= 0x80) + usize::from(code >= 0x800) + usize::from(code >= 0x10000);
    let spread = code & 0x3f | code << 2 & 0x3f00 | code << 4 & 0x3f_0000 | code << 6 & 0x0700_0000;
    let bits = select_unpredictable(more == 0, code, spread) | MARKS[more];
    ((bits << (24 - 8 * more)).to_be_bytes(), more + 1)
}

/// The places that follow an escaping backslash, given all the backslashes of a window that starts outside an escape.
#[inline(always)]
pub fn escaped(backslashes: u32) -> u64 {
    // The borrow of the subtraction runs through each series of backslashes and marks every other place in it.
    const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    let backslashes = u64::from(backslashes);
    (backslashes << 1 | ODD).wrapping_sub(backslashes) ^ ODD ^ backslashes
}

#[cold]
fn first_fault(faults: [(u64, &'static str); 3], at: usize) -> (usize, &'static str) {
    faults
        .map(|(places, expected)| (at + places.trailing_zeros() as usize, expected))
        .into_iter()
        .min()
        .unwrap_or_default()
}

/// What may follow a backslash, apart from `u`.
const LETTERS: &[u8; 8] = b"\"\\/bfnrt";

/// The value of each hexadecimal digit, and -1 for other bytes.
const HEX: [i8; 256] = {
    let (mut table, mut byte) = ([-1; 256], 0);
    while byte < table.len() {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            table[byte] = digit as i8;
        }
        byte += 1;
    }
    table
};

/// What each letter stands for after a backslash, and zero for other bytes.
const ESCAPES: [u8; 256] = {
    let (letters, meanings) = (LETTERS, b"\"\\/\x08\x0c\n\r\t");
    let (mut table, mut at) = ([0; 256], 0);
    while at < letters.len() {
        table[letters[at] as usize] = meanings[at];
        at += 1;
    }
    table
};
