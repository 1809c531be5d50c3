//! Reading a file once, and all of every document in it, to write its index.
//!
//! Whatever a query could find wrong with the file is found here. So a file that has an index has no damage to miss.

mod cut;
mod unpack;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};

use super::chunk::{Chunk, Scanner, Tally};
use super::indexed::chunk;
use super::{FeedScan, Reading};
use crate::base::lock;
use crate::exec::{Env, Sink, Stream};
use crate::index::{self, Block, Outline, Outliner, Point, Stamp, Writer};
use crate::input::{Format, Home};
use crate::value::{Batch, Row};
use cut::{Cut, Cutter};
pub use unpack::Unfit;
use unpack::Unpacked;

/// What went into an index.
#[derive(Default)]
pub struct Indexed {
    pub documents: u64,
    pub blocks: u64,
    /// Those of the index.
    pub bytes: u64,
    /// The keyed paths that some document has.
    pub found: HashSet<String>,
}

/// Writes to `out` the index of the one file of `homes`. The `keyed` paths of each get a table of their values.
pub fn write_index(
    homes: &[Home],
    keyed: &[Vec<String>],
    block_size: usize,
    out: impl FnMut(&[u8]) -> Result<()> + Send,
    env: Env,
) -> Result<Indexed> {
    let file = File::open(&homes[0].path)?;
    let stamp = Stamp::of(&file.metadata()?);
    stamp.outwait();
    let input = Unpacked::open(&homes[0], file.try_clone()?, block_size)?;
    let (packing, whole) = (input.packing, Reading::everything());
    let format = if packing.text { Format::Text } else { Format::Bson };
    let sources = Vec::from_iter(homes.iter().map(|home| FeedScan::new(home.origin.clone(), format, &whole, env)));
    let names = homes.iter().map(|home| home.names.clone());
    let writer = Writer::begin(out, names, env.runtime.budget.for_stages().clamp(1 << 20, 256 << 20) / 2)?;
    let scribe = Scribe { ready: Mutex::default(), written: Mutex::new((writer, Indexed::default())) };

    let mut cutter = Cutter::new(input, homes, block_size);
    let blocks = Stream::each(env, cutter.by_ref().enumerate(), |(number, cut), _| {
        let Cut { collection, block, bytes, contexts: (context, next), point } = cut?;
        let (mut outliner, mut tally) = (Outliner::new(&keyed[collection]), Tally::default());
        let see = &mut |batch: &mut Batch| batch.documents.iter().for_each(|document| outliner.see(*document));
        Scanner::new(&sources[collection], &mut tally).scan(&Chunk { context, next, ..chunk(&block, &bytes) }, see)?;
        tally.report(env);
        let block = Block { checksum: index::checksum(&bytes), ..block };
        let outlined = Outlined { collection, block, outline: outliner.finish(), point };
        lock(&scribe.ready).insert(number, outlined);
        Ok(())
    });
    blocks.drain(&scribe, env)?;

    ensure!(Stamp::of(&file.metadata()?) == stamp, "it changed while it was being read");
    let (writer, indexed) = scribe.written.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(Indexed { bytes: writer.finish(stamp, cutter.input.checksum(), packing)?, ..indexed })
}

struct Outlined {
    collection: usize,
    block: Block,
    outline: Outline,
    point: Option<Point>,
}

/// Writes the blocks in order. A task gives no documents, and leaves its block among those that are `ready`.
struct Scribe<W> {
    ready: Mutex<BTreeMap<usize, Outlined>>,
    written: Mutex<(Writer<W>, Indexed)>,
}

impl<W: FnMut(&[u8]) -> Result<()> + Send> Sink for Scribe<W> {
    type Part = ();

    fn start(&self) {}

    fn push(&self, (): &mut (), _: &Row, _: u64) -> Result<bool> {
        Ok(false)
    }

    fn commit(&self, (): ()) -> Result<()> {
        let (writer, indexed) = &mut *lock(&self.written);
        // A task that failed has left nothing.
        let due = lock(&self.ready).remove(&(indexed.blocks as usize));
        let Some(Outlined { collection, block, outline, point }) = due else { return Ok(()) };
        (indexed.documents, indexed.blocks) = (indexed.documents + outline.documents as u64, indexed.blocks + 1);
        indexed.found.extend(outline.keyed().cloned());
        point.iter().try_for_each(|point| writer.resume_at(point))?;
        writer.add(collection, block, outline)
    }
}
