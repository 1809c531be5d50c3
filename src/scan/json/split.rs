//! Finding the boundaries of JSON documents without parsing them.

use std::ops::Range;

use anyhow::{Error, Result};
use bstr::ByteSlice;

use super::string::escaped;
use super::{Context, Parser, Spot, next_document};
use crate::base::vector::{Narrow, Vectored, WIDTH, Window, call_for, with_widest};
use crate::scan::pick::Decoder;
use crate::syntax::Truncated;
use crate::value::{Arena, MAX_SIZE, Needs};

/// A boundary about `size` bytes after the one at `start`, or the end of `text`.
pub fn cut(text: &[u8], start: usize, context: Context, mut size: usize) -> (usize, Context) {
    // Counting brackets is serial, and pays only where items are so large that a guess would fall inside one.
    let sight = size.clamp(256, 16 << 10);
    let guess = |reach: usize| guess_item_end(text, (start + size).min(text.len())..reach.min(text.len()), sight);
    match context {
        // Nothing can be counted from a guess.
        Context::Guessed => return guess(usize::MAX).map_or((text.len(), Context::Outside), |end| (end, context)),
        Context::AfterItem
            if items_in_sight(text, start, sight).is_ok_and(|count| count >= 4)
                && let Some(end) = guess(start + 2 * size) =>
        {
            return (end, Context::Guessed);
        }
        _ => {}
    }
    while start + size < text.len() && size <= 2 * MAX_SIZE {
        if let Some((end, context)) = last_boundary(&text[start..start + size], context) {
            return (start + end, context);
        }
        size *= 2;
    }
    (text.len(), Context::Outside)
}

/// A place in `range` between two documents, after which the text reads as the items of an array of documents.
/// Those of an inner array seldom do for long, since other fields or a brace follow them.
fn guess_item_end(text: &[u8], mut range: Range<usize>, sight: usize) -> Option<usize> {
    loop {
        let end = range.start + memchr::memchr(b'}', text.get(range.clone())?)? + 1;
        let next = text[end..].trim_ascii_start().strip_prefix(b",").map(<[u8]>::trim_ascii_start);
        range.start = match next {
            Some([b'{', ..]) => match items_in_sight(text, end, sight) {
                Ok(_) => return Some(end),
                Err(fault) => fault.max(end),
            },
            _ => end,
        };
    }
}

/// How many items end within `sight` bytes of the end of one at `at`, or where something else stands.
fn items_in_sight(text: &[u8], at: usize, sight: usize) -> Result<usize, usize> {
    let mut count = 0;
    parse_each(&text[..text.len().min(at + sight)], at, Context::AfterItem, |_, _| count += 1).map(|()| count)
}

/// The end of the last document that is all in `text`, with the line end that follows it.
pub fn last_boundary(text: &[u8], context: Context) -> Option<(usize, Context)> {
    let line = if context == Context::Outside { last_line_of_its_own(text) } else { None };
    let start = line.unwrap_or(0);
    let rest = &text[start..];
    let found = match last_end(rest, context) {
        Some(found) => found,
        None => parse_to_last(rest, context),
    };
    let (end, context) = found.map(|(end, context)| (start + end, context)).or(line.map(|line| (line, context)))?;
    let line_end = ["\n", "\r\n"].into_iter().find(|ending| text[end..].starts_with_str(ending));
    Some((end + line_end.map_or(0, str::len), context))
}

/// Whether a `{` starts a line at `at`, after a `}`. Inside a document, a comma would have to stand between them.
pub fn starts_own_line(text: &[u8], at: usize) -> bool {
    text.get(at) == Some(&b'{') && text[..at].ends_with(b"\n") && text[..at].trim_ascii_end().ends_with(b"}")
}

fn last_line_of_its_own(text: &[u8]) -> Option<usize> {
    if text.trim_ascii_start().starts_with(b"[") {
        return None;
    }
    let mut lines = memchr::memrchr_iter(b'\n', text).map(|newline| newline + 1);
    lines.find(|&start| starts_own_line(text, start))
}

/// Finds the end of the last document by counting the brackets outside strings.
///
/// Gives nothing at all if the text has the quotes, comments or patterns of a shell.
fn last_end(text: &[u8], context: Context) -> Option<Option<(usize, Context)>> {
    /// The last document nearly always ends within so many bytes of the end.
    const TAIL: usize = 4 << 10;
    struct Count<'t>(&'t [u8], Context, usize);
    impl Vectored for Count<'_> {
        type Output = Option<Option<(usize, Context)>>;

        fn run<W: Window>(self) -> Self::Output {
            call_for!(W, count_brackets::<W>, self.0, self.1, self.2, ())
        }
    }
    let tail = text.len().saturating_sub(TAIL.max(text.len() / 64));
    match with_widest(Count(text, context, tail))? {
        last if tail == 0 || last.is_some_and(|(end, _)| end > tail + WIDTH) => Some(last),
        _ => with_widest(Count(text, context, 0)),
    }
}

/// It may miss the ends of documents before `tail`.
#[inline(always)]
fn count_brackets<W: Window>(text: &[u8], context: Context, tail: usize, (): ()) -> Option<Option<(usize, Context)>> {
    // Whether we are in an array of documents, which is also the depth at which documents end.
    let mut floor = u32::from(context != Context::Outside);
    let (mut depth, mut last) = (floor, None);
    let (mut in_string, mut starts_escaped) = (0, 0);
    let (whole, rest) = text.as_chunks();
    let padded = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    for number in 0..=whole.len() {
        let (start, window) = (number * WIDTH, W::new(whole.get(number).unwrap_or(&padded)));
        let (mut quotes, backslashes) = (window.is(b'"').bits(), window.is(b'\\').bits());
        if backslashes | starts_escaped != 0 {
            let escaped = escaped(backslashes & !starts_escaped) | u64::from(starts_escaped);
            (quotes, starts_escaped) = (quotes & !escaped as u32, (escaped >> WIDTH) as u32);
        }
        let strings = [1, 2, 4, 8, 16].iter().fold(quotes, |inside, shift| inside ^ inside << shift) ^ in_string;
        in_string = (strings as i32 >> 31) as u32;
        if window.is(b'\'').or(window.is(b'/')).bits() & !strings != 0 {
            return None;
        }
        // Square brackets differ from curly ones in this bit alone.
        let curled = window.or(W::splat(0x20));
        let (opens, closes) = (curled.is(b'{').bits() & !strings, curled.is(b'}').bits() & !strings);
        // Where they cannot lead out of the array, only their number matters.
        if start < tail && closes.count_ones() < depth {
            depth = depth + opens.count_ones() - closes.count_ones();
            continue;
        }
        let mut brackets = opens | closes;
        while brackets != 0 {
            let bit = brackets.trailing_zeros();
            let (at, is_open) = (start + bit as usize, opens >> bit & 1);
            brackets &= brackets - 1;
            depth = (depth + 2 * is_open).saturating_sub(1);
            if depth > 1 {
                continue;
            }
            match (text[at], depth) {
                (b'[', _) => floor = 1,
                (b']', 0) => floor = 0,
                _ => {}
            }
            if is_open == 0 && depth == floor {
                last = Some((at + 1, if floor == 0 { Context::Outside } else { Context::AfterItem }));
            }
        }
    }
    Some(last)
}

/// [`last_boundary`] for shell text, where only parsing tells.
fn parse_to_last(text: &[u8], context: Context) -> Option<(usize, Context)> {
    let mut last = None;
    match parse_each(text, 0, context, |end, context| last = Some((end, context))) {
        Ok(()) => last,
        // The scanner will report the damage.
        Err(_) => Some((text.len(), last.map_or(context, |(_, context)| context))),
    }
}

/// Shows `see` the end of each whole document from `at` on. The error is where damage begins.
fn parse_each(
    text: &[u8],
    mut at: usize,
    mut context: Context,
    mut see: impl FnMut(usize, Context),
) -> Result<(), usize> {
    let nothing = Needs::default();
    let (mut parser, mut arena) = (Parser::new(&nothing), Arena::new());
    loop {
        arena.reset();
        let parsed = match next_document(text, &mut at, &mut context) {
            Ok(true) => parser.decode::<Narrow>(text, at..text.len(), &arena).map(|(_, end)| end),
            Ok(false) => return Ok(()),
            Err(error) => Err(error),
        };
        at = match parsed {
            Ok(end) => end,
            Err(error) if may_be_cut(text, at, &error) => return Ok(()),
            Err(_) => return Err(at),
        };
        see(at, context);
    }
}

/// Whether the fault in what starts at `at` may be no more than the end of `text`.
pub fn may_be_cut(text: &[u8], at: usize, error: &Error) -> bool {
    /// A word or a number that is cut is blamed on its start.
    const LONGEST_WORD: usize = 256;
    let after = error.downcast_ref().map(|Spot(spot)| &text[*spot..]);
    let is_at_end = after.is_some_and(|after| after.len() < LONGEST_WORD && !after.contains(&b'\n'));
    (is_at_end || error.is::<Truncated>()) && text.len() - at <= MAX_SIZE
}

/// Where the document at `at` ends, whatever its wrappers hold.
pub fn end_of_document(text: &[u8], at: usize) -> Result<usize> {
    Ok(Parser::new(&Needs::default()).decode::<Narrow>(text, at..text.len(), &Arena::new())?.1)
}
