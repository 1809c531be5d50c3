//! Putting a filter's questions to documents, on any number of threads, until all are settled.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use bstr::ByteSlice;

use super::question::Question;
use crate::base::error::{Enough, nearest};
use crate::base::lock;
use crate::exec::{Env, Sink, Stream};
use crate::lang::query::Filter;
use crate::value::{Document, Needs, Path, Row, Value};

/// From how many documents near names are gathered, and how many names are kept.
pub const NAMED_DOCUMENTS: u64 = 1000;
const MOST_NAMES: usize = 2000;

pub struct Survey {
    questions: Vec<Question>,
    /// How many documents have had their names gathered.
    named: AtomicU64,
    /// Dotted paths.
    names: Mutex<BTreeSet<String>>,
    /// How many documents [`Self::read`] has seen.
    read: AtomicU64,
}

impl Survey {
    pub fn of(filter: &Filter) -> Self {
        Self { questions: Question::all(filter), named: 0.into(), names: Mutex::default(), read: 0.into() }
    }

    pub fn is_open(&self) -> bool {
        self.questions.iter().any(Question::is_open)
    }

    pub fn documents(&self) -> u64 {
        self.read.load(Relaxed)
    }

    pub fn add_needs(&self, needs: &mut Needs) {
        self.questions.iter().filter(|it| it.is_open()).for_each(|it| needs.add_indexed(&it.path.0));
    }

    pub fn see(&self, document: Document) {
        self.questions.iter().filter(|it| it.is_open()).for_each(|it| it.see(document));
        let named = self.named.load(Relaxed);
        if named == 0 || named < NAMED_DOCUMENTS && self.questions.iter().any(Question::is_missing) {
            self.named.fetch_add(1, Relaxed);
            gather(document.into(), &mut String::new(), &mut lock(&self.names));
        }
    }

    /// Sees up to `most` documents, in order. Returns whether that was all of them.
    pub fn read(&self, documents: Stream, most: u64) -> Result<bool> {
        let outcome = documents.for_each(&mut |row| {
            self.see(row.document);
            if self.read.fetch_add(1, Relaxed) + 1 < most && self.is_open() { Ok(()) } else { Err(Enough.into()) }
        });
        is_complete(outcome)
    }

    pub fn drain(&self, documents: Stream, env: Env) -> Result<bool> {
        is_complete(documents.drain(self, env))
    }

    /// `among` names the documents that were seen.
    pub fn hints(&self, label: &str, among: &str) -> Vec<String> {
        let missing = |question: &Question| {
            let near = self.near(&question.path).map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            format!("there is no field {} in {among}{near}", question.path)
        };
        let faults = self.questions.iter().filter(|_| self.named.load(Relaxed) > 0).filter_map(|question| {
            (question.stray_variable())
                .or_else(|| question.is_missing().then(|| missing(question)))
                .or_else(|| question.wrong_type(among))
        });
        faults.map(|fault| format!("{label} passed nothing: {fault}")).collect()
    }

    /// A path with a slip in it, or the same name at another depth.
    fn near(&self, path: &Path) -> Option<String> {
        let (names, wanted) = (lock(&self.names), path.to_string());
        let others = || names.iter().map(String::as_str).filter(|name| *name != wanted);
        let last = |name: &str| name.rsplit('.').next().map(str::to_lowercase);
        let elsewhere = || others().find(|name| last(name) == last(&wanted));
        nearest(wanted.as_bytes(), others()).or_else(elsewhere).map(str::to_owned)
    }
}

impl Sink for Survey {
    type Part = ();

    fn start(&self) {}

    fn push(&self, (): &mut (), row: &Row, _: u64) -> Result<bool> {
        self.see(row.document);
        if self.is_open() { Ok(false) } else { Err(Enough.into()) }
    }

    fn commit(&self, (): ()) -> Result<()> {
        Ok(())
    }
}

fn is_complete(outcome: Result<()>) -> Result<bool> {
    outcome.map(|()| true).or_else(|error| if error.is::<Enough>() { Ok(false) } else { Err(error) })
}

/// Adds the paths in `value`. `path` leads to it, and ends in a dot unless it is empty.
fn gather(value: Value, path: &mut String, names: &mut BTreeSet<String>) {
    value.as_array().into_iter().flatten().take(10).for_each(|item| gather(item, path, names));
    for field in value.as_document().into_iter().flatten() {
        if names.len() >= MOST_NAMES {
            return;
        }
        let outer = path.len();
        path.push_str(&field.name.to_str_lossy());
        if !names.contains(path) {
            names.insert(path.clone());
        }
        path.push('.');
        gather(field.value, path, names);
        path.truncate(outer);
    }
}
