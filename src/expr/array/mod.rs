//! Operators on arrays.

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
