//! How strings compare: by their bytes, or by a language's rules.

use std::cmp::Ordering;

use anyhow::{Result, bail};
use icu_collator::CollatorBorrowed;

use super::Spec;

#[derive(Clone, Copy, Default)]
pub struct Collation(Option<&'static CollatorBorrowed<'static>>);

impl Collation {
    pub const BINARY: Self = Self(None);

    /// Reads a collation document, such as `{locale: "fr", strength: 1}`.
    pub fn parse(_spec: Spec) -> Result<Self> {
        bail!("collations are not supported")
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn compare(self, a: &[u8], b: &[u8]) -> Ordering {
        self.0.map_or_else(|| a.cmp(b), |collator| collator.compare_utf8(a, b))
    }

    /// Bytes that sort as `text` does.
    pub fn sort_key(self, text: &[u8]) -> Vec<u8> {
        let Some(collator) = self.0 else { return text.to_vec() };
        let mut key = Vec::new();
        let Ok(()) = collator.write_sort_key_utf8_to(text, &mut key);
        key
    }
}
