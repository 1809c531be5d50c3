//! Streams of documents, as sequences of tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use super::Env;
use crate::base::error::blame;
use crate::value::{Bindings, Row};

/// Where a task sends each document. An error from it must be passed back at once.
pub type Emit<'e> = &'e mut dyn FnMut(&Row) -> Result<()>;

/// Some consecutive documents, produced on whichever thread takes the task.
pub struct Task<'p> {
    pub run: Box<dyn FnOnce(Emit) -> Result<()> + Send + 'p>,
    /// The variables of every row that it emits.
    pub bindings: Bindings<'p>,
    /// For a task that had to guess where its first document starts.
    pub guess: Option<Arc<dyn Guess + 'p>>,
}

pub trait Guess: Send + Sync {
    /// Whether the guess was right. If not, an earlier task covered this one's documents, and its output is void.
    /// It can only be asked once all earlier tasks have run.
    fn holds(&self) -> bool;
}

impl<'p> Task<'p> {
    /// Errors that arise in `run` are blamed on `env`'s stage.
    pub fn new(env: Env<'p>, run: impl FnOnce(Emit) -> Result<()> + Send + 'p) -> Self {
        let run = Box::new(move |emit: Emit| run(emit).map_err(|error| blame(error, env.label)));
        Self { run, bindings: env.bindings, guess: None }
    }
}

/// Tasks are taken one at a time, under a lock, so making the next one should be cheap.
pub struct Stream<'p>(pub Box<dyn Iterator<Item = Task<'p>> + Send + 'p>);

impl<'p> Stream<'p> {
    pub fn new(tasks: impl Iterator<Item = Task<'p>> + Send + 'p) -> Self {
        Self(Box::new(tasks))
    }

    pub fn empty() -> Self {
        Self::new(std::iter::empty())
    }

    /// A stream of one task.
    pub fn once(env: Env<'p>, run: impl FnOnce(Emit) -> Result<()> + Send + 'p) -> Self {
        Self::new(std::iter::once(Task::new(env, run)))
    }

    /// A task for each of `items`, which `run` turns into documents.
    pub fn each<T: Send + 'p>(
        env: Env<'p>,
        items: impl Iterator<Item = T> + Send + 'p,
        run: impl Fn(T, Emit) -> Result<()> + Send + Sync + 'p,
    ) -> Self {
        let run = Arc::new(run);
        Self::new(items.map(move |item| {
            let run = Arc::clone(&run);
            Task::new(env, move |emit| run(item, emit))
        }))
    }

    /// Passes each document through `apply`, which emits any number in its place.
    pub fn transform(self, env: Env<'p>, apply: impl Fn(&Row, Emit) -> Result<()> + Copy + Send + 'p) -> Self {
        Self::new(self.0.map(move |Task { run, bindings, guess }| {
            let run = move |emit: Emit| run(&mut |row| apply(row, emit).map_err(|error| blame(error, env.label)));
            Task { run: Box::new(run), bindings, guess }
        }))
    }

    /// Sets `flag` at the first document.
    pub fn noting(self, flag: &'p AtomicBool) -> Self {
        let is_unset = || !flag.load(Relaxed);
        self.peeking(is_unset, move |_| {
            if is_unset() {
                flag.store(true, Relaxed);
            }
        })
    }

    /// Shows `see` the rows of the tasks that start while `is_wanted`. The other tasks run as if it were not there.
    pub fn peeking(self, is_wanted: impl Fn() -> bool + Send + 'p, see: impl Fn(&Row) + Copy + Send + 'p) -> Self {
        Self::new(self.0.map(move |task| {
            if !is_wanted() {
                return task;
            }
            let run = move |emit: Emit| {
                (task.run)(&mut |row| {
                    see(row);
                    emit(row)
                })
            };
            Task { run: Box::new(run), ..task }
        }))
    }

    pub fn chain(self, next: Self) -> Self {
        Self::new(self.0.chain(next.0))
    }

    /// Runs every task on this thread, straight into `emit`.
    pub fn for_each(self, emit: Emit) -> Result<()> {
        let holds = |guess: &Option<Arc<dyn Guess + 'p>>| guess.as_ref().is_none_or(|guess| guess.holds());
        for Task { run, guess, .. } in self.0.filter(|task| holds(&task.guess)) {
            let outcome = run(emit);
            // Asking again reports what the task has read.
            holds(&guess);
            outcome?;
        }
        Ok(())
    }
}
