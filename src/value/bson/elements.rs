//! Stepping through the elements of a document.

use anyhow::{Error, Result, anyhow};

use super::{Element, c_string, length, malformed};

/// The elements of a document. It stops at the end or before damage, and [`Self::finish`] tells which.
#[derive(Clone)]
pub struct Elements<'a> {
    /// What is left, with the document's final zero.
    rest: &'a [u8],
}

impl<'a> Elements<'a> {
    #[inline(always)]
    pub fn new(document: &'a [u8]) -> Self {
        Self { rest: &document[4..] }
    }

    /// `rest` begins at an element, and ends with its document.
    #[inline(always)]
    pub fn resume(rest: &'a [u8]) -> Self {
        Self { rest }
    }

    #[inline(always)]
    pub fn finish(self) -> Result<()> {
        if self.rest == [0] { Ok(()) } else { Err(damage(self.rest)) }
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        let (&code, after_code) = self.rest.split_first()?;
        let (name_size, head) = name_size(after_code)?;
        // SAFETY: `name_size` has found a zero at that place.
        let (name, after_name) =
            unsafe { (after_code.get_unchecked(..name_size), after_code.get_unchecked(name_size + 1..)) };
        let size = value_size(code, after_name)?;
        // The document's final zero must be left.
        if size >= after_name.len() {
            return None;
        }
        let bytes;
        (bytes, self.rest) = after_name.split_at(size);
        Some(Element { code, head, name, bytes })
    }
}

#[cold]
fn damage(rest: &[u8]) -> Error {
    match rest {
        [] | [0, ..] => anyhow!("a document's fields do not add up to its length"),
        [code, rest @ ..] => malformed(*code, c_string(rest)),
    }
}

/// The first eight bytes of a name, or all of it and zeros, as one word.
pub fn head(name: &[u8]) -> u64 {
    name.iter().take(8).rfold(0, |word, byte| word << 8 | u64::from(*byte))
}

/// The lowest bit set is the highest of the first zero byte.
#[inline(always)]
fn zeros(word: u64) -> u64 {
    word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080
}

/// The place of the zero that ends the name with which `bytes` begins, and the name's [`head`].
#[inline(always)]
fn name_size(bytes: &[u8]) -> Option<(usize, u64)> {
    let word = |at: usize| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let Some(first) = word(0) else {
        return if bytes.len() < 2 { None } else { find_zero(bytes, 0).map(|size| (size, head(&bytes[..size]))) };
    };
    match zeros(first) {
        0 => match word(8).map_or(0, zeros) {
            0 => Some((find_zero(bytes, 8)?, first)),
            found => Some((8 + found.trailing_zeros() as usize / 8, first)),
        },
        found => Some((found.trailing_zeros() as usize / 8, first & (found ^ (found - 1)))),
    }
}

#[inline(never)]
fn find_zero(bytes: &[u8], start: usize) -> Option<usize> {
    let (words, tail) = bytes.get(start..)?.as_chunks();
    let in_word = |(at, word): (usize, &[u8; 8])| match zeros(u64::from_le_bytes(*word)) {
        0 => None,
        found => Some(8 * at + found.trailing_zeros() as usize / 8),
    };
    let in_tail = || Some(8 * words.len() + tail.iter().position(|byte| *byte == 0)?);
    Some(start + words.iter().enumerate().find_map(in_word).or_else(in_tail)?)
}

/// A value's size is `base`, plus the length with which it begins under `mask`.
#[derive(Clone, Copy)]
pub struct SizeRule {
    pub base: u32,
    pub mask: u32,
}

/// For a regular expression, and for what is no type.
const NO_RULE: SizeRule = SizeRule { base: u32::MAX, mask: 0 };

static SIZE_RULES: [SizeRule; 256] = {
    let (mut rules, mut code) = ([NO_RULE; 256], 0);
    while code < rules.len() {
        rules[code] = rule_for(code as u8);
        code += 1;
    }
    rules
};

const fn rule_for(code: u8) -> SizeRule {
    let (base, is_counted) = match code {
        6 | 10 | 127 | 255 => (0, false),
        8 => (1, false),
        16 => (4, false),
        1 | 9 | 17 | 18 => (8, false),
        7 => (12, false),
        19 => (16, false),
        3 | 4 | 15 => (0, true),
        2 | 13 | 14 => (4, true),
        5 => (5, true),
        12 => (16, true),
        _ => return NO_RULE,
    };
    SizeRule { base, mask: if is_counted { u32::MAX } else { 0 } }
}

#[inline(always)]
pub fn size_rule(code: u8) -> Option<SizeRule> {
    Some(SIZE_RULES[usize::from(code)]).filter(|rule| rule.base != NO_RULE.base)
}

/// The size that the value of type `code` with which `bytes` begins claims to have.
#[inline(always)]
pub(super) fn value_size(code: u8, bytes: &[u8]) -> Option<usize> {
    let Some(SizeRule { base, mask }) = size_rule(code) else { return regex_size(code, bytes) };
    // Where types come in no order, a branch on whether there is a length would be mispredicted.
    let length = length(bytes).map_or(u32::MAX, |length| length as u32);
    (base as usize).checked_add((length & mask) as usize)
}

#[cold]
fn regex_size(code: u8, bytes: &[u8]) -> Option<usize> {
    (code == 11).then(|| Some(memchr::memchr_iter(0, bytes).nth(1)? + 1))?
}
