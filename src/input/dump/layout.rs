//! How mongodump names files: the rules that directories, tar files and zip files share.

use std::collections::{BTreeMap, HashSet};

use percent_encoding::percent_decode_str;

use super::{Data, Member, Stored};
use crate::input::bytes::Compression;

/// What precedes the name of a time series in the name of its buckets.
pub const BUCKETS: &str = "system.buckets.";
pub const OPLOG: &str = "oplog";

/// The length to which mongodump cuts an escaped name, ending it with a hash.
const LONGEST_STEM: usize = 238;

/// Of two files for one collection, the earlier kind is read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Bson,
    Json,
    Metadata,
}

#[derive(Clone, Copy)]
pub struct FileName<'n> {
    pub stem: &'n str,
    pub role: Role,
}

impl<'n> FileName<'n> {
    pub fn parse(name: &'n str) -> Option<Self> {
        let name = Compression::ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
        let endings = [
            (".metadata.json", Role::Metadata),
            (".bson", Role::Bson),
            (".json", Role::Json),
            (".jsonl", Role::Json),
            (".ndjson", Role::Json),
        ];
        endings.into_iter().find_map(|(ending, role)| Some(Self { stem: name.strip_suffix(ending)?, role }))
    }
}

pub fn is_compressed(name: &str) -> bool {
    Compression::ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// The copies of extended attributes that macOS adds to tar and zip files.
pub fn is_litter(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with("._") || part == "__MACOSX" || part == ".DS_Store")
}

/// The folder and name of a file that is part of a dump.
pub fn split(path: &str) -> Option<(&str, FileName<'_>)> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let name = FileName::parse(name).filter(|name| (name.stem, name.role) != ("prelude", Role::Json))?;
    (!name.stem.is_empty() && !is_litter(path)).then_some((folder, name))
}

pub fn unescape(stem: &str) -> String {
    percent_decode_str(&stem.replace('+', " ")).decode_utf8_lossy().into_owned()
}

#[derive(Default)]
struct Files {
    /// With its place in the listing.
    data: Option<(usize, Role, Member)>,
    metadata: Option<(usize, Member)>,
}

/// The collections that `files` make, in the order of their documents. The last folder of a path is its database.
pub fn collections(files: impl Iterator<Item = (String, Member)>) -> Vec<Stored> {
    let mut found = BTreeMap::<(String, String), Files>::new();
    for (place, (path, member)) in files.enumerate() {
        let Some((folder, FileName { stem, role })) = split(&path) else { continue };
        let files = found.entry((folder.to_owned(), stem.to_owned())).or_default();
        let rank = (role, member.is_compressed);
        if role == Role::Metadata {
            files.metadata = Some((place, member));
        } else if files.data.as_ref().is_none_or(|(_, role, other)| rank <= (*role, other.is_compressed)) {
            files.data = Some((place, role, member));
        }
    }
    let buckets: Vec<_> = found.keys().filter(|(_, stem)| stem.starts_with(BUCKETS)).cloned().collect();
    for key in buckets {
        let series = (key.0.clone(), key.1[BUCKETS.len()..].to_owned());
        if found.get(&series).is_some_and(|files| files.data.as_ref().is_none_or(|data| data.1 == Role::Json)) {
            let data = found.remove(&key).and_then(|files| files.data);
            found.entry(series).or_default().data = data;
        }
    }
    let holds_dump = |((_, stem), files): &(&(String, String), &Files)| stem != OPLOG && files.metadata.is_some();
    let databases: HashSet<_> = found.iter().filter(holds_dump).map(|((folder, _), _)| folder.clone()).collect();
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|(_, files)| files.data.as_ref().map(|data| data.0).or(files.metadata.as_ref().map(|m| m.0)));
    let collection = |((folder, stem), files): ((String, String), Files)| {
        let is_oplog = stem == OPLOG && !databases.contains(&folder);
        let db = folder.rsplit('/').next().filter(|db| !db.is_empty() && !is_oplog).map(str::to_owned);
        // mongodump writes no JSON documents, so a `+` in the name of such a file is no escape unless a `%` is.
        let is_literal = files.metadata.is_none() && files.data.as_ref().is_some_and(|data| data.1 == Role::Json);
        let mut stored = match files.metadata {
            _ if is_literal && unescape(&stem) == stem.replace('+', " ") => Stored::new(db, stem, folder),
            metadata => described(db, &stem, folder, metadata.map(|(_, file)| file)),
        };
        stored.data = files.data.map_or(Data::None, |(_, _, file)| Data::File(file));
        stored
    };
    found.into_iter().map(collection).collect()
}

/// The collection whose files begin with `stem`, still without its documents.
pub fn described(db: Option<String>, stem: &str, folder: String, metadata_file: Option<Member>) -> Stored {
    let mut stored = Stored { metadata_file, ..Stored::new(db, unescape(stem), folder) };
    if stem.len() == LONGEST_STEM
        && let Some(metadata) = stored.metadata().ok().and_then(|metadata| metadata.as_document())
        && let Some(name) = metadata.get("collectionName").as_str()
    {
        stored.name = name.to_owned();
    }
    stored
}
