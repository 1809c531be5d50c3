//! Lengths, parts and positions of strings, in bytes and in code points.

use anyhow::{Result, anyhow};

use super::{find, or_null, string};
use crate::lang::expr::Expr;
use crate::lang::expr::convert::coerce_to_text;
use crate::lang::expr::number::truncate;
use crate::lang::plan::Compiler;
use crate::value::{Spec, Value};

fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

pub fn count_code_points(text: &[u8]) -> usize {
    // Counting in bytes lets the compiler use every lane of a vector.
    let count = |part: &[u8]| part.iter().fold(0u8, |count, byte| count + u8::from(!is_continuation(*byte)));
    text.chunks(224).map(|part| usize::from(count(part))).sum()
}

/// What follows the first `count` code points. Like MongoDB, it checks only the first byte of each.
fn skip_code_points(text: &[u8], count: usize) -> Result<&[u8]> {
    let (head, tail) = text.split_at(count.min(text.len()));
    if head.is_ascii() {
        return Ok(tail);
    }
    let mut rest = text;
    for _ in 0..count {
        let width = match rest.first().map(|byte| byte.leading_ones()) {
            None => break,
            Some(0) => 1,
            Some(width @ 2..=4) => width as usize,
            Some(_) => return Err(Value::String(text).expected("valid UTF-8")),
        };
        rest = rest.get(width..).unwrap_or_default();
    }
    Ok(rest)
}

fn position(value: Value) -> Result<usize> {
    let position = value.as_i32().and_then(|n| n.try_into().ok());
    position.ok_or_else(|| value.expected("a whole number from 0 to 2147483647"))
}

/// `$substrBytes` is older than the others, and takes fractions.
fn loose_position(value: Value) -> Result<i64> {
    match value {
        Value::Double(x) => truncate(x),
        // A decimal that does not fit counts as negative.
        Value::Decimal(x) => x.to_exact_i64().or_else(|| truncate(x.to_f64().round_ties_even())).or(Some(-1)),
        _ => value.as_i64(),
    }
    .ok_or_else(|| value.expected("a number that fits 64 bits"))
}

pub fn length(compiler: &mut Compiler, spec: Spec, measure: fn(&[u8]) -> usize) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, move |[text], _| Ok(Value::integer(measure(string(text)?) as i64))))
}

pub fn substring_of_bytes(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, |[text, start, length], arena| {
        let text = coerce_to_text(text, arena)?;
        let start = usize::try_from(loose_position(start)?).map_err(|_| start.expected("a start of 0 or more"))?;
        let end = start.saturating_add(loose_position(length)?.try_into().unwrap_or(usize::MAX));
        if let Some(at) = [start, end].into_iter().find(|&at| text.get(at).copied().is_some_and(is_continuation)) {
            let text = Value::String(text).describe();
            return Err(anyhow!("byte {at} of {text} is inside a character; $substrCP counts whole ones"));
        }
        Ok(Value::String(text.get(start..end.min(text.len())).unwrap_or_default()))
    }))
}

pub fn substring_of_code_points(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, |[text, start, length], arena| {
        let from = skip_code_points(coerce_to_text(text, arena)?, position(start)?)?;
        let after = skip_code_points(from, position(length)?)?;
        Ok(Value::String(&from[..from.len() - after.len()]))
    }))
}

/// From a text, what to find in it, and the start and end of the search, to the position found.
type Search = fn(&[u8], &[u8], usize, usize) -> Result<Option<usize>>;

pub fn index_of(compiler: &mut Compiler, spec: Spec, search: Search) -> Result<Expr> {
    Ok(Expr::lazy(compiler.at_least::<4>(2, spec)?, move |args, row| {
        let text = or_null!(args[0].eval(row)?);
        let bound = |arg: &Expr, default| if arg.is_absent() { Ok(default) } else { position(arg.eval(row)?) };
        let (text, wanted) = (string(text)?, string(args[1].eval(row)?)?);
        let found = search(text, wanted, bound(&args[2], 0)?, bound(&args[3], usize::MAX)?)?;
        Ok(Value::integer(found.map_or(-1, |at| at as i64)))
    }))
}

pub fn search_bytes(text: &[u8], wanted: &[u8], start: usize, end: usize) -> Result<Option<usize>> {
    Ok(text.get(start..end.min(text.len())).and_then(|part| find(part, wanted)).map(|at| start + at))
}

/// Unlike a search in bytes, this needs only the start of a match to lie before `end`.
pub fn search_code_points(text: &[u8], wanted: &[u8], start: usize, end: usize) -> Result<Option<usize>> {
    // Bad UTF-8 is refused wherever it stands.
    skip_code_points(text, usize::MAX)?;
    if text.is_empty() && wanted.is_empty() && start == 0 {
        return Ok(Some(0));
    }
    let rest = skip_code_points(text, start)?;
    let found = find(rest, wanted).filter(|_| !rest.is_empty());
    Ok(found.map(|at| start + count_code_points(&rest[..at])).filter(|&at| at < end))
}
