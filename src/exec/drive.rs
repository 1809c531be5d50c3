//! Draining a stream on all threads, with results and errors in input order.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Error, Result};

use super::{Audit, Env, Guess, Stream, Task};
use crate::base::error::{Enough, blame};
use crate::base::{Turns, lock};
use crate::value::{Batch, Row};

/// The end of a stream. Each task fills a part of its own, and the parts are committed in input order.
///
/// A part may be thrown away instead, so nothing but `commit` may have a lasting effect.
pub trait Sink: Sync {
    type Part: Send;

    fn start(&self) -> Self::Part;

    /// `position` grows with the row's place in the stream, with gaps. Returns whether the part is full: it is
    /// then committed as soon as its turn comes, and the task goes on with a new one.
    fn push(&self, part: &mut Self::Part, row: &Row, position: u64) -> Result<bool>;

    /// As [`Self::push`], for documents whose positions count up from `first`.
    #[inline]
    fn push_batch(&self, part: &mut Self::Part, batch: &mut Batch, first: u64) -> bool {
        batch.each_until(|at, row| self.push(part, row, first + at as u64))
    }

    /// The last work on a part that runs in parallel.
    fn seal(&self, _part: &mut Self::Part) -> Result<()> {
        Ok(())
    }

    /// Runs for one part at a time, so it should be quick. While it blocks, the whole run slows to its pace.
    fn commit(&self, part: Self::Part) -> Result<()>;

    /// Parallel work on what has been committed, such as spilling. It is called often.
    fn tidy(&self) -> Result<()> {
        Ok(())
    }
}

/// The low bits of a position count rows, and the high bits tasks.
pub const ROW_BITS: u32 = 36;

impl<'p> Stream<'p> {
    /// Runs every task into `sink`. The error is the first in input order; what came before it was committed.
    pub fn drain(self, sink: &impl Sink, env: Env) -> Result<()> {
        let mut tasks = self.0.fuse().peekable();
        let first = tasks.next();
        let is_shared = env.threads > 1 && tasks.peek().is_some();

        let audit = (!env.is_nested).then_some(&env.runtime.audit);
        let drain = Drain {
            sink,
            label: env.label,
            audit,
            ahead: env.tasks_ahead() as u64,
            tasks: Mutex::new((first.into_iter().chain(tasks), env.first_task)),
            turns: Turns::starting_at(env.first_task),
            waiting: Mutex::default(),
            error: Mutex::default(),
        };
        if is_shared {
            env.runtime.start_threads();
            rayon::in_place_scope(|scope| {
                (1..env.threads).for_each(|_| scope.spawn(|_| drain.work()));
                drain.work();
            });
        } else {
            drain.work();
        }
        let outcome = lock(&drain.error).take().map_or(Ok(()), Err);
        drop(drain);
        match audit {
            Some(audit) => audit.conclude(outcome),
            None => outcome,
        }
    }
}

struct Drain<'s, 'p, S: Sink, T> {
    sink: &'s S,
    label: &'static str,
    /// None in a nested run, which leaves its inputs to the one around it.
    audit: Option<&'s Audit>,
    /// How far tasks may run ahead of the commits.
    ahead: u64,
    tasks: Mutex<(T, u64)>,
    /// For committing. They are called off once the run has failed.
    turns: Turns,
    waiting: Mutex<BTreeMap<u64, Finished<'p, S::Part>>>,
    error: Mutex<Option<Error>>,
}

struct Finished<'p, P> {
    part: P,
    outcome: Result<()>,
    guess: Option<Arc<dyn Guess + 'p>>,
}

impl<'p, S: Sink, T: Iterator<Item = Task<'p>>> Drain<'_, 'p, S, T> {
    fn work(&self) {
        while let Some((index, task)) = self.take() {
            let finished = self.run(index, task);
            self.commit_ready(index, finished);
            if let Err(error) = self.sink.tidy() {
                self.fail(blame(error, self.label));
            }
        }
    }

    fn take(&self) -> Option<(u64, Task<'p>)> {
        let (tasks, taken) = &mut *lock(&self.tasks);
        let task = self.turns.wait_for((*taken + 1).saturating_sub(self.ahead)).then(|| tasks.next())??;
        *taken += 1;
        Some((*taken - 1, task))
    }

    fn run(&self, index: u64, Task { run, guess, .. }: Task<'p>) -> Finished<'p, S::Part> {
        let mut part = self.sink.start();
        let mut position = index << ROW_BITS;
        let outcome = run(&mut |batch| {
            let is_full = self.sink.push_batch(&mut part, batch, position + 1);
            position += batch.len() as u64;
            batch.map_fault(|error| blame(error, self.label));
            if is_full
                && batch.fault.is_none()
                && let Err(error) = self.commit_early(index, &mut part, guess.as_deref())
            {
                batch.fail(batch.len() - 1, error);
            }
        });
        let sealed = self.sink.seal(&mut part).map_err(|error| blame(error, self.label));
        Finished { part, outcome: outcome.and(sealed), guess }
    }

    #[cold]
    fn commit_early(&self, index: u64, part: &mut S::Part, guess: Option<&(dyn Guess + 'p)>) -> Result<()> {
        let mut full = std::mem::replace(part, self.sink.start());
        let commit = || {
            self.sink.seal(&mut full)?;
            if !self.turns.wait_for(index) || guess.is_some_and(|guess| !guess.holds()) {
                return Err(Enough.into());
            }
            self.sink.commit(full)?;
            self.sink.tidy()
        };
        // The fault lies with the sink, not with the document that happened to fill the part.
        commit().map_err(|error| match error.is::<Enough>() {
            true => error,
            false => {
                if self.turns.wait_for(index) && guess.is_none_or(Guess::holds) {
                    self.fail(blame(error, self.label));
                }
                Enough.into()
            }
        })
    }

    /// Queues a finished task, then commits every task whose turn has come.
    fn commit_ready(&self, index: u64, finished: Finished<'p, S::Part>) {
        lock(&self.waiting).insert(index, finished);
        let take_due = || self.turns.due().and_then(|turn| lock(&self.waiting).remove(&turn));
        while let Some(Finished { part, outcome, guess }) = take_due() {
            if guess.is_none_or(|guess| guess.holds())
                && let Err(error) = self.sink.commit(part).map_err(|error| blame(error, self.label)).and(outcome)
            {
                self.fail(error);
            }
            self.turns.end();
        }
    }

    fn fail(&self, error: Error) {
        self.audit.inspect(|audit| audit.note_failure(&error));
        lock(&self.error).get_or_insert(error);
        self.turns.call_off();
    }
}
