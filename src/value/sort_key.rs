//! What a sort orders by.

use anyhow::{Result, bail};

use crate::value::{Collation, Document, Needs, Path, Value, key};

#[derive(Clone)]
pub struct SortKey {
    /// Each path, and whether it is descending.
    pub parts: Vec<(Path, bool)>,

    pub collation: Collation,
}

impl SortKey {
    /// Ascending by the bytes at `path`.
    pub fn of_bytes(path: Path) -> Self {
        Self { parts: vec![(path, false)], collation: Collation::BINARY }
    }

    pub fn add_needs(&self, needs: &mut Needs) {
        self.parts.iter().for_each(|(path, _)| needs.add_indexed(&path.0));
    }

    /// Appends bytes that sort as `document` does.
    #[inline]
    pub fn write(&self, document: Document, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        for (path, descending) in &self.parts {
            let found;
            let value = match path.lend(document) {
                Some(value) => value,
                None => {
                    found = descend(document.into(), &path.0).0;
                    &found
                }
            };
            match value {
                Value::Array(_) => {
                    out.truncate(start);
                    return self.write_least(document, out);
                }
                Value::Missing => key::write_directed(&Value::Null, *descending, self.collation, out),
                value => key::write_directed(value, *descending, self.collation, out),
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn write_least(&self, document: Document, out: &mut Vec<u8>) -> Result<()> {
        let cursors = self.parts.iter().map(|(path, _)| Cursor::Open(document.into(), &path.0[..]));
        let mut least = None;
        self.expand(cursors.collect(), &mut least)?;
        out.extend(least.unwrap_or_default());
        Ok(())
    }

    /// With arrays, a document sorts by the least of the keys that their items give. Paths through the same
    /// array take their values from the same item.
    fn expand(&self, mut cursors: Vec<Cursor>, least: &mut Option<Vec<u8>>) -> Result<()> {
        let mut array = None;
        for (cursor, (path, _)) in cursors.iter_mut().zip(&self.parts) {
            let Cursor::Open(value, names) = *cursor else { continue };
            *cursor = match descend(value, names) {
                (Value::Array(items), rest) => {
                    let prefix = &path.0[..path.0.len() - rest.len()];
                    match array.get_or_insert((items, prefix, path)) {
                        (_, first, _) if *first == prefix => Cursor::Open(items.into(), rest),
                        (_, _, other) => bail!("cannot sort by {other} and {path}, which are in two different arrays"),
                    }
                }
                (value, _) => Cursor::Done(value.or_null()),
            };
        }
        let Some((items, _, path)) = array else {
            let mut key = Vec::new();
            for (Cursor::Done(value) | Cursor::Open(value, _), (_, descending)) in cursors.iter().zip(&self.parts) {
                key::write_directed(value, *descending, self.collation, &mut key);
            }
            *least = Some(least.take().filter(|least| *least <= key).unwrap_or(key));
            return Ok(());
        };
        for item in items.iter().chain(items.is_empty().then_some(Value::Undefined)) {
            let next = cursors.iter().map(|cursor| match *cursor {
                Cursor::Done(value) => Ok(Cursor::Done(value)),
                Cursor::Open(_, []) => Ok(Cursor::Done(item)),
                Cursor::Open(_, names @ [name, rest @ ..]) => Ok(match index(name).map(|at| items.get(at)) {
                    None | Some(Value::Missing) if item.as_document().is_some() => Cursor::Open(item, names),
                    None | Some(Value::Missing) => Cursor::Done(Value::Null),
                    Some(_) if item.as_document().is_some_and(|item| !item.get(name).is_missing()) => {
                        bail!("cannot sort by {path}, where a number names both a place in an array and a field there")
                    }
                    Some(Value::Array(inner)) if rest.is_empty() && inner.is_empty() => Cursor::Done(Value::Undefined),
                    Some(value) if rest.is_empty() => Cursor::Done(value),
                    Some(value) => Cursor::Open(value, rest),
                }),
            });
            self.expand(next.collect::<Result<_>>()?, least)?;
        }
        Ok(())
    }
}

/// How far one path has been followed.
#[derive(Clone, Copy)]
enum Cursor<'a, 'n> {
    Open(Value<'a>, &'n [&'static [u8]]),
    Done(Value<'a>),
}

fn index(name: &[u8]) -> Option<usize> {
    str::from_utf8(name).ok()?.parse().ok()
}

/// Follows `names` to their end or to an array, and gives what is there and the names that are left.
#[inline(never)]
fn descend<'a, 'n>(mut value: Value<'a>, mut names: &'n [&'static [u8]]) -> (Value<'a>, &'n [&'static [u8]]) {
    while let [name, rest @ ..] = names {
        value = match value {
            Value::Document(document) => document.get(name),
            Value::Array(_) => break,
            _ => return (Value::Missing, &[]),
        };
        names = rest;
    }
    (value, names)
}
