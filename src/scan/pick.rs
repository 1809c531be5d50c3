//! Decoding the documents that the plan wants, and as little as possible of the others.

use std::ops::Range;

use anyhow::{Error, Result};

use super::Reading;
use super::top::Leaders;
use crate::base::vector::{Window, prefetch_at};
use crate::value::{Arena, Batch, Bindings, Document, Needs, Row};

/// How far ahead of the scan memory is asked for. The processor's own prefetcher stops at each page's end.
const LOOK_AHEAD: usize = 2048;

/// The input at which a batch is full, however few its documents.
const BATCH_SIZE: usize = 32 << 10;

/// Decodes what some [`Needs`] ask for.
pub trait Decoder<'p> {
    fn new(needs: &'p Needs) -> Self;

    /// The document with which `within` starts, and where it ends. The bytes past `within` may be looked at.
    fn decode<'a, W: Window>(
        &mut self,
        bytes: &'a [u8],
        within: Range<usize>,
        arena: &'a Arena,
    ) -> Result<(Document<'a>, usize)>;
}

pub enum Fault {
    Damage(Error),
    Pipeline(Error),
}

/// Some wanted documents, and where each starts.
pub struct Picked<'a> {
    pub row: Row<'a>,
    documents: [Document<'a>; Batch::MOST],
    pub starts: [usize; Batch::MOST],
    count: usize,
}

impl<'a> Picked<'a> {
    #[inline(always)]
    pub fn new(arena: &'a Arena, bindings: Bindings<'a>) -> Self {
        let row = Row::new(Document::EMPTY, arena, bindings);
        Self { row, documents: [Document::EMPTY; Batch::MOST], starts: [0; Batch::MOST], count: 0 }
    }

    pub fn documents(&self) -> &[Document<'a>] {
        &self.documents[..self.count]
    }
}

pub struct Picker<'p, D> {
    reading: &'p Reading,
    decoder: D,
    /// For deciding whether a document is wanted, if that needs less.
    decider: Option<D>,
    leaders: Option<Leaders<'p>>,
    /// How many documents have been read, and how many of them were wanted.
    pub read: usize,
    wanted: usize,
}

impl<'p, D: Decoder<'p>> Picker<'p, D> {
    pub fn new(reading: &'p Reading) -> Self {
        let decider = reading.deciding.as_ref().filter(|needs| !needs.covers(&reading.needs)).map(D::new);
        let leaders = reading.top.as_ref().map(Leaders::new);
        Self { reading, decoder: D::new(&reading.needs), decider, leaders, read: 0, wanted: 0 }
    }

    /// Reads the documents that `next` finds from `at` on, until `batch` is full. Returns whether there may be more.
    #[inline(always)]
    pub fn fill<'a, W: Window>(
        &mut self,
        batch: &mut Picked<'a>,
        (bytes, end): (&'a [u8], usize),
        at: &mut usize,
        next: &mut impl FnMut(&mut usize) -> Result<bool>,
    ) -> Result<bool, Fault> {
        let Self { reading, decoder, decider, leaders, read, wanted } = self;
        // Deciding first decodes a wanted document twice, which pays only if they are rare.
        let are_rare = *wanted * (if reading.needs.is_whole() { 2 } else { 8 }) <= *read;
        let (first, mut second) = match decider {
            Some(decider) if are_rare => (decider, Some(decoder)),
            _ => (decoder, None),
        };
        let (arena, batch_end) = (batch.row.arena, *at + BATCH_SIZE);
        while batch.count < Batch::MOST && *at < batch_end {
            if !next(at).map_err(Fault::Damage)? {
                return Ok(false);
            }
            let (mut document, after) = first.decode::<W>(bytes, *at..end, arena).map_err(Fault::Damage)?;
            prefetch_at(bytes, after + LOOK_AHEAD, 2);
            if after - *at > 128 {
                prefetch_at(bytes, after + LOOK_AHEAD + 128, 8);
            }
            *read += 1;
            if reading.deciding.is_none() || is_wanted(&batch.row.with_document(document), reading, leaders)? {
                if let Some(second) = &mut second {
                    document = decode_again::<W>(*second, bytes, *at..end, arena)?;
                }
                leaders.iter_mut().for_each(Leaders::confirm);
                (batch.documents[batch.count], batch.starts[batch.count]) = (document, *at);
                (batch.count, *wanted) = (batch.count + 1, *wanted + 1);
            }
            *at = after;
        }
        Ok(true)
    }
}

#[inline(always)]
fn is_wanted(row: &Row, reading: &Reading, leaders: &mut Option<Leaders>) -> Result<bool, Fault> {
    let passes = reading.filter.as_ref().map_or(Ok(true), |filter| filter(row)).map_err(Fault::Pipeline)?;
    Ok(passes && leaders.as_mut().is_none_or(|leaders| leaders.admits(row.document)))
}

/// Out of line, so that the scan's loop holds one copy of the decoder.
#[inline(never)]
fn decode_again<'a, 'p, W: Window>(
    decoder: &mut impl Decoder<'p>,
    bytes: &'a [u8],
    within: Range<usize>,
    arena: &'a Arena,
) -> Result<Document<'a>, Fault> {
    Ok(decoder.decode::<W>(bytes, within, arena).map_err(Fault::Damage)?.0)
}
