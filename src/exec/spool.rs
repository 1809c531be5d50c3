//! Data kept for later, in memory while the budget allows and in a temporary file after that.

use std::borrow::Cow;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use super::{Emit, Env, Held, ROW_BITS, Records, Runtime, Sink, Stream, Task};
use crate::base::lock;
use crate::value::{Arena, Bindings, Row, bson};

/// A private file with no name, so that it is gone after any exit. Threads can share it.
pub struct SpillFile {
    file: File,
    length: AtomicU64,
    runtime: &'static Runtime,
}

impl SpillFile {
    pub fn new(runtime: &'static Runtime) -> Result<Self> {
        let file = tempfile::tempfile_in(runtime.temp_dir()).with_context(|| cannot("create", runtime))?;
        runtime.stats.spills.add(1);
        Ok(Self { file, length: 0.into(), runtime })
    }

    /// Sets `size` bytes aside at the end, and gives their offset.
    pub fn reserve(&self, size: usize) -> u64 {
        self.runtime.stats.bytes_spilled.add(size);
        self.length.fetch_add(size as u64, Relaxed)
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file.write_all_at(bytes, offset).with_context(|| cannot("write", self.runtime))
    }

    /// Gives the offset at which `bytes` now lie.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        let offset = self.reserve(bytes.len());
        self.write_at(bytes, offset).map(|()| offset)
    }

    /// Appends the `size` bytes at `offset` to `out`.
    pub fn read_at(&self, offset: u64, size: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + size, 0);
        self.read_into(offset, &mut out[start..])
    }

    pub fn read_into(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(out, offset).with_context(|| cannot("read", self.runtime))
    }
}

fn cannot(verb: &str, runtime: &Runtime) -> String {
    format!("cannot {verb} a spill file in {} (--temp-dir chooses the place)", runtime.temp_dir().display())
}

/// Blocks of bytes that can be read back any number of times.
pub struct Spool {
    blocks: Vec<Block>,
    /// Once there is a file, every block is in it.
    file: Option<SpillFile>,
    held: Held,
    runtime: &'static Runtime,
}

enum Block {
    Memory(Box<[u8]>),
    Disk { offset: u64, size: usize },
}

impl Spool {
    pub fn new(runtime: &'static Runtime) -> Self {
        Self { blocks: Vec::new(), file: None, held: runtime.budget.hold(0), runtime }
    }

    /// Keeps the documents of `input`, as blocks of BSON.
    pub fn of_documents(input: Stream, env: Env) -> Result<Self> {
        Ok(Self::with_bindings(input, env)?.0)
    }

    /// As [`Self::of_documents`], with the variables that came with each block, for [`Self::replay`].
    pub fn with_bindings<'p>(input: Stream<'p>, env: Env) -> Result<(Self, Vec<Bindings<'p>>)> {
        let mut of_tasks = Vec::new();
        let tasks = Stream::new(input.0.inspect(|task| of_tasks.push(task.bindings)).map(|task| task as Task));
        let (spool, tasks) = Self::fill(tasks, Env { first_task: 0, ..env }, |row, _, block| {
            bson::write_document(row.document, &mut block.bytes);
            Ok(())
        })?;
        Ok((spool, tasks.into_iter().map(|task| of_tasks[task]).collect()))
    }

    /// Keeps what `write` makes of each row and its position. Gives the number of each block's task too.
    pub fn fill(
        input: Stream,
        env: Env,
        write: impl Fn(&Row, u64, &mut Records) -> Result<()> + Sync,
    ) -> Result<(Self, Vec<usize>)> {
        let kept = Mutex::new((Self::new(env.runtime), Vec::new()));
        let sink = SpoolSink { kept, write, most: 2 * env.runtime.task_size(), block_size: 0.into() };
        input.drain(&sink, env)?;
        Ok(sink.kept.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn push(&mut self, block: Vec<u8>) -> Result<()> {
        if let Some(file) = &self.file {
            self.blocks.push(Block::Disk { offset: file.append(&block)?, size: block.len() });
            return Ok(());
        }
        self.held.set(self.held.bytes() + block.len());
        self.blocks.push(Block::Memory(block.into()));
        if self.held.should_spill() { self.spill() } else { Ok(()) }
    }

    /// Moves to disk now.
    pub fn spill(&mut self) -> Result<()> {
        let file = self.file.take().map_or_else(|| SpillFile::new(self.runtime), Ok)?;
        for block in &mut self.blocks {
            if let Block::Memory(bytes) = block {
                *block = Block::Disk { offset: file.append(bytes)?, size: bytes.len() };
            }
        }
        self.file = Some(file);
        self.held.set(0);
        Ok(())
    }

    /// The bytes of all blocks.
    pub fn size(&self) -> usize {
        let size = |block: &Block| match block {
            Block::Memory(bytes) => bytes.len(),
            Block::Disk { size, .. } => *size,
        };
        self.blocks.iter().map(size).sum()
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn block(&self, index: usize) -> Result<Cow<'_, [u8]>> {
        let mut bytes = Vec::new();
        match (&self.blocks[index], &self.file) {
            (Block::Memory(bytes), _) => return Ok(Cow::Borrowed(bytes)),
            (Block::Disk { offset, size }, file) => {
                file.iter().try_for_each(|file| file.read_at(*offset, *size, &mut bytes))?;
            }
        }
        Ok(Cow::Owned(bytes))
    }

    /// Its documents as they came, with their `$$SOURCE`.
    pub fn replay<'p>(&'p self, bindings: &'p [Bindings<'p>], env: Env<'p>) -> Stream<'p> {
        Stream::new(bindings.iter().enumerate().map(move |(at, &bindings)| {
            Task::new(Env { bindings, ..env }, move |emit| emit_documents(&self.block(at)?, bindings, emit))
        }))
    }

    /// The documents in a spool of BSON, which may be borrowed or in an `Arc`.
    pub fn stream<'p>(spool: impl std::ops::Deref<Target = Self> + Send + Sync + 'p, env: Env<'p>) -> Stream<'p> {
        Stream::each(env, 0..spool.block_count(), move |at, emit| emit_documents(&spool.block(at)?, env.bindings, emit))
    }
}

/// Emits the BSON documents, written by us, that lie back to back in `bytes`.
fn emit_documents(bytes: &[u8], bindings: Bindings, emit: Emit) -> Result<()> {
    let mut arena = Arena::new();
    bson::documents(bytes).try_for_each(|document| {
        arena.reset();
        emit(&Row::new(document, &arena, bindings))
    })
}

struct SpoolSink<W> {
    /// With the number of each block's task.
    kept: Mutex<(Spool, Vec<usize>)>,
    write: W,
    /// The bytes at which a block is full, and those of the last one.
    most: usize,
    block_size: AtomicUsize,
}

impl<W: Fn(&Row, u64, &mut Records) -> Result<()> + Sync> Sink for SpoolSink<W> {
    /// The block, and the position of its last row.
    type Part = (Records, u64);

    fn start(&self) -> Self::Part {
        (Records::with_room_for(self.block_size.load(Relaxed)), 0)
    }

    #[inline(always)]
    fn push(&self, (block, last): &mut Self::Part, row: &Row, position: u64) -> Result<bool> {
        (self.write)(row, position, block)?;
        *last = position;
        Ok(block.bytes.len() > self.most)
    }

    fn commit(&self, (Records { bytes }, last): Self::Part) -> Result<()> {
        self.block_size.store(bytes.len().min(self.most), Relaxed);
        if bytes.is_empty() {
            return Ok(());
        }
        let (spool, tasks) = &mut *lock(&self.kept);
        tasks.push((last >> ROW_BITS) as usize);
        spool.push(bytes)
    }
}
