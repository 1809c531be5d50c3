//! Operators on numbers.

use super::Operator;

pub const ARITHMETIC: &[Operator] = &[];
pub const TRIGONOMETRY: &[Operator] = &[];
pub const OTHERS: &[Operator] = &[];
