//! Cutting a mapped file into tasks.
//!
//! Lines of text have boundaries that can be recognised. In BSON or a JSON array only all that precedes one proves it,
//! and following that would be serial, so cuts are guessed: a guess holds if the task before lands on it, and
//! otherwise that task reads on to a later cut.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::chunk::{Chunk, Scanner, Tally};
use super::json::{self, Context};
use super::mapping::Mapping;
use super::{FeedScan, Tasks, bson};
use crate::base::lock;
use crate::exec::{Guess, Task};
use crate::input::Format;
use crate::value::Pass;

/// Tasks start this small and double, so that the first results come at once.
const FIRST_TASK: usize = 64 << 10;

pub fn tasks<'p>(mapping: Mapping, range: Range<usize>, source: Arc<FeedScan<'p>>) -> Tasks<'p> {
    let end = range.end.min(mapping.bytes().len());
    let start = range.start.min(end);
    let cuts = Mutex::new(vec![Cut { offset: start, context: Context::Outside, landed: None, holds: true }]);
    let file = Arc::new(MappedFile { mapping, start, end, source, cuts });
    Box::new((0..).map_while(move |index| {
        file.cut(index + 1)?;
        let piece = Arc::new(Piece { file: Arc::clone(&file), index, tally: Mutex::default() });
        let guess = Some(Arc::clone(&piece) as Arc<dyn Guess>);
        Some(Task { guess, ..Task::of_batches(file.source.env, move |pass| piece.scan(pass)) })
    }))
}

/// A likely boundary at or soon after `offset`, found without reading what is before it. The end of the file if
/// there is none, as in a JSON array.
///
/// A wrong guess makes the range before it end inside a document, which is an error, so it gives no wrong answer.
pub fn guess_boundary(file: &File, format: Format, offset: usize) -> Result<usize> {
    /// How far before a line the end of the last one is looked for.
    const BEHIND: usize = 256;
    let (length, start) = (file.metadata()?.len() as usize, offset.saturating_sub(BEHIND));
    for size in [1 << 20, 8 << 20, 64 << 20] {
        let mut bytes = vec![0; length.saturating_sub(start).min(size)];
        file.read_exact_at(&mut bytes, start as u64)?;
        // The second half is there to bear a guess out.
        let mut reach = offset - start..bytes.len().min(size / 2);
        let found = match format {
            Format::Bson => reach.find(|at| bson::seems_boundary(&bytes, *at)),
            Format::Text => reach.find(|at| json::starts_own_line(&bytes, *at)),
        };
        if let Some(found) = found {
            return Ok(start + found);
        }
    }
    Ok(length)
}

struct MappedFile<'p> {
    mapping: Mapping,
    /// Where the documents begin and end.
    start: usize,
    end: usize,
    source: Arc<FeedScan<'p>>,
    /// Made as they are needed. The last of all is the end of the file.
    cuts: Mutex<Vec<Cut>>,
}

#[derive(Clone, Copy)]
struct Cut {
    offset: usize,
    context: Context,
    /// The later cut at which the task that started here ended.
    landed: Option<usize>,
    /// It is known to be a boundary.
    holds: bool,
}

impl MappedFile<'_> {
    fn bytes(&self) -> &[u8] {
        &self.mapping.bytes()[..self.end]
    }

    fn cut(&self, index: usize) -> Option<Cut> {
        let (bytes, cuts) = (self.bytes(), &mut *lock(&self.cuts));
        while cuts.len() <= index {
            let last = *cuts.last().filter(|last| last.offset < bytes.len())?;
            let (done, left) = (last.offset - self.start, bytes.len() - last.offset);
            // They shrink again towards the end, so that all threads finish together.
            let ramp = if self.source.reading.large_tasks { usize::MAX } else { done };
            let size = ramp.min(left / (2 * self.source.env.threads)).max(FIRST_TASK).min(self.source.task_size());
            let (offset, context) = match self.source.format {
                Format::Bson => (bson::guess_cut(bytes, last.offset, size), Context::Outside),
                Format::Text => json::cut(bytes, last.offset, last.context, size),
            };
            cuts.push(Cut { offset, context, landed: None, holds: false });
        }
        Some(cuts[index])
    }

    /// Releases an earlier piece, which is far enough behind the one at `index` that no task still reads next to it.
    /// A fault there would map it again.
    fn release_behind(&self, index: usize) {
        let Some(earlier) = index.checked_sub(self.source.env.tasks_ahead()) else { return };
        let cuts = lock(&self.cuts);
        let piece = cuts[earlier].offset..cuts[earlier + 1].offset;
        drop(cuts);
        self.mapping.release(piece);
    }
}

/// The part of the file from one cut to the next.
struct Piece<'p> {
    file: Arc<MappedFile<'p>>,
    index: usize,
    tally: Mutex<Tally>,
}

impl Piece<'_> {
    fn scan(&self, pass: Pass) -> Result<()> {
        let (file, tally) = (&*self.file, &mut Tally::default());
        file.release_behind(self.index);
        let mut scanner = Scanner::new(&file.source, tally);
        let mut scan = || {
            let Some(Cut { mut offset, mut context, .. }) = file.cut(self.index) else { return Ok(()) };
            for (index, stop) in (self.index + 1..).map_while(|index| Some((index, file.cut(index)?))) {
                let (bytes, start) = (file.bytes(), offset);
                let next = (stop.offset < bytes.len()).then_some(stop.context);
                let chunk = Chunk { bytes, range: start..stop.offset, context, next, bytes_before: 0, lines_before: 0 };
                file.mapping.load(start..stop.offset.max(start));
                offset = scanner.scan(&chunk, pass)?;
                context = scanner.context();
                if offset == stop.offset && (stop.context != Context::Guessed || context == Context::AfterItem) {
                    lock(&file.cuts)[self.index].landed = Some(index);
                    break;
                }
                file.mapping.release(start..offset);
            }
            Ok(())
        };
        let outcome = scan();
        *lock(&self.tally) = std::mem::take(tally);
        outcome
    }
}

impl Guess for Piece<'_> {
    fn holds(&self) -> bool {
        let cuts = &mut *lock(&self.file.cuts);
        let proven = cuts[..=self.index].iter().rposition(|cut| cut.holds).unwrap_or(0);
        let mut next = cuts[proven].landed;
        while let Some(landed) = next.filter(|landed| *landed <= self.index) {
            cuts[landed].holds = true;
            next = cuts[landed].landed;
        }
        if cuts[self.index].holds {
            std::mem::take(&mut *lock(&self.tally)).report(self.file.source.env);
        }
        cuts[self.index].holds
    }
}
