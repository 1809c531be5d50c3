//! One file of a dump, on disk or in a container, and the checks that come with reading it.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::name::{self, FileName, Role};
use crate::input::bytes::Source;
use crate::input::salvage::Broken;
use crate::input::{Bytes, Feed, Format, Origin};

#[derive(Clone)]
pub struct Member {
    pub source: Source,
    /// The file on disk.
    pub file: String,
    /// The path inside that file, if it is a container.
    pub inner: Option<String>,
    /// Its length, if a container says so.
    pub size: Option<u64>,
    pub is_compressed: bool,
    /// Whether its container checks it once it is read to its end.
    pub(super) has_checksum: bool,
    /// Whether it is one of the files in a stream, which are best read in turn.
    pub(super) is_in_stream: bool,
    /// Its format, if it has been looked into already and is nothing but documents.
    pub(super) plain: Option<Format>,
    pub(in crate::input) promise: Promise,
}

/// What the rest of a backup says of a file.
#[derive(Clone, Default)]
pub enum Promise {
    #[default]
    None,
    /// The length of its documents, and their CRC-64 if that was recorded.
    Holds(u64, Option<u64>),
    /// It should be there and is not. The text says which file.
    Broken(Arc<str>),
}

impl Member {
    pub fn on_disk(source: Source, file: String) -> Self {
        let is_compressed = name::is_compressed(&file);
        Self {
            source,
            file,
            inner: None,
            size: None,
            is_compressed,
            has_checksum: false,
            is_in_stream: false,
            plain: None,
            promise: Promise::None,
        }
    }

    /// The file at `path` inside this one.
    pub(super) fn within(&self, path: &str, source: Source, size: u64) -> Self {
        let inner = name::join(self.inner.as_deref().unwrap_or_default(), path.trim_start_matches("./"));
        let is_compressed = name::is_compressed(path);
        Self { inner: Some(inner), size: Some(size), is_compressed, ..Self::on_disk(source, self.file.clone()) }
    }

    /// A file that this one shows to be missing.
    pub(super) fn lacking(&self, what: String) -> Self {
        Self { promise: Promise::Broken(what.into()), ..self.clone() }
    }

    /// Whether it is named as a BSON or JSON file that is not compressed.
    pub fn has_plain_name(&self) -> bool {
        !self.is_compressed && self.role().is_some()
    }

    /// Whether it can be read while others are, and never keeps its reader waiting.
    pub(super) fn stands_alone(&self) -> bool {
        !self.is_in_stream && !matches!(self.source, Source::Pipe(_))
    }

    /// Its path, in its container if it has one.
    pub(super) fn name(&self) -> &str {
        self.inner.as_ref().unwrap_or(&self.file)
    }

    pub(super) fn role(&self) -> Option<Role> {
        FileName::of(self.name()).map(|name| name.role)
    }

    pub fn label(&self) -> String {
        self.inner.as_ref().map_or_else(|| self.file.clone(), |inner| format!("{}: {inner}", self.file))
    }

    /// Its length as stored, where that is cheap to know.
    pub(super) fn length(&self) -> Option<u64> {
        self.size.or_else(|| self.source.size())
    }

    /// Even an empty collection compresses to a header and a checksum.
    fn check_length(&self) -> Result<()> {
        let is_packed = name::is_compressed(self.name()) || name::unpacked(self.name()).is_some();
        ensure!(
            !is_packed || self.length() != Some(0),
            "it is damaged: it has no bytes, which no archive or compressed file does; did the dump fail?"
        );
        Ok(())
    }

    /// Its first `most` bytes, with any compression undone.
    pub(super) fn head(&self, most: usize) -> Result<Vec<u8>> {
        self.check_length()?;
        let mut bytes = Vec::new();
        self.source.open()?.reader.take(most as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn feed(&self, origin: Origin, skips_invalid: bool) -> Result<Feed> {
        self.check_length().with_context(|| self.label()).context(Broken)?;
        let feed = match (&self.source, self.plain, &self.promise) {
            (.., Promise::Broken(what)) => return Err(anyhow!("{}: {what}", self.label()).context(Broken)),
            (source, _, &Promise::Holds(size, checksum)) => source.feed(origin, skips_invalid).and_then(|feed| {
                let inner = if let Bytes::Stream(inner) = feed.bytes { inner } else { source.raw()? };
                let checked = Checked { inner, read: 0, size, digest: Default::default(), checksum };
                let origin = Origin { lacks_checksum: false, ..feed.origin };
                Ok(Feed { origin, format: feed.format, bytes: Bytes::Stream(Box::new(checked)) })
            }),
            (Source::Path(path), Some(format), _) => {
                File::open(path).map(|file| Feed { origin, format, bytes: Bytes::File(file, 0) }).map_err(Into::into)
            }
            (source, ..) => source.feed(origin, skips_invalid),
        };
        feed.with_context(|| self.label())
    }
}

/// The CRC-64 that backups record of a collection's documents.
pub struct Checksum(pub crc_fast::Digest);

impl Default for Checksum {
    fn default() -> Self {
        Self(crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc64Xz))
    }
}

/// Fails at the end unless it has read what was promised.
struct Checked {
    inner: Box<dyn Read + Send>,
    read: u64,
    size: u64,
    digest: Checksum,
    checksum: Option<u64>,
}

impl Read for Checked {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(out)?;
        self.digest.0.update(&out[..count]);
        self.read += count as u64;
        let Self { read, size, .. } = *self;
        if count > 0 || out.is_empty() {
            Ok(count)
        } else if read != size {
            Err(io::Error::other(format!("it holds {read} bytes of documents, but the backup's metadata says {size}")))
        } else if self.checksum.is_some_and(|checksum| checksum != self.digest.0.finalize()) {
            Err(io::Error::other("its documents do not match the checksum in the backup's metadata"))
        } else {
            Ok(0)
        }
    }
}
