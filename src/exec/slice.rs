//! `$skip` and `$limit` on a parallel stream.
//!
//! A task cannot know which of its documents to keep until the tasks before it have counted theirs. So it holds
//! them back until its turn at a gate, and then sends its share on in parallel again.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};

use anyhow::Result;

use super::spool::emit_documents;
use super::{Emit, Env, Stream, Task, lock};
use crate::error::Enough;
use crate::stage::reshape::gaps;
use crate::value::bson;

struct Gate {
    skip: u64,
    /// The number of the first document past the limit.
    end: u64,
    /// How many bytes a task may hold back.
    capacity: usize,
    /// The task whose turn it is.
    turn: Mutex<u64>,
    moved: Condvar,
    /// The documents of the tasks that have had their turn.
    counted: AtomicU64,
}

impl<'p> Stream<'p> {
    /// No task is taken once the limit is reached, and an error past the limit is dropped.
    pub fn slice(mut self, skip: u64, limit: Option<u64>, env: Env) -> Self {
        let end = limit.map_or(u64::MAX, |limit| skip.saturating_add(limit));
        let capacity = env.runtime.task_limit();
        let gate = Arc::new(Gate { skip, end, capacity, turn: 0.into(), moved: Condvar::new(), counted: 0.into() });
        let mut indices = 0..;
        Self::new(std::iter::from_fn(move || match gate.counted.load(Relaxed) {
            counted if counted >= end => None,
            counted if counted >= skip && limit.is_none() => self.0.next(),
            _ => {
                let (task, gate, index) = (self.0.next()?, Arc::clone(&gate), indices.next()?);
                let (bindings, claim) = (task.bindings, task.claim.clone());
                Some(Task { run: Box::new(move |emit| gate.pass(index, task, emit)), bindings, claim })
            }
        }))
    }
}

impl Gate {
    fn pass(&self, index: u64, Task { run, bindings, claim }: Task, emit: Emit) -> Result<()> {
        // Waits for the turn, and gives the number of this task's first document.
        let enter = || {
            drop(self.moved.wait_while(lock(&self.turn), |turn| *turn != index));
            let is_sound = claim.as_ref().is_none_or(|claim| claim.holds());
            is_sound.then(|| self.counted.load(Relaxed)).filter(|first| *first < self.end)
        };
        let release = |held: &[u8], mut number: u64, emit: Emit| {
            emit_documents(held, bindings, &mut |row| {
                number += 1;
                let is_kept = self.skip < number && number <= self.end;
                if is_kept { emit(&row.with_document(gaps::restore(row.document, row.arena))) } else { Ok(()) }
            })
        };
        let is_turn = *lock(&self.turn) == index;
        // Once known, the number of the first document, or none if no document of this task counts.
        let mut first = is_turn.then(enter);
        let (mut held, mut count, mut downstream) = (Vec::new(), 0, Ok(()));
        let outcome = run(&mut |row| {
            count += 1;
            downstream = match first {
                Some(Some(first)) if first + count > self.skip => emit(row),
                Some(_) => Ok(()),
                None => {
                    bson::write_document(gaps::record(row.document, row.arena), &mut held);
                    first = (held.len() > self.capacity).then(enter);
                    first.flatten().map_or(Ok(()), |first| release(&std::mem::take(&mut held), first, emit))
                }
            };
            let least = first.unwrap_or(Some(0));
            let wants_more = downstream.is_ok() && least.is_some_and(|least| least + count < self.end);
            if wants_more { Ok(()) } else { Err(Enough.into()) }
        });
        let first = first.unwrap_or_else(enter);
        if let Some(first) = first {
            self.counted.store(first + count, Relaxed);
        }
        *lock(&self.turn) += 1;
        self.moved.notify_all();
        let Some(first) = first else { return Ok(()) };
        downstream?;
        release(&held, first, emit)?;
        if first + count >= self.end { Ok(()) } else { outcome }
    }
}
