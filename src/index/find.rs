//! Where the index of a file lies, and whether it still describes that file.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Error, Result, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh64::xxh64;

use super::format::{Contents, Packing, Reader};
use crate::base::error::message;
use crate::base::lock;
use crate::exec::Runtime;
use crate::input::{Checksum, FileReader, INDEX_ENDING};

/// What the system says of a file. No write leaves it as it was, since the time of the last change cannot be set.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let (modified, changed) = ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        Self { size: file.len(), inode: file.ino(), modified, changed }
    }

    /// Waits until the file system's clock has moved on, so that any later write gives another stamp.
    pub fn outwait(&self) {
        let (seconds, nanoseconds) = self.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 20 });
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        let age = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(changed);
        std::thread::sleep(tick.saturating_sub(age));
    }
}

/// Where the index of `input` belongs: in `folder`, or else beside it.
pub fn location(input: &Path, folder: Option<&Path>) -> io::Result<PathBuf> {
    let mut path = match folder {
        None => input.as_os_str().to_owned(),
        Some(folder) => {
            let whole = input.canonicalize()?;
            let name = whole.file_name().unwrap_or_default().as_bytes();
            let mut path = folder.join(OsStr::from_bytes(&name[..name.len().min(200)])).into_os_string();
            path.push(format!("-{:016x}", xxh64(whole.as_os_str().as_bytes(), 0)));
            path
        }
    };
    path.push(INDEX_ENDING);
    Ok(path.into())
}

/// The indexes that the run may use for `input`, be they current or not.
pub(super) fn candidates(input: &Path, runtime: &Runtime) -> impl Iterator<Item = PathBuf> {
    let options = &runtime.options;
    let folders = runtime.index_dir().map(Some).into_iter().chain([None]);
    // Whoever expects damage should be told of all that there is now.
    let folders = folders.filter(|_| !options.no_index && !options.skip_invalid);
    folders.filter_map(move |folder| location(input, folder.as_deref()).ok()).filter(|path| path.is_file())
}

pub fn exists(input: &Path, runtime: &Runtime) -> bool {
    candidates(input, runtime).next().is_some()
}

/// What this process has found out about each index, for its input as it then was, so that it says so only once.
static IS_USABLE: Mutex<BTreeMap<(PathBuf, Stamp), bool>> = Mutex::new(BTreeMap::new());

/// The index at `path`, if it describes `input`. Telling that of a copy takes a read of it, if that `is_worth_it`.
pub(super) fn open(
    path: &Path,
    input: &File,
    is_worth_it: impl Fn(Packing) -> bool,
    runtime: &Runtime,
) -> Result<Option<(Reader, Arc<Contents>)>> {
    let now = input.metadata()?;
    let key = (path.to_owned(), Stamp::of(&now));
    let verdict = lock(&IS_USABLE).get(&key).copied();
    if verdict == Some(false) {
        return Ok(None);
    }
    let file = File::open(path)?;
    // Whoever writes an index decides what queries see.
    let trusted = [0, rustix::process::geteuid().as_raw(), now.uid()];
    ensure!(trusted.contains(&file.metadata()?.uid()), "it belongs neither to you nor to the owner of its input");
    let reader = Reader::new(file)?;
    let contents = reader.contents()?;
    if contents.input != key.1 && verdict.is_none() {
        ensure!(contents.input.size == now.len(), "its input has changed");
        if !is_worth_it(contents.packing) {
            return Ok(None);
        }
        ensure!(checksum_of(input)? == contents.checksum, "its input has changed");
        runtime.notice(&format!(
            "the input of {} has been copied or touched, so all of it was compared; `dumpq index` spares the next run that",
            path.display()
        ));
        lock(&IS_USABLE).insert(key, true);
    }
    Ok(Some((reader, contents)))
}

/// Says why the index at `path` is of no use, and keeps the run from trying it again.
pub(super) fn give_up(path: &Path, input: &File, why: &Error, runtime: &Runtime) {
    let key = input.metadata().map(|now| (path.to_owned(), Stamp::of(&now)));
    if key.map_or(true, |key| lock(&IS_USABLE).insert(key, false) != Some(false)) {
        let (path, why) = (path.display(), message(why));
        runtime.notice(&format!("the index {path} is ignored: {why}; `dumpq index` writes a new one"));
    }
}

fn checksum_of(file: &File) -> io::Result<u64> {
    let whole = FileReader::part(file.try_clone()?, 0..u64::MAX);
    let (mut reader, mut sum) = (BufReader::with_capacity(256 << 10, whole), Checksum::default());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let count = bytes.len();
        sum.0.update(bytes);
        reader.consume(count);
    }
    Ok(sum.0.finalize())
}
