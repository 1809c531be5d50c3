//! Operators on arrays.

mod scratch;

pub use scratch::with_scratch;

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
