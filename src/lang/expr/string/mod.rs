//! Operators on strings. They compare bytes, whatever the collation, and their results borrow where they can.

mod edit;
mod pattern;
mod pcre;
mod regex;
mod slice;
mod split;

use anyhow::Result;
use edit::Ends;
pub use pattern::Pattern;

use super::Operator;
use crate::base::bytes::same_bytes;
use crate::value::Value;

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$concat",
        "Joins strings, or gives null if one is null or missing.",
        (r#"{$concat: ["$title", " in ", "$language"]}"#, r#""The Great Gatsby in English""#),
        edit::concat,
    ),
    Operator::new(
        "$toLower",
        "Turns the ASCII letters of a string to lower case.",
        (r#"{$toLower: "$language"}"#, r#""english""#),
        |compiler, spec| edit::change_case(compiler, spec, u8::to_ascii_lowercase),
    ),
    Operator::new(
        "$toUpper",
        "Turns the ASCII letters of a string to upper case.",
        (r#"{$toUpper: "$language"}"#, r#""ENGLISH""#),
        |compiler, spec| edit::change_case(compiler, spec, u8::to_ascii_uppercase),
    ),
    Operator::new(
        "$strcasecmp",
        "Compares two strings without the case of ASCII letters, giving -1, 0 or 1.",
        (r#"{$strcasecmp: ["$language", "ENGLISH"]}"#, "0"),
        edit::compare_without_case,
    ),
    Operator::new(
        "$trim",
        "Removes white space, or the given chars, from both ends of a string.",
        (r#"{$trim: {input: "  Gatsby "}}"#, r#""Gatsby""#),
        |compiler, spec| edit::trim(compiler, spec, Ends::Both),
    ),
    Operator::new(
        "$ltrim",
        "Removes white space, or the given chars, from the start of a string.",
        (r#"{$ltrim: {input: "00210", chars: "0"}}"#, r#""210""#),
        |compiler, spec| edit::trim(compiler, spec, Ends::Start),
    ),
    Operator::new(
        "$rtrim",
        "Removes white space, or the given chars, from the end of a string.",
        (r#"{$rtrim: {input: "Gatsby?!", chars: "!?"}}"#, r#""Gatsby""#),
        |compiler, spec| edit::trim(compiler, spec, Ends::End),
    ),
    Operator::new(
        "$strLenBytes",
        "Counts the bytes of a string.",
        (r#"{$strLenBytes: "café"}"#, "5"),
        |compiler, spec| slice::length(compiler, spec, <[u8]>::len),
    ),
    Operator::new(
        "$strLenCP",
        "Counts the code points of a string.",
        (r#"{$strLenCP: "café"}"#, "4"),
        |compiler, spec| slice::length(compiler, spec, slice::count_code_points),
    ),
    Operator::new(
        "$substrBytes",
        "Takes part of a string by start and length in bytes; a negative length takes the rest.",
        (r#"{$substrBytes: ["$title", 4, 5]}"#, r#""Great""#),
        slice::substring_of_bytes,
    ),
    Operator::new(
        "$substr",
        "An older name for $substrBytes.",
        (r#"{$substr: ["$title", 10, -1]}"#, r#""Gatsby""#),
        slice::substring_of_bytes,
    ),
    Operator::new(
        "$substrCP",
        "Takes part of a string by start and length in code points.",
        (r#"{$substrCP: ["café noir", 2, 2]}"#, r#""fé""#),
        slice::substring_of_code_points,
    ),
    Operator::new(
        "$indexOfBytes",
        "Finds the byte at which one string first occurs in another, from an optional start to an end, or gives -1.",
        (r#"{$indexOfBytes: ["café noir", "noir"]}"#, "6"),
        |compiler, spec| slice::index_of(compiler, spec, slice::search_bytes),
    ),
    Operator::new(
        "$indexOfCP",
        "As $indexOfBytes, in code points.",
        (r#"{$indexOfCP: ["café noir", "noir"]}"#, "5"),
        |compiler, spec| slice::index_of(compiler, spec, slice::search_code_points),
    ),
    Operator::new(
        "$split",
        "Cuts a string into an array at each occurrence of a string or regular expression.",
        (r#"{$split: ["$title", " "]}"#, r#"["The", "Great", "Gatsby"]"#),
        split::split,
    ),
    Operator::new(
        "$replaceOne",
        "Replaces the first occurrence of a string or regular expression.",
        (r#"{$replaceOne: {input: "$title", find: "Great", replacement: "Late"}}"#, r#""The Late Gatsby""#),
        |compiler, spec| split::replace(compiler, spec, false),
    ),
    Operator::new(
        "$replaceAll",
        "Replaces every occurrence of a string or regular expression.",
        (r#"{$replaceAll: {input: "$title", find: /\s+/, replacement: "-"}}"#, r#""The-Great-Gatsby""#),
        |compiler, spec| split::replace(compiler, spec, true),
    ),
];

pub const PATTERNS: &[Operator] = &[
    Operator::new(
        "$regexMatch",
        "Tells whether a regular expression matches in a string.",
        (r#"{$regexMatch: {input: "$title", regex: "gatsby$", options: "i"}}"#, "true"),
        regex::is_match,
    ),
    Operator::new(
        "$regexFind",
        "Gives the first match of a regular expression, with its position and captures, or null.",
        (r#"{$regexFind: {input: "$title", regex: /G(\w+)/}}"#, r#"{match: "Great", idx: 4, captures: ["reat"]}"#),
        regex::find_first,
    ),
    Operator::new(
        "$regexFindAll",
        "Gives every match of a regular expression, each as $regexFind does.",
        (
            r#"{$regexFindAll: {input: "$title", regex: /G\w/}}"#,
            r#"[{match: "Gr", idx: 4, captures: []}, {match: "Ga", idx: 10, captures: []}]"#,
        ),
        regex::find_all,
    ),
];

/// About what an item of an array takes in BSON beside its text, for `check_size`.
const ITEM_SIZE: usize = 12;

/// The value, unless it is null or missing: then the operator gives null at once.
macro_rules! or_null {
    ($value:expr) => {
        match $value {
            value if value.is_nullish() => return Ok(Value::Null),
            value => value,
        }
    };
}
pub(super) use or_null;

#[inline]
fn string(value: Value<'_>) -> Result<&[u8]> {
    value.as_bytes().ok_or_else(|| value.expected("a string"))
}

/// A single byte, the usual separator, needs no searcher built, and nor does a short text.
#[inline]
fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    match wanted {
        [byte] => find_byte(text, *byte),
        [first, ..] if text.len() <= 64 => {
            let mut from = 0;
            loop {
                let at = from + find_byte(&text[from..], *first)?;
                if same_bytes(text.get(at..at + wanted.len())?, wanted) {
                    return Some(at);
                }
                from = at + 1;
            }
        }
        _ => memchr::memmem::find(text, wanted),
    }
}

/// Below the width of a vector, `memchr` is a call to a loop over bytes. Two words that overlap need neither.
#[inline(always)]
fn find_byte(text: &[u8], byte: u8) -> Option<usize> {
    let in_word = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word) ^ u64::from_le_bytes([byte; 8]);
        let zeros = word.wrapping_sub(u64::from_le_bytes([1; 8])) & !word & u64::from_le_bytes([0x80; 8]);
        (zeros != 0).then(|| zeros.trailing_zeros() as usize / 8)
    };
    match text.first_chunk().zip(text.last_chunk()) {
        None => text.iter().position(|other| *other == byte),
        Some((first, last)) if text.len() <= 16 => in_word(first).or_else(|| Some(text.len() - 8 + in_word(last)?)),
        Some(_) => memchr::memchr(byte, text),
    }
}
