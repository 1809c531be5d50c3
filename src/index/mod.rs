//! The index of a file: where its blocks of documents lie, and what each may hold. `docs/index.md` has the format.
//!
//! ```text
//! outline ─ of each block ─▶ write ─▶ format ─▶ find ─ is it current? ─▶ sieve ─ which blocks? ─▶ Selection
//! ```

mod bounds;
mod find;
mod format;
mod gzip;
mod outline;
mod select;
mod sieve;
mod values;
mod write;

pub use find::{Stamp, exists, location};
pub use format::{Block, Packing, Parts, checksum};
pub use gzip::{Inflater, Point, Preface, Recorder};
pub use outline::{Outline, Outliner, is_tracked};
pub use select::{Index, Prefaces, Selection};
pub use sieve::{Sieve, Test};
pub use write::Writer;

/// The bytes of documents in a block. Reading one takes a small part of the time that starting a process does.
pub const BLOCK_SIZE: usize = 512 << 10;
