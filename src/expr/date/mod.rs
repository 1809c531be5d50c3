//! Operators on dates.

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
