//! PCRE2 itself. The `pcre2` crate is of no use here, since it brings a version in which patterns mean other things.

use std::cell::RefCell;
use std::ffi::CStr;
use std::ops::{Range, RangeInclusive};
use std::ptr::{self, NonNull};
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use pcre2_sys::*;

/// The most that one thread's backtracking may hold. It is reserved, and touched only as needed.
const STACK_SIZE: usize = 16 << 20;
/// The same for a pattern that is interpreted, which takes much more for each step.
const HEAP_KIB: u32 = 256 << 10;
/// The versions that read patterns as MongoDB 8.3 does.
const VERSIONS: RangeInclusive<&str> = "10.40"..="10.42";

thread_local! {
    /// One serves every pattern, so threads share nothing that they write.
    static SCRATCH: RefCell<Option<Scratch>> = const { RefCell::new(None) };
}

/// A compiled pattern for UTF-8.
pub struct Code {
    code: NonNull<pcre2_code_8>,
    /// The capturing groups, and one for the whole match.
    groups: u32,
}

// SAFETY: PCRE2 only reads a pattern once it is compiled.
unsafe impl Send for Code {}
unsafe impl Sync for Code {}

/// Where the whole pattern and then each group matched.
#[derive(Clone, Copy)]
pub struct Groups<'m>(&'m [[usize; 2]]);

impl Groups<'_> {
    pub fn whole(self) -> Range<usize> {
        self.0[0][0]..self.0[0][1]
    }

    pub fn captures(self) -> impl Iterator<Item = Option<Range<usize>>> {
        self.0[1..].iter().map(|&[start, end]| (start != PCRE2_UNSET).then_some(start..end))
    }
}

/// One of PCRE2's error codes.
#[derive(Clone, Copy)]
pub struct Failure(i32);

impl Failure {
    pub fn is_exhaustion(self) -> bool {
        [PCRE2_ERROR_JIT_STACKLIMIT, PCRE2_ERROR_MATCHLIMIT, PCRE2_ERROR_DEPTHLIMIT, PCRE2_ERROR_HEAPLIMIT]
            .contains(&self.0)
    }

    pub fn message(self) -> String {
        // SAFETY: it is told the size of the buffer.
        text_from(|buffer| unsafe { pcre2_get_error_message_8(self.0, buffer.as_mut_ptr(), buffer.len()) })
    }
}

fn text_from(write: impl FnOnce(&mut [u8]) -> i32) -> String {
    let mut buffer = [0; 256];
    write(&mut buffer);
    CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy().into_owned()
}

/// A build that does not see `.cargo/config.toml` links the system's library, if there is one.
pub fn check_version() -> Result<()> {
    // SAFETY: a version and its date take at most 24 bytes.
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        text_from(|buffer| unsafe { pcre2_config_8(PCRE2_CONFIG_VERSION, buffer.as_mut_ptr().cast()) })
    });
    let number = VERSION.split(' ').next().unwrap_or_default();
    ensure!(
        VERSIONS.contains(&number),
        "this dumpq is linked to PCRE2 {number}, in which patterns do not mean what they do in MongoDB; \
         build it again with PCRE2_SYS_STATIC=1 in the environment"
    );
    Ok(())
}

impl Code {
    pub fn new(pattern: &str, options: u32) -> Result<Self> {
        let (mut error, mut offset, mut captures) = (0, 0, 0u32);
        // SAFETY: the pattern comes with its length, and the count of groups is 32 bits wide.
        unsafe {
            let (start, options) = (readable(pattern), options | PCRE2_UTF);
            let code = pcre2_compile_8(start, pattern.len(), options, &mut error, &mut offset, ptr::null_mut());
            let code = NonNull::new(code).ok_or_else(|| anyhow!("{}, at byte {offset}", Failure(error).message()))?;
            pcre2_pattern_info_8(code.as_ptr(), PCRE2_INFO_CAPTURECOUNT, (&raw mut captures).cast());
            if !may_mislead_jit(pattern) {
                // If this fails, the pattern is interpreted.
                pcre2_jit_compile_8(code.as_ptr(), PCRE2_JIT_COMPLETE);
            }
            Ok(Self { code, groups: captures + 1 })
        }
    }

    /// Shows `take` the first match from the byte `from` on. It must not search itself.
    #[inline]
    pub fn find<T>(&self, text: &str, from: usize, take: impl FnOnce(Groups) -> T) -> Result<Option<T>, Failure> {
        // PCRE2's own check of the text takes several times as long as most searches. Only `\C` splits a character.
        let options = if text.is_char_boundary(from) { PCRE2_NO_UTF_CHECK } else { 0 };
        SCRATCH.with_borrow_mut(|scratch| {
            let scratch = match scratch {
                Some(scratch) if scratch.groups >= self.groups => scratch,
                _ => scratch.insert(Scratch::new(self.groups)?),
            };
            let (code, Scratch { data, context, .. }) = (self.code.as_ptr(), &*scratch);
            // SAFETY: the text is UTF-8, and the scratch is this thread's own, with room for every group.
            unsafe {
                match pcre2_match_8(code, readable(text), text.len(), from, options, *data, *context) {
                    PCRE2_ERROR_NOMATCH => Ok(None),
                    error @ ..0 => Err(Failure(error)),
                    _ => {
                        let offsets = pcre2_get_ovector_pointer_8(*data).cast();
                        Ok(Some(take(Groups(std::slice::from_raw_parts(offsets, self.groups as usize)))))
                    }
                }
            }
        })
    }
}

/// MongoDB interprets patterns. The JIT finds other matches or captures where backtracking is cut off: in atomic groups,
/// by possessive repeats and by verbs. A false alarm only costs time.
fn may_mislead_jit(pattern: &str) -> bool {
    let ends_count = |(at, _)| pattern[..at].trim_end_matches(|c: char| c.is_ascii_digit() || c == ',').ends_with('{');
    ["(?>", "(*", "*+", "++", "?+"].iter().any(|sign| pattern.contains(sign))
        || pattern.match_indices("}+").any(ends_count)
}

/// Compiled code may load a vector at the start of an empty text, whose pointer Rust lets dangle.
#[inline]
fn readable(text: &str) -> *const u8 {
    if text.is_empty() { c"".as_ptr().cast() } else { text.as_ptr() }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: it has no other owner.
        unsafe { pcre2_code_free_8(self.code.as_ptr()) }
    }
}

struct Scratch {
    groups: u32,
    data: *mut pcre2_match_data_8,
    context: *mut pcre2_match_context_8,
    /// Null where there is no room for it, or no JIT. A small one on the thread's stack then stands in.
    stack: *mut pcre2_jit_stack_8,
}

impl Scratch {
    #[cold]
    fn new(groups: u32) -> Result<Self, Failure> {
        // SAFETY: null asks for the default allocator, and what could not be allocated is only freed.
        unsafe {
            let scratch = Self {
                groups,
                data: pcre2_match_data_create_8(groups, ptr::null_mut()),
                context: pcre2_match_context_create_8(ptr::null_mut()),
                stack: pcre2_jit_stack_create_8(32 << 10, STACK_SIZE, ptr::null_mut()),
            };
            if scratch.data.is_null() || scratch.context.is_null() {
                return Err(Failure(PCRE2_ERROR_NOMEMORY));
            }
            pcre2_jit_stack_assign_8(scratch.context, None, scratch.stack.cast());
            pcre2_set_heap_limit_8(scratch.context, HEAP_KIB);
            Ok(scratch)
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: they have no other owner, and each function takes null.
        unsafe {
            pcre2_match_data_free_8(self.data);
            pcre2_match_context_free_8(self.context);
            pcre2_jit_stack_free_8(self.stack);
        }
    }
}
