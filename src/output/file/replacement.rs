//! Replacing a file atomically and durably.
//!
//! The new contents have no name until they are complete, so no exit, not even `kill -9`, leaves a partial file.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

/// The mode of a new file, before the umask.
const ANYONE: u32 = 0o666;

pub struct Replacement {
    path: PathBuf,
}

impl Replacement {
    /// Gives the file to fill. `path` is no symbolic link.
    pub fn begin(path: PathBuf) -> io::Result<(File, Self)> {
        let file = unnamed::create(folder_of(&path)).or_else(|_| tempfile::tempfile_in(folder_of(&path)))?;
        Ok((file, Self { path }))
    }

    /// `file` is complete and on disk.
    pub fn commit(&self, file: &File) -> io::Result<()> {
        self.link(file).or_else(|_| self.copy(file))?.persist(&self.path)?;
        sync_directory(folder_of(&self.path))
    }

    fn link(&self, file: &File) -> io::Result<TempPath> {
        self.inherit(file)?;
        Ok(hidden().make_in(folder_of(&self.path), |name| unnamed::link(file, name))?.into_temp_path())
    }

    /// For file systems that cannot name a file afterwards.
    fn copy(&self, mut file: &File) -> io::Result<TempPath> {
        let mode = fs::metadata(&self.path).map_or(ANYONE, |old| old.mode());
        let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
        let (mut copy, name) = hidden().make_in(folder_of(&self.path), create)?.into_parts();
        file.rewind()?;
        io::copy(&mut file, &mut copy)?;
        self.inherit(&copy).map(|()| name)
    }

    /// Gives `file` the old one's permissions, and its owner and group as far as we may.
    fn inherit(&self, file: &File) -> io::Result<()> {
        if let Ok(old) = fs::metadata(&self.path) {
            let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
            if file.metadata()?.permissions() != old.permissions() {
                file.set_permissions(old.permissions())?;
            }
        }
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

#[cfg(target_os = "linux")]
mod unnamed {
    use std::ffi::CString;
    use std::os::fd::AsRawFd;

    use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW, O_TMPFILE};

    use super::*;

    pub fn create(folder: &Path) -> io::Result<File> {
        File::options().read(true).write(true).custom_flags(O_TMPFILE).mode(ANYONE).open(folder)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        let to = CString::new(name.as_os_str().as_encoded_bytes())?;
        // SAFETY: both paths end in a zero byte and outlive the call.
        match unsafe { libc::linkat(AT_FDCWD, from.as_ptr(), AT_FDCWD, to.as_ptr(), AT_SYMLINK_FOLLOW) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::*;

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_file_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("report");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o660)).unwrap();
        let (mut file, name) = tempfile::NamedTempFile::new_in(&folder).unwrap().into_parts();
        drop(name);
        file.write_all(b"new").unwrap();

        Replacement { path: path.clone() }.commit(&file).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o660);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
