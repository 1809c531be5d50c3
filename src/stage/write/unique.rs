//! Unique indexes, checked by sorting the keys of all documents.

use anyhow::{Result, bail};

use super::rules::{collation, member};
use crate::exec::{Records, Sorted};
use crate::expr::Row;
use crate::plan::Compiler;
use crate::query::Filter;
use crate::value::{Arena, ArenaVec, Collation, Document, Path, Spec, Value, bson, compare, key};

pub struct Index {
    pub paths: Vec<Path>,
    pub collation: Collation,
    /// Whether documents with none of its fields are left out.
    pub is_sparse: bool,
    /// Which documents it covers, if not all.
    pub filter: Option<Filter>,
}

impl Index {
    pub fn new(spec: Spec, c: &mut Compiler) -> Result<Self> {
        let key = member(spec, "key");
        let key = key.as_document().ok_or_else(|| key.expected("the key of an index"))?;
        let filter = member(spec, "partialFilterExpression");
        c.collation = collation(member(spec, "collation"))?;
        Ok(Self {
            paths: key.iter().map(|field| Path::split(field.name)).collect(),
            collation: c.collation,
            is_sparse: member(spec, "sparse").is_true(),
            filter: filter.is_true().then(|| c.filter(filter)).transpose()?,
        })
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

    /// Calls `add` with the values of each entry that the document has.
    fn entries(&self, row: &Row, mut add: impl FnMut(&[Value]) -> Result<()>) -> Result<()> {
        let values =
            row.arena.alloc_slice_fill_iter(self.paths.iter().map(|path| path.read(row.document.into(), row.arena)));
        let is_covered = self.filter.as_ref().map_or(Ok(true), |filter| filter.matches(row))?;
        match values {
            _ if !is_covered || self.is_sparse && values.iter().all(|value| value.is_missing()) => Ok(()),
            [Value::Array(items)] => {
                let mut items = ArenaVec::from_iter_in(*items, row.arena);
                items.sort_unstable_by(|a, b| compare(*a, *b, self.collation));
                items.dedup_by(|a, b| compare(*a, *b, self.collation).is_eq());
                items.chunks(1).try_for_each(add)
            }
            // A compound index compares arrays whole. That misses some duplicates, but finds no false one.
            _ if values.iter().any(|value| value.as_array().is_some_and(|items| items.is_empty())) => Ok(()),
            _ => add(values),
        }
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
    let mut last = Vec::new();
    for batch in keys {
        for record in batch?.iter() {
            if record.key() == last {
                let (paths, mut payload) = (&indexes[bson::length(&last).unwrap_or(0)].paths, record.payload());
                let values = describe(paths, |_| bson::take_tagged(&mut payload));
                bail!("duplicate key: two documents have {values}, which must be unique");
            }
            record.key().clone_into(&mut last);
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
