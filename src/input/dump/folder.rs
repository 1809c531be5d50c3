//! Dumps as directories.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::layout::{Layout, Listed};
use super::name::{self, BUCKETS, FOLDER_METADATA, FileName, LONGEST_STEM};
use super::{Data, Dump, Member, Stored, mongodump, percona};
use crate::input::bytes::Source;

/// All the dumps in `top` and under it.
pub fn dump(top: &Path, temp_dir: &Path) -> Result<Dump> {
    let mut walk = Walk::new(top)?;
    // Links come last, so that a folder which is reached twice goes by its real name.
    while let Some((folder, path)) = walk.folders.pop_front().or_else(|| walk.links.pop_front()) {
        if let Err(error) = walk.list(&folder, &path) {
            walk.dump.damage.push(format!("{}: {error}", folder.display()));
        }
    }
    let mut record = top.components().as_path().as_os_str().to_owned();
    record.push(percona::RECORD);
    if Path::new(&record).is_file() {
        walk.files.push(Listed { path: path_of(top) + percona::RECORD, file: member(record.into()) });
    }
    Layout::new(walk.dump, walk.files).unpack(temp_dir, 0).unless_empty().with_context(|| top.display().to_string())
}

/// The collections in the directory of a loose file.
pub fn beside(file: &Path) -> Result<Dump> {
    let Walk { dump, files, .. } = Walk::new(parent(file))?;
    Ok(Layout::new(dump, files).into_dump())
}

/// The collection that the loose `file` at `path` belongs to, if its metadata lies beside it.
pub(super) fn with_metadata_beside(path: &Path, file: &Member) -> Option<Stored> {
    let name = FileName::of(&file.file);
    if name.is_some_and(|name| name.stem.len() == LONGEST_STEM && name.stem.starts_with(BUCKETS))
        || name.is_none() && path.with_file_name(FOLDER_METADATA).is_file()
    {
        // Its name does not lead to its metadata.
        let is_it = |other: &&Member| Path::new(&other.file).file_name() == path.file_name() && other.inner.is_none();
        return beside(path).ok()?.collections.into_iter().filter_map(Arc::into_inner).find_map(|stored| {
            let promise = stored.files().iter().find(is_it)?.promise.clone();
            Some(Stored { data: Data::Files(vec![Member { promise, ..file.clone() }]), ..stored })
        });
    }
    let stem = name?.stem.strip_prefix(BUCKETS).unwrap_or(name?.stem);
    // Of two dumps in one folder, its own is the one that is compressed as it is.
    let own = &file.file[name::uncompressed(&file.file).len()..];
    let mut paths = [own, "", ".gz"].into_iter().map(|end| path.with_file_name(format!("{stem}.metadata.json{end}")));
    let metadata = member(paths.find(|path| path.is_file())?);
    let stored = mongodump::described(name_of(parent(path)), stem, String::new(), Some(metadata));
    Some(Stored { data: Data::Files(vec![file.clone()]), ..stored })
}

#[derive(Default)]
struct Walk {
    dump: Dump,
    files: Vec<Listed>,
    /// Those yet to be listed, each with its path within the dump.
    folders: VecDeque<(PathBuf, String)>,
    links: VecDeque<(PathBuf, String)>,
    seen: HashSet<(u64, u64)>,
}

impl Walk {
    /// One that has listed `top`.
    fn new(top: &Path) -> Result<Self> {
        let mut walk = Self { dump: Dump::named(top.display().to_string()), ..Self::default() };
        walk.list(top, &path_of(top)).with_context(|| top.display().to_string())?;
        Ok(walk)
    }

    fn list(&mut self, folder: &Path, within: &str) -> io::Result<()> {
        let identity = folder.metadata()?;
        if !self.seen.insert((identity.dev(), identity.ino())) {
            return Ok(());
        }
        let mut entries = folder.read_dir()?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_cached_key(|entry| entry.file_name());
        for entry in entries {
            let (place, last) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let (path, own) = (name::join(within, &last), entry.file_type()?);
            let kind = if own.is_symlink() { place.metadata().map_or(own, |target| target.file_type()) } else { own };
            match kind.is_dir() {
                _ if name::is_litter(&last) || last == "lost+found" => {}
                // Such as the snapshots of a file system, which would repeat every document.
                true if last.starts_with('.') => {
                    self.dump.strays.push(format!("{} is a hidden folder", place.display()))
                }
                true if own.is_symlink() => self.links.push_back((place, path)),
                true => self.folders.push_back((place, path)),
                false if kind.is_file() || kind.is_symlink() => self.files.push(Listed { path, file: member(place) }),
                false => self.dump.strays.push(format!("{} is no regular file", place.display())),
            }
        }
        Ok(())
    }
}

fn member(path: PathBuf) -> Member {
    let file = path.display().to_string();
    Member::on_disk(Source::Path(path), file)
}

fn parent(file: &Path) -> &Path {
    file.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."))
}

/// The path of `top` within its dump. It may be a collection, and its parent then the database.
fn path_of(top: &Path) -> String {
    name::join(&name_of(&top.join("..")).unwrap_or_default(), &name_of(top).unwrap_or_default())
}

/// Its own name, even where it is spelled `.`.
fn name_of(folder: &Path) -> Option<String> {
    let name =
        folder.file_name().map(ToOwned::to_owned).or_else(|| Some(folder.canonicalize().ok()?.file_name()?.into()));
    Some(name?.to_string_lossy().into_owned())
}
