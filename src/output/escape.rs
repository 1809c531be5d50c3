//! Text inside JSON strings, and text that is safe on a terminal.

use bstr::{ByteSlice, ByteVec};

use super::spell;
use crate::scan::vector::{Narrow, Window};
use crate::value::fill;

/// Appends `text` as a JSON string between the other two. Invalid UTF-8 becomes U+FFFD.
#[inline(always)]
pub fn write_quoted<const A: usize, const B: usize>(before: [u8; A], text: &[u8], after: [u8; B], out: &mut Vec<u8>) {
    let (start, mut is_done) = (out.len(), false);
    if text.len() <= 16 {
        fill::<32>(
            out,
            #[inline(always)]
            |room| {
                room[..A].copy_from_slice(&before);
                room[A] = b'"';
                is_done = is_clean_block(&copy_ends(text, &mut room[A + 1..]));
                room[A + 1 + text.len()] = b'"';
                room[A + 2 + text.len()..][..B].copy_from_slice(&after);
                A + 2 + text.len() + B
            },
        );
    }
    if !is_done {
        out.truncate(start);
        out.extend_from_slice(&before);
        write_long(text, out);
        out.extend_from_slice(&after);
    }
}

const ONES: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;

/// Copies up to sixteen bytes as two ends that may overlap. Gives a block that has each of them, and nothing worse.
#[inline(always)]
fn copy_ends(text: &[u8], room: &mut [u8]) -> [u8; 16] {
    #[inline(always)]
    fn copy<const N: usize>(text: &[u8], at: usize, room: &mut [u8]) -> [u8; N] {
        room[at..at + N].copy_from_slice(&text[at..at + N]);
        *text[at..].first_chunk().unwrap_or(&[0; N])
    }
    let both = |first: u32, last: u32| [u64::from(first) | u64::from(last) << 32; 2];
    let [low, high] = match text.len() {
        size @ 8.. => [u64::from_le_bytes(copy(text, 0, room)), u64::from_le_bytes(copy(text, size - 8, room))],
        size @ 4.. => both(u32::from_le_bytes(copy(text, 0, room)), u32::from_le_bytes(copy(text, size - 4, room))),
        0 => [ONES * u64::from(b' '); 2],
        size => {
            let ([a], [b], [c]) = (copy(text, 0, room), copy(text, size / 2, room), copy(text, size - 1, room));
            both(u32::from_le_bytes([a, b, c, b' ']), u32::from_le_bytes([b' '; 4]))
        }
    };
    (u128::from(low) | u128::from(high) << 64).to_le_bytes()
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

/// Whether it is ASCII that needs no escape.
#[inline(always)]
fn is_clean_block(block: &[u8; 16]) -> bool {
    let window = Narrow::repeating(block);
    window.string_stops() | !window.at_most(0x7f).bits() == 0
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

/// One line that cannot steer a terminal.
pub fn visible(text: &[u8]) -> String {
    let mut out = Vec::with_capacity(text.len());
    write_visible(text, |_| false, &mut out);
    out.into_string_lossy()
}

/// As [`visible`], for a message of several lines.
pub fn printable(text: &str) -> String {
    text.split('\n').map(|line| visible(line.as_bytes())).collect::<Vec<_>>().join("\n")
}

pub fn write_escape(character: char, out: &mut Vec<u8>) {
    let letter = match character {
        '"' | '\\' => character as u8,
        '\n' => b'n',
        '\r' => b'r',
        '\t' => b't',
        '\x08' => b'b',
        '\x0c' => b'f',
        _ => {
            let write = |unit: &u16| spell::shown(format_args!("\\u{unit:04x}"), out);
            return character.encode_utf16(&mut [0; 2]).iter().for_each(write);
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}
