//! Dump directories inside tar files.
//!
//! A tar file has no index, and metadata may come last, so it is listed in one pass and its documents are read in
//! another. Where a pass means decompressing, small files are kept from the first.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, ensure};
use tar::EntryType;

use super::layout::{self, Role};
use super::{Member, Passing};
use crate::input::bytes::{Source, Unpacked, Window};

/// The largest file of documents that is kept.
const SMALL: u64 = 1 << 20;
/// How many more bytes may be kept, however many tar files there are.
static ROOM_FOR_DOCUMENTS: AtomicU64 = AtomicU64::new(8 << 20);
static ROOM_FOR_METADATA: AtomicU64 = AtomicU64::new(64 << 20);
/// The most bytes that the headers of one file may take.
const LONGEST_HEADER: usize = 1 << 20;

/// Its files, and the damage that ended the listing early.
pub fn list(whole: &Member, unpacked: Unpacked, passing: Passing) -> (Vec<Member>, Option<String>) {
    if passing.is_none() {
        unpacked.source.share();
    }
    let mut members = Vec::new();
    let damage = list_into(&mut members, whole, &Arc::new(unpacked), passing).err();
    (members, damage.map(|error| crate::error::message(&error)))
}

fn list_into(members: &mut Vec<Member>, whole: &Member, unpacked: &Arc<Unpacked>, mut passing: Passing) -> Result<()> {
    let is_stream = unpacked.is_compressed || unpacked.source.file()?.is_none();
    let mut places = HashMap::new();
    let mut tar = tar::Archive::new(Headers { window: Window::whole(unpacked), length: 0, has_ended: false });
    for entry in tar.entries_with_seek()? {
        let entry = entry.map_err(|error| match members.last() {
            Some(last) => anyhow!("the tar file is damaged in or after {}: {error}", last.name()),
            None => anyhow!("the tar file is damaged: {error}"),
        })?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let (start, size, kind) = (entry.raw_file_position(), entry.size(), entry.header().entry_type());
        if kind.is_dir() || kind.is_pax_global_extensions() || layout::is_litter(&path) {
            continue;
        }
        let linked = entry.link_name_bytes().filter(|_| kind.is_hard_link());
        let linked = linked.and_then(|target| places.get(&*String::from_utf8_lossy(&target))).map(|at| &members[*at]);
        let mut member = match (linked, kind) {
            (Some::<&Member>(target), _) => whole.within(&path, target.source.clone(), target.size.unwrap_or(0)),
            (None, EntryType::Regular | EntryType::Continuous) => {
                let unpacked = Arc::clone(unpacked);
                let open = move || Ok(Box::new(Window::member(&unpacked, start, size)) as _);
                whole.within(&path, Source::Member(Arc::new(open)), size)
            }
            (None, _) => {
                let open = || Err(io::Error::other("it is a link or a sparse file; unpack the tar file first"));
                whole.within(&path, Source::Member(Arc::new(open)), 0)
            }
        };
        if let Some(role) = member.role() {
            let is_metadata = role == Role::Metadata;
            let room = if is_metadata { &ROOM_FOR_METADATA } else { &ROOM_FOR_DOCUMENTS };
            let is_worth_keeping = is_stream && kind.is_file() && (is_metadata || size <= SMALL && passing.is_none());
            if is_worth_keeping && size <= room.load(Relaxed) {
                let mut bytes = Vec::new();
                member.source.raw()?.read_to_end(&mut bytes).with_context(|| path.clone())?;
                member.source = Source::Memory(bytes.into());
                room.fetch_sub(size, Relaxed);
            }
            if let Some(show) = passing.as_mut().filter(|_| !is_metadata) {
                show(&member);
            }
        }
        places.insert(path, members.len());
        members.push(member);
    }
    let mut headers = tar.into_inner();
    let last = members.last().map_or("its start", Member::name);
    ensure!(!headers.has_ended, "the tar file is cut short in or after {last}");
    // The checksum of the compression comes last.
    io::copy(&mut headers.window, &mut io::sink())?;
    Ok(())
}

/// What the tar library reads: headers only, since it seeks past the files.
struct Headers {
    window: Window,
    /// The bytes read since the last seek.
    length: usize,
    /// The library takes a cut between two files for the end marker.
    has_ended: bool,
}

impl Read for Headers {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.window.read(out)?;
        self.window.park();
        self.has_ended |= count == 0 && !out.is_empty();
        self.length += count;
        if self.length > LONGEST_HEADER { Err(io::Error::other("a header is too long")) } else { Ok(count) }
    }
}

impl Seek for Headers {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.length = 0;
        self.window.seek(to)
    }
}
