//! The stored collections that a pipeline or a join reads as one.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::bytes::Source;
use super::dump::archive::{Archive, Placed, Sequel};
use super::dump::{Data, Dump, Member, Stored};
use super::salvage::Salvage;
use super::series::Unpacker;
use super::{Feed, Home};

use crate::value::{Collation, Spec, equal};

/// From this many files on, the work per file is worth sharing out.
pub(super) const MANY_FILES: usize = 64;

/// One or more stored collections, read in order as one. It is cheap to clone.
#[derive(Clone)]
pub struct Collection(Arc<Inner>);

/// Says which collections of an archive belong with those chosen from the one before it in its stream.
pub(super) type Continuation = Box<dyn Fn(Dump) -> Result<Vec<Arc<Stored>>> + Send + Sync>;

#[derive(Default)]
struct Inner {
    name: String,
    db: Option<String>,
    metadata: Spec,
    is_view: bool,
    stages: Vec<Spec>,
    unpacker: Option<Unpacker>,
    parts: Vec<Arc<Stored>>,
    /// The archives among them that others may follow.
    continuations: Vec<(Arc<Archive>, Continuation)>,
    /// Under `--skip-invalid`, where damage is noted.
    salvage: Option<Salvage>,
}

impl Collection {
    /// `chosen` is not empty. Its first gives the metadata, and the name unless `name` does.
    pub(super) fn new(
        chosen: &[(&Dump, &Arc<Stored>)],
        name: Option<&str>,
        continuations: Vec<(Arc<Archive>, Continuation)>,
        salvage: Option<Salvage>,
    ) -> Result<Self> {
        let (dump, first) = chosen[0];
        let (base, stages) = dump.resolve(first)?;
        let unpacker =
            Unpacker::new(base.series()?).with_context(|| format!("{}: {}", dump.label, base.namespace()))?;
        let mut parts = Vec::new();
        for (dump, stored) in chosen {
            let (base, own) = dump.resolve(stored)?;
            let is_same = |(a, b): (&Spec, &Spec)| equal(*a, *b, Collation::default());
            ensure!(
                own.len() == stages.len()
                    && own.iter().zip(&stages).all(is_same)
                    && Unpacker::new(base.series()?)? == unpacker,
                "{} of {} and {} of {} cannot be read as one, being different kinds of view or time series; \
                 read one, and add the other with $unionWith",
                first.namespace(),
                chosen[0].0.label,
                stored.namespace(),
                dump.label,
            );
            parts.push(Arc::clone(base));
        }
        let (name, db) = (name.unwrap_or(&first.name).to_owned(), first.db.clone());
        let (metadata, is_view) = (first.metadata()?, first.is_view()?);
        let inner = Inner { name, db, metadata, is_view, stages, unpacker, parts, continuations, salvage };
        Ok(Self(Arc::new(inner)))
    }

    /// A loose file of documents.
    pub fn of_file(path: &Path) -> Result<Self> {
        let stored = Stored::of_file(Member::on_disk(Source::Path(path.to_owned()), path.display().to_string()));
        Ok(Self(Arc::new(Inner { name: stored.name.clone(), parts: vec![Arc::new(stored)], ..Inner::default() })))
    }

    /// The collections that hold its documents, one for each that was chosen.
    pub(super) fn parts(&self) -> &[Arc<Stored>] {
        &self.0.parts
    }

    /// Announces that it may be read more than once, so that a pipe is kept.
    pub(super) fn shared(self) -> Self {
        self.0.parts.iter().for_each(|part| part.share());
        self
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The name of its database, if it is part of a dump.
    pub fn db(&self) -> Option<&str> {
        self.0.db.as_deref()
    }

    /// Its metadata.json, with `options` (such as `collation`) and `indexes`. Missing if it has none.
    pub fn metadata(&self) -> Spec {
        self.0.metadata
    }

    /// The collation that it was created with, if any.
    pub fn collation(&self) -> Spec {
        self.0.metadata.member("options").member("collation")
    }

    /// The indexes of each collection that holds its documents. They are missing where there is no metadata.
    pub fn stored_indexes(&self) -> Vec<Spec> {
        self.0.parts.iter().map(|part| part.metadata().unwrap_or_default().member("indexes")).collect()
    }

    pub fn is_view(&self) -> bool {
        self.0.is_view
    }

    /// The total bytes of its documents, where that is cheap to know.
    pub fn size(&self) -> Option<u64> {
        self.0.parts.iter().try_fold(0u64, |sum, part| sum.checked_add(part.size()?))
    }

    /// Whether it is many regular files, and nothing else.
    pub fn is_many_files(&self) -> bool {
        let files = || self.0.parts.iter().flat_map(|part| part.files());
        self.0.parts.iter().all(|part| matches!(part.data, Data::Files(_)))
            && files().count() >= MANY_FILES
            && files().all(|file| matches!(file.source, Source::Path(_)))
    }

    /// Whether any of its feeds can be opened and read before those that precede it are done with.
    pub fn has_separate_feeds(&self) -> bool {
        self.0.parts.iter().all(|part| part.stands_alone())
    }

    /// For a view, the stages that make it of the stored documents.
    pub fn view_stages(&self) -> Vec<Spec> {
        self.0.stages.clone()
    }

    /// For a time series.
    pub fn unpacker(&self) -> Option<Unpacker> {
        self.0.unpacker.clone()
    }

    /// Opens its parts, one at a time. Asking for a feed may wait until the one before is read or dropped.
    pub fn feeds(&self) -> Box<dyn Iterator<Item = Result<Feed>> + Send + '_> {
        Box::new(self.lots().flat_map(Lot::feeds))
    }

    pub fn lots(&self) -> impl Iterator<Item = Lot<'_>> + Send {
        self.0.parts.chunk_by(share_an_archive).flat_map(move |parts| {
            let files = parts[0].files().iter().map(Some).chain(parts[0].files().is_empty().then_some(None));
            files.map(move |file| Lot { collection: &self.0, parts, file })
        })
    }
}

/// What is read of a collection in one pass over one file.
#[derive(Clone, Copy)]
pub struct Lot<'c> {
    collection: &'c Inner,
    parts: &'c [Arc<Stored>],
    /// None for an archive.
    file: Option<&'c Member>,
}

impl<'c> Lot<'c> {
    /// None for several collections of an archive, whose documents come interleaved.
    pub fn home(self) -> Option<Home> {
        if let [stored] = self.parts { Home::of(stored, self.file) } else { None }
    }

    pub fn feeds(self) -> Box<dyn Iterator<Item = Result<Feed>> + Send + 'c> {
        let Self { collection: Inner { continuations, salvage, .. }, parts, file } = self;
        let sequel = |archive: &Arc<Archive>| {
            let found = continuations.iter().find(|(open, _)| Arc::ptr_eq(open, archive));
            found.map(|(_, choose)| Box::new(choose) as Sequel)
        };
        let feeds = match file {
            Some(file) => Box::new(std::iter::once_with(|| (None, parts[0].feed(file, salvage.is_some())))),
            None => feeds(parts, sequel, salvage.is_some(), false),
        };
        Box::new(feeds.filter_map(move |(_, feed)| match salvage {
            Some(salvage) => salvage.feed(feed),
            None => Some(feed),
        }))
    }
}

fn share_an_archive(a: &Arc<Stored>, b: &Arc<Stored>) -> bool {
    matches!((&a.data, &b.data), (Data::Archive(a, _), Data::Archive(b, _)) if Arc::ptr_eq(a, b))
}

type Feeds<'p> = Box<dyn Iterator<Item = Placed> + Send + 'p>;

/// The feeds of `parts`. Neighbours in one archive share one pass over it, and over its `sequel` if it may have one.
pub(super) fn feeds<'p>(
    parts: &'p [Arc<Stored>],
    sequel: impl Fn(&Arc<Archive>) -> Option<Sequel<'p>> + Send + 'p,
    skips_invalid: bool,
    is_thorough: bool,
) -> Feeds<'p> {
    Box::new(parts.chunk_by(share_an_archive).flat_map(move |group| -> Feeds {
        let stored = &group[0];
        let placed = move |feed| (Some(Arc::clone(stored)), feed);
        match &stored.data {
            Data::Archive(archive, _) => archive.runs(group.to_vec(), sequel(archive), is_thorough),
            Data::Files(files) => Box::new(files.iter().map(move |file| placed(stored.feed(file, skips_invalid)))),
            Data::None => {
                let (place, name) = (stored.place(), stored.namespace());
                let error = anyhow!("{place}: the .bson file with the documents of {name} is missing");
                Box::new(std::iter::once(placed(Err(error))))
            }
        }
    }))
}
