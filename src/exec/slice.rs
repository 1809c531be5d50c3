//! `$skip` and `$limit` on a parallel stream.
//!
//! A task cannot know which of its documents to keep until the tasks before it have counted theirs. So it holds
//! them back until its turn, and then sends its share on in parallel again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;

use super::{Emit, Env, Stream, Task};
use crate::base::Turns;
use crate::base::error::Enough;
use crate::value::{Arena, Document, Row};

/// The documents of a stream are numbered from 0, and those in `skip..end` pass.
struct Slicer {
    skip: u64,
    end: u64,
    /// How many bytes a task may hold back.
    capacity: usize,
    turns: Turns,
    /// The documents of the tasks that have had their turn.
    counted: AtomicU64,
}

impl<'p> Stream<'p> {
    /// No task is taken once the limit is reached, and an error past the limit is dropped.
    pub fn slice(mut self, skip: u64, limit: Option<u64>, env: Env) -> Self {
        let end = limit.map_or(u64::MAX, |limit| skip.saturating_add(limit));
        let capacity = env.runtime.task_limit();
        let slicer = Arc::new(Slicer { skip, end, capacity, turns: Turns::default(), counted: 0.into() });
        let mut turns = 0..;
        Self::new(std::iter::from_fn(move || match slicer.counted.load(Relaxed) {
            counted if counted >= end => None,
            counted if counted >= skip && limit.is_none() => self.0.next(),
            _ => {
                let (task, slicer, turn) = (self.0.next()?, Arc::clone(&slicer), turns.next()?);
                let (bindings, guess) = (task.bindings, task.guess.clone());
                Some(Task { run: Box::new(move |emit| slicer.pass(turn, task, emit)), bindings, guess })
            }
        }))
    }
}

impl Slicer {
    fn keeps(&self, number: u64) -> bool {
        (self.skip..self.end).contains(&number)
    }

    fn pass(&self, turn: u64, Task { run, bindings, guess }: Task, emit: Emit) -> Result<()> {
        // The number of the task's first document. A task whose output is void might as well lie past the end.
        let wait_for_start = || {
            self.turns.wait_for(turn);
            if guess.as_ref().is_none_or(|guess| guess.holds()) { self.counted.load(Relaxed) } else { self.end }
        };
        let release = |held: Vec<Document>, start: u64, emit: Emit| {
            let mut scratch = Arena::new();
            (start..self.end).zip(held).filter(|(number, _)| self.keeps(*number)).try_for_each(|(_, document)| {
                scratch.reset();
                emit(&Row::new(document, &scratch, bindings))
            })
        };

        let mut start = (self.turns.due() == Some(turn)).then(wait_for_start);
        let (copies, mut held, mut count, mut sent) = (Arena::new(), Vec::new(), 0, Ok(()));
        let produced = run(&mut |row| {
            match start {
                Some(start) if self.keeps(start.saturating_add(count)) => sent = emit(row),
                Some(_) => {}
                None => {
                    held.push(row.document.copy_into(&copies));
                    if copies.allocated_bytes() > self.capacity {
                        sent = release(std::mem::take(&mut held), *start.insert(wait_for_start()), emit);
                    }
                }
            }
            count += 1;
            let wants_more = sent.is_ok() && start.unwrap_or(0).saturating_add(count) < self.end;
            if wants_more { Ok(()) } else { Err(Enough.into()) }
        });

        let start = start.unwrap_or_else(wait_for_start);
        if start < self.end {
            self.counted.store(start + count, Relaxed);
        }
        self.turns.end();
        sent?;
        release(held, start, emit)?;
        if start.saturating_add(count) >= self.end { Ok(()) } else { produced }
    }
}
