//! Stages that write a collection.

use super::StageEntry;

pub const STAGES: &[StageEntry] = &[];
