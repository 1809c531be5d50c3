//! Starting threads, of which the system may allow fewer than are wanted, or none.

use std::sync::mpsc::{Sender, channel};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::memory::address_limit;

/// Room for the deepest nesting that the limits allow, in any build.
pub const STACK_SIZE: usize = 64 << 20;

/// What a thread needs of the budget, for its tasks, its tables and what the allocator keeps for it.
const LEAST_SHARE: usize = 16 << 20;

/// A thread that has started and waits for its work, so that the work is not lost if there is no thread to be had.
pub struct Spare(Sender<Box<dyn FnOnce() + Send>>);

impl Spare {
    pub fn start() -> Option<Self> {
        let (sender, work) = channel::<Box<dyn FnOnce() + Send>>();
        let wait = move || _ = work.recv().map(|work| work());
        std::thread::Builder::new().stack_size(STACK_SIZE).spawn(wait).ok().map(|_| Self(sender))
    }

    /// It is never joined.
    pub fn run(self, work: impl FnOnce() + Send + 'static) {
        _ = self.0.send(Box::new(work));
    }
}

/// `wanted`, or one per core, but no more than `budget` can feed, or have their stacks in a quarter of what the process
/// may map.
pub fn count(wanted: Option<u16>, budget: usize) -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let most = address_limit().map_or(usize::MAX, |limit| limit / 4 / STACK_SIZE);
    wanted.map_or_else(cores, usize::from).min(most).min((budget / LEAST_SHARE).max(4)).max(1)
}

/// Gives rayon as many of `count` threads as will start, or else this one.
pub fn start_pool(count: usize) {
    // Each may hold spill files open, and the usual soft limit is there only for programs that use `select`.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let mut spares: Vec<_> = std::iter::from_fn(Spare::start).take(count).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(spares.len().max(1));
    let pool = if spares.is_empty() { pool.use_current_thread() } else { pool };
    let spawn = |worker: rayon::ThreadBuilder| {
        spares.pop().ok_or(std::io::ErrorKind::WouldBlock)?.run(|| worker.run());
        Ok(())
    };
    // A pool that exists already, as under a fuzzer, serves as well.
    _ = pool.spawn_handler(spawn).build_global();
}
