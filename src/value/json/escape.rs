//! Text inside JSON strings.

use crate::base::bytes::{copy_short, fill};
use crate::base::terminal::write_escape;
use crate::base::vector::{Narrow, WIDTH, Window};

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
    window.string_stops() | window.bits() == 0
}

#[inline(never)]
fn write_long(text: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    if !write_escaped(text, out) && !is_utf8(text) {
        out.truncate(start);
        write_escaped(String::from_utf8_lossy(text).as_bytes(), out);
    }
}

fn is_utf8(text: &[u8]) -> bool {
    // The library checks shorter text a byte at a time.
    let mut padded = [0; 64];
    let padded = padded.get_mut(..text.len()).map(|start| start.copy_from_slice(text)).map(|()| &padded[..]);
    simdutf8::basic::from_utf8(padded.unwrap_or(text)).is_ok()
}

/// Appends `text` in quotes, a block at a time. Gives whether it is all ASCII.
#[inline(always)]
fn write_escaped(text: &[u8], out: &mut Vec<u8>) -> bool {
    // The end is read from a copy, in which a zero after it stops the last block.
    let mut tail = [0; 2 * WIDTH];
    match text.last_chunk::<WIDTH>() {
        Some(last) => tail[..WIDTH].copy_from_slice(last),
        None => copy_short(text, &mut tail[WIDTH - text.len()..]),
    }
    let (mut rest, mut high_bits) = (text, 0);
    out.push(b'"');
    while let Some(block) = rest.first_chunk().or(tail[WIDTH.saturating_sub(rest.len())..].first_chunk()) {
        let window = Narrow::new(block);
        let clean = window.string_stops().trailing_zeros() as usize;
        high_bits |= window.bits();
        fill(
            out,
            #[inline(always)]
            |room| {
                *room = *block;
                clean
            },
        );
        rest = match &rest[clean..] {
            [] => break,
            rest if clean == WIDTH => rest,
            [stop, rest @ ..] => {
                write_escape((*stop).into(), out);
                rest
            }
        };
    }
    out.push(b'"');
    high_bits == 0
}
