//! What a view adds to a plan.

use anyhow::{Result, ensure};

use crate::input::Collection;
use crate::value::{Arena, Collation, Document, Path, Spec, Value};

/// The stages that make `view` of the stored documents, in the order in which a server gives them.
pub fn stages(view: &Collection, collation: Collation, arena: &'static Arena) -> Result<Spec> {
    let mut stages = view.view_stages();
    if view.is_view() {
        // A whole command has one collation, and a view's stages were written for its own.
        let own = Some(view.collation()).filter(|own| !own.is_missing());
        let own = own.map_or(Ok(Collation::BINARY), Collation::parse)?;
        ensure!(own == collation, "{} is a view, which can only be read with its own collation", view.name());
    }
    let reorders = |stage: &Spec| [&b"$sort"[..], b"$group"].iter().any(|name| !stage.member(name).is_missing());
    let filter = stages.first().and_then(|first| first.member("$match").as_document());
    if let Some(key) = filter.and_then(|filter| index_order(filter, view.stored_metadata().member("indexes")))
        && !stages.iter().any(reorders)
    {
        stages.insert(1, Value::document([("$sort", key.into())], arena));
    }
    Ok(Value::array(stages, arena))
}

/// The key of the compound index through which a server has to answer `filter`, where it has no other choice.
fn index_order(filter: Document, indexes: Spec) -> Option<Document<'static>> {
    let condition = |index: Spec| Some(filter.get(index.member("key").as_document()?.iter().next()?.name));
    let mut usable = indexes.as_array()?.iter().filter(|index| condition(*index).is_some_and(|it| !it.is_missing()));
    let (index, None) = (usable.next()?, usable.next()) else { return None };
    let is_equality = !matches!(condition(index)?, Value::Document(_) | Value::Array(_) | Value::Regex(_));
    let is_plain = index.as_document()?.iter().all(|option| matches!(option.name, b"v" | b"key" | b"name" | b"unique"));
    let key = index.member("key").as_document()?;
    let is_ordered =
        key.iter().all(|part| matches!(part.value.as_i64(), Some(1 | -1)) && Path::parse(part.name).is_ok());
    (is_equality && is_plain && is_ordered && key.len() > 1).then_some(key)
}
