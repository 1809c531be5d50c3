//! Unpacking the start of a stream on another thread, while those before it are still being read.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::peek::Reader;
use super::spare;
use crate::base::lock;
use crate::input::{Bytes, Feed};

/// How many streams may be open ahead of their turn, and how much of each may be unpacked.
const MOST_STREAMS: usize = 16;
const MOST_BYTES: usize = 128 << 20;

/// The same `feeds`, none of which may wait for another. Those that follow a stream are opened early.
pub fn read_ahead(feeds: impl Iterator<Item = anyhow::Result<Feed>>) -> impl Iterator<Item = anyhow::Result<Feed>> {
    let (mut feeds, mut opened) = (feeds.fuse(), VecDeque::new());
    let is_stream = |feed: &anyhow::Result<Feed>| matches!(feed, Ok(Feed { bytes: Bytes::Stream(_), .. }));
    std::iter::from_fn(move || {
        let due = opened.pop_front().or_else(|| feeds.next())?;
        while is_stream(opened.back().unwrap_or(&due))
            && let Some(next) = (opened.len() < width()).then(|| feeds.next()).flatten()
        {
            opened.push_back(next.map(|feed| match feed.bytes {
                Bytes::Stream(reader) => Feed { bytes: Bytes::Stream(Box::new(Early::start(reader))), ..feed },
                Bytes::File(..) => feed,
            }));
        }
        Some(due)
    })
}

/// A thread that is done with one stream should find the next open.
fn width() -> usize {
    (2 * spare::count()).min(MOST_STREAMS)
}

/// A stream that another thread reads until it is wanted here.
struct Early(Arc<Shared>);

struct Shared {
    is_wanted: AtomicBool,
    state: Mutex<State>,
}

struct State {
    chunks: VecDeque<Cursor<Vec<u8>>>,
    /// What follows them.
    rest: Result<Reader, Option<io::Error>>,
}

impl Early {
    fn start(reader: Reader) -> Self {
        let state = Mutex::new(State { chunks: VecDeque::new(), rest: Ok(reader) });
        let shared = Arc::new(Shared { is_wanted: false.into(), state });
        if let Some((pool, memory)) = spare::threads() {
            let shared = Arc::clone(&shared);
            pool.spawn_fifo(move || shared.fill((memory / width()).min(MOST_BYTES)));
        }
        Self(shared)
    }
}

impl Shared {
    fn fill(&self, room: usize) {
        const CHUNK: usize = 256 << 10;
        let is_early = || !self.is_wanted.load(Relaxed);
        // Whoever holds it may be waiting for this thread.
        let Ok(mut state) = self.state.try_lock() else { return };
        while is_early()
            && state.chunks.len() < room / CHUNK
            && let Ok(reader) = &mut state.rest
        {
            let mut chunk = Vec::with_capacity(CHUNK);
            match reader.take(CHUNK as u64).read_to_end(&mut chunk) {
                Ok(CHUNK) => {}
                end => state.rest = Err(end.err()),
            }
            state.chunks.push_back(Cursor::new(chunk));
        }
    }
}

impl Read for Early {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.is_wanted.store(true, Relaxed);
        let state = &mut *lock(&self.0.state);
        while let Some(chunk) = state.chunks.front_mut() {
            match chunk.read(out)? {
                0 if !out.is_empty() => _ = state.chunks.pop_front(),
                count => return Ok(count),
            }
        }
        match &mut state.rest {
            Ok(reader) => reader.read(out),
            Err(failure) => failure.take().map_or(Ok(0), Err),
        }
    }
}

impl Drop for Early {
    fn drop(&mut self) {
        self.0.is_wanted.store(true, Relaxed);
    }
}
