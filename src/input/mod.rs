//! From paths to collections, and from a collection to its bytes, whatever wraps them.
//!
//! ```text
//! catalog ─ which collection ─▶ dump (folder, tar, zip, archive) ─ where it lies ─▶ bytes ─▶ Feed
//! ```

mod bytes;
mod catalog;
mod collection;
mod dump;
mod home;
mod salvage;
pub mod series;
mod survey;

use std::io::Read;

pub use bytes::{Compression, FileReader, Shape, read_ahead};
pub use catalog::Catalog;
pub use collection::{Collection, Lot};
pub use dump::{BUCKETS, Checksum, Stored};
pub use home::{Home, INDEX_ENDING};
pub use salvage::Broken;
pub use survey::{Piece, Survey};

/// The options that choose what to read.
#[derive(clap::Args, Clone, Default, serde::Serialize, serde::Deserialize)]
#[group(skip)]
pub struct Options {
    /// The database to read in a dump, or a pattern such as 'tenant_*'
    #[arg(short, long, value_name = "NAME")]
    pub db: Option<String>,
    /// The collection to read in a dump, or a pattern
    #[arg(short, long, value_name = "NAME")]
    pub collection: Option<String>,
    /// Where a join finds the collection NAME: PATH, or PATH#DB.COLLECTION
    #[arg(long, value_name = "NAME=PATH")]
    pub from: Vec<String>,
}

/// The documents of one file or archive member, unpacked, as BSON or as UTF-8 text with no byte order mark.
pub struct Feed {
    pub origin: Origin,
    pub format: Format,
    pub bytes: Bytes,
}

/// Where documents come from, for errors and `$$SOURCE`.
#[derive(Clone, Default)]
pub struct Origin {
    /// The path as the user gave it, or `standard input`.
    pub file: String,
    /// What is being read inside that file, if it is a container. Lines and offsets count from its start.
    pub member: Option<String>,
    pub db: Option<String>,
    pub collection: Option<String>,
    /// Reading it to its end would prove nothing about what came before.
    pub lacks_checksum: bool,
    /// A later feed has the checksum of this one or of an earlier one, as in an archive of several collections.
    pub is_interleaved: bool,
}

impl Origin {
    pub fn name(&self) -> String {
        self.member.as_ref().map_or_else(|| self.file.clone(), |member| format!("{} ({member})", self.file))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Bson,
    Text,
}

pub enum Bytes {
    /// A regular file, for the scanner to map. The documents begin at this offset.
    File(std::fs::File, usize),
    /// The scanner reads it on a thread of its own, so decompression overlaps the pipeline.
    Stream(Box<dyn Read + Send>),
}
