//! Who may use a file. A replacement gives nobody but its writer more than the old file did.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use super::system::{attribute, set_attribute};

const POSIX_ACL: &str = "system.posix_acl_access";
const NFS_ACL: &str = "system.nfs4_acl";
const LABEL: &str = "security.selinux";

/// The mode to create the replacement of `path` with, which is safe until it inherits.
pub fn first_mode(path: &Path) -> u32 {
    match (fs::metadata(path), attribute(path, POSIX_ACL)) {
        // The umask or the folder's default ACL decides.
        (Err(_), _) => 0o666,
        // This is mostly the final mode, which suits file systems that cannot change one.
        (Ok(old), Ok(None)) => mode_for_any_group(old.mode()),
        _ => 0o600,
    }
}

/// Gives `file` the owner, group, mode and ACL of the file at `path`, if there is one. No step on the way gives more
/// than the last, since `file` may have a name already.
pub fn inherit(path: &Path, file: &File) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        old => old?,
    };
    let _ = fchown(file, None, Some(old.gid()));
    let keeps_group = file.metadata()?.gid() == old.gid();
    if let Some(acl) = attribute(path, POSIX_ACL)? {
        // This sets the mode too.
        set_attribute(file, POSIX_ACL, Some(&if keeps_group { acl } else { acl_for_any_group(acl) }))?;
    } else {
        // The folder's default ACL has given it one.
        set_attribute(file, POSIX_ACL, None)?;
        let mode = if keeps_group { old.mode() & 0o777 } else { mode_for_any_group(old.mode()) };
        // Some file systems have one mode for all files, and refuse even to set that.
        if file.metadata()?.mode() & 0o777 != mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
    }
    if keeps_group && let Some(acl) = attribute(path, NFS_ACL)? {
        set_attribute(file, NFS_ACL, Some(&acl))?;
    }
    // These two take privileges. The owner is last, since only an owner may do the rest.
    if let Ok(Some(label)) = attribute(path, LABEL) {
        let _ = set_attribute(file, LABEL, Some(&label));
    }
    let _ = fchown(file, Some(old.uid()), None);
    Ok(())
}

/// With another group, people move between the group and the others, so both get only what both had.
fn mode_for_any_group(mode: u32) -> u32 {
    let shared = mode >> 3 & mode & 0o7;
    mode & 0o700 | shared << 3 | shared
}

/// As [`mode_for_any_group`]. After a version come the entries: a tag and rights of two bytes each, and an id.
fn acl_for_any_group(mut acl: Vec<u8>) -> Vec<u8> {
    const GROUP: u8 = 0x04;
    const NAMED_GROUP: u8 = 0x08;
    const MASK: u8 = 0x10;
    const OTHERS: u8 = 0x20;
    let entries = acl.get_mut(4..).unwrap_or_default().as_chunks_mut::<8>().0;
    let limits = entries.iter().filter(|[tag, ..]| [GROUP, NAMED_GROUP, MASK, OTHERS].contains(tag));
    let shared = limits.fold(0o7, |shared, [_, _, rights, ..]| shared & rights);
    for [_, _, rights, ..] in entries.iter_mut().filter(|[tag, ..]| [GROUP, OTHERS].contains(tag)) {
        *rights = shared;
    }
    acl
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only root can make a file that its owner cannot give the same group, so this is not tested through the binary.
    #[test]
    fn another_group_gains_nothing() {
        assert_eq!([0o640, 0o664, 0o604, 0o6755].map(mode_for_any_group), [0o600, 0o644, 0o600, 0o755]);

        // The owner, a named user, the group, a named group, the mask and the others.
        let acl = |rights: [u8; 6]| {
            let entries = (0..6).flat_map(|at| [1 << at, 0, rights[at], 0, 9, 0, 0, 0]);
            [2, 0, 0, 0].into_iter().chain(entries).collect::<Vec<u8>>()
        };
        assert_eq!(acl_for_any_group(acl([6, 6, 4, 6, 6, 0])), acl([6, 6, 0, 6, 6, 0]));
        assert_eq!(acl_for_any_group(acl([6, 6, 6, 6, 4, 6])), acl([6, 6, 4, 6, 4, 4]));
        assert_eq!(acl_for_any_group(acl([6, 6, 4, 0, 6, 4])), acl([6, 6, 0, 0, 6, 0]));
    }
}
