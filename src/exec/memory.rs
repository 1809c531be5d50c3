//! The one memory budget, from which every stage that keeps data draws.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::{Resource, getrlimit};

pub struct Budget {
    /// What the whole process may use.
    pub limit: usize,
    used: AtomicUsize,
}

impl Budget {
    pub fn new(limit: Option<usize>) -> Self {
        // Stacks, code and what the allocator has only reserved count against an address limit too.
        let room = address_limit().map_or(usize::MAX, |limit| limit / 2);
        Self { limit: limit.unwrap_or_else(|| allowed().min(room) / 2).min(room), used: 0.into() }
    }

    /// What stages may keep. The rest is for tasks in flight, mapped pages and the allocator's slack.
    pub fn for_stages(&self) -> usize {
        self.limit / 8 * 3
    }

    /// Whether stages keep more than they may, so that whoever is growing should spill.
    pub fn is_exceeded(&self) -> bool {
        self.used.load(Relaxed) > self.for_stages()
    }

    pub fn hold(&'static self, bytes: usize) -> Held {
        self.used.fetch_add(bytes, Relaxed);
        Held { budget: self, bytes }
    }
}

/// Bytes counted against the budget until this is dropped.
pub struct Held {
    budget: &'static Budget,
    bytes: usize,
}

impl Held {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        self.budget.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }

    /// Whether the budget is exceeded, and this holds enough of it to be worth spilling.
    pub fn should_spill(&self) -> bool {
        self.budget.is_exceeded() && self.bytes > self.budget.for_stages() / 16
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// `256M` means 256 MiB.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let size = parse_size::Config::new().with_binary().parse_size(text).ok().filter(|size| *size > 0);
    size.and_then(|size| size.try_into().ok()).ok_or_else(|| "expected a size such as 256M or 2G".to_owned())
}

/// The lesser of `ulimit -v` and `ulimit -d`, past which an allocation fails even if its pages are never touched.
pub fn address_limit() -> Option<usize> {
    [Resource::As, Resource::Data].into_iter().filter_map(|limit| getrlimit(limit).current?.try_into().ok()).min()
}

/// The machine's memory, or the least limit of this process's control group and those above it.
fn allowed() -> usize {
    #[cfg(target_os = "linux")]
    let machine = rustix::system::sysinfo().totalram as usize * rustix::system::sysinfo().mem_unit as usize;
    // SAFETY: `sysconf` only reads a setting.
    #[cfg(not(target_os = "linux"))]
    let machine = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as usize * rustix::param::page_size();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some(("/sys/fs/cgroup", group, &["memory.max", "memory.high"][..])),
        ("memory", group) => Some(("/sys/fs/cgroup/memory", group, &["memory.limit_in_bytes"])),
        _ => None,
    });
    let files = limits.flat_map(|(root, group, files)| {
        let folders = Path::new(group).ancestors().map(move |group| Path::new(root).join(group));
        folders.flat_map(move |folder| files.iter().map(move |file| folder.join(file)))
    });
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).fold(machine, usize::min)
}
