//! Pipeline stages. Each turns one [`Stream`] into another, and describes itself to the planner.

pub mod bucket;
pub mod geo_near;
pub mod group;
pub mod join;
pub mod reshape;
pub mod select;
pub mod sort;
pub mod window;
pub mod write;

use anyhow::Result;

use crate::exec::{Env, Stream};
use crate::lang::plan::Compiler;
use crate::lang::query::Filter;
use crate::lang::table::{Entry, Kind, Table};
use crate::value::{Needs, Path, SortKey, Spec};
use group::Group;
use reshape::Unwind;
use select::Slice;

use window::PartitionKey;

/// A stage as written may be several as run: `$sortByCount` is a group and a sort.
pub type Stages = Vec<Box<dyn Stage>>;
pub type Build = fn(&mut Compiler, Spec) -> Result<Stages>;
pub type StageEntry = Entry<Build>;

pub static STAGES: Table<Build> = Table {
    kind: Kind::Stage,
    families: &[
        ("Selecting", select::STAGES),
        ("Reshaping", reshape::STAGES),
        ("Grouping", group::STAGES),
        ("Buckets", bucket::STAGES),
        ("Sorting", sort::STAGES),
        ("Windows and gaps", window::STAGES),
        ("Joining and combining", join::STAGES),
        ("Geometry", geo_near::STAGES),
        ("Writing", write::STAGES),
        ("JavaScript", crate::lang::script::STAGES),
    ],
};

/// How documents pass through a stage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    /// Each document gives exactly one, on its own, through [`crate::value::Row::with_document`].
    OneToOne,
    /// Each document gives any number, on its own.
    Streaming,
    /// Documents stream through, but their place in the input matters.
    Ordered,
    /// It reads all its input before it gives anything.
    Blocking,
    /// Blocking, and each task condenses its input first, so large tasks pay.
    Condensing,
}

/// What a stage may do to the documents that it passes on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changes {
    Nothing,
    DropsFields,
    Anything,
}

/// What later stages need of the order of some documents.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    AsGiven,
    /// A sort follows, so it is enough that each row carries its position.
    ForTies,
    Unneeded,
}

/// How a stage that does not stream can work on pieces of its input: on the machines of a cluster, or as a file grows.
#[derive(Clone, Copy)]
pub enum Distribution<'s> {
    /// Each piece is condensed to states, which merge by key.
    Groups(&'s Group),
    /// Ranges of the key are sorted apart. With a limit, only that many documents of each piece can matter.
    Sorted { key: &'s SortKey, limit: Option<u64> },
    /// It runs apart on documents with different keys, and gives them in the order of the keys.
    Partitions(&'s PartitionKey),
    /// Later input only adds to its results. With a limit, only that many documents of each piece can matter.
    Prefix { limit: Option<u64> },
    /// It needs all of its input in one place.
    Whole,
}

/// The planner, Spark and `--follow` know a stage by these answers alone, and every default is the cautious one.
pub trait Stage: Send + Sync + 'static {
    /// A streaming stage wraps `input`; a blocking one drains it here.
    ///
    /// In a sub-pipeline this is called once per outer document, from many threads.
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>>;

    /// Does the work that all runs share, such as hashing the other side of a join. It may use every thread.
    fn prepare(&mut self, _env: Env<'static>) -> Result<()> {
        Ok(())
    }

    /// For `--explain`: lines that say how it runs, where there is something to say.
    fn explain(&self) -> Vec<String> {
        Vec::new()
    }

    /// For `--stats`: what it has counted.
    fn counts(&self) -> Option<String> {
        None
    }

    /// If it writes its documents to a file and passes none on: how many it wrote last.
    fn written(&self) -> Option<u64> {
        None
    }

    // What it does to documents.

    fn flow(&self) -> Flow {
        Flow::Blocking
    }

    fn changes(&self) -> Changes {
        Changes::Anything
    }

    fn distribution(&self) -> Distribution<'_> {
        Distribution::Whole
    }

    /// Whether a later `$match` that reads `path` gives the same result if it runs before this stage.
    fn preserves(&self, _path: &Path) -> bool {
        false
    }

    /// Whether every document that it gives has a `$$SOURCE`, if those of its input do.
    fn keeps_source(&self) -> bool {
        self.flow() < Flow::Blocking
    }

    // Work that the scanner or a neighbour can do in its place.

    /// The query, if all that it does is to apply one.
    fn filter(&self) -> Option<&Filter> {
        None
    }

    fn slice(&self) -> Option<Slice> {
        None
    }

    fn unwind(&self) -> Option<&Unwind> {
        None
    }

    // What it is told about its surroundings. Each of these is called at most once, before `prepare`.

    /// Takes over the work of the stage that follows, if it can. That stage is then dropped.
    fn absorb(&mut self, _next: &dyn Stage) -> bool {
        false
    }

    /// Takes over a whole sort before it, whose label is `sort`, if it can. Gives the stages that must then follow.
    fn replace_sort(&mut self, _key: &SortKey, _sort: &'static str) -> Option<Stages> {
        None
    }

    /// What it reads of its input, given what later stages read of its output. It may drop work that goes unread.
    fn needs(&mut self, _after: Needs) -> Needs {
        Needs::whole()
    }

    /// The same for the order of the documents.
    fn needs_order(&mut self, after: Order) -> Order {
        if self.flow() == Flow::OneToOne { after } else { Order::AsGiven }
    }

    /// `$$SOURCE` is read, so the documents that it brings in must have one too.
    fn bind_source(&mut self) {}

    /// The bytes of another input, most of which it could skip after a [`Self::preview`].
    fn spared_by_preview(&self, _env: Env) -> Option<u64> {
        None
    }

    /// The documents of its one run will be those of `input`.
    fn preview(&mut self, _input: Stream) {}

    /// It will run again on each new result of `--follow`.
    fn repeat(&mut self) {}
}

/// What the build function of most stages returns.
pub fn one(stage: impl Stage) -> Result<Stages> {
    Ok(vec![Box::new(stage)])
}
