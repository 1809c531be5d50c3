//! Merging sorted runs that lie on disk.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::run::{Block, Run, Stretch};
use crate::exec::records::HEADER;
use crate::exec::{Record, Records, Runtime, SpillFile};

/// Cuts the runs on disk into ranges of keys. Ordering each range is left to the task that takes it.
pub(super) struct Merge {
    file: Arc<SpillFile>,
    cursors: Vec<Cursor>,
    /// How much of each run to look at.
    read_size: usize,
    runtime: &'static Runtime,
}

struct Cursor {
    unread: Range<u64>,
    /// It begins at a record, and may end inside one.
    buffer: Vec<u8>,
}

impl Merge {
    pub fn new(file: Arc<SpillFile>, runs: Vec<Range<u64>>, runtime: &'static Runtime) -> Self {
        let read_size = (2 * runtime.task_size() / runs.len().max(1)).max(4096.min(runtime.task_size()));
        let cursors = runs.into_iter().map(|unread| Cursor { unread, buffer: Vec::new() }).collect();
        Self { file, cursors, read_size, runtime }
    }

    /// It ends after an error.
    pub fn next(&mut self) -> Option<Result<Stretch>> {
        self.next_batch().inspect_err(|_| self.cursors.clear()).transpose()
    }

    fn next_batch(&mut self) -> Result<Option<Stretch>> {
        self.cursors.retain(|cursor| !cursor.buffer.is_empty() || !cursor.unread.is_empty());
        for cursor in &mut self.cursors {
            if cursor.buffer.len() < self.read_size.div_ceil(2).max(HEADER) {
                cursor.fill(self.read_size.max(HEADER), &self.file)?;
            }
            cursor.fill(HEADER + Record::lengths(&cursor.buffer).map_or(0, |(order, _)| order), &self.file)?;
        }
        // No run has an unseen record below the least of the last orders seen.
        let Some(bound) = self.cursors.iter().filter_map(|cursor| Some(cursor.visible().last()?.0)).min() else {
            return Ok(None);
        };
        let (bound, mut records) = (bound.to_vec(), Records::default());
        for cursor in &mut self.cursors {
            let size = cursor.visible().take_while(|(order, _)| **order <= *bound).last().map_or(0, |(_, end)| end);
            let buffered = size.min(cursor.buffer.len());
            records.bytes.extend_from_slice(&cursor.buffer[..buffered]);
            cursor.buffer.drain(..buffered);
            self.file.read_at(cursor.unread.start, size - buffered, &mut records.bytes)?;
            cursor.unread.start += (size - buffered) as u64;
        }
        Ok(Some(Stretch::whole(Run::new(vec![Block::new(records, self.runtime)], 1))))
    }
}

impl Cursor {
    /// Reads on until the buffer holds `size` bytes or the run ends.
    fn fill(&mut self, size: usize, file: &SpillFile) -> Result<()> {
        let more = (size.saturating_sub(self.buffer.len()) as u64).min(self.unread.end - self.unread.start);
        file.read_at(self.unread.start, more as usize, &mut self.buffer)?;
        self.unread.start += more;
        Ok(())
    }

    /// The orders that are in the buffer, each with the offset at which its record ends.
    fn visible(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let rest = self.buffer.get(end..)?;
            let (order, whole) = Record::lengths(rest)?;
            end += whole;
            Some((rest.get(HEADER..HEADER + order)?, end))
        })
    }
}
