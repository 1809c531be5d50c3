//! `$reduce`, in about linear time where each step adds to the value so far.
//!
//! Arrays and strings are [`growing`]. A set or a document cannot grow in place, so it takes many steps at once.

use std::iter::Peekable;

use anyhow::Result;

use super::invariant::{as_stand_in, stand_in};
use super::iterate::{GARBAGE, Loop};
use super::scratch::copy_into;
use super::{growing, unless_null};
use crate::lang::expr::{Call, Expr, Merge};
use crate::lang::plan::Compiler;
use crate::value::{
    ArenaVec, MAX_SIZE, Meter, OwnedValue, Row, Spec, Value, Variable, check_raw_depth, named, used, with_scratch,
};

/// How deep in the documents of the value an array is known to grow.
const LEVELS: usize = 3;

/// How many items or fields one merge takes in, at most but for its last part.
const MOST_GATHERED: usize = 1 << 18;

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [input, initial, item, place, value, body] =
        named(spec, ["input", "initialValue", "as?", "arrayIndexAs?", "valueAs?", "in"])?;
    let (each, [.., value], mut body) = Loop::compile(c, [item, place, value], ["this", "IDX", "value"], body)?;
    let merge = Merge::find(c, &mut body, value);
    let args = [c.expr(input)?.read_only_at(body.paths_in(each.item)), c.expr(initial)?, body];
    let reducer = Reducer { each, value, merge };
    Ok(Expr::lazy(args, move |args, row| {
        unless_null(args[0].eval(row)?, |items| {
            let (initial, body, mut steps) = (args[1].eval(row)?, &args[2], items.iter().enumerate().peekable());
            let row = &reducer.each.invariants.bind(body, items, row);
            let value = reducer.batch(body, initial, &mut steps, row)?;
            if steps.peek().is_none() {
                return Ok(value);
            }
            let mut carried = OwnedValue::new(value);
            with_scratch(|scratch| {
                while steps.peek().is_some() {
                    scratch.reset();
                    let row = Row { arena: scratch, ..*row };
                    carried = OwnedValue::new(reducer.batch(body, carried.get(), &mut steps, &row)?);
                    check_raw_depth(carried.get())?;
                }
                Ok(copy_into(carried.get(), row.arena, &mut Vec::new()))
            })
        })
    }))
}

impl Merge {
    /// Finds a body that merges the value so far with a part that does not depend on it, and puts a stand-in there.
    fn find(c: &mut Compiler, body: &mut Expr, value: Variable) -> Option<Self> {
        let Expr::Call(Call { traits, args, .. }) = body else { return None };
        let [Expr::Variable(first, path), part] = &mut args[..] else { return None };
        let merge = traits.merge?;
        (*first == value && path.0.is_empty() && part.paths_in(value).is_empty() && !part.is_volatile()).then(|| {
            stand_in(part, c.variables.unnamed(), Expr::Absent);
            merge
        })
    }
}

struct Reducer {
    each: Loop,
    value: Variable,
    merge: Option<Merge>,
}

impl Reducer {
    /// Takes steps until they have cost several times what copying the value out will.
    fn batch<'a, 'i: 'a>(
        &self,
        body: &Expr,
        mut value: Value<'a>,
        steps: &mut Peekable<impl Iterator<Item = (usize, Value<'i>)>>,
        row: &Row<'a>,
    ) -> Result<Value<'a>> {
        growing::allow(row.arena, || {
            // The first step unpacks the value, which is part of the copying.
            let (mut start, mut meter) = (None, Meter::default());
            while let Some(row) =
                self.gather(body, value, steps, row).or_else(|| Some(self.each.bind(row, steps.next()?)))
            {
                value = body.eval(&row.bind(self.value, value))?;
                meter.bytes = 0;
                growing::measure(value, LEVELS, &mut meter)?;
                let spent = used(row.arena) + 8 * meter.visited;
                if spent.saturating_sub(*start.get_or_insert(spent)) > GARBAGE + (12 * meter.bytes).min(MAX_SIZE) {
                    break;
                }
            }
            // A size or a depth just past the limit shows only here.
            if start.is_some() && matches!(value, Value::Document(_) | Value::Array(_)) {
                Meter::default().add(value)?;
            }
            Ok(value)
        })
    }

    /// The row for many steps of a [`Merge`] at once, which add about as much as `value` holds. A step that fails or
    /// gives anything odd is left to be taken alone.
    #[inline]
    fn gather<'a, 'i: 'a>(
        &self,
        body: &Expr,
        value: Value<'a>,
        steps: &mut Peekable<impl Iterator<Item = (usize, Value<'i>)>>,
        row: &Row<'a>,
    ) -> Option<Row<'a>> {
        let (merge, Expr::Call(Call { args, .. })) = (self.merge?, body) else { return None };
        let ((variable, part, _), start) = (as_stand_in(&args[1])?, used(row.arena));
        let length = match (merge, value) {
            (Merge::Sets, Value::Array(items)) => items.len(),
            (Merge::Documents, Value::Document(fields)) => fields.len(),
            _ => return None,
        };
        let (mut items, mut fields, mut count) = (ArenaVec::new_in(row.arena), ArenaVec::new_in(row.arena), 0);
        while let Some(step) = steps.peek()
            && items.len() + fields.len() <= length.min(MOST_GATHERED)
            && used(row.arena) <= start + GARBAGE + 512 * length.min(MOST_GATHERED)
        {
            match (merge, part.eval(&self.each.bind(row, *step))) {
                (Merge::Sets, Ok(Value::Array(more))) => items.extend(more),
                (Merge::Documents, Ok(Value::Document(more))) => fields.extend(more),
                (Merge::Documents, Ok(nothing)) if nothing.is_nullish() => {}
                _ => break,
            }
            count += usize::from(steps.next().is_some());
        }
        (count > 0).then(|| row.bind(variable, if merge == Merge::Sets { items.into() } else { fields.into() }))
    }
}
