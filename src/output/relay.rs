//! Slow work on what has been committed, shared among the threads and delivered in order.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};

use anyhow::Result;

use crate::exec::lock;

pub struct Relay<J> {
    /// The jobs that wait, and the number of the first.
    jobs: Mutex<(VecDeque<J>, u64)>,
    /// The job whose result is delivered next.
    turn: Mutex<u64>,
    moved: Condvar,
}

impl<J> Relay<J> {
    pub fn new() -> Self {
        Self { jobs: Mutex::new((VecDeque::new(), 0)), turn: Mutex::new(0), moved: Condvar::new() }
    }

    pub fn add(&self, job: J) {
        lock(&self.jobs).0.push_back(job);
    }

    /// Works until no job waits. Any number of threads may be here at once.
    pub fn run<T>(&self, work: impl Fn(J) -> T, deliver: impl Fn(T) -> Result<()>) -> Result<()> {
        while let Some((job, number)) = self.take() {
            let result = work(job);
            drop(self.moved.wait_while(lock(&self.turn), |turn| *turn != number));
            let delivered = deliver(result);
            *lock(&self.turn) += 1;
            self.moved.notify_all();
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
