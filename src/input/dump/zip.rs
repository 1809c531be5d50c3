//! Dump directories inside zip files.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use flate2::CrcReader;
use zip::{CompressionMethod, ZipArchive};

use super::{Member, name};
use crate::input::bytes::{Compression, Peeked, Source, Unpacked, Window};

pub fn list(whole: &Member, mut unpacked: Unpacked, temp_dir: &Path) -> Result<Vec<Member>> {
    // The index is at the end, so this has to be a file.
    unpacked.source.share();
    if unpacked.is_compressed || unpacked.source.file()?.is_none() {
        let source = Source::copy_of(Box::new(unpacked.source.open()?.reader), temp_dir)?;
        unpacked = Unpacked { source, is_compressed: false };
    }
    let unpacked = Arc::new(unpacked);
    let damaged = "the zip file is damaged or cut short";
    let mut zip = ZipArchive::new(BufReader::new(Window::whole(&unpacked))).context(damaged)?;
    let mut members = Vec::new();
    for index in 0..zip.len() {
        let file = zip.by_index_raw(index).context(damaged)?;
        let path = String::from_utf8_lossy(file.name_raw()).replace('\\', "/");
        if path.ends_with('/') || name::is_litter(&path) {
            continue;
        }
        let compression = match file.compression() {
            _ if file.encrypted() => Err("it is encrypted; unpack the zip file first"),
            CompressionMethod::STORE => Ok(None),
            CompressionMethod::DEFLATE => Ok(Some(Compression::Deflate)),
            CompressionMethod::BZIP2 => Ok(Some(Compression::Bzip2)),
            CompressionMethod::ZSTD => Ok(Some(Compression::Zstd)),
            CompressionMethod::XZ => Ok(Some(Compression::Xz)),
            _ => Err("its compression is not one that dumpq reads; unpack the zip file first"),
        };
        let (start, length, crc) = (file.data_start().context(damaged)?, file.compressed_size(), file.crc32());
        let unpacked = Arc::clone(&unpacked);
        let open = move || {
            let stored = Box::new(Window::member(&unpacked, start, length));
            let inner = match compression.map_err(io::Error::other)? {
                Some(compression) => compression.decoder(Peeked::new(stored), true),
                None => stored,
            };
            Ok(Box::new(Checked { inner: CrcReader::new(inner), crc }) as _)
        };
        members.push(Member { has_checksum: true, ..whole.within(&path, Source::Member(Arc::new(open)), file.size()) });
    }
    members.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(members)
}

/// Fails at the end unless the checksum is right.
struct Checked<R> {
    inner: CrcReader<R>,
    crc: u32,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.inner.read(out)? {
            0 if !out.is_empty() && self.inner.crc().sum() != self.crc => {
                Err(io::Error::other("it does not match its checksum in the zip file"))
            }
            count => Ok(count),
        }
    }
}
