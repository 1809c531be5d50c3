//! `$group`.

use super::StageEntry;

pub const STAGES: &[StageEntry] = &[];
