//! What a view adds to a plan.

use anyhow::{Result, ensure};

use crate::input::Collection;
use crate::value::{Arena, Collation, Spec, Value};

/// The stages that make `view` of the stored documents.
pub fn stages(view: &Collection, collation: Collation, arena: &'static Arena) -> Result<Spec> {
    if view.is_view() {
        // A whole command has one collation, and a view's stages were written for its own.
        let own = Some(view.collation()).filter(|own| !own.is_missing());
        let own = own.map_or(Ok(Collation::BINARY), Collation::parse)?;
        ensure!(own == collation, "{} is a view, which can only be read with its own collation", view.name());
    }
    Ok(Value::array(view.view_stages(), arena))
}
