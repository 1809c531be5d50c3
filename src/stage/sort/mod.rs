//! `$sort`.

use super::StageEntry;

pub const STAGES: &[StageEntry] = &[];
