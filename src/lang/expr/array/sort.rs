//! `$sortArray`. Unlike `$sort`, it compares an array under a key as a whole.

use std::cmp::Ordering;

use anyhow::{Result, ensure};

use super::unless_null;
use crate::base::error::Mark;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{ArenaVec, Path, Spec, Value, compare, named};

/// The empty path is the item itself.
struct Key {
    path: Path,
    descending: bool,
}

impl Key {
    fn new(path: Path, direction: Spec) -> Result<Self> {
        ensure!(path.0.iter().all(|name| !name.is_empty()), "the sort key \"{path}\" has an empty name in it");
        let sign = direction.as_f64().filter(|sign| sign.abs() == 1.0);
        Ok(Self { path, descending: sign.ok_or_else(|| direction.expected("1 or -1 as the order"))? < 0.0 })
    }

    /// An array inside the item is entered only by a place.
    fn read<'a>(&self, item: Value<'a>) -> Value<'a> {
        let step = |value, (depth, name): (usize, &&[u8])| match value {
            Value::Document(document) => document.get(name),
            Value::Array(array) if depth > 0 => {
                str::from_utf8(name).ok().and_then(|name| name.parse().ok()).map_or(Value::Missing, |at| array.get(at))
            }
            _ => Value::Missing,
        };
        self.path.0.iter().enumerate().fold(item, step).or_null()
    }
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [input, order] = named(spec, ["input", "sortBy"])?;
    let keys = match order {
        Value::Document(fields) if !fields.is_empty() => fields
            .iter()
            .map(|field| Key::new(Path::split(field.name), field.value).at(field.name))
            .collect::<Result<_>>()?,
        _ => vec![Key::new(Path::default(), order)?],
    };
    let collation = c.collation;
    Ok(Expr::strict([c.expr(input)?], move |[items], arena| {
        unless_null(items, |items| {
            let items = items.to_slice(arena);
            let mut values = ArenaVec::with_capacity_in(items.len() * keys.len(), arena);
            values.extend(items.iter().flat_map(|item| keys.iter().map(|key| key.read(*item))));
            let mut order = ArenaVec::from_iter_in(values.chunks_exact(keys.len()).zip(0..), arena);
            order.sort_unstable_by(|(a, a_place), (b, b_place)| {
                let mut orders = keys.iter().zip(a.iter().zip(*b)).map(|(key, (a, b))| match key.descending {
                    false => compare(*a, *b, collation),
                    true => compare(*b, *a, collation),
                });
                orders.find(|order| *order != Ordering::Equal).unwrap_or_else(|| usize::cmp(a_place, b_place))
            });
            Ok(Value::array(order.iter().map(|(_, place)| items[*place]), arena))
        })
    }))
}
