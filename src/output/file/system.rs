//! What only Linux offers for replacing a file: unnamed files, extended attributes, and knowing what would stop it.

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxAttributes, StatxFlags, XattrFlags};
    use rustix::io::Errno;

    /// The kernel's limit.
    const LARGEST_ATTRIBUTE: usize = 64 << 10;

    pub fn create_unnamed(folder: &Path, mode: u32) -> io::Result<File> {
        Ok(rustix::fs::open(folder, OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, mode.into())?.into())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    pub fn attribute(path: &Path, name: &str) -> io::Result<Option<Vec<u8>>> {
        read_attribute(|room| rustix::fs::getxattr(path, name, room))
    }

    /// None removes it. What is so already is left alone, since a file system may refuse any change.
    pub fn set_attribute(file: &File, name: &str, value: Option<&[u8]>) -> io::Result<()> {
        match value {
            _ if read_attribute(|room| rustix::fs::fgetxattr(file, name, room))?.as_deref() == value => Ok(()),
            Some(value) => Ok(rustix::fs::fsetxattr(file, name, value, XattrFlags::empty())?),
            None => Ok(rustix::fs::fremovexattr(file, name)?),
        }
    }

    fn read_attribute(read: impl FnOnce(&mut [u8]) -> Result<usize, Errno>) -> io::Result<Option<Vec<u8>>> {
        let mut room = vec![0; LARGEST_ATTRIBUTE];
        match read(&mut room) {
            Ok(size) => Ok(Some(room[..size].to_vec())),
            Err(Errno::NODATA | Errno::NOTSUP | Errno::NOSYS) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Why a file that is made in `folder` could not be renamed to `path`, which is no directory.
    pub fn obstacle(folder: &Path, path: &Path) -> Option<&'static str> {
        let has = |path, attribute| {
            let found = rustix::fs::statx(CWD, path, AtFlags::empty(), StatxFlags::empty());
            found.is_ok_and(|found| found.stx_attributes.intersects(attribute))
        };
        if has(folder, StatxAttributes::IMMUTABLE | StatxAttributes::APPEND) {
            Some("its folder is immutable or append-only (see lsattr -d)")
        } else if has(path, StatxAttributes::IMMUTABLE | StatxAttributes::APPEND) {
            Some("it is immutable or append-only (see lsattr)")
        } else if has(path, StatxAttributes::MOUNT_ROOT) || mount(path).is_some_and(|own| Some(own) != mount(folder)) {
            Some("it is a mount point, which cannot be replaced: mount its folder instead, or redirect with >")
        } else if rustix::fs::stat(folder).is_ok_and(|folder| Mode::from(folder.st_mode).contains(Mode::SVTX))
            // This cannot remove a file, but the kernel first decides whether we would be allowed to.
            && rustix::fs::rmdir(path) == Err(Errno::PERM)
        {
            Some("it is another user's, in a sticky folder where only its owner may replace it")
        } else {
            None
        }
    }

    /// Tells mounts apart, where `statx` is older than Linux 5.8 and does not.
    fn mount(path: &Path) -> Option<String> {
        let handle = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let facts = fs::read_to_string(format!("/proc/self/fdinfo/{}", handle.as_raw_fd())).ok()?;
        facts.lines().find(|line| line.starts_with("mnt_id:")).map(str::to_owned)
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::fs::File;
    use std::io::{self, ErrorKind};
    use std::path::Path;

    pub fn create_unnamed(_: &Path, _: u32) -> io::Result<File> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn attribute(_: &Path, _: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    pub fn set_attribute(_: &File, _: &str, value: Option<&[u8]>) -> io::Result<()> {
        value.map_or(Ok(()), |_| Err(ErrorKind::Unsupported.into()))
    }

    pub fn obstacle(_: &Path, _: &Path) -> Option<&'static str> {
        None
    }
}
