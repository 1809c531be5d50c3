//! Sorting records by key and position, in memory or through runs on disk.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;
use rayon::prelude::*;

use super::records::HEADER;
use super::{Env, Held, Record, Records, Runtime, Sink, SpillFile, Stream, lock};
use crate::expr::Row;
use crate::scan::prefetch;
use crate::value::{Arena, Document};

/// Takes blocks of records from any thread, in any order.
pub struct Sorter {
    runtime: &'static Runtime,
    threads: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    blocks: Vec<Block>,
    /// The bytes that `blocks` hold.
    size: usize,
    /// How many records have been added, and their bytes.
    total: (usize, usize),
    file: Option<Arc<SpillFile>>,
    runs: Vec<Range<u64>>,
}

struct Block {
    bytes: Vec<u8>,
    count: usize,
    held: Held,
}

impl Block {
    fn new(Records { mut bytes }: Records, runtime: &'static Runtime) -> Self {
        if bytes.len() < bytes.capacity() / 3 * 2 {
            bytes.shrink_to_fit();
        }
        let count = Record::all_in(&bytes).count();
        Self { held: runtime.budget.hold(bytes.capacity() + count * size_of::<Entry>()), bytes, count }
    }
}

impl Sorter {
    pub fn new(env: Env) -> Self {
        Self { runtime: env.runtime, threads: env.threads, state: Mutex::default() }
    }

    /// Sorts the records that `write` makes of each row of `input`, given the row's position.
    pub fn sort(
        input: Stream,
        env: Env,
        write: impl Fn(&Row, u64, &mut Records) -> Result<()> + Sync,
    ) -> Result<Sorted> {
        let sink = SortSink { sorter: Self::new(env), write, block_size: 0.into() };
        input.drain(&sink, env)?;
        sink.sorter.finish()
    }

    /// Takes a block of about [`Runtime::task_size`], and spills if the budget is exceeded.
    pub fn add(&self, records: Records) -> Result<()> {
        self.keep(Block::new(records, self.runtime));
        self.spill_if_needed()
    }

    fn keep(&self, block: Block) {
        if block.count > 0 {
            let mut state = lock(&self.state);
            state.size += block.held.bytes();
            state.total = (state.total.0 + block.count, state.total.1 + block.bytes.len());
            state.blocks.push(block);
        }
    }

    fn spill_if_needed(&self) -> Result<()> {
        let least = self.run_size() / 4;
        while self.runtime.budget.is_exceeded() && self.spill_run(least)? {}
        Ok(())
    }

    /// Every thread can be writing a run at once.
    fn run_size(&self) -> usize {
        self.runtime.budget.for_stages() / self.runtime.threads
    }

    /// Writes one run, if more than `least` bytes are held.
    fn spill_run(&self, least: usize) -> Result<bool> {
        let mut state = lock(&self.state);
        if state.size <= least {
            return Ok(false);
        }
        let file = state.file.take().map_or_else(|| SpillFile::new(self.runtime).map(Arc::new), Ok)?;
        state.file = Some(Arc::clone(&file));
        let (mut blocks, rest) = (Vec::new(), state.size.saturating_sub(self.run_size().max(1)));
        while state.size > rest
            && let Some(block) = state.blocks.pop()
        {
            state.size -= block.held.bytes();
            blocks.push(block);
        }
        drop(state);

        let size = blocks.iter().map(|block| block.bytes.len()).sum();
        let start = file.reserve(size);
        let (mut offset, mut buffer) = (start, Vec::new());
        let run = Batch::whole(Run::new(blocks, false));
        for (at, record) in run.iter().enumerate() {
            buffer.extend_from_slice(record.bytes);
            if buffer.len() >= 256 << 10 || at + 1 == run.len() {
                file.write_at(&buffer, offset)?;
                offset += buffer.len() as u64;
                buffer.clear();
            }
        }
        lock(&self.state).runs.push(start..offset);
        Ok(true)
    }

    pub fn finish(self) -> Result<Sorted> {
        let (runtime, parallel) = (self.runtime, self.threads > 1);
        let state = lock(&self.state);
        // A sort that holds most of the budget would leave the stages after it none.
        let spills = state.file.is_some() || state.size > runtime.budget.for_stages() / 4 * 3;
        drop(state);
        if spills {
            let spill_all = |_| {
                while self.spill_run(0)? {}
                anyhow::Ok(())
            };
            if parallel { (0..self.threads).into_par_iter().try_for_each(spill_all) } else { spill_all(0) }?;
        }
        let State { blocks, size, total, file, runs } = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let source = match file {
            Some(file) => {
                let read_size = (2 * runtime.task_size() / runs.len().max(1)).max(4096.min(runtime.task_size()));
                let cursors = runs.into_iter().map(|unread| Cursor { unread, buffer: Vec::new() }).collect();
                Source::Disk(Merge { file, cursors, read_size, runtime })
            }
            None => {
                let rest = Batch::whole(Run::new(blocks, parallel));
                Source::Memory { step: (runtime.task_size() * rest.len() / size.max(1)).max(1), rest }
            }
        };
        Ok(Sorted { source, total })
    }
}

struct SortSink<W> {
    sorter: Sorter,
    write: W,
    /// The size of the last block.
    block_size: AtomicUsize,
}

impl<W: Fn(&Row, u64, &mut Records) -> Result<()> + Sync> Sink for SortSink<W> {
    type Part = (Records, Option<Block>);

    fn start(&self) -> Self::Part {
        (Records::with_room_for(self.block_size.load(Relaxed)), None)
    }

    fn push(&self, (records, _): &mut Self::Part, row: &Row, position: u64) -> Result<bool> {
        (self.write)(row, position, records)?;
        Ok(records.bytes.len() > 2 * self.sorter.runtime.task_limit())
    }

    fn seal(&self, (records, block): &mut Self::Part) -> Result<()> {
        self.block_size.store(records.bytes.len(), Relaxed);
        *block = Some(Block::new(std::mem::take(records), self.sorter.runtime));
        Ok(())
    }

    fn commit(&self, (_, block): Self::Part) -> Result<()> {
        block.into_iter().for_each(|block| self.sorter.keep(block));
        Ok(())
    }

    fn tidy(&self) -> Result<()> {
        self.sorter.spill_if_needed()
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
struct Run {
    blocks: Vec<Block>,
    count: usize,
    /// The cache lines of an average record.
    lines: usize,
    entries: OnceLock<Vec<Entry>>,
}

impl Run {
    fn new(blocks: Vec<Block>, parallel: bool) -> Self {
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
            prefetch(bytes.get(end + 2048..).unwrap_or_default(), self.lines);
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
        if let Some(later) = entries.get(at + 12) {
            prefetch(self.bytes_at(later), self.lines);
        }
        self.record(&entries[at])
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
    fn whole(run: Run) -> Self {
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

/// The sorted records, in batches of about a task's size. None is empty.
pub struct Sorted {
    source: Source,
    total: (usize, usize),
}

enum Source {
    Memory { rest: Batch, step: usize },
    Disk(Merge),
}

impl Sorted {
    /// How many records there are in all, and their bytes.
    pub fn count_and_size(&self) -> (usize, usize) {
        self.total
    }

    /// All that is left as one batch, unless it is on disk.
    pub fn in_memory(&self) -> Option<Batch> {
        if let Source::Memory { rest, .. } = &self.source { Some(rest.clone()) } else { None }
    }

    /// For records whose payload is a BSON document.
    pub fn into_documents(self, env: Env) -> Stream {
        Stream::each(env, self, move |batch, emit| {
            let mut arena = Arena::new();
            batch?.iter().try_for_each(|record| {
                arena.reset();
                emit(&Row::new(Document::raw(record.payload()), &arena, env.bindings))
            })
        })
    }
}

impl Iterator for Sorted {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        match &mut self.source {
            Source::Memory { rest, step } => (!rest.is_empty()).then(|| Ok(rest.take_front(*step))),
            Source::Disk(merge) => merge.next_batch().inspect_err(|_| merge.cursors.clear()).transpose(),
        }
    }
}

/// Cuts the runs on disk into ranges of keys. Ordering each range is left to the task that takes it.
struct Merge {
    file: Arc<SpillFile>,
    cursors: Vec<Cursor>,
    /// How much of each run to look at.
    read_size: usize,
    runtime: &'static Runtime,
}

struct Cursor {
    unread: Range<u64>,
    /// It begins at a record, and may end inside one.
    buffer: Vec<u8>,
}

impl Merge {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.cursors.retain(|cursor| !cursor.buffer.is_empty() || !cursor.unread.is_empty());
        for cursor in &mut self.cursors {
            if cursor.buffer.len() < self.read_size.div_ceil(2).max(HEADER) {
                cursor.fill(self.read_size.max(HEADER), &self.file)?;
            }
            cursor.fill(HEADER + Record::lengths(&cursor.buffer).map_or(0, |(order, _)| order), &self.file)?;
        }
        // No run has an unseen record below the least of the last orders seen.
        let Some(bound) = self.cursors.iter().filter_map(|cursor| Some(cursor.visible().last()?.0)).min() else {
            return Ok(None);
        };
        let (bound, mut records) = (bound.to_vec(), Records::default());
        for cursor in &mut self.cursors {
            let size = cursor.visible().take_while(|(order, _)| **order <= *bound).last().map_or(0, |(_, end)| end);
            let buffered = size.min(cursor.buffer.len());
            records.bytes.extend_from_slice(&cursor.buffer[..buffered]);
            cursor.buffer.drain(..buffered);
            self.file.read_at(cursor.unread.start, size - buffered, &mut records.bytes)?;
            cursor.unread.start += (size - buffered) as u64;
        }
        Ok(Some(Batch::whole(Run::new(vec![Block::new(records, self.runtime)], false))))
    }
}

impl Cursor {
    /// Reads on until the buffer holds `size` bytes or the run ends.
    fn fill(&mut self, size: usize, file: &SpillFile) -> Result<()> {
        let more = (size.saturating_sub(self.buffer.len()) as u64).min(self.unread.end - self.unread.start);
        file.read_at(self.unread.start, more as usize, &mut self.buffer)?;
        self.unread.start += more;
        Ok(())
    }

    /// The orders that are in the buffer, each with the offset at which its record ends.
    fn visible(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let rest = self.buffer.get(end..)?;
            let (order, whole) = Record::lengths(rest)?;
            end += whole;
            Some((rest.get(HEADER..HEADER + order)?, end))
        })
    }
}
