//! Joining and trimming strings, and their case.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::{find, or_null, string};
use crate::lang::expr::Expr;
use crate::lang::expr::array::growing;
use crate::lang::expr::convert::coerce_to_text;
use crate::lang::plan::Compiler;
use crate::value::{Spec, Value, check_size, join};

/// MongoDB's limit, in bytes. It also bounds the work for each character trimmed.
const MOST_TRIM_CHARS: usize = 4096;

pub fn concat(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::lazy(compiler.list(spec)?, |args, row| {
        let mut few: [&[u8]; 8] = Default::default();
        let parts = few.get_mut(..args.len()).unwrap_or_else(|| row.arena.alloc_slice_fill_default(args.len()));
        for (part, arg) in parts.iter_mut().zip(args) {
            *part = string(or_null!(arg.eval(row)?))?;
        }
        let size = parts.iter().map(|part| part.len()).sum();
        check_size(size)?;
        Ok(Value::String(growing::join(parts, size, row.arena).unwrap_or_else(|| join(parts, row.arena))))
    }))
}

/// As in MongoDB, only ASCII letters have case.
pub fn change_case(
    compiler: &mut Compiler,
    spec: Spec,
    change: impl Fn(&u8) -> u8 + Send + Sync + 'static,
) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, move |[text], arena| {
        let text = coerce_to_text(text, arena)?;
        let is_unchanged = text.iter().all(|byte| change(byte) == *byte);
        Ok(Value::String(if is_unchanged { text } else { arena.alloc_slice_fill_iter(text.iter().map(&change)) }))
    }))
}

pub fn compare_without_case(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, |[a, b], arena| {
        let upper = |text| coerce_to_text(text, arena).map(|text| text.iter().map(u8::to_ascii_uppercase));
        Ok(Value::Int(upper(a)?.cmp(upper(b)?) as i32))
    }))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ends {
    Start,
    End,
    Both,
}

pub fn trim(compiler: &mut Compiler, spec: Spec, ends: Ends) -> Result<Expr> {
    Ok(Expr::lazy(compiler.named(spec, ["input", "chars?"])?, move |args, row| {
        let text = string(or_null!(args[0].eval(row)?))?;
        if args[1].is_absent() {
            return Ok(Value::String(strip(text, ends, is_space)));
        }
        let chars = or_null!(args[1].eval(row)?);
        let set = string(chars)?;
        ensure!(set.len() <= MOST_TRIM_CHARS, "chars may hold {MOST_TRIM_CHARS} bytes, not {}", set.len());
        ensure!(set.is_utf8(), chars.expected("valid UTF-8 as chars"));
        let is_listed = |character: char| find(set, character.encode_utf8(&mut [0; 4]).as_bytes()).is_some();
        Ok(Value::String(strip(text, ends, is_listed)))
    }))
}

/// MongoDB's list, which is not Unicode's.
fn is_space(character: char) -> bool {
    matches!(character, '\0' | '\t'..='\r' | ' ' | '\u{a0}' | '\u{1680}' | '\u{2000}'..='\u{200a}')
}

fn strip(mut text: &[u8], ends: Ends, is_unwanted: impl Fn(char) -> bool) -> &[u8] {
    while ends != Ends::End
        && let (Some(first), width) = bstr::decode_utf8(text)
        && is_unwanted(first)
    {
        text = &text[width..];
    }
    while ends != Ends::Start
        && let (Some(last), width) = bstr::decode_last_utf8(text)
        && is_unwanted(last)
    {
        text = &text[..text.len() - width];
    }
    text
}
