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

use std::any::Any;

use anyhow::Result;

use crate::exec::{Env, Stream};
use crate::plan::{Compiler, Needs};
use crate::scan::Scout;
use crate::table::{Entry, Kind, Table};
use crate::value::{Path, Spec};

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
        ("JavaScript", crate::script::STAGES),
    ],
};

/// How documents pass through a stage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    /// Each document gives exactly one, on its own, through [`crate::expr::Row::with_document`].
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

/// The planner knows a stage by these answers alone, and every default is the cautious one.
pub trait Stage: Any + Send + Sync {
    /// A streaming stage wraps `input`; a blocking one drains it here.
    ///
    /// In a sub-pipeline this is called once per outer document, from many threads.
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>>;

    fn flow(&self) -> Flow {
        Flow::Blocking
    }

    /// What it reads of its input, given what later stages read of its output.
    ///
    /// It is called once, after the rewrites, so a stage may also drop work whose result goes unread.
    fn needs(&mut self, _after: Needs) -> Needs {
        Needs::whole()
    }

    /// Whether a later `$match` that reads `path` gives the same result if it runs before this stage.
    fn preserves(&self, _path: &Path) -> bool {
        false
    }

    /// Whether every document that it gives has a `$$SOURCE`, if those of its input do.
    fn keeps_source(&self) -> bool {
        self.flow() < Flow::Blocking
    }

    /// Tells it that `$$SOURCE` is read, so that the documents which it brings in have one too.
    fn bind_source(&mut self) {}

    /// Takes over the work of the stage that follows, if it can. That stage is then dropped.
    fn absorb(&mut self, _next: &mut dyn Stage) -> bool {
        false
    }

    /// Does the work that all runs share, such as hashing the other side of a join. It may use every thread.
    fn prepare(&mut self, _env: Env<'static>) -> Result<()> {
        Ok(())
    }

    /// For a first stage that would wait on memory for each document. It is asked after [`Self::prepare`].
    fn scout(&self) -> Option<Scout> {
        None
    }

    /// For `--explain`: lines that say how it runs, where there is something to say.
    fn explain(&self) -> Vec<String> {
        Vec::new()
    }
}

impl dyn Stage {
    pub fn downcast<S: Stage>(&self) -> Option<&S> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn downcast_mut<S: Stage>(&mut self) -> Option<&mut S> {
        (self as &mut dyn Any).downcast_mut()
    }
}

/// What the build function of most stages returns.
pub fn one(stage: impl Stage) -> Result<Stages> {
    Ok(vec![Box::new(stage)])
}
