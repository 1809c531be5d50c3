//! Putting each new result in the place of the one before.

use anyhow::Result;
use xxhash_rust::xxh64::Xxh64;

use crate::exec::{Env, Spool, Stream};
use crate::lang::plan::Step;
use crate::output::Output;
use crate::output::file::Board;
use crate::value::bson;

pub struct Editions<'p> {
    output: &'p Output,
    outlet: Outlet<'p>,
    /// The digest of the last one shown, and its number of documents.
    last: Option<(u64, u64)>,
}

enum Outlet<'p> {
    /// `$out` or `$merge`.
    Collection(&'p Step),
    Board(Box<Board<'p>>),
}

impl<'p> Editions<'p> {
    pub fn new(output: &'p Output, write: Option<&'p Step>) -> Result<Self> {
        let outlet = match write {
            Some(step) => Outlet::Collection(step),
            None => Outlet::Board(Board::new(output)?.into()),
        };
        Ok(Self { output, outlet, last: None })
    }

    pub fn count(&self) -> u64 {
        self.last.map_or(0, |(_, count)| count)
    }

    /// Shows `results`, unless they are what is shown already.
    pub fn publish(&mut self, results: Stream, is_last: bool, env: Env) -> Result<()> {
        let results = Spool::of_documents(results, env)?;
        let (mut digest, mut count) = (Xxh64::new(0), 0);
        for at in 0..results.block_count() {
            let block = results.block(at)?;
            digest.update(&block);
            count += bson::documents(&block).count() as u64;
        }
        let (edition, documents) = (Some((digest.digest(), count)), Spool::stream(&results, env));
        let is_same = edition == self.last;
        let is_skipped = match is_last {
            true => is_same && !matches!(&self.outlet, Outlet::Board(board) if board.is_partial()),
            // Under `--fail-empty`, the old file stays while a result may still come.
            false => is_same || count == 0 && self.output.fails_empty(),
        };
        if is_skipped {
            return Ok(());
        }
        self.last = edition;
        match &mut self.outlet {
            Outlet::Collection(step) => step.run(documents, env).map(drop),
            Outlet::Board(board) => board.show(documents, count, is_last, env),
        }
    }
}
