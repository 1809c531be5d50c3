//! Noticing that a file was rewritten while it was read. One that only grew is as good as it was.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use xxhash_rust::xxh64::xxh64;

use super::mapping::LEAST_MAPPED;
use crate::exec::Audit;

/// Looks at its file again when it is dropped, which is once nothing reads that any more.
pub struct Witness {
    pub name: String,
    file: File,
    before: Metadata,
    fingerprint: u64,
    audit: &'static Audit,
}

impl Witness {
    /// None for a file so small that it is read in one go.
    pub fn of(file: &File, name: &str, audit: &'static Audit) -> io::Result<Option<Self>> {
        let before = file.metadata()?;
        if before.len() < LEAST_MAPPED {
            return Ok(None);
        }
        let (fingerprint, file) = (fingerprint(file, before.len())?, file.try_clone()?);
        Ok(Some(Self { name: name.to_owned(), file, before, fingerprint, audit }))
    }

    pub fn size(&self) -> u64 {
        self.before.len()
    }

    fn check(&self) -> Result<()> {
        let is_touched =
            |now: &Metadata| now.len() == self.size() && now.modified().ok() != self.before.modified().ok();
        let mut now = self.file.metadata()?;
        if is_touched(&now) {
            // A write that appends sets the time before the length.
            std::thread::sleep(Duration::from_millis(50));
            now = self.file.metadata()?;
        }
        ensure!(now.len() >= self.size(), "shrank while it was being read");
        let is_same = !is_touched(&now) && fingerprint(&self.file, self.size())? == self.fingerprint;
        ensure!(is_same, "was rewritten while it was being read");
        Ok(())
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        match self.check() {
            Ok(()) => {}
            Err(error) if error.is::<io::Error>() => self.audit.note_change(error.context(self.name.clone())),
            Err(change) => self.audit.note_change(anyhow!("{} {change}", self.name)),
        }
    }
}

/// A digest of samples of the first `size` bytes, with both ends among them. Hashing all would cost as much as a scan.
pub fn fingerprint(file: &File, size: u64) -> io::Result<u64> {
    let (mut sample, steps) = (vec![0; size.min(4096) as usize], (size >> 18).clamp(1, 15));
    let last = size - sample.len() as u64;
    (0..=steps).try_fold(0, |digest, step| {
        file.read_exact_at(&mut sample, last * step / steps)?;
        Ok(xxh64(&sample, digest))
    })
}
