//! Operators that tell and change a value's type.

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
