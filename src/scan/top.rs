//! Turning documents away while reading, when only the first of a sort are wanted.

use crate::base::Shortlist;
use crate::value::{Document, SortKey};

/// A leading `$sort` with a limit.
pub struct Top {
    pub key: SortKey,
    pub limit: usize,
}

impl Top {
    /// With a larger limit, too few of a task's documents would be turned away.
    pub const MOST: u64 = 500;

    /// So many keys are held while an index is searched for the blocks that matter.
    pub const MOST_BY_INDEX: u64 = 10_000;
}

/// How the best keys of one task begin. Tasks share nothing, so what is decoded never depends on timing.
pub struct Leaders<'p> {
    by: &'p SortKey,
    starts: Shortlist<u128>,
    key: Vec<u8>,
    /// For the document last admitted.
    candidate: Option<u128>,
}

impl<'p> Leaders<'p> {
    pub fn new(top: &'p Top) -> Self {
        Self { by: &top.key, starts: Shortlist::new(top.limit), key: Vec::new(), candidate: None }
    }

    /// Whether `document` may be among the first. One that cannot be sorted is admitted, for the sort to report.
    pub fn admits(&mut self, document: Document) -> bool {
        self.key.clear();
        let is_sortable = self.by.write(document, &mut self.key).is_ok();
        // No key is a prefix of another, so padding keeps their order.
        self.key.extend_from_slice(&[0; 16]);
        self.candidate = self.key.first_chunk().filter(|_| is_sortable).copied().map(u128::from_be_bytes);
        self.starts.bar().is_none_or(|bar| self.candidate <= Some(*bar))
    }

    /// Counts the document last admitted, now that it has proved sound.
    pub fn confirm(&mut self) {
        self.candidate.inspect(|start| drop(self.starts.push(*start, u128::cmp)));
    }
}
