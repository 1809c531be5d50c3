//! What a join matches on: the keys of a document on each side.

use anyhow::Result;

use super::index::{Keys, WILDCARD};
use crate::lang::expr::{Expr, Relation};
use crate::lang::query::{Filter, reach};
use crate::value::{Needs, Path, Row, Value};

pub enum Probe {
    /// Every document of the other side matches.
    Everything,
    /// `localField` and `foreignField`.
    Fields { local: Path, foreign: Path },
    /// An `$eq` or `$in` between an expression on the other side and one on the variables.
    Comparison(Filter),
}

/// The key that finds every document, where they are filed under it. A real key like it only finds too many.
const ANY: Value = Value::MaxKey;

/// One side of a comparison.
#[derive(Clone, Copy)]
struct Side<'f> {
    expr: &'f Expr,
    /// It is the list of an `$in`.
    is_list: bool,
}

impl Side<'_> {
    fn can_fail(self) -> bool {
        self.is_list || self.expr.can_fail()
    }

    /// Fails if the comparison would.
    fn add_keys<'a>(self, row: &Row<'a>, keys: &mut Keys<'a>) -> Result<()> {
        match self.expr.eval(row)? {
            value if !self.is_list => keys.push(value),
            Value::Array(items) => items.iter().for_each(|item| keys.push(item)),
            other => return Err(other.expected("an array for $in")),
        }
        Ok(())
    }
}

/// The side that reads the other collection, and the side that reads variables.
fn sides(filter: &Filter) -> Option<[Side<'_>; 2]> {
    let (relation, a, b) = filter.relation()?;
    let sides = [Side { expr: a, is_list: false }, Side { expr: b, is_list: relation == Relation::IsIn }];
    Some(if a.reads_document() { sides } else { [sides[1], sides[0]] })
}

impl Probe {
    /// Whether hashing can answer this part of a `$match`.
    pub fn can_answer(filter: &Filter) -> bool {
        sides(filter).is_some_and(|[foreign, local]| {
            let are_apart = !foreign.expr.reads_variables() && !local.expr.reads_document();
            are_apart && local.expr.reads_variables() && filter.paths().is_some()
        })
    }

    pub fn add_foreign_needs(&self, needs: &mut Needs) {
        match self {
            Self::Everything => {}
            Self::Fields { foreign, .. } => needs.add_indexed(&foreign.0),
            Self::Comparison(filter) => filter.add_needs(needs),
        }
    }

    pub fn foreign_keys<'a>(&self, row: &Row<'a>, keys: &mut Keys<'a>) {
        match self {
            Self::Everything => keys.push(Value::Null),
            Self::Fields { foreign, .. } => reach::each(foreign, row.document, |value| keys.push(value.or_null())),
            // Whether a failure matters is for the rest of the query to say.
            Self::Comparison(filter) => {
                let Some([foreign, local]) = sides(filter) else { return };
                if foreign.add_keys(row, keys).is_err() {
                    keys.push(WILDCARD);
                } else if filter.follows_test() && local.can_fail() {
                    keys.push(ANY);
                }
            }
        }
    }

    /// `row` has the join's variables bound.
    #[inline(always)]
    pub fn local_keys<'a>(&self, row: &Row<'a>, keys: &mut Keys<'a>) -> Result<()> {
        match self {
            Self::Fields { local, .. }
                if let Some(value) = local.lend(row.document).filter(|it| !matches!(it, Value::Array(_))) =>
            {
                keys.push(value.or_null());
                Ok(())
            }
            _ => self.gather_local_keys(row, keys),
        }
    }

    #[inline(never)]
    fn gather_local_keys<'a>(&self, row: &Row<'a>, keys: &mut Keys<'a>) -> Result<()> {
        match self {
            Self::Everything => keys.push(Value::Null),
            Self::Fields { local, .. } => {
                each_value(row.document.into(), &local.0, &mut |value| keys.push(value));
                if keys.is_empty() {
                    keys.push(Value::Null);
                }
            }
            Self::Comparison(filter) if filter.is_ruled_out(row) => {}
            Self::Comparison(filter) => match sides(filter).map_or(Ok(()), |[_, it]| it.add_keys(row, keys)) {
                // It is an error only if some document gets as far as the comparison.
                Err(_) if filter.follows_test() => keys.push(ANY),
                outcome => outcome?,
            },
        }
        Ok(())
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
