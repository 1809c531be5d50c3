//! The logical backups of Percona Backup for MongoDB.
//!
//! ```text
//! NAME.pbm.json   NAME/RS/metadata.json   NAME/RS/DB.COLLECTION.ext   NAME/RS/oplog/…   pbmPitr/RS/DAY/….oplog.ext
//! ```
//!
//! File names are not escaped, so only `metadata.json` tells which collection each holds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::layout::{self, Layout, Listed};
use super::member::Promise;
use super::name::{self, BUCKETS, FOLDER_METADATA, OPLOG};
use super::{Data, Member, Stored, metadata};
use crate::base::error::message;
use crate::input::bytes::{Compression, Source};
use crate::value::Spec;

/// The ending of the file that records a whole backup, beside its folder.
pub const RECORD: &str = ".pbm.json";
/// The same list as `metadata.json`, in BSON.
const SECOND_LIST: &str = "meta.pbm";

/// `replica_sets` has each `metadata.json`, and what it says.
pub fn place(layout: &mut Layout, replica_sets: Vec<(Listed, Result<Spec>)>) {
    join_slices(layout);
    let is_within = |path: &str, folder: &str| name::split(path).0.split('/').any(|part| part == folder);
    layout.take(|path| is_within(path, "pbmRestores"));
    let folders: HashSet<_> = replica_sets.iter().map(|(list, _)| name::split(&list.path).0.to_owned()).collect();
    for record in layout.take(|path| path.ends_with(RECORD)) {
        let checked = check_record(&record, &folders, &layout.files).with_context(|| record.file.label());
        layout.dump.damage.extend(checked.err().as_ref().map(message));
    }
    for (list, content) in replica_sets {
        layout.take(|path| path == list.path);
        let placed = content.and_then(|content| place_collections(layout, &list, content));
        layout.dump.damage.extend(placed.with_context(|| list.file.label()).err().as_ref().map(message));
    }
    for Listed { path, file } in layout.take(|path| name::split(path).1 == SECOND_LIST) {
        if !folders.contains(name::split(&path).0) {
            layout.dump.damage.push(format!("{}: the {FOLDER_METADATA} beside it is missing or damaged", file.label()));
        }
    }
    let mut oplogs = BTreeMap::<_, Vec<_>>::new();
    for Listed { path, file } in layout.take(|path| oplog_of(path, &folders).is_some()) {
        oplogs.entry(oplog_of(&path, &folders).unwrap_or_default().to_owned()).or_default().push(file);
    }
    for (folder, mut chunks) in oplogs {
        // Chunks are named TIME-ORDINAL.…, and ordinals are not padded.
        let start = |chunk: &Member| name::split(chunk.name()).1.split(['-', '.']).map(|n| n.parse().ok()).collect();
        chunks.sort_by_cached_key::<Vec<Option<u64>>, _>(start);
        layout.collections.push(Stored { data: Data::Files(chunks), ..Stored::new(None, OPLOG.to_owned(), folder) });
    }
}

/// The place of the oplog of which the file at `path` is a chunk.
fn oplog_of<'p>(path: &'p str, replica_sets: &HashSet<String>) -> Option<&'p str> {
    let (folder, last) = name::split(name::uncompressed(path));
    let (above, inner) = name::split(folder);
    match last {
        _ if last.ends_with(".tmp") => None,
        _ if inner == OPLOG && replica_sets.contains(above) => Some(above),
        "local.oplog.rs.bson" if replica_sets.contains(folder) => Some(folder),
        _ if last.ends_with(".oplog") => Some(if path.contains("pbmPitr/") { above } else { path }),
        _ => None,
    }
}

/// Makes one file of `FILE`, `FILE.pbmpart.1` and so on.
fn join_slices(layout: &mut Layout) {
    let slice = |path: &str| {
        let (whole, number) = path.rsplit_once(".pbmpart.")?;
        Some((whole.to_owned(), number.parse::<u64>().ok()?))
    };
    let slices = layout.take(|path| slice(path).is_some()).into_iter();
    let slices: BTreeMap<_, _> = slices.filter_map(|Listed { path, file }| Some((slice(&path)?, file))).collect();
    for Listed { path, file } in layout.files.iter_mut().filter(|_| !slices.is_empty()) {
        let rest = slices.range((path.clone(), 0)..=(path.clone(), u64::MAX)).map(|(_, slice)| slice.source.clone());
        let sources: Vec<_> = [file.source.clone()].into_iter().chain(rest).collect();
        if sources.len() > 1 {
            let chain = |all: Box<dyn Read + Send>, next: &Source| Ok(Box::new(all.chain(next.raw()?)) as _);
            let open = move || sources.iter().try_fold(Box::new(io::empty()) as _, chain);
            layout.dump.sources.push(std::mem::replace(&mut file.source, Source::Member(Arc::new(open))));
            file.size = None;
        }
    }
}

/// Checks that the backup was finished, and that all its replica sets are there.
fn check_record(record: &Listed, folders: &HashSet<String>, files: &[Listed]) -> Result<()> {
    // A parser's message could quote the credentials of the storage.
    let content = metadata::read(&record.file).ok().filter(|content| !content.is_missing()).context("it is damaged")?;
    let (kind, status) = (content.member("type").as_str(), content.member("status").as_str().unwrap_or("done"));
    ensure!(status == "done", "this backup was not finished: its status is {status:?}");
    ensure!(
        matches!(kind, None | Some("" | "logical")),
        "this backup is a copy of a server's files, not a dump; restore it and run mongodump"
    );
    let backup = record.path.trim_end_matches(RECORD);
    for set in content.member("replsets").as_array().into_iter().flatten().filter_map(|set| set.member("name").as_str())
    {
        // Version 1 wrote an archive for each.
        let is_archive = |listed: &Listed| name::uncompressed(&listed.path) == format!("{backup}_{set}.dump");
        let is_there = folders.contains(&name::join(backup, set)) || files.iter().any(is_archive);
        ensure!(is_there, "its replica set {set} is missing, or lacks a sound {FOLDER_METADATA}");
    }
    Ok(())
}

fn place_collections(layout: &mut Layout, list: &Listed, content: Spec) -> Result<()> {
    let folder = name::split(&list.path).0;
    let mut entries = Vec::new();
    for entry in content.member("namespaces").as_array().into_iter().flatten() {
        let text = |name| entry.member(name).as_str().with_context(|| format!("one of its namespaces has no {name}"));
        let (db, collection) = (text("db")?, text("collection")?);
        let collection = collection.strip_prefix(BUCKETS).unwrap_or(collection);
        let mut stored = Stored::new(Some(db.to_owned()), collection.to_owned(), name::join(folder, db));
        stored.metadata_file =
            Some(layout::embedded(&list.file, entry.member("metadata").as_bytes().unwrap_or_default()));
        let size = entry.member("size").as_i64().map(|size| size as u64);
        let checksum = entry.member("crc").as_i64().filter(|crc| *crc != 0).map(|crc| crc as u64);
        entries.push((name::join(folder, &stored.namespace()), size, checksum, stored));
    }
    let files: HashMap<_, _> = layout.files.iter().map(|listed| (&*listed.path, &listed.file)).collect();
    let endings = || [""].into_iter().chain(Compression::ENDINGS.map(|(ending, _)| ending));
    // With collections `a` and `a.gz`, only the ending that most files share tells whose `db.a.gz` is.
    let filled = || entries.iter().filter(|(_, size, ..)| *size != Some(0));
    let fitting = |end: &str| filled().filter(|(path, ..)| files.contains_key(&*format!("{path}{end}"))).count();
    let most = endings().map(fitting).max();
    let shared: Vec<_> = endings().filter(|end| Some(fitting(end)) == most).collect();
    let others: HashSet<_> =
        shared.iter().flat_map(|end| filled().map(move |(path, ..)| format!("{path}{end}"))).collect();
    let mut taken = HashSet::new();
    for (path, size, checksum, mut stored) in entries {
        let paths = endings().map(|end| (end, format!("{path}{end}")));
        let own = paths.filter(|(end, path)| shared.contains(end) || !others.contains(path)).map(|(_, path)| path);
        let (own, found): (Vec<_>, Vec<_>) =
            own.filter_map(|path| Some((path.clone(), (*files.get(&*path)?).clone()))).unzip();
        taken.extend(own);
        stored.refuse_twins(&found);
        let promise = size.map_or(Promise::None, |size| Promise::Holds(size, checksum));
        stored.data = Data::Files(match found.into_iter().next() {
            Some(file) => vec![Member { promise, ..file }],
            None if size == Some(0) || stored.is_view().unwrap_or(false) => Vec::new(),
            None => {
                vec![list.file.lacking(format!("the file with the documents of {} is missing", stored.namespace()))]
            }
        });
        layout.collections.push(stored);
    }
    layout.take(|path| taken.contains(path));
    Ok(())
}
