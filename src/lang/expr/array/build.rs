//! Making arrays from numbers and from other arrays.

use anyhow::{Result, ensure};

use super::{array, growing, integer, unless_null};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{ArenaVec, Array, Row, Spec, Value, check_length, named};

/// The items of each argument, or none at the first that is null or missing.
pub fn operands<'a>(args: &[Expr], row: &Row<'a>) -> Result<Option<&'a [&'a [Value<'a>]]>> {
    let operands = row.arena.alloc_slice_fill_copy(args.len(), &[][..]);
    let mut total = 0;
    for (operand, arg) in operands.iter_mut().zip(args) {
        match arg.eval(row)? {
            value if value.is_nullish() => return Ok(None),
            value => *operand = array(value)?.to_slice(row.arena),
        }
        total += operand.len();
        check_length(total)?;
    }
    Ok(Some(operands))
}

/// The items of all the arguments, or none if one is null or missing.
pub fn concatenation<'a>(args: &[Expr], row: &Row<'a>) -> Result<Option<&'a [Value<'a>]>> {
    Ok(operands(args, row)?.map(|operands| {
        growing::join(operands, operands.iter().map(|items| items.len()).sum(), row.arena).unwrap_or_else(|| {
            let mut items = ArenaVec::with_capacity_in(0, row.arena);
            items.extend_from_slices_copy(operands);
            items.into_bump_slice()
        })
    }))
}

pub fn concat(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::lazy(c.list(spec)?, |args, row| {
        Ok(concatenation(args, row)?.map_or(Value::Null, |items| Array::new(items).into()))
    }))
}

pub fn range(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [start, end, step] = c.at_least(2, spec)?;
    let step = if step.is_absent() { Expr::Constant(Value::Int(1)) } else { step };
    Ok(Expr::strict([start, end, step], |[start, end, step], arena| {
        let [start, end, step] = [integer(start)?, integer(end)?, integer(step)?].map(i64::from);
        ensure!(step != 0, "the step cannot be 0");
        let length = (((end - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs() as usize);
        check_length(length)?;
        Ok(Array::new(arena.alloc_slice_fill_with(length, |at| Value::Int((start + at as i64 * step) as i32))).into())
    }))
}

pub fn reverse(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::strict(c.exactly(spec)?, |[items], arena| {
        unless_null(items, |items| Ok(Value::array(items.to_slice(arena).iter().rev().copied(), arena)))
    }))
}

pub fn zip(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [inputs, longest, defaults] = named(spec, ["inputs", "useLongestLength?", "defaults?"])?;
    ensure!(matches!(longest, Value::Missing | Value::Bool(_)), longest.expected("true or false for useLongestLength"));
    let mut args = c.list(array(inputs)?.into())?;
    let (width, longest) = (args.len(), longest.is_true());
    ensure!(width > 0, "it needs at least one input");
    if !defaults.is_missing() && !array(defaults)?.is_empty() {
        ensure!(longest, "defaults need useLongestLength: true");
        args.extend(c.list(defaults)?);
        ensure!(args.len() == 2 * width, "expected {width} defaults, one for each input, found {}", args.len() - width);
    }
    Ok(Expr::lazy(args, move |args, row| {
        let (inputs, defaults) = args.split_at(width);
        let Some(inputs) = operands(inputs, row)? else { return Ok(Value::Null) };
        let lengths = || inputs.iter().map(|input| input.len());
        let (least, most) = (lengths().min().unwrap_or(0), lengths().max().unwrap_or(0));
        let fillers = row.arena.alloc_slice_fill_copy(width, Value::Null);
        for (filler, default) in fillers.iter_mut().zip(defaults).filter(|_| least < most) {
            *filler = default.eval(row)?;
        }
        let length = if longest { most } else { least };
        check_length(length * width)?;
        let tuple = |at| {
            let items = inputs.iter().zip(&*fillers).map(|(input, filler)| *input.get(at).unwrap_or(filler));
            // MongoDB writes nothing for a missing default.
            Value::array(items.filter(|item: &Value| !item.is_missing()), row.arena)
        };
        Ok(Value::array((0..length).map(tuple), row.arena))
    }))
}
