//! Input that can be read only once.
//!
//! Whatever is read to find out what a pipe holds is remembered, so the real read can start from the beginning.
//! Only a pipe that is needed more than once is copied to a temporary file.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::peek::Reader;
use crate::base::lock;
use crate::value::MAX_SIZE;

pub struct Pipe {
    path: PathBuf,
    temp_dir: PathBuf,
    is_shared: AtomicBool,
    state: Mutex<State>,
}

enum State {
    /// Opening a named pipe waits for its writer, so that is put off.
    Unopened,
    /// With what has been read of it.
    Open(File, Vec<u8>),
    Spooled(File),
    Spent,
}

impl Pipe {
    /// `file` is the pipe at `path`, if that is open already.
    pub fn new(path: PathBuf, file: Option<File>, temp_dir: PathBuf) -> Self {
        let state = file.map_or(State::Unopened, State::open).into();
        Self { path, temp_dir, is_shared: false.into(), state }
    }

    /// Announces that it may be read more than once.
    pub fn share(&self) {
        self.is_shared.store(true, Relaxed);
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    /// Its copy, which is made now if it is shared.
    pub fn spooled(&self) -> io::Result<Option<File>> {
        let mut state = lock(&self.state);
        if self.is_shared() && !matches!(*state, State::Spooled(_)) {
            *state = State::Spooled(spool(self.take(&mut state)?, &self.temp_dir)?);
        }
        if let State::Spooled(file) = &*state { file.try_clone().map(Some) } else { Ok(None) }
    }

    /// The one real read.
    pub fn reader(&self) -> io::Result<Reader> {
        self.take(&mut lock(&self.state))
    }

    /// A read that leaves the pipe as good as unread.
    pub fn preview(self: &Arc<Self>) -> Reader {
        Box::new(Preview { pipe: Arc::clone(self), at: 0 })
    }

    fn take(&self, state: &mut State) -> io::Result<Reader> {
        let (file, head) = self.opened(state)?;
        let reader = Cursor::new(std::mem::take(head)).chain(file.try_clone()?);
        *state = State::Spent;
        Ok(Box::new(reader))
    }

    fn opened<'s>(&self, state: &'s mut State) -> io::Result<(&'s mut File, &'s mut Vec<u8>)> {
        if let State::Unopened = state {
            *state = State::open(File::open(&self.path)?);
        }
        match state {
            State::Open(file, head) => Ok((file, head)),
            _ => Err(io::Error::other("it has been read already, and a pipe cannot be read twice; save it to a file")),
        }
    }
}

impl State {
    fn open(file: File) -> Self {
        // A larger pipe means fewer switches between the two processes. It does no harm if this is refused.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
        Self::Open(file, Vec::new())
    }
}

/// Copies `input` to a file with no name, which is gone however the process ends.
pub fn spool(mut input: Reader, folder: &Path) -> io::Result<File> {
    let explain = |error| io::Error::other(format!("cannot keep a copy of it in {}: {error}", folder.display()));
    let mut file = tempfile::tempfile_in(folder).map_err(explain)?;
    let mut buffer = vec![0; 1 << 20];
    while let count @ 1.. = input.read(&mut buffer)? {
        file.write_all(&buffer[..count]).map_err(explain)?;
    }
    Ok(file)
}

struct Preview {
    pipe: Arc<Pipe>,
    at: usize,
}

impl Read for Preview {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut state = lock(&self.pipe.state);
        let (file, head) = self.pipe.opened(&mut state)?;
        if self.at == head.len() {
            if head.len() > 2 * MAX_SIZE {
                return Err(io::Error::other("it goes on and on without reaching a document"));
            }
            let count = file.read(out)?;
            head.extend_from_slice(&out[..count]);
        }
        let count = (&head[self.at..]).read(out)?;
        self.at += count;
        Ok(count)
    }
}
