//! The table that says in which blocks of a section a path may have one value. It takes about two bytes for each value
//! of each block.
//!
//! A value's hash chooses a page and gives a mark. A page lists its marks in order, each with a block.

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh64::xxh64;

use super::bounds::number;
use super::format::{DAMAGED, MOST_BLOCKS, Mask};
use crate::value::Value;

const BLOCK_BITS: u32 = MOST_BLOCKS.ilog2();
const MARK_BITS: u32 = 17;

/// With so many entries in a page, a value that is not there costs a block in one section of 64.
const ENTRIES: usize = 2048;

/// Equal values share it. `room` is any buffer.
pub fn hash(value: Value, room: &mut Vec<u8>) -> u64 {
    room.clear();
    spell(value, room);
    xxh64(room, 0)
}

fn spell(value: Value, out: &mut Vec<u8>) {
    out.push(number(value));
    match value {
        _ if value.is_nan() => {}
        // Adding zero turns -0.0 into 0.0.
        _ if let Some(x) = value.as_f64() => out.extend((x + 0.0).to_le_bytes()),
        Value::String(text) | Value::Symbol(text) => out.extend(text),
        Value::Binary(binary) => out.extend(binary.data()),
        Value::ObjectId(id) => out.extend(id),
        Value::Bool(truth) => out.push(truth.into()),
        Value::Date(time) => out.extend(time.to_le_bytes()),
        Value::Timestamp(time) => out.extend(time.to_le_bytes()),
        Value::Document(fields) => fields.iter().for_each(|field| spell(field.value, out)),
        Value::Array(items) => items.iter().for_each(|item| spell(item, out)),
        _ => {}
    }
}

/// It never falls as `hash` rises.
pub fn page_of(hash: u64, pages: usize) -> usize {
    (((hash >> 32) * pages as u64) >> 32) as usize
}

fn mark(hash: u64) -> u32 {
    hash as u32 & ((1 << MARK_BITS) - 1)
}

/// The pages for blocks with these hashes.
pub fn pages(blocks: &[&[u64]]) -> Vec<Vec<u8>> {
    let count = blocks.iter().map(|hashes| hashes.len()).sum::<usize>().div_ceil(ENTRIES).max(1);
    let mut pages = vec![Vec::new(); count];
    for (block, hashes) in (0..).zip(blocks) {
        hashes.iter().for_each(|hash| pages[page_of(*hash, count)].push(mark(*hash) << BLOCK_BITS | block));
    }
    pages.into_iter().map(write_page).collect()
}

/// Each entry as its step from the last, seven bits to a byte.
fn write_page(mut entries: Vec<u32>) -> Vec<u8> {
    entries.sort_unstable();
    let (mut bytes, mut last) = (Vec::new(), 0);
    for entry in entries {
        let mut step = entry - std::mem::replace(&mut last, entry);
        while step >= 0x80 {
            bytes.push(step as u8 | 0x80);
            step >>= 7;
        }
        bytes.push(step as u8);
    }
    bytes
}

/// The blocks that may have any of `hashes`, all of which belong on `page`.
pub fn search(page: &[u8], hashes: &[u64]) -> Result<Mask> {
    let mut marks = Vec::from_iter(hashes.iter().copied().map(mark));
    marks.sort_unstable();
    let (mut blocks, mut entry) = (0, 0u32);
    for bytes in page.split_inclusive(|byte| *byte < 0x80) {
        ensure!(bytes.len() <= 4, DAMAGED);
        let step = bytes.iter().rfold(0, |step, byte| step << 7 | u32::from(byte & 0x7f));
        entry = entry.checked_add(step).context(DAMAGED)?;
        if marks.binary_search(&(entry >> BLOCK_BITS)).is_ok() {
            blocks |= 1 << (entry as usize % MOST_BLOCKS);
        }
    }
    Ok(blocks)
}
