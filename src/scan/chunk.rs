//! Reading the documents of one chunk, in either format, and saying where the damaged ones are.

use std::ops::Range;

use anyhow::{Error, Result};

use super::json::{self, Context};
use super::pick::{Decoder, Fault, Picked, Picker};
use super::sift::Stretch;
use super::{FeedScan, bson};
use crate::base::error::{Enough, message};
use crate::base::vector::{Vectored, Window, with_widest};
use crate::exec::{Env, Stats};
use crate::input::Format;
use crate::value::{Arena, Batch, Pass};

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

/// What a task has read. It counts only if the task's guess holds.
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
        stats.name_skipped(self.named);
    }
}

/// The state of one task.
pub struct Scanner<'s, 'p> {
    visitor: Visitor<'s, 'p>,
    picker: ByFormat<'p>,
}

enum ByFormat<'p> {
    Bson(Box<Picker<'p, bson::Pruner<'p>>>),
    Text(Box<Picker<'p, json::Parser<'p>>>),
}

struct Scan<'x, 's, 'p>(&'x mut Scanner<'s, 'p>, &'x Chunk<'x>, Pass<'x>);

impl Vectored for Scan<'_, '_, '_> {
    type Output = Result<usize>;

    fn run<W: Window>(self) -> Result<usize> {
        let Self(Scanner { visitor, picker }, chunk, pass) = self;
        match picker {
            ByFormat::Bson(picker) => visitor.scan_bson::<W>(picker, chunk, pass),
            ByFormat::Text(picker) => visitor.scan_text::<W>(picker, chunk, pass),
        }
    }
}

impl<'s, 'p> Scanner<'s, 'p> {
    pub fn new(source: &'s FeedScan<'p>, tally: &'s mut Tally) -> Self {
        let picker = match source.format {
            Format::Bson => ByFormat::Bson(Box::new(Picker::new(source.reading))),
            Format::Text => ByFormat::Text(Box::new(Picker::new(source.reading))),
        };
        Self { visitor: Visitor { source, tally, arena: Arena::new(), context: Context::Outside }, picker }
    }

    /// Gives the offset at which the last document ended, which may be past the range if its end is a guess.
    pub fn scan(&mut self, chunk: &Chunk, pass: Pass) -> Result<usize> {
        let end = with_widest(Scan(self, chunk, pass))?;
        self.visitor.tally.bytes += end - chunk.range.start;
        Ok(end)
    }

    /// The context in which the last scan ended.
    pub fn context(&self) -> Context {
        self.visitor.context
    }

    /// Reads the sound ones of `stretches`, which lie in the bytes of `chunk`, and notes the others.
    pub fn scan_sifted(&mut self, mut chunk: Chunk, stretches: Vec<Stretch>, pass: Pass) -> Result<()> {
        let bytes = self.visitor.tally.bytes + chunk.range.len();
        for stretch in stretches {
            match stretch {
                Stretch::Sound(range) => {
                    chunk.range = range;
                    self.scan(&chunk, pass)?;
                }
                Stretch::Damaged(at, error) => self.visitor.recover(Fault::Damage(error), &chunk, at)?,
            }
        }
        self.visitor.tally.bytes = bytes;
        Ok(())
    }
}

struct Visitor<'s, 'p> {
    source: &'s FeedScan<'p>,
    tally: &'s mut Tally,
    arena: Arena,
    context: Context,
}

impl<'p> Visitor<'_, 'p> {
    #[inline(never)]
    fn scan_bson<W: Window>(
        &mut self,
        picker: &mut Picker<'p, bson::Pruner<'p>>,
        chunk: &Chunk,
        pass: Pass,
    ) -> Result<usize> {
        let (bytes, mut at) = (chunk.bytes, chunk.range.start);
        let mut next = |at: &mut usize| Ok(*at < chunk.range.end);
        while let Err(fault) = self.visit::<W>(picker, (bytes, bytes.len()), &mut at, &mut next, pass) {
            self.recover(fault, chunk, at)?;
            at += bson::framed(bytes, at).map_or(bytes.len() - at, <[u8]>::len);
        }
        Ok(at)
    }

    #[inline(never)]
    fn scan_text<W: Window>(
        &mut self,
        picker: &mut Picker<'p, json::Parser<'p>>,
        chunk: &Chunk,
        pass: Pass,
    ) -> Result<usize> {
        let is_guess = chunk.next == Some(Context::Guessed);
        let (text, stop) =
            if is_guess { (chunk.bytes, chunk.range.end) } else { (&chunk.bytes[..chunk.range.end], usize::MAX) };
        let mut context = if chunk.context == Context::Guessed { Context::AfterItem } else { chunk.context };
        let mut at = chunk.range.start;
        while let Err(fault) = self.visit::<W>(
            picker,
            (chunk.bytes, text.len()),
            &mut at,
            &mut |at| if *at < stop { json::next_document(text, at, &mut context) } else { Ok(false) },
            pass,
        ) {
            self.recover(fault, chunk, at)?;
            // The syntax has been sifted, so the fault lies in the value of a wrapper.
            at = json::end_of_document(text, at)?;
        }
        self.context = context;
        if !is_guess && context != chunk.next.unwrap_or(Context::Outside) {
            self.recover(Fault::Damage(json::unclosed()), chunk, text.trim_ascii_end().len())?;
        }
        Ok(at)
    }

    /// Sends the wanted documents that `next` finds before `end` down the pipeline, a batch at a time. After a fault,
    /// `at` is the start of the document to blame.
    #[inline(always)]
    fn visit<W: Window>(
        &mut self,
        picker: &mut Picker<'p, impl Decoder<'p>>,
        (bytes, end): (&[u8], usize),
        at: &mut usize,
        next: &mut impl FnMut(&mut usize) -> Result<bool>,
        pass: Pass,
    ) -> Result<(), Fault> {
        loop {
            self.arena.reset();
            let (mut batch, read_before) = (Picked::new(&self.arena, self.source.env.bindings), picker.read);
            let has_more = picker.fill::<W>(&mut batch, (bytes, end), at, next);
            self.tally.documents += picker.read - read_before;
            if let Err((failed, error)) = Batch::offer(batch.documents(), &batch.row, pass) {
                *at = batch.starts[failed];
                return Err(Fault::Pipeline(error));
            }
            if !has_more? {
                return Ok(());
            }
        }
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
        if self.tally.named.len() < Stats::MOST_NAMED
            && self.source.env.runtime.stats.documents_skipped.get() < Stats::MOST_NAMED as u64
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
