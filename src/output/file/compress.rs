//! Compression on all threads. Each of these formats reads members laid end to end as one stream.
//!
//! Blocks are cut at a fixed size, so the file does not depend on threads or tasks.

use std::io::{self, Read};
use std::sync::Mutex;

use anyhow::Result;

use crate::base::lock;
use crate::input::Compression;
use crate::output::relay::Relay;

const BLOCK: usize = 2 << 20;

fn compress(codec: Compression, block: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder: Box<dyn Read> = match codec {
        Compression::Gzip => Box::new(flate2::bufread::GzEncoder::new(block, Default::default())),
        Compression::Deflate => Box::new(flate2::bufread::DeflateEncoder::new(block, Default::default())),
        Compression::Zstd => {
            let mut encoder = zstd::stream::read::Encoder::with_buffer(block, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            Box::new(encoder)
        }
        // The level whose dictionary is the size of a block.
        Compression::Xz => Box::new(liblzma::bufread::XzEncoder::new(block, 2)),
        Compression::Bzip2 => Box::new(bzip2::bufread::BzEncoder::new(block, bzip2::Compression::best())),
        Compression::Lz4 | Compression::S2 => return Err(io::ErrorKind::Unsupported.into()),
    };
    let mut member = Vec::with_capacity(block.len() / 4);
    encoder.read_to_end(&mut member).map(|_| member)
}

pub struct Compressor {
    codec: Compression,
    /// The block being filled, until the end.
    open: Mutex<Option<Vec<u8>>>,
    full: Relay<Vec<u8>>,
}

impl Compressor {
    pub fn new(codec: Compression) -> Self {
        Self { codec, open: Mutex::new(Some(Vec::new())), full: Relay::new() }
    }

    pub fn add(&self, mut bytes: &[u8]) {
        let Some(block) = &mut *lock(&self.open) else { return };
        while block.len() + bytes.len() > BLOCK {
            let (fits, rest) = bytes.split_at(BLOCK - block.len());
            block.extend_from_slice(fits);
            self.full.add(std::mem::replace(block, Vec::with_capacity(BLOCK)));
            bytes = rest;
        }
        block.extend_from_slice(bytes);
    }

    /// Closes the last block. Even an empty output is one member.
    pub fn end(&self) {
        lock(&self.open).take().into_iter().for_each(|block| self.full.add(block));
    }

    /// Compresses the closed blocks, and hands them to `write` in order.
    pub fn run(&self, write: impl Fn(&[u8]) -> Result<()>) -> Result<()> {
        self.full.run(|block| compress(self.codec, &block), |member| write(&member?))
    }
}
