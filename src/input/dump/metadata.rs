//! Reading a collection's metadata.json, as any version of mongodump writes it.

use anyhow::{Result, anyhow, ensure};

use super::Member;
use crate::base::error::message;
use crate::value::extended::{Setting, interpret};
use crate::value::{Arena, Field, MAX_SIZE, Spec, Value};

/// The document in `file`, or missing if it is blank.
pub fn read(file: &Member) -> Result<Spec> {
    let text = file.head(MAX_SIZE + 1)?;
    ensure!(text.len() <= MAX_SIZE, "it is longer than the limit of {MAX_SIZE} bytes");
    let text: &[u8] = text.leak();
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).trim_ascii();
    if text.is_empty() {
        return Ok(Spec::Missing);
    }
    // As text, lest the fault be taken for one in the pipeline.
    let metadata = crate::syntax::value(text).map_err(|error| anyhow!(message(&error)))?;
    metadata.as_document().ok_or_else(|| metadata.expected("a document"))?;
    let may_be_old = memchr::memmem::find(text, b"\"$options\"").is_some();
    Ok(if may_be_old { with_old_regexes(metadata, b"", Box::leak(Box::default())) } else { metadata })
}

/// Before 4.2, a regular expression was written as `{$regex, $options}`. Where that is the query operator instead, the
/// two mean the same, except as all of an `$elemMatch`.
fn with_old_regexes(value: Spec, name: &[u8], arena: &'static Arena) -> Spec {
    match value {
        Value::Array(items) => Value::array(items.iter().map(|item| with_old_regexes(item, b"", arena)), arena),
        Value::Document(fields) => {
            let convert = |Field { name, value }| Field { name, value: with_old_regexes(value, name, arena) };
            let fields = &*arena.alloc_slice_copy(&Vec::from_iter(fields.iter().map(convert)));
            let setting = if name == b"$elemMatch" { Setting::Pipeline } else { Setting::Data };
            interpret(fields, setting, arena).unwrap_or(value)
        }
        _ => value,
    }
}
