//! From bytes to documents: cutting the input into tasks, and decoding what the plan needs of each document.

mod bson;
mod bundle;
mod chunk;
mod feeds;
mod indexed;
mod indexing;
mod json;

mod mapped;
mod mapping;
mod member;
mod pick;
mod piped;
mod sift;
mod splitter;
mod top;
mod witness;

use std::fs::File;
use std::io::{BufReader, Read};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

pub use indexed::{cost, indexed_size, select, stream as stream_selection};
pub use indexing::{Indexed, Unfit, write_index};
pub use mapped::guess_boundary;
pub use top::Top;

pub use witness::fingerprint;

use crate::exec::{Env, Stream, Task};
use crate::index::{self, Sieve};
use crate::input::{Collection, Feed, FileReader, Format, Lot, Origin, read_ahead};
use crate::value::{Arena, Needs, Row, Value, Variable};

use feeds::Feeds;
use piped::Piped;
use witness::Witness;

/// What the plan wants of the input.
#[derive(Default)]
pub struct Reading {
    pub needs: Needs,
    /// Which documents are wanted. It is asked before the rest of a document is decoded, where that pays.
    pub filter: Option<Predicate>,
    pub top: Option<Top>,
    /// What those two read, if there is either. It is part of `needs`.
    pub deciding: Option<Needs>,
    /// What every wanted document passes. They are made only if there is an index to ask.
    pub sieves: Vec<Box<dyn Fn() -> Sieve + Send + Sync>>,
    /// Only the first of the wanted documents by this sort matter, and no other can cause an error.
    pub first: Option<Top>,
    /// The consumer condenses each task's documents, so large tasks pay.
    pub large_tasks: bool,
    /// The pipeline uses `$$SOURCE`.
    pub binds_source: bool,
}

pub type Predicate = Box<dyn Fn(&Row) -> Result<bool> + Send + Sync>;

impl Reading {
    pub fn everything() -> Self {
        Self { needs: Needs::whole(), ..Self::default() }
    }
}

/// What the tasks of one feed share.
struct FeedScan<'p> {
    origin: Origin,
    format: Format,
    reading: &'p Reading,
    env: Env<'p>,
    /// It looks at the file again once the last task is done.
    witness: Option<Arc<Witness>>,
    /// For a file that is read as a stream, the offset at which that starts.
    unread: Option<(File, usize)>,
    unread_lines: OnceLock<usize>,
}

impl<'p> FeedScan<'p> {
    fn new(origin: Origin, format: Format, reading: &'p Reading, mut env: Env<'p>) -> Self {
        if reading.binds_source {
            let arena: &Arena = Box::leak(Box::default());
            let text = |text: Option<&String>| text.map_or(Value::Null, |text| Value::string(text, arena));
            let Origin { file, db, collection, .. } = &origin;
            let fields =
                [("file", text(Some(file))), ("db", text(db.as_ref())), ("collection", text(collection.as_ref()))];
            env.bindings = env.bindings.with(Variable::SOURCE, Value::document(fields, arena), arena);
        }
        Self { origin, format, reading, env, witness: None, unread: None, unread_lines: OnceLock::new() }
    }

    /// The lines before the stream's start, which only a message needs.
    fn unread_lines(&self) -> usize {
        let count = |(file, start): &(File, usize)| {
            let head = BufReader::new(FileReader::part(file.try_clone().ok()?, 0..*start as u64));
            Some(head.bytes().map_while(Result::ok).filter(|byte| *byte == b'\n').count())
        };
        *self.unread_lines.get_or_init(|| self.unread.as_ref().and_then(count).unwrap_or(0))
    }

    fn task_size(&self) -> usize {
        if self.reading.large_tasks { self.env.runtime.large_task_size() } else { self.env.runtime.task_size() }
    }
}

/// The documents of `collection`. Nothing is opened until tasks are taken.
pub fn stream<'p>(collection: &'p Collection, reading: &'p Reading, env: Env<'p>) -> Stream<'p> {
    if collection.lots().filter_map(Lot::home).any(|home| index::exists(&home.path, env.runtime)) {
        let sieve = reading.sieve();
        return Stream::new(collection.lots().flat_map(move |lot| {
            match lot.home().and_then(|home| Some((select(&home, &sieve, reading, env)?, home))) {
                Some((selection, home)) => {
                    reading.count_blocks(&selection, env);
                    stream_selection(&home, selection, reading, env).0
                }
                None => stream_feeds(lot.feeds(), reading, env).0,
            }
        }));
    }
    // Damage that is skipped is noted as it is read, which has to be in order.
    let feeds = match collection.has_separate_feeds() && !env.runtime.options.skip_invalid {
        true => Box::new(read_ahead(collection.feeds())),
        false => collection.feeds(),
    };
    // A task has one `$$SOURCE`, and skipped documents are named in order only from task to task.
    if collection.is_many_files() && !reading.binds_source && !env.runtime.options.skip_invalid {
        return bundle::stream(feeds, reading, env);
    }
    stream_feeds(feeds, reading, env)
}

pub fn stream_feeds<'p>(
    feeds: impl Iterator<Item = Result<Feed>> + Send + 'p,
    reading: &'p Reading,
    env: Env<'p>,
) -> Stream<'p> {
    Stream::new(Feeds::new(feeds, usize::MAX, reading, env))
}

/// As [`stream_feeds`], but a regular file is taken to stop at `end`.
pub fn stream_until<'p>(feed: Feed, end: usize, reading: &'p Reading, env: Env<'p>) -> Stream<'p> {
    Stream::new(Feeds::new(std::iter::once(Ok(feed)), end, reading, env))
}

pub type Growing = (Origin, Format, Box<dyn Read + Send>);

/// The documents of a file that is expected to change, as `reader` finds them.
pub fn stream_growing<'p>((origin, format, reader): Growing, reading: &'p Reading, env: Env<'p>) -> Stream<'p> {
    Stream::new(Piped::new(reader, 0, FeedScan::new(origin, format, reading, Env { label: "", ..env })))
}

type Tasks<'p> = Box<dyn Iterator<Item = Task<'p>> + Send + 'p>;
