//! The layout of an index file. Every later release must read what this writes, so nothing here may change its meaning.
//!
//! A file is a tree of parts. Whatever points at a part has its checksum, so a query checks just what it reads.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Stamp;
use crate::base::lock;
use crate::value::MAX_SIZE;

const MAGIC: &[u8; 8] = b"DUMPQIDX";
const VERSION: u32 = 1;

pub const DAMAGED: &str = "it is damaged";

/// How many blocks a section may have.
pub const MOST_BLOCKS: usize = 128;

/// Some blocks of a section, a bit for each.
pub type Mask = u128;

pub fn checksum(bytes: &[u8]) -> u64 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Xz, bytes)
}

/// The offset, length and checksum of some bytes of the index.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Part(u64, u64, u64);

/// The root.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub input: Stamp,
    /// That of the whole input, as stored.
    pub checksum: u64,
    #[serde(flatten)]
    pub packing: Packing,
    pub collections: Vec<Listed>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Packing {
    pub gzip: bool,
    pub text: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Listed {
    /// Both are empty unless the input is an archive.
    pub db: String,
    pub name: String,
    pub documents: u64,
    pub bytes: u64,
    pub sections: Vec<Part>,
}

/// Consecutive blocks of one collection.
#[derive(Serialize, Deserialize)]
pub struct Section {
    pub count: usize,
    pub blocks: Part,
    /// A path that is not among the `bounds` is in none of its documents.
    pub complete: bool,
    pub bounds: BTreeMap<String, Part>,
    /// For each path that has a table of its values, the list of that table's pages.
    pub values: BTreeMap<String, Part>,
}

/// Whole documents that lie back to back.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Block {
    /// Where it lies in the unpacked input.
    pub at: u64,
    pub size: usize,
    /// The bytes and lines that a message counts before it.
    pub offset: usize,
    pub lines: usize,
    pub documents: usize,
    pub checksum: u64,
    /// Without one, a gzip stream is read from its start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume: Option<Resume>,
}

/// A place from which a gzip stream can be inflated.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Resume {
    /// How many bits of the input precede it.
    pub bit: u64,
    /// Where its window, which is the last of what precedes it, begins in the unpacked input.
    pub at: u64,
    pub window: Part,
}

impl Block {
    pub fn end(&self) -> u64 {
        self.at.saturating_add(self.size as u64)
    }

    pub(super) fn is_possible(&self) -> bool {
        let resumes_before = self.resume.is_none_or(|resume| resume.at <= self.at);
        let is_counted = self.offset as u64 <= self.at && self.lines <= self.offset && self.documents <= self.size;
        self.at < 1 << 62 && self.size <= 4 * MAX_SIZE && is_counted && resumes_before
    }
}

/// Writes an index file to `out`, from its leaves up.
pub struct Parts<W> {
    out: W,
    size: u64,
}

impl<W: FnMut(&[u8]) -> Result<()>> Parts<W> {
    pub fn begin(out: W) -> Result<Self> {
        let mut parts = Self { out, size: 0 };
        parts.add(&[&MAGIC[..], &VERSION.to_le_bytes()].concat()).map(|_| parts)
    }

    pub fn add(&mut self, bytes: &[u8]) -> Result<Part> {
        let part = Part(self.size, bytes.len() as u64, checksum(bytes));
        self.size += part.1;
        (self.out)(bytes).map(|()| part)
    }

    pub fn add_json(&mut self, value: &impl Serialize) -> Result<Part> {
        self.add(&serde_json::to_vec(value)?)
    }

    /// Gives the size of the file.
    pub fn end(mut self, Part(at, size, sum): Part) -> Result<u64> {
        self.add([at, size, sum].map(u64::to_le_bytes).as_flattened()).map(|_| self.size)
    }
}

pub struct Reader {
    file: File,
    size: u64,
}

impl Reader {
    pub fn new(file: File) -> Result<Self> {
        Ok(Self { size: file.metadata()?.len(), file })
    }

    /// With its collections in the order of their names.
    pub fn contents(&self) -> Result<Arc<Contents>> {
        /// Each of an archive's many collections asks for the same.
        static LAST: Mutex<Option<(Part, Arc<Contents>)>> = Mutex::new(None);
        let (root, last) = (self.root()?, &mut *lock(&LAST));
        if let Some((_, contents)) = last.as_ref().filter(|(known, _)| *known == root) {
            return Ok(Arc::clone(contents));
        }
        let mut contents: Contents = self.json(root)?;
        contents.collections.sort_by(|a, b| (&a.db, &a.name).cmp(&(&b.db, &b.name)));
        Ok(Arc::clone(&last.insert((root, contents.into())).1))
    }

    fn root(&self) -> Result<Part> {
        let (mut head, mut root) = ([0; 12], [[0; 8]; 3]);
        ensure!(self.size >= (head.len() + size_of_val(&root)) as u64, DAMAGED);
        self.file.read_exact_at(&mut head, 0)?;
        let [magic @ .., a, b, c, d] = head;
        let version = u32::from_le_bytes([a, b, c, d]);
        ensure!(magic == *MAGIC, DAMAGED);
        ensure!(version == VERSION, "it is of version {version}, and this dumpq reads version {VERSION}");
        let at = self.size - size_of_val(&root) as u64;
        self.file.read_exact_at(root.as_flattened_mut(), at)?;
        let [at, size, sum] = root.map(u64::from_le_bytes);
        Ok(Part(at, size, sum))
    }

    pub fn bytes(&self, Part(at, size, sum): Part) -> Result<Vec<u8>> {
        ensure!(size <= self.size.saturating_sub(at).min(MAX_SIZE as u64), DAMAGED);
        let mut bytes = vec![0; size as usize];
        self.file.read_exact_at(&mut bytes, at)?;
        ensure!(checksum(&bytes) == sum, DAMAGED);
        Ok(bytes)
    }

    pub fn json<T: DeserializeOwned>(&self, part: Part) -> Result<T> {
        serde_json::from_slice(&self.bytes(part)?).map_err(|_| anyhow::anyhow!(DAMAGED))
    }
}
