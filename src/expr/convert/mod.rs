//! Operators that tell and change a value's type.

mod text;

pub use text::coerce_to_text;

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
