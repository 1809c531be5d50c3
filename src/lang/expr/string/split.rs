//! Splitting a string at a text or a pattern, and replacing one.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::pattern::Found;
use super::{ITEM_SIZE, Pattern, find, or_null, string};
use crate::lang::expr::{Expr, Prepared};
use crate::lang::plan::Compiler;
use crate::value::{ArenaVec, Array, Builder, Spec, Value, check_size};

const SOUGHT: &str = "a string or a regular expression";

/// The argument that says what to look for.
struct Sought(Prepared<Arc<Pattern>>);

impl Sought {
    fn new(arg: &Expr) -> Self {
        Self(Prepared::deferred(arg, |value| match value {
            Value::Regex(regex) => Pattern::cached(regex.pattern(), regex.flags()),
            _ => Err(value.expected(SOUGHT)),
        }))
    }

    /// Shows `visit` each place where `sought` stands in `text`, until it answers false.
    #[inline(always)]
    fn scan(
        &self,
        sought: Value,
        text: &[u8],
        mut visit: impl FnMut(Range<usize>, Option<Found>) -> Result<bool>,
    ) -> Result<()> {
        let Value::String(wanted) = sought else {
            return self.0.get(sought)?.scan(text, |found| visit(found.range.clone(), Some(found)));
        };
        let mut from = 0;
        while let Some(start) = text.get(from..).and_then(|rest| find(rest, wanted)).map(|at| from + at)
            && visit(start..start + wanted.len(), None)?
        {
            from = start + wanted.len().max(1);
        }
        Ok(())
    }
}

/// What a pattern's groups capture stands between the pieces.
pub fn split(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args: [_; 2] = compiler.exactly(spec)?;
    let sought = Sought::new(&args[1]);
    Ok(Expr::strict(args, move |[text, separator], arena| {
        let (separator, text) = (or_null!(separator), string(or_null!(text))?);
        ensure!(!matches!(separator, Value::String([])), "the separator cannot be an empty string");
        let (mut pieces, mut from, mut size) = (Builder::new(4, arena), 0, 0);
        let mut add = |piece: Range<usize>| {
            size += piece.len() + ITEM_SIZE;
            check_size(size).map(|()| _ = pieces.push(Value::String(text.get(piece).unwrap_or_default())))
        };
        sought.scan(
            separator,
            text,
            #[inline(always)]
            |range, found| {
                add(from..range.start)?;
                if let Some(found) = found {
                    found.groups().try_for_each(|group| add(group.unwrap_or_default()))?;
                }
                from = range.end;
                Ok(true)
            },
        )?;
        add(from..text.len())?;
        Ok(Array::new(pieces.finish()).into())
    }))
}

/// The replacement is plain text, in which `$1` means nothing.
pub fn replace(compiler: &mut Compiler, spec: Spec, all: bool) -> Result<Expr> {
    let args = compiler.named(spec, ["input", "find", "replacement"])?;
    let sought = Sought::new(&args[1]);
    Ok(Expr::strict(args, move |[input, old, new], arena| {
        // A wrong type is refused even beside a null.
        let optional = |value: Value<'_>| if value.is_nullish() { Ok(()) } else { string(value).map(drop) };
        optional(input).and_then(|()| optional(new))?;
        ensure!(old.is_nullish() || matches!(old, Value::String(_) | Value::Regex(_)), old.expected(SOUGHT));
        let (text, old, new) = (string(or_null!(input))?, or_null!(old), string(or_null!(new))?);

        // The places come first, so that the size is known before the result is made.
        let (mut places, mut size) = (ArenaVec::new_in(arena), text.len());
        sought.scan(old, text, |range, _| {
            size = size - range.len() + new.len();
            check_size(places.len() * ITEM_SIZE)?;
            places.push(range);
            Ok(all)
        })?;
        if places.is_empty() {
            return Ok(input);
        }
        check_size(size)?;
        let (mut result, mut from) = (ArenaVec::with_capacity_in(size, arena), 0);
        for place in places {
            result.extend_from_slices_copy(&[&text[from..place.start], new]);
            from = place.end;
        }
        result.extend_from_slice_copy(&text[from..]);
        Ok(Value::String(result.into_bump_slice()))
    }))
}
