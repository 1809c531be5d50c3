//! Cutting a stream into tasks. A thread of its own reads it, so decompression overlaps the pipeline.

use std::io::{ErrorKind, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TryRecvError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::chunk::{Chunk, Scanner, Tally};
use super::json::{self, Context};
use super::{Source, Tasks, bson};
use crate::exec::{Claim, Emit, Env, STACK_SIZE, Task, lock};
use crate::input::Format;
use crate::value::MAX_SIZE;

/// How much is asked for in one read.
const READ_SIZE: usize = 256 << 10;

/// After this long with no input, an empty task lets the run notice that it has failed or has enough.
const PATIENCE: Duration = Duration::from_millis(50);

/// Whole documents, at the start of a buffer.
struct Block {
    buffer: Vec<u8>,
    size: usize,
    context: Context,
    next: Option<Context>,
    bytes_before: usize,
    lines_before: usize,
}

/// Buffers that have been through a task, whose pages are at hand and initialised.
type Spares = Arc<Mutex<Vec<Vec<u8>>>>;

pub fn tasks<'p>(reader: Box<dyn Read + Send>, source: Arc<Source<'p>>) -> Result<Tasks<'p>> {
    let runtime = source.env.runtime;
    let read_size = READ_SIZE.min(runtime.task_size());
    let most_blocks = (source.task_size() / read_size).clamp(1, 16);
    let (sender, blocks) = mpsc::sync_channel(most_blocks + 4);
    let spares = Spares::default();
    let splitter = Splitter {
        reader,
        format: source.format,
        skips: runtime.options.skip_invalid,
        read_size,
        spares: Arc::clone(&spares),
    };
    // It is never joined: it may be waiting on a pipe whose data nobody wants any more.
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || splitter.run(&sender))?;
    Ok(Box::new(std::iter::from_fn(move || {
        let batch = receive(&blocks, most_blocks)?;
        let (source, spares, report) = (Arc::clone(&source), Arc::clone(&spares), Arc::new(Report::new(source.env)));
        let claim = Some(Arc::clone(&report) as Arc<dyn Claim>);
        let task = Task::new(source.env, move |emit| {
            let mut tally = Tally::default();
            let outcome = scan(batch, &mut Scanner::new(&source, &mut tally), &source, &spares, emit);
            *lock(&report.tally) = tally;
            outcome
        });
        Some(Task { claim, ..task })
    })))
}

/// The blocks for one task, or none at the end of the stream.
fn receive(blocks: &Receiver<Result<Block>>, most: usize) -> Option<Vec<Result<Block>>> {
    let mut batch = match blocks.recv_timeout(PATIENCE) {
        Ok(block) => vec![block],
        Err(RecvTimeoutError::Timeout) => return Some(Vec::new()),
        Err(RecvTimeoutError::Disconnected) => return None,
    };
    // One short nap lets a fast pipe fill the task, and spares the reader a wake-up call per block.
    let mut may_nap = batch[0].as_ref().is_ok_and(|block| block.size >= 4096 && block.bytes_before > 0);
    while batch.len() < most {
        match blocks.try_recv() {
            Ok(block) => batch.push(block),
            Err(TryRecvError::Empty) if std::mem::take(&mut may_nap) => std::thread::sleep(Duration::from_micros(200)),
            Err(_) => break,
        }
    }
    Some(batch)
}

fn scan(batch: Vec<Result<Block>>, scanner: &mut Scanner, source: &Source, spares: &Spares, emit: Emit) -> Result<()> {
    for block in batch {
        let Block { buffer, size, context, next, bytes_before, lines_before } = block.with_context(|| source.name())?;
        let bytes = if source.format == Format::Text { &buffer } else { &buffer[..size] };
        scanner.scan(&Chunk { bytes, range: 0..size, context, next, bytes_before, lines_before }, emit)?;
        if buffer.len() <= 2 * READ_SIZE {
            lock(spares).push(buffer);
        }
    }
    Ok(())
}

/// A stream's cuts are no guesses, but its skipped documents are still reported in order.
struct Report<'p> {
    env: Env<'p>,
    tally: Mutex<Tally>,
}

impl<'p> Report<'p> {
    fn new(env: Env<'p>) -> Self {
        Self { env, tally: Mutex::default() }
    }
}

impl Claim for Report<'_> {
    fn holds(&self) -> bool {
        std::mem::take(&mut *lock(&self.tally)).report(self.env);
        true
    }
}

struct Splitter {
    reader: Box<dyn Read + Send>,
    format: Format,
    skips: bool,
    read_size: usize,
    spares: Spares,
}

impl Splitter {
    /// Sends on every whole document as soon as it has been read. It ends when nobody listens.
    fn run(mut self, blocks: &SyncSender<Result<Block>>) -> Option<()> {
        let (mut buffer, mut filled, mut searched) = (Vec::new(), 0, 0);
        let (mut context, mut bytes_before, mut lines_before) = (Context::Outside, 0, 0);
        loop {
            buffer.resize(buffer.len().max(filled + self.read_size), 0);
            let count = match self.reader.read(&mut buffer[filled..filled + self.read_size]) {
                Ok(count) => count,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return blocks.send(Err(error.into())).ok(),
            };
            filled += count;
            let text = &buffer[..filled];
            // What is too large to be a document goes to the scanner as it is, to be refused with its place.
            let (size, next) = if count == 0 || filled > MAX_SIZE + 2 * READ_SIZE {
                (filled, None)
            } else if let Some((size, next)) = self.last_boundary(text, context, &mut searched) {
                (size, Some(next))
            } else {
                continue;
            };
            let lines = if self.format == Format::Text { memchr::memchr_iter(b'\n', &text[..size]).count() } else { 0 };
            let mut rest = lock(&self.spares).pop().unwrap_or_default();
            (filled, searched) = (filled - size, 0);
            rest.resize(rest.len().max(filled), 0);
            rest[..filled].copy_from_slice(&text[size..]);
            let buffer = std::mem::replace(&mut buffer, rest);
            blocks.send(Ok(Block { buffer, size, context, next, bytes_before, lines_before })).ok()?;
            if next.is_none() && count > 0 {
                let endless = anyhow::anyhow!("no document ends within the limit of {} MiB", MAX_SIZE >> 20);
                blocks.send(Err(endless)).ok()?;
            }
            (context, bytes_before, lines_before) = (next?, bytes_before + size, lines_before + lines);
        }
    }

    /// `searched` is how much of `text` has been searched in vain.
    fn last_boundary(&self, text: &[u8], context: Context, searched: &mut usize) -> Option<(usize, Context)> {
        // Searching a huge document again after every read would be quadratic.
        let is_quick = self.format == Format::Bson && !self.skips;
        if !is_quick && *searched > 4 * READ_SIZE && text.len() < *searched * 3 / 2 && !text.ends_with(b"}\n") {
            return None;
        }
        *searched = text.len();
        match self.format {
            Format::Bson => bson::last_boundary(text, self.skips).map(|size| (size, context)),
            Format::Text => json::last_boundary(text, context),
        }
    }
}
