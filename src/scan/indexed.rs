//! Reading only the blocks that an index leaves in question, any number of them at once.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context as _, Error, Result, anyhow, ensure};

use super::chunk::{Chunk, Scanner, Tally};
use super::json::Context;
use super::mapping::Mapping;
use super::witness::Witness;
use super::{FeedScan, Reading, Top};
use crate::base::Shortlist;
use crate::base::error::Enough;
use crate::exec::{Env, Stream, Task};
use crate::index::{self, Block, Index, Inflater, Preface, Prefaces, Selection, Sieve};
use crate::input::{Collection, Format, Home, Lot};
use crate::value::{Arena, Batch, Document, Needs, Pass, Row};

impl Reading {
    /// Whether the number of documents is all that is wanted of them.
    pub fn only_counts(&self) -> bool {
        self.needs == Needs::default() && self.filter.is_none()
    }

    /// How many blocks of `selection` it takes a read of.
    pub fn blocks_read(&self, selection: &Selection) -> usize {
        if self.only_counts() { 0 } else { selection.blocks.len() }
    }

    /// For `--stats`.
    pub fn count_blocks(&self, selection: &Selection, env: Env) {
        env.runtime.stats.blocks.add(selection.total);
        env.runtime.stats.blocks_skipped.add(selection.total - self.blocks_read(selection));
    }

    pub fn sieve(&self) -> Sieve {
        Sieve::All(self.sieves.iter().map(|make| make()).collect())
    }
}

/// The blocks to read of `home`, if it has an index that helps. `sieve` is that of `reading`.
pub fn select(home: &Home, sieve: &Sieve, reading: &Reading, env: Env) -> Option<Selection> {
    let may_skip = !sieve.is_open() || reading.first.is_some() || reading.only_counts();
    let index = Index::of(home, |packing| may_skip || packing.gzip && reading.large_tasks, env.runtime)?;
    if !may_skip && !index.packing.gzip {
        return None;
    }
    let (mut selection, first_keys) = index.select(sieve, reading.first.as_ref().map(|top| &top.key))?;
    // An error is met again in its turn.
    if let Some(top) = &reading.first
        && let Ok(Some(bar)) = find_bar(home, (&selection, &first_keys), top, reading, env)
    {
        let mut first_keys = first_keys.iter();
        selection.blocks.retain(|_| first_keys.next().is_some_and(|first| *first <= bar));
    }
    // A plain file is scanned as fast as its checksums could be checked.
    let pays = selection.packing.gzip || reading.only_counts() || 2 * selection.blocks.len() <= selection.total;
    pays.then_some(selection)
}

/// The bytes of the documents of `collection`, if all its files have indexes.
pub fn indexed_size(collection: &Collection, env: Env) -> Option<u64> {
    let size = |lot: Lot| Some(Index::of(&lot.home()?, |_| true, env.runtime)?.totals().1);
    collection.lots().try_fold(0u64, |sum, lot| sum.checked_add(size(lot)?))
}

/// The bytes that `reading` goes through, if that is cheap to know and `collection` can be read again.
pub fn cost(collection: &Collection, reading: &Reading, env: Env) -> Option<u64> {
    let (homes, sieve) = (collection.lots().map(Lot::home).collect::<Option<Vec<_>>>()?, reading.sieve());
    let size =
        |home| Some(select(home, &sieve, reading, env)?.blocks.iter().map(|block| block.size as u64).sum::<u64>());
    homes.iter().map(size).sum::<Option<u64>>().or_else(|| collection.size())
}

/// A key that enough wanted documents reach, found in a few of the most promising blocks.
fn find_bar(
    home: &Home,
    (selection, first_keys): (&Selection, &[Vec<u8>]),
    top: &Top,
    reading: &Reading,
    env: Env,
) -> Result<Option<Vec<u8>>> {
    let mut blocks = Vec::from_iter(first_keys.iter().zip(&selection.blocks).filter(|(first, _)| !first.is_empty()));
    blocks.sort_by_key(|(first, _)| *first);
    // Where all blocks begin alike, none can be ruled out.
    if blocks.first().map(|it| it.0) == blocks.last().map(|it| it.0) {
        return Ok(None);
    }
    let (file, mut best) = (Blocks::open(home, selection, reading, env)?, Shortlist::<Vec<u8>>::new(top.limit));
    for (first, block) in &blocks[..blocks.len().div_ceil(8)] {
        if best.bar().is_some_and(|bar| *first >= bar) {
            break;
        }
        let Some(preface) = file.prefaces.of(block) else { break };
        file.scan(vec![(**block, Some(preface))], &mut Tally::default(), &mut |batch| {
            batch.each(|_, row| {
                let mut key = Vec::new();
                top.key.write(row.document, &mut key).map(|()| drop(best.push(key, Ord::cmp)))
            })
        })?;
        best.prune(Ord::cmp);
    }
    Ok(best.bar().cloned())
}

/// The documents in the blocks of `selection`.
pub fn stream<'p>(home: &Home, selection: Selection, reading: &'p Reading, env: Env<'p>) -> Stream<'p> {
    // Damaged input is no stage's fault.
    let env = Env { label: "", ..env };
    let file = match Blocks::open(home, &selection, reading, env) {
        Ok(file) => Arc::new(file),
        Err(error) => {
            let error = error.context(format!("cannot read {}", home.origin.name()));
            return Stream::once(env, |_| Err(error));
        }
    };
    let (env, total) = (file.source.env, selection.blocks.iter().map(|block| block.size).sum::<usize>());
    let size = file.source.task_size().min(total / (4 * env.threads));
    let mut blocks = selection.blocks.into_iter();
    Stream::new(std::iter::from_fn(move || {
        let (run, file) = (file.take_run(&mut blocks, size)?, Arc::clone(&file));
        Some(Task::of_batches(env, move |pass| {
            if reading.only_counts() {
                return run.iter().try_for_each(|(block, _)| file.count(block, pass));
            }
            let mut tally = Tally::default();
            let outcome = file.scan(run, &mut tally, pass);
            tally.report(env);
            outcome
        }))
    }))
}

/// The blocks of one task, each with where to start inflating, unless that goes on from the block before.
type Run = Vec<(Block, Option<Preface>)>;

/// A file whose blocks are read.
struct Blocks<'p> {
    file: File,
    is_gzip: bool,
    prefaces: Prefaces,
    mapping: Option<Mapping>,
    source: FeedScan<'p>,
}

/// What a task holds of the file.
#[derive(Default)]
struct Held {
    inflater: Option<Inflater>,
    copy: Vec<u8>,
}

impl<'p> Blocks<'p> {
    fn open(home: &Home, selection: &Selection, reading: &'p Reading, env: Env<'p>) -> Result<Self> {
        let (file, is_gzip) = (File::open(&home.path)?, selection.packing.gzip);
        let format = if selection.packing.text { Format::Text } else { Format::Bson };
        let mut source = FeedScan::new(home.origin.clone(), format, reading, env);
        source.witness = Witness::of(&file, &home.origin.file, &env.runtime.audit)?.map(Arc::new);
        let mapping = if is_gzip { None } else { Mapping::new(&file, &home.origin.name())? };
        Ok(Self { prefaces: selection.prefaces(&file, env.runtime)?, file, is_gzip, mapping, source })
    }

    /// The next blocks, of about `size` bytes.
    fn take_run(&self, blocks: &mut impl Iterator<Item = Block>, size: usize) -> Option<Run> {
        let (mut run, mut taken) = (Run::new(), 0);
        while let Some(block) = (run.is_empty() || taken < size).then(|| blocks.next()).flatten() {
            taken += block.size;
            let follows = run.last().is_some_and(|(last, _)| block.resume.is_none_or(|it| it.at <= last.end()));
            match (!follows && !self.source.reading.only_counts()).then(|| self.prefaces.of(&block)) {
                // With no window to be had, one pass from the start of the file reads all that is left.
                Some(None) => {
                    run.push((block, Some(Preface::default())));
                    run.extend(blocks.by_ref().map(|block| (block, None)));
                }
                preface => run.push((block, preface.flatten())),
            }
        }
        Some(run).filter(|run| !run.is_empty())
    }

    fn scan(&self, run: Run, tally: &mut Tally, pass: Pass) -> Result<()> {
        let (mut scanner, mut held) = (Scanner::new(&self.source, tally), Held::default());
        for (block, preface) in run {
            let bytes = self.read(&block, preface, &mut held).map_err(|error| self.unlike(&block, error))?;
            scanner.scan(&chunk(&block, bytes), pass)?;
            self.mapping.iter().for_each(|mapping| mapping.release_around(block.at as usize..block.end() as usize));
        }
        Ok(())
    }

    /// The bytes of `block`, behind the one before it, by which a message tells whether it begins a line.
    fn read<'a>(&'a self, block: &Block, preface: Option<Preface>, held: &'a mut Held) -> Result<&'a [u8]> {
        if let Some(preface) = preface.filter(|_| self.is_gzip) {
            held.inflater = Some(Inflater::new(&self.file, preface)?);
        }
        let range = (block.at as usize).saturating_sub(1)..block.end() as usize;
        let bytes = match (&mut held.inflater, &self.mapping) {
            (Some(inflater), _) => inflater.read(block.at..block.end())?,
            (_, Some(mapping)) => mapping.bytes().get(range).context("the file has shrunk")?,
            _ => {
                held.copy.resize(range.len(), 0);
                self.file.read_exact_at(&mut held.copy, range.start as u64)?;
                &held.copy
            }
        };
        let own = bytes.len().checked_sub(block.size).map(|lead| &bytes[lead..]);
        ensure!(own.is_some_and(|own| index::checksum(own) == block.checksum), "its checksum differs");
        Ok(bytes)
    }

    /// Gives as many empty documents as `block` has, without reading it.
    fn count(&self, block: &Block, pass: Pass) -> Result<()> {
        let (arena, empty) = (Arena::new(), [Document::EMPTY; Batch::MOST]);
        let shared = Row::new(Document::EMPTY, &arena, self.source.env.bindings);
        (0..block.documents).step_by(empty.len()).try_for_each(|done| {
            let offered = Batch::offer(&empty[..empty.len().min(block.documents - done)], &shared, pass);
            offered
                .map_err(|(at, error)| if error.is::<Enough>() { error } else { self.place(error, block, done + at) })
        })
    }

    /// Gives `error` the place of the document with this `number` in `block`, which only the block can tell.
    fn place(&self, error: Error, block: &Block, number: usize) -> Error {
        let run = vec![(*block, Some(self.prefaces.of(block).unwrap_or_default()))];
        let mut outcomes = (0..number).map(|_| Ok(())).chain([Err(error)]);
        let replay = &mut |batch: &mut Batch| batch.each(|_, _| outcomes.next().unwrap_or(Ok(())));
        let placed = self.scan(run, &mut Tally::default(), replay).err();
        placed.unwrap_or_else(|| self.unlike(block, anyhow!("it has fewer documents")))
    }

    fn unlike(&self, block: &Block, error: Error) -> Error {
        let place = format!("{}: the block at byte {}", self.source.origin.name(), block.offset);
        error.context(format!("{place} is not as it was when it was indexed (`dumpq verify` checks the input)"))
    }
}

/// `bytes` end with those of `block`.
pub(super) fn chunk<'a>(block: &Block, bytes: &'a [u8]) -> Chunk<'a> {
    let lead = (bytes.len() - block.size).min(block.offset);
    let bytes = &bytes[bytes.len() - block.size - lead..];
    let lines_before = block.lines.saturating_sub(memchr::memchr_iter(b'\n', &bytes[..lead]).count());
    // What lies between the documents was checked when the index was written.
    let (context, bytes_before) = (Context::Loose, block.offset - lead);
    Chunk { bytes, range: lead..bytes.len(), context, next: Some(context), bytes_before, lines_before }
}
