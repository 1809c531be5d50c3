//! Operators on strings.

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
pub const PATTERNS: &[Operator] = &[];
