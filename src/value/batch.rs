//! Documents that go through a stage together.

use anyhow::{Error, Result};

use super::{Arena, Bindings, Builder, Document, Row, used, with_scratch};

/// How much may be computed from a batch before the rest of it has to wait for an empty arena.
const ROOM: usize = 256 << 10;

/// Where batches go. It answers by shortening the batch to the documents that it has dealt with.
pub type Pass<'p> = &'p mut dyn FnMut(&mut Batch);

/// Work that fails at a document cuts the batch short before it, and all later work sees only the documents left. So
/// whatever order the work is done in, the fault that remains is the first that a document at a time would meet.
pub struct Batch<'a> {
    pub documents: &'a [Document<'a>],
    /// What their rows share. Only a batch of one can have a position.
    pub shared: Row<'a>,
    /// That of the document after the last.
    pub fault: Option<Error>,
}

impl<'a> Batch<'a> {
    /// Enough to hide the calls and overlap cache misses, and few enough to stay in the nearest cache.
    pub const MOST: usize = 64;

    /// Passes on `documents`, until all are dealt with. An error comes with the place of its document.
    pub fn offer(documents: &[Document], shared: &Row, pass: Pass) -> Result<(), (usize, Error)> {
        with_scratch(|arena| {
            let (mut done, mut most) = (0, Self::MOST);
            while done < documents.len() {
                arena.reset();
                let documents = &documents[done..documents.len().min(done + most)];
                let mut batch = Batch { documents, shared: Row { arena, ..*shared }, fault: None };
                pass(&mut batch);
                (done, most) = (done + batch.len(), Self::MOST.min(2 * batch.len()));
                batch.fault.map_or(Ok(()), |error| Err((done, error)))?;
            }
            Ok(())
        })
    }

    /// Passes on a batch's worth of `documents`, which may be built in `arena` as they are asked for.
    #[inline(always)]
    pub fn offer_next(
        documents: impl Iterator<Item = Document<'a>>,
        arena: &'a Arena,
        bindings: Bindings,
        pass: Pass,
    ) -> Result<()> {
        let mut taken = Builder::new(Self::MOST, arena);
        for document in documents.take(Self::MOST) {
            taken.push(document);
            if used(arena) > ROOM {
                break;
            }
        }
        Self::offer(taken.finish(), &Row::new(Document::EMPTY, arena, bindings), pass).map_err(|(_, error)| error)
    }

    /// Passes on one row, in its own arena.
    #[inline(always)]
    pub fn offer_row(row: &Row, pass: Pass) -> Result<()> {
        let mut batch = Batch { documents: std::slice::from_ref(&row.document), shared: *row, fault: None };
        pass(&mut batch);
        batch.fault.map_or(Ok(()), Err)
    }

    /// Passes on what was made of this batch. `origin` leads from a place in `results` to one in here.
    #[inline(always)]
    pub fn forward(&mut self, results: &[Document], origin: impl FnOnce(usize) -> usize, pass: Pass) {
        let outcome = match results {
            [] => Ok(()),
            [only] if self.len() == 1 => Self::offer_row(&self.shared.with_document(*only), pass).map_err(|it| (0, it)),
            _ => Self::offer(results, &self.shared, pass),
        };
        if let Err((at, error)) = outcome {
            self.fail(origin(at), error);
        }
    }

    #[inline(always)]
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.documents.len()
    }

    #[cold]
    pub fn fail(&mut self, at: usize, error: Error) {
        (self.documents, self.fault) = (&self.documents[..at], Some(error));
    }

    /// Leaves all but the first `count` documents, of which there is at least one, to be offered again.
    #[cold]
    pub fn keep(&mut self, count: usize) {
        if count < self.len() {
            (self.documents, self.fault) = (&self.documents[..count], None);
        }
    }

    /// Names what is to blame for the fault, if there is one.
    #[inline(always)]
    pub fn map_fault(&mut self, change: impl FnOnce(Error) -> Error) {
        if self.fault.is_some() {
            self.fault = self.fault.take().map(change);
        }
    }

    /// Does `work` on each row and its place, until it fails or the arena is full.
    #[inline(always)]
    pub fn each(&mut self, mut work: impl FnMut(usize, &Row<'a>) -> Result<()>) {
        self.each_until(|at, row| work(at, row).map(|()| false));
    }

    /// As [`Self::each`], or until `work` gives true, which this then does too.
    #[inline(always)]
    pub fn each_until(&mut self, mut work: impl FnMut(usize, &Row<'a>) -> Result<bool>) -> bool {
        let (mut row, documents) = (self.shared, self.documents);
        for (at, document) in documents.iter().enumerate() {
            row.document = *document;
            match work(at, &row) {
                Ok(false) if at + 1 == documents.len() || used(row.arena) <= ROOM => {}
                Ok(has_enough) => {
                    self.keep(at + 1);
                    return has_enough;
                }
                Err(error) => {
                    self.fail(at, error);
                    break;
                }
            }
        }
        false
    }
}
