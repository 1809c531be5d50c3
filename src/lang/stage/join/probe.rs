//! What a join matches on: the keys of a document on each side.

use smallvec::SmallVec;

use super::branch::{Branch, Side};
use super::index::{Key, Keys, deduplicate};
use crate::lang::query::reach;
use crate::value::{Collation, Path, Row, Value};

pub type Values<'a> = SmallVec<[Value<'a>; 4]>;

pub struct Probe {
    /// `localField` and `foreignField`, which keys decide exactly.
    pub fields: Option<Fields>,
    /// The ways to pass the `$match` that leads the pipeline. With none, keys tell nothing about it.
    pub branches: Vec<Branch>,
    pub collation: Collation,
}

pub struct Fields {
    pub local: Path,
    pub foreign: Path,
}

impl Probe {
    pub fn foreign_keys<'a>(&self, row: &Row<'a>, keys: &mut Keys<'a>) {
        let mut add = |value: Value<'a>| keys.push(Key::new(value.or_null(), self.collation));
        match &self.fields {
            Some(fields) => reach::each(&fields.foreign, row.document, add),
            None => add(Value::Null),
        }
        self.refine(Side::Foreign, row, keys);
    }

    /// `row` has the join's variables bound.
    #[inline(always)]
    pub fn local_keys<'a>(&self, row: &Row<'a>) -> &'a [Key<'a>] {
        match self.fields.as_ref().filter(|_| self.branches.is_empty()).and_then(|it| it.local.lend(row.document)) {
            None | Some(Value::Array(_)) => self.gather_local_keys(row),
            Some(value) => row.arena.alloc([Key::new(value.or_null(), self.collation)]),
        }
    }

    #[inline(never)]
    fn gather_local_keys<'a>(&self, row: &Row<'a>) -> &'a [Key<'a>] {
        let mut keys = Keys::new();
        let mut add = |value| keys.push(Key::new(value, self.collation));
        self.fields.iter().for_each(|fields| each_value(row.document.into(), &fields.local.0, &mut add));
        if keys.is_empty() {
            keys.push(Key::new(Value::Null, self.collation));
        }
        self.refine(Side::Local, row, &mut keys);
        deduplicate(&mut keys, self.collation);
        row.arena.alloc_slice_copy(&keys)
    }

    /// Replaces the keys of the fields by what each branch makes of them.
    #[inline(always)]
    fn refine<'a>(&self, side: Side, row: &Row<'a>, keys: &mut Keys<'a>) {
        if !self.branches.is_empty() {
            let of_fields = std::mem::take(keys);
            self.branches.iter().for_each(|branch| branch.add_keys(side, &of_fields, row, keys));
        }
    }

    /// For `--explain`.
    pub fn explain(&self) -> String {
        let field = self.fields.as_ref().map(|fields| fields.foreign.to_string());
        let ways = self.branches.iter().map(|branch| branch.explain(field.as_deref()));
        match (ways.collect::<Vec<_>>().join("; or "), &field) {
            (ways, _) if !ways.is_empty() => format!("indexes the other side once: {ways}"),
            (_, Some(field)) => format!("hashes the other side once, by {field}"),
            (_, None) => "keeps the other side, and goes through all of it for each document".to_owned(),
        }
    }
}

/// Visits the values at a path, with the items of an array in place of it.
#[inline]
pub fn each_value<'a>(value: Value<'a>, names: &[&[u8]], visit: &mut impl FnMut(Value<'a>)) {
    match (value, names) {
        (Value::Missing, _) => {}
        (Value::Array(items), []) => items.iter().for_each(visit),
        (_, []) => visit(value),
        (Value::Document(document), [name, rest @ ..]) => each_value(document.get(name), rest, visit),
        (Value::Array(items), [name, rest @ ..]) => {
            match str::from_utf8(name).ok().and_then(|name| name.parse().ok()) {
                Some(index) if name[0].is_ascii_digit() && (name.len() == 1 || name[0] != b'0') => {
                    each_value(items.get(index), rest, visit)
                }
                _ => items
                    .iter()
                    .filter(|item| item.as_document().is_some())
                    .for_each(|item| each_value(item, names, visit)),
            }
        }
        _ => {}
    }
}
