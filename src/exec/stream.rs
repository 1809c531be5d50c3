//! Streams of documents, as sequences of tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use super::Env;
use crate::base::error::blame;
use crate::value::{Batch, Bindings, Builder, Document, Pass, Row};

/// Where work that makes a document at a time sends each. An error from it must be passed back at once.
pub type Emit<'e> = &'e mut dyn FnMut(&Row) -> Result<()>;

/// Some consecutive documents, produced on whichever thread takes the task.
pub struct Task<'p> {
    pub run: Box<dyn FnOnce(Pass) -> Result<()> + Send + 'p>,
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
        Self::of_batches(env, move |pass| run(&mut |row| Batch::offer_row(row, pass)))
    }

    pub fn of_batches(env: Env<'p>, run: impl FnOnce(Pass) -> Result<()> + Send + 'p) -> Self {
        let run = Box::new(move |pass: Pass| run(pass).map_err(|error| blame(error, env.label)));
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

    /// Gives each batch to `apply`, which passes on any number in its place.
    pub fn transform_batches(self, env: Env<'p>, apply: impl Fn(&mut Batch, Pass) + Copy + Send + 'p) -> Self {
        Self::new(self.0.map(move |Task { run, bindings, guess }| {
            let run = move |pass: Pass| {
                run(&mut |batch| {
                    apply(batch, pass);
                    batch.map_fault(|error| blame(error, env.label));
                })
            };
            Task { run: Box::new(run), bindings, guess }
        }))
    }

    /// Gives each row to `apply`, which emits any number in its place, each as a batch of one.
    pub fn transform(self, env: Env<'p>, apply: impl Fn(&Row, Emit) -> Result<()> + Copy + Send + 'p) -> Self {
        self.transform_batches(env, move |batch, pass| {
            batch.each(|_, row| apply(row, &mut |row| Batch::offer_row(row, pass)));
        })
    }

    /// Puts what `apply` gives, if anything, in the place of each document.
    pub fn filter_map(
        self,
        env: Env<'p>,
        apply: impl for<'a> Fn(&Row<'a>) -> Result<Option<Document<'a>>> + Copy + Send + 'p,
    ) -> Self {
        self.transform_batches(env, move |batch, pass| {
            let (mut results, mut origins) = (Builder::new(batch.len(), batch.shared.arena), [0; Batch::MOST]);
            batch.each(|at, row| {
                if let Some(result) = apply(row)? {
                    origins[results.items().len()] = at as u8;
                    results.push(result);
                }
                Ok(())
            });
            batch.forward(results.finish(), |at| origins[at].into(), pass);
        })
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

    /// Shows `see` the documents of the tasks that start while `is_wanted`. The other tasks run as if it were not there.
    pub fn peeking(
        self,
        is_wanted: impl Fn() -> bool + Send + 'p,
        see: impl Fn(&[Document]) + Copy + Send + 'p,
    ) -> Self {
        Self::new(self.0.map(move |task| {
            if !is_wanted() {
                return task;
            }
            let run = move |pass: Pass| {
                (task.run)(&mut |batch| {
                    see(batch.documents);
                    pass(batch);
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
        self.pass_all(&mut |batch| batch.each(|_, row| emit(row)))
    }

    pub fn pass_all(self, pass: Pass) -> Result<()> {
        let holds = |guess: &Option<Arc<dyn Guess + 'p>>| guess.as_ref().is_none_or(|guess| guess.holds());
        for Task { run, guess, .. } in self.0.filter(|task| holds(&task.guess)) {
            let outcome = run(pass);
            // Asking again reports what the task has read.
            holds(&guess);
            outcome?;
        }
        Ok(())
    }
}
