//! Blocks of records in memory, and their order.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::base::vector::prefetch_at;
use crate::exec::records::HEADER;
use crate::exec::{Held, Record, Records, Runtime};

/// How many records are asked for at once, ahead of their use.
const AHEAD: usize = 16;

pub(super) struct Block {
    pub(super) bytes: Vec<u8>,
    pub(super) count: usize,
    pub(super) held: Held,
}

impl Block {
    pub(super) fn new(records: Records, runtime: &'static Runtime) -> Self {
        let count = records.iter().count();
        Self::counted(records, count, runtime)
    }

    pub(super) fn counted(Records { mut bytes }: Records, count: usize, runtime: &'static Runtime) -> Self {
        if bytes.len() < bytes.capacity() / 3 * 2 {
            bytes.shrink_to_fit();
        }
        Self { held: runtime.budget.hold(bytes.capacity() + count * size_of::<Entry>()), bytes, count }
    }
}

/// Where a record lies, and the start of its order, which decides most comparisons without a visit there.
#[derive(Clone, Copy, Default)]
struct Entry {
    prefix: [u64; 3],
    block: u32,
    offset: u32,
}

/// Blocks, and the order of their records, which is worked out by whoever first asks.
pub(super) struct Run {
    blocks: Vec<Block>,
    count: usize,
    /// The cache lines of an average record.
    lines: usize,
    entries: OnceLock<Vec<Entry>>,
}

impl Run {
    pub(super) fn new(blocks: Vec<Block>, parallel: bool) -> Self {
        let (count, size) =
            blocks.iter().fold((0, 0), |(count, size), block| (count + block.count, size + block.bytes.len()));
        let run = Self { blocks, count, lines: (size / count.max(1) / 64 + 2).min(8), entries: OnceLock::new() };
        if parallel && run.blocks.len() > 1 {
            let mut entries = Vec::new();
            entries.par_extend(rayon::iter::repeat_n(Entry::default(), count));
            let mut rest = &mut entries[..];
            let shares: Vec<_> = run.blocks.iter().filter_map(|block| rest.split_off_mut(..block.count)).collect();
            shares
                .into_par_iter()
                .enumerate()
                .for_each(|(at, share)| share.iter_mut().zip(run.index(at)).for_each(|(to, entry)| *to = entry));
            entries.par_sort_unstable_by(|a, b| run.compare(a, b));
            run.entries.get_or_init(|| entries);
        }
        run
    }

    #[inline]
    fn entries(&self) -> &[Entry] {
        self.entries.get_or_init(|| {
            let mut entries = Vec::with_capacity(self.count);
            entries.extend((0..self.blocks.len()).flat_map(|at| self.index(at)));
            entries.sort_unstable_by(|a, b| self.compare(a, b));
            entries
        })
    }

    fn index(&self, block: usize) -> impl Iterator<Item = Entry> {
        let (bytes, mut end) = (&self.blocks[block].bytes[..], 0);
        Record::all_in(bytes).map(move |record| {
            prefetch_at(bytes, end + 2048, self.lines);
            // No order is a prefix of another, so whatever follows a short one never decides a comparison.
            let padded = || std::array::from_fn(|at| record.order.get(at).copied().unwrap_or(0));
            let start: [u8; 24] = bytes[end + HEADER..].first_chunk().copied().unwrap_or_else(padded);
            let prefix = std::array::from_fn(|at| u64::from_be_bytes(start.as_chunks().0[at]));
            let offset = end as u32;
            end += record.bytes.len();
            Entry { prefix, block: block as u32, offset }
        })
    }

    #[inline(always)]
    fn compare(&self, a: &Entry, b: &Entry) -> std::cmp::Ordering {
        let start = |entry: &Entry| u128::from(entry.prefix[0]) << 64 | u128::from(entry.prefix[1]);
        if start(a) == start(b) { self.compare_further(a, b) } else { start(a).cmp(&start(b)) }
    }

    #[inline(never)]
    fn compare_further(&self, a: &Entry, b: &Entry) -> std::cmp::Ordering {
        a.prefix[2].cmp(&b.prefix[2]).then_with(|| self.record(a).order.cmp(self.record(b).order))
    }

    /// The record at a place in the order. Sorted records lie all over memory, so a later one is asked for too.
    #[inline]
    fn visit(&self, entries: &[Entry], at: usize) -> Record<'_> {
        // Asking for several pages in one go lets the processor look their addresses up side by side.
        if at.is_multiple_of(AHEAD) {
            entries.iter().skip(at + AHEAD).take(AHEAD).for_each(|later| self.prefetch(later, 2));
        }
        if let Some(later) = entries.get(at + AHEAD / 4).filter(|_| self.lines > 2) {
            self.prefetch(later, 8);
        }
        self.record(&entries[at])
    }

    #[inline(always)]
    fn prefetch(&self, entry: &Entry, lines: usize) {
        prefetch_at(&self.blocks[entry.block as usize].bytes, entry.offset as usize, lines);
    }

    #[inline]
    fn bytes_at(&self, entry: &Entry) -> &[u8] {
        &self.blocks[entry.block as usize].bytes[entry.offset as usize..]
    }

    #[inline]
    fn record(&self, entry: &Entry) -> Record<'_> {
        Record::first_in(self.bytes_at(entry)).expect("an entry points at a record")
    }
}

/// Consecutive records of the sorted whole. Cloning or cutting it copies none.
#[derive(Clone)]
pub struct Batch {
    run: Arc<Run>,
    range: Range<usize>,
}

impl Batch {
    pub(super) fn whole(run: Run) -> Self {
        Self { range: 0..run.count, run: Arc::new(run) }
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Record<'_> {
        self.run.visit(&self.run.entries()[self.range.clone()], index)
    }

    /// Removes the first `count` records, or all if there are fewer, and gives them.
    pub fn take_front(&mut self, count: usize) -> Self {
        let start = self.range.start;
        self.range.start += count.min(self.len());
        Self { run: Arc::clone(&self.run), range: start..self.range.start }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        let entries = &self.run.entries()[self.range.clone()];
        (0..entries.len()).map(move |at| self.run.visit(entries, at))
    }
}
