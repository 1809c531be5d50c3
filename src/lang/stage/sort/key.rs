//! Reading what a sort orders by.

use anyhow::{Result, anyhow, ensure};

use crate::base::error::Mark;
use crate::lang::plan::Compiler;
use crate::value::{Path, SortKey, Spec, Value};

/// The most fields that MongoDB sorts by.
const MAX_PARTS: usize = 32;

impl Compiler {
    /// Reads `{path: 1, other: -1}`.
    pub fn sort_key(&mut self, spec: Spec) -> Result<SortKey> {
        let fields = spec.as_document().filter(|fields| !fields.is_empty());
        let mut parts = Vec::new();
        for field in fields.ok_or_else(|| spec.expected("a document of fields to sort by"))? {
            let path = Path::parse(field.name)?;
            let meta = field.value.as_document().filter(|it| it.len() == 1).map(|it| it.get("$meta"));
            if let Some(Value::String(b"geoNearDistance")) = meta {
                // MongoDB sorts all metadata as it does scores, with the greatest first.
                parts.push((self.site.near.distance_field().at(field.name)?, true));
                continue;
            }
            // No document has this, so it breaks no tie.
            if matches!(meta, Some(Value::String(b"randVal"))) && !parts.is_empty() {
                continue;
            }
            let descending = match field.value.as_f64().map(if matches!(field.value, Value::Decimal(_)) {
                f64::round_ties_even
            } else {
                f64::trunc
            }) {
                _ if parts.iter().any(|(other, _)| *other == path) => Err(anyhow!("{path} is given twice")),
                Some(1.0) => Ok(false),
                Some(-1.0) => Ok(true),
                _ => Err(field.value.expected("1 for ascending or -1 for descending")),
            };
            parts.push((path, descending.at(field.name)?));
        }
        ensure!(parts.len() <= MAX_PARTS, "a sort is limited to {MAX_PARTS} fields");
        Ok(SortKey { parts, collation: self.collation })
    }
}
