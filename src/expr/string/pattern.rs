//! Regular expressions in MongoDB's dialect, which is PCRE2 on UTF-8 with ASCII classes.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::{Error, Result, anyhow, bail, ensure};
use bstr::ByteSlice;
use hashbrown::{Equivalent, HashMap};
use pcre2::bytes::{CaptureLocations, Regex, RegexBuilder};

use crate::value::Value;

/// The most that one thread's backtracking may hold. It is reserved, and touched only as needed.
const STACK_SIZE: usize = 16 << 20;
/// How many patterns that come from the data each thread remembers.
const CACHE_SIZE: usize = 1024;
/// The length of text past which checking it again for every match would show.
const LONG_TEXT: usize = 1024;

// PCRE2's error codes.
const INVALID_UTF8: Range<i32> = -23..-2;
const OUT_OF_STEPS_OR_STACK: [i32; 4] = [-46, -47, -53, -63];

thread_local! {
    /// One block of match data and one stack serve every pattern, so threads share nothing that they write.
    static SCRATCH: RefCell<Option<CaptureLocations>> = const { RefCell::new(None) };
    static CACHE: RefCell<HashMap<Source, Arc<Pattern>>> = RefCell::default();
}

/// A pattern and its flags.
type Source = (Vec<u8>, Vec<u8>);

#[derive(Hash)]
struct BorrowedSource<'a>(&'a [u8], &'a [u8]);

impl Equivalent<Source> for BorrowedSource<'_> {
    fn equivalent(&self, (pattern, flags): &Source) -> bool {
        self.0 == pattern && self.1 == flags
    }
}

#[derive(Clone)]
pub struct Pattern {
    regex: Regex,
    groups: usize,
    options: RegexBuilder,
    /// The same pattern without PCRE2's check of the whole text on every search. Before 10.43 there is none.
    unchecked: OnceLock<Option<Regex>>,
}

/// One match.
pub struct Found<'m> {
    pub range: Range<usize>,
    /// Where the next search starts.
    pub next: usize,
    locations: &'m CaptureLocations,
    groups: usize,
}

impl Found<'_> {
    /// Where each capturing group matched, if it took part.
    pub fn groups(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        (1..=self.groups).map(|group| self.locations.get(group).map(|(start, end)| start..end))
    }
}

impl Pattern {
    pub fn new(pattern: &[u8], flags: &[u8]) -> Result<Self> {
        let mut options = RegexBuilder::new();
        options.utf(true).jit_if_available(true).max_jit_stack_size(Some(STACK_SIZE));
        for flag in flags.chars() {
            match flag {
                'i' => options.caseless(true),
                'm' => options.multi_line(true),
                's' => options.dotall(true),
                'x' => options.extended(true),
                'u' => continue,
                _ => bail!("unknown regular expression flag {flag:?}; the flags are i, m, s, u and x"),
            };
        }
        ensure!(!pattern.contains(&0), "a regular expression cannot hold a zero byte");
        let invalid = |why: &str| anyhow!("{} is not a regular expression: {why}", Value::String(pattern).describe());
        let source = pattern.to_str().map_err(|_| invalid("it is not valid UTF-8"))?;
        let regex = options.build(source).map_err(|error| invalid(error.to_string().trim_start_matches("PCRE2: ")))?;
        Ok(Self { groups: regex.captures_len() - 1, regex, options, unchecked: OnceLock::new() })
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
        // PCRE2's own check takes several times as long as most searches.
        if simdutf8::basic::from_utf8(text).is_err() {
            return Ok(false);
        }
        let found =
            self.with_scratch(|scratch| self.unchecked().captures_read_at(scratch, text, 0).map(|it| it.is_some()));
        found.map_err(|error| self.failure(&error, text))
    }

    /// Shows `visit` the matches from left to right, until it answers false. It must not search itself.
    ///
    /// After an empty match the search goes on from the next character.
    pub fn scan(&self, text: &[u8], mut visit: impl FnMut(Found) -> Result<bool>) -> Result<()> {
        self.with_scratch(|scratch| {
            let (mut regex, mut from) = (&self.regex, 0);
            while from <= text.len() {
                let found = regex.captures_read_at(scratch, text, from).map_err(|error| self.failure(&error, text))?;
                let Some(range) = found.map(|found| found.start()..found.end()) else { break };
                ensure!((from..=range.end).contains(&range.start), r"\K cannot be used inside a lookaround");
                from = range.end + if range.is_empty() { bstr::decode_utf8(&text[range.end..]).1.max(1) } else { 0 };
                if !visit(Found { range, next: from, locations: scratch, groups: self.groups })? {
                    break;
                }
                regex = if text.len() > LONG_TEXT { self.unchecked() } else { regex };
            }
            Ok(())
        })
    }

    /// The crate turns the check off only together with Unicode classes, which `(?a)` turns back.
    fn unchecked(&self) -> &Regex {
        let build = || self.options.clone().ucp(true).build(&format!("(?a){}", self.regex.as_str())).ok();
        self.unchecked.get_or_init(build).as_ref().unwrap_or(&self.regex)
    }

    #[inline]
    fn with_scratch<T>(&self, search: impl FnOnce(&mut CaptureLocations) -> T) -> T {
        SCRATCH.with_borrow_mut(|scratch| match scratch {
            Some(scratch) if scratch.len() > self.groups => search(scratch),
            _ => search(scratch.insert(self.new_scratch())),
        })
    }

    /// Made from a stand-in, since a pattern that the JIT declines would leave later ones without their stack.
    #[cold]
    fn new_scratch(&self) -> CaptureLocations {
        self.options.build(&"()".repeat(self.groups)).as_ref().unwrap_or(&self.regex).capture_locations()
    }

    #[cold]
    fn failure(&self, error: &pcre2::Error, text: &[u8]) -> Error {
        let (pattern, text) = (self.regex.as_str(), Value::String(text).describe());
        match error.code() {
            code if INVALID_UTF8.contains(&code) => anyhow!("{text} is not valid UTF-8"),
            code if OUT_OF_STEPS_OR_STACK.contains(&code) => {
                anyhow!("/{pattern}/ backtracks too much on {text}; avoid repeating a group that itself repeats")
            }
            _ => anyhow!("/{pattern}/ failed on {text}: {error}"),
        }
    }
}
