//! JSON strings and numbers: stepping over them, which checks their syntax, and reading them.

use crate::scan::vector::{WIDTH, Window, padded};
use crate::value::{Arena, Value};

/// The end of what was read, or the place of a fault and what should have stood there.
pub type Step<T = usize> = Result<T, (usize, &'static str)>;

/// Zero past the end, which is valid nowhere.
#[inline(always)]
pub fn byte(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

#[inline(always)]
pub fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(byte(text, at), b' ' | b'\n' | b'\t' | b'\r') {
        at += 1;
    }
    at
}

/// The place of the next quote, backslash or control character.
#[inline(always)]
fn next_stop(text: &[u8], mut at: usize) -> usize {
    loop {
        match Window::at(text, at).string_stops() {
            0 => at += WIDTH,
            stops => return at + stops.trailing_zeros() as usize,
        }
    }
}

/// Steps over the string whose content starts at `at`, and tells whether it has escapes.
#[inline(always)]
pub fn skip_string(text: &[u8], at: usize) -> Step<(usize, bool)> {
    let stop = next_stop(text, at);
    if byte(text, stop) == b'"' { Ok((stop + 1, false)) } else { skip_escaped(text, stop).map(|end| (end, true)) }
}

fn skip_escaped(text: &[u8], mut stop: usize) -> Step {
    loop {
        let size = match (byte(text, stop), byte(text, stop + 1)) {
            (b'"', _) => return Ok(stop + 1),
            (b'\\', b'u') => code_unit(text, stop).map(|_| 6).ok_or((stop + 2, "four hexadecimal digits"))?,
            (b'\\', escape) if ESCAPES[usize::from(escape)] != 0 => 2,
            (b'\\', _) => return Err((stop + 1, "one of \"\\/bfnrtu after a backslash")),
            _ => return Err((stop, "more of a string, or its closing quote")),
        };
        stop = next_stop(text, stop + size);
    }
}

/// What each letter stands for after a backslash.
const ESCAPES: [u8; 256] = {
    let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
    let (mut table, mut at) = ([0; 256], 0);
    while at < letters.len() {
        table[letters[at] as usize] = meanings[at];
        at += 1;
    }
    table
};

/// The value of the `\uXXXX` at `at`.
fn code_unit(text: &[u8], at: usize) -> Option<u32> {
    let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
}

/// The string whose content starts at `at`, and its end.
#[inline(always)]
pub fn string<'a>(text: &'a [u8], at: usize, arena: &'a Arena) -> Step<(&'a [u8], usize)> {
    let (end, has_escapes) = skip_string(text, at)?;
    Ok((if has_escapes { unescape(text, at, end - 1, arena) } else { &text[at..end - 1] }, end))
}

/// The escapes have been checked. A lone surrogate becomes U+FFFD, as in mongoimport.
fn unescape<'a>(text: &[u8], mut at: usize, end: usize, arena: &'a Arena) -> &'a [u8] {
    // No escape is shorter than what it stands for, and the slack lets every copy be a whole window.
    let out = arena.alloc_slice_fill_copy(end - at + WIDTH, 0);
    let mut size = 0;
    loop {
        let window = text.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or_else(|| padded::<WIDTH>(text, at));
        out[size..size + WIDTH].copy_from_slice(&window);
        let plain = Window::new(&window).string_stops().trailing_zeros() as usize;
        (at, size) = (at + plain, size + plain);
        if at >= end {
            return &out[..size];
        } else if plain == WIDTH {
            continue;
        }
        let Some(unit) = code_unit(text, at) else {
            out[size] = ESCAPES[usize::from(byte(text, at + 1))];
            (at, size) = (at + 2, size + 1);
            continue;
        };
        let low = if unit >> 10 == 0x36 { code_unit(text, at + 6).filter(|low| low >> 10 == 0x37) } else { None };
        let code = low.map_or(unit, |low| 0x10000 + ((unit & 0x3ff) << 10 | low & 0x3ff));
        size += char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut out[size..]).len();
        at += if low.is_some() { 12 } else { 6 };
    }
}

/// The end of the digits at `at`, of which there must be one.
#[inline(always)]
fn skip_digits(text: &[u8], at: usize) -> Step {
    let mut end = at;
    loop {
        let count = Window::at(text, end).digits().trailing_ones() as usize;
        end += count;
        if count < WIDTH {
            return if end > at { Ok(end) } else { Err((at, "a digit")) };
        }
    }
}

/// Steps over the number at `at`, and tells whether it is spelled as an integer.
#[inline(always)]
pub fn skip_number(text: &[u8], at: usize) -> Step<(usize, bool)> {
    let start = at + usize::from(byte(text, at) == b'-');
    let whole = skip_digits(text, start)?;
    if byte(text, start) == b'0' && whole > start + 1 {
        return Err((start + 1, "no digit after a leading zero"));
    }
    let mut end = if byte(text, whole) == b'.' { skip_digits(text, whole + 1)? } else { whole };
    if byte(text, end) | 0x20 == b'e' {
        end = skip_digits(text, end + 1 + usize::from(matches!(byte(text, end + 1), b'+' | b'-')))?;
    }
    Ok((end, end == whole))
}

/// The number at `at`, and its end. An integer is an Int32 if it fits, else an Int64, else a double.
#[inline(always)]
pub fn number(text: &[u8], at: usize) -> Step<(Value<'static>, usize)> {
    let (end, is_integer) = skip_number(text, at)?;
    if is_integer && let Some(n) = integer(text, at, end) {
        return Ok((Value::integer(n), end));
    }
    let x = fast_float2::parse::<f64, _>(&text[at..end]).ok().filter(|x| x.is_finite());
    Ok((Value::Double(x.ok_or((at, "a number that a double can hold"))?), end))
}

#[inline(always)]
fn integer(text: &[u8], at: usize, end: usize) -> Option<i64> {
    let is_negative = byte(text, at) == b'-';
    let start = at + usize::from(is_negative);
    let magnitude = match end - start {
        count @ ..=8 => digits(text, start, count),
        count @ ..=16 => digits(text, start, count - 8) * 100_000_000 + digits(text, end - 8, 8),
        _ => return str::from_utf8(&text[at..end]).ok()?.parse().ok(),
    } as i64;
    Some(if is_negative { -magnitude } else { magnitude })
}

/// The value of one to eight digits, with no branch on how many.
#[inline(always)]
fn digits(text: &[u8], at: usize, count: usize) -> u64 {
    let word = text[at..].first_chunk().copied().unwrap_or_else(|| padded(text, at));
    let ones = u64::from_le_bytes(word) << (64 - 8 * count) & 0x0f0f_0f0f_0f0f_0f0f;
    let twos = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}
