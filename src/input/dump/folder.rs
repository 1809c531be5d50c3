//! Dumps as directories.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::layout::{self, BUCKETS, FileName};
use super::{Dump, Member, Stored};
use crate::input::bytes::{Compression, Source};

/// How far down a dump is looked for.
const DEEPEST: usize = 3;

/// The collections in `top` and in its folders. Only if there are none is it searched further down.
pub fn dump(top: &Path) -> Result<Dump> {
    let label = top.display().to_string();
    let (mut files, mut others) = (Vec::new(), Vec::new());
    let mut level = vec![(top.to_owned(), name_of(top).unwrap_or_default())];
    for depth in 0..=DEEPEST {
        for (folder, name) in std::mem::take(&mut level) {
            let listing = list(&folder, &name).with_context(|| folder.display().to_string())?;
            files.extend(listing.files);
            others.extend(listing.others);
            level.extend(listing.folders);
        }
        if depth > 0 && !files.is_empty() {
            break;
        }
    }
    ensure!(
        !others.iter().any(|path| path.ends_with("WiredTiger.wt")),
        "{label}: this is a server's data directory, not a dump; start mongod on a copy of it and run mongodump"
    );
    let example = others.first().map(|path| format!("; name the files to read, such as {}", path.display()));
    ensure!(!files.is_empty(), "{label}: it holds no .bson or .json files{}", example.unwrap_or_default());
    Ok(Dump::of(label, layout::collections(files.into_iter())))
}

/// The collections in the directory of a loose file.
pub fn beside(file: &Path) -> Result<Dump> {
    let folder = parent(file);
    let label = folder.display().to_string();
    let files = list(folder, &name_of(folder).unwrap_or_default()).with_context(|| label.clone())?.files;
    Ok(Dump::of(label, layout::collections(files.into_iter())))
}

/// The collection that a loose file belongs to, if mongodump's metadata lies beside it.
pub(super) fn with_metadata_beside(file: &Path, name: FileName) -> Option<Stored> {
    let stem = name.stem.strip_prefix(BUCKETS).unwrap_or(name.stem);
    let own =
        Compression::ENDINGS.into_iter().filter(|ending| *ending == ".gz" || file.to_string_lossy().ends_with(ending));
    let mut paths =
        [""].into_iter().chain(own).map(|ending| file.with_file_name(format!("{stem}.metadata.json{ending}")));
    let metadata = member(paths.find(|path| path.is_file())?);
    Some(layout::described(name_of(parent(file)), stem, String::new(), Some(metadata)))
}

#[derive(Default)]
struct Listing {
    /// Each with its path within the dump.
    files: Vec<(String, Member)>,
    folders: Vec<(PathBuf, String)>,
    others: Vec<PathBuf>,
}

/// `name` is the folder's path within the dump.
fn list(folder: &Path, name: &str) -> std::io::Result<Listing> {
    let mut entries = folder.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_cached_key(|entry| entry.file_name());
    let mut listing = Listing::default();
    for entry in entries {
        let (path, inner) = (entry.path(), format!("{name}/{}", entry.file_name().to_string_lossy()));
        let kind = entry.file_type()?;
        let kind = if kind.is_symlink() { path.metadata().map_or(kind, |target| target.file_type()) } else { kind };
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".") || entry.file_name() == "lost+found";
        if kind.is_dir() {
            listing.folders.extend((!is_hidden).then_some((path, inner)));
        } else if (kind.is_file() || kind.is_symlink()) && layout::split(&inner).is_some() {
            listing.files.push((inner, member(path)));
        } else if !is_hidden {
            listing.others.push(path);
        }
    }
    Ok(listing)
}

fn member(path: PathBuf) -> Member {
    let file = path.display().to_string();
    Member::on_disk(Source::Path(path), file)
}

fn parent(file: &Path) -> &Path {
    file.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."))
}

/// Its own name, even where it is spelled `.`.
fn name_of(folder: &Path) -> Option<String> {
    let name =
        folder.file_name().map(ToOwned::to_owned).or_else(|| Some(folder.canonicalize().ok()?.file_name()?.into()));
    Some(name?.to_string_lossy().into_owned())
}
