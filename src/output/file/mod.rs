//! Where the bytes go: standard output, a device or pipe, or a file that is replaced in one step.

mod access;
mod compress;
mod live;

mod replacement;
mod system;

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rustix::fs::Access;

pub use live::{Arrival, Board};

pub use replacement::create_directories;

use crate::base::error::{Enough, Mark, blame};
use crate::exec::Counter;
use crate::input::{Catalog, Compression};
use compress::Compressor;
use replacement::Replacement;

/// An open output. Dropping it without [`Self::finish`] leaves a file as it was.
pub struct Destination {
    file: File,
    name: String,
    replacement: Option<Replacement>,
    compressor: Option<Compressor>,
    /// How many documents have been written.
    pub documents: Counter,
    pub(super) arrival: Arrival,
}

/// What a path leads to.
enum Endpoint {
    Stdout,
    Stderr,
    /// A device, a named pipe or an inherited descriptor, which is written as it stands.
    Stream(PathBuf),
    /// A regular file, or none yet.
    File(PathBuf),
}

impl Endpoint {
    fn of(path: &Path) -> Result<Self> {
        // The system may forbid following a link, such as a stranger's in `/tmp`.
        if let Err(error) = fs::metadata(path)
            && error.kind() == ErrorKind::PermissionDenied
        {
            return Err(error.into());
        }
        let mut path = path.to_owned();
        // Links are followed one at a time, because `/dev/stdout` must not end at the file that the shell opened.
        for _ in 0..40 {
            let folder = replacement::folder_of(&path).canonicalize()?;
            if folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd") {
                return Ok(match path.file_name().and_then(|name| name.to_str()) {
                    Some("1") => Self::Stdout,
                    Some("2") => Self::Stderr,
                    _ => Self::Stream(path),
                });
            }
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&path)?),
                Ok(found) if found.is_dir() => bail!("it is a directory"),
                Ok(found) if !found.is_file() => return Ok(Self::Stream(path)),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ if path.as_os_str().as_encoded_bytes().ends_with(b"/") => bail!("it names a directory"),
                _ => return Ok(Self::File(path)),
            }
        }
        bail!("its symbolic links form a loop")
    }

    fn rehearse(self) -> Result<()> {
        match self {
            Self::Stdout | Self::Stderr => Ok(()),
            // Opening a named pipe and closing it again would end it for its reader.
            Self::Stream(path) => Ok(rustix::fs::access(path, Access::WRITE_OK)?),
            Self::File(path) => Replacement::rehearse(path),
        }
    }
}

/// The regular file that writing to `path` replaces or makes, behind any links.
pub(super) fn replaced_file(path: &Path) -> Option<PathBuf> {
    if let Ok(Endpoint::File(file)) = Endpoint::of(path) { Some(file) } else { None }
}

impl Destination {
    /// Finds out now, rather than after a long run, whether `path` may and can be written.
    pub fn check(path: &Path, inputs: &Catalog) -> Result<()> {
        if replaced_file(path).is_some() {
            protect(path, inputs)?;
        }
        Endpoint::of(path).and_then(Endpoint::rehearse).with_context(|| cannot_write(path.display()))
    }

    /// Finds out whether `path` can be written, once the folders that it lacks have been made.
    pub fn check_with_folders(path: &Path) -> Result<()> {
        let folder = replacement::folder_of(path);
        let outcome = match folder.ancestors().find(|outer| outer.exists()).unwrap_or(Path::new(".")) {
            nearest if nearest == folder => Endpoint::of(path).and_then(Endpoint::rehearse),
            nearest => rustix::fs::access(nearest.join("."), Access::WRITE_OK).map_err(Into::into),
        };
        outcome.with_context(|| cannot_write(path.display()))
    }

    /// Without a path, it is standard output.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        let open = || {
            anyhow::Ok(match path.map_or(Ok(Endpoint::Stdout), Endpoint::of)? {
                Endpoint::Stdout => (io::stdout().as_fd().try_clone_to_owned()?.into(), None),
                Endpoint::Stderr => (io::stderr().as_fd().try_clone_to_owned()?.into(), None),
                Endpoint::Stream(path) => (File::options().append(true).open(path)?, None),
                Endpoint::File(path) => {
                    Replacement::begin(path).map(|(file, replacement)| (file, Some(replacement)))?
                }
            })
        };
        let (file, replacement) = open().with_context(|| cannot_write(&name))?;
        Ok(Self::new(file, name, replacement))
    }

    /// A file with the permissions of `model`, or else for its writer alone. Nobody chose `path`, so a link there is
    /// replaced and not followed.
    pub fn derived(path: &Path, model: Option<&Path>) -> Result<Self> {
        let (name, begun) = (path.display().to_string(), Replacement::begin_like(path.into(), model.map(Into::into)));
        let (file, replacement) = begun.with_context(|| cannot_write(&name))?;
        Ok(Self::new(file, name, Some(replacement)))
    }

    fn new(file: File, name: String, replacement: Option<Replacement>) -> Self {
        Self { file, name, replacement, compressor: None, documents: Counter::default(), arrival: Arrival::Stored }
    }

    pub(super) fn with(self, codec: Option<Compression>, arrival: Arrival) -> Self {
        // Nobody sees a file before it is complete, so there it makes no difference how the input comes.
        let arrival = if self.replacement.is_none() { arrival } else { Arrival::Stored };
        Self { compressor: codec.map(Compressor::new), arrival, ..self }
    }

    /// None unless it is a terminal.
    pub(super) fn terminal_width(&self) -> Option<usize> {
        let width = || terminal_size::terminal_size_of(&self.file).map_or(80, |(width, _)| width.0.into());
        self.file.is_terminal().then(width)
    }

    pub(super) fn has_colour(&self) -> bool {
        self.replacement.is_none() && anstream::AutoStream::choice(&self.file) != anstream::ColorChoice::Never
    }

    /// Passes `bytes` on at once, unless they are to be compressed. A closed pipe is [`Enough`].
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        match &self.compressor {
            Some(compressor) => compressor.add(bytes),
            None => self.send(bytes)?,
        }
        Ok(())
    }

    /// Helps to compress what has been written. Any number of threads may do so at once.
    pub(super) fn tidy(&self) -> Result<()> {
        self.compressor.iter().try_for_each(|compressor| compressor.run(|block| self.send(block)))
    }

    fn send(&self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            match (&self.file).write(bytes) {
                Ok(0) => return Err(self.failure(ErrorKind::WriteZero.into())),
                Ok(size) => bytes = &bytes[size..],
                Err(error) => match error.kind() {
                    ErrorKind::Interrupted => {}
                    // Whoever started us may have left the descriptor non-blocking.
                    ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(1)),
                    ErrorKind::BrokenPipe => return Err(Enough.into()),
                    _ => return Err(self.failure(error)),
                },
            }
        }
        Ok(())
    }

    /// Makes all that was written durable, and for a file not yet visible.
    pub fn flush(&self) -> Result<()> {
        self.compressor.iter().for_each(Compressor::end);
        self.tidy()?;
        self.replacement.iter().try_for_each(|_| self.file.sync_all()).map_err(|error| self.failure(error))
    }

    /// Puts the new file in the place of the old one.
    pub fn finish(self) -> Result<()> {
        self.flush()?;
        self.replacement.iter().try_for_each(|new| new.commit(&self.file)).map_err(|error| self.failure(error))
    }

    fn failure(&self, error: io::Error) -> anyhow::Error {
        blame(anyhow!(error).context(cannot_write(&self.name)), "")
    }
}

fn cannot_write(name: impl std::fmt::Display) -> String {
    format!("cannot write {name}")
}

/// Refuses a path that is an input or part of one.
pub fn protect(path: &Path, inputs: &Catalog) -> Result<()> {
    match inputs.reads(path) {
        true => Err(anyhow!("{} is part of the input, which dumpq never replaces", path.display())).usage(),
        false => Ok(()),
    }
}

/// Turns a write past `ulimit -f` from a deadly signal into an error.
pub(super) fn survive_size_limit() -> Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
    Ok(())
}
