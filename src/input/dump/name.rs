//! What the name of a file says: its role, its compression, and the collection that mongodump named it after.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::percent_decode_str;
use sha1::{Digest, Sha1};

use crate::input::bytes::Compression;

/// What precedes the name of a time series in the name of its buckets.
pub const BUCKETS: &str = "system.buckets.";
pub const OPLOG: &str = "oplog";
/// The file that describes a whole folder, in Percona's backups and Atlas's exports.
pub const FOLDER_METADATA: &str = "metadata.json";

/// The length to which mongodump cuts an escaped name, and how much of that precedes its hash.
pub const LONGEST_STEM: usize = 238;
const BEFORE_HASH: usize = 208;

#[derive(Clone, Copy, PartialEq, Eq)]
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
    /// Of the file at `path`, if it is named as part of a dump.
    pub fn of(path: &'n str) -> Option<Self> {
        let name = uncompressed(split(path).1);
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

/// The folder of `path`, and its last name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// `path` without an ending that stands for compression.
pub fn uncompressed(path: &str) -> &str {
    Compression::ENDINGS.iter().find_map(|(ending, _)| path.strip_suffix(ending)).unwrap_or(path)
}

pub fn is_compressed(path: &str) -> bool {
    uncompressed(path) != path
}

/// `path` without its endings, if they are those of an archive, a tar file or a zip file.
pub fn unpacked(path: &str) -> Option<&str> {
    [".archive", ".agz", ".dump", ".tar", ".tgz", ".zip"]
        .iter()
        .find_map(|ending| uncompressed(path).strip_suffix(ending))
}

/// The copies of extended attributes that macOS adds to folders, tar files and zip files.
pub fn is_litter(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with("._") || part == "__MACOSX" || part == ".DS_Store")
}

pub fn unescape(stem: &str) -> String {
    percent_decode_str(&stem.replace('+', " ")).decode_utf8_lossy().into_owned()
}

/// The stem of the buckets of the time series `name`, whose own files begin with `stem`.
pub fn buckets_of(name: &str, stem: &str) -> String {
    let whole = format!("{BUCKETS}{stem}");
    match whole.get(..BEFORE_HASH).filter(|_| whole.len() > LONGEST_STEM) {
        Some(start) => format!("{start}%24{}", URL_SAFE_NO_PAD.encode(Sha1::digest(format!("{BUCKETS}{name}")))),
        None => whole,
    }
}
