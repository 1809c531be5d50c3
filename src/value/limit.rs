//! Refusing computed values that are too large or too deep.

use anyhow::{Result, ensure};

use crate::value::{Document, MAX_SIZE, Value, View, bson};

/// Checks the size of a string, or of values that are kept as BSON.
#[inline]
pub fn check_size(bytes: usize) -> Result<()> {
    check_against(MAX_SIZE, bytes)
}

#[inline]
fn check_against(limit: usize, bytes: usize) -> Result<()> {
    ensure!(bytes <= limit, "the result is larger than the limit of {} MiB", limit >> 20);
    Ok(())
}

/// Checks the length of an array before it is allocated.
#[inline]
pub fn check_length(length: usize) -> Result<()> {
    const LONGEST: usize = MAX_SIZE / size_of::<Value>();
    ensure!(length <= LONGEST, "the result would have {length} items, and the limit is {LONGEST}");
    Ok(())
}

/// Adds up the sizes of values as they would be written out, with a shared part counted at each use.
///
/// It stops at the limits, so a value that doubles by sharing costs no more to refuse than the largest to accept.
pub struct Meter {
    limit: usize,
    pub bytes: usize,
    /// How many values it has looked at. Raw BSON counts as one.
    pub visited: usize,
}

impl Default for Meter {
    fn default() -> Self {
        Self::up_to(MAX_SIZE)
    }
}

impl Meter {
    pub fn up_to(limit: usize) -> Self {
        Self { limit, bytes: 0, visited: 0 }
    }

    #[inline]
    pub fn add(&mut self, value: Value) -> Result<()> {
        self.add_at(value, 1)
    }

    /// As [`Self::add`], for a document on its way into an array.
    #[inline]
    pub fn count<'a>(&mut self, document: Document<'a>) -> Result<Value<'a>> {
        self.add(document.into()).map(|()| document.into())
    }

    fn add_at(&mut self, value: Value, depth: usize) -> Result<()> {
        /// A type code, a name or place with its zero, and a container's frame, roughly.
        const FRAMING: usize = 8;
        self.visited += 1;
        self.bytes += FRAMING;
        match (value.as_document().map(|it| it.view()), value.as_array().map(|it| it.view())) {
            (Some(View::Built(fields)), _) => {
                bson::check_depth(depth)?;
                for field in fields {
                    self.bytes += field.name.len();
                    self.add_at(field.value, depth + 1)?;
                }
            }
            (_, Some(View::Built(items))) => {
                bson::check_depth(depth)?;
                items.iter().try_for_each(|item| self.add_at(*item, depth + 1))?;
            }
            _ => self.bytes += bson::size(value),
        }
        check_against(self.limit, self.bytes)
    }
}

/// The part of the check that a [`Meter`] leaves out: the nesting inside raw BSON.
pub fn check_raw_depth(value: Value) -> Result<()> {
    match (value.as_document().map(|it| it.view()), value.as_array().map(|it| it.view())) {
        (Some(View::Raw(bytes)), _) | (_, Some(View::Raw(bytes))) => bson::check(bytes).map(drop),
        _ => Ok(()),
    }
}
