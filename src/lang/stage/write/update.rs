//! What `whenMatched` makes of a document of the target and an incoming one.

use anyhow::{Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use super::rules::put_id_first;
use crate::base::error::Mark;
use crate::exec::{Env, Stream};
use crate::lang::expr::Expr;
use crate::lang::plan::{Compiler, Pipeline};
use crate::value::{Arena, ArenaVec, Collation, Document, Field, Row, Spec, Value, Variable, bson, check_size, equal};

const UPDATE_STAGES: [&str; 6] = ["$addFields", "$set", "$project", "$unset", "$replaceRoot", "$replaceWith"];

pub enum WhenMatched {
    Replace,
    KeepExisting,
    Merge,
    Fail,
    Pipeline(Update),
}

pub struct Update {
    pipeline: Pipeline,
    new: Variable,
    variables: Vec<Let>,
}

struct Let {
    name: &'static [u8],
    variable: Variable,
    value: Expr,
    is_used: bool,
}

impl WhenMatched {
    pub fn parse(c: &mut Compiler, spec: Spec, variables: Spec) -> Result<Self> {
        let mode = match spec {
            Value::Array(_) => return c.scoped(|c| Update::parse(c, spec, variables)).map(Self::Pipeline),
            Value::Missing | Value::String(b"merge") => Self::Merge,
            Value::String(b"replace") => Self::Replace,
            Value::String(b"keepExisting") => Self::KeepExisting,
            Value::String(b"fail") => Self::Fail,
            _ => {
                return Err(spec.expected(r#""merge", "replace", "keepExisting", "fail" or a pipeline as whenMatched"#));
            }
        };
        ensure!(variables.is_nullish(), "let is only for a pipeline as whenMatched");
        Ok(mode)
    }

    pub fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        if let Self::Pipeline(update) = self { update.pipeline.prepare(env) } else { Ok(()) }
    }

    /// Appends the values of `let` for an incoming row.
    pub fn write_variables(&self, row: &Row, out: &mut Vec<u8>) -> Result<()> {
        let Self::Pipeline(update) = self else { return Ok(()) };
        for Let { name, value, is_used, .. } in &update.variables {
            let value = value.eval(row)?;
            // A server sends the variables along as a document, from which a missing one drops out.
            ensure!(!is_used || !value.is_missing(), "let gives $${} no value; $ifNull can supply one", name.as_bstr());
            bson::write_tagged(value, out);
        }
        Ok(())
    }

    /// `variables` is what [`Self::write_variables`] wrote for `new`.
    pub fn update<'a>(
        &self,
        old: Document<'a>,
        new: Document<'a>,
        variables: &[u8],
        arena: &'a Arena,
        env: Env,
    ) -> Result<Document<'a>> {
        if let Self::Replace | Self::Merge = self
            && let Some(field) = new.iter().find(|field| field.name.starts_with(b"$"))
        {
            bail!("an update cannot set the field {:?}, whose name starts with $", field.name.as_bstr());
        }
        let result = match self {
            Self::Fail => bail!(r#"the target has such a document already, and whenMatched is "fail""#),
            Self::KeepExisting => return Ok(old),
            Self::Replace => new,
            Self::Merge => {
                new.iter().try_for_each(|field| bson::check_depth(field.name.split_str(".").count()))?;
                set_fields(old, &mut ArenaVec::from_iter_in(new, arena), arena)?
            }
            Self::Pipeline(update) => update.run(old, new, variables, arena, env)?,
        };
        let (id, given) = (old.get("_id"), result.get("_id"));
        // A whole new document may spell the same number in another type, but setting the field may not.
        let keeps_type = !matches!(self, Self::Merge) || bson::type_code(id) == bson::type_code(given);
        let is_same = given.is_missing() || equal(id, given, Collation::BINARY) && keeps_type;
        ensure!(is_same, "an update cannot change the _id from {} to {}", id.describe(), given.describe());
        check_size(bson::size(result.into()))?;
        Ok(put_id_first(result, if given.is_missing() { id } else { given }, arena))
    }
}

impl Update {
    fn parse(c: &mut Compiler, stages: Spec, variables: Spec) -> Result<Self> {
        for stage in stages.as_array().into_iter().flatten().filter_map(|stage| stage.as_document()?.iter().next()) {
            if !UPDATE_STAGES.iter().any(|name| name.as_bytes() == stage.name) {
                return Err(anyhow!("a whenMatched pipeline can only have {}", UPDATE_STAGES.join(", ")))
                    .at(stage.name);
            }
        }
        if !variables.is_nullish() && variables.as_document().is_none() {
            return Err(variables.expected("a document of variables as let"));
        }
        let new = variables.member("new");
        ensure!(new.is_missing() || new.as_str() == Some("$$ROOT"), r#"let can define new only as "$$ROOT""#);
        let fields = variables.as_document().into_iter().flatten().filter(|field| field.name != b"new");
        let values = fields.clone().map(|field| c.expr(field.value)).collect::<Result<Vec<_>>>()?;
        let names = fields.map(|field| field.name);
        let declared = names.clone().map(|name| c.variables.declare(name)).collect::<Result<Vec<_>>>()?;
        let (new, mark) = (c.variables.declare(b"new")?, c.variables.mark());
        let pipeline = c.pipeline(stages, None)?;
        let is_used = |variable| c.variables.used_since(mark).any(|used| used == variable);
        let binding = |((name, variable), value)| Let { name, variable, value, is_used: is_used(variable) };
        Ok(Self { pipeline, new, variables: names.zip(declared).zip(values).map(binding).collect() })
    }

    fn run<'a>(
        &self,
        old: Document,
        new: Document,
        mut values: &[u8],
        arena: &'a Arena,
        env: Env,
    ) -> Result<Document<'a>> {
        let mut bindings = env.bindings.with(self.new, new.into(), arena);
        for Let { variable, .. } in &self.variables {
            bindings = bindings.with(*variable, bson::take_tagged(&mut values), arena);
        }
        let (env, mut result) = (env.nested(bindings), Vec::new());
        let input = Stream::once(env, move |emit| emit(&Row::new(old, &Arena::new(), bindings)));
        self.pipeline.run(input, env)?.for_each(&mut |row| {
            bson::write_document(row.document, &mut result);
            Ok(())
        })?;
        Ok(Document::raw(arena.alloc_slice_copy(&result)))
    }
}

/// As the update operator `$set`: a dotted name reaches into a document, and new fields follow the old in the
/// order of their names.
fn set_fields<'a>(old: Document<'a>, updates: &mut [Field<'a>], arena: &'a Arena) -> Result<Document<'a>> {
    let head = |field: &Field<'a>| field.name.split_once_str(".").map_or(field.name, |(head, _)| head);
    let rank = |name: &'a [u8]| (if name.iter().all(u8::is_ascii_digit) { name.len() } else { usize::MAX }, name);
    updates.sort_unstable_by_key(|field| rank(head(field)));
    let mut fields = ArenaVec::from_iter_in(old, arena);
    let mut places = ArenaVec::from_iter_in(fields.iter().map(|field| field.name).zip(0..), arena);
    places.sort_unstable();

    for group in updates.chunk_by_mut(|a, b| head(a) == head(b)) {
        let name = head(&group[0]);
        ensure!(!name.is_empty(), "an update cannot set a field with an empty name");
        let found = places.get(places.partition_point(|place| place.0 < name)).filter(|place| place.0 == name);
        let at = found.map_or(fields.len(), |place| place.1);
        fields.extend(found.is_none().then_some(Field { name, value: Document::EMPTY.into() }));
        fields[at].value = match (&*group, fields[at].value) {
            ([only], _) if only.name == name => only.value,
            _ if group.iter().any(|field| field.name == name) => {
                bail!("an update cannot set {:?} twice", name.as_bstr())
            }
            (_, Value::Document(inner)) => {
                group.iter_mut().for_each(|field| field.name = &field.name[name.len() + 1..]);
                set_fields(inner, group, arena)?.into()
            }
            (_, other) => bail!("an update cannot set {:?} inside {}", group[0].name.as_bstr(), other.describe()),
        };
    }
    Ok(Document::new(fields.into_bump_slice()))
}
