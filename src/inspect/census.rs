//! Counting the documents of every collection, and noting their damage: the work of `ls` and `verify`.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Error, Result};

use super::restore::{self, Keys, Pen};
use crate::base::error::message;
use crate::base::lock;
use crate::exec::{Env, Records, Runtime, Sink};
use crate::index::Index;
use crate::input::series::Bucket;
use crate::input::{Home, Piece, Stored};
use crate::scan::{self, Reading};
use crate::session::{Progress, Session};
use crate::value::{Needs, Row, Value};

/// How many faults of one kind are named in a collection.
const NAMED: usize = 10;

#[derive(Default)]
pub struct Census {
    pub entries: Vec<Entry>,
    /// The damage that belongs to no one collection.
    pub damage: Vec<String>,
    /// What else makes a backup bad, though it can be read.
    pub faults: Vec<String>,
    /// Each file that was passed over, and why.
    pub strays: Vec<String>,
}

/// One collection or view.
pub struct Entry {
    /// Where it lies, if there are several inputs or dumps.
    pub file: Option<String>,
    pub stored: Arc<Stored>,
    pub kind: &'static str,
    /// None for a view.
    pub documents: Option<u64>,
    pub bytes: Option<u64>,
    pub damage: Vec<String>,
    /// What only follows from damage elsewhere.
    pub consequences: Vec<String>,
}

/// What was found in one piece.
#[derive(Default)]
struct Tally {
    counts: Counts,
    bytes: u64,
    damage: Vec<String>,
    is_consequence: bool,
    /// The blocks of its `_id`s, if they were set aside.
    aside: Option<Range<usize>>,
}

#[derive(Default)]
struct Counts {
    documents: u64,
    /// The documents that a server would not store.
    refused: Faults,
    /// These two mean something only if the documents turn out to be buckets.
    measurements: u64,
    bad_buckets: Faults,
}

/// The first few, and how many there are.
#[derive(Default)]
struct Faults {
    named: Vec<String>,
    count: u64,
}

impl Census {
    /// If `is_thorough`, all of every document is decoded, and held against what a server would demand of it.
    pub fn take(session: &Session, is_thorough: bool) -> Result<Self> {
        let (Session { catalog, env: first, .. }, mut env) = (session, session.env);
        let mut keys = is_thorough.then(|| Keys::new(catalog, *first));
        let has_unique_index = |stored: &Stored| is_thorough && restore::unique_indexes(stored).next().is_some();
        let read = |piece| Tally::of(piece, keys.as_mut(), &mut env);
        let known = |home: &Home| if is_thorough { None } else { Tally::by_index(home, first.runtime) };
        let survey = |_| catalog.survey(read, has_unique_index, known);
        let surveys = Progress::during(&first.runtime.stats, || None, survey)?;
        let (mut census, is_one) = (Self::default(), surveys.len() == 1);
        for survey in surveys {
            census.damage.extend(survey.damage);
            census.faults.extend(survey.faults);
            census.strays.extend(survey.strays);
            let repeats_names = survey.collections.windows(2).any(|two| two[0].0.namespace() == two[1].0.namespace());
            for (stored, tallies) in survey.collections {
                if let Some(keys) = &mut keys {
                    tallies
                        .iter()
                        .flat_map(|tally| tally.aside.clone())
                        .try_for_each(|ids| keys.take_up(ids, &stored))?;
                }
                if has_unique_index(&stored) && tallies.iter().any(|tally| tally.aside.is_some()) {
                    let name = stored.namespace();
                    first
                        .runtime
                        .warn(&format!("the unique indexes of {name} are not checked; save the tar file first"));
                }
                let file = if repeats_names { Some(stored.place()) } else { (!is_one).then(|| survey.file.clone()) };
                let unsound = stored.metadata().ok().and_then(|metadata| restore::check_indexes(metadata).err());
                let mut entry = Entry::new(file, stored, tallies);
                entry.note(unsound.filter(|_| is_thorough).as_ref().map(message));
                census.entries.push(entry);
            }
        }
        for (stored, repeats) in keys.map(Keys::repeats).transpose()?.into_iter().flatten() {
            let own = census.entries.iter_mut().find(|entry| Arc::ptr_eq(&entry.stored, &stored));
            own.into_iter().for_each(|entry| entry.note(repeats.iter().cloned()));
        }
        Ok(census)
    }

    /// With causes before their consequences.
    pub fn all_damage(&self) -> Vec<String> {
        let (own, consequences) =
            (self.entries.iter().map(|it| &it.damage), self.entries.iter().map(|it| &it.consequences));
        [&self.damage].into_iter().chain(own).chain(consequences).flatten().cloned().collect()
    }
}

impl Entry {
    fn new(file: Option<String>, stored: Arc<Stored>, tallies: Vec<Tally>) -> Self {
        let mut damage = Vec::from_iter(stored.metadata().err().as_ref().map(message));
        let (mut counts, mut bytes, mut consequences) = (Counts::default(), 0, Vec::new());
        for tally in tallies {
            counts.add(tally.counts);
            bytes += tally.bytes;
            if tally.is_consequence { &mut consequences } else { &mut damage }.extend(tally.damage);
        }
        let (kind, documents, faults) = if stored.is_view().unwrap_or(false) {
            ("view", None, Vec::new())
        } else if is_series(&stored) {
            ("timeseries", Some(counts.measurements), counts.bad_buckets.lines("buckets are damaged"))
        } else {
            // An entry of the oplog wraps a document, and so may exceed a server's limits.
            let refused = if stored.is_oplog() { Faults::default() } else { counts.refused };
            ("collection", Some(counts.documents), refused.lines("documents would be refused"))
        };
        let mut entry = Self { file, stored, kind, documents, bytes: documents.map(|_| bytes), damage, consequences };
        entry.note(faults);
        entry
    }

    fn note(&mut self, faults: impl IntoIterator<Item = String>) {
        let name = Some(self.stored.namespace()).filter(|name| !name.is_empty());
        let place = self.stored.place() + &name.map(|name| format!(" ({name})")).unwrap_or_default();
        self.damage.extend(faults.into_iter().map(|fault| format!("{place}: {fault}")));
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

fn is_series(stored: &Stored) -> bool {
    stored.series().is_ok_and(|series| !series.is_missing())
}

impl Tally {
    /// An index counts buckets, not the measurements in them.
    fn by_index(home: &Home, runtime: &'static Runtime) -> Option<Self> {
        let (documents, bytes) = Index::of(home, |_| true, runtime).filter(|_| !is_series(&home.stored))?.totals();
        Some(Self { counts: Counts { documents, ..Counts::default() }, bytes, ..Self::default() })
    }

    /// There are `keys` if the reading is to be thorough.
    fn of(piece: Piece, mut keys: Option<&mut Keys>, env: &mut Env<'static>) -> Self {
        let (is_consequence, Piece { feed, stored }) = (piece.is_consequence(), piece);
        let may_be_buckets = stored.as_deref().is_none_or(is_series);
        let mut needs = if keys.is_some() { Needs::whole() } else { Needs::default() };
        if may_be_buckets {
            [&b"_id"[..], b"control", b"data"].into_iter().for_each(|name| needs.add(&[name]));
        }
        let reading = Reading { needs, ..Reading::everything() };
        let (pen, keys) = (keys.as_mut().map(|keys| keys.pen(stored.as_ref())), keys.as_deref());
        let part_size = env.runtime.task_limit();
        let counter = Counter { may_be_buckets, keys: keys.zip(pen), part_size, total: Mutex::default() };
        let stats = &env.runtime.stats;
        let (bytes_before, aside_before) = (stats.bytes_read.get(), keys.map_or(0, Keys::set_aside));
        let outcome = scan::stream_feeds(std::iter::once(feed), &reading, *env).drain(&counter, *env);
        let tally = Self {
            counts: std::mem::take(&mut lock(&counter.total)),
            bytes: stats.bytes_read.get() - bytes_before,
            // A cut or a wrong checksum is the cause of the bad documents near it.
            damage: outcome.err().as_ref().map(message).into_iter().chain(stats.skipped_lines()).collect(),
            is_consequence,
            aside: keys.filter(|_| stored.is_none()).map(|keys| aside_before..keys.set_aside()),
        };
        // A run names only its first few skipped documents, and each collection should have its own named.
        if stats.documents_skipped.get() > 0 {
            *env = Runtime::start(env.runtime.options.clone());
        }
        tally
    }
}

impl Counts {
    fn add(&mut self, other: Self) {
        self.documents += other.documents;
        self.measurements += other.measurements;
        self.refused.add(other.refused);
        self.bad_buckets.add(other.bad_buckets);
    }
}

impl Faults {
    fn note(&mut self, error: Error) {
        self.count += 1;
        self.named.extend((self.named.len() < NAMED).then(|| message(&error)));
    }

    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.named.extend(other.named);
        self.named.truncate(NAMED);
    }

    /// The last is `N more` and then `rest`.
    fn lines(mut self, rest: &str) -> Vec<String> {
        let unnamed = self.count - self.named.len() as u64;
        self.named.extend((unnamed > 0).then(|| format!("{unnamed} more {rest}")));
        self.named
    }
}

struct Counter<'k> {
    may_be_buckets: bool,
    keys: Option<(&'k Keys, Pen)>,
    part_size: usize,
    total: Mutex<Counts>,
}

impl Sink for Counter<'_> {
    type Part = (Counts, Records);

    fn start(&self) -> Self::Part {
        Default::default()
    }

    fn push(&self, (part, keys): &mut Self::Part, row: &Row, position: u64) -> Result<bool> {
        part.documents += 1;
        if let Some((_, pen)) = &self.keys
            && let Err(error) = restore::check(row.document).and_then(|()| pen.write(row, position, keys))
        {
            part.refused.note(error);
        }
        // Once a part has named enough documents that are no buckets, it does not spell out errors for the rest.
        if self.may_be_buckets && part.bad_buckets.named.len() == NAMED && row.document.get("control").is_missing() {
            part.bad_buckets.count += 1;
        } else if self.may_be_buckets {
            match Bucket::new(row.document).and_then(|bucket| bucket.count(self.keys.is_some())) {
                Ok(count) => part.measurements += count as u64,
                Err(error) => part.bad_buckets.note(error.context(Bucket::damaged(row.document))),
            }
        }
        Ok(keys.bytes.len() > self.part_size)
    }

    fn commit(&self, (part, records): Self::Part) -> Result<()> {
        lock(&self.total).add(part);
        self.keys.as_ref().map_or(Ok(()), |(keys, pen)| keys.add(pen, records))
    }
}
