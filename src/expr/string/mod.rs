//! Operators on strings.

mod pattern;

pub use pattern::Pattern;

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
pub const PATTERNS: &[Operator] = &[];
