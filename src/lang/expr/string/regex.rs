//! `$regexMatch`, `$regexFind` and `$regexFindAll`.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::pattern::Found;
use super::slice::count_code_points;
use super::{ITEM_SIZE, Pattern, string};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Arena, ArenaVec, Array, Spec, Value, check_size};

pub fn is_match(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    operator(compiler, spec, Value::Bool(false), |pattern, text, _| {
        let mut any = false;
        pattern.scan(text, |_| {
            any = true;
            Ok(false)
        })?;
        Ok(Value::Bool(any))
    })
}

pub fn find_first(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    operator(compiler, spec, Value::Null, |pattern, text, arena| {
        let mut first = Value::Null;
        pattern.scan(text, |found| {
            first = describe(&found, text, count_code_points(&text[..found.range.start]), arena);
            Ok(false)
        })?;
        Ok(first)
    })
}

pub fn find_all(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    operator(compiler, spec, Array::EMPTY.into(), |pattern, text, arena| {
        let (mut all, mut counted, mut index, mut size) = (ArenaVec::new_in(arena), 0, 0, 0);
        pattern.scan(text, |found| {
            let captures: usize = found.groups().map(|group| group.unwrap_or_default().len() + ITEM_SIZE).sum();
            size += found.range.len() + captures + 4 * ITEM_SIZE;
            check_size(size)?;
            index += count_code_points(&text[counted..found.range.start]);
            counted = found.range.start;
            all.push(describe(&found, text, index, arena));
            // Unlike `$replaceAll`, it starts no search at the very end.
            Ok(found.next < text.len())
        })?;
        Ok(all.into())
    })
}

fn describe<'a>(found: &Found, text: &'a [u8], index: usize, arena: &'a Arena) -> Value<'a> {
    let captures =
        found.groups().map(|group| group.and_then(|range| text.get(range)).map_or(Value::Null, Value::String));
    let fields = [
        ("match", Value::String(&text[found.range.clone()])),
        ("idx", Value::integer(index as i64)),
        ("captures", Value::array(captures, arena)),
    ];
    Value::document(fields, arena)
}

/// `nothing` is the result when the input or the pattern is null.
fn operator(
    compiler: &mut Compiler,
    spec: Spec,
    nothing: Spec,
    run: impl for<'a> Fn(&Pattern, &'a [u8], &'a Arena) -> Result<Value<'a>> + Send + Sync + 'static,
) -> Result<Expr> {
    let args = compiler.named(spec, ["input", "regex", "options?"])?;
    let ready =
        args[1].constant().zip(args[2].constant()).map(|(regex, options)| pattern(regex, options)).transpose()?;
    Ok(Expr::lazy(args, move |args, row| {
        let input = args[0].eval(row)?;
        let text = if input.is_nullish() { None } else { Some(string(input)?) };
        let pattern = match &ready {
            Some(ready) => ready,
            None => &pattern(args[1].eval(row)?, args[2].eval(row)?)?,
        };
        pattern.as_ref().zip(text).map_or(Ok(nothing), |(pattern, text)| run(pattern, text, row.arena))
    }))
}

fn pattern(regex: Value, options: Value) -> Result<Option<Arc<Pattern>>> {
    let flags = if options.is_nullish() { None } else { Some(string(options)?) };
    ensure!(!flags.unwrap_or_default().contains(&0), "options cannot hold a zero byte");
    match regex {
        Value::String(source) => Pattern::cached(source, flags.unwrap_or_default()).map(Some),
        Value::Regex(regex) => {
            ensure!(flags.is_none() || regex.flags().is_empty(), "flags are given both in regex and in options");
            Pattern::cached(regex.pattern(), flags.unwrap_or(regex.flags())).map(Some)
        }
        _ if regex.is_nullish() => Ok(None),
        _ => Err(regex.expected("a string or a regular expression as regex")),
    }
}
