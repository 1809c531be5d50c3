//! What the coordinator, the driver and the tasks say to each other. `driver.py` holds the other end.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use super::Job;
use super::route::Route;
use crate::exec::{Counter, Stats};

/// The tag of a frame is one of these, or the number of the share that its block belongs to.
pub const REPORT: i32 = -1;
pub const END: i32 = -2;
pub const FAILED: i32 = -3;

pub fn write_frame(out: &mut impl Write, tag: i32, body: &[u8]) -> io::Result<()> {
    let size = u32::try_from(body.len()).map_err(io::Error::other)?;
    out.write_all([tag.to_le_bytes(), size.to_le_bytes()].as_flattened())?;
    out.write_all(body)
}

pub fn read_frame(input: &mut impl Read) -> io::Result<(i32, Vec<u8>)> {
    let mut head = [[0; 4]; 2];
    input.read_exact(head.as_flattened_mut())?;
    let mut body = vec![0; u32::from_le_bytes(head[1]) as usize];
    input.read_exact(&mut body)?;
    Ok((i32::from_le_bytes(head[0]), body))
}

/// A line of JSON for the driver, which answers with frames up to [`END`] or [`FAILED`].
///
/// `sizes` holds the bytes that each task of the latest phase gave.
#[derive(Serialize)]
#[serde(tag = "verb", rename_all = "lowercase")]
pub enum Command<'c> {
    /// Runs a task for each portion, and answers with their reports.
    Scan { order: &'c str, portions: Vec<String> },
    /// Has the latest phase's blocks cut into shares, runs a task for each, and answers with their reports.
    Shuffle { sizes: &'c [u64], route: &'c str, shares: usize, order: &'c str },
    /// Answers with the blocks of the tasks in `sizes`, in order, holding about `batch` bytes at a time.
    Fetch { sizes: &'c [u64], batch: usize },
}

/// The first frame that a task reads. The driver does not look into it.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Run { job: Box<Job>, phase: usize },
    Route(Route),
}

/// The last frame that a task writes.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub task: usize,
    /// The bytes of its blocks.
    pub size: u64,
    /// Evenly spaced keys of its records, in hex.
    pub samples: Vec<String>,
    /// What it added to each of [`counters`].
    pub counts: [u64; 5],
    /// The places of the first few documents that it skipped.
    pub skipped: Vec<String>,
    /// The error in the data that ended it. Its blocks hold what came before.
    pub fault: Option<String>,
    /// The number of a feed in which its range was guessed to end inside a document.
    pub misguessed: Option<usize>,
}

pub fn counters(stats: &Stats) -> [&Counter; 5] {
    [&stats.documents_read, &stats.bytes_read, &stats.documents_skipped, &stats.spills, &stats.bytes_spilled]
}
