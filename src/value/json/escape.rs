//! Text inside JSON strings.

use std::num::NonZero;

use crate::base::bytes::fill;
use crate::base::terminal::write_escape;
use crate::base::vector::{Narrow, Window};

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
        0 => [u64::from_le_bytes([b' '; 8]); 2],
        size => {
            let ([a], [b], [c]) = (copy(text, 0, room), copy(text, size / 2, room), copy(text, size - 1, room));
            both(u32::from_le_bytes([a, b, c, b' ']), u32::from_le_bytes([b' '; 4]))
        }
    };
    (u128::from(low) | u128::from(high) << 64).to_le_bytes()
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
    let (blocks, rest) = text.as_chunks();
    let in_block =
        |(at, block)| Some(16 * at + NonZero::new(Narrow::repeating(block).string_stops())?.trailing_zeros() as usize);
    let in_rest = || Some(16 * blocks.len() + rest.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?);
    blocks.iter().enumerate().find_map(in_block).or_else(in_rest)
}
