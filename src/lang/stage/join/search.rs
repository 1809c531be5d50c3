//! Looking keys up in an [`Index`].
//!
//! A search gives each document once and in the order of its collection, and does little work ahead of the next. So
//! it takes no memory for a common key, and a `$limit` stops it early. It keeps a heap of fronts: places where matches
//! may lie, each with a position that none of them comes before.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use anyhow::Result;

use super::index::{Found, Index, Key};
use super::ranges::TreeSlot;
use crate::exec::Record;

/// Up to this many bytes of records, trying each beats a descent of the tree.
const SHORT: u64 = 1024;

pub struct Search<'i, 'k> {
    index: &'i Index,
    keys: &'k [Key<'k>],
    /// The front of the only key, which so needs no heap.
    only: Option<Front>,
    fronts: BinaryHeap<Reverse<Front>>,
    /// The position of the last document given.
    given: Option<u64>,
    /// For records on disk.
    buffer: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Front {
    position: u64,
    key: usize,
    /// The records that it is about.
    start: u64,
    end: u64,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// The matches come in the order of their positions.
    InOrder,
    Unordered,
    /// They are among the records below this node.
    Below(TreeSlot),
}

impl<'i, 'k> Search<'i, 'k> {
    #[inline(always)]
    pub fn new(index: &'i Index, keys: &'k [Key<'k>]) -> Self {
        let front = |at: usize| {
            let (key, Range { start, end }) = (&keys[at], index.stretch(&keys[at]));
            let kind = match &index.ranges {
                _ if key.limits.is_empty() && key.hash.is_some() => Kind::InOrder,
                Some(ranges) if key.hash.is_some() && end - start > SHORT => Kind::Below(ranges.root()),
                _ => Kind::Unordered,
            };
            Front { position: 0, key: at, start, end, kind }
        };
        let (only, fronts) = match keys {
            [_] => (Some(front(0)), BinaryHeap::new()),
            _ => (None, (0..keys.len()).map(front).filter(|front| front.start < front.end).map(Reverse).collect()),
        };
        Self { index, keys, only, fronts, given: None, buffer: Vec::new() }
    }

    /// A position that no match still to come lies before. None if the search is over.
    #[inline(always)]
    fn next_position(&self) -> Option<u64> {
        self.only.as_ref().or(self.fronts.peek().map(|front| &front.0)).map(|front| front.position)
    }

    #[inline(always)]
    pub fn all(mut self, take: impl FnMut(Found<'i, '_>) -> Result<()>) -> Result<()> {
        self.up_to(u64::MAX, take)
    }

    /// Gives `take` the matches whose positions are `last` at most.
    #[inline(always)]
    pub fn up_to(&mut self, last: u64, mut take: impl FnMut(Found<'i, '_>) -> Result<()>) -> Result<()> {
        while self.next_position().is_some_and(|position| position <= last)
            && let Some(front) = self.only.take().or_else(|| self.fronts.pop().map(|front| front.0))
        {
            if front.kind != Kind::InOrder {
                self.open(front)?;
                continue;
            }
            let last = self.next_position().map_or(last, |next| next.min(last));
            let Self { index, keys, fronts, given, buffer, .. } = self;
            index.each_match(
                &keys[front.key],
                front.start..front.end,
                buffer,
                #[inline(always)]
                |start, record| {
                    let position = record.position();
                    if position > last {
                        fronts.push(Reverse(Front { position, start, ..front }));
                    } else if given.replace(position) != Some(position) {
                        index.with_document(start, record, &mut take)?;
                    }
                    Ok(position <= last)
                },
            )?;
        }
        Ok(())
    }

    /// Replaces a front by closer ones.
    #[inline(never)]
    fn open(&mut self, front: Front) -> Result<()> {
        let Self { index, keys, fronts, buffer, .. } = self;
        let key = &keys[front.key];
        let (Kind::Below(place), Some(ranges)) = (front.kind, &index.ranges) else {
            return index.each_match(key, front.start..front.end, buffer, |start, record: Record| {
                let (position, end) = (record.position(), start + record.bytes.len() as u64);
                fronts.push(Reverse(Front { position, start, end, kind: Kind::InOrder, ..front }));
                Ok(true)
            });
        };
        for (place, summary) in ranges.below(place) {
            let (start, end) = (front.start.max(summary.stretch.start), front.end.min(summary.stretch.end));
            if start < end && summary.may_reach(key.limits) {
                let kind = if place.level == 0 { Kind::Unordered } else { Kind::Below(place) };
                fronts.push(Reverse(Front { position: summary.first, start, end, kind, ..front }));
            }
        }
        Ok(())
    }
}
