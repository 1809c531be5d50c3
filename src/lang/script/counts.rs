//! What a map-reduce has done, for `--stats`.

use indicatif::HumanCount;

use crate::exec::Counter;

/// A share for each thread, or nearly.
#[derive(Default)]
pub struct Counts([Share; 32]);

// The alignment keeps two threads' counts out of one cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct Share {
    pub input: Counter,
    pub emit: Counter,
    pub reduce: Counter,
    pub output: Counter,
}

impl Counts {
    pub fn here(&self) -> &Share {
        &self.0[rayon::current_thread_index().map_or(0, |index| index + 1) % self.0.len()]
    }

    pub fn totals(&self) -> String {
        let sum = |of: fn(&Share) -> &Counter| HumanCount(self.0.iter().map(|share| of(share).get()).sum());
        let (input, emit) = (sum(|it| &it.input), sum(|it| &it.emit));
        format!("input {input}, emit {emit}, reduce {}, output {}", sum(|it| &it.reduce), sum(|it| &it.output))
    }
}
