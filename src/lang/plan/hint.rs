//! What a hint selects. A query that must read through an index misses the documents that are not in it.

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::{Compiler, Plan, Step};
use crate::base::error::suggestion;
use crate::input::Collection;
use crate::lang::stage::select::Match;
use crate::value::{Arena, Collation, Field, Spec, Value, equal};

impl Compiler {
    /// Keeps `plan` to the documents in the index that `hint` names, by its name or its key pattern.
    pub fn apply_hint(&mut self, hint: Spec, plan: &mut Plan) -> Result<()> {
        let Some(collection) = plan.collection.clone().filter(|_| !hint.is_missing()) else { return Ok(()) };
        ensure!(matches!(hint, Value::String(_) | Value::Document(_)), hint.expected("an index's name or key pattern"));
        let Some(index) = self.hinted_index(hint, &collection)? else { return Ok(()) };
        let conditions = conditions(index, self.arena)?;
        if conditions.is_empty() {
            return Ok(());
        }
        ensure!(collection.unpacker().is_none(), "this index leaves out whole buckets of a time series; drop the hint");
        // An index judges strings by its own collation, whatever the query's.
        let own = Some(index.member("collation")).filter(|spec| !spec.is_missing());
        let own = own.map_or(Ok(Collation::BINARY), Collation::parse)?;
        let outer = std::mem::replace(&mut self.collation, own);
        let filter = self.filter(Value::document([("$and", Value::array(conditions, self.arena))], self.arena));
        self.collation = outer;
        plan.pipeline.steps.insert(0, Step::implied("the hinted index", Box::new(Match(filter?))));
        Ok(())
    }

    /// None if nothing tells what the index is.
    fn hinted_index(&self, hint: Spec, collection: &Collection) -> Result<Option<Spec>> {
        let primary = [Value::from("_id_"), Value::document([("_id", Value::Int(1))], self.arena)];
        if primary.into_iter().any(|name| is_same(name, hint)) {
            return Ok(None);
        }
        let lists = collection.stored_indexes();
        if lists.iter().all(|list| list.is_missing()) {
            let doubt = "the input has no metadata to tell whether that index is sparse or partial";
            self.catalog.runtime.warn(&format!("the hint {hint} selects every document: {doubt}"));
            return Ok(None);
        }
        let found = lists.into_iter().map(|list| find(hint, list)).collect::<Result<Vec<_>>>()?;
        let agree = |name| found.iter().all(|index| is_same(index.member(name), found[0].member(name)));
        let is_one = ["key", "sparse", "partialFilterExpression", "collation"].into_iter().all(agree);
        ensure!(is_one, "{hint} is not the same index in all of the inputs");
        Ok(Some(found[0]))
    }
}

fn is_same(a: Spec, b: Spec) -> bool {
    equal(a, b, Collation::BINARY)
}

fn find(hint: Spec, indexes: Spec) -> Result<Spec> {
    let visible = || indexes.as_array().into_iter().flatten().filter(|index| !index.member("hidden").is_true());
    let mut found = visible().filter(|index| is_same(index.member("name"), hint) || is_same(index.member("key"), hint));
    let index = found.next().with_context(|| {
        let names = visible().filter_map(|index| index.member("name").as_str());
        format!("the collection has no index {hint}{}", suggestion(hint.as_bytes().unwrap_or_default(), names))
    })?;
    ensure!(found.next().is_none(), "several indexes have the key {hint}; give the name of one");
    Ok(index)
}

/// The filters that a document must pass to be in `index`.
fn conditions(index: Spec, arena: &'static Arena) -> Result<Vec<Spec>> {
    let test = |path: &'static [u8], operator, operand| {
        Value::document([(path, Value::document([(operator, operand)], arena))], arena)
    };
    let exists = |path| test(path, "$exists", Value::Bool(true));
    let any = |tests: Vec<Spec>| Value::document([("$or", Value::array(tests, arena))], arena);
    let key: Vec<Field> = index.member("key").as_document().into_iter().flatten().collect();
    let is_kind = |field: &Field, kind: &str| field.value.as_str().is_some_and(|own| own.starts_with(kind));
    if key.iter().any(|field| is_kind(field, "text") || field.name.ends_with(b"$**")) {
        bail!("what a text or wildcard index holds depends on the query; drop the hint");
    }
    // A geo index has only the documents with a place, be that an object or a pair.
    let has_place = |field: &Field<'static>| {
        let first = arena.alloc_str(&format!("{}.0", field.name.as_bstr())).as_bytes();
        [test(field.name, "$type", Value::from("object")), exists(first)]
    };
    let mut present: Vec<_> = key.iter().filter(|field| is_kind(field, "2d")).flat_map(has_place).collect();
    if present.is_empty() && index.member("sparse").is_true() {
        present.extend(key.iter().map(|field| exists(field.name)));
    }
    let partial = Some(index.member("partialFilterExpression")).filter(|filter| !filter.is_missing());
    Ok((!present.is_empty()).then(|| any(present)).into_iter().chain(partial).collect())
}
