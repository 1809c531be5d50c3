//! Documents of named arguments.

use anyhow::{Result, anyhow, bail};
use bstr::ByteSlice;

use super::Value;
use crate::base::error::{Mark, suggestion};

/// The fields of a document of named arguments, in the order of `names`.
///
/// A name that ends in `?` may be left out, and is then missing.
pub fn named<'a, const N: usize>(spec: Value<'a>, names: [&'static str; N]) -> Result<[Value<'a>; N]> {
    let bare = names.map(|name| name.trim_end_matches('?'));
    let document = spec.as_document().ok_or_else(|| spec.expected(&format!("a document of {}", bare.join(", "))))?;
    let mut values = [Value::Missing; N];
    for field in document {
        let unknown = || anyhow!("unknown argument {:?}{}", field.name.as_bstr(), suggestion(field.name, bare));
        let at = bare.iter().position(|name| name.as_bytes() == field.name).ok_or_else(unknown).at(field.name)?;
        values[at] = field.value;
    }
    match names.iter().zip(values).find(|(name, value)| value.is_missing() && !name.ends_with('?')) {
        Some((name, _)) => bail!("the argument {name:?} is required"),
        None => Ok(values),
    }
}
