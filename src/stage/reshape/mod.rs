//! Stages that change the shape of each document.

use super::StageEntry;

pub const STAGES: &[StageEntry] = &[];
