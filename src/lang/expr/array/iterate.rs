//! Evaluating an expression for each item of an array: `$map`, `$filter`, and what `$reduce` shares with them.
//!
//! An arena frees nothing until its document is done, so long loops move to a scratch arena, and take memory in
//! proportion to their result rather than to their work.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::invariant::Invariants;
use super::scratch::copy_into;
use super::{at_least, unless_null};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{ArenaVec, Meter, Row, Spec, Value, Variable, named, used, with_scratch};

/// How much a loop may leave behind in an arena before it pays to copy results out of a scratch one.
pub const GARBAGE: usize = 256 << 10;

/// The variables of a loop. The place is bound only if the body reads it.
pub struct Loop {
    pub item: Variable,
    place: Option<Variable>,
    pub invariants: Invariants,
}

impl Loop {
    /// `names` are the arguments that rename the variables, in the order of `defaults`, of which the first two are
    /// the item and its place.
    pub fn compile<const N: usize>(
        c: &mut Compiler,
        names: [Spec; N],
        defaults: [&'static str; N],
        body: Spec,
    ) -> Result<(Self, [Variable; N], Expr)> {
        c.scoped(|c| {
            let (outer, mut variables) = (c.variables.latest(), [Variable::SOURCE; N]);
            // A name that the user chose hides a default one.
            for at in (0..N).filter(|at| names[*at].is_missing()) {
                variables[at] = c.variables.declare_builtin(defaults[at].as_bytes());
            }
            for (at, name) in names.iter().enumerate().filter(|(_, name)| !name.is_missing()) {
                let name = name.as_bytes().ok_or_else(|| name.expected("a string as the name of a variable"))?;
                ensure!(
                    names[..at].iter().all(|other| other.as_bytes() != Some(name)),
                    "two variables are named {}",
                    name.as_bstr()
                );
                variables[at] = c.variables.declare(name)?;
            }
            let mut body = c.expr(body)?;
            let invariants = Invariants::find(c, &mut body, outer);
            let place = Some(variables[1]).filter(|place| !body.paths_in(*place).is_empty());
            Ok((Self { item: variables[0], place, invariants }, variables, body))
        })
    }

    /// For `$map` and `$filter`, where not even the default name of the item may be given to the place.
    fn simple(c: &mut Compiler, item: Spec, place: Spec, body: Spec) -> Result<(Self, Expr)> {
        let item = if item.is_missing() { "this".into() } else { item };
        Self::compile(c, [item, place], ["this", "IDX"], body).map(|(each, _, body)| (each, body))
    }

    #[inline]
    pub fn bind<'a>(&self, row: &Row<'a>, (at, item): (usize, Value<'a>)) -> Row<'a> {
        self.place.map_or(*row, |place| row.bind(place, Value::integer(at as i64))).bind(self.item, item)
    }
}

pub fn filter(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [input, item, place, cond, limit] = named(spec, ["input", "as?", "arrayIndexAs?", "cond", "limit?"])?;
    let (each, cond) = Loop::simple(c, item, place, cond)?;
    Ok(Expr::lazy([c.expr(input)?, cond, c.optional(limit)?], move |args, row| {
        unless_null(args[0].eval(row)?, |items| {
            if items.is_empty() {
                return Ok(items.into());
            }
            let limit = args[2].eval(row)?;
            let limit = if limit.is_nullish() { usize::MAX } else { at_least(1, limit)? };
            let row = &each.invariants.bind(&args[1], items, row);
            with_scratch(|scratch| {
                let mut kept = ArenaVec::new_in(row.arena);
                for (at, item) in items.iter().enumerate() {
                    scratch.reset();
                    if args[1].eval(&each.bind(&Row { arena: scratch, ..*row }, (at, item)))?.is_true() {
                        kept.push(item);
                        if kept.len() == limit {
                            break;
                        }
                    }
                }
                Ok(kept.into())
            })
        })
    }))
}

pub fn map(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [input, item, place, body] = named(spec, ["input", "as?", "arrayIndexAs?", "in"])?;
    let (each, body) = Loop::simple(c, item, place, body)?;
    Ok(Expr::lazy([c.expr(input)?.read_only_at(body.paths_in(each.item)), body], move |args, row| {
        unless_null(args[0].eval(row)?, |items| {
            let row = &each.invariants.bind(&args[1], items, row);
            let mut results = ArenaVec::with_capacity_in(items.len(), row.arena);
            let (full, mut meter, mut buffer) = (used(row.arena) + GARBAGE, Meter::default(), Vec::new());
            for step in items.iter().enumerate() {
                results.push(if used(row.arena) < full {
                    result_of(&args[1], &each.bind(row, step), &mut meter)?
                } else {
                    with_scratch(|arena| {
                        let result = result_of(&args[1], &each.bind(&Row { arena, ..*row }, step), &mut meter)?;
                        anyhow::Ok(copy_into(result, row.arena, &mut buffer))
                    })?
                });
            }
            Ok(results.into())
        })
    }))
}

#[inline]
fn result_of<'a>(body: &Expr, row: &Row<'a>, meter: &mut Meter) -> Result<Value<'a>> {
    let result = body.eval(row)?.or_null();
    meter.add(result).map(|()| result)
}
