//! A collection in the out directory: what it holds now, and putting new contents in its place.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, ensure};

use super::name::Name;
use super::rules::Rules;
use super::unique;
use crate::base::error::Mark;
use crate::base::lock;
use crate::exec::{Env, Records, Sink, Sorter, Spool, Stream};
use crate::input::{Catalog, Collection};
use crate::lang::plan::Compiler;
use crate::output::OutDir;
use crate::output::file::{Destination, create_directories, protect};
use crate::value::json::{self, Dialect, Style};
use crate::value::{Array, Collation, MAX_SIZE, Path, Row, Spec, bson};

/// The largest document that mongorestore takes.
const RESTORABLE: usize = 16 << 20;

pub struct Target {
    pub out_dir: OutDir,
    /// How many documents the last commit held.
    pub written: AtomicU64,
    name: Name,
    /// The fields that need a unique index.
    on: Vec<Path>,
    known: Mutex<Option<Known>>,
    /// The input's collection of the same name, while the out directory has none.
    inherited: Option<Collection>,
    folder: PathBuf,
    data: PathBuf,
    metadata: PathBuf,
    catalog: &'static Catalog,
    /// The size of the largest document written.
    largest: AtomicUsize,
    /// None unless the stage runs many times.
    history: Option<Mutex<History>>,
}

/// The text of the metadata file when it was last read, if there was one, and the rules made of it.
type Known = (Option<Vec<u8>>, &'static Rules);

/// What lets a repeated `$merge` count nothing twice.
#[derive(Default)]
struct History {
    /// The documents that the target had before the first run.
    original: Option<Spool>,
    /// The file that the last run wrote.
    written: Option<Stamp>,
}

/// The inode, length and time of change of a file.
type Stamp = (u64, u64, i64, i64);

/// Keeps other runs out of the database's directory. It needs no file, and ends with the process.
pub struct Lock {
    _folder: File,
}

impl Target {
    pub fn open(name: &Name, on: &[Path], catalog: &'static Catalog, out: OutDir, repeats: bool) -> Result<Self> {
        if out.has_rival {
            return Err(anyhow!("it leaves nothing for -o to write; --out-dir says where the collection goes")).usage();
        }
        let [data, metadata, gzipped] = ["bson", "metadata.json", "bson.gz"].map(|end| out.path.join(name.file(end)));
        for path in [&data, &metadata] {
            protect(path, catalog).map_err(|error| error.context("--out-dir must name another place"))?;
            Destination::check_with_folders(path)?;
        }
        let exists = data.try_exists().with_context(|| format!("cannot read {}", data.display()))?;
        ensure!(exists || !gzipped.exists(), "{} is compressed: gunzip it and its metadata first", gzipped.display());

        let db = name.is_qualified.then_some(&*name.db);
        let inherited = if exists { None } else { catalog.try_find(db, &name.collection)? };
        let (folder, history) = (out.path.join(&name.db), repeats.then(Mutex::default));
        let (name, on, known) = (name.clone(), on.to_vec(), Mutex::default());
        Ok(Self {
            out_dir: out,
            written: 0.into(),
            name,
            on,
            known,
            inherited,
            folder,
            data,
            metadata,
            catalog,
            largest: 0.into(),
            history,
        })
    }

    /// The rules as they are now. Other runs can change them, except while this one holds the lock.
    pub fn rules(&self) -> Result<&'static Rules> {
        let unreadable = || format!("cannot read {}", self.metadata.display());
        let text = match fs::read(&self.metadata) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(unreadable)?),
        };
        let mut known = lock(&self.known);
        if let Some((_, rules)) = known.as_ref().filter(|(seen, _)| *seen == text) {
            return Ok(rules);
        }
        let described = match &text {
            Some(text) => crate::syntax::value(text.clone().leak()).with_context(unreadable)?,
            None => self.inherited.as_ref().map_or(Spec::Missing, Collection::metadata),
        };
        let c = &mut Compiler::new(self.catalog, Collation::BINARY, 0);
        let mut rules =
            Rules::new(described, &self.name, c).with_context(|| format!("cannot write to {}", self.name))?;
        // Nothing else could add an index to a collection that has no metadata or that dumpq wrote.
        if !self.on.is_empty() && rules.index_on(&self.on).is_none() {
            let is_fixed = rules.is_described && text.is_none();
            ensure!(!is_fixed, "the input's collection of that name has no unique index on exactly the on fields");
            rules.add_index(&self.on, c)?;
        }
        Ok(known.insert((text, Box::leak(Box::new(rules)))).1)
    }

    pub fn lock(&self) -> Result<Lock> {
        self.create_folder()?;
        let folder = File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder));
        Ok(Lock { _folder: folder.with_context(|| format!("cannot lock {}", self.folder.display()))? })
    }

    fn create_folder(&self) -> Result<()> {
        create_directories(&self.folder).with_context(|| format!("cannot create {}", self.folder.display()))
    }

    /// Gives `take` what the collection holds now, which another run may have written since it was opened.
    /// A stage that repeats gets what it held the first time.
    pub fn read<T>(&self, _: &Lock, env: Env, take: impl FnOnce(Stream) -> Result<T>) -> Result<T> {
        let stored =
            if self.data.try_exists()? { Some(Collection::of_file(&self.data)?) } else { self.inherited.clone() };
        let plan = Compiler::new(self.catalog, Collation::BINARY, 0).plan(stored, Array::EMPTY.into())?;
        let Some(history) = &self.history else { return take(plan.run(env)?) };
        let History { original, written } = &mut *lock(history);
        ensure!(
            written.is_none() || *written == self.stamp(),
            "something else has changed {}, and --follow would undo that",
            self.data.display()
        );
        let original = match original {
            Some(original) => original,
            None => original.insert(Spool::of_documents(plan.run(env)?, env)?),
        };
        take(Spool::stream(&*original, env))
    }

    fn stamp(&self) -> Option<Stamp> {
        self.data.metadata().ok().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
    }

    /// Writes the documents, each with its `_id`, and checks the unique indexes. Nothing shows until the commit.
    pub fn write(&self, documents: Stream, rules: &Rules, env: Env) -> Result<Destination> {
        self.create_folder()?;
        let (out, keys) = (Destination::open(Some(&self.data))?, Sorter::new(env));
        let sink = Store { target: self, rules, out, keys, part_size: env.runtime.task_limit() };
        documents.drain(&sink, env)?;
        unique::check(&rules.indexes, sink.keys.finish()?)?;
        sink.out.flush().map(|()| sink.out)
    }

    /// The data goes last, so that it is never there without its indexes.
    pub fn commit(&self, data: Destination, rules: &Rules, turn: Lock, detail: &str) -> Result<()> {
        let (metadata, mut text) = (Destination::open(Some(&self.metadata))?, Vec::new());
        json::write(rules.metadata.into(), Style { dialect: Dialect::Canonical, ..Style::RELAXED }, &mut text);
        metadata.write(&text)?;
        metadata.finish()?;
        let count = data.documents.get();
        data.finish()?;
        let earlier = self.history.as_ref().map(|history| std::mem::replace(&mut lock(history).written, self.stamp()));
        drop(turn);
        self.written.store(count, Relaxed);
        let notice = |text: &str| self.catalog.runtime.notice(text);

        let (path, plural) = (self.data.display(), if count == 1 { "" } else { "s" });
        match earlier {
            None => notice(&format!("wrote {count} document{plural} to {path}{detail}")),
            Some(None) => notice(&format!("keeping {path} up to date")),
            Some(Some(_)) => {}
        }
        if self.largest.load(Relaxed) > RESTORABLE {
            notice(&format!("mongorestore will refuse {path}, since it holds a document over 16 MiB"));
        }
        Ok(())
    }
}

struct Store<'t> {
    target: &'t Target,
    rules: &'t Rules,
    out: Destination,
    keys: Sorter,
    part_size: usize,
}

impl Sink for Store<'_> {
    /// The BSON, the index keys, and the number of documents.
    type Part = (Vec<u8>, Records, usize);

    fn start(&self) -> Self::Part {
        Default::default()
    }

    fn push(&self, (bytes, keys, count): &mut Self::Part, row: &Row, position: u64) -> Result<bool> {
        let start = bytes.len();
        bson::write_document(row.document, bytes);
        if let size = bytes.len() - start
            && size > RESTORABLE
        {
            ensure!(size <= MAX_SIZE, "a document is over the {} MiB that dumpq could read back", MAX_SIZE >> 20);
            self.target.largest.fetch_max(size, Relaxed);
        }
        unique::add_keys(&self.rules.indexes, row, position, keys)?;
        *count += 1;
        Ok(bytes.len() + keys.bytes.len() >= self.part_size)
    }

    fn commit(&self, (bytes, keys, count): Self::Part) -> Result<()> {
        self.out.documents.add(count);
        self.out.write(&bytes)?;
        self.keys.add(keys)
    }
}
