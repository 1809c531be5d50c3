//! Replacing a file atomically and durably.
//!
//! The new contents have no name until they are complete, so no exit, not even `kill -9`, leaves a partial file.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::{Builder, NamedTempFile, TempPath};

use super::{access, system};

pub struct Replacement {
    path: PathBuf,
    /// The file whose permissions it gets. With none, it is for its writer alone.
    model: Option<PathBuf>,
}

impl Replacement {
    /// Tries all that can be tried without touching the old file.
    pub fn rehearse(path: PathBuf) -> Result<()> {
        if let Some(obstacle) = system::obstacle(folder_of(&path), &path) {
            bail!(obstacle);
        }
        let (file, Self { path, .. }) = Self::begin(path)?;
        access::inherit(&path, &file).context("a new file cannot be given its permissions")
    }

    /// Gives the file to fill. `path` is no symbolic link.
    pub fn begin(path: PathBuf) -> io::Result<(File, Self)> {
        Self::begin_like(path.clone(), Some(path))
    }

    pub fn begin_like(path: PathBuf, model: Option<PathBuf>) -> io::Result<(File, Self)> {
        let new = Self { path, model };
        let unnamed = system::create_unnamed(folder_of(&new.path), new.first_mode());
        Ok((unnamed.or_else(|_| new.create_named().map(NamedTempFile::into_file))?, new))
    }

    /// `file` is complete and on disk.
    pub fn commit(&self, file: &File) -> io::Result<()> {
        self.link(file).or_else(|_| self.copy(file))?.persist(&self.path)?;
        sync_directory(folder_of(&self.path))
    }

    fn first_mode(&self) -> u32 {
        self.model.as_deref().map_or(0o600, access::first_mode)
    }

    fn create_named(&self) -> io::Result<NamedTempFile> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true).mode(self.first_mode());
        hidden().make_in(folder_of(&self.path), |name| options.open(name))
    }

    fn link(&self, file: &File) -> io::Result<TempPath> {
        self.settle(file)?;
        Ok(hidden().make_in(folder_of(&self.path), |name| system::link(file, name))?.into_temp_path())
    }

    /// For file systems that cannot name a file afterwards.
    fn copy(&self, mut file: &File) -> io::Result<TempPath> {
        let (mut copy, name) = self.create_named()?.into_parts();
        file.rewind()?;
        io::copy(&mut file, &mut copy)?;
        self.settle(&copy).map(|()| name)
    }

    fn settle(&self, file: &File) -> io::Result<()> {
        self.model.iter().try_for_each(|model| access::inherit(model, file))?;
        file.sync_all()
    }
}

fn hidden() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".dumpq-");
    builder
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// As `mkdir -p`, durably.
pub fn create_directories(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::create_dir_all(path)?;
    missing.into_iter().try_for_each(|folder| sync_directory(folder_of(folder)))
}

fn sync_directory(path: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(path).and_then(|folder| folder.sync_all()) {
        // Some file systems cannot sync a directory, and a drop box cannot be opened.
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// As on a file system that has no unnamed files.
    fn replace_by_copy(path: &Path) -> u32 {
        let replacement = Replacement { path: path.to_owned(), model: Some(path.to_owned()) };
        let mut file = replacement.create_named().unwrap().into_file();
        file.write_all(b"new").unwrap();
        replacement.commit(&file).unwrap();
        assert_eq!(fs::read(path).unwrap(), b"new");
        assert_eq!(fs::read_dir(folder_of(path)).unwrap().count(), 1);
        // Some file systems keep a hidden name for an open file, so it is linked after all and its own mode counts.
        assert_eq!(file.metadata().unwrap().permissions(), fs::metadata(path).unwrap().permissions());
        fs::metadata(path).unwrap().permissions().mode()
    }

    #[test]
    fn a_file_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("report");
        let by_umask = File::create(&path).unwrap().metadata().unwrap().permissions().mode();
        fs::remove_file(&path).unwrap();
        assert_eq!(replace_by_copy(&path), by_umask);

        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o660)).unwrap();
        assert_eq!(replace_by_copy(&path) & 0o777, 0o660);
    }
}
