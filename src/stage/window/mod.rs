//! Stages that look at a document's neighbours.

use super::StageEntry;

pub const STAGES: &[StageEntry] = &[];

pub static OPERATORS: crate::table::Table<()> = crate::table::Table { kind: crate::table::Kind::Window, families: &[] };
