//! JSON strings and numbers: stepping over them, which checks their syntax, and reading them.

use std::marker::PhantomData;

use crate::scan::vector::{WIDTH, Window, call_for};
use crate::value::{Arena, Value};

/// The end of what was read, or the place of a fault and what should have stood there.
pub type Step<T = usize> = Result<T, (usize, &'static str)>;

/// How many bytes must be readable past the end of a [`Text`].
pub const SLACK: usize = 8 * WIDTH;

/// Text that is read without a bounds check per byte.
///
/// Instead, every loop asks [`Self::is_over`] before it goes round again. Between two such checks a reader advances
/// by less than [`SLACK`]: at most a window each for a key and for the three runs of digits in a number.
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
    pub fn is_over(self, at: usize) -> bool {
        at >= self.end
    }

    #[inline(always)]
    pub fn slice(self, start: usize, end: usize) -> &'a [u8] {
        debug_assert!(start <= end && end <= self.end + SLACK);
        // SAFETY: readers stay within the slack, as the type's comment sets out.
        unsafe { std::slice::from_raw_parts(self.start.add(start), end - start) }
    }

    #[inline(always)]
    pub fn chunk<const N: usize>(self, at: usize) -> &'a [u8; N] {
        &self.slice(at, at + N).as_chunks().0[0]
    }

    #[inline(always)]
    pub fn byte(self, at: usize) -> u8 {
        self.chunk::<1>(at)[0]
    }

    #[inline(always)]
    pub fn window(self, at: usize) -> W {
        W::new(self.chunk(at))
    }

    #[inline(always)]
    pub fn skip_space(self, mut at: usize) -> usize {
        while is_space(self.byte(at)) && !self.is_over(at) {
            at += 1;
        }
        at
    }

    /// Steps over the string whose content starts at `at`, and tells whether it has escapes.
    #[inline(always)]
    pub fn skip_string(self, mut at: usize) -> Step<(usize, bool)> {
        let stop = loop {
            match self.window(at).string_stops() {
                0 if self.is_over(at) => break at,
                0 => at += WIDTH,
                stops => break at + stops.trailing_zeros() as usize,
            }
        };
        match self.byte(stop) {
            b'"' => Ok((stop + 1, false)),
            _ => call_for!(W, Self::skip_escaped, self, stop, (), ()).map(|end| (end, true)),
        }
    }

    /// Checks all the escapes in a window at once, since a branch for each would be mispredicted.
    #[inline(always)]
    fn skip_escaped(self, mut at: usize, (): (), (): ()) -> Step {
        const UNENDED: &str = "more of a string, or its closing quote";
        while !self.is_over(at) {
            let window = self.window(at);
            let escaped = escaped(window.is(b'\\').bits());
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
            if faults[0].0 | faults[1].0 | faults[2].0 != 0 {
                return Err(first_fault(faults, at));
            } else if quotes != 0 {
                return Ok(at + quotes.trailing_zeros() as usize + 1);
            }
            // A backslash in the last place is looked at again, with its letter.
            at += WIDTH - (escaped >> WIDTH) as usize;
        }
        Err((at, UNENDED))
    }

    /// The string whose content starts at `at`, and its end.
    #[inline(always)]
    pub fn string(self, at: usize, arena: &'a Arena) -> Step<(&'a [u8], usize)> {
        let (end, has_escapes) = self.skip_string(at)?;
        Ok((
            if has_escapes { call_for!(W, Self::unescape, self, at, end - 1, arena) } else { self.slice(at, end - 1) },
            end,
        ))
    }

    /// The escapes have been checked. A lone surrogate becomes U+FFFD, as in mongoimport.
    #[inline(always)]
    fn unescape(self, mut at: usize, end: usize, arena: &'a Arena) -> &'a [u8] {
        // No escape is shorter than what it stands for, and the extra room lets every copy be a whole window.
        let out = arena.alloc_slice_fill_copy(end - at + WIDTH, 0);
        let mut size = 0;
        loop {
            out[size..size + WIDTH].copy_from_slice(self.chunk::<WIDTH>(at));
            let plain = self.window(at).string_stops().trailing_zeros() as usize;
            (at, size) = (at + plain, size + plain);
            if at >= end {
                return &out[..size];
            } else if plain == WIDTH {
                continue;
            }
            let Some(unit) = code_unit(self.chunk(at)) else {
                out[size] = ESCAPES[usize::from(self.byte(at + 1))];
                (at, size) = (at + 2, size + 1);
                continue;
            };
            let low =
                if unit >> 10 == 0x36 { code_unit(self.chunk(at + 6)).filter(|low| low >> 10 == 0x37) } else { None };
            let code = low.map_or(unit, |low| 0x10000 + ((unit & 0x3ff) << 10 | low & 0x3ff));
            size += char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut out[size..]).len();
            at += if low.is_some() { 12 } else { 6 };
        }
    }

    /// The end of the digits at `at`, of which there must be one.
    #[inline(always)]
    fn skip_digits(self, at: usize) -> Step {
        let mut end = at;
        loop {
            match !self.window(end).digits() {
                0 if self.is_over(end) => return Err((end, "the end of a number")),
                0 => end += WIDTH,
                others => {
                    end += others.trailing_zeros() as usize;
                    return if end > at { Ok(end) } else { Err((at, "a digit")) };
                }
            }
        }
    }

    /// Steps over the number whose digits start at `start`. Gives the ends of its whole part, its fraction and itself.
    #[inline(always)]
    pub fn skip_number(self, start: usize) -> Step<[usize; 3]> {
        let whole = self.skip_digits(start)?;
        if self.byte(start) == b'0' && whole > start + 1 {
            return Err((start + 1, "no digit after a leading zero"));
        }
        let fraction = if self.byte(whole) == b'.' { self.skip_digits(whole + 1)? } else { whole };
        if self.byte(fraction) | 0x20 != b'e' {
            return Ok([whole, fraction, fraction]);
        }
        let exponent = fraction + 1 + usize::from(matches!(self.byte(fraction + 1), b'+' | b'-'));
        Ok([whole, fraction, self.skip_digits(exponent)?])
    }

    /// Reads the number at `at`. An integer is an Int32 if it fits, else an Int64, else a double.
    #[inline(always)]
    pub fn number(self, at: usize, out: &mut Value) -> Step {
        let is_negative = self.byte(at) == b'-';
        let start = at + usize::from(is_negative);
        let [whole, fraction, end] = self.skip_number(start)?;
        let (count, places) = (whole - start, fraction.wrapping_sub(whole + 1));
        if end == whole && count <= 16 {
            let low = count.min(8);
            let high = if count > 8 { self.digits(start, count - 8) * POWERS[8] } else { 0 };
            let magnitude = (high + self.digits(whole - low, low)) as i64;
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
    fn digits(self, at: usize, count: usize) -> u64 {
        let ones = u64::from_le_bytes(*self.chunk(at)) << (64 - 8 * count) & 0x0f0f_0f0f_0f0f_0f0f;
        let twos = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    }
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

const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

#[inline(never)]
fn long_number(text: &[u8]) -> Option<Value<'static>> {
    let is_integer = text.len() <= 20 && !text.contains(&b'.');
    let integer = is_integer.then(|| str::from_utf8(text).ok()?.parse().ok()).flatten().map(Value::integer);
    integer.or_else(|| fast_float2::parse(text).ok().filter(|x: &f64| x.is_finite()).map(Value::Double))
}

#[inline(always)]
pub fn is_space(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\n' | b'\t' | b'\r')
}

/// What may follow a backslash, apart from `u`.
const LETTERS: &[u8; 8] = b"\"\\/bfnrt";

/// What each letter stands for after a backslash.
const ESCAPES: [u8; 256] = {
    let (letters, meanings) = (LETTERS, b"\"\\/\x08\x0c\n\r\t");
    let (mut table, mut at) = ([0; 256], 0);
    while at < letters.len() {
        table[letters[at] as usize] = meanings[at];
        at += 1;
    }
    table
};

/// The value of an escape that has been checked, if it is a `\uXXXX`.
#[inline(always)]
fn code_unit(escape: &[u8; 6]) -> Option<u32> {
    let digits = escape.strip_prefix(b"\\u")?;
    Some(digits.iter().fold(0, |unit, digit| unit << 4 | u32::from((digit & 15) + 9 * (digit >> 6))))
}
