//! What a run tells besides its results: figures, and remarks on standard error.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anstyle::{AnsiColor, Style};
use indicatif::HumanCount;

use super::Runtime;
use crate::base::lock;
use crate::base::terminal::{printable, visible};

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const HINT: Style = AnsiColor::Cyan.on_default().bold();
pub const NOTE: Style = Style::new().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub fn say(style: Style, label: &str, text: &str) {
    // The progress bar may still be on this line.
    let clear = if std::io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
    // There is nowhere left to report a failure to report.
    _ = anstream::stderr().write_all(format!("{clear}{style}{label}:{style:#} {}\n", printable(text)).as_bytes());
}

impl Runtime {
    pub fn warn(&self, text: &str) {
        say(WARNING, "warning", text);
    }

    /// Tells of something that is no fault, on one line.
    pub fn notice(&self, text: &str) {
        say(Style::new(), "dumpq", &visible(text.as_bytes()));
    }
}

/// What the run has done so far, for the progress bar and `--stats`.
#[derive(Default)]
pub struct Stats {
    pub documents_read: Counter,
    /// Bytes of documents, after decompression.
    pub bytes_read: Counter,
    pub spills: Counter,
    pub bytes_spilled: Counter,
    pub documents_skipped: Counter,
    /// The blocks of the files that were read by their indexes, and those of them that were not read.
    pub blocks: Counter,
    pub blocks_skipped: Counter,
    /// The place and fault of the first few skipped documents.
    pub skipped: Mutex<Vec<String>>,
}

impl Stats {
    pub const MOST_NAMED: usize = 10;

    pub fn name_skipped(&self, places: impl IntoIterator<Item = String>) {
        let mut named = lock(&self.skipped);
        named.extend(places);
        named.truncate(Self::MOST_NAMED);
    }

    /// A line for each of the first few skipped documents, and one for the rest.
    pub fn skipped_lines(&self) -> Vec<String> {
        let mut lines = lock(&self.skipped).clone();
        let unnamed = self.documents_skipped.get().saturating_sub(lines.len() as u64);
        lines.extend((unnamed > 0).then(|| format!("and {} more damaged documents", HumanCount(unnamed))));
        lines
    }
}

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, n: usize) {
        self.0.fetch_add(n as u64, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
