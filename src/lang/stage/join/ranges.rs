//! Finding the records of an index that lie in some ranges, without a look at most of the others.
//!
//! Each comparison of a join is one limit: a sort key, inverted for "less than", so that a record matches if each of
//! its limits reaches that of the look-up. A tree over the records knows the highest of each limit below each node.
//! Records of one hash are sorted by their first limit. So the tree finds a value between two bounds, and also the
//! intervals that hold a point, in logarithmic time for each match.

use std::ops::Range;

use smallvec::SmallVec;

use crate::exec::Held;
use crate::value::{Collation, Value, key};

const FAN_OUT: usize = 8;

/// Appends a limit, and then its size. With `is_past`, only a greater one reaches it.
pub fn write_limit(value: &Value, descending: bool, is_past: bool, collation: Collation, out: &mut Vec<u8>) {
    let start = out.len();
    key::write_directed(value, descending, collation, out);
    // No key is a prefix of another, so none lies between this one and itself with a zero.
    out.extend(is_past.then_some(0));
    out.extend_from_slice(&((out.len() - start) as u32).to_le_bytes());
}

/// What [`write_limit`] wrote, from the last to the first.
#[inline]
fn each_limit(mut limits: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (rest, size) = limits.split_last_chunk()?;
        let limit;
        (limits, limit) = rest.split_at(rest.len() - u32::from_le_bytes(*size) as usize);
        Some(limit)
    })
}

/// Whether a record with `limits` matches a look-up.
#[inline]
pub fn reaches(limits: &[u8], wanted: &[u8]) -> bool {
    each_limit(wanted).zip(each_limit(limits)).all(|(wanted, limit)| limit >= wanted)
}

/// What is known of some consecutive records.
#[derive(Clone)]
pub struct Summary {
    pub stretch: Range<u64>,
    /// The least of their positions.
    pub first: u64,
    highest: SmallVec<[SmallVec<[u8; 16]>; 2]>,
}

impl Summary {
    pub fn may_reach(&self, wanted: &[u8]) -> bool {
        each_limit(wanted).zip(&self.highest).all(|(wanted, highest)| **highest >= *wanted)
    }

    fn extend<'l>(&mut self, end: u64, first: u64, limits: impl Iterator<Item = &'l [u8]>) {
        (self.stretch.end, self.first) = (end, self.first.min(first));
        for (at, limit) in limits.enumerate() {
            match self.highest.get_mut(at) {
                None => self.highest.push(SmallVec::from_slice(limit)),
                Some(highest) if **highest < *limit => *highest = SmallVec::from_slice(limit),
                Some(_) => {}
            }
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.highest.iter().map(|limit| limit.len()).sum::<usize>()
    }

    /// One for each `count` of `parts`.
    fn merged(parts: &[Self], count: usize) -> Vec<Self> {
        let merge = |mut whole: Self, part: &Self| {
            whole.extend(part.stretch.end, part.first, part.highest.iter().map(|limit| &limit[..]));
            whole
        };
        parts.chunks(count).map(|parts| parts[1..].iter().fold(parts[0].clone(), merge)).collect()
    }
}

/// A place in the tree. The leaves are level zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TreeSlot {
    pub level: usize,
    at: usize,
}

pub struct Ranges {
    levels: Vec<Vec<Summary>>,
    /// How many records a leaf takes, and how many more fit in the last.
    per_leaf: usize,
    room: usize,
    /// The bytes that the leaves may take. Past that, they stand for twice as many records.
    allowance: usize,
    held: Held,
}

impl Ranges {
    pub fn new(allowance: usize, held: Held) -> Self {
        Self { levels: vec![Vec::new()], per_leaf: 8, room: 0, allowance, held }
    }

    /// Takes in the record at `stretch`, which follows the last.
    pub fn add(&mut self, stretch: Range<u64>, position: u64, limits: &[u8]) {
        let leaves = &mut self.levels[0];
        if self.room == 0 {
            self.held.set(self.held.bytes() + leaves.last().map_or(0, Summary::size));
            if self.held.bytes() > self.allowance && leaves.len() > FAN_OUT {
                (*leaves, self.per_leaf) = (Summary::merged(leaves, 2), 2 * self.per_leaf);
                self.held.set(leaves.iter().map(Summary::size).sum());
            }
            leaves.push(Summary { stretch: stretch.clone(), first: position, highest: SmallVec::new() });
            self.room = self.per_leaf;
        }
        self.room -= 1;
        leaves.last_mut().into_iter().for_each(|leaf| leaf.extend(stretch.end, position, each_limit(limits)));
    }

    /// Builds the levels above the leaves.
    pub fn finish(&mut self) {
        while let Some(level) = self.levels.last().filter(|level| level.len() > FAN_OUT) {
            self.levels.push(Summary::merged(level, FAN_OUT));
        }
    }

    /// The place above the top level.
    pub fn root(&self) -> TreeSlot {
        TreeSlot { level: self.levels.len(), at: 0 }
    }

    /// The nodes below one that is no leaf.
    pub fn below(&self, TreeSlot { level, at }: TreeSlot) -> impl Iterator<Item = (TreeSlot, &Summary)> {
        let nodes = self.levels[level - 1].iter().enumerate().skip(at * FAN_OUT).take(FAN_OUT);
        nodes.map(move |(at, summary)| (TreeSlot { level: level - 1, at }, summary))
    }
}
