//! What one input holds: its collections, and where the documents and metadata of each lie.

pub mod archive;
mod choose;
pub mod folder;
mod layout;
mod tar;
mod zip;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Error, Result, bail, ensure};

pub use choose::{Wanted, is_pattern};

use super::bytes::{MAX_LAYERS, Shape, Source, Unpacked};
use super::{Bytes, Feed, Format, Origin};
use crate::value::{MAX_SIZE, Spec};
use archive::Archive;
use layout::{FileName, Role};

pub struct Dump {
    /// The path as the user gave it.
    pub label: String,
    pub form: Form,
    pub collections: Vec<Arc<Stored>>,
    /// What kept the rest of a container from being listed.
    pub damage: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Documents on their own, which are whatever collection they are asked to be.
    Loose,
    /// No bytes, and no name that makes it a collection.
    Nothing,
    Databases,
}

/// A collection or view of one dump.
pub struct Stored {
    pub db: Option<String>,
    pub name: String,
    /// Tells apart databases of one name, as in a tar file of several dumps.
    folder: String,
    pub(super) data: Data,
    pub(super) metadata_file: Option<Member>,
    metadata: OnceLock<Spec>,
}

pub(super) enum Data {
    None,
    File(Member),
    /// With its place in the archive's list.
    Archive(Arc<Archive>, usize),
}

/// A file, on disk or in a container.
#[derive(Clone)]
pub struct Member {
    pub source: Source,
    /// The file on disk.
    pub file: String,
    /// The path inside that file, if it is a container.
    pub inner: Option<String>,
    /// Its length, if a container says so.
    pub size: Option<u64>,
    pub is_compressed: bool,
    /// Its format, if it has been looked into already and is nothing but documents.
    plain: Option<Format>,
}

/// Is shown each file of documents as the listing of a tar file passes it, to spare a second pass.
pub type Passing<'p> = Option<&'p mut dyn FnMut(&Member)>;

impl Dump {
    /// Finds out what `whole` is, and lists it.
    pub fn open(whole: Member, temp_dir: &Path, passing: Passing) -> Result<Self> {
        let label = whole.label();
        Self::open_within(whole, temp_dir, passing, 0).context(label)
    }

    fn open_within(mut whole: Member, temp_dir: &Path, passing: Passing, depth: usize) -> Result<Self> {
        ensure!(depth < MAX_LAYERS, "containers nest deeper than the limit of {MAX_LAYERS}");
        let opened = whole.source.preview().open()?;
        whole.is_compressed = opened.is_compressed;
        let unpacked = Unpacked { source: whole.source.clone(), is_compressed: opened.is_compressed };
        let (mut members, damage) = match opened.shape {
            Shape::Archive => return Ok(Self::of(whole.label(), Archive::list(whole, opened.reader)?)),
            Shape::Tar => tar::list(&whole, unpacked, passing),
            Shape::Zip => (zip::list(&whole, unpacked, temp_dir)?, None),
            Shape::Foreign(advice) => bail!(advice),
            Shape::Documents(format) if !opened.is_compressed => {
                return Self::loose(Member { plain: Some(format), ..whole }, false);
            }
            shape => return Self::loose(whole, matches!(shape, Shape::Empty)),
        };
        let collections = layout::collections(members.iter().map(|member| (member.name().to_owned(), member.clone())));
        if collections.is_empty() && damage.is_none() {
            let Some(only) = members.pop().filter(|_| members.is_empty()) else {
                bail!("it holds no .bson or .json files");
            };
            return Self::open_within(only, temp_dir, None, depth + 1);
        }
        Ok(Self { damage, ..Self::of(whole.label(), collections) })
    }

    fn of(label: String, collections: Vec<Stored>) -> Self {
        Self {
            label,
            form: Form::Databases,
            collections: collections.into_iter().map(Arc::new).collect(),
            damage: None,
        }
    }

    /// A file of documents, with the metadata that lies beside it.
    pub fn loose(file: Member, is_empty: bool) -> Result<Self> {
        let name = FileName::parse(file.name().rsplit('/').next().unwrap_or_default());
        if let Some(FileName { role: Role::Metadata, stem, .. }) = name {
            let name = layout::unescape(stem);
            bail!("this describes a collection and holds no documents; give its directory, with -c {name}");
        }
        let form = if is_empty && name.is_none() { Form::Nothing } else { Form::Loose };
        let beside = match &file.source {
            Source::Path(path) => name.and_then(|name| folder::with_metadata_beside(path, name)),
            _ => None,
        };
        let label = file.label();
        Ok(Self {
            form,
            ..Self::of(label, vec![beside.unwrap_or_else(|| Stored::of_file(file.clone())).holding(file)])
        })
    }
}

impl Stored {
    fn new(db: Option<String>, name: String, folder: String) -> Self {
        Self { db, name, folder, data: Data::None, metadata_file: None, metadata: OnceLock::new() }
    }

    /// A file on its own, named after itself.
    pub(super) fn of_file(file: Member) -> Self {
        let name = file.name().rsplit('/').next().unwrap_or_default();
        let is_unnamed = file.inner.is_none() && !matches!(file.source, Source::Path(_));
        let name = if is_unnamed { "" } else { FileName::parse(name).map_or(name, |name| name.stem) };
        Self::new(None, name.to_owned(), String::new()).holding(file)
    }

    fn holding(self, file: Member) -> Self {
        Self { data: Data::File(file), ..self }
    }

    /// `DB.NAME`.
    pub fn namespace(&self) -> String {
        self.db.as_ref().map_or_else(|| self.name.clone(), |db| format!("{db}.{}", self.name))
    }

    /// Its metadata.json, or missing if it has none. It is read when first asked for.
    pub fn metadata(&self) -> Result<Spec> {
        let Some(file) = self.metadata_file.as_ref().filter(|_| self.metadata.get().is_none()) else {
            return Ok(self.metadata.get().copied().unwrap_or_default());
        };
        let read = || {
            let mut text = Vec::new();
            file.source.open()?.reader.take(MAX_SIZE as u64 + 1).read_to_end(&mut text)?;
            ensure!(text.len() <= MAX_SIZE, "it is longer than the limit of {MAX_SIZE} bytes");
            let text: &[u8] = text.leak();
            let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).trim_ascii();
            if text.is_empty() {
                return Ok(Spec::Missing);
            }
            // As text, lest the fault be taken for one in the pipeline.
            let metadata =
                crate::syntax::value(text).map_err(|error| anyhow::anyhow!(crate::error::message(&error)))?;
            metadata.as_document().map(Spec::from).ok_or_else(|| metadata.expected("a document"))
        };
        let metadata = read().with_context(|| format!("{}: the metadata of {}", file.label(), self.namespace()))?;
        Ok(*self.metadata.get_or_init(|| metadata))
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
        match &self.data {
            Data::File(file) if file.role() == Some(Role::Json) => Ok(Spec::Missing),
            _ => self.option("timeseries"),
        }
    }

    /// The bytes of its documents, where that is cheap to know.
    pub(super) fn size(&self) -> Option<u64> {
        match &self.data {
            Data::File(file) if !file.is_compressed => file.size.or_else(|| file.source.size()),
            _ => None,
        }
    }

    pub(super) fn origin(&self, file: &Member) -> Origin {
        let collection = Some(self.name.clone()).filter(|name| !name.is_empty());
        Origin {
            file: file.file.clone(),
            member: file.inner.clone(),
            db: self.db.clone(),
            collection,
            ..Origin::default()
        }
    }

    /// Its documents, unless they are in an archive.
    pub(super) fn feed(&self, skips_invalid: bool) -> Result<Feed> {
        let Data::File(file) = &self.data else {
            let place = self.metadata_file.as_ref().map(Member::label).unwrap_or_default();
            bail!("{place}: the .bson file with the documents of {} is missing", self.namespace());
        };
        let origin = self.origin(file);
        let feed = match (&file.source, file.plain) {
            (Source::Path(path), Some(format)) => {
                File::open(path).map(|file| Feed { origin, format, bytes: Bytes::File(file, 0) }).map_err(Error::from)
            }
            (source, _) => source.feed(origin, skips_invalid),
        };
        feed.with_context(|| file.label())
    }

    /// Announces that it may be read more than once.
    pub(super) fn share(&self) {
        match &self.data {
            Data::None => {}
            Data::File(file) => file.source.share(),
            Data::Archive(archive, _) => archive.whole.source.share(),
        }
    }
}

impl Member {
    pub fn on_disk(source: Source, file: String) -> Self {
        Self { is_compressed: layout::is_compressed(&file), source, file, inner: None, size: None, plain: None }
    }

    /// Whether it is named as a BSON or JSON file that is not compressed.
    pub fn has_plain_name(&self) -> bool {
        !self.is_compressed && FileName::parse(self.name()).is_some()
    }

    /// The file at `path` inside this one.
    fn within(&self, path: &str, source: Source, size: u64) -> Self {
        let path = path.trim_start_matches("./");
        let inner = self.inner.as_ref().map_or_else(|| path.to_owned(), |outer| format!("{outer}/{path}"));
        let is_compressed = layout::is_compressed(path);
        Self { source, file: self.file.clone(), inner: Some(inner), size: Some(size), is_compressed, plain: None }
    }

    /// Its path, in its container if it has one.
    fn name(&self) -> &str {
        self.inner.as_ref().unwrap_or(&self.file)
    }

    fn role(&self) -> Option<Role> {
        layout::split(self.name()).map(|(_, name)| name.role)
    }

    pub fn label(&self) -> String {
        self.inner.as_ref().map_or_else(|| self.file.clone(), |inner| format!("{}: {inner}", self.file))
    }
}
