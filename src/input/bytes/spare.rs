//! The threads, memory and disk that may be spent on unpacking ahead of need. No result depends on having any.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{channel, sync_channel};
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::exec::Runtime;

/// That of the process. Decoders are made far below anything that knows of it.
static RUNTIME: OnceLock<&'static Runtime> = OnceLock::new();
/// The bytes of all copies together.
static COPIED: AtomicU64 = AtomicU64::new(0);

pub fn grant(runtime: &'static Runtime) {
    RUNTIME.get_or_init(|| runtime);
}

/// How many [`threads`] there are to be had.
pub fn count() -> usize {
    RUNTIME.get().map(|runtime| runtime.threads).filter(|threads| *threads > 1).unwrap_or(0)
}

/// Threads for decoding, and the memory that one user of them may fill. The run's own threads will not do, since they
/// wait for what is decoded. For the same reason there are none for work that is on one of these already.
pub fn threads() -> Option<(&'static ThreadPool, usize)> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    let runtime = RUNTIME.get().filter(|_| count() > 0)?;
    let pool = POOL.get_or_init(|| ThreadPoolBuilder::new().num_threads(runtime.threads).build().ok()).as_ref()?;
    pool.current_thread_index().is_none().then_some((pool, runtime.budget.limit / 8))
}

/// How many more bytes may be copied. A copy beats unpacking again only while the system keeps it in memory.
pub fn disk() -> u64 {
    let room = |runtime: &&Runtime| {
        let free = rustix::fs::statvfs(runtime.temp_dir()).map_or(0, |it| it.f_bavail.saturating_mul(it.f_frsize));
        (runtime.budget.limit as u64 / 2).saturating_sub(COPIED.load(Relaxed)).min(free / 4)
    };
    RUNTIME.get().map_or(0, room)
}

/// Unpacked bytes in a file with no name, which count against [`disk`] unless they are discarded.
pub struct Copy {
    pub file: Arc<File>,
    pub size: u64,
}

impl Copy {
    pub fn new() -> Option<Self> {
        Some(Self { file: tempfile::tempfile_in(RUNTIME.get()?.temp_dir()).ok()?.into(), size: 0 })
    }

    /// Adds what `input` gives. It writes on a second thread, which leaves this one to unpack.
    pub fn append(&mut self, input: &mut dyn Read) -> io::Result<()> {
        const STRIDE: usize = 512 << 10;
        let ((to_write, full), (to_fill, empty)) = (sync_channel::<(Vec<u8>, usize)>(16), channel());
        let Self { file, size } = self;
        let write = move || {
            full.into_iter()
                .try_for_each(|(buffer, count)| file.write_all(&buffer[..count]).map(|()| _ = to_fill.send(buffer)))
        };
        std::thread::scope(move |scope| {
            let writer = std::thread::Builder::new().spawn_scoped(scope, write)?;
            loop {
                let mut buffer = empty.try_recv().unwrap_or_else(|_| vec![0; STRIDE]);
                let count = input.read(&mut buffer)?;
                *size += count as u64;
                COPIED.fetch_add(count as u64, Relaxed);
                if count == 0 || to_write.send((buffer, count)).is_err() {
                    break;
                }
            }
            drop(to_write);
            writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    pub fn discard(self) {
        COPIED.fetch_sub(self.size, Relaxed);
    }
}
