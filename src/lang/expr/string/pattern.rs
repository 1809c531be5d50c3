//! Regular expressions in MongoDB's dialect, which is PCRE2 10.40 on UTF-8 with ASCII classes.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow, bail, ensure};
use bstr::ByteSlice;
use hashbrown::{Equivalent, HashMap};
use pcre2_sys::{PCRE2_CASELESS, PCRE2_DOTALL, PCRE2_EXTENDED, PCRE2_MULTILINE};

use super::pcre::{self, Code, Failure, Groups};
use crate::value::Value;

/// How many patterns that come from the data each thread remembers.
const CACHE_SIZE: usize = 1024;

thread_local! {
    static CACHE: RefCell<HashMap<Spelling, Arc<Pattern>>> = RefCell::default();
}

/// A pattern and its flags.
type Spelling = (Vec<u8>, Vec<u8>);

#[derive(Hash)]
struct BorrowedSource<'a>(&'a [u8], &'a [u8]);

impl Equivalent<Spelling> for BorrowedSource<'_> {
    fn equivalent(&self, (pattern, flags): &Spelling) -> bool {
        self.0 == pattern && self.1 == flags
    }
}

pub struct Pattern {
    code: Code,
    source: String,
}

/// One match.
pub struct Found<'m> {
    pub range: Range<usize>,
    /// Where the next search starts.
    pub next: usize,
    groups: Groups<'m>,
}

impl Found<'_> {
    /// Where each capturing group matched, if it took part.
    pub fn groups(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        self.groups.captures()
    }
}

impl Pattern {
    pub fn new(pattern: &[u8], flags: &[u8]) -> Result<Self> {
        pcre::check_version()?;
        let mut options = 0;
        for flag in flags.chars() {
            options |= match flag {
                'i' => PCRE2_CASELESS,
                'm' => PCRE2_MULTILINE,
                's' => PCRE2_DOTALL,
                'x' => PCRE2_EXTENDED,
                'u' => continue,
                _ => bail!("unknown regular expression flag {flag:?}; the flags are i, m, s, u and x"),
            };
        }
        ensure!(!pattern.contains(&0), "a regular expression cannot hold a zero byte");
        let invalid = |why: &str| anyhow!("{} is not a regular expression: {why}", Value::String(pattern).describe());
        let source = pattern.to_str().map_err(|_| invalid("it is not valid UTF-8"))?;
        let code = Code::new(source, options).map_err(|error| invalid(&error.to_string()))?;
        Ok(Self { code, source: source.to_owned() })
    }

    /// As [`Self::new`], for a pattern that comes from the data and is likely to come again.
    pub fn cached(pattern: &[u8], flags: &[u8]) -> Result<Arc<Self>> {
        CACHE.with_borrow_mut(|cache| {
            if let Some(known) = cache.get(&BorrowedSource(pattern, flags)) {
                return Ok(known.clone());
            }
            if cache.len() == CACHE_SIZE {
                cache.clear();
            }
            let compiled = Arc::new(Self::new(pattern, flags)?);
            cache.insert((pattern.to_vec(), flags.to_vec()), compiled.clone());
            Ok(compiled)
        })
    }

    /// The test of a query, which text that is not valid UTF-8 never passes.
    #[inline]
    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        let Ok(text) = simdutf8::basic::from_utf8(text) else { return Ok(false) };
        Ok(self.code.find(text, 0, |_| ()).map_err(|failure| self.explain(failure, text))?.is_some())
    }

    /// Shows `visit` the matches from left to right, until it answers false. It must not search itself.
    ///
    /// After an empty match the search goes on from the next character.
    pub fn scan(&self, text: &[u8], mut visit: impl FnMut(Found) -> Result<bool>) -> Result<()> {
        let invalid = |_| anyhow!("{} is not valid UTF-8", Value::String(text).describe());
        let (checked, mut from) = (simdutf8::basic::from_utf8(text).map_err(invalid)?, 0);
        while from <= text.len() {
            let goes_on = self.code.find(checked, from, |groups| {
                let range = groups.whole();
                ensure!((from..=range.end).contains(&range.start), r"\K cannot be used inside a lookaround");
                from = range.end + if range.is_empty() { bstr::decode_utf8(&text[range.end..]).1.max(1) } else { 0 };
                visit(Found { range, next: from, groups })
            });
            if !goes_on.map_err(|failure| self.explain(failure, checked))?.unwrap_or(Ok(false))? {
                break;
            }
        }
        Ok(())
    }

    #[cold]
    fn explain(&self, failure: Failure, text: &str) -> Error {
        let (pattern, text) = (&self.source, Value::String(text.as_bytes()).describe());
        match failure.is_exhaustion() {
            true => anyhow!("/{pattern}/ backtracks too much on {text}; avoid repeating a group that itself repeats"),
            false => anyhow!("/{pattern}/ failed on {text}: {}", failure.message()),
        }
    }
}
