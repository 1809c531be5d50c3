//! Values as JSON text.

use crate::value::Value;

/// Appends relaxed Extended JSON on one line.
pub fn write_relaxed(value: Value, out: &mut Vec<u8>) {
    out.extend_from_slice(value.type_name().as_bytes());
}
