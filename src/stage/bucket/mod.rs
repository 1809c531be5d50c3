//! Stages that group documents by ranges.

use super::StageEntry;

pub const STAGES: &[StageEntry] = &[];
