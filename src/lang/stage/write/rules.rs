//! What a collection demands of its documents, so that a server would take them: an `_id`, and its metadata's rules.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::name::Name;
use super::unique::Index;
use crate::lang::plan::Compiler;
use crate::lang::query::Filter;
use crate::value::{Arena, Collation, Document, Path, Row, Spec, Value};

pub struct Rules {
    /// What goes into metadata.json: the old options and indexes.
    pub metadata: Document<'static>,
    /// Whether there was any metadata before.
    pub is_described: bool,
    /// Those that can refuse a document. The first is that of `_id`.
    pub indexes: Vec<Index>,
    validator: Option<Filter>,
}

impl Rules {
    pub fn new(described: Spec, name: &Name, c: &mut Compiler) -> Result<Self> {
        let options = described.member("options");
        let option = |name| options.member(name);
        for (option_name, kind) in [("viewOn", "a view"), ("timeseries", "a time series"), ("capped", "capped")] {
            ensure!(!option(option_name).is_true(), "it is {kind}");
        }
        let id = Index::describe(&[Path::split(b"_id")], option("collation"), c.arena);
        let indexes = Some(described.member("indexes")).filter(|indexes| !indexes.is_missing());
        let indexes = indexes.unwrap_or_else(|| Value::array([id], c.arena));
        let listed =
            indexes.as_array().into_iter().flatten().filter(|index| index.member("name").as_str() != Some("_id_"));
        let checked = [id].into_iter().chain(listed).filter_map(|index| Index::new(index, c).transpose());
        let checked = checked.collect::<Result<_>>()?;

        let (level, action) = (option("validationLevel").as_str(), option("validationAction").as_str());
        let validates = option("validator").is_true() && level != Some("off") && action != Some("warn");
        c.collation = collation(option("collation"))?;
        let validator = validates.then(|| c.filter(option("validator"))).transpose()?;

        let (name, kind) = (Value::string(&name.collection, c.arena), "collection".into());
        let fields = [("options", options), ("indexes", indexes), ("collectionName", name), ("type", kind)];
        let metadata = Document::of(fields, c.arena);
        Ok(Self { metadata, is_described: !described.is_missing(), indexes: checked, validator })
    }

    /// The unique index by which `$merge` can match on `paths`.
    pub fn index_on(&self, paths: &[Path]) -> Option<&Index> {
        self.indexes
            .iter()
            .filter(|index| index.is_unique && index.filter.is_none())
            .find(|index| index.paths.len() == paths.len() && paths.iter().all(|path| index.paths.contains(path)))
    }

    /// Adds a unique index, unless one of that name stands in its way.
    pub fn add_index(&mut self, paths: &[Path], c: &mut Compiler) -> Result<()> {
        let index = Index::describe(paths, self.metadata.get("options").member("collation"), c.arena);
        let others = self.metadata.get("indexes").as_array().into_iter().flatten();
        let name = index.member("name");
        ensure!(
            others.clone().all(|other| other.member("name").as_bytes() != name.as_bytes()),
            "the index {name} is not unique"
        );
        self.metadata = self.metadata.with(b"indexes", Value::array(others.chain([index]), c.arena), c.arena);
        self.indexes.extend(Index::new(index, c)?);
        Ok(())
    }

    /// Checks a document that is inserted or updated.
    pub fn validate(&self, document: Document, arena: &Arena) -> Result<()> {
        let Some(validator) = &self.validator else { return Ok(()) };
        let passes = validator.matches(&Row::new(document, arena, Default::default()))?;
        ensure!(passes, "the document with _id {} fails the target's validator", document.get("_id"));
        Ok(())
    }
}

pub fn collation(spec: Spec) -> Result<Collation> {
    if spec.is_missing() { Ok(Collation::BINARY) } else { Collation::parse(spec) }
}

/// The document with an `_id` in front, made up if it has none.
pub fn with_id<'a>(document: Document<'a>, arena: &'a Arena) -> Result<Document<'a>> {
    let id = match document.get("_id") {
        Value::Missing => Value::ObjectId(::bson::oid::ObjectId::new().bytes()),
        id => check_id(id).map(|()| id)?,
    };
    Ok(put_id_first(document, id, arena))
}

pub fn put_id_first<'a>(document: Document<'a>, id: Value<'a>, arena: &'a Arena) -> Document<'a> {
    if document.iter().next().is_some_and(|first| first.name == b"_id") {
        return document;
    }
    let others = document.iter().filter(|field| field.name != b"_id").map(|field| (field.name, field.value));
    Document::of([(&b"_id"[..], id)].into_iter().chain(others), arena)
}

pub fn check_id(id: Value) -> Result<()> {
    ensure!(!matches!(id, Value::Array(_) | Value::Regex(_) | Value::Undefined), "an _id cannot be {}", id.describe());
    check_names(id)
}

fn check_names(id: Value) -> Result<()> {
    id.as_array().into_iter().flatten().try_for_each(check_names)?;
    id.as_document().into_iter().flatten().try_for_each(|field| {
        let is_reference = matches!(field.name, b"$ref" | b"$id" | b"$db");
        ensure!(
            is_reference || !field.name.starts_with(b"$"),
            "an _id cannot hold the name {:?}",
            field.name.as_bstr()
        );
        check_names(field.value)
    })
}
