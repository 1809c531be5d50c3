//! Running a plan: streams of tasks, the threads that drain them, and the memory they share.
//!
//! A [`Stream`] is a sequence of tasks, each of which pushes some documents through the streaming stages into a
//! [`Sink`]. Tasks run in parallel and their parts are committed in order, so results and errors never depend on
//! scheduling.

mod audit;
pub mod diagnostics;
mod drive;
mod memory;
mod records;
mod slice;
mod sort;
mod spool;
mod stream;
mod threads;

use std::path::PathBuf;
use std::sync::Once;

use serde::{Deserialize, Serialize};

pub use audit::{Audit, Diligence};
pub use diagnostics::{Counter, Stats};
pub use drive::{ROW_BITS, Sink};
pub use memory::{Budget, Held, address_limit, parse_size};
pub use records::{Record, Records};
pub use sort::{Sorted, Sorter, Stretch};
pub use spool::{SpillFile, Spool};
pub use stream::{Emit, Guess, Stream, Task};
pub use threads::{STACK_SIZE, Spare};

use crate::value::Bindings;

/// The options that shape a run and never change its result.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
#[group(skip)]
pub struct Options {
    /// How many threads to use [default: one per core]
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// The memory above which work spills to disk, as in 256M [default: half of what is allowed]
    #[arg(long, value_name = "SIZE", value_parser = memory::parse_size)]
    pub memory: Option<usize>,
    /// Where work spills [default: $TMPDIR]
    #[arg(long, value_name = "DIR")]
    #[serde(skip)]
    pub temp_dir: Option<PathBuf>,
    /// Go on past damaged documents, and say how many and where
    #[arg(long)]
    pub skip_invalid: bool,
    /// Where indexes are written and looked for [default: $DUMPQ_INDEX_DIR, or beside their inputs]
    #[arg(long, value_name = "DIR")]
    pub index_dir: Option<PathBuf>,
    /// Read the input as if it had no index
    #[arg(long)]
    pub no_index: bool,
    /// Cut the input into tasks of this size, to test that results do not depend on it
    #[arg(long, value_name = "SIZE", value_parser = memory::parse_size, hide = true)]
    pub task_size: Option<usize>,

    /// Run the stages as written, to test that the planner changes no result
    #[arg(long, hide = true)]
    pub no_optimize: bool,
}

/// What all the work of one command shares.
pub struct Runtime {
    pub options: Options,
    pub threads: usize,
    pub budget: Budget,
    pub stats: Stats,
    pub audit: Audit,
    pool: Once,
}

impl Runtime {
    /// The runtime lives as long as the process.
    pub fn start(options: Options) -> Env<'static> {
        let budget = Budget::new(options.memory);
        let threads = threads::count(options.threads, budget.limit);
        let (stats, audit) = Default::default();
        let runtime = Box::leak(Box::new(Self { options, threads, budget, stats, audit, pool: Once::new() }));
        Env { runtime, bindings: Bindings::default(), label: "", threads, is_nested: false, first_task: 0 }
    }

    /// Comes before any use of rayon. A run too small to share out never pays for starting threads.
    pub fn start_threads(&self) {
        self.pool.call_once(|| threads::start_pool(self.threads));
    }

    pub fn has_threads(&self) -> bool {
        self.pool.is_completed()
    }

    pub fn temp_dir(&self) -> PathBuf {
        self.options.temp_dir.clone().unwrap_or_else(std::env::temp_dir)
    }

    pub fn index_dir(&self) -> Option<PathBuf> {
        let by_variable = || std::env::var_os("DUMPQ_INDEX_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        self.options.index_dir.clone().or_else(by_variable)
    }

    /// The most bytes that one task should read or hold.
    pub fn task_limit(&self) -> usize {
        self.options.task_size.unwrap_or((self.budget.limit / (32 * self.threads)).clamp(64 << 10, 16 << 20))
    }

    /// The bytes of a task whose documents are condensed: the more it reads, the more of them share a group.
    pub fn large_task_size(&self) -> usize {
        self.options.task_size.unwrap_or((self.budget.limit / (128 * self.threads)).clamp(self.task_size(), 32 << 20))
    }

    /// The bytes of an ordinary task: enough to hide its overhead, and few enough to stay in cache.
    pub fn task_size(&self) -> usize {
        self.task_limit().min(1 << 20)
    }
}

/// What a stage knows of the run that it is part of.
#[derive(Clone, Copy)]
pub struct Env<'p> {
    pub runtime: &'static Runtime,
    /// The variables of enclosing `$lookup`s.
    pub bindings: Bindings<'p>,
    /// The stage to blame for errors.
    pub label: &'static str,
    /// How many threads may drain a stream.
    pub threads: usize,
    /// It is one of many small runs, inside a task.
    pub is_nested: bool,
    /// The number from which tasks are counted, for positions that go on from those of another stream.
    pub first_task: u64,
}

impl Env<'_> {
    /// How many tasks may be under way or wait for their commit.
    pub fn tasks_ahead(self) -> usize {
        2 * self.threads
    }

    /// For a sub-pipeline that runs inside a task, on that task's thread alone.
    pub fn nested<'q>(self, bindings: Bindings<'q>) -> Env<'q> {
        Env { runtime: self.runtime, bindings, label: self.label, threads: 1, is_nested: true, first_task: 0 }
    }
}
