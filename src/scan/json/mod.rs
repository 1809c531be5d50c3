//! JSON documents, one after another, with commas between them or in an array, however they are spaced.
//!
//! Skipping is not trusting: a syntax error is reported whichever fields are read, since it can shift the structure.

mod number;
mod parser;
mod pass;
mod skim;
mod split;
mod state;
mod steps;
mod string;
mod text;

use std::fmt;

use anyhow::{Error, Result, anyhow};
use bstr::ByteSlice;

pub use parser::Parser;
pub use split::{cut, end_of_document, last_boundary, may_be_cut, starts_own_line};

use crate::syntax::Truncated;

/// What surrounds a place between documents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Outside,
    /// Just inside the bracket of an array of documents.
    BeforeItems,
    AfterItem,
    AfterComma,
    /// Likely to be after an item. Only reading up to it shows whether it is.
    Guessed,
    /// After damage, which may have taken any bracket or comma with it.
    Loose,
}

/// Marks an error with the offset at which it shows.
#[derive(Debug)]
pub struct Spot(pub usize);

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("invalid JSON")
    }
}

pub fn unclosed() -> Error {
    anyhow!("invalid JSON: the array of documents is not closed")
}

#[cold]
pub fn unexpected(text: &[u8], at: usize, expected: &str) -> Error {
    let found = match text.get(at..).and_then(|rest| rest.chars().next()) {
        None => "the end of the input".to_owned(),
        Some('\n' | '\r') => "the end of the line".to_owned(),
        Some(found) => format!("{found:?}"),
    };
    anyhow!("expected {expected}, found {found}").context(Spot(at.min(text.len())))
}

/// Moves `at` to the brace of the next document, and `context` to what follows that. False at the end of `text`.
#[inline(always)]
pub fn next_document(text: &[u8], at: &mut usize, context: &mut Context) -> Result<bool> {
    if matches!(*context, Context::Outside | Context::Loose) && text[*at..].starts_with(b"\n{") {
        *at += 1;
        return Ok(true);
    }
    skip_between(text, at, context)
}

fn skip_between(text: &[u8], at: &mut usize, context: &mut Context) -> Result<bool> {
    use Context::*;
    let mut has_comma = false;
    loop {
        match (&text[*at..], *context) {
            ([], _) => return Ok(false),
            ([b'{', ..], Outside | Loose) => return Ok(true),
            ([b'\n' | b' ' | b'\r' | b'\t', ..], _) | ([b'[' | b',' | b']', ..], Loose) => {}
            // NoSQLBooster prints the items of an array without its brackets.
            ([b',', ..], Outside) if !has_comma => has_comma = true,
            ([b'{', ..], BeforeItems | AfterComma) => {
                *context = AfterItem;
                return Ok(true);
            }
            ([b'[', ..], Outside) => *context = BeforeItems,
            ([b',', ..], AfterItem) => *context = AfterComma,
            ([b']', ..], BeforeItems | AfterItem) => *context = Outside,
            // Files that were joined with `cat` keep their byte order marks.
            ([0xef, 0xbb, 0xbf, ..], Outside | Loose) => *at += 2,
            // Robo 3T numbers its documents with comments.
            (rest @ [b'/', b'*', ..], _) if let Some(size) = rest[2..].find("*/") => *at += size + 3,
            ([b'/', b'*', ..], _) => return Err(unexpected(text, *at, "a document").context(Truncated)),
            (rest @ [b'/', b'/', ..], _) => *at += rest.find_byte(b'\n').unwrap_or(rest.len() - 1),
            (_, AfterItem) => return Err(unexpected(text, *at, "',' or ']' after a document")),
            _ => return Err(unexpected(text, *at, "a document")),
        }
        *at += 1;
    }
}
