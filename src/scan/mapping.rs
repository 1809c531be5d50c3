//! The one place that maps files.

use std::cell::Cell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Once;

use anyhow::Result;
use memmap2::{Advice, Mmap, UncheckedAdvice};
use rustix::process::{Resource, getrlimit};

/// Below this size, reading a file is quicker than mapping it.
pub const LEAST_MAPPED: u64 = 128 << 10;

const LARGEST_PAGE: usize = 2 << 20;

/// The content of a regular file.
pub enum Mapping {
    Read(Vec<u8>),
    Mapped { map: Mmap, last_words: &'static str },
}

thread_local! {
    /// What to say if this thread touches a page that its file no longer has.
    static LAST_WORDS: Cell<&'static str> = const { Cell::new("error: an input could not be read\n") };
}

impl Mapping {
    /// None if the file system cannot map it, or if it would take much of the addresses that the process may have.
    pub fn new(file: &File, name: &str) -> Result<Option<Self>> {
        let size = file.metadata()?.len();
        if size < LEAST_MAPPED {
            let mut bytes = vec![0; size as usize];
            file.read_exact_at(&mut bytes, 0)?;
            return Ok(Some(Self::Read(bytes)));
        } else if getrlimit(Resource::As).current.is_some_and(|limit| size > limit / 32) {
            return Ok(None);
        }
        static HANDLER: Once = Once::new();
        // SAFETY: the handler only makes calls that are safe in one.
        HANDLER
            .call_once(|| _ = unsafe { libc::signal(libc::SIGBUS, on_bus_error as *const () as libc::sighandler_t) });
        // SAFETY: none against another process that changes the file, as with any mapping. The scanners read past
        // what they have checked, but never past a length taken from the mapping, which is fixed. A page that has
        // gone ends the run with a message, and so does a `Witness` that finds other bytes.
        let Ok(map) = (unsafe { Mmap::map(file) }) else { return Ok(None) };
        _ = map.advise(Advice::Sequential);
        // A file that is not cached is then read in large pieces, which keeps the disk busy, and later runs map it in
        // large pages, which is several times cheaper.
        #[cfg(target_os = "linux")]
        let _ = map.advise(Advice::HugePage);
        let last_words = format!("error: {name} shrank, or its disk failed, while it was being read\n").leak();
        Ok(Some(Self::Mapped { map, last_words }))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped { map, last_words } => {
                LAST_WORDS.set(last_words);
                map
            }
        }
    }

    /// Maps a part that is about to be read in one go, since a prefetch cannot reach a page that is not mapped.
    pub fn load(&self, range: Range<usize>) {
        // The kernel maps this much around each fault, for less than it charges to populate a range on request.
        const AROUND: usize = 64 << 10;
        if let Self::Mapped { .. } = self {
            self.bytes()[range].iter().step_by(AROUND).for_each(|byte| _ = std::hint::black_box(*byte));
        }
    }

    /// As [`Self::release`], for a part whose neighbours may never be read.
    pub fn release_around(&self, range: Range<usize>) {
        self.release(range.start..(range.end + LARGEST_PAGE).min(self.bytes().len()));
    }

    /// Gives up the pages of a part that has been read, since they count as resident memory. Both ends are rounded
    /// down to the largest page, which cannot be given up in part without being mapped anew.
    pub fn release(&self, range: Range<usize>) {
        let range = range.start / LARGEST_PAGE * LARGEST_PAGE..range.end / LARGEST_PAGE * LARGEST_PAGE;
        if let Self::Mapped { map, .. } = self
            && !range.is_empty()
        {
            // SAFETY: the mapping is shared and read-only, so a later read finds the same bytes again.
            // It is only advice, and failing to give it changes no result.
            _ = unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len()) };
        }
    }
}

extern "C" fn on_bus_error(_: libc::c_int) {
    let words = LAST_WORDS.get();
    _ = rustix::io::write(rustix::stdio::stderr(), words.as_bytes());
    // Unfinished output and spill files have no names, so they go with us.
    signal_hook::low_level::exit(1);
}
