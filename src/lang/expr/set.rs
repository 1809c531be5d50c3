//! Operators on arrays as sets.
//!
//! A union or an intersection comes out sorted, and a difference in the order of its first argument, as in MongoDB.

use anyhow::{Result, ensure};

use super::array::{Members, array, concatenation, operands};
use super::{Expr, Operator};
use crate::lang::plan::Compiler;
use crate::value::{Arena, ArenaVec, Collation, Spec, Value, compare};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$setUnion",
        "The distinct values that are in any of the arrays.",
        (r#"{$setUnion: [[2, 1], "$shelf"]}"#, "[0, 1, 2]"),
        |c, spec| Ok(union(c, spec)?.merging(super::Merge::Sets)),
    ),
    Operator::new(
        "$setIntersection",
        "The distinct values that are in all of the arrays.",
        (r#"{$setIntersection: ["$subjects", ["War", "Wealth"]]}"#, r#"["Wealth"]"#),
        intersection,
    ),
    Operator::new(
        "$setDifference",
        "The distinct values of the first array that are not in the second.",
        (r#"{$setDifference: ["$subjects", ["Wealth"]]}"#, r#"["Jazz Age"]"#),
        difference,
    ),
    Operator::new(
        "$setEquals",
        "Whether arrays hold the same distinct values.",
        (r#"{$setEquals: ["$shelf", [0]]}"#, "true"),
        equals,
    ),
    Operator::new(
        "$setIsSubset",
        "Whether every value of the first array is in the second.",
        (r#"{$setIsSubset: [["Wealth"], "$subjects"]}"#, "true"),
        is_subset,
    ),
    Operator::new(
        "$allElementsTrue",
        "Whether no item of an array is false, zero or null.",
        (r#"{$allElementsTrue: "$subjects"}"#, "true"),
        |c, spec| {
            Ok(Expr::strict(c.exactly(spec)?, |[items], _| Ok(Value::Bool(array(items)?.iter().all(Value::is_true))))
                .shallow())
        },
    ),
    Operator::new(
        "$anyElementTrue",
        "Whether some item of an array is not false, zero or null.",
        (r#"{$anyElementTrue: "$shelf"}"#, "false"),
        |c, spec| {
            Ok(Expr::strict(c.exactly(spec)?, |[items], _| Ok(Value::Bool(array(items)?.iter().any(Value::is_true))))
                .shallow())
        },
    ),
];

/// How the members of each argument are found. Those of a constant are hashed once.
struct Sets {
    constants: Vec<Option<Members<'static>>>,
    collation: Collation,
}

impl Sets {
    fn new(c: &Compiler, args: &[Expr]) -> Self {
        Self { constants: args.iter().map(|arg| c.constant_members(arg)).collect(), collation: c.collation }
    }

    /// `items` is the value of the argument at `place`.
    #[inline]
    fn members<'a>(&self, place: usize, items: &'a [Value<'a>], arena: &'a Arena) -> Members<'a> {
        self.constants[place].unwrap_or_else(|| Members::new(items, self.collation, arena))
    }

    #[inline]
    fn of<'a>(&self, place: usize, value: Value<'a>, arena: &'a Arena) -> Result<Members<'a>> {
        match self.constants[place] {
            Some(members) => Ok(members),
            None => Ok(self.members(place, array(value)?.to_slice(arena), arena)),
        }
    }
}

/// MongoDB takes constants last, which decides whether `1` or `1.0` stands for both.
fn constants_last(c: &mut Compiler, spec: Spec) -> Result<Vec<Expr>> {
    let mut args = c.list(spec)?;
    args.sort_by_key(|arg| arg.constant().is_some());
    Ok(args)
}

fn sorted<'a>(mut distinct: ArenaVec<'a, Value<'a>>, collation: Collation) -> Value<'a> {
    distinct.sort_unstable_by(|a, b| compare(*a, *b, collation));
    distinct.into()
}

fn union(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let collation = c.collation;
    Ok(Expr::lazy(constants_last(c, spec)?, move |args, row| {
        let Some(items) = concatenation(args, row)? else { return Ok(Value::Null) };
        Ok(sorted(ArenaVec::from_iter_in(Members::new(items, collation, row.arena).distinct(), row.arena), collation))
    }))
}

fn intersection(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = constants_last(c, spec)?;
    let sets = Sets::new(c, &args);
    Ok(Expr::lazy(args, move |args, row| {
        let Some(operands) = operands(args, row)? else { return Ok(Value::Null) };
        let mut all = operands.iter().enumerate().map(|(place, items)| sets.members(place, items, row.arena));
        let mut common = ArenaVec::from_iter_in(all.next().into_iter().flat_map(Members::distinct), row.arena);
        for next in all {
            // Of two equal values, MongoDB keeps that of the smaller set.
            let is_smaller = next.distinct().take(common.len()).count() < common.len();
            common.retain_mut(|value| {
                let found = next.position(*value);
                *value = found.filter(|_| is_smaller).map_or(*value, |at| next.items[at]);
                found.is_some()
            });
        }
        Ok(sorted(common, sets.collation))
    }))
}

fn difference(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = c.exactly::<2>(spec)?;
    let sets = Sets::new(c, &args);
    Ok(Expr::strict(args, move |[kept, removed], arena| {
        if kept.is_nullish() || removed.is_nullish() {
            return Ok(Value::Null);
        }
        let (kept, removed) = (sets.of(0, kept, arena)?, sets.of(1, removed, arena)?);
        Ok(Value::array(kept.distinct().filter(|value| !removed.contains(*value)), arena))
    }))
}

fn equals(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = c.list(spec)?;
    ensure!(args.len() >= 2, "expected at least 2 arguments, found {}", args.len());
    args.iter().find_map(Expr::constant).map(array).transpose()?;
    let sets = Sets::new(c, &args);
    Ok(Expr::lazy(args, move |args, row| {
        let within = |a: Members, b: Members| a.items.iter().all(|value| b.contains(*value));
        let first = sets.of(0, args[0].eval(row)?, row.arena)?;
        for (place, arg) in args.iter().enumerate().skip(1) {
            let other = sets.of(place, arg.eval(row)?, row.arena)?;
            if !within(first, other) || !within(other, first) {
                return Ok(Value::Bool(false));
            }
        }
        Ok(Value::Bool(true))
    }))
}

fn is_subset(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = c.exactly::<2>(spec)?;
    args[1].constant().map(array).transpose()?;
    let sets = Sets::new(c, &args);
    Ok(Expr::strict(args, move |[part, whole], arena| {
        let (part, whole) = (array(part)?, sets.of(1, whole, arena)?);
        Ok(Value::Bool(part.iter().all(|value| whole.contains(value))))
    }))
}
