//! Counting the documents of every collection, and noting their damage: the work of `ls` and `verify`.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Inspection;
use crate::error::message;
use crate::exec::{self, Env, Runtime, Sink, Stats, lock};
use crate::expr::Row;
use crate::input::series::Bucket;
use crate::input::{Piece, Stored};
use crate::plan::Needs;
use crate::scan::{self, Reading};
use crate::value::Value;

/// How many damaged buckets of a collection are named.
const NAMED_BUCKETS: usize = 10;

#[derive(Default)]
pub struct Census {
    pub entries: Vec<Entry>,
    /// The faults that belong to no one collection.
    pub damage: Vec<String>,
}

/// One collection or view.
pub struct Entry {
    /// Its input, if there are several.
    pub file: Option<String>,
    pub stored: Arc<Stored>,
    pub kind: &'static str,
    /// None for a view.
    pub documents: Option<u64>,
    pub bytes: Option<u64>,
    pub damage: Vec<String>,
}

#[derive(Default)]
struct Tally {
    counts: Counts,
    bytes: u64,
    damage: Vec<String>,
}

#[derive(Default)]
struct Counts {
    documents: u64,
    /// These three mean something only if the documents turn out to be buckets.
    measurements: u64,
    bad_buckets: u64,
    named_buckets: Vec<String>,
}

impl Census {
    /// If `is_thorough`, all of every document is decoded.
    pub fn take(inspection: &Inspection, is_thorough: bool) -> Result<Self> {
        let mut env = inspection.env;
        let read = |tally: &mut Tally, piece| tally.read(piece, is_thorough, &mut env);
        let surveys = inspection.env.runtime.with_progress(|| None, || inspection.catalog.survey(read))?;
        let (mut census, is_one) = (Self::default(), surveys.len() == 1);
        for survey in surveys {
            census.damage.extend(survey.damage);
            let entry = |(stored, tally)| Entry::new(&survey.file, is_one, stored, tally);
            census.entries.extend(survey.collections.into_iter().map(entry));
        }
        Ok(census)
    }

    pub fn all_damage(&self) -> Vec<String> {
        self.entries.iter().flat_map(|entry| &entry.damage).chain(&self.damage).cloned().collect()
    }
}

impl Entry {
    fn new(file: &str, is_only_input: bool, stored: Arc<Stored>, Tally { counts, bytes, mut damage }: Tally) -> Self {
        damage.extend(stored.metadata().err().as_ref().map(message));
        let (kind, documents) = if stored.is_view().unwrap_or(false) {
            ("view", None)
        } else if stored.series().is_ok_and(|series| !series.is_missing()) {
            let unnamed = counts.bad_buckets - counts.named_buckets.len() as u64;
            let more = (unnamed > 0).then(|| format!("{unnamed} more buckets are damaged"));
            let faults = counts.named_buckets.into_iter().chain(more);
            damage.extend(faults.map(|fault| format!("{file} ({}): {fault}", stored.namespace())));
            ("timeseries", Some(counts.measurements))
        } else {
            ("collection", Some(counts.documents))
        };
        let file = (!is_only_input).then(|| file.to_owned());
        Self { file, stored, kind, documents, bytes: documents.map(|_| bytes), damage }
    }

    /// The fields with which its row begins.
    pub fn fields<'a>(&'a self) -> Vec<(&'static str, Value<'a>)> {
        let number = |n: Option<u64>| n.map_or(Value::Missing, |n| Value::integer(n as i64));
        let text = |text: Option<&'a str>| text.filter(|text| !text.is_empty()).map_or(Value::Null, Value::from);
        vec![
            ("file", self.file.as_deref().map_or(Value::Missing, Value::from)),
            ("db", text(self.stored.db.as_deref())),
            ("collection", text(Some(&self.stored.name))),
            ("kind", self.kind.into()),
            ("documents", number(self.documents)),
            ("bytes", number(self.bytes)),
        ]
    }
}

impl Tally {
    fn read(&mut self, Piece { feed, may_be_buckets }: Piece, is_thorough: bool, env: &mut Env<'static>) {
        let mut needs = if is_thorough { Needs::whole() } else { Needs::default() };
        if may_be_buckets {
            [&b"_id"[..], b"control", b"data"].into_iter().for_each(|name| needs.add(&[name]));
        }
        let reading = Reading { needs, ..Reading::everything() };
        let counter = Counter { may_be_buckets, is_thorough, total: std::mem::take(&mut self.counts).into() };
        let stats = &env.runtime.stats;
        let bytes_before = stats.bytes_read.get();
        let outcome = scan::stream_feeds(std::iter::once(feed), &reading, *env).drain(&counter, *env);
        self.counts = std::mem::take(&mut lock(&counter.total));
        self.bytes += stats.bytes_read.get() - bytes_before;
        self.damage.extend(skipped(stats));
        self.damage.extend(outcome.err().as_ref().map(message));
        // A run names only its first few skipped documents, and each collection should have its own named.
        if stats.documents_skipped.get() > 0 {
            let Runtime { options, budget, .. } = env.runtime;
            let (memory, temp_dir) = (Some(budget.limit), options.temp_dir.clone());
            *env = Runtime::start(exec::Options { memory, temp_dir, ..*options }).unwrap_or(*env);
        }
    }
}

/// The documents that have been skipped, a line each for the first few.
pub fn skipped(stats: &Stats) -> Vec<String> {
    let mut lines = lock(&stats.skipped).clone();
    let unnamed = stats.documents_skipped.get().saturating_sub(lines.len() as u64);
    lines.extend((unnamed > 0).then(|| format!("and {unnamed} more damaged documents after those")));
    lines
}

struct Counter {
    may_be_buckets: bool,
    is_thorough: bool,
    total: Mutex<Counts>,
}

impl Sink for Counter {
    type Part = Counts;

    fn start(&self) -> Counts {
        Counts::default()
    }

    fn push(&self, part: &mut Counts, row: &Row, _: u64) -> Result<bool> {
        part.documents += 1;
        // Once a part has named enough documents that are no buckets, it does not spell out errors for the rest.
        if self.may_be_buckets && part.named_buckets.len() == NAMED_BUCKETS && row.document.get("control").is_missing()
        {
            part.bad_buckets += 1;
        } else if self.may_be_buckets {
            match Bucket::new(row.document).and_then(|bucket| bucket.count(self.is_thorough)) {
                Ok(count) => part.measurements += count as u64,
                Err(error) => {
                    part.bad_buckets += 1;
                    part.named_buckets.push(message(&error.context(Bucket::damaged(row.document))));
                    part.named_buckets.truncate(NAMED_BUCKETS);
                }
            }
        }
        Ok(false)
    }

    fn commit(&self, part: Counts) -> Result<()> {
        let mut total = lock(&self.total);
        total.documents += part.documents;
        total.measurements += part.measurements;
        total.bad_buckets += part.bad_buckets;
        total.named_buckets.extend(part.named_buckets);
        total.named_buckets.truncate(NAMED_BUCKETS);
        Ok(())
    }
}
