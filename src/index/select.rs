//! Asking an index which blocks to read. It reads only the parts that the question needs.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::bounds::{ANY, ARRAY, Bounds, MISSING};
use super::format::{Block, DAMAGED, Listed, MOST_BLOCKS, Mask, Packing, Part, Reader, Section};
use super::{Preface, Sieve, find, is_tracked, values};
use crate::exec::Runtime;
use crate::input::Home;
use crate::value::{Arena, Path, SortKey};

/// What a current index says of one collection.
pub struct Index {
    path: PathBuf,
    input: File,
    reader: Reader,
    listed: Listed,
    pub packing: Packing,
    runtime: &'static Runtime,
}

/// Some blocks of a collection, in order.
#[derive(Clone, Serialize, Deserialize)]
pub struct Selection {
    pub index: PathBuf,
    pub packing: Packing,
    pub blocks: Vec<Block>,
    /// How many blocks the collection has.
    pub total: usize,
}

impl Index {
    /// Whatever keeps an index from being used is noted. If it was written for another copy of the file, it is used
    /// only if that `is_worth` a read of all the file.
    pub fn of(home: &Home, is_worth: impl Fn(Packing) -> bool, runtime: &'static Runtime) -> Option<Self> {
        find::candidates(&home.path, runtime).find_map(|path| {
            let input = File::open(&home.path).ok()?;
            let open = || {
                let Some((reader, contents)) = find::open(&path, &input, &is_worth, runtime)? else { return Ok(None) };
                let (all, (db, name)) = (&contents.collections, &home.names);
                let found = all.binary_search_by_key(&(db, name), |listed| (&listed.db, &listed.name));
                Ok(Some((reader, all[found.ok().context(DAMAGED)?].clone(), contents.packing)))
            };
            let (reader, listed, packing) =
                open().inspect_err(|why| find::give_up(&path, &input, why, runtime)).ok()??;
            Some(Self { path, input, reader, listed, packing, runtime })
        })
    }

    /// The documents of the collection, and their bytes.
    pub fn totals(&self) -> (u64, u64) {
        (self.listed.documents, self.listed.bytes)
    }

    /// The blocks that `sieve` lets through. With a `key`, each also has bytes that the key of none of its documents
    /// precedes, which are empty if nothing is known. None if the index proves to be damaged.
    pub fn select(&self, sieve: &Sieve, key: Option<&SortKey>) -> Option<(Selection, Vec<Vec<u8>>)> {
        self.try_select(sieve, key).inspect_err(|why| find::give_up(&self.path, &self.input, why, self.runtime)).ok()
    }

    fn try_select(&self, sieve: &Sieve, key: Option<&SortKey>) -> Result<(Selection, Vec<Vec<u8>>)> {
        let (mut blocks, mut first_keys, mut total, mut arena) = (Vec::new(), Vec::new(), 0, Arena::new());
        for part in &self.listed.sections {
            arena.reset();
            let section: Section = self.reader.json(*part)?;
            let count = section.count;
            ensure!((1..=MOST_BLOCKS).contains(&count), DAMAGED);
            total += count;
            let mut opened = Opened { reader: &self.reader, section, columns: HashMap::new(), arena: &arena };
            let chosen = sieve.sift(&mut opened, Mask::MAX >> (MOST_BLOCKS - count))?;
            if chosen == 0 {
                continue;
            }
            let all: Vec<Block> = self.reader.json(opened.section.blocks)?;
            ensure!(all.len() == count && all.iter().all(Block::is_possible), DAMAGED);
            for at in (0..count).filter(|at| chosen >> at & 1 == 1) {
                blocks.push(all[at]);
                first_keys.extend(key.map(|key| opened.first_key(key, at)).transpose()?);
            }
        }
        let end = if self.packing.gzip { u64::MAX } else { self.input.metadata()?.len() };
        ensure!(blocks.is_sorted_by(|a, b| a.end() <= b.at) && blocks.iter().all(|it| it.end() <= end), DAMAGED);
        Ok((Selection { index: self.path.clone(), packing: self.packing, blocks, total }, first_keys))
    }
}

impl Selection {
    pub fn prefaces(&self, input: &File, runtime: &'static Runtime) -> Result<Prefaces> {
        Ok(Prefaces { path: self.index.clone(), input: input.try_clone()?, runtime })
    }
}

/// Gives what inflating each block of a selection starts from. They are many, so each is read when its turn comes.
pub struct Prefaces {
    path: PathBuf,
    input: File,
    runtime: &'static Runtime,
}

impl Prefaces {
    /// None, and a note, if the index proves to be damaged or gone.
    pub fn of(&self, block: &Block) -> Option<Preface> {
        let Some(resume) = block.resume else { return Some(Preface::default()) };
        let read = || Preface::new(resume, &Reader::new(File::open(&self.path)?)?.bytes(resume.window)?);
        read().inspect_err(|why| find::give_up(&self.path, &self.input, why, self.runtime)).ok()
    }
}

/// A section, with what has been read of it.
pub(super) struct Opened<'a> {
    reader: &'a Reader,
    section: Section,
    columns: HashMap<String, Vec<Bounds<'a>>>,
    arena: &'a Arena,
}

impl<'a> Opened<'a> {
    /// The bounds of `path` in each block.
    pub fn column(&mut self, path: &str) -> Result<&[Bounds<'a>]> {
        if !self.columns.contains_key(path) {
            let Section { count, complete, ref bounds, .. } = self.section;
            let column = match bounds.get(path) {
                Some(part) => Bounds::read_all(self.arena.alloc_slice_copy(&self.reader.bytes(*part)?))?,
                None => vec![Bounds::of(if complete { MISSING } else { ANY }); count],
            };
            ensure!(column.len() == count, DAMAGED);
            self.columns.insert(path.to_owned(), column);
        }
        Ok(&self.columns[path])
    }

    /// The blocks in which `path` may reach a value with one of `hashes`, which are in order.
    pub fn search(&self, path: &str, hashes: &[u64]) -> Result<Mask> {
        let Some(pages) = self.section.values.get(path) else { return Ok(Mask::MAX) };
        let pages: Vec<Part> = self.reader.json(*pages)?;
        let page_of = |hash: &u64| values::page_of(*hash, pages.len());
        hashes.chunk_by(|a, b| page_of(a) == page_of(b)).try_fold(0, |blocks, hashes| {
            let page = self.reader.bytes(*pages.get(page_of(&hashes[0])).context(DAMAGED)?)?;
            Ok(blocks | values::search(&page, hashes)?)
        })
    }

    fn first_key(&mut self, key: &SortKey, block: usize) -> Result<Vec<u8>> {
        // Arrays sort by their items, and may make a sort fail.
        for way in key.parts.iter().flat_map(|(path, _)| (1..=path.0.len()).map(|length| &path.0[..length])) {
            let path = Path(way.to_vec()).to_string();
            if !way.iter().all(|name| is_tracked(name)) || self.column(&path)?[block].kinds & ARRAY != 0 {
                return Ok(Vec::new());
            }
        }
        let (path, descending) = &key.parts[0];
        Ok(self.column(&path.to_string())?[block].first_key(*descending, key.collation))
    }
}
