//! Sorting records by key and position, in memory or through runs on disk.

mod merge;
mod run;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use rayon::prelude::*;

use merge::Merge;
pub use run::Batch;
use run::{Block, Run};

use super::{Env, Record, Records, Runtime, Sink, SpillFile, Stream};
use crate::base::lock;
use crate::value::{Arena, Document, Row};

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
                let rest = Batch::whole(Run::new(blocks, parallel));
                Storage::Memory { step: (runtime.task_size() * rest.len() / size.max(1)).max(1), rest }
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
    /// The records, their number, and once it is sealed the block that holds them.
    type Part = (Records, usize, Option<Block>);

    fn start(&self) -> Self::Part {
        (Records::with_room_for(self.block_size.load(Relaxed)), 0, None)
    }

    fn push(&self, (records, count, _): &mut Self::Part, row: &Row, position: u64) -> Result<bool> {
        let start = records.bytes.len();
        let written = (self.write)(row, position, records);
        // Counting them later would fetch them from memory again.
        *count += Record::all_in(&records.bytes[start..]).count();
        written?;
        Ok(records.bytes.len() > 2 * self.sorter.runtime.task_limit())
    }

    fn seal(&self, (records, count, block): &mut Self::Part) -> Result<()> {
        self.block_size.store(records.bytes.len(), Relaxed);
        *block = Some(Block::counted(std::mem::take(records), *count, self.sorter.runtime));
        Ok(())
    }

    fn commit(&self, (.., block): Self::Part) -> Result<()> {
        block.into_iter().for_each(|block| self.sorter.keep(block));
        Ok(())
    }

    fn tidy(&self) -> Result<()> {
        self.sorter.spill_if_needed()
    }
}

/// The sorted records, in batches of about a task's size. None is empty.
pub struct Sorted {
    source: Storage,
    total: (usize, usize),
}

enum Storage {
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
        if let Storage::Memory { rest, .. } = &self.source { Some(rest.clone()) } else { None }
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
            Storage::Memory { rest, step } => (!rest.is_empty()).then(|| Ok(rest.take_front(*step))),
            Storage::Disk(merge) => merge.next(),
        }
    }
}
