//! Dump directories inside tar files.
//!
//! A tar file has no index, and metadata may come last, so it is listed in one pass and its documents are read in
//! another. Where a pass means decompressing, files are kept from the first while there is room.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, ensure};
use tar::EntryType;

use super::sparse::{BLOCK, Sparse};
use super::{Member, Passing, layout, name};
use crate::input::bytes::spare::{self, Copy};
use crate::input::bytes::{Source, Unpacked, Window};

/// The largest file of documents that is kept.
const SMALL: u64 = 1 << 20;
/// How many more bytes may be kept, however many tar files there are.
static ROOM_FOR_DOCUMENTS: AtomicU64 = AtomicU64::new(8 << 20);
static ROOM_FOR_METADATA: AtomicU64 = AtomicU64::new(64 << 20);
/// The most that is copied of one compressed tar file, since nothing says yet which of its files will be read.
const MOST_COPIED: u64 = 1 << 30;
/// The most bytes that the headers of one file may take.
const LONGEST_HEADER: usize = 1 << 20;

/// Its files, and the damage that ended the listing early.
pub fn list(whole: &Member, unpacked: Unpacked, temp_dir: &Path, passing: Passing) -> (Vec<Member>, Option<String>) {
    if passing.is_none() {
        unpacked.source.share();
    }
    let unpacked = Arc::new(unpacked);
    let mut listing = Listing { whole, unpacked, temp_dir, members: Vec::new(), copies: None, kept: None };
    let damage = listing.fill(passing).err();
    (listing.members, damage.map(|error| crate::base::error::message(&error)))
}

struct Listing<'l> {
    whole: &'l Member,
    unpacked: Arc<Unpacked>,
    temp_dir: &'l Path,
    members: Vec<Member>,
    /// The large files of a pipe that cannot be read until all are listed.
    copies: Option<Arc<File>>,
    /// The large files that would otherwise be decompressed again.
    kept: Option<Copy>,
}

impl Listing<'_> {
    fn fill(&mut self, mut passing: Passing) -> Result<()> {
        let is_stream = self.unpacked.is_compressed || self.unpacked.source.file()?.is_none();
        let (mut places, seen) = (HashMap::new(), RefCell::default());
        let mut tar = tar::Archive::new(Headers { window: Window::whole(&self.unpacked), seen: &seen });
        // Another tar file may follow the end marker, and the checksum of the compression comes last.
        tar.set_ignore_zeros(true);
        for entry in tar.entries_with_seek()? {
            let damaged = |error| anyhow!("the tar file is damaged in or after {}: {error}", self.last());
            let mut entry = entry.map_err(damaged)?;
            let Seen { bytes, at, has_passed_end } = &mut *seen.borrow_mut();
            if std::mem::take(has_passed_end) {
                places.clear();
            }
            let kind = entry.header().entry_type();
            if kind.is_dir() || kind.is_pax_global_extensions() {
                continue;
            }
            let rest = &bytes[bytes.len().saturating_sub((*at - entry.raw_file_position()) as usize)..];
            let sparse = Sparse::of(&mut entry, rest).map_err(damaged)?;
            let path = sparse.as_ref().and_then(|sparse| sparse.path.clone());
            let path = path.unwrap_or_else(|| String::from_utf8_lossy(&entry.path_bytes()).into_owned());
            let linked = entry.link_name_bytes().filter(|_| kind.is_hard_link());
            let linked = linked.and_then(|target| places.get(&*String::from_utf8_lossy(&target)));
            let member = match (linked.map(|at| &self.members[*at]), kind) {
                _ if name::is_litter(&path) => continue,
                (Some::<&Member>(target), _) => {
                    let link = self.whole.within(&path, target.source.clone(), target.size.unwrap_or(0));
                    Member { is_in_stream: target.is_in_stream, ..link }
                }
                (None, EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse) => {
                    let stored = if kind.is_gnu_sparse() { entry.header().entry_size()? } else { entry.size() };
                    let member = self.file(&path, entry.raw_file_position(), stored, sparse);
                    if is_stream { self.secure(member, &mut passing).context(path.clone())? } else { member }
                }
                (None, _) if name::FileName::of(&path).is_none() => continue,
                (None, _) => {
                    let open = || Err(io::Error::other("it is a link; unpack the tar file first"));
                    Member { size: None, ..self.whole.within(&path, Source::Member(Arc::new(open)), 0) }
                }
            };
            // A file that was appended replaces the earlier one of its path.
            match *places.entry(path).or_insert(self.members.len()) {
                place if place < self.members.len() => self.members[place] = member,
                _ => self.members.push(member),
            }
        }
        ensure!(seen.borrow().has_passed_end, "the tar file is cut short in or after {}", self.last());
        Ok(())
    }

    fn last(&self) -> &str {
        self.members.last().map_or("its start", Member::name)
    }

    /// The file of which `stored` bytes lie at `start`.
    fn file(&self, path: &str, start: u64, stored: u64, sparse: Option<Sparse>) -> Member {
        let (start, size) = sparse.as_ref().map_or((start, stored), |sparse| (start + sparse.lead, sparse.size));
        let unpacked = Arc::clone(&self.unpacked);
        let open = move || {
            let data = Box::new(Window::member(&unpacked, start, stored));
            if let Some(sparse) = &sparse { sparse.expand(data) } else { Ok(data as _) }
        };
        self.whole.within(path, Source::Member(Arc::new(open)), size)
    }

    /// Keeps, shows or copies a file as the stream passes it, where that spares another pass or there can be none.
    fn secure(&mut self, mut member: Member, passing: &mut Passing) -> Result<Member> {
        let (size, describes) = (member.size.unwrap_or(0), layout::describes(member.name()));
        let room = if describes { &ROOM_FOR_METADATA } else { &ROOM_FOR_DOCUMENTS };
        if (describes || size <= SMALL) && size <= room.load(Relaxed) {
            let mut bytes = Vec::new();
            member.source.raw()?.read_to_end(&mut bytes)?;
            member.source = Source::Memory(bytes.into());
            room.fetch_sub(size, Relaxed);
        } else if let Some(show) = passing.as_mut().filter(|_| !describes && member.role().is_some()) {
            show(&member);
        } else if self.unpacked.source.is_live() {
            let failed = || format!("cannot keep a copy of it in {}", self.temp_dir.display());
            let copies = self.copies.take().map_or_else(|| tempfile::tempfile_in(self.temp_dir).map(Arc::new), Ok);
            let mut copies = Arc::clone(self.copies.insert(copies.with_context(failed)?));
            let start = copies.stream_position()?;
            io::copy(&mut member.source.raw()?, &mut copies)?;
            member.source = part_of(copies, start, size);
        } else if let Some(copy) = passing.is_none().then(|| self.keep(&member.source, size)).flatten() {
            member.source = copy;
        } else {
            member.is_in_stream = true;
        }
        Ok(member)
    }

    /// A copy of the `size` bytes of `file`, if that pays and succeeds. Damage is left for the listing to meet again.
    fn keep(&mut self, file: &Source, size: u64) -> Option<Source> {
        let start = self.kept.as_ref().map_or(0, |copy| copy.size);
        if !self.unpacked.is_compressed || size > spare::disk().min(MOST_COPIED.saturating_sub(start)) {
            return None;
        }
        let mut copy = self.kept.take().or_else(Copy::new)?;
        copy.append(&mut file.raw().ok()?).ok()?;
        Some(part_of(Arc::clone(&self.kept.insert(copy).file), start, size))
    }
}

fn part_of(file: Arc<File>, start: u64, size: u64) -> Source {
    let whole = Arc::new(Unpacked { source: Source::Open(file, start), is_compressed: false });
    Source::Member(Arc::new(move || Ok(Box::new(Window::member(&whole, 0, size)) as _)))
}

/// What the tar library reads: headers only, since it seeks past the files.
struct Headers<'h> {
    window: Window,
    seen: &'h RefCell<Seen>,
}

/// What the library has read, and does not tell.
#[derive(Default)]
struct Seen {
    /// The bytes since it last sought a header, and where they end.
    bytes: Vec<u8>,
    at: u64,
    /// Whether an end marker has come since the last file. The library takes a cut between two files for one.
    has_passed_end: bool,
}

impl Read for Headers<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (count, seen) = (self.window.read(out)?, &mut *self.seen.borrow_mut());
        self.window.park();
        seen.bytes.extend_from_slice(&out[..count]);
        seen.at += count as u64;
        seen.has_passed_end |= seen.bytes == [0; BLOCK];
        if seen.bytes.len() > LONGEST_HEADER { Err(io::Error::other("a header is too long")) } else { Ok(count) }
    }
}

impl Seek for Headers<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let seen = &mut *self.seen.borrow_mut();
        seen.bytes.clear();
        seen.at = self.window.seek(to)?;
        Ok(seen.at)
    }
}
