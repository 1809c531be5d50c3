//! A copy of the first bytes of a pipe, which is all that can be looked at twice.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;

use crate::base::lock;
use crate::input::{Bytes, Feed, Format, Origin};

const SIZE: usize = 256 << 10;

#[derive(Default)]
pub struct Head {
    format: OnceLock<Format>,
    bytes: Arc<Mutex<Vec<u8>>>,
}

impl Head {
    /// Copies the start of the first feed as it is read.
    pub fn tap(&self, feeds: impl Iterator<Item = Result<Feed>> + Send) -> impl Iterator<Item = Result<Feed>> + Send {
        feeds.map(|feed| {
            let Feed { origin, format, bytes } = feed?;
            let bytes = match (self.format.set(format), bytes) {
                (Ok(()), Bytes::Stream(inner)) => Bytes::Stream(Box::new(Tee { inner, copy: Arc::clone(&self.bytes) })),
                (_, bytes) => bytes,
            };
            Ok(Feed { origin, format, bytes })
        })
    }

    pub fn feed(&self) -> Option<Feed> {
        let bytes = Bytes::Stream(Box::new(Cursor::new(std::mem::take(&mut *lock(&self.bytes)))));
        Some(Feed { origin: Origin::default(), format: *self.format.get()?, bytes })
    }
}

struct Tee {
    inner: Box<dyn Read + Send>,
    copy: Arc<Mutex<Vec<u8>>>,
}

impl Read for Tee {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(out)?;
        let mut copy = lock(&self.copy);
        let room = SIZE - copy.len();
        copy.extend_from_slice(&out[..count.min(room)]);
        Ok(count)
    }
}
