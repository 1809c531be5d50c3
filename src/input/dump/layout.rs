//! Sorting out the files of a directory, tar file or zip file, however deep they lie and whichever tools wrote them.
//!
//! Each tool's module takes the files that it knows. Every other file is a packed dump, or is named as a stray.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::name::{self, FOLDER_METADATA, FileName, Role};
use super::{Dump, Member, Stored, leftovers, metadata, mongodump, parts, percona};
use crate::input::INDEX_ENDING;
use crate::input::bytes::Source;
use crate::value::{Spec, bson};

/// The largest file that may be a note on a backup.
const LONGEST_NOTE: u64 = 64 << 10;

/// A file, with a path whose last folder is its database.
#[derive(Clone)]
pub struct Listed {
    pub path: String,
    pub file: Member,
}

/// What a `metadata.json` is the metadata of.
pub enum Subject {
    /// The collections of a replica set, which this lists, unless it is damaged.
    Percona(Result<Spec>),
    /// The one collection in its folder.
    Collection,
}

impl Subject {
    /// None for an export of a collection that is named `metadata`.
    pub fn of(file: &Member) -> Option<Self> {
        let head = file.head(4096).ok()?;
        let first = head.split(|byte| *byte == b'"').nth(1).filter(|first| *first != b"_id")?;
        let has = |name: &str| memchr::memmem::find(&head, format!("\"{name}\"").as_bytes()).is_some();
        match metadata::read(file) {
            Ok(read) if !read.member("_id").is_missing() => None,
            Ok(read) if read.member("namespaces").as_array().is_some() => Some(Self::Percona(Ok(read))),
            Err(error) if first == b"concurrent_collections" || has("server_version") && has("namespaces") => {
                Some(Self::Percona(Err(error)))
            }
            Ok(read) => {
                let names = [read.member("collectionName"), read.member("options").member("viewOn")];
                let is_known =
                    read.member("indexes").as_array().is_some() || names.iter().any(|name| name.as_str().is_some());
                is_known.then_some(Self::Collection)
            }
            Err(_) => None,
        }
    }
}

/// The files that are yet to be placed, and what has been made of the others.
#[derive(Default)]
pub struct Layout {
    pub files: Vec<Listed>,
    pub collections: Vec<Stored>,
    pub dump: Dump,
}

impl Layout {
    /// `dump` has its label, and any damage that listing `files` met.
    pub fn new(dump: Dump, files: Vec<Listed>) -> Self {
        let mut layout = Self { files, dump, collections: Vec::new() };
        layout.take(|path| path.ends_with(INDEX_ENDING));
        layout.set_aside_servers();
        let is_metadata = |listed: &&Listed| name::uncompressed(name::split(&listed.path).1) == FOLDER_METADATA;
        let (mut replica_sets, mut described) = (Vec::new(), HashSet::new());
        for listed in layout.files.iter().filter(is_metadata) {
            match Subject::of(&listed.file) {
                Some(Subject::Percona(list)) => replica_sets.push((listed.clone(), list)),
                Some(Subject::Collection) => _ = described.insert(name::split(&listed.path).0.to_owned()),
                None => {}
            }
        }
        percona::place(&mut layout, replica_sets);
        parts::place(&mut layout, &described);
        layout.take(is_marker);
        mongodump::place(&mut layout);
        layout
    }

    /// Removes the files whose paths fit, which thereby count as part of the dump.
    pub fn take(&mut self, fits: impl Fn(&str) -> bool) -> Vec<Listed> {
        let taken: Vec<_> = self.files.extract_if(.., |listed| fits(&listed.path)).collect();
        self.dump.sources.extend(taken.iter().map(|listed| listed.file.source.clone()));
        taken
    }

    fn set_aside_servers(&mut self) {
        let engines = self.files.iter().filter(|listed| name::split(&listed.path).1 == "WiredTiger.wt");
        for Listed { path, file } in engines.cloned().collect::<Vec<_>>() {
            self.take(|other| name::split(other).0 == name::split(&path).0);
            self.dump.faults.push(format!(
                "{}: this is a server's data directory, not a dump; start mongod on a copy of it and run mongodump",
                name::split(&file.label()).0
            ));
        }
    }

    /// Scripts and tools leave a manifest with their dumps: one document, with no `_id` and no metadata.
    fn mark_notes(&mut self, has_packed_dumps: bool) {
        let folders = |fits: fn(&Stored) -> bool| -> HashSet<_> {
            self.collections.iter().filter(|stored| fits(stored)).map(|stored| stored.folder.clone()).collect()
        };
        let described = folders(|stored| stored.metadata_file.is_some());
        let with_bson = folders(|stored| stored.files().first().and_then(Member::role) == Some(Role::Bson));
        let has_dumps = has_packed_dumps || !described.is_empty();
        for stored in &mut self.collections {
            let ([file], None) = (stored.files(), &stored.metadata_file) else { continue };
            let is_out_of_place = match file.role() {
                Some(Role::Bson) => has_dumps && !described.contains(&stored.folder),
                _ => has_dumps || !with_bson.is_empty() && !with_bson.contains(&stored.folder),
            };
            stored.is_note = is_out_of_place && !stored.is_oplog() && is_note(file);
        }
    }

    /// The dump, with no look into the files that are left.
    pub fn into_dump(self) -> Dump {
        let pack: Arc<str> = self.dump.label.as_str().into();
        let collections = self.collections.into_iter().map(|stored| Arc::new(Stored { pack: pack.clone(), ..stored }));
        Dump { collections: collections.collect(), ..self.dump }
    }

    /// The dump, with those that are packed in it. It lies within `depth` containers.
    pub fn unpack(mut self, temp_dir: &Path, depth: usize) -> Dump {
        let packed = leftovers::open(&mut self, temp_dir, depth);
        self.mark_notes(!packed.collections.is_empty());
        let mut dump = self.into_dump();
        dump.absorb(packed);
        dump
    }
}

/// Whether it is known by its name as a tool's own record, and not as data.
fn is_marker(path: &str) -> bool {
    let (folder, last) = name::split(path);
    matches!(name::uncompressed(last), "prelude.json" | ".pbm.init" | ".complete" | ".permissioncheck" | "_SUCCESS")
        || last.starts_with('.') && last.ends_with(".crc")
        // That of mongodb-consistent-backup.
        || last == "meta.bson" && folder.ends_with("_META")
}

fn is_note(file: &Member) -> bool {
    let is_small = file.length().is_some_and(|length| length <= LONGEST_NOTE);
    let Some(bytes) = is_small.then(|| file.head(LONGEST_NOTE as usize).ok()).flatten() else { return false };
    let json = || serde_json::from_slice::<serde_json::Map<_, _>>(&bytes).is_ok_and(|json| !json.contains_key("_id"));
    bson::check(&bytes).map_or_else(|_| json(), |document| document.get("_id").is_missing())
}

/// A file that exists only as `text` in `holder`.
pub fn embedded(holder: &Member, text: &[u8]) -> Member {
    Member { source: Source::Memory(text.into()), size: None, ..holder.clone() }
}

/// Whether the file at `path` may describe others, so that it is needed before them.
pub fn describes(path: &str) -> bool {
    FileName::of(path).is_some_and(|FileName { stem, role }| {
        role == Role::Metadata || role == Role::Json && (stem == "metadata" || stem.ends_with(".pbm"))
    })
}
