//! From bytes to documents: cutting the input into tasks, and decoding what the plan needs of each document.

mod bson;
mod bundle;
mod chunk;
mod json;
mod leaders;
mod mapped;
mod mapping;
mod member;
mod piped;
pub mod vector;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use leaders::Lead;
pub use mapped::guess_boundary;
pub use vector::{prefetch, prefetch_at};

use crate::exec::{Env, Stream, Task, blame};
use crate::expr::{Row, Variable};
use crate::input::{Bytes, Collection, Feed, Format, Origin};
use crate::plan::Needs;
use crate::query::Filter;
use crate::value::{Arena, Document, Value};

/// What the plan wants of the input.
pub struct Reading {
    pub needs: Needs,
    pub sieve: Option<Sieve>,
    pub lead: Option<Lead>,
    /// What those two read, if there is either. It is part of `needs`.
    pub deciding: Option<Needs>,
    /// The consumer condenses each task's documents, so large tasks pay.
    pub large_tasks: bool,
    /// The pipeline uses `$$SOURCE`.
    pub binds_source: bool,
    pub scout: Option<Scout>,
}

/// Sees a few documents before the first stage does, to ask for the memory that it will need for them.
pub type Scout = Box<dyn Fn(&[Document]) + Send + Sync>;

/// A leading `$match`, which can be decided before the rest of a document is decoded.
pub struct Sieve {
    pub filter: Filter,
    pub label: &'static str,
}

impl Sieve {
    #[inline(always)]
    fn passes(&self, row: &Row) -> Result<bool> {
        self.filter.matches(row).map_err(|error| blame(error, self.label))
    }
}

impl Reading {
    pub fn everything() -> Self {
        Self {
            needs: Needs::whole(),
            sieve: None,
            lead: None,
            deciding: None,
            large_tasks: false,
            binds_source: false,
            scout: None,
        }
    }
}

/// What the tasks of one feed share.
struct Source<'p> {
    origin: Origin,
    format: Format,
    reading: &'p Reading,
    env: Env<'p>,
}

impl Source<'_> {
    fn name(&self) -> String {
        let Origin { file, member, .. } = &self.origin;
        member.as_ref().map_or_else(|| file.clone(), |member| format!("{file} ({member})"))
    }

    fn task_size(&self) -> usize {
        if self.reading.large_tasks { self.env.runtime.task_limit().min(4 << 20) } else { self.env.runtime.task_size() }
    }
}

/// The documents of `collection`. Nothing is opened until tasks are taken.
pub fn stream<'p>(collection: &'p Collection, reading: &'p Reading, env: Env<'p>) -> Stream<'p> {
    // A task has one `$$SOURCE`, and skipped documents are named in order only from task to task.
    if collection.is_many_files() && !reading.binds_source && !env.runtime.options.skip_invalid {
        return bundle::stream(collection.feeds(), reading, env);
    }
    stream_feeds(collection.feeds(), reading, env)
}

pub fn stream_feeds<'p>(
    feeds: impl Iterator<Item = Result<Feed>> + Send + 'p,
    reading: &'p Reading,
    env: Env<'p>,
) -> Stream<'p> {
    // Damaged input is no stage's fault.
    let env = Env { label: "", ..env };
    Stream::new(feeds.flat_map(move |feed| {
        let failed = |error| Box::new(std::iter::once(Task::new(env, |_| Err(error)))) as Tasks;
        feed.and_then(|feed| tasks(feed, usize::MAX, reading, env)).unwrap_or_else(failed)
    }))
}

/// As [`stream_feeds`], but a regular file is taken to stop at `end`.
pub fn stream_until<'p>(feed: Feed, end: usize, reading: &'p Reading, env: Env<'p>) -> Result<Stream<'p>> {
    tasks(feed, end, reading, Env { label: "", ..env }).map(Stream)
}

type Tasks<'p> = Box<dyn Iterator<Item = Task<'p>> + Send + 'p>;

fn tasks<'p>(
    Feed { origin, format, bytes }: Feed,
    end: usize,
    reading: &'p Reading,
    mut env: Env<'p>,
) -> Result<Tasks<'p>> {
    if reading.binds_source {
        let arena: &Arena = Box::leak(Box::default());
        let text = |text: Option<&String>| text.map_or(Value::Null, |text| Value::string(text, arena));
        let Origin { file, db, collection, .. } = &origin;
        let fields = [("file", text(Some(file))), ("db", text(db.as_ref())), ("collection", text(collection.as_ref()))];
        env.bindings = env.bindings.with(Variable::SOURCE, Value::document(fields, arena), arena);
    }
    let source = Arc::new(Source { origin, format, reading, env });
    match bytes {
        Bytes::File(file, start) => mapped::tasks(&file, start..end, Arc::clone(&source)),
        Bytes::Stream(reader) => piped::tasks(reader, Arc::clone(&source)),
    }
    .with_context(|| format!("cannot read {}", source.name()))
}
