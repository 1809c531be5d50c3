//! What one input holds: its collections, and where the documents and metadata of each lie.

pub mod archive;
mod choose;
pub mod folder;
mod joined;
mod layout;
mod leftovers;
mod member;
mod metadata;
mod mongodump;
mod name;
mod parts;
mod percona;
mod sparse;
mod tar;
mod zip;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use choose::{Wanted, is_pattern};
pub use member::{Checksum, Member, Promise};
pub use name::BUCKETS;

use super::bytes::{MAX_LAYERS, Shape, Source, Unpacked};
use super::{Feed, Origin};
use crate::value::Spec;
use archive::Archive;
use layout::{Layout, Listed, Subject};
use name::{FOLDER_METADATA, FileName, Role};

#[derive(Clone, Default)]
pub struct Dump {
    /// The path as the user gave it.
    pub label: String,
    pub form: Form,
    pub collections: Vec<Arc<Stored>>,
    /// The archive that it is, as long as others may be found to follow that in its stream.
    pub open_archive: Option<Arc<Archive>>,
    /// What may have kept documents from being listed.
    pub damage: Vec<String>,
    /// What makes it a bad backup, though its collections can be read.
    pub faults: Vec<String>,
    /// Each file that is passed over, and why.
    pub strays: Vec<String>,
    /// The files that it is made of, if there are several.
    pub sources: Vec<Source>,
    /// Each container in it whose name makes it a likely copy of something beside it, and what that is.
    copies: Vec<(String, String)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    /// Documents on their own, which are whatever collection they are asked to be.
    Loose,
    /// No bytes, and no name that makes it a collection.
    Nothing,
    #[default]
    Databases,
}

/// A collection or view of one dump.
#[derive(Default)]
pub struct Stored {
    pub db: Option<String>,
    pub name: String,
    /// Another name that its files may stand for.
    alias: Option<String>,
    /// The directory or container that lists it, and its place in that. They tell apart databases of one name.
    pack: Arc<str>,
    folder: String,
    /// Whether it is a tool's note on a backup, rather than part of it.
    pub(super) is_note: bool,
    /// Why there is no telling which files are its own.
    twins: Option<String>,
    pub(super) data: Data,
    pub(super) metadata_file: Option<Member>,
    metadata: OnceLock<Spec>,
}

#[derive(Default)]
pub(super) enum Data {
    #[default]
    None,
    Files(Vec<Member>),
    /// With its place in the archive's list.
    Archive(Arc<Archive>, usize),
}

/// Is shown the large files of documents as the listing of a tar stream passes them, to spare a second pass.
pub type Passing<'p> = Option<&'p mut dyn FnMut(&Member)>;

impl Dump {
    /// Finds out what `whole` is, and lists it.
    pub fn open(whole: Member, temp_dir: &Path, passing: Passing) -> Result<Self> {
        let label = whole.label();
        Self::open_within(whole, temp_dir, passing, 0).and_then(Self::unless_empty).context(label)
    }

    fn open_within(mut whole: Member, temp_dir: &Path, passing: Passing, depth: usize) -> Result<Self> {
        ensure!(depth < MAX_LAYERS, "containers nest deeper than the limit of {MAX_LAYERS}");
        let opened = whole.source.preview().open()?;
        whole.is_compressed = opened.is_compressed;
        let unpacked = Unpacked { source: whole.source.clone(), is_compressed: opened.is_compressed };
        let (members, damage) = match opened.shape {
            Shape::Archive => return Archive::open(whole, opened.reader),
            Shape::Tar => tar::list(&whole, unpacked, temp_dir, passing),
            Shape::Zip => (zip::list(&whole, unpacked, temp_dir)?, None),
            Shape::Foreign(advice) if depth == 0 || name::unpacked(whole.name()).is_some() => {
                bail!(advice)
            }
            Shape::Documents(format) if !opened.is_compressed => {
                return Self::loose(Member { plain: Some(format), ..whole }, false);
            }
            shape => return Self::loose(whole, matches!(shape, Shape::Empty)),
        };
        if let ([only], None) = (&members[..], &damage)
            && only.role().is_none()
        {
            return Self::open_within(only.clone(), temp_dir, None, depth + 1);
        }
        let damage = damage.iter().map(|damage| format!("{}: {damage}", whole.label())).collect();
        let outer = whole.inner.as_ref().map_or(0, |outer| outer.len() + 1);
        let files = members.into_iter().map(|file| Listed { path: file.name()[outer..].to_owned(), file });
        Ok(Layout::new(Self { damage, ..Self::named(whole.label()) }, files.collect()).unpack(temp_dir, depth))
    }

    fn named(label: String) -> Self {
        Self { label, ..Self::default() }
    }

    /// One of which nothing can be listed.
    pub fn damaged(damage: String) -> Self {
        Self { damage: vec![damage], ..Self::default() }
    }

    /// Refuses files among which there is no dump, with the likeliest reason.
    fn unless_empty(self) -> Result<Self> {
        if !self.collections.is_empty() || !self.damage.is_empty() || self.open_archive.is_some() {
            return Ok(self);
        }
        let reason = self.faults.first().or(self.strays.first()).map(|reason| format!("; {reason}"));
        Err(anyhow!("it holds no archive and no .bson or .json files{}", reason.unwrap_or_default()))
    }

    /// Adds all that `other` holds.
    pub fn absorb(&mut self, other: Self) {
        self.collections.extend(other.collections);
        self.damage.extend(other.damage);
        self.faults.extend(other.faults);
        self.strays.extend(other.strays);
        self.copies.extend(other.copies);
    }

    /// The same, with the archives that follow it in its stream. Finding those takes a pass over it.
    pub fn to_the_end(&self) -> Self {
        let mut all = self.clone();
        if let Some(first) = all.open_archive.take() {
            first.whole.source.share();
            let mut keep = |later: Self| {
                all.absorb(later);
                Ok(Vec::new())
            };
            let errors = first.runs(Vec::new(), Some(Box::new(&mut keep)), false).filter_map(|(_, feed)| feed.err());
            let damage: Vec<_> = errors.map(|error| crate::base::error::message(&error)).collect();
            all.damage.extend(damage);
        }
        all
    }

    /// A file of documents, with the metadata that lies beside it.
    pub fn loose(file: Member, is_empty: bool) -> Result<Self> {
        let name = FileName::of(file.name());
        if let Some(FileName { role: Role::Metadata, stem }) = name {
            let name = name::unescape(stem);
            bail!("this describes a collection and holds no documents; give its directory, with -c {name}");
        }
        let path = if let Source::Path(path) = &file.source { Some(path) } else { None };
        ensure!(
            !path.is_some_and(|path| path.ends_with(FOLDER_METADATA)) || Subject::of(&file).is_none(),
            "this describes the files beside it and holds no documents; give its directory"
        );
        let form = if is_empty && name.is_none() { Form::Nothing } else { Form::Loose };
        let (label, beside) = (file.label(), path.and_then(|path| folder::with_metadata_beside(path, &file)));
        Ok(Self {
            form,
            collections: vec![Arc::new(beside.unwrap_or_else(|| Stored::of_file(file)))],
            ..Self::named(label)
        })
    }
}

impl Stored {
    fn new(db: Option<String>, name: String, folder: String) -> Self {
        Self { db, name, folder, ..Self::default() }
    }

    /// A file on its own, named after itself.
    pub(super) fn of_file(file: Member) -> Self {
        let name = name::split(file.name()).1;
        let is_unnamed = file.inner.is_none() && !matches!(file.source, Source::Path(_));
        let name = if is_unnamed { "" } else { FileName::of(name).map_or(name, |name| name.stem) };
        Self { name: name.to_owned(), data: Data::Files(vec![file.clone()]), ..Self::default() }
    }

    /// Makes it unreadable if there are several `files`, of which one should be.
    fn refuse_twins(&mut self, files: &[Member]) {
        if let [a, b, ..] = files {
            let (a, b, name) = (a.label(), b.label(), self.namespace());
            self.twins =
                Some(format!("both {a} and {b} claim to be {name}; remove the stale one, or name one as the input"));
        }
    }

    /// `DB.NAME`.
    pub fn namespace(&self) -> String {
        self.db.as_ref().map_or_else(|| self.name.clone(), |db| format!("{db}.{}", self.name))
    }

    /// The files with its documents, unless those are in an archive.
    pub(super) fn files(&self) -> &[Member] {
        if let Data::Files(files) = &self.data { files } else { &[] }
    }

    /// Where its documents lie: its one file, the folder of several, or its archive.
    pub fn place(&self) -> String {
        match self.files() {
            [] => self.metadata_file.as_ref().map(Member::label).unwrap_or_default(),
            [file] => file.label(),
            [file, ..] => file.label().rsplit_once('/').map_or(file.file.clone(), |(folder, _)| folder.to_owned()),
        }
    }

    /// Its metadata.json, or missing if it has none. It is read when first asked for.
    pub fn metadata(&self) -> Result<Spec> {
        if let Some(twins) = &self.twins {
            bail!(twins.clone());
        }
        let Some(file) = self.metadata_file.as_ref().filter(|_| self.metadata.get().is_none()) else {
            return Ok(self.metadata.get().copied().unwrap_or_default());
        };
        let read =
            metadata::read(file).with_context(|| format!("{}: the metadata of {}", file.label(), self.namespace()))?;
        Ok(*self.metadata.get_or_init(|| read))
    }

    /// One of the options that it was created with.
    pub fn option(&self, name: &str) -> Result<Spec> {
        Ok(self.metadata()?.member("options").member(name))
    }

    pub fn is_view(&self) -> Result<bool> {
        Ok(!self.option("viewOn")?.is_missing())
    }

    /// Its `timeseries` option, if its documents are buckets. An export of a time series holds measurements.
    pub fn series(&self) -> Result<Spec> {
        match self.files() {
            [file, ..] if file.role() == Some(Role::Json) && matches!(file.promise, Promise::None) => Ok(Spec::Missing),
            _ => self.option("timeseries"),
        }
    }

    /// The bytes of its documents, where that is cheap to know.
    pub(super) fn size(&self) -> Option<u64> {
        let Data::Files(files) = &self.data else { return None };
        let size = |file: &Member| match file.promise {
            Promise::Holds(size, _) => Some(size),
            _ => file.length().filter(|_| !file.is_compressed),
        };
        files.iter().try_fold(0u64, |sum, file| sum.checked_add(size(file)?))
    }

    pub(super) fn origin(&self, file: &Member) -> Origin {
        let collection = Some(self.name.clone()).filter(|name| !name.is_empty());
        Origin {
            file: file.file.clone(),
            member: file.inner.clone(),
            db: self.db.clone(),
            collection,
            lacks_checksum: !file.has_checksum,
            is_interleaved: false,
        }
    }

    /// The documents of one of its files.
    pub(super) fn feed(&self, file: &Member, skips_invalid: bool) -> Result<Feed> {
        file.feed(self.origin(file), skips_invalid)
    }

    /// Whether its files can be read side by side.
    pub(super) fn stands_alone(&self) -> bool {
        matches!(&self.data, Data::Files(files) if files.iter().all(Member::stands_alone))
    }

    /// Announces one more reader of it.
    pub(super) fn expect_reader(self: &Arc<Self>) {
        if let Data::Archive(archive, _) = &self.data {
            archive.joined.expect(self);
        }
    }

    /// Announces that it may be read more than once.
    pub(super) fn share(&self) {
        match &self.data {
            Data::Archive(archive, _) => archive.whole.source.share(),
            _ => self.files().iter().for_each(|file| file.source.share()),
        }
    }
}
