//! What a server would refuse of sound documents: those that break its limits, and those that repeat a unique key.
//!
//! The keys of all collections go through one sort, so memory is bounded however many there are.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};

use crate::base::error::message;
use crate::base::lock;
use crate::exec::{Env, Records, Sorter, Spool};
use crate::input::{Catalog, Stored};
use crate::lang::plan::Compiler;
use crate::lang::stage::write::{Index, check_id};
use crate::value::{Arena, Collation, Document, Path, Row, Value, View, bson, key};

/// What MongoDB stores.
const LARGEST: usize = 16 << 20;
const DEEPEST: usize = 180;
/// The fewest bytes of BSON that a level of nesting takes.
const LEVEL: usize = 7;

/// How many repeated keys of a collection are named.
const NAMED_KEYS: usize = 10;

/// Fails unless a server could store `document`.
pub fn check(document: Document) -> Result<()> {
    let id = document.get("_id");
    check_id(id)?;
    let size = if let View::Raw(bytes) = document.view() { bytes.len() } else { bson::size(document.into()) };
    ensure!(size <= LARGEST, "the document with _id {} has {size} bytes, and a server stores 16 MiB", id.or_null());
    ensure!(
        size < DEEPEST * LEVEL || fits_within(document.into(), DEEPEST),
        "the document with _id {} nests deeper than the {DEEPEST} levels that a server stores",
        id.or_null()
    );
    Ok(())
}

/// An empty document or array is no level.
fn fits_within(value: Value, levels: usize) -> bool {
    let fits = |inner| levels > 0 && fits_within(inner, levels - 1);
    match value {
        Value::Document(fields) => fields.iter().all(|field| fits(field.value)),
        Value::Array(items) => items.iter().all(fits),
        _ => true,
    }
}

/// Fails unless a server could be asked for the indexes that `metadata` lists.
pub fn check_indexes(metadata: Value) -> Result<()> {
    let indexes = metadata.member("indexes");
    let has_key = |index: Value| index.member("key").as_document().is_some_and(|key| !key.is_empty());
    let is_sound = indexes.is_nullish() || indexes.as_array().is_some_and(|indexes| indexes.iter().all(has_key));
    ensure!(is_sound, "the indexes in its metadata are not a list of documents with a key each");
    Ok(())
}

/// The unique indexes of `stored` on more than its `_id`.
pub fn unique_indexes(stored: &Stored) -> impl Iterator<Item = Value<'static>> + use<> {
    let is_id =
        |index: Value| index.member("key").as_document().is_some_and(|key| key.iter().all(|part| part.name == b"_id"));
    let indexes = stored.metadata().unwrap_or_default().member("indexes").as_array();
    indexes.into_iter().flatten().filter(move |index| index.member("unique").is_true() && !is_id(*index))
}

/// The keys that one collection must not repeat.
pub struct Rules {
    /// Its place among all rules, with which its keys begin.
    number: u32,
    id: Option<Collation>,
    indexes: Vec<Index>,
}

/// Where the keys of one piece go.
#[derive(Clone)]
pub struct Pen {
    /// None while its collection is not known. Its `_id`s are then set aside.
    rules: Option<Arc<Rules>>,
    /// Tells apart the documents of pieces, whose positions all count from zero.
    piece: u32,
}

impl Pen {
    pub fn write(&self, row: &Row, position: u64, keys: &mut Records) -> Result<()> {
        let mut add = |index: u32, collation, values: &[Value]| {
            let write_key = |out: &mut Vec<u8>| {
                if let Some(rules) = &self.rules {
                    out.extend([rules.number, index].map(u32::to_be_bytes).as_flattened());
                    values.iter().for_each(|value| key::write(value.or_null(), collation, out));
                }
            };
            keys.push(position, write_key, |out| {
                out.extend(self.piece.to_le_bytes());
                values.iter().for_each(|value| bson::write_tagged(value.or_null(), out));
            })
        };
        let (id, rules) = (row.document.get("_id"), self.rules.as_deref());
        if let Some(collation) = rules.map_or(Some(Collation::BINARY), |rules| rules.id).filter(|_| !id.is_missing()) {
            add(0, collation, &[id])?;
        }
        let mut indexes = rules.iter().flat_map(|rules| &rules.indexes).zip(1..);
        indexes.try_for_each(|(index, number)| index.entries(row, |values| add(number, index.collation, values)))
    }
}

/// The unique keys of every collection.
pub struct Keys {
    catalog: &'static Catalog,
    env: Env<'static>,
    sorter: Sorter,
    /// The records of `_id`s whose collection, and so whose equality, is not known yet.
    aside: Mutex<Spool>,
    rules: Vec<(Arc<Stored>, Arc<Rules>)>,
    places: HashMap<usize, usize>,
    pieces: u32,
}

impl Keys {
    pub fn new(catalog: &'static Catalog, env: Env<'static>) -> Self {
        let (sorter, aside) = (Sorter::new(env), Spool::new(env.runtime).into());
        Self { catalog, env, sorter, aside, rules: Vec::new(), places: HashMap::new(), pieces: 0 }
    }

    /// For the next piece, which belongs to `stored` if that is known.
    pub fn pen(&mut self, stored: Option<&Arc<Stored>>) -> Pen {
        self.pieces += 1;
        Pen { rules: stored.map(|stored| self.rules_of(stored)), piece: self.pieces }
    }

    fn rules_of(&mut self, stored: &Arc<Stored>) -> Arc<Rules> {
        let place = *self.places.entry(Arc::as_ptr(stored).addr()).or_insert(self.rules.len());
        if place == self.rules.len() {
            let mut compiler = Compiler::new(self.catalog, Collation::BINARY, 0);
            let option = |name| stored.option(name).unwrap_or_default();
            let collation = Some(option("collation")).filter(|collation| !collation.is_missing()).map(Collation::parse);
            let collation =
                collation.and_then(|collation| self.unless_unchecked(stored, "the collation of _id", collation));
            let has_id_index = !matches!(option("autoIndexId"), Value::Bool(false));
            let indexes = unique_indexes(stored).filter_map(|index| {
                let name = format!("the index {}", index.member("name").or_null());
                self.unless_unchecked(stored, &name, Index::new(index, &mut compiler))?
            });
            let (id, indexes) = (has_id_index.then(|| collation.unwrap_or_default()), indexes.collect());
            self.rules.push((Arc::clone(stored), Arc::new(Rules { number: place as u32, id, indexes })));
        }
        Arc::clone(&self.rules[place].1)
    }

    fn unless_unchecked<T>(&self, stored: &Stored, what: &str, outcome: Result<T>) -> Option<T> {
        let warn = |error| {
            self.env.runtime.warn(&format!("{}: {what} is not checked: {}", stored.namespace(), message(&error)))
        };
        outcome.map_err(warn).ok()
    }

    /// Takes what `pen` has written.
    pub fn add(&self, pen: &Pen, keys: Records) -> Result<()> {
        if pen.rules.is_some() { self.sorter.add(keys) } else { lock(&self.aside).push(keys.bytes) }
    }

    /// How many blocks have been set aside.
    pub fn set_aside(&self) -> usize {
        lock(&self.aside).block_count()
    }

    /// Takes up the `blocks` that were set aside, now that they are known to belong to `stored`.
    pub fn take_up(&mut self, blocks: Range<usize>, stored: &Arc<Stored>) -> Result<()> {
        let Rules { number, id, .. } = *self.rules_of(stored);
        let pen = Pen { rules: Some(Arc::new(Rules { number, id, indexes: Vec::new() })), ..self.pen(None) };
        for block in blocks {
            let (ids, mut keys) = (Records { bytes: lock(&self.aside).block(block)?.into_owned() }, Records::default());
            let arena = Arena::new();
            for record in ids.iter() {
                let document = Document::of([("_id", bson::take_tagged(&mut &record.payload()[4..]))], &arena);
                pen.write(&Row::new(document, &arena, self.env.bindings), record.position(), &mut keys)?;
            }
            self.sorter.add(keys)?;
        }
        Ok(())
    }

    /// The collections that repeat keys, each with a line for the first few.
    pub fn repeats(self) -> Result<Vec<(Arc<Stored>, Vec<String>)>> {
        let mut found = vec![(Vec::new(), 0u64); self.rules.len()];
        let (mut last_key, mut last_document, mut is_counted) = (Vec::new(), (0, None), false);
        for batch in self.sorter.finish()? {
            for record in batch?.iter() {
                let document = (record.position(), bson::length(record.payload()));
                if record.key() != last_key {
                    record.key().clone_into(&mut last_key);
                    (last_document, is_counted) = (document, false);
                } else if document != last_document && !std::mem::replace(&mut is_counted, true) {
                    let [place, index] = [0, 1].map(|at| u32::from_be_bytes(last_key.as_chunks().0[at]) as usize);
                    let (named, count) = &mut found[place];
                    *count += 1;
                    if named.len() < NAMED_KEYS {
                        let (id, mut payload) = ([Path::split(b"_id")], &record.payload()[4..]);
                        let paths =
                            index.checked_sub(1).map_or(&id[..], |index| &self.rules[place].1.indexes[index].paths);
                        let values: Vec<_> =
                            paths.iter().map(|path| format!("{path} {}", bson::take_tagged(&mut payload))).collect();
                        named.push(format!(
                            "duplicate key: several documents have {}, which must be unique",
                            values.join(" and ")
                        ));
                    }
                }
            }
        }
        let with_count = |((stored, _), (mut named, count)): ((Arc<Stored>, _), (Vec<String>, u64))| {
            let unnamed = count - named.len() as u64;
            named.extend((unnamed > 0).then(|| format!("{unnamed} more keys are repeated")));
            (count > 0).then_some((stored, named))
        };
        Ok(self.rules.into_iter().zip(found).filter_map(with_count).collect())
    }
}
