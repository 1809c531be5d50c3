//! The inputs of one command, and which of their collections a name stands for.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use rayon::prelude::*;

use super::bytes::{Source, spare};
use super::collection::{Continuation, MANY_FILES};
use super::dump::{Dump, Form, Member, Passing, Stored, Wanted, folder, is_pattern};
use super::salvage::Salvage;
use super::{Collection, INDEX_ENDING, Options};
use crate::base::error::{Mark, suggestion};
use crate::base::lock;
use crate::exec::{Env, Runtime};
use crate::value::{Collation, Spec, equal};

/// All that the inputs of one command hold.
pub struct Catalog {
    pub(super) inputs: Vec<Arc<Input>>,
    /// Whether no input was named, so that standard input stands in for one.
    is_implied: bool,
    options: Options,
    from: Vec<Binding>,
    pub runtime: &'static Runtime,
    main: OnceLock<Collection>,
    /// The directory of the first input, if that is a loose file.
    siblings: OnceLock<Dump>,
    /// The collections that have been handed out.
    in_use: Mutex<Vec<Arc<Stored>>>,
    /// The collections that were taken not to exist, without a look at any archives that follow the first.
    presumed_absent: Mutex<Vec<String>>,
}

/// One path on the command line. It is looked into when first needed.
pub(super) struct Input {
    path: PathBuf,
    /// None for a directory.
    whole: Option<Member>,
    dump: OnceLock<Dump>,
    /// With the archives that follow its first, once something has been missed in that.
    to_the_end: OnceLock<Dump>,
}

/// One `--from`.
struct Binding {
    name: String,
    input: Arc<Input>,
    /// What follows `#`.
    namespace: Option<String>,
}

type Chosen = Vec<(&'static Dump, &'static Arc<Stored>)>;

impl Input {
    fn new(path: &Path, runtime: &Runtime) -> Result<Arc<Self>> {
        let label = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
        let is_folder = path != "-" && path.is_dir();
        let source = (!is_folder).then(|| Source::at(path, &runtime.temp_dir())).transpose().context(label.clone())?;
        let whole = source.map(|source| Member::on_disk(source, label));
        Ok(Arc::new(Self { path: path.to_owned(), whole, dump: OnceLock::new(), to_the_end: OnceLock::new() }))
    }

    pub(super) fn dump(&self, runtime: &Runtime, passing: Passing) -> Result<&Dump> {
        if let Some(dump) = self.to_the_end.get().or(self.dump.get()) {
            return Ok(dump);
        }
        let dump = match &self.whole {
            Some(whole) => Dump::open(whole.clone(), &runtime.temp_dir(), passing)?,
            None => folder::dump(&self.path, &runtime.temp_dir())?,
        };
        Ok(self.dump.get_or_init(|| dump))
    }

    /// Whether it can be read only once.
    pub(super) fn is_live(&self) -> bool {
        self.source().is_some_and(Source::is_live)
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
        Some(Arc::new(Input { path: path.clone(), whole: Some(whole), dump: dump.into(), to_the_end: OnceLock::new() }))
    };
    runtime.start_threads();
    paths.par_iter().map(look).collect()
}

impl Catalog {
    /// With no paths, the input is standard input, which is touched only once something is asked of it.
    pub fn open(paths: &[PathBuf], options: Options, env: Env<'static>) -> Result<Self> {
        spare::grant(env.runtime);
        // A pattern such as `shop/*` takes in the indexes too.
        let is_data = |path: &&PathBuf| !path.to_string_lossy().ends_with(INDEX_ENDING) || !path.is_file();
        let (first, paths) = (paths.first(), &Vec::from_iter(paths.iter().filter(is_data).cloned()));
        if let (Some(index), []) = (first, &paths[..]) {
            return Err(anyhow!("{} is an index; name the file that it was written for", index.display())).usage();
        }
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
        let (main, siblings, in_use, presumed_absent) = Default::default();
        Ok(Self {
            inputs,
            is_implied: paths.is_empty(),
            options,
            from,
            runtime,
            main,
            siblings,
            in_use,
            presumed_absent,
        })
    }

    /// The collection that the command runs on.
    pub fn main(&'static self) -> Result<Collection> {
        if let Some(main) = self.main.get() {
            return Ok(main.clone());
        }
        let chosen = self.choose_main()?;
        let is_loose = chosen[0].0.form != Form::Databases;
        let name = self.wanted().name.filter(|name| is_loose && !is_pattern(name));
        let main = self.collection(&chosen, self.wanted(), name)?;
        self.point_out_doubts(&main, &chosen);
        Ok(self.main.get_or_init(|| main).clone())
    }

    /// A collection that a stage names, beside the main one unless `db` is given. If there is none, the error
    /// lists what there is.
    pub fn find(&'static self, db: Option<&str>, name: &str) -> Result<Collection> {
        self.search(db, name, true)?
            .map_err(|error| {
                let near = suggestion(name.as_bytes(), self.from.iter().map(|from| &*from.name));
                anyhow!("{error}{near} (--from {name}=PATH says where to find it)")
            })
            .usage()
    }

    /// As [`Self::find`], but it is no error if there is none.
    pub fn try_find(&'static self, db: Option<&str>, name: &str) -> Result<Option<Collection>> {
        let found = self.search(db, name, false)?.ok();
        lock(&self.presumed_absent).extend(found.is_none().then(|| name.to_owned()));
        Ok(found)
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
            stored.files().iter().chain(&stored.metadata_file).any(|file| is_source(&file.source))
        };
        let in_input = |input: &Arc<Input>| match input.source() {
            Some(source) => is_source(source),
            None => {
                is_it(input.path.metadata())
                    || input.dump(self.runtime, None).is_ok_and(|dump| dump.sources.iter().any(is_source))
            }
        };
        self.inputs.iter().chain(self.from.iter().map(|from| &from.input)).any(in_input)
            || lock(&self.in_use).iter().any(holds)
    }

    pub(super) fn wanted(&self) -> Wanted<'_> {
        Wanted { db: self.options.db.as_deref(), name: self.options.collection.as_deref() }
    }

    /// What `input` holds, unless it is too damaged to tell.
    pub(super) fn sound(&self, input: &'static Input) -> Result<&'static Dump> {
        let is_new = input.dump.get().is_none();
        self.unless_damaged(input.dump(self.runtime, None)?, is_new)
    }

    /// As [`Self::sound`], but with any archives that follow its first, unless that `has` what is looked for.
    fn sound_with(&self, input: &'static Input, has: impl Fn(&Dump) -> bool) -> Result<&'static Dump> {
        match self.sound(input)? {
            dump if dump.open_archive.is_none() || has(dump) => Ok(dump),
            dump => self.unless_damaged(input.to_the_end.get_or_init(|| dump.to_the_end()), true),
        }
    }

    fn unless_damaged(&self, dump: &'static Dump, is_new: bool) -> Result<&'static Dump> {
        for damage in &dump.damage {
            let salvage = Salvage::of(self.runtime).filter(|_| !dump.collections.is_empty());
            let advice = if dump.collections.is_empty() { "" } else { " (--skip-invalid reads the rest)" };
            let salvage = salvage.with_context(|| format!("{damage}{advice}"))?;
            if is_new {
                salvage.note(damage.clone());
            }
        }
        Ok(dump)
    }

    /// Warns of what may make `main` other than what the user has in mind.
    fn point_out_doubts(&self, main: &Collection, chosen: &Chosen) {
        for same_input in chosen.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
            same_input[0].0.faults.first().inspect(|fault| self.runtime.warn(fault));
            // They may be the shards of a collection, but also its copies from several nights.
            let mut dumps = BTreeMap::<_, Vec<_>>::new();
            same_input.iter().for_each(|(_, stored)| dumps.entry(stored.namespace()).or_default().push(stored));
            if let Some((name, all)) = dumps.iter().find(|(_, all)| all.len() > 1) {
                let (count, a, b) = (all.len(), all[0].place(), all[1].place());
                self.runtime
                    .warn(&format!("{count} dumps have {name} and are read as one, beginning with {a} and {b}"));
            }
        }
        let differs = |own: Spec| !equal(own, main.collation(), Collation::BINARY);
        if let Some((_, other)) = chosen.iter().find(|(_, stored)| stored.option("collation").is_ok_and(differs)) {
            let (first, other) = (chosen[0].1.namespace(), format!("{} in {}", other.namespace(), other.place()));
            self.runtime.warn(&format!(
                "the collation of {other} is not used: that of {first} holds for all, unless --collation gives one"
            ));
        }
    }

    fn choose_main(&'static self) -> Result<Chosen> {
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
            let dump = self.sound_with(input, |dump| dump.offers(wanted))?;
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

    /// `wanted` is what found the `chosen`.
    fn collection(&'static self, chosen: &Chosen, wanted: Wanted, name: Option<&str>) -> Result<Collection> {
        for (dump, stored) in chosen {
            let base = dump.resolve(stored)?.0;
            base.expect_reader();
            lock(&self.in_use).extend([stored, base].map(Arc::clone));
        }
        let continuations = chosen.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).filter_map(|same_input| {
            Some((same_input[0].0.open_archive.clone()?, self.continuation(same_input[0], wanted)))
        });
        Collection::new(chosen, name, continuations.collect(), Salvage::of(self.runtime))
    }

    /// Chooses from a later archive as if it had been listed with the first, in which `wanted` found `first`.
    fn continuation(
        &'static self,
        (dump, first): (&'static Dump, &'static Arc<Stored>),
        wanted: Wanted,
    ) -> Continuation {
        let (db, name) = (wanted.db.map(str::to_owned), wanted.name.map(str::to_owned));
        Box::new(move |sequel| {
            let too_late =
                |name: &str| format!("{}: {name} is in a later archive; give each archive as a file", dump.label);
            let absent = lock(&self.presumed_absent).clone();
            if let Some(stored) = sequel.collections.iter().find(|stored| absent.contains(&stored.name)) {
                bail!(too_late(&stored.namespace()));
            }
            let mut both = dump.clone();
            both.absorb(sequel);
            let found = both.choose(Wanted { db: db.as_deref(), name: name.as_deref() })?;
            ensure!(found.iter().any(|stored| Arc::ptr_eq(stored, first)), too_late("a better fit for -d and -c"));
            let is_later = |stored: &&Arc<Stored>| !dump.collections.iter().any(|known| Arc::ptr_eq(known, stored));
            let chosen = [first].into_iter().chain(found.into_iter().filter(is_later)).map(|stored| (&both, stored));
            Ok(Collection::new(&Vec::from_iter(chosen), None, Vec::new(), None)?.parts()[1..].to_vec())
        })
    }

    /// The inner error says what there is instead. If `insists`, that is said only after a look at all later archives.
    fn search(&'static self, db: Option<&str>, name: &str, insists: bool) -> Result<Result<Collection, Error>> {
        // A pattern for the main collection finds it in any database.
        let home = if self.wanted().name.is_some_and(is_pattern) {
            Some("*")
        } else {
            self.main.get().and_then(Collection::db)
        };
        let mut wanted = Wanted { db: db.or(self.wanted().db).or(home), name: Some(name) };
        let found = match self.from.iter().find(|from| from.name == name) {
            Some(from) => {
                let chosen;
                (chosen, wanted) = self.bound(from).with_context(|| format!("--from {name}"))?;
                Ok(chosen)
            }
            None if self.is_implied && self.main.get().is_none() => Err(anyhow!("no input holds a collection {name}")),
            None if self.sound(&self.inputs[0])?.form == Form::Databases => {
                for input in self.inputs.iter().filter(|_| insists) {
                    self.sound_with(input, |dump| dump.offers(wanted))?;
                }
                self.in_dumps(db, name)?
            }
            None => self.beside_loose(db, name)?,
        };
        match found {
            // A join may read its collection any number of times.
            Ok(chosen) => Ok(Ok(self.collection(&chosen, wanted, Some(name))?.shared())),
            Err(absence) => Ok(Err(absence)),
        }
    }

    /// With the guess at its meaning that found them.
    fn bound(&'static self, from: &'static Binding) -> Result<(Chosen, Wanted<'static>)> {
        let is_meant = |one: &Arc<Stored>| {
            from.namespace.as_ref().map_or(one.name == from.name, |it| [&one.name, &one.namespace()].contains(&it))
        };
        let dump = self.sound_with(&from.input, |dump| dump.collections.iter().any(is_meant))?;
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
                return Ok((found.into_iter().map(|stored| (dump, stored)).collect(), *wanted));
            }
        }
        Err(dump.lacks(guesses[0])).usage()
    }

    /// Looks in every database that the main collection comes from, unless `db` names another.
    fn in_dumps(&'static self, db: Option<&str>, name: &str) -> Result<Result<Chosen>> {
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
            let fits =
                |one: &&Arc<Stored>| one.is_named(name) && (is_open || one.db.is_none() || dbs.contains(&one.db));
            let mut found: Vec<_> = found.into_iter().filter(fits).collect();
            // A collection of the database that is named `oplog` hides the dump's.
            if found.iter().any(|one| !one.is_oplog()) {
                found.retain(|one| !one.is_oplog());
            }
            chosen.extend(found.into_iter().map(|stored| (dump, stored)));
        }
        let db = db.or(self.wanted().db).or(self.main.get().and_then(Collection::db));
        let first = self.sound(&self.inputs[0])?;
        Ok(if chosen.is_empty() { Err(first.lacks(Wanted { db, name: Some(name) })) } else { Ok(chosen) })
    }

    fn beside_loose(&'static self, db: Option<&str>, name: &str) -> Result<Result<Chosen>> {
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
        let found =
            folder.collections.iter().filter(|stored| stored.is_named(name)).min_by_key(|stored| stored.name != name);
        Ok(found
            .map(|stored| vec![(folder, stored)])
            .ok_or_else(|| folder.lacks(Wanted { db: None, name: Some(name) })))
    }
}
