//! What is kept of the input for a stage that needs all of it.

use anyhow::Result;

use crate::base::error::blame;
use crate::exec::{Env, Spool, Stream, Task};
use crate::lang::plan::Step;
use crate::lang::stage::Distribution;
use crate::lang::stage::group::{Group, Groups};

pub enum State<'p> {
    /// The accumulators of each group.
    Groups(&'p Group, &'static str, Groups<'p>),
    /// The documents that lead a sort with a limit.
    Leaders(&'p Step, u64, Spool),
    Everything(Spool),
}

impl<'p> State<'p> {
    /// The state for the first of `steps`, and the steps that make a result of its documents.
    pub fn new(steps: &'p [Step], env: Env<'p>) -> (Self, &'p [Step]) {
        match steps.split_first().map(|(first, rest)| (first.stage.distribution(), first, rest)) {
            Some((Distribution::Groups(group), &Step { label, .. }, rest)) => {
                (Self::Groups(group, label, Groups::new(group, Env { label, ..env })), rest)
            }
            Some((Distribution::Sorted { limit: Some(limit), .. }, sort, rest)) => {
                (Self::Leaders(sort, limit, Spool::new(env.runtime)), rest)
            }
            _ => (Self::Everything(Spool::new(env.runtime)), steps),
        }
    }

    pub fn is_grouped(&self) -> bool {
        matches!(self, Self::Groups(..))
    }

    pub fn add(&mut self, documents: Stream, env: Env) -> Result<()> {
        match self {
            Self::Groups(group, label, groups) => group.condense(documents, Env { label, ..env }, groups)?,
            Self::Leaders(sort, limit, kept) => {
                let new = leaders(sort, *limit, documents, env)?;
                if new.block_count() > 0 {
                    *kept = leaders(sort, *limit, Spool::stream(&*kept, env).chain(Spool::stream(&new, env)), env)?;
                }
            }
            Self::Everything(kept) => {
                let new = Spool::of_documents(documents, env)?;
                (0..new.block_count()).try_for_each(|at| kept.push(new.block(at)?.into_owned()))?;
            }
        }
        Ok(())
    }

    pub fn documents<'e>(&'e mut self, env: Env<'e>) -> Result<Stream<'e>> {
        Ok(match self {
            Self::Groups(_, label, groups) => {
                groups.results().map_err(|error| blame(error, label))?.into_documents(env)
            }
            Self::Leaders(.., kept) | Self::Everything(kept) => Spool::stream(&*kept, env),
        })
    }
}

fn leaders(sort: &Step, limit: u64, documents: Stream, env: Env) -> Result<Spool> {
    let sorted = sort.run(Stream::new(documents.0.map(|task| task as Task)), env)?;
    Spool::of_documents(sorted.slice(0, Some(limit), env), env)
}
