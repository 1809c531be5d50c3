//! Keyed records, back to back: the form of data in sorts, between the halves of a group, and in spill files.

use anyhow::{Result, ensure};

use crate::value::bson;

/// The lengths of the key and of the payload.
pub const HEADER: usize = 8;
const POSITION: usize = 8;

#[derive(Default)]
pub struct Records {
    pub bytes: Vec<u8>,
}

/// What a function that writes part of a record returns: nothing, or a result if it can fail.
pub trait Written {
    fn outcome(self) -> Result<()>;
}

impl Written for () {
    fn outcome(self) -> Result<()> {
        Ok(())
    }
}

impl Written for Result<()> {
    fn outcome(self) -> Result<()> {
        self
    }
}

impl Records {
    /// For about `size` bytes. Growing would copy them, and touch twice the memory.
    pub fn with_room_for(size: usize) -> Self {
        Self { bytes: Vec::with_capacity(size + size / 8) }
    }

    /// Appends a record whose key and payload the two functions append to the buffer.
    #[inline(always)]
    pub fn push<K: Written, P: Written>(
        &mut self,
        position: u64,
        write_key: impl FnOnce(&mut Vec<u8>) -> K,
        write_payload: impl FnOnce(&mut Vec<u8>) -> P,
    ) -> Result<()> {
        let (start, out) = (self.bytes.len(), &mut self.bytes);
        out.extend_from_slice(&[0; HEADER]);
        let write = || {
            write_key(out).outcome()?;
            out.extend_from_slice(&position.to_be_bytes());
            let middle = out.len();
            write_payload(out).outcome()?;
            ensure!(out.len() - start <= i32::MAX as usize, "a document is larger than the 2 GiB that BSON can hold");
            let lengths = (middle - start - HEADER) as u64 | ((out.len() - middle) as u64) << 32;
            out[start..start + HEADER].copy_from_slice(&lengths.to_le_bytes());
            Ok(())
        };
        let outcome = write().inspect_err(|_| self.bytes.truncate(start));
        // With a buffer per partition there are too many streams of writes for the processor to follow.
        crate::base::vector::prefetch_at(&self.bytes, self.bytes.len() + 64, 2);
        outcome
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        Record::all_in(&self.bytes)
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The whole record.
    pub bytes: &'a [u8],
    /// The key, then the position, so that no two are equal and ties keep their order.
    pub order: &'a [u8],
}

impl<'a> Record<'a> {
    /// The lengths of the order and of the whole, for the record with which `bytes` begins.
    #[inline]
    pub fn lengths(bytes: &[u8]) -> Option<(usize, usize)> {
        let (order, payload) = (bson::length(bytes)?, bson::length(bytes.get(4..)?)?);
        Some((order, HEADER + order + payload))
    }

    /// The record with which `bytes` begins, if it is all there.
    #[inline]
    pub fn first_in(bytes: &'a [u8]) -> Option<Self> {
        let (order, whole) = Self::lengths(bytes)?;
        let bytes = bytes.get(..whole)?;
        Some(Self { bytes, order: &bytes[HEADER..HEADER + order] })
    }

    #[inline]
    pub fn all_in(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::first_in(bytes).inspect(|record| bytes = &bytes[record.bytes.len()..]))
    }

    #[inline]
    pub fn key(self) -> &'a [u8] {
        &self.order[..self.order.len() - POSITION]
    }

    #[inline]
    pub fn position(self) -> u64 {
        self.order.last_chunk().map_or(0, |position| u64::from_be_bytes(*position))
    }

    #[inline]
    pub fn payload(self) -> &'a [u8] {
        &self.bytes[HEADER + self.order.len()..]
    }
}
