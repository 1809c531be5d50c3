//! Operators on arrays as sets.

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
