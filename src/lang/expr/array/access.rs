//! Looking into an array.

use anyhow::Result;

use super::{Members, array, at_least, integer, unless_null};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Arena, Array, Spec, Value, View, equal};

pub fn item_at(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::strict(c.exactly(spec)?, |[items, at], _| {
        if items.is_nullish() || at.is_nullish() {
            return Ok(Value::Null);
        }
        let (items, at) = (array(items)?, integer(at)? as isize);
        let at = if at < 0 { items.len().checked_add_signed(at) } else { Some(at as usize) };
        Ok(at.map_or(Value::Missing, |at| items.get(at)))
    }))
}

pub fn build_slice(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = c.at_least::<3>(2, spec)?;
    let has_start = !args[2].is_absent();
    Ok(Expr::strict(args, move |[items, second, third], arena| {
        if items.is_nullish() || second.is_nullish() {
            return Ok(Value::Null);
        }
        let (items, second) = (array(items)?, integer(second)?);
        Ok(match third {
            _ if !has_start => slice(items, second.min(0), second.unsigned_abs() as usize, arena),
            _ if third.is_nullish() => Value::Null,
            _ => slice(items, second, at_least(1, third)?, arena),
        })
    }))
}

/// At most `count` items from `start`, which counts from the end if negative.
pub fn slice<'a>(items: Array<'a>, start: i32, count: usize, arena: &'a Arena) -> Value<'a> {
    let start = if start < 0 { items.len().saturating_add_signed(start as isize) } else { start as usize };
    match items.view() {
        View::Built(items) => {
            let rest = items.get(start..).unwrap_or_default();
            Array::new(&rest[..count.min(rest.len())]).into()
        }
        View::Raw(_) => Value::array(items.iter().skip(start).take(count), arena),
    }
}

impl Compiler {
    /// The members of `expr`, if it is a constant array.
    pub(in crate::lang::expr) fn constant_members(&self, expr: &Expr) -> Option<Members<'static>> {
        Some(Members::new(expr.constant()?.as_array()?.to_slice(self.arena), self.collation, self.arena))
    }
}

pub fn is_in(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [value, items] = c.exactly(spec)?;
    let (members, collation) = (c.constant_members(&items), c.collation);
    // The last argument is for a loop around it to fill.
    Ok(Expr::lazy([value, items, Expr::Absent], move |args, row| {
        let (value, items) = (args[0].eval(row)?, args[1].eval(row)?);
        let table = if args[2].is_absent() { Value::Missing } else { args[2].eval(row)? };
        Ok(Value::Bool(match members.or_else(|| Members::restore(items, table, collation)) {
            Some(members) => members.contains(value),
            None => array(items)?.iter().any(|item| equal(item, value, collation)),
        }))
    }))
}

pub fn index_of(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let mut args = c.at_least::<4>(2, spec)?;
    for (arg, default) in args[2..].iter_mut().zip([0, i32::MAX]).filter(|(arg, _)| arg.is_absent()) {
        *arg = Expr::Constant(Value::Int(default));
    }
    args[0].constant().filter(|items| !items.is_nullish()).map(array).transpose()?;
    let (members, collation) = (c.constant_members(&args[0]), c.collation);
    let [items, value, start, end] = args;
    Ok(Expr::strict([items, value, start, end, Expr::Absent], move |[items, value, start, end, table], _| {
        let members = members.or_else(|| Members::restore(items, table, collation));
        unless_null(items, |items| {
            let (start, end) = (at_least(0, start)?, at_least(0, end)?);
            let found = match &members {
                Some(members) if start == 0 => members.position(value).filter(|at| *at < end),
                _ => items.iter().take(end).skip(start).position(|item| equal(item, value, collation)),
            };
            Ok(Value::integer(found.map_or(-1, |at| (start + at) as i64)))
        })
    }))
}
