//! Reading the documents of one chunk, in either format, and saying where the damaged ones are.

use std::ops::Range;

use anyhow::{Error, Result};

use super::json::{self, Context};
use super::leaders::Leaders;
use super::sift::Stretch;
use super::vector::{HAS_WIDE, Narrow, Wide, Window, prefetch_at};
use super::{Source, bson};
use crate::error::{Enough, message};
use crate::exec::{Emit, Env, lock};
use crate::expr::Row;
use crate::input::Format;
use crate::plan::Needs;
use crate::value::{Arena, Document};

/// How many skipped documents are named.
const MOST_NAMED: usize = 10;

/// How far ahead of the scan memory is asked for. The processor's own prefetcher stops at each page's end.
const LOOK_AHEAD: usize = 2048;

/// How many documents are decoded before they go down the pipeline, unless they fill so many bytes first.
const BATCH: usize = 24;
const BATCH_SIZE: usize = 12 << 10;

/// The documents that begin in `range`.
pub struct Chunk<'a> {
    pub bytes: &'a [u8],
    pub range: Range<usize>,
    pub context: Context,
    /// The context in which the next chunk starts, or none at the end of the input.
    pub next: Option<Context>,
    /// What came before `bytes`.
    pub bytes_before: usize,
    pub lines_before: usize,
}

/// What a task has read. It counts only if the task's claim holds.
#[derive(Default)]
pub struct Tally {
    documents: usize,
    bytes: usize,
    skipped: usize,
    named: Vec<String>,
}

impl Tally {
    pub fn report(self, env: Env) {
        let stats = &env.runtime.stats;
        stats.documents_read.add(self.documents);
        stats.bytes_read.add(self.bytes);
        stats.documents_skipped.add(self.skipped);
        let mut named = lock(&stats.skipped);
        let room = MOST_NAMED.saturating_sub(named.len());
        named.extend(self.named.into_iter().take(room));
    }
}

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

/// The state of one task.
pub struct Scanner<'s, 'p> {
    visitor: Visitor<'s, 'p>,
    decoders: ByFormat<'p>,
}

enum ByFormat<'p> {
    Bson(Decoders<bson::Pruner<'p>>),
    Text(Box<Decoders<json::Parser<'p>>>),
}

struct Decoders<D> {
    whole_plan: D,
    /// For deciding whether a document is wanted, if that needs less.
    sieve: Option<D>,
}

impl<'p, D: Decoder<'p>> Decoders<D> {
    fn new(source: &Source<'p>) -> Self {
        let reading = source.reading;
        let sieve = reading.deciding.as_ref().filter(|needs| !needs.covers(&reading.needs));
        Self { whole_plan: D::new(&reading.needs), sieve: sieve.map(D::new) }
    }
}

impl<'s, 'p> Scanner<'s, 'p> {
    pub fn new(source: &'s Source<'p>, tally: &'s mut Tally) -> Self {
        let decoders = match source.format {
            Format::Bson => ByFormat::Bson(Decoders::new(source)),
            Format::Text => ByFormat::Text(Box::new(Decoders::new(source))),
        };
        // Sieving first decodes a passing document twice, which pays only if it spares enough work on the others.
        let sieves_below = if source.reading.needs.is_whole() { 2 } else { 8 };
        let leaders = source.reading.lead.as_ref().map(Leaders::new);
        Self { visitor: Visitor { source, tally, arena: Arena::new(), leaders, passed: 0, sieves_below }, decoders }
    }

    /// Gives the offset at which the last document ended, which in BSON may be past the range.
    pub fn scan(&mut self, chunk: &Chunk, emit: Emit) -> Result<usize> {
        let end = match (&mut self.decoders, *HAS_WIDE) {
            (ByFormat::Bson(decoders), true) => self.visitor.scan_bson::<Wide>(decoders, chunk, emit),
            (ByFormat::Bson(decoders), false) => self.visitor.scan_bson::<Narrow>(decoders, chunk, emit),
            (ByFormat::Text(decoders), true) => self.visitor.scan_text::<Wide>(decoders, chunk, emit),
            (ByFormat::Text(decoders), false) => self.visitor.scan_text::<Narrow>(decoders, chunk, emit),
        }?;
        self.visitor.tally.bytes += end - chunk.range.start;
        Ok(end)
    }

    /// Reads the sound ones of `stretches`, which lie in the bytes of `chunk`, and notes the others.
    pub fn scan_sifted(&mut self, mut chunk: Chunk, stretches: Vec<Stretch>, emit: Emit) -> Result<()> {
        let bytes = self.visitor.tally.bytes + chunk.range.len();
        for stretch in stretches {
            match stretch {
                Stretch::Sound(range) => {
                    chunk.range = range;
                    self.scan(&chunk, emit)?;
                }
                Stretch::Damaged(at, error) => self.visitor.recover(Fault::Damage(error), &chunk, at)?,
            }
        }
        self.visitor.tally.bytes = bytes;
        Ok(())
    }
}

struct Visitor<'s, 'p> {
    source: &'s Source<'p>,
    tally: &'s mut Tally,
    arena: Arena,
    leaders: Option<Leaders<'p>>,
    /// How many documents have passed the sieve.
    passed: usize,
    /// The sieve goes first while fewer than one document in this many passes.
    sieves_below: usize,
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

enum Fault {
    Damage(Error),
    Pipeline(Error),
}

impl<'p> Visitor<'_, 'p> {
    #[inline(never)]
    fn scan_bson<W: Window>(
        &mut self,
        decoders: &mut Decoders<bson::Pruner<'p>>,
        chunk: &Chunk,
        emit: Emit,
    ) -> Result<usize> {
        let (bytes, mut at) = (chunk.bytes, chunk.range.start);
        let mut next = |at: &mut usize| Ok(*at < chunk.range.end);
        while let Err(fault) = self.visit::<W>(decoders, (bytes, bytes.len()), &mut at, &mut next, emit) {
            self.recover(fault, chunk, at)?;
            at += bson::framed(bytes, at).map_or(bytes.len() - at, <[u8]>::len);
        }
        Ok(at)
    }

    #[inline(never)]
    fn scan_text<W: Window>(
        &mut self,
        decoders: &mut Decoders<json::Parser<'p>>,
        chunk: &Chunk,
        emit: Emit,
    ) -> Result<usize> {
        let (text, mut at, mut context) = (&chunk.bytes[..chunk.range.end], chunk.range.start, chunk.context);
        while let Err(fault) = self.visit::<W>(
            decoders,
            (chunk.bytes, text.len()),
            &mut at,
            &mut |at| json::next_document(text, at, &mut context),
            emit,
        ) {
            self.recover(fault, chunk, at)?;
            // The syntax has been sifted, so the fault lies in the value of a wrapper.
            at = json::end_of_document(text, at)?;
        }
        if context != chunk.next.unwrap_or(Context::Outside) {
            self.recover(Fault::Damage(json::unclosed()), chunk, text.trim_ascii_end().len())?;
        }
        Ok(at)
    }

    /// Sends the documents that `next` finds before `end` down the pipeline, if they pass the sieve. After a fault,
    /// `at` is the start of the document to blame.
    #[inline(always)]
    fn visit<W: Window>(
        &mut self,
        decoders: &mut Decoders<impl Decoder<'p>>,
        (bytes, end): (&[u8], usize),
        at: &mut usize,
        next: &mut impl FnMut(&mut usize) -> Result<bool>,
        emit: Emit,
    ) -> Result<(), Fault> {
        let Self { source, tally, arena, leaders, passed, sieves_below } = self;
        let (reading, bindings) = (source.reading, source.env.bindings);
        let (mut starts, mut has_more, takes_all) = ([0; BATCH], true, reading.deciding.is_none());
        while has_more {
            arena.reset();
            let (arena, batch_end) = (&*arena, *at + BATCH_SIZE);
            let (mut batch, mut count, mut read) = ([Document::EMPTY; BATCH], 0, 0);
            let (decoder, mut again) = match &mut decoders.sieve {
                Some(sieve) if *passed * *sieves_below <= tally.documents => (sieve, Some(&mut decoders.whole_plan)),
                _ => (&mut decoders.whole_plan, None),
            };
            let mut admit = |document, within| {
                let row = Row::new(document, arena, bindings);
                if !reading.sieve.as_ref().map_or(Ok(true), |sieve| sieve.passes(&row)).map_err(Fault::Pipeline)?
                    || leaders.as_mut().is_some_and(|leaders| !leaders.admits(document))
                {
                    return Ok(None);
                }
                let whole = again.as_mut().map_or(Ok(document), |it| decode_again::<W>(*it, bytes, within, arena))?;
                leaders.iter_mut().for_each(Leaders::confirm);
                Ok(Some(whole))
            };
            let mut decode = || {
                while count < BATCH && *at < batch_end {
                    if !next(at).map_err(Fault::Damage)? {
                        return Ok(false);
                    }
                    let (document, after) = decoder.decode::<W>(bytes, *at..end, arena).map_err(Fault::Damage)?;
                    prefetch_at(bytes, after + LOOK_AHEAD, 2);
                    if after - *at > 128 {
                        prefetch_at(bytes, after + LOOK_AHEAD + 128, 8);
                    }
                    read += 1;
                    if let Some(document) = if takes_all { Some(document) } else { admit(document, *at..end)? } {
                        (batch[count], starts[count]) = (document, *at);
                        count += 1;
                    }
                    *at = after;
                }
                Ok(true)
            };
            let decoded = decode();
            (tally.documents, *passed) = (tally.documents + read, *passed + count);
            reading.scout.iter().for_each(|scout| scout(&batch[..count]));
            let mut row = Row::new(Document::EMPTY, arena, bindings);
            for (document, start) in batch[..count].iter().zip(&starts) {
                row.document = *document;
                emit(&row).inspect_err(|_| *at = *start).map_err(Fault::Pipeline)?;
            }
            has_more = decoded?;
        }
        Ok(())
    }

    /// Counts the document at `at` as skipped, or gives the error with its place.
    #[cold]
    fn recover(&mut self, fault: Fault, chunk: &Chunk, at: usize) -> Result<()> {
        let error = match fault {
            Fault::Pipeline(error) if error.is::<Enough>() => return Err(error),
            Fault::Pipeline(error) => return Err(error.context(self.place(chunk, at, at))),
            Fault::Damage(error) => error,
        };
        let placed = |error: Error| {
            let spot = error.downcast_ref::<json::Spot>().map_or(at, |spot| spot.0);
            error.context(self.place(chunk, at, spot))
        };
        if !self.source.env.runtime.options.skip_invalid {
            return Err(placed(error));
        }
        // Finding a line's number reads all that is before it, so it is done only for those that will be named.
        if self.tally.named.len() < MOST_NAMED
            && self.source.env.runtime.stats.documents_skipped.get() < MOST_NAMED as u64
        {
            let named = message(&placed(error));
            self.tally.named.push(named);
        }
        self.tally.skipped += 1;
        Ok(())
    }

    /// The place of the document at `start`, whose fault shows at `spot`.
    fn place(&self, chunk: &Chunk, start: usize, spot: usize) -> String {
        let (name, offset) = (self.source.origin.name(), chunk.bytes_before + start);
        if self.source.format == Format::Bson {
            return format!("{name}, document at byte {offset}");
        }
        let lines = |range: Range<usize>| memchr::memchr_iter(b'\n', &chunk.bytes[range]).count();
        let line = self.source.unread_lines() + chunk.lines_before + lines(0..start) + 1;
        let line_start = memchr::memrchr(b'\n', &chunk.bytes[..spot]).map(|newline| newline + 1);
        match (lines(start..spot), line_start.or((chunk.bytes_before == 0).then_some(0))) {
            (0, Some(line_start)) if line_start == start && spot == start => format!("{name}, line {line}"),
            (0, Some(line_start)) if start - line_start < 100 => {
                format!("{name}, line {line}, column {}", spot - line_start + 1)
            }
            (0, _) => format!("{name}, line {line}, byte {}", chunk.bytes_before + spot),
            (more, _) => format!("{name}, line {line} (the fault shows on line {})", line + more),
        }
    }
}
