//! Gathering the outlines of blocks into sections, and writing those as they fill.

use std::collections::BTreeMap;

use anyhow::Result;

use super::bounds::{ANY, Bounds, MISSING, NULL};
use super::format::{Block, Contents, Listed, MOST_BLOCKS, Packing, Parts, Resume, Section};
use super::outline::{MOST_KEPT, Outline};
use super::{Point, Stamp, values};
use crate::value::{Arena, Collation, compare};

pub struct Writer<W> {
    parts: Parts<W>,
    /// Each with the blocks of its next section.
    collections: Vec<(Listed, Vec<(Block, Outline)>)>,
    /// The memory that those take, and may take.
    held: usize,
    most_held: usize,
    resume: Option<Resume>,
}

impl<W: FnMut(&[u8]) -> Result<()>> Writer<W> {
    /// `names` has the database and name of each collection.
    pub fn begin(out: W, names: impl Iterator<Item = (String, String)>, most_held: usize) -> Result<Self> {
        let collections = names.map(|(db, name)| (Listed { db, name, ..Listed::default() }, Vec::new())).collect();
        Ok(Self { parts: Parts::begin(out)?, collections, held: 0, most_held, resume: None })
    }

    /// The blocks from now on are inflated from `point`.
    pub fn resume_at(&mut self, Point { bit, at, window, .. }: &Point) -> Result<()> {
        self.resume = Some(Resume { bit: *bit, at: *at, window: self.parts.add(window)? });
        Ok(())
    }

    /// Blocks come in the order of the input.
    pub fn add(&mut self, collection: usize, block: Block, outline: Outline) -> Result<()> {
        let (listed, open) = &mut self.collections[collection];
        listed.documents += outline.documents as u64;
        listed.bytes += block.size as u64;
        self.held += outline.size();
        open.push((Block { documents: outline.documents, resume: self.resume, ..block }, outline));
        if open.len() == MOST_BLOCKS {
            self.close(collection)?;
        }
        if self.held > self.most_held { self.close_all() } else { Ok(()) }
    }

    /// Gives the size of the index.
    pub fn finish(mut self, input: Stamp, checksum: u64, packing: Packing) -> Result<u64> {
        self.close_all()?;
        let collections = self.collections.into_iter().map(|(listed, _)| listed).collect();
        let root = self.parts.add_json(&Contents { input, checksum, packing, collections })?;
        self.parts.end(root)
    }

    fn close_all(&mut self) -> Result<()> {
        (0..self.collections.len()).try_for_each(|collection| self.close(collection))
    }

    fn close(&mut self, collection: usize) -> Result<()> {
        let (listed, open) = &mut self.collections[collection];
        let (blocks, outlines): (Vec<_>, Vec<_>) = std::mem::take(open).into_iter().unzip();
        if blocks.is_empty() {
            return Ok(());
        }
        self.held -= outlines.iter().map(Outline::size).sum::<usize>();
        let (paths, complete) = commonest(&outlines);
        let (mut bounds, mut values) = (BTreeMap::new(), BTreeMap::new());
        for path in paths {
            let column = column(path, &outlines);
            bounds.insert(path.to_owned(), self.parts.add(&column)?);
            let hashes = outlines.iter().map(|outline| outline.paths.get(path)?.hashes.as_deref());
            if let Some(hashes) = hashes.collect::<Option<Vec<_>>>()
                && !is_sorted(&Bounds::read_all(&column)?)
            {
                let pages =
                    values::pages(&hashes).iter().map(|page| self.parts.add(page)).collect::<Result<Vec<_>>>()?;
                values.insert(path.to_owned(), self.parts.add_json(&pages)?);
            }
        }
        let section = Section { count: blocks.len(), blocks: self.parts.add_json(&blocks)?, complete, bounds, values };
        listed.sections.push(self.parts.add_json(&section)?);
        Ok(())
    }
}

/// The keyed paths and the commonest of the others, and whether those are all that there are.
fn commonest(outlines: &[Outline]) -> (Vec<&str>, bool) {
    let mut counts = BTreeMap::new();
    for (path, found) in outlines.iter().flat_map(|outline| &outline.paths) {
        *counts.entry((found.hashes.is_none(), &**path)).or_insert(0) += found.count;
    }
    let most = MOST_KEPT + counts.keys().filter(|(is_plain, _)| !is_plain).count();
    let is_complete = counts.len() <= most && outlines.iter().all(|outline| outline.is_complete);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|((is_plain, _), count)| (*is_plain, !count));
    (counts.into_iter().take(most).map(|((_, path), _)| path).collect(), is_complete)
}

/// The bounds of `path` in each block.
fn column(path: &str, outlines: &[Outline]) -> Vec<u8> {
    let (mut column, arena) = (Vec::new(), Arena::new());
    for outline in outlines {
        match outline.paths.get(path) {
            Some(found) => column.extend(&found.bounds),
            None if outline.is_complete => Bounds::of(MISSING).write(&arena, &mut column),
            None => Bounds::of(ANY).write(&arena, &mut column),
        }
    }
    column
}

/// Whether the bounds alone leave a value one block among many, so that a table of values would add little.
fn is_sorted(column: &[Bounds]) -> bool {
    let is_bounded = |bounds: &Bounds| bounds.ranges.len() == 1 && bounds.unbounded() & !(MISSING | NULL) == 0;
    let is_before = |a: &Bounds, b: &Bounds| compare(a.ranges[0].1, b.ranges[0].0, Collation::BINARY).is_lt();
    column.len() >= 8 && column.iter().all(is_bounded) && column.is_sorted_by(is_before)
}
