//! Text inside JSON strings, and text that is safe on a terminal.

use bstr::{ByteSlice, ByteVec};

use super::spell;

/// Appends `text` as a JSON string, and then `after`. Invalid UTF-8 becomes U+FFFD.
#[inline(always)]
pub fn write_quoted<const N: usize>(text: &[u8], after: &[u8; N], out: &mut Vec<u8>) {
    let start = out.len();
    if text.len() <= SHORT {
        // One capacity check covers the quotes, the text and what follows, and no copy has a variable length.
        out.extend_from_slice(&[b'"'; 2 * SHORT]);
        let room = &mut out[start + 1..][..2 * SHORT - 1];
        if copy_short(text, room) {
            room[text.len() + 1..][..N].copy_from_slice(after);
            return out.truncate(start + text.len() + 2 + N);
        }
        out.truncate(start);
    }
    write_long(text, out);
    out.extend_from_slice(after);
}

const SHORT: usize = 16;
const ONES: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;

/// Copies `text` as two ends that may overlap. Returns whether it is ASCII that needs no escape.
#[inline(always)]
fn copy_short(text: &[u8], room: &mut [u8]) -> bool {
    #[inline(always)]
    fn copy_ends<const N: usize>(text: &[u8], room: &mut [u8]) -> [u8; 16] {
        let last = text.len() - N;
        room[..N].copy_from_slice(&text[..N]);
        room[last..text.len()].copy_from_slice(&text[last..]);
        let mut ends = [b' '; 16];
        ends[..N].copy_from_slice(&text[..N]);
        ends[N..2 * N].copy_from_slice(&text[last..]);
        ends
    }
    let is_clean = |word: &[u8]| (escapes(load(word)) | load(word)) & HIGH_BITS == 0;
    match text.len() {
        0 => true,
        1 => is_clean(&copy_ends::<1>(text, room)),
        2..4 => is_clean(&copy_ends::<2>(text, room)),
        4..8 => is_clean(&copy_ends::<4>(text, room)),
        _ => is_clean_block(&copy_ends::<8>(text, room)),
    }
}

/// The first eight bytes, padded with spaces.
#[inline(always)]
fn load(bytes: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(b' '));
    u64::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(padded))
}

/// The lowest bit set is in the first control character, quote or backslash.
#[inline(always)]
fn escapes(word: u64) -> u64 {
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit));
    let equals = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    (below(word, b' ') | equals(b'"') | equals(b'\\')) & !word & HIGH_BITS
}

/// Without a branch per byte, the compiler turns this into vector code.
#[inline(always)]
fn is_clean_block(block: &[u8; 16]) -> bool {
    !block.iter().fold(false, |found, &byte| found | ((byte as i8) < 0x20) | (byte == b'"') | (byte == b'\\'))
}

#[inline(never)]
fn write_long(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    if text.last_chunk().is_some_and(is_clean_block) && text.as_chunks().0.iter().all(is_clean_block) {
        out.extend_from_slice(text);
    } else if simdutf8::basic::from_utf8(text).is_ok() {
        write_escaped(text, out);
    } else {
        write_escaped(String::from_utf8_lossy(text).as_bytes(), out);
    }
    out.push(b'"');
}

fn write_escaped(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = find_escape(text) {
        out.extend_from_slice(&text[..at]);
        write_escape(text[at].into(), out);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

#[inline]
fn find_escape(text: &[u8]) -> Option<usize> {
    (0..text.len()).step_by(8).find_map(|at| {
        let found = escapes(load(&text[at..]));
        (found != 0).then(|| at + found.trailing_zeros() as usize / 8)
    })
}

/// Appends `text` with an escape for each character that could steer a terminal, unless `keep` lets it through.
pub fn write_visible(text: &[u8], keep: impl Fn(char) -> bool, out: &mut Vec<u8>) {
    for character in text.chars() {
        // Besides the controls: line separators, and the marks that reverse the direction of what follows.
        let is_mark = matches!(u32::from(character), 0x61c | 0x200e | 0x200f | 0x2028..=0x202e | 0x2066..=0x2069);
        match (character.is_control() || is_mark) && !keep(character) {
            true => write_escape(character, out),
            false => out.push_char(character),
        }
    }
}

pub fn visible(text: &[u8]) -> String {
    let mut out = Vec::with_capacity(text.len());
    write_visible(text, |_| false, &mut out);
    out.into_string_lossy()
}

pub fn write_escape(character: char, out: &mut Vec<u8>) {
    let letter = match character {
        '"' | '\\' => character as u8,
        '\n' => b'n',
        '\r' => b'r',
        '\t' => b't',
        '\x08' => b'b',
        '\x0c' => b'f',
        _ => return spell::shown(format_args!("\\u{:04x}", u32::from(character)), out),
    };
    out.extend_from_slice(&[b'\\', letter]);
}
