//! Cutting a stream into tasks. A thread of its own reads it, so decompression overlaps the pipeline.

use std::io::{self, Read};
use std::iter::{from_fn, once, repeat_with};
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::FeedScan;
use super::chunk::{Chunk, Scanner, Tally};
use super::json::Context;
use super::splitter::{Block, Content, READ_SIZE, Spares, Splitter};
use crate::base::lock;
use crate::exec::{Env, Guess, Spare, Task};
use crate::input::Format;
use crate::value::Pass;

/// After this long with no input, an empty task lets the run notice that it has failed or has enough.
const PATIENCE: Duration = Duration::from_millis(50);

pub struct Piped<'p> {
    pub source: Arc<FeedScan<'p>>,
    /// How many bytes have gone into tasks.
    pub taken: usize,
    supply: Supply,
    spares: Spares,
    /// How many blocks make a task.
    most_blocks: usize,
}

enum Supply {
    /// Once nobody takes its blocks, the thread offers the [`Splitter::rest`].
    Thread { blocks: Receiver<Result<Block>>, rest: Receiver<io::Result<usize>> },
    /// No thread would start.
    Inline(Box<Splitter>),
}

impl<'p> Piped<'p> {
    /// `start` is the offset of the reader's first byte.
    pub fn new(reader: Box<dyn Read + Send>, start: usize, source: FeedScan<'p>) -> Self {
        let runtime = source.env.runtime;
        let read_size = READ_SIZE.min(runtime.task_size());
        let most_blocks = (source.task_size() / read_size).clamp(1, 16);
        let mut splitter = Splitter::new(reader, start, source.format, runtime.options.skip_invalid, read_size);
        let spares = splitter.spares();
        let supply = match Spare::start() {
            None => Supply::Inline(Box::new(splitter)),
            Some(thread) => {
                let places = most_blocks + 4;
                let ((sender, blocks), (offer, rest)) = (sync_channel(places), sync_channel(0));
                // A large block is followed by empty ones, so that the queue and a task are bounded in bytes.
                let padded = move |block: Result<Block>| {
                    let weight = block.as_ref().map_or(0, |block| block.size / (2 * READ_SIZE));
                    once(block).chain(repeat_with(|| Ok(Block::default())).take(weight.min(places)))
                };
                thread.run(move || {
                    _ = splitter.by_ref().flat_map(padded).try_for_each(move |block| sender.send(block).ok());
                    // The first offer waits to see whether anyone wants the rest read.
                    _ = once(Ok(0)).chain(splitter.rest()).try_for_each(|read| offer.send(read));
                });
                Supply::Thread { blocks, rest }
            }
        };
        Self { source: Arc::new(source), taken: 0, supply, spares, most_blocks }
    }

    /// As [`Splitter::rest`], but it gives a zero now and then while nothing comes.
    pub fn rest(self) -> Box<dyn Iterator<Item = io::Result<usize>>> {
        match self.supply {
            Supply::Inline(splitter) => Box::new(splitter.rest()),
            Supply::Thread { rest, .. } => Box::new(from_fn(move || match rest.recv_timeout(PATIENCE) {
                Err(RecvTimeoutError::Timeout) => Some(Ok(0)),
                read => read.ok(),
            })),
        }
    }
}

impl<'p> Iterator for Piped<'p> {
    type Item = Task<'p>;

    fn next(&mut self) -> Option<Task<'p>> {
        let batch = match &mut self.supply {
            Supply::Thread { blocks, .. } => receive(blocks, self.most_blocks)?,
            Supply::Inline(splitter) => vec![splitter.next()?],
        };
        self.taken += batch.iter().flatten().map(|block| block.size).sum::<usize>();
        let (source, spares) = (Arc::clone(&self.source), Arc::clone(&self.spares));
        let report = Arc::new(Report::new(source.env));
        let guess = Some(Arc::clone(&report) as Arc<dyn Guess>);
        let task = Task::of_batches(source.env, move |pass| {
            let mut tally = Tally::default();
            let outcome = scan(batch, &mut Scanner::new(&source, &mut tally), &source, &spares, pass);
            *lock(&report.tally) = tally;
            outcome
        });
        Some(Task { guess, ..task })
    }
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

fn scan(
    batch: Vec<Result<Block>>,
    scanner: &mut Scanner,
    source: &FeedScan,
    spares: &Spares,
    pass: Pass,
) -> Result<()> {
    for block in batch {
        let Block { buffer, size, content, bytes_before, lines_before } =
            block.with_context(|| source.origin.name())?;
        let chunk = |bytes, context, next| Chunk { bytes, range: 0..size, context, next, bytes_before, lines_before };
        match content {
            Content::Documents(context, next) => {
                // A decoder is quicker with bytes to spare, but they must not complete a document that is cut.
                let bytes = if source.format == Format::Text || next.is_some() { &buffer } else { &buffer[..size] };
                scanner.scan(&chunk(bytes, context, next), pass)?;
            }
            Content::Sifted(stretches) => {
                scanner.scan_sifted(chunk(&buffer, Context::Loose, Some(Context::Loose)), stretches, pass)?;
            }
        }
        if !buffer.is_empty() {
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

impl Guess for Report<'_> {
    fn holds(&self) -> bool {
        std::mem::take(&mut *lock(&self.tally)).report(self.env);
        true
    }
}
