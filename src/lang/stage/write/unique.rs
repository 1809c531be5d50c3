//! Indexes that can refuse a document. Unique ones are checked by sorting the keys of all documents.

use anyhow::{Context, Result, bail, ensure};

use super::entries;
use super::rules::collation;
use crate::exec::{Records, Sorted};
use crate::lang::plan::Compiler;
use crate::lang::query::Filter;
use crate::value::{Arena, Collation, Document, Path, Row, Spec, Value, bson, key};

pub struct Index {
    pub paths: Vec<Path>,
    pub collation: Collation,
    pub is_unique: bool,
    /// Whether documents with none of its fields are left out.
    pub is_sparse: bool,
    /// Which documents it covers, if not all.
    pub filter: Option<Filter>,
}

impl Index {
    /// None for an index that takes any document, or whose rules for text, shapes or hashes are left to the server.
    pub fn new(spec: Spec, c: &mut Compiler) -> Result<Option<Self>> {
        let key = spec.member("key");
        let key = key.as_document().ok_or_else(|| key.expected("the key of an index"))?;
        let paths: Vec<_> = key.iter().map(|field| Path::split(field.name)).collect();
        let is_unique = spec.member("unique").is_true() || spec.member("name").as_str() == Some("_id_");
        let is_ordinary = key.iter().all(|field| field.value.as_bytes().is_none() && !field.name.ends_with(b"$**"));
        ensure!(is_ordinary || !is_unique, "dumpq cannot check a unique index of the kind {}", Value::from(key));
        if !is_unique && (!is_ordinary || paths.iter().map(|path| path.0.len()).sum::<usize>() < 2) {
            return Ok(None);
        }
        let filter = spec.member("partialFilterExpression");
        let compares = is_unique || filter.is_true();
        c.collation = if compares { collation(spec.member("collation"))? } else { Collation::BINARY };
        Ok(Some(Self {
            paths,
            collation: c.collation,
            is_unique,
            is_sparse: spec.member("sparse").is_true(),
            filter: filter.is_true().then(|| c.filter(filter)).transpose()?,
        }))
    }

    /// A unique index on `paths`, as metadata lists it.
    pub fn describe(paths: &[Path], collation: Spec, arena: &'static Arena) -> Spec {
        let names: Vec<&str> = paths.iter().map(|path| &*arena.alloc_str(&path.to_string())).collect();
        let key = Value::document(names.iter().map(|name| (*name, Value::Int(1))), arena);
        let (name, unique) = match names[..] {
            ["_id"] => ("_id_".into(), Value::Missing),
            _ => (Value::string(names.join("_1_") + "_1", arena), Value::Bool(true)),
        };
        Value::document(
            [("v", Value::Int(2)), ("key", key), ("name", name), ("unique", unique), ("collation", collation)],
            arena,
        )
    }

    /// Calls `add` with the values of each entry that the document has in a unique index. One can come twice.
    pub fn entries(&self, row: &Row, mut add: impl FnMut(&[Value]) -> Result<()>) -> Result<()> {
        if !self.filter.as_ref().map_or(Ok(true), |filter| filter.matches(row))? {
            return Ok(());
        }
        let is_left_out = |values: &[Value]| self.is_sparse && values.iter().all(|value| value.is_missing());
        entries::each(&self.paths, row.document, row.arena, &mut |values| {
            if self.is_unique && !is_left_out(values) { add(values) } else { Ok(()) }
        })
        .with_context(|| format!("an index cannot hold the document with _id {}", row.document.get("_id")))
    }
}

/// A key is the number of its index and the values. The payload has the values again, for the message.
pub fn add_keys(indexes: &[Index], row: &Row, position: u64, keys: &mut Records) -> Result<()> {
    indexes.iter().zip(0u32..).try_for_each(|(index, number)| {
        index.entries(row, |values| {
            let write_key = |out: &mut Vec<u8>| {
                out.extend_from_slice(&number.to_le_bytes());
                values.iter().for_each(|value| key::write(value.or_null(), index.collation, out));
                Ok(())
            };
            keys.push(position, write_key, |out| {
                values.iter().for_each(|value| bson::write_tagged(value.or_null(), out));
                Ok(())
            })
        })
    })
}

pub fn check(indexes: &[Index], keys: Sorted) -> Result<()> {
    let (mut last, mut position) = (Vec::new(), 0);
    for batch in keys {
        for record in batch?.iter() {
            // One document may have a key many times.
            if record.key() == last && record.position() != position {
                let (paths, mut payload) = (&indexes[bson::length(&last).unwrap_or(0)].paths, record.payload());
                let values = describe(paths, |_| bson::take_tagged(&mut payload));
                bail!("duplicate key: two documents have {values}, which must be unique");
            }
            record.key().clone_into(&mut last);
            position = record.position();
        }
    }
    Ok(())
}

/// As in `day "2024-03-01" and shop 7`.
pub fn describe<'a>(paths: &[Path], mut value: impl FnMut(&Path) -> Value<'a>) -> String {
    paths.iter().map(|path| format!("{path} {}", value(path))).collect::<Vec<_>>().join(" and ")
}

pub fn describe_in(paths: &[Path], document: Document) -> String {
    describe(paths, |path| path.get(document))
}
