//! Stages that bring in other collections or pipelines.

use super::StageEntry;

pub const STAGES: &[StageEntry] = &[];
