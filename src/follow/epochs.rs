//! Cutting an endless stream into stretches, after each of which the result is worth showing.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::exec::{Env, Stream, Task};

/// A task that takes this long to come shows that the input has paused. An idle scanner gives one every 50 ms.
pub const IDLE: Duration = Duration::from_millis(40);

/// The length of an epoch while the input pauses, and while it does not.
const SHORTEST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(1);

/// An epoch lasts this many times as long as the work after the last, so that reading keeps up.
const READING_SHARE: u32 = 3;

pub struct Epochs<'p> {
    input: Stream<'p>,
    /// How many tasks have brought documents, which bounds their positions.
    tasks: u64,
    last_end: Option<Instant>,
}

pub struct Epoch {
    /// It is the first, or it had documents.
    pub has_news: bool,
    pub is_last: bool,
}

impl<'p> Epochs<'p> {
    pub fn new(input: Stream<'p>) -> Self {
        Self { input, tasks: 0, last_end: None }
    }

    /// Has `drain` take the next epoch, with positions that go on from the earlier ones.
    pub fn next(&mut self, env: Env, drain: impl FnOnce(Stream, Env) -> Result<()>) -> Result<Epoch> {
        let least = self.last_end.map_or(Duration::ZERO, |end| (READING_SHARE * end.elapsed()).max(SHORTEST));
        let (started, has_documents) = (Instant::now(), &AtomicBool::new(false));
        let (mut is_over, mut is_last, mut taken) = (false, false, 0);
        let tasks = std::iter::from_fn(|| {
            if is_over {
                return None;
            }
            let asked = Instant::now();
            let task = self.input.0.next();
            is_last = task.is_none();
            is_over = is_last || started.elapsed() >= if asked.elapsed() >= IDLE { least } else { least.max(LONGEST) };
            taken += 1;
            task.map(|task| task as Task)
        });
        let env = Env { first_task: self.tasks, ..env };
        drain(Stream::new(tasks).noting(has_documents), env)?;
        let has_documents = has_documents.load(Relaxed);
        self.tasks += if has_documents { taken } else { 0 };
        let is_first = self.last_end.replace(Instant::now()).is_none();
        Ok(Epoch { has_news: has_documents || is_first, is_last })
    }
}
