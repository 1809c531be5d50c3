//! What a map-reduce has done, for `--stats`. Each thread counts on its own.

use std::sync::Mutex;

use crate::exec::{Counter, lock};

static THREADS: Mutex<Vec<&Counts>> = Mutex::new(Vec::new());

// The alignment keeps two threads' counts out of one cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct Counts {
    pub input: Counter,
    pub emit: Counter,
    pub reduce: Counter,
    pub output: Counter,
}

impl Counts {
    pub(super) fn here() -> &'static Self {
        thread_local!(static OWN: &'static Counts = {
            let counts = &*Box::leak(Box::<Counts>::default());
            lock(&THREADS).push(counts);
            counts
        });
        OWN.with(|counts| *counts)
    }

    /// The input, emit, reduce and output counts of all threads, if there is a map-reduce.
    pub fn totals() -> Option<[u64; 4]> {
        let threads = lock(&THREADS);
        let each = threads.iter().map(|it| [&it.input, &it.emit, &it.reduce, &it.output].map(Counter::get));
        each.reduce(|a, b| std::array::from_fn(|at| a[at] + b[at]))
    }
}
