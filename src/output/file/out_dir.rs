//! What the output options mean to `$out` and `$merge`, which are compiled before the options are looked at.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use crate::exec::lock;

static CHOSEN: OnceLock<OutDir> = OnceLock::new();

pub struct OutDir {
    pub path: PathBuf,
    /// Whether `-o` was given as well.
    pub has_rival: bool,
    fail_empty: bool,
    written: Mutex<Option<u64>>,
}

impl OutDir {
    /// The first call settles it for the process.
    pub(in crate::output) fn announce(path: Option<PathBuf>, has_rival: bool, fail_empty: bool) -> &'static Self {
        let path = path.unwrap_or_else(|| "dumpq-out".into());
        CHOSEN.get_or_init(|| Self { path, has_rival, fail_empty, written: Mutex::default() })
    }

    pub fn get() -> &'static Self {
        Self::announce(None, false, false)
    }

    /// Applies `--fail-empty` to what reached the stage.
    pub fn check_empty(&self, is_empty: bool) -> anyhow::Result<()> {
        if is_empty && self.fail_empty { Err(crate::output::no_result()) } else { Ok(()) }
    }

    /// Notes that the result went into a collection of `count` documents, so that nothing is left to print.
    pub fn mark_written(&self, count: u64) {
        *lock(&self.written) = Some(count);
    }

    pub(in crate::output) fn take_written(&self) -> Option<u64> {
        lock(&self.written).take()
    }
}
