//! From paths to collections, and from a collection to its bytes, whatever wraps them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::stage::Stage;
use crate::value::Spec;

/// The options that choose what to read.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Options {
    /// The database to read in a dump, or a pattern such as 'tenant_*'
    #[arg(short, long, value_name = "NAME")]
    pub db: Option<String>,
    /// The collection to read in a dump, or a pattern
    #[arg(short, long, value_name = "NAME")]
    pub collection: Option<String>,
    /// Where a join finds the collection NAME: PATH, or PATH#DB.COLLECTION
    #[arg(long, value_name = "NAME=PATH")]
    pub from: Vec<String>,
}

/// All that the inputs of one command hold.
pub struct Catalog {
    paths: Vec<PathBuf>,
    options: Options,
}

impl Catalog {
    /// With no paths, the input is standard input, which is touched only once something is asked of it.
    pub fn open(paths: &[PathBuf], options: Options, _env: crate::exec::Env<'static>) -> Result<Self> {
        Ok(Self { paths: if paths.is_empty() { vec!["-".into()] } else { paths.to_vec() }, options })
    }

    /// The collection that the command runs on.
    pub fn main(&'static self) -> Result<Collection> {
        if !self.paths[0].is_dir() {
            let name = self.options.collection.clone().unwrap_or_default();
            return Ok(Collection { name, files: self.paths.clone(), ..Collection::default() });
        }
        self.find(None, self.options.collection.as_deref().context("choose a collection with -c")?)
    }

    /// A collection that a stage names, beside the main one unless `db` is given. If there is none, the error
    /// lists what there is.
    pub fn find(&'static self, db: Option<&str>, name: &str) -> Result<Collection> {
        self.try_find(db, name)?.with_context(|| format!("there is no collection {name}"))
    }

    /// As [`Self::find`], but it is no error if there is none.
    pub fn try_find(&'static self, db: Option<&str>, name: &str) -> Result<Option<Collection>> {
        if let Some(path) = self.options.from.iter().find_map(|from| from.strip_prefix(name)?.strip_prefix('=')) {
            return Collection::of_file(path.as_ref()).map(Some);
        }
        let first = &self.paths[0];
        let top = if first.is_dir() { first } else { first.parent().unwrap_or(first) };
        let inner = db.or(self.options.db.as_deref()).map(|db| top.join(db)).filter(|inner| inner.is_dir());
        let folder = inner.as_deref().unwrap_or(top);
        let file = |ending: &str| Some(folder.join(format!("{name}{ending}"))).filter(|path| path.is_file());
        let metadata = match file(".metadata.json") {
            Some(path) => crate::syntax::value(std::fs::read(path)?.leak())?,
            None => Spec::Missing,
        };
        let option = |name| Some(metadata.as_document()?.get("options").as_document()?.get(name));
        let mut found = Collection { name: name.to_owned(), metadata, ..Collection::default() };
        if let Some(base) = option("viewOn").and_then(Spec::as_str) {
            let base = self.find(db, base)?;
            (found.files, found.stages) = (base.files, base.stages);
            found.stages.extend(option("pipeline").and_then(Spec::as_array).into_iter().flatten());
            return Ok(Some(found));
        }
        Ok(file(".bson").or_else(|| file(".json")).map(|path| Collection { files: vec![path], ..found }))
    }

    /// Whether this file is, or lies in, an input, under any spelling of its path.
    pub fn reads(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| {
            self.paths.iter().any(|input| input.canonicalize().is_ok_and(|input| path.starts_with(input)))
        })
    }
}

/// One or more stored collections, read in order as one. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Collection {
    name: String,
    files: Vec<PathBuf>,
    metadata: Spec,
    stages: Vec<Spec>,
}

impl Collection {
    /// A loose file of documents.
    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self { files: vec![path.to_owned()], ..Self::default() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of its database, if it is part of a dump.
    pub fn db(&self) -> Option<&str> {
        None
    }

    /// Its metadata.json, with `options` (such as `collation`) and `indexes`. Missing if it has none.
    pub fn metadata(&self) -> Spec {
        self.metadata
    }

    pub fn is_view(&self) -> bool {
        self.metadata
            .as_document()
            .and_then(|all| all.get("options").as_document())
            .is_some_and(|options| !options.get("viewOn").is_missing())
    }

    /// The total bytes of its documents, where that is cheap to know.
    pub fn size(&self) -> Option<u64> {
        self.files.iter().map(|path| Some(path.metadata().ok().filter(|file| file.is_file())?.len())).sum()
    }

    /// For a view, the stages that make it of the stored documents.
    pub fn view_stages(&self) -> Vec<Spec> {
        self.stages.clone()
    }

    /// For a time series, the stage that turns stored buckets into measurements.
    pub fn unpacker(&self) -> Option<Box<dyn Stage>> {
        None
    }

    /// Opens its parts, one at a time.
    pub fn feeds(&self) -> Box<dyn Iterator<Item = Result<Feed>> + Send + '_> {
        Box::new(self.files.iter().map(|path| {
            let is_stdin = path == "-";
            let file = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
            let mut reader =
                File::open(if is_stdin { "/dev/stdin".as_ref() } else { path.as_path() }).context(file.clone())?;
            let mut head = Vec::new();
            (&mut reader).take(4).read_to_end(&mut head)?;
            let format = if head.len() == 4 && head[3] < 9 { Format::Bson } else { Format::Text };
            let bytes = match reader.metadata()?.is_file() {
                true => Bytes::File(reader, 0),
                false => Bytes::Stream(Box::new(std::io::Cursor::new(head).chain(reader))),
            };
            Ok(Feed { origin: Origin { file, ..Origin::default() }, format, bytes })
        }))
    }
}

/// The documents of one file or archive member, unpacked, as BSON or as UTF-8 text with no byte order mark.
pub struct Feed {
    pub origin: Origin,
    pub format: Format,
    pub bytes: Bytes,
}

/// Where documents come from, for errors and `$$SOURCE`.
#[derive(Clone, Default)]
pub struct Origin {
    /// The path as the user gave it, or `standard input`.
    pub file: String,
    /// What is being read inside that file, if it is a container. Lines and offsets count from its start.
    pub member: Option<String>,
    pub db: Option<String>,
    pub collection: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Bson,
    Text,
}

pub enum Bytes {
    /// A regular file, for the scanner to map. The documents begin at this offset.
    File(std::fs::File, usize),
    /// The scanner reads it on a thread of its own, so decompression overlaps the pipeline.
    Stream(Box<dyn Read + Send>),
}
