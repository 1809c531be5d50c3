//! A collection in the out directory: what it holds now, and putting new contents in its place.

use std::fs::{self, File};
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, ensure};

use super::name::Name;
use super::rules::Rules;
use super::unique;
use crate::error::Mark;
use crate::exec::{Env, Records, Sink, Sorter, Stream};
use crate::expr::Row;
use crate::input::{Catalog, Collection};
use crate::output::file::{Destination, OutDir, create_directories, protect};
use crate::output::json::{self, Dialect, Style};
use crate::plan::{Compiler, Plan};
use crate::value::{Array, Collation, MAX_SIZE, Spec, bson};

/// The largest document that mongorestore takes.
const RESTORABLE: usize = 16 << 20;

pub struct Target {
    pub rules: Rules,
    /// The input's collection of the same name, while the out directory has none.
    pub inherited: Option<Collection>,
    folder: PathBuf,
    data: PathBuf,
    metadata: PathBuf,
    catalog: &'static Catalog,
    /// The size of the largest document written.
    largest: AtomicUsize,
}

/// Keeps other runs out of the database's directory. It needs no file, and ends with the process.
pub struct Lock {
    _folder: File,
}

impl Target {
    pub fn open(name: &Name, catalog: &'static Catalog) -> Result<Self> {
        let out = OutDir::get();
        if out.has_rival {
            return Err(anyhow!("it leaves nothing for -o to write; --out-dir says where the collection goes")).usage();
        }
        let [data, metadata, gzipped] = ["bson", "metadata.json", "bson.gz"].map(|end| out.path.join(name.file(end)));
        for path in [&data, &metadata] {
            protect(path, catalog).map_err(|error| error.context("--out-dir must name another place"))?;
        }
        let exists = data.try_exists().with_context(|| format!("cannot read {}", data.display()))?;
        ensure!(exists || !gzipped.exists(), "{} is compressed: gunzip it and its metadata first", gzipped.display());

        let db = name.is_qualified.then_some(&*name.db);
        let inherited = if exists { None } else { catalog.try_find(db, &name.collection)? };
        let described = match fs::read(&metadata) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Ok(inherited.as_ref().map_or(Spec::Missing, Collection::metadata))
            }
            read => read.map_err(Into::into).and_then(|text| crate::syntax::value(text.leak())),
        };
        let described = described.with_context(|| format!("cannot read {}", metadata.display()))?;
        let rules = Rules::new(described, name, &mut Compiler::new(catalog, Collation::BINARY, 0));
        let rules = rules.with_context(|| format!("cannot write to {name}"))?;
        Ok(Self { rules, inherited, folder: out.path.join(&name.db), data, metadata, catalog, largest: 0.into() })
    }

    pub fn lock(&self) -> Result<Lock> {
        self.create_folder()?;
        let folder = File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder));
        Ok(Lock { _folder: folder.with_context(|| format!("cannot lock {}", self.folder.display()))? })
    }

    fn create_folder(&self) -> Result<()> {
        create_directories(&self.folder).with_context(|| format!("cannot create {}", self.folder.display()))
    }

    /// A plan that reads what the collection holds now, which another run may have written since it was opened.
    pub fn read(&self, _: &Lock) -> Result<Plan> {
        let stored =
            if self.data.try_exists()? { Some(Collection::of_file(&self.data)?) } else { self.inherited.clone() };
        Compiler::new(self.catalog, Collation::BINARY, 0).plan(stored, Array::EMPTY.into())
    }

    /// Writes the documents, each with its `_id`, and checks the unique indexes. Nothing shows until the commit.
    pub fn write(&self, documents: Stream, env: Env) -> Result<Destination> {
        self.create_folder()?;
        let (out, keys) = (Destination::open(Some(&self.data))?, Sorter::new(env));
        let sink = Store { target: self, out, keys, part_size: env.runtime.task_limit() };
        documents.drain(&sink, env)?;
        unique::check(&self.rules.unique, sink.keys.finish()?)?;
        sink.out.flush().map(|()| sink.out)
    }

    /// The data goes last, so that it is never there without its indexes.
    pub fn commit(&self, data: Destination, lock: Lock, detail: &str) -> Result<()> {
        let (metadata, mut text) = (Destination::open(Some(&self.metadata))?, Vec::new());
        json::write(self.rules.metadata.into(), Style { dialect: Dialect::Canonical, ..Style::RELAXED }, &mut text);
        metadata.write(&text)?;
        metadata.finish()?;
        let count = data.documents.get();
        data.finish()?;
        drop(lock);
        OutDir::get().mark_written(count);

        let plural = if count == 1 { "" } else { "s" };
        // The progress bar may still be on this line.
        let clear = if std::io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
        let mut report = format!("{clear}dumpq: wrote {count} document{plural} to {}{detail}\n", self.data.display());
        if self.largest.load(Relaxed) > RESTORABLE {
            report += "dumpq: mongorestore will refuse that file, since it holds a document over 16 MiB\n";
        }
        // The work is done, whether or not anybody listens.
        let _ = std::io::stderr().write_all(report.as_bytes());
        Ok(())
    }
}

struct Store<'t> {
    target: &'t Target,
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
        unique::add_keys(&self.target.rules.unique, row, position, keys)?;
        *count += 1;
        Ok(bytes.len() + keys.bytes.len() >= self.part_size)
    }

    fn commit(&self, (bytes, keys, count): Self::Part) -> Result<()> {
        self.out.documents.add(count);
        self.out.write(&bytes)?;
        self.keys.add(keys)
    }
}
