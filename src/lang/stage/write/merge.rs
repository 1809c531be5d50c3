//! `$merge`: both sides are sorted by the `on` fields and walked in step, so either may be larger than memory.
//!
//! The results are then sorted back into the target's order, with inserted documents at the end.

use anyhow::{Result, anyhow, bail, ensure};

use super::Write;
use super::name::Name;
use super::rules::{Rules, with_id};
use super::target::Target;
use super::unique::describe_in;
use super::update::WhenMatched;
use crate::base::error::Mark;
use crate::exec::{Env, Record, Records, Sorted, Sorter, Stream, Stretch};
use crate::value::{Arena, Collation, Document, Path, Spec, Value, bson, key, named};

use crate::lang::plan::Compiler;
use crate::lang::stage::Stages;

/// Set in the position of a new document, which puts it behind all of the target's.
const INCOMING: u64 = 1 << 63;

pub struct Merge {
    pub on: Vec<Path>,
    matched: WhenMatched,
    unmatched: WhenNotMatched,
    /// The pipeline's, until the index on the `on` fields is known.
    collation: Collation,
    is_sparse: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum WhenNotMatched {
    Insert,
    Discard,
    Fail,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [into, on, variables, matched, unmatched] = match spec {
        Value::String(_) => [spec, Spec::Missing, Spec::Missing, Spec::Missing, Spec::Missing],
        _ => named(spec, ["into", "on?", "let?", "whenMatched?", "whenNotMatched?"])?,
    };
    let name = match into {
        Value::Document(_) => {
            let [db, collection] = named(into, ["db?", "coll"])?;
            Name::new(c, Some(db).filter(|db| !db.is_nullish() && db.as_str() != Some("")), collection)?
        }
        _ => Name::new(c, None, into)?,
    };
    let matched = WhenMatched::parse(c, matched, variables)?;
    let unmatched = match unmatched {
        Value::Missing | Value::Null | Value::String(b"insert") => WhenNotMatched::Insert,
        Value::String(b"discard") => WhenNotMatched::Discard,
        Value::String(b"fail") => WhenNotMatched::Fail,
        _ => return Err(unmatched.expected(r#""insert", "discard" or "fail" as whenNotMatched"#)),
    };
    ensure!(
        unmatched == WhenNotMatched::Insert || !matches!(matched, WhenMatched::KeepExisting | WhenMatched::Fail),
        r#"where whenMatched is "keepExisting" or "fail", whenNotMatched must be "insert""#
    );
    let merge = Merge { on: parse_on(on)?, matched, unmatched, collation: c.collation, is_sparse: false };
    Write::stage(c, name, Some(merge))
}

fn parse_on(spec: Spec) -> Result<Vec<Path>> {
    let names = match spec {
        Value::Missing => vec!["_id".into()],
        Value::Array(names) if !names.is_empty() => names.iter().collect(),
        _ => vec![spec],
    };
    let mut paths = Vec::new();
    for name in names {
        let text = name.as_bytes().ok_or_else(|| name.expected("a field or an array of fields as on"))?;
        let path = Path::parse(text)?;
        if paths.contains(&path) {
            return Err(anyhow!("on names {path} twice")).at(text);
        }
        paths.push(path);
    }
    Ok(paths)
}

impl Merge {
    pub fn prepare(&mut self, rules: &Rules, env: Env<'static>) -> Result<()> {
        let (collation, is_sparse) = self.matching(rules);
        ensure!(
            !rules.is_described || collation == self.collation,
            "the target's index on the on fields must have the collation of the pipeline (--collation sets it)"
        );
        (self.collation, self.is_sparse) = (collation, is_sparse);
        self.matched.prepare(env)
    }

    /// The collation of the index on the `on` fields, and whether that is sparse.
    fn matching(&self, rules: &Rules) -> (Collation, bool) {
        rules.index_on(&self.on).map(|index| (index.collation, index.is_sparse)).unwrap_or_default()
    }

    pub fn run(&self, input: Stream, target: &Target, env: Env) -> Result<()> {
        let mut incoming = Cursor::new(self.sort_incoming(input, env)?)?;
        target.out_dir.check_empty(incoming.record().is_none())?;

        let (lock, rules) = (target.lock()?, target.rules()?);
        ensure!(
            self.matching(rules) == (self.collation, self.is_sparse),
            "something else changed the target's index on the on fields meanwhile"
        );
        let skipped = env.runtime.stats.documents_skipped.get();
        let mut existing = Cursor::new(target.read(&lock, env, |stored| self.sort_existing(stored, env))?)?;
        ensure!(
            env.runtime.stats.documents_skipped.get() == skipped,
            "the target has damaged documents, which would be lost"
        );

        let mut fold = Fold::new(self, rules, env);
        while let Some(new) = incoming.record() {
            if new.key() != fold.key {
                fold.close()?;
                new.key().clone_into(&mut fold.key);
                while let Some(old) = existing.record().filter(|old| old.key() <= new.key()) {
                    fold.pass(old)?;
                    existing.advance()?;
                }
            }
            fold.apply(new)?;
            incoming.advance()?;
        }
        fold.close()?;
        while let Some(old) = existing.record() {
            fold.pass(old)?;
            existing.advance()?;
        }
        drop((incoming, existing));
        let detail = format!(" ({} inserted, {} matched)", fold.inserted, fold.matched);
        let data = target.write(fold.results.finish()?.into_documents(env), rules, env)?;
        target.commit(data, rules, lock, &detail)
    }

    /// A payload is the document and then the values of `let`, each with its type.
    fn sort_incoming(&self, input: Stream, env: Env) -> Result<Sorted> {
        let needs_id = self.on.iter().any(|path| path.0 == [b"_id"]);
        Sorter::sort(input, env, |row, position, records| {
            let row = &if needs_id { row.with_document(with_id(row.document, row.arena)?) } else { *row };
            if let Some(path) = self.on.iter().find(|path| self.is_sparse && path.get(row.document).is_nullish()) {
                bail!("the on field {path} is null or missing, which the target's sparse index cannot match");
            }
            records.push(
                position | INCOMING,
                |out| self.write_key(row.document, out),
                |out| {
                    bson::write_tagged(row.document.into(), out);
                    self.matched.write_variables(row, out)
                },
            )
        })
    }

    fn sort_existing(&self, stored: Stream, env: Env) -> Result<Sorted> {
        Sorter::sort(stored, env, |row, position, records| {
            let document = with_id(row.document, row.arena)?;
            let write_key = |out: &mut _| self.write_key(document, out).map_err(|error| error.context("in the target"));
            records.push(position, write_key, |out| {
                bson::write_document(document, out);
                Ok(())
            })
        })
    }

    fn write_key(&self, document: Document, out: &mut Vec<u8>) -> Result<()> {
        for path in &self.on {
            let mut value = Value::from(document);
            for name in &path.0 {
                value = value.as_document().map_or(Value::Missing, |document| document.get(name));
                ensure!(value.as_array().is_none(), "the on field {path} cannot be or lie in {}", value.describe());
            }
            key::write(if value.is_nullish() { Value::Null } else { value }, self.collation, out);
        }
        Ok(())
    }
}

/// A sorted side, one record at a time.
struct Cursor {
    rest: Sorted,
    batch: Option<Stretch>,
    at: usize,
}

impl Cursor {
    fn new(mut rest: Sorted) -> Result<Self> {
        Ok(Self { batch: rest.next().transpose()?, rest, at: 0 })
    }

    fn record(&self) -> Option<Record<'_>> {
        self.batch.as_ref().map(|batch| batch.get(self.at))
    }

    fn advance(&mut self) -> Result<()> {
        self.at += 1;
        self.batch.iter().for_each(|batch| batch.look_ahead(self.at));
        if self.batch.as_ref().is_some_and(|batch| self.at == batch.len()) {
            (self.batch, self.at) = (self.rest.next().transpose()?, 0);
        }
        Ok(())
    }
}

/// Applies the incoming documents of one key, in their order, to the one document that has it.
struct Fold<'f> {
    merge: &'f Merge,
    rules: &'f Rules,
    env: Env<'f>,
    key: Vec<u8>,
    /// The place of the document that has the key, if one does.
    position: Option<u64>,
    document: Vec<u8>,
    scratch: Vec<u8>,
    arena: Arena,
    results: Results,
    inserted: u64,
    matched: u64,
}

impl<'f> Fold<'f> {
    fn new(merge: &'f Merge, rules: &'f Rules, env: Env<'f>) -> Self {
        let results = Results { sorter: Sorter::new(env), block: Records::default(), size: env.runtime.task_size() };
        let (key, document, scratch, arena) = Default::default();
        Self { merge, rules, env, key, position: None, document, scratch, arena, results, inserted: 0, matched: 0 }
    }

    /// Takes up a document of the target if it has the key, and else keeps it as it is.
    fn pass(&mut self, old: Record) -> Result<()> {
        if old.key() != self.key || self.position.is_some() {
            return self.results.add(old.position(), old.payload());
        }
        self.position = Some(old.position());
        old.payload().clone_into(&mut self.document);
        Ok(())
    }

    fn apply(&mut self, record: Record) -> Result<()> {
        self.arena.reset();
        let (merge, arena, mut variables) = (self.merge, &self.arena, record.payload());
        let new = bson::take_tagged(&mut variables).as_document().unwrap_or(Document::EMPTY);
        let old = self.position.map(|_| Document::raw(&self.document));
        let place = || format!("at {}", describe_in(&merge.on, new));
        let result = match (old, merge.unmatched) {
            (Some(old), _) => {
                self.matched += 1;
                let result = merge
                    .matched
                    .update(old, new, variables, arena, self.env)
                    .map_err(|error| error.context(place()))?;
                self.scratch.clear();
                merge.write_key(result, &mut self.scratch)?;
                // Later documents could match it under its new key, which the walk may have passed.
                ensure!(self.scratch == self.key, "{}: whenMatched must leave the on fields as they are", place());
                result
            }
            (None, WhenNotMatched::Insert) => {
                self.inserted += 1;
                with_id(new, arena)?
            }
            (None, WhenNotMatched::Discard) => return Ok(()),
            (None, WhenNotMatched::Fail) => {
                bail!(r#"{}: the target has no such document, and whenNotMatched is "fail""#, place())
            }
        };
        if !matches!((old, &merge.matched), (Some(_), WhenMatched::KeepExisting)) {
            self.rules.validate(result, arena)?;
        }
        self.scratch.clear();
        bson::write_document(result, &mut self.scratch);
        std::mem::swap(&mut self.document, &mut self.scratch);
        self.position.get_or_insert(record.position());
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.position.take().map_or(Ok(()), |position| self.results.add(position, &self.document))
    }
}

/// Finished documents, on their way back into the order of their positions.
struct Results {
    sorter: Sorter,
    block: Records,
    size: usize,
}

impl Results {
    fn add(&mut self, position: u64, document: &[u8]) -> Result<()> {
        self.block.push(
            position,
            |_| Ok(()),
            |out| {
                out.extend_from_slice(document);
                Ok(())
            },
        )?;
        if self.block.bytes.len() < self.size { Ok(()) } else { self.sorter.add(std::mem::take(&mut self.block)) }
    }

    fn finish(self) -> Result<Sorted> {
        self.sorter.add(self.block)?;
        self.sorter.finish()
    }
}
