//! Rewrites that keep a pipeline's result and save work.

use super::pipeline::Step;

pub fn apply(_steps: &mut [Step]) {}
