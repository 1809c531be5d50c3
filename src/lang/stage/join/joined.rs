//! The results of `$lookup` for one batch, passed on in batches that are bounded in number and in bytes.

use std::ops::Range;

use anyhow::{Error, Result};

use super::MOST_JOINED;
use crate::lang::stage::reshape::Unwind;
use crate::value::{Array, Batch, Document, Meter, Pass, Path, Row, Value, bson, with_scratch};

/// How many bytes may wait, beside the array of one document.
const ROOM: usize = 256 << 10;

/// Where the documents that are joined go.
pub struct Target {
    pub path: Path,
    /// A following `$unwind` of the path, so that no array is built.
    pub unwind: Option<Unwind>,
}

enum Item<'a> {
    Lasting(Document<'a>),
    Copied(Range<usize>),
}

/// A result that has not been built yet.
struct Waiting {
    /// The place of its outer document.
    origin: usize,
    items: Range<usize>,
    /// How many results that document gave before it.
    number: i64,
}

pub struct Joined<'a, 'p> {
    target: &'a Target,
    outer: &'a [Document<'a>],
    shared: Row<'a>,
    pass: Pass<'p>,
    waiting: Vec<Waiting>,
    items: Vec<Item<'a>>,
    copies: Vec<u8>,
    /// The outer document that is being joined, or the one to blame after a failure.
    origin: usize,
    /// How many documents it has joined, and their size.
    count: usize,
    size: Meter,
}

impl<'a, 'p> Joined<'a, 'p> {
    pub fn new(target: &'a Target, batch: &Batch<'a>, pass: Pass<'p>) -> Self {
        let shared = Row { position: batch.shared.position.filter(|_| target.unwind.is_none()), ..batch.shared };
        let (waiting, items) = (Vec::with_capacity(batch.len()), Vec::with_capacity(batch.len()));
        let (outer, copies, size) = (batch.documents, Vec::new(), Meter::up_to(MOST_JOINED));
        Self { target, outer, shared, pass, waiting, items, copies, origin: 0, count: 0, size }
    }

    /// Joins `document` to the current outer one. It is copied, unless it is also given as `lasting`.
    #[inline(always)]
    pub fn add(&mut self, document: Document, lasting: Option<Document<'a>>) -> Result<()> {
        if self.target.unwind.is_none() {
            self.size.add(document.into())?;
        }
        self.items.push(lasting.map_or_else(
            || {
                let start = self.copies.len();
                bson::write_document(document, &mut self.copies);
                Item::Copied(start..self.copies.len())
            },
            Item::Lasting,
        ));
        self.count += 1;
        if self.target.unwind.is_some() { self.give(1, self.count - 1) } else { Ok(()) }
    }

    /// Goes on to the next outer document.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        match &self.target.unwind {
            Some(unwind) if self.count > 0 || !unwind.preserve_empty => {}
            _ => self.give(self.count, 0)?,
        }
        (self.origin, self.count, self.size.bytes) = (self.origin + 1, 0, 0);
        Ok(())
    }

    /// Passes on what is left, which comes before a failure in `outcome`. An error comes with its document's place.
    pub fn finish(mut self, outcome: Result<()>) -> Result<(), (usize, Error)> {
        self.flush().and(outcome).map_err(|error| (self.origin, error))
    }

    /// Makes a result of the last `count` items.
    #[inline(always)]
    fn give(&mut self, count: usize, number: usize) -> Result<()> {
        let items = self.items.len() - count..self.items.len();
        self.waiting.push(Waiting { origin: self.origin, items, number: number as i64 });
        let size = self.copies.len() + self.items.len() * size_of::<Value>();
        if self.waiting.len() == Batch::MOST || size > ROOM { self.flush() } else { Ok(()) }
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<()> {
        let Self { target: Target { path, unwind }, outer, shared, pass, waiting, items, copies, .. } = self;
        let value_of = |item: &Item<'a>| match item {
            Item::Lasting(document) => Value::from(*document),
            Item::Copied(bytes) => Document::raw(&copies[bytes.clone()]).into(),
        };
        let outcome = with_scratch(|arena| {
            let results = arena.alloc_slice_fill_iter(waiting.iter().map(|result| {
                let (document, items) = (outer[result.origin], &items[result.items.clone()]);
                let Some(Unwind { index, .. }) = unwind else {
                    let array = Array::new(arena.alloc_slice_fill_iter(items.iter().map(value_of)));
                    return path.set(document, array.into(), arena);
                };
                let document = path.set(document, items.first().map(value_of).unwrap_or_default(), arena);
                let number = if items.is_empty() { Value::Null } else { Value::Long(result.number) };
                index.as_ref().map_or(document, |index| index.set(document, number, arena))
            }));
            Batch::offer(results, shared, *pass)
        });
        let outcome = outcome.map_err(|(at, error)| {
            self.origin = self.waiting[at].origin;
            error
        });
        self.waiting.clear();
        self.items.clear();
        self.copies.clear();
        outcome
    }
}
