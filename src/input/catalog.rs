//! The inputs of one command, and which of their collections a name stands for.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Error, Result, anyhow, bail};
use rayon::prelude::*;

use super::bytes::Source;
use super::collection::MANY_FILES;
use super::dump::{Data, Dump, Form, Member, Passing, Stored, Wanted, folder, is_pattern};
use super::salvage::Salvage;
use super::{Collection, Options};
use crate::error::{Mark, suggestion};
use crate::exec::{Env, Runtime, lock};

/// All that the inputs of one command hold.
pub struct Catalog {
    pub(super) inputs: Vec<Arc<Input>>,
    /// Whether no input was named, so that standard input stands in for one.
    is_implied: bool,
    options: Options,
    from: Vec<Binding>,
    pub(super) runtime: &'static Runtime,
    main: OnceLock<Collection>,
    /// The directory of the first input, if that is a loose file.
    siblings: OnceLock<Dump>,
    /// The collections that have been handed out.
    in_use: Mutex<Vec<Arc<Stored>>>,
}

/// One path on the command line. It is looked into when first needed.
pub(super) struct Input {
    path: PathBuf,
    /// None for a directory.
    whole: Option<Member>,
    dump: OnceLock<Dump>,
}

/// One `--from`.
struct Binding {
    name: String,
    input: Arc<Input>,
    /// What follows `#`.
    namespace: Option<String>,
}

type Chosen<'c> = Vec<(&'c Dump, &'c Arc<Stored>)>;

impl Input {
    fn new(path: &Path, runtime: &Runtime) -> Result<Arc<Self>> {
        let label = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
        let is_folder = path != "-" && path.is_dir();
        let source = (!is_folder).then(|| Source::at(path, &runtime.temp_dir())).transpose().context(label.clone())?;
        let whole = source.map(|source| Member::on_disk(source, label));
        Ok(Arc::new(Self { path: path.to_owned(), whole, dump: OnceLock::new() }))
    }

    pub(super) fn dump(&self, runtime: &Runtime, passing: Passing) -> Result<&Dump> {
        if let Some(dump) = self.dump.get() {
            return Ok(dump);
        }
        let dump = match &self.whole {
            Some(whole) => Dump::open(whole.clone(), &runtime.temp_dir(), passing)?,
            None => folder::dump(&self.path)?,
        };
        Ok(self.dump.get_or_init(|| dump))
    }

    fn source(&self) -> Option<&Source> {
        self.whole.as_ref().map(|whole| &whole.source)
    }
}

/// Among many paths, looks into the plain files in parallel. All else, and any fault, is left for its turn.
fn look_ahead(paths: &[PathBuf], runtime: &Runtime) -> Vec<Option<Arc<Input>>> {
    if paths.len() < MANY_FILES || runtime.threads == 1 {
        return Vec::new();
    }
    let look = |path: &PathBuf| {
        let whole = Member::on_disk(Source::Path(path.clone()), path.display().to_string());
        if !whole.has_plain_name() || !path.is_file() {
            return None;
        }
        let dump = Dump::open(whole.clone(), &runtime.temp_dir(), None).ok().filter(|dump| dump.form == Form::Loose)?;
        Some(Arc::new(Input { path: path.clone(), whole: Some(whole), dump: dump.into() }))
    };
    runtime.start_threads();
    paths.par_iter().map(look).collect()
}

impl Catalog {
    /// With no paths, the input is standard input, which is touched only once something is asked of it.
    pub fn open(paths: &[PathBuf], options: Options, env: Env<'static>) -> Result<Self> {
        let (runtime, mut stdin) = (env.runtime, None::<Arc<Input>>);
        let mut input = |path: &Path| match &stdin {
            Some(stdin) if path == "-" => Ok(Arc::clone(stdin)),
            _ => {
                Input::new(path, runtime).inspect(|input| stdin = stdin.take().or((path == "-").then(|| input.clone())))
            }
        };
        let implied = paths.is_empty().then_some(Path::new("-"));
        let mut ready = look_ahead(paths, runtime).into_iter();
        let inputs = paths.iter().map(PathBuf::as_path).chain(implied);
        let inputs =
            inputs.map(|path| ready.next().flatten().map_or_else(|| input(path), Ok)).collect::<Result<_>>()?;
        let mut from = Vec::<Binding>::new();
        for text in &options.from {
            let parts = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
            let (name, path) = parts.with_context(|| format!("--from takes NAME=PATH, not {text}")).usage()?;
            if from.iter().any(|other| other.name == name) {
                return Err(anyhow!("--from gives {name} twice")).usage();
            }
            let split = path.rsplit_once('#').filter(|_| !Path::new(path).exists());
            let (path, namespace) = split.map_or((path, None), |(path, namespace)| (path, Some(namespace.to_owned())));
            from.push(Binding { name: name.to_owned(), input: input(path.as_ref())?, namespace });
        }
        let (main, siblings, in_use) = Default::default();
        Ok(Self { inputs, is_implied: paths.is_empty(), options, from, runtime, main, siblings, in_use })
    }

    /// The collection that the command runs on.
    pub fn main(&'static self) -> Result<Collection> {
        if let Some(main) = self.main.get() {
            return Ok(main.clone());
        }
        let chosen = self.choose_main()?;
        let is_loose = chosen[0].0.form != Form::Databases;
        let main = self.collection(&chosen, self.wanted().name.filter(|name| is_loose && !is_pattern(name)))?;
        Ok(self.main.get_or_init(|| main).clone())
    }

    /// A collection that a stage names, beside the main one unless `db` is given. If there is none, the error
    /// lists what there is.
    pub fn find(&'static self, db: Option<&str>, name: &str) -> Result<Collection> {
        self.search(db, name)?
            .map_err(|error| {
                let near = suggestion(name.as_bytes(), self.from.iter().map(|from| &*from.name));
                anyhow!("{error}{near} (--from {name}=PATH says where to find it)")
            })
            .usage()
    }

    /// As [`Self::find`], but it is no error if there is none.
    pub fn try_find(&'static self, db: Option<&str>, name: &str) -> Result<Option<Collection>> {
        Ok(self.search(db, name)?.ok())
    }

    /// Whether this file is an input or part of one, under any spelling of its path.
    ///
    /// Of the files beside a loose one, only those count that have been found so far.
    pub fn reads(&self, path: &Path) -> bool {
        let identity = |file: Metadata| (file.is_file() || file.is_dir()).then(|| (file.dev(), file.ino()));
        let Some(wanted) = path.metadata().ok().and_then(identity) else { return false };
        let is_it = |file: std::io::Result<Metadata>| file.ok().and_then(identity) == Some(wanted);
        let is_source = |source: &Source| match source {
            Source::Path(path) => is_it(path.metadata()),
            Source::Open(file, _) => is_it(file.metadata()),
            _ => false,
        };
        let holds = |stored: &Arc<Stored>| {
            let data = if let Data::File(file) = &stored.data { Some(file) } else { None };
            data.into_iter().chain(&stored.metadata_file).any(|file| is_source(&file.source))
        };
        let in_input = |input: &Arc<Input>| match input.source() {
            Some(source) => is_source(source),
            None => {
                is_it(input.path.metadata())
                    || input.dump(self.runtime, None).is_ok_and(|dump| dump.collections.iter().any(holds))
            }
        };
        self.inputs.iter().chain(self.from.iter().map(|from| &from.input)).any(in_input)
            || lock(&self.in_use).iter().any(holds)
    }

    pub(super) fn wanted(&self) -> Wanted<'_> {
        Wanted { db: self.options.db.as_deref(), name: self.options.collection.as_deref() }
    }

    /// What `input` holds, unless it is too damaged to tell.
    fn sound<'c>(&self, input: &'c Input) -> Result<&'c Dump> {
        let is_new = input.dump.get().is_none();
        let dump = input.dump(self.runtime, None)?;
        if let Some(damage) = &dump.damage {
            let label = &dump.label;
            let salvage = Salvage::of(self.runtime);
            let salvage =
                salvage.with_context(|| format!("{label}: {damage} (--skip-invalid reads what precedes it)"))?;
            if is_new {
                salvage.note(format!("{label}: {damage}"));
            }
        }
        Ok(dump)
    }

    fn choose_main(&self) -> Result<Chosen<'_>> {
        let (wanted, mut chosen) = (self.wanted(), Chosen::new());
        let may_miss = [wanted.db, wanted.name].into_iter().flatten().any(is_pattern);
        for input in &self.inputs {
            // One program may be writing several named pipes in turn, so looking into a later one would hang.
            if let Some(whole) =
                input.whole.as_ref().filter(|whole| whole.source.is_live() && input.dump.get().is_none())
                && chosen.first().is_some_and(|(first, _)| first.form != Form::Databases)
            {
                let _ = input.dump.set(Dump::loose(whole.clone(), false)?);
            }
            let dump = self.sound(input)?;
            let found = match (dump.form, wanted.name) {
                (Form::Databases, _) => dump.choose(wanted).usage()?,
                (Form::Nothing, Some(name)) => {
                    bail!("{} is empty, so it has no collection {name}; did the dump fail?", dump.label)
                }
                _ => dump.collections.iter().collect(),
            };
            if found.is_empty() && !may_miss {
                return Err(dump.lacks(wanted)).usage();
            }
            chosen.extend(found.into_iter().map(|stored| (dump, stored)));
        }
        if chosen.is_empty() { Err(self.sound(&self.inputs[0])?.lacks(wanted)).usage() } else { Ok(chosen) }
    }

    fn collection(&self, chosen: &Chosen, name: Option<&str>) -> Result<Collection> {
        for (dump, stored) in chosen {
            lock(&self.in_use).extend([stored, dump.resolve(stored)?.0].map(Arc::clone));
        }
        Collection::new(chosen, name, Salvage::of(self.runtime))
    }

    /// The inner error says what there is instead.
    fn search(&self, db: Option<&str>, name: &str) -> Result<Result<Collection, Error>> {
        let found = match self.from.iter().find(|from| from.name == name) {
            Some(from) => Ok(self.bound(from).with_context(|| format!("--from {name}"))?),
            None if self.is_implied && self.main.get().is_none() => Err(anyhow!("no input holds a collection {name}")),
            None if self.sound(&self.inputs[0])?.form == Form::Databases => self.in_dumps(db, name)?,
            None => self.beside_loose(db, name)?,
        };
        match found {
            // A join may read its collection any number of times.
            Ok(chosen) => Ok(Ok(self.collection(&chosen, Some(name))?.shared())),
            Err(absence) => Ok(Err(absence)),
        }
    }

    fn bound<'c>(&self, from: &'c Binding) -> Result<Chosen<'c>> {
        let dump = self.sound(&from.input)?;
        let home = self.main.get().and_then(Collection::db).or(self.wanted().db);
        let home = home.filter(|db| !dump.in_db(Some(db)).is_empty());
        let named = |db, name| Wanted { db, name: Some(name) };
        let guesses = match &from.namespace {
            _ if dump.form == Form::Loose => vec![Wanted { db: None, name: None }],
            _ if dump.form == Form::Nothing => bail!("{} is empty; did the dump fail?", dump.label),
            // A name with a dot in it may also be a collection's alone.
            Some(namespace) => {
                let split = namespace.split_once('.').map(|(db, name)| named(Some(db), name));
                split.into_iter().chain([named(home, namespace), named(None, namespace)]).collect()
            }
            None => vec![named(home, &from.name), named(None, &from.name), Wanted { db: home, name: None }],
        };
        for wanted in &guesses {
            let found = dump.choose(*wanted).context("add #DB.COLLECTION to its path").usage()?;
            if !found.is_empty() {
                return Ok(found.into_iter().map(|stored| (dump, stored)).collect());
            }
        }
        Err(dump.lacks(guesses[0])).usage()
    }

    /// Looks in every database that the main collection comes from, unless `db` names another.
    fn in_dumps(&self, db: Option<&str>, name: &str) -> Result<Result<Chosen<'_>>> {
        let homes = if self.main.get().is_some() { self.choose_main()? } else { Vec::new() };
        let mut chosen = Chosen::new();
        for input in &self.inputs {
            let dump = self.sound(input)?;
            let dbs = homes.iter().filter(|(home, _)| std::ptr::eq(*home, dump)).map(|(_, stored)| &stored.db);
            let dbs: HashSet<_> = dbs.collect();
            // The oplog belongs to no database, and so to all.
            let is_open = db.is_some() || homes.is_empty() || dbs.contains(&None);
            let wanted = Wanted { db: db.or(self.wanted().db), name: Some(name) };
            let found = if is_open { dump.choose(wanted).usage()? } else { dump.matching(wanted) };
            let fits = |one: &&Arc<Stored>| one.name == name && (is_open || one.db.is_none() || dbs.contains(&one.db));
            chosen.extend(found.into_iter().filter(fits).map(|stored| (dump, stored)));
        }
        let db = db.or(self.wanted().db).or(self.main.get().and_then(Collection::db));
        let first = self.sound(&self.inputs[0])?;
        Ok(if chosen.is_empty() { Err(first.lacks(Wanted { db, name: Some(name) })) } else { Ok(chosen) })
    }

    fn beside_loose(&self, db: Option<&str>, name: &str) -> Result<Result<Chosen<'_>>> {
        let first = self.sound(&self.inputs[0])?;
        let home = first.collections[0].db.as_deref().unwrap_or("test");
        if let Some(db) = db.filter(|db| *db != home && Some(*db) != self.wanted().db) {
            return Ok(Err(anyhow!("{} is no dump, so it has no database {db}", first.label)));
        }
        if self.wanted().name == Some(name) {
            return self.choose_main().map(Ok);
        }
        let Some(Source::Path(path)) = self.inputs[0].source() else {
            return Ok(Err(anyhow!("there is no collection {name} beside {}", first.label)));
        };
        if first.collections[0].name == name {
            return Ok(Ok(vec![(first, &first.collections[0])]));
        }
        let folder = match self.siblings.get() {
            Some(folder) => folder,
            None => folder::beside(path).map(|folder| self.siblings.get_or_init(|| folder))?,
        };
        let found = folder.collections.iter().find(|stored| stored.name == name);
        Ok(found
            .map(|stored| vec![(folder, stored)])
            .ok_or_else(|| folder.lacks(Wanted { db: None, name: Some(name) })))
    }
}
