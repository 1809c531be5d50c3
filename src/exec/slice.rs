//! `$skip` and `$limit` on a parallel stream.
//!
//! A task cannot know which of its documents to keep until the tasks before it have counted theirs. So it holds
//! them back until its turn, and then sends its share on in parallel again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;

use super::{Env, Stream, Task};
use crate::base::Turns;
use crate::base::error::Enough;
use crate::value::{Arena, Batch, Document, Pass, Row};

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
                Some(Task { run: Box::new(move |pass| slicer.pass(turn, task, pass)), bindings, guess })
            }
        }))
    }
}

impl Slicer {
    fn pass(&self, turn: u64, Task { run, bindings, guess }: Task, pass: Pass) -> Result<()> {
        // The number of the task's first document. A task whose output is void might as well lie past the end.
        let wait_for_start = || {
            self.turns.wait_for(turn);
            if guess.as_ref().is_none_or(|guess| guess.holds()) { self.counted.load(Relaxed) } else { self.end }
        };
        // Sends those of `documents` that pass, given the number of the first.
        let send = |documents: &[Document], first: u64, shared: &Row, pass: Pass| {
            let [from, to] =
                [self.skip, self.end].map(|end| end.saturating_sub(first).min(documents.len() as u64) as usize);
            Batch::offer(&documents[from..to], shared, pass).map_err(|(_, error)| error)
        };
        let copies = Arena::new();
        let release = |held: Vec<Document>, start: u64, pass: Pass| {
            send(&held, start, &Row::new(Document::EMPTY, &copies, bindings), pass)
        };
        let mut start = (self.turns.due() == Some(turn)).then(wait_for_start);
        let (mut held, mut count, mut sent) = (Vec::new(), 0, Ok(()));
        let produced = run(&mut |batch| {
            let room = self.end.saturating_sub(start.unwrap_or(0).saturating_add(count));
            batch.keep(room.clamp(1, Batch::MOST as u64) as usize);
            match start {
                Some(start) => sent = send(batch.documents, start.saturating_add(count), &batch.shared, pass),
                None => {
                    held.extend(batch.documents.iter().map(|document| document.copy_into(&copies)));
                    if copies.allocated_bytes() > self.capacity {
                        sent = release(std::mem::take(&mut held), *start.insert(wait_for_start()), pass);
                    }
                }
            }
            count += batch.len() as u64;
            if sent.is_err() || start.unwrap_or(0).saturating_add(count) >= self.end {
                batch.fail(batch.len() - 1, Enough.into());
            }
        });
        let start = start.unwrap_or_else(wait_for_start);
        if start < self.end {
            self.counted.store(start + count, Relaxed);
        }
        self.turns.end();
        sent?;
        release(held, start, pass)?;
        if start.saturating_add(count) >= self.end { Ok(()) } else { produced }
    }
}
