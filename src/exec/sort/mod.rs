//! Sorting records by key and position, in memory or through runs on disk.

mod digest;
mod merge;
mod run;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use rayon::prelude::*;

use merge::Merge;
pub use run::Stretch;
use run::{Block, Run};

use super::{Env, Records, Runtime, Sink, SpillFile, Stream, Task};
use crate::base::lock;
use crate::value::{Arena, Batch, Document, Packing, Row};

/// The size of a block that is being filled. It stays in the cache, and with the allocator's header it fills two of that
/// one's 64 KiB slices, where a round number would take three.
const BLOCK: usize = 124 << 10;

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
        let sink = SortSink { sorter: Self::new(env), write, most: 2 * env.runtime.task_limit(), part_size: 0.into() };
        input.drain(&sink, env)?;
        sink.sorter.finish()
    }

    /// Takes a block of about [`Runtime::task_size`], and spills if the budget is exceeded.
    pub fn add(&self, records: Records) -> Result<()> {
        self.keep(Block::new(records, self.runtime));
        self.spill_if_needed()
    }

    fn keep(&self, block: Block) {
        if !block.outline.starts.is_empty() {
            let mut state = lock(&self.state);
            state.size += block.outline.held.bytes();
            state.total = (state.total.0 + block.outline.starts.len(), state.total.1 + block.bytes.len());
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
            state.size -= block.outline.held.bytes();
            blocks.push(block);
        }
        drop(state);

        let size = blocks.iter().map(|block| block.bytes.len()).sum();
        let start = file.reserve(size);
        let (mut offset, mut buffer) = (start, Vec::new());
        let run = Stretch::whole(Run::new(blocks, 1));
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
        let (runtime, state) = (self.runtime, lock(&self.state));
        let parallel = self.threads > 1 && (state.file.is_some() || state.total.0 > 4096);
        if parallel {
            runtime.start_threads();
        }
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
            Some(file) => Storage::Disk(Merge::new(file, runs, runtime)),
            None => {
                let rest = Stretch::whole(Run::new(blocks, if parallel { self.threads } else { 1 }));
                Storage::Memory { step: (runtime.task_size() * rest.len() / size.max(1)).max(1), rest }
            }
        };
        Ok(Sorted { source, total })
    }
}

struct SortSink<W> {
    sorter: Sorter,
    write: W,
    /// The bytes at which a part is full.
    most: usize,
    /// The bytes of the last part.
    part_size: AtomicUsize,
}

#[derive(Default)]
struct Part {
    open: Records,
    blocks: Vec<Block>,
    /// The bytes in `blocks`.
    size: usize,
}

impl Part {
    #[inline(never)]
    fn close_block(&mut self, next_capacity: usize, runtime: &'static Runtime) {
        let full = std::mem::replace(&mut self.open.bytes, Vec::with_capacity(next_capacity));
        self.size += full.len();
        self.blocks.push(Block::new(Records { bytes: full }, runtime));
    }
}

impl<W: Fn(&Row, u64, &mut Records) -> Result<()> + Sync> Sink for SortSink<W> {
    type Part = Part;

    fn start(&self) -> Part {
        let bytes = Vec::with_capacity(BLOCK.min(self.part_size.load(Relaxed) / 8 * 9));
        Part { open: Records { bytes }, ..Part::default() }
    }

    #[inline(always)]
    fn push(&self, part: &mut Part, row: &Row, position: u64) -> Result<bool> {
        let start = part.open.bytes.len();
        (self.write)(row, position, &mut part.open)?;
        // A block is closed while the next record would probably still fit, since growing would copy it.
        let written = part.open.bytes.len() - start;
        if start + 3 * written + 256 > BLOCK {
            part.close_block(BLOCK, self.sorter.runtime);
        }
        Ok(part.size + part.open.bytes.len() > self.most)
    }

    fn seal(&self, part: &mut Part) -> Result<()> {
        part.close_block(0, self.sorter.runtime);
        self.part_size.store(part.size, Relaxed);
        Ok(())
    }

    fn commit(&self, part: Part) -> Result<()> {
        part.blocks.into_iter().for_each(|block| self.sorter.keep(block));
        Ok(())
    }

    fn tidy(&self) -> Result<()> {
        self.sorter.spill_if_needed()
    }
}

/// The sorted records, in stretches of about a task's size. None is empty.
pub struct Sorted {
    source: Storage,
    total: (usize, usize),
}

enum Storage {
    Memory { rest: Stretch, step: usize },
    Disk(Merge),
}

impl Sorted {
    /// How many records there are in all, and their bytes.
    pub fn count_and_size(&self) -> (usize, usize) {
        self.total
    }

    /// All that is left as one stretch, unless it is on disk.
    pub fn in_memory(&self) -> Option<Stretch> {
        if let Storage::Memory { rest, .. } = &self.source { Some(rest.clone()) } else { None }
    }

    /// For records whose payload is a BSON document.
    pub fn into_documents(self, env: Env) -> Stream {
        self.read_with(env, |payload, _| Document::raw(payload))
    }

    /// For records whose payload is a packed document.
    pub fn unpack<'p>(self, packing: &'p Packing, env: Env<'p>) -> Stream<'p> {
        self.read_with(env, |payload, arena| packing.read(payload, arena))
    }

    fn read_with<'p>(
        self,
        env: Env<'p>,
        read: impl for<'a> Fn(&'a [u8], &'a Arena) -> Document<'a> + Copy + Send + 'p,
    ) -> Stream<'p> {
        Stream::new(self.map(move |stretch| {
            Task::of_batches(env, move |pass| {
                let (stretch, mut arena) = (stretch?, Arena::new());
                let mut records = stretch.iter();
                while records.len() > 0 {
                    arena.reset();
                    let some = records.by_ref().take(stretch.stride());
                    let documents = some.map(|record| read(record.payload(), &arena));
                    Batch::offer_next(documents, &arena, env.bindings, pass)?;
                }
                Ok(())
            })
        }))
    }
}

impl Iterator for Sorted {
    type Item = Result<Stretch>;

    fn next(&mut self) -> Option<Result<Stretch>> {
        match &mut self.source {
            Storage::Memory { rest, step } => (!rest.is_empty()).then(|| Ok(rest.take_front(*step))),
            Storage::Disk(merge) => merge.next(),
        }
    }
}
