//! From paths to collections, and from a collection to its bytes, whatever wraps them.

use std::io::Read;

use anyhow::{Result, bail};

use crate::stage::Stage;
use crate::value::Spec;

/// The options that choose what to read.
#[derive(clap::Args, Default)]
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

/// All that the inputs of one command hold.
pub struct Catalog;

impl Catalog {
    /// With no paths, the input is standard input, which is touched only once something is asked of it.
    pub fn open(_paths: &[std::path::PathBuf], _options: Options, _env: crate::exec::Env<'static>) -> Result<Self> {
        Ok(Self)
    }

    /// The collection that the command runs on.
    pub fn main(&'static self) -> Result<Collection> {
        bail!("inputs are not supported")
    }

    /// A collection that a stage names, beside the main one unless `db` is given. If there is none, the error
    /// lists what there is.
    pub fn find(&'static self, _db: Option<&str>, _name: &str) -> Result<Collection> {
        bail!("inputs are not supported")
    }

    /// As [`Self::find`], but it is no error if there is none.
    pub fn try_find(&'static self, _db: Option<&str>, _name: &str) -> Result<Option<Collection>> {
        Ok(None)
    }

    /// Whether this file is, or lies in, an input, under any spelling of its path.
    pub fn reads(&self, _path: &std::path::Path) -> bool {
        false
    }
}

/// One or more stored collections, read in order as one. It is cheap to clone.
#[derive(Clone)]
pub struct Collection;

impl Collection {
    /// A loose file of documents.
    pub fn of_file(_path: &std::path::Path) -> Result<Self> {
        Ok(Self)
    }

    pub fn name(&self) -> &str {
        ""
    }

    /// The name of its database, if it is part of a dump.
    pub fn db(&self) -> Option<&str> {
        None
    }

    /// Its metadata.json, with `options` (such as `collation`) and `indexes`. Missing if it has none.
    pub fn metadata(&self) -> Spec {
        Spec::Missing
    }

    /// For a view, the stages that make it of the stored documents.
    pub fn view_stages(&self) -> Vec<Spec> {
        Vec::new()
    }

    /// For a time series, the stage that turns stored buckets into measurements.
    pub fn unpacker(&self) -> Option<Box<dyn Stage>> {
        None
    }

    /// Opens its parts, one at a time.
    pub fn feeds(&self) -> Box<dyn Iterator<Item = Result<Feed>> + Send + '_> {
        Box::new(std::iter::empty())
    }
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
