//! Blocks of records in memory, and their order.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::digest::{Digester, Head, Spread};
use crate::base::vector::prefetch_at;
use crate::exec::records::HEADER;
use crate::exec::{Held, Record, Records, Runtime};

/// How many cache lines are asked for ahead of their use. With fewer, the memory would stand idle.
const AHEAD: usize = 96;

/// Fewer records are compared as they are, and so are those whose digests have tied for this many rounds.
const FEW: usize = 12;
const ROUNDS: usize = 8;

/// Fewer records are not worth sharing among threads.
const MANY: usize = 4096;

pub(super) struct Block {
    pub(super) bytes: Vec<u8>,
    pub(super) outline: Outline,
}

pub(super) struct Outline {
    /// Where each record starts.
    pub(super) starts: Vec<u32>,
    spread: Spread,
    pub(super) held: Held,
}

impl Block {
    /// Best made while the records are still in the cache.
    pub(super) fn new(Records { mut bytes }: Records, runtime: &'static Runtime) -> Self {
        if bytes.len() < bytes.capacity() / 3 * 2 {
            bytes.shrink_to_fit();
        }
        let guess = Record::lengths(&bytes).map_or(0, |(_, first)| bytes.len() / first);
        let (mut starts, mut spread, mut start) = (Vec::with_capacity(guess), Spread::NONE, 0);
        while let Some((_, size)) = Record::lengths(&bytes[start..]) {
            starts.push(start as u32);
            spread = spread.with(Head::of(&bytes[start + HEADER..]));
            start += size;
        }
        let size = bytes.capacity() + starts.capacity() * size_of::<u32>() + starts.len() * size_of::<Entry>();
        Self { bytes, outline: Outline { starts, spread, held: runtime.budget.hold(size) } }
    }
}

/// From the top: the digest of a record's order, the number of its block, and where it starts there.
type Entry = u128;

/// Blocks, and the order of their records, which is worked out by whoever first asks.
pub(super) struct Run {
    /// Apart from their outlines, so that the list stays in the cache.
    blocks: Vec<Vec<u8>>,
    outlines: Vec<Outline>,
    count: usize,
    /// The cache lines of an average record, and how many records ahead it is asked for.
    lines: usize,
    ahead: usize,
    /// The bits of an entry that tell a start, and those that tell a block as well.
    start_bits: u32,
    place_bits: u32,
    threads: usize,
    entries: OnceLock<Vec<Entry>>,
}

impl Run {
    /// With several threads it is sorted at once.
    pub(super) fn new(blocks: Vec<Block>, threads: usize) -> Self {
        let (blocks, outlines): (Vec<_>, Vec<_>) = blocks.into_iter().map(|block| (block.bytes, block.outline)).unzip();
        let sizes = || blocks.iter().map(Vec::len);
        let bits = |most: usize| usize::BITS - most.leading_zeros();
        let count = outlines.iter().map(|outline| outline.starts.len()).sum::<usize>();
        let lines = (sizes().sum::<usize>() / count.max(1) / 64 + 2).min(8);
        let start_bits = bits(sizes().max().unwrap_or(0));
        let place_bits = start_bits + bits(blocks.len());
        let (ahead, entries) = (AHEAD / lines, OnceLock::new());
        let run = Self { blocks, outlines, count, lines, ahead, start_bits, place_bits, threads, entries };
        if threads > 1 {
            run.entries();
        }
        run
    }

    #[inline]
    fn entries(&self) -> &[Entry] {
        self.entries.get_or_init(|| {
            let digester = self.digester(self.outlines.iter().map(|it| it.spread).fold(Spread::NONE, Spread::join));
            let mut entries = vec![0; self.count];
            let mut rest = &mut entries[..];
            let shares = self.outlines.iter().filter_map(|it| rest.split_off_mut(..it.starts.len())).enumerate();
            let index = |(number, share): (usize, &mut [Entry])| {
                let (bytes, starts) = (&self.blocks[number][..], &self.outlines[number].starts[..]);
                starts.iter().take(AHEAD / 2).for_each(|start| prefetch_at(bytes, *start as usize + HEADER, 2));
                for (at, (entry, &start)) in share.iter_mut().zip(starts).enumerate() {
                    starts.get(at + AHEAD / 2).inspect(|later| prefetch_at(bytes, **later as usize + HEADER, 2));
                    let place = (number as u64) << self.start_bits | u64::from(start);
                    *entry = digester.digest(Head::of(&bytes[start as usize + HEADER..])) | Entry::from(place);
                }
            };
            if self.threads > 1 {
                Vec::from_iter(shares).into_par_iter().for_each(index)
            } else {
                shares.for_each(index)
            }
            self.sort(&mut entries, digester.settled, ROUNDS);
            entries
        })
    }

    fn digester(&self, spread: Spread) -> Digester {
        Digester::new(spread, Entry::BITS - self.place_bits)
    }

    /// Records with equal digests share their first `settled` bytes.
    fn sort(&self, entries: &mut [Entry], settled: usize, rounds: usize) {
        let ties = |a: &Entry, b: &Entry| (a ^ b) >> self.place_bits == 0;
        let settle = |tied: &mut [Entry]| {
            if tied.len() > 1 {
                self.break_ties(tied, settled, rounds - 1);
            }
        };
        if self.threads > 1 && entries.len() > MANY {
            sort_in_pieces(entries, 2 * self.threads);
            entries.par_chunk_by_mut(ties).for_each(settle);
        } else {
            entries.sort_unstable();
            entries.chunk_by_mut(ties).for_each(settle);
        }
    }

    /// Sorts records that share their first `settled` bytes by those that follow.
    #[inline(never)]
    fn break_ties(&self, entries: &mut [Entry], settled: usize, rounds: usize) {
        if entries.len() < FEW || rounds == 0 {
            entries.iter().take(FEW).for_each(|entry| self.prefetch(*entry, 1));
            return entries.sort_unstable_by_key(|entry| self.record(*entry).order);
        }
        let head = |entry| Head::of(self.bytes_from(entry).get(HEADER + settled..).unwrap_or_default());
        let digester = self.digester(entries.iter().copied().map(head).fold(Spread::NONE, Spread::with));
        for entry in &mut *entries {
            *entry = digester.digest(head(*entry)) | *entry & ((1 << self.place_bits) - 1);
        }
        self.sort(entries, settled + digester.settled, rounds);
    }

    #[inline(always)]
    fn place(&self, entry: Entry) -> (&[u8], usize) {
        let place = (entry as u64 & ((1 << self.place_bits) - 1)) as usize;
        (&self.blocks[place >> self.start_bits], place & ((1 << self.start_bits) - 1))
    }

    #[inline(always)]
    fn prefetch(&self, entry: Entry, lines: usize) {
        let (bytes, start) = self.place(entry);
        prefetch_at(bytes, start, lines);
    }

    #[inline(always)]
    fn bytes_from(&self, entry: Entry) -> &[u8] {
        let (bytes, start) = self.place(entry);
        &bytes[start..]
    }

    #[inline(always)]
    fn record(&self, entry: Entry) -> Record<'_> {
        Record::first_in(self.bytes_from(entry)).expect("an entry points at a record")
    }

    /// Sorted records lie all over memory, so whoever goes through them asks for a later one at each step.
    #[inline(always)]
    fn look_ahead(&self, entries: &[Entry], at: usize) {
        match entries.get(at + self.ahead) {
            Some(later) if self.lines == 2 => self.prefetch(*later, 2),
            Some(later) => self.prefetch(*later, self.lines),
            None => {}
        }
    }
}

fn sort_in_pieces(entries: &mut [Entry], pieces: usize) {
    if pieces < 2 || entries.len() <= MANY || entries.is_sorted() {
        return entries.sort_unstable();
    }
    let (low, _, high) = entries.select_nth_unstable(entries.len() / pieces * (pieces / 2));
    rayon::join(|| sort_in_pieces(low, pieces / 2), || sort_in_pieces(high, pieces - pieces / 2));
}

/// Consecutive records of the sorted whole. Cloning or cutting it copies none.
#[derive(Clone)]
pub struct Stretch {
    run: Arc<Run>,
    range: Range<usize>,
}

impl Stretch {
    pub(super) fn whole(run: Run) -> Self {
        Self { range: 0..run.count, run: Arc::new(run) }
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Record<'_> {
        debug_assert!(index < self.len());
        self.run.record(self.run.entries()[self.range.start + index])
    }

    /// How many records to take before working on them, so that the work hides the wait for the next ones.
    pub fn stride(&self) -> usize {
        self.run.ahead / 3
    }

    /// Asks the memory for a record that comes a little after the one at `index`.
    #[inline(always)]
    pub fn look_ahead(&self, index: usize) {
        self.run.look_ahead(self.run.entries(), self.range.start + index);
    }

    /// How many records pass a test that only the first ones do. It is quickest if they are few.
    pub fn count_while(&self, test: impl Fn(Record) -> bool) -> usize {
        let (entries, mut reach) = (&self.run.entries()[self.range.clone()], 1);
        let passes = |entry: &Entry| test(self.run.record(*entry));
        while entries.get(reach - 1).is_some_and(passes) {
            reach *= 2;
        }
        reach / 2 + entries[reach / 2..entries.len().min(reach - 1)].partition_point(passes)
    }

    /// Removes the first `count` records, or all if there are fewer, and gives them.
    pub fn take_front(&mut self, count: usize) -> Self {
        let start = self.range.start;
        self.range.start += count.min(self.len());
        Self { run: Arc::clone(&self.run), range: start..self.range.start }
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        let (run, entries) = (&*self.run, &self.run.entries()[self.range.clone()]);
        entries.iter().enumerate().map(
            #[inline(always)]
            move |(at, entry)| {
                run.look_ahead(entries, at);
                run.record(*entry)
            },
        )
    }
}
