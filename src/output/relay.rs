//! Slow work on what has been committed, shared among the threads and delivered in order.

use std::collections::VecDeque;
use std::sync::Mutex;

use anyhow::Result;

use crate::base::{Turns, lock};

pub struct Relay<J> {
    /// The jobs that wait, and the number of the first.
    jobs: Mutex<(VecDeque<J>, u64)>,
    /// For delivering their results.
    turns: Turns,
}

impl<J> Relay<J> {
    pub fn new() -> Self {
        Self { jobs: Mutex::new((VecDeque::new(), 0)), turns: Turns::default() }
    }

    pub fn add(&self, job: J) {
        lock(&self.jobs).0.push_back(job);
    }

    /// Works until no job waits. Any number of threads may be here at once.
    pub fn run<T>(&self, work: impl Fn(J) -> T, deliver: impl Fn(T) -> Result<()>) -> Result<()> {
        while let Some((job, number)) = self.take() {
            let result = work(job);
            self.turns.wait_for(number);
            let delivered = deliver(result);
            self.turns.end();
            delivered?;
        }
        Ok(())
    }

    fn take(&self) -> Option<(J, u64)> {
        let (jobs, first) = &mut *lock(&self.jobs);
        let job = jobs.pop_front()?;
        *first += 1;
        Some((job, *first - 1))
    }
}
